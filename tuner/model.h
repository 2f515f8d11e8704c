/* The cost model: what a schedule should take, from counts of instructions and cache lines. */
#ifndef TW_TUNER_MODEL_H
#define TW_TUNER_MODEL_H

#include "codegen/tiling.h"

/* Raise this when the model or the space changes, so that remembered first choices are remade. */
enum { TW_MODEL_VERSION = 7 };

/* The model's constants; model.c describes each beside its value. */
typedef enum {
    TW_COST_LOAD,
    TW_COST_SPLIT_LOAD,
    TW_COST_STORE,
    TW_COST_NARROW_STORE,
    TW_COST_SPLIT_STORE,
    TW_COST_PARTIAL_STORE,
    TW_COST_SHUFFLE,
    TW_COST_SHUFFLE_PORT,
    TW_COST_LOOP_SHUFFLE,
    TW_COST_PATTERN,
    TW_COST_CONTENTION,
    TW_COST_STEP,
    TW_COST_LOOP,
    TW_COST_SUM,
    TW_COST_BOX,
    TW_COST_WRITE_BACK,
    TW_COST_SPILL,
    TW_COST_PACKING,
    TW_COST_PACKED_BOX,
    TW_COST_TILE,
    TW_COST_FORK,
    TW_COST_SHARING,
    TW_COST_OVERLAP,
    TW_COST_FILL_OVERLAP,
    TW_COST_DUPLEX,
    TW_COST_CAPACITY,
    TW_COST_CAPACITY_2,
    TW_COST_CAPACITY_3,
    TW_COST_LINE,
    TW_COST_LINE_2,
    TW_COST_LINE_3,
    TW_COST_SCATTER,
    TW_COST_SCATTER_2,
    TW_COST_SCATTER_3,
    TW_COST_WRITE_SCATTER,
    TW_COST_WRITE_SCATTER_2,
    TW_COST_WRITE_SCATTER_3,
    TW_COST_DECAY,
    TW_COST_ROW,
    TW_COST_WRITE_ROW,
    TW_COST_WRITE,
    TW_COST_UPDATE_STALL,
    TW_COST_WRITE_STALL,
    TW_COST_PAGES,
    TW_COST_PAGE,
    TW_COST_WRITTEN_PAGE,
    TW_COST_FILL_SCATTER,
    TW_COST_SCRATCH_WRITE,
    TW_COST_FETCHED,
    TW_COST_FETCHED_SCATTER,
    TW_COST_FETCH_LINE,
    TW_COST_FETCH_ROW,
    TW_COST_TICK,
    TW_COST_BURST,
    TW_COST_LEAD,
    TW_COST_COVER,
    TW_COST_BOX_FETCH,
    TW_COST_STREAM,
    TW_COST_STREAM_PARTIAL,
    TW_COST_STREAM_FRAGMENT,
    TW_COST_STREAM_SCATTER,
    TW_COST_STREAM_PIECE,
    TW_COST_BUFFER,
    TW_COST_BUFFER_ROW,
    TW_COST_JOIN,
    TW_COST_JOIN_END,
    TW_COST_SLOT,
    TW_COST_STREAM_CROWD,
    TW_COST_AHEAD,
    TW_COST_AHEAD_NEAR,
    TW_COST_AHEAD_STEADY,
    TW_COST_AHEAD_TILE,
    TW_COST_AHEAD_LINE,
    TW_COST_AHEAD_BOX,
    TW_COST_AHEAD_LEAD,
    TW_COST_AHEAD_EXCESS,
    TW_COST_BOX_ROWS,
    TW_COST_HELD_UP,

    TW_COST_GPU_PRODUCT,
    TW_COST_GPU_SHALLOW,
    TW_COST_GPU_DEEP,
    TW_COST_GPU_ARITHMETIC,
    TW_COST_GPU_THIN_PRODUCTS,
    TW_COST_GPU_THIN,
    TW_COST_GPU_INSTRUCTION,
    TW_COST_GPU_INDEX,
    TW_COST_GPU_WARP,
    TW_COST_GPU_SPILL,
    TW_COST_GPU_TURN,
    TW_COST_GPU_CONFLICT,
    TW_COST_GPU_REQUEST,
    TW_COST_GPU_WRITE_REQUEST,
    TW_COST_GPU_SECTOR,
    TW_COST_GPU_WARP_SECTOR,
    TW_COST_GPU_LINE,
    TW_COST_GPU_WRITTEN_SECTOR,
    TW_COST_GPU_WRITTEN_LINE,
    TW_COST_GPU_READ,
    TW_COST_GPU_REREAD,
    TW_COST_GPU_RUN,
    TW_COST_GPU_WAVE_RUN,
    TW_COST_GPU_WRITE,
    TW_COST_GPU_STREAM,
    TW_COST_GPU_WRITTEN_RUN,
    TW_COST_GPU_WRITTEN_WAVE_RUN,
    TW_COST_GPU_TURNAROUND,
    TW_COST_GPU_LATENCY,
    TW_COST_GPU_LOAD,
    TW_COST_GPU_COPY_LATENCY,
    TW_COST_GPU_PREFETCHED,
    TW_COST_GPU_BARRIER,
    TW_COST_GPU_BUFFER,
    TW_COST_GPU_START,
    TW_COST_GPU_BLOCK,
    TW_COST_GPU_ISSUE_OVERLAP,
    TW_COST_GPU_BANK_OVERLAP,
    TW_COST_GPU_CACHE_OVERLAP,
    TW_COST_GPU_OVERLAP,
    TW_COST_GPU_WAIT_OVERLAP,
    TW_COST_GPU_ALONE,
    TW_COST_GPU_EXPOSED,
    TW_COST_GPU_TAIL,
    TW_COST_GPU_LAUNCH,
    TW_COST_GPU_FINISH,
    TW_COST_GPU_PARTIALS,
    TW_COST_GPU_ANY_CONFLICT,
    TW_COST_GPU_LOOP_CONFLICT,
    TW_COST_GPU_WASTE,
    TW_COST_GPU_ANY_SPILL,
    TW_COST_GPU_MARGIN,

    TW_COST_COUNT
} tw_cost;

typedef struct {
    double of[TW_COST_COUNT];
} tw_costs;

extern const tw_costs tw_usual_costs;

typedef struct {
    double seconds;
    double core_seconds; /* of the instructions alone, on one thread */
    double statements;   /* in the source, roughly; compile time follows it */
    double flaws;        /* a surcharge for what is wasteful, as a share of the time */
} tw_estimate;

/* Whether a group has no sum, and more memory than the second cache holds. */
bool tw_model_is_sweep(const tw_anatomy *anatomy);

/* The schedule must be legal, and not BLAS. */
tw_estimate tw_model_estimate(const tw_tiling *tiling, const tw_costs *costs);

#endif
