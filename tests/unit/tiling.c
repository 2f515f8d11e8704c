/* Tiled programs give the results of those that they came from, and are tiled as promised. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "codegen/fusion/fusion.h"
#include "codegen/fusion/maker.h"
#include "codegen/fusion/proofs.h"
#include "tests/support/sandbox.h"

enum { SEEDS = 40, SPEC_BYTES = 8192 };

static const char declarations[] =
    "tensors: {e: f64, f: f64, n: i64, x: 'f64[N]', y: 'f64[N]', z: 'f64[N]', h: 'i64[N]',\n"
    "  A: 'f64[N, N]', B: 'f64[N, N]', C: 'f64[N, N]', P: 'f64[N, N] periodic', U: 'f64[N, K]',\n"
    "  W: 'f64[N, K]', F: 'f32[N, K]', s: f32, Z: 'c128[N, K]', c: c128, l: 'f64[*]',\n"
    "  m: 'i64[*]', G: 'f64[N, N, K]', T: 'f64[N, N] temp',\n"
    "  Q: 'f64[3, V, V, V] boundary(none, periodic, odd, clamp)', R: 'f64[3, V, V, V]',\n"
    "  M: 'f64[N, N] boundary(odd/mirror, constant(2*f)/clamp)'}\n";

#define GRAM "'t[i,j] = U[i,k]*W[j,k]', "

static void open_equations(test_problem *problem, char *spec, const char *equations, int n, int k)
{
    snprintf(spec, SPEC_BYTES, "sizes: {N: %d, K: %d, V: %d}\n%sequations: [%s]\n", n, k,
             (int)tw_min(n, 7), declarations, equations);
    test_problem_open(problem, spec);
}

static tw_fusion fuse(test_problem *problem, const char *target_name, tw_fusion_options options)
{
    tw_target target;
    assert_int_equal(tw_target_find(target_name, &target, NULL), TW_OK);
    options.target = &target;
    return tw_program_fuse(&problem->arena, problem->program, &options);
}

static void fill(test_problem *problem)
{
    uint64_t random = 1;
    for (int id = 0; id < problem->count; id++) {
        test_array *array = &problem->arrays[id];
        test_array_map(array, TEST_AFTER_GUARD);
        for (int64_t n = 0; n < test_array_count(array); n++) {
            double real = (double)tw_random_below(&random, 5);
            test_array_set(array, n, real, tw_type_is_complex(array->type) ? 1 - real : 0);
        }
    }
}

/* Every argument and list, as real numbers. */
static double *gather(test_problem *problem, int *count)
{
    double *values = NULL;
    *count = 0;
    for (int id = 0; id < problem->count; id++) {
        const tw_tensor *tensor = problem->program->tensors[id];
        const tw_emitted *list = &problem->lists[id];
        bool is_list = tensor->role == TW_ROLE_LIST;
        for (int64_t n = 0; n < (is_list ? list->length : test_array_count(&problem->arrays[id]));
             n++) {
            tw_value value = is_list ? tw_value_load(tensor->type, (char *)list->data + 8 * n)
                                     : test_array_get(&problem->arrays[id], n);
            double sum = (double)value.integer + value.real + 3 * value.imag;
            TW_PUSH(&problem->arena, values, *count, sum);
        }
    }
    return values;
}

static void expect_same(test_problem *problem, const double *expected, int expected_count)
{
    int count;
    const double *values = gather(problem, &count);
    assert_int_equal(count, expected_count);
    for (int n = 0; n < count; n++)
        if (!(fabs(values[n] - expected[n]) <= 1e-11 * (1 + fabs(expected[n]))))
            fail_msg("%s\nvalue %d is %.17g, not %.17g", problem->spec, n, values[n], expected[n]);
}

/* Independent passes may run in any order, so they run backwards. */
static void reverse_independent_loops(tw_block block)
{
    for (int s = 0; s < block.count; s++) {
        tw_statement *statement = (tw_statement *)&block.statements[s];
        statement->downwards |= statement->is_independent || statement->is_dealt;
        reverse_independent_loops(statement->body);
    }
}

/* Returns how many of the seeds tiled something. */
static int compare_drawn(test_problem *problem, int seeds)
{
    const tw_program *written = problem->program;
    int count, tiled = 0;
    fill(problem);
    test_problem_evaluate(problem);
    const double *expected = gather(problem, &count);
    for (int seed = 1; seed <= seeds; seed++) {
        tw_fusion fusion = fuse(problem, "avx2", (tw_fusion_options){.threads = 2, .seed = seed});
        if (fusion.program == written)
            continue;
        tiled++;
        reverse_independent_loops(fusion.program->body);
        problem->program = fusion.program;
        fill(problem);
        test_problem_evaluate(problem);
        expect_same(problem, expected, count);
        problem->program = written;
    }
    return tiled;
}

