/* The first run of a kernel is the one that is checked. What follows depends on its time: nothing
 * for a clear loser, many batches of calls for a tiny kernel, a sample of the tasks for a long one.
 */
#include "runtime/worker/measure.h"

#include <math.h>

#include "base/numbers.h"
#include "runtime/threads.h"

/* All in seconds. */
static const double LONG_RUN = 0.15, SAMPLE_RUN = 0.06; /* a longer kernel is cut down to this */
static const double AFFORDABLE_RUN = 1;                 /* a new best is run whole up to this */
static const double BATCH = 2e-4;                       /* hides the cost of reading the clock */
static const double PATIENCE = 0.025;                   /* for the repeats of a contender */
static const double COLD_START = 2e-3;                  /* what a first run may add */

static const double CLEARLY_SLOWER = 1.3;

typedef struct {
    tw_rig *rig;
    const tw_kernel *kernel;
    double share; /* of the tasks; 1 for all */
    double best;
    int checked;     /* elements */
    double last_run; /* how long one call took, whatever its share */
} trial;

/* The time of a whole run, judging by `calls` in a row. */
static double time_calls(trial *t, int64_t calls)
{
    const tw_data *data = &t->rig->data;
    double share = 1, began = tw_clock_seconds();
    for (int64_t i = 0; i < calls; i++) {
        if (t->share < 1)
            share = tw_kernel_sample(t->kernel, data->buffers, data->scratch.start, t->share);
        else
            tw_kernel_run(t->kernel, data->buffers, data->scratch.start);
    }
    t->last_run = fmax(tw_clock_seconds() - began, 1e-9) / (double)calls;
    return t->last_run / share;
}

static tw_status run_checked(trial *t, double *seconds, tw_error *err)
{
    t->checked = tw_checker_arm(t->rig->checker, t->kernel, t->share);
    tw_threads_wake(tw_threads_default());
    *seconds = time_calls(t, 1);
    return tw_checker_verify(t->rig->checker, err);
}

/* The least of some more runs: noise only ever adds. */
static double repeat(trial *t, double seconds)
{
    enum { SETTLED = 3, MAX_ROUNDS = 40 };
    if (t->last_run > LONG_RUN ||
        (t->last_run > COLD_START && seconds > CLEARLY_SLOWER * (t->best + COLD_START)))
        return seconds;
    tw_threads_wake(tw_threads_default());
    double began = tw_clock_seconds();
    for (int round = 1; round <= MAX_ROUNDS; round++) {
        seconds = fmin(seconds, time_calls(t, (int64_t)ceil(BATCH / t->last_run)));
        double spent = tw_clock_seconds() - began;
        bool settled = round >= SETTLED || spent > PATIENCE;
        if (settled && (spent > PATIENCE || seconds > CLEARLY_SLOWER * t->best))
            break;
    }
    return seconds;
}

/* Until something has been timed: what a good kernel on an ordinary machine would take. */
static double guess_seconds(const tw_group *group)
{
    double read, written;
    tw_group_bytes(group, &read, &written);
    return fmax(tw_group_flops(group) / (1e11 * tw_threads_default()), (read + written) / 5e10);
}

tw_status tw_rig_measure(tw_rig *rig, const tw_kernel *kernel, double best, double *seconds,
                         tw_error *err)
{
    TW_TRY(tw_data_reserve(&rig->data, tw_kernel_scratch_bytes(kernel), err));
    double expected = isfinite(best) ? best : guess_seconds(&rig->group);
    bool sampled = expected > LONG_RUN && tw_checker_takes_samples(rig->checker);
    trial t = {
        .rig = rig, .kernel = kernel, .share = sampled ? SAMPLE_RUN / expected : 1, .best = best};
    TW_TRY(run_checked(&t, seconds, err));
    bool was_whole = t.last_run >= *seconds && t.checked > 0;
    *seconds = repeat(&t, *seconds);

    /* A sample only screens: a would-be winner runs whole if that is affordable, and any contender
     * does if its sample completed no element to check. */
    bool confirm =
        t.checked ? *seconds < fmin(best, AFFORDABLE_RUN) : *seconds < CLEARLY_SLOWER * best;
    if (was_whole || !confirm)
        return TW_OK;
    t.share = 1;
    return run_checked(&t, seconds, err);
}
