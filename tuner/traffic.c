/* Footprint analysis. The loops are taken from the inside out. What one more loop reuses is still
 * in a cache if everything touched by one of its iterations fits there. A miss costs more the
 * shorter the contiguous run that it belongs to, and less if it was prefetched. */
#include "tuner/traffic.h"

#include <math.h>
#include <stdlib.h>

#include "base/numbers.h"
#include "codegen/cpu/ahead.h"
#include "codegen/cpu/join.h"
#include "codegen/graph.h"

enum { PAGE_BYTES = 4096, CACHES = 3, MOST_STREAMS = 48 };

/* The size of one way of each cache: rows this far apart compete for the same sets. */
static const int64_t way_bytes[CACHES] = {4096, 65536, 0};

typedef struct {
    int access;             /* or TW_NONE for scratch */
    int stage;              /* that it is the source or the scratch of, or TW_NONE */
    tw_place starts, stops; /* the levels at which it appears, and stops growing */
    tw_axes axes;
    int count, sorted[TW_MAX_AXES];
    double element;                 /* bytes */
    double lines, crowding[CACHES]; /* now; and the bytes of each cache that they use up */
    double rows, run, most_rows;    /* now, the second in lines */
    double scatter;    /* from 0, for one long run, to 1, as the hardware's prefetcher sees it */
    double steady_run; /* before a box goes on to other rows */
    double spacing;    /* the power of two in the distance of the rows of a tile, in bytes */
    double tile_rows;
    double box_run, box_rows, tile_run, tile_lines, first_touches;
    double touches; /* lines, over the whole problem, if nothing more were reused */
    double misses[CACHES];
    double pages, page_touches, page_misses; /* likewise for address translation */
} stream;

typedef struct {
    const tw_tiling *tiling;
    const tw_group *group;
    const tw_costs *costs;
    int count;
    stream streams[MOST_STREAMS];
    int64_t extents[TW_MAX_AXES];
    double trips; /* of all the loops still outside */
    double capacity[CACHES];
    double ticks;
    tw_place level;
} analysis;

static stream *add_stream(analysis *a, int access, tw_axes axes, tw_type type)
{
    stream *s = &a->streams[a->count++];
    s->access = access;
    s->stage = TW_NONE;
    s->scatter = access != TW_NONE;
    s->starts = TW_AT_USE;
    s->stops = TW_PLACE_COUNT;
    s->axes = axes;
    s->element = tw_types[type].size;
    s->pages = s->page_misses = s->page_touches = s->first_touches = 0;
    s->lines = s->run = s->touches = s->most_rows = s->box_rows = s->box_run = s->tile_run =
        s->tile_lines = 0;
    for (int c = 0; c < CACHES; c++)
        s->misses[c] = s->crowding[c] = 0;
    s->count = access == TW_NONE
                   ? 0
                   : tw_axes_by_stride(a->group->accesses[access].strides, axes, s->sorted);
    return s;
}

static void find_streams(analysis *a)
{
    const tw_group *g = a->group;
    const tw_anatomy *anatomy = a->tiling->anatomy;
    for (int x = 0; x < g->access_count && a->count < MOST_STREAMS - 1; x++) {
        const tw_access *access = &g->accesses[x];
        tw_axes axes = tw_access_axes(g, access);
        bool repeats = x > 1 && g->accesses[x - 1].buffer == access->buffer &&
                       tw_access_axes(g, &g->accesses[x - 1]) == axes &&
                       g->accesses[x - 1].offset != access->offset;
        if (repeats || (x && !axes) || tw_access_is_shifted(g, x))
            continue;
        stream *s = add_stream(a, x, axes, g->buffers[access->buffer].type);
        for (int k = 0; k < anatomy->stage_count && s->stage == TW_NONE; k++) {
            if (anatomy->stages[k].access != x || a->tiling->schedule->places[k] == TW_AT_USE)
                continue;
            stream *scratch = add_stream(a, TW_NONE, anatomy->stages[k].axes,
                                         g->nodes[anatomy->stages[k].node].type);
            s->stage = scratch->stage = k;
            s->starts = scratch->stops = a->tiling->schedule->places[k];
        }
    }
}

