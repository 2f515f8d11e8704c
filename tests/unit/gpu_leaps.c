/* Drawn loops of stencils, under drawn time tiles and schedules, against the evaluator. */
#include <string.h>

#include "base/numbers.h"
#include "runtime/gpu/leaping.h"
#include "tests/support/agreement.h"
#include "tests/support/draw_loops.h"
#include "tests/support/gpu.h"
#include "tests/support/sandbox.h"
#include "tests/support/sweep_specs.h"

enum { IN_PLACE, BACK_AND_FORTH, THREE_LEVELS, WITH_WEIGHTS, FORMS };

static void draw_rule(int rank, uint64_t *random, tw_text *rule)
{
    static const char *const ends[] = {"periodic",      "antiperiodic", "zero",
                                       "constant(0.5)", "clamp",        "mirror",
                                       "odd",           "odd/clamp",    "constant(rate)/mirror"};
    for (int axis = 0; axis < rank; axis++)
        tw_text_format(rule, "%s%s", axis ? ", " : "boundary(",
                       ends[tw_random_below(random, TW_COUNT(ends))]);
    tw_text_add(rule, ")");
}

static void write_loop(const test_stencil *s, int form, int passes, tw_text *spec)
{
    const char *range = *s->rule ? "" : " for interior",
               *at = (const char *[]){"i", "i,j", "i,j,k"}[s->rank - 1];
    tw_text_add(spec, "tensors:\n  rate: f64\n");
    test_stencil_declare(s, "u", spec);
    test_stencil_declare(s, "v", spec);
    test_stencil_declare(s, "w", spec);
    tw_text_format(spec, "equations:\n- repeat: %d\n  do: |\n    ", passes);
    test_stencil_assign(s,
                        form == BACK_AND_FORTH ? "v"
                        : form == THREE_LEVELS ? "w"
                                               : "u",
                        "u", spec);
    if (form == THREE_LEVELS)
        tw_text_format(spec, " - v[%s]%s\n    v[%s] = u[%s]\n    u[%s] = w[%s]\n", at, range, at,
                       at, at, at);
    else if (form == WITH_WEIGHTS)
        tw_text_format(spec, " * rate + v[%s] * w[%s%s] + i/16%s\n", at, at, "+1", range);
    else
        tw_text_format(spec, "%s\n", range);
    if (form == BACK_AND_FORTH) {
        tw_text_add(spec, "    ");
        test_stencil_assign(s, "u", "v", spec);
        tw_text_format(spec, "%s\n", range);
    }
}

/* Returns whether the loop had time tiles. */
static bool check(const char *spec, uint64_t seed, double tolerance, bool is_column_major)
{
    test_problem p;
    tw_text explained = {0};
    test_problem_open(&p, spec);
    for (test_array *a = p.arrays; is_column_major && a < p.arrays + p.count; a++)
        for (int64_t axis = 0, stride = 1; axis < a->rank; stride *= a->extents[axis++] + 1)
            a->strides[axis] = stride;
    test_agreement_check(&p, seed, tolerance, &explained);
    bool leaps = strstr(tw_text_string(&explained), ", tiled in time: ");
    if (!leaps)
        print_message("no time tiles for\n%s%s", spec, tw_text_string(&explained));
    tw_text_release(&explained);
    test_problem_close(&p);
    return leaps;
}

static void drawn_loops_agree_with_the_evaluator(void **state)
{
    (void)state;
    int cases = test_is_long() ? 32 : 2, tiled = 0;
    for (int k = 0; k < cases; k++) {
        uint64_t random = (uint64_t)k + 1;
        int rank = k % 13 == 12 ? 3 : k % 5 == 4 ? 1 : 2;
        tw_text rule = {0}, spec = {0};
        if (k % 3 != 1)
            draw_rule(rank, &random, &rule);
        test_stencil s = {rank,
                          1 + (int)tw_random_below(&random, 4 - rank),
                          tw_random_below(&random, 3) == 0,
                          k % 7 == 3 ? TW_F32 : TW_F64,
                          tw_text_string(&rule),
                          {0}};
        test_stencil_draw_extents(&s, rank == 1 ? 2000 : rank == 2 ? 6000 : 14000, &random);
        write_loop(&s, k % FORMS, 8 + (int)tw_random_below(&random, 6), &spec);
        tiled +=
            check(tw_text_string(&spec), random | 1, s.type == TW_F32 ? 1e-4 : 1e-12, k % 6 == 5);
        tw_text_release(&rule);
        tw_text_release(&spec);
    }
    assert_true(4 * tiled > 3 * cases);
}

