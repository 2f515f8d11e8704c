/* The loops are taken from the inside out. What one more loop reuses is still in a cache if
 * everything touched by one of its iterations fits there. */
#include "tuner/footprint.h"

#include <math.h>
#include <stdlib.h>

#include "base/numbers.h"
#include "codegen/graph.h"

enum { PAGE_BYTES = 4096 };

/* The size of one way of each cache: rows this far apart compete for the same sets. */
static const int64_t way_bytes[TW_CACHES] = {4096, 65536, 0};

static tw_stream_use *add_stream(tw_footprint *a, int access, tw_axes axes, tw_type type)
{
    tw_stream_use *s = &a->streams[a->count++];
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
    for (int c = 0; c < TW_CACHES; c++)
        s->misses[c] = s->crowding[c] = 0;
    s->count = access == TW_NONE
                   ? 0
                   : tw_axes_by_stride(a->group->accesses[access].strides, axes, s->sorted);
    return s;
}

static void find_streams(tw_footprint *a)
{
    const tw_group *g = a->group;
    const tw_anatomy *anatomy = a->tiling->anatomy;
    for (int x = 0; x < g->access_count && a->count < TW_MOST_STREAMS - 1; x++) {
        const tw_access *access = &g->accesses[x];
        tw_axes axes = tw_access_axes(g, access);
        bool repeats = x > 1 && g->accesses[x - 1].buffer == access->buffer &&
                       tw_access_axes(g, &g->accesses[x - 1]) == axes &&
                       g->accesses[x - 1].offset != access->offset;
        if (repeats || (x && !axes) || tw_access_is_shifted(g, x))
            continue;
        tw_stream_use *s = add_stream(a, x, axes, g->buffers[access->buffer].type);
        for (int k = 0; k < anatomy->stage_count && s->stage == TW_NONE; k++) {
            if (anatomy->stages[k].access != x || a->tiling->schedule->places[k] == TW_AT_USE)
                continue;
            tw_stream_use *scratch = add_stream(a, TW_NONE, anatomy->stages[k].axes,
                                                g->nodes[anatomy->stages[k].node].type);
            s->stage = scratch->stage = k;
            s->starts = scratch->stops = a->tiling->schedule->places[k];
        }
    }
}

static double count_pages(const tw_footprint *a, const tw_stream_use *s)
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

static void measure(const tw_footprint *a, tw_stream_use *s)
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
    for (int c = 0; c < TW_CACHES; c++) {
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

static double occupied_bytes(const tw_footprint *a)
{
    double lines = 0;
    for (int i = 0; i < a->count; i++) {
        const tw_stream_use *s = &a->streams[i];
        if (s->access != 0 || a->tiling->schedule->store == TW_STORE_PLAIN)
            lines += s->lines;
    }
    return lines * TW_LINE_BYTES;
}

/* Adds a loop that takes `axis` to `extent`, and charges for the reuse that the caches lose. */
static void add_loop(tw_footprint *a, int axis, int64_t extent)
{
    if (extent <= a->extents[axis])
        return;
    double occupied = occupied_bytes(a), pages = 1;
    for (int i = 0; i < a->count; i++)
        pages += a->streams[i].pages;
    double forgotten = tw_miss_rate(pages, a->costs->of[TW_COST_PAGES]);
    bool in_registers = a->level == TW_AT_INNER && !(a->group->parallel & TW_AXIS(axis));
    a->trips /= (double)extent / (double)a->extents[axis];
    a->extents[axis] = extent;
    for (int i = 0; i < a->count; i++) {
        tw_stream_use *s = &a->streams[i];
        if (s->lines == 0)
            continue;
        double rates[TW_CACHES];
        for (int c = 0; c < TW_CACHES; c++)
            rates[c] = tw_miss_rate(fmax(occupied, s->crowding[c]), a->capacity[c]);
        if ((s->axes & TW_AXIS(axis)) && a->level <= s->stops)
            measure(a, s);
        double reused = fmax(s->touches - s->lines * a->trips, 0);
        double revisited = fmax(s->page_touches - s->pages * a->trips, 0);
        s->page_touches -= revisited;
        s->page_misses += in_registers && s->access == 0 ? 0 : revisited * forgotten;
        s->touches -= reused;
        for (int c = 0; c < TW_CACHES; c++)
            s->misses[c] += in_registers && !(s->axes & TW_AXIS(axis)) && s->access == 0
                                ? 0
                                : reused * rates[c];
    }
}

static void add_loops(tw_footprint *a, tw_axes axes, tw_place to)
{
    int ordered[TW_MAX_AXES];
    for (int k = tw_tiling_order(a->tiling, axes, ordered) - 1; k >= 0; k--)
        add_loop(a, ordered[k], a->tiling->tiles[to][ordered[k]]);
}

/* The next tile may continue a run. */
static void add_outer_loops(tw_footprint *a)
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
static void start_streams(tw_footprint *a, tw_traffic *traffic)
{
    for (int i = 0; i < a->count; i++) {
        tw_stream_use *s = &a->streams[i];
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

static void run_loops(tw_footprint *a, tw_traffic *traffic)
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

void tw_footprint_find(const tw_tiling *tiling, const tw_costs *costs, tw_footprint *a,
                       tw_traffic *traffic)
{
    const tw_target *target = tiling->anatomy->target;
    a->threads = (int)tw_min(tiling->schedule->threads, tiling->tasks);
    a->streams[0].touches = 0;
    a->tiling = tiling;
    a->group = tiling->anatomy->group;
    a->costs = costs;
    a->count = 0;
    a->trips = 1;
    a->level = TW_AT_USE;
    for (int c = 0; c < TW_CACHES; c++)
        a->capacity[c] = (double)target->cache_bytes[c] * costs->of[TW_COST_CAPACITY + c];
    /* The last cache is shared, with other programs too. */
    a->capacity[2] = fmax(a->capacity[2] / a->threads, a->capacity[1]);
    int64_t pieces[TW_MAX_AXES];
    a->ticks =
        tiling->schedule->prefetch > TW_PREFETCH_BOX ? (double)tw_tiling_ticks(tiling, pieces) : 1;
    find_streams(a);
    run_loops(a, traffic);
}

double tw_footprint_bytes(const tw_footprint *a)
{
    const tw_access *accesses = a->group->accesses;
    double bytes = occupied_bytes(a);
    for (int i = 1; i < a->count; i++) {
        const tw_stream_use *s = &a->streams[i];
        bool repeats = false;
        for (const tw_stream_use *t = a->streams; t < s && s->access != TW_NONE; t++)
            repeats |= t->access != TW_NONE && t->axes == s->axes &&
                       accesses[t->access].buffer == accesses[s->access].buffer;
        bytes -= repeats ? s->lines * TW_LINE_BYTES : 0;
    }
    return bytes;
}
