/* Turns the range of an index into the bounds of loops, so that a triangle costs only its share. */
#include "codegen/fusion/tiled.h"

static bool is_known(const tw_survey *survey, const tw_affine *form)
{
    for (int k = 0; k < form->count; k++) {
        const tw_index *index = form->terms[k].index;
        if (index->id < survey->program->index_count && !survey->is_counter[index->id])
            return false;
    }
    return true;
}

static bool substitute(tw_context context, const tw_affine *form, tw_affine *result)
{
    *result = (tw_affine){.constant = form->constant};
    for (int k = 0; k < form->count; k++) {
        const tw_expr *value = tw_context_find(context, form->terms[k].index);
        tw_affine part = {.count = 1, .terms = {{form->terms[k].index, 1}}};
        if ((value && !tw_affine_match(value, &part)) ||
            !tw_affine_add(result, &part, form->terms[k].coefficient))
            return false;
    }
    return true;
}

static void narrow(const tw_survey *survey, tw_context context, const tw_index *index,
                   const tw_expr *condition, tw_range *range)
{
    if (condition->op == TW_OP_AND) {
        narrow(survey, context, index, condition->args[0], range);
        /* What comes first is evaluated at points that the second part excludes, and could fail. */
        if (tw_prove_safe(condition->args[0]))
            narrow(survey, context, index, condition->args[1], range);
        return;
    }
    tw_affine written, form, own = {.count = 1, .terms = {{index, 1}}};
    if (!tw_comparison_form(condition, &written) || !substitute(context, &written, &form))
        return;
    int64_t sign = tw_affine_coefficient(&form, index);
    tw_affine bound = {.constant = sign < 0};
    if ((sign != 1 && sign != -1) || !tw_affine_add(&form, &own, -sign) ||
        !is_known(survey, &form) || !tw_affine_add(&bound, &form, -sign))
        return;
    if (sign > 0 && tw_prove_ordered(&range->low, 0, &bound))
        range->low = bound;
    if (sign < 0 && tw_prove_ordered(&bound, 0, &range->high))
        range->high = bound;
}

bool tw_range_find(tw_tiled *t, tw_context context, const tw_index *index, const tw_expr *condition,
                   tw_range *range)
{
    const tw_survey *survey = t->cluster->survey;
    tw_affine low, high;
    if (!tw_affine_match(index->low, &low) || !substitute(context, &low, &range->low) ||
        !tw_affine_match(index->high, &high) || !substitute(context, &high, &range->high))
        return false;
    if (condition)
        narrow(survey, context, index, condition, range);
    return is_known(survey, &range->low) && is_known(survey, &range->high);
}

const tw_expr *tw_condition_copy(tw_tiled *t, tw_context context, const tw_expr *condition)
{
    if (!condition)
        return NULL;
    if (condition->op != TW_OP_AND) {
        const tw_expr *copy = tw_copy_expr(&t->copier, context, condition);
        tw_affine form;
        bool holds = tw_comparison_form(copy, &form) && tw_prove_ordered(&(tw_affine){0}, 0, &form);
        return holds ? NULL : copy;
    }
    const tw_expr *first = tw_condition_copy(t, context, condition->args[0]);
    context.is_partial = true;
    return tw_condition_join(t->copier.maker, first,
                             tw_condition_copy(t, context, condition->args[1]));
}

typedef struct {
    tw_maker *maker;
    const char *name;
    int level;
    tw_piece shape; /* the block, origin and end */
    tw_piece *pieces;
    int count;
} cutter;

static tw_affine plus(const tw_made_index *index, int64_t constant)
{
    if (!index)
        return (tw_affine){.constant = constant};
    return (tw_affine){.constant = constant, .count = 1, .terms = {{&index->index, 1}}};
}

static tw_made_index *make_index(cutter *c, tw_affine low, tw_affine high)
{
    const tw_expr *first = tw_maker_affine(c->maker, &low);
    return tw_maker_index(c->maker, c->name, first, tw_maker_affine(c->maker, &high));
}

static tw_piece *add_piece(cutter *c, tw_affine first, tw_affine end)
{
    tw_piece *piece = &c->pieces[c->count++];
    *piece = c->shape;
    piece->anchor = piece->counter = make_index(c, first, end);
    piece->counter->level = c->level;
    piece->value = piece->counter->use;
    return piece;
}

/* The positions from `low` up to `high` count in each block. */
static void add_inner(cutter *c, tw_piece *piece, tw_affine low, tw_affine high, int64_t length)
{
    piece->length = length;
    piece->inner = make_index(c, low, high);
    tw_affine at = {
        piece->origin, 2, {{&piece->anchor->index, piece->block}, {&piece->inner->index, 1}}};
    piece->value = tw_maker_affine(c->maker, &at);
}

