/* Runs the leading passes of a loop of stencils as leaps, where the model says that it pays. */
#ifndef TW_RUNTIME_GPU_LEAPING_H
#define TW_RUNTIME_GPU_LEAPING_H

#include "codegen/gpu/leap.h"
#include "runtime/compiled.h"

typedef struct tw_compiled_leap {
    tw_leap leap;
    tw_leap_schedule schedule;
    tw_kernel *kernel;
    bool is_loaded;
} tw_compiled_leap;

/* Sets the `leap` of such loops' actions. The kernels must have their schedules. */
void tw_executable_choose_leaps(tw_executable *e, const tw_view *views,
                                const tw_settings *settings);

tw_status tw_executable_load_leaps(tw_executable *e, tw_error *err);
void tw_executable_destroy_leaps(tw_executable *e);

typedef void *tw_locator(const void *context, int storage);

/* Queues as many passes as it can, and takes them off `high`: no step of a leap knows its counter.
 * Every field ends where it was. */
tw_status tw_leap_queue(const tw_executable *e, const tw_compiled_leap *compiled,
                        tw_locator *locate, const void *context, void *stream, int64_t low,
                        int64_t *high, tw_error *err);

#endif
