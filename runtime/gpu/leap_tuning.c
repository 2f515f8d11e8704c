/* Times a loop's leaps, and its plain passes, in the process itself. */
#include <math.h>

#include "base/numbers.h"
#include "runtime/gpu/leaping.h"
#include "runtime/time_loops.h"

enum { MOST_REPEATS = 8 };

static const double ENOUGH_SECONDS = 0.02;

typedef struct {
    tw_executable *executable;
    const tw_rehearsal *rehearsal;
    tw_timer *timer;
    tw_compiled_leap candidate;
} trial;

/* Swaps are left out, since the memory that they exchange lies alike. */
static tw_status queue_plain_pass(const trial *t, tw_error *err)
{
    const tw_time_loop *loop = &t->candidate.loop;
    for (int s = loop->first; s < loop->first + loop->count; s++) {
        const tw_step *step = &t->executable->plan.steps[s];
        if (!loop->steps[s - loop->first].is_tiled)
            continue;
        void *buffers[step->group.buffer_count];
        for (int b = 0; b < step->group.buffer_count; b++)
            buffers[b] = t->rehearsal->places[step->storages[b]].now;
        tw_step_move_buffers(step, t->rehearsal->pass, buffers);
        TW_TRY(tw_executable_queue(t->executable, &t->executable->actions[s], buffers,
                                   t->rehearsal->scratch, NULL, err));
    }
    return TW_OK;
}

/* Two launches, or two plain passes. */
static tw_status queue_pair(const trial *t, bool *ran, tw_error *err)
{
    const tw_compiled_leap *c = &t->candidate;
    if (!c->schedule.depth) {
        TW_TRY(queue_plain_pass(t, err));
        return queue_plain_pass(t, err);
    }
    tw_leap_run run = {t->executable,        c,
                       t->rehearsal->places, NULL,
                       *t->rehearsal->pass,  2 * (uint64_t)c->schedule.depth};
    if (t->executable->plan.steps[c->loop.first - 1].statement->downwards)
        run.pass.value += (int64_t)run.passes - 1;
    return tw_leap_queue(&run, ran, err);
}

/* The seconds of one of the pair. The first run also takes memory from the driver. */
static tw_status time_pair(const trial *t, double *least, tw_error *err)
{
    double start = tw_clock_seconds(), seconds;
    bool ran = true;
    *least = INFINITY;
    for (int k = 0; k < MOST_REPEATS && (k < 2 || tw_clock_seconds() - start < ENOUGH_SECONDS);
         k++) {
        TW_TRY(tw_timer_start(t->timer, NULL, err));
        TW_TRY(queue_pair(t, &ran, err));
        TW_TRY(tw_timer_stop(t->timer, NULL, &seconds, err));
        *least = ran ? fmin(*least, seconds / 2) : *least;
    }
    return TW_OK;
}

static tw_status time_leap(void *context, const void *schedule, double *seconds, tw_error *err)
{
    trial *t = context;
    tw_compiled_leap *c = &t->candidate;
    tw_executable *e = t->executable;
    double launch = INFINITY;
    tw_status status = TW_OK;
    c->schedule = *(const tw_leap_schedule *)schedule;
    c->kernel = NULL;
    if (tw_leap_share(c, (uint64_t)c->problem.passes) &&
        tw_kernel_leap(&c->leap, &c->schedule, &e->target, &c->kernel, NULL) == TW_OK &&
        tw_kernel_load(c->kernel, e->device, NULL) == TW_OK)
        status = time_pair(t, &launch, err);
    tw_kernel_destroy(c->kernel);
    *seconds = tw_leap_pass_seconds(&c->problem, c->schedule.depth, launch);
    return status;
}

static bool move_leap(void *context, int k, void *schedule)
{
    return tw_leap_move(&((trial *)context)->candidate.problem, k, schedule);
}

/* Gives a depth of 0 if plain passes are the fastest. */
static tw_status search(trial *t, double deadline, tw_leap_schedule *best, double *seconds,
                        tw_error *err)
{
    tw_leap_problem *problem = &t->candidate.problem;
    double leaping = INFINITY;
    t->candidate.schedule.depth = 0;
    TW_TRY(time_pair(t, &problem->seconds, err));
    if (best->depth || tw_leap_choose(problem, 0, best) > 0)
        TW_TRY(tw_climb(&(tw_climber){t, sizeof *best, move_leap, time_leap}, deadline, best,
                        &leaping, err));
    *seconds = fmin(leaping, problem->seconds);
    best->depth = leaping < problem->seconds ? best->depth : 0;
    return TW_OK;
}

static tw_status adopt(tw_executable *e, tw_compiled_leap *c, const tw_leap_schedule *best,
                       double seconds, tw_error *err)
{
    tw_kernel_destroy(c->kernel);
    c->kernel = NULL;
    c->is_loaded = false;
    c->schedule = *best;
    c->measured = seconds;
    tw_status status = tw_executable_load_leaps(e, err);
    if (status != TW_OK) {
        c->schedule.depth = 0;
        return status;
    }
    tw_text line = {0};
    tw_leap_schedule_print(&c->leap, best, &line);
    return tw_time_loop_remember(e, &c->loop, 1, &line, seconds, err);
}

/* A launch moves the counter on by itself, which is safe only as far as the loop is known to. */
static bool can_rehearse(const tw_executable *e, const tw_compiled_leap *c)
{
    bool follows = c->leap.call.move_count || e->actions[c->loop.first - 1].cell != TW_NONE;
    return !follows || (!e->is_work_guessed && tw_time_loop_passes(e, &c->loop) >= 1);
}

tw_status tw_leap_tune(tw_executable *e, tw_compiled_leap *c, double seconds, tw_error *err)
{
    double deadline = tw_clock_seconds() + seconds, measured = 0;
    tw_leap_schedule best = c->schedule;
    tw_rehearsal rehearsal;
    trial t = {e, &rehearsal, .candidate = *c};
    if (!can_rehearse(e, c))
        return TW_OK;
    TW_TRY(tw_rehearsal_open(e, &c->loop, e->workspace_bytes - e->stored_bytes, &rehearsal, err));
    tw_status status = tw_timer_create(e->device, &t.timer, err);
    if (status == TW_OK)
        status = search(&t, deadline, &best, &measured, err);
    tw_timer_destroy(t.timer);
    tw_rehearsal_close(&rehearsal);
    return status == TW_OK ? adopt(e, c, &best, measured, err) : status;
}
