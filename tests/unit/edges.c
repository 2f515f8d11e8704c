/* Boundary rules as vector loads, and the first schedules of stencils. The data are small whole
 * numbers, so results are exact. A quick run takes one schedule for each case. */
#include <stdio.h>
#include <string.h>

#include "codegen/generate.h"
#include "runtime/kernel.h"
#include "tests/support/step.h"
#include "tuner/choose.h"

static const char *const rules[] = {"periodic", "antiperiodic", "clamp",      "mirror",
                                    "odd",      "zero",         "constant(5)"};

static const char star[] = "v[i,j] = u[i,j-3] - 2*u[i,j-1] + u[i,j+2] + 3*u[i-2,j] - u[i+1,j+1]";

static void open_star(test_step *step, const char *type, const char *rule, int rows, int length)
{
    char tensors[128];
    snprintf(tensors, sizeof tensors, "u: %s[%d, %d] %s | v: %s[%d, %d]", type, rows, length, rule,
             type, rows, length);
    test_step_open(step, tensors, star);
}

static tw_target find_target(const char *name)
{
    tw_target target;
    assert_int_equal(tw_target_find(name, &target, NULL), TW_OK);
    return target;
}

static tw_schedule parse(const test_step *step, const char *line)
{
    tw_schedule schedule;
    assert_int_equal(tw_schedule_parse(line, step->group, &schedule, NULL), TW_OK);
    return schedule;
}

static void expect_right(const char *type, const char *rule, int length, const char *line,
                         const char *name)
{
    test_step got, want;
    tw_kernel *kernel;
    tw_error err;
    open_star(&got, type, rule, 13, length);
    open_star(&want, type, rule, 13, length);
    test_problem_evaluate(&want.problem);
    tw_schedule schedule = parse(&got, line);
    tw_target target = find_target(name);
    test_require(tw_kernel_create(got.group, &schedule, &target, true, &kernel, &err), &err);
    tw_kernel_run(kernel, got.buffers, NULL);
    test_array *x = test_problem_array(&got.problem, "v"),
               *y = test_problem_array(&want.problem, "v");
    for (int64_t at = 0; at < test_array_count(x); at++)
        if (test_array_get(x, at).real != test_array_get(y, at).real ||
            test_array_get(x, at).imag != test_array_get(y, at).imag)
            fail_msg("%s %s, %s on %s: element %lld differs", type, rule, line, name,
                     (long long)at);
    tw_kernel_destroy(kernel);
    test_problem_close(&got.problem);
    test_problem_close(&want.problem);
}

static void every_rule_agrees_with_the_evaluator(void **state)
{
    (void)state;
    static const struct {
        const char *type;
        int length;
        const char *line;
    } cases[] = {
        {"f32", 65, "box=0:2,1:16 slide=yes"}, /* a tail shorter than the reach */
        {"f64", 43, "box=0:3,1:8 inner=0:3,1:16 outer=0:6"},
        {"f32", 5, "box=0:3,1:5"}, /* both axes along the lanes */
        {"c64", 37, "box=1:16 slide=yes"},
        {"f64", 83, "box=0:2,1:8 inner=1:32 slide=yes"}, /* tiles that start in a row's middle */
        {"f64", 30, "box=1:2"},                          /* several boxes at each end */
    };
    const char *names[TEST_MAX_TARGETS];
    int targets = test_targets(names), count = test_is_long() ? TW_COUNT(cases) * targets : 1;
    for (int r = 0; r < TW_COUNT(rules); r++) {
        for (int k = 0; k < count; k++) {
            int c = (r + k) % TW_COUNT(cases);
            expect_right(cases[c].type, rules[r], cases[c].length, cases[c].line,
                         names[(r + k / TW_COUNT(cases)) % targets]);
        }
    }
}

/* How often the kernel has `word`, from the last `start` on; up to the next `end`, if there is one.
 */
static int count_between(const test_step *step, const tw_schedule *schedule, const char *start,
                         const char *end, const char *word)
{
    tw_target target = find_target("avx512");
    tw_arena arena = {0};
    tw_text source = {0};
    tw_launch launch;
    tw_generate(&arena, step->group, schedule, &target, &launch, &source);
    const char *at = tw_text_string(&source);
    for (const char *later; (later = strstr(at + 1, start));)
        at = later;
    const char *stop = end ? strstr(at, end) : at + strlen(at);
    int count = 0;
    while ((at = strstr(at + 1, word)) && at < stop)
        count++;
    tw_text_release(&source);
    tw_arena_release(&arena);
    return count;
}

