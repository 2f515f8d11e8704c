/* A likeness is a hash of a value that ignores the numbers of its axes and the order of operands
 * that commute. It only ever chooses among equivalent forms, so a collision does no harm. */
#include "codegen/plan/likeness.h"

#include "base/numbers.h"
#include "codegen/plan/groups.h"
#include "codegen/sums.h"

static uint64_t mix(uint64_t a, uint64_t b)
{
    uint64_t state = tw_random_next(&a) + b;
    return tw_random_next(&state);
}

static bool commutes(const tw_node *node)
{
    return tw_node_applies(node, TW_OP_MUL) || tw_node_applies(node, TW_OP_ADD);
}

static uint64_t of_source(const tw_steps *steps, const int *storages, const tw_access *access)
{
    int storage = storages[access->buffer];
    uint64_t likeness = steps->storages[storage].likeness;
    return mix(likeness ? likeness : (uint64_t)storage, (uint64_t)access->offset);
}

/* By node. `marks` tells axes apart, where that matters. */
static const uint64_t *of_nodes(tw_arena *arena, const tw_steps *steps, const tw_group *g,
                                const int *storages, const int64_t *marks)
{
    uint64_t *all = TW_NEW(arena, uint64_t, g->node_count);
    for (int n = 0; n < g->node_count; n++) {
        const tw_node *node = &g->nodes[n];
        uint64_t likeness = mix(node->kind, node->op);
        for (int i = 0; i < 3 && node->args[i] != TW_NONE; i++)
            likeness += mix(all[node->args[i]], commutes(node) ? 0 : (uint64_t)i);
        if (node->kind == TW_NODE_READ) {
            const tw_access *access = &g->accesses[node->which];
            likeness = of_source(steps, storages, access);
            TW_EACH_AXIS (axis, node->uses)
                likeness += mix(mix((uint64_t)access->strides[axis], (uint64_t)g->extents[axis]),
                                (uint64_t)marks[axis]);
        }
        all[n] = likeness;
    }
    return all;
}

static const uint64_t *of_instance(const tw_steps *steps, const tw_instance *instance, tw_axes kept)
{
    int64_t marks[TW_MAX_AXES] = {0};
    TW_EACH_AXIS (axis, kept)
        marks[axis] = 1;
    return of_nodes(instance->graph.arena, steps, &instance->graph.group, instance->storages,
                    marks);
}

/* Lists the places of `parts` in the order in which they were first met together. */
static const int *follow_precedent(tw_arena *arena, tw_steps *steps, uint64_t whole,
                                   const uint64_t *parts, int count)
{
    tw_precedent first = {whole, count, parts};
    int known = 0;
    while (known < steps->precedent_count &&
           (steps->precedents[known].whole != whole || steps->precedents[known].count != count))
        known++;
    if (known == steps->precedent_count)
        TW_PUSH(arena, steps->precedents, steps->precedent_count, first);
    int *order = TW_NEW(arena, int, count);
    bool *is_taken = TW_NEW(arena, bool, count);
    for (int k = 0; k < count; k++) {
        for (int place = count - 1, best = 0; place >= 0; place--) {
            int fit = is_taken[place] ? 0 : 1 + (parts[place] == steps->precedents[known].parts[k]);
            order[k] = fit && fit >= best ? place : order[k];
            best = fit > best ? fit : best;
        }
        is_taken[order[k]] = true;
    }
    return order;
}

void tw_likeness_order_factors(tw_steps *steps, const tw_instance *instance, tw_product *product)
{
    tw_arena *arena = instance->graph.arena;
    const uint64_t *nodes = of_instance(steps, instance, ~product->summed);
    uint64_t whole = 0, *parts = TW_NEW(arena, uint64_t, product->count);
    int count = 0, *places = TW_NEW(arena, int, product->count);
    for (int f = 0; f < product->count; f++) {
        tw_factor factor = product->factors[f];
        if (!(instance->graph.group.nodes[factor.node].uses & product->summed))
            continue;
        whole += parts[count] = mix(nodes[factor.node], factor.divides);
        places[count++] = f;
    }
    const int *order = follow_precedent(arena, steps, whole, parts, count);
    const tw_factor *old =
        tw_arena_copy(arena, product->factors, (size_t)product->count, sizeof *old);
    for (int k = 0; k < count; k++)
        product->factors[places[k]] = old[places[order[k]]];
}

uint64_t tw_likeness_order_axes(tw_steps *steps, const tw_instance *instance, int node, int *axes)
{
    tw_arena *arena = instance->graph.arena;
    const tw_group *g = &instance->graph.group;
    int count = __builtin_popcountll(g->nodes[node].uses);
    uint64_t whole = of_instance(steps, instance, g->nodes[node].uses)[node];
    uint64_t *parts = TW_NEW(arena, uint64_t, count);
    for (int k = 0; k < count; k++)
        parts[k] = of_instance(steps, instance, TW_AXIS(axes[k]))[node];
    const int *order = follow_precedent(arena, steps, whole, parts, count);
    const int *old = tw_arena_copy(arena, axes, (size_t)count, sizeof *old);
    for (int k = 0; k < count; k++)
        axes[k] = old[order[k]];
    return whole;
}

tw_step tw_likeness_sort(tw_arena *arena, const tw_steps *steps, const tw_step *step)
{
    tw_step sorted = *step;
    const tw_group *g = &step->group;
    const uint64_t *nodes = of_nodes(arena, steps, g, step->storages, g->accesses[0].strides);
    sorted.group.nodes = tw_arena_copy(arena, g->nodes, (size_t)g->node_count, sizeof(tw_node));
    for (int n = 0; n < g->node_count; n++) {
        const int *args = g->nodes[n].args;
        for (int i = 0; i < 2 && commutes(&g->nodes[n]) && nodes[args[0]] > nodes[args[1]]; i++)
            sorted.group.nodes[n].args[i] = args[!i];
    }
    /* The first round puts the reads in their new order, and the second the axes, which follow. */
    for (int round = 0; round < 2; round++)
        sorted = tw_step_normalise(arena, &sorted);
    return sorted;
}
