/* Chooses the layers that a stencil stores, and how they lie in memory. Work is counted in
 * operations on one element. */
#include <math.h>

#include "base/numbers.h"
#include "codegen/fusion/choice.h"
#include "codegen/fusion/multiples.h"
#include "codegen/fusion/stencil.h"

enum {
    LEAST_SAVING = 24, /* for each point, to be worth more kernels */
    HEAVY_WORK = 64,   /* a kernel of so much is held back by arithmetic alone */
    MAX_SWEEPS = 8
};

static const double least_ratio = 1.25;
static const double most_padding = 1.1;

static double point_work(tw_stencil *s)
{
    tw_stencil_slice(s, !s->is_plain);
    return tw_stencil_weigh(s);
}

/* Starts with every stage stored, and changes one at a time while that saves work. */
static double choose_stages(tw_stencil *s, bool copies_ghosts)
{
    for (int n = 0; n < s->count; n++)
        s->layers[n].is_stored =
            s->layers[n].stage || (copies_ghosts && tw_layer_has_ghosts(&s->layers[n]));
    double best = point_work(s), before = INFINITY;
    for (int sweep = 0; sweep < MAX_SWEEPS && best < before; sweep++) {
        before = best;
        for (int n = s->count - 2; n >= 0; n--) {
            if (!s->layers[n].stage)
                continue;
            s->layers[n].is_stored ^= true;
            double work = point_work(s);
            s->layers[n].is_stored ^= !(work < best);
            best = fmin(best, work);
        }
    }
    return best;
}

/* Kernels that read one site at a time can apply the boundary rules themselves. */
static void refine_stages(tw_stencil *s)
{
    s->is_plain = false;
    double direct = choose_stages(s, false);
    if (direct < choose_stages(s, true))
        choose_stages(s, false);
}

/* One kernel keeps temporaries in tiles by itself, if they read only plain tensors and pick
 * nothing: see codegen/anatomy.h. */
static bool needs_kernels(const tw_stencil *s)
{
    bool is_staged[TW_MAX_LAYERS], needs = false;
    for (int n = 0; n < s->count - 1; n++) {
        const tw_layer *layer = &s->layers[n];
        is_staged[n] = layer->picks != 0;
        for (int k = 0; k < layer->link_count; k++)
            is_staged[n] |= is_staged[layer->links[k].layer];
        needs |= layer->is_stored && is_staged[n];
        is_staged[n] |= layer->is_stored;
    }
    return needs;
}

/* How far apart the target's elements lie along an index. */
static double index_stride(const tw_stencil *s, int k, const tw_view *views)
{
    const tw_tensor *target = s->stage->target;
    double stride = 0, dense = 1;
    for (int axis = target->rank - 1; axis >= 0; axis--) {
        tw_affine form;
        tw_affine_match(s->stage->subscripts[axis], &form);
        double own = views && target->role == TW_ROLE_ARGUMENT
                         ? (double)views[target->id].strides[axis]
                         : dense;
        stride += own * (double)tw_affine_coefficient(&form, s->stage->indices[k]);
        dense *= (double)target->extents[axis];
    }
    return fabs(stride);
}

/* Tiles lie as the target does, but with components and other short axes first; or last but for
 * the rows, if those are joined. */
static void order_axes(const tw_stencil *s, tw_layer *layer, const tw_view *views)
{
    double keys[TW_MAX_STENCIL_RANK], least = INFINITY;
    for (int k = 0; k < layer->rank; k++) {
        int index = layer->axes[k].follows ? __builtin_ctz(layer->axes[k].follows) : TW_NONE;
        keys[k] = index == TW_NONE || s->extents[index] < TW_SHORT_AXIS
                      ? INFINITY
                      : index_stride(s, index, views);
        least = fmin(least, keys[k]);
    }
    for (int k = 0; k < layer->rank; k++) {
        keys[k] = layer->joins_rows && isinf(keys[k]) ? nextafter(least, INFINITY) : keys[k];
        int at = k;
        for (; at > 0 && keys[layer->order[at - 1]] < keys[k]; at--)
            layer->order[at] = layer->order[at - 1];
        layer->order[at] = k;
    }
}

