/* Checks what names stand for: indices, temporaries, declarations, functions and casts. */
#include <math.h>
#include <string.h>

#include "expr/checker.h"

bool tw_symbol_is_literal(const tw_symbol *name)
{
    return strcmp(name->text, "pi") == 0 || strcmp(name->text, "inf") == 0;
}

void tw_check_rank(tw_checker *c, const tw_syntax *syntax, int rank)
{
    if (syntax->count != rank)
        tw_front_fail(&c->front, syntax->at, "`%s` takes %d subscript%s, not %d",
                      syntax->name->text, rank, rank == 1 ? "" : "s", syntax->count);
}

typedef struct {
    tw_checker *checker;
    const tw_axis *axis;
    const tw_syntax *subscript;
    const tw_index *shifted;
} subscript_use;

static void note_use(void *context, const tw_syntax *name, tw_place place)
{
    (void)place;
    const subscript_use *s = context;
    const tw_scope *entry = tw_scope_find(s->checker, name->name);
    if (!entry || !entry->variable || entry->variable->binder == TW_BINDER_LOOP)
        return;
    int way = &entry->variable->index == s->shifted ? TW_USE_SHIFTED : TW_USE_OTHER;
    tw_use use = {s->axis, name == s->subscript ? TW_USE_ALONE : way, name->at};
    tw_variable_note(s->checker, entry->variable, use);
}

/* The index that `value` is a constant shift of, if any. Not inlined, to keep the large form out
 * of the frames that recurse. */
__attribute__((noinline)) static const tw_index *find_shifted(const tw_expr *value)
{
    tw_affine form;
    bool shifts =
        tw_affine_match(value, &form) && form.count == 1 && form.terms[0].coefficient == 1;
    return shifts ? form.terms[0].index : NULL;
}

const tw_expr *tw_check_subscript(tw_checker *c, const tw_syntax *syntax, const tw_axis *axis)
{
    const tw_expr *value =
        tw_check_integer(c, tw_check_expression(c, syntax), syntax, "a subscript");
    tw_syntax_visit(syntax, note_use, &(subscript_use){c, axis, syntax, find_shifted(value)});
    return value;
}

const tw_expr **tw_check_subscripts(tw_checker *c, const tw_syntax *syntax, int rank,
                                    const tw_axis *axes)
{
    tw_check_rank(c, syntax, rank);
    const tw_expr **subscripts = TW_NEW(c->front.arena, const tw_expr *, rank);
    for (int k = 0; k < rank; k++)
        subscripts[k] = tw_check_subscript(c, syntax->args[k], &axes[k]);
    return subscripts;
}

static const tw_expr *make_read(tw_checker *c, tw_instance *instance, const tw_expr **subscripts,
                                const tw_boundary *boundaries, size_t at)
{
    const tw_tensor *tensor = &instance->tensor;
    if (c->setting.permission != TW_MAY_READ_NOTHING)
        tw_instance_use(c, instance);
    tw_expr read = {.op = TW_OP_READ, .type = tensor->type, .count = tensor->rank};
    read.args = subscripts;
    read.tensor = tensor;
    read.boundaries = boundaries;
    return tw_node_make(c, read, tensor->table && !tw_type_is_integer(tensor->type), at);
}

static const tw_expr *read_table(tw_checker *c, const tw_syntax *syntax, tw_instance *table)
{
    const tw_tensor *tensor = &table->tensor;
    const tw_expr **subscripts = tw_check_subscripts(c, syntax, tensor->rank, table->axes);
    int64_t place = 0;
    for (int k = 0; k < tensor->rank; k++) {
        int64_t value = tw_is_constant(subscripts[k]) ? subscripts[k]->constant.integer : -1;
        if (value < 0 || value >= tensor->extents[k])
            return make_read(c, table, subscripts, NULL, syntax->at);
        place = place * tensor->extents[k] + value;
    }
    const char *element = (const char *)tensor->table + place * tw_types[tensor->type].size;
    return tw_node_constant(c, tw_value_load(tensor->type, element),
                            !tw_type_is_integer(tensor->type), syntax->at);
}

