/* Computes the part of each temporary that one pass of the loops reads.
 *
 * A read asks for a box whose corner is affine in the counters. Reads that ask for the same box
 * share it, whatever the order of their other subscripts, and it is computed in the outermost loop
 * that knows its corner. */
#include <string.h>

#include "base/numbers.h"
#include "codegen/fusion/tiled.h"

enum {
    STORING_COST = 12, /* operations an element */
    STREAMED_SLICES = 2,
    MAX_SLICES = 512,
    MAX_NESTING = 64
};

void tw_tiled_add(tw_tiled *t, int level, tw_statement statement)
{
    tw_draft *draft = &t->levels[level];
    TW_PUSH(t->copier.maker->arena, draft->statements, draft->count, statement);
}

int tw_tiled_level(const tw_survey *survey, const tw_index *index)
{
    if (index->id < survey->program->index_count)
        return survey->is_counter[index->id] ? 0 : TW_NO_LEVEL;
    return ((const tw_made_index *)index)->level;
}

/* NULL for a temporary that is left to the planner. */
static const tw_facts *find_own(const tw_tiled *t, const tw_expr *expr)
{
    const tw_facts *facts = tw_survey_find(t->cluster->survey, expr);
    return facts && facts->mark == t->cluster->mark && facts->is_private ? facts : NULL;
}

static bool is_stored(const tw_tiled *t, const tw_facts *facts)
{
    if (t->choice->is_batch)
        return facts->reads > 1;
    /* Each copy of an inlined reduction could be summed in an order of its own. */
    if (facts->sums || (facts->has_reduction && facts->reads > 1))
        return true;
    if (t->choice->seed)
        return tw_random_below(&(uint64_t){t->choice->seed + (uint64_t)facts->number}, 2);
    return facts->operations * (facts->reads - 1) > STORING_COST;
}

static bool same_shape(const tw_slice *a, const tw_slice *b)
{
    size_t rank = (size_t)a->facts->stage->index_count;
    return !memcmp(a->extents, b->extents, rank * sizeof *a->extents) &&
           !memcmp(a->order, b->order, rank * sizeof *a->order);
}

static tw_slice *find_slice(const tw_tiled *t, const tw_slice *wanted)
{
    for (int s = 0; s < t->slice_count; s++) {
        tw_slice *slice = t->slices[s];
        bool matches = slice->facts == wanted->facts && slice->state == TW_SLICE_LIVE &&
                       same_shape(slice, wanted);
        for (int axis = 0; matches && axis < slice->facts->stage->index_count; axis++)
            matches = tw_forms_equal(&slice->corner[axis], &wanted->corner[axis]) &&
                      (!slice->starts[axis] ||
                       (wanted->starts[axis] &&
                        tw_prove_ordered(slice->starts[axis], 0, wanted->starts[axis]))) &&
                      (!slice->ends[axis] ||
                       (wanted->ends[axis] &&
                        tw_prove_ordered(wanted->ends[axis], 0, slice->ends[axis])));
        if (matches)
            return slice;
    }
    return NULL;
}

static bool may_overlap(const tw_slice *a, const tw_slice *b)
{
    for (int axis = 0; axis < a->facts->stage->index_count; axis++) {
        tw_span x = a->reach[axis], y = b->reach[axis];
        if (x.first + x.extent <= y.first || y.first + y.extent <= x.first)
            return false;
    }
    return true;
}

/* Boxes of one shape in the loops are computed by one kernel, and so agree to the bit where they
 * meet. Others need not, so they must not meet. */
static void check_overlaps(tw_tiled *t, tw_slice *slice)
{
    for (int s = 0; s < t->slice_count; s++) {
        const tw_slice *other = t->slices[s];
        if (other->facts != slice->facts || !may_overlap(other, slice))
            continue;
        slice->is_repeated = true;
        t->has_failed |= !same_shape(other, slice) || other->is_trimmed || slice->is_trimmed ||
                         (other->level == 0) != (slice->level == 0);
    }
}

static const tw_tensor *house(tw_tiled *t, const tw_slice *slice, int rank, const int64_t *extents)
{
    for (int s = 0; s < t->slice_count; s++) {
        tw_slice *old = t->slices[s];
        bool fits = old->facts == slice->facts && old->state == TW_SLICE_FREE &&
                    old->level == slice->level && old->tensor && old->tensor->rank == rank;
        for (int k = 0; fits && k < rank; k++)
            fits = extents[k] <= old->tensor->extents[k];
        if (fits) {
            old->state = TW_SLICE_REUSED;
            return old->tensor;
        }
    }
    const tw_stage *stage = slice->facts->stage;
    tw_tensor *tensor =
        tw_maker_tensor(t->copier.maker, stage->name, stage->value->type, rank, extents);
    tensor->is_private = slice->level > 0;
    return tensor;
}

