/* A group whose components each have a formula of their own. Their axes are parallel ones, and the
 * result is a tree of choices by position, so every schedule is right; but only a box that holds
 * whole sites computes just once what their components share. */
#ifndef TW_CODEGEN_COMPONENTS_H
#define TW_CODEGEN_COMPONENTS_H

#include "codegen/formula.h"
#include "codegen/graph.h"

/* As the `which` of a choice: its test is that a position equals a constant. */
enum { TW_COMPONENT = 1, TW_JOINT = 2 /* among the terms of joined reductions */ };

/* The node that gives values[k] at combination k of `axes`, in which the last is the fastest. */
int tw_components_join(tw_graph *graph, const int *axes, int count, const int *values, int which);

/* The axes that the result chooses by. */
tw_axes tw_group_components(const tw_group *group);

/* The axis that numbers joined reductions, or none. Their terms share what is equal only within a
 * box that holds all of it, and choosing among them is free only if no vector runs along it. */
tw_axes tw_group_joint(const tw_group *group);

static inline bool tw_node_is_joint(const tw_node *node)
{
    return node->kind == TW_NODE_APPLY && node->op == TW_OP_IF && node->which == TW_JOINT;
}

/* For each vector of a frame, whether such a choice gives its first operand. False if that is not
 * known, or differs between lanes. */
bool tw_joint_decide(const tw_group *group, const tw_frame *frame, const tw_node *choice,
                     bool *is_first);

/* Makes a box hold whole sites: `sites` of them, or as near as the extents allow, along the
 * output's fastest axes. Leaves it alone if the group has no components. */
void tw_components_fit_box(const tw_group *group, int sites, int64_t *box);

/* Lists the axes of sites, the output's fastest first. Of those that a box holds whole, as it does
 * the sub-lattices of a layout, only the last is listed: it stands for the row. */
int tw_components_list_sites(const tw_group *group, const int64_t *box, int *axes);

/* Has a large group's loads each prefetch what they will take a little later in the output's order.
 */
void tw_components_look_ahead(tw_ir *ir, const tw_group *group, const int64_t *box);

/* By node, the real products that so many components add that they are best made once, apart from
 * any multiply-add: a processor may have adders that would otherwise be idle. */
const bool *tw_components_common_products(tw_arena *arena, const tw_group *group);

/* tw_ir_interleave, for those of the bundles that have values. */
void tw_bundles_interleave(tw_ir *ir, const tw_bundle *bundles, int count, int vector_count);

/* Evaluates a node over a frame. */
typedef tw_bundle tw_evaluator(void *context, const tw_frame *frame, int node);

/* Evaluates the result, one component at a time over the frame's sites. Gives no values if it is
 * not a choice of components, or if which of them the frame holds is known only at run time. */
tw_bundle tw_components_evaluate(const tw_group *group, const tw_frame *frame,
                                 tw_evaluator *evaluate, void *context);

#endif
