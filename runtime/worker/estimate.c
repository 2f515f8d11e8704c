/* Running error analysis. Each operation adds its own rounding to what it makes of its operands'
 * errors. A sum may be taken in any order, so it gets a bound that holds, with high probability,
 * for all of them: the worst case would let a kernel drop terms unnoticed. */
#include "runtime/worker/estimate.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "codegen/ragged.h"

enum { FUNCTION_ULPS = 4 }; /* what the language promises */

struct tw_estimator {
    const tw_group *group;
    const tw_data *data;
    int64_t max_terms;
    int64_t position[TW_MAX_AXES];
    uint64_t visit, visits; /* each stay at a position has a number */
    uint64_t random;
    struct {
        uint64_t visit;
        tw_estimate estimate;
    } known[]; /* one a node */
};

static tw_estimate evaluate(tw_estimator *e, int index);

static double size_of(tw_value value)
{
    return fabs(value.real) + fabs(value.imag);
}

static double epsilon_of(tw_type type)
{
    return tw_types[type].part == TW_F32 ? FLT_EPSILON : DBL_EPSILON;
}

static double tiniest_of(tw_type type)
{
    return tw_types[type].part == TW_F32 ? FLT_MIN : DBL_MIN;
}

/* One unit in the last place; a tiny result may also underflow. */
static double rounding_of(tw_value value)
{
    if (tw_type_is_integer(value.type))
        return 0;
    return epsilon_of(value.type) * size_of(value) + tiniest_of(value.type);
}

double tw_value_distance(tw_value a, tw_value b)
{
    if (tw_type_is_integer(a.type))
        return a.integer == b.integer ? 0 : INFINITY;
    return (a.real == b.real ? 0 : fabs(a.real - b.real)) +
           (a.imag == b.imag ? 0 : fabs(a.imag - b.imag));
}

/* How far the result moves when one operand moves by its error, each way. */
static double sensitivity(const tw_node *node, const tw_value *args, int which, double error,
                          tw_value result)
{
    if (!isfinite(error))
        return INFINITY;
    double furthest = 0;
    for (int way = 0; way < (tw_type_is_complex(args[which].type) ? 4 : 2); way++) {
        tw_value moved[3], other;
        memcpy(moved, args, sizeof moved);
        *(way < 2 ? &moved[which].real : &moved[which].imag) += way % 2 ? error : -error;
        if (tw_value_apply(node->op, node->type, moved, &other))
            return INFINITY;
        double distance = tw_value_distance(other, result);
        furthest = isnan(distance) ? INFINITY : fmax(furthest, distance);
    }
    return furthest;
}

static tw_estimate apply(tw_estimator *e, const tw_node *node)
{
    tw_value args[3] = {0};
    double errors[3] = {0};
    for (int i = 0; i < 3 && node->args[i] != TW_NONE; i++) {
        tw_estimate arg = evaluate(e, node->args[i]);
        args[i] = arg.value;
        errors[i] = arg.error;
    }
    tw_estimate out = {.value = {.type = node->type}};
    if (tw_value_apply(node->op, node->type, args, &out.value))
        return (tw_estimate){{.type = node->type}, INFINITY};

    out.error = rounding_of(out.value);
    if (node->op == TW_OP_ADD || node->op == TW_OP_SUB) {
        out.error += errors[0] + errors[1];
    } else if (node->op == TW_OP_MUL) {
        out.error += errors[0] * (size_of(args[1]) + errors[1]) + errors[1] * size_of(args[0]);
    } else {
        out.error *= FUNCTION_ULPS;
        for (int i = 0; i < 3; i++)
            if (errors[i] != 0)
                out.error += sensitivity(node, args, i, errors[i], out.value);
    }
    return out;
}

/* The operations that evaluate only what they need. */
static tw_estimate choose(tw_estimator *e, const tw_node *node)
{
    tw_estimate test = evaluate(e, node->args[0]);
    int64_t which = test.value.integer;
    if (test.error != 0 || (node->op == TW_OP_PICK && (which < 0 || which > 1)))
        return (tw_estimate){{.type = node->type}, INFINITY};
    if (node->op == TW_OP_IF || node->op == TW_OP_PICK)
        return evaluate(e, node->args[1 + (node->op == TW_OP_IF ? !which : which)]);
    if ((which != 0) == (node->op == TW_OP_AND))
        test = evaluate(e, node->args[1]);
    test.value.integer = test.value.integer != 0;
    return test;
}

