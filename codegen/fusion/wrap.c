/* Wraps consumers in loops over some of their indices.
 *
 * The innermost loop has one statement for each *part*: a whole consumer, or one of its reductions
 * if the loops cut that up. A part that cannot be written at once is gathered in a total, which the
 * consumer reads after the loops. */
#include <string.h>

#include "codegen/fusion/tiled.h"
#include "codegen/group.h"

enum { MAX_BODIES = 16 };

typedef struct {
    const tw_consumer *consumer;
    const tw_expr *reduction; /* or NULL */
    const tw_tensor *total;   /* or NULL */
    bool by_pass;             /* the total's first axis numbers the passes that run at once */
    int64_t passes;
} part;

typedef struct {
    tw_tiled *tiled;
    tw_maker *maker;
    int loop_count, axes[TW_MAX_LOOPS];
    int dealt; /* the outermost loops, whose passes may run at once */
    tw_piece open[TW_MAX_LOOPS];
    int part_count, body_count;
    part parts[TW_MAX_PARTS];
} wrapper;

static const tw_op reducer_ops[] = {TW_OP_ADD, TW_OP_MUL, TW_OP_MIN, TW_OP_MAX};

static const tw_index *find_named(const tw_index *const *indices, int count, const char *name)
{
    for (int k = 0; k < count; k++)
        if (!strcmp(indices[k]->name, name))
            return indices[k];
    return NULL;
}

static const char *loop_name(const wrapper *w, int loop)
{
    return w->tiled->cluster->names[w->axes[loop]];
}

static const char *alias(const wrapper *w, const tw_consumer *consumer, int loop)
{
    const char *name = consumer->aliases[w->axes[loop]];
    return name ? name : loop_name(w, loop);
}

static const tw_index *target_index(const wrapper *w, const tw_consumer *consumer, int loop)
{
    const tw_stage *stage = consumer->statement->stage;
    return find_named(stage->indices, stage->index_count, alias(w, consumer, loop));
}

static const tw_index *part_index(const wrapper *w, const part *p, int loop)
{
    const tw_index *index = target_index(w, p->consumer, loop);
    if (index || !p->reduction)
        return index;
    return find_named(p->reduction->indices, p->reduction->index_count,
                      alias(w, p->consumer, loop));
}

static const tw_expr *identity(tw_maker *m, const tw_expr *reduction, tw_type type)
{
    return tw_maker_constant(m, tw_reducer_identity(reducer_ops[reduction->reducer], type));
}

static const tw_expr *less(tw_maker *m, const tw_expr *value, int64_t constant)
{
    return constant ? tw_maker_apply(m, TW_OP_SUB, value, tw_maker_integer(m, constant)) : value;
}

/* Where a part's total keeps the element that the context names. */
static const tw_expr *const *total_subscripts(tw_maker *m, const part *p, tw_context context,
                                              const tw_expr *pass)
{
    const tw_stage *stage = p->consumer->statement->stage;
    const tw_expr **subscripts = TW_NEW(m->arena, const tw_expr *, p->total->rank);
    if (p->by_pass)
        subscripts[0] = pass;
    for (int k = 0; k < stage->index_count; k++) {
        tw_span span = {0};
        tw_span_of_index(stage->indices[k], &span);
        subscripts[p->by_pass + k] =
            less(m, tw_context_find(context, stage->indices[k]), span.first);
    }
    return subscripts;
}

static void clear_total(wrapper *w, const part *p)
{
    tw_maker *m = w->maker;
    const tw_tensor *total = p->total;
    const tw_index **indices = TW_NEW(m->arena, const tw_index *, total->rank);
    const tw_expr **subscripts = TW_NEW(m->arena, const tw_expr *, total->rank);
    for (int k = 0; k < total->rank; k++) {
        tw_made_index *made = tw_maker_range(m, "n", total->extents[k]);
        indices[k] = &made->index;
        subscripts[k] = made->use;
    }
    tw_stage stage = {.name = total->name, .index_count = total->rank, .indices = indices};
    stage.value = identity(m, p->reduction, total->type);
    stage.target = total;
    stage.subscripts = subscripts;
    tw_tiled_add(w->tiled, 0, tw_maker_statement(m, stage));
}

static bool is_masked(const wrapper *w, int loop)
{
    const tw_cluster *cluster = w->tiled->cluster;
    bool masks = w->tiled->choice->on_chip && w->tiled->choice->blocks[w->axes[loop]] > 1;
    for (int k = 0; k < cluster->count; k++)
        masks &= !target_index(w, &cluster->consumers[k], loop);
    return masks;
}

