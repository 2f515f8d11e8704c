/* Matching groups against GEMM and running them on OpenBLAS, against the evaluator. */
#include <dirent.h>
#include <dlfcn.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "runtime/blas.h"
#include "tests/support/sandbox.h"
#include "tests/support/step.h"

static int thread_count(void)
{
    DIR *tasks = opendir("/proc/self/task");
    assert_non_null(tasks);
    int count = 0;
    while (readdir(tasks))
        count++;
    closedir(tasks);
    return count;
}

static void loading_disturbs_nothing(void **state)
{
    (void)state;
    setenv("OPENBLAS_NUM_THREADS", "2", 1);
    const char *core = getenv("OPENBLAS_CORETYPE");
    int before = thread_count();
    assert_int_equal(tw_blas_load(NULL), TW_OK);
    test_expect_text(tw_blas_identity(), "OpenBLAS");

    enum { N = 300 }; /* large enough that OpenBLAS would use its pool */
    double *a = calloc(2 * (size_t)N * N, sizeof *a), *c = a + (size_t)N * N;
    assert_non_null(a);
    a[1] = 3, a[N + 2] = 5, c[2] = 1;
    tw_blas_gemm(TW_F64, N, N, N, a, a, c, true, 1);
    assert_true(c[2] == 16);
    free(a);

    assert_int_equal(thread_count(), before);
    assert_string_equal(getenv("OPENBLAS_NUM_THREADS"), "2");
    assert_ptr_equal(getenv("OPENBLAS_CORETYPE"), core);
    assert_null(dlopen("libopenblas.so.0", RTLD_NOW | RTLD_NOLOAD));
}

static void plain_products_are_row_major(void **state)
{
    (void)state;
    assert_int_equal(tw_blas_load(NULL), TW_OK);
    float a[] = {1, 2, 3, 4, 5, 6}, b[] = {1, 10, 100}, c[] = {NAN, NAN};
    tw_blas_gemm(TW_F32, 2, 1, 3, a, b, c, false, 2);
    assert_true(c[0] == 321 && c[1] == 654);
}

typedef struct {
    const char *tensors; /* with @ for the type */
    const char *equation;
    int64_t size; /* of c; 0 if it must not match */
} example;

static const example examples[] = {
    {"C: @[37,41] | A: @[37,5] | B: @[5,41]", "C[i,j] = A[i,k] * B[k,j]", 37L * 41},
    {"C: @[70,3] | A: @[5,70] | B: @[3,5]", "C[i,j] -= conj(A[k,i]) * B[j,k]", 70L * 3},
    {"C: @[3,70] | A: @[3,5] | B: @[70,5]", "C[i,j] += 3 * conj(A[i,k]) * conj(B[j,k])", 70L * 3},
    {"C: @[9,9] | A: @[9,7] | s: @", "C[i,j] = -(s * A[i,k] * A[j,k])", 81},
    {"C: @[3,6,35] | A: @[6,3,5] | B: @[3,5,35]", "C[b,i,j] = A[i,b,k] * B[b,k,j]", 6L * 35},
    {"C: @[4,2,7] | A: @[2,5,4] | B: @[5,7]", "C[i,b,j] = A[b,k,i] * B[k,j]", 4L * 7},
    {"C: @[8,9] | A: @[9,7] | B: @[6,11]",
     "C[i,j] = A[i+1,k+1] * B[k,j+2] for 0 <= i < 8, 0 <= j < 9", 72},
    {"C: @[50] | A: @[50,7] | B: @[7]", "C[i] = A[i,k] * B[k]", 50},
    {"C: @ | A: @[50] | B: @[50]", "C = A[k] * B[k]", 1},
    {"C: @[4,6] | A: @[4,5] | B: @[5,6]", "C[i,j] = A[i,k] * B[k,j] + 1", 0},
    {"C: @[4,6] | A: @[4,5] | B: @[5,6]", "C[i,j] = A[i,k] * B[k,j] - C[i,j]", 0},
    {"C: @[4,6] | A: @[4,5] | B: @[5,6]", "C[i,j] = sum[k](A[i,k] + B[k,j])", 0},
    {"C: @[4,6] | A: @[4,5] | B: @[5,6]", "C[i,j] = prod[k](A[i,k] * B[k,j])", 0},
    {"C: @[4,6] | A: @[4,5] | B: @[5,6] | D: @[4]", "C[i,j] = D[i] * A[i,k] * B[k,j]", 0},
    {"C: @[4,6] | A: i32[4,5] | B: @[5,6]", "C[i,j] = A[i,k] * B[k,j]", 0},
    {"C: @[4,6] | A: @[4,5,3] | B: @[3,5,6]", "C[i,j] = A[i,k,l] * B[l,k,j]", 0},
    {"C: @[4,6] | A: @[4] | B: @[6]", "C[i,j] = A[i] * B[j]", 0},
};

