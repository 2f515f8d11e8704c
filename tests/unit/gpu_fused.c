/* Fused kernels agree with the evaluator, under random tilings and schedules and under the model's.
 * TILEWRIGHT_TEST_CASES sets how many fused plans each program gets. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "tests/support/batch.h"
#include "tests/support/fused.h"
#include "tests/support/gpu.h"
#include "tests/support/sandbox.h"

enum { SPEC_BYTES = 4096, MOST_VALUES = 1 << 17, SEEDS_A_PLAN = 40 };

static const char declarations[] =
    "tensors: {e: f64, n: i64, x: 'f64[N]', y: 'f64[N]', z: 'f64[N]', h: 'i64[N]', s: f32,\n"
    "  A: 'f64[N, N]', B: 'f64[N, N]', C: 'f64[N, N]', U: 'f64[N, K]', W: 'f64[N, K]',\n"
    "  F: 'f32[N, K]', Z: 'c128[N, K]', c: c128, G: 'f64[N, N, K]', H: 'f64[N, K, K]',\n"
    "  V: 'f64[N, K, K]', D: 'f64[K, K]'}\n";

#define GRAM "'t[i,j] = U[i,k]*W[j,k]', "

static void open_equations(test_problem *problem, const char *equations, int n, int k)
{
    static char spec[SPEC_BYTES];
    snprintf(spec, sizeof spec, "sizes: {N: %d, K: %d}\n%sequations: [%s]\n", n, k, declarations,
             equations);
    test_problem_open(problem, spec);
}

static void fill(test_problem *problem, test_place place)
{
    uint64_t random = 1;
    for (int id = 0; id < problem->count; id++) {
        test_array *array = &problem->arrays[id];
        test_array_map(array, place);
        for (int64_t n = 0; n < test_array_count(array); n++) {
            double real = (double)tw_random_below(&random, 5);
            real /= array->type == TW_F64 ? 7 : 1;
            real += strcmp(problem->program->tensors[id]->name, "ev") ? 0 : 2; /* no gap is 0 */
            test_array_set(array, n, real, tw_type_is_complex(array->type) ? 1 - real : 0);
        }
    }
}

/* Every argument, as real numbers. The rest are zeros. */
static double *gather(test_problem *problem)
{
    double *values = TW_NEW(&problem->arena, double, MOST_VALUES), *next = values;
    for (const test_array *a = problem->arrays; a < problem->arrays + problem->count; a++) {
        assert_true(next - values + test_array_count(a) <= MOST_VALUES);
        for (int64_t n = 0; n < test_array_count(a); n++) {
            tw_value value = test_array_get(a, n);
            *next++ = (double)value.integer + value.real + 3 * value.imag;
        }
    }
    return values;
}

static const char *plan(test_problem *problem, tw_settings settings)
{
    tw_error err;
    tw_text text = {0};
    settings.untuned = true;
    test_require(test_problem_plan(problem, &settings, &err), &err);
    test_require(tw_executable_explain(problem->executable, &text, &err), &err);
    const char *kept = tw_arena_string(&problem->arena, text.data, text.length);
    tw_text_release(&text);
    return kept;
}

static const double *expect_evaluator(test_problem *problem, const char *explained)
{
    tw_error err;
    fill(problem, TEST_AFTER_GUARD);
    test_problem_evaluate(problem);
    const double *expected = gather(problem);
    fill(problem, TEST_AFTER_GUARD);
    if (test_problem_try_running(problem, &err) != TW_OK)
        fail_msg("%s%s%s", problem->spec, explained, err.message);
    const double *values = gather(problem);
    for (int n = 0; n < MOST_VALUES; n++)
        if (!(fabs(values[n] - expected[n]) <= 1e-11 * (1 + fabs(expected[n]))))
            fail_msg("%s%svalue %d is %.17g, not %.17g", problem->spec, explained, n, values[n],
                     expected[n]);
    return values;
}

