/* Builds typed nodes: the language's promotion rules, and constant folding. */
#include <math.h>

#include "base/numbers.h"
#include "expr/checker.h"

enum { MAX_STEPS = 40 * TW_MAX_OPERATIONS, MAX_WHOLE_EXPONENT = 1024 };

/* What an operation asks of its operands, and what it gives. */
enum {
    REAL_ONLY = 1,
    INTEGER_ONLY = 2,
    MAKES_FLOAT = 4, /* integers become weak floats first */
    GIVES_INTEGER = 8,
    GIVES_PART = 16,
    KEEPS_INTEGERS = 32,
    KEEPS_REALS = 64
};

static const uint8_t traits[TW_OP_CBRT + 1] = {
    [TW_OP_DIV] = MAKES_FLOAT,
    [TW_OP_FLOOR_DIV] = REAL_ONLY,
    [TW_OP_MOD] = REAL_ONLY,
    [TW_OP_LT] = REAL_ONLY | GIVES_INTEGER,
    [TW_OP_LE] = REAL_ONLY | GIVES_INTEGER,
    [TW_OP_GT] = REAL_ONLY | GIVES_INTEGER,
    [TW_OP_GE] = REAL_ONLY | GIVES_INTEGER,
    [TW_OP_EQ] = GIVES_INTEGER,
    [TW_OP_NE] = GIVES_INTEGER,
    [TW_OP_BIT_AND] = INTEGER_ONLY,
    [TW_OP_BIT_OR] = INTEGER_ONLY,
    [TW_OP_BIT_NOT] = INTEGER_ONLY,
    [TW_OP_XOR] = INTEGER_ONLY,
    [TW_OP_SHIFT_LEFT] = INTEGER_ONLY,
    [TW_OP_SHIFT_RIGHT] = INTEGER_ONLY,
    [TW_OP_POPCOUNT] = INTEGER_ONLY | GIVES_INTEGER,
    [TW_OP_ABS] = GIVES_PART,
    [TW_OP_MIN] = REAL_ONLY,
    [TW_OP_MAX] = REAL_ONLY,
    [TW_OP_FLOOR] = REAL_ONLY | KEEPS_INTEGERS,
    [TW_OP_CEIL] = REAL_ONLY | KEEPS_INTEGERS,
    [TW_OP_ROUND] = KEEPS_INTEGERS,
    [TW_OP_ISNAN] = MAKES_FLOAT | GIVES_INTEGER,
    [TW_OP_CONJ] = KEEPS_INTEGERS | KEEPS_REALS,
    [TW_OP_REAL] = KEEPS_INTEGERS | KEEPS_REALS | GIVES_PART,
    [TW_OP_IMAG] = GIVES_PART,
    [TW_OP_ABS2] = GIVES_PART,
    [TW_OP_COMPLEX] = REAL_ONLY | MAKES_FLOAT,
    [TW_OP_SQRT] = MAKES_FLOAT,
    [TW_OP_RSQRT] = REAL_ONLY | MAKES_FLOAT,
    [TW_OP_RCP] = MAKES_FLOAT,
    [TW_OP_CBRT] = REAL_ONLY | MAKES_FLOAT,
};

static const tw_typing weak_real = {TW_F64, true}, integer = {TW_I64, false};

static int traits_of(tw_op op)
{
    if (op < TW_COUNT(traits))
        return traits[op];
    return MAKES_FLOAT | (op == TW_OP_EXP || op == TW_OP_LOG ? 0 : REAL_ONLY);
}

void tw_checker_spend(tw_checker *c, int64_t steps, size_t at)
{
    c->steps += steps;
    if (c->steps > MAX_STEPS || c->program->expr_count > TW_MAX_OPERATIONS)
        tw_front_fail(&c->front, at,
                      "the kernel is too large with its calls and functions written out (the limit "
                      "is %d operations): use `repeat`, or split it",
                      TW_MAX_OPERATIONS);
}

static void absorb(tw_node *node, const tw_expr *part)
{
    const tw_node *other = tw_node_of(part);
    node->reads |= other->reads;
    node->depth = (int)tw_max(node->depth, other->depth + 1);
    node->weight = (int)tw_min((int64_t)node->weight + other->weight, INT_MAX);
    node->first_index = (int)tw_min(node->first_index, other->first_index);
}

