/* Rewrites a step's group for a leap. Each component gets a formula of its own, and each term of a
 * sum a read of its own, so that every read of a field has one place in a tile. */
#include <string.h>

#include "base/numbers.h"
#include "codegen/components.h"
#include "codegen/gpu/leap_parts.h"
#include "codegen/sums.h"

enum { MOST_PLACES = 512 };

/* What is added to the old group's positions, with the nodes that have been copied there. */
typedef struct place {
    tw_shift at;
    int *copies; /* by node, plus one */
    struct place *next;
} place;

typedef struct {
    const tw_leap_unrolling *how;
    const tw_leap_step *own;
    const tw_group *old;
    tw_graph graph;
    place *places;
    int place_count;
    bool is_too_long;
} unroller;

static void add_digit(tw_leap_unrolling *how, int owner, tw_leap_digit digit)
{
    how->owners[how->count] = owner;
    how->digits[how->count++] = digit;
}

/* An axis of the group may be several of the field's, of which all but the slowest are whole. */
bool tw_leap_sweep_digits(const tw_leap_field *field, tw_leap_unrolling *how)
{
    const tw_group *g = &how->step->group;
    int64_t offset = g->accesses[0].offset, starts[TW_MAX_RANK] = {0};
    for (int d = field->digit_count - 1; d >= 0; offset %= field->digits[d--].stride)
        starts[d] = offset / field->digits[d].stride;
    TW_EACH_AXIS (axis, g->parallel) {
        for (int64_t scale = 1; scale < g->extents[axis];) {
            int d = 0;
            while (d < field->digit_count &&
                   field->digits[d].stride != g->accesses[0].strides[axis] * scale)
                d++;
            if (d == field->digit_count)
                return false;
            int64_t extent = tw_min(g->extents[axis] / scale, field->digits[d].extent);
            if (g->extents[axis] % (scale * extent) || starts[d] + extent > field->digits[d].extent)
                return false;
            starts[d] = field->digits[d].extent; /* no other axis may take it */
            add_digit(how, (int)axis, (tw_leap_digit){extent, scale, field->digits[d].axis});
            scale *= extent;
        }
    }
    return true;
}

void tw_leap_list_digits(int point_axis, tw_leap_unrolling *how)
{
    const tw_group *g = &how->step->group;
    TW_EACH_AXIS (axis, g->parallel)
        add_digit(how, (int)axis,
                  (tw_leap_digit){g->extents[axis], 1, (int)axis == point_axis ? 0 : TW_NONE});
}

static place *find_place(unroller *u, const tw_shift *at)
{
    for (place *p = u->places; p; p = p->next)
        if (memcmp(&p->at, at, sizeof *at) == 0)
            return p;
    u->is_too_long |= ++u->place_count > MOST_PLACES;
    place *p = TW_NEW(u->graph.arena, place, 1);
    *p = (place){*at, TW_NEW(u->graph.arena, int, u->old->node_count), u->places};
    return u->places = p;
}

static int64_t find_pace(const unroller *u)
{
    return u->how->repeat->downwards ? -1 : 1;
}

/* How far a buffer's pointer moves from one pass to the next. */
static int64_t find_travel(const unroller *u, int buffer)
{
    const tw_step *step = u->how->step;
    int64_t stride = 0;
    for (const tw_move *move = step->moves; move < step->moves + step->move_count; move++)
        if (move->buffer == buffer && move->counter == u->how->repeat->counter)
            stride += move->stride * find_pace(u);
    return stride;
}

static tw_access move_access(const unroller *u, const tw_access *old, const tw_shift *at)
{
    tw_access access = {.buffer = old->buffer, .offset = old->offset};
    for (int axis = 0; axis < u->old->axis_count; axis++)
        access.offset += old->strides[axis] * at->by[axis];
    for (int d = 0; d < u->how->count; d++)
        if (u->how->digits[d].axis != TW_NONE)
            access.strides[u->how->digits[d].axis] =
                old->strides[u->how->owners[d]] * u->how->digits[d].stride;
    access.strides[TW_LEAP_PASS] = find_travel(u, old->buffer);
    return access;
}

