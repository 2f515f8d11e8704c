/* From a group and a legal schedule to C source. */
#ifndef TW_CODEGEN_GENERATE_H
#define TW_CODEGEN_GENERATE_H

#include "codegen/schedule.h"

/* Runs tasks first <= t < last. `fresh` is 0 if `scratch` was last used by this function in this
 * same run, so that what it computes only once is still there. */
typedef void tw_function(void *const *buffers, const int64_t *sizes, void *scratch, int64_t first,
                         int64_t last, int64_t fresh);

typedef struct {
    const char *symbol;
    int64_t tasks;
    int threads;
    int buffer_count;
    int *buffers; /* which of the group's each one is; TW_NONE for the partial totals */
    int size_count;
    int64_t *sizes;
} tw_phase;

/* A kernel is one function, or two: the second finishes partial totals. */
typedef struct {
    int phase_count;
    tw_phase phases[2];
    size_t shared_bytes, thread_bytes; /* scratch: the partial totals, then a piece a thread */
} tw_launch;

/* Appends one file that compiles alone, and describes how to call it. Needs a guarded arena. */
void tw_generate(tw_arena *arena, const tw_group *group, const tw_schedule *schedule,
                 const tw_target *target, tw_launch *launch, tw_text *source);

#endif
