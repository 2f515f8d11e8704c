/* Contraction order on a statement's graph. */
#ifndef TW_CODEGEN_PLAN_ORDER_H
#define TW_CODEGEN_PLAN_ORDER_H

#include "codegen/plan/product.h"
#include "codegen/plan/steps.h"

/* Rewrites each sum of three or more factors as pairwise contractions, where that is faster, and
 * appends the kernels that store the intermediates. Returns false if it has appended all the
 * instance's kernels, in loops over slices. */
bool tw_order_contractions(tw_arena *arena, tw_steps *steps, tw_instance *instance);

/* The estimated time of a product in its best order, in multiply-adds. */
double tw_order_cost(const tw_graph *graph, const tw_product *product);

#endif
