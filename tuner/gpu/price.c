/* A multiprocessor runs its blocks in rounds. A round takes as long as its busiest unit needs, or
 * as one block would take alone with all its waits, whichever is longer; and more where they are
 * close. */
#include "tuner/gpu/price.h"

#include <math.h>

#define COST(name) costs->of[TW_COST_GPU_##name]

/* Cycles that one block takes of each unit. */
typedef struct {
    double arithmetic, issue, banks, cache, memory;
} load;

/* The greater, and a share of the lesser that grows as they near each other. */
static double blend(double a, double b, double shown)
{
    double most = fmax(a, b), least = fmin(a, b);
    return most > 0 ? most + shown * least * least / most : 0;
}

static load price_stretch(const tw_stretch *s, const tw_block_counts *c, const tw_costs *costs)
{
    double depth = c->mma == 4 ? COST(SHALLOW) : c->mma == 16 ? COST(DEEP) : 1;
    return (load){
        s->products * COST(PRODUCT) * depth + s->arithmetic * COST(ARITHMETIC),
        s->instructions * COST(INSTRUCTION) + s->indexing * COST(INDEX) +
            c->warps * fmax(-c->spare, 0) * COST(SPILL),
        s->turns * COST(TURN) + s->conflicts * COST(CONFLICT) +
            s->requests[TW_LOADS] * COST(REQUEST) + s->requests[TW_STORES] * COST(WRITE_REQUEST),
        s->block_sectors[TW_LOADS] * COST(SECTOR) + s->sectors[TW_LOADS] * COST(WARP_SECTOR) +
            s->block_lines[TW_LOADS] * COST(LINE) + s->sectors[TW_STORES] * COST(WRITTEN_SECTOR) +
            s->requests[TW_STORES] * COST(WRITTEN_LINE),
        0};
}

static double on_chip(load l, const tw_costs *costs)
{
    return blend(blend(l.arithmetic, l.issue, COST(ISSUE_OVERLAP)), l.banks, COST(BANK_OVERLAP));
}

static double memory_cycles(const tw_block_counts *c, const tw_gpu *gpu, const tw_costs *costs)
{
    const tw_flow *in = &c->flows[TW_LOADS], *out = &c->flows[TW_STORES];
    double read = in->bytes * COST(READ) + in->repeated_bytes * COST(REREAD) +
                  in->block_runs * COST(RUN) + in->wave_runs * COST(WAVE_RUN);
    double written = out->bytes * COST(WRITE) * (c->streams ? COST(STREAM) : 1) +
                     out->block_runs * COST(WRITTEN_RUN) + out->wave_runs * COST(WRITTEN_WAVE_RUN);
    return (read + written + COST(TURNAROUND) * fmin(read, written)) / gpu->bytes_a_second *
           gpu->cycles_a_second;
}

/* What one block waits for when nothing else runs. A pipeline hides a pass's loads behind the
 * passes in between. */
static double waiting_cycles(const tw_block_counts *c, double pass, const tw_costs *costs)
{
    double latency = COST(LATENCY),
           each = c->pass.loads ? latency * (1 + c->pass.loads * COST(LOAD)) : 0;
    if (c->depth == 1)
        each = fmax(each, latency);
    else if (c->depth > 1 && c->is_async)
        each += fmax(latency * COST(COPY_LATENCY) / (c->depth - 1) - pass, 0);
    each += c->depth ? COST(BARRIER) : 0;
    double at_end = c->end.loads ? latency * (1 + c->end.loads * COST(LOAD)) : 0;
    return COST(START) + (c->depth > 1 ? latency : 0) + c->passes * each +
           at_end * (c->prefetches ? COST(PREFETCHED) : 1) + (c->is_buffered ? COST(BUFFER) : 0);
}

/* Each quarter of a multiprocessor has its own units, and needs a few warps to keep them busy. */
static double round_cycles(const tw_block_counts *c, load pass, load end, double memory, int blocks,
                           const tw_costs *costs)
{
    double warps = c->warps * blocks, each = ceil(warps / 4), uneven = 4 * each / warps;
    double thin = uneven * (1 + (c->mma ? COST(THIN_PRODUCTS) : COST(THIN)) / each);
    load all = {(c->passes * pass.arithmetic + end.arithmetic) * thin,
                (c->passes * pass.issue + end.issue + c->warps * COST(WARP)) * thin,
                c->passes * pass.banks + end.banks, c->passes * pass.cache + end.cache, memory};
    double chip = on_chip(all, costs), away = blend(all.cache, memory, COST(CACHE_OVERLAP));
    double busy = blocks * blend(chip, away, COST(OVERLAP)) + blocks * COST(BLOCK);
    double alone =
        waiting_cycles(c, blocks * on_chip(pass, costs), costs) + chip * COST(ALONE) +
        (end.cache + (c->depth > 1 ? pass.cache : c->passes * pass.cache)) * COST(EXPOSED);
    return blend(busy, alone, COST(WAIT_OVERLAP));
}

