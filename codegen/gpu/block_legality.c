/* What a schedule must keep to on a GPU. */
#include "base/numbers.h"
#include "codegen/gpu/block.h"

enum {
    MOST_WARPS = 32,
    MOST_STAGES = 8,
    MOST_TILE_POINTS = 1 << 24,
    MOST_SHARED_POINTS = 1 << 17,
    LONGEST_SHARED_AXIS = 1 << 14,
    MOST_POINTS = 256, /* that a thread holds at once */
    MOST_TERMS = 8192  /* that it adds in a pass */
};

static bool is_within(int64_t value, int64_t least, int64_t most)
{
    return least <= value && value <= most;
}

static tw_status check_knobs(const tw_anatomy *anatomy, const tw_schedule *s, tw_error *err)
{
    int primitives = anatomy->target->gpu.primitives;
    if (s->threads != 1 || s->run_time || s->peel || s->join || s->slide ||
        s->prefetch > TW_PREFETCH_BOX)
        return tw_schedule_refuse(
            err, "threads, run_time, peel, join, slide and prefetch above 1 are for processors");
    if (!is_within(s->stages, 1, MOST_STAGES) || !is_within(s->resident, 0, MOST_WARPS))
        return tw_schedule_refuse(err, "stages or resident is out of range");
    for (int tile = 0; tile < TW_SHARED_TILES; tile++)
        if (!is_within(s->packs[tile], 1, TW_WIDEST_ACCESS) ||
            !is_within(s->rows[tile], 0, TW_MAX_DEALT))
            return tw_schedule_refuse(err, "packs or rows is out of range");
    for (int stage = 0; stage < TW_MAX_STAGES; stage++)
        if ((unsigned)s->places[stage] > (stage < anatomy->stage_count ? TW_AT_INNER : TW_AT_USE))
            return tw_schedule_refuse(err, "a stage cannot be computed at that level");
    if (s->store == TW_STORE_BUFFERED && anatomy->group->term == TW_NONE)
        return tw_schedule_refuse(err, "only the totals of a sum can be buffered");
    if ((s->store == TW_STORE_STREAM && !(primitives & TW_HAS_STREAM)) ||
        (s->prefetch && !(primitives & TW_HAS_PREFETCH)))
        return tw_schedule_refuse(err, "this GPU cannot stream or prefetch");
    if (s->mma && !((s->mma == 4 || s->mma == 8 || s->mma == 16) && (primitives & s->mma)))
        return tw_schedule_refuse(err, "this GPU has no tensor-core product of that depth");
    if (s->mma && !tw_anatomy_product(anatomy))
        return tw_schedule_refuse(
            err, "tensor cores only sum products of f64 or c128, or on some GPUs common bits");
    return TW_OK;
}

static tw_status check_threads(const tw_anatomy *anatomy, const tw_schedule *s, tw_error *err)
{
    int lanes = 1, warps = 1;
    for (int l = 0; l < TW_LINES; l++) {
        if (!is_within(s->spread[l], 1, TW_WARP) || !is_within(s->warps[l], 1, MOST_WARPS))
            return tw_schedule_refuse(err, "spread or warps is out of range");
        lanes *= s->spread[l];
        warps *= s->warps[l];
    }
    if (lanes != (s->mma ? 1 : TW_WARP))
        return tw_schedule_refuse(err,
                                  "spread must multiply to 32, and be left out on tensor cores");
    const tw_gpu *gpu = &anatomy->target->gpu;
    if (warps > MOST_WARPS || s->resident > gpu->blocks ||
        s->resident * warps * TW_WARP > gpu->threads)
        return tw_schedule_refuse(err, "there are too many warps");
    if (anatomy->group->term == TW_NONE && s->spread[TW_SUM_LINE] * s->warps[TW_SUM_LINE] > 1)
        return tw_schedule_refuse(err, "there is no sum for threads to share");
    return TW_OK;
}

