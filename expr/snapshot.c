/* A temporary may be evaluated at any of its reads, so a tensor that changes between its definition
 * and its last read is copied first, and its formula is made to read the copy.
 *
 * A backward pass finds those tensors. Its clock counts up, so a smaller time is later in the run,
 * and 0 is never. A forward pass then inserts the copies. */
#include "expr/checker.h"

static const tw_boundary *copy_boundaries(tw_checker *c, const tw_expr *read)
{
    tw_boundary *copy =
        tw_arena_copy(c->front.arena, read->boundaries, (size_t)read->count, sizeof(tw_boundary));
    for (int k = 0; k < read->count; k++) {
        copy[k].low.value = tw_node_copy(c, copy[k].low.value);
        copy[k].high.value = tw_node_copy(c, copy[k].high.value);
    }
    return copy;
}

static const tw_index *const *copy_indices(tw_checker *c, const tw_expr *reduction)
{
    const tw_index **copy = TW_NEW(c->front.arena, const tw_index *, reduction->index_count);
    for (int k = 0; k < reduction->index_count; k++) {
        tw_variable *old = tw_variable_of(reduction->indices[k]);
        if (old->visit != c->visit) {
            tw_variable *fresh = tw_variable_create(c, old->name, old->binder, old->at);
            fresh->index.low = tw_node_copy(c, old->index.low);
            fresh->index.high = tw_node_copy(c, old->index.high);
            old->visit = c->visit;
            old->substitute = fresh;
        }
        copy[k] = &old->substitute->index;
    }
    return copy;
}

const tw_expr *tw_node_copy(tw_checker *c, const tw_expr *expr)
{
    if (!expr || tw_is_constant(expr))
        return expr;
    if (expr->op == TW_OP_INDEX) {
        const tw_variable *variable = tw_variable_of(expr->index);
        return variable->visit == c->visit ? variable->substitute->expr : expr;
    }
    tw_node *node = tw_node_of(expr);
    if (node->visit == c->visit)
        return node->copy;
    tw_expr copy = *expr;
    if (expr->op == TW_OP_REDUCE)
        copy.indices = copy_indices(c, expr);
    if (expr->op == TW_OP_READ && expr->boundaries)
        copy.boundaries = copy_boundaries(c, expr);
    if (expr->op == TW_OP_READ && tw_instance_of(expr->tensor)->stale_visit == c->visit)
        copy.tensor = &tw_instance_of(expr->tensor)->snapshot->tensor;
    const tw_expr **args = TW_NEW(c->front.arena, const tw_expr *, expr->count);
    for (int k = 0; k < expr->count; k++)
        args[k] = tw_node_copy(c, expr->args[k]);
    copy.args = args;
    node->visit = c->visit;
    node->copy = tw_node_make(c, copy, node->weak, expr->where.offset);
    return node->copy;
}

typedef struct {
    tw_checker *checker;
    int clock, loop_depth;
    int loop_ends[TW_MAX_NESTING + 2];
    tw_formula *formula; /* the temporary whose formula is being scanned, or NULL */
    bool found;          /* something to insert or to drop */
    int epoch;           /* snapshots are shared only within a run of plain statements */
} pass;

static void read_at(tw_formula *formula, int time)
{
    if (!formula->last_read || time < formula->last_read)
        formula->last_read = time;
}

static void note_read(pass *p, const tw_expr *expr)
{
    tw_checker *c = p->checker;
    if (expr->op == TW_OP_TEMPORARY) {
        tw_formula *formula = tw_formula_of(expr->stage);
        read_at(formula, p->formula ? p->formula->last_read : p->clock);
        if (formula->loop_depth < p->loop_depth)
            read_at(formula, p->loop_ends[formula->loop_depth]);
    } else if (p->formula) {
        tw_instance *instance = tw_instance_of(expr->tensor);
        if (instance->next_write <= p->formula->last_read || instance->stale_visit == c->visit)
            return;
        instance->stale_visit = c->visit;
        TW_PUSH(c->front.arena, p->formula->stale, p->formula->stale_count, instance);
        p->found = true;
    }
}

static void scan(pass *p, const tw_expr *expr);

static void scan_ranges(pass *p, const tw_index *const *indices, int count)
{
    for (int k = 0; k < count; k++) {
        scan(p, indices[k]->low);
        scan(p, indices[k]->high);
    }
}

static void scan(pass *p, const tw_expr *expr)
{
    if (!expr || !tw_node_of(expr)->reads || tw_node_of(expr)->visit == p->checker->visit)
        return;
    tw_node_of(expr)->visit = p->checker->visit;
    if (expr->op == TW_OP_READ || expr->op == TW_OP_TEMPORARY)
        note_read(p, expr);
    if (expr->op == TW_OP_REDUCE)
        scan_ranges(p, expr->indices, expr->index_count);
    for (int k = 0; k < expr->count; k++) {
        scan(p, expr->args[k]);
        if (expr->op == TW_OP_READ && expr->boundaries) {
            scan(p, expr->boundaries[k].low.value);
            scan(p, expr->boundaries[k].high.value);
        }
    }
}

static void tick(pass *p)
{
    p->clock++;
    p->checker->visit++;
}

static bool is_spare(const tw_stage *stage)
{
    return stage && tw_formula_of(stage)->is_optional && !tw_formula_of(stage)->last_read;
}

