/* The state of a processor's nest, and the work of one of its boxes. */
#ifndef TW_CODEGEN_CPU_BOX_H
#define TW_CODEGEN_CPU_BOX_H

#include "codegen/cpu/join.h"
#include "codegen/cpu/prefetch.h"
#include "codegen/formula.h"
#include "codegen/loops.h"

typedef struct {
    tw_ir *ir;
    const tw_tiling *tiling;
    const tw_group *group;
    const tw_schedule *schedule;
    tw_formulas plain, staged; /* the second reads stages from scratch */
    tw_id extents[TW_MAX_AXES];
    tw_site *sites;
    tw_site stages[TW_MAX_STAGES], buffer;
    size_t scratch_bytes;
    tw_order parallel, reduced;
    tw_grid grid;
    tw_prefetcher prefetcher;
    tw_joiner joiner;
    int64_t pieces[TW_MAX_AXES]; /* of a sum, between ticks */
    const tw_tile *tile, *next;  /* the inner tile in hand, and the one after it */
    tw_id is_first_pass;
} tw_nest;

/* Lays a box along vectors, and notes where it must lie if it is partial. */
void tw_box_arrange(const tw_nest *nest, tw_frame *frame);

/* A tw_box_body whose context is the nest: the box's sum, its result and its stores. */
void tw_box_run(void *context, const tw_frame *box, bool is_typical);

/* Opens a block that is skipped if nothing is written in a tile, or in a box of it. */
bool tw_box_skip_unwritten(tw_nest *nest, const tw_tile *tile, const tw_frame *box);

#endif
