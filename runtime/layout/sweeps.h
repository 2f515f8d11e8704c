/* Which tensors a program's loops go over again and again, and how often. */
#ifndef TW_RUNTIME_LAYOUT_SWEEPS_H
#define TW_RUNTIME_LAYOUT_SWEEPS_H

#include "expr/program.h"

typedef struct {
    bool *is_swept; /* by tensor id */
    int loop_count;
    const tw_index **counters; /* of the outermost loops that sweep something */
} tw_sweeps;

/* An access counts if it is in a loop, and no counter or data picks its elements. */
tw_sweeps tw_sweeps_find(tw_arena *arena, const tw_program *program);

/* The most passes of any of the loops, or -1 if the host knows none. `scalars` is by tensor id,
 * with NULL for those that are not known. */
int64_t tw_sweeps_count(const tw_sweeps *sweeps, const void *const *scalars);

#endif
