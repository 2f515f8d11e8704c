/* A sum of products, taken apart into its factors. */
#ifndef TW_CODEGEN_PLAN_PRODUCT_H
#define TW_CODEGEN_PLAN_PRODUCT_H

#include "codegen/graph.h"

typedef struct {
    int node;
    bool divides;
} tw_factor;

/* The sum over `summed` of the product of the factors, which may be of narrower types. */
typedef struct {
    tw_type type;
    tw_axes summed;
    bool is_negated;
    int count;
    tw_factor *factors;
} tw_product;

/* For each node up to the result, how many live nodes use it. */
int *tw_graph_count_users(const tw_graph *graph);

/* Takes a sum, or a multiple of one, apart, through whatever in it nothing else uses. */
tw_product tw_product_open(const tw_graph *graph, const int *users, int node);

/* `a` times or over `b` at the precision of `type`, and real if both are. `a` may be TW_NONE. */
int tw_product_join(tw_graph *graph, tw_type type, int a, tw_factor b);

#endif
