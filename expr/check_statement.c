/* Checks blocks of statements: loops, branches, calls, and the lifetimes of temporaries. */
#include "expr/needs.h"

static void check_lines(tw_checker *c, tw_lines lines);

void tw_statement_add(tw_checker *c, tw_statement statement)
{
    if (++c->statement_count > TW_MAX_STATEMENTS)
        tw_front_fail(&c->front, statement.where.offset,
                      "more than %d statements with the calls written out: use `repeat`",
                      TW_MAX_STATEMENTS);
    TW_PUSH(c->front.arena, c->block->statements, c->block->count, statement);
}

/* Ends the names made since `outer`. */
static void close_scope(tw_checker *c, const tw_scope *outer)
{
    const tw_temporary *unread = NULL;
    for (; c->setting.scope != outer; c->setting.scope = c->setting.scope->outer)
        if (c->setting.scope->temporary && !c->setting.scope->temporary->is_read)
            unread = c->setting.scope->temporary;
    if (unread)
        tw_front_fail(&c->front, unread->at,
                      "`%s` is not declared, so it is a temporary, but nothing reads it: if it is "
                      "an output, check the spelling or declare it under `tensors`",
                      unread->name->text);
}

/* An expression outside any assignment. */
static const tw_expr *check_reach(tw_checker *c, const tw_expr *expr)
{
    tw_needs needs = {0};
    tw_needs_of_expr(c, &needs, expr, true);
    tw_needs_check(c, &needs, NULL);
    return expr;
}

/* Leaves the block's temporaries in scope. */
static tw_block open_block(tw_checker *c, tw_lines lines)
{
    tw_draft_block block = {0}, *outer = c->block;
    if (c->block_depth++ > TW_MAX_NESTING && lines.count > 0)
        tw_front_fail(&c->front, lines.lines[0]->at,
                      "loops and branches are nested more than %d deep, through calls",
                      TW_MAX_NESTING);
    c->block = &block;
    check_lines(c, lines);
    c->block = outer;
    c->block_depth--;
    return (tw_block){block.count, block.statements};
}

tw_block tw_check_block(tw_checker *c, tw_lines lines)
{
    const tw_scope *outer = c->setting.scope;
    tw_block block = open_block(c, lines);
    close_scope(c, outer);
    return block;
}

static void check_repeat(tw_checker *c, const tw_line *line)
{
    const tw_range *range = line->ranges;
    const tw_scope *outer = c->setting.scope;
    if (range->name && tw_scope_find(c, range->name))
        tw_front_fail(&c->front, range->at, "`%s` is already in use: give the counter another name",
                      range->name->text);
    tw_loop loop = {tw_variable_create(c, range->name, TW_BINDER_LOOP, range->at), c->loop};
    loop.counter->may_stop = line->condition || line->until;
    tw_variable_set_range(c, loop.counter, range);
    check_reach(c, loop.counter->index.low);
    check_reach(c, loop.counter->index.high);
    if (range->name)
        tw_scope_add(c, (tw_scope){.name = range->name, .variable = loop.counter});
    c->loop = &loop;
    c->loop_depth++;
    tw_statement statement = {.kind = TW_STATEMENT_REPEAT, .where = tw_locate(c, line->at)};
    statement.counter = &loop.counter->index;
    statement.downwards = range->downwards;
    statement.condition = check_reach(c, tw_check_condition(c, line->condition, true));
    statement.body = open_block(c, line->body);
    statement.until = check_reach(c, tw_check_condition(c, line->until, true));
    close_scope(c, outer);
    c->loop_depth--;
    c->loop = loop.outer;
    tw_statement_add(c, statement);
}

static void check_branch(tw_checker *c, const tw_line *line)
{
    tw_statement statement = {.kind = TW_STATEMENT_BRANCH, .where = tw_locate(c, line->at)};
    statement.condition = check_reach(c, tw_check_condition(c, line->condition, true));
    c->branch_depth++;
    statement.body = tw_check_block(c, line->body);
    statement.otherwise = tw_check_block(c, line->otherwise);
    c->branch_depth--;
    tw_statement_add(c, statement);
}

static const char *describe(tw_checker *c, const tw_tensor *tensor)
{
    const char *type = tw_types[tensor->type].name;
    if (tensor->role == TW_ROLE_LIST)
        return tw_front_format(&c->front, "a list of %s", type);
    return tw_front_format(&c->front, "%s of rank %d", type, tensor->rank);
}

static void check_replacement(tw_checker *c, const tw_syntax *left, const tw_syntax *right)
{
    const tw_instance *old = tw_check_tensor(c, left->name->place);
    const tw_instance *fresh = tw_check_tensor(c, right->name->place);
    const tw_tensor *a = &old->tensor, *b = &fresh->tensor;
    if (a->type != b->type || a->rank != b->rank ||
        (a->role == TW_ROLE_LIST) != (b->role == TW_ROLE_LIST))
        tw_front_fail(&c->front, right->at, "`%s` is %s, so it cannot replace `%s`, which is %s",
                      b->name, describe(c, b), a->name, describe(c, a));
    for (int k = 0; k < a->rank; k++) {
        const char *clash = tw_axes_compare(c, &fresh->axes[k], &old->axes[k]);
        if (clash)
            tw_front_fail(&c->front, right->at, "`%s` cannot replace `%s`: %s do not agree",
                          b->name, a->name, clash);
    }
}

static void check_call(tw_checker *c, const tw_line *line)
{
    tw_checker_spend(c, 8 + line->count, line->at);
    for (int k = 0; k < line->count; k++)
        check_replacement(c, line->left[k], line->right[k]);
    tw_setting setting = c->setting;
    size_t caller = c->front.caller;
    tw_call call = {line, setting.call};
    c->front.caller = caller ? caller : line->at;
    c->setting.call = &call;
    c->setting.scope = NULL;
    check_lines(c, c->document->kernels[line->callee->name->kernel].body);
    close_scope(c, NULL);
    c->setting = setting;
    c->front.caller = caller;
}

static void check_lines(tw_checker *c, tw_lines lines)
{
    static void (*const checks[])(tw_checker *, const tw_line *) = {
        [TW_LINE_ASSIGN] = tw_check_assignment,
        [TW_LINE_EMIT] = tw_check_emit,
        [TW_LINE_CALL] = check_call,
        [TW_LINE_REPEAT] = check_repeat,
        [TW_LINE_BRANCH] = check_branch,
    };
    for (int k = 0; k < lines.count; k++) {
        const tw_line *line = lines.lines[k];
        if (line->kind == TW_LINE_ASSIGN && !line->left[0]->name->declared)
            tw_check_temporary(c, line);
        else
            checks[line->kind](c, line);
    }
}
