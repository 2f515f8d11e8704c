/* Checks assignments to declared tensors, and `emit`. */
#include "expr/needs.h"

tw_variables tw_check_targets(tw_checker *c, const tw_line *line, tw_binder binder)
{
    const tw_syntax *target = line->left[0];
    tw_tally tally = {.checker = c};
    tw_variables targets = {0};
    for (int k = 0; k < target->count; k++)
        tw_tally_add(&tally, target->args[k], true);
    for (int k = 0; k < tally.count; k++)
        tw_variable_bind(c, tw_variable_create(c, tally.items[k].name, binder, tally.items[k].at),
                         &targets);
    tw_check_clauses(c, line);
    return targets;
}

void tw_check_for(tw_checker *c, const tw_line *line)
{
    for (int k = 0; k < line->range_count; k++) {
        const tw_range *range = &line->ranges[k];
        const tw_scope *entry = tw_scope_find(c, range->name);
        if (!entry || !entry->variable || entry->variable->binder == TW_BINDER_LOOP)
            tw_front_fail(&c->front, range->at,
                          "`%s` is not an index on the left, so `for` cannot give it a range",
                          range->name->text);
        tw_variable_set_range(c, entry->variable, range);
    }
}

const tw_expr *tw_check_condition(tw_checker *c, const tw_syntax *syntax, bool sums)
{
    return syntax ? tw_node_test(c, tw_check_root(c, syntax, sums)) : NULL;
}

tw_formula *tw_formula_create(tw_checker *c, const char *name, tw_variables indices, size_t at)
{
    tw_formula *formula = TW_NEW(c->front.arena, tw_formula, 1);
    formula->loop_depth = c->loop_depth;
    formula->stage = (tw_stage){.name = name,
                                .id = c->program->stage_count++,
                                .where = tw_locate(c, at),
                                .index_count = indices.count,
                                .indices = tw_variables_indices(c, indices)};
    return formula;
}

/* Checks `for` and `where`, once the rest of the statement has shown how the indices are used. */
static tw_stage *create_stage(tw_checker *c, const tw_line *line, tw_variables targets)
{
    const tw_expr *condition = tw_check_condition(c, line->condition, false);
    tw_check_for(c, line);
    for (int k = 0; k < targets.count; k++)
        if (!targets.items[k]->range)
            tw_variable_infer(c, targets.items[k], line->interior);
    const char *name = line->left[0]->name->text;
    tw_stage *stage = &tw_formula_create(c, name, tw_variables_order(c, targets), line->at)->stage;
    stage->condition = condition;
    return stage;
}

static void check_reach(tw_checker *c, const tw_line *line, const tw_statement *statement)
{
    const tw_stage *stage = statement->stage;
    tw_needs needs = {0};
    tw_needs_of_stage(c, &needs, stage);
    for (int k = 0; k < statement->list_count; k++)
        tw_needs_of_expr(c, &needs, statement->values[k], !stage->condition);
    if (line->interior)
        tw_needs_shrink(c, &needs, stage);
    tw_needs_check(c, &needs, stage);
}

static const tw_tensor *find_target(tw_checker *c, const tw_syntax *syntax)
{
    const tw_symbol *name = syntax->name;
    if (name->declared != TW_DECLARED_TENSOR)
        tw_front_fail(&c->front, syntax->at, "`%s` is %s, and cannot be assigned: use another name",
                      name->text, tw_symbol_describe(name));
    if (c->document->tensors[name->place].is_list)
        tw_front_fail(&c->front, syntax->at, "`%s` is a list: fill it with `emit %s = ...`",
                      name->text, name->text);
    if (c->document->tensors[name->place].is_computed)
        tw_front_fail(&c->front, syntax->at, "`%s` is `computed`, so it can only be read",
                      name->text);
    tw_instance *instance = tw_check_replacement(c, name);
    instance->tensor.is_output = true;
    return tw_instance_use(c, instance);
}

static const tw_expr *convert_value(tw_checker *c, const tw_line *line, const tw_tensor *target,
                                    const tw_expr *value)
{
    const tw_expr *assigned =
        tw_node_assign(c, value, target->type, line->left[0]->name->text, line->right[0]->at);
    if (line->assignment == TW_ASSIGN)
        return assigned;
    tw_typing sum = tw_typing_join((tw_typing){target->type, false}, tw_typing_of(value));
    return tw_node_convert(c, value, tw_typing_widen(sum));
}

void tw_check_assignment(tw_checker *c, const tw_line *line)
{
    const tw_syntax *left = line->left[0];
    const tw_scope *outer = c->setting.scope;
    const tw_tensor *target = find_target(c, left);
    tw_variables targets = tw_check_targets(c, line, TW_BINDER_TARGET);
    const tw_expr **subscripts =
        tw_check_subscripts(c, left, target->rank, tw_check_tensor(c, left->name->place)->axes);
    const tw_expr *value = convert_value(c, line, target, tw_check_root(c, line->right[0], true));
    tw_stage *stage = create_stage(c, line, targets);
    stage->name = target->name;
    stage->target = target;
    stage->subscripts = subscripts;
    stage->assignment = line->assignment;
    stage->value = value;
    c->setting.scope = outer;
    tw_statement statement = {.kind = TW_STATEMENT_ASSIGN, .where = stage->where, .stage = stage};
    check_reach(c, line, &statement);
    if (line->assignment == TW_ASSIGN)
        tw_check_collisions(c, stage, left);
    tw_statement_add(c, statement);
}

