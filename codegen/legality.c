/* The one check that a schedule can be lowered, and gives the language's results. */
#include <inttypes.h>

#include "codegen/cpu/join.h"
#include "codegen/gemm.h"
#include "codegen/gpu/block.h"
#include "codegen/indices.h"

enum {
    MOST_THREADS = 4096,
    MOST_SPLIT = 1 << 16,
    MOST_BOX_AXES = 12,
    MOST_POINTS = 2048,
    MOST_VECTORS = 256,
    MOST_VARIANTS = 32,
    MOST_SLOTS = 1 << 14
};

tw_status tw_schedule_refuse(tw_error *err, const char *reason)
{
    return tw_error_set(err, TW_ERR_SCHEDULE, "illegal schedule: %s", reason);
}

static tw_status check_axis(const tw_group *g, const tw_schedule *s, int axis, tw_error *err)
{
    int64_t extent = g->extents[axis], box = s->box[axis];
    int64_t inner = s->inner[axis], outer = s->outer[axis];
    const char *reason = NULL;
    if (box < 1 || box > inner || inner > outer || outer > extent)
        reason = "it needs 1 <= box <= inner <= outer <= extent";
    else if ((inner < extent && inner % box) || (outer < extent && outer % box))
        reason = "each tile must be whole, or a multiple of the box";
    else if (!(g->parallel & TW_AXIS(axis)) && outer < extent)
        reason = "only parallel axes have outer tiles";
    else if (!((g->parallel | g->reduced) & TW_AXIS(axis)) && (box > 1 || inner < extent))
        reason = "the axis of an inner reduction has no tiles";
    if (reason)
        return tw_error_set(err, TW_ERR_SCHEDULE,
                            "illegal schedule: axis %d of extent %" PRId64 ": %s", axis, extent,
                            reason);
    return TW_OK;
}

static bool are_distinct(const int *axes, int count, tw_axes allowed)
{
    for (int k = 0; k < count; k++) {
        if (axes[k] < 0 || axes[k] >= TW_MAX_AXES || !(allowed & TW_AXIS(axes[k])))
            return false;
        allowed &= ~TW_AXIS(axes[k]);
    }
    return true;
}

static tw_status check_box(const tw_anatomy *anatomy, const tw_schedule *s, tw_error *err)
{
    const tw_group *g = anatomy->group;
    tw_axes boxed = 0;
    for (int axis = 0; axis < g->axis_count; axis++)
        boxed |= s->box[axis] > 1 ? TW_AXIS(axis) : 0;
    if (__builtin_popcountll(boxed) > MOST_BOX_AXES || tw_axes_volume(s->box, boxed) > MOST_POINTS)
        return tw_schedule_refuse(err, "the box is too large");
    if (s->narrow && (anatomy->target->vector_bytes < 32 || anatomy->lanes < 4))
        return tw_schedule_refuse(err, "the vectors cannot be narrowed");
    if (s->lane_count < 0 || s->lane_count > (g->term == TW_NONE ? 0 : TW_MAX_LANE_AXES) ||
        !are_distinct(s->lanes, s->lane_count, boxed))
        return tw_schedule_refuse(err, "lanes must be distinct axes of the box of a reduction");
    for (int k = 0; k < s->lane_count; k++)
        boxed &= ~TW_AXIS(s->lanes[k]);
    if (g->term != TW_NONE && tw_axes_volume(s->box, boxed) > MOST_VECTORS)
        return tw_schedule_refuse(err, "the box needs too many vectors");
    return TW_OK;
}

static tw_status check_join(const tw_tiling *tiling, tw_error *err)
{
    const tw_schedule *s = tiling->schedule;
    if (!s->join)
        return TW_OK;
    if (s->store != TW_STORE_STREAM || s->peel || !tw_join_is_possible(tiling))
        return tw_schedule_refuse(err,
                                  "joining needs unpeeled streaming of vectors as wide as a line");
    return tw_join_runs(tiling).rows <= MOST_SLOTS
               ? TW_OK
               : tw_schedule_refuse(err, "an inner tile has too many rows to join");
}