static void drawn_tilings_keep_the_results(void **state)
{
    (void)state;
    static const char *const cases[] = {
        GRAM "'e = t[i,j]*t[j,i]'",
        GRAM "'C[i,j] = t[i,j] - t[j,i]'",
        GRAM "'p[i] = max[j](t[i,j])', 'w[i,j] = exp(t[i,j] - p[i])', 'q[i] = sum[j](w[i,j])', "
             "'C[i,d] = w[i,j]*A[j,d] / q[i]', 'y[i] = p[i] + log(q[i])'",
        GRAM "'p[i] = max[0 <= j <= i](t[i,j])', 'y[i] = sum[0 <= j <= i](exp(t[i,j] - p[i]))'",
        GRAM "'y[i] = sum[j](t[i,j]^2)', 'z[j] -= min[i](t[i,j])'",
        GRAM "'e = sum[i,j](t[i,j]^2)', 'e += 2*max[i,j](t[i,j]) - prod[i,j](1 + t[i,j]/1000)'",
        GRAM "'a = sum[i,j](t[i,j]^2)', 'b = t[i,j]*t[j,i]', 'e = a/b', 'y[i] = a*x[i]'",
        GRAM "'r[i] = sum[j](abs(t[i,j]))', 'U[i,k] = 1', 'y[i] = r[i] + r[N-1-i]'",
        GRAM "'t[i,j] += A[i,q]*B[q,j]', 't[i,j] -= x[i] + W[i,k]*W[j,k]', 'e = t[i,j]*t[i,j]'",
        GRAM "'u[i,j] = t[i,j] + t[j,i] + x[i] + t[N-1-i,j] - t[i,N-1-j]', 'e = u[i,j]*u[i,j]'",
        GRAM "'C[i,j] = t[i+1,j] - t[i-1,j] for 1 <= i < N-1'",
        GRAM "'C[i,j] += sqrt(t[i,j]) where x[i] > 1 and j <= i'",
        GRAM "'e = sum[i,j where i < j and x[j] > 0](t[i,j]^2)'",
        GRAM "'y[h[i]] += sum[j](t[i,j]^2)'",
        GRAM "'y[i] = sum[j](t[i,j]^2)', 'z[q] = max[p](t[p,q])', 'C[b,a] = t[a,b]^2'",
        GRAM "'y[i] = sum[j](t[i,j]^2)', 'x[i] = y[i] + z[i]', 'A[i,j] = B[j,i]', 'f = x[0]', "
             "'C[i,j] = t[i,j]^2 + A[i,j]'",
        GRAM "'y[i] = sum[j](t[i,j]^2) + x[i]', 'x[i] = 1', 'z[i] = max[j](t[i,j])', 'f = x[0]'",
        "'T[j,i] = U[i,k]*W[j,k]', 'u[i] = T[i,i]', 'T[i,j] -= T[j,i]*u[i]', 'e = T[i,j]*T[j,i]'",
        "{repeat: 2, do: ['T[i,j] = U[i,k]*W[j,k]*x[j]', 'x[i] = max[j](T[i,j])']}",
        GRAM "'y[i] = max[j](t[i,j])', 'y[i] += x[i]', 'z[i] = sum[j](exp(t[i,j] - y[i]))'",
        GRAM "'h[i] = argmin[j](t[i,j])'",
        GRAM "'emit m, l = N*i + j, t[i,j] where i < j and t[i,j] > 12'",
        "'t[i,j] = -U[i,k]*W[j,k] + sum[1 <= q < N](A[q,j]*B[i,q]) - G[i,j,r]*U[0,r] - "
        "2*A[i,p]*A[p,j]', "
        "'A[i,j] = 0', 'e = t[i,j]*t[j,i]'",
        "'t[i,j] = A[i,k]*A[k,j]', 'A[i,j] = t[i,j]^2 + t[j,i]'",
        "'t[i,j] = U[i,k]*W[j,k]*x[j]', 'x[i] += sum[j](t[i,j]^2)'",
        "'t[i,j] = P[i-1,k]*P[k,j+2]', 'y[i] = sum[j](t[i+1,j]^2)'",
        "'t[i,j] = U[i,k]*W[j,k] for 0 <= i < N, 0 <= j <= i', "
        "'e = sum[0 <= i < N, 0 <= j <= i](t[i,j]^2)'",
        "'t[i,j] = U[h[i],k]*W[j,k]', 'y[i] = sum[j](t[i,j]^2)'",
        "'t[i,j] = sum[k](U[i+1,k]*W[j,k])', 'y[i] = sum[j](t[i,j]^2) for 0 <= i < N-1'",
        "'C[i,j] = U[i,k]*U[j,k] for 0 <= i < N, 0 <= j <= i'",
        "'C[i,j] = U[i,k]*U[j,k] for 1 <= i < N, i < j < N'",
        "'C[i,j] = sum[j <= k < N](A[i,k]*B[k,j])'",
        "'y[i] = sum[0 <= j < i](A[i,j]*y[j])'",
        "'e = sum[0 <= i < N, 0 <= j <= i, 0 <= k < j](A[i,j]*B[j,k] + i)'",
        "'t[i,j,p] = G[i,j,k]*U[p,k]', 'u[i,j,p] = t[i,j,p] + 2*t[j,i,p] - t[p,j,i]', "
        "'e = sum[0 <= i < N, 0 <= j <= i, 0 <= p <= j](u[i,j,p]*u[i,p,j])'",
        "'t[i,j,p] = G[i,j,k]*U[p,k]', 'y[i] = sum[i <= j < N, p](t[i,j,p]*t[j,i,p])'",
        "'e = sum[i,j](sum[k](U[i,k]*W[j,k])^2 / (1 + x[i]))'",
        "'t[i,j] = F[i,k]*F[j,k]', 's = t[i,j]*t[i,j]'",
        "'t[i,j] = Z[i,k]*conj(Z[j,k])', 'c = t[i,j]*t[i,j]'",
        "'t[i,j] = sum[k](i64(U[i,k])*h[j])', 'n = t[i,j]*t[j,i]'",
        "'g[i,k] = A[i,q]*U[q,k]', 't[i,j] = g[i,k]*g[j,k]', 'e = t[i,j]*t[i,j]'",
        "{repeat: 0 <= r < 3, do: ['t[i,j] = U[i,k]*W[j,k]*x[r]', "
        "'a = sum[i,j](t[i,j]^2)', 'x[i] = x[i] + sqrt(a) for r <= i < N']}",
    };
    for (int c = 0; c < TW_COUNT(cases); c++) {
        int tiled = 0;
        for (int n = 6; n <= 7; n++) {
            char spec[SPEC_BYTES];
            test_problem problem;
            open_equations(&problem, spec, cases[c], n, 3);
            tiled += compare_drawn(&problem, SEEDS);
            test_problem_close(&problem);
        }
        if (tiled == 0)
            fail_msg("never tiled: %s", cases[c]);
    }
}