/* The values that the counter of a dealt loop may have, if the part sums over it; or else one. */
static bool find_passes(const wrapper *w, const part *p, int loop, tw_span *passes)
{
    int64_t block = w->tiled->choice->blocks[w->axes[loop]];
    tw_span span = {0, 1};
    if (!target_index(w, p->consumer, loop) && !tw_span_of_index(part_index(w, p, loop), &span))
        return false;
    /* A triangle has the blocks of its rows, which reach one position further if it is strict. */
    span.extent += loop > 0 && block > 1 && !is_masked(w, loop);
    *passes = (tw_span){block == 1 ? span.first : 0, (span.extent + block - 1) / block};
    return true;
}

static const tw_expr *number_pass(const wrapper *w, const part *p)
{
    tw_affine number = {0};
    for (int64_t loop = w->dealt, stride = 1; p->by_pass && loop-- > 0;) {
        tw_span passes = {0};
        if (target_index(w, p->consumer, (int)loop) || !find_passes(w, p, (int)loop, &passes))
            continue;
        tw_affine_add(&number, &(tw_affine){-passes.first, 1, {{&w->open[loop].counter->index, 1}}},
                      stride);
        stride *= passes.extent;
    }
    return tw_maker_affine(w->maker, &number);
}

/* Independent passes add to elements of their own, so the result is the same on any threads. */
static bool make_total(wrapper *w, part *p)
{
    const tw_stage *stage = p->consumer->statement->stage;
    int64_t extents[TW_MAX_RANK] = {1};
    tw_span span;
    for (int loop = 0; loop < w->dealt; loop++) {
        p->by_pass |= !target_index(w, p->consumer, loop);
        if (!find_passes(w, p, loop, &span) ||
            __builtin_mul_overflow(extents[0], span.extent, &extents[0]))
            return false;
    }
    p->passes = extents[0];
    int rank = p->by_pass;
    for (int k = 0; k < stage->index_count; k++) {
        if (rank == TW_MAX_RANK || !tw_span_of_index(stage->indices[k], &span))
            return false;
        extents[rank++] = span.extent;
    }
    tw_type type = (p->reduction ? p->reduction : stage->value)->type;
    if (p->reduction && p->reduction->reducer == TW_REDUCE_SUM && !tw_type_is_integer(type))
        type = tw_type_is_complex(type) ? TW_C128 : TW_F64;
    p->total = tw_maker_tensor(w->maker, "totals", type, rank, extents);
    if (p->reduction)
        clear_total(w, p);
    return true;
}

static bool add_parts(wrapper *w, const tw_consumer *consumer)
{
    bool cuts_sums = false;
    for (int loop = 0; loop < w->loop_count; loop++)
        cuts_sums |= !target_index(w, consumer, loop);
    int count = cuts_sums ? consumer->reduction_count : 1;
    if (count == 0 || w->part_count + count > TW_MAX_PARTS)
        return false;
    for (int k = 0; k < count; k++) {
        part *p = &w->parts[w->part_count++];
        *p = (part){consumer, .reduction = cuts_sums ? consumer->reductions[k] : NULL};
        for (int loop = 0; loop < w->loop_count; loop++)
            if (!part_index(w, p, loop))
                return false;
        if ((cuts_sums || (consumer->is_delayed && w->loop_count)) && !make_total(w, p))
            return false;
    }
    return true;
}

/* What the loops leave of some indices: a block of each, or all of it. */
static const tw_index **remaining(wrapper *w, const part *p, tw_context *context,
                                  const tw_index *const *indices, int *count)
{
    const tw_index **left = TW_NEW(w->maker->arena, const tw_index *, *count);
    int kept = 0;
    for (int loop = 0; p && loop < w->loop_count; loop++)
        for (int k = 0; k < *count; k++)
            if (w->open[loop].inner && part_index(w, p, loop) == indices[k])
                left[kept++] = &w->open[loop].inner->index;
    for (int k = 0; k < *count; k++)
        if (!tw_context_find(*context, indices[k]))
            left[kept++] = tw_copy_index(&w->tiled->copier, context, indices[k]);
    *count = kept;
    return left;
}

static const tw_expr *partial_reduction(wrapper *w, const part *p, tw_context context)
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
    const tw_expr *args[] = {condition, term, identity(w->maker, p->reduction, copy.type)};
    return tw_maker_expr(w->maker,
                         (tw_expr){.op = TW_OP_IF, .type = copy.type, .count = 3, .args = args});
}

/* A copy of the consumer's domain; a NULL part takes all of it. */
static tw_stage open_stage(wrapper *w, const tw_consumer *consumer, const part *p,
                           tw_context *context)
{
    tw_stage stage = *consumer->statement->stage;
    stage.indices = remaining(w, p, context, stage.indices, &stage.index_count);
    stage.condition = tw_condition_copy(w->tiled, *context, stage.condition);
    context->is_partial |= stage.condition != NULL;
    return stage;
}

