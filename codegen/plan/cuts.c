/* A slice is the same instance with a shorter axis, and pointers that follow a loop's counter. */
#include "codegen/plan/cuts.h"

#include <stdlib.h>

#include "base/numbers.h"
#include "codegen/plan/groups.h"
#include "codegen/plan/product.h"

/* By access: whether it is the output, or the result reads it. */
static const bool *find_live_accesses(const tw_graph *graph)
{
    const tw_group *g = &graph->group;
    const int *users = tw_graph_count_users(graph);
    bool *live = TW_NEW(graph->arena, bool, g->access_count);
    live[0] = true;
    for (int n = 0; n <= g->result; n++)
        if (users[n] && g->nodes[n].kind == TW_NODE_READ)
            live[g->nodes[n].which] = true;
    return live;
}

/* Whether the position along `axis` is one digit of the address in every access of the output, as
 * `i` is in X[i,j] = X[i,k] * B[k,j]: other axes stay below its stride, or step over all of it. */
static bool tells_slices_apart(const tw_group *g, const bool *live, int axis)
{
    const tw_access *output = &g->accesses[0];
    int64_t step = llabs(output->strides[axis]), least = 0, most = 0, period = 0;
    for (int a = 0; a < g->access_count; a++) {
        const tw_access *access = &g->accesses[a];
        if (!live[a] || access->buffer != 0)
            continue;
        if (access->strides[axis] != output->strides[axis])
            return false;
        int64_t low = access->offset - output->offset, high = low;
        TW_EACH_AXIS (other, tw_access_axes(g, access) & ~TW_AXIS(axis)) {
            int64_t stride = access->strides[other];
            if (llabs(stride) >= step)
                period = tw_common_divisor(period, stride);
            else
                *(stride < 0 ? &low : &high) += stride * (g->extents[other] - 1);
        }
        least = tw_min(least, low);
        most = tw_max(most, high);
    }
    return most - least < step && (!period || period / g->extents[axis] >= step);
}

tw_axes tw_cut_axes(const tw_instance *instance, bool keeps_nodes)
{
    const tw_group *g = &instance->graph.group;
    if (instance->aliases || tw_group_scatters(g))
        return 0;
    const int *users = tw_graph_count_users(&instance->graph);
    tw_axes axes = g->parallel, shifted = 0;
    for (int n = 0; n <= g->result; n++) {
        const tw_node *node = &g->nodes[n];
        if (users[n] && keeps_nodes && node->kind == TW_NODE_POSITION)
            axes &= ~node->uses;
        for (int axis = 0; users[n] && node->kind == TW_NODE_STAGE && axis < TW_MAX_AXES; axis++)
            shifted |= g->shifts[node->which].by[axis] ? TW_AXIS(axis) : 0;
    }
    if (!tw_groups_reads_others(instance))
        return axes & ~shifted;
    const bool *live = find_live_accesses(&instance->graph);
    TW_EACH_AXIS (axis, axes)
        if (shifted || !tells_slices_apart(g, live, (int)axis))
            axes &= ~TW_AXIS(axis);
    return axes;
}

static int add_buffer(tw_instance *slice, int storage, tw_buffer buffer)
{
    tw_graph *graph = &slice->graph;
    TW_PUSH(graph->arena, slice->storages, slice->storage_count, storage);
    return TW_PUSH(graph->arena, graph->group.buffers, graph->group.buffer_count, buffer);
}

static int copy_buffer(tw_instance *slice, int old)
{
    int copy = add_buffer(slice, slice->storages[old], slice->graph.group.buffers[old]);
    for (int m = 0, count = slice->move_count; m < count; m++) {
        tw_move move = slice->moves[m];
        if (move.buffer != old)
            continue;
        move.buffer = copy;
        TW_PUSH(slice->graph.arena, slice->moves, slice->move_count, move);
    }
    return copy;
}

static void move_buffer(tw_instance *slice, tw_move move, int64_t passes)
{
    tw_buffer *buffer = &slice->graph.group.buffers[move.buffer];
    int64_t travel = move.stride * (passes - 1);
    *(travel < 0 ? &buffer->low : &buffer->high) -= travel;
    TW_PUSH(slice->graph.arena, slice->moves, slice->move_count, move);
}

/* An input gets a buffer for each stride at which it is read, as A is twice in A*B*A. The old one
 * stays where it is, for gathers and for the reads that do not move. */
static void move_buffers(tw_instance *slice, int axis, int64_t extent, const tw_index *counter)
{
    tw_group *g = &slice->graph.group;
    const bool *live = find_live_accesses(&slice->graph);
    int old_count = g->buffer_count;
    for (int a = 0; a < g->access_count; a++) {
        int old = g->accesses[a].buffer;
        int64_t stride = g->accesses[a].strides[axis];
        if (!live[a] || !stride || old >= old_count || (old == 0 && a > 0))
            continue;
        int buffer = old ? copy_buffer(slice, old) : 0;
        move_buffer(slice, (tw_move){buffer, counter, stride * extent}, g->extents[axis] / extent);
        for (tw_access *other = &g->accesses[a]; other < g->accesses + g->access_count; other++)
            if (other->buffer == old && other->strides[axis] == stride)
                other->buffer = buffer;
    }
}

static int integer(tw_graph *graph, int64_t value)
{
    return tw_graph_constant(graph, (tw_value){.type = TW_I64, .integer = value});
}

static int read_counter(tw_steps *steps, tw_instance *slice, const tw_index *counter)
{
    tw_buffer cell = {TW_I64, .high = 1, .is_bounded = true,
                      .most = counter->high->constant.integer - 1};
    int storage = steps->storage_count - 1;
    while (storage >= 0 && steps->storages[storage].counter != counter)
        storage--;
    if (storage == TW_NONE) {
        storage = tw_steps_add_storage(slice->graph.arena, steps, counter->name, &cell);
        steps->storages[storage].counter = counter;
    }
    return tw_graph_read(&slice->graph, &(tw_access){.buffer = add_buffer(slice, storage, cell)});
}

/* A formula that uses the position still sees that in the whole. */
static void move_position(tw_steps *steps, tw_instance *slice, int axis, int64_t first,
                          int64_t extent, const tw_index *counter)
{
    tw_graph *graph = &slice->graph;
    const int *users = tw_graph_count_users(graph);
    int position = tw_graph_leaf(graph, TW_NODE_POSITION, TW_I64, axis);
    if (position > graph->group.result || !users[position])
        return;
    int moved = integer(graph, counter ? extent : first);
    if (counter)
        moved = tw_graph_apply(graph, TW_OP_MUL, read_counter(steps, slice, counter), moved);
    if (extent > 1)
        moved = tw_graph_apply(graph, TW_OP_ADD, position, moved);
    graph->group.result = tw_graph_replace(graph, graph->group.result, position, moved);
}

void tw_cut_apply(tw_steps *steps, tw_instance *slice, int axis, int64_t first, int64_t extent,
                  const tw_index *counter)
{
    tw_group *g = &slice->graph.group;
    if (counter)
        move_buffers(slice, axis, extent, counter);
    move_position(steps, slice, axis, first, extent, counter);
    for (int a = 0; a < g->access_count; a++) {
        g->accesses[a].offset += first * g->accesses[a].strides[axis];
        g->accesses[a].strides[axis] *= extent > 1;
    }
    g->extents[axis] = extent;
    tw_axes dropped = extent > 1 ? 0 : TW_AXIS(axis);
    g->parallel &= ~dropped;
    for (int n = 0; n < g->node_count; n++)
        g->nodes[n].uses &= ~dropped;
}
