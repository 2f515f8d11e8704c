/* Turns a product into a network, and its path back into nodes. A step that sums nothing is never
 * stored: it becomes part of the packing or the write-back of a neighbour. */
#include "codegen/plan/order.h"

#include <math.h>

#include "codegen/plan/arrange.h"
#include "codegen/plan/groups.h"
#include "codegen/plan/likeness.h"
#include "codegen/plan/notes.h"
#include "codegen/plan/path.h"
#include "codegen/plan/slices.h"
#include "codegen/sums.h"

static const double WORTHWHILE_GAIN = 1.25;

typedef struct {
    tw_arena *arena;
    tw_steps *steps;
    tw_instance *instance;
    tw_graph *graph;
    const int *users;
    int *rewritten; /* by node: its new node plus one, once made */
} orderer;

typedef struct {
    tw_product product;
    int *homes; /* by factor: the operand that it is part of, or TW_NONE if it is outside the sum */
    tw_axes *operands;
    tw_network network;
    const tw_axes *own; /* by operand: the axes that only it has, which are summed within it */
    tw_path path;
    double nest_cost;
    int *built; /* by branch: its node plus one, if that is made already */
} contraction;

static int rewrite(orderer *o, int n);

/* The operand that grows least by taking in `axes`. */
static int nearest_operand(const contraction *c, tw_axes axes)
{
    int best = TW_NONE;
    double least = INFINITY;
    for (int k = 0; k < c->network.count; k++) {
        double size = (double)tw_axes_volume(c->network.extents, c->operands[k] | axes);
        double cost = axes & ~c->operands[k] ? size : -1 / size;
        best = cost < least ? k : best;
        least = fmin(least, cost);
    }
    return best;
}

/* Factors with the same axes make one operand. A divisor joins some other factor, since a
 * reciprocal could overflow where the quotient does not. */
static void find_operands(const tw_graph *graph, contraction *c)
{
    const tw_product *p = &c->product;
    c->homes = TW_NEW(graph->arena, int, p->count);
    c->operands = TW_NEW(graph->arena, tw_axes, p->count);
    c->network = (tw_network){graph->group.extents, .operands = c->operands, .type = p->type};
    for (int dividing = 0; dividing < 2; dividing++) {
        for (int f = 0; f < p->count; f++) {
            tw_axes axes = graph->group.nodes[p->factors[f].node].uses;
            if (p->factors[f].divides != dividing)
                continue;
            int k = dividing ? nearest_operand(c, axes) : 0;
            while (!dividing && k < c->network.count && c->operands[k] != axes)
                k++;
            c->homes[f] = axes & p->summed ? k : TW_NONE;
            if (c->homes[f] == TW_NONE)
                continue;
            c->network.count += k == c->network.count;
            c->operands[k] |= axes;
            c->network.summed |= axes & p->summed;
        }
    }
}

static int multiply_factors(orderer *o, const contraction *c, int home, int product)
{
    for (int dividing = 0; dividing < 2; dividing++) {
        for (int f = 0; f < c->product.count; f++) {
            tw_factor factor = c->product.factors[f];
            if (c->homes[f] != home || factor.divides != dividing)
                continue;
            factor.node = rewrite(o, factor.node);
            product = tw_product_join(o->graph, c->product.type, product, factor);
        }
    }
    return product;
}

static void sum_own_axes(const orderer *o, contraction *c)
{
    tw_axes *own = TW_NEW(o->arena, tw_axes, c->network.count), once = 0, twice = 0;
    for (int k = 0; k < c->network.count; k++) {
        twice |= once & c->operands[k];
        once |= c->operands[k];
    }
    for (int k = 0; k < c->network.count; k++) {
        own[k] = c->operands[k] & c->network.summed & ~twice;
        c->operands[k] &= ~own[k];
    }
    c->own = own;
}

/* `is_operand` says that a later step sums over this branch's value, so that a sum must be stored.
 */
static int build(orderer *o, const contraction *c, int at, bool is_operand)
{
    tw_graph *graph = o->graph;
    const tw_branch *branch = &c->path.branches[at];
    if (c->built[at])
        return c->built[at] - 1;
    if (at < c->network.count)
        return tw_graph_reduce(graph, TW_OP_ADD, c->own[at], multiply_factors(o, c, at, TW_NONE));
    int a = build(o, c, branch->sides[0], is_operand || branch->summed);
    int b = build(o, c, branch->sides[1], is_operand || branch->summed);
    int term = tw_product_join(graph, c->product.type, a, (tw_factor){b, false});
    if (!branch->summed)
        return term;
    int sum = tw_sums_settled(graph, branch->summed, term);
    if (!is_operand)
        return sum;
    int axes[TW_MAX_AXES];
    tw_arrange_axes(graph, sum, axes);
    return tw_groups_store(o->arena, o->steps, o->instance, sum, axes, "product");
}

static int build_product(orderer *o, const contraction *c)
{
    int value = multiply_factors(o, c, TW_NONE, build(o, c, c->path.count - 1, false));
    value = tw_graph_cast(o->graph, value, c->product.type);
    return c->product.is_negated ? tw_graph_apply(o->graph, TW_OP_NEG, value, TW_NONE) : value;
}

static const char *describe(const orderer *o, const contraction *c, int at)
{
    const tw_branch *branch = &c->path.branches[at];
    if (at >= c->network.count)
        return tw_arena_format(o->arena, branch->summed ? "sum(%s*%s)" : "%s*%s",
                               describe(o, c, branch->sides[0]), describe(o, c, branch->sides[1]));
    int f = 0;
    while (c->homes[f] != at)
        f++;
    return tw_notes_operand(o->steps, o->instance, c->product.factors[f].node);
}

