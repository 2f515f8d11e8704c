/* Each sum has axes of its own, so two factors are the same if they differ only by a renaming of
 * the second sum's axes to the first's. */
#include "codegen/plan/common.h"

#include <string.h>

#include "codegen/plan/notes.h"
#include "codegen/plan/order.h"
#include "codegen/plan/terms.h"
#include "codegen/sums.h"

static const double WORTHWHILE_GAIN = 1.1;

typedef struct {
    tw_axes from, to;      /* the axes that are paired so far */
    int axes[TW_MAX_AXES]; /* by axis in `from` */
} renaming;

typedef struct {
    tw_graph *graph;
    tw_product sides[2], common;
    renaming renaming;
} pairing;

static bool match_axis(pairing *p, const tw_access *a, int axis, int64_t stride)
{
    const int64_t *extents = p->graph->group.extents;
    renaming *r = &p->renaming;
    if (!(p->sides[1].summed & TW_AXIS(axis)))
        return a->strides[axis] == stride;
    if (r->from & TW_AXIS(axis))
        return a->strides[r->axes[axis]] == stride;
    TW_EACH_AXIS (other, p->sides[0].summed & ~r->to) {
        if (a->strides[other] == stride && extents[other] == extents[axis]) {
            r->axes[axis] = (int)other;
            r->from |= TW_AXIS(axis);
            r->to |= TW_AXIS(other);
            return true;
        }
    }
    return false;
}

/* `budget` bounds the walk, which meets a node once for each path to it. */
static bool match(pairing *p, int first, int second, int *budget)
{
    const tw_group *g = &p->graph->group;
    if (first == second || first == TW_NONE || second == TW_NONE)
        return first == second;
    const tw_node *a = &g->nodes[first], *b = &g->nodes[second];
    if (--*budget < 0 || a->kind != b->kind || a->type != b->type ||
        __builtin_popcountll(a->uses) != __builtin_popcountll(b->uses))
        return false;
    bool same = false;
    if (a->kind == TW_NODE_READ) {
        const tw_access *x = &g->accesses[a->which], *y = &g->accesses[b->which];
        same = x->buffer == y->buffer && x->offset == y->offset;
        TW_EACH_AXIS (axis, b->uses)
            same = same && match_axis(p, x, (int)axis, y->strides[axis]);
    } else if (a->kind == TW_NODE_APPLY || tw_node_is_plain_stage(g, a)) {
        same = a->op == b->op && a->which == b->which;
        for (int i = 0; i < 3; i++)
            same = same && match(p, a->args[i], b->args[i], budget);
    }
    return same;
}

static void take_factor(tw_product *product, int f)
{
    memmove(&product->factors[f], &product->factors[f + 1],
            sizeof *product->factors * (size_t)(--product->count - f));
}

/* Moves one factor from both sides to `common`, if the second side has it. */
static bool take_common(pairing *p, int f)
{
    tw_factor factor = p->sides[0].factors[f];
    if (factor.divides)
        return false;
    for (int other = 0; other < p->sides[1].count; other++) {
        renaming before = p->renaming;
        int budget = 256;
        if (!p->sides[1].factors[other].divides &&
            match(p, factor.node, p->sides[1].factors[other].node, &budget)) {
            TW_PUSH(p->graph->arena, p->common.factors, p->common.count, factor);
            take_factor(&p->sides[0], f);
            take_factor(&p->sides[1], other);
            return true;
        }
        p->renaming = before;
    }
    return false;
}

static void rename_list(const renaming *r, int64_t *by_axis)
{
    TW_EACH_AXIS (axis, r->from) {
        by_axis[r->axes[axis]] = by_axis[axis];
        by_axis[axis] = 0;
    }
}

static TW_OWN_FRAME int rename_node(tw_graph *graph, const renaming *r, tw_node node)
{
    if (node.kind == TW_NODE_READ) {
        tw_access access = graph->group.accesses[node.which];
        rename_list(r, access.strides);
        return tw_graph_read(graph, &access);
    }
    if (node.kind == TW_NODE_STAGE) {
        tw_shift shift = graph->group.shifts[node.which];
        rename_list(r, shift.by);
        return tw_graph_stage(graph, node.args[0], &shift);
    }
    if (node.kind == TW_NODE_POSITION)
        node.which = r->axes[node.which];
    return tw_graph_node(graph, node);
}

static int rename_axes(tw_graph *graph, const renaming *r, int root)
{
    bool *live = TW_NEW(graph->arena, bool, root + 1);
    int *map = TW_NEW(graph->arena, int, root + 1);
    tw_graph_mark(&graph->group, root, live);
    for (int n = 0; n <= root; n++) {
        tw_node node = graph->group.nodes[n];
        map[n] = n;
        if (!live[n] || !(node.uses & r->from))
            continue;
        for (int i = 0; i < 3 && node.args[i] != TW_NONE; i++)
            node.args[i] = map[node.args[i]];
        map[n] = rename_node(graph, r, node);
    }
    return map[root];
}

