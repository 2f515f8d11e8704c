/* The first schedules of all-pairs sums on a processor, and the work that they do for a pair. */
#include <math.h>
#include <string.h>

#include "base/numbers.h"
#include "tests/support/sandbox.h"

#define GRAVITY "a[b,i,c] = m[j] * d[b,i,j,c] * rsqrt(r2[b,i,j])^3"

static void open_pairs(test_problem *p, tw_text *spec, int batch, int targets, int sources,
                       const char *statements)
{
    tw_text_format(spec,
                   "sizes: {B: %d, M: %d, N: %d}\ntensors:\n  x: f32[B, M, 3]\n  y: f32[B, N, 3]\n"
                   "  m: f32[N]\n  a: f32[B, M, 3]\n  u: f32[B, M]\nequations: |\n"
                   "  d[b,i,j,c] = y[b,j,c] - x[b,i,c]\n"
                   "  r2[b,i,j] = d[b,i,j,c] * d[b,i,j,c] + 1\n  %s\n",
                   batch, targets, sources, statements);
    test_problem_open(p, tw_text_string(spec));
}

/* The explanation of the plan for AVX-512, then the source of its first kernel. */
static const char *describe(int targets, int sources, const char *statements, tw_text *text)
{
    test_problem p;
    tw_text spec = {0};
    tw_error err;
    open_pairs(&p, &spec, 1, targets, sources, statements);
    tw_settings settings = {.threads = 4, .target = "avx512", .untuned = true};
    test_require(test_problem_plan(&p, &settings, &err), &err);
    test_require(tw_executable_explain(p.executable, text, &err), &err);
    test_require(tw_executable_source(p.executable, 0, text, &err), &err);
    test_problem_close(&p);
    tw_text_release(&spec);
    return tw_text_string(text);
}

static int count(const char *text, const char *part)
{
    int found = 0;
    for (text = strstr(text, "void tw_main"); (text = strstr(text, part)); text++)
        found++;
    return found;
}

static void components_share_their_pair(void **state)
{
    enum { VECTORS = 4 };
    static const struct {
        const char *statements, *root;
        int products, quotients;
    } cases[] = {
        {GRAVITY, "_rsqrt_cubed(", 1, 0},
        {"a[b,i,c] = m[j] * d[b,i,j,c] / sqrt(r2[b,i,j])^3", "_sqrt(", 2, 1},
    };
    (void)state;
    for (int k = 0; k < TW_COUNT(cases); k++) {
        tw_text text = {0};
        const char *code = describe(4096, 4096, cases[k].statements, &text);
        assert_null(strstr(code, "tiled"));
        assert_int_equal(count(code, cases[k].root), VECTORS);
        assert_int_equal(count(code, " - v"), 3 * VECTORS);
        assert_int_equal(count(code, " * v"), cases[k].products * VECTORS);
        assert_int_equal(count(code, " / v"), cases[k].quotients * VECTORS);
        tw_text_release(&text);
    }
}

static void joined_terms_share_their_factors(void **state)
{
    (void)state;
    tw_text text = {0};
    const char *code = describe(48 * 64, 1024,
                                "s[i,j] = rsqrt(r2[0,i,j])\n"
                                "  a[0,i,c] = m[j] * d[0,i,j,c] * s[i,j]^3\n"
                                "  u[0,i] = m[j] * s[i,j]",
                                &text);
    assert_int_equal(count(code, "_rsqrt("), 3);
    assert_int_equal(count(code, " * v"), 3 * 3);
    tw_text_release(&text);
}

static void few_targets_leave_lanes_and_threads_to_the_sources(void **state)
{
    (void)state;
    tw_text text = {0};
    const char *code = describe(4, 1 << 18, GRAVITY, &text);
    test_expect_text(code, "threads=4 box=0:4,1:3,2:16 lanes=2");
    test_expect_text(code, "split=");
    tw_text_release(&text);
}

static void only_a_cutoff_shortens_the_box(void **state)
{
    static const char *const cases[][2] = {
        {"u[b,i] = sum[j where j != i and r2[b,i,j] < 2](exp(-r2[b,i,j]))", "box=0:16 "},
        {"u[b,i] = sum[j where r2[b,i,j] > 0](exp(-r2[b,i,j]))", "box=0:64 "}};
    (void)state;
    for (int k = 0; k < TW_COUNT(cases); k++) {
        tw_text text = {0};
        test_expect_text(describe(4096, 4096, cases[k][0], &text), cases[k][1]);
        tw_text_release(&text);
    }
}

static void work_on_a_source_leaves_the_loop_of_pairs(void **state)
{
    (void)state;
    tw_text text = {0};
    const char *code = describe(4096, 4096, "u[b,i] = sum[j](tanh(m[j]) / r2[b,i,j])", &text);
    test_expect_text(code, "a formula of m, computed for each inner tile");
    tw_text_release(&text);
}

static void fill(test_problem *p)
{
    uint64_t random = 1;
    for (int id = 0; id < p->count; id++) {
        test_array_map(&p->arrays[id], TEST_BEFORE_GUARD);
        for (int64_t i = 0; i < test_array_count(&p->arrays[id]); i++)
            test_array_set(&p->arrays[id], i, tw_random_unit(&random), 0);
    }
}

/* With targets in the lanes and a batch; then with sources there, and a split sum. */
static void the_rule_agrees_with_the_evaluator(void **state)
{
    static const int shapes[][3] = {{2, 79, 37}, {1, 5, 14001}};
    (void)state;
    for (int k = 0; k < TW_COUNT(shapes); k++) {
        test_problem p[2];
        tw_text specs[2] = {0};
        tw_error err;
        for (int side = 0; side < 2; side++) {
            open_pairs(&p[side], &specs[side], shapes[k][0], shapes[k][1], shapes[k][2],
                       GRAVITY " * exp(m[j]) / r2[b,i,j]");
            fill(&p[side]);
        }
        test_require(test_problem_plan(&p[0], &(tw_settings){.threads = 2}, &err), &err);
        test_problem_run(&p[0]);
        test_problem_evaluate(&p[1]);
        const test_array *got = test_problem_array(&p[0], "a"),
                         *want = test_problem_array(&p[1], "a");
        for (int64_t i = 0; i < test_array_count(got); i++)
            assert_true(fabs(test_array_get(got, i).real - test_array_get(want, i).real) <
                        1e-6 * shapes[k][2]);
        for (int side = 0; side < 2; side++) {
            test_problem_close(&p[side]);
            tw_text_release(&specs[side]);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(components_share_their_pair),
        cmocka_unit_test(joined_terms_share_their_factors),
        cmocka_unit_test(few_targets_leave_lanes_and_threads_to_the_sources),
        cmocka_unit_test(only_a_cutoff_shortens_the_box),
        cmocka_unit_test(work_on_a_source_leaves_the_loop_of_pairs),
        cmocka_unit_test(the_rule_agrees_with_the_evaluator)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
