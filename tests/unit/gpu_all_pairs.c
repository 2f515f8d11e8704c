/* Sums over all pairs on a GPU: their results, and what their blocks load. */
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "codegen/gpu/sources.h"
#include "runtime/compiled.h"
#include "tests/support/agreement.h"
#include "tests/support/gpu.h"
#include "tests/support/pair_specs.h"

static const char *const statements[] = {
    /* Views of one tile, and roots that are known to be of normal numbers. */
    "a[i,c] = sum[j](q[j] * (y[j,c] - x[i,c]) * rsqrt(r2[i,j] + e)^3)",
    /* A denormal under a root, and passes that a mask leaves wholly out and wholly in. */
    "p[i] = sum[j where 3*i < j + 90 and j < 3*i + 400](rsqrt(1e-39 * r2[i,j] + 1e-40) * y[j,1])",
    "p[i] = min[j](sum[k]((u[i,k] - v[j,k])^2) + sqrt(q[j]) * r2[i,j] + abs(i - j) / 64)",
    "p[i] = logsumexp[j](log(q[j]) - r2[i,j])",
    "n[i] = argmin[j where j != i](r2[i,j])\n  p[i] = min[j where j != i](r2[i,j])",
    ("a[i,c] = sum[j where r2[i,j] < e](y[j,c] * rcp(r2[i,j] + 1))\n"
     "  p[i] = sum[j where r2[i,j] < e](y[j,2] * y[j,0] * r2[i,j])"),
};

/* The first-call kernels, then drawn ones. */
static void sums_agree_with_the_evaluator(void **state)
{
    (void)state;
    int count = TW_COUNT(statements), rolled = 0;
    for (int k = 0; k < (test_is_long() ? 8 * count : 3); k++) {
        int targets = k / count % 3 == 1 ? 5 : 70 + k, sources = 601 + k;
        tw_text spec = {0}, text = {0};
        test_problem p;
        tw_text_format(&spec,
                       "sizes: {M: %d, N: %d}\ntypes: {T: %s}\ntensors:\n  x: T[M,3]\n  y: T[N,3]\n"
                       "  u: T[M,11]\n  v: T[N,11]\n  q: T[N]\n  e: T\n  a: T[M,3]\n  p: T[M]\n"
                       "  n: i32[M]\nequations: |\n  r2[i,j] = sum[c]((y[j,c] - x[i,c])^2)\n  %s\n",
                       targets, sources, k / count % 4 == 3 ? "f64" : "f32", statements[k % count]);
        test_problem_open(&p, tw_text_string(&spec));
        test_agreement_check(&p, k < 2 * count ? 0 : (uint64_t)k, 2e-4, &text);
        rolled += strstr(tw_text_string(&text), "rolled=yes") != NULL;
        assert_true(k >= 2 * count || rolled == k + 1);
        test_problem_close(&p);
        tw_text_release(&text);
        tw_text_release(&spec);
    }
}

static bool uses_tensor_cores(const char *spec, uint64_t seed)
{
    test_problem p;
    tw_error err;
    test_problem_open(&p, spec);
    test_require(test_problem_plan(&p, &(tw_settings){.seed = seed, .untuned = true}, &err), &err);
    bool uses = p.executable->kernels[0].schedule.mma;
    test_problem_close(&p);
    return uses;
}

/* The arrays hold small integers, so the formula spreads them over all the bits of a word. */
static void tensor_cores_count_common_bits(void **state)
{
    (void)state;
    static const char spec[] =
        "tensors:\n  a: i64[37,43]\n  b: i64[29,43]\n  n: i64[37,29]\nequations: |\n  n[i,j] = "
        "sum[w](popcount(a[i,w] * 987654321987654321 & b[j,w] * 1234567891234567891))\n";
    if (!(tw_device_target(test_gpu())->gpu.primitives & TW_HAS_MMA_BITS))
        skip();
    int left = test_is_long() ? 12 : 1;
    for (uint64_t seed = 1; left && seed < 100; seed++) {
        tw_text text = {0};
        test_problem p;
        if (!uses_tensor_cores(spec, seed))
            continue;
        test_problem_open(&p, spec);
        test_agreement_check(&p, seed, 0, &text);
        test_problem_close(&p);
        tw_text_release(&text);
        left--;
    }
    assert_int_equal(left, 0);
    assert_true(!test_is_long() ||
                uses_tensor_cores("tensors:\n  a: u64[4000,40]\n  n: i64[4000,4000]\nequations: "
                                  "n[i,j] = sum[w](popcount(a[i,w] & a[j,w]))\n",
                                  0));
}

