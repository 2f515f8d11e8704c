/* Schedules as text, their legality, and chosen ones that random draws seldom reach. */
#include <math.h>
#include <string.h>

#include "runtime/kernel.h"
#include "tests/support/sandbox.h"
#include "tests/support/step.h"
#include "tuner/choose.h"
#include "tuner/search.h"

static const char gemm_tensors[] = "A: f64[40, 9000] | B: f64[9000, 48] | C: f64[40, 48]";
static const char gemm[] = "C[i,j] = A[i,k] * B[k,j]";

static tw_target find_target(const char *name)
{
    tw_target target;
    assert_int_equal(tw_target_find(name, &target, NULL), TW_OK);
    return target;
}

/* Stored tuning results hold these two lines. */
static void the_stored_forms_stay_as_released(void **state)
{
    (void)state;
    const char *line =
        "threads=2 box=0:8,1:24 lanes=1 inner=1:24,2:250 outer=0:16 order=1,0,2 split=3 "
        "places=inner,outer store=stream peel=yes prefetch=5";
    test_step step;
    test_step_open(&step, gemm_tensors, gemm);
    tw_schedule schedule;
    tw_text text = {0};
    assert_int_equal(tw_schedule_parse(line, step.group, &schedule, NULL), TW_OK);
    assert_int_equal(schedule.box[1], 24);
    assert_int_equal(schedule.places[1], TW_AT_OUTER);
    tw_schedule_print(&schedule, step.group, &text);
    assert_string_equal(tw_text_string(&text), line);
    tw_text_release(&text);
    tw_group_print(step.group, &text);
    assert_string_equal(tw_text_string(&text),
                        "40,48,9000 parallel=3 reduced=4 f64@0+0[48,1,0] f64@1+0[9000,0,1] "
                        "f64@2+0[0,1,48] f64:read1 f64:read2 f64:*(0)(1) f64:total+(2)");
    tw_text_release(&text);
    test_problem_close(&step.problem);
}

static void random_schedules_parse_back(void **state)
{
    (void)state;
    test_step step;
    test_step_open(&step, gemm_tensors, gemm);
    tw_target target = find_target("avx512");
    tw_space space;
    tw_space_make(&(tw_problem){step.group, &target, 4, .memory = SIZE_MAX}, 1, &space);
    for (int round = 0; round < 300; round++) {
        tw_schedule drawn, parsed;
        tw_text text = {0};
        tw_space_scramble(&space, &drawn);
        tw_schedule_print(&drawn, step.group, &text);
        assert_int_equal(tw_schedule_parse(tw_text_string(&text), step.group, &parsed, NULL),
                         TW_OK);
        assert_int_equal(tw_schedule_check(&parsed, step.group, &target, NULL), TW_OK);
        assert_true(tw_schedule_equal(&drawn, &parsed, step.group));
        tw_text_release(&text);
    }
    test_problem_close(&step.problem);
}

static void bad_schedules_say_why(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"colour=red", "knob `colour=red`"},
        {"box=7:2", "knob `box=7:2`"},
        {"box=8", "knob `box=8`"},
        {"store=sideways", "knob `store=sideways`"},
        {"threads=99999999999999999999", "knob `threads="},
        {"threads=0", "out of range"},
        {"box=0:41", "box <= inner"},
        {"box=0:8 inner=0:12", "multiple of the box"},
        {"inner=2:100 outer=2:200", "only parallel axes"},
        {"order=0,0,1", "each axis once"},
        {"box=0:40,1:48,2:2", "too large"},
        {"box=0:40,1:48", "too many vectors"},
        {"lanes=1", "lanes must be"},
        {"inner=2:3000 split=4", "more parts"},
        {"", "too many terms"},
        {"inner=2:100 places=use,use,inner", "cannot be computed at that level"},
        {"inner=2:100 places=whole run_time=yes", "cannot be computed at that level"},
        {"inner=2:100 store=stream", "written once"},
        {"inner=2:100 peel=yes", "peeling needs"},
        {"inner=2:100 join=yes", "joining needs"},
    };
    test_step step;
    test_step_open(&step, gemm_tensors, gemm);
    tw_target target = find_target("avx512");
    for (int c = 0; c < TW_COUNT(cases); c++) {
        tw_schedule schedule;
        tw_error err = {0};
        if (tw_schedule_parse(cases[c][0], step.group, &schedule, &err) == TW_OK)
            tw_schedule_check(&schedule, step.group, &target, &err);
        assert_int_equal(err.status, TW_ERR_SCHEDULE);
        test_expect_text(err.message, cases[c][1]);
    }
    test_problem_close(&step.problem);
}

