/* The geometry that a schedule implies on a GPU. Legality, the cost model and lowering all read it
 * here.
 *
 * Every tile is whole: the last one along an axis is moved back to end where the axis does, and the
 * positions that it then shares with the one before count for nothing. So no read needs a test. */
#ifndef TW_CODEGEN_GPU_BLOCK_H
#define TW_CODEGEN_GPU_BLOCK_H

#include "codegen/gpu/deal.h"
#include "codegen/tiling.h"

/* On tensor cores, the lines of the columns and of the rows of each product. */
enum { TW_COLUMN_LINE, TW_ROW_LINE, TW_BATCH_LINE };

/* A tile in shared memory, between the deal that sweeps global memory and the one that computes. */
typedef struct {
    bool is_used;
    tw_type type;
    int access; /* whose order it has */
    int count;
    int axes[TW_MAX_DEALT];                             /* fastest first */
    int64_t extents[TW_MAX_AXES], strides[TW_MAX_AXES]; /* by axis, in elements */
    int64_t size;
    int copies;    /* one for each pass in flight; of the output, one for each partial total */
    size_t offset; /* in bytes */
    bool is_async; /* filled by copies that do not stop in registers */
    int owner;     /* unless 0, the tile that this is a view of, from its element `start` on */
    int64_t start;
    tw_deal sweep;
    struct {
        int width;     /* elements in one access */
        int conflicts; /* about how many more turns the banks take over it */
    } swept, used;
} tw_shared_tile;

typedef struct {
    tw_tiling tiling;
    int warps, threads;
    bool is_narrow;
    tw_deal terms, totals; /* they differ only on tensor cores */
    int factors[2];        /* there, the nodes that go with the columns and the rows */
    int64_t passes;        /* the most that one block makes */
    int64_t chain;         /* passes after which totals join a second set; 0 if there is none */
    int exchanged;         /* lanes whose totals are joined by exchanges */
    int parts;             /* partial totals after that, which are joined in shared memory */
    tw_shared_tile tiles[TW_SHARED_TILES];
    size_t shared_bytes;
} tw_block_shape;

/* What the steps of a fused kernel have in common. */
typedef struct {
    int warps;           /* 0 for a kernel of its own */
    int resident;        /* blocks on a multiprocessor */
    size_t shared_bytes; /* that are left for a step's tiles */
    int attempt;         /* how often the whole kernel has spilled */
} tw_berth;

/* Whether a legal shape can be a step there. */
bool tw_berth_admits(const tw_berth *berth, const tw_block_shape *shape);

/* The schedule must be legal. */
void tw_block_make(const tw_tiling *tiling, tw_block_shape *shape);

/* tw_anatomy_check, which on a GPU also fills `shape` if the schedule is legal and not BLAS. */
tw_status tw_anatomy_shape(const tw_anatomy *anatomy, const tw_schedule *schedule,
                           tw_block_shape *shape, tw_error *err);

/* The part of that which is for GPUs alone. */
tw_status tw_block_check(const tw_anatomy *anatomy, const tw_schedule *schedule,
                         tw_block_shape *shape, tw_error *err);

/* The first half of tw_block_make: all but the shared tiles. */
void tw_block_deal(const tw_tiling *tiling, tw_block_shape *shape);

/* Whether the sum of a tile runs along one axis, and gives each thread as many boxes. */
bool tw_schedule_can_roll(const tw_group *group, const tw_schedule *schedule);

/* The other half. */
void tw_block_share(tw_block_shape *shape);

/* The node whose two operands tensor cores could multiply to sum this group, or NULL. */
const tw_node *tw_anatomy_product(const tw_anatomy *anatomy);

/* How many elements along `axis` of an access can be taken as one, in tiles of that length. */
int tw_access_pack(const tw_group *group, const tw_access *access, int axis, int64_t length);

/* A legal schedule that writes the output in order, and shares a sum if outputs are few. */
tw_schedule tw_block_plain_schedule(const tw_anatomy *anatomy);

#endif
