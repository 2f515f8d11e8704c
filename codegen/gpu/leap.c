/* Finds the steps and the parameters of a leap, and the shape of its tiles. */
#include "codegen/gpu/leap.h"

#include <stdlib.h>

#include "base/numbers.h"
#include "codegen/gpu/leap_parts.h"

enum { MOST_PARAMETERS = 64, LONGEST_PERIOD = 4, MOST_THREADS = 1024 };

typedef struct {
    tw_arena *arena;
    const tw_steps *plan;
    const tw_time_loop *loop;
    tw_leap *leap;
} finder;

static int add_parameter(const finder *f, int storage, tw_buffer buffer, bool is_written)
{
    tw_step *call = &f->leap->call;
    int count = call->group.buffer_count;
    f->leap->written |= (uint64_t)(is_written && count < MOST_PARAMETERS)
                        << count % MOST_PARAMETERS;
    TW_PUSH(f->arena, call->storages, count, storage);
    return TW_PUSH(f->arena, call->group.buffers, call->group.buffer_count, buffer);
}

/* Steps do not share parameters, since each may move its own. */
static bool add_parameters(const finder *f, const tw_step *step, tw_leap_step *own)
{
    tw_step *call = &f->leap->call;
    own->parameters = TW_NEW(f->arena, int, step->group.buffer_count);
    for (int b = 0; b < step->group.buffer_count; b++)
        own->parameters[b] = tw_leap_field_of(f->leap, step->storages[b]) != TW_NONE
                                 ? TW_NONE
                                 : add_parameter(f, step->storages[b], step->group.buffers[b], !b);
    for (int m = 0; m < step->move_count; m++) {
        tw_move move = step->moves[m];
        if ((move.buffer = own->parameters[move.buffer]) == TW_NONE)
            return false;
        TW_PUSH(f->arena, call->moves, call->move_count, move);
    }
    return true;
}

/* Whether nothing else in the loop touches what a step writes. The loop's analysis has shown that
 * listed points keep apart, if they write off the grid. */
static bool is_record(const finder *f, const tw_step *step, const tw_time_step *placed)
{
    if (placed->points && f->loop->near[step->storages[0]])
        return false;
    const tw_step *first = &f->plan->steps[f->loop->first];
    for (const tw_step *other = first; other < first + f->loop->count; other++)
        for (int b = other == step; b < other->group.buffer_count; b++)
            if (other->storages[b] == step->storages[0])
                return false;
    return true;
}

/* Each block looks for its points once in a launch, so they must stay where they are. */
static bool stays(const finder *f, const tw_leap_step *step, int offset)
{
    const tw_group *g = step->group;
    bool *needed = TW_NEW(f->arena, bool, g->node_count);
    tw_graph_mark(g, offset, needed);
    for (int n = 0; n <= offset; n++) {
        int buffer = tw_node_buffer(g, &g->nodes[n]);
        if (needed[n] && (buffer == 0 || step->reads[n].field != TW_NONE))
            return false;
    }
    return !(g->nodes[offset].uses & TW_AXIS(TW_LEAP_PASS));
}

static bool place_points(const finder *f, tw_leap_step *step)
{
    const tw_group *g = step->group;
    bool is_source = step->kind == TW_LEAP_SOURCE;
    step->first_tap = f->leap->taps;
    for (int n = 0; n < g->node_count; n++) {
        if (step->reads[n].field == TW_NONE)
            continue;
        if (is_source || !stays(f, step, g->nodes[n].args[0]))
            return false;
        f->leap->taps += g->extents[0];
    }
    for (int r = 0; is_source && r < step->result_count; r++) {
        const tw_node *scatter = &g->nodes[step->results[r].node];
        if (scatter->kind != TW_NODE_SCATTER || !stays(f, step, scatter->args[1]))
            return false;
    }
    return true;
}

static bool add_kernel(const finder *f, const tw_step *step, const tw_time_step *placed,
                       tw_leap_step *own)
{
    tw_leap_unrolling how = {step, f->plan, .repeat = f->plan->steps[f->loop->first - 1].statement};
    own->kind = own->fields[0] == TW_NONE         ? TW_LEAP_RECEIVER
                : tw_group_scatters(&step->group) ? TW_LEAP_SOURCE
                                                  : TW_LEAP_SWEEP;
    if (own->kind != TW_LEAP_SWEEP)
        tw_leap_list_digits(placed->point_axis, &how);
    else if (!tw_leap_sweep_digits(&f->leap->fields[own->fields[0]], &how))
        return false;
    if (!add_parameters(f, step, own) ||
        (own->kind == TW_LEAP_RECEIVER && !is_record(f, step, placed)) ||
        !tw_leap_unroll(f->arena, &how, own))
        return false;
    const tw_group *g = own->group;
    own->reads = TW_NEW(f->arena, tw_leap_read, g->node_count);
    for (int n = 0; n < g->node_count; n++) {
        int buffer = tw_node_buffer(g, &g->nodes[n]);
        own->reads[n].field =
            buffer == TW_NONE ? TW_NONE : tw_leap_field_of(f->leap, step->storages[buffer]);
    }
    return own->kind == TW_LEAP_SWEEP ? tw_leap_find_reads(f->arena, f->leap, own)
                                      : place_points(f, own);
}