static void open_example(test_step *step, const example *e, tw_type type)
{
    tw_text tensors = {0};
    for (const char *c = e->tensors; *c; c++)
        tw_text_append(&tensors, *c == '@' ? tw_types[type].name : c,
                       *c == '@' ? strlen(tw_types[type].name) : 1);
    test_step_open(step, tw_text_string(&tensors), e->equation);
    tw_text_release(&tensors);
}

/* The data are small whole numbers, so every order of summation is exact. */
static void compare(test_step *step, test_step *reference, const tw_gemm *gemm, int threads)
{
    tw_blas_run(gemm, step->buffers, threads);
    test_problem_evaluate(&reference->problem);
    const test_array *got = test_problem_array(&step->problem, "C");
    const test_array *wanted = test_problem_array(&reference->problem, "C");
    for (int64_t i = 0; i < test_array_count(got); i++) {
        tw_value a = test_array_get(got, i), b = test_array_get(wanted, i);
        assert_true(isnan(b.real) ? isnan(a.real) : a.real == b.real && a.imag == b.imag);
    }
}

static void matches_agree_with_the_evaluator(void **state)
{
    (void)state;
    assert_int_equal(tw_blas_load(NULL), TW_OK);
    for (int i = 0; i < TW_COUNT(examples) * 4; i++) {
        const example *e = &examples[i / 4];
        test_step step, reference;
        open_example(&step, e, (tw_type)(i % 4));
        open_example(&reference, e, (tw_type)(i % 4));
        tw_gemm gemm;
        int64_t size = tw_gemm_match(step.group, &gemm) ? gemm.m * gemm.n : 0;
        if (size != e->size)
            fail_msg("%s in %s matched %lld elements", e->equation, tw_types[i % 4].name,
                     (long long)size);
        for (int threads = 1; size && threads <= 6; threads++)
            compare(&step, &reference, &gemm, threads);
        test_problem_close(&step.problem);
        test_problem_close(&reference.problem);
    }
}

static void a_factor_of_zero_keeps_nans(void **state)
{
    (void)state;
    assert_int_equal(tw_blas_load(NULL), TW_OK);
    const char *equations[] = {"C[i,j] = s * A[i,k] * B[k,j]", "C[i,j] += s * A[i,k] * B[k,j]"};
    for (int i = 0; i < 2 * 4; i++) {
        example e = {"C: @[19,37] | A: @[19,5] | B: @[5,37] | s: @", equations[i / 4], 0};
        test_step steps[2];
        for (int side = 0; side < 2; side++) {
            open_example(&steps[side], &e, (tw_type)(i % 4));
            test_array_set(test_problem_array(&steps[side].problem, "s"), 0, 0, 0);
            test_array_set(test_problem_array(&steps[side].problem, "A"), 17 * 5 + 1, NAN, 0);
        }
        tw_gemm gemm;
        assert_true(tw_gemm_match(steps[0].group, &gemm));
        compare(&steps[0], &steps[1], &gemm, 2);
        test_problem_close(&steps[0].problem);
        test_problem_close(&steps[1].problem);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST_IN_SANDBOX(loading_disturbs_nothing),
        TEST_IN_SANDBOX(plain_products_are_row_major),
        TEST_IN_SANDBOX(matches_agree_with_the_evaluator),
        TEST_IN_SANDBOX(a_factor_of_zero_keeps_nans),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