static tw_status check_stores(const tw_tiling *tiling, tw_error *err)
{
    const tw_anatomy *anatomy = tiling->anatomy;
    const tw_schedule *s = tiling->schedule;
    int size = tw_buffer_unit(&anatomy->group->buffers[0]);
    if (anatomy->scatters && tw_schedule_copies(anatomy->group, s) > anatomy->group->copies)
        return tw_schedule_refuse(err, "two tasks could add to one element of a scatter");
    if (s->peel) {
        if (tiling->peeled == TW_NONE || s->run_time || tiling->has_partials ||
            s->store == TW_STORE_BUFFERED || s->box[tiling->peeled] * size % TW_LINE_BYTES)
            return tw_schedule_refuse(err,
                                      "peeling needs boxes of whole lines of a misaligned output");
        for (int stage = 0; stage < anatomy->stage_count; stage++)
            if (s->places[stage] != TW_AT_USE && anatomy->stages[stage].has_halo)
                return tw_schedule_refuse(err,
                                          "peeling cannot go with a tiled stage that has a halo");
    }
    if (s->store == TW_STORE_PLAIN)
        return TW_OK;
    if (!anatomy->target->has_streaming || size < 4)
        return tw_schedule_refuse(err, "this target cannot stream this type");
    if (tiling->passes > 1 || tiling->has_partials || anatomy->reads_output)
        return tw_schedule_refuse(
            err, "only an output that is written once, and not read, can be streamed");
    if (s->store == TW_STORE_STREAM && s->run_time)
        return tw_schedule_refuse(err, "streaming from registers needs constant strides");
    return TW_OK;
}

static tw_status check_tiling(const tw_tiling *tiling, tw_error *err)
{
    const tw_group *g = tiling->anatomy->group;
    const tw_schedule *s = tiling->schedule;
    if (s->split > tiling->passes)
        return tw_schedule_refuse(err, "the sum is split into more parts than it has inner tiles");
    if (tw_axes_volume(s->inner, g->reduced) / tw_axes_volume(s->box, g->reduced) >
        tw_group_longest_chain(g))
        return tw_schedule_refuse(
            err, "one accumulator would take too many terms; tile the reduced axes");
    if (tw_tiling_variants(tiling, s->box, g->parallel | g->reduced) > MOST_VARIANTS)
        return tw_schedule_refuse(err, "the box leaves tails on too many axes");
    for (int stage = 0; stage < TW_MAX_STAGES; stage++) {
        tw_place most = stage >= tiling->anatomy->stage_count      ? TW_AT_USE
                        : tiling->anatomy->stages[stage].is_turned ? TW_AT_INNER
                        : s->run_time                              ? TW_AT_OUTER
                                                                   : TW_AT_WHOLE;
        if (most != TW_AT_USE && s->run_time && tiling->anatomy->stages[stage].is_panel)
            most = TW_AT_USE;
        if ((unsigned)s->places[stage] > most)
            return tw_schedule_refuse(err, "a stage cannot be computed at that level");
    }
    if (s->slide && (s->run_time || tw_group_shifts(g)))
        return tw_schedule_refuse(err, "sliding needs constant strides and no shifted temporary");
    TW_TRY(check_join(tiling, err));
    return check_stores(tiling, err);
}

tw_status tw_anatomy_shape(const tw_anatomy *anatomy, const tw_schedule *s, tw_block_shape *shape,
                           tw_error *err)
{
    const tw_group *g = anatomy->group;
    if (s->threads < 1 || s->threads > MOST_THREADS || s->split < 1 || s->split > MOST_SPLIT ||
        (unsigned)s->store >= TW_STORE_COUNT || (unsigned)s->prefetch > TW_PREFETCH_ALL)
        return tw_schedule_refuse(err, "threads, split, store or prefetch is out of range");
    if (s->blas) {
        tw_gemm gemm;
        bool runs = tw_gemm_match(g, &gemm) &&
                    !(tw_target_is_gpu(anatomy->target) && tw_gemm_conjugates_alone(&gemm));
        return runs ? TW_OK : tw_schedule_refuse(err, "BLAS cannot run this in place");
    }
    for (int axis = 0; axis < g->axis_count; axis++)
        TW_TRY(check_axis(g, s, axis, err));
    if (!are_distinct(s->order, g->axis_count,
                      g->axis_count ? ~(tw_axes)0 >> (64 - g->axis_count) : 0))
        return tw_schedule_refuse(err, "the order must name each axis once");
    if (tw_target_is_gpu(anatomy->target)) {
        if (s->lane_count < 0 || s->lane_count > TW_MAX_LANE_AXES ||
            !are_distinct(s->lanes, s->lane_count, g->parallel | g->reduced))
            return tw_schedule_refuse(err, "lanes must be distinct axes");
        return tw_block_check(anatomy, s, shape, err);
    }
    TW_TRY(check_box(anatomy, s, err));
    tw_tiling tiling;
    tw_tiling_make(anatomy, s, &tiling);
    return check_tiling(&tiling, err);
}

tw_status tw_anatomy_check(const tw_anatomy *anatomy, const tw_schedule *schedule, tw_error *err)
{
    tw_block_shape shape;
    return tw_anatomy_shape(anatomy, schedule, &shape, err);
}

tw_status tw_schedule_check(const tw_schedule *schedule, const tw_group *group,
                            const tw_target *target, tw_error *err)
{
    tw_anatomy anatomy;
    tw_anatomy_analyse(group, target, &anatomy);
    return tw_anatomy_check(&anatomy, schedule, err);
}