static double count_pages(const analysis *a, const stream *s)
{
    const int64_t *strides = a->group->accesses[s->access].strides;
    double span = 0, apart = 1;
    for (int k = 0; k < s->count; k++) {
        double step = (double)llabs(strides[s->sorted[k]]) * s->element,
               extent = (double)a->extents[s->sorted[k]];
        if (step <= span + PAGE_BYTES)
            span += step * (extent - 1);
        else
            apart *= extent;
    }
    return apart * (1 + span / PAGE_BYTES);
}

static void measure(const analysis *a, stream *s)
{
    if (s->access == TW_NONE) {
        s->lines = s->run =
            (double)tw_axes_volume(a->extents, s->axes) * s->element / TW_LINE_BYTES;
        s->rows = 1;
        return;
    }
    const int64_t *strides = a->group->accesses[s->access].strides;
    /* A streamed line with a gap in it is written in parts. */
    bool on_lines = s->access == 0 && a->tiling->schedule->store != TW_STORE_PLAIN;
    int64_t length = 1, gap = on_lines ? 0 : (int64_t)(TW_LINE_BYTES / s->element), pitch = 0;
    s->rows = 1;
    for (int k = 0; k < s->count; k++) {
        int64_t stride = llabs(strides[s->sorted[k]]), extent = a->extents[s->sorted[k]];
        if (s->rows == 1 && stride <= length + gap) {
            length += stride * (extent - 1);
        } else if (extent > 1) {
            s->rows *= (double)extent;
            pitch |= stride * (int64_t)s->element;
        }
    }
    s->run = ((double)length - !on_lines) * s->element / TW_LINE_BYTES + !on_lines;
    s->lines = s->rows * s->run;
    s->pages = count_pages(a, s);
    if (s->box_rows == 0)
        s->spacing = (double)(pitch & -pitch);
    for (int c = 0; c < CACHES; c++) {
        double spacing = (double)tw_min(pitch & -pitch, way_bytes[c]);
        s->crowding[c] = s->rows * fmax(spacing, s->run * TW_LINE_BYTES);
    }
    /* A stage is filled a few rows at a time. Rows that later join up were still read apart. */
    bool is_filled = a->level == s->starts && s->starts != TW_AT_USE;
    s->most_rows = fmax(s->most_rows, s->rows);
    double rows = is_filled && s->box_rows == 0 ? fmin(s->rows, 4) : s->most_rows;
    s->scatter = fmin(s->scatter,
                      pow(s->run, -a->costs->of[TW_COST_DECAY]) +
                          (rows - 1) * a->costs->of[s->access ? TW_COST_ROW : TW_COST_WRITE_ROW]);
    if (s->most_rows == s->box_rows)
        s->steady_run = s->run;
}

static double miss_rate(double bytes, double capacity)
{
    double kept = 0.7 * capacity / bytes;
    return kept < 1 ? 1 - kept * kept : 0;
}

static double occupied_bytes(const analysis *a)
{
    double lines = 0;
    for (int i = 0; i < a->count; i++) {
        const stream *s = &a->streams[i];
        if (s->access != 0 || a->tiling->schedule->store == TW_STORE_PLAIN)
            lines += s->lines;
    }
    return lines * TW_LINE_BYTES;
}

