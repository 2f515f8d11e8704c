/* Plausible tiles for a block: every tensor gets runs of whole sectors, and operands that are
 * reused get lines of their own. */
#include <stdlib.h>

#include "codegen/components.h"
#include "codegen/gpu/sources.h"
#include "codegen/graph.h"
#include "codegen/reach.h"
#include "tuner/gpu/blocks.h"

int tw_access_fastest(const tw_group *g, int access, tw_axes axes)
{
    int sorted[TW_MAX_AXES];
    axes &= tw_access_axes(g, &g->accesses[access]);
    return tw_axes_by_stride(g->accesses[access].strides, axes, sorted) ? sorted[0] : TW_NONE;
}

int64_t tw_blocks_pick_length(tw_space *space, int axis, int64_t wanted)
{
    int64_t extent = space->anatomy.group->extents[axis], divisor = tw_max(wanted, 1);
    if (wanted >= extent || (extent <= wanted * 3 / 2 && tw_space_below(space, 3) == 0))
        return extent;
    while (extent % divisor)
        divisor--;
    int way = tw_space_below(space, 3);
    if (way == 0 && 2 * divisor > wanted)
        return divisor;
    int64_t unit = wanted >= 16 ? 8 : wanted >= 8 ? 4 : 1;
    int64_t even = tw_round_up(tw_divide_up(extent, tw_divide_up(extent, tw_max(wanted, 1))), unit);
    return tw_min(way == 1 ? even : tw_max(wanted, 1), extent);
}

/* Lengthens the tile along the fastest of `axes` in an access, until it has a run of `wanted`
 * elements, or `room` points over `axes`. */
static void grow_run(tw_space *space, int access, tw_axes axes, int64_t wanted, int64_t room,
                     tw_schedule *s)
{
    const tw_group *g = space->anatomy.group;
    int sorted[TW_MAX_AXES];
    int count = tw_axes_by_stride(g->accesses[access].strides,
                                  axes & tw_access_axes(g, &g->accesses[access]), sorted);
    for (int k = 0; k < count && wanted > 1; k++) {
        int axis = sorted[k];
        int64_t most = tw_min(wanted, room / tw_axes_volume(s->inner, axes & ~TW_AXIS(axis)));
        if (most > s->inner[axis])
            s->inner[axis] = tw_max(s->inner[axis], tw_blocks_pick_length(space, axis, most));
        wanted /= s->inner[axis];
    }
}

/* Gives each tensor that is contiguous along one of `axes` a short run, then lengthens them. */
static void grow_tile(tw_space *space, tw_axes axes, int64_t room, tw_schedule *s)
{
    const tw_group *g = space->anatomy.group;
    int first = tw_space_below(space, g->access_count);
    for (int i = 0; i < g->access_count; i++) {
        int a = (first + i) % g->access_count,
            fastest = tw_access_fastest(g, a, g->parallel | g->reduced);
        int bytes = g->term == TW_NONE ? TW_PICK(space, 64, 128, 128, 256)
                                       : TW_PICK(space, 32, 64, 64, 128);
        if (fastest != TW_NONE && (axes & TW_AXIS(fastest)))
            grow_run(space, a, axes, bytes / tw_types[g->buffers[g->accesses[a].buffer].type].size,
                     room, s);
    }
    for (int round = 0; round < 4; round++)
        grow_run(space, tw_space_below(space, g->access_count), axes,
                 round < 2 ? 1 << (4 + tw_space_below(space, 4)) : room, room, s);
}

/* The parallel axes that only one side of the term depends on. */
static void find_sides(const tw_anatomy *anatomy, tw_axes sides[2])
{
    const tw_group *g = anatomy->group;
    const tw_node *product = tw_anatomy_product(anatomy);
    const tw_node *root = product ? product : &g->nodes[anatomy->root];
    tw_axes uses[2] = {0, 0};
    if (root->kind == TW_NODE_APPLY && root->args[1] != TW_NONE)
        for (int i = 0; i < 2; i++)
            uses[i] = g->nodes[root->args[i]].uses;
    for (int i = 0; !product && anatomy->stage_count > 1 && i < 2; i++)
        uses[i] = anatomy->stages[i].axes;
    for (int i = 0; i < 2; i++)
        sides[i] = g->parallel & uses[i] & ~uses[!i];
}

