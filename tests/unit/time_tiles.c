/* What becomes of time loops: swaps, tiles and their reasons, and tuned depths. */
#include <stdio.h>
#include <string.h>

#include "base/numbers.h"
#include "runtime/time_tiles.h"
#include "tests/support/sandbox.h"
#include "tests/support/step.h"

static const char declarations[] = "tensors:\n"
                                   "  u: f64[64, 64]\n  v: f64[64, 64]\n  w: f64[64, 64] temp\n"
                                   "  p: f64[64, 64] periodic\n  m: f64[64, 64] mirror\n"
                                   "  few: f64[40]\n"
                                   "  A: f64[64, 2000]\n  at: i32[3, 2]\n  seen: f64[6, 3]\n"
                                   "equations:\n  - repeat: 0 <= t < 6\n";

typedef struct {
    test_problem problem;
    char spec[1024];
} loop;

static void open_loop(loop *l, const char *body, tw_settings settings)
{
    tw_error err;
    (void)snprintf(l->spec, sizeof l->spec, "%s    do: |\n      %s\n", declarations, body);
    test_problem_open(&l->problem, l->spec);
    settings.threads = settings.threads ? settings.threads : 2;
    test_require(test_problem_plan(&l->problem, &settings, &err), &err);
}

static void expect_explained(const loop *l, const char *part)
{
    tw_text text = {0};
    tw_error err;
    test_require(tw_executable_explain(l->problem.executable, &text, &err), &err);
    test_expect_text(tw_text_string(&text), part);
    tw_text_release(&text);
}

static void explain_says_why_a_loop_is_not_tiled(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"p[i,j] = p[i-1,j] + p[i,j+1]", "tiled in time: threads=1 depth="},
        {"p[i,j] = p[i-1,j]\n      p[0,j] = p[1,j]", ", tiled in time: "},
        {"p[i,j] = p[i-1,j]\n    until: p[0,0] > 1", "since it holds a test, a loop or an emit"},
        {"u[i,j] += sum[k](A[i,k] * A[j,k] * t)", "since it holds a long sum"},
        {"u[0,j] = u[0,j-1] for interior", "since a statement stores an intermediate"},
        {"u[i,j] = v[i32(u[i,j]), j]", "since what it computes decides whether it fails"},
        {"u[i,j] = t * v[i,j]\n      w[0,j] = t", "since no pass reads what another wrote"},
        {"u[i,j] = u[j,i] + 1", "since along no axis do all its statements read near"},
        {"u[i,j] = 2 * u[i,j]\n      u[0,j] = 1", "since it holds no stencil"},
        {"u[i,j] = 2 * u[i,j]", "is a recurrence"},
        {"p[i,j] = p[i-1,j]\n      p[i,i] = 0", "since a statement writes neither a box"},
        {"few[i] = few[i-1] for interior", "since its grid is small"},
    };
    for (int k = 0; k < TW_COUNT(cases); k++) {
        loop l;
        open_loop(&l, cases[k][0], (tw_settings){0});
        expect_explained(&l, cases[k][1]);
        test_problem_close(&l.problem);
    }
}

static void loops_copy_nothing_and_add_at_most_a_field(void **state)
{
    (void)state;
    static const char *const bodies[] = {
        "u[i,j] = u[i-1,j] + u[i,j+1] for interior", "v[i,j] = p[i-1,j]\n      p[i,j] = v[i,j]",
        "w[i,j] = p[i-1,j] - v[i,j]\n      v[i,j] = p[i,j]\n      p[i,j] = w[i,j]",
        "next[i,j] = p[i-1,j] - v[i,j]\n      v[i,j] = p[i,j]\n      p[i,j] = next[i,j]",
        "v[i,j] = p[i,j]\n      p[i,j] = p[i-1,j] + 1"};
    for (int k = 0; k < TW_COUNT(bodies); k++) {
        loop l;
        open_loop(&l, bodies[k], (tw_settings){0});
        const tw_executable *e = l.problem.executable;
        int kernels = 0;
        for (int s = 0; s < e->plan.step_count; s++)
            kernels += e->actions[s].compiled && e->actions[s].runs > 1;
        assert_int_equal(kernels, 1);
        assert_true(e->stored_bytes <= sizeof(double[64][64]) + TW_LINE_BYTES);
        test_problem_close(&l.problem);
    }
}

