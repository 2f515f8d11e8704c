/* Random specs, shapes, strides and schedules: compiled kernels against the plain evaluator.
 * support/batch.h says how to choose the cases. */
#include <stdio.h>

#include "base/numbers.h"
#include "tests/support/batch.h"
#include "tests/support/trial.h"

static void plan(test_trial *trial)
{
    uint64_t *random = &trial->random;
    const char *targets[TEST_MAX_TARGETS];
    int target_count = test_targets(targets);
    tw_settings settings = test_trial_settings(trial, false);
    settings.target =
        targets[tw_random_below(random, 3) ? tw_random_below(random, target_count) : 0];
    settings.threads = 1 + (int)tw_random_below(random, 5);
    settings.run_time = tw_random_below(random, 4) == 0;
    printf("target %s, %d threads, %s extents\n", settings.target, settings.threads,
           settings.run_time ? "run-time" : "constant");
    test_trial_plan(trial, &settings);
}

static void run(uint64_t seed, int family)
{
    test_trial trial;
    test_trial_open(&trial, seed, family);
    test_trial_run(&trial, plan);
    test_trial_close(&trial);
}

int main(int argc, char **argv)
{
    test_batch batch = {run, test_family_of, TEST_CPU_CASES, .sample = 26};
    return test_batch_main(&batch, argc, argv);
}