/* A reduction's indices are newer than any that are free in it. */
static void absorb_ranges(tw_node *node)
{
    for (int k = 0; k < node->expr.index_count; k++) {
        absorb(node, node->expr.indices[k]->low);
        absorb(node, node->expr.indices[k]->high);
    }
    if (node->first_index >= node->expr.indices[0]->id)
        node->first_index = TW_NO_INDEX;
}

const tw_expr *tw_node_make(tw_checker *c, tw_expr prototype, bool weak, size_t at)
{
    tw_op op = prototype.op;
    tw_node *node = TW_NEW(c->front.arena, tw_node, 1);
    *node = (tw_node){.expr = prototype, .weak = weak, .weight = 1, .first_index = TW_NO_INDEX};
    node->reads = op == TW_OP_READ || op == TW_OP_TEMPORARY || op == TW_OP_PICK;
    node->expr.id = c->program->expr_count++;
    node->expr.where = tw_locate(c, at);
    if (prototype.count > 0)
        node->expr.args = tw_arena_copy(c->front.arena, prototype.args, (size_t)prototype.count,
                                        sizeof(const tw_expr *));
    if (op == TW_OP_INDEX && tw_variable_of(prototype.index)->binder != TW_BINDER_LOOP)
        node->first_index = prototype.index->id;
    if (op == TW_OP_TEMPORARY)
        node->depth = tw_node_of(prototype.stage->value)->depth + 1;
    for (int k = 0; k < prototype.count; k++)
        absorb(node, prototype.args[k]);
    if (op == TW_OP_REDUCE)
        absorb_ranges(node);
    tw_checker_spend(c, 1, at);
    if (node->depth > TW_MAX_DEPTH)
        tw_front_fail(&c->front, at,
                      "a chain of more than %d operations: store a part in a `temp` tensor",
                      TW_MAX_DEPTH);
    if (node->weight > TW_MAX_OPERATIONS)
        tw_front_fail(&c->front, at,
                      "this expression has more than %d operations with its functions written "
                      "out: use temporaries",
                      TW_MAX_OPERATIONS);
    return &node->expr;
}

const tw_expr *tw_node_constant(tw_checker *c, tw_value value, bool weak, size_t at)
{
    tw_expr prototype = {.op = TW_OP_CONSTANT, .type = value.type, .constant = value};
    return tw_node_make(c, prototype, weak, at);
}

const tw_expr *tw_node_integer(tw_checker *c, int64_t value, size_t at)
{
    return tw_node_constant(c, (tw_value){.type = TW_I64, .integer = value}, false, at);
}

tw_typing tw_typing_widen(tw_typing typing)
{
    return tw_type_is_integer(typing.type) && typing.type != TW_U64 ? integer : typing;
}

static bool is_double(tw_typing typing)
{
    return tw_types[typing.type].part == TW_F64 && !typing.weak;
}

tw_typing tw_typing_join(tw_typing a, tw_typing b)
{
    if (tw_type_is_integer(a.type) && tw_type_is_integer(b.type))
        return a.type == b.type || a.type == TW_U64 ? a : tw_typing_widen(b);
    if (tw_type_is_integer(a.type) || tw_type_is_integer(b.type))
        return tw_type_is_integer(a.type) ? b : a;
    bool weak = a.weak && b.weak, wide = weak || is_double(a) || is_double(b);
    if (tw_type_is_complex(a.type) || tw_type_is_complex(b.type))
        return (tw_typing){wide ? TW_C128 : TW_C64, weak};
    return (tw_typing){wide ? TW_F64 : TW_F32, weak};
}

/* An operation that fails on constants stays, to fail a run that reaches it. */
static const tw_expr *fold(tw_checker *c, tw_op op, tw_typing typing, const tw_expr *a,
                           const tw_expr *b, size_t at)
{
    if (tw_is_constant(a) && (!b || tw_is_constant(b))) {
        tw_value values[2] = {a->constant, (b ? b : a)->constant}, result;
        const char *failure = tw_value_apply(op, typing.type, values, &result);
        if (!failure)
            return tw_node_constant(c, result, typing.weak, at);
        if (c->setting.permission == TW_MAY_READ_NOTHING)
            tw_front_fail(&c->front, at, "%s", failure);
    }
    const tw_expr *args[2] = {a, b};
    tw_expr prototype = {.op = op, .type = typing.type, .count = b ? 2 : 1, .args = args};
    return tw_node_make(c, prototype, typing.weak, at);
}