#define SLOPE "'d[i,j] = sqrt(P[i+1,j]) - P[i,j-2]', "

/* A flux along each axis, whose components share a factor. */
#define FLUXES                                                                                     \
    "'r[i,j,k] = Q[0,i,j,k] + Q[2,i,j,k]', "                                                       \
    "'a[q,i,j,k] = Q[q,i,j,k] * [1, r[i,j,k], 2][q]', "                                            \
    "'b[q,i,j,k] = Q[q,i,j,k] - [r[i,j,k], 3, 1][q]', "                                            \
    "'g[q,i,j,k] = a[q,i,j,k-1] - a[q,i,j,k+1]', "                                                 \
    "'u[q,i,j,k] = g[q,i-1,j,k] * g[q,i,j,k] - 3*g[q,i+1,j,k]', "                                  \
    "'w[q,i,j,k] = b[q,i,j,k-1] * b[q,i,j,k]', "                                                   \
    "'v[q,i,j,k] = w[q,i,j-1,k] * w[q,i,j,k] - 2*w[q,i,j+2,k]', "                                  \
    "'R[q,i,j,k] = u[q,i,j,k] - u[q,i-1,j,k] + v[q,i,j,k] - v[q,i,j-1,k]'"

static void drawn_stencil_tiles_keep_the_results(void **state)
{
    (void)state;
    static const char *const cases[] = {
        SLOPE "'g[i,j] = d[i,j]*d[i-1,j+1] + i', 'C[i,j] = g[i,j] - g[i+2,j-1]'",
        SLOPE "'P[i,j] -= d[i,j] - d[i-1,j]'",
        SLOPE "'C[i,j] = 2*C[i,j] + d[i,j]*d[i,j+1]'",
        SLOPE "'C[j,i] += d[i,j+1] + d[0,j] + x[i]'",
        SLOPE "'C[i,j] = d[j+1,i] - d[i,j]'",
        SLOPE "'y[i] = d[i,i+1] + d[i-1,i]'",
        SLOPE "'C[i,j] = d[2*i,j] - d[N-i,j+1] + d[i+j,j]'",
        SLOPE "'a = sum[i,j](P[i,j])', 'P[i,j] = a*d[i,j+1]'",
        SLOPE "'r[i] = sum[j](C[i,j])', 'C[i,j] = r[i]*d[i,j+1]'",
        SLOPE "'v[i,j,q] = [d[i,j], 1, d[i+1,j]][q]*U[i,q]', "
              "'G[i,j,q] = v[i,j,q] - v[i,j-1,2-q]'",
        "'d[i,j] = A[i+1,j] - A[i,j-1]', 'g[i,j] = d[i,j]*d[i,j+1]', "
        "'C[i,j] = g[i,j] - g[i-1,j] for interior'",
        "'d[i,j] = M[i+1,j-2] + M[i-9,j+1]', 'C[i,j] = d[i,j+1]*d[i-1,j]'",
        SLOPE "'a[i,j] = d[i,j] - 3*d[i,j-1]', 'b[i,j] = 5*P[i,j]*d[i,j+1]', "
              "'C[i,j] = 2*a[i,j]*b[i,j-1] - 4*a[i,j+1]'",
        FLUXES,
        "'d[i] = x[i]^2 for 1 <= i < N', 'x[i-1] = d[i] + d[i+1] for 1 <= i < N-1'",
        "{repeat: 0 <= r < 2, do: ['d[i,j] = G[i,j,r]*P[i+r,j]', "
        "'G[i,j,r+1] = d[i,j] - d[i+1,j] for 0 <= i < N-1']}",
    };
    for (int c = 0; c < TW_COUNT(cases); c++) {
        char spec[SPEC_BYTES];
        test_problem problem;
        open_equations(&problem, spec, cases[c], 7, 3);
        if (compare_drawn(&problem, SEEDS) < SEEDS / 2)
            fail_msg("seldom tiled: %s", cases[c]);
        test_problem_close(&problem);
    }
}

