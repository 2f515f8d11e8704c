/* Prices a schedule's misses. One costs more the shorter the contiguous run that it belongs to, and
 * less if it was prefetched. */
#include "tuner/traffic.h"

#include <math.h>

#include "base/numbers.h"
#include "codegen/cpu/ahead.h"
#include "codegen/cpu/join.h"
#include "tuner/footprint.h"

/* The pieces of up to a line that all the boxes cut an access into. */
static double count_box_lines(const tw_footprint *a, int access)
{
    const tw_group *g = a->group;
    const int64_t *box = a->tiling->tiles[TW_AT_USE];
    int64_t size = tw_types[g->buffers[g->accesses[access].buffer].type].size;
    tw_runs runs = tw_runs_of_box(g->accesses[access].strides, box, g->parallel, 0);
    return (double)tw_axes_volume(g->extents, g->parallel & ~runs.along) *
           (double)tw_tiling_count(a->tiling, TW_AT_USE, runs.along) *
           (double)tw_divide_up(runs.length * size, TW_LINE_BYTES);
}

static void charge_joining(const tw_footprint *a, double lines, tw_traffic *traffic)
{
    const double *cost = a->costs->of;
    tw_runs runs = tw_join_runs(a->tiling);
    double slot_bytes = (double)tw_join_bytes(a->tiling);
    double rows = (double)tw_axes_volume(a->group->extents, a->group->parallel & ~runs.along) *
                  (double)tw_tiling_count(a->tiling, TW_AT_INNER, runs.along);
    traffic->stalled += rows * cost[TW_COST_JOIN_END];
    traffic->busy += count_box_lines(a, 0) * cost[TW_COST_JOIN] +
                     lines * cost[TW_COST_SLOT] *
                         (tw_miss_rate(2 * slot_bytes, a->capacity[0]) +
                          4 * tw_miss_rate(2 * slot_bytes, a->capacity[1]));
}

static void charge_streaming(const tw_footprint *a, const tw_stream_use *s, tw_traffic *traffic)
{
    const double *cost = a->costs->of;
    const tw_group *g = a->group;
    bool buffered = a->tiling->schedule->store == TW_STORE_BUFFERED;
    /* Pieces of a line merge only if few other lines are open meanwhile. */
    double merged = 0.9 / s->box_rows;
    double ends = buffered ? 1 / s->tile_run : merged / s->steady_run + (1 - merged) / s->box_run;
    if (a->tiling->schedule->join)
        ends = 0;
    else if (!buffered && tw_tiling_alignment(a->tiling) == TW_LINE_BYTES)
        ends = a->tiling->peeled == TW_NONE
                   ? 0
                   : TW_LINE_BYTES / s->element / (double)g->extents[a->tiling->peeled];
    double lines = (double)tw_axes_volume(g->extents, g->parallel) * s->element / TW_LINE_BYTES;
    double cycles =
        lines * cost[TW_COST_STREAM] *
        (1 + (cost[TW_COST_STREAM_PARTIAL] + cost[TW_COST_STREAM_FRAGMENT] * fmin(ends, 4)) * ends +
         cost[TW_COST_STREAM_SCATTER] / (buffered ? s->tile_run : s->steady_run));
    if (!buffered && g->term == TW_NONE)
        cycles += lines * cost[TW_COST_STREAM] / fmax(s->steady_run, 1) *
                  (cost[TW_COST_STREAM_CROWD] * log2(fmin(fmax(s->spacing / 256, 1), 64)));
    if (a->tiling->schedule->join)
        charge_joining(a, lines, traffic);
    *(buffered ? &traffic->stalled : &traffic->draining) += cycles;
    if (buffered)
        traffic->stalled +=
            lines *
            (cost[TW_COST_BUFFER_ROW] / s->tile_run +
             2 * cost[TW_COST_LINE] * tw_miss_rate(s->tile_lines * TW_LINE_BYTES, a->capacity[0]) +
             2 * cost[TW_COST_LINE_2] *
                 tw_miss_rate(s->tile_lines * TW_LINE_BYTES, a->capacity[1]));
}

/* How the lines of a stream are fetched before their use. */
typedef struct {
    double share;  /* that come in time */
    double price;  /* of one that does, against a demanded line of a long run */
    double jammed; /* the share of that price which stalls */
    double near;   /* added to the price of a line from the last cache */
} fetching;

static fetching charge_ahead(const tw_footprint *a, const tw_stream_use *s, tw_traffic *traffic)
{
    const double *cost = a->costs->of;
    double boxes = (double)tw_tiling_count(a->tiling, TW_AT_USE, a->group->parallel);
    double lines = count_box_lines(a, s->access), lead = (double)tw_ahead_lead(a->tiling).bytes;
    /* Nothing is fetched for the start of the next task. */
    double task = (double)tw_axes_volume(a->tiling->tiles[TW_AT_OUTER], s->axes) * s->element;
    traffic->busy += lines * cost[TW_COST_AHEAD_LINE] + boxes * cost[TW_COST_AHEAD_BOX];
    return (fetching){
        lead / (lead + cost[TW_COST_AHEAD_LEAD]) * task / (task + lead),
        cost[TW_COST_AHEAD] +
            cost[TW_COST_AHEAD_STEADY] * pow(fmax(s->steady_run, 1), -cost[TW_COST_DECAY]) +
            cost[TW_COST_AHEAD_TILE] * pow(fmax(s->tile_run, 1), -cost[TW_COST_DECAY]),
        lines / (lines + boxes * cost[TW_COST_AHEAD_EXCESS]), cost[TW_COST_AHEAD_NEAR]};
}

