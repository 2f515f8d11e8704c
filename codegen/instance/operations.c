/* Operations: those that evaluate only what they need, those that can fail, and those that are
 * made of simpler ones. */
#include "codegen/components.h"
#include "codegen/instance/builder.h"

enum { MAX_MULTIPLIED_POWER = 64 };

static tw_made convert_given(tw_builder *b, const tw_scope *s, const tw_expr *condition, bool holds,
                             const tw_expr *expr)
{
    const tw_fact *facts = b->facts;
    tw_facts_add(b, s, condition, holds);
    tw_made made = tw_convert(b, s, expr);
    b->facts = facts;
    return made;
}

/* `if`, `and` and `or`. */
static tw_made convert_conditional(tw_builder *b, const tw_scope *s, const tw_expr *expr)
{
    tw_made test = tw_convert(b, s, expr->args[0]);
    int truth = test.value;
    bool may_hold = tw_truth_may_hold(b, &truth);
    if (truth == TW_NONE && expr->op == TW_OP_IF) {
        tw_made branch = tw_convert(b, s, expr->args[may_hold ? 1 : 2]);
        return (tw_made){branch.value, tw_fault_join(b, test.fault, branch.fault)};
    }
    tw_node node = {TW_NODE_APPLY, expr->op, expr->type, .args = {test.value, TW_NONE, TW_NONE}};
    int fault = test.fault;
    for (int i = 1; i < expr->count; i++) {
        bool holds = i == 1 && expr->op != TW_OP_OR;
        tw_made branch = convert_given(b, s, expr->args[0], holds, expr->args[i]);
        node.args[i] = branch.value;
        fault = tw_fault_join(b, fault,
                              (holds ? tw_fault_if : tw_fault_unless)(b, test.value, branch.fault));
    }
    return (tw_made){tw_graph_node(b->graph, node), fault};
}

/* The pass needs every term at every pair, so a fault of one is a fault of all. */
static tw_made convert_joint(tw_builder *b, const tw_scope *s, const tw_expr *expr, int axis)
{
    int values[expr->count], fault = TW_NONE;
    bool was_in_mask = b->in_mask;
    b->in_mask = true; /* a term may have a mask of its own */
    for (int k = 1; k < expr->count; k++) {
        tw_made term = tw_convert(b, s, expr->args[k]);
        values[k - 1] = term.value;
        fault = tw_fault_join(b, fault, term.fault);
    }
    b->in_mask = was_in_mask;
    b->irregularities++;
    return (tw_made){tw_components_join(b->graph, &axis, 1, values, TW_JOINT), fault};
}

static TW_OWN_FRAME tw_made convert_pick(tw_builder *b, const tw_scope *s, const tw_expr *expr)
{
    tw_made picked = {TW_NONE, TW_NONE};
    const tw_form *place = tw_form_of(b, s, expr->args[0], &picked.fault);
    tw_axes axes = tw_form_axes(b, place);
    if (expr->is_joint && __builtin_popcountll(axes) == 1 &&
        tw_axes_volume(b->graph->group.extents, axes) == expr->count - 1)
        return convert_joint(b, s, expr, __builtin_ctzll(axes));
    tw_check check = {expr->where, NULL, "[...]", "read", .high = expr->count - 1};
    picked.fault = tw_fault_join(b, picked.fault, tw_fault_outside(b, check, place));
    tw_interval bounds = tw_form_bounds(b, place, NULL);
    if (b->unrolling && tw_form_is_constant(b, place) && tw_form_stays(b, place, 0, check.high)) {
        tw_made entry = tw_convert(b, s, expr->args[place->constant + 1]);
        return (tw_made){entry.value, tw_fault_join(b, picked.fault, entry.fault)};
    }
    b->irregularities++;
    for (int64_t k = tw_max(bounds.least, 0); k <= tw_min(bounds.most, expr->count - 2); k++) {
        int is_it = tw_make_comparison(b, TW_OP_EQ, tw_form_node(b, place), tw_make_integer(b, k));
        const tw_fact *facts = b->facts;
        tw_facts_add_truth(b, is_it, true);
        tw_made entry = tw_convert(b, s, expr->args[k + 1]);
        b->facts = facts;
        picked.value = picked.value == TW_NONE
                           ? entry.value
                           : tw_make_choice(b, is_it, entry.value, picked.value);
        picked.fault = tw_fault_join(b, picked.fault, tw_fault_if(b, is_it, entry.fault));
    }
    if (picked.value == TW_NONE)
        picked.value = tw_make_real(b, expr->type, 0);
    return picked;
}

