/* Fields of records, loaded by half vectors, on each instruction set. The arrays end at protected
 * pages, so a load that reaches past the last record fails. */
#include <stdio.h>
#include <string.h>

#include "tests/support/sandbox.h"

enum { SITES = 21, FIELDS = 19 }; /* so that the last box and the last fields are partial */

static void check(const char *target, const char *type)
{
    char spec[512];
    snprintf(spec, sizeof spec,
             "tensors: {u: '%s[%d, %d] periodic', v: '%s[%d, %d]'}\n"
             "constants: {h: [1, -1, 1, 2, 1, -1, 3, 1, 1, -1, 1, 2, 1, 1, -1, 1, 5, 1, -1]}\n"
             "equations: ['v[x,q] = h[q] * u[x+1,q] + u[x,18-q]']\n",
             type, SITES, FIELDS, type, SITES, FIELDS);
    test_problem problem;
    tw_error err;
    tw_text source = {0};
    test_problem_open(&problem, spec);
    test_array *u = test_problem_array(&problem, "u"), *v = test_problem_array(&problem, "v");
    test_array_map(u, TEST_BEFORE_GUARD);
    test_array_map(v, TEST_BEFORE_GUARD);
    double expected[SITES * FIELDS];
    for (int k = 0; k < SITES * FIELDS; k++)
        test_array_set(u, k, k * k % 1009, 0);
    test_problem_evaluate(&problem);
    for (int k = 0; k < SITES * FIELDS; k++)
        expected[k] = test_array_get(v, k).real;
    test_array_map(v, TEST_BEFORE_GUARD);

    tw_settings settings = {.threads = 1, .target = target, .untuned = true};
    test_require(test_problem_plan(&problem, &settings, &err), &err);
    test_require(tw_executable_source(problem.executable, 0, &source, &err), &err);
    if (strncmp(target, "avx", 3) == 0)
        test_expect_text(tw_text_string(&source), "_upper_half(v");
    test_problem_run(&problem);
    for (int k = 0; k < SITES * FIELDS; k++)
        assert_true(test_array_get(v, k).real == expected[k]);
    tw_text_release(&source);
    test_problem_close(&problem);
}

static void fields_reach_their_lanes(void **state)
{
    (void)state;
    const char *targets[TEST_MAX_TARGETS];
    for (int t = test_targets(targets) - 1; t >= 0; t--) {
        check(targets[t], "f32");
        check(targets[t], "f64");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {TEST_IN_SANDBOX(fields_reach_their_lanes)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
