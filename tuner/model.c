/* Puts instructions, traffic and threads together. */
#include "tuner/model.h"

#include <math.h>

#include "base/numbers.h"
#include "codegen/graph.h"
#include "tuner/gpu/price.h"
#include "tuner/instructions.h"
#include "tuner/traffic.h"

static const double cycles_a_second = 4e9;

/* In cycles, unless they are ratios. They are fitted to timings, so each also absorbs what the
 * model leaves out near it. Tuning varies them all. */
const tw_costs tw_usual_costs = {{
    [TW_COST_LOAD] = 0.49,
    [TW_COST_SPLIT_LOAD] = 1.9, /* times that, for a vector that may straddle lines */
    [TW_COST_STORE] = 1.1,
    [TW_COST_NARROW_STORE] = 0.39,
    [TW_COST_SPLIT_STORE] = 1.6,    /* times a store, likewise */
    [TW_COST_PARTIAL_STORE] = 1.1,  /* times that, under a mask */
    [TW_COST_SHUFFLE] = 0.12,       /* of the arithmetic units */
    [TW_COST_SHUFFLE_PORT] = 0.59,  /* of its own unit */
    [TW_COST_LOOP_SHUFFLE] = 0.084, /* besides those, within a sum */
    [TW_COST_PATTERN] = 0.41,       /* and if its pattern finds no register */
    [TW_COST_CONTENTION] = 0.052,   /* added when two units are both nearly full */
    [TW_COST_STEP] = 0.098,         /* of the innermost loop */
    [TW_COST_LOOP] = 0.74,          /* entering it */
    [TW_COST_SUM] = 2.9,            /* starting and finishing a sum */
    [TW_COST_BOX] = 0.52,
    [TW_COST_WRITE_BACK] = 0.47, /* times the instructions that finish a sum */
    [TW_COST_SPILL] = 5.3,       /* a register spilled in a transpose */
    [TW_COST_PACKING] = 0.84,    /* times the instructions that fill a stage */
    [TW_COST_PACKED_BOX] = 2,
    [TW_COST_TILE] = 6.7,
    [TW_COST_FORK] = 9300,
    [TW_COST_SHARING] = 8.2,       /* an end of a run of output that meets another task's */
    [TW_COST_OVERLAP] = 0.075,     /* how much of the lesser of arithmetic and traffic shows */
    [TW_COST_FILL_OVERLAP] = 0.69, /* likewise while filling a stage */
    [TW_COST_DUPLEX] = 0.31,       /* likewise of reading and writing */
    [TW_COST_CAPACITY] = 0.93,     /* each cache's effective size, against its real one */
    [TW_COST_CAPACITY_2] = 1.2,
    [TW_COST_CAPACITY_3] = 1.6,
    [TW_COST_LINE] = 1.2, /* a miss in each cache, within a long run */
    [TW_COST_LINE_2] = 1.1,
    [TW_COST_LINE_3] = 7.7,
    [TW_COST_SCATTER] = 0.3, /* times that again, for a lone line */
    [TW_COST_SCATTER_2] = 0.63,
    [TW_COST_SCATTER_3] = 2,
    [TW_COST_WRITE_SCATTER] = 0.48, /* likewise of the output */
    [TW_COST_WRITE_SCATTER_2] = 0.7,
    [TW_COST_WRITE_SCATTER_3] = 0.67,
    [TW_COST_DECAY] = 0.47, /* the power of a run's length by which scatter falls */
    [TW_COST_ROW] = 0.012,  /* how far each run read side by side goes towards a lone line */
    [TW_COST_WRITE_ROW] = 0.019,
    [TW_COST_WRITE] = 0.52,       /* writing a line back, against reading it */
    [TW_COST_UPDATE_STALL] = 1.4, /* times a miss again, when a sum is added to its output */
    [TW_COST_WRITE_STALL] = 0.2,  /* or stored there */
    [TW_COST_PAGES] = 3000,       /* whose translations are kept */
    [TW_COST_PAGE] = 8.2,         /* coming back to a page that was forgotten */
    [TW_COST_WRITTEN_PAGE] = 6.2,
    [TW_COST_FILL_SCATTER] = 0.78, /* scatter while filling a stage, against elsewhere */
    [TW_COST_SCRATCH_WRITE] = 0.49,
    [TW_COST_FETCHED] = 0.78,         /* a prefetched line against a demanded one */
    [TW_COST_FETCHED_SCATTER] = 0.93, /* likewise its scatter */
    [TW_COST_FETCH_LINE] = 0.51,      /* issuing a prefetch */
    [TW_COST_FETCH_ROW] = 0.32,
    [TW_COST_TICK] = 0.5,
    [TW_COST_BURST] = 50, /* lines a tick at which half of the prefetches stall */
    [TW_COST_LEAD] = 930, /* bytes a tile at which half of them come too late */
    [TW_COST_COVER] = 34, /* steps of a sum that hide half of a miss on its output */
    [TW_COST_BOX_FETCH] = 0.23,
    [TW_COST_STREAM] = 5.4,           /* a streamed line */
    [TW_COST_STREAM_PARTIAL] = 0.35,  /* times that again, for a run that starts within a line */
    [TW_COST_STREAM_FRAGMENT] = 0.45, /* likewise, by the square of such runs a line */
    [TW_COST_STREAM_SCATTER] = 0.13,  /* likewise, for a lone line */
    [TW_COST_STREAM_PIECE] = 1.3,     /* a store of 16 bytes or less */
    [TW_COST_BUFFER] = 8.5,           /* a vector through the buffer, in stores */
    [TW_COST_BUFFER_ROW] = 20,
    [TW_COST_JOIN] = 7.8,           /* a joined vector, in cycles */
    [TW_COST_JOIN_END] = 72,        /* a run of them */
    [TW_COST_SLOT] = 0.39,          /* a slot that misses the first cache */
    [TW_COST_STREAM_CROWD] = 0.012, /* times a lone streamed line, for each 2 in its pitch */
    [TW_COST_AHEAD] = 0.56,         /* a line that was fetched ahead, against a demanded one */
    [TW_COST_AHEAD_NEAR] = 0.3,     /* added, if it comes from the last cache */
    [TW_COST_AHEAD_STEADY] = 0.1,   /* its scatter, by the run that a row of boxes reads */
    [TW_COST_AHEAD_TILE] = 0.5,     /* and by the tile's */
    [TW_COST_AHEAD_LINE] = 0.92,    /* asking for it */
    [TW_COST_AHEAD_BOX] = 1.8,
    [TW_COST_AHEAD_LEAD] = 570,  /* bytes ahead at which half come too late */
    [TW_COST_AHEAD_EXCESS] = 48, /* lines a box at which half of the requests stall */
    [TW_COST_BOX_ROWS] = 0.039, /* a line of a large sweep, for each row that its box has at once */
    [TW_COST_HELD_UP] = 0.015,  /* of a task, that others wait for */

    /* Of a GPU, in the cycles of a multiprocessor. */
    [TW_COST_GPU_PRODUCT] = 1.05,      /* times the cycles of the tensor cores at their peak */
    [TW_COST_GPU_SHALLOW] = 1.02,      /* times that, at depth 4 */
    [TW_COST_GPU_DEEP] = 1.0,          /* and at depth 16 */
    [TW_COST_GPU_ARITHMETIC] = 1.05,   /* likewise of the other units */
    [TW_COST_GPU_THIN_PRODUCTS] = 0.1, /* times that again, with one warp to each unit */
    [TW_COST_GPU_THIN] = 0.6,          /* likewise without tensor cores */
    [TW_COST_GPU_INSTRUCTION] = 0.3,
    [TW_COST_GPU_INDEX] = 1.5, /* an address that is not a constant away from another */
    [TW_COST_GPU_WARP] = 10,   /* what each warp does before and after */
    [TW_COST_GPU_SPILL] = 0.5, /* a register, each pass */
    [TW_COST_GPU_TURN] = 1,    /* of the banks */
    [TW_COST_GPU_CONFLICT] = 1,
    [TW_COST_GPU_REQUEST] = 1, /* a line that a load touches */
    [TW_COST_GPU_WRITE_REQUEST] = 1.5,
    [TW_COST_GPU_SECTOR] = 0.7,      /* that a block reads from the second cache */
    [TW_COST_GPU_WARP_SECTOR] = 0.2, /* that a warp asks for, wherever it is */
    [TW_COST_GPU_LINE] = 0.5,
    [TW_COST_GPU_WRITTEN_SECTOR] = 1,
    [TW_COST_GPU_WRITTEN_LINE] = 1,
    [TW_COST_GPU_READ] = 1, /* in bytes at the full rate of device memory, down to TURNAROUND */
    [TW_COST_GPU_REREAD] = 0.7,
    [TW_COST_GPU_RUN] = 8,       /* each run of a block */
    [TW_COST_GPU_WAVE_RUN] = 64, /* each run of the blocks that run together */
    [TW_COST_GPU_WRITE] = 1,
    [TW_COST_GPU_STREAM] = 1, /* times that */
    [TW_COST_GPU_WRITTEN_RUN] = 8,
    [TW_COST_GPU_WRITTEN_WAVE_RUN] = 64,
    [TW_COST_GPU_TURNAROUND] = 0.1,   /* times the lesser of reading and writing */
    [TW_COST_GPU_LATENCY] = 1000,     /* of device memory */
    [TW_COST_GPU_LOAD] = 0.03,        /* times that, for each load of a thread */
    [TW_COST_GPU_COPY_LATENCY] = 1.2, /* times that, for a stage */
    [TW_COST_GPU_PREFETCHED] = 0.7,   /* likewise for an output that was asked for */
    [TW_COST_GPU_BARRIER] = 100,
    [TW_COST_GPU_BUFFER] = 200,
    [TW_COST_GPU_START] = 600, /* of a block */
    [TW_COST_GPU_BLOCK] = 20,
    [TW_COST_GPU_ISSUE_OVERLAP] =
        0.2, /* how much of the lesser shows when two units are equally busy */
    [TW_COST_GPU_BANK_OVERLAP] = 0.2,
    [TW_COST_GPU_CACHE_OVERLAP] = 0.2,
    [TW_COST_GPU_OVERLAP] = 0.2, /* the multiprocessor and memory */
    [TW_COST_GPU_WAIT_OVERLAP] = 0.15,
    [TW_COST_GPU_ALONE] = 1,   /* times a block's own work, towards its life */
    [TW_COST_GPU_EXPOSED] = 1, /* likewise the traffic that no pipeline hides */
    [TW_COST_GPU_TAIL] = 0.05, /* of a round, at the start and end of the grid */
    [TW_COST_GPU_LAUNCH] = 4000,
    [TW_COST_GPU_FINISH] = 5000,       /* the second kernel of a split sum */
    [TW_COST_GPU_PARTIALS] = 1.5,      /* times its bytes */
    [TW_COST_GPU_ANY_CONFLICT] = 0.15, /* surcharges, as shares of the time */
    [TW_COST_GPU_LOOP_CONFLICT] = 0.3,
    [TW_COST_GPU_WASTE] = 1.5,
    [TW_COST_GPU_ANY_SPILL] = 1,
    [TW_COST_GPU_MARGIN] = 4, /* registers beyond those counted */
}};

