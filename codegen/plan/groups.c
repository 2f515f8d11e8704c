/* Splits an instance where a part of it must be stored, and puts each piece in normal form. */
#include "codegen/plan/groups.h"

#include "codegen/normal.h"
#include "codegen/plan/accumulate.h"
#include "codegen/plan/common.h"
#include "codegen/plan/counts.h"
#include "codegen/plan/fitting.h"
#include "codegen/plan/invariants.h"
#include "codegen/plan/likeness.h"
#include "codegen/plan/order.h"
#include "codegen/sums.h"

bool tw_groups_reads_others(const tw_instance *instance)
{
    const tw_graph *graph = &instance->graph;
    const tw_group *g = &graph->group;
    bool *live = TW_NEW(graph->arena, bool, g->result + 1);
    tw_graph_mark(g, g->result, live);
    for (int n = 0; n <= g->result; n++) {
        const tw_node *node = &g->nodes[n];
        bool moves = node->kind == TW_NODE_REDUCE ||
                     (node->kind == TW_NODE_STAGE && !tw_shift_is_zero(&g->shifts[node->which]));
        if (live[n] && moves && tw_graph_reads_output(g, n))
            return true;
        if (live[n] && node->kind == TW_NODE_READ && node->which != 0 &&
            g->accesses[node->which].buffer == 0)
            return true;
    }
    return false;
}

/* Whether it may read the output through another buffer. */
static bool reads_alias(const tw_instance *instance, int root)
{
    const tw_group *g = &instance->graph.group;
    bool *live = TW_NEW(instance->graph.arena, bool, root + 1);
    tw_graph_mark(g, root, live);
    for (int n = 0; instance->aliases && n <= root; n++) {
        int buffer = live[n] ? tw_node_buffer(g, &g->nodes[n]) : TW_NONE;
        if (buffer > 0 && instance->storages[buffer] == instance->storages[0])
            return true;
    }
    return false;
}

bool tw_groups_reads_output(const tw_instance *instance, int node)
{
    const tw_group *g = &instance->graph.group;
    bool *live = TW_NEW(instance->graph.arena, bool, node + 1);
    tw_graph_mark(g, node, live);
    for (int n = 0; n <= node; n++)
        if (live[n] && g->nodes[n].kind == TW_NODE_READ &&
            g->accesses[g->nodes[n].which].buffer == 0)
            return true;
    return instance->aliases || tw_group_scatters(g);
}

/* A copy that can grow, in which buffers 0 and `first` have changed places but for the graph. */
static tw_instance copy_instance(tw_arena *arena, const tw_instance *instance, int first)
{
    tw_instance copy = {.graph = tw_graph_copy(arena, &instance->graph.group), .is_part = true};
    for (int b = 0; b < instance->storage_count; b++) {
        int from = b == 0 || b == first ? first - b : b;
        TW_PUSH(arena, copy.storages, copy.storage_count, instance->storages[from]);
    }
    for (int m = 0; m < instance->move_count; m++) {
        tw_move move = instance->moves[m];
        move.buffer = move.buffer == 0 ? first : move.buffer;
        TW_PUSH(arena, copy.moves, copy.move_count, move);
    }
    copy.aliases = instance->aliases && first == 0;
    return copy;
}

tw_instance tw_groups_copy(tw_arena *arena, const tw_instance *instance)
{
    return copy_instance(arena, instance, 0);
}

void tw_groups_assign(tw_arena *arena, tw_steps *steps, const tw_instance *instance, int node)
{
    tw_instance part = tw_groups_copy(arena, instance);
    part.graph.group.result = node;
    tw_groups_add(arena, steps, &part);
}

/* `access` covers the graph's last buffer, which is new. */
static int store_at(tw_arena *arena, tw_steps *steps, tw_instance *instance, int node,
                    const tw_access *access, const char *name)
{
    tw_graph *graph = &instance->graph;
    int storage = tw_steps_add_storage(arena, steps, name, &graph->group.buffers[access->buffer]);
    TW_PUSH(arena, instance->storages, instance->storage_count, storage);
    steps->minds_memory = true;
    tw_instance part = copy_instance(arena, instance, access->buffer);
    tw_graph_redirect(&part.graph, access);
    part.graph.group.parallel = tw_access_axes(&graph->group, access);
    part.graph.group.result = node;
    tw_groups_add(arena, steps, &part);
    return tw_graph_read(graph, access);
}

