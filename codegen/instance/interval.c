/* The range of each operation that has a useful one. */
#include "codegen/instance/interval.h"

#include "base/numbers.h"

enum { LONGEST_BOUNDED_TABLE = 1 << 12 };

/* For operations whose extremes lie at the corners. */
static tw_interval bounds_at_corners(tw_op op, tw_interval x, tw_interval y)
{
    tw_interval found = {INT64_MAX, INT64_MIN};
    for (int corner = 0; corner < 4; corner++) {
        int64_t p = corner & 1 ? x.most : x.least, q = corner & 2 ? y.most : y.least, r = 0;
        if (op == TW_OP_MIN || op == TW_OP_MAX)
            r = op == TW_OP_MIN ? tw_min(p, q) : tw_max(p, q);
        else if (op == TW_OP_FLOOR_DIV)
            r = tw_divide_down(p, q);
        else if (op == TW_OP_ADD   ? __builtin_add_overflow(p, q, &r)
                 : op == TW_OP_SUB ? __builtin_sub_overflow(p, q, &r)
                                   : __builtin_mul_overflow(p, q, &r))
            return TW_EVERYTHING;
        found = (tw_interval){tw_min(found.least, r), tw_max(found.most, r)};
    }
    return found;
}

tw_interval tw_interval_apply(tw_op op, tw_interval x, tw_interval y)
{
    if (op == TW_OP_ADD || op == TW_OP_SUB || op == TW_OP_MUL || op == TW_OP_MIN ||
        op == TW_OP_MAX || (op == TW_OP_FLOOR_DIV && y.least > 0))
        return bounds_at_corners(op, x, y);
    if (op == TW_OP_NEG)
        return bounds_at_corners(TW_OP_SUB, (tw_interval){0, 0}, x);
    if (op == TW_OP_ABS && x.least > INT64_MIN)
        return (tw_interval){0, tw_max(x.most, -x.least)};
    if (op == TW_OP_MOD && y.least > 0)
        return (tw_interval){0, y.most - 1};
    if (op == TW_OP_BIT_AND && (x.least >= 0 || y.least >= 0))
        return (tw_interval){0, y.least >= 0 ? y.most : x.most};
    return op == TW_OP_POPCOUNT ? (tw_interval){0, 64} : TW_EVERYTHING;
}

tw_interval tw_interval_of_table(const tw_tensor *tensor)
{
    int64_t count = 1;
    for (int axis = 0; axis < tensor->rank; axis++)
        count *= tensor->extents[axis];
    if (!tensor->table || !tw_type_is_integer(tensor->type) || count < 1 ||
        count > LONGEST_BOUNDED_TABLE)
        return TW_EVERYTHING;
    tw_interval bounds = {INT64_MAX, INT64_MIN};
    for (int64_t at = 0; at < count; at++) {
        const char *element = (const char *)tensor->table + at * tw_types[tensor->type].size;
        int64_t value = tw_value_load(tensor->type, element).integer;
        bounds = (tw_interval){tw_min(bounds.least, value), tw_max(bounds.most, value)};
    }
    return bounds;
}