/* Whether it has components, and rows without a halo that leave many lanes idle. */
static bool has_ragged_rows(const tw_stencil *s, const tw_layer *layer)
{
    const tw_reach *first = &layer->axes[layer->order[0]];
    const tw_reach *row = &layer->axes[layer->order[layer->rank - 1]];
    int64_t length = tw_stencil_length(s, row);
    return layer->read && first != row && row->follows &&
           tw_stencil_length(s, first) < TW_SHORT_AXIS &&
           length == s->blocks[__builtin_ctz(row->follows)] &&
           (double)tw_round_up(length, s->lanes) > most_padding * (double)length;
}

/* If a heavy layer and all that it reads join their rows, its kernel takes those of all the
 * components as one. */
static void join_rows(tw_stencil *s, const tw_view *views)
{
    for (int n = 0; n < s->count; n++) {
        tw_layer *layer = &s->layers[n];
        bool joins = layer->kernel_work >= HEAVY_WORK && !layer->components &&
                     has_ragged_rows(s, layer) && !s->is_plain;
        for (int k = 0; joins && k < layer->link_count; k++) {
            const tw_layer *read = &s->layers[layer->links[k].layer];
            joins = read->is_stored && read->rank == layer->rank && has_ragged_rows(s, read);
        }
        layer->joins_rows |= joins;
        for (int k = 0; joins && k < layer->link_count; k++)
            s->layers[layer->links[k].layer].joins_rows = true;
    }
    for (int n = 0; n < s->count; n++)
        order_axes(s, &s->layers[n], views);
}

/* A shared temporary must round as it does in the other statement. */
static void choose_multiples(tw_stencil *s, bool is_drawn)
{
    for (tw_layer *layer = s->layers; layer < s->layers + s->count; layer++)
        layer->adds_multiples = layer->stage && !layer->is_shared &&
                                (is_drawn || tw_multiples_pay(layer->stage->value));
}

static bool draw(tw_stencil *s, const tw_fusion_options *options)
{
    uint64_t state = options->seed + (uint64_t)s->stage->id;
    for (int n = 0; n < s->count; n++)
        s->layers[n].is_stored = n == s->count - 1 || tw_random_below(&state, 3);
    for (int k = 0; k < s->stage->index_count; k++)
        if (!(s->whole >> k & 1))
            s->blocks[k] = tw_divide_up(s->extents[k], 1 + tw_random_below(&state, 3));
    s->is_plain = tw_target_is_gpu(options->target);
    bool is_tiled = tw_random_below(&state, 4);
    tw_stencil_slice(s, tw_random_below(&state, 2) && !s->is_plain);
    tw_stencil_weigh(s);
    for (int n = 0; n < s->count; n++) {
        s->layers[n].joins_rows = !tw_random_below(&state, 4);
        order_axes(s, &s->layers[n], options->views);
    }
    if (tw_random_below(&state, 2))
        choose_multiples(s, true);
    return is_tiled;
}

bool tw_stencil_choose(tw_stencil *s, const tw_fusion_options *options)
{
    for (int n = 0; n < s->count; n++)
        order_axes(s, &s->layers[n], options->views);
    if (tw_fusion_draws(options))
        return draw(s, options);
    s->layers[s->count - 1].is_stored = true;
    s->is_plain = true;
    double inlined = point_work(s), stored = choose_stages(s, true);
    s->saving = inlined / stored;
    if (!(s->saving >= least_ratio && inlined - stored >= LEAST_SAVING && needs_kernels(s)))
        return false;
    if (!tw_target_is_gpu(options->target))
        refine_stages(s);
    tw_stencil_cut(s, options);
    join_rows(s, options->views);
    if (options->target->has_adders)
        choose_multiples(s, false);
    return true;
}
