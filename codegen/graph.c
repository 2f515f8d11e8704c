/* Interning, copying and substitution on a group's nodes. */
#include "codegen/graph.h"

#include <stdlib.h>
#include <string.h>

tw_graph tw_graph_copy(tw_arena *arena, const tw_group *group)
{
    tw_graph graph = {.arena = arena, .group = *group};
    tw_group *g = &graph.group;
    g->buffer_count = g->access_count = g->shift_count = g->node_count = 0;
    for (int i = 0; i < group->buffer_count; i++)
        TW_PUSH(arena, g->buffers, g->buffer_count, group->buffers[i]);
    for (int i = 0; i < group->access_count; i++)
        TW_PUSH(arena, g->accesses, g->access_count, group->accesses[i]);
    for (int i = 0; i < group->shift_count; i++)
        TW_PUSH(arena, g->shifts, g->shift_count, group->shifts[i]);
    for (int i = 0; i < group->node_count; i++)
        TW_PUSH(arena, g->nodes, g->node_count, group->nodes[i]);
    return graph;
}

int tw_axes_by_stride(const int64_t *strides, tw_axes axes, int *sorted)
{
    int count = 0;
    TW_EACH_AXIS (axis, axes) {
        int at = count++;
        for (; at > 0 && llabs(strides[sorted[at - 1]]) >= llabs(strides[axis]); at--)
            sorted[at] = sorted[at - 1];
        sorted[at] = (int)axis;
    }
    return count;
}

bool tw_node_is_widened(const tw_group *group, int n)
{
    const tw_node *node = &group->nodes[n];
    return node->kind == TW_NODE_APPLY && node->op == TW_OP_CAST &&
           tw_type_is_complex(node->type) && !tw_type_is_complex(group->nodes[node->args[0]].type);
}

bool tw_shift_is_zero(const tw_shift *shift)
{
    static const tw_shift zero;
    return memcmp(shift, &zero, sizeof zero) == 0;
}

/* Tells -0 from 0, and lets NaN equal itself. */
static bool same_bits(double a, double b)
{
    uint64_t x, y;
    memcpy(&x, &a, sizeof x);
    memcpy(&y, &b, sizeof y);
    return x == y;
}

bool tw_nodes_equal(const tw_node *a, const tw_node *b)
{
    return a->args[0] == b->args[0] && a->args[1] == b->args[1] && a->args[2] == b->args[2] &&
           a->kind == b->kind && a->op == b->op && a->type == b->type && a->which == b->which &&
           a->over == b->over && a->constant.integer == b->constant.integer &&
           same_bits(a->constant.real, b->constant.real) &&
           same_bits(a->constant.imag, b->constant.imag);
}

int tw_graph_node(tw_graph *graph, tw_node node)
{
    tw_group *g = &graph->group;
    for (int n = 0; n < g->node_count; n++)
        if (tw_nodes_equal(&g->nodes[n], &node))
            return n;
    node.uses = 0;
    if (node.kind == TW_NODE_POSITION)
        node.uses = TW_AXIS(node.which);
    else if (node.kind == TW_NODE_READ)
        node.uses = tw_access_axes(g, &g->accesses[node.which]);
    else if (node.kind == TW_NODE_TOTAL || node.kind == TW_NODE_SCATTER)
        node.uses = g->parallel;
    for (int i = 0; i < 3 && node.args[i] != TW_NONE; i++)
        node.uses |= g->nodes[node.args[i]].uses & ~node.over;
    return TW_PUSH(graph->arena, g->nodes, g->node_count, node);
}

static tw_node blank(tw_node_kind kind, tw_type type, int operand)
{
    return (tw_node){.kind = kind, .type = type, .args = {operand, TW_NONE, TW_NONE}};
}

int tw_graph_leaf(tw_graph *graph, tw_node_kind kind, tw_type type, int which)
{
    tw_node node = blank(kind, type, TW_NONE);
    node.which = which;
    return tw_graph_node(graph, node);
}

int tw_graph_constant(tw_graph *graph, tw_value value)
{
    tw_node node = blank(TW_NODE_CONSTANT, value.type, TW_NONE);
    node.constant = value;
    return tw_graph_node(graph, node);
}

static int intern_access(tw_graph *graph, const tw_access *access)
{
    tw_group *g = &graph->group;
    for (int a = 0; a < g->access_count; a++)
        if (g->accesses[a].buffer == access->buffer && g->accesses[a].offset == access->offset &&
            memcmp(g->accesses[a].strides, access->strides, sizeof access->strides) == 0)
            return a;
    return TW_PUSH(graph->arena, g->accesses, g->access_count, *access);
}

int tw_graph_read(tw_graph *graph, const tw_access *access)
{
    tw_type type = graph->group.buffers[access->buffer].type;
    return tw_graph_leaf(graph, TW_NODE_READ, type, intern_access(graph, access));
}

