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
enum { CASES = 12 };
#endif

static void plan(test_trial *trial)
{
    tw_settings settings = test_trial_settings(trial, test_gpu() != NULL);
    settings.seed |= tw_random_below(&trial->random, 8) != 0; /* which tiles even small grids */
    settings.threads = 1 + (int)tw_random_below(&trial->random, 5);
    test_trial_plan(trial, &settings);
}

/* Steps of 0 broadcast an axis, and equal steps slide a window. */
static void draw_colliding_strides(test_array *array, uint64_t *random)
{
    for (int axis = 0; axis < array->rank; axis++)
        array->strides[axis] = axis == array->rank - 1 || tw_random_below(random, 2);
}

static bool have_one_shape(const test_array *a, const test_array *b)
{
    return a->rank == b->rank &&
           memcmp(a->extents, b->extents, sizeof *a->extents * (size_t)a->rank) == 0;
}

/* Only tensors that lie alike and without gaps can swap, so most cases have them so. */
static void draw_strides(test_trial *trial)
{
    test_problem *problem = &trial->problem;
    uint64_t *random = &trial->random;
    bool stays_row_major = tw_random_below(random, 3) == 0;
    for (int id = 0; id < problem->count; id++) {
        test_array *array = &problem->arrays[id], *model = problem->arrays;
        while (!have_one_shape(model, array))
            model++;
        if (problem->program->tensors[id]->name[0] == 'D' && tw_random_below(random, 3))
            draw_colliding_strides(array, random);
        else if (model < array && tw_random_below(random, 12))
            memcpy(array->strides, model->strides, sizeof array->strides);
        else if (!stays_row_major)
            test_array_draw_strides(array, false, random);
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

int main(int argc, char **argv)
{
    return test_batch_main(&(test_batch){run, .cases = CASES}, argc, argv);
}
