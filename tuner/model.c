/* Puts instructions, traffic and threads together. */
#include "tuner/model.h"

#include <math.h>

#include "base/numbers.h"
#include "codegen/graph.h"
#include "tuner/instructions.h"
#include "tuner/traffic.h"

static const double cycles_a_second = 4e9, cycles_to_fork = 5000, cycles_a_tile = 25;

tw_weights tw_weights_normal(void)
{
    tw_weights weights;
    for (int w = 0; w < TW_WEIGHT_COUNT; w++)
        weights.of[w] = 1;
    return weights;
}

/* Two kinds of work that mostly overlap. */
static double overlap(double a, double b)
{
    return fmax(a, b) + 0.25 * fmin(a, b);
}

/* The share of the work that the busiest thread gets. */
static double busiest_share(const tw_tiling *tiling, int threads)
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
    return fmax(largest, rounds * (1 / tasks + largest) / 2) + 0.015 * largest;
}

/* Threads that write parts of the same lines take them from each other. */
static double sharing_cycles(const tw_tiling *tiling)
{
    const tw_group *g = tiling->anatomy->group;
    int64_t size = tw_types[g->buffers[0].type].size;
    tw_runs runs = tw_runs_of_box(g->accesses[0].strides, tiling->tiles[TW_AT_OUTER], g->parallel,
                                  TW_LINE_BYTES / size);
    double each = tiling->schedule->store == TW_STORE_PLAIN ? 40 : 0;
    return (double)runs.rows * (double)tiling->tasks * each * (tiling->has_partials ? 0.1 : 1) *
           sqrt((double)tiling->passes);
}

tw_estimate tw_model_estimate(const tw_tiling *tiling, const tw_weights *weights)
{
    const tw_group *g = tiling->anatomy->group;
    const tw_schedule *s = tiling->schedule;
    int threads = (int)tw_min(s->threads, tiling->tasks);
    tw_effort main = tw_effort_of_boxes(tiling, weights);
    tw_traffic traffic = tw_traffic_estimate(tiling, weights);
    double tiles = (double)tw_tiling_count(tiling, TW_AT_INNER, g->parallel | g->reduced);
    double core = main.cycles + (tiles + 2 * (double)tiling->tasks) * cycles_a_tile, unshared = 0;
    double cycles = overlap(core, traffic.flowing) + traffic.stalled;
    for (int stage = 0; stage < tiling->anatomy->stage_count; stage++) {
        if (s->places[stage] == TW_AT_USE)
            continue;
        tw_effort fill = tw_effort_of_stage(tiling, stage, weights);
        double filling = overlap(fill.cycles * traffic.fills[stage], traffic.filling[stage]);
        *(s->places[stage] == TW_AT_WHOLE ? &unshared : &cycles) += filling;
        core += fill.cycles * traffic.fills[stage];
        main.statements += fill.statements;
    }
    if (tiling->has_partials)
        unshared += 200 + (double)tw_tiling_shared_bytes(tiling) / 8;
    if (threads > 1) {
        unshared += cycles_to_fork * weights->of[TW_WEIGHT_THREADS];
        cycles += sharing_cycles(tiling);
    }
    return (tw_estimate){(cycles * busiest_share(tiling, threads) + unshared) / cycles_a_second,
                         core / cycles_a_second, main.statements};
}
