/* Runs a problem twice on the same data. */
#include "tests/support/agreement.h"

#include <math.h>

#include "base/numbers.h"

static void fill(test_problem *p, uint64_t random)
{
    for (test_array *a = p->arrays; a < p->arrays + p->count; a++) {
        double most = a->type == TW_I32             ? TEST_SUBSCRIPT_LIMIT
                      : tw_type_is_integer(a->type) ? 200
                                                    : 1;
        test_array_map(a, TEST_BEFORE_GUARD);
        for (int64_t n = 0; n < test_array_count(a); n++)
            test_array_set(a, n, tw_random_unit(&random) * most, 0);
    }
}

static double *gather(test_problem *p, int64_t *count)
{
    *count = 0;
    for (const test_array *a = p->arrays; a < p->arrays + p->count; a++)
        *count += test_array_count(a);
    double *values = TW_NEW(&p->arena, double, *count);
    *count = 0;
    for (const test_array *a = p->arrays; a < p->arrays + p->count; a++)
        for (int64_t n = 0; n < test_array_count(a); n++)
            values[(*count)++] = test_array_get(a, n).real;
    return values;
}

void test_agreement_check(test_problem *p, uint64_t seed, double tolerance, tw_text *explained)
{
    tw_error err;
    int64_t count;
    fill(p, seed);
    test_problem_evaluate(p);
    const double *expected = gather(p, &count);
    fill(p, seed);
    test_require(test_problem_plan(p, &(tw_settings){.seed = seed, .untuned = true}, &err), &err);
    test_require(tw_executable_explain(p->executable, explained, &err), &err);
    if (test_problem_try_running(p, &err) != TW_OK)
        fail_msg("%s%s%s", p->spec, tw_text_string(explained), err.message);
    const double *values = gather(p, &count);
    for (int64_t n = 0; n < count; n++)
        if (!(fabs(values[n] - expected[n]) <= tolerance * (1 + fabs(expected[n]))))
            fail_msg("%s%svalue %ld is %.17g, not %.17g", p->spec, tw_text_string(explained),
                     (long)n, values[n], expected[n]);
    for (int id = 0; id < p->count; id++)
        assert_true(test_array_gaps_survived(&p->arrays[id]));
}
