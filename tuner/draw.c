/* Plausible schedules, built the way a person would: vectors along contiguous axes, the remaining
 * registers along axes that reuse them, and tiles that keep every tensor's runs long. */
#include <stdlib.h>

#include "codegen/graph.h"
#include "tuner/nests.h"

static const int64_t *pick_strides(tw_space *space, int output_odds)
{
    const tw_group *g = space->anatomy.group;
    int access = tw_space_below(space, g->access_count + output_odds);
    return g->accesses[access < g->access_count ? access : 0].strides;
}

/* Lists `axes` by rising stride, with those that have none last. */
static int rising(const int64_t *strides, tw_axes axes, int *sorted)
{
    int64_t keys[TW_MAX_AXES];
    TW_EACH_AXIS (axis, axes)
        keys[axis] = strides[axis] ? strides[axis] : INT64_MAX - (int64_t)axis;
    return tw_axes_by_stride(keys, axes, sorted);
}

/* Lengthens `tile` along the listed axes in turn until it holds about `wanted` points, and returns
 * how many of them that took. */
static int fill(const tw_group *g, const int *axes, int count, int64_t wanted, int slack,
                int64_t *tile)
{
    int64_t volume = 1;
    int k = 0;
    for (; k < count && 2 * volume <= wanted; k++) {
        int64_t extent = g->extents[axes[k]], length = wanted / volume;
        tile[axes[k]] =
            tw_max(tile[axes[k]], extent * 100 <= length * (100 + slack) ? extent : length);
        volume *= tile[axes[k]];
    }
    return k;
}

static void fill_by(const tw_group *g, const int64_t *strides, tw_axes axes, int64_t wanted,
                    int slack, int64_t *tile)
{
    int sorted[TW_MAX_AXES];
    TW_EACH_AXIS (axis, axes)
        axes &= strides[axis] ? ~(tw_axes)0 : ~TW_AXIS(axis);
    fill(g, sorted, tw_axes_by_stride(strides, axes, sorted), wanted, slack, tile);
}

/* The axes that the same reads move along as `axis`. */
static tw_axes kin(const tw_group *g, int axis)
{
    tw_axes axes = g->parallel | g->reduced;
    for (int a = 0; a < g->access_count; a++) {
        tw_axes used = tw_access_axes(g, &g->accesses[a]);
        axes &= used & TW_AXIS(axis) ? used : ~used;
    }
    return axes;
}

/* Some of `axes` in a good order, or now and then in another. */
static int pick_list(tw_space *space, tw_axes axes, int *sorted)
{
    int count = rising(pick_strides(space, 2), axes, sorted);
    for (int first = 0; first + 1 < count && first < 3; first++) {
        int other = first + tw_space_below(space, count - first), axis = sorted[first];
        if (tw_space_below(space, first ? 3 : 5) == 0) {
            sorted[first] = sorted[other];
            sorted[other] = axis;
        }
    }
    return count;
}

static void draw_sum_box(tw_space *space, tw_schedule *s)
{
    const tw_group *g = space->anatomy.group;
    tw_axes all = g->parallel | g->reduced;
    int sorted[TW_MAX_AXES], lanes = space->anatomy.lanes >> s->narrow;
    rising(pick_strides(space, 1), all, sorted);
    int leader = tw_space_below(space, 3) ? sorted[0] : tw_space_pick_axis(space, all);
    tw_axes along = tw_space_below(space, 5)   ? kin(g, leader)
                    : tw_space_below(space, 2) ? all
                                               : g->parallel;
    int count = (int)tw_min(pick_list(space, along, sorted), TW_MAX_LANE_AXES);
    s->lane_count =
        fill(g, sorted, count, (int64_t)lanes * TW_PICK(space, 1, 1, 2, 2, 3, 3, 4, 4, 5, 6, 8), 0,
             s->box);
    int64_t volume = 1;
    tw_axes taken = 0;
    for (int k = 0; k < s->lane_count; k++) {
        s->lanes[k] = sorted[k];
        volume *= s->box[sorted[k]];
        taken |= TW_AXIS(sorted[k]);
    }
    int parts = tw_type_parts(g->nodes[g->term].type);
    int64_t vectors = tw_divide_up(volume, lanes) * parts;
    int64_t room = (space->anatomy.target->registers - parts - vectors) / vectors;
    room = room * TW_PICK(space, 8, 8, 8, 7, 6, 4) / 8;
    for (int round = 0; round < 2 && room > 1 && (all & ~taken); round++) {
        tw_axes others = g->parallel & ~taken & (round || !tw_space_below(space, 6) ? all : ~along);
        tw_axes across = kin(g, tw_space_pick_axis(space, others ? others : all & ~taken)) & ~taken;
        fill(g, sorted, pick_list(space, across, sorted), room, 0, s->box);
        room /= tw_axes_volume(s->box, across);
        taken |= across;
    }
}

