/* Finds the grid, the fields and the parameters of a leap, and the shape of its tiles. */
#include "codegen/gpu/leap.h"

#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"

enum { MOST_PARAMETERS = 64, LONGEST_PERIOD = 4, MOST_THREADS = 1024 };

int tw_leap_field_of(const tw_leap *leap, int storage)
{
    for (int f = 0; f < leap->field_count; f++)
        if (leap->fields[f].storage == storage)
            return f;
    return TW_NONE;
}

static bool add_field(tw_leap *leap, int storage)
{
    if (tw_leap_field_of(leap, storage) != TW_NONE)
        return true;
    if (leap->field_count == TW_LEAP_FIELDS)
        return false;
    leap->fields[leap->field_count++] = (tw_leap_field){storage, TW_NONE, TW_NONE};
    return true;
}

static bool find_fields(const tw_program *program, const tw_step *steps, tw_leap *leap)
{
    for (const tw_step *step = steps; step < steps + leap->step_count; step++) {
        bool swaps = step->kind == TW_STEP_SWAP;
        if ((!swaps && step->kind != TW_STEP_KERNEL) || step->move_count || step->settling ||
            !add_field(leap, step->storages[0]) || (swaps && !add_field(leap, step->storages[1])))
            return false;
        leap->exchanges |=
            swaps && tw_max(step->storages[0], step->storages[1]) < program->tensor_count;
        for (int k = 0; swaps && k < 2; k++) {
            if (step->storages[k] < program->tensor_count)
                continue;
            tw_leap_field *twin = &leap->fields[tw_leap_field_of(leap, step->storages[k])];
            int original = tw_leap_field_of(leap, step->storages[!k]);
            if (step->storages[!k] >= program->tensor_count ||
                (twin->original != TW_NONE && twin->original != original))
                return false;
            twin->original = original;
        }
    }
    return true;
}

/* Takes the grid from the first tensor, and holds the others to it. Its axes are slowest first. */
static bool fit_grid(const tw_tensor *tensor, const tw_view *view, tw_leap *leap)
{
    int64_t strides[TW_MAX_RANK], extents[TW_LEAP_RANK] = {0}, steps[TW_LEAP_RANK] = {0}, span = 1;
    tw_axes axes = 0;
    view = tensor->layout ? tensor->layout : tensor->role == TW_ROLE_ARGUMENT ? view : NULL;
    for (int64_t i = tensor->rank - 1, dense = 1; i >= 0; dense *= tensor->extents[i--]) {
        strides[i] = view ? view->strides[i] : dense;
        axes |= tensor->extents[i] != 1 ? TW_AXIS(i) : 0;
    }
    int sorted[TW_MAX_AXES], rank = tw_axes_by_stride(strides, axes, sorted);
    if (rank < 1 || rank > TW_LEAP_RANK || tensor->is_fleeting || tensor->is_private ||
        tw_type_is_complex(tensor->type))
        return false;
    for (int k = 0; k < rank; k++) {
        int64_t extent = extents[rank - 1 - k] = tensor->extents[sorted[k]];
        int64_t stride = steps[rank - 1 - k] = strides[sorted[k]];
        if (stride < span || extent < 2 * TW_LEAP_REACH + 2)
            return false;
        span += stride * (extent - 1);
    }
    if (leap->rank)
        return leap->type == tensor->type && memcmp(leap->extents, extents, sizeof extents) == 0 &&
               memcmp(leap->strides, steps, sizeof steps) == 0;
    leap->type = tensor->type;
    leap->rank = rank;
    leap->span = span;
    memcpy(leap->extents, extents, sizeof extents);
    memcpy(leap->strides, steps, sizeof steps);
    return true;
}

static int add_parameter(tw_arena *arena, tw_leap *leap, int storage, tw_type type)
{
    int count = leap->call.buffer_count;
    for (int p = 0; storage != TW_NONE && p < count; p++)
        if (leap->storages[p] == storage && leap->call.buffers[p].type == type)
            return p;
    TW_PUSH(arena, leap->storages, count, storage);
    return TW_PUSH(arena, leap->call.buffers, leap->call.buffer_count, (tw_buffer){.type = type});
}

static bool add_kernel(tw_arena *arena, const tw_steps *plan, const tw_step *step, tw_leap *leap,
                       tw_leap_step *own)
{
    const tw_group *g = own->group = &step->group;
    if (g->axis_count != leap->rank || g->parallel != TW_AXIS(leap->rank) - 1 ||
        g->term != TW_NONE || tw_group_scatters(g))
        return false;
    own->parameters = TW_NEW(arena, int, g->buffer_count);
    for (int b = 0; b < g->buffer_count; b++) {
        if (plan->storages[step->storages[b]].counter)
            return false;
        own->parameters[b] =
            tw_leap_field_of(leap, step->storages[b]) != TW_NONE
                ? TW_NONE
                : add_parameter(arena, leap, step->storages[b], g->buffers[b].type);
    }
    return tw_leap_find_reads(arena, leap, step->storages, own);
}