/* Fills a slice with a sum, a few of its terms at a time. */
typedef struct {
    tw_tiled *tiled;
    const tw_slice *slice;
    tw_stage stage; /* the assignment, but for its value */
    bool must_be_safe;
    const tw_expr *so_far;  /* the slice's own element, once it has been written */
    const tw_expr *pending; /* the value that is yet to be written */
    tw_slice *streamed[STREAMED_SLICES];
    int streamed_count;
} filler;

static void flush(filler *f)
{
    tw_tiled *t = f->tiled;
    tw_stage stage = f->stage;
    const tw_expr *value = stage.value = f->pending;
    if (value == f->so_far)
        return;
    if ((value->op == TW_OP_ADD || value->op == TW_OP_SUB) && value->args[0] == f->so_far) {
        stage.assignment = value->op == TW_OP_ADD ? TW_ASSIGN_ADD : TW_ASSIGN_SUB;
        stage.value = value->args[1];
    }
    t->has_failed |= f->must_be_safe && !tw_prove_safe(stage.value);
    tw_tiled_add(t, f->slice->level, tw_maker_statement(t->copier.maker, stage));
    f->pending = f->so_far = tw_maker_read(t->copier.maker, stage.target, stage.subscripts);
    while (f->streamed_count > 0)
        f->streamed[--f->streamed_count]->state = TW_SLICE_FREE;
    if (t->choice->streams) /* copies that read the freed slices must not be used again */
        memset(t->copier.recent, 0, sizeof t->copier.recent);
}

static bool is_sum_of_two(const tw_expr *expr)
{
    return expr->op == TW_OP_ADD || expr->op == TW_OP_SUB;
}

static bool has_contraction(const tw_survey *survey, const tw_expr *expr)
{
    if (expr->op == TW_OP_MUL || expr->op == TW_OP_DIV)
        return has_contraction(survey, expr->args[0]) || has_contraction(survey, expr->args[1]);
    return expr->op == TW_OP_NEG ? has_contraction(survey, expr->args[0])
                                 : tw_survey_is_long(survey, expr);
}

/* Then its terms may join another sum one by one, which only reorders those of reductions. */
static bool is_all_contractions(const tw_survey *survey, const tw_expr *expr)
{
    if (!is_sum_of_two(expr))
        return has_contraction(survey, expr);
    return is_all_contractions(survey, expr->args[0]) && is_all_contractions(survey, expr->args[1]);
}

/* Gives the context in which a temporary that nothing else reads is computed in place. */
static bool open_temporary(filler *f, const tw_expr *read, tw_context *context)
{
    tw_tiled *t = f->tiled;
    const tw_facts *facts = read->op == TW_OP_TEMPORARY ? find_own(t, read) : NULL;
    if (!facts || facts->reads > 1 || !facts->sums ||
        read->count != f->slice->facts->stage->index_count ||
        facts->bytes != f->slice->facts->bytes ||
        (f->pending && !is_all_contractions(t->cluster->survey, read->stage->value)))
        return false;
    const tw_expr **subscripts = tw_copy_list(&t->copier, *context, read->args, read->count);
    if (read->stage->bounded && !tw_prove_inside(read->stage, subscripts))
        return false;
    for (int k = 0; k < read->count; k++)
        tw_context_bind(t->copier.maker, context, read->stage->indices[k], subscripts[k]);
    return true;
}

static void add_terms(filler *f, tw_context context, const tw_expr *expr, bool negates)
{
    tw_tiled *t = f->tiled;
    const tw_survey *survey = t->cluster->survey;
    if (is_sum_of_two(expr) && (!f->pending || is_all_contractions(survey, expr))) {
        add_terms(f, context, expr->args[0], negates);
        add_terms(f, context, expr->args[1], negates != (expr->op == TW_OP_SUB));
        return;
    }
    if (open_temporary(f, expr, &context)) {
        add_terms(f, context, expr->stage->value, negates);
        return;
    }
    int known = t->slice_count;
    const tw_expr *term = tw_copy_expr(&t->copier, context, expr);
    tw_maker *m = t->copier.maker;
    if (f->pending)
        f->pending = tw_maker_apply(m, negates ? TW_OP_SUB : TW_OP_ADD, f->pending, term);
    else
        f->pending = negates ? tw_maker_apply(m, TW_OP_NEG, term, NULL) : term;
    tw_slice *last = t->slice_count > known ? t->slices[t->slice_count - 1] : NULL;
    if (t->choice->streams && last && term->op == TW_OP_READ && term->tensor == last->tensor &&
        last->level == f->slice->level)
        f->streamed[f->streamed_count++] = last;
    if (f->streamed_count == (t->choice->on_chip ? 1 : STREAMED_SLICES) ||
        has_contraction(survey, term))
        flush(f);
}

