/* Keeps a GPU's schedules within the space, and moves between neighbours in it. */
#include "codegen/components.h"
#include "tuner/gpu/blocks.h"

static int count_warps(const tw_schedule *s)
{
    return s->warps[0] * s->warps[1] * s->warps[2] * s->warps[TW_SUM_LINE];
}

static void repair_tiles(const tw_group *g, tw_schedule *s)
{
    tw_components_fit_box(g, 1, s->box);
    TW_EACH_AXIS (axis, tw_group_components(g))
        s->inner[axis] = g->extents[axis];
    TW_EACH_AXIS (axis, tw_group_joint(g))
        s->box[axis] = s->inner[axis] = g->extents[axis];
    TW_EACH_AXIS (axis, g->parallel | g->reduced) {
        int64_t extent = g->extents[axis], inner = tw_max(tw_min(s->inner[axis], extent), 1);
        int64_t tiles = tw_divide_up(extent, inner),
                groups = tw_divide_up(extent, tw_max(s->outer[axis], inner));
        s->inner[axis] = inner;
        s->box[axis] = tw_common_divisor(s->box[axis], inner);
        s->outer[axis] = tw_min(tw_divide_up(tiles, groups) * inner, extent);
    }
    int kept = 0;
    for (int k = 0; k < s->lane_count; k++)
        if (s->inner[s->lanes[k]] > 1)
            s->lanes[kept++] = s->lanes[k];
    s->lane_count = kept;
}

/* A knob that does nothing goes back to its default, so that one kernel does not look like two. */
static void repair_sharing(const tw_anatomy *anatomy, const tw_tiling *tiling, tw_schedule *s)
{
    const tw_group *g = anatomy->group;
    bool has_stages = false;
    for (int tile = 0; tile <= anatomy->stage_count; tile++) {
        bool is_used = tile ? s->places[tile - 1] != TW_AT_USE
                            : s->store == TW_STORE_BUFFERED || s->warps[TW_SUM_LINE] > 1;
        int access = tile ? anatomy->stages[tile - 1].access : 0;
        int axis = tw_access_fastest(g, access, g->parallel | g->reduced);
        int most = is_used && axis != TW_NONE
                       ? tw_access_pack(g, &g->accesses[access], axis, s->inner[axis])
                       : 1;
        s->packs[tile] = (int)tw_min(s->packs[tile], most);
        s->rows[tile] *= is_used;
        has_stages |= tile && is_used;
    }
    s->stages = has_stages ? (int)tw_min(s->stages, tw_divide_up(tiling->passes, s->split)) : 1;
}

const tw_block_shape *tw_blocks_shape(tw_space *space, const tw_schedule *s)
{
    if (!space->has_shape || !tw_schedule_equal(s, &space->shaped, space->anatomy.group)) {
        space->shaped = *s;
        space->has_shape =
            tw_anatomy_shape(&space->anatomy, &space->shaped, &space->shape, NULL) == TW_OK &&
            tw_berth_admits(&space->problem.berth, &space->shape);
    }
    return space->has_shape ? &space->shape : NULL;
}

tw_schedule tw_blocks_plain(const tw_space *space)
{
    tw_schedule s = tw_block_plain_schedule(&space->anatomy);
    if (space->problem.berth.warps)
        s.warps[0] = space->problem.berth.warps;
    return s;
}

/* A step of a fused kernel has one block to itself. */
static void repair_berth(const tw_space *space, tw_schedule *s)
{
    const tw_group *g = space->anatomy.group;
    s->split = 1;
    s->prefetch = 0;
    s->store = s->store == TW_STORE_STREAM ? TW_STORE_PLAIN : s->store;
    s->resident = space->problem.berth.resident;
    TW_EACH_AXIS (axis, g->parallel)
        s->outer[axis] = g->extents[axis];
    if (count_warps(s) != space->problem.berth.warps)
        tw_blocks_fit_warps(space, space->problem.berth.warps, s);
}

