/* Temporaries: each statement that assigns one defines a new stage, which may read the one before.
 */
#include "expr/needs.h"

const tw_expr *tw_temporary_read(tw_checker *c, const tw_temporary *temporary,
                                 const tw_expr *const *subscripts, size_t at)
{
    const tw_stage *stage = &temporary->formula->stage;
    const tw_expr *args[TW_MAX_RANK];
    for (int k = 0; k < temporary->rank; k++)
        args[stage->written[k]] = subscripts[k];
    tw_expr read = {.op = TW_OP_TEMPORARY, .type = stage->value->type, .count = temporary->rank};
    read.args = args;
    read.stage = stage;
    return tw_node_make(c, read, tw_node_of(stage->value)->weak, at);
}

static void define(tw_checker *c, tw_formula *formula)
{
    tw_needs *needs = TW_NEW(c->front.arena, tw_needs, 1);
    tw_needs_of_stage(c, needs, &formula->stage);
    formula->needs = needs;
    tw_statement_add(c, (tw_statement){.kind = TW_STATEMENT_DEFINE,
                                       .where = formula->stage.where,
                                       .stage = &formula->stage});
}

/* Later statements use `value`, which has no indices, as it is now: so it becomes a temporary. */
static const tw_expr *pin(tw_checker *c, const tw_expr *value, const char *owner)
{
    if (!value || !tw_node_of(value)->reads || (value->op == TW_OP_TEMPORARY && !value->count))
        return value;
    size_t at = value->where.offset;
    const char *name = tw_front_format(&c->front, "%s.%d", owner, c->program->stage_count);
    tw_temporary pinned = {.formula = tw_formula_create(c, name, (tw_variables){0}, at)};
    pinned.formula->stage.value = value;
    pinned.formula->is_optional = true;
    define(c, pinned.formula);
    return tw_temporary_read(c, &pinned, NULL, at);
}

static void define_pinned(tw_checker *c, tw_formula *formula)
{
    define(c, formula);
    for (int k = 0; k < formula->needs->count; k++) {
        tw_linear *form = &formula->needs->items[k].form;
        form->rest = pin(c, form->rest, formula->stage.name);
    }
}

static void check_left(tw_checker *c, const tw_syntax *left)
{
    if (left->count > TW_MAX_RANK)
        tw_front_fail(&c->front, left->at, "a temporary has at most %d axes", TW_MAX_RANK);
    for (int k = 0; k < left->count; k++) {
        const tw_syntax *index = left->args[k];
        bool is_plain = index->kind == TW_SYNTAX_NAME && !index->name->declared &&
                        !tw_scope_find(c, index->name);
        for (int other = 0; other < k; other++)
            is_plain &= left->args[other]->name != index->name;
        if (!is_plain)
            tw_front_fail(&c->front, index->at,
                          "`%s` is not declared, so it is a temporary, which takes distinct plain "
                          "indices on the left: check the spelling, or declare it `temp`",
                          left->name->text);
    }
}

/* An end of the box around an index's range, or NULL. */
static const tw_expr *enclose(tw_checker *c, const tw_expr **bound, bool most, const char *owner)
{
    int64_t value;
    if (tw_node_of(*bound)->first_index == TW_NO_INDEX) {
        *bound = pin(c, *bound, owner);
        return *bound;
    }
    if (tw_linear_extreme(c, *bound, most, &value))
        return tw_node_integer(c, value, (*bound)->where.offset);
    return NULL;
}

static void make_axes(tw_checker *c, tw_temporary *temporary, tw_variables targets)
{
    const char *name = temporary->name->text;
    temporary->axes = TW_NEW(c->front.arena, tw_axis, targets.count);
    int *written = TW_NEW(c->front.arena, int, targets.count);
    temporary->formula->stage.written = written;
    for (int k = 0; k < targets.count; k++) {
        tw_index *index = &targets.items[k]->index;
        tw_axis *axis = &temporary->axes[k];
        *axis = targets.items[k]->axis;
        axis->owner = name;
        axis->number = k;
        axis->high = enclose(c, &index->high, true, name);
        axis->low = axis->high ? enclose(c, &index->low, false, name) : NULL;
        while (temporary->formula->stage.indices[written[k]] != index)
            written[k]++;
    }
}

