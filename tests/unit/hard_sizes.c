/* Results at sizes that kernel generators are known to get wrong: long sums, high ranks, and
 * counts and offsets beyond 32 bits. */
#include <math.h>
#include <string.h>
#include <sys/mman.h>

#include "tests/support/gpu.h"
#include "tests/support/known.h"

/* Doubling by copies is much faster than setting each element. */
static void prepare_ones(test_problem *p)
{
    test_array *x = test_problem_array(p, "x");
    size_t bytes = (size_t)test_array_count(x) * sizeof(float);
    test_array_set(x, 0, 1, 0);
    for (size_t done = sizeof(float); done < bytes; done *= 2)
        memcpy(x->data + done, x->data, done < bytes - done ? done : bytes - done);
}

/* The emulator takes seconds over each of the long sums, which a processor runs too. */
static bool is_hurried(void)
{
    return test_gpu() && test_gpu_is_emulated() && !test_is_long();
}

static void check_long_sums(test_problem *p)
{
    test_expect_all(p, "s", 2e7);
}

static void long_single_precision_sums(void **state)
{
    (void)state;
    test_verify((test_known){.spec = "tensors:\n  x: f32[1, 20000000]\n  s: f32[1]\n"
                                     "equations: |\n  s[i] = sum[j](x[i,j])\n",
                             prepare_ones,
                             check_long_sums,
                             .model_only = is_hurried()});
    if (test_gpu() && test_gpu_is_emulated())
        return;
    test_verify((test_known){"tensors:\n  x: f32[20000000, 2]\n  s: f32[2]\n"
                             "equations: |\n  s[i] = sum[j](x[j,i])\n",
                             prepare_ones, check_long_sums, .too_long_to_evaluate = true});
    test_verify((test_known){"tensors:\n  x: f32[20000000, 2]\n  s: f32[2, 2]\n"
                             "equations: |\n  s[i,k] = x[j,i] * x[j,k]\n",
                             prepare_ones, check_long_sums, .too_long_to_evaluate = true});
}

/* The last element is the greatest, at a position that no f32 holds. */
static void prepare_late_peak(test_problem *p)
{
    prepare_ones(p);
    test_array_set(test_problem_array(p, "x"), 19999999, 2, 0);
}

/* A weight that stalled at 2^24 would give 1763. */
static void check_late_peak(test_problem *p)
{
    test_expect_all(p, "place", 19999999);
    test_expect_all(p, "s", 1781);
}

static void long_single_precision_searches(void **state)
{
    (void)state;
    if (is_hurried())
        skip();
    test_verify((test_known){"tensors:\n  x: f32[20000000]\n  s: f32\n  place: i64\n"
                             "equations: |\n  s = floor(100 * logsumexp[j](x[j]))\n"
                             "  place = argmax[j](x[j])\n",
                             prepare_late_peak, check_late_peak, .too_long_to_evaluate = true,
                             .model_only = !test_is_long()});
}

/* Thirty axes of extent 2 would fill gigabytes, so the strides of the input make its axes overlap:
 * x[a,b,...] is element a + b + ... of a short vector, which holds its own positions. */
static void thirty_axes(void **state)
{
    (void)state;
    if (is_hurried())
        skip();
    test_problem p;
    test_problem_open(&p, "tensors:\n  x: i64[2,2,2,2,2,2,2,2,2,2,2,2,2,2,2,2,2,2,2,2,2,2,2,2,2,2,"
                          "2,2,2,2]\n  y: i64[2,2,2,2,2,2,2,2,2,2,2,2]\nequations: |\n"
                          "  y[D,b,B,d,z,f,w,h,u,j,s,l] = sum[a,c,e,g,i,k,m,n,o,p,q,r,t,v,A,C,E,F]("
                          "x[a,b,c,d,e,f,g,h,i,j,k,l,m,n,o,p,q,r,s,t,u,v,w,z,A,B,C,D,E,F])\n");
    test_array *x = test_problem_array(&p, "x");
    for (int axis = 0; axis < x->rank; axis++)
        x->strides[axis] = 1;
    test_array_map(x, TEST_BEFORE_GUARD);
    test_array_map(test_problem_array(&p, "y"), TEST_BEFORE_GUARD);
    for (int ones = 0; ones <= 30; ones++)
        test_array_set(x, ((int64_t)1 << ones) - 1, ones, 0);
    tw_error err;
    assert_int_equal(test_problem_plan(&p, &(tw_settings){.untuned = true}, &err), TW_OK);
    test_problem_run(&p);
    for (unsigned number = 0; number < 1U << 12; number++)
        test_expect_at(&p, "y", number, (__builtin_popcount(number) + 9) * 0x1p18, 0);
    test_problem_close(&p);
}

enum { REVERSED_AXES = 20 };

static void prepare_reversal(test_problem *p)
{
    for (int number = 0; number < 1 << REVERSED_AXES; number++)
        test_array_set(test_problem_array(p, "x"), number, number, 0);
}

static void check_reversal(test_problem *p)
{
    for (int number = 0; number < 1 << REVERSED_AXES; number++) {
        int reversed = 0;
        for (int bit = 0; bit < REVERSED_AXES; bit++)
            reversed = 2 * reversed + (number >> bit) % 2;
        test_expect_at(p, "y", number, reversed, 0);
    }
}

static void twenty_axes_reversed(void **state)
{
    (void)state;
    test_verify((test_known){"tensors:\n  x: f32[2,2,2,2,2,2,2,2,2,2,2,2,2,2,2,2,2,2,2,2]\n"
                             "  y: f32[2,2,2,2,2,2,2,2,2,2,2,2,2,2,2,2,2,2,2,2]\nequations: |\n"
                             "  y[t,s,r,q,p,o,n,m,l,k,j,i,h,g,f,e,d,c,b,a] = "
                             "x[a,b,c,d,e,f,g,h,i,j,k,l,m,n,o,p,q,r,s,t]\n",
                             prepare_reversal, check_reversal, .model_only = true});
}