static void written_loops_agree_with_the_evaluator(void **state)
{
    (void)state;
    static const char *const specs[] = {
        "tensors:\n  u: f64[45, 83] zero\n  before: f64[45, 83]\n  after: f64[45, 83] temp\n"
        "constants:\n  w: [-1/12, 4/3, -5/2, 4/3, -1/12]\n"
        "equations:\n- repeat: 12\n  do: |\n"
        "    l[x,y] = w[k] * (u[x+k-2,y] + u[x,y+k-2])\n"
        "    after[x,y] = 2*u[x,y] - before[x,y] + 0.1 * l[x,y]\n"
        "    before[x,y] = u[x,y]\n    u[x,y] = after[x,y]\n",
        "tensors:\n  u: u8[40, 90] periodic\n  wall: u8[40, 90]\n"
        "equations:\n- repeat: 11\n  do: |\n"
        "    u[i,j] = (u[i-1,j-1] + 3*u[i+1,j] + u[i,j+2]) % 251 where wall[i,j] > 20\n",
        "tensors:\n  u: f64[50, 70] clamp\n  v: f64[50, 70] boundary(periodic, odd)\n"
        "equations:\n- repeat: 9\n  do: |\n"
        "    v[i,j] += 0.1 * (u[i+1,j] - u[i,j-1]) for 12 <= i < 50, 0 <= j < 41\n"
        "    u[i,j] += 0.1 * (v[i-1,j+1] - v[i,j-2])\n",
    };
    for (int k = 0; k < (test_is_long() ? 4 * TW_COUNT(specs) : 1); k++)
        assert_true(check(specs[k % TW_COUNT(specs)], (uint64_t)k + 1, 1e-12, false));
}

/* The first two are quick. */
static const char *const rich_specs[] = {
    "tensors:\n  u: f64[41, 70] zero\n  before: f64[41, 70]\n  after: f64[41, 70] temp\n"
    "  at: i32[3, 2]\n  wave: f64[11, 3]\n  ear: i32[300, 2]\n  trace: f64[11, 300]\n"
    "constants:\n  pair: [0.25, 0.75]\n"
    "equations:\n- repeat: 0 <= t < 11\n  do: |\n"
    "    after[x,y] = u[x,y] - before[x,y] + 0.1 * (u[x-1,y] + u[x+1,y] + u[x,y+1])\n"
    "    after[at[s,0] + a, at[s,1]] += wave[t,s] * pair[a]\n"
    "    trace[t,r] = u[ear[r,0] - a, ear[r,1] + 33] * pair[a]\n"
    "    before[x,y] = u[x,y]\n    u[x,y] = after[x,y]\n",
    "tensors:\n  u: f64[39, 45, 3] periodic\n  rho: f64[39, 45]\n"
    "constants:\n  c: [[0, 0], [1, -1], [-1, 1]]\n"
    "equations:\n- repeat: 9\n  do: |\n"
    "    rho[x,y] = sum[q](u[x,y,q]) / 3\n"
    "    u[x,y,q] = (u[x - c[q,0], y - c[q,1], q] + rho[x,y] * q) / 2 for 0 <= x < 39, 0 <= y < "
    "45\n",
    "tensors:\n  u: f64[2, 2, 50, 60] clamp\n  A: f64[2, 2]\n  seen: f64[10, 2]\n  wave: f64[10]\n"
    "equations:\n- repeat: 10 > t >= 0\n  do: |\n"
    "    u[a,b,i,j] = sum[c](A[a,c] * u[c,b,i+1,j-2]) + t/8\n"
    "    u[1,0,25,30] += wave[t]\n    seen[t,a] = u[a,1,26,29]\n",
    "tensors:\n  u: f64[40, 44] boundary(mirror, periodic)\n  at: i32[700, 2]\n  ear: i32[5, 2]\n"
    "  heard: f64[5]\n  gain: f64[700]\n"
    "equations:\n- repeat: 2\n  do:\n  - repeat: 0 <= t < 9\n    do: |\n"
    "      u[i,j] = (u[i-1,j] + u[i,j+1]) / 2\n"
    "      u[at[s,0], at[s,1]] -= gain[s] * t where gain[s] > 0.5\n"
    "      heard[r] += u[ear[r,0] + 30, ear[r,1] - 30] ^ 2\n",
    "tensors:\n  u: f64[60, 75]\n"
    "equations:\n- repeat: 10\n  do: |\n"
    "    u[i,j] = (u[i-1,j] + u[i+1,j] + u[i,j-1]) / 3 for interior\n"
    "    u[0,j] = u[1,j]\n    u[i,0] = -u[i,1]\n",
};

