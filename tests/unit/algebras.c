/* The contraction tile over other algebras: its plans, and the corners of its instructions. */
#include <math.h>
#include <string.h>

#include "tests/support/known.h"

static int count_in_plan(test_problem *p, const char *words)
{
    tw_text text = {0};
    tw_error err;
    test_require(tw_executable_explain(p->executable, &text, &err), &err);
    int count = 0;
    for (const char *at = tw_text_string(&text); (at = strstr(at, words)); at++)
        count++;
    tw_text_release(&text);
    return count;
}

static void plan(test_problem *p, const char *target)
{
    tw_error err;
    tw_settings settings = {.untuned = true, .threads = 2, .target = target};
    test_require(test_problem_plan(p, &settings, &err), &err);
}

static void the_counts_of_linkage_share_one_tile(void **state)
{
    (void)state;
    test_problem p;
    test_problem_open_example(&p, "genomics/linkage.yaml", NULL, (int64_t[TEST_MAX_SIZES]){8192});
    plan(&p, "avx512");
    assert_int_equal(count_in_plan(&p, "joined the 7 counts of r2"), 1);
    assert_int_equal(count_in_plan(&p, "tiled, in slices"), 1);
    int kernels = count_in_plan(&p, "avx512 writes r2");
    assert_int_equal(count_in_plan(&p, ":40(inner)"), kernels);
    assert_int_equal(count_in_plan(&p, "packed for each inner tile"), 3 * kernels);
    assert_true(count_in_plan(&p, ":8191 2:40(inner)") > 0); /* a slice starts past the diagonal */
    test_problem_close(&p);
}

static void a_distance_under_a_reduction_is_packed(void **state)
{
    (void)state;
    test_problem p;
    test_problem_open(
        &p, "tensors: {x: 'f32[500, 64]', y: 'f32[700, 64]', t: 'f32[500]'}\n"
            "equations: ['r[i,j] = sum[c]((x[i,c] - y[j,c])^2)', 't[i] = min[j](r[i,j])']");
    plan(&p, "avx2");
    assert_int_equal(tw_executable_kernel_count(p.executable), 1);
    assert_int_equal(count_in_plan(&p, "x, packed"), 1);
    test_problem_close(&p);
}

/* Row `i` has its NaN at term `i`, and the last row has none. */
static void prepare_paths(test_problem *p)
{
    test_set_all(p, "B", 1);
    for (int at = 0; at < 20 * 19; at++)
        test_array_set(test_problem_array(p, "A"), at, at / 19 == at % 19 ? NAN : at % 19 - 4.0, 0);
}

static void check_paths(test_problem *p)
{
    for (int at = 0; at < 20 * 16; at++)
        test_expect_at(p, "C", at, at / 16 < 19 ? NAN : -3 * 15, 0);
}

static void nan_survives_min_plus_and_max_plus(void **state)
{
    (void)state;
    test_verify(
        (test_known){"tensors: {A: 'f32[20, 19]', B: 'f32[19, 16]', C: 'f32[20, 16]'}\n"
                     "equations: ['C[i,j] = min[k](A[i,k] + B[k,j]) * max[k](A[i,k] + B[k,j])']",
                     prepare_paths, .check = check_paths});
}

static void prepare_nothing(test_problem *p)
{
    (void)p;
}

static void check_bits(test_problem *p)
{
    for (int at = 0; at <= 64; at++)
        test_expect_at(p, "n", at, at * 100 + 64 - at, 0);
}

static void every_bit_is_counted(void **state)
{
    (void)state;
    test_verify((test_known){"tensors: {n: 'f32[65]'}\n"
                             "equations: ['n[i] = 100*popcount((1 << i) - 1) + popcount(-1 << i)']",
                             prepare_nothing, .check = check_bits});
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_counts_of_linkage_share_one_tile),
        cmocka_unit_test(a_distance_under_a_reduction_is_packed),
        cmocka_unit_test(nan_survives_min_plus_and_max_plus),
        cmocka_unit_test(every_bit_is_counted),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
