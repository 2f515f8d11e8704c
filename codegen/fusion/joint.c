/* Forms teams of reductions, and puts each team's pass before its first member. */
#include "codegen/fusion/joint.h"

#include <string.h>

#include "codegen/fusion/finish.h"
#include "codegen/fusion/pair_sums.h"
#include "codegen/fusion/tiled.h"
#include "codegen/plan/uses.h"

/* Instructions for each pair: a smaller gain would not pay for the totals' registers. */
enum { LEAST_SHARED = 4 };

typedef struct {
    tw_copier copier; /* first, so that its callback can find the rest */
    tw_survey *survey;
    tw_fusion *fusion;
    const tw_expr **replacements; /* by expression id */
} joiner;

typedef struct {
    int count, totals;
    const tw_pair_sum *members[TW_MOST_JOINED];
    const tw_pair_sum *widest; /* which keeps the most indices */
    bool shares_mask;
} team;

static bool has_same_pairs(const tw_pair_sum *a, const tw_pair_sum *b)
{
    return a->expr->reducer == b->expr->reducer && a->expr->type == b->expr->type &&
           a->guard == b->guard && a->loops.count == b->loops.count &&
           memcmp(a->ranges, b->ranges, sizeof a->ranges) == 0;
}

/* Whether it would give the same before statement `first`. */
static bool may_go_early(const joiner *j, tw_block block, int first, const tw_pair_sum *sum)
{
    const tw_program *program = j->survey->program;
    tw_block between = {sum->statement - first, block.statements + first};
    const bool *writes = tw_uses_of_block(j->copier.maker->arena, program, between, NULL).writes;
    for (int t = 0; t < program->tensor_count; t++)
        if (writes[t] && sum->makeup.reads[t])
            return false;
    return true;
}

/* The first of the list leads. Members leave the list. */
static team form_team(const joiner *j, const tw_numbering *numbering, tw_block block,
                      tw_pair_sum **sums, int count)
{
    const tw_pair_sum *leader = sums[0];
    team t = {1, leader->totals, {leader}, leader, leader->mask < TW_MOST_NUMBERS};
    for (int k = 1; k < count; k++) {
        const tw_pair_sum *sum = sums[k];
        if (!sum || !has_same_pairs(leader, sum) || t.totals + sum->totals > TW_MOST_JOINED)
            continue;
        bool gains = false;
        for (int m = 0; m < t.count; m++)
            gains |= tw_numbering_shared(numbering, &t.members[m]->makeup, &sum->makeup,
                                         sum->loops.count - 1) >= LEAST_SHARED;
        if (!gains || !may_go_early(j, block, leader->statement, sum))
            continue;
        t.members[t.count++] = sum;
        t.totals += sum->totals;
        t.widest = sum->kept > t.widest->kept ? sum : t.widest;
        t.shares_mask &= sum->mask == leader->mask;
        sums[k] = NULL;
    }
    return t;
}

/* A reduction like `model`. `mask` may be NULL. */
static const tw_expr *reduce(tw_maker *m, const tw_expr *model, const tw_index *const *indices,
                             int count, const tw_expr *term, const tw_expr *mask)
{
    if (count == 0)
        return term;
    tw_expr sum = *model;
    sum.indices = tw_arena_copy(m->arena, indices, (size_t)count, sizeof(tw_index *));
    sum.index_count = count;
    sum.args = (const tw_expr *[]){term, mask};
    sum.count = mask ? 2 : 1;
    return tw_maker_expr(m, sum);
}

static int64_t extent_of(const tw_index *index)
{
    return index->high->constant.integer - index->low->constant.integer;
}

/* Multiplies each factor of a product into parts[whether it varies with a component]. */
static void part_factors(tw_maker *m, const tw_pair_sum *sum, const tw_expr *expr,
                         const tw_expr **parts)
{
    bool varies = tw_pair_sum_varies(sum, expr);
    if (varies && expr->op == TW_OP_MUL) {
        part_factors(m, sum, expr->args[0], parts);
        part_factors(m, sum, expr->args[1], parts);
        return;
    }
    if (varies && expr->op == TW_OP_DIV && !tw_pair_sum_varies(sum, expr->args[1])) {
        const tw_expr *above[2] = {0};
        part_factors(m, sum, expr->args[0], above);
        if (above[0]) {
            part_factors(m, sum, tw_maker_apply(m, TW_OP_DIV, above[0], expr->args[1]), parts);
            expr = above[1];
        }
    }
    parts[varies] = parts[varies] ? tw_maker_apply(m, TW_OP_MUL, parts[varies], expr) : expr;
}

/* In m[j] * d[i,j,c] * f[i,j], the components then share m[j] * f[i,j]. */
static const tw_expr *group_factors(tw_maker *m, const tw_pair_sum *sum)
{
    const tw_expr *term = sum->expr->args[0], *parts[2] = {0};
    if (sum->expr->reducer == TW_REDUCE_SUM && tw_types[term->type].kind == TW_KIND_REAL)
        part_factors(m, sum, term, parts);
    return parts[0] && parts[1] ? tw_maker_apply(m, TW_OP_MUL, parts[0], parts[1]) : term;
}