/* Charges for issuing prefetches. */
static fetching charge_prefetches(const tw_footprint *a, const tw_stream_use *s, double tile_bytes,
                                  tw_traffic *traffic)
{
    if (s->access != TW_NONE && tw_ahead_fetches(a->tiling, s->access))
        return charge_ahead(a, s, traffic);
    if (s->access == TW_NONE || !tw_tiling_prefetches(a->tiling, s->access))
        return (fetching){0};
    const double *cost = a->costs->of;
    double tiles =
        (double)tw_tiling_count(a->tiling, TW_AT_INNER, a->group->parallel | a->group->reduced);
    double burst = s->tile_lines / a->ticks;
    traffic->stalled += tiles * a->ticks * cost[TW_COST_TICK] +
                        tiles * s->tile_lines *
                            (cost[TW_COST_FETCH_LINE] +
                             cost[TW_COST_FETCH_ROW] / fmin(s->tile_run, fmax(burst, 1)));
    return (fetching){(1 - tw_miss_rate(2 * tile_bytes, a->capacity[1])) * tile_bytes /
                          (tile_bytes + cost[TW_COST_LEAD]) *
                          (1 - (double)a->tiling->tasks / tiles),
                      cost[TW_COST_FETCHED] + cost[TW_COST_FETCHED_SCATTER] *
                                                  pow(fmax(s->tile_run, 1), -cost[TW_COST_DECAY]),
                      burst / (burst + cost[TW_COST_BURST]), 0};
}

static void charge(const tw_footprint *a, const tw_stream_use *s, double tile_bytes,
                   tw_traffic *traffic)
{
    const double *cost = a->costs->of;
    const tw_schedule *schedule = a->tiling->schedule;
    fetching fetched = charge_prefetches(a, s, tile_bytes, traffic);
    double exposed = 1;
    if (s->access == 0 && (schedule->prefetch & TW_PREFETCH_BOX)) {
        exposed *=
            cost[TW_COST_COVER] /
            (cost[TW_COST_COVER] + (double)tw_axes_volume(schedule->inner, a->group->reduced));
        traffic->stalled += s->first_touches * cost[TW_COST_BOX_FETCH];
    }
    for (int c = 0; c < TW_CACHES; c++) {
        double lines = fmax(s->misses[c] - (c == 1 ? s->misses[2] : 0), 0);
        double cycles = lines * cost[TW_COST_LINE + c];
        traffic->draining += s->access == 0 ? cycles * cost[TW_COST_WRITE] : 0;
        double early = c ? fetched.share * cycles : 0, late = cycles - early;
        double stalls =
            late * cost[(s->access ? TW_COST_SCATTER : TW_COST_WRITE_SCATTER) + c] * s->scatter;
        /* The output of a sum is touched in bursts, which the hardware does not run ahead of. */
        if (s->access == 0 && a->group->term != TW_NONE)
            stalls +=
                late * (c == 2 ? 1 : 0.3) *
                cost[a->tiling->anatomy->reads_output ? TW_COST_UPDATE_STALL : TW_COST_WRITE_STALL];
        early *= fetched.price + (c == 1 ? fetched.near : 0);
        traffic->flowing += early * (1 - fetched.jammed);
        traffic->stalled += early * fetched.jammed;
        if (s->access != TW_NONE && s->stage != TW_NONE) {
            traffic->filling[s->stage] += late + stalls * cost[TW_COST_FILL_SCATTER];
        } else {
            traffic->flowing += late + stalls * (1 - exposed);
            traffic->stalled += stalls * exposed;
        }
        if (s->access == TW_NONE) /* writing it misses too, if it is large */
            traffic->filling[s->stage] +=
                traffic->fills[s->stage] * s->lines * cost[TW_COST_LINE + c] *
                cost[TW_COST_SCRATCH_WRITE] *
                tw_miss_rate(s->lines * TW_LINE_BYTES * 1.5, a->capacity[c]);
    }
}

/* A pointer that a loop moves comes back to its data only after all the rest. */
static double travelled_bytes(const tw_footprint *a, const tw_stream_use *s)
{
    if (s->access == TW_NONE)
        return 0;
    return (double)a->group->buffers[a->group->accesses[s->access].buffer].travel * s->element;
}

tw_traffic tw_traffic_estimate(const tw_tiling *tiling, const tw_costs *costs)
{
    tw_footprint a; /* too large to clear on every estimate */
    tw_traffic traffic = {0};
    tw_footprint_find(tiling, costs, &a, &traffic);
    double occupied = tw_footprint_bytes(&a) / a.threads, tile_bytes = 0;
    for (int i = 0; i < a.count; i++)
        if (a.streams[i].access != 0 || tiling->schedule->store == TW_STORE_PLAIN)
            tile_bytes += a.streams[i].tile_lines * TW_LINE_BYTES *
                          (a.streams[i].access == TW_NONE ? 0.5 : 1);
    for (int i = 0; i < a.count; i++) {
        tw_stream_use *s = &a.streams[i];
        double between = occupied + travelled_bytes(&a, s) / a.threads;
        for (int c = 0; c < TW_CACHES; c++) /* what is left from the last call */
            s->misses[c] += s->touches * tw_miss_rate(between, a.capacity[c]);
        traffic.stalled +=
            s->page_misses * costs->of[s->access ? TW_COST_PAGE : TW_COST_WRITTEN_PAGE];
        if (s->access != TW_NONE && tw_model_is_sweep(tiling->anatomy))
            traffic.stalled += s->lines * s->box_rows * costs->of[TW_COST_BOX_ROWS];
        if (s->access == 0 && tiling->schedule->store != TW_STORE_PLAIN)
            charge_streaming(&a, s, &traffic);
        else
            charge(&a, s, tile_bytes, &traffic);
    }
    return traffic;
}
