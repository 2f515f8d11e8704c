/* What a plan fuses, stores and checks. The differential test checks the results. */
#include <stdio.h>
#include <string.h>

#include "base/numbers.h"
#include "codegen/plan/steps.h"
#include "tests/support/sandbox.h"

static const char tensors[] =
    "tensors: {e: f64, n: i64, x: 'f64[50]', y: 'f64[50]', h: 'i64[50]', "
    "p: 'f64[50] periodic', A: 'f64[50, 50]', B: 'f64[50, 50]', "
    "C: 'f64[50, 50]', Z: 'c64[50, 50]', W: 'c64[50, 50]', u: 'f64[50000] clamp', "
    "v: 'f64[50000]', "
    "G: 'f64[100, 100]', H: 'f64[100, 100]'}\n";

static tw_status plan(test_problem *problem, const char *equations, tw_steps *steps, tw_error *err)
{
    static char spec[1 << 16];
    snprintf(spec, sizeof spec, "%sequations: [%s]\n", tensors, equations);
    test_problem_open(problem, spec);
    tw_view views[TEST_MAX_TENSORS] = {0};
    for (int id = 0; id < problem->count; id++)
        memcpy(views[id].strides, problem->arrays[id].strides, sizeof views[id].strides);
    return tw_steps_plan(&problem->arena, problem->program, views, 0, steps, err);
}

static void only_repeated_sums_and_overwritten_inputs_are_stored(void **state)
{
    (void)state;
    static const struct {
        const char *equations;
        int steps, stored; /* elements */
        int axes;          /* of the last step */
    } cases[] = {
        {"'s[i,j] = A[i,k]*B[k,j] + B[i,l2]*C[l2,j]', 'e = s[i,j]*s[i,j]'", 1, 0, 4},
        {"'f[i] = x[i+1] - x[i]', 'y[i] = f[i] - f[i-1] for interior'", 1, 0, 1},
        {"'t[i,j] = A[i,k]*B[k,j]', 'C[i,j] = 2*t[i,j]'", 1, 0, 3},
        {"'t[i,j] = A[i,k]*B[k,j]', 'C[i,j] = t[i,k]*A[k,j]'", 2, 2500, 3},
        {"'t[i,j] = A[i,k]*B[k,j]', 'C[i,j] = t[i,j] + t[j,i]'", 2, 2500, 2},
        {"'y[k] = sum[i,j](A[i,j]*B[j,k])'", 2, 50, 2},
        {"'y[i] = x[i] / sqrt(x[j]*x[j])'", 2, 1, 1},
        {"'G[i,j] = H[i,k]*H[k,j] - H[j,m]*H[m,i]'", 2, 0, 3},
        {"'A[i,j] = A[j,i]'", 2, 2500, 1},
        {"'A[i,j] = 2*A[i,j] + B[i,j]'", 1, 0, 1},
        {"'Z[i,j] -= W[j,i]'", 1, 0, 3},
    };
    for (int c = 0; c < TW_COUNT(cases); c++) {
        test_problem problem;
        tw_steps steps;
        assert_int_equal(plan(&problem, cases[c].equations, &steps, NULL), TW_OK);
        size_t bytes = 0;
        for (int s = 0; s < steps.storage_count; s++)
            bytes += steps.storages[s].bytes;
        assert_int_equal(steps.step_count, cases[c].steps);
        assert_int_equal(bytes, sizeof(double) * (size_t)cases[c].stored);
        assert_int_equal(steps.steps[steps.step_count - 1].group.axis_count, cases[c].axes);
        test_problem_close(&problem);
    }
}

static void only_what_may_fail_is_checked(void **state)
{
    (void)state;
    static const struct {
        const char *equations;
        int checks;
    } cases[] = {
        {"'y[i] = p[i+1] + p[h[i]] + x[h[i] % 50]'", 0},
        {"'y[i] = if(i > 0, x[i-1], 0)'", 0},
        {"'y[i] = x[h[i]] where 0 <= h[i] < 50'", 0},
        {"'y[i] = sum[0 <= j <= i](x[i-j])'", 0},
        {"'e = x[argmin[i](y[i])]'", 0},
        {"'y[i] = if(i > 0, x[i-2], 0)'", 1},
        {"'y[i] = x[h[i]] where h[i] < 50'", 1},
        {"'y[h[i]] += x[i] // 2 + i // n'", 2},
    };
    for (int c = 0; c < TW_COUNT(cases); c++) {
        test_problem problem;
        tw_steps steps;
        assert_int_equal(plan(&problem, cases[c].equations, &steps, NULL), TW_OK);
        assert_int_equal(steps.checks.count, cases[c].checks);
        test_problem_close(&problem);
    }
}

static void only_a_large_stencil_that_shares_a_temporary_is_cut(void **state)
{
    (void)state;
    test_problem problem;
    tw_steps steps;
    assert_int_equal(plan(&problem, "'v[i] = u[i-1] + u[i+2]'", &steps, NULL), TW_OK);
    assert_int_equal(steps.step_count, 1);
    test_problem_close(&problem);
    assert_int_equal(
        plan(&problem, "'f[i] = u[i] * u[i+1]', 'v[i] = f[i-1] + f[i+1]'", &steps, NULL), TW_OK);
    assert_int_equal(steps.step_count, 3);
    const tw_group *interior = &steps.steps[2].group;
    assert_int_equal(interior->extents[0], 50000 - 3);
    for (int n = 0; n < interior->node_count; n++)
        assert_int_not_equal(interior->nodes[n].kind, TW_NODE_GATHER);
    test_problem_close(&problem);
}

static void expect_too_large(tw_text *equations, const char *limit)
{
    test_problem problem;
    tw_steps steps;
    tw_error err;
    assert_int_equal(plan(&problem, tw_text_string(equations), &steps, &err), TW_ERR_UNSUPPORTED);
    test_expect_text(err.message, limit);
    test_expect_text(err.message, ".yaml:2:");
    test_problem_close(&problem);
    tw_text_release(equations);
}

static void a_statement_that_is_too_large_is_named(void **state)
{
    (void)state;
    tw_text text = {0};
    for (int k = 0; k < 63; k++)
        tw_text_format(&text, "%si%d", k ? "," : "'e = max[", k);
    for (int k = 0; k < 63; k++)
        tw_text_format(&text, "%sx[i%d]%s", k ? " + " : "](", k, k == 62 ? ")'" : "");
    expect_too_large(&text, "more than 62 indices");
    for (int reads = 0; reads < 2; reads++) {
        tw_text_format(&text, "'t0[i] = %s for 0 <= i < 8192'", reads ? "v[i]" : "e");
        for (int k = 1; k <= 13; k++)
            tw_text_format(&text, ", 't%d[i] = t%d[2*i] + t%d[2*i+1] for 0 <= i < %d'", k, k - 1,
                           k - 1, 8192 >> k);
        tw_text_add(&text, ", 'y[0] = t13[0]'");
        expect_too_large(&text, reads ? "more than 4096 operations" : "at over 4096 places");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_repeated_sums_and_overwritten_inputs_are_stored),
        cmocka_unit_test(a_statement_that_is_too_large_is_named),
        cmocka_unit_test(only_what_may_fail_is_checked),
        cmocka_unit_test(only_a_large_stencil_that_shares_a_temporary_is_cut),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