static void explain(const orderer *o, const contraction *c)
{
    tw_steps_note(
        o->arena, o->steps,
        tw_arena_format(o->arena, "order: %s for %s, estimated at %.3g times one nest's speed",
                        describe(o, c, c->path.count - 1), tw_notes_output(o->steps, o->instance),
                        c->nest_cost / c->path.cost));
}

/* False if the node is best left as it is. */
static bool find_order(const orderer *o, int sum, size_t memory, contraction *c)
{
    if (!tw_node_is_free_sum(&o->graph->group.nodes[sum]) ||
        !tw_node_may_move(&o->graph->group, sum))
        return false;
    *c = (contraction){.product = tw_product_open(o->graph, o->users, sum)};
    if (c->product.count >= 3)
        tw_likeness_order_factors(o->steps, o->instance, &c->product);
    find_operands(o->graph, c);
    if (c->network.count < 3 || c->network.summed != c->product.summed)
        return false;
    sum_own_axes(o, c);
    o->steps->minds_memory = true;
    c->network.memory = memory;
    c->path = tw_path_find(o->arena, &c->network);
    c->nest_cost = tw_path_nest_cost(&c->network);
    c->built = TW_NEW(o->arena, int, c->path.count);
    return c->path.cost * WORTHWHILE_GAIN <= c->nest_cost;
}

/* TW_NONE if the node is best left as it is. */
static TW_OWN_FRAME int reorder(orderer *o, int sum)
{
    contraction c;
    if (!find_order(o, sum, o->steps->memory, &c))
        return TW_NONE;
    explain(o, &c);
    return build_product(o, &c);
}

static int rewrite(orderer *o, int n)
{
    if (o->rewritten[n])
        return o->rewritten[n] - 1;
    tw_node node = o->graph->group.nodes[n];
    int made = reorder(o, n);
    if (made == TW_NONE) {
        for (int i = 0; i < 3 && node.args[i] != TW_NONE; i++)
            node.args[i] = rewrite(o, node.args[i]);
        made = tw_graph_node(o->graph, node);
    }
    o->rewritten[n] = made + 1;
    return made;
}

/* The statement's outermost sum if it has just one, whose factors hold no other; or TW_NONE. */
static int only_network(const orderer *o)
{
    const tw_group *g = &o->graph->group;
    int top = g->result;
    while (top >= 0 && (!o->users[top] || g->nodes[top].kind != TW_NODE_REDUCE))
        top--;
    if (top == TW_NONE || !tw_node_is_free_sum(&g->nodes[top]))
        return TW_NONE;
    tw_axes summed = tw_product_open(o->graph, o->users, top).summed;
    for (int n = 0; n < top; n++)
        if (o->users[n] && g->nodes[n].over & ~summed)
            return TW_NONE;
    return top;
}

/* Stores the intermediates that all slices share. */
static void build_shared(orderer *o, contraction *c, int at, tw_axes sliced)
{
    const tw_branch *branch = &c->path.branches[at];
    if (!(branch->axes & sliced))
        c->built[at] = build(o, c, at, true) + 1;
    else if (at >= c->network.count)
        for (int i = 0; i < 2; i++)
            build_shared(o, c, branch->sides[i], sliced);
}

typedef struct {
    const orderer *orderer;
    int sum;
    contraction contraction;
    tw_slicing slicing;
} sliced_sum;

static void add_slice(void *context, tw_instance *slice)
{
    const sliced_sum *s = context;
    orderer o = *s->orderer;
    o.instance = slice;
    o.graph = &slice->graph;
    o.rewritten = TW_NEW(o.arena, int, o.graph->group.result + 1);
    int value = build_product(&o, &s->contraction);
    o.graph->group.result = tw_graph_replace(o.graph, o.graph->group.result, s->sum, value);
    tw_groups_add(o.arena, o.steps, slice);
}

static bool find_slices(const orderer *o, size_t memory, sliced_sum *s)
{
    contraction *c = &s->contraction;
    if (!find_order(o, s->sum, memory, c))
        return false;
    s->slicing = tw_slicing_choose(o->steps, o->instance, &c->network, &c->path);
    return true;
}

/* The fastest order in slices is preferred to a slower one that needs less memory. */
static TW_OWN_FRAME bool add_slices(orderer *o)
{
    sliced_sum s = {o, .sum = o->steps->memory ? only_network(o) : TW_NONE}, lean = s;
    if (s.sum == TW_NONE || !find_slices(o, 0, &s))
        return false;
    if (!tw_slicing_fits(o->steps, &s.slicing) && find_slices(o, o->steps->memory, &lean) &&
        lean.slicing.load.bytes < s.slicing.load.bytes)
        s = lean;
    if (!s.slicing.count)
        return false;
    explain(o, &s.contraction);
    build_shared(o, &s.contraction, s.contraction.path.count - 1, s.slicing.set);
    tw_slicing_add(o->arena, o->steps, o->instance, &s.slicing, add_slice, &s);
    return true;
}

bool tw_order_contractions(tw_arena *arena, tw_steps *steps, tw_instance *instance)
{
    tw_graph *graph = &instance->graph;
    orderer o = {arena,
                 steps,
                 instance,
                 graph,
                 tw_graph_count_users(graph),
                 TW_NEW(arena, int, graph->group.result + 1)};
    if (add_slices(&o))
        return false;
    graph->group.result = rewrite(&o, graph->group.result);
    return true;
}

double tw_order_cost(const tw_graph *graph, const tw_product *product)
{
    contraction c = {.product = *product};
    find_operands(graph, &c);
    double nest_cost = tw_path_nest_cost(&c.network);
    return c.network.count < 3 ? nest_cost
                               : fmin(nest_cost, tw_path_find(graph->arena, &c.network).cost);
}
