/* Tile counts, and the layouts and sizes of what a kernel keeps in scratch. */
#include "codegen/tiling.h"

#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "codegen/graph.h"

enum {
    LONGEST_SINGLE_SUM = 1 << 20, /* beyond this, partial f32 totals are kept in f64 */
    MOST_STAGE_VECTORS = 32,
    MOST_STAGE_VARIANTS = 8,
    LINES_A_TICK = 12,
    FEWEST_STEPS = 6 /* of a sum, between ticks */
};

int tw_anatomy_peelable(const tw_anatomy *anatomy)
{
    const tw_group *g = anatomy->group;
    const tw_access *out = &g->accesses[0];
    int64_t size = tw_types[g->buffers[0].type].size, line = TW_LINE_BYTES / size;
    int fastest = TW_NONE;
    TW_EACH_AXIS (axis, g->parallel) {
        if (out->strides[axis] == 1 && g->extents[axis] >= line)
            fastest = (int)axis;
        else if (out->strides[axis] % line)
            return TW_NONE;
    }
    bool is_off = (g->buffers[0].phase + out->offset * size) % TW_LINE_BYTES != 0;
    return is_off && size >= 4 && g->buffers[0].phase % size == 0 ? fastest : TW_NONE;
}

int64_t tw_tiling_count(const tw_tiling *tiling, tw_place level, tw_axes axes)
{
    int64_t counts[TW_MAX_AXES];
    TW_EACH_AXIS (axis, axes) {
        int64_t whole = tiling->tiles[TW_AT_WHOLE][axis], size = tiling->tiles[level][axis];
        int64_t outer = level == TW_AT_INNER ? tiling->tiles[TW_AT_OUTER][axis] : whole;
        counts[axis] = outer == whole ? tw_divide_up(whole, size)
                                      : whole / outer * tw_divide_up(outer, size) +
                                            tw_divide_up(whole % outer, size);
    }
    return tw_axes_volume(counts, axes);
}

void tw_tiling_make(const tw_anatomy *anatomy, const tw_schedule *schedule, tw_tiling *tiling)
{
    const tw_group *g = anatomy->group;
    tiling->anatomy = anatomy;
    tiling->schedule = schedule;
    tiling->lanes = anatomy->lanes >> schedule->narrow;
    tiling->peeled = schedule->peel ? tw_anatomy_peelable(anatomy) : TW_NONE;
    int64_t size = tw_types[g->buffers[0].type].size;
    uint64_t start = (uint64_t)(g->buffers[0].phase + g->accesses[0].offset * size);
    tiling->skip = tiling->peeled == TW_NONE ? 0 : (int64_t)(start % TW_LINE_BYTES) / size;
    for (int axis = 0; axis < g->axis_count; axis++) {
        int64_t extent = g->extents[axis];
        int64_t whole = extent + (axis == tiling->peeled ? tiling->skip : 0);
        tiling->tiles[TW_AT_USE][axis] = schedule->box[axis];
        tiling->tiles[TW_AT_INNER][axis] =
            schedule->inner[axis] < extent ? schedule->inner[axis] : whole;
        tiling->tiles[TW_AT_OUTER][axis] =
            schedule->outer[axis] < extent ? schedule->outer[axis] : whole;
        tiling->tiles[TW_AT_WHOLE][axis] = whole;
    }
    tiling->passes = tw_tiling_count(tiling, TW_AT_INNER, g->reduced);
    tiling->tasks = tw_tiling_count(tiling, TW_AT_OUTER, g->parallel) * schedule->split;
    tiling->has_partials = false;
    if (g->term == TW_NONE)
        return;
    tw_type type = g->nodes[g->term].type;
    bool widens = tw_types[type].part == TW_F32 && g->reducer == TW_OP_ADD &&
                  tw_axes_volume(g->extents, g->reduced) > LONGEST_SINGLE_SUM;
    tiling->partial_type = !widens ? type : type == TW_F32 ? TW_F64 : TW_C128;
    tiling->has_partials =
        schedule->split > 1 || (tiling->passes > 1 && (widens || g->update == TW_NONE));
}

int tw_tiling_order(const tw_tiling *tiling, tw_axes axes, int *ordered)
{
    int count = 0;
    for (int k = 0; k < tiling->anatomy->group->axis_count; k++)
        if (axes & TW_AXIS(tiling->schedule->order[k]))
            ordered[count++] = tiling->schedule->order[k];
    return count;
}