static const tw_expr *cast(tw_checker *c, const tw_expr *value, tw_typing typing)
{
    if (!value || value->type == typing.type)
        return value;
    return fold(c, TW_OP_CAST, typing, value, NULL, value->where.offset);
}

const tw_expr *tw_node_convert(tw_checker *c, const tw_expr *value, tw_typing typing)
{
    value = cast(c, value, typing);
    if (tw_node_of(value)->weak == typing.weak)
        return value;
    return tw_node_make(c, *value, typing.weak, value->where.offset);
}

const tw_expr *tw_node_assign(tw_checker *c, const tw_expr *value, tw_type type, const char *name,
                              size_t at)
{
    if (!tw_type_converts(value->type, type))
        tw_front_fail(&c->front, at, "`%s` is %s, but this is %s: write %s`%s(...)` to convert it",
                      name, tw_types[type].name,
                      tw_type_is_complex(value->type) ? "complex" : "a float",
                      tw_type_is_integer(type) ? "" : "`real(...)` or ", tw_types[type].name);
    return cast(c, value, (tw_typing){type, false});
}

static const tw_expr *zero_like(tw_checker *c, const tw_expr *value)
{
    return tw_node_constant(c, (tw_value){.type = value->type}, tw_node_of(value)->weak,
                            value->where.offset);
}

const tw_expr *tw_node_test(tw_checker *c, const tw_expr *value)
{
    if (tw_type_is_integer(value->type))
        return cast(c, value, integer);
    return fold(c, TW_OP_NE, integer, value, zero_like(c, value), value->where.offset);
}

static const tw_expr *apply_logic(tw_checker *c, tw_op op, const tw_expr *a, const tw_expr *b,
                                  size_t at)
{
    const tw_expr *args[2] = {tw_node_test(c, a), b ? tw_node_test(c, b) : NULL};
    if (!b)
        return fold(c, op, integer, args[0], NULL, at);
    if (!tw_is_constant(args[0]))
        return tw_node_make(c, (tw_expr){.op = op, .type = TW_I64, .count = 2, .args = args}, false,
                            at);
    if ((args[0]->constant.integer != 0) == (op == TW_OP_OR))
        return tw_node_integer(c, op == TW_OP_OR, at);
    return fold(c, TW_OP_NE, integer, args[1], zero_like(c, args[1]), at);
}

const tw_expr *tw_node_both(tw_checker *c, const tw_expr *a, const tw_expr *b)
{
    if (!a || !b)
        return a ? a : b;
    return apply_logic(c, TW_OP_AND, a, b, b->where.offset);
}

static const tw_expr *apply_power(tw_checker *c, tw_typing typing, const tw_expr *base,
                                  const tw_expr *exponent, size_t at)
{
    if (tw_is_constant(exponent)) {
        tw_value value = exponent->constant;
        if (tw_type_is_integer(typing.type) && value.type != TW_U64 && value.integer < 0)
            typing = weak_real;
        if (value.type == TW_F64 && fabs(value.real) <= MAX_WHOLE_EXPONENT &&
            value.real == floor(value.real))
            exponent = cast(c, exponent, integer);
    }
    bool stays_whole = tw_type_is_integer(exponent->type) && !tw_type_is_integer(typing.type);
    return fold(c, TW_OP_POW, typing, cast(c, base, typing),
                cast(c, exponent, stays_whole ? integer : typing), at);
}

/* Whether an integer operand leaves the other as it is. */
static bool is_neutral(tw_op op, const tw_expr *operand, bool on_right)
{
    if (!operand || !tw_is_constant(operand) || !tw_type_is_integer(operand->type))
        return false;
    if (op == TW_OP_MUL)
        return operand->constant.integer == 1;
    return (op == TW_OP_ADD || (op == TW_OP_SUB && on_right)) && operand->constant.integer == 0;
}