static void a_join_has_a_limit_on_its_slots(void **state)
{
    (void)state;
    test_step step;
    test_step_open(&step, "A: f32[2, 20000] | C: f32[20000, 2]", "C[i,j] = A[j,i]");
    tw_target target = find_target("avx512");
    tw_schedule schedule;
    tw_error err = {0};
    tw_schedule_parse("order=1,0 store=stream join=yes", step.group, &schedule, NULL);
    assert_int_equal(tw_schedule_check(&schedule, step.group, &target, &err), TW_ERR_SCHEDULE);
    test_expect_text(err.message, "too many rows to join");
    test_problem_close(&step.problem);
}

/* Runs at the phase that the kernel expects, and at another. */
static void check_at_phases(const test_step *step, const test_array *expected,
                            const tw_group *group, const tw_kernel *kernel)
{
    static _Alignas(TW_LINE_BYTES) char memory[1 << 17], scratch[1 << 20];
    size_t bytes = (size_t)test_array_count(expected) * (size_t)tw_types[expected->type].size;
    assert_true(bytes + 2 * (size_t)TW_LINE_BYTES <= sizeof memory);
    assert_true(tw_kernel_scratch_bytes(kernel) <= sizeof scratch);
    for (int shift = 0; shift <= 8; shift += 8) {
        size_t start = (size_t)group->buffers[0].phase + (size_t)shift;
        void *buffers[] = {memory + start, step->buffers[1], step->buffers[2]};
        memset(memory, 0x7f, sizeof memory);
        tw_kernel_run(kernel, buffers, scratch);
        assert_memory_equal(memory + start, expected->data, bytes);
        assert_int_equal(memory[start - 1], 0x7f);
        assert_int_equal(memory[start + bytes], 0x7f);
    }
}

static void peeled_and_streamed_outputs_are_exact(void **state)
{
    (void)state;
    static const char *const cases[][3] = {
        {"A: f32[80, 37] | C: f32[37, 80]", "C[i,j] = A[j,i]",
         "threads=2 box=0:16,1:16 inner=0:16,1:32 outer=1:48 store=stream peel=yes prefetch=2"},
        {"A: f32[80, 37] | C: f32[37, 80]", "C[i,j] = A[j,i]",
         "box=0:5,1:32 inner=0:10 store=buffered prefetch=2"},
        {"A: c128[16, 7] | C: c128[7, 16]", "C[i,j] = conj(A[j,i])",
         "box=0:2,1:8 store=stream peel=yes"},
        {"A: f64[21, 13] | B: f64[40, 13] | C: f64[21, 40]", "C[i,j] = A[i,k] * B[j,k]",
         "threads=2 box=0:4,1:16 lanes=1 inner=1:16 outer=1:32 places=inner,whole store=stream "
         "peel=yes"},
        {"A: f64[21, 13] | B: f64[40, 13] | C: f64[21, 40]", "C[i,j] = A[i,k] * B[j,k]",
         "box=0:4,1:24 lanes=1 inner=2:5 places=whole,outer peel=yes prefetch=7"},
        {"A: f32[83, 37] | C: f32[37, 83]", "C[i,j] = A[j,i]",
         "threads=2 box=0:4,1:16 inner=0:20,1:32 outer=1:64 order=1,0 store=stream join=yes "
         "prefetch=8"},
        {"A: c64[5, 6, 7] | C: c64[7, 6, 5]", "C[i,j,k] = A[k,j,i]",
         "box=0:4,2:3 order=1,2,0 store=stream join=yes prefetch=8"},
        {"A: f64[9, 11, 10] | B: f64[11, 10, 9] | C: f64[10, 9, 11]",
         "C[i,j,k] = A[j,k,i] + B[k,i,j]", "box=2:8 inner=0:8,1:8 places=inner,inner prefetch=16"},
        {"A: c64[21, 19] | B: c64[21, 19] | C: c64[19, 21]", "C[i,j] = A[j,i] - conj(B[j,i])",
         "box=0:8,1:8 order=1,0 store=stream join=yes"},
    };
    const char *names[TEST_MAX_TARGETS];
    int target_count = test_targets(names);
    for (int c = 0; c < TW_COUNT(cases) * target_count * 2; c++) {
        const char *const *row = cases[c / 2 / target_count];
        tw_target target = find_target(names[c / 2 % target_count]);
        test_step step;
        test_step_open(&step, row[0], row[1]);
        test_problem_evaluate(&step.problem);
        step.group->buffers[0].phase = c % 2 ? 16 : 48;
        tw_schedule schedule;
        tw_kernel *kernel;
        tw_error err;
        assert_int_equal(tw_schedule_parse(row[2], step.group, &schedule, NULL), TW_OK);
        schedule.store = target.has_streaming ? schedule.store : TW_STORE_PLAIN;
        schedule.join &= target.vector_bytes == TW_LINE_BYTES;
        if (tw_kernel_create(step.group, &schedule, &target, false, &kernel, &err) != TW_OK)
            fail_msg("%s: %s", row[2], err.message);
        check_at_phases(&step, test_problem_array(&step.problem, "C"), step.group, kernel);
        tw_kernel_destroy(kernel);
        test_problem_close(&step.problem);
    }
}

