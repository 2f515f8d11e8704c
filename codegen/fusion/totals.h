/* The parts that wrap.c puts in loops, and the totals that gather those it cannot write at once. */
#ifndef TW_CODEGEN_FUSION_TOTALS_H
#define TW_CODEGEN_FUSION_TOTALS_H

#include "codegen/fusion/tiled.h"

typedef struct {
    const tw_consumer *consumer;
    const tw_expr *reduction; /* or NULL */
    const tw_tensor *total;   /* or NULL */
    bool by_pass;             /* the total's first axis numbers the passes that run at once */
    int64_t passes;
} tw_part;

typedef struct {
    tw_tiled *tiled;
    tw_maker *maker;
    int loop_count, axes[TW_MAX_LOOPS];
    int dealt; /* the outermost loops, whose passes may run at once */
    tw_piece open[TW_MAX_LOOPS];
    int part_count, body_count;
    tw_part parts[TW_MAX_PARTS];
} tw_wrapper;

/* Of the index that a loop stands for. */
const char *tw_wrapper_name(const tw_wrapper *w, int loop);

/* That index in a consumer's own domain, or NULL. */
const tw_index *tw_wrapper_target_index(const tw_wrapper *w, const tw_consumer *consumer, int loop);

/* Likewise, or else among those that the part reduces. */
const tw_index *tw_wrapper_part_index(const tw_wrapper *w, const tw_part *p, int loop);

/* Whether the loop takes whole blocks; see tw_range_mask. */
bool tw_wrapper_is_masked(const tw_wrapper *w, int loop);

/* The value that a reduction starts from. */
const tw_expr *tw_total_identity(tw_maker *m, const tw_expr *reduction, tw_type type);

/* Gives a part its total, and clears that before the loops. False if it cannot have one. */
bool tw_total_make(tw_wrapper *w, tw_part *p);

/* The part's value after the loops, at the element that the context names. */
const tw_expr *tw_total_read(tw_maker *m, const tw_part *p, tw_context context);

/* Joins the value of `stage`, in the innermost loop, to the total. */
void tw_total_add(tw_wrapper *w, const tw_part *p, tw_stage stage, tw_context context);

#endif
