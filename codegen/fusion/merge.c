/* The operands are copied side by side where the temporary is defined. That pays only if they are
 * far smaller than it is. */
#include "codegen/fusion/merge.h"

#include <math.h>

#include "base/numbers.h"
#include "codegen/fusion/choice.h"
#include "codegen/fusion/finish.h"
#include "codegen/instance/instance.h"

enum {
    MAX_TERMS = 64,
    LONGEST_SUM = 128, /* a longer one hides its pass over the result */
    LEAST_RATIO = 4,   /* of the temporary's bytes to those of the copies */
    GPU_CACHES = 8,    /* the copies may take this many times a GPU's second cache */
};

typedef struct {
    const tw_expr *sum, *sides[2];
    uint64_t roles[2]; /* the temporary's axes that each side has */
    bool negates;
    int64_t first, length;
    int leader; /* the first term with the same roles */
} term;

typedef struct {
    tw_copier copier;
    tw_survey *survey;
    const tw_fusion_options *options;
    tw_fusion *fusion;
    double room; /* bytes */
    const tw_stage *stage;
    int count;
    term terms[MAX_TERMS];
} merger;

typedef struct {
    const tw_stage *stage;
    uint64_t role;
    bool is_plain;
} role_search;

static bool find_role(void *context, const tw_expr *expr)
{
    role_search *search = context;
    search->is_plain &= expr->op != TW_OP_TEMPORARY && expr->op != TW_OP_REDUCE;
    for (int k = 0; expr->op == TW_OP_INDEX && k < search->stage->index_count; k++)
        search->role |= (uint64_t)(search->stage->indices[k] == expr->index) << k;
    return search->is_plain;
}

static bool add_term(merger *m, const tw_expr *sum, bool negates)
{
    const tw_expr *product = sum->args[0];
    term t = {sum, .negates = negates};
    if (m->count == MAX_TERMS || sum->reducer != TW_REDUCE_SUM || sum->count > 1 ||
        sum->index_count > 1 || product->op != TW_OP_MUL || product->type != sum->type ||
        !tw_index_range(sum->indices[0], &t.first, &t.length) || t.length == 0 ||
        t.length > LONGEST_SUM)
        return false;
    role_search left = {m->stage, 0, true}, right = left;
    tw_visit_expr(product->args[0], find_role, &left);
    tw_visit_expr(product->args[1], find_role, &right);
    int place = left.role > right.role;
    t.sides[place] = product->args[0];
    t.sides[!place] = product->args[1];
    t.roles[place] = left.role;
    t.roles[!place] = right.role;
    while (t.leader < m->count &&
           (m->terms[t.leader].roles[0] != t.roles[0] || m->terms[t.leader].roles[1] != t.roles[1]))
        t.leader++;
    m->terms[m->count++] = t;
    return left.is_plain && right.is_plain;
}

/* False unless the whole formula is a sum of contractions of two operands. */
static bool add_terms(merger *m, const tw_expr *expr, bool negates)
{
    if (expr->op == TW_OP_ADD || expr->op == TW_OP_SUB)
        return add_terms(m, expr->args[0], negates) &&
               add_terms(m, expr->args[1], negates != (expr->op == TW_OP_SUB));
    if (expr->op == TW_OP_NEG)
        return add_terms(m, expr->args[0], !negates);
    return expr->op == TW_OP_REDUCE && add_term(m, expr, negates);
}

/* The subscripts of a copy: the temporary's indices in a role, then `summed`. A block of any
 * shape then reads long runs. */
static int list_subscripts(merger *m, tw_context context, uint64_t role, const tw_expr *summed,
                           const tw_expr **subscripts, int64_t *extents)
{
    int rank = 0;
    for (int k = 0; k < m->stage->index_count; k++) {
        if (!(role >> k & 1))
            continue;
        int64_t first = 0;
        tw_index_range(m->stage->indices[k], &first, &extents[rank]);
        tw_affine at = {-first, 1, {{m->stage->indices[k], 1}}};
        subscripts[rank++] =
            tw_copy_expr(&m->copier, context, tw_maker_affine(m->copier.maker, &at));
    }
    subscripts[rank] = summed;
    return rank;
}

static void copy_side(merger *m, const term *t, int side, const tw_tensor *copy, int64_t start,
                      tw_draft *draft)
{
    tw_maker *maker = m->copier.maker;
    const tw_index **indices = TW_NEW(maker->arena, const tw_index *, copy->rank);
    const tw_expr **subscripts = TW_NEW(maker->arena, const tw_expr *, copy->rank);
    tw_context context = {0};
    int count = 0;
    for (int k = 0; k < m->stage->index_count; k++)
        if (t->roles[side] >> k & 1)
            indices[count++] = tw_copy_index(&m->copier, &context, m->stage->indices[k]);
    indices[count] = tw_copy_index(&m->copier, &context, t->sum->indices[0]);
    tw_affine at = {start - t->first, 1, {{indices[count], 1}}};
    list_subscripts(m, context, t->roles[side], tw_maker_affine(maker, &at), subscripts,
                    (int64_t[TW_MAX_RANK]){0});
    tw_stage stage = {.name = copy->name, .index_count = copy->rank, .indices = indices};
    stage.value = tw_copy_expr(&m->copier, context, t->sides[side]);
    if (t->negates && side == 0)
        stage.value = tw_maker_apply(maker, TW_OP_NEG, stage.value, NULL);
    stage.target = copy;
    stage.subscripts = subscripts;
    TW_PUSH(maker->arena, draft->statements, draft->count, tw_maker_statement(maker, stage));
}