static int make_integer(unroller *u, int64_t value)
{
    return tw_graph_constant(&u->graph, (tw_value){.type = TW_I64, .integer = value});
}

/* `sum`, which may be TW_NONE, plus a multiple of a position. */
static int add_position(unroller *u, int sum, int axis, int64_t factor)
{
    tw_graph *graph = &u->graph;
    if (!factor)
        return sum;
    int term = tw_graph_leaf(graph, TW_NODE_POSITION, TW_I64, axis);
    if (factor != 1)
        term = tw_graph_apply(graph, TW_OP_MUL, term, make_integer(u, factor));
    return sum == TW_NONE ? term : tw_graph_apply(graph, TW_OP_ADD, sum, term);
}

static int make_offset(unroller *u, const tw_access *access)
{
    int sum = access->offset ? make_integer(u, access->offset) : TW_NONE;
    for (int axis = 0; axis < TW_LEAP_RANK; axis++)
        sum = add_position(u, sum, axis, access->strides[axis]);
    return sum == TW_NONE ? make_integer(u, 0) : sum;
}

static TW_OWN_FRAME int copy_position(unroller *u, const place *p, int axis)
{
    tw_access line = {0};
    line.strides[axis] = 1;
    line = move_access(u, &line, &p->at);
    return make_offset(u, &line);
}

static TW_OWN_FRAME int copy_read(unroller *u, const place *p, const tw_node *node)
{
    tw_access access = move_access(u, &u->old->accesses[node->which], &p->at);
    if (u->own->kind != TW_LEAP_SWEEP && u->own->parameters[access.buffer] == TW_NONE)
        return tw_graph_node(&u->graph,
                             (tw_node){TW_NODE_GATHER, .type = node->type,
                                       .args = {make_offset(u, &access), TW_NONE, TW_NONE},
                                       .which = access.buffer});
    const tw_storage *storage = &u->how->plan->storages[u->how->step->storages[access.buffer]];
    return add_position(u, tw_graph_read(&u->graph, &access), TW_LEAP_PASS,
                        storage->counter == u->how->repeat->counter ? find_pace(u) : 0);
}

static int copy(unroller *u, place *p, int n);

/* The terms come in the order of a plain kernel's loops. */
static TW_OWN_FRAME int copy_sum(unroller *u, const place *p, tw_op op, tw_axes over, int term)
{
    tw_graph *graph = &u->graph;
    int total = tw_graph_constant(graph, tw_reducer_identity(op, u->old->nodes[term].type));
    int64_t count = tw_axes_volume(u->old->extents, over);
    for (int64_t k = 0; k < count && !u->is_too_long; k++) {
        tw_shift at = p->at;
        int64_t each = count;
        TW_EACH_AXIS (axis, over)
            at.by[axis] = k / (each /= u->old->extents[axis]) % u->old->extents[axis];
        total = tw_graph_apply(graph, op, total, copy(u, find_place(u, &at), term));
    }
    return total;
}

static TW_OWN_FRAME int copy_stage(unroller *u, const place *p, const tw_node *node)
{
    tw_shift at = p->at;
    TW_EACH_AXIS (axis, node->uses)
        at.by[axis] += u->old->shifts[node->which].by[axis];
    return tw_graph_stage(&u->graph, copy(u, find_place(u, &at), node->args[0]), &(tw_shift){{0}});
}

static bool is_integer(const unroller *u, int n)
{
    const tw_node *node = &u->graph.group.nodes[n];
    return node->kind == TW_NODE_CONSTANT && tw_type_is_integer(node->type);
}

