/* Takes chains of additions apart. Additions that hold no sum keep their written form. */
#include "codegen/plan/terms.h"

#include "codegen/sums.h"

typedef struct {
    const tw_graph *graph;
    const int *users;
    int *sums;     /* by node: the sum that it is a multiple of, or TW_NONE */
    int *holdings; /* by node: the sums among its terms */
    bool *is_link;
} survey;

static bool adds(const tw_node *node)
{
    return tw_node_applies(node, TW_OP_ADD) || tw_node_applies(node, TW_OP_SUB);
}

/* A temporary that holds a free sum is read at one place only, so its edge need not round. */
static bool passes_through(const tw_group *g, const tw_node *node)
{
    return tw_node_applies(node, TW_OP_NEG) || tw_node_is_plain_stage(g, node);
}

static void survey_node(survey *s, int n)
{
    const tw_group *g = &s->graph->group;
    const tw_node *node = &g->nodes[n];
    bool multiplies = tw_node_applies(node, TW_OP_MUL);
    bool scales = multiplies || tw_node_applies(node, TW_OP_DIV) || passes_through(g, node);
    bool is_sum =
        node->kind == TW_NODE_REDUCE && node->op == TW_OP_ADD && node->which != TW_IN_ORDER;
    s->sums[n] = is_sum ? n : TW_NONE;
    for (int i = 0; i < 2 && node->args[i] != TW_NONE; i++) {
        int arg = node->args[i];
        if (s->users[arg] == 1 && scales && (i == 0 || multiplies) && s->sums[n] == TW_NONE)
            s->sums[n] = s->sums[arg];
        if (s->users[arg] == 1 && (adds(node) || passes_through(g, node)))
            s->holdings[n] += s->holdings[arg];
    }
    if (s->sums[n] != TW_NONE)
        s->holdings[n] = 1;
}

static void gather(survey *s, tw_chain *chain, int n, bool is_negated)
{
    const tw_node *node = &s->graph->group.nodes[n];
    bool is_own = n == chain->root || s->users[n] == 1;
    if (!is_own || !s->holdings[n] || s->sums[n] != TW_NONE) {
        tw_term term = {n, is_negated, is_own ? s->sums[n] : TW_NONE};
        TW_PUSH(s->graph->arena, chain->terms, chain->count, term);
        return;
    }
    s->is_link[n] = true;
    gather(s, chain, node->args[0], is_negated != tw_node_applies(node, TW_OP_NEG));
    if (adds(node))
        gather(s, chain, node->args[1], is_negated != (node->op == TW_OP_SUB));
}

int tw_chains_find(const tw_graph *graph, const int *users, tw_chain **chains)
{
    const tw_group *g = &graph->group;
    int size = g->result + 1, count = 0;
    survey s = {graph, users, TW_NEW(graph->arena, int, size), TW_NEW(graph->arena, int, size),
                TW_NEW(graph->arena, bool, size)};
    for (int n = 0; n < size; n++)
        if (users[n])
            survey_node(&s, n);
    *chains = NULL;
    for (int n = g->result; n >= 0; n--) {
        if (s.holdings[n] < 2 || s.is_link[n] || !adds(&g->nodes[n]) || !tw_node_may_move(g, n))
            continue;
        tw_chain chain = {.root = n};
        gather(&s, &chain, n, false);
        TW_PUSH(graph->arena, *chains, count, chain);
    }
    return count;
}

int tw_term_add(tw_graph *graph, int total, tw_term term)
{
    if (term.node == TW_NONE)
        return total;
    if (total == TW_NONE)
        return term.is_negated ? tw_graph_apply(graph, TW_OP_NEG, term.node, TW_NONE) : term.node;
    return tw_graph_apply(graph, term.is_negated ? TW_OP_SUB : TW_OP_ADD, total, term.node);
}

int tw_chain_total(tw_graph *graph, const tw_chain *chain)
{
    int total = TW_NONE;
    for (int t = 0; t < chain->count; t++)
        total = tw_term_add(graph, total, chain->terms[t]);
    return total;
}
