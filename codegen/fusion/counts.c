/* Integer sums give the same bits in any order, so a temporary that holds one may be written out at
 * each of its reads. codegen/plan/counts.c then finds the copies equal again. */
#include "codegen/fusion/counts.h"

#include "codegen/fusion/finish.h"

/* Each different count takes a register, and each copy an axis. */
enum { MOST_COUNTS = 12, MOST_COPIES = 32 };

typedef struct {
    tw_copier copier; /* first, so that its callback can find the rest */
    tw_survey *survey;
    tw_fusion *fusion;
    const tw_stage *root, *reader;
    int *reached; /* by stage id: the reads within the root's formula, at the root's own point */
    int counts, copies;
} gatherer;

static bool is_count(const tw_survey *survey, const tw_expr *expr)
{
    if (!tw_survey_is_long(survey, expr) || expr->reducer != TW_REDUCE_SUM ||
        expr->index_count > 1 || !tw_type_is_integer(expr->type))
        return false;
    const tw_expr *term = expr->args[0];
    while (term->op == TW_OP_CAST)
        term = term->args[0];
    return term->op != TW_OP_MUL;
}

static bool find_inexact(void *context, const tw_expr *expr)
{
    *(bool *)context |= !tw_type_is_integer(expr->type);
    return expr->op != TW_OP_REDUCE;
}

static bool may_write_out(const gatherer *g, const tw_expr *read)
{
    const tw_facts *facts = &g->survey->stages[read->stage->id];
    bool is_unfit = !facts->is_costly || facts->kept || read->stage->bounded ||
                    read->count != g->reader->index_count ||
                    facts->depth != g->survey->stages[g->root->id].depth;
    for (int k = 0; !is_unfit && k < read->count; k++)
        is_unfit =
            read->args[k]->op != TW_OP_INDEX || read->args[k]->index != g->reader->indices[k];
    if (!is_unfit)
        tw_visit_expr(read->stage->value, find_inexact, &is_unfit);
    return !is_unfit;
}

static bool is_member(const gatherer *g, const tw_stage *stage)
{
    return g->reached[stage->id] == g->survey->stages[stage->id].reads;
}

/* A temporary is entered at the last of its reads, and so only if all of them are here. */
static bool find_members(void *context, const tw_expr *expr)
{
    gatherer *g = context;
    if (expr->op == TW_OP_REDUCE) {
        g->counts += is_count(g->survey, expr)            ? 1
                     : tw_survey_is_long(g->survey, expr) ? MOST_COUNTS + 1
                                                          : 0;
        return false;
    }
    if (expr->op != TW_OP_TEMPORARY || !may_write_out(g, expr))
        return true;
    g->reached[expr->stage->id]++;
    if (is_member(g, expr->stage)) {
        const tw_stage *reader = g->reader;
        g->reader = expr->stage;
        tw_visit_expr(expr->stage->value, find_members, g);
        g->reader = reader;
    }
    return false;
}

static const tw_expr *write_out(tw_copier *copier, tw_context context, const tw_expr *expr)
{
    gatherer *g = (gatherer *)copier;
    g->copies += expr->op == TW_OP_REDUCE;
    if (expr->op != TW_OP_TEMPORARY || !is_member(g, expr->stage) || ++g->copies > 2 * MOST_COPIES)
        return NULL;
    for (int k = 0; k < expr->count; k++)
        tw_context_bind(copier->maker, &context, expr->stage->indices[k],
                        tw_copy_expr(copier, context, expr->args[k]));
    return tw_copy_expr(copier, context, expr->stage->value);
}

static bool count_axes(void *context, const tw_expr *expr)
{
    *(int *)context += expr->op == TW_OP_REDUCE ? expr->index_count : 0;
    return true;
}

static void gather_stage(gatherer *g, const tw_stage *root)
{
    tw_maker *m = g->copier.maker;
    tw_facts *facts = &g->survey->stages[root->id];
    if (!facts->is_costly || root->index_count < 2 || !root->value)
        return;
    g->root = g->reader = root;
    g->counts = g->copies = 0;
    g->reached = TW_NEW(m->arena, int, g->survey->program->stage_count);
    tw_visit_expr(root->value, find_members, g);
    if (g->counts < 2 || g->counts > MOST_COUNTS)
        return;
    g->copier = (tw_copier){.maker = m, .replace = write_out};
    const tw_expr *formula = tw_copy_expr(&g->copier, (tw_context){0}, root->value);
    int axes = 0;
    tw_visit_expr(formula, count_axes, &axes);
    if (g->copies > 2 * MOST_COPIES || axes > MOST_COPIES)
        return;
    facts->kept = formula;
    for (int id = 0; id < g->survey->program->stage_count; id++)
        if (g->reached[id] && is_member(g, g->survey->stages[id].stage))
            g->survey->stages[id].is_costly = false; /* it is no root of its own */
    const char *note =
        tw_arena_format(m->arena, "joined the %d counts of %s, so that they can share a tile",
                        g->counts, root->name);
    TW_PUSH(m->arena, g->fusion->notes, g->fusion->note_count, note);
}

/* Readers come first, so that each takes in all that it can. */
static void gather_block(gatherer *g, tw_block block)
{
    for (int s = block.count; s-- > 0;) {
        const tw_statement *statement = &block.statements[s];
        if (statement->stage)
            gather_stage(g, statement->stage);
        gather_block(g, statement->otherwise);
        gather_block(g, statement->body);
    }
}

void tw_counts_gather(tw_arena *arena, tw_survey *survey, const tw_fusion_options *options,
                      tw_fusion *fusion)
{
    /* A GPU keeps only the operands of a kernel's total in shared memory. */
    if (tw_target_is_gpu(options->target) || options->splits)
        return;
    tw_maker maker = {arena, .program = *fusion->program};
    gatherer *g = TW_NEW(arena, gatherer, 1);
    g->copier.maker = &maker;
    g->survey = survey;
    g->fusion = fusion;
    int note_count = fusion->note_count;
    gather_block(g, fusion->program->body);
    maker.program.joins_counts = true;
    if (fusion->note_count > note_count)
        fusion->program = tw_fusion_finish(&maker, survey, fusion->program->body);
}
