/* Finds the integer nodes that scalars can compute without wrapping, and their slopes. */
#include "codegen/indices.h"

#include <math.h>
#include <string.h>

#include "base/numbers.h"
#include "codegen/graph.h"
#include "codegen/instance/interval.h"

static const int64_t LARGEST = (int64_t)1 << 48;

static bool is_truth(tw_interval x)
{
    return x.least >= 0 && x.most <= 1;
}

static bool is_modest(tw_interval x)
{
    return x.least > -LARGEST && x.most < LARGEST;
}

static bool is_constant(const tw_group *g, int n)
{
    return g->nodes[n].kind == TW_NODE_CONSTANT;
}

static tw_interval bound_operation(const tw_group *g, const tw_node *node, const tw_interval *all)
{
    tw_interval of[3] = {{0, 0}, {0, 0}, {0, 0}}, truth = {0, 1};
    for (int i = 0; i < 3 && node->args[i] != TW_NONE; i++)
        if (!is_modest(of[i] = all[node->args[i]]))
            return TW_EVERYTHING;
    tw_op op = node->op;
    if (op == TW_OP_CAST)
        return node->type == TW_I64 || node->which == TW_LOSSLESS ? of[0] : TW_EVERYTHING;
    if (op >= TW_OP_LT && op <= TW_OP_NE)
        return truth;
    if (op == TW_OP_NOT || op == TW_OP_AND || op == TW_OP_OR)
        return is_truth(of[0]) && is_truth(of[1]) ? truth : TW_EVERYTHING;
    if (op == TW_OP_IF && is_truth(of[0]))
        return (tw_interval){tw_min(of[1].least, of[2].least), tw_max(of[1].most, of[2].most)};
    bool is_linear = op == TW_OP_ADD || op == TW_OP_SUB || op == TW_OP_NEG || op == TW_OP_MIN ||
                     op == TW_OP_MAX || (op == TW_OP_MUL && is_constant(g, node->args[0]));
    if (op == TW_OP_MUL || op == TW_OP_FLOOR_DIV || op == TW_OP_MOD)
        is_linear |= is_constant(g, node->args[1]);
    return is_linear && node->type == TW_I64 ? tw_interval_apply(op, of[0], of[1]) : TW_EVERYTHING;
}

/* Everything, for a node that is not index arithmetic. */
static tw_interval bound(const tw_group *g, const tw_node *node, const tw_interval *all)
{
    if (node->type != TW_I64 && node->type != TW_I32)
        return TW_EVERYTHING;
    if (node->kind == TW_NODE_CONSTANT)
        return (tw_interval){node->constant.integer, node->constant.integer};
    if (node->kind == TW_NODE_POSITION && !(node->uses & g->ragged))
        return (tw_interval){0, g->extents[node->which] - 1};
    if (node->kind == TW_NODE_READ && !node->uses) {
        const tw_buffer *cell = &g->buffers[tw_node_buffer(g, node)];
        return cell->is_bounded ? (tw_interval){cell->least, cell->most} : TW_EVERYTHING;
    }
    return node->kind == TW_NODE_APPLY ? bound_operation(g, node, all) : TW_EVERYTHING;
}

/* A node under a shift meets positions beyond the extents, so it is left unmarked. */
bool tw_indices_mark(const tw_group *g, bool *marks)
{
    tw_interval bounds[g->node_count + 1];
    bool is_shifted[g->node_count + 1], has_gather = false;
    memset(bounds, 0, sizeof bounds);
    memset(is_shifted, 0, sizeof is_shifted);
    for (int n = 0; n < g->node_count; n++) {
        const tw_node *node = &g->nodes[n];
        bounds[n] = bound(g, node, bounds);
        if (node->kind == TW_NODE_STAGE && !tw_shift_is_zero(&g->shifts[node->which]))
            tw_graph_mark(g, n, is_shifted);
    }
    for (int n = 0; n < g->node_count; n++) {
        const tw_node *node = &g->nodes[n];
        bool gathers = node->kind == TW_NODE_GATHER;
        bool chooses = node->kind == TW_NODE_APPLY && node->op == TW_OP_IF;
        marks[n] = !is_shifted[n] && ((gathers && is_modest(bounds[node->args[0]])) ||
                                      (chooses && is_truth(bounds[node->args[0]])));
        has_gather |= gathers && marks[n];
    }
    return has_gather;
}