int tw_graph_stage(tw_graph *graph, int formula, const tw_shift *shift)
{
    tw_group *g = &graph->group;
    tw_node node = blank(TW_NODE_STAGE, g->nodes[formula].type, formula);
    while (node.which < g->shift_count && memcmp(&g->shifts[node.which], shift, sizeof *shift) != 0)
        node.which++;
    if (node.which == g->shift_count)
        TW_PUSH(graph->arena, g->shifts, g->shift_count, *shift);
    return tw_graph_node(graph, node);
}

int tw_graph_reduce(tw_graph *graph, tw_op reducer, tw_axes over, int term)
{
    if (!over)
        return term;
    tw_node node = blank(TW_NODE_REDUCE, graph->group.nodes[term].type, term);
    node.op = reducer;
    node.over = over;
    return tw_graph_node(graph, node);
}

int tw_graph_cast(tw_graph *graph, int operand, tw_type type)
{
    if (graph->group.nodes[operand].type == type)
        return operand;
    tw_node node = blank(TW_NODE_APPLY, type, operand);
    node.op = TW_OP_CAST;
    return tw_graph_node(graph, node);
}

int tw_graph_apply(tw_graph *graph, tw_op op, int a, int b)
{
    tw_node node = blank(TW_NODE_APPLY, graph->group.nodes[a].type, a);
    node.op = op;
    node.args[1] = b;
    return tw_graph_node(graph, node);
}

tw_access tw_graph_dense(tw_graph *graph, tw_type type, tw_axes axes)
{
    tw_group *g = &graph->group;
    tw_access access = {.buffer = g->buffer_count};
    tw_axes faster = 0;
    for (int axis = g->axis_count - 1; axis >= 0; axis--) {
        if (axes & TW_AXIS(axis)) {
            access.strides[axis] = tw_axes_volume(g->extents, faster);
            faster |= TW_AXIS(axis);
        }
    }
    tw_buffer buffer = {.type = type, .high = tw_axes_volume(g->extents, axes)};
    TW_PUSH(graph->arena, g->buffers, g->buffer_count, buffer);
    return access;
}

void tw_graph_redirect(tw_graph *graph, const tw_access *access)
{
    tw_group *g = &graph->group;
    int other = access->buffer;
    tw_access old = g->accesses[0];
    int moved = TW_PUSH(graph->arena, g->accesses, g->access_count, old);
    g->accesses[0] = *access;
    for (int n = 0; n < g->node_count; n++)
        if (g->nodes[n].kind == TW_NODE_READ && g->nodes[n].which == 0)
            g->nodes[n].which = moved;
    tw_buffer first = g->buffers[0];
    g->buffers[0] = g->buffers[other];
    g->buffers[other] = first;
    for (int a = 0; a < g->access_count; a++) {
        int *buffer = &g->accesses[a].buffer;
        if (*buffer == 0 || *buffer == other)
            *buffer = other - *buffer;
    }
}

int tw_graph_replace(tw_graph *graph, int root, int from, int to)
{
    bool *live = TW_NEW(graph->arena, bool, root + 1);
    int *map = TW_NEW(graph->arena, int, root + 1);
    tw_graph_mark(&graph->group, root, live);
    for (int n = 0; n <= root; n++) {
        tw_node node = graph->group.nodes[n];
        bool changed = false;
        for (int i = 0; live[n] && i < 3 && node.args[i] != TW_NONE; i++) {
            changed |= map[node.args[i]] != node.args[i];
            node.args[i] = map[node.args[i]];
        }
        map[n] = n == from ? to : changed ? tw_graph_node(graph, node) : n;
    }
    return map[root];
}

void tw_graph_mark(const tw_group *group, int root, bool *marks)
{
    if (root == TW_NONE || marks[root])
        return;
    marks[root] = true;
    for (int i = 0; i < 3; i++)
        tw_graph_mark(group, group->nodes[root].args[i], marks);
}

int tw_graph_count_shared(const tw_group *group, int root)
{
    int users[root + 1], shared = 0;
    memset(users, 0, sizeof users);
    for (int n = root; n >= 0; n--) {
        const tw_node *node = &group->nodes[n];
        shared += users[n] > 1 && node->uses && !tw_type_is_integer(node->type);
        for (int i = 0; (users[n] || n == root) && i < 3 && node->args[i] != TW_NONE; i++)
            users[node->args[i]] += !i || node->args[i] != node->args[0];
    }
    return shared;
}

int tw_graph_count_functions(const tw_group *group)
{
    int count = 0;
    for (const tw_node *node = group->nodes; node <= group->nodes + group->result; node++)
        count += node->kind == TW_NODE_APPLY && node->op >= TW_OP_CBRT && node->uses;
    return count;
}

bool tw_graph_reads_output(const tw_group *group, int root)
{
    bool live[root + 1];
    memset(live, 0, sizeof live);
    tw_graph_mark(group, root, live);
    for (int n = 0; n <= root; n++)
        if (live[n] && group->nodes[n].kind == TW_NODE_READ && group->nodes[n].which == 0)
            return true;
    return false;
}
