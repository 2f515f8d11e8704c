/* Drawn loops of copies and assignments in any order, against the evaluator. They try the choice of
 * swaps, and so take the model's kernels, which many cases share. support/batch.h says how to
 * choose the cases. */
#include "tests/support/batch.h"
#include "tests/support/draw_loops.h"
#include "tests/support/trial.h"

enum { CASES = 600 };

static void plan(test_trial *trial)
{
    test_trial_plan(trial, &(tw_settings){.untuned = true, .threads = 1});
}

static void run(uint64_t seed, int family)
{
    (void)family;
    test_trial trial = {.seed = seed, .random = ~seed, .drawn = test_draw_jumbled_loop(seed)};
    test_problem_open(&trial.problem, tw_text_string(&trial.drawn.spec));
    test_trial_run(&trial, plan);
    test_trial_close(&trial);
}

int main(int argc, char **argv)
{
    return test_batch_main(&(test_batch){run, .cases = CASES, .reuses_workers = true}, argc, argv);
}
