/* Writes alike what computes alike, so that passes.c can see it and share it. */
#ifndef TW_CODEGEN_PLAN_LIKENESS_H
#define TW_CODEGEN_PLAN_LIKENESS_H

#include "codegen/plan/product.h"
#include "codegen/plan/steps.h"

/* Puts the factors in the order of an earlier product of the same ones, if there is one. */
void tw_likeness_order_factors(tw_steps *steps, const tw_instance *instance, tw_product *product);

/* Likewise for `axes`, those of a node that is about to be stored. Returns the likeness for its
 * storage. */
uint64_t tw_likeness_order_axes(tw_steps *steps, const tw_instance *instance, int node, int *axes);

/* The same kernel, whichever way round each product and each sum of two terms was written. */
tw_step tw_likeness_sort(tw_arena *arena, const tw_steps *steps, const tw_step *step);

#endif