/* A site's reads are used once, by its own thread, so staging them gains nothing. */
static void repair_sites(const tw_anatomy *anatomy, tw_axes components, tw_schedule *s)
{
    for (int stage = 0; stage < anatomy->stage_count; stage++)
        if ((anatomy->stages[stage].axes | components) == anatomy->group->parallel &&
            !anatomy->stages[stage].has_halo)
            s->places[stage] = TW_AT_USE;
}

/* A large site alone keeps enough loads in flight, and a second would only take registers. */
static bool crowds_sites(const tw_block_shape *shape, tw_axes components)
{
    enum { LARGE_SITE_BYTES = 64 };
    const tw_group *g = shape->tiling.anatomy->group;
    int64_t each = tw_axes_volume(g->extents, components);
    return components && each * tw_types[g->buffers[0].type].size >= LARGE_SITE_BYTES &&
           tw_deal_points(&shape->totals) > each;
}

bool tw_blocks_repair(tw_space *space, tw_schedule *s)
{
    const tw_anatomy *anatomy = &space->anatomy;
    int primitives = anatomy->target->gpu.primitives;
    tw_tiling tiling;
    tw_axes components = tw_group_components(anatomy->group);
    repair_tiles(anatomy->group, s);
    if (components)
        repair_sites(anatomy, components, s);
    if (space->problem.berth.warps)
        repair_berth(space, s);
    tw_tiling_make(anatomy, s, &tiling);
    s->split = (int)tw_min(s->split, tiling.passes);
    tw_tiling_make(anatomy, s, &tiling);
    if (s->store == TW_STORE_BUFFERED ? anatomy->group->term == TW_NONE
                                      : !(primitives & TW_HAS_STREAM))
        s->store = TW_STORE_PLAIN;
    s->prefetch = s->prefetch && anatomy->reads_output && s->split == 1 &&
                  (primitives & TW_HAS_PREFETCH) && anatomy->group->term != TW_NONE;
    repair_sharing(anatomy, &tiling, s);
    s->rolled = s->rolled && tw_schedule_can_roll(anatomy->group, s);
    const tw_gpu *gpu = &anatomy->target->gpu;
    s->resident = (int)tw_max(
        tw_min(tw_min(s->resident, gpu->blocks), gpu->threads / TW_WARP / count_warps(s)), 1);
    return tw_tiling_scratch_bytes(&tiling) <= space->most_scratch && tw_blocks_shape(space, s) &&
           (space->problem.berth.warps || !crowds_sites(&space->shape, components));
}

/* One axis changes, and often another makes up for it. */
static void move_tile(tw_space *space, tw_schedule *s)
{
    const tw_group *g = space->anatomy.group;
    int axis = tw_space_pick_axis(space, g->parallel | g->reduced);
    int64_t old = s->inner[axis];
    s->inner[axis] = tw_blocks_pick_length(
        space, axis, old * TW_PICK(space, 3, 6, 6, 8, 9, 16, 18, 24, 24, 48) / 12);
    int other = tw_space_pick_axis(space, g->parallel & TW_AXIS(axis) ? g->parallel : g->reduced);
    if (other != axis && tw_space_below(space, 2))
        s->inner[other] =
            tw_blocks_pick_length(space, other, s->inner[other] * old / s->inner[axis]);
    if (tw_space_below(space, 2))
        tw_blocks_fit_warps(space, count_warps(s), s);
    else if (tw_space_below(space, 2))
        tw_blocks_draw_threads(space, s);
    if (s->split > 1)
        tw_blocks_draw_split(space, s);
}

static void move_warps(tw_space *space, tw_schedule *s)
{
    int line = tw_space_below(space, TW_LINES), other = tw_space_below(space, TW_LINES);
    int *counts = s->mma || tw_space_below(space, 2) ? s->warps : s->spread;
    if (line != other && counts[line] % 2 == 0) {
        counts[line] /= 2;
        counts[other] *= 2;
    } else {
        tw_blocks_fit_warps(
            space, (int)tw_max(count_warps(s) * TW_PICK(space, 2, 2, 3, 6, 8, 8) / 4, 1), s);
    }
}