/* One of a member's terms, at the pass's `loops`. The last component's index is the fastest. */
static const tw_expr *copy_term(tw_copier *c, const team *t, const tw_pair_sum *sum,
                                const tw_expr *const *loops, int64_t component)
{
    static const tw_op reducers[] = {TW_OP_ADD, TW_OP_MUL, TW_OP_MIN, TW_OP_MAX};
    tw_maker *m = c->maker;
    const tw_expr *expr = sum->expr;
    tw_context context = {0};
    for (int k = 0; k < sum->loops.count; k++)
        tw_context_bind(m, &context, sum->loops.indices[k], loops[k]);
    for (int k = sum->components.count - 1; k >= 0; k--) {
        const tw_index *index = sum->components.indices[k];
        int64_t value = index->low->constant.integer + component % extent_of(index);
        tw_context_bind(m, &context, index, tw_maker_integer(m, value));
        component /= extent_of(index);
    }
    const tw_expr *term = reduce(m, expr, sum->inner.indices, sum->inner.count,
                                 tw_maker_cast(m, group_factors(m, sum), expr->type), NULL);
    if (!t->shares_mask && expr->count > 1) {
        tw_value nothing = tw_reducer_identity(reducers[expr->reducer], expr->type);
        const tw_expr *args[] = {expr->args[1], term, tw_maker_constant(m, nothing)};
        term = tw_maker_expr(m, (tw_expr){TW_OP_IF, expr->type, .count = 3, .args = args});
    }
    return tw_copy_expr(c, context, term);
}

/* Makes the subscripts of the first `count` loops, after that of the totals. */
static const tw_expr *const *subscripts_at(tw_maker *m, const tw_affine *total,
                                           const tw_index *const *loops, int count)
{
    const tw_expr **subscripts = TW_NEW(m->arena, const tw_expr *, count + 1);
    subscripts[0] = tw_maker_affine(m, total);
    for (int k = 0; k < count; k++)
        subscripts[k + 1] =
            tw_maker_affine(m, &(tw_affine){-loops[k]->low->constant.integer, 1, {{loops[k], 1}}});
    return subscripts;
}

static const tw_tensor *make_totals(tw_maker *m, const team *t)
{
    const tw_pair_sum *widest = t->widest;
    int64_t extents[TW_MOST_PLACES + 1] = {t->totals};
    for (int k = 0; k < widest->kept; k++)
        extents[k + 1] = extent_of(widest->loops.indices[k]);
    const char *name = tw_arena_format(m->arena, "joint-sums-%d", m->tensor_count);
    tw_tensor *totals = tw_maker_tensor(m, name, widest->expr->type, widest->kept + 1, extents);
    if (widest->condition) /* what that excludes is still loaded */
        totals->role = TW_ROLE_TEMP;
    return totals;
}

static tw_statement make_pass(tw_copier *c, const team *t, const tw_tensor *totals)
{
    tw_maker *m = c->maker;
    const tw_pair_sum *widest = t->widest;
    const tw_made_index *which = tw_maker_range(m, "total", t->totals);
    const tw_index **indices = TW_NEW(m->arena, const tw_index *, widest->loops.count + 1);
    const tw_expr *loops[TW_MOST_PLACES] = {0}, *terms[TW_MOST_JOINED + 1] = {which->use};
    tw_context context = {0};
    indices[0] = &which->index;
    for (int k = 0; k < widest->loops.count; k++) {
        indices[k + 1] = tw_copy_index(c, &context, widest->loops.indices[k]);
        loops[k] = context.meanings->value;
    }
    for (int member = 0, count = 1; member < t->count; member++)
        for (int k = 0; k < t->members[member]->totals; k++)
            terms[count++] = copy_term(c, t, t->members[member], loops, k);
    const tw_expr *model = widest->expr;
    const tw_expr *pick =
        tw_maker_expr(m, (tw_expr){TW_OP_PICK, model->type, .count = t->totals + 1, .args = terms,
                                   .is_joint = true});
    const tw_expr *mask =
        t->shares_mask && model->count > 1 ? tw_copy_expr(c, context, model->args[1]) : NULL;
    tw_stage stage = {totals->name, .index_count = totals->rank, .indices = indices,
                      .target = totals, .condition = tw_copy_expr(c, context, widest->condition)};
    stage.value =
        reduce(m, model, indices + totals->rank, widest->loops.count - widest->kept, pick, mask);
    stage.subscripts = subscripts_at(m, &(tw_affine){.count = 1, .terms = {{indices[0], 1}}},
                                     indices + 1, widest->kept);
    return tw_maker_statement(m, stage);
}

