/* The points of a statement, and the ways of writing a value at each. */
#ifndef TW_CODEGEN_INSTANCE_POINTS_H
#define TW_CODEGEN_INSTANCE_POINTS_H

#include "codegen/instance/builder.h"

/* The leading indices are the group's parallel axes. Each of its points loops over the others. */
typedef struct {
    tw_builder *b;
    const tw_scope *scope;
    int mask;
    int loop_count;
    tw_axis_range *loops;
} tw_points;

/* instance.c */

/* There are at most `most` parallel points. `window`, unless NULL, has the positions to take of
 * each constant range. Sets the instance's `is_empty` and `may_fail`. */
tw_points tw_points_enter(tw_builder *b, const tw_stage *stage, const tw_body *body, int64_t most,
                          const tw_interval *window);

/* Narrows the points to those where `condition`, which may be NULL, holds. */
void tw_points_mask(tw_points *points, const tw_expr *condition);
int tw_points_value(const tw_points *points, const tw_expr *expr);

/* Sums `term` over the loops, in the order of the indices. */
int tw_points_loop(const tw_points *points, int term);

/* An assignment whose points are known, and whose way of writing is not yet chosen. */
typedef struct {
    tw_points points;
    const tw_stage *stage;
    const tw_home *output;
    int rank;
    const tw_form **subscripts;
    tw_axes colliding; /* two points that differ only along these may write one element */
} tw_writing;

tw_writing tw_writing_start(tw_arena *arena, const tw_homes *homes, const tw_stage *stage,
                            const tw_home *output, const tw_interval *window, tw_instance *instance,
                            tw_error *err);

/* If the output is a strided box, finishes the instance so. */
bool tw_writing_fill(tw_writing *writing);

/* What the output holds afterwards, at the writing's points. */
int tw_writing_value(tw_writing *writing);

/* written_out.c: the same, with a formula for each component. */
int tw_write_out_components(const tw_writing *writing);

/* faces.c: adds the kernels of a box that is filled. */
tw_status tw_writing_add(const tw_writing *writing, tw_steps *steps);

/* Copies the target, and returns homes in which it is read from the copy. */
const tw_homes *tw_writing_copy_target(const tw_writing *writing, tw_steps *steps);

/* scatter.c: any other output, with the kernel that finds its faults. */
tw_status tw_writing_scatter(tw_writing *writing, tw_steps *steps);

/* Makes access 0 and the result of a group that scatters. */
void tw_points_scatter(const tw_points *points, int value, int offset, int truth, bool adds);

/* statement.c: adds the kernel that finds the faults of evaluating `values` at a stage's points. */
tw_status tw_faults_add(tw_arena *arena, const tw_homes *homes, const tw_stage *stage,
                        const tw_expr *const *values, int count, tw_steps *steps, tw_error *err);

#endif