static void supply(test_problem *problem)
{
    for (int id = 0; id < problem->count; id++) {
        test_array *array = &problem->arrays[id];
        test_array_map(array, TEST_AFTER_GUARD);
        for (int64_t number = 0; number < test_array_count(array); number++)
            test_array_set(array, number, (double)(number * 37 % 101), 0);
    }
}

/* The third receiver is far outside, and the mirror brings it back to the other end. */
static void a_receiver_may_lie_outside(void **state)
{
    (void)state;
    loop l[2];
    for (int k = 0; k < 2; k++) {
        open_loop(&l[k], "m[i,j] = m[i-1,j] + m[i+1,j]\n      seen[t,r] = m[at[r,0], at[r,1]]",
                  (tw_settings){.seed = 5});
        supply(&l[k].problem);
        test_array_set(test_problem_array(&l[k].problem, "at"), 4, -60, 0);
        (k ? test_problem_run : test_problem_evaluate)(&l[k].problem);
    }
    expect_explained(&l[1], ", tiled in time");
    assert_memory_equal(test_problem_array(&l[0].problem, "seen")->data,
                        test_problem_array(&l[1].problem, "seen")->data, sizeof(double[6][3]));
    test_problem_close(&l[0].problem);
    test_problem_close(&l[1].problem);
}

static void tuned_tiles_are_remembered(void **state)
{
    (void)state;
    static const char body[] = "p[i,j] = p[i-1,j] + p[i,j+1]";
    loop l;
    tw_error err;
    open_loop(&l, body, (tw_settings){0});
    tw_executable *e = l.problem.executable;
    test_require(tw_executable_load(e, &err), &err);
    test_require(tw_tiled_loop_tune(e, e->actions[0].tiled, 0.1, &err), &err);
    tw_time_tiles tuned = e->actions[0].tiled->tiles;
    test_problem_close(&l.problem);
    open_loop(&l, body, (tw_settings){0});
    expect_explained(&l, "s a pass by tuning");
    assert_memory_equal(&l.problem.executable->actions[0].tiled->tiles, &tuned, sizeof tuned);
    test_problem_close(&l.problem);
}

static void a_large_tile_prefetches_whatever_tuning_found(void **state)
{
    (void)state;
    test_step step;
    test_step_open(&step, "u: f64[64, 64] zero | v: f64[64, 64]", "v[i,j] = u[i-1,j] + u[i,j+1]");
    tw_group tile = *step.group;
    tile.extents[0] = 16;
    tw_schedule tuned = tw_schedule_default(&tile);
    tw_target target;
    assert_int_equal(tw_target_find("avx512", &target, NULL), TW_OK);
    for (int is_large = 0; is_large < 2; is_large++) {
        target.cache_bytes[1] = is_large ? 1 << 11 : 1 << 20;
        target.cache_bytes[2] = 1 << 13;
        tw_schedule s = tw_time_tiles_schedule(&tuned, &tile, step.group, TW_AXIS(0), &target);
        assert_int_equal(s.prefetch != 0, is_large);
    }
    test_problem_close(&step.problem);
}

static void stored_tiles_are_checked(void **state)
{
    (void)state;
    static const char *const lines[] = {
        "threads=3 depth=4 tile=5,6",      "threads=2 depth=0 tile=5,6",
        "threads=2 depth=999 tile=5,6",    "threads=2 depth=4 tile=5",
        "threads=2 depth=4 tile=5,6 more", "box=0:4"};
    tw_time_tiles tiles;
    for (int k = 0; k < TW_COUNT(lines); k++)
        assert_false(tw_time_tiles_parse(lines[k], 2, &tiles));
    assert_true(tw_time_tiles_parse("threads=2 depth=4 tile=5,6", 2, &tiles));
    assert_true(tiles.depth == 4 && tiles.tile[0] == 5 && tiles.tile[1] == 6);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(explain_says_why_a_loop_is_not_tiled),
        cmocka_unit_test(loops_copy_nothing_and_add_at_most_a_field),
        cmocka_unit_test(a_receiver_may_lie_outside),
        TEST_IN_SANDBOX(tuned_tiles_are_remembered),
        cmocka_unit_test(a_large_tile_prefetches_whatever_tuning_found),
        cmocka_unit_test(stored_tiles_are_checked)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