/* A member that keeps fewer indices than the pass finishes its reduction. */
static const tw_expr *read_total(tw_maker *m, const tw_pair_sum *sum, const tw_tensor *totals,
                                 int first)
{
    tw_affine total = {.constant = first};
    int64_t step = 1;
    for (int k = sum->components.count - 1; k >= 0; k--) {
        const tw_index *index = sum->components.indices[k];
        total.terms[total.count++] = (tw_affine_term){index, step};
        total.constant -= step * index->low->constant.integer;
        step *= extent_of(index);
    }
    int kept = totals->rank - 1;
    const tw_expr *read =
        tw_maker_read(m, totals, subscripts_at(m, &total, sum->loops.indices, kept));
    return reduce(m, sum->expr, sum->loops.indices + sum->kept, kept - sum->kept, read, NULL);
}

static void describe(const joiner *j, tw_block block, const team *t, const tw_tensor *totals)
{
    tw_arena *arena = j->copier.maker->arena;
    const char *names = "";
    for (int k = 0; k < t->count; k++)
        if (k == 0 || t->members[k]->statement != t->members[k - 1]->statement)
            names = tw_arena_format(arena, "%s%s%s", names, k ? ", " : "",
                                    block.statements[t->members[k]->statement].stage->name);
    TW_PUSH(arena, j->fusion->notes, j->fusion->note_count,
            tw_arena_format(arena,
                            "joined: %d reductions of %s share a formula, so one pass makes %s",
                            t->count, names, totals->name));
}

/* The temporaries that later members read are defined first. */
static void add_team(joiner *j, tw_block block, const team *t, bool *is_moved, tw_draft *draft)
{
    tw_maker *m = j->copier.maker;
    for (int s = t->members[0]->statement; s < block.count; s++) {
        const tw_statement *at = &block.statements[s];
        for (int k = 0; at->kind == TW_STATEMENT_DEFINE && !is_moved[s] && k < t->count; k++)
            if ((is_moved[s] = t->members[k]->makeup.temporaries[at->stage->id]))
                TW_PUSH(m->arena, draft->statements, draft->count, *at);
    }
    m->where = t->members[0]->expr->where;
    const tw_tensor *totals = make_totals(m, t);
    tw_copier *plain = TW_NEW(m->arena, tw_copier, 1);
    plain->maker = m;
    TW_PUSH(m->arena, draft->statements, draft->count, make_pass(plain, t, totals));
    for (int k = 0, first = 0; k < t->count; first += t->members[k++]->totals) {
        const tw_pair_sum *sum = t->members[k];
        const tw_stage *stage = block.statements[sum->statement].stage;
        j->replacements[sum->expr->id] = read_total(m, sum, totals, first);
        j->survey->stages[stage->id].kept = stage->value;
    }
    describe(j, block, t, totals);
}

static const tw_expr *replace(tw_copier *copier, tw_context context, const tw_expr *expr)
{
    const joiner *j = (const joiner *)copier;
    return expr->id < j->survey->program->expr_count
               ? tw_copy_node(copier, context, j->replacements[expr->id])
               : NULL;
}

static tw_block join_block(joiner *j, tw_block block)
{
    tw_arena *arena = j->copier.maker->arena;
    tw_numbering numbering = {.arena = arena};
    tw_pair_sum **sums;
    int count = tw_pair_sums_find(&numbering, j->survey, block, &sums);
    bool *is_moved = TW_NEW(arena, bool, block.count);
    tw_draft draft = {0};
    for (int s = 0, k = 0; s < block.count; s++) {
        for (; k < count && (!sums[k] || sums[k]->statement == s); k++) {
            team t = sums[k] ? form_team(j, &numbering, block, sums + k, count - k) : (team){0};
            if (t.count > 1)
                add_team(j, block, &t, is_moved, &draft);
        }
        tw_statement statement = block.statements[s];
        tw_facts *facts = statement.stage ? &j->survey->stages[statement.stage->id] : NULL;
        if (facts && facts->kept)
            facts->kept = tw_copy_expr(&j->copier, (tw_context){0}, facts->kept);
        statement.body = join_block(j, statement.body);
        statement.otherwise = join_block(j, statement.otherwise);
        if (!is_moved[s])
            TW_PUSH(arena, draft.statements, draft.count, statement);
    }
    return (tw_block){draft.count, draft.statements};
}

void tw_reductions_join(tw_arena *arena, tw_survey *survey, tw_fusion *fusion)
{
    tw_maker maker = {arena, .program = *survey->program};
    joiner *j = TW_NEW(arena, joiner, 1);
    j->copier.maker = &maker;
    j->copier.replace = replace;
    j->survey = survey;
    j->fusion = fusion;
    j->replacements = TW_NEW(arena, const tw_expr *, survey->program->expr_count);
    tw_block body = join_block(j, survey->program->body);
    if (!maker.tensor_count)
        return;
    fusion->program = tw_fusion_finish(&maker, survey, body);
    *survey = tw_survey_make(arena, fusion->program, survey->long_terms);
}