/* Adds a loop that takes `axis` to `extent`, and charges for the reuse that the caches lose. */
static void add_loop(analysis *a, int axis, int64_t extent)
{
    if (extent <= a->extents[axis])
        return;
    double occupied = occupied_bytes(a), pages = 1;
    for (int i = 0; i < a->count; i++)
        pages += a->streams[i].pages;
    double forgotten = miss_rate(pages, a->costs->of[TW_COST_PAGES]);
    bool in_registers = a->level == TW_AT_INNER && !(a->group->parallel & TW_AXIS(axis));
    a->trips /= (double)extent / (double)a->extents[axis];
    a->extents[axis] = extent;
    for (int i = 0; i < a->count; i++) {
        stream *s = &a->streams[i];
        if (s->lines == 0)
            continue;
        double rates[CACHES];
        for (int c = 0; c < CACHES; c++)
            rates[c] = miss_rate(fmax(occupied, s->crowding[c]), a->capacity[c]);
        if ((s->axes & TW_AXIS(axis)) && a->level <= s->stops)
            measure(a, s);
        double reused = fmax(s->touches - s->lines * a->trips, 0);
        double revisited = fmax(s->page_touches - s->pages * a->trips, 0);
        s->page_touches -= revisited;
        s->page_misses += in_registers && s->access == 0 ? 0 : revisited * forgotten;
        s->touches -= reused;
        for (int c = 0; c < CACHES; c++)
            s->misses[c] += in_registers && !(s->axes & TW_AXIS(axis)) && s->access == 0
                                ? 0
                                : reused * rates[c];
    }
}

static void add_loops(analysis *a, tw_axes axes, tw_place to)
{
    int ordered[TW_MAX_AXES];
    for (int k = tw_tiling_order(a->tiling, axes, ordered) - 1; k >= 0; k--)
        add_loop(a, ordered[k], a->tiling->tiles[to][ordered[k]]);
}

/* The next tile may continue a run. */
static void add_outer_loops(analysis *a)
{
    int ordered[TW_MAX_AXES];
    bool is_next = true;
    for (int k = tw_tiling_order(a->tiling, a->group->parallel, ordered) - 1; k >= 0; k--) {
        bool loops = a->tiling->tiles[TW_AT_OUTER][ordered[k]] > a->extents[ordered[k]];
        add_loop(a, ordered[k], a->tiling->tiles[TW_AT_OUTER][ordered[k]]);
        for (int i = 0; loops && is_next && i < a->count; i++)
            a->streams[i].tile_run = fmin(a->streams[i].run, 2 * a->streams[i].tile_run);
        is_next &= !loops;
    }
}

/* The streams that are first touched once for each tile of this level. */
static void start_streams(analysis *a, tw_traffic *traffic)
{
    for (int i = 0; i < a->count; i++) {
        stream *s = &a->streams[i];
        if (s->starts != a->level)
            continue;
        measure(a, s);
        s->touches = s->lines * a->trips;
        s->page_touches = s->pages * a->trips;
        s->box_run = s->steady_run = s->run;
        s->box_rows = s->rows;
    }
    for (int k = 0; k < a->tiling->anatomy->stage_count; k++)
        if (a->tiling->schedule->places[k] == a->level)
            traffic->fills[k] = a->trips;
}

static void run_loops(analysis *a, tw_traffic *traffic)
{
    const tw_group *g = a->group;
    tw_axes tiled = g->parallel | g->reduced;
    for (int axis = 0; axis < g->axis_count; axis++)
        a->extents[axis] = a->tiling->tiles[TW_AT_USE][axis];
    for (int axis = 0; axis < g->axis_count; axis++)
        a->trips *= (double)a->tiling->tiles[TW_AT_WHOLE][axis] / (double)a->extents[axis];
    start_streams(a, traffic);
    a->level = TW_AT_INNER;
    add_loops(a, ~tiled, TW_AT_WHOLE);
    add_loops(a, g->reduced, TW_AT_INNER);
    a->streams[0].first_touches = a->streams[0].touches;
    add_loops(a, g->parallel, TW_AT_INNER);
    start_streams(a, traffic);
    for (int i = 0; i < a->count; i++) {
        a->streams[i].tile_run = a->streams[i].run;
        a->streams[i].tile_rows = a->streams[i].most_rows;
        a->streams[i].tile_lines = a->streams[i].lines;
    }
    a->level = TW_AT_OUTER;
    add_outer_loops(a);
    start_streams(a, traffic);
    a->level = TW_AT_WHOLE;
    add_loops(a, g->reduced, TW_AT_WHOLE);
    add_loops(a, g->parallel, TW_AT_WHOLE);
    start_streams(a, traffic);
}