static tw_variables bind_emitted(tw_checker *c, const tw_line *line)
{
    tw_tally tally = {.checker = c};
    for (int k = 0; k < line->count; k++)
        tw_tally_add(&tally, line->right[k], false);
    for (int k = 0; k < line->range_count; k++) {
        const tw_range *range = &line->ranges[k];
        tw_tally_add(&tally, range->downwards ? range->high : range->low, true);
        if (!tw_scope_find(c, range->name))
            tw_tally_add_name(&tally, range->name, range->at, true);
        tw_tally_add(&tally, range->downwards ? range->low : range->high, true);
    }
    int outside_where = tally.count;
    tw_tally_add(&tally, line->condition, false);
    tw_variables indices = {0};
    for (int k = 0; k < tally.count; k++) {
        const tw_occurrence *item = &tally.items[k];
        if (!item->is_index)
            tw_check_unknown(c, item->name, item->at);
        if (k >= outside_where)
            tw_front_fail(&c->front, item->at,
                          "`%s` appears only in `where`: emit it too, or write `sum[%s](...)`",
                          item->name->text, item->name->text);
        tw_variable_bind(c, tw_variable_create(c, item->name, TW_BINDER_TARGET, item->at),
                         &indices);
    }
    return indices;
}

static bool uses_later(const tw_variable *variable, tw_variables indices, int place)
{
    for (int k = place + 1; variable->range && k < indices.count; k++)
        if (tw_syntax_mentions(variable->range->low, indices.items[k]->name) ||
            tw_syntax_mentions(variable->range->high, indices.items[k]->name))
            return true;
    return false;
}

/* Rows come in the order of the text, so a range that uses a later index becomes a condition. */
static void restore_order(tw_checker *c, tw_stage *stage, tw_variables indices)
{
    for (int k = 0; k < indices.count; k++) {
        tw_variable *variable = indices.items[k];
        tw_index *index = &variable->index;
        size_t at = variable->at;
        int64_t low, high;
        if (!uses_later(variable, indices, k))
            continue;
        if (!tw_linear_extreme(c, index->low, false, &low) ||
            !tw_linear_extreme(c, index->high, true, &high))
            tw_front_fail(&c->front, variable->range->at,
                          "rows are ordered by `%s` first, but its range uses a later index: emit "
                          "that one first",
                          index->name);
        const tw_expr *inside =
            tw_node_both(c, tw_node_apply(c, TW_OP_LE, index->low, variable->expr, at),
                         tw_node_apply(c, TW_OP_LT, variable->expr, index->high, at));
        stage->condition = tw_node_both(c, inside, stage->condition);
        index->low = tw_node_integer(c, low, at);
        index->high = tw_node_integer(c, high, at);
    }
    stage->indices = tw_variables_indices(c, indices);
}

static const tw_tensor *find_list(tw_checker *c, const tw_syntax *syntax,
                                  const tw_tensor *const *earlier, int count)
{
    const tw_symbol *name = syntax->name;
    if (name->declared != TW_DECLARED_TENSOR || !c->document->tensors[name->place].is_list)
        tw_front_fail(&c->front, syntax->at, "`%s` is not a list: declare it as in `%s: f64[*]`",
                      name->text, name->text);
    const tw_tensor *list = tw_instance_use(c, tw_check_replacement(c, name));
    for (int k = 0; k < count; k++)
        if (earlier[k] == list)
            tw_front_fail(&c->front, syntax->at, "the list `%s` is named twice: remove one",
                          list->name);
    return list;
}

void tw_check_emit(tw_checker *c, const tw_line *line)
{
    const tw_scope *outer = c->setting.scope;
    const tw_tensor **lists = TW_NEW(c->front.arena, const tw_tensor *, line->count);
    const tw_expr **values = TW_NEW(c->front.arena, const tw_expr *, line->count);
    for (int k = 0; k < line->count; k++)
        lists[k] = find_list(c, line->left[k], lists, k);
    tw_variables indices = bind_emitted(c, line);
    for (int k = 0; k < line->count; k++)
        values[k] = tw_node_assign(c, tw_check_root(c, line->right[k], false), lists[k]->type,
                                   lists[k]->name, line->right[k]->at);
    tw_stage *stage = create_stage(c, line, indices);
    c->setting.scope = outer;
    tw_statement statement = {.kind = TW_STATEMENT_EMIT,
                              .where = stage->where,
                              .stage = stage,
                              .list_count = line->count,
                              .lists = lists,
                              .values = values};
    check_reach(c, line, &statement);
    restore_order(c, stage, indices);
    tw_statement_add(c, statement);
}
