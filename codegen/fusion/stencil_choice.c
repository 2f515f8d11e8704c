/* Chooses the layers that a stencil stores, and then its tiles. Work is counted in operations on
 * one element. */
#include <math.h>

#include "base/numbers.h"
#include "codegen/fusion/choice.h"
#include "codegen/fusion/stencil.h"

enum {
    STORE_WORK = 12,       /* to write an element, and to bring it back from the second cache */
    GHOST_WORK = 36,       /* likewise, for one that is copied from main memory */
    LOAD_WORK = 1,         /* for each further read of it */
    LEAST_SAVING = 24,     /* for each point, to be worth more kernels */
    CALL_WORK = 4000,      /* of starting a kernel */
    LAUNCH_WORK = 1 << 26, /* likewise on a GPU */
    ROW_ELEMENTS = 8,      /* starting a row takes as long as so many */
    MAX_PLACES = 512,      /* at which one kernel evaluates layers */
    TILES_A_THREAD = 3,    /* for the runtime to deal them out */
    SHORT_AXIS = 7,
    MAX_SWEEPS = 8
};

static const double least_ratio = 1.25;

/* The slowdown for each doubling of a tile past the second cache, and past its share of the last.
 */
static const double spills[] = {0.05, 0.15};

/* The distinct elements that one kernel needs for a point, told apart by their subscripts at a
 * point that has nothing special about it. */
typedef struct {
    const tw_stencil *stencil;
    int count;
    uint64_t places[MAX_PLACES];
    double work;
} expansion;

static uint64_t scramble(uint64_t value)
{
    return tw_random_next(&value);
}

static TW_OWN_FRAME uint64_t subscript_at(const tw_layer *reader, const tw_expr *subscript,
                                          const uint64_t *point)
{
    tw_affine form;
    tw_affine_match(subscript, &form);
    uint64_t value = (uint64_t)form.constant;
    for (int t = 0; t < form.count; t++) {
        uint64_t at = scramble((uint64_t)form.terms[t].index->id);
        for (int k = 0; k < reader->rank; k++)
            at = reader->stage->indices[k] == form.terms[t].index ? point[k] : at;
        value += (uint64_t)form.terms[t].coefficient * at;
    }
    return value;
}

static void expand(expansion *e, const tw_layer *layer, const uint64_t *point, double times)
{
    e->work += times * layer->work;
    for (const tw_link *link = layer->links; link < layer->links + layer->link_count; link++) {
        const tw_layer *read = &e->stencil->layers[link->layer];
        uint64_t there[TW_MAX_STENCIL_RANK] = {0}, place = (uint64_t)link->layer;
        for (int k = 0; k < read->rank; k++) {
            there[k] = subscript_at(layer, link->read->args[k], point);
            place = scramble(place) + there[k];
        }
        int known = 0;
        while (known < e->count && e->places[known] != place)
            known++;
        if (known == MAX_PLACES) {
            e->work = INFINITY;
            return;
        }
        if (known < e->count)
            continue;
        e->places[e->count++] = place;
        if (read->is_stored || !read->stage)
            e->work += times * link->times * LOAD_WORK;
        else
            expand(e, read, there, times * link->times);
    }
}

/* For one element of a stored layer, with everything that is inlined in it. */
static double kernel_work(const tw_stencil *s, const tw_layer *layer)
{
    expansion e;
    e.stencil = s;
    e.count = 0;
    e.work = layer->stage ? STORE_WORK : GHOST_WORK;
    uint64_t point[TW_MAX_STENCIL_RANK] = {0};
    for (int k = 0; k < layer->rank; k++)
        point[k] = scramble(~(uint64_t)k);
    expand(&e, layer, point, 1);
    return e.work;
}

static double tile_elements(const tw_stencil *s, const tw_layer *layer)
{
    double elements = 1;
    for (int k = 0; k < layer->rank; k++)
        elements *= (double)tw_stencil_length(s, &layer->axes[k]);
    return elements;
}

