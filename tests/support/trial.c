/* One case of a differential test. */
#include "tests/support/trial.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "tests/support/gpu.h"

enum { MOST_DESCRIBED = 3 };

static void fill(test_array *array, const test_drawn *drawn, uint64_t *random)
{
    bool whole = !drawn->fractions || tw_type_is_integer(array->type);
    double low = tw_types[array->type].kind == TW_KIND_UNSIGNED ? 0 : -drawn->limit;
    if (array->rank == 0)
        low = 1; /* A factor of zero would hide everything else. */
    for (int64_t number = test_array_count(array) - 1; number >= 0; number--) {
        double real = low + (drawn->limit - low) * tw_random_unit(random);
        double imag = low + (drawn->limit - low) * tw_random_unit(random);
        test_array_set(array, number, whole ? round(real) : real, whole ? round(imag) : imag);
    }
}

/* In a case with faults, a tensor may get one subscript just outside the range, or far from it. */
static void fill_subscripts(test_array *array, test_subscripts subscripts, bool has_faults,
                            uint64_t *random)
{
    int64_t count = test_array_count(array), last = 0;
    int64_t spread = tw_random_below(random, 4) ? subscripts.limit : tw_min(subscripts.limit, 2);
    for (int64_t number = 0; number < count; number++) {
        int64_t step = tw_random_below(random, 2 * subscripts.limit / count + 2);
        last = subscripts.are_sorted ? tw_min(last + step, subscripts.limit - 1)
                                     : tw_random_below(random, spread);
        test_array_set(array, number, (double)last, 0);
    }
    const double strays[] = {-1, (double)subscripts.limit, 0x1p31 - 1, -0x1p62};
    if (has_faults && count && tw_random_below(random, 2))
        test_array_set(array, tw_random_below(random, count),
                       strays[tw_random_below(random, subscripts.are_sorted ? 2 : 4)], 0);
}

/* Equal seeds give equal data, wherever `places` puts it. */
static void supply(test_problem *problem, const test_drawn *drawn, uint64_t seed, uint64_t *places)
{
    bool alike = tw_random_below(places, 2);
    test_place place = (test_place)tw_random_below(places, TEST_PLACES);
    for (int id = 0; id < problem->count; id++) {
        const tw_tensor *tensor = problem->program->tensors[id];
        place = alike ? place : (test_place)tw_random_below(places, TEST_PLACES);
        test_array_map(&problem->arrays[id], place);
        bool unread = tensor->is_output && !tensor->is_required && drawn->only_assigns;
        test_subscripts subscripts = {0};
        if (tensor->name[0] == 'T')
            subscripts = drawn->subscripts[strtol(tensor->name + 1, NULL, 10)];
        if (subscripts.limit)
            fill_subscripts(&problem->arrays[id], subscripts, drawn->has_faults, &seed);
        else if (!unread || tw_type_is_integer(tensor->type))
            fill(&problem->arrays[id], drawn, &seed);
    }
}

static bool is_near(double a, double b, double tolerance)
{
    return a == b || (isnan(a) && isnan(b)) || fabs(a - b) <= tolerance;
}

static bool are_near(tw_value a, tw_value b, double tolerance)
{
    return a.integer == b.integer && is_near(a.real, b.real, tolerance) &&
           is_near(a.imag, b.imag, tolerance);
}

static void print_difference(const test_array *array, int64_t number, tw_value got, tw_value want)
{
    int64_t below = test_array_count(array);
    for (int axis = 0; axis < array->rank; axis++) {
        below /= array->extents[axis];
        printf("[%" PRId64 "]", number / below % array->extents[axis]);
    }
    if (tw_type_is_integer(got.type))
        printf(" is %" PRId64 ", not %" PRId64 "\n", got.integer, want.integer);
    else
        printf(" is %.17g%+.17gj, not %.17g%+.17gj\n", got.real, got.imag, want.real, want.imag);
}

static void compare_list(const tw_tensor *list, tw_emitted got, tw_emitted want)
{
    if (got.length != want.length)
        fail_msg("%s has %" PRId64 " rows, not %" PRId64, list->name, got.length, want.length);
    for (int64_t row = 0; row < got.length; row++) {
        int64_t offset = row * tw_types[list->type].size;
        tw_value a = tw_value_load(list->type, (char *)got.data + offset);
        tw_value b = tw_value_load(list->type, (char *)want.data + offset);
        if (!are_near(a, b, 0))
            fail_msg("row %" PRId64 " of %s is wrong", row, list->name);
    }
}

static void compare(test_problem *actual, const test_problem *expected, double tolerance)
{
    for (int id = 0; id < actual->count; id++) {
        const tw_tensor *tensor = actual->program->tensors[id];
        test_array *array = &actual->arrays[id];
        if (tensor->role == TW_ROLE_LIST) {
            compare_list(tensor, actual->lists[id], expected->lists[id]);
            continue;
        }
        double allowed = tensor->is_output ? tolerance : 0;
        int64_t wrong = 0, count = test_array_count(array);
        for (int64_t number = 0; number < count; number++) {
            tw_value got = test_array_get(array, number);
            tw_value want = test_array_get(&expected->arrays[id], number);
            if (!are_near(got, want, allowed) && wrong++ < MOST_DESCRIBED) {
                printf("%s", tensor->name);
                print_difference(array, number, got, want);
            }
        }
        if (wrong)
            fail_msg("%" PRId64 " of %" PRId64 " elements of %s are wrong", wrong, count,
                     tensor->name);
    }
}

