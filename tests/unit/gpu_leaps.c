/* Drawn loops of stencils, under drawn time tiles and schedules, against the evaluator. */
#include <math.h>
#include <string.h>

#include "base/numbers.h"
#include "runtime/compiled.h"
#include "tests/support/gpu.h"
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

static void fill(test_problem *p, uint64_t random)
{
    for (test_array *a = p->arrays; a < p->arrays + p->count; a++) {
        test_array_map(a, TEST_BEFORE_GUARD);
        for (int64_t n = 0; n < test_array_count(a); n++)
            test_array_set(a, n, tw_random_unit(&random) * (tw_type_is_integer(a->type) ? 200 : 1),
                           0);
    }
}

static double *gather(test_problem *p, int64_t *count)
{
    double *values =
        TW_NEW(&p->arena, double, p->count *test_array_count(test_problem_array(p, "u")));
    *count = 0;
    for (const test_array *a = p->arrays; a < p->arrays + p->count; a++)
        for (int64_t n = 0; n < test_array_count(a); n++)
            values[(*count)++] = test_array_get(a, n).real;
    return values;
}

/* Returns whether the loop had time tiles. */
static bool check(const char *spec, uint64_t seed, double tolerance, bool is_column_major)
{
    test_problem p;
    tw_error err;
    tw_text explained = {0};
    int64_t count;
    test_problem_open(&p, spec);
    for (test_array *a = p.arrays; is_column_major && a < p.arrays + p.count; a++)
        for (int64_t axis = 0, stride = 1; axis < a->rank; stride *= a->extents[axis++] + 1)
            a->strides[axis] = stride;
    fill(&p, seed);
    test_problem_evaluate(&p);
    const double *expected = gather(&p, &count);
    fill(&p, seed);
    test_require(test_problem_plan(&p, &(tw_settings){.seed = seed}, &err), &err);
    test_require(tw_executable_explain(p.executable, &explained, &err), &err);
    if (test_problem_try_running(&p, &err) != TW_OK)
        fail_msg("%s%s%s", spec, tw_text_string(&explained), err.message);
    const double *values = gather(&p, &count);
    for (int64_t n = 0; n < count; n++)
        if (!(fabs(values[n] - expected[n]) <= tolerance * (1 + fabs(expected[n]))))
            fail_msg("%s%svalue %ld is %.17g, not %.17g", spec, tw_text_string(&explained), (long)n,
                     values[n], expected[n]);
    assert_true(test_array_gaps_survived(test_problem_array(&p, "u")));
    bool leaps = strstr(tw_text_string(&explained), "time tiles: ");
    if (!leaps)
        print_message("no time tiles for\n%s", spec);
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

/* Each of these reads a field where no tile would hold it, or needs the host between passes. */
static void other_loops_run_plainly(void **state)
{
    (void)state;
    static const char *const bodies[] = {
        "v[i,j] = u[j,i] + u[i+1,j]",        "v[i,j] = u[i+9,j] + u[i,j+1]",
        "v[i,j] = u[39-i,j] + u[i,j+1]",     "v[i,j] = u[i+1,j] + u[0,0]",
        "v[i,j] = u[i+1,j+1] + t",           "v[i,j] = u[i + (i > 19), j+1]",
        "v[i,j] = u[i + (j % 7 == 3), j+1]", "v[i,j] = u[i + (15 < i < 20), j+1]",
    };
    for (int k = 0; k < TW_COUNT(bodies); k++) {
        tw_text spec = {0};
        test_problem p;
        tw_error err;
        tw_text_format(
            &spec,
            "tensors:\n  u: f64[40, 40] periodic\n  v: f64[40, 40] periodic\nequations:\n"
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
    const struct CMUnitTest tests[] = {cmocka_unit_test(other_loops_run_plainly),
                                       cmocka_unit_test(written_loops_agree_with_the_evaluator),
                                       cmocka_unit_test(drawn_loops_agree_with_the_evaluator)};
    return cmocka_run_group_tests(tests, test_gpu_setup, NULL);
}