/* A large group without a sum does little but move memory, and what a sum would hide shows. These
 * multiply the constants for such a group, and were fitted on a Zen 4 processor. */
static const struct {
    tw_cost cost;
    double factor;
} sweep_factors[] = {
    {TW_COST_SPLIT_LOAD, 1.6},  {TW_COST_STORE, 1.4},          {TW_COST_NARROW_STORE, 1.7},
    {TW_COST_SPLIT_STORE, 1.9}, {TW_COST_CONTENTION, 1.3},     {TW_COST_SPILL, 1.3},
    {TW_COST_SHARING, 1.3},     {TW_COST_OVERLAP, 2.6},        {TW_COST_DUPLEX, 1.2},
    {TW_COST_CAPACITY_3, 0.6},  {TW_COST_LINE, 1.3},           {TW_COST_LINE_3, 1.7},
    {TW_COST_SCATTER_2, 1.5},   {TW_COST_WRITE_SCATTER, 0.61}, {TW_COST_WRITE_SCATTER_2, 0.69},
    {TW_COST_WRITE_ROW, 1.2},   {TW_COST_WRITE, 0.71},         {TW_COST_PAGES, 1.2},
    {TW_COST_FETCHED, 0.84},    {TW_COST_FETCH_LINE, 0.74},    {TW_COST_BURST, 1.3},
    {TW_COST_STREAM, 2},        {TW_COST_STREAM_PARTIAL, 14},  {TW_COST_STREAM_SCATTER, 0.68},
    {TW_COST_BUFFER, 0.62},     {TW_COST_HELD_UP, 8},
};