/* The square around the triangle holds elements whose formula would fail. */
static void excluded_elements_are_not_evaluated(void **state)
{
    (void)state;
    static const char *const cases[] = {
        "'t[i,j] = sum[k](U[i-j,k]) for 0<=i<N, 0<=j<N', 'e = sum[i, 0 <= j <= i](t[i,j]^2)'",
        "'t[i,j] = sum[k](U[i,k]*W[j,k] * (7 // (i - j)))', 'y[i] = sum[j where i != j](t[i,j]^2)'",
        "'t[i,j] = sum[k](U[i+1,k]*W[j,k])', 'y[i] = if(i < N-1, sum[j](t[i,j]^2), 0)'",
        "'d[i] = x[i]^2', 'y[i] = if(i < N-1, d[i+1], 0)'",
        "'d[i] = 7 // (N - i) + P[i,0]', 'y[i] = if(i < N-1, d[i+1], 0)'",
        "'d[i] = P[i,0] for 0 <= i < N', 'y[i] = if(i < N-1, d[i+1], 0)'",
    };
    for (int c = 0; c < TW_COUNT(cases); c++) {
        char spec[SPEC_BYTES];
        test_problem problem;
        open_equations(&problem, spec, cases[c], 6, 3);
        compare_drawn(&problem, SEEDS);
        test_problem_close(&problem);
    }
}

static double scratch_elements(const test_problem *problem, const tw_program *tiled)
{
    double total = 0;
    for (int id = problem->program->tensor_count; id < tiled->tensor_count; id++) {
        double elements = 1;
        for (int axis = 0; axis < tiled->tensors[id]->rank; axis++)
            elements *= (double)tiled->tensors[id]->extents[axis];
        total += elements;
    }
    return total;
}

static void small_and_reorderable_programs_are_left_alone(void **state)
{
    (void)state;
    static const struct {
        const char *equations;
        int n;
    } cases[] = {
        {GRAM "'e = t[i,j]*t[j,i]'", 40},
        {GRAM "'y[i] = t[i,j]*x[j]'", 20000},
        {"'C[i,j] = A[i,k]*B[k,j]'", 20000},
        {"'d[i,j] = x[i] - x[j]', 'y[i] = d[i,j]*d[i,j]'", 20000},
    };
    for (int c = 0; c < TW_COUNT(cases); c++) {
        char spec[SPEC_BYTES];
        test_problem problem;
        open_equations(&problem, spec, cases[c].equations, cases[c].n, 64);
        tw_fusion fusion = fuse(&problem, "avx2", (tw_fusion_options){.threads = 4});
        assert_ptr_equal(fusion.program, problem.program);
        test_problem_close(&problem);
    }
}

static void large_temporaries_are_never_stored_whole(void **state)
{
    (void)state;
    static const char attention[] =
        GRAM "'p[i] = max[j](t[i,j])', 'w[i,j] = exp(t[i,j] - p[i])', 'q[i] = sum[j](w[i,j])', "
             "'G[0,i,d] = w[i,j]*W[j,d] / q[i]'";
    char spec[SPEC_BYTES];
    test_problem problem;
    open_equations(&problem, spec, attention, 40000, 64);
    tw_fusion cpu = fuse(&problem, "avx2", (tw_fusion_options){.threads = 1});
    tw_fusion gpu = fuse(&problem, "sm_90", (tw_fusion_options){.threads = 1});
    assert_non_null(strstr(cpu.notes[0], "tiled G over i in blocks of"));
    assert_non_null(strstr(cpu.notes[1], "t: tiled, in slices of"));
    assert_true(scratch_elements(&problem, cpu.program) < 40000.0 * 1000);
    /* Slices must fill a GPU. */
    assert_in_range(scratch_elements(&problem, gpu.program), 4000000, 400000000);
    test_problem_close(&problem);
}

