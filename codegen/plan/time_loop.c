/* Finds the grid of a loop, and where on it each kernel runs. */
#include "codegen/plan/time_loop.h"

#include <assert.h>
#include <stdlib.h>

#include "base/numbers.h"
#include "codegen/graph.h"
#include "codegen/plan/grid_axes.h"
#include "codegen/plan/levels.h"
#include "codegen/plan/passes.h"

enum { LONGEST_SUM = 1 << 10, MOST_STEPS = 64 };

typedef struct {
    tw_loop_body body;
    const tw_statement *repeat;
    tw_time_loop *loop;
    const tw_stage **stages; /* as the body's reaches */
    tw_matched_axis matched[TW_GRID_AXES];
} finder;

static bool is_check(const tw_steps *plan, const tw_step *step)
{
    return plan->checks.count && step->storages[0] == plan->checks.storage;
}

static bool has_long_sum(const tw_group *g)
{
    bool is_long = g->ragged || tw_axes_volume(g->extents, g->reduced) > LONGEST_SUM;
    for (int n = 0; n < g->node_count; n++)
        is_long |= tw_axes_volume(g->extents, g->nodes[n].over) > LONGEST_SUM;
    return is_long;
}

static const char *mark_fields(const finder *f, bool *is_field)
{
    const tw_steps *plan = f->body.plan;
    const tw_step *first = &plan->steps[f->loop->first], *end = first + f->loop->count;
    for (const tw_step *step = first; step < end; step++)
        if (step->kind != TW_STEP_KERNEL && step->kind != TW_STEP_SWAP)
            return "it holds a test, a loop or an emit";
    for (const tw_step *step = first; step < end; step++) {
        if (step->kind == TW_STEP_SWAP)
            is_field[step->storages[0]] = is_field[step->storages[1]] = true;
        else if (is_check(plan, step))
            continue;
        else if (has_long_sum(&step->group))
            return "it holds a long sum";
        else if (!step->stage || !plan->storages[step->storages[0]].home)
            return "a statement stores an intermediate";
        else
            is_field[step->storages[0]] = true;
    }
    for (const tw_step *step = first; step < end; step++)
        for (int b = 1; b < step->group.buffer_count; b++)
            if (is_check(plan, step) && is_field[step->storages[b]])
                return "what it computes decides whether it fails";
    return f->loop->count > MOST_STEPS ? "it has too many steps" : NULL;
}

static const char *find_reaches(finder *f)
{
    tw_loop_body *body = &f->body;
    tw_block block = f->repeat->body;
    tw_reach *reaches = TW_NEW(body->arena, tw_reach, block.count);
    f->stages = TW_NEW(body->arena, const tw_stage *, block.count);
    body->reaches = reaches;
    for (const tw_statement *at = block.statements; at < block.statements + block.count; at++) {
        int output = at->stage ? tw_reach_output(body->plan, at->stage) : TW_NONE;
        if (output == TW_NONE || !body->is_field[output])
            continue;
        f->stages[body->count] = at->stage;
        if (!tw_reach_find(body->arena, body->plan, at->stage, body->is_field,
                           &reaches[body->count++]))
            return "a formula is too long";
    }
    return NULL;
}

static int64_t count_elements(const tw_storage *storage)
{
    return tw_axes_volume(storage->home->extents, TW_AXIS(storage->rank) - 1);
}

/* The largest of the fields that are read, or TW_NONE. */
static int find_leader(const tw_loop_body *body)
{
    const tw_storage *storages = body->plan->storages;
    int leader = TW_NONE;
    for (const tw_reach *r = body->reaches; r < body->reaches + body->count; r++)
        for (const tw_touch *t = r->touches + 1; t < r->touches + r->count; t++)
            if (leader == TW_NONE ||
                count_elements(&storages[t->storage]) > count_elements(&storages[leader]))
                leader = t->storage;
    return leader;
}

/* Takes the slowest axes that will do. */
static const char *find_axes(finder *f, int most)
{
    enum { SHORTEST = 8 };
    tw_time_loop *loop = f->loop;
    int leader = find_leader(&f->body), rising[TW_MAX_AXES];
    if (leader == TW_NONE)
        return "no pass reads what another wrote";
    const tw_storage *storage = &f->body.plan->storages[leader];
    int count = tw_axes_by_stride(storage->home->strides, TW_AXIS(storage->rank) - 1, rising);
    int64_t skew = 0;
    for (int k = count - 1; k >= 0; k--) {
        tw_matched_axis matched;
        if (storage->home->extents[rising[k]] < SHORTEST ||
            !tw_grid_axis_match(&f->body, leader, rising[k], &matched))
            continue;
        skew += matched.grid.skew;
        for (int id = 0; id < f->body.plan->storage_count; id++)
            loop->near[id] |= matched.axes[id] == TW_NONE ? 0 : TW_AXIS(matched.axes[id]);
        if (loop->axis_count < most) {
            loop->axes[loop->axis_count] = matched.grid;
            f->matched[loop->axis_count++] = matched;
        }
    }
    if (!loop->axis_count)
        return "along no axis do all its statements read near where they write";
    return skew ? NULL : "it holds no stencil";
}

