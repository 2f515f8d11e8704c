/* The bodies of a sweep on a GPU: inner tiles without tests, and threads that move sectors in
 * pairs. */
#include <string.h>

#include "base/numbers.h"
#include "tests/support/agreement.h"
#include "tests/support/gpu.h"
#include "tests/support/sweep_specs.h"

/* The first block to close is the body for inner tiles. It may not compare or choose anything. */
static void expect_a_plain_body(const tw_text *spec, const char *source)
{
    const char *end = strstr(strstr(source, " tw_main("), "}\n"), *body;
    while (end && end[-1] != ' ')
        end = strstr(end + 1, "}\n");
    if (!end || !strstr(end, ") {\n")) {
        fail_msg("only one body for\n%s", tw_text_string(spec));
        return;
    }
    for (body = end; strncmp(body, ") {\n", 4) != 0;)
        body--;
    static const char *const tests[] = {" < ", " > ", " == ", " != ", " ? "};
    for (int k = 0; k < TW_COUNT(tests); k++) {
        const char *found = strstr(body, tests[k]);
        if (found && found < end)
            fail_msg("%.60s in the inner body of\n%s", found - 20, tw_text_string(spec));
    }
}

static void inner_tiles_have_no_tests(void **state)
{
    (void)state;
    static const char *const rules[] = {"periodic", "zero", "clamp", "odd", "antiperiodic"};
    for (int k = 0; k < (test_is_long() ? 15 : 2); k++) {
        uint64_t random = (uint64_t)k + 1;
        test_stencil s = {1 + k % 2, 1 + k % 4, k % 6 == 1, TW_F64, rules[k % TW_COUNT(rules)],
                          {0}};
        tw_text spec = {0}, source = {0};
        test_problem p;
        tw_error err;
        test_stencil_draw_extents(&s, 1e8, &random);
        test_stencil_sweep(&s, &spec);
        test_problem_open(&p, tw_text_string(&spec));
        test_require(test_problem_plan(&p, &(tw_settings){.untuned = true}, &err), &err);
        test_require(tw_executable_source(p.executable, 0, &source, &err), &err);
        expect_a_plain_body(&spec, tw_text_string(&source));
        test_problem_close(&p);
        tw_text_release(&source);
        tw_text_release(&spec);
    }
}

/* The first-call kernel, then drawn ones, for sites of one and of two sectors. */
static void paired_threads_agree_with_the_evaluator(void **state)
{
    (void)state;
    int cases = test_is_long() ? 48 : 1, loads = 0, stores = 0;
    for (int k = 0; k < cases; k++) {
        const char *type = k % 2 ? "f32" : "f64";
        tw_text spec = {0}, text = {0};
        test_problem p;
        tw_error err;
        tw_text_format(&spec,
                       "tensors:\n  u: %s[%d, 37, 8] periodic\n  v: %s[%d, 37, 8]\nconstants:\n"
                       "  turn: [3, 0, 5, 1, 7, 2, 4, 6]\nequations: |\n"
                       "  v[i,j,c] %s u[i+1,j,turn[c]] - u[i,j-1,c] * u[i,j,7-turn[c]]\n",
                       type, 11 + k, type, 11 + k, k % 6 == 5 ? "+=" : "=");
        test_problem_open(&p, tw_text_string(&spec));
        test_agreement_check(&p, k < 12 ? 0 : (uint64_t)k, 1e-6, &text);
        test_require(tw_executable_source(p.executable, 0, &text, &err), &err);
        loads += strstr(tw_text_string(&text), "= tw_load_pair<") != NULL;
        stores += strstr(tw_text_string(&text), " tw_store_pair<") != NULL;
        test_problem_close(&p);
        tw_text_release(&text);
        tw_text_release(&spec);
    }
    print_message("%d of %d load in pairs, and %d store so\n", loads, cases, stores);
    assert_true(loads && stores);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(inner_tiles_have_no_tests),
                                       cmocka_unit_test(paired_threads_agree_with_the_evaluator)};
    return cmocka_run_group_tests(tests, test_gpu_setup, NULL);
}
