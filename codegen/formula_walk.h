/* The state of one walk over a formula, which formula.c and formula_sums.c share. */
#ifndef TW_CODEGEN_FORMULA_WALK_H
#define TW_CODEGEN_FORMULA_WALK_H

#include "codegen/scalars.h"

/* The frame at one origin, with the nodes evaluated there so far. */
typedef struct tw_spot {
    tw_frame frame;
    tw_bundle *values;
    struct tw_spot *next;
    tw_scalars scalars; /* started when first needed */
} tw_spot;

typedef struct {
    const tw_formulas *formulas;
    tw_ir *ir;
    tw_bundle total;
    tw_spot *places;
    tw_bundle *hoisted;    /* by node: a reduction that the loops in hand do not change; or NULL */
    tw_bundle written;     /* the variables of TW_NODE_WRITTEN, if it is used */
    const bool *is_common; /* see tw_components_common_products; or NULL */
    bool in_step;

    /* Within the loops of codegen/ragged.c: */
    tw_bundle *given; /* by node: what they put in its place; or NULL */
    bool is_ragged, is_abreast;
    tw_axes swept; /* the positions along these mean nothing, but in the lanes that are */
    tw_id active;
} tw_walk;

tw_spot *tw_walk_spot(tw_walk *w, const tw_frame *frame);
tw_bundle tw_walk_evaluate(tw_walk *w, tw_spot *at, int n);

/* `left` op node `n`; a product that is added or subtracted is fused. */
tw_bundle tw_walk_combine(tw_walk *w, tw_spot *at, tw_op op, tw_bundle left, int n, bool is_term);

/* Combines node `n` into the variables. */
void tw_walk_accumulate(tw_walk *w, tw_spot *at, tw_op reducer, int n, tw_bundle variables);

/* By node, the reductions within `node` that its loops do not change. */
tw_bundle *tw_walk_hoist(tw_walk *w, tw_spot *at, const tw_node *node);

tw_bundle tw_walk_reduce(tw_walk *w, tw_spot *at, const tw_node *node);

#endif
