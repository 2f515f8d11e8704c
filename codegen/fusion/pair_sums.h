/* The reductions of a block that could run together with others, in a form that can be compared. */
#ifndef TW_CODEGEN_FUSION_PAIR_SUMS_H
#define TW_CODEGEN_FUSION_PAIR_SUMS_H

#include "codegen/fusion/numbering.h"
#include "codegen/fusion/survey.h"

enum { TW_MOST_JOINED = 12 }; /* totals, all of which a kernel keeps in registers */

typedef struct {
    int count;
    const tw_index *indices[TW_MOST_PLACES];
} tw_index_list;

/* Its statement evaluates it at every point of the indices around it where `condition` holds. */
typedef struct {
    const tw_expr *expr, *condition;
    int statement; /* its place in the block */

    tw_index_list loops;      /* those around it that it varies with, then its own */
    int kept;                 /* how many lie around it; they have constant ranges */
    tw_index_list components; /* short ones around it, which are not among the loops */
    int totals;               /* the points of those */
    tw_index_list inner;      /* short ones of its own, likewise */

    /* With each loop named by its place. A mask that varies with a component equals no other. */
    int ranges[TW_MOST_PLACES][2], mask, guard;
    tw_makeup makeup;
} tw_pair_sum;

bool tw_pair_sum_varies(const tw_pair_sum *sum, const tw_expr *part); /* with a component */

/* Lists them in the order of their statements, and returns how many there are. */
int tw_pair_sums_find(tw_numbering *numbering, const tw_survey *survey, tw_block block,
                      tw_pair_sum ***sums);

#endif