/* The subscript along `axis` of an offset. False unless each stride passes all the faster ones. */
static bool find_subscript(const tw_storage *storage, const tw_step *step, int axis, int64_t *at)
{
    const tw_home *home = storage->home;
    int rising[TW_MAX_AXES];
    int count = tw_axes_by_stride(home->strides, TW_AXIS(storage->rank) - 1, rising);
    int64_t unit = tw_buffer_unit(&home->buffer);
    if (!tw_home_rises(home, storage->rank))
        return false;
    for (int m = 0; m < step->move_count; m++)
        if (step->moves[m].buffer == 0 && step->moves[m].stride *
                                              tw_buffer_unit(&step->group.buffers[0]) %
                                              (home->strides[rising[count - 1]] * unit))
            return false;
    int64_t rest = step->group.accesses[0].offset * tw_buffer_unit(&step->group.buffers[0]) / unit;
    for (int k = count - 1; k >= 0; k--) {
        if (home->extents[rising[k]] == 1 && rising[k] != axis)
            continue;
        *at = tw_divide_down(rest, tw_max(home->strides[rising[k]], 1));
        rest -= *at * home->strides[rising[k]];
        if (rising[k] == axis)
            break;
    }
    *at += home->firsts[axis];
    return true;
}

/* Whether a step of so many bytes changes one subscript by 1, or goes to an imaginary part. */
static bool is_natural(const tw_storage *storage, int64_t pace)
{
    const tw_buffer *buffer = &storage->home->buffer;
    int64_t unit = tw_buffer_unit(buffer);
    bool natural = pace > 0 && (pace < unit || pace == buffer->imaginary * unit);
    for (int axis = 0; axis < storage->rank; axis++)
        natural |= pace == storage->home->strides[axis] * unit;
    return natural;
}

/* From the kernel's output: an axis of the group either is the field's, or has it fused in as its
 * slowest part. A part that is not the slowest is left to `place_dense`. */
static bool place_along(const tw_storage *storage, const tw_step *step, int axis, tw_course *course)
{
    const tw_group *g = &step->group;
    const tw_home *home = storage->home;
    if (!find_subscript(storage, step, axis, &course->first))
        return false;
    int64_t stride = home->strides[axis] * tw_buffer_unit(&home->buffer);
    TW_EACH_AXIS (own, g->parallel) {
        int64_t pace = g->accesses[0].strides[own] * tw_buffer_unit(&g->buffers[0]);
        if (!is_natural(storage, pace))
            return false;
        if (pace > stride || pace * (g->extents[own] - 1) < stride)
            continue;
        if (stride % pace || g->extents[own] % (stride / pace) || course->axis != TW_NONE)
            return false;
        course->axis = (int)own;
        course->scale = stride / pace;
        course->extent = g->extents[own] / course->scale;
    }
    return true;
}

static int find_statement(const finder *f, const tw_stage *stage)
{
    for (int k = 0; k < f->body.count; k++)
        if (f->stages[k] == stage)
            return k;
    return TW_NONE;
}

/* Whether the box that a step writes follows a counter along an index. */
static bool travels(const tw_step *step, const tw_index *index)
{
    int64_t first, extent;
    bool moves = false;
    for (int m = 0; m < step->move_count; m++)
        moves |= step->moves[m].buffer == 0;
    return moves && index && !tw_index_range(index, &first, &extent);
}

/* Where both grid axes are fused into one of the group's, the second is a part of the first. */
static bool place_dense(const finder *f, const tw_step *step, int statement, tw_time_step *placed)
{
    const tw_storage *output = &f->body.plan->storages[step->storages[0]];
    int field = f->body.reaches[statement].touches[0].storage;
    for (int d = 0; d < f->loop->axis_count; d++) {
        tw_course *course = &placed->along[d];
        int axis = f->matched[d].axes[field];
        if (axis == TW_NONE &&
            (course->first < f->loop->axes[d].low || course->first >= f->loop->axes[d].high))
            return false;
        if (axis == TW_NONE)
            continue;
        if (tw_group_scatters(&step->group) ||
            travels(step, f->matched[d].anchors[statement].index) ||
            !place_along(output, step, axis, course))
            return false;
        if (d && course->axis != TW_NONE && course->axis == placed->along[0].axis)
            course->extent = placed->along[0].scale / course->scale;
        if (course->extent < 1 || course->first + course->extent >
                                      output->home->firsts[axis] + output->home->extents[axis])
            return false;
        placed->windowed |= course->axis == TW_NONE ? 0 : TW_AXIS(course->axis);
    }
    return true;
}