static const tw_compiled_step *find_sum(const tw_executable *e)
{
    for (const tw_compiled_step *step = e->kernels; step < e->kernels + e->kernel_count; step++)
        if (tw_group_target_axis(step->problem.group) != TW_NONE)
            return step;
    fail_msg("no kernel is a sum over pairs");
    return NULL;
}

static const emu_report *sample(test_problem *p)
{
    tw_error err;
    test_require(test_problem_plan(p, &(tw_settings){.untuned = true}, &err), &err);
    test_require(tw_executable_load(p->executable, &err), &err);
    const tw_compiled_step *step = find_sum(p->executable);
    setenv("TILEWRIGHT_EMULATOR_COUNTED", "tw_main", 1);
    const emu_report *report =
        test_gpu_sample_kernel(step->kernel, 2, step->problem.group->buffer_count, 64 << 20);
    unsetenv("TILEWRIGHT_EMULATOR_COUNTED");
    return report;
}

/* What a block loads if it takes each of its sources once. A target is loaded by each warp that
 * has it, or in each pass if it is too long for registers, and a few scalars by every warp. */
static double find_allowance(const tw_compiled_step *step, const test_pair_spec *spec)
{
    enum { SCALAR_BYTES = 256 };
    const tw_group *g = step->problem.group;
    const tw_schedule *s = &step->schedule;
    int64_t length = tw_axes_volume(s->inner, g->reduced);
    int64_t passes =
        tw_divide_up(tw_divide_up(tw_axes_volume(g->extents, g->reduced), length), s->split);
    int64_t times = tw_group_has_long_inner_sum(g) ? passes : s->warps[TW_SUM_LINE];
    return (double)(passes * length * spec->source_bytes +
                    times * s->inner[tw_group_target_axis(g)] * spec->target_bytes + SCALAR_BYTES);
}

static void blocks_load_each_source_once(void **state)
{
    (void)state;
    if (!test_gpu_is_emulated())
        skip();
    int missed = 0;
    for (int k = 0; k < (test_is_long() ? TEST_PAIR_SPECS : 1); k++) {
        const test_pair_spec *spec = &test_pair_specs[k];
        test_problem p;
        if (!spec->source_bytes)
            continue;
        test_problem_open_example(&p, spec->file, spec->kernel, spec->sizes);
        const emu_report *r = sample(&p);
        double used =
            (double)r->block_loads.bytes / TW_SECTOR_BYTES / (double)r->block_loads.sectors;
        double ratio = (double)r->loads.bytes / (double)r->blocks /
                       find_allowance(find_sum(p.executable), spec);
        int64_t conflicts = 0;
        for (int l = 0; l < r->line_count; l++)
            conflicts += r->lines[l].conflicts;
        print_message("%s %s: %.1f%% of sectors, %.2f of the allowance, %ld bank conflicts\n",
                      spec->file, spec->kernel ? spec->kernel : "", 100 * used, ratio,
                      (long)conflicts);
        missed += !(used >= 0.9 && ratio <= 1);
        test_problem_close(&p);
    }
    assert_int_equal(missed, 0);
}

static void a_window_loads_only_its_sources(void **state)
{
    (void)state;
    if (!test_gpu_is_emulated())
        skip();
    test_problem p;
    test_problem_open(&p, "tensors:\n  x: f32[1000000]\n  p: f32[1000000]\nequations: |\n"
                          "  p[i] = sum[j where i - 300 < j and j < i + 300](abs(x[i] - x[j]))\n");
    const emu_report *report = sample(&p);
    assert_in_range(report->loads.bytes / report->blocks, 1, 4 * 4096);
    test_problem_close(&p);
}

static void an_uneven_sum_is_not_rolled(void **state)
{
    (void)state;
    test_problem p;
    tw_error err;
    test_problem_open_example(&p, test_pair_specs->file, test_pair_specs->kernel,
                              test_pair_specs->sizes);
    test_require(test_problem_plan(&p, &(tw_settings){.untuned = true}, &err), &err);
    const tw_compiled_step *step = find_sum(p.executable);
    tw_schedule s = step->schedule;
    s.warps[TW_SUM_LINE] = 7;
    s.warps[0] = 1;
    assert_int_equal(tw_schedule_check(&s, step->problem.group, step->problem.target, &err),
                     TW_ERR_SCHEDULE);
    assert_non_null(strstr(err.message, "a rolled sum needs one axis"));
    test_problem_close(&p);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(sums_agree_with_the_evaluator),
                                       cmocka_unit_test(tensor_cores_count_common_bits),
                                       cmocka_unit_test(blocks_load_each_source_once),
                                       cmocka_unit_test(a_window_loads_only_its_sources),
                                       cmocka_unit_test(an_uneven_sum_is_not_rolled)};
    return cmocka_run_group_tests(tests, test_gpu_setup, NULL);
}