static void sources_receivers_and_components_agree_with_the_evaluator(void **state)
{
    (void)state;
    for (int k = 0; k < (test_is_long() ? 5 * TW_COUNT(rich_specs) : 2); k++) {
        int number = k % TW_COUNT(rich_specs);
        bool can_pad = number != 1 && number != 2; /* short axes would be mostly gaps */
        assert_true(check(rich_specs[number], (uint64_t)k + 1, 1e-12, can_pad && k % 3 == 2));
    }
}

/* test-gpu_time_loops runs these loops. */
static void drawn_time_loops_reach_every_kind_of_step(void **state)
{
    (void)state;
    int kinds[TW_LEAP_RECEIVER + 1] = {0}, with_components = 0, narrow = 0;
    for (uint64_t seed = 1; seed <= 24; seed++) {
        test_drawn drawn = test_draw_time_loop(seed);
        test_problem p;
        tw_error err;
        test_problem_open(&p, tw_text_string(&drawn.spec));
        test_require(test_problem_plan(&p, &(tw_settings){.seed = seed}, &err), &err);
        for (int s = 0; s < p.executable->plan.step_count; s++) {
            const tw_compiled_leap *c = p.executable->actions[s].leap;
            for (int k = 0; c && k < c->leap.step_count; k++) {
                kinds[c->leap.steps[k].kind]++;
                with_components += c->leap.steps[k].result_count == 3;
                narrow += c->leap.steps[k].is_narrow;
            }
        }
        test_problem_close(&p);
        tw_text_release(&drawn.spec);
    }
    assert_true(kinds[TW_LEAP_SOURCE] && kinds[TW_LEAP_RECEIVER] && with_components && narrow);
}

static void expect_explained(const test_problem *p, const char *part)
{
    tw_text text = {0};
    tw_error err;
    test_require(tw_executable_explain(p->executable, &text, &err), &err);
    test_expect_text(tw_text_string(&text), part);
    tw_text_release(&text);
}

static void explain_says_why_a_loop_is_not_tiled(void **state)
{
    (void)state;
    static const struct {
        const char *body, *reason;
        size_t memory;
    } cases[] = {
        {"u[i,j] = u[j,i] + 1", "since along no axis", 0},
        {"u[i,j] = u[i+9,j]", "since its fields and reads do not fit one tile", 0},
        {"v[i,j] += u[i+1,j]\n    u[i,j] += v[i,j+1]", "since its tiles need more memory", 1 << 30},
        {"u[i,j] = u[i+8,j+8] + u[i-8,j-8]", "since the model expects a loss", 0},
    };
    for (int k = 0; k < TW_COUNT(cases); k++) {
        tw_text spec = {0};
        test_problem p;
        tw_error err;
        tw_text_format(&spec,
                       "tensors:\n  u: f64[80, 80] periodic\n  v: f64[80, 80] periodic\n"
                       "equations:\n- repeat: 2\n  do: |\n    %s\n",
                       cases[k].body);
        test_problem_open(&p, tw_text_string(&spec));
        tw_settings settings = {.untuned = true, .memory = cases[k].memory, .seed = k < 3};
        test_require(test_problem_plan(&p, &settings, &err), &err);
        expect_explained(&p, cases[k].reason);
        test_problem_close(&p);
        tw_text_release(&spec);
    }
}

static tw_compiled_leap *plan_loop(test_problem *p, const char *spec)
{
    tw_error err;
    test_problem_open(p, spec);
    test_require(test_problem_plan(p, &(tw_settings){0}, &err), &err);
    assert_non_null(p->executable->actions[0].leap);
    return p->executable->actions[0].leap;
}

