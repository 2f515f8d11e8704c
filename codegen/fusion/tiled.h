/* Statements that are tiled together, a choice of how, and the statements that result. */
#ifndef TW_CODEGEN_FUSION_TILED_H
#define TW_CODEGEN_FUSION_TILED_H

#include "codegen/fusion/proofs.h"
#include "codegen/fusion/survey.h"

enum { TW_MAX_LOOPS = 12, TW_MAX_CONSUMERS = 8, TW_MAX_PARTS = 16 };

typedef struct {
    int count;
    tw_statement *statements;
} tw_draft;

typedef struct {
    const tw_statement *statement;
    bool is_delayed; /* it must not write until the loops are over */
    int reduction_count;
    const tw_expr *reductions[TW_MAX_PARTS]; /* long ones that every element works out */
    const char *aliases[TW_MAX_LOOPS];       /* what it calls the cluster's axes, unless NULL */
} tw_consumer;

/* Consumers that do not read each other's results. */
typedef struct {
    tw_survey *survey;
    int mark; /* see tw_facts */
    int count;
    tw_consumer consumers[TW_MAX_CONSUMERS];
    tw_draft before, after; /* where the statements among them go, with every definition */
    bool has_large;         /* it has large temporaries of its own, or a large triangle */
    bool has_large_shared;  /* one of those is more than a factor of another product */
    int axis_count;         /* the indices that all of them have, outermost first */
    const char *names[TW_MAX_LOOPS];
    int64_t extents[TW_MAX_LOOPS];
} tw_cluster;

typedef struct {
    int64_t blocks[TW_MAX_LOOPS]; /* for each axis, the positions in one pass; 0 for no loop */
    bool is_parallel;             /* threads share the passes, rather than each kernel */
    bool deals_two;               /* and those are the passes of the second loop */
    bool streams;                 /* a sum of slices takes two at a time, and reuses their memory */
    bool trims;                   /* slices stop where a triangular range does */
    bool parts_diagonals; /* so do loops over single positions, and the diagonal has its own pass */
    bool is_batch;        /* what is read once stays inline, for the planner to put in order */
    int vector_bytes;     /* the target's, for laying slices out; 0 to keep their axes as written */
    const bool *whole;    /* by tw_facts.number: stored before the loops; may be NULL */
    uint64_t seed;        /* if not 0, varies the choices that are otherwise made by rule */
    int on_chip;          /* on a GPU: the passes of this many loops are the blocks of one kernel */
} tw_choice;

/* A box of one temporary's elements, whose corner moves with the counters. */
typedef struct {
    const tw_facts *facts;
    tw_affine *corner;
    int64_t *extents;
    int *order;               /* of its axes in memory, slowest first */
    tw_span *reach;           /* over all passes */
    const tw_affine **ends;   /* for each axis: where this pass may stop short, or NULL */
    const tw_affine **starts; /* and where it may start late */
    bool needs_turning;       /* on a processor: reads will transpose it in registers */
    bool is_trimmed;          /* some axis has such an end */
    int level;                /* the loops around it */
    const tw_tensor *tensor;  /* where it is stored; or else */
    const tw_stage *formula;  /* it is inlined */
    bool is_repeated;         /* some of its elements are computed more than once */
    enum { TW_SLICE_LIVE, TW_SLICE_FREE, TW_SLICE_REUSED } state;
} tw_slice;

typedef struct {
    tw_copier copier; /* first, so that its callback can find the rest */
    const tw_cluster *cluster;
    const tw_choice *choice;
    tw_draft levels[TW_MAX_LOOPS + 1]; /* the bodies that are open; in the end, the first has all */
    unsigned diagonals; /* the open levels of one pass: slices go inside, and share its memory */
    int slice_count;
    tw_slice **slices;
    const tw_expr *root;    /* an inner reduction that is being computed rather than read */
    int nesting;            /* the slices that are being computed */
    const tw_affine *guard; /* the consumer in hand reads only where this is at least 0; or NULL */
    int total_count;
    const tw_expr *totalled[TW_MAX_PARTS],
        *totals[TW_MAX_PARTS]; /* replacements, after the loops */
    bool has_failed;
} tw_tiled;

