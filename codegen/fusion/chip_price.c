/* A statement keeps three units busy, which partly overlap. Its waits for memory and barriers are
 * hidden only by the other blocks on its multiprocessor. */
#include "codegen/fusion/chip_price.h"

#include <math.h>

#include "codegen/gpu/banks.h"

enum {
    MOST_RESIDENT = 4,
    TILE_BYTES = 32 << 10,  /* for each block to stage its operands in */
    TOTAL_BYTES = 128 << 10 /* the half of a multiprocessor's registers that can hold totals */
};

static const double padded = 1.125, conflicts = 1.5, cache_surcharge = 1.3;
static const double barrier_cycles = 300, load_cycles = 900;
static const double warp_side = 32; /* of the part of a product that a warp holds */

double tw_chip_room(const tw_gpu *gpu)
{
    return (double)(gpu->block_shared_bytes - TILE_BYTES) / padded;
}

static double round_up(double value, double unit)
{
    return ceil(value / unit) * unit;
}

/* Warps take whole fragments, and about eight of those make a round. */
static double count_totals(const tw_chip_work *w)
{
    double least = INFINITY;
    for (int rows = 8; rows <= 128; rows *= 2)
        least = fmin(least, round_up(w->rows, rows) * round_up(w->columns, 1024.0 / rows));
    return w->batch * least;
}

double tw_chip_seconds(const tw_chip_work *w, const tw_gpu *gpu, double blocks, double slice_bytes)
{
    double each = ceil(blocks / gpu->multiprocessors);
    double fitting = floor((double)gpu->shared_bytes / (padded * slice_bytes + TILE_BYTES));
    double resident = fmax(fmin(fmin(fitting, MOST_RESIDENT), each), 1);
    /* A product that its registers cannot hold takes several tiles, which read operands again. */
    double tiles = fmax(ceil(count_totals(w) * tw_types[w->type].size * resident / TOTAL_BYTES), 1);
    double rereads = sqrt(tiles / fmin(fmax(w->batch, 1), tiles));
    bool is_single = tw_types[w->type].part == TW_F32;
    double rate = is_single ? gpu->f32_rate : gpu->f64_rate,
           products = count_totals(w) * round_up(w->terms, 4);
    double product_rate = is_single ? 0.75 * rate : fmax(rate, gpu->mma_rate);
    double arithmetic =
        (w->operations / rate + products / product_rate) * (tw_type_is_complex(w->type) ? 4 : 1);
    double fetched =
        products ? products * (1 / fmin(w->rows, warp_side) + 1 / fmin(w->columns, warp_side)) : 0;
    double banks =
        (conflicts * w->chip_bytes + rereads * w->global_bytes + fetched * tw_types[w->type].size) /
        TW_BANK_BYTES;
    double cache =
        rereads * cache_surcharge * w->global_seconds * gpu->cycles_a_second * gpu->multiprocessors;
    double busiest = fmax(arithmetic, fmax(banks, cache));
    double shown = 0.2 + 0.5 / resident; /* the warps of a block all want one unit at a time */
    double cycles = busiest + shown * (arithmetic + banks + cache - busiest) +
                    tiles * (barrier_cycles + (w->global_bytes > 0 ? load_cycles : 0)) / resident;
    return cycles * each / blocks / gpu->cycles_a_second;
}