static tw_status check_tile(const tw_anatomy *anatomy, const tw_schedule *s, tw_error *err)
{
    const tw_group *g = anatomy->group;
    tw_axes dealt = 0;
    TW_EACH_AXIS (axis, g->parallel | g->reduced) {
        if (s->inner[axis] % s->box[axis] || !is_within(s->lines[axis], 0, TW_SUM_LINE - 1))
            return tw_schedule_refuse(err, "each axis needs whole boxes, and line 0, 1 or 2");
        dealt |= s->inner[axis] > 1 ? TW_AXIS(axis) : 0;
    }
    if (__builtin_popcountll(dealt) > TW_MAX_DEALT ||
        tw_axes_volume(s->inner, dealt) > MOST_TILE_POINTS)
        return tw_schedule_refuse(err, "the tile is too large");
    if (s->rolled && !tw_schedule_can_roll(g, s))
        return tw_schedule_refuse(err, "a rolled sum needs one axis that its threads share evenly, "
                                       "and no tensor cores");
    return TW_OK;
}

static bool is_shareable(const int64_t *extents, tw_axes axes)
{
    int dealt = 0;
    TW_EACH_AXIS (axis, axes) {
        dealt += extents[axis] > 1;
        if (extents[axis] > LONGEST_SHARED_AXIS)
            return false;
    }
    return dealt <= TW_MAX_DEALT && tw_axes_volume(extents, axes) <= MOST_SHARED_POINTS;
}

static tw_status check_deal(const tw_block_shape *shape, tw_error *err)
{
    const tw_tiling *tiling = &shape->tiling;
    const tw_group *g = tiling->anatomy->group;
    const tw_schedule *s = tiling->schedule;
    int64_t points = tw_deal_points(&shape->totals), extents[TW_MAX_AXES];
    if (points > MOST_POINTS ||
        points * tw_line_points(&shape->terms.lines[TW_SUM_LINE]) > MOST_TERMS)
        return tw_schedule_refuse(err, "each thread would get too many points");
    for (int l = TW_COLUMN_LINE; s->mma && l <= TW_ROW_LINE; l++)
        if (g->nodes[shape->factors[l]].uses & tw_line_axes(&shape->terms.lines[!l]))
            return tw_schedule_refuse(
                err, "on tensor cores, lines 0 and 1 must each belong to one factor");
    bool fits =
        is_shareable(s->inner, g->parallel) || (s->store != TW_STORE_BUFFERED && shape->parts == 1);
    for (int stage = 0; fits && stage < tiling->anatomy->stage_count; stage++) {
        if (s->places[stage] == TW_AT_USE)
            continue;
        tw_tiling_region(tiling, stage, extents);
        fits = is_shareable(extents, tiling->anatomy->stages[stage].axes);
    }
    return fits ? TW_OK : tw_schedule_refuse(err, "the tiles do not fit in shared memory");
}

bool tw_berth_admits(const tw_berth *berth, const tw_block_shape *shape)
{
    const tw_schedule *s = shape->tiling.schedule;
    return !berth->warps ||
           (shape->warps == berth->warps && shape->shared_bytes <= berth->shared_bytes &&
            s->split == 1 && s->store != TW_STORE_STREAM && !s->prefetch);
}

tw_status tw_block_check(const tw_anatomy *anatomy, const tw_schedule *s, tw_block_shape *shape,
                         tw_error *err)
{
    TW_TRY(check_knobs(anatomy, s, err));
    TW_TRY(check_threads(anatomy, s, err));
    TW_TRY(check_tile(anatomy, s, err));
    tw_tiling tiling;
    tw_tiling_make(anatomy, s, &tiling);
    if (s->split > tiling.passes)
        return tw_schedule_refuse(err, "the sum is split into more parts than it has inner tiles");
    if (tiling.tasks > INT32_MAX)
        return tw_schedule_refuse(err, "there are too many blocks");
    tw_block_deal(&tiling, shape);
    TW_TRY(check_deal(shape, err));
    tw_block_share(shape);
    if ((int64_t)shape->shared_bytes > anatomy->target->gpu.block_shared_bytes)
        return tw_schedule_refuse(err, "the tiles do not fit in shared memory");
    for (const tw_shared_tile *tile = shape->tiles; tile < shape->tiles + TW_SHARED_TILES; tile++)
        if (tile->is_used && tw_deal_points(&tile->sweep) > MOST_POINTS)
            return tw_schedule_refuse(err, "each thread would get too many points");
    return TW_OK;
}