/* The sources' pointer ends with the last pass, so a rehearsal that went on would fault. */
static void tuned_leaps_are_remembered(void **state)
{
    (void)state;
    static const char spec[] = "tensors:\n  u: f32[900] periodic\n  wave: f32[16]\n"
                               "equations:\n- repeat: 16 > t >= 0\n  do: |\n"
                               "    u[i] = u[i-1] + u[i+1] * wave[t]\n";
    test_problem p;
    tw_error err;
    tw_compiled_leap *c = plan_loop(&p, spec);
    test_require(tw_executable_load(p.executable, &err), &err);
    test_require(tw_leap_tune(p.executable, c, test_is_long() ? 10 : 0, &err), &err);
    tw_leap_schedule tuned = c->schedule;
    test_problem_close(&p);
    c = plan_loop(&p, spec);
    expect_explained(&p, "s a pass by tuning");
    assert_int_equal(c->schedule.depth, tuned.depth);
    assert_memory_equal(&c->schedule, &tuned, tuned.depth ? sizeof tuned : 0);

    static const char *const lines[] = {
        "depth=3 threads=64 box=2 resident=1", "depth=4 threads=48 box=2 resident=1",
        "depth=4 threads=64 box=0 resident=1", "depth=4 threads=64 box=2 resident=0",
        "depth=4 threads=64,2 box=2,1",        "depth=64 threads=512 box=2 resident=1",
        "threads=2 depth=4 tile=5,6",          ""};
    for (int k = 0; k < TW_COUNT(lines); k++)
        assert_false(tw_leap_schedule_parse(&c->problem, lines[k], &tuned));
    assert_true(tw_leap_schedule_parse(&c->problem, "depth=0", &tuned) && !tuned.depth);
    assert_true(tw_leap_schedule_parse(&c->problem, "depth=4 threads=64 box=2 resident=1", &tuned));
    assert_true(tw_leap_move(&c->problem, 0, &tuned) && tuned.depth == 8);
    test_problem_close(&p);
}

/* Each of these reads a field where no tile would hold it, or needs the host between passes. */
static void other_loops_run_plainly(void **state)
{
    (void)state;
    static const char *const bodies[] = {
        "v[i,j] = u[j,i] + u[i+1,j]",
        "v[i,j] = u[i+9,j] + u[i,j+1]",
        "v[i,j] = u[79-i,j] + u[i,j+1]",
        "v[i,j] = u[i+1,j] + u[0,0]",
        "v[i,j] = u[i+t,j+1]",
        "v[i,j] = u[i + (i > 19), j+1]",
        "v[i,j] = u[i + (j % 7 == 3), j+1]",
        "v[i,j] = u[i + (15 < i < 20), j+1]",
    };
    for (int k = 0; k < TW_COUNT(bodies); k++) {
        tw_text spec = {0};
        test_problem p;
        tw_error err;
        tw_text_format(
            &spec,
            "tensors:\n  u: f64[80, 80] periodic\n  v: f64[80, 80] periodic\nequations:\n"
            "- repeat: 0 <= t < 20\n  do: |\n    %s\n    u[i,j] = v[i-1,j] + v[i,j+1]\n",
            bodies[k]);
        test_problem_open(&p, tw_text_string(&spec));
        test_require(test_problem_plan(&p, &(tw_settings){.seed = 1}, &err), &err);
        if (p.executable->has_leaps)
            fail_msg("time tiles for %s", bodies[k]);
        test_problem_close(&p);
        tw_text_release(&spec);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(other_loops_run_plainly),
        cmocka_unit_test(explain_says_why_a_loop_is_not_tiled),
        cmocka_unit_test(drawn_time_loops_reach_every_kind_of_step),
        cmocka_unit_test(sources_receivers_and_components_agree_with_the_evaluator),
        TEST_IN_SANDBOX(tuned_leaps_are_remembered),
        cmocka_unit_test(written_loops_agree_with_the_evaluator),
        cmocka_unit_test(drawn_loops_agree_with_the_evaluator)};
    return cmocka_run_group_tests(tests, test_gpu_setup, NULL);
}
