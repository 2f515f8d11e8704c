/* The value of a formula at one point: reads, boundary rules, temporaries and reductions. */
#include "expr/evaluate_formula.h"

#include <assert.h>
#include <inttypes.h>
#include <math.h>

/* A value that took less work than this is cheaper to work out again than to store. */
enum { WORTH_KEEPING = 16 };

static tw_value integer_value(int64_t integer)
{
    return (tw_value){.type = TW_I64, .integer = integer};
}

static tw_value real_value(double real, tw_type type)
{
    return tw_value_cast((tw_value){.type = TW_F64, .real = real}, type);
}

/* For operations that cannot fail. */
static tw_value combine(tw_op op, tw_type type, tw_value a, tw_value b)
{
    tw_value result;
    tw_value_apply(op, type, (tw_value[]){a, b}, &result);
    return result;
}

static int64_t integer_of(tw_evaluator *e, const tw_expr *expr)
{
    if (expr->op == TW_OP_INDEX)
        return e->indices[expr->index->id];
    return tw_evaluator_value(e, expr).integer;
}

bool tw_evaluator_holds(tw_evaluator *e, const tw_expr *condition)
{
    return !condition || integer_of(e, condition) != 0;
}

void tw_evaluator_sweep(tw_evaluator *e, const tw_index *const *indices, int count,
                        void (*visit)(tw_evaluator *e, void *context), void *context)
{
    if (count == 0) {
        visit(e, context);
        return;
    }
    int64_t low = integer_of(e, indices[0]->low), high = integer_of(e, indices[0]->high);
    int64_t *index = &e->indices[indices[0]->id], outer = *index;
    for (int64_t at = low; at < high && e->status == TW_OK; at++) {
        *index = at;
        tw_evaluator_sweep(e, indices + 1, count - 1, visit, context);
    }
    *index = outer;
}

static void fail_outside(tw_evaluator *e, tw_location where, const char *access, const char *name,
                         int axis, int64_t position, int64_t low, int64_t high)
{
    if (e->status == TW_OK)
        e->status = tw_error_at(e->err, TW_ERR_RUN, where,
                                "out of range: `%s` is %s at %" PRId64
                                " on axis %d, outside %" PRId64 " <= subscript < %" PRId64,
                                name, access, position, axis, low, high);
}

static void *element_at(const tw_evaluator *e, const tw_tensor *tensor, int64_t offset)
{
    return (char *)e->views[tensor->id].data + offset * tw_types[tensor->type].size;
}

void *tw_evaluator_destination(tw_evaluator *e, const tw_stage *stage)
{
    const tw_tensor *tensor = stage->target;
    int64_t offset = 0;
    for (int axis = 0; axis < tensor->rank; axis++) {
        int64_t position = integer_of(e, stage->subscripts[axis]);
        if (position < 0 || position >= tensor->extents[axis])
            fail_outside(e, stage->where, "written", tensor->name, axis, position, 0,
                         tensor->extents[axis]);
        else
            offset += position * e->views[tensor->id].strides[axis];
    }
    return e->status == TW_OK ? element_at(e, tensor, offset) : NULL;
}

/* What the boundary rules have made of a read so far. */
typedef struct {
    const tw_expr *constant; /* the first that was met */
    bool negated;
} crossing;

static bool reflects(tw_edge edge)
{
    return edge.rule == TW_EDGE_MIRROR || edge.rule == TW_EDGE_ODD;
}

/* Brings `position` inside an axis, one crossing at a time. False if no rule does. */
static bool cross(const tw_boundary *boundary, int64_t extent, int64_t *position, crossing *seen)
{
    int64_t at = *position;
    while (at < 0 || at >= extent) {
        tw_edge edge = at < 0 ? boundary->low : boundary->high;
        bool repeats = !reflects(edge) || (reflects(boundary->low) && reflects(boundary->high));
        if (edge.rule == TW_EDGE_CONSTANT) {
            seen->constant = seen->constant ? seen->constant : edge.value;
            at = 0;
            break;
        }
        if (edge.rule == TW_EDGE_NONE || extent == 0)
            return false;
        if (edge.rule == TW_EDGE_CLAMP) {
            at = at < 0 ? 0 : extent - 1;
        } else if (repeats && at / extent / 4 != 0) {
            at %= 4 * extent; /* Four lengths restore both the place and the sign. */
        } else {
            if (reflects(edge))
                at = at < 0 ? -1 - at : extent - 1 - (at - extent);
            else
                at += at < 0 ? extent : -extent;
            if (!seen->constant && (edge.rule == TW_EDGE_ODD || edge.rule == TW_EDGE_ANTIPERIODIC))
                seen->negated = !seen->negated;
        }
    }
    *position = at;
    return true;
}

