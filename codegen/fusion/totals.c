/* A total has the consumer's axes, after one for the passes that may run at once. */
#include "codegen/fusion/totals.h"

#include <string.h>

#include "codegen/group.h"

static const tw_op reducer_ops[] = {TW_OP_ADD, TW_OP_MUL, TW_OP_MIN, TW_OP_MAX};

static const tw_index *find_named(const tw_index *const *indices, int count, const char *name)
{
    for (int k = 0; k < count; k++)
        if (!strcmp(indices[k]->name, name))
            return indices[k];
    return NULL;
}

const char *tw_wrapper_name(const tw_wrapper *w, int loop)
{
    return w->tiled->cluster->names[w->axes[loop]];
}

static const char *alias(const tw_wrapper *w, const tw_consumer *consumer, int loop)
{
    const char *name = consumer->aliases[w->axes[loop]];
    return name ? name : tw_wrapper_name(w, loop);
}

const tw_index *tw_wrapper_target_index(const tw_wrapper *w, const tw_consumer *consumer, int loop)
{
    const tw_stage *stage = consumer->statement->stage;
    return find_named(stage->indices, stage->index_count, alias(w, consumer, loop));
}

const tw_index *tw_wrapper_part_index(const tw_wrapper *w, const tw_part *p, int loop)
{
    const tw_index *index = tw_wrapper_target_index(w, p->consumer, loop);
    if (index || !p->reduction)
        return index;
    return find_named(p->reduction->indices, p->reduction->index_count,
                      alias(w, p->consumer, loop));
}

const tw_expr *tw_total_identity(tw_maker *m, const tw_expr *reduction, tw_type type)
{
    return tw_maker_constant(m, tw_reducer_identity(reducer_ops[reduction->reducer], type));
}

static const tw_expr *less(tw_maker *m, const tw_expr *value, int64_t constant)
{
    return constant ? tw_maker_apply(m, TW_OP_SUB, value, tw_maker_integer(m, constant)) : value;
}

/* Where a part's total keeps the element that the context names. */
static const tw_expr *const *total_subscripts(tw_maker *m, const tw_part *p, tw_context context,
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

static void clear_total(tw_wrapper *w, const tw_part *p)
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
    stage.value = tw_total_identity(m, p->reduction, total->type);
    stage.target = total;
    stage.subscripts = subscripts;
    tw_tiled_add(w->tiled, 0, tw_maker_statement(m, stage));
}

bool tw_wrapper_is_masked(const tw_wrapper *w, int loop)
{
    const tw_cluster *cluster = w->tiled->cluster;
    bool masks = w->tiled->choice->on_chip && w->tiled->choice->blocks[w->axes[loop]] > 1;
    for (int k = 0; k < cluster->count; k++)
        masks &= !tw_wrapper_target_index(w, &cluster->consumers[k], loop);
    return masks;
}

/* The values that the counter of a dealt loop may have, if the part sums over it; or else one. */
static bool find_passes(const tw_wrapper *w, const tw_part *p, int loop, tw_span *passes)
{
    int64_t block = w->tiled->choice->blocks[w->axes[loop]];
    tw_span span = {0, 1};
    if (!tw_wrapper_target_index(w, p->consumer, loop) &&
        !tw_span_of_index(tw_wrapper_part_index(w, p, loop), &span))
        return false;
    /* A triangle has the blocks of its rows, which reach one position further if it is strict. */
    span.extent += loop > 0 && block > 1 && !tw_wrapper_is_masked(w, loop);
    *passes = (tw_span){block == 1 ? span.first : 0, (span.extent + block - 1) / block};
    return true;
}

static const tw_expr *number_pass(const tw_wrapper *w, const tw_part *p)
{
    tw_affine number = {0};
    for (int64_t loop = w->dealt, stride = 1; p->by_pass && loop-- > 0;) {
        tw_span passes = {0};
        if (tw_wrapper_target_index(w, p->consumer, (int)loop) ||
            !find_passes(w, p, (int)loop, &passes))
            continue;
        tw_affine_add(&number, &(tw_affine){-passes.first, 1, {{&w->open[loop].counter->index, 1}}},
                      stride);
        stride *= passes.extent;
    }
    return tw_maker_affine(w->maker, &number);
}

/* Independent passes add to elements of their own, so the result is the same on any threads. */
bool tw_total_make(tw_wrapper *w, tw_part *p)
{
    const tw_stage *stage = p->consumer->statement->stage;
    int64_t extents[TW_MAX_RANK] = {1};
    tw_span span;
    for (int loop = 0; loop < w->dealt; loop++) {
        p->by_pass |= !tw_wrapper_target_index(w, p->consumer, loop);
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

const tw_expr *tw_total_read(tw_maker *m, const tw_part *p, tw_context context)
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

void tw_total_add(tw_wrapper *w, const tw_part *p, tw_stage stage, tw_context context)
{
    tw_maker *m = w->maker;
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
