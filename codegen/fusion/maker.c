/* Constructors for the parts of a program, a copier that substitutes indices, and walks. */
#include "codegen/fusion/maker.h"

#include <string.h>

#include "base/numbers.h"
#include "codegen/graph.h"

const tw_expr *tw_maker_expr(tw_maker *m, tw_expr prototype)
{
    prototype.id = m->program.expr_count++;
    if (!prototype.where.source)
        prototype.where = m->where;
    if (prototype.count)
        prototype.args =
            tw_arena_copy(m->arena, prototype.args, (size_t)prototype.count, sizeof(tw_expr *));
    return tw_arena_copy(m->arena, &prototype, 1, sizeof prototype);
}

const tw_expr *tw_maker_constant(tw_maker *m, tw_value value)
{
    return tw_maker_expr(m, (tw_expr){.op = TW_OP_CONSTANT, .type = value.type, .constant = value});
}

const tw_expr *tw_maker_integer(tw_maker *m, int64_t value)
{
    return tw_maker_constant(m, (tw_value){.type = TW_I64, .integer = value});
}

const tw_expr *tw_maker_apply(tw_maker *m, tw_op op, const tw_expr *a, const tw_expr *b)
{
    const tw_expr *args[] = {a, b};
    return tw_maker_expr(m, (tw_expr){.op = op, .type = a->type, .count = b ? 2 : 1, .args = args});
}

const tw_expr *tw_maker_cast(tw_maker *m, const tw_expr *value, tw_type type)
{
    if (value->type == type)
        return value;
    return tw_maker_expr(m, (tw_expr){.op = TW_OP_CAST, .type = type, .count = 1, .args = &value});
}

const tw_expr *tw_maker_affine(tw_maker *m, const tw_affine *form)
{
    const tw_expr *sum = NULL;
    for (int t = 0; t < form->count; t++) {
        const tw_affine_term *term = &form->terms[t];
        const tw_expr *part =
            tw_maker_expr(m, (tw_expr){.op = TW_OP_INDEX, .type = TW_I64, .index = term->index});
        if (term->coefficient != 1)
            part = tw_maker_apply(m, TW_OP_MUL, tw_maker_integer(m, term->coefficient), part);
        sum = sum ? tw_maker_apply(m, TW_OP_ADD, sum, part) : part;
    }
    if (sum && !form->constant)
        return sum;
    const tw_expr *constant = tw_maker_integer(m, form->constant);
    return sum ? tw_maker_apply(m, TW_OP_ADD, sum, constant) : constant;
}

const tw_expr *tw_maker_read(tw_maker *m, const tw_tensor *tensor, const tw_expr *const *subscripts)
{
    tw_expr read = {.op = TW_OP_READ, .type = tensor->type, .count = tensor->rank};
    read.args = subscripts;
    read.tensor = tensor;
    return tw_maker_expr(m, read);
}

tw_made_index *tw_maker_index(tw_maker *m, const char *name, const tw_expr *low,
                              const tw_expr *high)
{
    tw_made_index *made = TW_NEW(m->arena, tw_made_index, 1);
    made->index = (tw_index){name, m->program.index_count++, low, high};
    made->use =
        tw_maker_expr(m, (tw_expr){.op = TW_OP_INDEX, .type = TW_I64, .index = &made->index});
    made->level = TW_NO_LEVEL;
    return made;
}

tw_made_index *tw_maker_range(tw_maker *m, const char *name, int64_t extent)
{
    const tw_expr *low = tw_maker_integer(m, 0);
    return tw_maker_index(m, name, low, tw_maker_integer(m, extent));
}

tw_tensor *tw_maker_tensor(tw_maker *m, const char *name, tw_type type, int rank,
                           const int64_t *extents)
{
    tw_tensor *tensor = TW_NEW(m->arena, tw_tensor, 1);
    *tensor = (tw_tensor){.name = name,
                          .id = m->program.tensor_count + m->tensor_count,
                          .role = TW_ROLE_SNAPSHOT,
                          .type = type,
                          .rank = rank,
                          .is_output = true,
                          .where = m->where};
    memcpy(tensor->extents, extents, (size_t)rank * sizeof *extents);
    TW_PUSH(m->arena, m->tensors, m->tensor_count, tensor);
    return tensor;
}

tw_statement tw_maker_statement(tw_maker *m, tw_stage prototype)
{
    prototype.id = m->program.stage_count++;
    if (!prototype.where.source)
        prototype.where = m->where;
    if (!prototype.target && !prototype.written) {
        int *written = TW_NEW(m->arena, int, prototype.index_count);
        for (int k = 0; k < prototype.index_count; k++)
            written[k] = k;
        prototype.written = written;
    }
    return (tw_statement){.kind = prototype.target ? TW_STATEMENT_ASSIGN : TW_STATEMENT_DEFINE,
                          .where = prototype.where,
                          .stage = tw_arena_copy(m->arena, &prototype, 1, sizeof prototype)};
}

const tw_expr *tw_context_find(tw_context context, const tw_index *index)
{
    for (const tw_meaning *meaning = context.meanings; meaning; meaning = meaning->next)
        if (meaning->index == index)
            return meaning->value;
    return NULL;
}