static tw_value read_tensor(tw_evaluator *e, const tw_expr *expr)
{
    const tw_tensor *tensor = expr->tensor;
    crossing seen = {0};
    int64_t offset = 0;
    for (int axis = 0; axis < tensor->rank; axis++) {
        int64_t position = integer_of(e, expr->args[axis]), extent = tensor->extents[axis];
        if ((position >= 0 && position < extent) ||
            (expr->boundaries && cross(&expr->boundaries[axis], extent, &position, &seen)))
            offset += position * e->views[tensor->id].strides[axis];
        else
            fail_outside(e, expr->where, "read", tensor->name, axis, position, 0, extent);
    }
    if (e->status != TW_OK)
        return (tw_value){.type = expr->type};
    tw_value value = seen.constant ? tw_evaluator_value(e, seen.constant)
                                   : tw_value_load(tensor->type, element_at(e, tensor, offset));
    return seen.negated ? combine(TW_OP_NEG, value.type, value, value) : value;
}

static void exchange_indices(tw_evaluator *e, const tw_stage *stage, int64_t *values)
{
    for (int axis = 0; axis < stage->index_count; axis++) {
        int64_t *index = &e->indices[stage->indices[axis]->id], held = *index;
        *index = values[axis];
        values[axis] = held;
    }
}

/* Not inlined, so that only reads of temporaries pay for its stack. */
__attribute__((noinline)) static tw_value read_temporary(tw_evaluator *e, const tw_expr *expr)
{
    const tw_stage *stage = expr->stage;
    int64_t positions[TW_MAX_RANK];
    assert(stage->index_count <= TW_MAX_RANK);
    for (int axis = 0; axis < stage->index_count; axis++)
        positions[axis] = integer_of(e, expr->args[axis]);
    exchange_indices(e, stage, positions);
    for (int axis = 0; stage->bounded && axis < stage->index_count; axis++) {
        const tw_index *index = stage->indices[axis];
        int64_t position = e->indices[index->id];
        int64_t low = integer_of(e, index->low), high = integer_of(e, index->high);
        if (position < low || position >= high)
            fail_outside(e, expr->where, "read", stage->name, axis, position, low, high);
    }
    tw_value value = tw_evaluator_value(e, stage->value);
    exchange_indices(e, stage, positions);
    return value;
}

typedef struct {
    const tw_expr *expr;
    tw_value total;         /* or the best term, or the greatest one of a logsumexp */
    long double real, imag; /* float sums, wider than any element type */
    int64_t place;          /* of the best term */
    bool started;
} reduction;

static void add_to_sum(reduction *r, tw_value term)
{
    r->total.integer = (int64_t)((uint64_t)r->total.integer + (uint64_t)term.integer);
    r->real += term.real;
    r->imag += term.imag;
}

/* `real` holds the sum of exp(term - greatest). */
static void add_to_logsumexp(reduction *r, tw_value term)
{
    double greatest = r->total.real;
    if (term.real > greatest) {
        r->real = r->real * exp(greatest - term.real) + 1;
        r->total = term;
    } else {
        r->real += term.real == greatest ? 1 : exp(term.real - greatest);
    }
}

static bool is_better(const reduction *r, tw_value term)
{
    tw_op order = r->expr->reducer == TW_REDUCE_ARGMIN ? TW_OP_LT : TW_OP_GT;
    if (!r->started)
        return true;
    if (combine(TW_OP_ISNAN, TW_I64, r->total, r->total).integer)
        return false;
    return combine(TW_OP_ISNAN, TW_I64, term, term).integer ||
           combine(order, TW_I64, term, r->total).integer;
}

static void add_term(tw_evaluator *e, void *context)
{
    static const tw_op operations[TW_REDUCE_COUNT] = {
        [TW_REDUCE_PROD] = TW_OP_MUL, [TW_REDUCE_MIN] = TW_OP_MIN, [TW_REDUCE_MAX] = TW_OP_MAX};
    reduction *r = context;
    const tw_expr *expr = r->expr;
    e->work++;
    if (expr->count > 1 && !tw_evaluator_holds(e, expr->args[1]))
        return;
    tw_value term = tw_evaluator_value(e, expr->args[0]);
    if (expr->reducer == TW_REDUCE_SUM) {
        add_to_sum(r, term);
    } else if (expr->reducer == TW_REDUCE_LOGSUMEXP) {
        add_to_logsumexp(r, term);
    } else if (operations[expr->reducer]) {
        r->total =
            r->started ? combine(operations[expr->reducer], expr->type, r->total, term) : term;
    } else if (is_better(r, term)) {
        r->total = term;
        r->place = e->indices[expr->indices[0]->id];
    }
    r->started = true;
}

