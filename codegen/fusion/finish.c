/* Reads point at stages, so giving one a new formula means copying everything that leads to it. */
#include "codegen/fusion/finish.h"

#include "codegen/fusion/tiled.h"

typedef struct {
    tw_copier copier; /* first, so that its callback can find the rest */
    const tw_survey *survey;
    const tw_stage **copies; /* by stage id */
    const tw_tensor *dissolved;
    const tw_stage *version; /* the temporary that now stands for it */
} finisher;

static const tw_expr *read_version(const finisher *f, const tw_expr *const *subscripts)
{
    tw_expr read = {TW_OP_TEMPORARY, f->dissolved->type, .count = f->dissolved->rank,
                    .args = subscripts, .stage = f->version};
    return tw_maker_expr(f->copier.maker, read);
}

static const tw_expr *redirect(tw_copier *copier, tw_context context, const tw_expr *expr)
{
    const finisher *f = (const finisher *)copier;
    if (expr->op == TW_OP_READ && expr->tensor == f->dissolved)
        return read_version(f, tw_copy_list(copier, context, expr->args, expr->count));
    if (expr->op != TW_OP_TEMPORARY)
        return NULL;
    tw_expr read = *expr;
    read.args = tw_copy_list(copier, context, expr->args, expr->count);
    read.stage = f->copies[expr->stage->id];
    return tw_maker_expr(copier->maker, read);
}

static tw_statement define_version(finisher *f, const tw_stage *assignment)
{
    tw_maker *m = f->copier.maker;
    const tw_tensor *tensor = f->dissolved;
    const tw_index **indices = TW_NEW(m->arena, const tw_index *, tensor->rank);
    for (int k = 0; k < tensor->rank; k++)
        indices[k] = assignment->subscripts[k]->index;
    const tw_expr *value = assignment->value;
    if (assignment->assignment != TW_ASSIGN) {
        const tw_expr *old = read_version(f, assignment->subscripts);
        tw_op op = assignment->assignment == TW_ASSIGN_ADD ? TW_OP_ADD : TW_OP_SUB;
        value = tw_maker_apply(m, op, tw_maker_cast(m, old, value->type), value);
    }
    tw_statement definition = tw_maker_statement(
        m, (tw_stage){tensor->name, .where = assignment->where, .index_count = tensor->rank,
                      .indices = indices, .value = tw_maker_cast(m, value, tensor->type)});
    f->version = definition.stage;
    return definition;
}

static void copy_indices(tw_copier *c, tw_context *context, tw_stage *stage)
{
    const tw_index **indices = TW_NEW(c->maker->arena, const tw_index *, stage->index_count);
    for (int k = 0; k < stage->index_count; k++)
        indices[k] = tw_copy_index(c, context, stage->indices[k]);
    stage->indices = indices;
}

/* The caller still sees an argument, so it is assigned from its temporary. */
static void dissolve(finisher *f, tw_draft *draft, const tw_stage *assignment)
{
    tw_maker *m = f->copier.maker;
    tw_statement definition = define_version(f, assignment);
    TW_PUSH(m->arena, draft->statements, draft->count, definition);
    if (f->dissolved->role != TW_ROLE_ARGUMENT)
        return;
    tw_stage stage = *assignment;
    tw_context context = {0};
    copy_indices(&f->copier, &context, &stage);
    stage.subscripts = tw_copy_list(&f->copier, context, stage.subscripts, stage.index_count);
    stage.value = read_version(f, stage.subscripts);
    stage.assignment = TW_ASSIGN;
    TW_PUSH(m->arena, draft->statements, draft->count, tw_maker_statement(m, stage));
}