static void move_line(tw_space *space, tw_schedule *s)
{
    const tw_group *g = space->anatomy.group;
    if (!s->mma && g->parallel) {
        s->lines[tw_space_pick_axis(space, g->parallel)] = tw_space_below(space, TW_SUM_LINE);
        tw_blocks_draw_threads(space, s);
        return;
    }
    TW_EACH_AXIS (axis, g->parallel)
        s->lines[axis] = s->lines[axis] == TW_BATCH_LINE ? TW_BATCH_LINE : !s->lines[axis];
    tw_blocks_fit_warps(space, count_warps(s), s);
}

static void move_pipeline(tw_space *space, tw_schedule *s)
{
    if (s->mma && tw_space_below(space, 2))
        s->mma = TW_PICK(space, 4, 8, 16);
    else
        s->stages = TW_PICK(space, 1, 2, 2, 3, 3, 4, 4, 5, 6);
}

static void move_place(tw_space *space, tw_schedule *s)
{
    if (space->anatomy.stage_count) {
        int stage = tw_space_below(space, space->anatomy.stage_count);
        s->places[stage] = s->places[stage] == TW_AT_USE ? TW_AT_INNER : TW_AT_USE;
        s->packs[1 + stage] = TW_WIDEST_ACCESS;
        s->stages = (int)tw_max(s->stages, 2);
    }
}

static void move_store(tw_space *space, tw_schedule *s)
{
    s->store = (tw_store)tw_space_below(space, TW_STORE_COUNT);
    s->packs[0] = TW_WIDEST_ACCESS;
    s->prefetch = tw_space_below(space, 2);
}

static void move_resident(tw_space *space, tw_schedule *s)
{
    s->resident = TW_PICK(space, 8, 12, 16, 20, 24, 32, 48, 64) / count_warps(s);
}

void tw_blocks_move(tw_space *space, tw_schedule *s)
{
    static void (*const moves[])(tw_space *, tw_schedule *) = {move_tile,
                                                               move_tile,
                                                               move_tile,
                                                               move_tile,
                                                               move_tile,
                                                               move_warps,
                                                               move_warps,
                                                               move_line,
                                                               move_pipeline,
                                                               move_pipeline,
                                                               move_place,
                                                               move_store,
                                                               move_resident,
                                                               tw_blocks_draw_boxes,
                                                               tw_blocks_draw_lanes,
                                                               tw_blocks_draw_threads,
                                                               tw_blocks_draw_sweeps,
                                                               tw_blocks_draw_grid,
                                                               tw_blocks_draw_grid,
                                                               tw_blocks_draw_split};
    moves[tw_space_below(space, TW_COUNT(moves))](space, s);
}

void tw_blocks_scramble(tw_space *space, tw_schedule *s)
{
    const tw_group *g = space->anatomy.group;
    tw_blocks_draw(space, s);
    for (int moves = tw_space_below(space, 6); (g->parallel | g->reduced) && moves > 0; moves--)
        tw_blocks_move(space, s);
    TW_EACH_AXIS (axis, g->parallel | g->reduced) {
        if (tw_space_below(space, 3) == 0)
            s->inner[axis] = 1 + tw_space_below(space, s->inner[axis]);
        if (tw_space_below(space, 6) == 0)
            s->box[axis] = 1 + tw_space_below(space, 4);
    }
    for (int stage = 0; stage < space->anatomy.stage_count; stage++)
        s->places[stage] = tw_space_below(space, 3) ? TW_AT_INNER : TW_AT_USE;
    s->split = tw_space_below(space, 3) ? 1 : 1 + tw_space_below(space, 5);
    s->pad = tw_space_below(space, 4);
    s->narrow = tw_space_below(space, 8) == 0;
    s->rolled |= tw_space_below(space, 3) == 0;
    s->resident = 1;
}