static const char *const programs[] = {
    GRAM "'e = t[i,j]*t[j,i]'",
    GRAM
    "'p[i] = max[0 <= j <= i](t[i,j])', 'C[i,d] = sum[0 <= j <= i](exp(t[i,j] - p[i])*A[j,d])'",
    "'t[i,j,p] = G[i,j,k]*U[p,k]', 'u[i,j,p] = t[i,j,p] + 2*t[j,i,p] - t[p,j,i]', "
    "'e = sum[0 <= i < N, 0 <= j <= i, 0 <= p <= j]((1 + (i == j))*u[i,j,p]*u[i,p,j])'",
    "{repeat: 0 <= r < 3, do: ['t[i,j] = U[i,k]*W[j,k]*x[r]', "
    "'y[r] = sum[i,j where i < j]((t[i,j] + r)^2)']}",
    /* A quick run stops here. */
    GRAM "'C[i,j] += t[i,j] - t[j,i]'",
    GRAM "'y[i] = sum[j](t[i,j]^2)', 'z[j] -= min[i](t[i,j])'",
    GRAM "'e = sum[i,j](t[i,j]^2)', 'e += 2*max[i,j](t[i,j]) - prod[i,j](1 + t[i,j]/1000)'",
    GRAM "'t[i,j] += A[i,q]*B[q,j]', 't[i,j] -= x[i] + W[i,k]*W[j,k]', 'e = t[i,j]*t[i,j]'",
    GRAM "'u[i,j] = t[i,j] + t[j,i] + x[i] + t[N-1-i,j] - t[i,N-1-j]', 'e = u[i,j]*u[i,j]'",
    GRAM "'C[i,j] = t[i+1,j] - t[i-1,j] for 1 <= i < N-1'",
    GRAM "'C[i,j] += sqrt(t[i,j]) where x[i] > 0.2 and j <= i'",
    GRAM "'e = sum[2 <= i < N, 1 <= j < i - 2](t[i,j]^2)'",
    GRAM "'h[i] = argmin[j](t[i,j] + j/1000)'",
    "'t[i,j] = A[i,k]*A[k,j]', 'A[i,j] = t[i,j]^2 + t[j,i]'",
    "'t[i,j,p] = G[i,j,k]*U[p,k]', 'y[i] = sum[i <= j < N, p](t[i,j,p]*t[j,i,p])'",
    "'t[i,j] = F[i,k]*F[j,k]', 's = t[i,j]*t[i,j]'",
    "'t[i,j] = Z[i,k]*conj(Z[j,k])', 'c = t[i,j]*t[i,j]'",
    "'t[i,j] = sum[k](i64(7*U[i,k])*h[j])', 'n = t[i,j]*t[j,i]'",
    "'g[i,k] = A[i,q]*U[q,k]', 't[i,j] = g[i,k]*g[j,k]', 'e = t[i,j]*t[i,j]'",
    "'t[i,b,j] = D[b,k]*H[i,k,j]', 'V[i,a,b] = D[a,j]*t[i,b,j]^2'",
};

static void drawn_kernels_keep_the_results(void **state)
{
    (void)state;
    int wanted = (int)test_case_count(test_is_long() ? 8 : 1);
    for (int c = 0; c < TW_COUNT(programs); c++) {
        int fused = 0;
        for (uint64_t seed = 100 * (uint64_t)c + 1, tries = 0; fused < wanted; seed++) {
            if (++tries > SEEDS_A_PLAN * (uint64_t)wanted)
                fail_msg("seldom fused: %s", programs[c]);
            test_problem problem;
            open_equations(&problem, programs[c], 7 + (int)(seed % 6), 3 + (int)(seed % 7));
            const char *explained = plan(&problem, (tw_settings){.seed = seed});
            if (strstr(explained, "\non chip: ") && ++fused)
                expect_evaluator(&problem, explained);
            test_problem_close(&problem);
        }
    }
}

/* The emulated GPU is made so small that this temporary counts as large. */
#define TRIPLES(at)                                                                                \
    "tensors: {P: 'f64[7, 7, 8, 12]', e: f64, Q: 'f64[7, 8, 8, 12]', g: 'f64[8]', h: 'i64[8]'}\n"  \
    "equations: ['w[i,j,k,a,b,c] = P[i,j,a,d]*Q[k,b,c,d] - P[k,i,c,d]*Q[j,a,b,d]',\n"              \
    "  'e = sum[i,j,k,a,b,c](w[i,j,k,a,b,c]^2 / (1 + g[" at "]))']\n"