static void the_first_choice_is_repeatable_and_keeps_to_the_cap(void **state)
{
    (void)state;
    test_step step;
    test_step_open(&step, gemm_tensors, gemm);
    tw_target target = find_target("avx2");
    tw_problem problem = {step.group, &target, 2, .memory = 100};
    tw_schedule first, again;
    assert_int_equal(tw_choose_first(&problem, &first, NULL), TW_OK);
    assert_int_equal(tw_choose_first(&problem, &again, NULL), TW_OK);
    assert_true(tw_schedule_equal(&first, &again, step.group));
    assert_true(first.lane_count > 0);
    tw_anatomy anatomy;
    tw_tiling tiling;
    tw_anatomy_analyse(step.group, &target, &anatomy);
    tw_tiling_make(&anatomy, &first, &tiling);
    assert_true(tw_tiling_scratch_bytes(&tiling) <= 100);
    test_problem_close(&step.problem);
}

/* The times are made up: every third candidate fails, and one is the best. */
static void the_search_keeps_the_fastest_that_worked(void **state)
{
    (void)state;
    enum { ROUNDS = 20, WINNER = 13 };
    test_step step;
    test_step_open(&step, gemm_tensors, gemm);
    tw_target target = find_target("avx2");
    tw_problem problem = {step.group, &target, 2, .memory = SIZE_MAX};
    tw_schedule start = tw_schedule_default(step.group), proposed, winner = start;
    tw_search *search;
    assert_int_equal(tw_search_create(&problem, &start, &search, NULL), TW_OK);
    for (int round = 0; round < ROUNDS; round++) {
        assert_true(tw_search_propose(search, 0.8 * round / ROUNDS, &proposed));
        assert_int_equal(tw_schedule_check(&proposed, step.group, &target, NULL), TW_OK);
        winner = round == WINNER ? proposed : winner;
        tw_search_report(search, round == WINNER ? 1 : round % 3 ? 2 : INFINITY);
    }
    assert_true(tw_search_propose(search, 0.95, &proposed));
    assert_true(tw_schedule_equal(&proposed, &winner, step.group));
    tw_search_report(search, 1);
    assert_true(tw_search_best(search, &proposed) == 1);
    assert_true(tw_schedule_equal(&proposed, &winner, step.group));
    tw_search_destroy(search);
    test_problem_close(&step.problem);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_stored_forms_stay_as_released),
        cmocka_unit_test(random_schedules_parse_back),
        cmocka_unit_test(bad_schedules_say_why),
        cmocka_unit_test(a_join_has_a_limit_on_its_slots),
        TEST_IN_SANDBOX(peeled_and_streamed_outputs_are_exact),
        cmocka_unit_test(the_first_choice_is_repeatable_and_keeps_to_the_cap),
        cmocka_unit_test(the_search_keeps_the_fastest_that_worked),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