static const tw_expr *merge_terms(merger *m, int leader, tw_draft *draft)
{
    tw_maker *maker = m->copier.maker;
    const term *first = &m->terms[leader], *end = &m->terms[m->count];
    int64_t length = 0, extents[TW_MAX_RANK];
    for (const term *t = first; t < end; t++)
        length += t->leader == leader ? t->length : 0;
    tw_expr sum = *first->sum;
    if (length == first->length)
        return first->negates ? tw_maker_apply(maker, TW_OP_NEG, first->sum, NULL) : first->sum;
    tw_made_index *summed = tw_maker_range(maker, sum.indices[0]->name, length);
    const tw_expr *reads[2], *subscripts[TW_MAX_RANK];
    for (int side = 0; side < 2; side++) {
        uint64_t role = first->roles[side];
        extents[list_subscripts(m, (tw_context){0}, role, summed->use, subscripts, extents)] =
            length;
        const tw_tensor *copy =
            tw_maker_tensor(maker, "merged", sum.type, __builtin_popcountll(role) + 1, extents);
        reads[side] = tw_maker_read(maker, copy, subscripts);
        int64_t start = 0;
        for (const term *t = first; t < end; t++) {
            if (t->leader == leader)
                copy_side(m, t, side, copy, start, draft);
            start += t->leader == leader ? t->length : 0;
        }
    }
    const tw_expr *product = tw_maker_apply(maker, TW_OP_MUL, reads[0], reads[1]);
    const tw_index *index = &summed->index;
    sum.args = &product;
    sum.indices = tw_arena_copy(maker->arena, &index, 1, sizeof(tw_index *));
    return tw_maker_expr(maker, sum);
}

/* 0 if no two terms have the same roles. */
static double copy_bytes(const merger *m)
{
    double bytes = 0;
    for (int n = 0; n < m->count; n++) {
        const term *t = &m->terms[n];
        bool is_merged = t->leader != n;
        for (int later = n + 1; later < m->count; later++)
            is_merged |= m->terms[later].leader == n;
        for (int side = 0; is_merged && side < 2; side++) {
            double part = (double)t->length * tw_types[t->sum->type].size;
            for (int k = 0; k < m->stage->index_count; k++)
                part *= t->roles[side] >> k & 1 ? tw_span_volume(&m->stage->indices[k], 1) : 1;
            bytes += part;
        }
    }
    return bytes;
}

static void merge_stage(merger *m, tw_facts *facts, tw_draft *draft)
{
    const tw_stage *stage = m->stage = facts->stage;
    tw_maker *maker = m->copier.maker;
    int64_t first, extent;
    m->count = 0;
    for (int k = 0; k < stage->index_count; k++)
        if (!tw_index_range(stage->indices[k], &first, &extent))
            return;
    if (facts->strays || stage->index_count == TW_MAX_RANK || !add_terms(m, stage->value, false))
        return;
    double bytes = copy_bytes(m);
    bool pays = bytes * LEAST_RATIO <= facts->bytes || tw_fusion_draws(m->options);
    if (bytes == 0 || bytes > m->room || !pays || !tw_prove_safe(stage->value))
        return;
    m->room -= bytes;
    maker->where = stage->where;
    int merged_count = 0;
    for (int n = 0; n < m->count; n++) {
        if (m->terms[n].leader != n)
            continue;
        const tw_expr *sum = merge_terms(m, n, draft);
        facts->kept = merged_count++ ? tw_maker_apply(maker, TW_OP_ADD, facts->kept, sum) : sum;
    }
    const char *note = tw_arena_format(
        maker->arena, "merged the %d contractions of %s into %d, since their operands are small",
        m->count, stage->name, merged_count);
    TW_PUSH(maker->arena, m->fusion->notes, m->fusion->note_count, note);
}

static tw_block merge_block(merger *m, tw_block block, double large_bytes)
{
    tw_draft draft = {0};
    for (int s = 0; s < block.count; s++) {
        tw_statement statement = block.statements[s];
        if (statement.kind == TW_STATEMENT_DEFINE) {
            tw_facts *facts = &m->survey->stages[statement.stage->id];
            if (facts->sums > 1 && facts->bytes > large_bytes)
                merge_stage(m, facts, &draft);
        }
        statement.body = merge_block(m, statement.body, large_bytes);
        statement.otherwise = merge_block(m, statement.otherwise, large_bytes);
        TW_PUSH(m->copier.maker->arena, draft.statements, draft.count, statement);
    }
    return (tw_block){draft.count, draft.statements};
}

void tw_contractions_merge(tw_arena *arena, tw_survey *survey, const tw_fusion_options *options,
                           tw_fusion *fusion)
{
    const tw_target *target = options->target;
    bool draws = tw_fusion_draws(options);
    /* A processor's slices stay in its second cache, where a pass over them is nearly free. */
    if (options->pressure || (draws ? options->seed % 2 : !tw_target_is_gpu(target)))
        return;
    double room = draws ? INFINITY : GPU_CACHES * (double)target->gpu.cache_bytes;
    tw_maker maker = {arena, .program = *fusion->program};
    merger m = {{.maker = &maker},
                survey,
                options,
                fusion,
                .room = fmin(room, tw_fusion_budget(options) / 2)};
    tw_block body =
        merge_block(&m, fusion->program->body, draws ? 0 : tw_fusion_large_bytes(target));
    if (maker.tensor_count > 0)
        fusion->program = tw_fusion_finish(&maker, survey, body);
}
