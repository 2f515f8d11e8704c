/* The quick differential runs are only worth as much as what their cases reach. */
#include <string.h>

#include "base/numbers.h"
#include "tests/support/trial.h"

static const char *const marks[] = {"tw_mma<",      "tw_copy<",   "tw_wait<1>",      "tw_finish(",
                                    "tw_exchange(", "tw_load<2>", "tw_store_shared<"};

static void count_marks(const tw_executable *executable, int *counts)
{
    for (int k = 0; k < tw_executable_kernel_count(executable); k++) {
        tw_text source = {0};
        tw_error err;
        test_require(tw_executable_source(executable, k, &source, &err), &err);
        const char *past_preludes = strstr(tw_text_string(&source), "\nTW_KERNEL(");
        assert_non_null(past_preludes);
        for (int m = 0; m < TW_COUNT(marks); m++)
            counts[m] += strstr(past_preludes, marks[m]) != NULL;
        tw_text_release(&source);
    }
}

static bool are_enough(const int *counts)
{
    for (int m = 0; m < TW_COUNT(marks); m++)
        if (counts[m] < 2)
            return false;
    return true;
}

static void quick_cases_use_each_technique(void **state)
{
    (void)state;
    int counts[TW_COUNT(marks)] = {0};
    for (uint64_t seed = 1; seed <= TEST_GPU_CASES && !are_enough(counts); seed++) {
        test_trial trial;
        tw_error err;
        test_trial_open(&trial, seed, test_gpu_family_of(seed));
        tw_settings settings = test_trial_settings(&trial, true);
        settings.target = "sm_90";
        test_require(test_problem_plan(&trial.problem, &settings, &err), &err);
        count_marks(trial.problem.executable, counts);
        test_trial_close(&trial);
    }
    for (int m = 0; m < TW_COUNT(marks); m++)
        print_message("%d kernels have %s\n", counts[m], marks[m]);
    assert_true(are_enough(counts));
}

static void quick_cases_use_each_construct(void **state)
{
    (void)state;
    static const char *const words[] = {
        "periodic", "mirror",  "odd",       "clamp",      "constant(", "boundary(", " temp",
        " for ",    " where ", "prod[",     "min[",       "argmin",    "argmax",    "logsumexp",
        "emit ",    "call ",   "repeat:",   "if:",        "else:",     "while:",    "until:",
        "blend(",   " // ",    "popcount(", "] <= c < T", "- 2, 0)"};
    tw_text all = {0};
    for (uint64_t seed = 1; seed <= TEST_CPU_CASES; seed++) {
        test_drawn drawn = test_draw(seed, test_family_of(seed));
        tw_text_add(&all, strstr(tw_text_string(&drawn.spec), "tensors:"));
        tw_text_release(&drawn.spec);
    }
    int missing = 0;
    for (int w = 0; w < TW_COUNT(words); w++)
        if (!strstr(tw_text_string(&all), words[w]) && ++missing)
            print_message("no case has '%s'\n", words[w]);
    tw_text_release(&all);
    assert_int_equal(missing, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(quick_cases_use_each_technique),
                                       cmocka_unit_test(quick_cases_use_each_construct)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
