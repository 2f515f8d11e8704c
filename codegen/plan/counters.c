/* Interval arithmetic on the bounds of loops. */
#include "codegen/plan/counters.h"

#include "base/numbers.h"
#include "codegen/plan/steering.h"

static const int64_t FARTHEST = INT64_MAX / 4;

typedef struct {
    int64_t least, most;
} interval;

/* For operations that are monotonic in each operand, whose extremes are therefore at corners. */
static bool combine(tw_op op, interval a, interval b, interval *result)
{
    *result = (interval){INT64_MAX, INT64_MIN};
    for (int corner = 0; corner < 4; corner++) {
        tw_value args[] = {{TW_I64, .integer = corner & 1 ? a.most : a.least},
                           {TW_I64, .integer = corner & 2 ? b.most : b.least}},
                 value;
        if (op == TW_OP_MUL &&
            __builtin_mul_overflow(args[0].integer, args[1].integer, &value.integer))
            return false;
        tw_value_apply(op, TW_I64, args, &value);
        *result =
            (interval){tw_min(result->least, value.integer), tw_max(result->most, value.integer)};
    }
    return true;
}

static bool enclose(const tw_home *counters, const tw_expr *expr, interval *result);

static bool enclose_operation(const tw_home *counters, const tw_expr *expr, interval *result)
{
    interval a, b;
    if (expr->op == TW_OP_NEG)
        return enclose(counters, expr->args[0], &b) && combine(TW_OP_SUB, (interval){0}, b, result);
    if (expr->count != 2 || !enclose(counters, expr->args[0], &a) ||
        !enclose(counters, expr->args[1], &b))
        return false;
    switch (expr->op) {
    case TW_OP_MOD:
        *result = (interval){0, b.most - 1};
        return b.least > 0;
    case TW_OP_FLOOR_DIV:
        return b.least > 0 && combine(expr->op, a, b, result);
    case TW_OP_ADD:
    case TW_OP_SUB:
    case TW_OP_MUL:
    case TW_OP_MIN:
    case TW_OP_MAX:
        return combine(expr->op, a, b, result);
    default:
        return false;
    }
}

static bool enclose(const tw_home *counters, const tw_expr *expr, interval *result)
{
    if (expr->type != TW_I64)
        return false;
    if (expr->op == TW_OP_CONSTANT) {
        *result = (interval){expr->constant.integer, expr->constant.integer};
    } else if (expr->op == TW_OP_INDEX && counters[expr->index->id].extents[0] > 0) {
        const tw_home *outer = &counters[expr->index->id];
        *result = (interval){outer->firsts[0], outer->firsts[0] + outer->extents[0] - 1};
    } else if (!enclose_operation(counters, expr, result)) {
        return false;
    }
    return result->least >= -FARTHEST && result->most <= FARTHEST;
}

bool tw_counter_range(const tw_home *counters, const tw_index *counter, int64_t *first,
                      int64_t *extent)
{
    interval low, high;
    bool known = tw_steering_accepts(counter->low) && tw_steering_accepts(counter->high) &&
                 enclose(counters, counter->low, &low) && enclose(counters, counter->high, &high);
    *first = known ? low.least : 0;
    *extent = known ? tw_max(high.most - low.least, 0) : 0;
    return known;
}
