/* What the generator knows about a machine. Lowering asks for these capabilities, never the name.
 */
#ifndef TW_CODEGEN_TARGET_H
#define TW_CODEGEN_TARGET_H

#include <stdbool.h>

#include "base/error.h"

enum { TW_WARP = 32, TW_SECTOR_BYTES = 32, TW_WIDEST_ACCESS = 16 };

/* Primitives of codegen/prelude/cuda.h that a kernel can do without. */
typedef enum {
    TW_HAS_EXCHANGE = 1,
    TW_HAS_COPY = 2,
    TW_HAS_MMA_4 = 4, /* each of these three equals the depth of its product */
    TW_HAS_MMA_8 = 8,
    TW_HAS_MMA_16 = 16,
    TW_HAS_STREAM = 32,
    TW_HAS_PREFETCH = 64,
    TW_HAS_PACKS = 128,   /* accesses of more than one real */
    TW_HAS_MMA_BITS = 256 /* products that count the common bits of two words */
} tw_primitive;

typedef struct {
    int architecture; /* 90 for sm_90; 0 for a processor */
    int primitives;   /* a set of tw_primitive */
    int multiprocessors;
    int threads, blocks;              /* the most that are resident on one of them */
    int64_t shared_bytes;             /* of one of them */
    int64_t block_shared_bytes;       /* the most that a block may ask for */
    int64_t cache_bytes;              /* the second level */
    int f32_rate, f64_rate, mma_rate; /* multiply-adds a cycle on one of them */
    double cycles_a_second, bytes_a_second;
} tw_gpu;

typedef struct {
    const char *name;         /* of the instruction set: avx512, avx2, neon, generic or sm_NN */
    const char *const *flags; /* what the compiler needs for it; ends with NULL */
    char machine[128];        /* the processor model; with `name`, it names tuning results */
    int vector_bytes;
    int registers; /* vector registers */
    bool runs_here;
    bool has_fma;
    bool has_adders;        /* additions have pipes of their own, beside those that multiply */
    bool has_popcount;      /* one instruction counts the bits of each 64-bit lane */
    bool has_masks;         /* a load or store of some lanes costs about as much as a whole one */
    bool has_any_shuffle;   /* any two-source shuffle is one instruction */
    bool has_streaming;     /* stores can bypass the caches */
    int64_t cache_bytes[3]; /* the data caches that one core sees, nearest first */
    tw_gpu gpu;
} tw_target;

static inline bool tw_target_is_gpu(const tw_target *target)
{
    return target->gpu.architecture != 0;
}

/* `name` is "native" or an instruction set. Starts no process, and loads no driver: sm_NN gives a
 * typical GPU of that architecture, which does not run here. */
tw_status tw_target_find(const char *name, tw_target *target, tw_error *err);

#endif