/* The pieces of up to a line that all the boxes cut an access into. */
static double count_box_lines(const analysis *a, int access)
{
    const tw_group *g = a->group;
    const int64_t *box = a->tiling->tiles[TW_AT_USE];
    int64_t size = tw_types[g->buffers[g->accesses[access].buffer].type].size;
    tw_runs runs = tw_runs_of_box(g->accesses[access].strides, box, g->parallel, 0);
    return (double)tw_axes_volume(g->extents, g->parallel & ~runs.along) *
           (double)tw_tiling_count(a->tiling, TW_AT_USE, runs.along) *
           (double)tw_divide_up(runs.length * size, TW_LINE_BYTES);
}

static void charge_joining(const analysis *a, double lines, tw_traffic *traffic)
{
    const double *cost = a->costs->of;
    tw_runs runs = tw_join_runs(a->tiling);
    double slot_bytes = (double)tw_join_bytes(a->tiling);
    double rows = (double)tw_axes_volume(a->group->extents, a->group->parallel & ~runs.along) *
                  (double)tw_tiling_count(a->tiling, TW_AT_INNER, runs.along);
    traffic->stalled += rows * cost[TW_COST_JOIN_END];
    traffic->busy += count_box_lines(a, 0) * cost[TW_COST_JOIN] +
                     lines * cost[TW_COST_SLOT] *
                         (miss_rate(2 * slot_bytes, a->capacity[0]) +
                          4 * miss_rate(2 * slot_bytes, a->capacity[1]));
}

static void charge_streaming(const analysis *a, const stream *s, tw_traffic *traffic)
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
                  (cost[TW_COST_STREAM_SPREAD] * log2(s->tile_rows) +
                   cost[TW_COST_STREAM_CROWD] * log2(fmin(fmax(s->spacing / 256, 1), 64)));
    if (a->tiling->schedule->join)
        charge_joining(a, lines, traffic);
    *(buffered ? &traffic->stalled : &traffic->draining) += cycles;
    if (buffered)
        traffic->stalled +=
            lines *
            (cost[TW_COST_BUFFER_ROW] / s->tile_run +
             2 * cost[TW_COST_LINE] * miss_rate(s->tile_lines * TW_LINE_BYTES, a->capacity[0]) +
             2 * cost[TW_COST_LINE_2] * miss_rate(s->tile_lines * TW_LINE_BYTES, a->capacity[1]));
}

/* How the lines of a stream are fetched before their use. */
typedef struct {
    double share;  /* that come in time */
    double price;  /* of one that does, against a demanded line of a long run */
    double jammed; /* the share of that price which stalls */
} fetching;

static fetching charge_ahead(const analysis *a, const stream *s, tw_traffic *traffic)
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
        lines / (lines + boxes * cost[TW_COST_AHEAD_EXCESS])};
}

/* Charges for issuing prefetches. */
static fetching charge_prefetches(const analysis *a, const stream *s, double tile_bytes,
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
    return (fetching){(1 - miss_rate(2 * tile_bytes, a->capacity[1])) * tile_bytes /
                          (tile_bytes + cost[TW_COST_LEAD]) *
                          (1 - (double)a->tiling->tasks / tiles),
                      cost[TW_COST_FETCHED] + cost[TW_COST_FETCHED_SCATTER] *
                                                  pow(fmax(s->tile_run, 1), -cost[TW_COST_DECAY]),
                      burst / (burst + cost[TW_COST_BURST])};
}