void tw_tiling_task_strides(const tw_tiling *tiling, int64_t *strides)
{
    int ordered[TW_MAX_AXES];
    int64_t stride = 1;
    for (int k = tw_tiling_order(tiling, tiling->anatomy->group->parallel, ordered) - 1; k >= 0;
         k--) {
        strides[ordered[k]] = stride;
        stride *= tw_tiling_count(tiling, TW_AT_OUTER, TW_AXIS(ordered[k]));
    }
}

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
    const tw_axes sets[] = {g->reduced, g->parallel};
    for (int set = 0; set < 2; set++) {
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

int64_t tw_tiling_variants(const tw_tiling *tiling, const int64_t *box, tw_axes axes)
{
    int64_t counts[TW_MAX_AXES];
    TW_EACH_AXIS (axis, axes) {
        bool has_tail = tiling->schedule->run_time ? box[axis] > 1
                                                   : tiling->tiles[TW_AT_WHOLE][axis] % box[axis];
        counts[axis] = 1 + has_tail + ((int)axis == tiling->peeled);
    }
    return tw_axes_volume(counts, axes);
}

int tw_tiling_alignment(const tw_tiling *tiling)
{
    const tw_group *g = tiling->anatomy->group;
    const int64_t *box = tiling->schedule->box, *strides = g->accesses[0].strides;
    int64_t size = tw_types[g->buffers[0].type].size;
    int64_t start =
        tw_group_minds_phase(g) ? g->buffers[0].phase + g->accesses[0].offset * size : 16;
    int64_t bits = TW_LINE_BYTES | (tiling->schedule->peel ? 0 : start);
    tw_axes along = tw_runs_of_box(strides, box, g->parallel, 0).along;
    TW_EACH_AXIS (axis, g->parallel)
        if (!(along & TW_AXIS(axis)) || box[axis] < g->extents[axis])
            bits |= strides[axis] * size * (along & TW_AXIS(axis) ? box[axis] : 1);
    return (int)(bits & -bits);
}

bool tw_tiling_prefetches(const tw_tiling *tiling, int access)
{
    const tw_group *g = tiling->anatomy->group;
    const tw_schedule *schedule = tiling->schedule;
    if (!(schedule->prefetch & (access ? TW_PREFETCH_INPUT : TW_PREFETCH_OUTPUT)))
        return false;
    for (int s = 0; s < tiling->anatomy->stage_count; s++)
        if (tiling->anatomy->stages[s].access == access && schedule->places[s] > TW_AT_INNER)
            return false;
    /* Of shifted reads of one buffer, the first stands for all. */
    for (int other = 1; other < access; other++)
        if (g->accesses[other].buffer == g->accesses[access].buffer &&
            memcmp(g->accesses[other].strides, g->accesses[access].strides,
                   sizeof(int64_t) * (size_t)g->axis_count) == 0)
            return false;
    tw_axes axes = tw_access_axes(g, &g->accesses[access]);
    bool changes = false;
    TW_EACH_AXIS (axis, axes)
        changes |= tiling->tiles[TW_AT_INNER][axis] < tiling->tiles[TW_AT_OUTER][axis];
    return changes && !(axes & ~(g->parallel | g->reduced));
}

/* Cuts the sum into about `wanted` pieces, and returns how many. */
static int64_t cut_sum(const tw_tiling *tiling, int64_t wanted, int64_t *pieces)
{
    const int64_t *box = tiling->tiles[TW_AT_USE], *inner = tiling->tiles[TW_AT_INNER];
    tw_axes reduced = tiling->anatomy->group->reduced;
    int64_t steps = tw_axes_volume(inner, reduced) / tw_axes_volume(box, reduced), count = 1;
    int64_t room = wanted < 2 ? INT64_MAX : tw_max(steps / wanted, FEWEST_STEPS);
    int ordered[TW_MAX_AXES];
    for (int k = tw_tiling_order(tiling, reduced, ordered) - 1; k >= 0; k--) {
        int axis = ordered[k];
        int64_t boxes = tw_divide_up(inner[axis], box[axis]), cuts = tw_max(boxes / room, 1);
        pieces[axis] = tw_divide_up(boxes, cuts) * box[axis];
        count *= tw_divide_up(inner[axis], pieces[axis]);
        room = tw_max(room / boxes, 1);
    }
    return count;
}

int64_t tw_tiling_ticks(const tw_tiling *tiling, int64_t *pieces)
{
    const tw_group *g = tiling->anatomy->group;
    int64_t lines = 0;
    for (int a = 0; a < g->access_count; a++)
        if (tw_tiling_prefetches(tiling, a))
            lines +=
                tw_axes_volume(tiling->tiles[TW_AT_INNER], tw_access_axes(g, &g->accesses[a])) /
                (TW_LINE_BYTES / tw_types[g->buffers[g->accesses[a].buffer].type].size);
    int64_t boxes[TW_MAX_AXES];
    tw_axes parallel = tiling->anatomy->group->parallel;
    TW_EACH_AXIS (axis, parallel)
        boxes[axis] = tiling->tiles[TW_AT_INNER][axis] / tiling->tiles[TW_AT_USE][axis];
    if (tiling->peeled != TW_NONE && boxes[tiling->peeled] > 1)
        boxes[tiling->peeled] -= tiling->tiles[TW_AT_INNER][tiling->peeled] ==
                                 tiling->tiles[TW_AT_WHOLE][tiling->peeled];
    int64_t ticks = tw_axes_volume(boxes, parallel);
    ticks *= cut_sum(tiling, lines / ticks / LINES_A_TICK, pieces);
    if (tiling->schedule->store != TW_STORE_BUFFERED)
        return ticks;
    tw_layout layout;
    return ticks + tw_tiling_buffer_layout(tiling, &layout).rows;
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
    return bytes;
}

size_t tw_tiling_scratch_bytes(const tw_tiling *tiling)
{
    return tw_tiling_shared_bytes(tiling) +
           tw_tiling_thread_bytes(tiling) * (size_t)tiling->schedule->threads;
}
