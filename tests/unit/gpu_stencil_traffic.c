/* First-call kernels of stencils use 90% of the sectors that a block fetches, and load at most 1.5
 * times the bytes that their tiling predicts, as the emulator counts them on a sample of blocks. */
#include <inttypes.h>
#include <stdlib.h>

#include "base/numbers.h"
#include "runtime/gpu/leaping.h"
#include "tests/support/gpu.h"
#include "tests/support/sweep_specs.h"

enum { SAMPLE = 8, LEAST_PERCENT = 90 };

static const char *const rules[] = {"", "periodic", "zero", "clamp", "odd"};

static double percent(emu_use use)
{
    return 100.0 * (double)use.bytes / (TW_SECTOR_BYTES * (double)use.sectors);
}

/* Prints the rest of a line, and returns whether the targets are met. */
static bool judge(const emu_report *report, emu_use loaded, double predicted)
{
    double ratio = (double)(loaded.sectors * TW_SECTOR_BYTES) / (double)report->blocks / predicted;
    bool meets = percent(report->block_loads) >= LEAST_PERCENT &&
                 percent(report->block_stores) >= LEAST_PERCENT && ratio <= 1.5;
    print_message(": %.1f%% of loaded sectors, %.1f%% of stored; %.2f times the tiling's bytes%s\n",
                  percent(report->block_loads), percent(report->block_stores), ratio,
                  meets ? "" : "  MISSED");
    return meets;
}

/* The tile with its arms, or with its corners too. */
static double predict_tile(const test_stencil *s, const int64_t *tile)
{
    double points = 1, arms = 1, box = 1;
    for (int axis = 0; axis < s->rank; axis++) {
        points *= (double)tile[axis];
        arms += 2.0 * s->radius / (double)tile[axis];
        box *= 1 + 2.0 * s->radius / (double)tile[axis];
    }
    return points * (s->is_box ? box : arms) * tw_types[s->type].size;
}

static void plan(test_problem *p, const tw_text *spec)
{
    tw_error err;
    test_problem_open(p, tw_text_string(spec));
    test_require(test_problem_plan(p, &(tw_settings){.untuned = true}, &err), &err);
}

static bool check_sweep(const test_stencil *s)
{
    tw_text spec = {0};
    test_problem p;
    test_stencil_sweep(s, &spec);
    plan(&p, &spec);
    assert_int_equal(tw_executable_kernel_count(p.executable), 1);
    print_message("%dD %s of radius %d, %s %s, rows of %" PRId64, s->rank,
                  s->is_box ? "box" : "star", s->radius, tw_types[s->type].name, s->rule,
                  s->extents[s->rank - 1]);
    const emu_report *report = test_gpu_sample(&p, SAMPLE);
    bool meets = judge(report, report->block_loads,
                       predict_tile(s, p.executable->kernels[0].schedule.inner));
    test_problem_close(&p);
    tw_text_release(&spec);
    return meets;
}

static void sweeps_use_their_sectors(void **state)
{
    (void)state;
    if (!test_gpu_is_emulated())
        skip();
    int missed = 0;
    for (int k = 0; k < TEST_STENCILS; k++) {
        test_stencil s;
        if (test_stencil_pick(k, &s) && (test_is_long() || k == 2 || k == 17))
            missed += !check_sweep(&s);
    }
    assert_int_equal(missed, 0);
}

static const tw_compiled_leap *find_leap(const tw_executable *e)
{
    for (int s = 0; s < e->plan.step_count; s++)
        if (tw_action_leaps(&e->actions[s]))
            return e->actions[s].leap;
    return NULL;
}

/* Here each sector that a warp asks for counts. */
static bool check_leap(const test_stencil *s)
{
    tw_text spec = {0};
    test_problem p;
    tw_leap_shape shape;
    test_stencil_loop(s, &spec);
    plan(&p, &spec);
    const tw_compiled_leap *c = find_leap(p.executable);
    assert_non_null(c);
    assert_true(tw_leap_shape_make(&c->leap, &c->schedule, &p.executable->target.gpu, &shape));
    print_message("%d passes of %dD, radius %d, %s %s", c->schedule.depth, s->rank, s->radius,
                  tw_types[s->type].name, s->rule);
    const emu_report *report = test_gpu_sample(&p, SAMPLE);
    bool meets = judge(report, report->loads, (double)shape.points * tw_types[s->type].size);
    assert_true(2 * report->loads.bytes < c->schedule.depth * report->stores.bytes);
    for (const emu_line *line = report->lines; line < report->lines + report->line_count; line++)
        assert_true(line->conflicts <=
                    line->accesses / 2); /* a rule may turn a warp back on itself */
    test_problem_close(&p);
    tw_text_release(&spec);
    return meets;
}