/* Evaluates a node as if at a new position, and then comes back. */
static tw_estimate evaluate_moved(tw_estimator *e, int index)
{
    uint64_t visit = e->visit;
    e->visit = ++e->visits;
    tw_estimate estimate = evaluate(e, index);
    e->visit = visit;
    return estimate;
}

static tw_estimate shift(tw_estimator *e, const tw_node *node)
{
    const int64_t *by = e->group->shifts[node->which].by;
    for (int axis = 0; axis < e->group->axis_count; axis++)
        e->position[axis] += by[axis];
    tw_estimate estimate = evaluate_moved(e, node->args[0]);
    for (int axis = 0; axis < e->group->axis_count; axis++)
        e->position[axis] -= by[axis];
    return estimate;
}

static void move_on(tw_estimator *e, tw_axes over, bool at_random)
{
    TW_EACH_AXIS (axis, over) {
        int64_t extent = e->group->extents[axis];
        if (at_random)
            e->position[axis] = tw_random_below(&e->random, extent);
        else if (++e->position[axis] < extent)
            return;
        else
            e->position[axis] = 0;
    }
}

/* A reduction part of the way through, in the widest type of its kind. */
typedef struct {
    tw_estimate total; /* its error leaves out the order of a sum */
    int64_t terms;
    double sizes;   /* the sum of the terms' */
    double octaves; /* of a product: how far from 1 some order of its factors can get */
} running;

static void combine(tw_op op, running *r, tw_estimate term)
{
    tw_estimate *total = &r->total;
    tw_value args[2] = {total->value, tw_value_cast(term.value, total->value.type)};
    tw_value_apply(op, args[0].type, args, &total->value);
    term.error += rounding_of(term.value);
    r->terms++;
    r->sizes += size_of(term.value);
    if (op == TW_OP_ADD) {
        total->error += term.error;
    } else if (op == TW_OP_MUL) {
        double size = hypot(term.value.real, term.value.imag);
        total->error = total->error * size + term.error * size_of(args[0]);
        r->octaves += fabs(log2(size));
    } else if (op < TW_OP_LOWER || !isinf(term.value.real)) { /* a masked pair has no error */
        total->error = isnan(term.error) ? INFINITY : fmax(total->error, term.error);
    }
}

static tw_estimate conclude(tw_op op, const running *r, tw_type type, int64_t volume)
{
    tw_estimate total = r->total;
    bool is_float = !tw_type_is_integer(type);
    if (is_float && op == TW_OP_ADD) {
        double scale = (double)volume / (double)r->terms;
        total.value.real *= scale;
        total.value.imag *= scale;
        total.error *= scale;
        total.error += epsilon_of(type) * sqrt((double)volume) * size_of(total.value);
    }
    if (op == TW_OP_LOG_ADD) /* an error in an exponent is a relative one in the weight */
        total.error = (total.error + epsilon_of(type) * (sqrt((double)volume) + FUNCTION_ULPS)) *
                      fmax(total.value.imag, 1);
    if (is_float && op == TW_OP_MUL && (r->terms < volume || r->octaves > -log2(tiniest_of(type))))
        total.error = INFINITY;
    if (r->terms < volume && !is_float)
        total.error = INFINITY;
    total.value = tw_value_cast(total.value, type);
    total.error += rounding_of(total.value);
    return total;
}

/* `volume` is the number of terms. */
static tw_estimate reduce(tw_estimator *e, tw_op op, int term, tw_axes over, int64_t volume)
{
    tw_type type = e->group->nodes[term].type;
    tw_type wide = tw_type_is_integer(type) ? type : tw_type_is_complex(type) ? TW_C128 : TW_F64;
    int64_t before[TW_MAX_AXES];
    memcpy(before, e->position, sizeof before);
    TW_EACH_AXIS (axis, over)
        e->position[axis] = 0;
    running r = {.total = {tw_reducer_identity(op, wide), 0}};
    while (r.terms < tw_min(volume, e->max_terms)) {
        combine(op, &r, evaluate_moved(e, term));
        if (over & e->group->ragged)
            e->position[__builtin_ctzll(over)]++;
        else
            move_on(e, over, e->max_terms < volume);
    }
    memcpy(e->position, before, sizeof before);
    if (!tw_node_is_chained(e->group, term))
        return conclude(op, &r, type, volume);
    /* Its chains are summed in single precision. */
    tw_estimate total = conclude(op, &r, tw_type_is_complex(type) ? TW_C64 : TW_F32, volume);
    total.value = tw_value_cast(total.value, type);
    total.error += r.sizes * FLT_EPSILON;
    return total;
}

