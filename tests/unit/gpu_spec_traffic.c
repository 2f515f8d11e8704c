/* Every large first-call kernel of the shipped stencil, fluid and lattice specs uses 90% of the
 * sectors that its blocks fetch, and fetches at most 1.5 times what its tiling predicts. */
#include "base/numbers.h"
#include "runtime/gpu/leaping.h"
#include "tests/support/gpu.h"
#include "tests/support/sweep_specs.h"
#include "tuner/gpu/blocks.h"
#include "tuner/gpu/counts.h"

enum { SAMPLE = 12, LEAST_PERCENT = 90, LARGE_BYTES = 1 << 20 };

static double percent(emu_use use)
{
    return use.sectors ? 100.0 * (double)use.bytes / (TW_SECTOR_BYTES * (double)use.sectors) : 100;
}

static bool judge(const emu_report *report, bool writes_much, double predicted)
{
    double ratio =
        (double)report->block_loads.sectors * TW_SECTOR_BYTES / (double)report->blocks / predicted;
    bool meets = percent(report->block_loads) >= LEAST_PERCENT && ratio <= 1.5 &&
                 (percent(report->block_stores) >= LEAST_PERCENT || !writes_much);
    print_message(": %.1f%% of loaded sectors, %.1f%% of stored; %.2f times the tiling's bytes%s\n",
                  percent(report->block_loads), percent(report->block_stores), ratio,
                  meets ? "" : "  MISSED");
    return meets;
}

static double predict(const tw_compiled_step *step)
{
    tw_space space;
    tw_arena arena = {0};
    tw_block_counts counts;
    tw_space_make(&step->problem, 1, &space);
    tw_space_annotate(&space, &arena);
    tw_block_count(tw_blocks_shape(&space, &step->schedule), &counts);
    tw_arena_release(&arena);
    return TW_SECTOR_BYTES * (counts.passes * counts.pass.block_sectors[TW_LOADS] +
                              counts.end.block_sectors[TW_LOADS]);
}

static size_t find_room(const tw_executable *e)
{
    int64_t most = (int64_t)e->workspace_bytes;
    for (int id = 0; id < e->plan.storage_count; id++)
        if (e->plan.storages[id].home)
            most = tw_max(most, tw_buffer_bytes(&e->plan.storages[id].home->buffer));
    return (size_t)most;
}

static bool check_leap(const tw_executable *e, const tw_compiled_leap *c)
{
    tw_leap_shape shape;
    assert_true(tw_leap_shape_make(&c->leap, &c->schedule, &e->target.gpu, &shape));
    int components = 0;
    for (int f = 0; f < c->leap.field_count; f++)
        components += tw_leap_moves(&c->leap.fields[f]) ? c->leap.fields[f].components : 0;
    print_message("  %d passes a launch", c->schedule.depth);
    return judge(
        test_gpu_sample_kernel(c->kernel, SAMPLE, c->leap.call.group.buffer_count, find_room(e)),
        true, (double)shape.points * components * tw_types[c->leap.type].size);
}

/* Returns how many kernels miss. */
static int check(const char *file, const char *kernel)
{
    test_problem p;
    tw_error err;
    test_problem_open_example(&p, file, kernel, (int64_t[TEST_MAX_SIZES]){0});
    test_require(test_problem_plan(&p, &(tw_settings){.untuned = true}, &err), &err);
    test_require(tw_executable_load(p.executable, &err), &err);
    const tw_executable *e = p.executable;
    int missed = 0, counted = 0;
    print_message("%s %s\n", file, kernel ? kernel : "");
    for (const tw_compiled_step *step = e->kernels; step < e->kernels + e->kernel_count; step++) {
        double read, written;
        tw_group_bytes(step->problem.group, &read, &written);
        if (read < LARGE_BYTES || step->is_fused)
            continue;
        counted++;
        print_message("  kernel %d", (int)(step - e->kernels));
        missed += !judge(test_gpu_sample_kernel(step->kernel, SAMPLE,
                                                step->problem.group->buffer_count, find_room(e)),
                         written >= LARGE_BYTES, predict(step));
    }
    for (int s = 0; s < e->plan.step_count; s++)
        missed += tw_action_leaps(&e->actions[s]) && !check_leap(e, e->actions[s].leap);
    assert_true(counted > 0);
    test_problem_close(&p);
    return missed;
}

static void shipped_specs_use_their_sectors(void **state)
{
    (void)state;
    if (!test_gpu_is_emulated())
        skip();
    int missed = 0;
    for (int k = 0; k < (test_is_long() ? TEST_SHIPPED_STENCILS : 1); k++)
        missed += check(test_shipped_stencils[k].file, test_shipped_stencils[k].kernel);
    assert_int_equal(missed, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(shipped_specs_use_their_sectors)};
    return cmocka_run_group_tests(tests, test_gpu_setup, NULL);
}
