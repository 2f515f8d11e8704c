/* Where a statement touches storages, relative to its own indices. */
#ifndef TW_CODEGEN_PLAN_REACH_H
#define TW_CODEGEN_PLAN_REACH_H

#include "codegen/instance/interval.h"
#include "codegen/plan/steps.h"

/* A list of points: for the value p of `index`, the integer at offset + stride * p in `storage`. */
typedef struct {
    int storage;
    int64_t offset, stride;
} tw_point_list;

/* A subscript is a value in `by`; plus that of `index`, unless it is NULL; or, if `is_listed`, plus
 * the entry of `list` for that index. If it has no such form, `by` is everything. */
typedef struct {
    const tw_index *index;
    bool is_listed;
    tw_point_list list;
    tw_interval by;
} tw_subscript;

typedef struct {
    int storage;
    const tw_boundary *boundaries; /* or NULL */
    tw_subscript along[TW_MAX_RANK];
} tw_touch;

/* The first touch is the write. The rest are reads, through any temporaries that are not stored. */
typedef struct {
    int count;
    tw_touch *touches;
} tw_reach;

/* The storage that an assignment or a temporary fills, or TW_NONE. */
int tw_reach_output(const tw_steps *steps, const tw_stage *stage);

/* Lists the write, and the reads of storages that are `wanted`. False if there are too many. */
bool tw_reach_find(tw_arena *arena, const tw_steps *steps, const tw_stage *stage,
                   const bool *wanted, tw_reach *reach);

static inline bool tw_subscript_is_known(const tw_subscript *subscript)
{
    return subscript->by.least > INT64_MIN / 8 && subscript->by.most < INT64_MAX / 8;
}

/* Whether two subscripts differ only in `by`. */
bool tw_subscripts_move_together(const tw_subscript *a, const tw_subscript *b);

#endif