/* wrap.c. False if the choice is not legal. */
bool tw_tiled_build(tw_maker *maker, const tw_cluster *cluster, const tw_choice *choice,
                    tw_tiled *tiled);

/* boxes.c */

typedef struct {
    tw_slice slice;
    const tw_expr *subscripts[TW_MAX_RANK]; /* in the box, without its axes of extent 1 */
    int rank;
    unsigned levels; /* those whose counters move it */
    bool is_dense;   /* it has no more elements than the read has points */
    bool is_exact;   /* and each of them is read */
} tw_request;

/* False if the subscripts are not affine, or may leave the temporary's domain. */
bool tw_box_place(tw_tiled *t, const tw_facts *facts, const tw_expr *const *subscripts,
                  tw_request *r);

/* Gives the box indices of its own, and the temporary's indices their meaning in it. */
tw_stage tw_box_open(tw_maker *m, const tw_slice *slice, tw_context *context);

/* slices.c */

/* The copier's callback: reads a temporary from a slice, which it first computes if need be. */
const tw_expr *tw_slice_replace(tw_copier *copier, tw_context context, const tw_expr *expr);

/* Ends the lives of the slices at a level, when its loop closes. */
void tw_slices_release(tw_tiled *t, int level);

void tw_tiled_add(tw_tiled *t, int level, tw_statement statement);

/* The loop that an index of a copy counts: 0 for one of the spec's own, or TW_NO_LEVEL. */
int tw_tiled_level(const tw_survey *survey, const tw_index *index);

/* pieces.c */

/* One `repeat`. An axis takes several if it has a remainder or meets a diagonal. */
typedef struct {
    tw_made_index *counter, *inner; /* `inner` runs over a block, and is NULL for a position */
    const tw_made_index *anchor;    /* `counter`; on a diagonal, the outer one that it equals */
    const tw_expr *value;           /* of the index that the loop stands for */
    int64_t block, length;          /* `length` is less than `block` in a remainder */
    int64_t origin, end;            /* of the blocks; `end` is `origin` if it varies */

    /* Only of a masked piece; see tw_range_mask. */
    const tw_expr *mask, *low, *high;
    tw_made_index *start;
} tw_piece;

typedef struct {
    tw_affine low, high;
} tw_range;

/* The range of an index in terms of counters and blocks, narrowed by `condition` if that can be. */
bool tw_range_find(tw_tiled *t, tw_context context, const tw_index *index, const tw_expr *condition,
                   tw_range *range);

/* Covers a range with up to three pieces, inside those of `outer`. Returns how many, or 0. */
int tw_range_cut(tw_tiled *t, const tw_range *range, const char *name, int64_t block,
                 const tw_piece *outer, int outer_count, tw_piece *pieces);

/* A copy of a condition without the parts that surely hold; NULL if all of them do. */
const tw_expr *tw_condition_copy(tw_tiled *t, tw_context context, const tw_expr *condition);

/* masked.c */

/* Covers the range of a summed index with one piece, all of whose blocks are whole, so that a fused
 * kernel has one body. The last block is moved back to `start`, and only the positions where `mask`
 * holds count; either may be NULL. Returns 1, or 0. */
int tw_range_mask(tw_tiled *t, const tw_range *range, const char *name, int64_t block, int level,
                  tw_piece *piece);

/* Proofs need affine bounds, so a masked piece gets its real ones only once its loop is built. */
void tw_piece_finish(tw_maker *m, const tw_piece *piece, tw_statement *loop);

/* Either may be NULL. */
const tw_expr *tw_condition_join(tw_maker *m, const tw_expr *first, const tw_expr *second);

#endif