static tw_slice *compute(tw_tiled *t, const tw_request *r, bool is_partial)
{
    tw_maker *m = t->copier.maker;
    tw_slice *slice = tw_arena_copy(m->arena, &r->slice, 1, sizeof *slice);
    const tw_facts *facts = slice->facts;
    tw_context context = {.is_partial = is_partial || !r->is_exact || slice->is_trimmed};
    tw_stage stage = tw_box_open(m, slice, &context);
    const tw_expr *outer_root = t->root;
    t->root = facts->stage->value;
    t->nesting++;
    if (is_stored(t, facts) && (r->is_dense || facts->reads > 1)) {
        int64_t extents[TW_MAX_RANK];
        for (int n = 0, k = 0; n < facts->stage->index_count; n++)
            if (slice->extents[slice->order[n]] > 1)
                extents[k++] = slice->extents[slice->order[n]];
        slice->is_repeated = (r->levels | 1) != (2U << slice->level) - 1;
        check_overlaps(t, slice);
        slice->tensor = stage.target = house(t, slice, stage.index_count, extents);
        filler f = {t, slice, stage, .must_be_safe = context.is_partial};
        add_terms(&f, context, facts->stage->value, false);
        flush(&f);
    } else {
        stage.subscripts = NULL;
        stage.value = tw_copy_expr(&t->copier, context, facts->stage->value);
        tw_statement definition = tw_maker_statement(m, stage);
        slice->formula = definition.stage;
        tw_tiled_add(t, slice->level, definition);
    }
    t->nesting--;
    t->root = outer_root;
    TW_PUSH(m->arena, t->slices, t->slice_count, slice);
    t->has_failed |= t->slice_count > MAX_SLICES;
    return slice;
}

static const tw_expr *read_slice(tw_tiled *t, tw_context context, const tw_facts *facts,
                                 const tw_expr *expr)
{
    tw_maker *m = t->copier.maker;
    const tw_stage *stage = facts->stage;
    const tw_expr **subscripts = TW_NEW(m->arena, const tw_expr *, stage->index_count);
    for (int k = 0; k < stage->index_count; k++)
        subscripts[k] = facts->is_unnamed ? tw_context_find(context, stage->indices[k])
                                          : tw_copy_expr(&t->copier, context, expr->args[k]);
    tw_request *r = TW_NEW(m->arena, tw_request, 1);
    if (t->has_failed || t->nesting == MAX_NESTING || !tw_box_place(t, facts, subscripts, r)) {
        t->has_failed = true;
        return tw_maker_constant(m, (tw_value){.type = expr->type});
    }
    const tw_slice *slice = find_slice(t, &r->slice);
    if (!slice)
        slice = compute(t, r, context.is_partial);
    if (slice->tensor)
        return tw_maker_read(m, slice->tensor, r->subscripts);
    tw_expr read = {.op = TW_OP_TEMPORARY, .type = expr->type, .where = expr->where};
    read.count = r->rank;
    read.args = r->subscripts;
    read.stage = slice->formula;
    return tw_maker_expr(m, read);
}

const tw_expr *tw_slice_replace(tw_copier *copier, tw_context context, const tw_expr *expr)
{
    tw_tiled *t = (tw_tiled *)copier;
    for (int k = 0; k < t->total_count; k++)
        if (t->totalled[k] == expr)
            return t->totals[k];
    const tw_facts *facts = find_own(t, expr);
    if (!facts || (facts->is_unnamed && (expr == t->root || t->choice->is_batch)))
        return NULL;
    return read_slice(t, context, facts, expr);
}

void tw_slices_release(tw_tiled *t, int level)
{
    for (int s = 0; s < t->slice_count; s++)
        if (t->slices[s]->level == level && t->slices[s]->state == TW_SLICE_LIVE)
            t->slices[s]->state = TW_SLICE_FREE;
    memset(t->copier.recent, 0, sizeof t->copier.recent);
}
