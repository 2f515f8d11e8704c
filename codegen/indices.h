/* Gathers whose offsets are only arithmetic on positions and loop counters, as those of boundary
 * rules are. Such a gather is *regular*: away from a few places it is a strided read. */
#ifndef TW_CODEGEN_INDICES_H
#define TW_CODEGEN_INDICES_H

#include "codegen/group.h"

/* Sets marks[n] for each regular gather, and for each choice whose condition is such arithmetic.
 * Returns whether there is a regular gather. */
bool tw_indices_mark(const tw_group *group, bool *marks);

/* A copy of the group for a processor's nest and its model, in which those nodes are marked, and
 * each regular gather has a nominal access: the strided read that it mostly is. Nominal accesses
 * come after the real ones, and may leave their buffers. The group itself if it has no such gather.
 */
const tw_group *tw_indices_annotate(tw_arena *arena, const tw_group *group);

/* The nominal access of a node of such a copy, or 0. */
static inline int tw_node_nominal(const tw_node *node)
{
    return node->kind == TW_NODE_GATHER ? (int)node->constant.integer : 0;
}

/* The access that a node reads, nominal or not; 0 also if it reads none. */
static inline int tw_node_read(const tw_node *node)
{
    return node->kind == TW_NODE_READ ? node->which : tw_node_nominal(node);
}

/* Whether it uses a temporary at a shifted place. */
bool tw_group_shifts(const tw_group *group);

static inline bool tw_node_chooses_by_index(const tw_node *node)
{
    return node->kind == TW_NODE_APPLY && node->op == TW_OP_IF && node->constant.integer;
}

#endif
