/* A search for the best term's index finds the term too. Both go to one new tensor, and the two
 * statements read its parts. */
#include "codegen/fusion/extremes.h"

#include <math.h>
#include <stdlib.h>

#include "codegen/fusion/cluster.h"
#include "codegen/fusion/finish.h"
#include "codegen/fusion/proofs.h"
#include "codegen/instance/instance.h"

static const int64_t FARTHEST_INDEX = (int64_t)1 << 50; /* an f64 holds it */

typedef struct {
    tw_copier copier; /* first, so that its callback can find the rest */
    tw_survey *survey;
    tw_fusion *fusion;
    const tw_expr *from, *to;
} joiner;

/* A reduction that a statement evaluates at all its points. */
typedef struct {
    const tw_stage *stage;
    const tw_expr *reduction;
} extreme;

static bool are_alike(tw_maker *m, tw_context context, const tw_expr *a, const tw_expr *b);

/* If their ranges are alike, makes the indices `a` stand for `b`. */
static bool match_indices(tw_maker *m, tw_context *context, const tw_index *const *a,
                          const tw_index *const *b, int count)
{
    for (int k = 0; k < count; k++) {
        if (!are_alike(m, *context, a[k]->low, b[k]->low) ||
            !are_alike(m, *context, a[k]->high, b[k]->high))
            return false;
        tw_context_bind(m, context, a[k], tw_maker_affine(m, &(tw_affine){0, 1, {{b[k], 1}}}));
    }
    return true;
}

static bool have_like_operands(tw_maker *m, tw_context context, const tw_expr *a, const tw_expr *b)
{
    bool alike = a->count == b->count;
    if (a->op == TW_OP_REDUCE)
        alike &= a->index_count == b->index_count &&
                 match_indices(m, &context, a->indices, b->indices, a->index_count);
    for (int k = 0; alike && k < a->count; k++)
        alike = are_alike(m, context, a->args[k], b->args[k]);
    return alike;
}

static bool are_same(double a, double b)
{
    return a == b && !signbit(a) == !signbit(b);
}

static bool are_alike(tw_maker *m, tw_context context, const tw_expr *a, const tw_expr *b)
{
    if (a->op != b->op || a->type != b->type)
        return false;
    if (a->op == TW_OP_CONSTANT)
        return a->constant.integer == b->constant.integer &&
               are_same(a->constant.real, b->constant.real) &&
               are_same(a->constant.imag, b->constant.imag);
    if (a->op == TW_OP_INDEX) {
        const tw_expr *meaning = tw_context_find(context, a->index);
        return (meaning ? meaning : a)->index == b->index;
    }
    if ((a->op == TW_OP_READ && (a->tensor != b->tensor || a->boundaries != b->boundaries)) ||
        (a->op == TW_OP_TEMPORARY && a->stage != b->stage) ||
        (a->op == TW_OP_REDUCE && a->reducer != b->reducer))
        return false;
    return have_like_operands(m, context, a, b);
}

static bool note_extreme(void *context, const tw_expr *expr)
{
    extreme *found = context;
    if (expr->op == TW_OP_REDUCE && !found->reduction && expr->index_count == 1 &&
        expr->reducer >= TW_REDUCE_MIN && expr->reducer <= TW_REDUCE_ARGMAX &&
        tw_types[expr->args[0]->type].kind == TW_KIND_REAL)
        found->reduction = expr;
    return expr->op >= TW_OP_CAST;
}

static bool has_points(const tw_index *index)
{
    int64_t first, extent;
    return tw_index_range(index, &first, &extent) && extent > 0 && first > -FARTHEST_INDEX &&
           first < FARTHEST_INDEX - extent;
}

static bool find_extreme(const joiner *j, const tw_statement *statement, extreme *found)
{
    const tw_stage *stage = statement->stage;
    if (!stage || statement->list_count || stage->condition || stage->index_count > TW_MAX_RANK)
        return false;
    *found = (extreme){stage, NULL};
    tw_visit_expr(stage->value, note_extreme, found);
    const tw_facts *facts = &j->survey->stages[stage->id];
    bool fits = found->reduction && !facts->kept && has_points(found->reduction->indices[0]) &&
                tw_survey_is_long(j->survey, found->reduction) &&
                (stage->target || (!facts->strays && tw_prove_safe(stage->value)));
    for (int k = 0; fits && k < stage->index_count; k++)
        fits = has_points(stage->indices[k]);
    /* A temporary need never be stored, so its pairs must be few. */
    return fits && (stage->target || facts->bytes < TW_HUGE_BYTES / 16.0);
}

static bool are_partners(tw_maker *m, extreme a, extreme b)
{
    tw_context context = {0};
    return abs((int)a.reduction->reducer - (int)b.reduction->reducer) ==
               TW_REDUCE_ARGMIN - TW_REDUCE_MIN &&
           a.stage->index_count == b.stage->index_count &&
           match_indices(m, &context, a.stage->indices, b.stage->indices, a.stage->index_count) &&
           have_like_operands(m, context, a.reduction, b.reduction);
}