void tw_space_draw_box(tw_space *space, tw_schedule *s)
{
    const tw_group *g = space->anatomy.group;
    s->narrow = space->anatomy.target->vector_bytes == TW_LINE_BYTES &&
                tw_space_below(space, g->term == TW_NONE ? 3 : 8) == 0;
    int64_t lanes = space->anatomy.lanes >> s->narrow;
    for (int axis = 0; axis < g->axis_count; axis++)
        s->box[axis] = 1;
    if (g->term != TW_NONE) {
        draw_sum_box(space, s);
        return;
    }
    fill_by(g, g->accesses[0].strides, g->parallel, lanes * TW_PICK(space, 1, 1, 2, 2, 3, 4, 8),
            TW_PICK(space, 0, 50, 100), s->box);
    /* The rows of a stencil share their loads. */
    bool shifts = false;
    for (int a = 1; a < g->access_count; a++)
        shifts |= tw_access_is_shifted(g, a);
    if (shifts && g->parallel)
        fill_by(g, g->accesses[0].strides, TW_AXIS(tw_space_pick_axis(space, g->parallel)),
                TW_PICK(space, 1, 2, 4, 4, 6, 8), 0, s->box);
    for (int reads = TW_PICK(space, 1, 1, 1, 2); g->access_count > 1 && reads > 0; reads--)
        fill_by(g, g->accesses[1 + tw_space_below(space, g->access_count - 1)].strides, g->parallel,
                lanes * TW_PICK(space, 1, 2, 4, 4, 4, 8) / 4, TW_PICK(space, 0, 50, 100), s->box);
}

void tw_space_draw_tiles(tw_space *space, tw_schedule *s)
{
    const tw_group *g = space->anatomy.group;
    int sorted[TW_MAX_AXES];
    TW_EACH_AXIS (axis, g->parallel | g->reduced)
        s->inner[axis] = s->box[axis];
    int64_t steps = tw_axes_volume(s->box, g->reduced) *
                    TW_PICK(space, 64, 128, 192, 256, 384, 512, 1024, 4096);
    for (int a = 1; a < g->access_count; a++)
        if (tw_space_below(space, 2))
            fill_by(g, g->accesses[a].strides, g->reduced, TW_PICK(space, 8, 16, 32), 50, s->inner);
    for (int k = rising(pick_strides(space, 0), g->reduced, sorted), i = 0; i < k; i++) {
        int64_t others = tw_axes_volume(s->inner, g->reduced & ~TW_AXIS(sorted[i]));
        fill(g, &sorted[i], 1, steps / others, 40, s->inner);
    }
    for (int a = 0; a < g->access_count; a++) {
        const tw_access *access = &g->accesses[a];
        int64_t bytes = (int64_t)TW_LINE_BYTES
                        << tw_space_below(space, g->term == TW_NONE ? 7 : 10);
        fill_by(g, access->strides, g->parallel,
                bytes / tw_types[g->buffers[access->buffer].type].size, 50, s->inner);
    }
}

void tw_space_draw_order(tw_space *space, tw_schedule *s)
{
    const tw_group *g = space->anatomy.group;
    const tw_axes sets[] = {g->parallel, g->reduced};
    int sorted[TW_MAX_AXES], at = 0;
    for (int set = 0; set < 2; set++)
        for (int k = rising(pick_strides(space, set ? 0 : 1), sets[set], sorted) - 1; k >= 0; k--)
            s->order[at++] = sorted[k];
}