void tw_context_bind(tw_maker *m, tw_context *context, const tw_index *index, const tw_expr *value)
{
    tw_meaning meaning = {index, value, context->meanings};
    context->meanings = tw_arena_copy(m->arena, &meaning, 1, sizeof meaning);
}

static TW_OWN_FRAME const tw_expr *copy_bound(tw_copier *c, tw_context context,
                                              const tw_expr *bound)
{
    tw_affine form;
    bound = tw_copy_expr(c, context, bound);
    return bound->count && tw_affine_match(bound, &form) ? tw_maker_affine(c->maker, &form) : bound;
}

const tw_index *tw_copy_index(tw_copier *c, tw_context *context, const tw_index *index)
{
    const tw_expr *low = copy_bound(c, *context, index->low);
    const tw_expr *high = copy_bound(c, *context, index->high);
    tw_made_index *made = tw_maker_index(c->maker, index->name, low, high);
    tw_context_bind(c->maker, context, index, made->use);
    context->is_partial |= low->op != TW_OP_CONSTANT || high->op != TW_OP_CONSTANT ||
                           low->constant.integer >= high->constant.integer;
    return &made->index;
}

const tw_expr **tw_copy_list(tw_copier *c, tw_context context, const tw_expr *const *list,
                             int count)
{
    const tw_expr **copy = TW_NEW(c->maker->arena, const tw_expr *, count);
    for (int k = 0; k < count; k++)
        copy[k] = tw_copy_expr(c, context, list[k]);
    return copy;
}

const tw_expr *tw_copy_node(tw_copier *c, tw_context context, const tw_expr *expr)
{
    if (!expr || (expr->count == 0 && expr->op != TW_OP_INDEX))
        return expr;
    if (expr->op == TW_OP_INDEX) {
        const tw_expr *value = tw_context_find(context, expr->index);
        return value ? value : expr;
    }
    tw_expr copy = *expr;
    if (expr->op == TW_OP_REDUCE) {
        const tw_index **indices = TW_NEW(c->maker->arena, const tw_index *, expr->index_count);
        for (int k = 0; k < expr->index_count; k++)
            indices[k] = tw_copy_index(c, &context, expr->indices[k]);
        copy.indices = indices;
        context.is_partial |= expr->count > 1;
    }
    const tw_expr **args = TW_NEW(c->maker->arena, const tw_expr *, expr->count);
    for (int k = 0; k < expr->count; k++) {
        args[k] = tw_copy_expr(c, context, expr->args[k]);
        context.is_partial |= expr->op >= TW_OP_IF && expr->op <= TW_OP_PICK;
    }
    copy.args = args;
    return tw_maker_expr(c->maker, copy);
}

const tw_expr *tw_copy_expr(tw_copier *c, tw_context context, const tw_expr *expr)
{
    if (!expr)
        return NULL;
    struct tw_copied *recent = &c->recent[expr->id % TW_COUNT(c->recent)];
    if (recent->original == expr && recent->meanings == context.meanings)
        return recent->copy;
    bool is_offered =
        expr->op == TW_OP_READ || expr->op == TW_OP_TEMPORARY || expr->op == TW_OP_REDUCE;
    const tw_expr *copy = is_offered && c->replace ? c->replace(c, context, expr) : NULL;
    if (!copy)
        copy = tw_copy_node(c, context, expr);
    *recent = (struct tw_copied){expr, copy, context.meanings};
    return copy;
}

static void walk_ranges(const tw_index *const *indices, int count, tw_visitor *visit, void *context)
{
    for (int k = 0; k < count; k++) {
        tw_visit_expr(indices[k]->low, visit, context);
        tw_visit_expr(indices[k]->high, visit, context);
    }
}

/* The checker bounds the size of a formula as a tree, so a shared node may be met again. */
void tw_visit_expr(const tw_expr *expr, tw_visitor *visit, void *context)
{
    if (!expr || !visit(context, expr))
        return;
    if (expr->op == TW_OP_REDUCE)
        walk_ranges(expr->indices, expr->index_count, visit, context);
    for (int k = 0; k < expr->count; k++) {
        tw_visit_expr(expr->args[k], visit, context);
        if (expr->op == TW_OP_READ && expr->boundaries) {
            tw_visit_expr(expr->boundaries[k].low.value, visit, context);
            tw_visit_expr(expr->boundaries[k].high.value, visit, context);
        }
    }
}

void tw_visit_stage(const tw_stage *stage, tw_visitor *visit, void *context)
{
    walk_ranges(stage->indices, stage->index_count, visit, context);
    tw_visit_expr(stage->value, visit, context);
    tw_visit_expr(stage->condition, visit, context);
    for (int k = 0; stage->target && k < stage->target->rank; k++)
        tw_visit_expr(stage->subscripts[k], visit, context);
}

void tw_visit_statement(const tw_statement *statement, tw_visitor *visit, void *context)
{
    if (statement->stage)
        tw_visit_stage(statement->stage, visit, context);
    for (int k = 0; k < statement->list_count; k++)
        tw_visit_expr(statement->values[k], visit, context);
    walk_ranges(&statement->counter, statement->counter != NULL, visit, context);
    tw_visit_expr(statement->condition, visit, context);
    tw_visit_expr(statement->until, visit, context);
}