static int find_reach(const tw_leap_step *step, int axis)
{
    int64_t reach = 0;
    for (int n = 0; step->group && n <= step->group->result; n++) {
        const tw_leap_read *read = &step->reads[n];
        for (int k = 0; read->field != TW_NONE && k < 2 * TW_LEAP_REACH; k++) {
            int detour = (int)read->detours[axis][k % 2][k / 2];
            reach = tw_max(reach, tw_max(abs(read->shift[axis]), abs(read->shift[axis] + detour)));
        }
    }
    return (int)reach;
}

/* 0 if it is too long. */
static int find_period(const tw_leap *leap)
{
    int places[TW_LEAP_FIELDS] = {0, 1, 2, 3, 4, 5};
    for (int period = 1; period <= LONGEST_PERIOD; period++) {
        for (const tw_leap_step *s = leap->steps; s < leap->steps + leap->step_count; s++)
            tw_leap_swap(s, places);
        int f = 0;
        while (f < leap->field_count && places[f] == f)
            f++;
        if (f == leap->field_count)
            return period;
    }
    return 0;
}

bool tw_leap_find(tw_arena *arena, const tw_program *program, const tw_view *views,
                  const tw_steps *plan, int first, int end, tw_leap *leap)
{
    *leap = (tw_leap){.step_count = end - first};
    if (!find_fields(program, plan->steps + first, leap))
        return false;
    for (tw_leap_field *f = leap->fields; f < leap->fields + leap->field_count; f++) {
        if (f->original != TW_NONE)
            continue;
        if (f->storage >= program->tensor_count ||
            !fit_grid(program->tensors[f->storage], &views[f->storage], leap))
            return false;
        f->source = add_parameter(arena, leap, f->storage, leap->type);
        add_parameter(arena, leap, TW_NONE, leap->type);
    }
    leap->steps = TW_NEW(arena, tw_leap_step, leap->step_count);
    int reach = 0;
    for (int s = 0; s < leap->step_count; s++) {
        const tw_step *step = &plan->steps[first + s];
        for (int k = 0; k <= (step->kind == TW_STEP_SWAP); k++)
            leap->steps[s].fields[k] = tw_leap_field_of(leap, step->storages[k]);
        if (step->kind == TW_STEP_KERNEL && !add_kernel(arena, plan, step, leap, &leap->steps[s]))
            return false;
        for (int axis = 0; axis < leap->rank; axis++)
            reach += leap->reach[axis] += find_reach(&leap->steps[s], axis);
    }
    leap->period = find_period(leap);
    return reach && leap->period && leap->call.buffer_count <= MOST_PARAMETERS;
}

bool tw_leap_shape_make(const tw_leap *leap, const tw_leap_schedule *s, const tw_gpu *gpu,
                        tw_leap_shape *shape)
{
    int size = tw_types[leap->type].size;
    *shape = (tw_leap_shape){.points = 1, .blocks = 1, .threads = 1};
    for (int axis = leap->rank - 1; axis >= 0; axis--) {
        int64_t unit = axis == leap->rank - 1 ? TW_SECTOR_BYTES / size : 1;
        shape->tile[axis] = (int64_t)s->threads[axis] * s->box[axis];
        shape->halo[axis] = tw_round_up((int64_t)leap->reach[axis] * s->depth, unit);
        shape->kept[axis] = shape->tile[axis] - 2 * shape->halo[axis];
        if (shape->kept[axis] < 1)
            return false;
        shape->strides[axis] = shape->points;
        shape->margin += leap->reach[axis] * shape->points;
        shape->points *= shape->tile[axis];
        shape->threads *= s->threads[axis];
        shape->blocks *= tw_divide_up(leap->extents[axis], shape->kept[axis]);
    }
    shape->margin = tw_round_up(shape->margin, TW_WARP);
    shape->shared_bytes =
        (size_t)((leap->field_count * (shape->points + shape->margin) + shape->margin) * size);
    return s->depth % leap->period == 0 && s->threads[leap->rank - 1] % TW_WARP == 0 &&
           shape->threads <= MOST_THREADS && shape->threads * s->resident <= gpu->threads &&
           shape->blocks <= INT32_MAX && (int64_t)shape->shared_bytes <= gpu->block_shared_bytes;
}