static void copy_formula(finisher *f, tw_context context, tw_statement *statement)
{
    tw_copier *c = &f->copier;
    tw_stage stage = *statement->stage;
    if (stage.id < f->survey->program->stage_count && f->survey->stages[stage.id].kept)
        stage.value = f->survey->stages[stage.id].kept;
    if (stage.original && f->copies[stage.original->id])
        stage.original = f->copies[stage.original->id];
    copy_indices(c, &context, &stage);
    stage.value = tw_copy_expr(c, context, stage.value);
    stage.condition = tw_copy_expr(c, context, stage.condition);
    if (stage.target)
        stage.subscripts = tw_copy_list(c, context, stage.subscripts, stage.target->rank);
    statement->values = tw_copy_list(c, context, statement->values, statement->list_count);
    statement->stage = f->copies[stage.id] = tw_maker_statement(c->maker, stage).stage;
}

static tw_block copy_block(finisher *f, tw_context outside, tw_block block)
{
    tw_draft draft = {0};
    for (int s = 0; s < block.count; s++) {
        tw_statement copy = block.statements[s], *statement = &copy;
        tw_context context = outside;
        if (statement->stage)
            copy_formula(f, context, statement);
        if (statement->counter)
            statement->counter = tw_copy_index(&f->copier, &context, statement->counter);
        statement->condition = tw_copy_expr(&f->copier, context, statement->condition);
        statement->body = copy_block(f, context, statement->body);
        statement->otherwise = copy_block(f, context, statement->otherwise);
        statement->until = tw_copy_expr(&f->copier, context, statement->until);
        if (f->dissolved && copy.stage && copy.stage->target == f->dissolved)
            dissolve(f, &draft, copy.stage);
        else
            TW_PUSH(f->copier.maker->arena, draft.statements, draft.count, copy);
    }
    return (tw_block){draft.count, draft.statements};
}

static tw_block copy_body(tw_maker *maker, const tw_survey *survey, tw_block body,
                          const tw_tensor *dissolved)
{
    finisher *f = TW_NEW(maker->arena, finisher, 1);
    f->copier.maker = maker;
    f->copier.replace = redirect;
    f->survey = survey;
    f->copies = TW_NEW(maker->arena, const tw_stage *, maker->program.stage_count);
    f->dissolved = dissolved;
    return copy_block(f, (tw_context){0}, body);
}

static bool mark_read(void *context, const tw_expr *expr)
{
    if (expr->op == TW_OP_TEMPORARY)
        ((bool *)context)[expr->stage->id] = true;
    return true;
}

static tw_block drop_unread(tw_arena *arena, tw_block block, bool *is_read)
{
    tw_statement *kept = TW_NEW(arena, tw_statement, block.count);
    int first = block.count;
    for (int s = block.count; s-- > 0;) {
        tw_statement statement = block.statements[s];
        if (statement.kind == TW_STATEMENT_DEFINE && !is_read[statement.stage->id])
            continue;
        tw_visit_statement(&statement, mark_read, is_read);
        statement.otherwise = drop_unread(arena, statement.otherwise, is_read);
        statement.body = drop_unread(arena, statement.body, is_read);
        kept[--first] = statement;
    }
    return (tw_block){block.count - first, kept + first};
}

const tw_program *tw_fusion_finish(tw_maker *maker, const tw_survey *survey, tw_block body)
{
    tw_arena *arena = maker->arena;
    bool has_kept = false;
    for (int s = 0; s < survey->program->stage_count; s++)
        has_kept |= survey->stages[s].kept != NULL;
    if (has_kept)
        body = copy_body(maker, survey, body, NULL);
    tw_program *program = tw_arena_copy(arena, &maker->program, 1, sizeof *program);
    program->body = drop_unread(arena, body, TW_NEW(arena, bool, program->stage_count));
    int old_count = program->tensor_count;
    program->tensor_count += maker->tensor_count;
    const tw_tensor **tensors = TW_NEW(arena, const tw_tensor *, program->tensor_count);
    for (int t = 0; t < program->tensor_count; t++)
        tensors[t] = t < old_count ? program->tensors[t] : maker->tensors[t - old_count];
    program->tensors = tensors;
    return program;
}

const tw_program *tw_fusion_dissolve(tw_maker *maker, const tw_survey *survey,
                                     const tw_tensor *tensor)
{
    return tw_fusion_finish(maker, survey, copy_body(maker, survey, maker->program.body, tensor));
}
