/* An index that every large operand has can be cut without repeating work or traffic, and the
 * intermediates that the planner makes for each batch shrink with it. */
#include "codegen/fusion/batches.h"

#include <math.h>
#include <stdlib.h>

#include "base/numbers.h"
#include "codegen/fusion/chip_price.h"
#include "codegen/fusion/choice.h"
#include "codegen/graph.h"
#include "codegen/plan/path.h"

enum {
    MAX_OPERANDS = 64,
    MAX_NESTING = 64,
    CACHE_SHARE = 8,       /* a batch of the largest operand takes this part of the second cache */
    LEAST_BATCHES = 16,    /* with fewer, the intermediates are in cache as it is */
    CHIP_BYTES = 16 << 10, /* of a block's batch, so that several blocks share a multiprocessor */
    LEAST_RUN_BYTES = 512  /* of adjacent elements in a batch */
};

typedef struct {
    int rank;
    const tw_index *indices[TW_MAX_RANK]; /* NULL for a subscript that is not a plain index */
    double strides[TW_MAX_RANK];          /* in bytes */
    double bytes;
} operand;

typedef struct {
    tw_maker maker; /* only binds indices */
    const tw_survey *survey;
    const tw_view *views;
    operand *operands; /* the first is the output */
    int count, summed_count, nesting;
    tw_context context;
    bool is_unknown;
} network;

static const tw_expr *meaning(const network *n, const tw_expr *subscript)
{
    const tw_expr *value =
        subscript->op == TW_OP_INDEX ? tw_context_find(n->context, subscript->index) : NULL;
    return value ? value : subscript;
}

/* `tensor` is NULL for a temporary that the planner stores. */
static void add_operand(network *n, const tw_tensor *tensor, tw_type type,
                        const tw_expr *const *subscripts, int rank)
{
    n->is_unknown |= n->count == MAX_OPERANDS;
    if (n->is_unknown || (rank == 0 && n->count > 0))
        return;
    operand o = {rank, .bytes = tw_types[type].size};
    for (int k = rank; k-- > 0;) {
        const tw_expr *at = meaning(n, subscripts[k]);
        bool has_view = tensor && tensor->role == TW_ROLE_ARGUMENT && n->views;
        o.indices[k] = at->op == TW_OP_INDEX ? at->index : NULL;
        o.strides[k] = has_view
                           ? fabs((double)n->views[tensor->id].strides[k]) * tw_types[type].size
                           : o.bytes;
        if (o.indices[k])
            o.bytes *= tw_span_volume(&o.indices[k], 1);
        else
            n->is_unknown |= at->op != TW_OP_CONSTANT;
    }
    TW_PUSH(n->maker.arena, n->operands, n->count, o);
}

/* Finds the most elements of a tensor in a formula; infinitely many if it has a long sum. */
static bool find_largest(void *context, const tw_expr *expr)
{
    double *largest = context;
    if (expr->op == TW_OP_REDUCE &&
        tw_span_volume(expr->indices, expr->index_count) > TW_UNROLLED_TERMS)
        *largest = INFINITY;
    double elements = 1;
    for (int k = 0; (expr->op == TW_OP_READ || expr->op == TW_OP_TEMPORARY) && k < expr->count; k++)
        elements *= expr->args[k]->op == TW_OP_INDEX      ? tw_span_volume(&expr->args[k]->index, 1)
                    : expr->args[k]->op == TW_OP_CONSTANT ? 1
                                                          : INFINITY;
    *largest = fmax(*largest, elements);
    return true;
}

/* A formula of pairs, such as x[j,c] - x[i,c], is never stored, however often it is read. */
static bool is_of_pairs(const tw_stage *stage)
{
    double largest = 1;
    tw_visit_expr(stage->value, find_largest, &largest);
    return tw_span_volume(stage->indices, stage->index_count) >= 2 * largest;
}