static void charge(const analysis *a, const stream *s, double tile_bytes, tw_traffic *traffic)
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
    for (int c = 0; c < CACHES; c++) {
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
        traffic->flowing += early * fetched.price * (1 - fetched.jammed);
        traffic->stalled += early * fetched.price * fetched.jammed;
        if (s->access != TW_NONE && s->stage != TW_NONE) {
            traffic->filling[s->stage] += late + stalls * cost[TW_COST_FILL_SCATTER];
        } else {
            traffic->flowing += late + stalls * (1 - exposed);
            traffic->stalled += stalls * exposed;
        }
        if (s->access == TW_NONE) /* writing it misses too, if it is large */
            traffic->filling[s->stage] += traffic->fills[s->stage] * s->lines *
                                          cost[TW_COST_LINE + c] * cost[TW_COST_SCRATCH_WRITE] *
                                          miss_rate(s->lines * TW_LINE_BYTES * 1.5, a->capacity[c]);
    }
}

/* Of the whole problem, where reads of one tensor in several orders meet the same lines. */
static double distinct_bytes(const analysis *a)
{
    const tw_access *accesses = a->group->accesses;
    double bytes = occupied_bytes(a);
    for (int i = 1; i < a->count; i++) {
        const stream *s = &a->streams[i];
        bool repeats = false;
        for (const stream *t = a->streams; t < s && s->access != TW_NONE; t++)
            repeats |= t->access != TW_NONE && t->axes == s->axes &&
                       accesses[t->access].buffer == accesses[s->access].buffer;
        bytes -= repeats ? s->lines * TW_LINE_BYTES : 0;
    }
    return bytes;
}

/* A pointer that a loop moves comes back to its data only after all the rest. */
static double travelled_bytes(const analysis *a, const stream *s)
{
    if (s->access == TW_NONE)
        return 0;
    return (double)a->group->buffers[a->group->accesses[s->access].buffer].travel * s->element;
}

tw_traffic tw_traffic_estimate(const tw_tiling *tiling, const tw_costs *costs)
{
    const tw_target *target = tiling->anatomy->target;
    int threads = (int)tw_min(tiling->schedule->threads, tiling->tasks);
    analysis a; /* too large to clear on every estimate */
    a.streams[0].touches = 0;
    a.tiling = tiling;
    a.group = tiling->anatomy->group;
    a.costs = costs;
    a.count = 0;
    a.trips = 1;
    a.level = TW_AT_USE;
    for (int c = 0; c < CACHES; c++)
        a.capacity[c] = (double)target->cache_bytes[c] * costs->of[TW_COST_CAPACITY + c];
    /* The last cache is shared, with other programs too. */
    a.capacity[2] = fmax(a.capacity[2] / threads, a.capacity[1]);
    tw_traffic traffic = {0};
    int64_t pieces[TW_MAX_AXES];
    a.ticks =
        tiling->schedule->prefetch > TW_PREFETCH_BOX ? (double)tw_tiling_ticks(tiling, pieces) : 1;
    find_streams(&a);
    run_loops(&a, &traffic);
    double occupied = distinct_bytes(&a) / threads, tile_bytes = 0;
    for (int i = 0; i < a.count; i++)
        if (a.streams[i].access != 0 || tiling->schedule->store == TW_STORE_PLAIN)
            tile_bytes += a.streams[i].tile_lines * TW_LINE_BYTES *
                          (a.streams[i].access == TW_NONE ? 0.5 : 1);
    for (int i = 0; i < a.count; i++) {
        stream *s = &a.streams[i];
        double between = occupied + travelled_bytes(&a, s) / threads;
        for (int c = 0; c < CACHES; c++) /* what is left from the last call */
            s->misses[c] += s->touches * miss_rate(between, a.capacity[c]);
        traffic.stalled +=
            s->page_misses * costs->of[s->access ? TW_COST_PAGE : TW_COST_WRITTEN_PAGE];
        if (s->access == 0 && tiling->schedule->store != TW_STORE_PLAIN)
            charge_streaming(&a, s, &traffic);
        else
            charge(&a, s, tile_bytes, &traffic);
    }
    return traffic;
}