static int count_writers(tw_block block, const char *name, const tw_tensor **written)
{
    int count = 0;
    for (const tw_statement *s = block.statements; s < block.statements + block.count; s++) {
        count += count_writers(s->body, name, written);
        if (s->kind == TW_STATEMENT_ASSIGN && !strcmp(s->stage->target->name, name)) {
            *written = s->stage->target;
            count++;
        }
    }
    return count;
}

static void diagonal_blocks_share_their_slices_and_blocks_go_last(void **state)
{
    (void)state;
    test_problem problem;
    test_problem_open(&problem, "tensors: {e: f64, B: 'f64[512, 10, 200]'}\n"
                                "equations: ['g[a,b,i,j] = B[a,i,k]*B[b,j,k]', "
                                "'e = sum[0 <= a < 512, 0 <= b <= a, i, j]"
                                "(g[a,b,i,j]*g[b,a,i,j])']\n");
    const tw_tensor *slice = NULL;
    const tw_program *tiled = fuse(&problem, "avx2", (tw_fusion_options){.threads = 1}).program;
    /* Two slices below the diagonal and one on it; and again if the last block is short. */
    assert_int_equal(count_writers(tiled->body, "g", &slice) % 3, 0);
    assert_true(slice && slice->extents[0] == 10 && slice->extents[1] == 10);
    test_problem_close(&problem);
}

static void readers_may_differ_in_names_and_stand_apart(void **state)
{
    (void)state;
    static const char *const cases[] = {
        GRAM "'y[i] = sum[j](t[i,j]^2)', 'z[p] = max[q](t[p,q])'",
        GRAM "'y[i] = sum[j](t[i,j]^2)', 'z[i] = max[j](t[j,i])'",
        GRAM "'y[i] = max[j](t[i,j])', 'z[i] = sum[j](exp(t[i,j] - y[i]))'",
        GRAM "'y[i] = max[j](t[i,j])', 'q[i] = min[j](t[i,j])', 'z[i] = sum[j](t[i,j]^2 / q[i])'",
        GRAM "'y[i] = sum[j](t[i,j]^2)', 'x[i] = 2*y[i]', 'f = 1', 'z[i] = f + max[j](t[i,j])'",
    };
    for (int c = 0; c < TW_COUNT(cases); c++) {
        char spec[SPEC_BYTES];
        test_problem problem;
        open_equations(&problem, spec, cases[c], 20000, 64);
        tw_fusion fusion = fuse(&problem, "avx2", (tw_fusion_options){.threads = 1});
        assert_true(fusion.note_count > 0);
        test_expect_text(fusion.notes[strstr(fusion.notes[0], "dissolved") != NULL],
                         "tiled y, z over");
        int slices = 0;
        for (int id = 0; id < fusion.program->tensor_count; id++)
            slices += !strcmp(fusion.program->tensors[id]->name, "t");
        assert_int_equal(slices, 1);
        test_problem_close(&problem);
    }
}

static void a_declared_temp_is_dissolved_only_if_that_means_the_same(void **state)
{
    (void)state;
#define FILL "'T[i,j] = U[i,k]*W[j,k]*x[j]'"
#define USE "'e += T[i,j]*T[i,j]'"
    static const struct {
        const char *equations;
        bool is_dissolved;
    } cases[] = {
        {FILL ", " USE, true},
        {FILL ", {repeat: n, do: [" USE "]}", true},
        {FILL ", 'x[i] = 0', " USE, false},
        {FILL ", 'u = T[i,j]*T[i,j]', 'x[i] = 0', 'e = u'", false},
        {FILL ", {repeat: n, do: [" USE ", 'x[i] = e']}", false},
        {"{repeat: n, do: [" USE ", " FILL "]}", false},
        {"{if: n, do: [" FILL "]}, " USE, false},
        {FILL ", 'T[i,i] = 0', " USE, false},
        {FILL ", 'y[i] = T[i,h[i]]'", false},
        {"'T[i,j] = A[i,j] where x[i] > 0', " USE, false},
        {"'T[i,j] = A[i,j] for 1 <= i < N', " USE, false},
        {"'T[i,j] = A[h[i],j]', 'e = T[0,0]'", false},
    };
    for (int c = 0; c < TW_COUNT(cases); c++) {
        char spec[SPEC_BYTES];
        test_problem problem;
        open_equations(&problem, spec, cases[c].equations, 20000, 64);
        tw_fusion fusion = fuse(&problem, "avx2", (tw_fusion_options){.threads = 1});
        if ((fusion.note_count && strstr(fusion.notes[0], "dissolved: T")) != cases[c].is_dissolved)
            fail_msg("%s", cases[c].equations);
        test_problem_close(&problem);
    }
}

static void long_single_precision_sums_are_totalled_in_double(void **state)
{
    (void)state;
    char spec[SPEC_BYTES];
    test_problem problem;
    open_equations(&problem, spec, "'t[i,j] = F[i,k]*F[j,k]', 's = t[i,j]*t[i,j]'", 20000, 64);
    const tw_program *tiled = fuse(&problem, "avx2", (tw_fusion_options){.threads = 1}).program;
    assert_true(tiled->tensor_count > problem.program->tensor_count);
    assert_string_equal(tiled->tensors[problem.program->tensor_count]->name, "totals");
    assert_int_equal(tiled->tensors[problem.program->tensor_count]->type, TW_F64);
    test_problem_close(&problem);
}

