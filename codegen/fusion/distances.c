/* A distance is a long reduction of a few cheap operations on plain reads. Products are left to the
 * planner, which may reorder them or call BLAS. */
#include "codegen/fusion/distances.h"

#include "codegen/fusion/finish.h"
#include "codegen/instance/instance.h"

/* Longer panels leave the nearest caches, and a slice then costs little beside its sums. */
enum { LONGEST_PANEL = 256, FEWEST_ROWS = 64 };

typedef struct {
    tw_copier copier; /* first, so that its callback can find the rest */
    tw_survey *survey;
    tw_fusion *fusion;
    const tw_stage *root;
    const tw_expr *reduction; /* the root's, that is being copied; or NULL */
    int moved;
} mover;

typedef struct {
    const tw_survey *survey;
    bool in_sum, is_unfit;
    int sums;
} inspection;

static bool is_fixed(const tw_index *index, int64_t least, int64_t most)
{
    int64_t first, extent;
    return tw_index_range(index, &first, &extent) && least <= extent && extent <= most;
}

static bool is_product(const tw_expr *term)
{
    while (term->op == TW_OP_CAST)
        term = term->args[0];
    return term->op == TW_OP_MUL && term->args[0] != term->args[1];
}

static bool inspect(void *context, const tw_expr *expr)
{
    inspection *in = context;
    if (expr->op == TW_OP_REDUCE) {
        in->is_unfit |= in->in_sum || expr->index_count > 1 || expr->reducer > TW_REDUCE_MAX ||
                        !is_fixed(expr->indices[0], 1, LONGEST_PANEL) || is_product(expr->args[0]);
        in->in_sum = true;
        in->sums++;
        for (int k = 0; !in->is_unfit && k < expr->count; k++)
            tw_visit_expr(expr->args[k], inspect, in);
        in->in_sum = false;
        return false;
    }
    in->is_unfit |= in->in_sum && tw_operation_cost(expr) > 1;
    for (int k = 0; (expr->op == TW_OP_READ || expr->op == TW_OP_TEMPORARY) && k < expr->count; k++)
        in->is_unfit |= expr->args[k]->op != TW_OP_INDEX;
    if (expr->op == TW_OP_TEMPORARY && !in->is_unfit) {
        const tw_facts *facts = &in->survey->stages[expr->stage->id];
        in->is_unfit = facts->reads > (facts->is_costly ? 1 : 2) || expr->stage->bounded ||
                       (facts->is_costly && expr->count != 2);
        tw_visit_expr(expr->stage->value, inspect, in);
    }
    return !in->is_unfit;
}

static bool is_distance(const mover *m, const tw_expr *read)
{
    const tw_facts *facts = &m->survey->stages[read->stage->id];
    inspection in = {.survey = m->survey};
    if (!facts->is_costly || facts->depth != m->survey->stages[m->root->id].depth)
        return false;
    tw_visit_expr(read, inspect, &in);
    return !in.is_unfit && in.sums == 1 && read->args[0]->index != read->args[1]->index;
}

static const tw_expr *move_distance(tw_copier *copier, tw_context context, const tw_expr *expr)
{
    mover *m = (mover *)copier;
    if (expr->op == TW_OP_REDUCE) {
        bool is_simple =
            !m->reduction && expr->index_count == 1 && is_fixed(expr->indices[0], 1, INT64_MAX);
        const tw_expr *outer = m->reduction;
        m->reduction = expr;
        copier->replace = is_simple ? move_distance : NULL;
        const tw_expr *copy = tw_copy_node(copier, context, expr);
        copier->replace = move_distance;
        m->reduction = outer;
        return copy;
    }
    if (expr->op != TW_OP_TEMPORARY || !m->reduction || !is_distance(m, expr))
        return NULL;
    m->moved++;
    for (int k = 0; k < expr->count; k++)
        tw_context_bind(copier->maker, &context, expr->stage->indices[k],
                        tw_copy_expr(copier, context, expr->args[k]));
    return tw_copy_expr(copier, context, expr->stage->value);
}

static void move_into(mover *m, const tw_stage *root)
{
    tw_facts *facts = &m->survey->stages[root->id];
    tw_maker *maker = m->copier.maker;
    if (!facts->sums || !facts->bytes_below || !root->value || root->index_count != 1 ||
        !is_fixed(root->indices[0], FEWEST_ROWS, INT64_MAX))
        return;
    m->root = root;
    m->moved = 0;
    m->copier = (tw_copier){.maker = maker, .replace = move_distance};
    const tw_expr *formula = tw_copy_expr(&m->copier, (tw_context){0}, root->value);
    if (!m->moved)
        return;
    facts->kept = formula;
    const char *note = tw_arena_format(
        maker->arena, "inlined the distances of %s, since they can stay in registers", root->name);
    TW_PUSH(maker->arena, m->fusion->notes, m->fusion->note_count, note);
}

static void move_in_block(mover *m, tw_block block)
{
    for (const tw_statement *s = block.statements; s < block.statements + block.count; s++) {
        if (s->stage)
            move_into(m, s->stage);
        move_in_block(m, s->body);
        move_in_block(m, s->otherwise);
    }
}

void tw_distances_inline(tw_arena *arena, tw_survey *survey, const tw_fusion_options *options,
                         tw_fusion *fusion)
{
    if (tw_target_is_gpu(options->target) || options->splits)
        return;
    tw_maker maker = {arena, .program = *fusion->program};
    mover *m = TW_NEW(arena, mover, 1);
    *m = (mover){.copier.maker = &maker, .survey = survey, .fusion = fusion};
    int note_count = fusion->note_count;
    move_in_block(m, fusion->program->body);
    if (fusion->note_count == note_count)
        return;
    fusion->program = tw_fusion_finish(&maker, survey, fusion->program->body);
    *survey = tw_survey_make(arena, fusion->program, survey->long_terms);
}
