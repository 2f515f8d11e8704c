/* Tile counts, tails, alignment and prefetch pacing. */
#include "codegen/tiling.h"

#include "base/numbers.h"
#include "codegen/graph.h"

enum {
    LONGEST_SINGLE_SUM = 1 << 20, /* beyond this, partial f32 totals are kept in f64 */

    LINES_A_TICK = 12,
    FEWEST_STEPS = 6 /* of a sum, between ticks */
};

int tw_anatomy_peelable(const tw_anatomy *anatomy)
{
    const tw_group *g = anatomy->group;
    const tw_access *out = &g->accesses[0];
    int64_t size = tw_buffer_unit(&g->buffers[0]), line = TW_LINE_BYTES / size;
    int fastest = TW_NONE;
    if (g->buffers[0].imaginary % line)
        return TW_NONE;
    TW_EACH_AXIS (axis, g->parallel) {
        if (out->strides[axis] == 1 && g->extents[axis] >= line)
            fastest = (int)axis;
        else if (out->strides[axis] % line)
            return TW_NONE;
    }
    bool is_off = (g->buffers[0].phase + out->offset * size) % TW_LINE_BYTES != 0;
    return is_off && !anatomy->scatters && size >= 4 && g->buffers[0].phase % size == 0 ? fastest
                                                                                        : TW_NONE;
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

int64_t tw_schedule_copies(const tw_group *g, const tw_schedule *schedule)
{
    int64_t counts[TW_MAX_AXES];
    TW_EACH_AXIS (axis, g->colliding)
        counts[axis] = tw_divide_up(g->extents[axis], schedule->outer[axis]);
    return tw_axes_volume(counts, g->colliding);
}

void tw_schedule_fit_copies(const tw_group *g, tw_schedule *s)
{
    int64_t room = g->copies;
    TW_EACH_AXIS (axis, g->colliding) {
        int64_t least = tw_round_up(tw_divide_up(g->extents[axis], room), s->box[axis]);
        s->outer[axis] = tw_min(tw_max(s->outer[axis], least), g->extents[axis]);
        room /= tw_divide_up(g->extents[axis], s->outer[axis]);
    }
}

void tw_tiling_make(const tw_anatomy *anatomy, const tw_schedule *schedule, tw_tiling *tiling)
{
    const tw_group *g = anatomy->group;
    tiling->anatomy = anatomy;
    tiling->schedule = schedule;
    tiling->lanes = anatomy->lanes >> schedule->narrow;
    tiling->peeled = schedule->peel ? tw_anatomy_peelable(anatomy) : TW_NONE;
    int64_t size = tw_buffer_unit(&g->buffers[0]);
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
    bool on_gpu = tw_target_is_gpu(anatomy->target);
    TW_EACH_AXIS (axis, on_gpu ? g->parallel : 0)
        if (__builtin_mul_overflow(tiling->tasks,
                                   tw_divide_up(schedule->outer[axis], schedule->inner[axis]),
                                   &tiling->tasks))
            tiling->tasks = INT64_MAX;
    tiling->has_partials = false;
    if (g->term == TW_NONE)
        return;
    tw_type type = g->nodes[g->term].type;
    bool widens = tw_types[type].part == TW_F32 && tw_reducer_adds(g->reducer) &&
                  tw_axes_volume(g->extents, g->reduced) > LONGEST_SINGLE_SUM;
    tiling->partial_type = !widens ? type : type == TW_F32 ? TW_F64 : TW_C128;
    tiling->has_partials =
        schedule->split > 1 || (!on_gpu && tiling->passes > 1 && (widens || g->update == TW_NONE));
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
    int64_t size = tw_buffer_unit(&g->buffers[0]);
    int64_t start =
        tw_group_minds_phase(g) ? g->buffers[0].phase + g->accesses[0].offset * size : 16;
    int64_t bits =
        TW_LINE_BYTES | g->buffers[0].imaginary * size | (tiling->schedule->peel ? 0 : start);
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
    if (!access && tiling->anatomy->scatters) /* its access 0 is no memory */
        return false;
    for (int s = 0; s < tiling->anatomy->stage_count; s++)
        if (tiling->anatomy->stages[s].access == access && schedule->places[s] > TW_AT_INNER)
            return false;
    if (tw_access_is_shifted(g, access))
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