static int pick_depth(tw_space *space)
{
    int depth = TW_PICK(space, 4, 4, 8, 8, 16), primitives = space->anatomy.target->gpu.primitives;
    while (depth >= 4 && !(primitives & depth))
        depth /= 2;
    return depth >= 4 && tw_anatomy_product(&space->anatomy) && tw_space_below(space, 8) ? depth
                                                                                         : 0;
}

/* An outer product in each thread's registers, or in each warp's. */
static void draw_product(tw_space *space, const tw_axes sides[2], tw_schedule *s)
{
    const tw_group *g = space->anatomy.group;
    /* The columns are mostly on the side of the output's fastest axis, which is the last. */
    int columns = (sides[1] > sides[0]) != (tw_space_below(space, 4) == 0);
    TW_EACH_AXIS (axis, g->parallel)
        s->lines[axis] = sides[columns] & TW_AXIS(axis)    ? TW_COLUMN_LINE
                         : sides[!columns] & TW_AXIS(axis) ? TW_ROW_LINE
                                                           : TW_BATCH_LINE;
    s->mma = pick_depth(space);
    int64_t room = (TW_PICK(space, 8, 16, 16, 32, 32, 64, 64, 128, 128, 144) << 10) /
                   tw_types[g->nodes[g->term].type].size;
    int first = tw_space_below(space, 2);
    grow_tile(space, sides[first], TW_PICK(space, 32, 48, 64, 64, 72, 96, 128, 128, 144), s);
    grow_tile(space, sides[!first],
              tw_min(room / tw_axes_volume(s->inner, sides[first]) / 16 * 16, 256), s);
    tw_axes batch = g->parallel & ~sides[0] & ~sides[1];
    grow_tile(space, batch,
              room / tw_axes_volume(s->inner, sides[0] | sides[1]) >> tw_space_below(space, 4), s);
    grow_tile(space, g->reduced, TW_PICK(space, 8, 16, 16, 24, 32, 32, 48, 64), s);
    for (int stage = 0; stage < space->anatomy.stage_count; stage++)
        s->places[stage] = tw_space_below(space, 8) ? TW_AT_INNER : TW_AT_USE;
}

/* A step of a fused kernel has a small output, which is best taken in as few tiles as its threads
 * have registers for. The sum is cut to fit the shared memory that is left. */
static void refit_product(tw_space *space, const tw_axes sides[2], tw_schedule *s)
{
    enum { REGISTER_BYTES = 256 << 10, THREAD_BYTES = 1020 };
    const tw_group *g = space->anatomy.group;
    const tw_berth *berth = &space->problem.berth;
    int64_t size = tw_types[g->nodes[g->term].type].size;
    int64_t room = tw_min(REGISTER_BYTES / berth->resident, berth->warps * TW_WARP * THREAD_BYTES) *
                   TW_PICK(space, 3, 4, 5, 6, 7) / 10 / size;
    TW_EACH_AXIS (axis, g->parallel | g->reduced)
        s->inner[axis] = g->parallel & TW_AXIS(axis) ? g->extents[axis] : 1;
    while (tw_axes_volume(s->inner, g->parallel) > room) {
        int axis = tw_space_pick_axis(space, g->parallel);
        int64_t tiles =
            1 + tw_divide_up(g->extents[axis], s->inner[axis]) * TW_PICK(space, 2, 3) / 2;
        s->inner[axis] =
            tw_max(tw_min(tw_divide_up(g->extents[axis], tiles), s->inner[axis] - 1), 1);
    }
    int64_t staged = tw_axes_volume(s->inner, g->parallel & ~sides[0]) +
                     tw_axes_volume(s->inner, g->parallel & ~sides[1]);
    int64_t terms = (int64_t)berth->shared_bytes / size / staged / s->stages;
    grow_tile(space, g->reduced,
              tw_max(tw_min(terms, 8 * TW_PICK(space, 1, 2, 3, 4, 8)) / 4 * 4, 4), s);
}