static bool gather(void *context, const tw_expr *expr)
{
    network *n = context;
    n->summed_count += expr->op == TW_OP_REDUCE ? expr->index_count : 0;
    if (expr->op != TW_OP_READ && expr->op != TW_OP_TEMPORARY)
        return !n->is_unknown;
    const tw_facts *facts = expr->op == TW_OP_TEMPORARY ? tw_survey_find(n->survey, expr) : NULL;
    n->is_unknown |= facts && facts->reads > 1 && !facts->kept && is_of_pairs(expr->stage);
    if (!facts || facts->reads > 1 || facts->kept || n->nesting == MAX_NESTING) {
        add_operand(n, facts ? NULL : expr->tensor, expr->type, expr->args, expr->count);
        return false;
    }
    tw_context outside = n->context, inside = {0};
    for (int k = 0; k < expr->count; k++)
        tw_context_bind(&n->maker, &inside, expr->stage->indices[k], meaning(n, expr->args[k]));
    n->context = inside;
    n->nesting++;
    tw_visit_expr(expr->stage->value, gather, n);
    n->nesting--;
    n->context = outside;
    return false;
}

/* The most that a step would store, were the operands multiplied in the planner's order. */
static double intermediate_bytes(const network *n, tw_type type)
{
    const tw_index *indices[TW_MAX_AXES];
    int64_t extents[TW_MAX_AXES] = {0};
    tw_axes sets[MAX_OPERANDS] = {0}, all = 0;
    for (int o = 0, count = 0; o < n->count; o++) {
        for (int k = 0; k < n->operands[o].rank; k++) {
            const tw_index *index = n->operands[o].indices[k];
            int axis = 0;
            while (axis < count && indices[axis] != index)
                axis++;
            if (!index || axis == TW_MAX_AXES)
                continue;
            count += axis == count;
            indices[axis] = index;
            extents[axis] = (int64_t)tw_span_volume(&index, 1);
            all |= sets[o] |= TW_AXIS(axis);
        }
    }
    tw_network product = {extents, n->count - 1, sets + 1, all & ~sets[0], type, 0};
    tw_path path = tw_path_find(n->maker.arena, &product);
    return tw_path_weigh(&product, &path, extents, 0).bytes;
}

/* The least stride of an index in the operands of more than `bytes`; 0 if one of them lacks it. */
static double common_stride(const network *n, const tw_index *index, double bytes)
{
    double least = INFINITY;
    for (const operand *o = n->operands; o < n->operands + n->count; o++) {
        double stride = 0;
        for (int k = 0; k < o->rank; k++)
            stride += o->indices[k] == index ? o->strides[k] : 0;
        least = o->bytes > bytes ? fmin(least, stride) : least;
    }
    return least;
}

/* About `wanted`, but without a remainder if that is near. */
static int64_t even_block(int64_t extent, int64_t wanted)
{
    for (int64_t block = wanted; 2 * block > wanted; block--)
        if (extent % block == 0)
            return block;
    return wanted;
}

/* Of the indices that have no loop yet, the one whose steps through memory are the longest. */
static const tw_index *next_index(const network *n, const tw_cluster *cluster, double batch_bytes,
                                  double *stride)
{
    const tw_consumer *consumer = &cluster->consumers[0];
    const tw_stage *stage = consumer->statement->stage;
    const tw_expr *sum = consumer->reduction_count == 1 ? consumer->reductions[0] : NULL;
    const tw_index *best = NULL;
    *stride = 0;
    for (int k = 0; k < stage->index_count + (sum ? sum->index_count : 0); k++) {
        const tw_index *index =
            k < stage->index_count ? stage->indices[k] : sum->indices[k - stage->index_count];
        bool is_free = tw_span_volume(&index, 1) > 1;
        for (int axis = 0; axis < cluster->axis_count; axis++)
            is_free &= cluster->names[axis] != index->name;
        double own = is_free ? common_stride(n, index, batch_bytes) : 0;
        best = own > *stride ? index : best;
        *stride = fmax(own, *stride);
    }
    return best;
}

static double batch_bytes(const tw_fusion_options *options)
{
    double capped = options->pressure ? fmax(tw_fusion_budget(options) / 4, 4096) : INFINITY;
    if (tw_target_is_gpu(options->target)) /* batches that fit its cache are too short for it */
        return fmax(capped, (double)options->target->gpu.cache_bytes / CACHE_SHARE);
    return fmin(capped, (double)options->target->cache_bytes[1] / CACHE_SHARE);
}

/* Adds loops until a batch of the largest operand has about `wanted` bytes, and returns its bytes.
 */