static int find_reach(const tw_leap_step *step, int axis)
{
    int64_t reach = 0;
    for (int n = 0; step->kind == TW_LEAP_SWEEP && n < step->group->node_count; n++) {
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

/* Marks the fields whose memory a kernel touches, under any name. */
static void mark_used(const tw_leap *leap, bool *is_used)
{
    int places[TW_LEAP_FIELDS] = {0, 1, 2, 3, 4, 5};
    for (int k = 0; k < leap->period * leap->step_count; k++) {
        const tw_leap_step *step = &leap->steps[k % leap->step_count];
        tw_leap_swap(step, places);
        if (step->kind == TW_LEAP_SWEEP || step->kind == TW_LEAP_SOURCE)
            is_used[places[step->fields[0]]] = true;
        for (int n = 0; step->group && n < step->group->node_count; n++)
            if (step->reads[n].field != TW_NONE)
                is_used[places[step->reads[n].field]] = true;
    }
    for (int k = 0; k < leap->field_count; k++)
        if (is_used[k] && leap->fields[k].original != TW_NONE)
            is_used[leap->fields[k].original] = true;
}

static void add_planes(const finder *f)
{
    tw_leap *leap = f->leap;
    tw_buffer buffer = {.type = leap->type};
    bool is_used[TW_LEAP_FIELDS] = {false};
    mark_used(leap, is_used);
    for (int k = 0; k < leap->field_count; k++) {
        tw_leap_field *field = &leap->fields[k];
        field->plane = is_used[k] ? leap->plane_count : TW_NONE;
        leap->plane_count += is_used[k] ? field->components : 0;
        field->source = TW_NONE;
        if (!is_used[k] || field->original != TW_NONE)
            continue;
        field->source = add_parameter(f, field->storage, buffer, false);
        add_parameter(f, TW_NONE, buffer, true);
    }
    leap->tap_parameter = leap->taps ? add_parameter(f, TW_NONE, buffer, true) : TW_NONE;
}

bool tw_leap_find(tw_arena *arena, const tw_program *program, const tw_steps *plan,
                  const tw_time_loop *loop, tw_leap *leap)
{
    finder f = {arena, plan, loop, leap};
    *leap = (tw_leap){.steps = TW_NEW(arena, tw_leap_step, loop->count)};
    if (!tw_leap_find_fields(program, plan, loop, leap))
        return false;
    int reach = 0;
    for (int s = 0; s < loop->count; s++) {
        const tw_step *step = &plan->steps[loop->first + s];
        if (step->kind == TW_STEP_KERNEL && !loop->steps[s].is_tiled)
            continue;
        tw_leap_step *own = &leap->steps[leap->step_count++];
        for (int k = 0; k <= (step->kind == TW_STEP_SWAP); k++)
            own->fields[k] = tw_leap_field_of(leap, step->storages[k]);
        if (step->kind == TW_STEP_KERNEL && !add_kernel(&f, step, &loop->steps[s], own))
            return false;
        for (int axis = 0; axis < leap->rank; axis++)
            reach += leap->reach[axis] += find_reach(own, axis);
    }
    leap->period = find_period(leap);
    add_planes(&f);
    return reach && leap->period && leap->call.group.buffer_count <= MOST_PARAMETERS;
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
        if (shape->threads > MOST_THREADS)
            return false;
        shape->blocks *= tw_divide_up(leap->extents[axis], shape->kept[axis]);
    }
    shape->margin = tw_round_up(shape->margin, TW_WARP);
    shape->shared_bytes =
        (size_t)((leap->plane_count * (shape->points + shape->margin) + shape->margin) * size);
    return s->depth <= TW_LEAP_DEPTH && s->depth % leap->period == 0 &&
           s->threads[leap->rank - 1] % TW_WARP == 0 &&
           shape->threads * s->resident <= gpu->threads && shape->blocks <= INT32_MAX &&
           (int64_t)shape->shared_bytes <= gpu->block_shared_bytes;
}