static void add_blocks(cutter *c, tw_affine first, tw_affine end, int64_t length)
{
    if (!tw_prove_ordered(&end, 0, &first))
        add_inner(c, add_piece(c, first, end), plus(NULL, 0), plus(NULL, length), length);
}

/* It is placed by the counter of its row, so that reads which swap the two share their slices. */
static tw_piece *add_diagonal(cutter *c, const tw_made_index *row)
{
    tw_piece *piece = add_piece(c, plus(row, 0), plus(row, 1));
    piece->anchor = row;
    piece->value = row->use;
    return piece;
}

/* From block `first` to the end of the axis. */
static void add_rest(cutter *c, tw_affine first)
{
    int64_t block = c->shape.block, extent = c->shape.end - c->shape.origin;
    tw_affine full = plus(NULL, extent / block);
    add_blocks(c, first, full, block);
    if (extent % block)
        add_blocks(c, full, plus(NULL, extent / block + 1), extent % block);
}

/* Whether the bound is the index of a loop over blocks, plus a `shift` of 0 or 1. */
static bool follows(const tw_affine *bound, const tw_piece *outer, int64_t *shift)
{
    *shift = bound->constant - outer->origin;
    return outer->inner && bound->count == 2 && (*shift == 0 || *shift == 1) &&
           tw_affine_coefficient(bound, &outer->inner->index) == 1 &&
           tw_affine_coefficient(bound, &outer->anchor->index) == outer->block;
}

static void cut_triangle(cutter *c, const tw_range *range, const tw_piece *outer)
{
    const tw_made_index *row = outer->anchor;
    tw_affine zero = {0};
    int64_t shift;
    c->shape.origin = c->shape.end = outer->origin;
    if (follows(&range->high, outer, &shift) && !range->low.count &&
        range->low.constant == outer->origin) {
        add_blocks(c, zero, plus(row, 0), outer->block);
        add_inner(c, add_diagonal(c, row), zero, plus(outer->inner, shift), outer->length);
    } else if (follows(&range->low, outer, &shift) && !range->high.count &&
               range->high.constant == outer->end && outer->end > outer->origin) {
        c->shape.end = outer->end;
        add_inner(c, add_diagonal(c, row), plus(outer->inner, shift), plus(NULL, outer->length),
                  outer->length);
        if (outer->length == outer->block)
            add_rest(c, plus(row, 1));
    }
}

static bool has_only_counters(const tw_survey *survey, const tw_affine *form)
{
    for (int k = 0; k < form->count; k++)
        if (tw_tiled_level(survey, form->terms[k].index) == TW_NO_LEVEL)
            return false;
    return true;
}

/* False unless the range has `row` at one of its ends. */
static bool cut_at_diagonal(cutter *c, const tw_range *range, const tw_made_index *row)
{
    tw_affine at = plus(row, 0), next = plus(row, 1);
    if (!tw_prove_ordered(&range->low, 0, &at) || !tw_prove_ordered(&next, 0, &range->high))
        return false;
    if (tw_forms_equal(&range->high, &next))
        add_piece(c, range->low, at);
    else if (tw_forms_equal(&range->low, &at))
        add_piece(c, next, range->high);
    else
        return false;
    add_diagonal(c, row);
    return true;
}

int tw_range_cut(tw_tiled *t, const tw_range *range, const char *name, int64_t block,
                 const tw_piece *outer, int outer_count, tw_piece *pieces)
{
    const tw_survey *survey = t->cluster->survey;
    cutter c = {t->copier.maker, name, outer_count + 1, {.block = block, .length = 1}, pieces, 0};
    if (block == 1) {
        if (!has_only_counters(survey, &range->low) || !has_only_counters(survey, &range->high))
            return 0;
        for (int k = 0; t->choice->parts_diagonals && k < outer_count; k++)
            if (!outer[k].inner && cut_at_diagonal(&c, range, outer[k].anchor))
                return c.count;
        add_piece(&c, range->low, range->high);
        return 1;
    }
    if (!range->low.count && !range->high.count) {
        c.shape.origin = range->low.constant;
        c.shape.end = range->high.constant;
        if (c.shape.end > c.shape.origin)
            add_rest(&c, plus(NULL, 0));
        return c.count;
    }
    for (int k = 0; k < outer_count && c.count == 0; k++)
        if (outer[k].block == block)
            cut_triangle(&c, range, &outer[k]);
    return c.count;
}