/* Takes `stage` with its value and condition as they were written. */
static void shrink(tw_checker *c, const tw_line *line, tw_stage stage, const tw_expr *value,
                   const tw_expr *condition)
{
    if (!line->interior)
        return;
    tw_needs needs = {0};
    stage.value = value;
    stage.condition = condition;
    tw_needs_of_stage(c, &needs, &stage);
    tw_needs_shrink(c, &needs, &stage);
}

static const tw_expr *choose(tw_checker *c, const tw_expr *condition, const tw_expr *value,
                             const tw_expr *otherwise, size_t at)
{
    if (!condition)
        return tw_node_convert(c, value,
                               tw_typing_join(tw_typing_of(value), tw_typing_of(otherwise)));
    return tw_node_choose(c, TW_OP_IF, 3, (const tw_expr *[]){condition, value, otherwise}, at);
}

static void check_first(tw_checker *c, const tw_line *line, tw_temporary *temporary)
{
    tw_variables targets = tw_check_targets(c, line, TW_BINDER_TEMPORARY);
    const tw_expr *value = tw_check_root(c, line->right[0], true);
    const tw_expr *condition = tw_check_condition(c, line->condition, false);
    tw_check_for(c, line);
    for (int k = 0; k < targets.count; k++)
        if (!targets.items[k]->range)
            tw_variable_infer(c, targets.items[k], line->interior);
    temporary->formula =
        tw_formula_create(c, temporary->name->text, tw_variables_order(c, targets), line->at);
    tw_stage *stage = &temporary->formula->stage;
    shrink(c, line, *stage, value, condition);
    if (line->assignment == TW_ASSIGN_SUB)
        value = tw_node_apply(c, TW_OP_NEG, value, NULL, line->at);
    const tw_expr *zero =
        tw_node_constant(c, (tw_value){.type = value->type}, tw_node_of(value)->weak, line->at);
    stage->value = choose(c, condition, value, zero, line->at);
    stage->bounded = line->range_count > 0 || line->interior;
    make_axes(c, temporary, targets);
    define_pinned(c, temporary->formula);
}

/* The old stage's indices, with their bounds in terms of `indices`, which take their places. */
static const tw_index *inherit_domain(tw_checker *c, const tw_stage *old, tw_variables indices)
{
    tw_index *domain = TW_NEW(c->front.arena, tw_index, indices.count);
    c->visit++;
    for (int k = 0; k < indices.count; k++) {
        tw_variable_of(old->indices[k])->visit = c->visit;
        tw_variable_of(old->indices[k])->substitute = indices.items[k];
        domain[k].low = tw_node_copy(c, old->indices[k]->low);
        domain[k].high = tw_node_copy(c, old->indices[k]->high);
        if (!indices.items[k]->range) {
            indices.items[k]->index.low = domain[k].low;
            indices.items[k]->index.high = domain[k].high;
        }
    }
    return domain;
}

static bool is_less(const tw_expr *a, const tw_expr *b)
{
    return tw_is_constant(a) && tw_is_constant(b) && a->constant.integer < b->constant.integer;
}

/* Widens an index back to the domain, and returns the test for the range that it had. */
static const tw_expr *release(tw_checker *c, tw_variable *variable, const tw_index *domain,
                              const tw_stage *old)
{
    tw_index *index = &variable->index;
    size_t at = variable->at;
    if (old->bounded && !c->has_invented && is_less(index->low, index->high) &&
        (is_less(index->low, domain->low) || is_less(domain->high, index->high)))
        tw_front_fail(
            &c->front, at,
            "out of range: `%s` keeps the domain of its first statement; narrow the range "
            "of `%s`",
            old->name, index->name);
    const tw_expr *test = NULL;
    if (index->low != domain->low)
        test = tw_node_apply(c, TW_OP_LE, index->low, variable->expr, at);
    if (index->high != domain->high)
        test = tw_node_both(c, test, tw_node_apply(c, TW_OP_LT, variable->expr, index->high, at));
    index->low = domain->low;
    index->high = domain->high;
    return test;
}

