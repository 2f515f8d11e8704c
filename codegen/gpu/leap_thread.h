/* The state that the files which implement tw_leap_generate share. */
#ifndef TW_CODEGEN_GPU_LEAP_THREAD_H
#define TW_CODEGEN_GPU_LEAP_THREAD_H

#include "codegen/formula.h"
#include "codegen/gpu/hand.h"
#include "codegen/gpu/leap.h"

typedef struct {
    tw_ir *ir;
    const tw_leap *leap;
    const tw_leap_schedule *schedule;
    tw_leap_shape shape;
    tw_grid grid;
    int shared;                /* the pointer to all the tiles */
    int tiles[TW_LEAP_FIELDS]; /* by field: the one whose tiles hold it now */
    tw_id thread, corner[TW_LEAP_RANK];
    tw_id pass; /* within the launch */
    bool is_inner;
} tw_leaper;

/* A step's formulas, on the parameters. Each node that reads a field has a site at `pointer`, whose
 * base the caller sets. */
typedef struct {
    tw_formulas formulas;
    tw_site *sites, **reads;
    tw_frame frame;
} tw_leap_formulas;

/* leap_thread.c: a function with the leap's parameters. */
tw_leaper tw_leaper_start(tw_arena *arena, const tw_leap *leap, const tw_leap_schedule *schedule,
                          int threads);

tw_leap_formulas tw_leaper_formulas(const tw_leaper *t, const tw_leap_step *step, int pointer);

static inline tw_id tw_leaper_evaluate(const tw_leap_formulas *f, int node)
{
    return tw_formula_evaluate(&f->formulas, &f->frame, node, (tw_bundle){0}).real[0];
}

/* Each plane has a margin before it, and the last has one after it too. */
static inline int64_t tw_leaper_plane(const tw_leaper *t, int plane)
{
    return t->shape.margin + plane * (t->shape.margin + t->shape.points);
}

/* Where a slot of a field's tile lies in shared memory. */
tw_id tw_leaper_locate(const tw_leaper *t, int field, tw_id component, tw_id slot);

tw_id tw_leaper_load(const tw_leaper *t, int pointer, tw_id offset);
void tw_leaper_store(const tw_leaper *t, int pointer, tw_id offset, tw_id value, tw_id guard);
void tw_leaper_barrier(const tw_leaper *t);

/* leap_points.c: a list's points are dealt to the threads in rounds. These are the first of a
 * thread's rounds whose point touches the tile, and the one after the last. */
typedef struct {
    tw_id first, end;
} tw_rounds;

tw_rounds tw_leaper_find_rounds(const tw_leaper *t, const tw_leap_step *step);

/* One pass of a source or a receiver. */
void tw_leaper_visit_points(const tw_leaper *t, const tw_leap_step *step, tw_rounds rounds);

/* The kernel that makes the receivers' records from their taps, and its number of blocks. NULL if
 * there are no receivers. */
tw_ir *tw_leap_records_build(tw_arena *arena, const tw_leap *leap, const tw_leap_schedule *schedule,
                             int64_t *blocks);

#endif