static void check_operands(tw_checker *c, tw_op op, tw_type type, size_t at)
{
    if (traits_of(op) & INTEGER_ONLY && !tw_type_is_integer(type))
        tw_front_fail(&c->front, at, "`%s` takes integers, not %s: cast with `i64(...)`",
                      tw_ops[op].name, tw_types[type].name);
    if (traits_of(op) & REAL_ONLY && tw_type_is_complex(type))
        tw_front_fail(&c->front, at, "`%s` does not take complex numbers: use `real` or `abs`",
                      tw_ops[op].name);
}

static tw_typing result_of(tw_op op, tw_typing operands)
{
    if (op == TW_OP_COMPLEX)
        return tw_typing_join(operands, (tw_typing){TW_C128, true});
    if (traits_of(op) & GIVES_PART)
        return (tw_typing){tw_types[operands.type].part, operands.weak};
    return traits_of(op) & GIVES_INTEGER ? integer : operands;
}

const tw_expr *tw_node_apply(tw_checker *c, tw_op op, const tw_expr *a, const tw_expr *b, size_t at)
{
    if (op == TW_OP_AND || op == TW_OP_OR || op == TW_OP_NOT)
        return apply_logic(c, op, a, b, at);
    tw_typing typing = tw_typing_widen(tw_typing_join(tw_typing_of(a), tw_typing_of(b ? b : a)));
    bool is_integer = tw_type_is_integer(typing.type);
    check_operands(c, op, typing.type, at);
    if (op == TW_OP_POW && b)
        return apply_power(c, typing, a, b, at);
    if (!tw_type_is_complex(typing.type)) {
        if (traits_of(op) & (is_integer ? KEEPS_INTEGERS : KEEPS_REALS))
            return a;
        if (op == TW_OP_IMAG)
            return zero_like(c, a);
        if (op == TW_OP_ABS2)
            return tw_node_apply(c, TW_OP_MUL, a, a, at);
    }
    if (is_integer && traits_of(op) & MAKES_FLOAT)
        typing = weak_real;
    a = cast(c, a, typing);
    b = cast(c, b, typing);
    if (b && (is_neutral(op, a, false) || is_neutral(op, b, true)))
        return is_neutral(op, b, true) ? a : b;
    return fold(c, op, result_of(op, typing), a, b, at);
}

const tw_expr *tw_node_choose(tw_checker *c, tw_op op, int count, const tw_expr **args, size_t at)
{
    tw_typing typing = tw_typing_of(args[1]);
    for (int k = 2; k < count; k++)
        typing = tw_typing_join(typing, tw_typing_of(args[k]));
    if (tw_is_constant(args[0])) {
        int64_t choice = op == TW_OP_IF ? !args[0]->constant.integer : args[0]->constant.integer;
        if (choice >= 0 && choice < count - 1)
            return tw_node_convert(c, args[1 + choice], typing);
    }
    for (int k = 1; k < count; k++)
        args[k] = cast(c, args[k], typing);
    tw_expr prototype = {.op = op, .type = typing.type, .count = count, .args = args};
    return tw_node_make(c, prototype, typing.weak, at);
}

const tw_expr *tw_node_reduce(tw_checker *c, tw_reducer reducer, tw_variables indices,
                              const tw_expr *term, const tw_expr *condition, size_t at)
{
    tw_typing typing = tw_typing_of(term);
    bool finds_place = reducer == TW_REDUCE_ARGMIN || reducer == TW_REDUCE_ARGMAX;
    if (finds_place && indices.count != 1)
        tw_front_fail(&c->front, at, "`%s` takes one index: reduce over the others first",
                      tw_reducer_names[reducer]);
    if (reducer == TW_REDUCE_SUM || reducer == TW_REDUCE_PROD)
        typing = tw_typing_widen(typing);
    else if (tw_type_is_complex(typing.type))
        tw_front_fail(&c->front, at, "`%s` does not take complex terms: use `real` or `abs`",
                      tw_reducer_names[reducer]);
    if (reducer == TW_REDUCE_LOGSUMEXP && tw_type_is_integer(typing.type))
        typing = weak_real;
    const tw_expr *args[2] = {cast(c, term, typing), condition};
    typing = finds_place ? integer : typing;
    tw_expr prototype = {.op = TW_OP_REDUCE, .type = typing.type, .args = args};
    prototype.count = condition ? 2 : 1;
    prototype.reducer = reducer;
    prototype.index_count = indices.count;
    prototype.indices = tw_variables_indices(c, indices);
    return tw_node_make(c, prototype, typing.weak, at);
}
