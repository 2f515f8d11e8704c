/* The layouts that a field may get, and which one it does. docs/layouts.md describes them. */
#ifndef TW_TUNER_ARRANGEMENT_H
#define TW_TUNER_ARRANGEMENT_H

#include "codegen/target.h"
#include "expr/grids.h"

/* What lies inside the components. */
typedef enum {
    TW_ORDER_DECLARED,
    TW_ORDER_AOS,    /* nothing */
    TW_ORDER_BLOCKS, /* a part of a row */
    TW_ORDER_LANES,  /* one site of each sub-lattice */
    TW_ORDER_ROWS,
    TW_ORDER_PLANES,
    TW_ORDER_SOA /* all sites */
} tw_order;

/* {0} is dense. It suits any tensor, so tensors of one type and shape get the same strides. */
typedef struct {
    tw_order order;
    int block; /* sites, for TW_ORDER_BLOCKS and TW_ORDER_LANES */
    bool is_split, is_padded;
} tw_arrangement;

typedef struct {
    char text[TW_LAYOUT_BYTES];
} tw_arrangement_name;

static inline bool tw_arrangement_is_dense(tw_arrangement a)
{
    return a.order == TW_ORDER_DECLARED && !a.is_split && !a.is_padded;
}

/* The nearest that needs no axis to be cut. */
static inline tw_arrangement tw_arrangement_unblocked(tw_arrangement a)
{
    return a.block ? (tw_arrangement){TW_ORDER_ROWS, 0, a.is_split, a.is_padded} : a;
}

tw_status tw_arrangement_parse(const char *text, tw_arrangement *arrangement, tw_error *err);
tw_arrangement_name tw_arrangement_print(tw_arrangement arrangement);

/* Cuts a lattice, whose `extents` come fastest first, into `count` equal sub-lattices: shares[k]
 * along axis k. False if the extents lack the factors. */
bool tw_sublattices_share(int count, int rank, const int64_t *extents, int64_t *shares);

/* What a choice is made for: the fields of one spec that have the same sites and precision. */
typedef struct {
    tw_grid_survey spec;
    const tw_target *target;
    int threads;
    int rank;
    int64_t extents[TW_MAX_RANK]; /* of the sites, fastest first */
    int part_bytes;
} tw_lattice;

tw_arrangement tw_arrangement_predict(const tw_lattice *lattice);

enum { TW_MOST_ARRANGEMENTS = 16 };

/* Those worth timing, the model's first. Several may give the same strides. */
int tw_arrangement_list(const tw_lattice *lattice, tw_arrangement list[TW_MOST_ARRANGEMENTS]);

bool tw_arrangement_recall(const tw_lattice *lattice, tw_arrangement *arrangement);
tw_status tw_arrangement_remember(const tw_lattice *lattice, tw_arrangement arrangement,
                                  double seconds, tw_error *err);

#endif