/* Two kinds of work that mostly overlap. */
static double overlap(double a, double b, double shown)
{
    return fmax(a, b) + shown * fmin(a, b);
}

/* The share of the work that the busiest thread gets. */
static double busiest_share(const tw_tiling *tiling, const tw_costs *costs, int threads)
{
    const tw_group *g = tiling->anatomy->group;
    double tasks = (double)tiling->tasks;
    double largest =
        (double)tw_divide_up(tiling->passes, tiling->schedule->split) / (double)tiling->passes;
    TW_EACH_AXIS (axis, g->parallel)
        largest *=
            (double)tiling->tiles[TW_AT_OUTER][axis] / (double)tiling->tiles[TW_AT_WHOLE][axis];
    if (threads == 1)
        return 1;
    double rounds = ceil(tasks / threads);
    /* Spare tasks also let a thread make up for one that was held up. */
    return fmax(largest, rounds * (1 / tasks + largest) / 2) + costs->of[TW_COST_HELD_UP] * largest;
}

/* Threads that write parts of the same lines take them from each other. */
static double sharing_cycles(const tw_tiling *tiling, const tw_costs *costs)
{
    const tw_group *g = tiling->anatomy->group;
    int64_t size = tw_types[g->buffers[0].type].size;
    tw_runs runs = tw_runs_of_box(g->accesses[0].strides, tiling->tiles[TW_AT_OUTER], g->parallel,
                                  TW_LINE_BYTES / size);
    double each = tiling->schedule->store == TW_STORE_PLAIN ? costs->of[TW_COST_SHARING] : 0;
    return (double)runs.rows * (double)tiling->tasks * each * (tiling->has_partials ? 0.1 : 1) *
           sqrt((double)tiling->passes);
}