/* Only integers are folded, so the rest rounds as it did. */
static int copy_operation(unroller *u, place *p, const tw_node *old)
{
    tw_node node = *old;
    tw_value args[3] = {0}, value;
    bool is_known = node.kind == TW_NODE_APPLY && tw_type_is_integer(node.type);
    for (int i = 0; i < 3 && old->args[i] != TW_NONE; i++) {
        node.args[i] = copy(u, p, old->args[i]);
        args[i] = u->graph.group.nodes[node.args[i]].constant;
        if (i == 0 && tw_node_applies(old, TW_OP_IF) && is_integer(u, node.args[0]) &&
            (is_known || node.which == TW_COMPONENT))
            return tw_graph_cast(&u->graph, copy(u, p, old->args[args[0].integer ? 1 : 2]),
                                 node.type);
        is_known &= is_integer(u, node.args[i]);
    }
    if (is_known && node.op >= TW_OP_CAST && !tw_value_apply(node.op, node.type, args, &value))
        return tw_graph_constant(&u->graph, value);
    if (node.kind == TW_NODE_GATHER || node.kind == TW_NODE_SCATTER) {
        bool scatters = node.kind == TW_NODE_SCATTER;
        node.args[scatters] = add_position(u, tw_graph_cast(&u->graph, node.args[scatters], TW_I64),
                                           TW_LEAP_PASS, find_travel(u, scatters ? 0 : node.which));
    }
    return tw_graph_node(&u->graph, node);
}

static int copy_anew(unroller *u, place *p, const tw_node *node)
{
    switch (node->kind) {
    case TW_NODE_POSITION:
        return copy_position(u, p, node->which);
    case TW_NODE_READ:
        return copy_read(u, p, node);
    case TW_NODE_STAGE:
        return copy_stage(u, p, node);
    case TW_NODE_REDUCE:
        return copy_sum(u, p, node->op, node->over, node->args[0]);
    case TW_NODE_TOTAL:
        return copy_sum(u, p, u->old->reducer, u->old->reduced, u->old->term);
    default:
        return copy_operation(u, p, node);
    }
}

static int copy(unroller *u, place *p, int n)
{
    u->is_too_long |= u->graph.group.node_count > TW_MAX_NODES;
    if (u->is_too_long)
        return tw_graph_constant(&u->graph, (tw_value){.type = u->old->nodes[n].type});
    if (!p->copies[n])
        p->copies[n] = copy_anew(u, p, &u->old->nodes[n]) + 1;
    return p->copies[n] - 1;
}

static tw_leap_result copy_result(unroller *u, int64_t number)
{
    tw_shift at = {{0}};
    for (int d = 0; d < u->how->count; d++) {
        const tw_leap_digit *digit = &u->how->digits[d];
        if (digit->axis != TW_NONE)
            continue;
        at.by[u->how->owners[d]] += number % digit->extent * digit->stride;
        number /= digit->extent;
    }
    return (tw_leap_result){copy(u, find_place(u, &at), u->old->result),
                            move_access(u, u->old->accesses, &at).offset, 0};
}

bool tw_leap_unroll(tw_arena *arena, const tw_leap_unrolling *how, tw_leap_step *own)
{
    const tw_group *old = &how->step->group;
    unroller u = {how, own, old, .graph = {.arena = arena}};
    tw_group *g = &u.graph.group;
    *g = (tw_group){TW_LEAP_PASS + 1,
                    {1, 1, 1, TW_LEAP_DEPTH},
                    TW_AXIS(TW_LEAP_PASS + 1) - 1,
                    .buffers = old->buffers,
                    .buffer_count = old->buffer_count,
                    .copies = 1,
                    .term = TW_NONE,
                    .update = TW_NONE};
    int64_t count = 1;
    for (const tw_leap_digit *d = how->digits; d < how->digits + how->count; d++)
        if (d->axis == TW_NONE)
            count *= d->extent;
        else
            g->extents[d->axis] = d->extent;
    if (count > TW_LEAP_RESULTS || old->copies > 1 ||
        (tw_group_scatters(old) && old->nodes[old->result].kind != TW_NODE_SCATTER))
        return false;
    TW_PUSH(arena, g->accesses, g->access_count, move_access(&u, old->accesses, &(tw_shift){{0}}));
    for (int64_t number = 0; number < count; number++)
        TW_PUSH(arena, own->results, own->result_count, copy_result(&u, number));
    g->result = g->node_count - 1;
    own->group = tw_arena_copy(arena, g, 1, sizeof *g);
    return !u.is_too_long;
}
