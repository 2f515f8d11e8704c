/* Where the steps of a leap read its fields. A boundary rule is a gather, whose offset is worked
 * out here at each position near an end. */
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "codegen/gpu/leap.h"

typedef struct {
    const tw_leap *leap;
    const tw_leap_step *step;
    bool *is_plain; /* by node: a sum of piecewise linear functions, each of one position */
    tw_value *values;
} survey;

static bool is_test(tw_op op)
{
    return (op >= TW_OP_LT && op <= TW_OP_GE) || op == TW_OP_IF;
}

static bool is_plain(const survey *v, const tw_node *node)
{
    const tw_node *nodes = v->step->group->nodes;
    if (node->kind != TW_NODE_APPLY || !tw_type_is_integer(node->type))
        return tw_type_is_integer(node->type) &&
               (node->kind == TW_NODE_CONSTANT || node->kind == TW_NODE_POSITION);
    for (int i = 0; i < 3 && node->args[i] != TW_NONE; i++)
        if (!v->is_plain[node->args[i]])
            return false;
    if (is_test(node->op))
        return __builtin_popcountll(node->uses) <= 1 &&
               (node->op != TW_OP_IF || is_test(nodes[node->args[0]].op));
    if (node->op == TW_OP_MUL)
        return !nodes[node->args[0]].uses || !nodes[node->args[1]].uses;
    return node->op == TW_OP_ADD || node->op == TW_OP_SUB ||
           (node->op == TW_OP_CAST && (node->which == TW_LOSSLESS || node->type == TW_I64));
}

/* Of the plain nodes, at a position on `axis` of the grid and the same inner one on the others. */
static void evaluate(const survey *v, int axis, int64_t position, tw_value *values)
{
    const tw_group *g = v->step->group;
    for (int n = 0; n <= g->result; n++) {
        const tw_node *node = &g->nodes[n];
        tw_value args[3] = {0};
        for (int i = 0; v->is_plain[n] && i < 3 && node->args[i] != TW_NONE; i++)
            args[i] = values[node->args[i]];
        values[n] = node->constant;
        if (node->kind == TW_NODE_POSITION)
            values[n] =
                (tw_value){TW_I64, .integer = (node->which == axis ? position : TW_LEAP_REACH) -
                                              v->step->first[node->which]};
        else if (v->is_plain[n] && node->kind == TW_NODE_APPLY && node->op == TW_OP_IF)
            values[n] = args[args[0].integer ? 1 : 2];
        else if (v->is_plain[n] && node->kind == TW_NODE_APPLY)
            tw_value_apply(node->op, node->type, args, &values[n]);
    }
}

/* A node stays plain only if no test in it changes between the two ends' reaches. */
static void find_plain(survey *v, tw_value *inner)
{
    const tw_group *g = v->step->group;
    for (int n = 0; n <= g->result; n++)
        v->is_plain[n] = is_plain(v, &g->nodes[n]);
    evaluate(v, TW_NONE, 0, inner);
    for (int axis = 0; axis < g->axis_count; axis++) {
        evaluate(v, axis, v->leap->extents[axis] - 1 - TW_LEAP_REACH, v->values);
        for (int n = 0; n <= g->result; n++) {
            const tw_node *node = &g->nodes[n];
            bool compares =
                node->kind == TW_NODE_APPLY && is_test(node->op) && node->op != TW_OP_IF;
            v->is_plain[n] = v->is_plain[n] && is_plain(v, node) &&
                             (!compares || v->values[n].integer == inner[n].integer);
        }
    }
}

/* False if the offset is that of no point. */
static bool locate(const tw_leap *leap, int64_t offset, int64_t *position)
{
    for (int axis = 0; axis < leap->rank; axis++) {
        position[axis] = offset / leap->strides[axis];
        offset -= position[axis] * leap->strides[axis];
        if (position[axis] < 0 || position[axis] >= leap->extents[axis])
            return false;
    }
    return offset == 0;
}

static bool place_access(const tw_leap *leap, const tw_group *g, int access, int64_t *first)
{
    const tw_access *a = &g->accesses[access];
    bool fits = locate(leap, a->offset, first);
    for (int axis = 0; fits && axis < leap->rank; axis++)
        fits = a->strides[axis] == leap->strides[axis] &&
               first[axis] + g->extents[axis] <= leap->extents[axis];
    return fits;
}