static void a_plan_is_tiled_to_fit_or_names_what_it_needs(void **state)
{
    (void)state;
    char spec[SPEC_BYTES];
    test_problem problem;
    tw_error err;
    int count;
    open_equations(&problem, spec, GRAM "'y[i] = sum[j](t[i,j]^2) / max[j](1 + t[i,j])'", 160, 16);
    fill(&problem);
    test_problem_evaluate(&problem);
    const double *expected = gather(&problem, &count);
    assert_int_equal(test_problem_plan(&problem, &(tw_settings){.memory = 64}, &err),
                     TW_ERR_MEMORY);
    size_t needed = strtoull(strstr(err.message, "needs ") + strlen("needs "), NULL, 10);
    assert_in_range(needed, 65, 160 * 160 * sizeof(double) / 4);
    test_require(test_problem_plan(&problem, &(tw_settings){.memory = needed}, &err), &err);
    assert_true(tw_executable_work(problem.executable).scratch_bytes <= needed);
    fill(&problem);
    test_problem_run(&problem);
    expect_same(&problem, expected, count);
    test_problem_close(&problem);
}

static void products_are_cut_into_batches_of_a_shared_index(void **state)
{
    (void)state;
    static const char format[] =
        "tensors: {B: 'f64[13, 12]', u: 'f64[%d, 12, 12]', v: 'f64[%d, 13, 13]'}\n"
        "equations: [%s]\n";
    static const char *const cases[] = {
        "'v[e,a,b] = B[a,i]*B[b,j]*u[e,i,j]'",
        "'t[e,i,b] = B[b,j]*u[e,i,j]', 'v[e,a,b] = B[a,i]*t[e,i,b]'",
    };
    for (int c = 0; c < TW_COUNT(cases); c++) {
        char spec[SPEC_BYTES];
        test_problem problem;
        int count;
        snprintf(spec, sizeof spec, format, 1000003, 1000003, cases[c]);
        test_problem_open(&problem, spec);
        tw_fusion fusion = fuse(&problem, "avx2", (tw_fusion_options){.threads = 2});
        assert_true(fusion.note_count > 0);
        test_expect_text(fusion.notes[0], "tiled v over e in blocks of");
        assert_int_equal(fusion.program->tensor_count, problem.program->tensor_count);
        test_problem_close(&problem);

        snprintf(spec, sizeof spec, format, 23, 23, cases[c]);
        test_problem_open(&problem, spec);
        fill(&problem);
        test_problem_evaluate(&problem);
        const double *expected = gather(&problem, &count);
        fusion = fuse(&problem, "avx2",
                      (tw_fusion_options){.threads = 1, .memory = 30000, .pressure = 1});
        test_expect_text(fusion.notes[0], "the intermediates of its product");
        problem.program = fusion.program;
        fill(&problem);
        test_problem_evaluate(&problem);
        expect_same(&problem, expected, count);
        test_problem_close(&problem);
    }
}

static void a_gpu_merges_contractions_and_cuts_triangles(void **state)
{
    (void)state;
    static const struct {
        const char *equations, *note;
    } cases[] = {
        {"'t[i,j] = U[i,k]*W[j,k] - U[j,q]*W[i,q]', 'e = t[i,j]*t[i,j]'",
         "merged the 2 contractions of t into 1"},
        {"'C[i,j] = A[i,k]*A[j,k] where j <= i'", "only the blocks that its ranges meet"},
    };
    for (int c = 0; c < TW_COUNT(cases); c++) {
        char spec[SPEC_BYTES];
        test_problem problem;
        open_equations(&problem, spec, cases[c].equations, 16000, 20);
        tw_fusion fusion = fuse(&problem, "sm_90", (tw_fusion_options){.threads = 1});
        assert_true(fusion.note_count > 0);
        test_expect_text(fusion.notes[0], cases[c].note);
        test_problem_close(&problem);
    }
}

/* Written out, the short sums would need more axes than a kernel has. */
static void a_statement_that_is_too_large_is_split(void **state)
{
    (void)state;
    char spec[SPEC_BYTES], equations[SPEC_BYTES / 2] = GRAM "'e = 0";
    for (int n = 0; n < 64; n++)
        snprintf(equations + strlen(equations), 20, " + t[%d,%d]%s", n / 8, n % 8,
                 n < 63 ? "" : "'");
    test_problem problem;
    tw_error err;
    open_equations(&problem, spec, equations, 8, 3);
    test_require(test_problem_plan(&problem, &(tw_settings){0}, &err), &err);
    test_problem_close(&problem);
}

