/* Walks a block backwards, so that it knows which temporaries are needed whole. */
#include "codegen/fusion/pair_sums.h"

#include "codegen/fusion/proofs.h"
#include "codegen/instance/instance.h"

enum { LONGEST_COMPONENT = 4, MOST_SUMS = 64 };

typedef struct {
    tw_numbering *numbering;
    const tw_survey *survey;
    bool *is_whole; /* by stage id: every element of the temporary is read */
    int statement;
    const tw_expr *condition;
    int count;
    tw_pair_sum **sums;
} search;

typedef struct {
    const tw_index *index;
    bool is_found;
} wanted_index;

static bool find_index(void *context, const tw_expr *expr)
{
    wanted_index *wanted = context;
    wanted->is_found |= expr->op == TW_OP_INDEX && expr->index == wanted->index;
    return !wanted->is_found;
}

static bool uses(const tw_expr *expr, const tw_index *index)
{
    wanted_index wanted = {index, false};
    tw_visit_expr(expr, find_index, &wanted);
    return wanted.is_found;
}

bool tw_pair_sum_varies(const tw_pair_sum *sum, const tw_expr *part)
{
    for (int k = 0; k < sum->components.count; k++)
        if (uses(part, sum->components.indices[k]))
            return true;
    return false;
}

/* 0 unless the range is constant. */
static int64_t extent_of(const tw_index *index)
{
    int64_t first, extent;
    return tw_index_range(index, &first, &extent) ? extent : 0;
}

static bool is_short(const tw_pair_sum *sum, const tw_index *index)
{
    bool bounds = uses(sum->condition, index);
    for (int k = 0; k < sum->expr->index_count; k++)
        bounds |=
            uses(sum->expr->indices[k]->low, index) || uses(sum->expr->indices[k]->high, index);
    return !bounds && extent_of(index) > 0 && extent_of(index) <= LONGEST_COMPONENT;
}

static const tw_expr *mask_of(const tw_expr *reduction)
{
    return reduction->count > 1 ? reduction->args[1] : NULL;
}

/* False unless there is a long sum for each point of some other index. */
static bool sort_indices(tw_pair_sum *sum, const tw_index_list *around)
{
    const tw_expr *expr = sum->expr;
    if (around->count + expr->index_count > TW_MOST_PLACES)
        return false;
    for (int k = 0; k < around->count; k++) {
        const tw_index *index = around->indices[k];
        tw_index_list *list = is_short(sum, index) ? &sum->components : &sum->loops;
        if (!uses(expr, index) && !uses(sum->condition, index))
            continue;
        list->indices[list->count++] = index;
        sum->totals *= list == &sum->components ? (int)extent_of(index) : 1;
    }
    sum->kept = sum->loops.count;
    for (int k = 0; k < expr->index_count; k++) {
        const tw_index *index = expr->indices[k];
        bool is_inner = is_short(sum, index) && !uses(mask_of(expr), index);
        tw_index_list *list = is_inner ? &sum->inner : &sum->loops;
        list->indices[list->count++] = index;
    }
    double terms = tw_span_volume(sum->loops.indices + sum->kept, sum->loops.count - sum->kept);
    return sum->loops.count > 1 && (terms == 0 || terms > TW_UNROLLED_TERMS) &&
           sum->totals < TW_MOST_JOINED;
}

/* The totals are stored, so they may be no more than the elements of some operand. */
static bool is_compact(const tw_program *program, const tw_pair_sum *sum)
{
    bool fits = false;
    for (int t = 0; t < program->tensor_count; t++) {
        const tw_tensor *tensor = program->tensors[t];
        fits |= sum->makeup.reads[t] &&
                tw_span_volume(sum->loops.indices, sum->kept) <=
                    (double)tw_axes_volume(tensor->extents, TW_AXIS(tensor->rank) - 1);
    }
    return fits;
}

