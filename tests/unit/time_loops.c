/* Drawn time loops, whose copies become swaps and whose passes are tiled, against the evaluator.
 * The same run on a GPU. support/batch.h says how to choose the cases. */
#include <string.h>

#include "base/numbers.h"
#include "tests/support/batch.h"
#include "tests/support/draw_loops.h"
#include "tests/support/gpu.h"
#include "tests/support/trial.h"

#ifdef TEST_ON_GPU
enum { CASES = 2 };
#else
enum { CASES = 8 };
#endif

static void plan(test_trial *trial)
{
    tw_settings settings = test_trial_settings(trial, test_gpu() != NULL);
    settings.seed |= tw_random_below(&trial->random, 8) != 0; /* which tiles even small grids */
    settings.threads = 1 + (int)tw_random_below(&trial->random, 5);
    test_trial_plan(trial, &settings);
}

/* Only fields that lie alike can swap, so most cases give them the same strides. */
static void draw_strides(test_trial *trial)
{
    test_problem *problem = &trial->problem;
    const test_array *model = NULL;
    for (int id = 0; id < problem->count; id++) {
        test_array *array = &problem->arrays[id];
        bool is_field = strchr("ABC", problem->program->tensors[id]->name[0]);
        test_array_draw_strides(array, false, &trial->random);
        if (is_field && model && tw_random_below(&trial->random, 8))
            memcpy(array->strides, model->strides, sizeof array->strides);
        model = is_field ? array : model;
    }
}

static void run(uint64_t seed, int family)
{
    (void)family;
#ifdef TEST_ON_GPU
    test_gpu_use();
#endif
    test_trial trial = {.seed = seed, .random = ~seed, .drawn = test_draw_time_loop(seed)};
    test_problem_open(&trial.problem, tw_text_string(&trial.drawn.spec));
    draw_strides(&trial);
    test_trial_run(&trial, plan);
    test_trial_close(&trial);
}

/* Every case is reported under this family's name. */
static int family_of(uint64_t seed)
{
    (void)seed;
    int family = 0;
    while (strcmp(test_family_name(family), "stencils") != 0)
        family++;
    return family;
}

int main(int argc, char **argv)
{
    return test_batch_main(&(test_batch){run, family_of, .cases = CASES}, argc, argv);
}