static int count_in_source(const test_step *step, const tw_schedule *schedule, const char *word)
{
    return count_between(step, schedule, "void tw_main", NULL, word);
}

static void the_middle_of_a_row_has_one_load_and_no_test(void **state)
{
    (void)state;
    test_step step;
    test_step_open(&step, "u: f32[640] periodic | v: f32[640]", "v[i] = u[i-2] + u[i] + u[i+3]");
    tw_schedule s = parse(&step, "box=0:16 slide=yes");
    assert_int_equal(count_between(&step, &s, "for (", "}", "p1 + "), 1);
    assert_int_equal(count_between(&step, &s, "for (", "}", "if ("), 0);
    test_problem_close(&step.problem);
}

static void no_rule_goes_a_lane_at_a_time(void **state)
{
    (void)state;
    for (int r = 0; r < TW_COUNT(rules); r++) {
        test_step step;
        open_star(&step, "f32", rules[r], 40, 77);
        tw_schedule schedule = parse(&step, "box=0:2,1:16");
        assert_int_equal(count_in_source(&step, &schedule, "TW_GATHER"), 0);
        assert_int_equal(count_in_source(&step, &schedule, "i64x16"), 0);
        assert_true(count_in_source(&step, &schedule, "f32x16_anywhere") > 0);
        test_problem_close(&step.problem);
    }
}

static void sliding_loads_a_row_once(void **state)
{
    (void)state;
    test_step step;
    test_step_open(&step, "u: f32[644] | v: f32[640]",
                   "v[i] = u[i] + u[i+1] + u[i+2] + u[i+3] + u[i+4] for 0 <= i < 640");
    tw_schedule plain = parse(&step, "box=0:64"), sliding = parse(&step, "box=0:64 slide=yes");
    assert_int_equal(count_in_source(&step, &plain, "(const f32x16_anywhere"), 20);
    assert_int_equal(count_in_source(&step, &sliding, "(const f32x16_anywhere"), 4);
    assert_int_equal(count_in_source(&step, &sliding, "TW_SLIDE"), 16);
    tw_target target = find_target("avx512");
    tw_error err;
    sliding.run_time = true;
    assert_int_equal(tw_schedule_check(&sliding, step.group, &target, &err), TW_ERR_SCHEDULE);
    assert_non_null(strstr(err.message, "sliding needs constant strides"));
    test_problem_close(&step.problem);
}

static void only_a_stencil_beyond_the_caches_is_tiled_and_streamed(void **state)
{
    (void)state;
    test_step step;
    test_step_open(&step, "u: f64[40, 101, 67] periodic | v: f64[40, 101, 67]",
                   "v[i,j,k] = u[i-2,j,k] + u[i+2,j,k] + u[i,j-2,k] + u[i,j+2,k] + u[i,j,k-1]");
    for (int is_large = 0; is_large < 2; is_large++) {
        tw_target target = find_target("avx512");
        target.cache_bytes[1] = is_large ? 1 << 17 : 1 << 23;
        target.cache_bytes[2] = 8 * target.cache_bytes[1];
        tw_schedule s;
        tw_problem problem = {step.group, &target, 2, .memory = SIZE_MAX};
        assert_int_equal(tw_choose_first(&problem, &s, NULL), TW_OK);
        assert_true(s.slide && s.box[0] > 1 && s.inner[2] == 67);
        assert_int_equal(s.outer[1] < 101, is_large);
        assert_int_equal(s.store == TW_STORE_STREAM, is_large);
        assert_int_equal(s.prefetch != 0, is_large);
    }
    test_problem_close(&step.problem);
}

static void a_tile_one_box_wide_prefetches_ahead(void **state)
{
    (void)state;
    test_step step;
    test_step_open(&step, "u: f64[40, 100, 64] periodic | v: f64[40, 100, 64]",
                   "v[i,j,k] = u[i-1,j,k] + u[i+1,j,k] + u[i,j-1,k] + u[i,j+1,k]");
    tw_schedule s = parse(&step, "box=2:16 inner=1:1 outer=1:1 prefetch=8");
    assert_true(count_in_source(&step, &s, "prefetch") > 0);
    test_problem_close(&step.problem);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_rule_agrees_with_the_evaluator),
        cmocka_unit_test(no_rule_goes_a_lane_at_a_time),
        cmocka_unit_test(the_middle_of_a_row_has_one_load_and_no_test),
        cmocka_unit_test(sliding_loads_a_row_once),
        cmocka_unit_test(a_tile_one_box_wide_prefetches_ahead),
        cmocka_unit_test(only_a_stencil_beyond_the_caches_is_tiled_and_streamed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
