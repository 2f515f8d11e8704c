/* Runs the leading passes of a loop of stencils as leaps, where that pays. */
#ifndef TW_RUNTIME_GPU_LEAPING_H
#define TW_RUNTIME_GPU_LEAPING_H

#include "runtime/compiled.h"
#include "runtime/places.h"
#include "tuner/gpu/leaps.h"

typedef struct tw_compiled_leap {
    tw_time_loop loop;
    tw_leap leap;
    tw_leap_problem problem;
    tw_leap_schedule schedule; /* with a depth of 0, the loop only waits for tuning to try leaps */
    double gain;               /* estimated */
    double measured;           /* seconds a pass; 0 if it was not timed */
    tw_kernel *kernel;
    bool is_loaded;
} tw_compiled_leap;

static inline bool tw_action_leaps(const tw_action *action)
{
    return action->leap && action->leap->schedule.depth;
}

/* Sets the `leap` of such loops' actions. The kernels must have their schedules. */
void tw_executable_choose_leaps(tw_executable *e, const tw_settings *settings);

tw_status tw_executable_load_leaps(tw_executable *e, tw_error *err);
void tw_executable_destroy_leaps(tw_executable *e);

/* For `explain`: how the loop is tiled, or why it is not. */
void tw_leap_describe(const tw_compiled_leap *compiled, tw_text *text);

/* Times plain passes and leaps of several shapes, on data of its own. Adopts the fastest, and
 * remembers it. */
tw_status tw_leap_tune(tw_executable *e, tw_compiled_leap *compiled, double seconds, tw_error *err);

/* How many of a loop's passes leaps take. */
uint64_t tw_leap_share(const tw_compiled_leap *compiled, uint64_t passes);

typedef struct {
    const tw_executable *executable;
    const tw_compiled_leap *compiled;
    const tw_place_of *places; /* of every storage that the loop uses */
    void *stream;
    tw_pass pass;    /* the first */
    uint64_t passes; /* a share */
} tw_leap_run;

/* Queues all but the checks. Every field ends where it was. Without memory for the second buffers
 * it does nothing, and `*ran` is false. */
tw_status tw_leap_queue(const tw_leap_run *run, bool *ran, tw_error *err);

#endif