static double add_loops(const network *n, tw_cluster *cluster, tw_choice *choice, double bytes,
                        double wanted)
{
    *choice = (tw_choice){.is_batch = true};
    for (cluster->axis_count = 0; bytes > 1.5 * wanted && cluster->axis_count < TW_MAX_LOOPS;) {
        double stride;
        const tw_index *index = next_index(n, cluster, wanted, &stride);
        if (!index)
            break;
        double extent = tw_span_volume(&index, 1);
        double block = fmax(floor(extent * wanted / bytes), ceil(LEAST_RUN_BYTES / stride));
        if (block >= extent)
            break;
        choice->blocks[cluster->axis_count] = even_block((int64_t)extent, (int64_t)block);
        bytes *= (double)choice->blocks[cluster->axis_count] / extent;
        cluster->extents[cluster->axis_count] = (int64_t)extent;
        cluster->names[cluster->axis_count++] = index->name;
    }
    return bytes;
}

static bool is_summed(const tw_stage *stage, const char *name)
{
    for (int k = 0; k < stage->index_count; k++)
        if (stage->indices[k]->name == name)
            return false;
    return true;
}

/* `bytes` are those of the largest operand. A step needs its input and its output at once. */
static bool fit_on_chip(const network *n, tw_cluster *cluster, const tw_fusion_options *options,
                        double bytes, tw_choice *choice)
{
    const tw_stage *stage = cluster->consumers[0].statement->stage;
    const tw_gpu *gpu = &options->target->gpu;
    double between = intermediate_bytes(n, stage->value->type), totals = n->operands[0].bytes;
    if (between < (double)gpu->cache_bytes / CACHE_SHARE)
        return false;
    double passes =
        bytes / add_loops(n, cluster, choice, bytes, CHIP_BYTES * fmin(bytes / between, 1));
    bool has_totals = false;
    for (int axis = 0; axis < cluster->axis_count; axis++) {
        if (!is_summed(stage, cluster->names[axis]))
            continue;
        has_totals = true;
        totals *= (double)cluster->extents[axis] / (double)choice->blocks[axis];
    }
    choice->on_chip = cluster->axis_count;
    return passes >= 2 * gpu->multiprocessors && 2 * between / passes <= tw_chip_room(gpu) &&
           !(has_totals && totals > fmin(between / CACHE_SHARE, tw_fusion_budget(options)));
}

bool tw_batches_choose(tw_arena *arena, tw_cluster *cluster, const tw_fusion_options *options,
                       tw_choice *choice)
{
    const tw_stage *stage = cluster->consumers[0].statement->stage;

    network n = {.maker.arena = arena, .survey = cluster->survey, .views = options->views};
    add_operand(&n, stage->target, stage->target->type, stage->subscripts, stage->target->rank);
    tw_visit_expr(stage->value, gather, &n);
    double bytes = 0, wanted = batch_bytes(options);
    for (int o = 0; o < n.count; o++)
        bytes = fmax(bytes, n.operands[o].bytes);
    double least = (options->pressure ? 2 : LEAST_BATCHES) * wanted;
    if (n.is_unknown || n.count < 4 || n.summed_count < 2)
        return false;
    if (tw_fusion_has_chip(options) && !options->seed &&
        fit_on_chip(&n, cluster, options, bytes, choice))
        return true;
    if (bytes < least || intermediate_bytes(&n, stage->value->type) < least)
        return false;
    double left = add_loops(&n, cluster, choice, bytes, wanted);
    choice->is_parallel = options->threads > 1;
    if (cluster->axis_count > 0 && cluster->extents[0] < choice->blocks[0] * options->threads) {
        wanted *= options->threads; /* there are too few passes, so threads share each batch */
        left = add_loops(&n, cluster, choice, bytes, wanted);
    }
    /* If the first index is summed, each of its passes would keep a copy of the output. */
    if (cluster->axis_count > 0 && is_summed(stage, cluster->names[0]))
        choice->is_parallel &=
            n.operands[0].bytes * (double)cluster->extents[0] <= least * (double)choice->blocks[0];
    return cluster->axis_count > 0 && (options->pressure || left <= CACHE_SHARE * wanted);
}