static int multiply_out(tw_graph *graph, int base, int64_t power)
{
    if (power < 0)
        return tw_graph_apply(graph, TW_OP_RCP, multiply_out(graph, base, -power), TW_NONE);
    if (power == 0)
        return tw_graph_constant(graph,
                                 tw_reducer_identity(TW_OP_MUL, graph->group.nodes[base].type));
    if (power == 1)
        return base;
    int half = multiply_out(graph, base, power / 2);
    int square = tw_graph_apply(graph, TW_OP_MUL, half, half);
    return power % 2 ? tw_graph_apply(graph, TW_OP_MUL, square, base) : square;
}

static bool is_multiplied_out(const tw_expr *expr)
{
    const tw_expr *power = expr->args[1];
    bool is_natural = tw_type_is_integer(expr->type) || power->type == TW_U64;
    return power->op == TW_OP_CONSTANT && tw_type_is_integer(power->type) &&
           power->constant.integer >= (is_natural ? 0 : -MAX_MULTIPLIED_POWER) &&
           power->constant.integer <= MAX_MULTIPLIED_POWER;
}

static int find_fault(tw_builder *b, const tw_expr *expr, int operand)
{
    bool divides = expr->op == TW_OP_FLOOR_DIV || expr->op == TW_OP_MOD;
    if (!tw_type_is_integer(expr->type) || !(divides || expr->op == TW_OP_POW))
        return TW_NONE;
    tw_type type = tw_node_at(b, operand)->type;
    tw_interval bounds = tw_node_bounds(b, operand);
    if (divides ? bounds.least > 0 || bounds.most < 0 : bounds.least >= 0 || type == TW_U64)
        return TW_NONE;
    tw_check check = {expr->where, .reason = divides ? "integer division by zero"
                                                     : "an integer to a negative power"};
    int truth =
        tw_make(b, divides ? TW_OP_NE : TW_OP_GE, TW_I64, operand, tw_make_real(b, type, 0));
    return tw_fault_of(b, check, truth, TW_NONE);
}

static int find_value(tw_builder *b, const tw_expr *expr, int x, int y)
{
    int folded = b->unrolling ? tw_fold(b, expr->op, expr->type, x, y,
                                        tw_unrolling_folds(b->unrolling, expr))
                              : TW_NONE;
    if (folded != TW_NONE)
        return folded;
    if (expr->op == TW_OP_POW && is_multiplied_out(expr))
        return multiply_out(b->graph, x, expr->args[1]->constant.integer);
    if (b->in_mask && expr->op >= TW_OP_LT && expr->op <= TW_OP_NE)
        return tw_make_comparison(b, expr->op, x, y);
    return tw_make(b, expr->op, expr->type, x, y);
}

tw_made tw_convert_operation(tw_builder *b, const tw_scope *s, const tw_expr *expr)
{
    if (expr->op == TW_OP_PICK)
        return convert_pick(b, s, expr);
    if (expr->op < TW_OP_CAST)
        return convert_conditional(b, s, expr);
    tw_made x = tw_convert(b, s, expr->args[0]), y = {TW_NONE, TW_NONE};
    if (expr->count > 1)
        y = tw_convert(b, s, expr->args[1]);
    int fault = tw_fault_join(b, x.fault, y.fault);
    fault = tw_fault_join(b, fault, find_fault(b, expr, y.value));
    return (tw_made){find_value(b, expr, x.value, y.value), fault};
}