/* Line 0 is a run of the output. A read that runs another way is turned round in shared memory. */
static void draw_general(tw_space *space, tw_schedule *s)
{
    const tw_group *g = space->anatomy.group;
    int size = (int)tw_max(tw_types[g->nodes[space->anatomy.root].type].size, 4);
    int64_t room = (1024 << tw_space_below(space, 7)) / size / (1 + g->node_count / 16);
    grow_tile(space, g->parallel | g->reduced, room, s);
    int64_t run = 1, wanted = TW_PICK(space, 8, 16, 32, 32, 64, 128, 1 << 20);
    for (int axis = __builtin_popcountll(g->parallel) - 1; axis >= 0; run *= s->inner[axis--])
        s->lines[axis] = run >= wanted;
    int fastest = tw_access_fastest(g, 0, g->parallel);
    for (int stage = 0; stage < space->anatomy.stage_count; stage++) {
        const tw_reused *reused = &space->anatomy.stages[stage];
        bool helps = g->term == TW_NONE
                         ? tw_access_fastest(g, reused->access, g->parallel) != fastest
                         : reused->axes != (g->parallel | g->reduced);
        s->places[stage] = tw_space_below(space, 5) < (helps ? 4 : 1) ? TW_AT_INNER : TW_AT_USE;
    }
}

/* The threads of a step cover the first few axes in one round, and take the next few as one box.
 * However odd the lengths, a thread's points are then a constant apart in every tensor. */
static void refit_general(tw_space *space, tw_schedule *s)
{
    const tw_group *g = space->anatomy.group;
    tw_axes left = g->parallel | g->reduced;
    int64_t threads = space->problem.berth.warps * TW_WARP, points = 2 << tw_space_below(space, 5);
    int leader = tw_space_below(space, tw_min(g->access_count, 3));
    for (s->lane_count = 0; left;) {
        int axis = tw_access_fastest(g, leader, left);
        axis =
            axis == TW_NONE || !tw_space_below(space, 4) ? tw_space_pick_axis(space, left) : axis;
        left &= ~TW_AXIS(axis);
        int64_t dealt = tw_min(tw_blocks_pick_length(space, axis, threads), threads);
        int64_t rest = tw_divide_up(g->extents[axis], dealt);
        s->box[axis] = dealt > 1 && rest > 1 ? 1 : tw_divide_up(rest, tw_divide_up(rest, points));
        s->inner[axis] = dealt * s->box[axis];
        s->lines[axis] = 0;
        threads /= dealt;
        points /= s->box[axis];
        if (dealt > 1 && s->lane_count < TW_MAX_LANE_AXES)
            s->lanes[s->lane_count++] = axis;
    }
    for (int stage = 0, stages = tw_space_below(space, 2); stage < space->anatomy.stage_count;
         stage++)
        s->places[stage] = stages ? TW_AT_INNER : TW_AT_USE;
}

void tw_blocks_draw(tw_space *space, tw_schedule *s)
{
    const tw_group *g = space->anatomy.group;
    bool has_sites = tw_group_components(g), has_halos = !has_sites && tw_group_halo_axes(g);
    if (!space->problem.berth.warps && (has_sites || has_halos) && tw_space_below(space, 4)) {
        (has_sites ? tw_blocks_draw_sites : tw_blocks_draw_columns)(space, s);
        return;
    }
    if (!space->problem.berth.warps && tw_group_target_axis(g) != TW_NONE &&
        tw_space_below(space, 4)) {
        tw_blocks_draw_pairs(space, s);
        return;
    }
    *s = tw_schedule_default(g);
    TW_EACH_AXIS (axis, g->parallel | g->reduced)
        s->inner[axis] = 1;
    tw_axes sides[2];
    find_sides(&space->anatomy, sides);
    bool is_product = g->term != TW_NONE && sides[0] && sides[1] && tw_space_below(space, 10);
    if (is_product)
        draw_product(space, sides, s);
    else
        draw_general(space, s);
    s->stages = TW_PICK(space, 1, 2, 3, 3, 4, 4);
    if (is_product && space->problem.berth.warps && tw_space_below(space, 4))
        refit_product(space, sides, s);
    s->pad = true;
    s->store = (tw_store)TW_PICK(space, TW_STORE_PLAIN, TW_STORE_PLAIN, TW_STORE_STREAM,
                                 TW_STORE_BUFFERED);
    s->prefetch = tw_space_below(space, 2);
    tw_blocks_draw_lanes(space, s);
    tw_blocks_draw_boxes(space, s);
    if (!is_product && space->problem.berth.warps && tw_space_below(space, 2))
        refit_general(space, s);
    tw_blocks_draw_threads(space, s);
    tw_blocks_draw_sweeps(space, s);
    tw_blocks_draw_grid(space, s);
    tw_blocks_draw_split(space, s);
}
