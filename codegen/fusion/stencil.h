/* Multi-stage stencils: an assignment whose temporaries are read at shifted points is cut into
 * tiles, and each tile computes the costly ones once, with their halos. See docs/fusion.md. */
#ifndef TW_CODEGEN_FUSION_STENCIL_H
#define TW_CODEGEN_FUSION_STENCIL_H

#include "codegen/fusion/fusion.h"
#include "codegen/fusion/tiled.h"
#include "codegen/graph.h"

enum { TW_MAX_LAYERS = 256, TW_MAX_STENCIL_RANK = 8 };
enum { TW_SHORT_AXIS = 7 }; /* a shorter index counts components */

/* The values that a subscript takes over the whole statement. */
typedef struct {
    int64_t least, most;
    unsigned follows; /* the statement's indices that it moves with, a bit each */
} tw_reach;

/* One read of a layer by another. */
typedef struct {
    int layer;
    const tw_expr *read;
    double times; /* the terms of the short reductions around it */
} tw_link;

/* A temporary, a tensor with boundary rules, or the statement itself. */
typedef struct {
    const tw_stage *stage; /* NULL for a tensor */
    const tw_expr *read;   /* one of its reads; NULL for the statement */
    int rank;
    bool is_reached;
    tw_reach axes[TW_MAX_STENCIL_RANK];
    unsigned picks; /* its axes whose index picks from a list in its own formula */
    double work;    /* of that formula for one element, without its links */
    int reads;
    bool is_shared; /* another statement also computes it, for itself or for a later stage */
    int link_count;
    tw_link *links;

    /* What is chosen. */
    bool is_stored;                 /* in each tile; for a tensor, that makes its ghost cells */
    int order[TW_MAX_STENCIL_RANK]; /* its axes in a tile's memory, slowest first */
    bool joins_rows;                /* those of its components lie end to end */
    int sliced;          /* its axis along which it is computed a slice at a time, or TW_NONE */
    int leader;          /* the last layer in that loop, which alone is kept whole; or itself */
    unsigned components; /* its `picks`, with those of what is inlined in it, if they are few */
    bool takes_sites;    /* one kernel computes all those components, rather than one each */
    bool adds_multiples; /* see multiples.h */
    double kernel_work;  /* for one element, with everything that is inlined in it */
} tw_layer;

typedef struct {
    const tw_survey *survey;
    const tw_stage *stage;
    int count;
    tw_layer *layers;  /* each follows those that it reads, so the statement is the last */
    unsigned whole;    /* the statement's indices that cannot be cut */
    bool reads_target; /* at other elements than the one that it writes */
    bool is_plain;     /* ghost cells are copied, and no layer is sliced or takes sites */
    int lanes;         /* elements to a cache line */
    int64_t extents[TW_MAX_STENCIL_RANK], blocks[TW_MAX_STENCIL_RANK];
    double saving; /* how many times more work inlining everything would be */
} tw_stencil;

/* False unless it is a stencil of temporaries, none of which can fail anywhere in its reach. */
bool tw_stencil_find(tw_arena *arena, tw_survey *survey, const tw_stage *stage, tw_stencil *s);

/* The layer that an expression reads, or TW_NONE. */
int tw_stencil_layer(const tw_stencil *s, const tw_expr *read);

/* The index of the statement whose tiles move an axis, or TW_NONE. */
int tw_stencil_mover(const tw_stencil *s, const tw_reach *axis);

/* How much of an axis one tile needs. */
int64_t tw_stencil_length(const tw_stencil *s, const tw_reach *axis);

/* The only axis of a layer that moves with an index of the statement, or TW_NONE. */
int tw_layer_axis(const tw_layer *layer, int index);

/* Decides `sliced` and `leader` from `is_stored` and `order`. Without `slices`, none is. */
void tw_stencil_slice(tw_stencil *s, bool slices);

/* The elements of a layer that one tile needs. */
double tw_stencil_elements(const tw_stencil *s, const tw_layer *layer);

/* Whether it is a tensor that is read outside its axes. */
bool tw_layer_has_ghosts(const tw_layer *layer);

/* Decides `components`, `takes_sites` and `kernel_work` from `is_stored` and `leader`. Returns the
 * work for each point, without halos: so which layers are stored does not depend on the grid. */
double tw_stencil_weigh(tw_stencil *s);

/* Decides `blocks`, and whether the layers are sliced after all. */
void tw_stencil_cut(tw_stencil *s, const tw_fusion_options *options);

/* Makes every choice. False if the statement is best left as it is. */
bool tw_stencil_choose(tw_stencil *s, const tw_fusion_options *options);

const char *tw_layer_name(const tw_layer *layer);
void tw_stencil_describe(tw_arena *arena, const tw_stencil *s, tw_fusion *fusion);

/* Appends what replaces the statement to `draft`, and lines for `explain` to `fusion`. */
void tw_stencil_build(tw_maker *maker, const tw_stencil *s, const tw_fusion_options *options,
                      tw_draft *draft, tw_fusion *fusion);

#endif
