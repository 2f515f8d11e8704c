/* Every sum starts with an axis of its own. Once several have the same, their equal reads merge. */
#include "codegen/plan/counts.h"

#include "codegen/sums.h"

static bool is_count(const tw_graph *graph, int n)
{
    const tw_group *g = &graph->group;
    const tw_node *node = &g->nodes[n];
    return node->kind == TW_NODE_REDUCE && node->op == TW_OP_ADD &&
           tw_type_is_integer(node->type) && __builtin_popcountll(node->over) == 1 &&
           !(node->over & g->ragged) && node->uses == g->parallel &&
           !tw_node_applies(&g->nodes[node->args[0]], TW_OP_MUL) && tw_sums_needs_tiles(graph, n);
}

/* The axes of the outermost counts that are as long as the last. */
static tw_axes find_axes(const tw_graph *graph)
{
    const tw_group *g = &graph->group;
    bool *outside = TW_NEW(graph->arena, bool, g->result + 1);
    bool *inside = TW_NEW(graph->arena, bool, g->result + 1);
    tw_axes axes = 0, pinned = 0;
    int64_t extent = 0;
    outside[g->result] = true;
    for (int n = g->result; n >= 0; n--) {
        const tw_node *node = &g->nodes[n];
        if (!outside[n] && !inside[n])
            continue;
        int64_t terms = tw_axes_volume(g->extents, node->over);
        bool joins = !inside[n] && is_count(graph, n) && (!extent || terms == extent);
        extent = joins ? terms : extent;
        *(joins ? &axes : &pinned) |= node->over;
        if (node->kind == TW_NODE_STAGE && !tw_node_is_plain_stage(g, node))
            pinned |= node->uses;
        for (int i = 0; i < 3 && node->args[i] != TW_NONE; i++) {
            outside[node->args[i]] |= outside[n] && !node->over;
            inside[node->args[i]] |= inside[n] || node->over;
        }
    }
    return axes & ~pinned;
}

static int move_read(tw_graph *graph, const tw_node *read, tw_axes from, int to)
{
    tw_access access = graph->group.accesses[read->which];
    TW_EACH_AXIS (axis, read->uses & from) {
        int64_t stride = access.strides[axis];
        access.strides[axis] = 0;
        access.strides[to] = stride;
    }
    return tw_graph_read(graph, &access);
}

void tw_counts_join(tw_graph *graph)
{
    tw_group *g = &graph->group;
    if (__builtin_popcountll(g->parallel) < 2 || tw_group_scatters(g))
        return;
    tw_axes axes = find_axes(graph);
    if (__builtin_popcountll(axes) < 2)
        return;
    int root = g->result, shared = __builtin_ctzll(axes);
    int *map = TW_NEW(graph->arena, int, root + 1);
    bool *live = TW_NEW(graph->arena, bool, root + 1);
    tw_graph_mark(g, root, live);
    for (int n = 0; n <= root; n++) {
        tw_node node = g->nodes[n];
        if (!live[n])
            continue;
        for (int i = 0; i < 3 && node.args[i] != TW_NONE; i++)
            node.args[i] = map[node.args[i]];
        if (node.kind == TW_NODE_POSITION && node.uses & axes)
            node.which = shared;
        if (node.over & axes) {
            node.over = TW_AXIS(shared);
            node.which = TW_IN_ORDER;
        }
        map[n] = node.kind == TW_NODE_READ ? move_read(graph, &node, axes, shared)
                                           : tw_graph_node(graph, node);
    }
    g->result = map[root];
}
