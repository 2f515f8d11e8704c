/* Wraps consumers in loops over some of their indices.
 *
 * The innermost loop has one statement for each *part*: a whole consumer, or one of its reductions
 * if the loops cut that up. A part that cannot be written at once is gathered in a total, which the
 * consumer reads after the loops. */
#include "codegen/fusion/totals.h"

enum { MAX_BODIES = 16 };

static bool add_parts(tw_wrapper *w, const tw_consumer *consumer)
{
    bool cuts_sums = false;
    for (int loop = 0; loop < w->loop_count; loop++)
        cuts_sums |= !tw_wrapper_target_index(w, consumer, loop);
    int count = cuts_sums ? consumer->reduction_count : 1;
    if (count == 0 || w->part_count + count > TW_MAX_PARTS)
        return false;
    for (int k = 0; k < count; k++) {
        tw_part *p = &w->parts[w->part_count++];
        *p = (tw_part){consumer, .reduction = cuts_sums ? consumer->reductions[k] : NULL};
        for (int loop = 0; loop < w->loop_count; loop++)
            if (!tw_wrapper_part_index(w, p, loop))
                return false;
        if ((cuts_sums || (consumer->is_delayed && w->loop_count)) && !tw_total_make(w, p))
            return false;
    }
    return true;
}

/* What the loops leave of some indices: a block of each, or all of it. */
static const tw_index **remaining(tw_wrapper *w, const tw_part *p, tw_context *context,
                                  const tw_index *const *indices, int *count)
{
    const tw_index **left = TW_NEW(w->maker->arena, const tw_index *, *count);
    int kept = 0;
    for (int loop = 0; p && loop < w->loop_count; loop++)
        for (int k = 0; k < *count; k++)
            if (w->open[loop].inner && tw_wrapper_part_index(w, p, loop) == indices[k])
                left[kept++] = &w->open[loop].inner->index;
    for (int k = 0; k < *count; k++)
        if (!tw_context_find(*context, indices[k]))
            left[kept++] = tw_copy_index(&w->tiled->copier, context, indices[k]);
    *count = kept;
    return left;
}

static const tw_expr *partial_reduction(tw_wrapper *w, const tw_part *p, tw_context context)
{
    tw_expr copy = *p->reduction;
    copy.indices = remaining(w, p, &context, copy.indices, &copy.index_count);
    const tw_expr *condition =
        tw_condition_copy(w->tiled, context, copy.count > 1 ? copy.args[1] : NULL);
    context.is_partial |= condition != NULL;
    for (int loop = w->loop_count; loop-- > 0;)
        condition = tw_condition_join(w->maker, w->open[loop].mask, condition);
    const tw_expr *term = tw_copy_expr(&w->tiled->copier, context, copy.args[0]);
    if (copy.index_count > 0) {
        const tw_expr *args[] = {term, condition};
        copy.count = condition ? 2 : 1;
        copy.args = args;
        return tw_maker_expr(w->maker, copy);
    }
    term = tw_maker_cast(w->maker, term, copy.type);
    if (!condition)
        return term;
    const tw_expr *args[] = {condition, term, tw_total_identity(w->maker, p->reduction, copy.type)};
    return tw_maker_expr(w->maker,
                         (tw_expr){.op = TW_OP_IF, .type = copy.type, .count = 3, .args = args});
}

static bool find_costly(void *context, const tw_expr *expr)
{
    *(bool *)context |= expr->op == TW_OP_TEMPORARY || expr->op == TW_OP_REDUCE;
    return true;
}

/* The rows of an emit must stay whole, so loops cannot cut its triangle, and its slices must. */
static const tw_affine *find_guard(tw_tiled *t, const tw_statement *statement, tw_context context)
{
    const tw_expr *first = statement->list_count ? statement->stage->condition : NULL;
    while (first && first->op == TW_OP_AND)
        first = first->args[0];
    bool is_costly = !first;
    tw_visit_expr(first, find_costly, &is_costly);
    tw_affine *form = TW_NEW(t->copier.maker->arena, tw_affine, 1);
    return !is_costly && tw_comparison_form(tw_copy_expr(&t->copier, context, first), form) ? form
                                                                                            : NULL;
}