static const tw_expr **subscripts_of(tw_maker *m, const tw_stage *stage)
{
    const tw_expr **subscripts = TW_NEW(m->arena, const tw_expr *, stage->index_count);
    for (int k = 0; k < stage->index_count; k++) {
        const tw_index *index = stage->indices[k];
        subscripts[k] =
            tw_maker_affine(m, &(tw_affine){-index->low->constant.integer, 1, {{index, 1}}});
    }
    return subscripts;
}

static tw_statement assign_pairs(tw_maker *m, extreme first)
{
    const tw_stage *old = first.stage;
    int64_t extents[TW_MAX_RANK];
    for (int k = 0; k < old->index_count; k++)
        extents[k] =
            old->indices[k]->high->constant.integer - old->indices[k]->low->constant.integer;
    tw_expr search = *first.reduction;
    search.type = TW_C128;
    if (search.reducer <= TW_REDUCE_MAX)
        search.reducer = search.reducer == TW_REDUCE_MIN ? TW_REDUCE_ARGMIN : TW_REDUCE_ARGMAX;
    m->where = old->where;
    tw_stage stage = {"best-terms", .index_count = old->index_count, .indices = old->indices,
                      .value = tw_maker_expr(m, search), .subscripts = subscripts_of(m, old)};
    stage.target = tw_maker_tensor(m, stage.name, TW_C128, old->index_count, extents);
    return tw_maker_statement(m, stage);
}

static const tw_expr *replace(tw_copier *copier, tw_context context, const tw_expr *expr)
{
    (void)context;
    const joiner *j = (const joiner *)copier;
    return expr == j->from ? j->to : NULL;
}

static void read_pairs(joiner *j, extreme reader, const tw_tensor *pairs)
{
    tw_maker *m = j->copier.maker;
    const tw_expr *pair = tw_maker_read(m, pairs, subscripts_of(m, reader.stage));
    tw_op op = reader.reduction->reducer <= TW_REDUCE_MAX ? TW_OP_REAL : TW_OP_IMAG;
    const tw_expr *part =
        tw_maker_expr(m, (tw_expr){.op = op, .type = TW_F64, .count = 1, .args = &pair});
    j->copier = (tw_copier){.maker = m, .replace = replace};
    j->from = reader.reduction;
    j->to = tw_maker_cast(m, part, reader.reduction->type);
    j->survey->stages[reader.stage->id].kept =
        tw_copy_expr(&j->copier, (tw_context){0}, reader.stage->value);
}

/* Looks for a partner of the block's statement `s`, as far as its terms keep their values. */
static void join_statement(joiner *j, tw_block block, int s, tw_draft *draft)
{
    tw_maker *m = j->copier.maker;
    extreme first, second;
    if (!find_extreme(j, &block.statements[s], &first))
        return;
    for (int next = s + 1; next < block.count; next++) {
        const tw_stage *between = block.statements[next - 1].stage;
        if (!between ||
            (between->target && tw_survey_depends(j->survey, &block.statements[s], between)))
            return;
        if (!find_extreme(j, &block.statements[next], &second) || !are_partners(m, first, second))
            continue;
        tw_statement pairs = assign_pairs(m, first);
        TW_PUSH(m->arena, draft->statements, draft->count, pairs);
        read_pairs(j, first, pairs.stage->target);
        read_pairs(j, second, pairs.stage->target);
        const char *note = tw_arena_format(m->arena, "joined: %s and %s come from one search",
                                           first.stage->name, second.stage->name);
        TW_PUSH(m->arena, j->fusion->notes, j->fusion->note_count, note);
        return;
    }
}

static tw_block join_block(joiner *j, tw_block block)
{
    tw_draft draft = {0};
    for (int s = 0; s < block.count; s++) {
        tw_statement statement = block.statements[s];
        join_statement(j, block, s, &draft);
        statement.body = join_block(j, statement.body);
        statement.otherwise = join_block(j, statement.otherwise);
        TW_PUSH(j->copier.maker->arena, draft.statements, draft.count, statement);
    }
    return (tw_block){draft.count, draft.statements};
}

void tw_extremes_join(tw_arena *arena, tw_survey *survey, tw_fusion *fusion)
{
    tw_maker maker = {arena, .program = *fusion->program};
    joiner *j = TW_NEW(arena, joiner, 1);
    *j = (joiner){.copier.maker = &maker, .survey = survey, .fusion = fusion};
    tw_block body = join_block(j, fusion->program->body);
    if (!maker.tensor_count)
        return;
    fusion->program = tw_fusion_finish(&maker, survey, body);
    *survey = tw_survey_make(arena, fusion->program, survey->long_terms);
}