/* Pages that are never written cost no memory. */
static char *map_sparse(size_t bytes)
{
    char *pages = mmap(NULL, bytes, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (pages == MAP_FAILED)
        skip();
    return pages;
}

static void more_than_two_billion_elements(void **state)
{
    (void)state;
    const int64_t count = ((int64_t)1 << 31) + 77;
    test_gpu_skip_unless_real((size_t)count);
    test_problem p;
    test_problem_open(&p, "tensors:\n  x: u8[2147483725]\n  s: i64\n"
                          "equations: |\n  s = sum[i](x[i] * i)\n");
    test_array *x = test_problem_array(&p, "x");
    x->data = map_sparse((size_t)count);
    x->data[5] = 1;
    x->data[count - 1] = 3;
    test_array_map(test_problem_array(&p, "s"), TEST_BEFORE_GUARD);
    tw_error err;
    assert_int_equal(test_problem_plan(&p, &(tw_settings){.untuned = true}, &err), TW_OK);
    test_problem_run(&p);
    test_expect_all(&p, "s", 5 + 3 * (double)(count - 1));
    munmap(x->data, (size_t)count);
    test_problem_close(&p);
}

#ifdef TEST_ON_GPU
/* A GPU's kernels keep positions in 32 bits where they can. The marks include the last element. */
static void transposes_more_than_two_billion_elements(void **state)
{
    (void)state;
    const int64_t rows = 50021, columns = 43003, count = rows * columns, gap = 1000003;
    test_gpu_skip_unless_real(2 * (size_t)count);
    test_problem p;
    test_problem_open(&p, "tensors:\n  x: u8[50021, 43003]\n  y: u8[43003, 50021]\n"
                          "equations: |\n  y[j,i] = x[i,j] + 1\n");
    char *x = test_problem_array(&p, "x")->data = map_sparse((size_t)count);
    char *y = test_problem_array(&p, "y")->data = map_sparse((size_t)count);
    for (int64_t at = count - 1; at >= 0; at -= gap)
        x[at] = 1;
    tw_error err;
    test_require(test_problem_plan(&p, &(tw_settings){.untuned = true}, &err), &err);
    test_problem_run(&p);
    for (int64_t at = count - 1; at >= 0; at -= gap)
        y[at % columns * rows + at / columns]--;
    assert_true(y[0] == 1 && memcmp(y, y + 1, (size_t)count - 1) == 0);
    munmap(x, (size_t)count);
    munmap(y, (size_t)count);
    test_problem_close(&p);
}
#endif

static void offsets_beyond_32_bits(void **state)
{
    (void)state;
    const int64_t stride = ((int64_t)1 << 31) + 24;
    const size_t bytes = (size_t)(2 * stride + 64) * sizeof(float);
    test_gpu_skip_unless_real(2 * bytes);
    test_problem p;
    test_problem_open(&p, "tensors:\n  A: f32[3, 17]\n  B: f32[17, 19]\n  C: f32[3, 19]\n"
                          "equations: |\n  C[i,j] = A[i,k] * B[k,j]\n");
    test_array *a = test_problem_array(&p, "A"), *c = test_problem_array(&p, "C");
    a->strides[0] = c->strides[0] = stride;
    a->data = map_sparse(bytes);
    c->data = map_sparse(bytes);
    test_array_map(test_problem_array(&p, "B"), TEST_BEFORE_GUARD);
    test_prepare_product(&p);
    for (uint64_t seed = 0; seed < 4; seed++) {
        tw_settings settings = {.untuned = true, .seed = seed, .run_time = seed % 2};
        tw_error err;
        test_set_all(&p, "C", NAN);
        assert_int_equal(test_problem_plan(&p, &settings, &err), TW_OK);
        test_problem_run(&p);
        test_check_product(&p);
    }
    munmap(a->data, bytes);
    munmap(c->data, bytes);
    test_problem_close(&p);
}

/* Small enough for the emulator, which fills all that it allocates. */
static void byte_offsets_beyond_31_bits(void **state)
{
    (void)state;
    const int64_t stride = ((int64_t)1 << 31) + 24;
    test_problem p;
    test_problem_open(&p, "tensors:\n  x: u8[2, 37]\n  s: i64\n"
                          "equations: |\n  s = sum[i,j](x[i,j] * i)\n");
    test_array *x = test_problem_array(&p, "x");
    x->strides[0] = stride;
    x->data = map_sparse((size_t)stride + 37);
    test_set_all(&p, "x", 3);
    test_array_map(test_problem_array(&p, "s"), TEST_BEFORE_GUARD);
    tw_error err;
    assert_int_equal(test_problem_plan(&p, &(tw_settings){.untuned = true}, &err), TW_OK);
    test_problem_run(&p);
    test_expect_all(&p, "s", 3 * 37);
    munmap(x->data, (size_t)stride + 37);
    test_problem_close(&p);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(long_single_precision_sums),
        cmocka_unit_test(long_single_precision_searches),
        cmocka_unit_test(thirty_axes),
        cmocka_unit_test(twenty_axes_reversed),
        cmocka_unit_test(more_than_two_billion_elements),
#ifdef TEST_ON_GPU
        cmocka_unit_test(transposes_more_than_two_billion_elements),
#endif
        cmocka_unit_test(offsets_beyond_32_bits),
        cmocka_unit_test(byte_offsets_beyond_31_bits),
    };
    return cmocka_run_group_tests(tests, TEST_SETUP, NULL);
}