static void chosen_kernels_take_odd_pointers_and_survive_tuning(void **state)
{
    (void)state;
    if (!test_gpu_is_emulated())
        skip();
    test_problem problem;
    tw_error err;
    test_problem_open(&problem, TRIPLES("a"));
    const char *explained = plan(&problem, (tw_settings){0});
    test_expect_text(explained, "one kernel keeps each pass in a block's shared memory");
    test_expect_text(explained, "\non chip: w,");
    const double *aligned = expect_evaluator(&problem, explained);
    int64_t modules = emu_find()->totals->modules;
    fill(&problem, TEST_MISALIGNED);
    test_problem_run(&problem);
    assert_true(emu_find()->totals->modules > modules);
    assert_memory_equal(aligned, gather(&problem), MOST_VALUES * sizeof *aligned);
    test_require(tw_executable_tune(problem.executable, 0, NULL, NULL, &err), &err);
    expect_evaluator(&problem, explained);
    test_problem_close(&problem);
}

static void batches_keep_their_intermediates_on_chip(void **state)
{
    (void)state;
    static const char *const specs[] = {
        "tensors: {B: 'f64[6, 5]', u: 'f64[149, 5, 5, 5]', v: 'f64[149, 6, 6, 6]'}\n"
        "equations: ['v[e,a,b,c] += B[a,i]*B[b,j]*B[c,k]*u[e,i,j,k]']\n",
        "tensors: {G: 'c128[4, 4]', u: 'c128[2, 4, 3, 4, 4, 32]', v: 'c128[2, 4, 3, 4, 4, 32]'}\n"
        "equations: ['v[p,a,q,b,c,r] = G[a,i]*G[b,j]*G[c,k]*u[p,i,q,j,k,r]']\n",
    };
    if (!test_gpu_is_emulated())
        skip();
    for (int c = 0; c < (test_is_long() ? TW_COUNT(specs) : 1); c++) {
        test_problem problem;
        test_problem_open(&problem, specs[c]);
        const char *explained = plan(&problem, (tw_settings){0});
        test_expect_text(explained, "\non chip: product");
        assert_int_equal(tw_executable_work(problem.executable).scratch_bytes, 0);
        expect_evaluator(&problem, explained);
        test_problem_close(&problem);
    }
}

static void examples_agree(void **state)
{
    (void)state;
    static const test_fused_case cases[] = {
        {"chemistry/nwchem-triples.yaml", "energy", {5, 9}},
        {"chemistry/ccsd-t.yaml", "virtual", {10, 13}},
    };
    if (!test_gpu_is_emulated() || !test_is_long())
        skip();
    for (const test_fused_case *c = cases; c < cases + TW_COUNT(cases); c++) {
        test_problem problem;
        test_problem_open_example(&problem, c->file, c->kernel, c->sizes);
        const char *explained = plan(&problem, (tw_settings){.memory = c == cases ? 0 : 1 << 16});
        test_expect_text(explained, "one kernel keeps each pass");
        expect_evaluator(&problem, explained);
        test_problem_close(&problem);
    }
}

static void a_nest_with_a_check_runs_a_kernel_at_a_time(void **state)
{
    (void)state;
    test_problem problem;
    if (!test_gpu_is_emulated())
        skip();
    test_problem_open(&problem, TRIPLES("h[a]"));
    test_expect_text(plan(&problem, (tw_settings){0}),
                     "slices pass through device memory, since a loop could not be one kernel: it "
                     "has a run-time check");
    test_problem_close(&problem);
}

int main(void)
{
    setenv("TILEWRIGHT_EMULATOR_MULTIPROCESSORS", "2", 1);
    setenv("TILEWRIGHT_EMULATOR_CACHE", "262144", 1);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(drawn_kernels_keep_the_results),
        TEST_IN_SANDBOX(chosen_kernels_take_odd_pointers_and_survive_tuning),
        cmocka_unit_test(batches_keep_their_intermediates_on_chip),
        cmocka_unit_test(examples_agree),
        cmocka_unit_test(a_nest_with_a_check_runs_a_kernel_at_a_time),
    };
    return cmocka_run_group_tests(tests, test_gpu_setup, NULL);
}