static bool number_parts(const search *s, tw_pair_sum *sum)
{
    tw_numbering *n = s->numbering;
    tw_makeup *makeup = &sum->makeup;
    makeup->reads = TW_NEW(n->arena, bool, s->survey->program->tensor_count);
    makeup->temporaries = TW_NEW(n->arena, bool, s->survey->program->stage_count);
    const tw_naming *names = NULL;
    for (int k = 0; k < sum->loops.count; k++) {
        sum->ranges[k][0] = tw_numbering_find(n, names, sum->loops.indices[k]->low, makeup);
        sum->ranges[k][1] = tw_numbering_find(n, names, sum->loops.indices[k]->high, makeup);
        names = tw_numbering_name(n, names, sum->loops.indices[k], k);
    }
    for (int k = 0; k < sum->inner.count; k++)
        names = tw_numbering_name(n, names, sum->inner.indices[k], TW_MOST_PLACES);
    for (int k = 0; k < sum->components.count; k++)
        names = tw_numbering_name(n, names, sum->components.indices[k], TW_MOST_PLACES);
    sum->guard = tw_numbering_find(n, names, sum->condition, makeup);
    sum->mask = tw_numbering_find(n, names, mask_of(sum->expr), makeup);
    if (tw_pair_sum_varies(sum, mask_of(sum->expr)))
        sum->mask = TW_MOST_NUMBERS + s->count;
    tw_numbering_find(n, names, sum->expr->args[0], makeup);
    return !makeup->is_too_much && is_compact(s->survey->program, sum);
}

static bool add_sum(search *s, const tw_index_list *around, const tw_expr *expr)
{
    for (int k = 0; k < s->count; k++)
        if (s->sums[k]->expr == expr)
            return true;
    if (expr->reducer > TW_REDUCE_MAX || s->count == MOST_SUMS)
        return false;
    tw_pair_sum *sum = TW_NEW(s->numbering->arena, tw_pair_sum, 1);
    sum->expr = expr;
    sum->condition = s->condition;
    sum->statement = s->statement;
    sum->totals = 1;
    if (!sort_indices(sum, around) || !number_parts(s, sum))
        return false;
    TW_PUSH(s->numbering->arena, s->sums, s->count, sum);
    return true;
}

/* False if one of them may have no points. */
static bool extend(tw_index_list *list, const tw_index *const *indices, int count)
{
    for (int k = 0; k < count; k++) {
        if (list->count == TW_MOST_PLACES || extent_of(indices[k]) == 0)
            return false;
        list->indices[list->count++] = indices[k];
    }
    return true;
}

static bool reads_whole(const tw_index_list *around, const tw_expr *read)
{
    unsigned used = 0;
    for (int k = 0; k < read->count; k++)
        for (int a = 0; read->args[k]->op == TW_OP_INDEX && a < around->count; a++)
            if (around->indices[a] == read->args[k]->index &&
                extent_of(around->indices[a]) == extent_of(read->stage->indices[k]))
                used |= 1U << a;
    return __builtin_popcount(used) == read->count;
}

/* Visits only what is evaluated at every point. */
static void walk(search *s, const tw_index_list *around, const tw_expr *expr)
{
    if (expr->op == TW_OP_TEMPORARY && !s->condition && reads_whole(around, expr))
        s->is_whole[expr->stage->id] = !s->survey->stages[expr->stage->id].strays;
    if (expr->op == TW_OP_REDUCE) {
        tw_index_list inside = *around;
        if (!add_sum(s, around, expr) && !mask_of(expr) &&
            extend(&inside, expr->indices, expr->index_count))
            walk(s, &inside, expr->args[0]);
        return;
    }
    bool is_lazy = expr->op >= TW_OP_IF && expr->op <= TW_OP_PICK;
    for (int k = is_lazy ? 0 : expr->count - 1; k >= 0; k--)
        walk(s, around, expr->args[k]);
}

int tw_pair_sums_find(tw_numbering *numbering, const tw_survey *survey, tw_block block,
                      tw_pair_sum ***sums)
{
    search s = {numbering, survey,
                .is_whole = TW_NEW(numbering->arena, bool, survey->program->stage_count)};
    for (s.statement = block.count - 1; s.statement >= 0; s.statement--) {
        const tw_stage *stage = block.statements[s.statement].stage;
        tw_index_list around = {0};
        if (!stage || !(stage->target || s.is_whole[stage->id]) ||
            !extend(&around, stage->indices, stage->index_count))
            continue;
        s.condition = stage->condition;
        walk(&s, &around, stage->value);
    }
    *sums = TW_NEW(numbering->arena, tw_pair_sum *, s.count);
    for (int k = 0; k < s.count; k++)
        (*sums)[k] = s.sums[s.count - 1 - k];
    return s.count;
}