static bool set_shift(const tw_leap *leap, const int64_t *from, const int64_t *to,
                      tw_leap_read *read)
{
    for (int axis = 0; axis < leap->rank; axis++) {
        if (llabs(to[axis] - from[axis]) > TW_LEAP_REACH)
            return false;
        read->shift[axis] = (int)(to[axis] - from[axis]);
    }
    return true;
}

/* Sets how far from its shift a gather lands at one position, the short way round the torus. Away
 * from the ends there is nowhere to note that, and it must be 0. */
static bool follow(const survey *v, const tw_value *inner, int axis, int end, int distance)
{
    const tw_group *g = v->step->group;
    int64_t extent = v->leap->extents[axis], stride = v->leap->strides[axis];
    int64_t position = end ? extent - 1 - distance : distance,
            own = position - v->step->first[axis];
    if (distance < TW_LEAP_REACH && (own < 0 || own >= g->extents[axis]))
        return true;
    evaluate(v, axis, position, v->values);
    for (int n = 0; n <= g->result; n++) {
        tw_leap_read *read = &v->step->reads[n];
        if (g->nodes[n].kind != TW_NODE_GATHER || read->field == TW_NONE)
            continue;
        int offset = g->nodes[n].args[0];
        int64_t moved =
            (int64_t)((uint64_t)v->values[offset].integer - (uint64_t)inner[offset].integer);
        int64_t detour = moved / stride - (position - TW_LEAP_REACH);
        if (moved % stride || (distance == TW_LEAP_REACH && detour))
            return false;
        detour += detour > extent / 2 ? -extent : detour < -extent / 2 ? extent : 0;
        if (llabs(read->shift[axis] + detour) > TW_LEAP_REACH)
            return false;
        if (detour)
            read->detours[axis][end][distance] = (int8_t)detour;
    }
    return true;
}

static bool find_shift(const survey *v, const tw_value *inner, int n)
{
    static const int64_t inside[TW_LEAP_RANK] = {TW_LEAP_REACH, TW_LEAP_REACH, TW_LEAP_REACH};
    const tw_group *g = v->step->group;
    const tw_node *node = &g->nodes[n];
    int64_t to[TW_LEAP_RANK];
    assert(v->leap->rank <= TW_LEAP_RANK);
    if (node->kind == TW_NODE_READ)
        return place_access(v->leap, g, node->which, to) &&
               set_shift(v->leap, v->step->first, to, &v->step->reads[n]);
    return v->is_plain[node->args[0]] && locate(v->leap, inner[node->args[0]].integer, to) &&
           set_shift(v->leap, inside, to, &v->step->reads[n]);
}

bool tw_leap_find_reads(tw_arena *arena, const tw_leap *leap, const int *storages,
                        tw_leap_step *step)
{
    const tw_group *g = step->group;
    survey v = {leap, step, TW_NEW(arena, bool, g->node_count),
                TW_NEW(arena, tw_value, g->node_count)};
    tw_value *inner = TW_NEW(arena, tw_value, g->node_count);
    step->reads = TW_NEW(arena, tw_leap_read, g->node_count);
    if (!place_access(leap, g, 0, step->first))
        return false;
    find_plain(&v, inner);
    for (int n = 0; n <= g->result; n++) {
        const tw_node *node = &g->nodes[n];
        int buffer = tw_node_buffer(g, node);
        int field = step->reads[n].field =
            buffer == TW_NONE ? TW_NONE : tw_leap_field_of(leap, storages[buffer]);
        bool is_own_point = node->kind == TW_NODE_READ && node->which == 0;
        if ((node->kind == TW_NODE_STAGE && !tw_shift_is_zero(&g->shifts[node->which])) ||
            (field == step->fields[0] && !is_own_point) ||
            (field != TW_NONE && !find_shift(&v, inner, n)))
            return false;
    }
    for (int axis = 0; axis < leap->rank; axis++)
        for (int k = 0; k < 2 * (TW_LEAP_REACH + 1); k++)
            if (!follow(&v, inner, axis, k % 2, k / 2))
                return false;
    return true;
}
