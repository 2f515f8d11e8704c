/* The order in which to contract a network of operands, two at a time. It knows only their axes. */
#ifndef TW_CODEGEN_PLAN_PATH_H
#define TW_CODEGEN_PLAN_PATH_H

#include "codegen/group.h"

typedef struct {
    const int64_t *extents;
    int count; /* at least 1 */
    const tw_axes *operands;
    tw_axes summed;
    tw_type type;
    size_t memory; /* what the intermediates of one step should fit in; 0 for no limit */
} tw_network;

/* An operand, or the product of two branches, summed over the axes that nothing else needs. */
typedef struct {
    int sides[2];   /* TW_NONE for an operand */
    tw_axes axes;   /* of its value */
    tw_axes summed; /* if none, it is element-wise, and is computed where it is used */
} tw_branch;

/* The first branches are the operands, in order, and the last is the result. */
typedef struct {
    int count;
    tw_branch *branches;
    double cost; /* estimated time, in multiply-adds */
} tw_path;

enum {
    TW_OPTIMAL_OPERANDS = 12,
    TW_UNCACHED_COST = 20,  /* of moving an element to or from main memory */
    TW_FITTING_SLOWDOWN = 8 /* the most that is paid to stay within a memory limit */
};

/* The fastest path for up to TW_OPTIMAL_OPERANDS, and a good one for more. An order that exceeds
 * `memory` is returned only if those that fit are many times slower. */
tw_path tw_path_find(tw_arena *arena, const tw_network *network);

/* The cost of one nest that multiplies all the operands at every point. */
double tw_path_nest_cost(const tw_network *network);

typedef struct {
    double cost;
    double bytes; /* the most that one step holds in intermediates */
} tw_path_load;

/* Weighs a path that runs once for each slice of the axes `sliced`; a slice has the `extents`. */
tw_path_load tw_path_weigh(const tw_network *network, const tw_path *path, const int64_t *extents,
                           tw_axes sliced);

#endif
