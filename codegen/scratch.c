/* The layouts and sizes of what a kernel keeps in scratch: the second half of codegen/tiling.h. */
#include "codegen/tiling.h"

#include <stdlib.h>

#include "base/numbers.h"
#include "codegen/cpu/join.h"
#include "codegen/graph.h"

enum { MOST_STAGE_VECTORS = 32, MOST_STAGE_VARIANTS = 8 };

void tw_tiling_region(const tw_tiling *tiling, int stage, int64_t *extents)
{
    const tw_reused *s = &tiling->anatomy->stages[stage];
    tw_place place = tiling->schedule->places[stage];
    TW_EACH_AXIS (axis, s->axes) {
        bool by_pass = place == TW_AT_OUTER && (tiling->anatomy->group->reduced & TW_AXIS(axis));
        extents[axis] = tiling->tiles[by_pass ? TW_AT_INNER : place][axis];
    }
    tw_stage_region(s, extents);
}

static void start_layout(const tw_group *g, tw_type type, tw_layout *layout)
{
    layout->type = type;
    layout->imaginary = layout->offset = 0;
    layout->size = 1;
    for (int axis = 0; axis < g->axis_count; axis++)
        layout->axes[axis] = (tw_digits){.split = 1};
}

static void add_digit(tw_layout *layout, int64_t *stride, int64_t extent)
{
    *stride = layout->size;
    if (__builtin_mul_overflow(layout->size, extent, &layout->size) ||
        layout->size > INT64_MAX >> 24)
        layout->size = INT64_MAX >> 24;
}

static void add_parts(tw_layout *layout)
{
    if (tw_type_is_complex(layout->type))
        add_digit(layout, &layout->imaginary, 2);
}

static void add_box_digit(const tw_tiling *tiling, int axis, tw_layout *layout)
{
    tw_digits *digits = &layout->axes[axis];
    if (digits->split == 1 && tiling->schedule->box[axis] > 1) {
        digits->split = tiling->schedule->box[axis];
        add_digit(layout, &digits->fine, digits->split);
    }
}

void tw_tiling_stage_layout(const tw_tiling *tiling, int stage, tw_layout *layout)
{
    const tw_group *g = tiling->anatomy->group;
    const tw_schedule *schedule = tiling->schedule;
    const tw_reused *s = &tiling->anatomy->stages[stage];
    int64_t extents[TW_MAX_AXES];
    int sorted[TW_MAX_AXES];
    tw_tiling_region(tiling, stage, extents);
    start_layout(g, g->nodes[s->node].type, layout);
    int count = tw_axes_by_stride(g->accesses[0].strides, s->axes, sorted);
    if (s->has_halo) { /* its uses start anywhere, so each axis stays one digit */
        for (int k = 0; k < count; k++)
            add_digit(layout, &layout->axes[sorted[k]].coarse, extents[sorted[k]]);
        add_parts(layout);
        return;
    }
    for (int k = 0; k < schedule->lane_count; k++)
        if (s->axes & TW_AXIS(schedule->lanes[k]))
            add_box_digit(tiling, schedule->lanes[k], layout);
    for (int k = 0; g->term == TW_NONE && k < count; k++)
        add_box_digit(tiling, sorted[k], layout);
    if (2 * layout->size > tiling->lanes)
        layout->size = tw_round_up(layout->size, tiling->lanes);
    add_parts(layout);
    for (int k = 0; k < count; k++)
        add_box_digit(tiling, sorted[k], layout);
    const tw_axes sets[] = {~(g->reduced | g->parallel), g->reduced, g->parallel};
    for (int set = 0; set < TW_COUNT(sets); set++) {
        for (int k = tw_tiling_order(tiling, s->axes & sets[set], sorted) - 1; k >= 0; k--) {
            tw_digits *digits = &layout->axes[sorted[k]];
            add_digit(layout, &digits->coarse, tw_divide_up(extents[sorted[k]], digits->split));
        }
    }
}

/* A box must divide the digit that it lies in, or be a multiple of it. Returns the least such
 * length near `wanted` that is within `extent`. */
static int64_t fit_length(int64_t wanted, int64_t split, int64_t extent)
{
    if (wanted <= split) {
        int64_t length = tw_max(wanted, 1);
        while (split % length)
            length++;
        return length;
    }
    int64_t length = tw_min(tw_round_up(wanted, split), tw_round_up(extent, split));
    if (extent < 2 * length && extent % length && extent <= wanted * 3 / 2)
        return tw_round_up(extent, split); /* one box rather than a box and a tail */
    return length;
}

/* Lengthens the box along its smallest strides until it has a run of `wanted` elements. */
static void grow_for_source(const tw_tiling *tiling, const tw_reused *s, const tw_layout *layout,
                            const int64_t *extents, int64_t wanted, int64_t *box)
{
    const int64_t *strides = tiling->anatomy->group->accesses[s->access].strides;
    int sorted[TW_MAX_AXES];
    int count = tw_axes_by_stride(strides, s->axes, sorted);
    int64_t run = 1;
    for (int k = 0; k < count && 2 * run <= wanted; k++) {
        int axis = sorted[k];
        if (strides[axis] == 0)
            continue;
        if (llabs(strides[axis]) > run + 1)
            return;
        int64_t length = fit_length(wanted / run, layout->axes[axis].split, extents[axis]);
        box[axis] = tw_max(box[axis], length);
        if (box[axis] < extents[axis])
            return;
        run *= extents[axis];
    }
}