/* A copy of the consumer's domain; a NULL part takes all of it. */
static tw_stage open_stage(tw_wrapper *w, const tw_consumer *consumer, const tw_part *p,
                           tw_context *context)
{
    tw_stage stage = *consumer->statement->stage;
    w->tiled->guard = NULL;
    stage.indices = remaining(w, p, context, stage.indices, &stage.index_count);
    w->tiled->guard = find_guard(w->tiled, consumer->statement, *context);
    stage.condition = tw_condition_copy(w->tiled, *context, stage.condition);
    context->is_partial |= stage.condition != NULL;
    return stage;
}

static void add_consumer(tw_wrapper *w, int level, const tw_consumer *consumer, tw_stage stage,
                         tw_context context)
{
    tw_copier *copier = &w->tiled->copier;
    tw_statement statement = *consumer->statement;
    if (stage.target)
        stage.subscripts = tw_copy_list(copier, context, stage.subscripts, stage.target->rank);
    statement.values = tw_copy_list(copier, context, statement.values, statement.list_count);
    statement.stage = tw_maker_statement(w->maker, stage).stage;
    tw_tiled_add(w->tiled, level, statement);
}

static void add_body(tw_wrapper *w, const tw_part *p, tw_context context)
{
    tw_stage stage = open_stage(w, p->consumer, p, &context);
    stage.value = p->reduction ? partial_reduction(w, p, context)
                               : tw_copy_expr(&w->tiled->copier, context, stage.value);
    if (!p->total) {
        add_consumer(w, w->loop_count, p->consumer, stage, context);
        return;
    }
    tw_total_add(w, p, stage, context);
}

/* The parts must agree on it. */
static bool find_range(tw_wrapper *w, int loop, const tw_context *contexts, tw_range *range)
{
    for (int k = 0; k < w->part_count; k++) {
        const tw_part *p = &w->parts[k];
        const tw_expr *condition = p->consumer->statement->stage->condition;
        if (!tw_wrapper_target_index(w, p->consumer, loop))
            condition = p->reduction->count > 1 ? p->reduction->args[1] : NULL;
        const tw_index *index = tw_wrapper_part_index(w, p, loop);
        tw_range own;
        if (!tw_range_find(w->tiled, contexts[k], index, condition, &own) ||
            (k &&
             !(tw_forms_equal(&own.low, &range->low) && tw_forms_equal(&own.high, &range->high))))
            return false;
        *range = own;
    }
    return true;
}

static void close_loop(tw_wrapper *w, int loop)
{
    tw_tiled *t = w->tiled;
    const tw_index *counter = &w->open[loop].counter->index;
    tw_draft *body = &t->levels[loop + 1];
    tw_statement statement = {.kind = TW_STATEMENT_REPEAT,
                              .where = w->maker->where,
                              .counter = counter,
                              .body = {body->count, body->statements}};
    bool deals_two = t->choice->is_parallel && t->choice->deals_two;
    statement.is_independent =
        t->choice->is_parallel && !loop && (deals_two || tw_span_volume(&counter, 1) > 1);
    statement.is_dealt = deals_two && loop == 1;
    statement.is_on_chip = loop < t->choice->on_chip;
    tw_piece_finish(w->maker, &w->open[loop], &statement);
    *body = (tw_draft){0};
    tw_slices_release(t, loop + 1);
    tw_tiled_add(t, loop, statement);
}

static int cut_range(tw_wrapper *w, int loop, const tw_range *range, tw_piece *pieces)
{
    tw_tiled *t = w->tiled;
    int64_t block = t->choice->blocks[w->axes[loop]];
    if (tw_wrapper_is_masked(w, loop))
        return tw_range_mask(t, range, tw_wrapper_name(w, loop), block, loop + 1, pieces);
    return tw_range_cut(t, range, tw_wrapper_name(w, loop), block, w->open, loop, pieces);
}

