/* The best grouping depends on the box, so it is no part of the group, which names the problem. */
#include "codegen/products.h"

#include "codegen/sums.h"

enum { MOST_OPENED = 12, DIVISION = 4 }; /* operations of a product; multiplications */

typedef struct {
    tw_graph graph;
    const int64_t *box;
    bool *is_staged;
    int *terms; /* by node: its regrouped form, plus 1 */
    int given;  /* the number of nodes that those two cover */
} regrouping;

/* A product, taken apart along one axis. */
typedef struct {
    tw_axes axis;
    int own[MOST_OPENED + 1], shared[MOST_OPENED + 1], divisors[MOST_OPENED];
    int own_count, shared_count, divisor_count, opened;
    int64_t cost; /* of what was taken apart */
} factors;

int tw_node_cubed_rsqrt(const tw_group *g, const tw_node *node)
{
    if (!tw_node_applies(node, TW_OP_MUL))
        return TW_NONE;
    const tw_node *square = &g->nodes[node->args[0]], *root = &g->nodes[node->args[1]];
    bool is_cube = tw_node_applies(root, TW_OP_RSQRT) && tw_node_applies(square, TW_OP_MUL) &&
                   square->args[0] == node->args[1] && square->args[1] == node->args[1];
    return is_cube ? root->args[0] : TW_NONE;
}

static bool is_staged(const regrouping *r, int n)
{
    return n < r->given && r->is_staged[n];
}

static int64_t price(const regrouping *r, tw_op op, tw_axes uses)
{
    return tw_axes_volume(r->box, uses) * (op == TW_OP_DIV ? DIVISION : 1);
}

static void take_apart(const regrouping *r, int n, factors *f)
{
    const tw_node *nodes = r->graph.group.nodes, *node = &nodes[n];
    bool divides = tw_node_applies(node, TW_OP_DIV) && !(nodes[node->args[1]].uses & f->axis);
    bool multiplies = tw_node_applies(node, TW_OP_MUL) && node->args[0] != node->args[1] &&
                      tw_node_cubed_rsqrt(&r->graph.group, node) == TW_NONE;
    if (!(node->uses & f->axis)) {
        f->shared[f->shared_count++] = n;
    } else if (is_staged(r, n) || f->opened == MOST_OPENED || !(divides || multiplies)) {
        f->own[f->own_count++] = n;
    } else {
        f->opened++;
        f->cost += price(r, node->op, node->uses);
        take_apart(r, node->args[0], f);
        if (divides)
            f->divisors[f->divisor_count++] = node->args[1];
        else
            take_apart(r, node->args[1], f);
    }
}

/* Either operand may be absent. */
static int join(regrouping *r, tw_op op, int a, int b, int64_t *cost)
{
    if (a == TW_NONE || b == TW_NONE)
        return a == TW_NONE ? b : a;
    int joined = tw_graph_apply(&r->graph, op, a, b);
    const tw_node *node = &r->graph.group.nodes[joined];
    /* The direct cube saves this multiplication and the one before. */
    bool is_direct = tw_node_cubed_rsqrt(&r->graph.group, node) != TW_NONE;
    *cost += price(r, op, node->uses) * (is_direct ? -1 : 1);
    return joined;
}

static int raise_to(regrouping *r, int base, int power, int64_t *cost)
{
    if (power == 1)
        return base;
    int half = raise_to(r, base, power / 2, cost);
    return join(r, TW_OP_MUL, join(r, TW_OP_MUL, half, half, cost), power % 2 ? base : TW_NONE,
                cost);
}

/* Equal factors become a power, and are struck from the list. */
static int multiply(regrouping *r, int *list, int count, int64_t *cost)
{
    int product = TW_NONE;
    for (int k = 0; k < count; k++) {
        int power = 0, base = list[k];
        for (int other = k; base != TW_NONE && other < count; other++) {
            power += list[other] == base;
            list[other] = list[other] == base ? TW_NONE : list[other];
        }
        if (power)
            product = join(r, TW_OP_MUL, product, raise_to(r, base, power, cost), cost);
    }
    return product;
}

static int regroup_product(regrouping *r, int n)
{
    int best = n;
    int64_t most = 0;
    TW_EACH_AXIS (axis, r->graph.group.nodes[n].uses) {
        factors f = {.axis = TW_AXIS(axis)};
        take_apart(r, n, &f);
        if (f.opened < 2 || (f.divisor_count && !f.shared_count))
            continue;
        int64_t cost = 0;
        int shared = multiply(r, f.shared, f.shared_count, &cost);
        for (int k = 0; k < f.divisor_count; k++)
            shared = join(r, TW_OP_DIV, shared, f.divisors[k], &cost);
        int product = join(r, TW_OP_MUL, shared, multiply(r, f.own, f.own_count, &cost), &cost);
        if (f.cost - cost > most) {
            most = f.cost - cost;
            best = product;
        }
    }
    return best;
}

/* A term may choose among products: by a mask, or by its component. */
static int regroup_term(regrouping *r, int n)
{
    tw_node node = r->graph.group.nodes[n];
    if (n >= r->given || is_staged(r, n) || tw_types[node.type].kind != TW_KIND_REAL)
        return n;
    if (!r->terms[n] && tw_node_applies(&node, TW_OP_IF)) {
        node.args[1] = regroup_term(r, node.args[1]);
        node.args[2] = regroup_term(r, node.args[2]);
        r->terms[n] = tw_graph_node(&r->graph, node) + 1;
    }
    if (!r->terms[n])
        r->terms[n] = regroup_product(r, n) + 1;
    return r->terms[n] - 1;
}

const tw_group *tw_products_regroup(tw_arena *arena, const tw_group *group, const tw_tiling *tiling)
{
    if (group->term == TW_NONE || group->reducer != TW_OP_ADD)
        return group;
    regrouping r = {tw_graph_copy(arena, group), tiling->schedule->box,
                    TW_NEW(arena, bool, group->node_count), TW_NEW(arena, int, group->node_count),
                    group->node_count};
    for (int s = 0; s < tiling->anatomy->stage_count; s++)
        r.is_staged[tiling->anatomy->stages[s].node] = tiling->schedule->places[s] != TW_AT_USE;
    int term = regroup_term(&r, group->term);
    r.graph.group.term = term;
    return term == group->term ? group : tw_arena_copy(arena, &r.graph.group, 1, sizeof *group);
}