/* Without its sign, and real if its factors are; TW_NONE if it has only divisors. */
static int close_product(tw_graph *graph, const tw_product *product)
{
    int term = TW_NONE;
    for (int dividing = 0; dividing < 2 && (!dividing || term != TW_NONE); dividing++)
        for (int f = 0; f < product->count; f++)
            if (product->factors[f].divides == dividing)
                term = tw_product_join(graph, product->type, term, product->factors[f]);
    return term == TW_NONE ? TW_NONE : tw_graph_reduce(graph, TW_OP_ADD, product->summed, term);
}

/* Makes the two terms one, in `first`, and returns a factor that they shared; or TW_NONE. */
static int merge(tw_graph *graph, const int *users, tw_term *first, tw_term *second)
{
    pairing p = {graph, .sides = {tw_product_open(graph, users, first->node),
                                  tw_product_open(graph, users, second->node)}};
    for (int f = 0; f < p.sides[0].count;)
        f += !take_common(&p, f);
    if (!p.renaming.to)
        return TW_NONE;
    double apart = 0, together = 0;
    int rests[2];
    for (int i = 0; i < 2; i++) {
        tw_product whole = tw_product_open(graph, users, i ? second->node : first->node);
        apart += tw_order_cost(graph, &whole);
        p.sides[i].summed &= ~(p.renaming.from | p.renaming.to);
        together += p.sides[i].summed ? tw_order_cost(graph, &p.sides[i]) : 0;
        if ((rests[i] = close_product(graph, &p.sides[i])) == TW_NONE)
            return TW_NONE;
    }
    p.common.type = p.sides[0].type;
    if (graph->group.nodes[rests[0]].type != graph->group.nodes[rests[1]].type)
        for (int i = 0; i < 2; i++)
            rests[i] = tw_graph_cast(graph, rests[i], p.common.type);
    bool negated = first->is_negated != p.sides[0].is_negated;
    tw_term other = {rename_axes(graph, &p.renaming, rests[1]),
                     negated != (second->is_negated != p.sides[1].is_negated), TW_NONE};
    tw_factor rest = {tw_term_add(graph, rests[0], other), false};
    TW_PUSH(graph->arena, p.common.factors, p.common.count, rest);
    p.common.summed = p.renaming.to;
    if ((together + tw_order_cost(graph, &p.common)) * WORTHWHILE_GAIN > apart)
        return TW_NONE;
    *first = (tw_term){tw_graph_cast(graph, close_product(graph, &p.common), p.common.type),
                       negated, TW_NONE};
    second->node = TW_NONE;
    int f = 0;
    while (!(graph->group.nodes[p.common.factors[f].node].uses & p.common.summed))
        f++;
    return p.common.factors[f].node;
}

/* A merged term has new nodes, which `users` does not count, so it waits for the next round. */
static bool factor_chain(tw_arena *arena, tw_steps *steps, tw_instance *instance, const int *users,
                         tw_chain *chain)
{
    tw_graph *graph = &instance->graph;
    bool changed = false;
    for (int a = 0; a < chain->count; a++) {
        tw_term *first = &chain->terms[a];
        for (int b = a + 1; b < chain->count && first->node != TW_NONE && first->sum != TW_NONE;
             b++) {
            tw_term *second = &chain->terms[b];
            bool is_open = second->node != TW_NONE && second->sum != TW_NONE;
            int shared = is_open ? merge(graph, users, first, second) : TW_NONE;
            if (shared == TW_NONE)
                continue;
            tw_steps_note(arena, steps,
                          tw_arena_format(arena, "factored: %s out of two sums for %s",
                                          tw_notes_operand(steps, instance, shared),
                                          tw_notes_output(steps, instance)));
            changed = true;
        }
    }
    if (changed) {
        int total = tw_chain_total(graph, chain);
        graph->group.result = tw_graph_replace(graph, graph->group.result, chain->root, total);
    }
    return changed;
}

void tw_common_factor(tw_arena *arena, tw_steps *steps, tw_instance *instance)
{
    for (bool changed = true; changed;) {
        const int *users = tw_graph_count_users(&instance->graph);
        tw_chain *chains;
        int count = tw_chains_find(&instance->graph, users, &chains);
        changed = false;
        for (int c = 0; c < count && !changed; c++)
            changed = factor_chain(arena, steps, instance, users, &chains[c]);
    }
}
