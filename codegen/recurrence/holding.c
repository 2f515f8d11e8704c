/* What a recurrence keeps in registers, and how many points run together. */
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "codegen/anatomy.h"
#include "codegen/layout.h"
#include "codegen/recurrence/recurrence.h"

enum {
    MOST_VECTORS = 8,    /* as many as hide a multiply-add's latency on two pipes */
    SPARE_REGISTERS = 6, /* for constants and what a formula has in hand */
    OPERATIONS_IN_FLIGHT = 256,
    WIDEST_TASK = 4096, /* points, where rows come from memory */
    STRETCH = 2,        /* passes there: with more, too many rows are in hand at once */
    LARGEST_BLOCK = 128
};

bool tw_trail_moves(const tw_trail *trail)
{
    static const int64_t still[TW_RECURRENCE_DEPTH];
    return memcmp(trail->moves, still, sizeof still) != 0;
}

static bool buffer_moves(const tw_recurrence *r, int buffer)
{
    for (const tw_recurrence_step *step = r->steps; step < r->steps + r->step_count; step++)
        for (int a = 0; a < step->group.access_count; a++)
            if (step->group.accesses[a].buffer == buffer && tw_trail_moves(&step->trails[a]))
                return true;
    return false;
}

/* A loop whose bounds are scalars may make no pass. */
static bool may_skip(const tw_recurrence *r)
{
    for (const tw_recurrence_step *step = r->steps; step < r->steps + r->step_count; step++)
        if (step->kind == TW_STEP_LOOP &&
            (step->low.buffer != TW_NONE || step->high.buffer != TW_NONE ||
             step->low.value >= step->high.value))
            return true;
    return false;
}

/* Of an access that no loop of the nest moves. */
static int hold_fixed(tw_arena *arena, tw_recurrence *r, int s, int a)
{
    const tw_access *access = &r->steps[s].group.accesses[a];
    int h = 0;
    for (; h < r->held_count; h++) {
        const tw_access *other = &r->steps[r->held[h].step].group.accesses[r->held[h].access];
        if (tw_accesses_are_alike(other, access) && other->offset == access->offset)
            break;
    }
    if (h == r->held_count)
        TW_PUSH(arena, r->held, r->held_count,
                ((tw_held){r->is_written[access->buffer] ? TW_HELD_STATE : TW_HELD_CONSTANT, 0, s,
                           a, may_skip(r)}));
    r->held[h].is_loaded |= r->held[h].step == s && r->steps[s].trails[a].is_read;
    return h;
}

static bool writes_alone(const tw_recurrence *r, int loop, int writer)
{
    for (int s = loop; s < r->steps[loop].end; s++)
        if (s != writer && r->steps[s].kind == TW_STEP_KERNEL &&
            r->steps[s].group.accesses[0].buffer == r->steps[writer].group.accesses[0].buffer)
            return false;
    return true;
}

/* Any step may take what the writer stored in the last pass, and those after it what it has just
 * stored. */
static void hold_latest(tw_arena *arena, tw_recurrence *r, int loop, int writer)
{
    const tw_access *written = &r->steps[writer].group.accesses[0];
    const int64_t *moves = r->steps[writer].trails[0].moves;
    int64_t back = moves[r->steps[loop].depth] * (r->steps[loop].downwards ? 1 : -1);
    if (!back || !writes_alone(r, loop, writer))
        return;
    tw_held held = {TW_HELD_LATEST, loop, writer, 0, false};
    for (int s = loop; s < r->steps[loop].end; s++) {
        for (int a = 0; a < r->steps[s].group.access_count; a++) {
            const tw_access *access = &r->steps[s].group.accesses[a];
            tw_trail *trail = &r->steps[s].trails[a];
            bool is_last = access->offset == written->offset + back;
            if (access->buffer != written->buffer || !trail->is_read ||
                !(is_last || (s > writer && access->offset == written->offset)) ||
                memcmp(trail->moves, moves, sizeof trail->moves) != 0)
                continue;
            r->steps[writer].result = trail->held = r->held_count;
            trail->is_late = is_last && s > writer;
            if (is_last)
                held = (tw_held){TW_HELD_LATEST, loop, s, a, true};
        }
    }
    if (r->steps[writer].result != TW_NONE)
        TW_PUSH(arena, r->held, r->held_count, held);
}

void tw_recurrence_hold(tw_arena *arena, tw_recurrence *r)
{
    for (int s = 0; s < r->step_count; s++) {
        tw_recurrence_step *step = &r->steps[s];
        for (int a = 0; a < step->group.access_count; a++) {
            int buffer = step->group.accesses[a].buffer;
            if (step->trails[a].counter == TW_NONE &&
                !(r->is_written[buffer] ? buffer_moves(r, buffer)
                                        : tw_trail_moves(&step->trails[a])))
                step->trails[a].held = hold_fixed(arena, r, s, a);
        }
        step->result = step->kind == TW_STEP_KERNEL ? step->trails[0].held : TW_NONE;
    }
    for (int loop = 0; loop < r->step_count; loop++)
        for (int s = loop + 1; s < r->steps[loop].end; s = r->steps[s].end + 1)
            if (r->steps[s].kind == TW_STEP_KERNEL)
                hold_latest(arena, r, loop, s);
}

