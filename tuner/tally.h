/* Counts what lowering would emit for a formula over a box, without lowering it. */
#ifndef TW_TUNER_TALLY_H
#define TW_TUNER_TALLY_H

#include "tuner/model.h"

enum { TW_FMA_LATENCY = 4 };

typedef struct {
    double loads, stores, shuffles, arithmetic;
    double live; /* registers that the operands hold */
    double bulk; /* statements that the others miss: lanes that go alone, and unrolled sums */
} tw_counts;

typedef struct {
    const tw_tiling *tiling;
    const tw_group *group;
    const tw_costs *costs;
    int lanes;
    tw_axes axes; /* of the box */
    const int64_t *box;
    int64_t places[TW_MAX_AXES]; /* the strides of the frame, as if its vectors were memory */
    tw_axes seamed;              /* in a sum: lane axes whose rows begin inside vectors */
    const tw_layout *layouts;    /* by stage; NULL while one is being filled */
} tw_tally;

/* The vectors of a value that uses these axes. */
double tw_tally_vectors(const tw_tally *t, tw_axes used);

int tw_tally_vector_bytes(const tw_tiling *tiling);

/* `cost` is for a vector as wide as a line, which always straddles two if it is not aligned. */
double tw_tally_straddling(const tw_tiling *tiling, double cost);

/* An access that is not whole vectors apart, or whose buffer is not known to be aligned, straddles
 * cache lines. */
void tw_tally_load(const tw_tally *t, const int64_t *strides, tw_axes used, tw_type type,
                   bool is_scratch, tw_counts *c);

/* Counts one evaluation of `root` over the box. */
tw_counts tw_tally_formula(const tw_tally *t, int root);

double tw_tally_cycles(const tw_tally *t, const tw_counts *c);

double tw_tally_statements(const tw_counts *c);

/* The stores of a frame that already lies as its destination does. */
void tw_tally_store(const tw_tally *t, tw_type type, bool is_planar, double cost, tw_counts *c);

/* From the accumulators to the layout of the output. */
tw_counts tw_tally_fold(tw_tally *t, double accumulators);

/* The vector operations that join two pairs, by TW_OP_LOWER or TW_OP_LOG_ADD. */
double tw_tally_reducer(tw_op reducer);

#endif
