/* Where the steps of a leap read its fields. A boundary rule is a gather, whose offset is worked
 * out here at each position near an end. */
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "codegen/gpu/leap_parts.h"

typedef struct {
    const tw_leap *leap;
    const tw_leap_step *step;
    bool *is_plain; /* by node: a sum of piecewise linear functions, each of one position */
    tw_value *values;
    int64_t inside[TW_LEAP_RANK]; /* a position away from the ends, unless the box is flat */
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
               (node->kind == TW_NODE_CONSTANT ||
                (node->kind == TW_NODE_POSITION && node->which != TW_LEAP_PASS));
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
        if (v->is_plain[n] && node->kind == TW_NODE_POSITION)
            values[n] = (tw_value){
                TW_I64, .integer = (node->which == axis ? position : v->inside[node->which]) -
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
    for (int axis = 0; axis < v->leap->rank; axis++) {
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

static bool place_access(const survey *v, const tw_leap_field *field, const tw_access *access,
                         int64_t *first, int *component)
{
    const tw_group *g = v->step->group;
    bool fits = tw_leap_locate(field, access->offset, first, component);
    for (int axis = 0; fits && axis < v->leap->rank; axis++)
        fits = (g->extents[axis] == 1 || access->strides[axis] == field->strides[axis]) &&
               first[axis] + g->extents[axis] <= v->leap->extents[axis];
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
    int64_t extent = v->leap->extents[axis];
    int64_t position = end ? extent - 1 - distance : distance,
            own = position - v->step->first[axis];
    if (g->extents[axis] == 1 || (distance < TW_LEAP_REACH && (own < 0 || own >= g->extents[axis])))
        return true;
    evaluate(v, axis, position, v->values);
    for (int n = 0; n <= g->result; n++) {
        tw_leap_read *read = &v->step->reads[n];
        if (g->nodes[n].kind != TW_NODE_GATHER || read->field == TW_NONE)
            continue;
        int offset = g->nodes[n].args[0];
        int64_t stride = v->leap->fields[read->field].strides[axis];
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
    const tw_group *g = v->step->group;
    const tw_node *node = &g->nodes[n];
    tw_leap_read *read = &v->step->reads[n];
    const tw_leap_field *field = &v->leap->fields[read->field];
    int64_t to[TW_LEAP_RANK] = {0};
    if (node->kind == TW_NODE_READ)
        return place_access(v, field, &g->accesses[node->which], to, &read->component) &&
               set_shift(v->leap, v->step->first, to, read);
    return v->is_plain[node->args[0]] &&
           tw_leap_locate(field, inner[node->args[0]].integer, to, &read->component) &&
           set_shift(v->leap, v->inside, to, read);
}

static bool place_box(survey *v, tw_leap_step *step)
{
    const tw_group *g = step->group;
    for (tw_leap_result *r = step->results; r < step->results + step->result_count; r++) {
        tw_access output = g->accesses[0];
        output.offset = r->offset;
        if (!place_access(v, &v->leap->fields[step->fields[0]], &output, step->first,
                          &r->component))
            return false;
    }
    for (int axis = 0; axis < v->leap->rank; axis++) {
        v->inside[axis] = g->extents[axis] == 1 ? step->first[axis] : TW_LEAP_REACH;
        step->is_narrow |= 2 * g->extents[axis] < v->leap->extents[axis];
    }
    return true;
}

static bool stays_put(const tw_leap_read *read)
{
    static const tw_leap_read still;
    return memcmp(read->shift, still.shift, sizeof still.shift) == 0 &&
           memcmp(read->detours, still.detours, sizeof still.detours) == 0;
}

bool tw_leap_find_reads(tw_arena *arena, const tw_leap *leap, tw_leap_step *step)
{
    const tw_group *g = step->group;
    survey v = {leap, step, TW_NEW(arena, bool, g->node_count),
                .values = TW_NEW(arena, tw_value, g->node_count)};
    tw_value *inner = TW_NEW(arena, tw_value, g->node_count);
    assert(leap->rank <= TW_LEAP_RANK);
    if (!place_box(&v, step))
        return false;
    find_plain(&v, inner);
    for (int n = 0; n <= g->result; n++)
        if (step->reads[n].field != TW_NONE && !find_shift(&v, inner, n))
            return false;
    for (int axis = 0; axis < leap->rank; axis++)
        for (int k = 0; k < 2 * (TW_LEAP_REACH + 1); k++)
            if (!follow(&v, inner, axis, k % 2, k / 2))
                return false;
    for (const tw_leap_read *read = step->reads; read <= step->reads + g->result; read++)
        step->reads_around |= read->field == step->fields[0] && !stays_put(read);
    return true;
}
