/* Finds the operands of long inner reductions. */
#include "codegen/panels.h"

#include <string.h>

#include "codegen/graph.h"
#include "codegen/indices.h"

void tw_panels_find(const tw_group *g, int root, bool *is_panel)
{
    tw_axes tiled = g->parallel | g->reduced, around[root + 1];
    memset(around, 0, sizeof around);
    memset(is_panel, 0, sizeof *is_panel * (size_t)(root + 1));
    around[root] = tw_group_shifts(g) ? 0 : tiled;
    for (int n = root; n >= 0; n--) {
        const tw_node *node = &g->nodes[n];
        is_panel[n] = node->kind == TW_NODE_READ && (node->uses & tiled) &&
                      (around[n] & ~node->uses) && !(node->uses & g->ragged) &&
                      tw_axes_volume(g->extents, node->uses & ~tiled) > TW_UNROLLED_TERMS;
        for (int i = 0; around[n] && i < 3 && node->args[i] != TW_NONE; i++)
            around[node->args[i]] |= around[n] | node->over;
    }
}

static bool is_exact_sum(const tw_group *g, const tw_node *node)
{
    return node->kind == TW_NODE_REDUCE && node->op == TW_OP_ADD && node->args[1] == TW_NONE &&
           tw_type_is_integer(node->type) && !tw_node_scatters(g, (int)(node - g->nodes));
}

bool tw_sums_share_loop(const tw_group *g, const tw_node *a, const tw_node *b)
{
    return a->over == b->over && a->uses == b->uses && __builtin_popcountll(a->over) == 1 &&
           g->extents[__builtin_ctzll(a->over)] > TW_UNROLLED_TERMS && is_exact_sum(g, a) &&
           is_exact_sum(g, b);
}