static void add_consumer(wrapper *w, int level, const tw_consumer *consumer, tw_stage stage,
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

static void add_body(wrapper *w, const part *p, tw_context context)
{
    tw_maker *m = w->maker;
    tw_stage stage = open_stage(w, p->consumer, p, &context);
    stage.value = p->reduction ? partial_reduction(w, p, context)
                               : tw_copy_expr(&w->tiled->copier, context, stage.value);
    if (!p->total) {
        add_consumer(w, w->loop_count, p->consumer, stage, context);
        return;
    }
    stage.target = p->total;
    stage.subscripts = total_subscripts(m, p, context, number_pass(w, p));
    stage.value = tw_maker_cast(m, stage.value, p->total->type);
    bool adds = p->reduction && p->reduction->reducer == TW_REDUCE_SUM;
    stage.assignment = adds ? TW_ASSIGN_ADD : TW_ASSIGN;
    if (p->reduction && !adds)
        stage.value = tw_maker_apply(m, reducer_ops[p->reduction->reducer],
                                     tw_maker_read(m, p->total, stage.subscripts), stage.value);
    tw_tiled_add(w->tiled, w->loop_count, tw_maker_statement(m, stage));
}

/* The parts must agree on it. */
static bool find_range(wrapper *w, int loop, const tw_context *contexts, tw_range *range)
{
    for (int k = 0; k < w->part_count; k++) {
        const part *p = &w->parts[k];
        const tw_expr *condition = p->consumer->statement->stage->condition;
        if (!target_index(w, p->consumer, loop))
            condition = p->reduction->count > 1 ? p->reduction->args[1] : NULL;
        const tw_index *index = part_index(w, p, loop);
        tw_range own;
        if (!tw_range_find(w->tiled, contexts[k], index, condition, &own) ||
            (k &&
             !(tw_forms_equal(&own.low, &range->low) && tw_forms_equal(&own.high, &range->high))))
            return false;
        *range = own;
    }
    return true;
}

static void close_loop(wrapper *w, int loop)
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

static int cut_range(wrapper *w, int loop, const tw_range *range, tw_piece *pieces)
{
    tw_tiled *t = w->tiled;
    int64_t block = t->choice->blocks[w->axes[loop]];
    if (is_masked(w, loop))
        return tw_range_mask(t, range, loop_name(w, loop), block, loop + 1, pieces);
    return tw_range_cut(t, range, loop_name(w, loop), block, w->open, loop, pieces);
}

static void add_loops(wrapper *w, int loop, const tw_context *contexts)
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
            tw_context_bind(w->maker, &inside[k], part_index(w, &w->parts[k], loop),
                            pieces[n].value);
        }
        t->diagonals |= (unsigned)(pieces[n].anchor != pieces[n].counter) << (loop + 1);
        add_loops(w, loop + 1, inside);
        t->diagonals &= ~(1U << (loop + 1));
        close_loop(w, loop);
    }
}

static const tw_expr *read_total(tw_maker *m, const part *p, tw_context context)
{
    tw_made_index *pass = tw_maker_range(m, "pass", p->passes);
    const tw_expr *value = tw_maker_read(m, p->total, total_subscripts(m, p, context, pass->use));
    if (!p->reduction)
        return value;
    if (p->by_pass) {
        const tw_index *index = &pass->index;
        tw_expr sum = {.op = TW_OP_REDUCE, .type = value->type, .count = 1, .args = &value};
        sum.reducer = p->reduction->reducer;
        sum.index_count = 1;
        sum.indices = tw_arena_copy(m->arena, &index, 1, sizeof(tw_index *));
        value = tw_maker_expr(m, sum);
    }
    return tw_maker_cast(m, value, p->reduction->type);
}

/* `p` is the first part of a consumer that has totals. Returns how many parts that has. */
static int finish_consumer(wrapper *w, const part *p)
{
    tw_tiled *t = w->tiled;
    tw_context context = {0};
    tw_stage stage = open_stage(w, p->consumer, NULL, &context);
    int count = p->reduction ? p->consumer->reduction_count : 1;
    for (t->total_count = 0; t->total_count < count; t->total_count++) {
        t->totalled[t->total_count] = p[t->total_count].reduction;
        t->totals[t->total_count] = read_total(w->maker, &p[t->total_count], context);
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
    wrapper w = {.tiled = t, .maker = maker};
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
    for (const part *p = w.parts; p < w.parts + w.part_count; p++)
        for (int loop = 0; loop < w.dealt && !p->total; loop++)
            if (!tells_apart(p->consumer->statement->stage, part_index(&w, p, loop)))
                return false;
    add_loops(&w, 0, (tw_context[TW_MAX_PARTS]){{0}});
    for (int k = 0; k < w.part_count && !t->has_failed;)
        k += w.parts[k].total ? finish_consumer(&w, &w.parts[k]) : 1;
    return !t->has_failed;
}
