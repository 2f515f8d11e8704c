/* Recognises and evaluates the formulas that steer a plan from the host. */
#include "codegen/plan/steering.h"

#include <inttypes.h>

enum { MOST_OPERATIONS = 256 }; /* a shared operand counts, and is evaluated, at each use */

/* A temporary must give the same bits at every read, and a kernel may round floats differently. */
static bool is_exact(const tw_expr *expr)
{
    return tw_type_is_integer(expr->type) || expr->count == 0 || expr->op == TW_OP_CAST;
}

static bool accepts(const tw_expr *expr, bool in_temporary, int *operations)
{
    if (++*operations > MOST_OPERATIONS || (in_temporary && !is_exact(expr)))
        return false;
    if (expr->op == TW_OP_REDUCE || expr->op == TW_OP_PICK)
        return false;
    if (expr->op == TW_OP_TEMPORARY)
        return expr->count == 0 && accepts(expr->stage->value, true, operations);
    if (expr->op == TW_OP_READ && expr->count > 0 && (!expr->tensor->table || expr->boundaries))
        return false;
    for (int i = 0; i < expr->count; i++)
        if (!accepts(expr->args[i], in_temporary, operations))
            return false;
    return true;
}

bool tw_steering_accepts(const tw_expr *formula)
{
    int operations = 0;
    return accepts(formula, false, &operations);
}

void tw_steering_visit(const tw_expr *formula, void (*visit)(void *context, const tw_expr *leaf),
                       void *context)
{
    if (formula->op == TW_OP_TEMPORARY)
        tw_steering_visit(formula->stage->value, visit, context);
    if (formula->op == TW_OP_READ || formula->op == TW_OP_INDEX)
        visit(context, formula);
    for (int i = 0; i < formula->count; i++)
        tw_steering_visit(formula->args[i], visit, context);
}

static tw_status read_table(const tw_steering *steering, const tw_expr *read, tw_value *value)
{
    const tw_tensor *table = read->tensor;
    int64_t offset = 0;
    for (int axis = 0; axis < table->rank; axis++) {
        TW_TRY(tw_steering_value(steering, read->args[axis], value));
        if (value->integer < 0 || value->integer >= table->extents[axis])
            return tw_error_at(steering->err, TW_ERR_RUN, read->where,
                               "out of range: `%s` is read at %" PRId64
                               " on axis %d, outside 0 <= subscript < %" PRId64,
                               table->name, value->integer, axis, table->extents[axis]);
        offset = offset * table->extents[axis] + value->integer;
    }
    const char *elements = table->table;
    *value = tw_value_load(table->type, elements + offset * tw_types[table->type].size);
    return TW_OK;
}

static tw_status choose(const tw_steering *steering, const tw_expr *expr, tw_value *value)
{
    TW_TRY(tw_steering_value(steering, expr->args[0], value));
    if (expr->op == TW_OP_IF)
        return tw_steering_value(steering, expr->args[value->integer ? 1 : 2], value);
    if ((value->integer != 0) == (expr->op == TW_OP_AND))
        TW_TRY(tw_steering_value(steering, expr->args[1], value));
    value->integer = value->integer != 0;
    return TW_OK;
}

static tw_status apply(const tw_steering *steering, const tw_expr *expr, tw_value *value)
{
    tw_value args[3];
    for (int i = 0; i < expr->count; i++)
        TW_TRY(tw_steering_value(steering, expr->args[i], &args[i]));
    const char *reason = tw_value_apply(expr->op, expr->type, args, value);
    return reason ? tw_error_at(steering->err, TW_ERR_RUN, expr->where, "%s", reason) : TW_OK;
}

tw_status tw_steering_value(const tw_steering *steering, const tw_expr *formula, tw_value *value)
{
    switch (formula->op) {
    case TW_OP_CONSTANT:
        *value = formula->constant;
        return TW_OK;
    case TW_OP_INDEX:
        *value = (tw_value){TW_I64, .integer = tw_pass_value(steering->pass, formula->index)};
        return TW_OK;
    case TW_OP_READ:
        return formula->tensor->table ? read_table(steering, formula, value)
                                      : steering->read(steering->context, formula->tensor, value);
    case TW_OP_TEMPORARY:
        return tw_steering_value(steering, formula->stage->value, value);
    case TW_OP_IF:
    case TW_OP_AND:
    case TW_OP_OR:
        return choose(steering, formula, value);
    default:
        return apply(steering, formula, value);
    }
}
