/* A check of subscripts that are read in a ragged loop would repeat that loop. One pass over all of
 * the tensor that they come from mostly shows that none can fail, and the loop is then skipped. */
#include "codegen/instance/builder.h"
#include "codegen/sums.h"

enum { SPARE_AXES = 16, MOST_UNREAD = 4 /* elements for each one that the loops may read */ };

/* The gather that a subscript is, but for a constant; or NULL. */
static const tw_node *find_source(const tw_builder *b, const tw_form *subscript)
{
    const tw_group *g = &b->graph->group;
    bool is_bare = subscript->scale == 1 && subscript->constant / INT32_MAX == 0;
    for (int v = 0; v < TW_VARIABLES; v++)
        is_bare &= !subscript->by[v];
    if (!is_bare)
        return NULL;
    const tw_node *node = &g->nodes[subscript->rest];
    while (tw_node_is_plain_stage(g, node) ||
           (tw_node_applies(node, TW_OP_CAST) && node->type == TW_I64))
        node = &g->nodes[node->args[0]];
    return node->kind == TW_NODE_GATHER && tw_type_is_integer(node->type) ? node : NULL;
}

int tw_form_suspicion(tw_builder *b, const tw_form *form, int64_t low, int64_t high)
{
    tw_group *g = &b->graph->group;
    const tw_node *source = b->checks ? find_source(b, form) : NULL;
    if (!source || !(source->uses & g->ragged) || g->axis_count > TW_MAX_AXES - SPARE_AXES)
        return TW_NONE;
    tw_access all = {source->which, g->buffers[source->which].low, {0}};
    int64_t count = g->buffers[all.buffer].high - all.offset;
    if (count < 2 || count / MOST_UNREAD > tw_axes_volume(g->extents, source->uses))
        return TW_NONE;
    tw_axes over = 0;
    all.strides[tw_axis_add(b, count, &over)] = 1;
    int element = tw_graph_cast(b->graph, tw_graph_read(b->graph, &all), TW_I64);
    int is_within =
        tw_form_test(b, tw_form_of_node(b, element), low - form->constant, high - form->constant);
    if (is_within == TW_NONE)
        return TW_NONE;
    return tw_graph_reduce(b->graph, TW_OP_MAX, over,
                           tw_make(b, TW_OP_NOT, TW_I64, is_within, TW_NONE));
}

int tw_fault_suspicion(tw_builder *b, int fault)
{
    tw_node node = *tw_node_at(b, fault);
    if (tw_node_applies(&node, TW_OP_MAX)) {
        int first = tw_fault_suspicion(b, node.args[0]);
        int second = first == TW_NONE ? TW_NONE : tw_fault_suspicion(b, node.args[1]);
        return second == TW_NONE ? TW_NONE : tw_make(b, TW_OP_OR, TW_I64, first, second);
    }
    if (!tw_node_applies(&node, TW_OP_IF))
        return TW_NONE;
    const tw_node *test = tw_node_at(b, node.args[0]), *otherwise = tw_node_at(b, node.args[2]);
    if (otherwise->kind != TW_NODE_CONSTANT || otherwise->constant.integer)
        return TW_NONE;
    bool is_suspicion = test->kind == TW_NODE_REDUCE || tw_node_applies(test, TW_OP_OR);
    return is_suspicion && !test->uses ? node.args[0] : tw_fault_suspicion(b, node.args[1]);
}