static void time_tiles_load_once(void **state)
{
    (void)state;
    if (!test_gpu_is_emulated())
        skip();
    setenv("TILEWRIGHT_EMULATOR_COUNTED", "tw_leap", 1);
    int missed = 0;
    for (int k = 0; k < (test_is_long() ? 10 : 1); k++) {
        uint64_t random = (uint64_t)k + 1;
        test_stencil s = {2 - k % 2,
                          1 + k % 2 * k / 3,
                          k == 4,
                          k % 3 ? TW_F32 : TW_F64,
                          rules[k % TW_COUNT(rules)],
                          {0}};
        test_stencil_draw_extents(&s, 1e8, &random);
        missed += !check_leap(&s);
    }
    unsetenv("TILEWRIGHT_EMULATOR_COUNTED");
    assert_int_equal(missed, 0);
}

static void wide_halos_get_no_time_tiles(void **state)
{
    (void)state;
    tw_text spec = {0};
    test_problem p;
    test_stencil s = {3, 2, false, TW_F64, "", {300, 300, 300}};
    test_stencil_loop(&s, &spec);
    plan(&p, &spec);
    assert_null(find_leap(p.executable));
    test_problem_close(&p);
    tw_text_release(&spec);
}

typedef struct {
    const char *file, *kernel;
    int64_t sizes[TEST_MAX_SIZES];
    int first, count; /* the axes of the sites; the others are components */
    int site_bytes;   /* that a site reads, if it shares nothing with its neighbours */
} lattice;

/* As the library lays a field out for a GPU: each component is an array of sites. */
static void part_components(const lattice *l, test_array *a)
{
    int64_t stride = 1;
    for (int sites = 1; sites >= 0; sites--) {
        for (int axis = a->rank - 1; axis >= 0; axis--) {
            if ((l->first <= axis && axis < l->first + l->count) != sites)
                continue;
            a->strides[axis] = stride;
            stride *= a->extents[axis];
        }
    }
}

static bool check_lattice(const lattice *l, bool is_parted)
{
    test_problem p;
    tw_error err;
    test_problem_open_example(&p, l->file, l->kernel, l->sizes);
    for (int id = 0; is_parted && id < p.count; id++)
        part_components(l, &p.arrays[id]);
    if (l->kernel) { /* a loop, which an even count leaves at home */
        test_array_map(test_problem_array(&p, "steps"), TEST_AFTER_GUARD);
        test_array_set(test_problem_array(&p, "steps"), 0, 2, 0);
    }
    test_require(test_problem_plan(&p, &(tw_settings){.untuned = true}, &err), &err);
    const tw_executable *e = p.executable;
    const tw_compiled_step *step = e->kernels;
    int kernels = 0;
    for (int s = 0; s < e->plan.step_count; s++) {
        if (e->actions[s].compiled && !e->plan.steps[s].settling) {
            kernels++;
            step = e->actions[s].compiled;
        }
    }
    assert_int_equal(kernels, 1);
    const tw_group *g = step->problem.group;
    const test_array *field = &p.arrays[0];
    double sites = (double)tw_axes_volume(field->extents + l->first, TW_AXIS(l->count) - 1) *
                   (double)tw_axes_volume(step->schedule.inner, g->parallel) /
                   (double)tw_axes_volume(g->extents, g->parallel);
    print_message("%s %s, %s", l->file, l->kernel ? l->kernel : "",
                  is_parted ? "parted" : "row-major");
    const emu_report *report = test_gpu_sample(&p, SAMPLE);
    bool meets = judge(report, report->block_loads, sites * l->site_bytes);
    print_message("    of a warp's own accesses: %.1f%% and %.1f%%\n", percent(report->loads),
                  percent(report->stores));
    test_problem_close(&p);
    return meets;
}

static void lattices_are_one_coalesced_kernel(void **state)
{
    (void)state;
    static const lattice cases[] = {
        {"lattice/su3.yaml", NULL, {30, 28, 34, 36}, 0, 4, 144},
        {"lattice/wilson.yaml", NULL, {24, 28, 32, 48}, 0, 4, 1344},
        {"lattice/wilson.yaml", NULL, {27, 30, 25, 22}, 0, 4, 1344},
        {"fluids/lattice-boltzmann.yaml", "d2q9", {3001, 2803}, 1, 2, 72},
        {"fluids/lattice-boltzmann.yaml", "d3q19", {0, 0, 190, 170, 203}, 1, 3, 152},
    };
    if (!test_gpu_is_emulated())
        skip();
    int missed = 0;
    for (int k = 0; k < (test_is_long() ? TW_COUNT(cases) : 2); k++) {
        missed += !check_lattice(&cases[k], true);
        if (test_is_long() && !cases[k].first)
            missed += !check_lattice(&cases[k], false);
    }
    assert_int_equal(missed, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(sweeps_use_their_sectors),
                                       cmocka_unit_test(lattices_are_one_coalesced_kernel),
                                       cmocka_unit_test(time_tiles_load_once),
                                       cmocka_unit_test(wide_halos_get_no_time_tiles)};
    return cmocka_run_group_tests(tests, test_gpu_setup, NULL);
}