static const char *stages(char *equations, size_t size, int count)
{
    snprintf(equations, size, "'s0[i,j] = P[i,j]'");
    for (int n = 1; n <= count; n++)
        snprintf(equations + strlen(equations), size - strlen(equations),
                 ", 's%d[i,j] = (s%d[i-1,j] + s%d[i+1,j] + s%d[i,j-1] + s%d[i,j+1]) / 4'", n, n - 1,
                 n - 1, n - 1, n - 1);
    snprintf(equations + strlen(equations), size - strlen(equations), ", 'C[i,j] = s%d[i,j]'",
             count);
    return equations;
}

static void stages_of_stages_take_less_memory_than_their_field(void **state)
{
    (void)state;
    static const char *const targets[] = {"avx2", "sm_90"};
    char spec[SPEC_BYTES], equations[SPEC_BYTES / 2];
    test_problem problem;
    open_equations(&problem, spec, stages(equations, sizeof equations, 24), 8191, 3);
    for (int t = 0; t < TW_COUNT(targets); t++) {
        tw_fusion fusion = fuse(&problem, targets[t], (tw_fusion_options){.threads = 1});
        assert_true(fusion.note_count > 12);
        test_expect_text(fusion.notes[0], "tiled C in tiles of");
        test_expect_text(fusion.notes[1], "P: copied with its ghost cells");
        /* Only two of the tiles are live at a time. */
        double tile = scratch_elements(&problem, fusion.program) / (fusion.note_count - 1);
        assert_true(2 * tile < 8191.0 * 8191 / (t ? 1 : 50));
    }
    test_problem_close(&problem);

    /* One kernel keeps one level of temporaries by itself. */
    open_equations(&problem, spec,
                   "'d[i,j] = exp(A[i,j])/cos(B[i,j])', "
                   "'C[i,j] = d[i-1,j] + d[i+1,j] + d[i,j-1] + d[i,j+1] for interior'",
                   8191, 3);
    assert_ptr_equal(fuse(&problem, "avx2", (tw_fusion_options){.threads = 1}).program,
                     problem.program);
    test_problem_close(&problem);
}

/* The cap makes the tiles small, and the prime extent moves the last ones back. */
static void compiled_stencil_tiles_match_the_evaluator(void **state)
{
    (void)state;
    char spec[SPEC_BYTES], equations[SPEC_BYTES / 2];
    test_problem problem;
    tw_error err;
    int count;
    open_equations(&problem, spec, stages(equations, sizeof equations, 4), 101, 3);
    fill(&problem);
    test_problem_evaluate(&problem);
    const double *expected = gather(&problem, &count);
    tw_settings settings = {.threads = 2, .memory = 100000};
    test_require(test_problem_plan(&problem, &settings, &err), &err);
    assert_in_range(tw_executable_work(problem.executable).scratch_bytes, 1000, settings.memory);
    fill(&problem);
    test_problem_run(&problem);
    expect_same(&problem, expected, count);
    test_problem_close(&problem);
}

static bool has_note(tw_fusion fusion, const char *part)
{
    for (int n = 0; n < fusion.note_count; n++)
        if (strstr(fusion.notes[n], part))
            return true;
    return false;
}

/* In these draws, `u` is filled by a loop in which `a` is dead before `u` is first written. */
static void compiled_slices_match_the_evaluator(void **state)
{
    (void)state;
    char spec[SPEC_BYTES];
    test_problem problem;
    tw_error err;
    int count, left = test_is_long() ? 12 : 1;
    open_equations(&problem, spec, FLUXES, 7, 3);
    fill(&problem);
    test_problem_evaluate(&problem);
    const double *expected = gather(&problem, &count);
    for (uint64_t seed = 1; left > 0; seed++) {
        assert_true(seed < 10000);
        tw_fusion fusion =
            fuse(&problem, "native", (tw_fusion_options){.threads = 2, .seed = seed});
        if (!has_note(fusion, "  a: computed once, in slices") ||
            !has_note(fusion, "  g: computed once, in slices") ||
            !has_note(fusion, "  u: computed once, in tiles"))
            continue;
        test_require(test_problem_plan(&problem, &(tw_settings){.threads = 2, .seed = seed}, &err),
                     &err);
        fill(&problem);
        test_problem_run(&problem);
        expect_same(&problem, expected, count);
        left--;
    }
    test_problem_close(&problem);
}

static void fluxes_are_made_from_slices_without_ghost_cells(void **state)
{
    (void)state;
    test_problem problem;
    test_problem_open_example(&problem, "fluids/euler.yaml", "advance",
                              (int64_t[TEST_MAX_SIZES]){150, 170, 90});
    tw_fusion cpu = fuse(&problem, "avx2", (tw_fusion_options){.threads = 4});
    assert_true(has_note(cpu, "  fp: computed once, in slices of 5 x"));
    assert_true(has_note(cpu, "  Fz: computed once, in slices of 5 x 1 x"));
    assert_true(has_note(cpu, "  Fx: computed once, in tiles"));
    assert_false(has_note(cpu, "ghost cells"));
    tw_fusion gpu = fuse(&problem, "sm_90", (tw_fusion_options){.threads = 1});
    assert_true(has_note(gpu, "ghost cells") && !has_note(gpu, "slices"));
    test_problem_close(&problem);
}