static tw_estimate reduce_node(tw_estimator *e, const tw_node *node)
{
    if (node->args[1] == TW_NONE)
        return reduce(e, node->op, node->args[0], node->over,
                      tw_axes_volume(e->group->extents, node->over));
    tw_estimate count = evaluate(e, node->args[1]);
    if (count.error != 0 || count.value.integer == 0)
        return (tw_estimate){tw_reducer_identity(node->op, node->type), count.error};
    return reduce(e, node->op, node->args[0], node->over, count.value.integer);
}

static tw_estimate gather(tw_estimator *e, const tw_node *node)
{
    tw_estimate offset = evaluate(e, node->args[0]);
    if (offset.error != 0)
        return (tw_estimate){{.type = node->type}, INFINITY};
    tw_cell element = tw_data_at(e->data, node->which, offset.value.integer);
    return (tw_estimate){tw_value_load(node->type, &element), 0};
}

static tw_estimate compute(tw_estimator *e, const tw_node *node)
{
    const tw_group *group = e->group;
    switch (node->kind) {
    case TW_NODE_CONSTANT:
        return (tw_estimate){node->constant, 0};
    case TW_NODE_POSITION:
        return (tw_estimate){{.type = TW_I64, .integer = e->position[node->which]}, 0};
    case TW_NODE_READ: {
        tw_cell element = tw_data_element(e->data, node->which, e->position);
        tw_type type = group->buffers[group->accesses[node->which].buffer].type;
        tw_value value = tw_value_load(type, &element);
        return (tw_estimate){type == node->type ? value : tw_value_cast(value, node->type), 0};
    }
    case TW_NODE_STAGE:
        return shift(e, node);
    case TW_NODE_REDUCE:
        return reduce_node(e, node);
    case TW_NODE_TOTAL:
        return reduce(e, group->reducer, group->term, group->reduced,
                      tw_axes_volume(group->extents, group->reduced));
    case TW_NODE_GATHER:
        return gather(e, node);
    case TW_NODE_SCATTER:
    case TW_NODE_WRITTEN: /* scatters are not tuned */
        return (tw_estimate){{.type = node->type}, INFINITY};
    case TW_NODE_APPLY:
        break;
    }
    return node->op < TW_OP_CAST ? choose(e, node) : apply(e, node);
}

static tw_estimate evaluate(tw_estimator *e, int index)
{
    if (e->known[index].visit != e->visit) {
        e->known[index].estimate = compute(e, &e->group->nodes[index]);
        e->known[index].visit = e->visit;
    }
    return e->known[index].estimate;
}

tw_estimate tw_estimator_run(tw_estimator *estimator, const int64_t *position)
{
    memcpy(estimator->position, position, sizeof estimator->position);
    tw_estimate estimate = evaluate_moved(estimator, estimator->group->result);
    estimate.value = tw_value_cast(estimate.value, estimator->group->buffers[0].type);
    return estimate;
}

double tw_estimator_cost(const tw_group *group)
{
    tw_axes inner = ~(group->parallel | group->reduced);
    double cost = 0;
    for (int i = 0; i <= group->result; i++)
        cost += (double)tw_axes_volume(group->extents, group->nodes[i].uses & inner);
    return cost * (double)tw_axes_volume(group->extents, group->reduced) *
           (double)tw_max(group->shift_count, 1);
}

tw_estimator *tw_estimator_create(const tw_data *data, int64_t max_terms)
{
    const tw_group *group = data->group;
    tw_estimator *e = calloc(1, sizeof *e + (size_t)group->node_count * sizeof *e->known);
    if (e) {
        e->group = group;
        e->data = data;
        e->max_terms = max_terms;
    }
    return e;
}

void tw_estimator_destroy(tw_estimator *estimator)
{
    free(estimator);
}