static bool has_ghosts(const tw_layer *layer)
{
    for (int k = 0; !layer->stage && k < layer->rank; k++)
        if (layer->axes[k].least < 0 || layer->axes[k].most >= layer->read->tensor->extents[k])
            return true;
    return false;
}

/* For each point, without halos: so which layers are stored does not depend on the grid. */
static double point_work(const tw_stencil *s)
{
    const tw_layer *last = &s->layers[s->count - 1];
    double work = 0;
    for (const tw_layer *layer = s->layers; layer <= last; layer++) {
        double share = 1 / tile_elements(s, last);
        for (int k = 0; k < layer->rank; k++) {
            const tw_reach *axis = &layer->axes[k];
            share *= (double)(axis->follows ? s->extents[__builtin_ctz(axis->follows)]
                                            : tw_stencil_length(s, axis));
        }
        if (layer->is_stored)
            work += share * kernel_work(s, layer);
        else if (has_ghosts(layer)) /* it comes from main memory all the same */
            work += share * (GHOST_WORK - STORE_WORK);
    }
    return work;
}

/* Starts with everything stored, and changes one layer at a time while that saves work. */
static double choose_layers(tw_stencil *s)
{
    for (int n = 0; n < s->count; n++)
        s->layers[n].is_stored = s->layers[n].stage || has_ghosts(&s->layers[n]);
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

typedef struct {
    tw_stencil *stencil;
    const tw_fusion_options *options;
    double works[TW_MAX_LAYERS];
    int last_readers[TW_MAX_LAYERS]; /* the stored layer after which each one's memory is free */
    double caches[2];
    double room; /* in bytes, for the layers of one tile */
} pricing;

static double tile_price(const pricing *p)
{
    const tw_stencil *s = p->stencil;
    bool is_gpu = tw_target_is_gpu(p->options->target);
    double work = 0, bytes = 0, held = 0, freed[TW_MAX_LAYERS] = {0}, tiles = 1,
           threads = p->options->threads;
    for (int n = 0; n < s->count; n++) {
        const tw_layer *layer = &s->layers[n];
        if (!layer->is_stored)
            continue;
        int64_t row = tw_stencil_length(s, &layer->axes[layer->order[layer->rank - 1]]);
        double padded = tile_elements(s, layer) / (double)row *
                        (double)(tw_round_up(row, s->lanes) + ROW_ELEMENTS);
        work += padded * p->works[n] + (is_gpu ? LAUNCH_WORK : CALL_WORK);
        double own = layer->read ? padded * tw_types[layer->read->type].size : 0;
        freed[p->last_readers[n]] += own;
        bytes = fmax(bytes, held + own);
        held += own - freed[n];
    }
    for (int k = 0; k < s->stage->index_count; k++) {
        tiles *= (double)tw_divide_up(s->extents[k], s->blocks[k]);
        work *= s->extents[k] % s->blocks[k] ? 1.01 : 1; /* a last tile has a kernel of its own */
    }
    double slowdown = 1, excess = fmax(bytes / p->room, 1);
    for (int level = 0; level < (is_gpu ? 1 : 2); level++)
        slowdown += spills[level] * log2(fmax(bytes / p->caches[level], 1));
    /* With few tiles, threads share each kernel and pass its rows between their caches. */
    double rounds =
        tiles < TILES_A_THREAD * threads ? tiles / cbrt(threads) : ceil(tiles / threads);
    return rounds * work * slowdown * pow(excess, 8);
}

/* Rows are cut at whole cache lines. */
static int64_t fit_block(const tw_stencil *s, int k, int64_t wanted)
{
    const tw_layer *last = &s->layers[s->count - 1];
    return tw_min(tw_round_up(wanted, k == last->order[last->rank - 1] ? s->lanes : 1),
                  s->extents[k]);
}

static int64_t more_tiles(const tw_stencil *s, int k, int64_t tiles)
{
    return s->whole >> k & 1 ? INT64_MAX : tiles + 1 + tiles / 16;
}

/* Tries about equal tiles along two indices, which may be the same. */
static double improve_blocks(const pricing *p, int j, int k, double best)
{
    tw_stencil *s = p->stencil;
    int64_t chosen[] = {s->blocks[j], s->blocks[k]};
    for (int64_t m = 1; m <= (j == k ? 1 : s->extents[j]); m = more_tiles(s, j, m)) {
        for (int64_t n = 1; n <= s->extents[k]; n = more_tiles(s, k, n)) {
            s->blocks[j] = fit_block(s, j, tw_divide_up(s->extents[j], m));
            s->blocks[k] = fit_block(s, k, tw_divide_up(s->extents[k], n));
            double price = tile_price(p);
            if (price < best) {
                best = price;
                chosen[0] = s->blocks[j];
                chosen[1] = s->blocks[k];
            }
        }
    }
    s->blocks[j] = chosen[0];
    s->blocks[k] = chosen[1];
    return best;
}

/* All the tiles in hand take no more than the output does, or else than their share of the caches.
 */
static void choose_blocks(tw_stencil *s, const tw_fusion_options *options)
{
    pricing p = {s, .options = options};
    for (int n = s->count - 1; n >= 0; n--) {
        const tw_layer *layer = &s->layers[n];
        p.works[n] = layer->is_stored ? kernel_work(s, layer) : 0;
        for (int k = 0; k < layer->link_count; k++) {
            int *last = &p.last_readers[layer->links[k].layer];
            *last = (int)tw_max(*last, layer->is_stored ? n : p.last_readers[n]);
        }
    }
    p.caches[0] = p.caches[1] = tw_fusion_large_bytes(options->target);
    if (!tw_target_is_gpu(options->target))
        p.caches[1] =
            fmax(p.caches[0], (double)options->target->cache_bytes[2] / 2 / options->threads);
    double output =
        tile_elements(s, &s->layers[s->count - 1]) * tw_types[s->stage->value->type].size;
    p.room = fmax(s->reads_target ? 0 : output / options->threads, p.caches[1]);
    p.room = fmax(fmin(p.room, tw_fusion_budget(options) / 2 / options->threads), 1);
    double best = tile_price(&p), before = INFINITY;
    for (int sweep = 0; sweep < MAX_SWEEPS && best < 0.99 * before; sweep++) {
        before = best;
        for (int k = 0; k < s->stage->index_count; k++)
            for (int j = 0; j <= k; j++)
                best = improve_blocks(&p, j, k, best);
    }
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

/* Tiles lie as the target does, but with components and other short axes first. */
static void order_axes(const tw_stencil *s, tw_layer *layer, const tw_view *views)
{
    double keys[TW_MAX_STENCIL_RANK];
    for (int k = 0; k < layer->rank; k++) {
        int index = layer->axes[k].follows ? __builtin_ctz(layer->axes[k].follows) : TW_NONE;
        keys[k] = index == TW_NONE || s->extents[index] < SHORT_AXIS
                      ? INFINITY
                      : index_stride(s, index, views);
        int at = k;
        for (; at > 0 && keys[layer->order[at - 1]] < keys[k]; at--)
            layer->order[at] = layer->order[at - 1];
        layer->order[at] = k;
    }
}

static bool draw(tw_stencil *s, uint64_t state)
{
    state += (uint64_t)s->stage->id;
    for (int n = 0; n < s->count; n++)
        s->layers[n].is_stored = n == s->count - 1 || tw_random_below(&state, 3);
    for (int k = 0; k < s->stage->index_count; k++)
        if (!(s->whole >> k & 1))
            s->blocks[k] = tw_divide_up(s->extents[k], 1 + tw_random_below(&state, 3));
    return tw_random_below(&state, 4);
}

bool tw_stencil_choose(tw_stencil *s, const tw_fusion_options *options)
{
    for (int n = 0; n < s->count; n++)
        order_axes(s, &s->layers[n], options->views);
    if (tw_fusion_draws(options))
        return draw(s, options->seed);
    s->layers[s->count - 1].is_stored = true;
    double inlined = point_work(s), stored = choose_layers(s);
    s->saving = inlined / stored;
    if (!(s->saving >= least_ratio && inlined - stored >= LEAST_SAVING && needs_kernels(s)))
        return false;
    choose_blocks(s, options);
    return true;
}
