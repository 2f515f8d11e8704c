/* Encloses the bounds of a loop, which may use the counters around it. */
#include "codegen/plan/counters.h"

#include "base/numbers.h"
#include "codegen/instance/interval.h"
#include "codegen/plan/steering.h"

static const int64_t FARTHEST = INT64_MAX / 4;

static tw_interval enclose(const tw_home *counters, const tw_expr *expr)
{
    if (expr->type != TW_I64)
        return TW_EVERYTHING;
    if (expr->op == TW_OP_CONSTANT)
        return (tw_interval){expr->constant.integer, expr->constant.integer};
    const tw_home *outer = expr->op == TW_OP_INDEX ? &counters[expr->index->id] : NULL;
    if (outer && outer->extents[0] > 0)
        return (tw_interval){outer->firsts[0], outer->firsts[0] + outer->extents[0] - 1};
    if (expr->op <= TW_OP_CAST)
        return TW_EVERYTHING;
    return tw_interval_apply(expr->op, enclose(counters, expr->args[0]),
                             expr->count > 1 ? enclose(counters, expr->args[1]) : TW_EVERYTHING);
}

static bool is_near(const tw_home *counters, const tw_expr *bound, tw_interval *range)
{
    *range = tw_steering_accepts(bound) ? enclose(counters, bound) : TW_EVERYTHING;
    return range->least >= -FARTHEST && range->most <= FARTHEST;
}

bool tw_counter_range(const tw_home *counters, const tw_index *counter, int64_t *first,
                      int64_t *extent)
{
    tw_interval low, high;
    bool known = is_near(counters, counter->low, &low) && is_near(counters, counter->high, &high);
    *first = known ? low.least : 0;
    *extent = known ? tw_max(high.most - low.least, 0) : 0;
    return known;
}