static bool count_products(void *context, const tw_expr *expr)
{
    *(int *)context += expr->op == TW_OP_MUL && expr->type == TW_F64;
    return true;
}

/* In the statements that a tile has for `name`. */
static int products_for(tw_block block, const char *name)
{
    int count = 0;
    for (const tw_statement *s = block.statements; s < block.statements + block.count; s++) {
        count += products_for(s->body, name);
        if (s->stage && (s->stage->target || s->stage->original) && !strcmp(s->stage->name, name))
            tw_visit_expr(s->stage->value, count_products, &count);
    }
    return count;
}

/* A temporary that two statements read must round alike in both. */
static void only_a_stage_of_one_statement_adds_its_multiples(void **state)
{
    (void)state;
    static const struct {
        bool has_adders;
        const char *more;
        int products;
    } cases[] = {{false, "", 30}, {true, "", 20}, {true, ", 'y[i] = g[i,0]'", 30}};
    for (int c = 0; c < TW_COUNT(cases); c++) {
        char spec[SPEC_BYTES];
        tw_text equations = {0};
        tw_text_add(&equations, "'d[i,j] = 1");
        for (int k = 0; k < 10; k++)
            tw_text_format(&equations, " + 3*P[i+%d,j]*P[i,j]*P[i,j-1]", k);
        tw_text_format(&equations,
                       "', 'g[i,j] = exp(d[i,j-1] / d[i,j+1] / d[i+1,j])', "
                       "'C[i,j] = g[i-1,j] + g[i+1,j] + g[i,j+1]'%s",
                       cases[c].more);
        test_problem problem;
        open_equations(&problem, spec, tw_text_string(&equations), 2000, 3);
        tw_target target;
        assert_int_equal(tw_target_find("avx2", &target, NULL), TW_OK);
        target.has_adders = cases[c].has_adders;
        tw_fusion fusion = tw_program_fuse(&problem.arena, problem.program,
                                           &(tw_fusion_options){&target, .threads = 1});
        assert_int_equal(products_for(fusion.program->body, "d"), cases[c].products);
        test_problem_close(&problem);
        tw_text_release(&equations);
    }
}

static void only_formulas_that_must_fail_outside_their_axes_are_confined(void **state)
{
    (void)state;
    static const struct {
        const char *formula;
        bool is_confined;
    } cases[] = {
        {"U[i,k]*x[i]*U[0,k]", true},   {"sum[k](P[i,k])", false},
        {"if(e > 0, x[i], 0)", false},  {"sum[k where e > 0](U[i,k])", false},
        {"x[i] for 1 <= i < N", false},
    };
    for (int c = 0; c < TW_COUNT(cases); c++) {
        char spec[SPEC_BYTES], equations[256];
        test_problem problem;
        snprintf(equations, sizeof equations, "'t[i] = %s', 'y[i] = t[h[i]]'", cases[c].formula);
        open_equations(&problem, spec, equations, 8, 3);
        assert_int_equal(tw_prove_confined(problem.program->body.statements[0].stage),
                         cases[c].is_confined);
        test_problem_close(&problem);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(drawn_tilings_keep_the_results),
        cmocka_unit_test(drawn_stencil_tiles_keep_the_results),
        cmocka_unit_test(stages_of_stages_take_less_memory_than_their_field),
        TEST_IN_SANDBOX(compiled_stencil_tiles_match_the_evaluator),
        TEST_IN_SANDBOX(compiled_slices_match_the_evaluator),
        cmocka_unit_test(fluxes_are_made_from_slices_without_ghost_cells),
        cmocka_unit_test(only_a_stage_of_one_statement_adds_its_multiples),
        cmocka_unit_test(excluded_elements_are_not_evaluated),
        cmocka_unit_test(small_and_reorderable_programs_are_left_alone),
        cmocka_unit_test(large_temporaries_are_never_stored_whole),
        cmocka_unit_test(diagonal_blocks_share_their_slices_and_blocks_go_last),
        cmocka_unit_test(readers_may_differ_in_names_and_stand_apart),
        cmocka_unit_test(a_declared_temp_is_dissolved_only_if_that_means_the_same),
        cmocka_unit_test(long_single_precision_sums_are_totalled_in_double),
        TEST_IN_SANDBOX(a_plan_is_tiled_to_fit_or_names_what_it_needs),
        cmocka_unit_test(products_are_cut_into_batches_of_a_shared_index),
        cmocka_unit_test(a_gpu_merges_contractions_and_cuts_triangles),
        TEST_IN_SANDBOX(a_statement_that_is_too_large_is_split),
        cmocka_unit_test(only_formulas_that_must_fail_outside_their_axes_are_confined),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
