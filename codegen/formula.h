/* Evaluates a group's formulas over a frame. */
#ifndef TW_CODEGEN_FORMULA_H
#define TW_CODEGEN_FORMULA_H

#include "codegen/frame.h"
#include "codegen/ir/arithmetic.h"

typedef struct {
    tw_ir *ir;
    const tw_group *group;
    const tw_id *extents;         /* by axis */
    const tw_site *sites;         /* by access */
    const tw_site *const *staged; /* by node: where it has been computed, or NULL; may be NULL */
} tw_formulas;

/* `total` is the value of TW_NODE_TOTAL, if the formula has it. */
tw_bundle tw_formula_evaluate(const tw_formulas *formulas, const tw_frame *frame, int node,
                              tw_bundle total);

/* Variables that hold the running totals of a frame, starting at the reducer's identity. */
tw_bundle tw_totals_declare(tw_ir *ir, tw_op reducer, tw_type type, int count);
tw_bundle tw_totals_get(tw_ir *ir, tw_bundle variables, int count);
void tw_totals_set(tw_ir *ir, tw_bundle variables, tw_bundle values, int count);

/* Combines `values` into the variables. */
void tw_totals_join(tw_ir *ir, tw_op reducer, tw_type type, tw_bundle variables, tw_bundle values,
                    int count);

/* Vector `v` of a bundle. Putting the first makes a bundle of `count`. */
tw_number tw_bundle_at(tw_bundle bundle, int v);
void tw_bundle_put(tw_ir *ir, tw_bundle *bundle, int count, int v, tw_number number);

tw_number tw_number_constant(tw_ir *ir, tw_value value, bool with_imag);

/* Casts values to `type`. */
tw_bundle tw_bundle_convert(tw_ir *ir, tw_bundle values, int count, tw_type type);

/* Combines `node` into the variables, one for each vector of `frame`. If `kept` is not NULL, the
 * lanes in kept[v] are left as they are. */
void tw_formula_accumulate(const tw_formulas *formulas, const tw_frame *frame, tw_op reducer,
                           int node, tw_bundle variables, const uint32_t *kept);

static inline tw_bundle tw_bundle_create(tw_ir *ir, int count, bool has_imag)
{
    return (tw_bundle){TW_NEW(ir->arena, tw_id, count),
                       has_imag ? TW_NEW(ir->arena, tw_id, count) : NULL};
}

#endif