/* The axis of a group along which it walks a list. */
static int find_point_axis(const tw_step *step, tw_point_list list, int64_t points)
{
    const tw_group *g = &step->group;
    for (const tw_access *a = g->accesses + 1; a < g->accesses + g->access_count; a++) {
        tw_axes along = tw_access_axes(g, a);
        if (step->storages[a->buffer] != list.storage || a->offset != list.offset ||
            __builtin_popcountll(along) != 1 || !(along & g->parallel))
            continue;
        int axis = __builtin_ctzll(along);
        if (g->extents[axis] == points && a->strides[axis] == list.stride)
            return axis;
    }
    return TW_NONE;
}

/* A step reads its list from another storage if an outer loop has swapped it away. */
static bool place_points(const finder *f, const tw_step *step, int statement, tw_time_step *placed)
{
    const tw_index *index = NULL;
    for (int d = 0; d < f->loop->axis_count; d++) {
        const tw_subscript *anchor = &f->matched[d].anchors[statement];
        tw_course *course = &placed->along[d];
        int64_t first;
        if (!anchor->index)
            continue;
        if (!anchor->is_listed || (index && anchor->index != index) ||
            !tw_step_reads(step, anchor->list.storage) ||
            !tw_index_range(anchor->index, &first, &placed->points))
            return false;
        index = anchor->index;
        course->is_listed = true;
        course->list = anchor->list;
        course->list.offset += first * anchor->list.stride;
        placed->point_axis = find_point_axis(step, course->list, placed->points);
    }
    placed->windowed = placed->point_axis == TW_NONE ? 0 : TW_AXIS(placed->point_axis);
    return placed->points <= INT32_MAX && (placed->windowed || placed->points == 1);
}

static bool place_step(const finder *f, const tw_step *step, tw_time_step *placed)
{
    int statement = find_statement(f, step->stage);
    if (statement == TW_NONE)
        return false;
    bool is_listed = false;
    *placed = (tw_time_step){.is_tiled = true, .point_axis = TW_NONE};
    for (int d = 0; d < TW_GRID_AXES; d++) {
        placed->along[d] = (tw_course){.extent = 1, .axis = TW_NONE, .scale = 1};
        if (d >= f->loop->axis_count)
            continue;
        assert(f->matched[d].anchors);
        tw_interval by = f->matched[d].anchors[statement].by;
        placed->along[d].first = by.least;
        placed->along[d].spread = tw_round_up(by.most - by.least, f->loop->axes[d].grain);
        placed->along[d].reach = step->is_copy ? 0 : f->matched[d].reaches[statement];
        is_listed |= f->matched[d].anchors[statement].is_listed;
    }
    return (is_listed ? place_points : place_dense)(f, step, statement, placed);
}

static double count_bytes(const finder *f)
{
    const tw_steps *plan = f->body.plan;
    double *most = TW_NEW(f->body.arena, double, plan->storage_count), total = 0;
    for (int k = 0; k < f->loop->count; k++) {
        const tw_step *step = &plan->steps[f->loop->first + k];
        for (int b = 0; f->loop->steps[k].is_tiled && b < step->group.buffer_count; b++)
            if (!f->loop->steps[k].points && !step->group.buffers[b].travel)
                most[step->storages[b]] = (double)tw_buffer_bytes(&step->group.buffers[b]);
    }
    for (int id = 0; id < plan->storage_count; id++)
        total += most[id];
    return total;
}

const char *tw_time_loop_find(tw_arena *arena, const tw_steps *plan, int s, int end, int most_axes,
                              tw_time_loop *loop)
{
    bool *is_field = TW_NEW(arena, bool, plan->storage_count);
    *loop = (tw_time_loop){s + 1, end - s - 1, .axes = {{0, 1, .grain = 1}, {0, 1, .grain = 1}}};
    loop->near = TW_NEW(arena, tw_axes, plan->storage_count);
    finder f = {{arena, plan, is_field, 0, NULL}, plan->steps[s].statement, .loop = loop};
    const char *reason = mark_fields(&f, is_field);
    reason = reason ? reason : find_reaches(&f);
    reason = reason ? reason : find_axes(&f, most_axes);
    if (reason)
        return reason;
    loop->steps = TW_NEW(arena, tw_time_step, loop->count);
    for (int k = 0; k < loop->count; k++) {
        const tw_step *step = &plan->steps[loop->first + k];
        if (step->kind == TW_STEP_KERNEL && !is_check(plan, step) &&
            !place_step(&f, step, &loop->steps[k]))
            return "a statement writes neither a box with rising strides nor a list of points";
    }
    loop->cell_bytes = count_bytes(&f);
    for (int d = 0; d < TW_GRID_AXES; d++)
        loop->cell_bytes /= (double)(loop->axes[d].high - loop->axes[d].low);
    return NULL;
}