static void scan_stage(pass *p, const tw_statement *statement)
{
    const tw_stage *stage = statement->stage;
    if (stage->target)
        tw_instance_of(stage->target)->next_write = ++p->clock;
    p->found |= is_spare(stage);
    if (statement->kind == TW_STATEMENT_DEFINE && !tw_formula_of(stage)->last_read)
        return;
    p->formula = statement->kind == TW_STATEMENT_DEFINE ? tw_formula_of(stage) : NULL;
    tick(p);
    scan_ranges(p, stage->indices, stage->index_count);
    scan(p, stage->value);
    scan(p, stage->condition);
    for (int k = 0; stage->target && k < stage->target->rank; k++)
        scan(p, stage->subscripts[k]);
    for (int k = 0; k < statement->list_count; k++)
        scan(p, statement->values[k]);
    p->formula = NULL;
}

static void scan_block(pass *p, tw_block block)
{
    for (int k = block.count; k-- > 0;) {
        const tw_statement *statement = &block.statements[k];
        if (statement->stage) {
            scan_stage(p, statement);
            continue;
        }
        bool is_loop = statement->kind == TW_STATEMENT_REPEAT;
        tick(p);
        if (is_loop)
            p->loop_ends[p->loop_depth++] = p->clock;
        scan(p, statement->until);
        scan_block(p, statement->otherwise);
        scan_block(p, statement->body);
        tick(p);
        scan(p, statement->condition);
        p->loop_depth -= is_loop;
        scan_ranges(p, &statement->counter, is_loop);
    }
}

static void take_snapshot(tw_checker *c, tw_instance *source, size_t at)
{
    const tw_tensor *tensor = &source->tensor;
    tw_instance *copy = TW_NEW(c->front.arena, tw_instance, 1);
    copy->tensor = *tensor;
    copy->tensor.name = tw_front_format(&c->front, "%s@%d", tensor->name, c->program->tensor_count);
    copy->tensor.id = -1;
    copy->tensor.role = TW_ROLE_SNAPSHOT;
    copy->tensor.is_output = true;
    copy->tensor.is_required = copy->tensor.has_default = false;
    source->snapshot = copy;
    tw_variables indices = {tensor->rank, TW_NEW(c->front.arena, tw_variable *, tensor->rank)};
    const tw_expr **subscripts = TW_NEW(c->front.arena, const tw_expr *, tensor->rank);
    for (int k = 0; k < tensor->rank; k++) {
        tw_variable *variable = tw_variable_create(c, NULL, TW_BINDER_TARGET, at);
        variable->index.name = tw_front_format(&c->front, "i%d", k);
        variable->index.low = source->axes[k].low;
        variable->index.high = source->axes[k].high;
        indices.items[k] = variable;
        subscripts[k] = variable->expr;
    }
    tw_expr read = {.op = TW_OP_READ, .type = tensor->type, .count = tensor->rank};
    read.args = subscripts;
    read.tensor = tensor;
    tw_stage *stage = &tw_formula_create(c, copy->tensor.name, indices, at)->stage;
    stage->target = tw_instance_use(c, copy);
    stage->subscripts = subscripts;
    stage->value = tw_node_make(c, read, false, at);
    tw_statement_add(
        c, (tw_statement){.kind = TW_STATEMENT_ASSIGN, .where = stage->where, .stage = stage});
}

static void redirect(pass *p, tw_formula *formula)
{
    tw_checker *c = p->checker;
    tw_stage *stage = &formula->stage;
    c->visit++;
    for (int k = 0; k < formula->stale_count; k++) {
        tw_instance *instance = formula->stale[k];
        if (instance->snapshot_epoch != p->epoch)
            take_snapshot(c, instance, stage->where.offset);
        instance->snapshot_epoch = p->epoch;
        instance->stale_visit = c->visit;
    }
    for (int k = 0; k < stage->index_count; k++) {
        tw_index *index = &tw_variable_of(stage->indices[k])->index;
        index->low = tw_node_copy(c, index->low);
        index->high = tw_node_copy(c, index->high);
    }
    stage->value = tw_node_copy(c, stage->value);
}

static tw_block rebuild(pass *p, tw_block block)
{
    tw_checker *c = p->checker;
    tw_draft_block fresh = {0}, *outer = c->block;
    c->block = &fresh;
    p->epoch++;
    for (int k = 0; k < block.count; k++) {
        tw_statement statement = block.statements[k];
        if (!statement.stage) {
            statement.body = rebuild(p, statement.body);
            statement.otherwise = rebuild(p, statement.otherwise);
        } else if (statement.stage->target) {
            tw_instance_of(statement.stage->target)->snapshot_epoch = 0;
        } else if (tw_formula_of(statement.stage)->stale_count > 0) {
            redirect(p, tw_formula_of(statement.stage));
        }
        if (!is_spare(statement.stage))
            TW_PUSH(c->front.arena, fresh.statements, fresh.count, statement);
    }
    p->epoch++;
    c->block = outer;
    return (tw_block){fresh.count, fresh.statements};
}

tw_block tw_snapshots_insert(tw_checker *c, tw_block body)
{
    pass p = {.checker = c};
    scan_block(&p, body);
    return p.found ? rebuild(&p, body) : body;
}