static void check_readable(tw_checker *c, const tw_syntax *syntax)
{
    const tw_symbol *name = syntax->name;
    const tw_declaration *declared = &c->document->tensors[name->place];
    if (c->setting.permission == TW_MAY_READ_NOTHING)
        tw_front_fail(&c->front, syntax->at,
                      "`%s` is known only at run time: use literals, sizes and constants here",
                      name->text);
    if (declared->is_list)
        tw_front_fail(&c->front, syntax->at, "`%s` is a list, which kernels cannot read",
                      name->text);
    if (declared->rank > 0 && c->setting.permission != TW_MAY_READ_ARRAYS)
        tw_front_fail(&c->front, syntax->at,
                      "functions and boundary values cannot read the array `%s`: pass an element "
                      "as a scalar",
                      name->text);
}

static const tw_expr *read_tensor(tw_checker *c, const tw_syntax *syntax)
{
    check_readable(c, syntax);
    const tw_symbol *name = syntax->name;
    int rank = c->document->tensors[name->place].rank;
    const tw_expr **subscripts =
        tw_check_subscripts(c, syntax, rank, tw_check_tensor(c, name->place)->axes);
    const tw_boundary *boundaries = tw_check_boundaries(c, name);
    return make_read(c, tw_check_replacement(c, name), subscripts, boundaries, syntax->at);
}

static const tw_expr *check_declared(tw_checker *c, const tw_syntax *syntax)
{
    const tw_symbol *name = syntax->name;
    const tw_expr *value;
    if (name->declared == TW_DECLARED_TENSOR)
        return read_tensor(c, syntax);
    if (name->declared == TW_DECLARED_SIZE) {
        value = tw_check_size(c, name->place);
    } else if (name->declared == TW_DECLARED_CONSTANT) {
        const tw_known *known = tw_check_constant(c, name->place);
        if (known->table)
            return read_table(c, syntax, known->table);
        value = known->value;
    } else {
        tw_front_fail(&c->front, syntax->at, "`%s` is %s, not a value: write `%s(...)`", name->text,
                      tw_symbol_describe(name), name->text);
    }
    tw_check_rank(c, syntax, 0);
    return tw_node_constant(c, value->constant, tw_node_of(value)->weak, syntax->at);
}

const tw_expr *tw_check_named(tw_checker *c, const tw_syntax *syntax)
{
    const tw_symbol *name = syntax->name;
    const tw_scope *entry = tw_scope_find(c, name);
    if (entry && entry->temporary) {
        tw_temporary *temporary = entry->temporary;
        temporary->is_read = true;
        const tw_expr **args = tw_check_subscripts(c, syntax, temporary->rank, temporary->axes);
        return tw_temporary_read(c, temporary, args, syntax->at);
    }
    if (entry) {
        tw_check_rank(c, syntax, 0);
        return entry->variable ? entry->variable->expr : entry->value;
    }
    if (name->declared)
        return check_declared(c, syntax);
    if (syntax->kind == TW_SYNTAX_ELEMENT)
        tw_check_unknown(c, name, syntax->at);
    if (!tw_symbol_is_literal(name))
        return tw_check_stray(c, syntax);
    tw_value value = {.type = TW_F64, .real = name->text[0] == 'p' ? M_PI : INFINITY};
    return tw_node_constant(c, value, true, syntax->at);
}

static void check_count(tw_checker *c, const tw_syntax *syntax, int count)
{
    if (syntax->count != count)
        tw_front_fail(&c->front, syntax->at, "`%s` takes %d argument%s, not %d", syntax->name->text,
                      count, count == 1 ? "" : "s", syntax->count);
}

static const tw_expr **check_arguments(tw_checker *c, const tw_syntax *syntax, int count)
{
    check_count(c, syntax, count);
    const tw_expr **args = TW_NEW(c->front.arena, const tw_expr *, count);
    for (int k = 0; k < count; k++)
        args[k] = tw_check_expression(c, syntax->args[k]);
    return args;
}

static const tw_expr *inline_function(tw_checker *c, const tw_syntax *syntax)
{
    const tw_function *function = &c->document->functions[syntax->name->place];
    const tw_expr **args = check_arguments(c, syntax, function->parameter_count);
    tw_setting setting = c->setting;
    size_t caller = c->front.caller;
    c->front.caller = caller ? caller : syntax->at;
    c->setting.scope = NULL;
    if (setting.permission == TW_MAY_READ_ARRAYS)
        c->setting.permission = TW_MAY_READ_SCALARS;
    for (int k = 0; k < function->count; k++) {
        const tw_definition *local = &function->locals[k];
        const tw_expr *value = local->value ? tw_check_root(c, local->value, true) : args[k];
        tw_scope_add(c, (tw_scope){.name = local->name, .value = value});
    }
    const tw_expr *result = tw_check_root(c, function->result, true);
    c->setting = setting;
    c->front.caller = caller;
    return result;
}