/* The count of registers is good to about a tenth. */
static double spill_risk(const tw_block_counts *c, const tw_costs *costs)
{
    return exp(fmin(30 * (COST(MARGIN) - c->spare) / c->registers, 2));
}

/* A stencil's warp loads and computes in turn, so memory stays busy only among many of them. */
static double scarcity(const tw_block_counts *c)
{
    static const double enough_warps = 24, surcharge = 0.2;
    return c->has_halos ? surcharge * fmax(1 - c->warps * c->resident / enough_warps, 0) : 0;
}

/* What is known to be wasteful is avoided even where it seems to cost nothing. */
static tw_estimate conclude(const tw_block_counts *c, double seconds, const tw_costs *costs)
{
    double flaws = (c->pass.conflicts + c->end.conflicts > 0 ? COST(ANY_CONFLICT) : 0) +
                   (c->pass.conflicts > 0 && c->passes > 1 ? COST(LOOP_CONFLICT) : 0) +
                   fmin(c->wasted, c->has_halos ? 1 : 0.2) * COST(WASTE) +
                   COST(ANY_SPILL) * spill_risk(c, costs) + scarcity(c);
    return (tw_estimate){seconds, seconds, c->statements, flaws};
}

tw_estimate tw_block_price(const tw_block_counts *c, const tw_gpu *gpu, const tw_costs *costs)
{
    load pass = price_stretch(&c->pass, c, costs), end = price_stretch(&c->end, c, costs);
    double each = ceil(c->blocks / gpu->multiprocessors), whole = floor(each / c->resident);
    double memory = memory_cycles(c, gpu, costs) / each;
    double cycles = whole * round_cycles(c, pass, end, memory, c->resident, costs);
    if (each > whole * c->resident)
        cycles += round_cycles(c, pass, end, memory, (int)(each - whole * c->resident), costs);
    cycles *= 1 + COST(TAIL) / (1 + each / c->resident);
    cycles += COST(LAUNCH) + (c->launched - c->blocks) / gpu->multiprocessors * COST(BLOCK);
    if (c->partial_bytes)
        cycles += COST(FINISH) +
                  COST(PARTIALS) * c->partial_bytes / gpu->bytes_a_second * gpu->cycles_a_second;
    return conclude(c, cycles / gpu->cycles_a_second, costs);
}

tw_estimate tw_block_estimate_step(const tw_block_shape *shape, int resident, const tw_costs *costs)
{
    const tw_gpu *gpu = &shape->tiling.anatomy->target->gpu;
    tw_block_counts c;
    tw_block_count(shape, &c);
    c.spare -= (int)(2 * c.direct_addresses); /* a tile of odd lengths has a great many */
    /* Its block has started already, and its operands are mostly in the second cache. The tiling
     * may leave it no way round a conflict or a partial sector, so those cost only their time. */
    tw_costs own = *costs;
    own.of[TW_COST_GPU_START] = COST(BARRIER);
    own.of[TW_COST_GPU_LATENCY] /= 2;
    own.of[TW_COST_GPU_ANY_CONFLICT] = own.of[TW_COST_GPU_LOOP_CONFLICT] = 0;
    own.of[TW_COST_GPU_WASTE] = 0;
    /* Nor does it have much of a first cache, where shared memory takes nearly all. */
    own.of[TW_COST_GPU_WARP_SECTOR] = COST(SECTOR);
    own.of[TW_COST_GPU_SECTOR] = COST(WARP_SECTOR);
    double round = round_cycles(&c, price_stretch(&c.pass, &c, &own),
                                price_stretch(&c.end, &c, &own), 0, resident, &own);
    return conclude(&c, c.blocks * round / resident / gpu->multiprocessors / gpu->cycles_a_second,
                    &own);
}

tw_estimate tw_block_estimate(const tw_block_shape *shape, const tw_costs *costs)
{
    tw_block_counts counts;
    tw_block_count(shape, &counts);
    return tw_block_price(&counts, &shape->tiling.anatomy->target->gpu, costs);
}