static void check_gaps(test_problem *problem)
{
    for (int id = 0; id < problem->count; id++)
        if (!test_array_gaps_survived(&problem->arrays[id]))
            fail_msg("memory beside the elements of %s was written",
                     problem->program->tensors[id]->name);
}

static void describe_arrays(const test_problem *problem)
{
    for (int id = 0; id < problem->count; id++) {
        const test_array *array = &problem->arrays[id];
        printf("%s at %p, strides", problem->program->tensors[id]->name, (void *)array->data);
        for (int axis = 0; axis < array->rank; axis++)
            printf(" %" PRId64, array->strides[axis]);
        printf("\n");
    }
}

static uint64_t hash_elements(const test_problem *problem)
{
    uint64_t hash = 0;
    for (int id = 0; id < problem->count; id++) {
        const test_array *array = &problem->arrays[id];
        for (int64_t number = test_array_count(array) - 1; number >= 0; number--) {
            uint64_t words[2] = {0};
            tw_value_store(test_array_get(array, number), words);
            for (int k = 0; k < 2; k++) {
                hash ^= words[k];
                hash = tw_random_next(&hash);
            }
        }
    }
    return hash;
}

void test_trial_open(test_trial *trial, uint64_t seed, int family)
{
    *trial = (test_trial){.seed = seed, .random = ~seed, .drawn = test_draw(seed, family)};
    test_problem *problem = &trial->problem;
    test_problem_open(problem, tw_text_string(&trial->drawn.spec));
    for (int id = 0; id < problem->count; id++) {
        bool is_input = !problem->program->tensors[id]->is_output;
        test_array_draw_strides(&problem->arrays[id], is_input, &trial->random);
    }
}

void test_trial_close(test_trial *trial)
{
    test_problem_close(&trial->problem);
    tw_text_release(&trial->drawn.spec);
}

tw_settings test_trial_settings(const test_trial *trial, bool on_gpu)
{
    tw_settings settings = {.untuned = true};
    uint64_t random = trial->seed << 32;
    settings.seed = tw_random_below(&random, on_gpu ? 3 : 4) ? tw_random_next(&random) : 0;
    if (on_gpu && tw_random_below(&random, 6) == 0)
        settings.without = (int)tw_random_below(&random, 2 * TW_HAS_PACKS);
    return settings;
}

bool test_trial_has_lists(const test_trial *trial)
{
    return strstr(trial->problem.spec, "[*]") != NULL;
}

static tw_status plan_under_a_cap(test_trial *trial, tw_settings settings, tw_error *err)
{
    tw_status status = TW_ERR_MEMORY;
    settings.memory = (size_t)(200 + trial->seed % 600);
    for (; status == TW_ERR_MEMORY && settings.memory < 1U << 30; settings.memory *= 4) {
        printf("at most %zu bytes\n", settings.memory);
        status = test_problem_plan(&trial->problem, &settings, err);
        if (status == TW_OK)
            assert_true(tw_executable_work(trial->problem.executable).scratch_bytes <=
                        settings.memory);
    }
    return status;
}

void test_trial_plan(test_trial *trial, const tw_settings *settings)
{
    tw_text text = {0};
    tw_error err;
    printf("%s schedules, without primitives %#x\n", settings->seed ? "random" : "the model's",
           settings->without);
    uint64_t random = trial->seed;
    bool is_capped = trial->drawn.is_capped && tw_random_below(&random, 3) == 0;
    test_require(is_capped ? plan_under_a_cap(trial, *settings, &err)
                           : test_problem_plan(&trial->problem, settings, &err),
                 &err);
    test_require(tw_executable_explain(trial->problem.executable, &text, &err), &err);
    printf("%s", tw_text_string(&text));
    tw_text_release(&text);
}

void test_trial_run(test_trial *trial, void (*plan)(test_trial *trial))
{
    const test_drawn *drawn = &trial->drawn;
    test_problem expected, *actual = &trial->problem;
    printf("TILEWRIGHT_TEST_SEED=%" PRIu64 "\n%stolerance %g\n", trial->seed, actual->spec,
           drawn->tolerance);
    test_problem_open(&expected, actual->spec);
    memcpy(expected.arrays, actual->arrays, sizeof expected.arrays);
    supply(&expected, drawn, trial->seed, &trial->random);
    tw_error err;
    tw_status outcome = test_problem_try_evaluating(&expected, &err);
    if (outcome != TW_OK)
        printf("the evaluator fails: %s\n", err.message);
    assert_true(outcome == TW_OK || outcome == TW_ERR_RUN);
    uint64_t hashes[2] = {0};
    for (int run = 0; run < 2; run++) {
        supply(actual, drawn, trial->seed, &trial->random);
        describe_arrays(actual);
        if (run == 0)
            plan(trial);
        tw_status status = test_problem_try_running(actual, &err);
        if (status != outcome)
            fail_msg("%s", status == TW_OK ? "the run should have failed" : err.message);
        if (status == TW_OK) {
            hashes[run] = hash_elements(actual);
            compare(actual, &expected, drawn->tolerance);
        }
        check_gaps(actual);
    }
    if (hashes[0] != hashes[1] && !(drawn->scatters_fractions && test_gpu()))
        fail_msg("the second run gave other bits than the first");
    test_problem_close(&expected);
}
