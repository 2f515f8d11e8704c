/* What a group offers a schedule on a target, worked out once: its lanes and its stages. */
#ifndef TW_CODEGEN_ANATOMY_H
#define TW_CODEGEN_ANATOMY_H

#include "codegen/schedule.h"

enum { TW_MAX_LANES = 16 };

/* A formula whose values are used more than once: an operand to pack, or a shifted temporary. */
typedef struct {
    int node;
    tw_axes axes;
    int access; /* the largest read in it, or TW_NONE */
    bool has_halo;
    bool is_turned; /* a read that is used once, and placed only to be laid another way */
    bool is_panel;  /* see codegen/panels.h */
    bool is_index;  /* arithmetic for a boundary rule, which is best left in place */
    int64_t below[TW_MAX_AXES], above[TW_MAX_AXES]; /* how far its uses reach past a box */
} tw_reused;

typedef struct {
    const tw_group *group;
    const tw_target *target;
    int root;          /* the formula of the innermost loop: the term, or failing that the result */
    int lanes;         /* in a full vector */
    bool reads_output; /* or scatters to it */
    bool scatters;
    int leader; /* the access as which a box lies in vectors while its result is computed */
    int write_mask, term_mask; /* see codegen/masks.h */
    int stage_count; /* schedules refer to stages by position, so their order is a stored format */
    tw_reused stages[TW_MAX_STAGES];
} tw_anatomy;

void tw_anatomy_analyse(const tw_group *group, const tw_target *target, tw_anatomy *anatomy);

/* Turns the extents of a consumer's box into those of the region of `stage` that it needs. The
 * region starts stage->below before the box. */
void tw_stage_region(const tw_reused *stage, int64_t *extents);

/* tw_schedule_check, for those who check many schedules. */
tw_status tw_anatomy_check(const tw_anatomy *anatomy, const tw_schedule *schedule, tw_error *err);

#endif
