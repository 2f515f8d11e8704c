/* Finds the factors of a product, and multiplies factors of mixed types. */
#include "codegen/plan/product.h"

#include "codegen/sums.h"

int *tw_graph_count_users(const tw_graph *graph)
{
    const tw_group *g = &graph->group;
    int *users = TW_NEW(graph->arena, int, g->result + 1);
    users[g->result] = 1;
    for (int n = g->result; n >= 0; n--)
        for (int i = 0; users[n] && i < 3 && g->nodes[n].args[i] != TW_NONE; i++)
            users[g->nodes[n].args[i]]++;
    return users;
}

typedef struct {
    const tw_graph *graph;
    const int *users;
    int root;
    tw_product product;
} opener;

/* A cast between two factors of a chain, as in `f32 * f32 * f64`, is no barrier. One that widens a
 * finished value is, since that value must round as its own type does. */
static bool is_transparent_cast(const tw_group *g, const tw_node *cast)
{
    const tw_node *inner = &g->nodes[cast->args[0]];
    if (tw_type_is_integer(inner->type) || tw_type_is_integer(cast->type) ||
        tw_types[inner->type].kind > tw_types[cast->type].kind)
        return false;
    tw_type from = tw_types[inner->type].part, to = tw_types[cast->type].part;
    return from == to || (to == TW_F64 && tw_node_applies(inner, TW_OP_MUL));
}

static void gather(opener *o, int n)
{
    const tw_group *g = &o->graph->group;
    const tw_node *node = &g->nodes[n];
    tw_product *p = &o->product;
    bool opens = n == o->root || (o->users[n] == 1 && (!p->summed || node->uses & p->summed));
    if (opens && tw_node_applies(node, TW_OP_MUL)) {
        gather(o, node->args[0]);
        gather(o, node->args[1]);
    } else if (opens && tw_node_applies(node, TW_OP_DIV)) {
        gather(o, node->args[0]);
        TW_PUSH(o->graph->arena, p->factors, p->count, ((tw_factor){node->args[1], true}));
    } else if (opens && (tw_node_is_free_sum(node) || tw_node_applies(node, TW_OP_NEG) ||
                         (tw_node_applies(node, TW_OP_CAST) && is_transparent_cast(g, node)) ||
                         tw_node_is_plain_stage(g, node))) {
        p->summed |= node->over;
        p->is_negated ^= tw_node_applies(node, TW_OP_NEG);
        gather(o, node->args[0]);
    } else {
        TW_PUSH(o->graph->arena, p->factors, p->count, ((tw_factor){n, false}));
    }
}

tw_product tw_product_open(const tw_graph *graph, const int *users, int node)
{
    opener o = {graph, users, node, {.type = graph->group.nodes[node].type}};
    gather(&o, node);
    return o.product;
}

int tw_product_join(tw_graph *graph, tw_type type, int a, tw_factor b)
{
    const tw_node *nodes = graph->group.nodes;
    if (!tw_type_is_complex(nodes[b.node].type) &&
        (a == TW_NONE || !tw_type_is_complex(nodes[a].type)))
        type = tw_types[type].part;
    int right = tw_graph_cast(graph, b.node, type);
    if (a == TW_NONE)
        return right;
    return tw_graph_apply(graph, b.divides ? TW_OP_DIV : TW_OP_MUL, tw_graph_cast(graph, a, type),
                          right);
}