static tw_estimate estimate_threads(const tw_tiling *tiling, const tw_costs *costs)
{
    const tw_group *g = tiling->anatomy->group;
    const tw_schedule *s = tiling->schedule;
    int threads = (int)tw_min(s->threads, tiling->tasks);
    tw_effort main = tw_effort_of_boxes(tiling, costs);
    tw_traffic traffic = tw_traffic_estimate(tiling, costs);
    double tiles = (double)tw_tiling_count(tiling, TW_AT_INNER, g->parallel | g->reduced);
    double core = main.cycles + (tiles + 2 * (double)tiling->tasks) * costs->of[TW_COST_TILE],
           unshared = 0;
    core += traffic.busy;
    double cycles =
        overlap(core, overlap(traffic.flowing, traffic.draining, costs->of[TW_COST_DUPLEX]),
                costs->of[TW_COST_OVERLAP]) +
        traffic.stalled;
    for (int stage = 0; stage < tiling->anatomy->stage_count; stage++) {
        if (s->places[stage] == TW_AT_USE)
            continue;
        tw_effort fill = tw_effort_of_stage(tiling, stage, costs);
        double filling = overlap(fill.cycles * traffic.fills[stage], traffic.filling[stage],
                                 costs->of[TW_COST_FILL_OVERLAP]);
        *(s->places[stage] == TW_AT_WHOLE ? &unshared : &cycles) += filling;
        core += fill.cycles * traffic.fills[stage];
        main.statements += fill.statements;
    }
    if (tiling->has_partials)
        unshared += 200 + (double)tw_tiling_shared_bytes(tiling) / 8;
    if (threads > 1) {
        unshared += costs->of[TW_COST_FORK];
        cycles += sharing_cycles(tiling, costs);
    }
    return (tw_estimate){(cycles * busiest_share(tiling, costs, threads) + unshared) /
                             cycles_a_second,
                         core / cycles_a_second, main.statements, 0};
}

bool tw_model_is_sweep(const tw_anatomy *anatomy)
{
    const tw_group *g = anatomy->group;
    int64_t size = tw_types[g->buffers[0].type].size;
    return g->term == TW_NONE &&
           tw_axes_volume(g->extents, g->parallel) > anatomy->target->cache_bytes[1] / (2 * size);
}

tw_estimate tw_model_estimate(const tw_tiling *tiling, const tw_costs *costs)
{
    if (tw_target_is_gpu(tiling->anatomy->target)) {
        tw_block_shape shape;
        tw_block_make(tiling, &shape);
        return tw_block_estimate(&shape, costs);
    }
    if (!tw_model_is_sweep(tiling->anatomy))
        return estimate_threads(tiling, costs);
    tw_costs scaled = *costs;
    for (int f = 0; f < TW_COUNT(sweep_factors); f++)
        scaled.of[sweep_factors[f].cost] *= sweep_factors[f].factor;
    return estimate_threads(tiling, &scaled);
}
