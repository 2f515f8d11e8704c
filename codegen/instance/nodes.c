/* Small constructors of nodes, and the bounds of integer nodes. */
#include "codegen/instance/builder.h"
#include "codegen/sums.h"

int tw_make_integer(tw_builder *b, int64_t value)
{
    return tw_graph_constant(b->graph, (tw_value){.type = TW_I64, .integer = value});
}

int tw_make_real(tw_builder *b, tw_type type, double value)
{
    return tw_graph_constant(b->graph,
                             tw_value_cast((tw_value){.type = TW_F64, .real = value}, type));
}

int tw_make(tw_builder *b, tw_op op, tw_type type, int x, int y)
{
    return tw_graph_node(b->graph, (tw_node){TW_NODE_APPLY, op, type, .args = {x, y, TW_NONE}});
}

int tw_make_by(tw_builder *b, tw_op op, int x, int64_t y)
{
    return tw_make(b, op, TW_I64, x, tw_make_integer(b, y));
}

static bool fits_32_bits(tw_builder *b, int node)
{
    tw_interval bounds = tw_node_bounds(b, node);
    return tw_node_at(b, node)->type == TW_I64 && bounds.least >= INT32_MIN &&
           bounds.most <= INT32_MAX;
}

static int narrow(tw_builder *b, int node)
{
    return tw_graph_node(b->graph,
                         (tw_node){TW_NODE_APPLY, TW_OP_CAST, TW_I32,
                                   .args = {node, TW_NONE, TW_NONE}, .which = TW_LOSSLESS});
}

int tw_make_narrow(tw_builder *b, int node)
{
    return fits_32_bits(b, node) ? narrow(b, node) : node;
}

/* A vector of 32-bit floats has twice as many lanes as one instruction compares in 64 bits. */
int tw_make_comparison(tw_builder *b, tw_op op, int x, int y)
{
    if (fits_32_bits(b, x) && fits_32_bits(b, y)) {
        b->irregularities++;
        x = narrow(b, x);
        y = narrow(b, y);
    }
    return tw_make(b, op, TW_I64, x, y);
}

int tw_make_both(tw_builder *b, int truth, int other)
{
    if (truth == TW_NONE || other == TW_NONE)
        return truth == TW_NONE ? other : truth;
    return tw_make(b, TW_OP_AND, TW_I64, truth, other);
}

int tw_make_choice(tw_builder *b, int truth, int x, int y)
{
    if (truth == TW_NONE)
        return x;
    return tw_graph_node(b->graph, (tw_node){TW_NODE_APPLY, TW_OP_IF, tw_node_at(b, x)->type,
                                             .args = {truth, x, y}});
}

static tw_interval bounds_of_type(tw_type type)
{
    if (!tw_type_is_integer(type) || tw_types[type].size == 8)
        return TW_EVERYTHING;
    return (tw_interval){tw_reducer_identity(TW_OP_MAX, type).integer,
                         tw_reducer_identity(TW_OP_MIN, type).integer};
}

static tw_interval bounds_of_operation(const tw_builder *b, const tw_node *node)
{
    tw_interval own = bounds_of_type(node->type), x = b->bounds[node->args[0]];
    tw_interval y = node->args[1] == TW_NONE ? TW_EVERYTHING : b->bounds[node->args[1]];
    tw_op op = node->op;
    if ((op >= TW_OP_LT && op <= TW_OP_NOT) || op == TW_OP_AND || op == TW_OP_OR)
        return (tw_interval){0, 1};
    if (op == TW_OP_CAST)
        return x.least >= own.least && x.most <= own.most ? x : own;
    if (op == TW_OP_IF)
        return (tw_interval){tw_min(y.least, b->bounds[node->args[2]].least),
                             tw_max(y.most, b->bounds[node->args[2]].most)};
    return node->type == TW_I64 ? tw_interval_apply(op, x, y) : own;
}

static tw_interval find_bounds(const tw_builder *b, const tw_node *node)
{
    const tw_group *g = &b->graph->group;
    if (!tw_type_is_integer(node->type))
        return TW_EVERYTHING;
    if (node->kind == TW_NODE_CONSTANT)
        return (tw_interval){node->constant.integer, node->constant.integer};
    if (node->kind == TW_NODE_POSITION)
        return (tw_interval){0, b->reaches[node->which] - 1};
    if (node->kind == TW_NODE_APPLY)
        return bounds_of_operation(b, node);
    if (tw_node_is_plain_stage(g, node))
        return b->bounds[node->args[0]];
    int buffer = tw_node_buffer(g, node);
    if (buffer != TW_NONE && g->buffers[buffer].is_bounded)
        return (tw_interval){g->buffers[buffer].least, g->buffers[buffer].most};
    return bounds_of_type(node->type);
}

/* A u64 counts as the i64 with the same bits. */
tw_interval tw_node_bounds(tw_builder *b, int node)
{
    while (b->bound_count <= node) {
        tw_interval bounds = find_bounds(b, tw_node_at(b, b->bound_count));
        TW_PUSH(b->arena, b->bounds, b->bound_count, bounds);
    }
    return b->bounds[node];
}