static void add_loops(tw_wrapper *w, int loop, const tw_context *contexts)
{
    tw_tiled *t = w->tiled;
    if (loop == w->loop_count) {
        t->has_failed |= ++w->body_count > MAX_BODIES;
        for (int k = 0; k < w->part_count; k++)
            add_body(w, &w->parts[k], contexts[k]);
        return;
    }
    tw_range *range = TW_NEW(w->maker->arena, tw_range, 1);
    tw_piece pieces[3];
    int count = 0;
    if (find_range(w, loop, contexts, range))
        count = cut_range(w, loop, range, pieces);
    t->has_failed |= count == 0;
    bool varies =
        range->low.count || range->high.count || range->low.constant >= range->high.constant;
    for (int n = 0; n < count && !t->has_failed; n++) {
        tw_context inside[TW_MAX_PARTS];
        w->open[loop] = pieces[n];
        for (int k = 0; k < w->part_count; k++) {
            inside[k] = (tw_context){contexts[k].meanings, contexts[k].is_partial || varies};
            tw_context_bind(w->maker, &inside[k], tw_wrapper_part_index(w, &w->parts[k], loop),
                            pieces[n].value);
        }
        t->diagonals |= (unsigned)(pieces[n].anchor != pieces[n].counter) << (loop + 1);
        add_loops(w, loop + 1, inside);
        t->diagonals &= ~(1U << (loop + 1));
        close_loop(w, loop);
    }
}

/* `p` is the first part of a consumer that has totals. Returns how many parts that has. */
static int finish_consumer(tw_wrapper *w, const tw_part *p)
{
    tw_tiled *t = w->tiled;
    tw_context context = {0};
    tw_stage stage = open_stage(w, p->consumer, NULL, &context);
    int count = p->reduction ? p->consumer->reduction_count : 1;
    for (t->total_count = 0; t->total_count < count; t->total_count++) {
        t->totalled[t->total_count] = p[t->total_count].reduction;
        t->totals[t->total_count] = tw_total_read(w->maker, &p[t->total_count], context);
    }
    stage.value = p->reduction ? tw_copy_expr(&t->copier, context, stage.value) : t->totals[0];
    add_consumer(w, 0, p->consumer, stage, context);
    return count;
}

/* Whether passes over different values of an index write different elements. */
static bool tells_apart(const tw_stage *stage, const tw_index *index)
{
    for (int k = 0; stage->target && k < stage->target->rank; k++) {
        tw_affine form;
        if (tw_affine_match(stage->subscripts[k], &form) && form.count == 1 &&
            form.terms[0].index == index)
            return true;
    }
    return false;
}

bool tw_tiled_build(tw_maker *maker, const tw_cluster *cluster, const tw_choice *choice,
                    tw_tiled *t)
{
    *t = (tw_tiled){.copier = {.maker = maker, .replace = tw_slice_replace},
                    .cluster = cluster,
                    .choice = choice};
    tw_wrapper w = {.tiled = t, .maker = maker};
    maker->where = cluster->consumers[0].statement->where;
    for (int axis = 0; axis < cluster->axis_count; axis++)
        if (choice->blocks[axis])
            w.axes[w.loop_count++] = axis;
    w.dealt = choice->is_parallel ? 1 + choice->deals_two : choice->on_chip;
    if (w.dealt > w.loop_count)
        return false;
    for (int k = 0; k < cluster->count; k++)
        if (!add_parts(&w, &cluster->consumers[k]))
            return false;
    for (const tw_part *p = w.parts; p < w.parts + w.part_count; p++)
        for (int loop = 0; loop < w.dealt && !p->total; loop++)
            if (!tells_apart(p->consumer->statement->stage, tw_wrapper_part_index(&w, p, loop)))
                return false;
    add_loops(&w, 0, (tw_context[TW_MAX_PARTS]){{0}});
    for (int k = 0; k < w.part_count && !t->has_failed;)
        k += w.parts[k].total ? finish_consumer(&w, &w.parts[k]) : 1;
    return !t->has_failed;
}
