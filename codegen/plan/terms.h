/* A chain of additions and subtractions that has sums among its terms. */
#ifndef TW_CODEGEN_PLAN_TERMS_H
#define TW_CODEGEN_PLAN_TERMS_H

#include "codegen/graph.h"

typedef struct {
    int node; /* TW_NONE once it has been taken out */
    bool is_negated;
    int sum; /* the sum that it is a multiple of, or TW_NONE */
} tw_term;

typedef struct {
    int root, count;
    tw_term *terms;
} tw_chain;

/* Lists the chains with two or more sums that may be reordered, the outermost first. */
int tw_chains_find(const tw_graph *graph, const int *users, tw_chain **chains);

/* `total` plus the term; `total` may be TW_NONE. */
int tw_term_add(tw_graph *graph, int total, tw_term term);

/* The terms that are left, added in order. */
int tw_chain_total(tw_graph *graph, const tw_chain *chain);

#endif