/* Positions, counters and conditions do not narrow the vectors, but values and offsets do. */
static int count_lanes(const tw_recurrence *r, const tw_target *target)
{
    int64_t widest = 1;
    for (const tw_recurrence_step *step = r->steps; step < r->steps + r->step_count; step++) {
        for (int n = 0; n < step->group.node_count; n++) {
            const tw_node *node = &step->group.nodes[n];
            bool is_value = !tw_type_is_integer(node->type) || n == step->group.result ||
                            (node->kind == TW_NODE_READ && node->uses);
            tw_type type = node->kind == TW_NODE_GATHER ? TW_I64 : tw_types[node->type].part;
            if (is_value || node->kind == TW_NODE_GATHER)
                widest = tw_max(widest, tw_types[type].size);
        }
    }
    return (int)tw_min(target->vector_bytes / widest, TW_MAX_LANES);
}

/* The instructions for one vector in one pass of a loop, without those of the loops inside it. */
static int count_operations(const tw_recurrence *r, int loop)
{
    int count = 0, fastest = r->call.group.axis_count - 1;
    for (int s = loop + 1; s < r->steps[loop].end; s = r->steps[s].end + 1) {
        const tw_group *g = &r->steps[s].group;
        for (int n = 0; n < g->node_count; n++)
            count += g->nodes[n].kind == TW_NODE_APPLY && g->nodes[n].uses;
        for (int a = 0; fastest >= 0 && a < g->access_count; a++)
            if (r->steps[s].trails[a].held == TW_NONE && g->accesses[a].strides[fastest])
                count += llabs(g->accesses[a].strides[fastest]) > 1 ? 4 * r->lanes : 1;
    }
    return count;
}

/* Each vector is one chain. There are as many as fit the registers and the processor's window. */
static int count_vectors(const tw_recurrence *r, const tw_target *target, int threads)
{
    int64_t registers = 0, operations = 1;
    for (int loop = 0; loop < r->step_count; loop++)
        operations = tw_max(operations, count_operations(r, loop));
    for (const tw_held *held = r->held; held < r->held + r->held_count; held++) {
        const tw_group *g = &r->steps[held->step].group;
        const tw_access *access = &g->accesses[held->access];
        if (held->role != TW_HELD_CONSTANT) /* a constant costs only a load if it spills */
            registers += tw_type_parts(g->buffers[access->buffer].type);
    }
    int64_t points = tw_axes_volume(r->call.group.extents, r->call.group.parallel);
    int vectors = MOST_VECTORS;
    while (vectors > 1 &&
           ((vectors > 4 && vectors * registers > target->registers - SPARE_REGISTERS) ||
            vectors * registers > 2 * target->registers ||
            vectors * operations > OPERATIONS_IN_FLIGHT ||
            points <= (int64_t)vectors * r->lanes * (2 * threads - 1) / 2))
        vectors /= 2;
    return vectors;
}

/* The bytes of the rows along the fastest axis that the outermost loop's own steps go through. */
static double count_streamed(const tw_recurrence *r)
{
    const tw_group *shape = &r->call.group;
    double bytes = 0;
    for (int s = 1; shape->axis_count && s < r->steps[0].end; s = r->steps[s].end + 1) {
        const tw_group *g = &r->steps[s].group;
        for (int a = 0; a < g->access_count; a++)
            if (r->steps[s].trails[a].moves[0] && r->steps[s].trails[a].held == TW_NONE &&
                llabs(g->accesses[a].strides[shape->axis_count - 1]) == 1)
                bytes += (double)tw_axes_volume(g->extents, tw_access_axes(g, &g->accesses[a])) *
                         tw_types[g->buffers[g->accesses[a].buffer].type].size;
    }
    return bytes * (double)(r->steps[0].high.value - r->steps[0].low.value);
}

/* Memory gives short pieces of many rows at a fraction of its speed. So where the rows come from
 * there, a task is wide, and goes down them a few at a time. */
static void widen_tasks(tw_recurrence *r, const tw_target *target, int threads, uint64_t seed)
{
    const tw_group *shape = &r->call.group;
    int fastest = shape->axis_count - 1;
    double bytes = count_streamed(r);
    if (bytes == 0 || (seed ? seed / 8 % 2 : bytes < (double)target->cache_bytes[2] / 2))
        return;
    int64_t extent = shape->extents[fastest], widest = seed ? 2 * r->box[fastest] : WIDEST_TASK;
    int64_t tiles = tw_round_up(tw_divide_up(extent, widest), fastest ? 1 : threads);
    r->tile[fastest] = tw_min(tw_round_up(tw_divide_up(extent, tiles), r->box[fastest]), extent);
    r->stretch = r->tile[fastest] > r->box[fastest] ? STRETCH : 0;
}

void tw_recurrence_size(tw_recurrence *r, const tw_target *target, int threads, uint64_t seed)
{
    const tw_group *shape = &r->call.group;
    int64_t points = tw_axes_volume(shape->extents, shape->parallel);
    if (tw_target_is_gpu(target)) {
        r->lanes = r->vectors = 1;
        r->threads = LARGEST_BLOCK;
        while (r->threads > TW_WARP && points < (int64_t)r->threads * target->gpu.multiprocessors)
            r->threads /= 2;
        r->tasks = tw_divide_up(points, r->threads);
        return;
    }
    r->lanes = count_lanes(r, target);
    r->vectors = seed ? 1 + (int)(seed / 2 % 3) : count_vectors(r, target, threads);
    for (int axis = shape->axis_count - 1, room = r->lanes * r->vectors; axis >= 0; axis--) {
        r->tile[axis] = r->box[axis] = tw_min(shape->extents[axis], room);
        room /= (int)r->box[axis];
    }
    widen_tasks(r, target, threads, seed);
    r->tasks = 1;
    for (int axis = 0; axis < shape->axis_count; axis++)
        r->tasks *= tw_divide_up(shape->extents[axis], r->tile[axis]);
    r->threads = (int)tw_min(threads, r->tasks);
}