void tw_space_draw_tasks(tw_space *space, tw_schedule *s)
{
    const tw_group *g = space->anatomy.group;
    int threads = space->problem.threads, tasks = threads * TW_PICK(space, 0, 1, 1, 2, 2, 4, 8, 16);
    s->split = 1;
    TW_EACH_AXIS (axis, g->parallel)
        s->outer[axis] = g->extents[axis];
    if (g->reduced && tasks && tw_space_below(space, 4) == 0) {
        s->split = threads * TW_PICK(space, 1, 1, 2);
        int axis = s->order[__builtin_popcountll(g->parallel)];
        if (tw_space_below(space, 2))
            s->inner[axis] = tw_min(s->inner[axis], tw_divide_up(g->extents[axis], s->split));
        return;
    }
    tw_axes left = g->parallel;
    for (int k = 0; tasks > 1 && left; k++) {
        bool in_order = (left & TW_AXIS(s->order[k])) && tw_space_below(space, 2);
        int axis = in_order ? s->order[k] : tw_space_pick_axis(space, left);
        int64_t parts = tw_min(tasks, tw_divide_up(g->extents[axis], s->box[axis]));
        if (parts % 2 == 0 && parts > 2 && tw_space_below(space, 4) == 0)
            parts /= 2;
        s->outer[axis] = tw_divide_up(g->extents[axis], parts);
        tasks = (int)tw_divide_up(tasks, parts);
        left &= ~TW_AXIS(axis);
    }
}

void tw_space_draw_places(tw_space *space, tw_schedule *s)
{
    for (int stage = 0; stage < space->anatomy.stage_count; stage++) {
        const tw_group *g = space->anatomy.group;
        bool is_small = tw_axes_volume(g->extents, space->anatomy.stages[stage].axes) * 8 <
                        space->anatomy.target->cache_bytes[1];
        s->places[stage] =
            is_small ? TW_PICK(space, TW_AT_USE, TW_AT_WHOLE, TW_AT_WHOLE, TW_AT_OUTER, TW_AT_INNER)
                     : TW_PICK(space, TW_AT_USE, TW_AT_INNER, TW_AT_INNER, TW_AT_OUTER);
    }
}

void tw_space_draw_stores(tw_space *space, tw_schedule *s)
{
    if (!tw_group_minds_phase(space->anatomy.group))
        return;
    s->store = (tw_store)tw_space_below(space, TW_STORE_COUNT);
    s->peel = tw_space_below(space, 2);
    s->join = space->anatomy.group->term == TW_NONE && tw_space_below(space, 2);
}

/* For a permutation: the inner loops follow a read for a long run, and the outer ones the output.
 * So a few rows are read at a time, while many are written that each go on where they stopped. */
void tw_space_draw_strips(tw_space *space, tw_schedule *s)
{
    const tw_group *g = space->anatomy.group;
    if (g->term != TW_NONE || g->access_count < 2)
        return;
    const int64_t *read = g->accesses[1 + tw_space_below(space, g->access_count - 1)].strides;
    int along[TW_MAX_AXES], across[TW_MAX_AXES], at = rising(read, g->parallel, along);
    TW_EACH_AXIS (axis, g->parallel)
        s->inner[axis] = s->box[axis];
    int taken = fill(g, along, at, (int64_t)32 << tw_space_below(space, 8), 50, s->inner);
    fill_by(g, g->accesses[0].strides, g->parallel, (int64_t)256 << tw_space_below(space, 8), 50,
            s->inner);
    tw_axes left = g->parallel;
    for (int k = 0; k < taken; k++) {
        s->order[--at] = along[k];
        left &= ~TW_AXIS(along[k]);
    }
    for (int k = 0, count = rising(g->accesses[0].strides, left, across); k < count; k++)
        s->order[--at] = across[k];
    s->prefetch = TW_PREFETCH_INPUT_AHEAD | TW_PICK(space, 0, TW_PREFETCH_OUTPUT_AHEAD);
}

void tw_nests_draw(tw_space *space, tw_schedule *s)
{
    *s = tw_schedule_default(space->anatomy.group);
    tw_space_draw_box(space, s);
    tw_space_draw_order(space, s);
    tw_space_draw_tiles(space, s);
    bool is_sweep = space->anatomy.group->term == TW_NONE;
    bool in_strips = is_sweep && tw_space_below(space, 2);
    if (in_strips)
        tw_space_draw_strips(space, s);
    tw_space_draw_tasks(space, s);
    tw_space_draw_places(space, s);
    tw_space_draw_stores(space, s);
    if (!in_strips)
        s->prefetch =
            tw_space_below(space, is_sweep ? TW_PREFETCH_ALL + 1 : TW_PREFETCH_INPUT_AHEAD);
}