int tw_groups_store(tw_arena *arena, tw_steps *steps, tw_instance *instance, int node, int *axes,
                    const char *kind)
{
    const tw_group *g = &instance->graph.group;
    tw_axes uses = g->nodes[node].uses, faster = 0;
    uint64_t likeness = tw_likeness_order_axes(steps, instance, node, axes);
    tw_access access = tw_graph_dense(&instance->graph, g->nodes[node].type, uses);
    for (int k = 0; faster != uses; k++) {
        access.strides[axes[k]] = tw_axes_volume(g->extents, faster);
        faster |= TW_AXIS(axes[k]);
    }
    int storage = steps->storage_count;
    int read = store_at(arena, steps, instance, node, &access,
                        tw_arena_format(arena, "%s-%d", kind, storage));
    steps->storages[storage].likeness = likeness;
    return read;
}

/* Computes `node` by a step of its own, row-major over `axes`, and reads it from there. */
static void store_node(tw_arena *arena, tw_steps *steps, tw_instance *instance, int node,
                       tw_axes axes, const char *name)
{
    tw_graph *graph = &instance->graph;
    tw_access access = tw_graph_dense(graph, graph->group.nodes[node].type, axes);
    int read = store_at(arena, steps, instance, node, &access, name);
    graph->group.result = tw_graph_replace(graph, graph->group.result, node, read);
}

tw_step tw_step_normalise(tw_arena *arena, const tw_step *old)
{
    const tw_group *g = &old->group;
    tw_step step = {.storages = TW_NEW(arena, int, g->buffer_count)};
    step.group = tw_group_normalise(arena, g, step.storages);
    for (int b = 0; b < step.group.buffer_count; b++) {
        for (int m = 0; m < old->move_count; m++) {
            tw_move move = old->moves[m];
            if (move.buffer != step.storages[b])
                continue;
            /* The normal form may have turned complex elements into pairs of reals. */
            move.stride *=
                tw_buffer_unit(&g->buffers[move.buffer]) / tw_buffer_unit(&step.group.buffers[b]);
            move.buffer = b;
            TW_PUSH(arena, step.moves, step.move_count, move);
        }
        step.storages[b] = old->storages[step.storages[b]];
    }
    return step;
}

void tw_groups_add(tw_arena *arena, tw_steps *steps, tw_instance *instance)
{
    tw_graph *graph = &instance->graph;
    tw_group *g = &graph->group;
    if (steps->memory && !instance->is_part && tw_fitting_add(arena, steps, instance))
        return;
    if (steps->invariants && !steps->memory && !instance->is_part)
        tw_invariants_store(arena, steps, instance);
    graph->is_frugal = steps->memory == TW_LEAST_MEMORY;
    if (steps->joins_counts)
        tw_counts_join(graph);
    tw_common_factor(arena, steps, instance);
    tw_accumulate_sums(arena, steps, instance);
    if (!tw_order_contractions(arena, steps, instance))
        return;
    tw_sums_factor(graph);
    for (int node; (node = tw_sums_find_stored(graph)) != TW_NONE;) {
        node = tw_accumulate_enclosing(graph, node);
        store_node(arena, steps, instance, node, g->nodes[node].uses, "inner-sum");
    }
    for (int i = 0; i < 3 && g->nodes[g->result].kind == TW_NODE_SCATTER; i++) {
        int operand = g->nodes[g->result].args[i];
        if (operand != TW_NONE && reads_alias(instance, operand))
            store_node(arena, steps, instance, operand, g->nodes[operand].uses, "new-values");
    }
    if (tw_groups_reads_others(instance) || reads_alias(instance, g->result))
        store_node(arena, steps, instance, g->result, g->parallel, "new-values");
    tw_sums_choose_total(graph);
    tw_step step = {TW_STEP_KERNEL, *g, instance->storages, instance->move_count,
                    .moves = instance->moves};
    TW_PUSH(arena, steps->steps, steps->step_count, tw_step_normalise(arena, &step));
}
