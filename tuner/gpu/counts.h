/* What the blocks of a schedule do, counted from their geometry without generating code. */
#ifndef TW_TUNER_GPU_COUNTS_H
#define TW_TUNER_GPU_COUNTS_H

#include "codegen/gpu/block.h"

enum { TW_LOADS, TW_STORES };

/* Of one block, over one stretch of its life. */
typedef struct {
    double products, arithmetic;   /* cycles of the tensor cores, and of the other units */
    double instructions, indexing; /* of a warp each; the second for addresses and tests */
    double turns, conflicts;       /* of the banks of shared memory; the second are repeats */
    double requests[2];            /* by direction: lines that each access of a warp touches */
    double sectors[2];             /* likewise */
    double block_sectors[2], block_lines[2]; /* that the whole block touches */
    double loads;                            /* that a thread has to wait for */
} tw_stretch;

/* Of device memory, over the whole kernel, in one direction. The last two add up bytes / run, for
 * the runs of one block and for those of the blocks that run together. */
typedef struct {
    double bytes, repeated_bytes, block_runs, wave_runs;
} tw_flow;

typedef struct {
    tw_stretch pass, end;
    tw_flow flows[2];
    double passes, blocks, launched; /* `launched` includes blocks with nothing to do */
    int warps, depth;                /* `depth` is 0 if nothing is staged */
    int registers, spare;            /* of a thread; it spills if the second is negative */
    int resident;                    /* blocks on a multiprocessor */
    bool is_async, is_buffered, streams, prefetches;
    bool has_halos; /* or components: only a whole block can then use all of its sectors */
    int mma;
    double wasted;           /* of the sectors that a warp loads, or of those it stores */
    double partial_bytes;    /* of a split sum */
    double direct_addresses; /* of a thread, for what it reads in each pass without staging */
    double statements;
} tw_block_counts;

/* The instructions of an operation, and whether it needs none: an addition that fuses with its
 * product, or a choice among components. */
double tw_node_steps(const tw_node *node);
bool tw_node_is_free(const tw_group *group, int n);

/* What a share of unused sectors counts as, in a tile with halos. A little cannot be avoided there,
 * but longer rows always cure more. */
static inline double tw_halo_waste(double share)
{
    return share > 0.06 ? 4 * share - 0.18 : share;
}

void tw_block_count(const tw_block_shape *shape, tw_block_counts *counts);

#endif