static tw_op find_function(tw_checker *c, const tw_syntax *syntax)
{
    const char *name = syntax->name->text;
    if (strcmp(name, tw_ops[TW_OP_IF].name) == 0)
        return TW_OP_IF;
    for (int op = TW_OP_XOR; op < TW_OP_LOWER; op++)
        if (strcmp(name, tw_ops[op].name) == 0)
            return (tw_op)op;
    for (int k = 0; k < TW_REDUCE_COUNT; k++)
        if (strcmp(name, tw_reducer_names[k]) == 0)
            tw_front_fail(&c->front, syntax->at,
                          "a reduction names its indices: write `%s[i](...)`", name);
    if (tw_scope_find(c, syntax->name))
        tw_front_fail(&c->front, syntax->at,
                      "`%s` is not a function: subscripts go in square brackets", name);
    tw_front_fail(&c->front, syntax->at,
                  "unknown function `%s`: check the spelling, or define it under `functions`",
                  name);
}

static int count_operands(tw_op op, const tw_syntax *syntax)
{
    bool takes_more = (op == TW_OP_MIN || op == TW_OP_MAX) && syntax->count > 2;
    return takes_more ? syntax->count : tw_ops[op].arity;
}

static const tw_expr *apply_function(tw_checker *c, const tw_syntax *syntax)
{
    tw_op op = find_function(c, syntax);
    int count = count_operands(op, syntax);
    const tw_expr **args = check_arguments(c, syntax, count);
    if (op == TW_OP_IF) {
        args[0] = tw_node_test(c, args[0]);
        return tw_node_choose(c, op, count, args, syntax->at);
    }
    const tw_expr *result = tw_node_apply(c, op, args[0], count > 1 ? args[1] : NULL, syntax->at);
    for (int k = 2; k < count; k++)
        result = tw_node_apply(c, op, result, args[k], syntax->at);
    return result;
}

const tw_expr *tw_check_call(tw_checker *c, const tw_syntax *syntax)
{
    const tw_symbol *name = syntax->name;
    tw_type type;
    if (name->declared == TW_DECLARED_FUNCTION)
        return inline_function(c, syntax);
    if (name->declared == TW_DECLARED_TYPE)
        type = c->types[name->place];
    else if (name->declared)
        tw_front_fail(&c->front, syntax->at,
                      "`%s` is %s, not a function: write `*` for a product, `[...]` for subscripts",
                      name->text, tw_symbol_describe(name));
    else if (!tw_type_find(name->text, &type))
        return apply_function(c, syntax);
    return tw_node_convert(c, check_arguments(c, syntax, 1)[0], (tw_typing){type, false});
}

static void check_function_name(void *context, const tw_syntax *syntax, tw_place place)
{
    (void)place;
    tw_checker *c = context;
    const tw_symbol *name = syntax->name;
    tw_type type;
    if (syntax->kind == TW_SYNTAX_CALL) {
        if (name->declared == TW_DECLARED_FUNCTION)
            check_count(c, syntax, c->document->functions[name->place].parameter_count);
        else if (!name->declared && !tw_type_find(name->text, &type))
            check_count(c, syntax, count_operands(find_function(c, syntax), syntax));
    } else if (tw_scope_find(c, name)) {
        tw_check_rank(c, syntax, 0);
    } else if (name->declared == TW_DECLARED_TENSOR) {
        check_readable(c, syntax);
    } else if (!name->declared) {
        tw_check_named(c, syntax);
    }
}

void tw_check_function_names(tw_checker *c, const tw_function *function)
{
    tw_setting outer = c->setting;
    c->setting = (tw_setting){.permission = TW_MAY_READ_SCALARS};
    for (int k = 0; k <= function->count; k++) {
        c->setting.root = k < function->count ? function->locals[k].value : function->result;
        tw_syntax_visit(c->setting.root, check_function_name, c);
        if (k < function->count)
            tw_scope_add(c, (tw_scope){.name = function->locals[k].name});
    }
    c->setting = outer;
}
