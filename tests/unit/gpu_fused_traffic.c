/* Fused kernels store nothing but their results, and load at most 1.5 times the bytes that their
 * tiling predicts, as the emulator counts them on a sample of blocks. Each byte that a warp asks
 * for counts, even if another warp of its block has just fetched it. */
#include <inttypes.h>
#include <stdlib.h>

#include "runtime/compiled.h"
#include "tests/support/fused.h"
#include "tests/support/gpu.h"

enum { SAMPLE = 8 };

typedef struct {
    int64_t loads, stores;
} traffic;

/* Of one block, in which each step runs once and takes each element of an operand once. */
static traffic predict(const tw_executable *e)
{
    traffic t = {0};
    for (int s = e->nests[0].fused.first; s < e->nests[0].fused.last; s++) {
        const tw_step *step = &e->plan.steps[s];
        const tw_group *g = &step->group;
        for (const tw_access *a = g->accesses; a < g->accesses + g->access_count; a++) {
            int64_t bytes = tw_axes_volume(g->extents, tw_access_axes(g, a)) *
                            tw_types[g->buffers[a->buffer].type].size;
            if (!g->buffers[a->buffer].is_on_chip)
                *(a == g->accesses ? &t.stores : &t.loads) += bytes;
        }
    }
    return t;
}

static double conflict_share(const emu_report *report)
{
    double conflicts = 0, accesses = 0;
    for (const emu_line *line = report->lines; line < report->lines + report->line_count; line++) {
        conflicts += (double)line->conflicts;
        accesses += (double)line->accesses;
    }
    return conflicts / accesses;
}

static void check(const test_fused_case *c)
{
    test_problem p;
    tw_error err;
    test_problem_open_example(&p, c->file, c->kernel, c->sizes);
    test_require(test_problem_plan(&p, &(tw_settings){.untuned = true}, &err), &err);
    assert_int_equal(p.executable->nest_count, 1);
    traffic each = predict(p.executable);
    const emu_report *report = test_gpu_sample(&p, SAMPLE);
    assert_int_equal(each.stores, sizeof(double)); /* its share of the energy */
    int64_t blocks =
        report->stores.bytes / (int64_t)sizeof(double); /* those past a triangle do nothing */
    assert_in_range(blocks, 1, report->blocks);
    double ratio = (double)report->loads.bytes / (double)(blocks * each.loads);
    print_message("%s at %" PRId64 ", %" PRId64 ": %.2f times %" PRId64
                  " bytes a block, %.2f in sectors; %.2f bank conflicts an access\n",
                  c->file, c->sizes[0], c->sizes[1], ratio, each.loads,
                  (double)(report->loads.sectors * TW_SECTOR_BYTES) / (double)(blocks * each.loads),
                  conflict_share(report));
    assert_true(ratio >= 0.9 && ratio <= 1.5);
    test_problem_close(&p);
}

static void tiles_stay_on_chip(void **state)
{
    (void)state;
    if (!test_gpu_is_emulated())
        skip();
    setenv("TILEWRIGHT_EMULATOR_COUNTED", "tw_fused", 1);
    for (int c = 0; c < test_fused_case_count(); c++)
        check(&test_fused_cases[c]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(tiles_stay_on_chip)};
    return cmocka_run_group_tests(tests, test_gpu_setup, NULL);
}
