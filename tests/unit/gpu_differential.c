/* The differential test on a GPU, emulated or real. support/batch.h says how to choose the cases.
 */
#include <stdio.h>
#include <stdlib.h>

#include "base/numbers.h"
#include "tests/support/batch.h"
#include "tests/support/gpu.h"
#include "tests/support/trial.h"

/* Only a public plan takes host arrays, and only an executable takes random schedules. */
static void plan(test_trial *trial)
{
    test_problem *problem = &trial->problem;
    tw_settings settings = test_trial_settings(trial, true);
    if (settings.seed || settings.without || test_trial_has_lists(trial)) {
        test_trial_plan(trial, &settings);
        return;
    }
    uint64_t choices[] = {0, UINT64_MAX, tw_random_next(&trial->random)};
    problem->on_host = choices[tw_random_below(&trial->random, TW_COUNT(choices))];
    printf("a public plan; on the host:");
    for (int id = 0; id < problem->count; id++)
        if (problem->on_host >> id & 1)
            printf(" %s", problem->program->tensors[id]->name);
    printf("\n");
    test_gpu_plan(problem);
}

static void run(uint64_t seed, int family)
{
    static const char *const architectures[] = {"90", "80", "90", "75", "90", "80", "90"};
    setenv("TILEWRIGHT_EMULATOR_ARCHITECTURE", architectures[seed % TW_COUNT(architectures)], 0);
    test_gpu_use();
    test_trial trial;
    test_trial_open(&trial, seed, family);
    test_trial_run(&trial, plan);
    test_trial_close(&trial);
}

/* A real context is slow to start, and an emulated one keeps its first architecture. */
int main(int argc, char **argv)
{
    test_batch batch = {run, test_gpu_family_of, TEST_GPU_CASES,
                        .reuses_workers = !test_gpu_is_emulated(), .sample = 38};
    return test_batch_main(&batch, argc, argv);
}