/* Likewise along the layout's own digits. */
static void grow_for_layout(const tw_reused *s, const tw_layout *layout, const int64_t *extents,
                            int64_t wanted, int64_t *box)
{
    int64_t keys[TW_MAX_AXES];
    int sorted[TW_MAX_AXES];
    TW_EACH_AXIS (axis, s->axes)
        keys[axis] =
            layout->axes[axis].split > 1 ? layout->axes[axis].fine : layout->axes[axis].coarse;
    int count = tw_axes_by_stride(keys, s->axes, sorted);
    int64_t run = 1;
    for (int k = 0; k < count && 2 * run <= wanted; k++) {
        int axis = sorted[k];
        int64_t split = layout->axes[axis].split, length = wanted / run;
        if (split > 1)
            length = split * run < 2 * wanted || wanted % run || split % length ? split : length;
        box[axis] = fit_length(length, split, extents[axis]);
        run *= box[axis];
    }
}

void tw_tiling_stage_box(const tw_tiling *tiling, int stage, const tw_layout *layout, int64_t *box)
{
    const tw_anatomy *anatomy = tiling->anatomy;
    const tw_reused *s = &anatomy->stages[stage];
    int64_t extents[TW_MAX_AXES];
    int parts = tw_type_parts(layout->type);
    tw_tiling_region(tiling, stage, extents);
    for (int64_t wanted = tiling->lanes;; wanted /= 2) {
        for (int axis = 0; axis < anatomy->group->axis_count; axis++)
            box[axis] = 1;
        grow_for_layout(s, layout, extents, wanted > 1 ? tiling->lanes : 1, box);
        grow_for_source(tiling, s, layout, extents, wanted / parts, box);
        if (tiling->peeled != TW_NONE && (s->axes & TW_AXIS(tiling->peeled)))
            box[tiling->peeled] = tiling->schedule->box[tiling->peeled];
        int64_t variants = 1;
        TW_EACH_AXIS (axis, s->axes)
            if (box[axis] < extents[axis] || tiling->schedule->run_time)
                variants *= tw_tiling_variants(tiling, box, TW_AXIS(axis));
        if (wanted == 1 ||
            (variants <= MOST_STAGE_VARIANTS &&
             tw_axes_volume(box, s->axes) * parts <= MOST_STAGE_VECTORS * (int64_t)tiling->lanes))
            return;
    }
}

tw_runs tw_tiling_buffer_layout(const tw_tiling *tiling, tw_layout *layout)
{
    const tw_group *g = tiling->anatomy->group;
    const int64_t *tile = tiling->tiles[TW_AT_INNER], *strides = g->accesses[0].strides;
    tw_runs runs = {.length = 1, .rows = 1};
    int sorted[TW_MAX_AXES];
    int count = tw_axes_by_stride(strides, g->parallel, sorted), k = 0;
    start_layout(g, g->buffers[0].type, layout);
    add_parts(layout);
    for (bool whole = true; k < count && whole && strides[sorted[k]] == runs.length; k++) {
        int axis = sorted[k];
        add_digit(layout, &layout->axes[axis].coarse, tile[axis]);
        runs.length *= tile[axis];
        runs.along |= TW_AXIS(axis);
        whole = tile[axis] == g->extents[axis] && !tiling->schedule->run_time;
    }
    /* An odd number of lines a row spreads the rows over the cache's sets. */
    int64_t line = TW_LINE_BYTES / tw_types[tw_types[layout->type].part].size;
    layout->size = (tw_divide_up(layout->size, line) | 1) * line;
    for (; k < count; k++) {
        add_digit(layout, &layout->axes[sorted[k]].coarse, tile[sorted[k]]);
        runs.rows *= tile[sorted[k]];
    }
    return runs;
}

size_t tw_layout_bytes(const tw_layout *layout)
{
    return (size_t)tw_round_up(layout->size * tw_types[tw_types[layout->type].part].size,
                               TW_LINE_BYTES);
}

size_t tw_tiling_shared_bytes(const tw_tiling *tiling)
{
    if (!tiling->has_partials)
        return 0;
    const tw_group *g = tiling->anatomy->group;
    tw_layout layout = {.type = tiling->partial_type, .size = 1};
    int64_t stride;
    add_parts(&layout);
    add_digit(&layout, &stride, tw_axes_volume(g->extents, g->parallel));
    add_digit(&layout, &stride, tiling->schedule->split);
    return tw_layout_bytes(&layout);
}

size_t tw_tiling_thread_bytes(const tw_tiling *tiling)
{
    tw_layout layout;
    size_t bytes = 0;
    if (tw_target_is_gpu(tiling->anatomy->target))
        return 0;
    for (int stage = 0; stage < tiling->anatomy->stage_count; stage++) {
        if (tiling->schedule->places[stage] != TW_AT_USE) {
            tw_tiling_stage_layout(tiling, stage, &layout);
            bytes += tw_layout_bytes(&layout);
        }
    }
    if (tiling->schedule->store == TW_STORE_BUFFERED) {
        tw_tiling_buffer_layout(tiling, &layout);
        bytes += tw_layout_bytes(&layout);
    }
    return bytes + (tiling->schedule->join ? tw_join_bytes(tiling) : 0);
}

size_t tw_tiling_scratch_bytes(const tw_tiling *tiling)
{
    return tw_tiling_shared_bytes(tiling) +
           tw_tiling_thread_bytes(tiling) * (size_t)tiling->schedule->threads;
}
