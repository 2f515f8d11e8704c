/* A schedule: how one group runs. Plain data that prints on one line and parses back.
 *
 *     for each task: an `outer` tile of the parallel axes, and one of `split` parts of the sum
 *         for each `inner` tile of the reduced axes
 *             for each `inner` tile of the parallel axes
 *                 for each `box` of the parallel axes
 *                     for each `box` of the reduced axes: accumulate in registers
 *                     write back
 *
 * On a GPU a task is a block. It takes one inner tile of the parallel axes, and its threads share
 * the boxes as codegen/gpu/deal.h describes. Outer tiles only say which blocks run together. */
#ifndef TW_CODEGEN_SCHEDULE_H
#define TW_CODEGEN_SCHEDULE_H

#include "codegen/group.h"
#include "codegen/target.h"

enum {
    TW_MAX_STAGES = 16,
    TW_MAX_REUSED = 8, /* of them; the rest are reads that a processor turns round */
    TW_MAX_LANE_AXES = 8,
    TW_LONGEST_SLIDE = 8, /* elements between two reads that the model takes to share loads */
    TW_SUM_LINE = 3,      /* the lines before it hold parallel axes */
    TW_LINES,
    TW_SHARED_TILES = 1 + TW_MAX_REUSED, /* of a block: the output's, then one for each stage */
    TW_LONGEST_CHAIN =
        4096 /* terms that one accumulator may take, which keeps long sums accurate */
};

/* Where a stage is computed: at each use, or into scratch once for each tile of that level. */
typedef enum { TW_AT_USE, TW_AT_INNER, TW_AT_OUTER, TW_AT_WHOLE, TW_PLACE_COUNT } tw_place;

typedef enum {
    TW_STORE_PLAIN,
    TW_STORE_STREAM,   /* whole lines bypass the caches, straight from registers */
    TW_STORE_BUFFERED, /* an inner tile gathers in scratch, then streams out in long runs */
    TW_STORE_COUNT
} tw_store;

typedef struct {
    bool blas;     /* call BLAS; every other knob but `threads` is then at its default */
    bool run_time; /* extents and strides are arguments of the kernel, not constants in it */
    bool narrow;   /* use vectors of half the width */
    int threads;
    int64_t box[TW_MAX_AXES], inner[TW_MAX_AXES], outer[TW_MAX_AXES];
    int order[TW_MAX_AXES]; /* all the axes, outermost first */
    int lane_count;
    int lanes[TW_MAX_LANE_AXES]; /* the box over these, fastest first, is laid along vectors */
    int split;
    tw_place places[TW_MAX_STAGES];
    tw_store store;
    bool peel;    /* start boxes on the output's cache lines, after a short first one */
    bool join;    /* stream whole lines, however the rows lie: see codegen/cpu/join.h */
    bool slide;   /* load a row once, and shuffle its shifted reads out of those vectors */
    int prefetch; /* a set of tw_prefetch */

    /* Set by time tiling alone, and never printed: each call gives the part of these parallel axes
     * to run. There is then one task, without peeling or streaming. */
    tw_axes windowed;

    /* These are for GPUs alone. */
    int64_t lines[TW_MAX_AXES];            /* of each parallel axis */
    int spread[TW_LINES], warps[TW_LINES]; /* the lanes of a warp, and the warps, along each line */
    int mma;                               /* the depth of a tensor-core product, or 0 */
    int stages;                            /* passes whose shared tiles are in flight or in use */
    int resident;                          /* blocks a multiprocessor to leave registers for */
    bool rolled;                           /* a pass is a loop over a thread's boxes of the sum */
    bool pad;                              /* space the rows of shared tiles to avoid conflicts */
    int packs[TW_SHARED_TILES];            /* elements that move between a tile and memory as one */
    int rows[TW_SHARED_TILES];             /* leading axes whose end no warp runs past, or 0 */
} tw_schedule;

typedef enum {
    TW_PREFETCH_BOX = 1,           /* the output of a box, ahead of its sum */
    TW_PREFETCH_INPUT = 2,         /* the next inner tile's inputs, spread over this one's boxes */
    TW_PREFETCH_OUTPUT = 4,        /* likewise its output */
    TW_PREFETCH_INPUT_AHEAD = 8,   /* without a sum: the inputs of a box a little further on */
    TW_PREFETCH_OUTPUT_AHEAD = 16, /* likewise its output */
    TW_PREFETCH_ALL = 31
} tw_prefetch;

/* Scalar loops on one thread, which is legal on a processor. */
tw_schedule tw_schedule_default(const tw_group *group);

bool tw_schedule_equal(const tw_schedule *a, const tw_schedule *b, const tw_group *group);

/* The one legality check: TW_ERR_SCHEDULE names what is wrong. */
tw_status tw_schedule_check(const tw_schedule *schedule, const tw_group *group,
                            const tw_target *target, tw_error *err);

/* Fails that check. */
tw_status tw_schedule_refuse(tw_error *err, const char *reason);

/* Appends the knobs that differ from their defaults, without a newline. */
void tw_schedule_print(const tw_schedule *schedule, const tw_group *group, tw_text *text);

/* Reads what tw_schedule_print wrote. The result still needs tw_schedule_check. */
tw_status tw_schedule_parse(const char *line, const tw_group *group, tw_schedule *schedule,
                            tw_error *err);

/* The terms that one accumulator may take. A search rounds nothing, and is fastest in one piece. */
static inline int64_t tw_group_longest_chain(const tw_group *group)
{
    return group->reducer == TW_OP_LOWER ? INT32_MAX : TW_LONGEST_CHAIN;
}

#endif