/* The temporary's own axes must agree with those that the new formula subscripts. */
static void check_axes(tw_checker *c, const tw_temporary *temporary, tw_variables targets)
{
    for (int k = 0; k < targets.count; k++) {
        tw_variable *variable = targets.items[k];
        if (variable->range || temporary->axes[k].from_for)
            continue;
        tw_variable_note(c, variable, (tw_use){&temporary->axes[k], TW_USE_ALONE, variable->at});
        tw_variable_infer(c, variable, true);
    }
}

static void check_later(tw_checker *c, const tw_line *line, tw_temporary *temporary)
{
    const tw_stage *old = &temporary->formula->stage;
    tw_check_rank(c, line->left[0], temporary->rank);
    tw_variables targets = tw_check_targets(c, line, TW_BINDER_TEMPORARY);
    const tw_expr *value = tw_check_root(c, line->right[0], true);
    const tw_expr *where = tw_check_condition(c, line->condition, false), *inside = NULL;
    tw_check_for(c, line);
    check_axes(c, temporary, targets);
    tw_variables indices = {targets.count, TW_NEW(c->front.arena, tw_variable *, targets.count)};
    const tw_expr *own[TW_MAX_RANK] = {0};
    for (int k = 0; k < targets.count; k++) {
        indices.items[old->written[k]] = targets.items[k];
        own[k] = targets.items[k]->expr;
    }
    const tw_index *domain = inherit_domain(c, old, indices);
    tw_formula *formula = tw_formula_create(c, old->name, indices, line->at);
    shrink(c, line, formula->stage, value, where);
    for (int k = 0; k < indices.count; k++)
        inside = tw_node_both(c, inside, release(c, indices.items[k], &domain[k], old));
    const tw_expr *before = tw_temporary_read(c, temporary, own, line->at);
    if (line->assignment != TW_ASSIGN)
        value = tw_node_apply(c, line->assignment == TW_ASSIGN_ADD ? TW_OP_ADD : TW_OP_SUB, before,
                              value, line->at);
    formula->stage.value = choose(c, tw_node_both(c, inside, where), value, before, line->at);
    formula->stage.bounded = old->bounded;
    formula->stage.written = old->written;
    temporary->formula = formula;
    define_pinned(c, formula);
}

void tw_check_temporary(tw_checker *c, const tw_line *line)
{
    const tw_syntax *left = line->left[0];
    const tw_scope *outer = c->setting.scope, *entry = tw_scope_find(c, left->name);
    if (entry && !entry->temporary)
        tw_front_fail(&c->front, left->at, "`%s` is a loop counter, and cannot be assigned",
                      left->name->text);
    if (entry && entry->temporary->block_depth != c->block_depth)
        tw_front_fail(&c->front, left->at,
                      "the temporary `%s` was made outside this loop or branch, so it is read-only "
                      "here: declare it `temp`",
                      left->name->text);
    check_left(c, left);
    if (entry) {
        bool was_read = entry->temporary->is_read;
        check_later(c, line, entry->temporary);
        entry->temporary->is_read = was_read;
        c->setting.scope = outer;
        return;
    }
    tw_temporary *temporary = TW_NEW(c->front.arena, tw_temporary, 1);
    *temporary = (tw_temporary){
        .name = left->name, .at = left->at, .rank = left->count, .block_depth = c->block_depth};
    check_first(c, line, temporary);
    c->setting.scope = outer;
    tw_scope_add(c, (tw_scope){.name = left->name, .temporary = temporary});
}
