/* Chooses a stencil's tiles. Work is counted in operations on one element. */
#include <math.h>
#include <string.h>

#include "base/numbers.h"
#include "codegen/fusion/choice.h"
#include "codegen/fusion/stencil.h"

enum {
    CALL_WORK = 4000,      /* of starting a kernel */
    LAUNCH_WORK = 1 << 26, /* likewise on a GPU */
    ROW_ELEMENTS = 8,      /* starting a row takes as long as so many */
    TILES_A_THREAD = 3,    /* for the runtime to deal out those of long kernels */
    MAX_SWEEPS = 8
};

/* The slowdown for each doubling of a tile past the second cache, and past its share of the last;
 * and of its slices past half the second cache. */
static const double spills[] = {0.05, 0.15}, slice_spill = 0.1;

typedef struct {
    tw_stencil *stencil;
    const tw_fusion_options *options;
    bool is_gpu;
    int last_readers[TW_MAX_LAYERS]; /* the stored layer after which each one's memory is free */
    double caches[2];
    double room; /* in bytes, for the layers of one tile */
} pricing;

typedef struct {
    double work;
    double bytes[2]; /* the most that are live at once: of whole layers, and of slices */
    double whole;    /* the part of the stored layers that are kept whole */
} load;

static load weigh_tile(const pricing *p)
{
    const tw_stencil *s = p->stencil;
    load tile = {0};
    double held[2] = {0}, freed[TW_MAX_LAYERS][2], stored = 0;
    memset(freed, 0, sizeof *freed * (size_t)s->count);
    for (int n = 0; n < s->count; n++) {
        const tw_layer *layer = &s->layers[n];
        if (!layer->is_stored)
            continue;
        int64_t row = tw_stencil_length(s, &layer->axes[layer->order[layer->rank - 1]]);
        double padded = tw_stencil_elements(s, layer) / (double)row *
                        (double)(tw_round_up(row, s->lanes) + ROW_ELEMENTS);
        double calls = layer->sliced == TW_NONE
                           ? 1
                           : (double)tw_stencil_length(s, &layer->axes[layer->sliced]);
        tile.work += padded * layer->kernel_work + calls * (p->is_gpu ? LAUNCH_WORK : CALL_WORK);
        bool is_thin = layer->leader != n;
        double own = layer->read ? padded * tw_types[layer->read->type].size : 0;
        own /= is_thin ? calls : 1;
        freed[p->last_readers[n]][is_thin] += own;
        held[is_thin] += own;
        for (int kind = 0; kind < 2; kind++) {
            tile.bytes[kind] = fmax(tile.bytes[kind], held[kind]);
            held[kind] -= freed[n][kind];
        }
        stored += layer->read != NULL;
        tile.whole += layer->read && !is_thin;
    }
    tile.whole /= fmax(stored, 1);
    return tile;
}

static double tile_price(const pricing *p)
{
    const tw_stencil *s = p->stencil;
    load tile = weigh_tile(p);
    double bytes = tile.bytes[0] + tile.bytes[1], tiles = 1, threads = p->options->threads;
    for (int k = 0; k < s->stage->index_count; k++) {
        tiles *= (double)tw_divide_up(s->extents[k], s->blocks[k]);
        tile.work *= s->extents[k] % s->blocks[k] ? 1.01 : 1; /* a last tile has its own kernel */
    }
    double slowdown = 1 + tile.whole * spills[0] * log2(fmax(bytes / p->caches[0], 1)) +
                      slice_spill * log2(fmax(2 * tile.bytes[1] / p->caches[0], 1));
    if (!p->is_gpu)
        slowdown += spills[1] * log2(fmax(bytes / p->caches[1], 1));
    /* With few tiles, threads share each long kernel and pass its rows between their caches. */
    bool are_shared = !tile.bytes[1] && tiles < TILES_A_THREAD * threads;
    double rounds = are_shared ? tiles / cbrt(threads) : ceil(tiles / threads);
    return rounds * tile.work * slowdown * pow(fmax(bytes / p->room, 1), 8);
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

/* A whole layer is needed until the end of the last loop that reads it. */
static void find_last_readers(pricing *p)
{
    const tw_stencil *s = p->stencil;
    memset(p->last_readers, 0, sizeof p->last_readers);
    for (int n = s->count - 1; n >= 0; n--) {
        const tw_layer *layer = &s->layers[n];
        for (const tw_link *link = layer->links; link < layer->links + layer->link_count; link++) {
            int reader = layer->is_stored ? n : p->last_readers[n];
            if (s->layers[link->layer].leader == link->layer)
                reader = s->layers[reader].leader;
            p->last_readers[link->layer] = (int)tw_max(p->last_readers[link->layer], reader);
        }
    }
}

static void start_whole(tw_stencil *s, bool slices)
{
    memcpy(s->blocks, s->extents, sizeof s->blocks);
    tw_stencil_slice(s, slices);
    tw_stencil_weigh(s);
}

static double search_blocks(pricing *p, bool slices)
{
    start_whole(p->stencil, slices);
    find_last_readers(p);
    double best = tile_price(p), before = INFINITY;
    for (int sweep = 0; sweep < MAX_SWEEPS && best < 0.99 * before; sweep++) {
        before = best;
        for (int k = 0; k < p->stencil->stage->index_count; k++)
            for (int j = 0; j <= k; j++)
                best = improve_blocks(p, j, k, best);
    }
    return best;
}

/* All the tiles in hand take no more than the output does, or else than their share of the caches.
 */
void tw_stencil_cut(tw_stencil *s, const tw_fusion_options *options)
{
    pricing p = {s, .options = options, .is_gpu = tw_target_is_gpu(options->target)};
    p.caches[0] = p.caches[1] = tw_fusion_large_bytes(options->target);
    if (!p.is_gpu)
        p.caches[1] =
            fmax(p.caches[0], (double)options->target->cache_bytes[2] / 2 / options->threads);
    double output =
        tw_stencil_elements(s, &s->layers[s->count - 1]) * tw_types[s->stage->value->type].size;
    p.room = fmax(s->reads_target ? 0 : output / options->threads, p.caches[1]);
    p.room = fmax(fmin(p.room, tw_fusion_budget(options) / 2 / options->threads), 1);
    double sliced = s->is_plain ? INFINITY : search_blocks(&p, true);
    int64_t blocks[TW_MAX_STENCIL_RANK];
    memcpy(blocks, s->blocks, sizeof blocks);
    if (sliced < search_blocks(&p, false)) {
        start_whole(s, true);
        memcpy(s->blocks, blocks, sizeof blocks);
    }
}