/* The operand that a choice mostly gives. A rule's last is the subscript that it left alone. */
static int usual_operand(const tw_group *g, const tw_node *node)
{
    const int *args = node->args + (node->op == TW_OP_IF);
    return g->nodes[args[0]].uses & ~g->nodes[args[1]].uses ? args[0] : args[1];
}

/* Adds `factor` times a node to a line: its slope along each axis, then its constant. `visits`
 * limits the walk of a graph whose nodes are much shared. */
static void add_slopes(const tw_group *g, int n, double factor, double *line, int *visits)
{
    const tw_node *node = &g->nodes[n];
    const int *args = node->args;
    if (node->kind == TW_NODE_CONSTANT)
        line[TW_MAX_AXES] += factor * (double)node->constant.integer;
    if (node->kind == TW_NODE_POSITION)
        line[node->which] += factor;
    if (node->kind != TW_NODE_APPLY || --*visits < 0)
        return;
    tw_op op = node->op;
    if (op == TW_OP_IF || op == TW_OP_MIN || op == TW_OP_MAX) {
        add_slopes(g, usual_operand(g, node), factor, line, visits);
    } else if (op == TW_OP_MUL || op == TW_OP_FLOOR_DIV) {
        int fixed = is_constant(g, args[1]);
        double by = (double)g->nodes[args[fixed]].constant.integer;
        add_slopes(g, args[!fixed], op == TW_OP_MUL ? factor * by : factor / by, line, visits);
    } else if (op >= TW_OP_CAST && op <= TW_OP_MOD) {
        add_slopes(g, args[0], op == TW_OP_NEG ? -factor : factor, line, visits);
        if (op == TW_OP_ADD || op == TW_OP_SUB)
            add_slopes(g, args[1], op == TW_OP_ADD ? factor : -factor, line, visits);
    }
}

/* No stride need be longer than the buffer. */
static tw_access find_nominal(const tw_group *g, const tw_node *gather)
{
    double line[TW_MAX_AXES + 1] = {0};
    double most = (double)(g->buffers[gather->which].high - g->buffers[gather->which].low);
    add_slopes(g, gather->args[0], 1, line, &(int){TW_MAX_NODES});
    tw_access access = {.buffer = gather->which,
                        .offset = (int64_t)fmax(fmin(line[TW_MAX_AXES], most), -most)};
    TW_EACH_AXIS (axis, gather->uses)
        access.strides[axis] =
            (int64_t)copysign(fmax(fmin(ceil(fabs(line[axis])), most), 1), line[axis]);
    return access;
}

const tw_group *tw_indices_annotate(tw_arena *arena, const tw_group *group)
{
    bool *marks = TW_NEW(arena, bool, group->node_count);
    if (!tw_indices_mark(group, marks))
        return group;
    tw_graph graph = tw_graph_copy(arena, group);
    tw_group *g = tw_arena_copy(arena, &graph.group, 1, sizeof *g);
    for (int n = 0; n < g->node_count; n++) {
        tw_node *node = &g->nodes[n];
        if (marks[n] && node->kind == TW_NODE_GATHER)
            node->constant.integer =
                TW_PUSH(arena, g->accesses, g->access_count, find_nominal(g, node));
        else if (marks[n])
            node->constant.integer = 1;
    }
    return g;
}

bool tw_group_shifts(const tw_group *group)
{
    for (int k = 0; k < group->shift_count; k++)
        if (!tw_shift_is_zero(&group->shifts[k]))
            return true;
    return false;
}