__attribute__((noinline)) static tw_value reduce(tw_evaluator *e, const tw_expr *expr)
{
    /* Casts saturate, so the infinities also give the extremes of integer types. */
    static const double empty[TW_REDUCE_COUNT] = {[TW_REDUCE_PROD] = 1,
                                                  [TW_REDUCE_MIN] = INFINITY,
                                                  [TW_REDUCE_MAX] = -INFINITY,
                                                  [TW_REDUCE_LOGSUMEXP] = -INFINITY};
    reduction r = {
        .expr = expr, .total = real_value(empty[expr->reducer], expr->type), .place = -1};
    tw_evaluator_sweep(e, expr->indices, expr->index_count, add_term, &r);
    if (expr->reducer == TW_REDUCE_ARGMIN || expr->reducer == TW_REDUCE_ARGMAX)
        return integer_value(r.place);
    if (expr->reducer == TW_REDUCE_LOGSUMEXP)
        return real_value(r.total.real + (double)logl(r.real), expr->type);
    if (expr->reducer != TW_REDUCE_SUM || tw_type_is_integer(expr->type))
        return r.total;
    return tw_value_cast((tw_value){TW_C128, 0, (double)r.real, (double)r.imag}, expr->type);
}

static tw_value pick(tw_evaluator *e, const tw_expr *expr)
{
    int64_t position = integer_of(e, expr->args[0]);
    if (position >= 0 && position < expr->count - 1)
        return tw_evaluator_value(e, expr->args[position + 1]);
    fail_outside(e, expr->where, "read", "[...]", 0, position, 0, expr->count - 1);
    return (tw_value){.type = expr->type};
}

static tw_value apply(tw_evaluator *e, const tw_expr *expr)
{
    tw_value args[2], result = {.type = expr->type};
    assert(expr->count <= 2);
    for (int k = 0; k < expr->count; k++)
        args[k] = tw_evaluator_value(e, expr->args[k]);
    const char *reason = tw_value_apply(expr->op, expr->type, args, &result);
    if (reason && e->status == TW_OK)
        e->status = tw_error_at(e->err, TW_ERR_RUN, expr->where, "%s", reason);
    return result;
}

static tw_value work_out(tw_evaluator *e, const tw_expr *expr)
{
    const tw_expr *const *args = expr->args;
    switch (expr->op) {
    case TW_OP_CONSTANT:
        return expr->constant;
    case TW_OP_INDEX:
        return integer_value(e->indices[expr->index->id]);
    case TW_OP_READ:
        return read_tensor(e, expr);
    case TW_OP_TEMPORARY:
        return read_temporary(e, expr);
    case TW_OP_REDUCE:
        return reduce(e, expr);
    case TW_OP_IF:
        return tw_evaluator_value(e, args[tw_evaluator_holds(e, args[0]) ? 1 : 2]);
    case TW_OP_AND:
        return integer_value(tw_evaluator_holds(e, args[0]) && tw_evaluator_holds(e, args[1]));
    case TW_OP_OR:
        return integer_value(tw_evaluator_holds(e, args[0]) || tw_evaluator_holds(e, args[1]));
    case TW_OP_PICK:
        return pick(e, expr);
    default:
        return apply(e, expr);
    }
}

tw_value tw_evaluator_value(tw_evaluator *e, const tw_expr *expr)
{
    const tw_usage *usage = &e->memo.usages[expr->id];
    tw_value value = {.type = expr->type};
    if (e->status != TW_OK)
        return value;
    if (!usage->recurs)
        return work_out(e, expr);
    if (usage->remembered && tw_memo_find(&e->memo, expr, e->indices, &value))
        return value;
    uint64_t before = e->work++;
    value = work_out(e, expr);
    if (e->work - before > WORTH_KEEPING) {
        tw_memo_keep(&e->memo, expr, e->indices, value);
        e->work = before + 1; /* Its users need not pay for it again. */
    }
    return value;
}
