/* What the generator knows about a machine. Lowering asks for these capabilities, never the name.
 */
#ifndef TW_CODEGEN_TARGET_H
#define TW_CODEGEN_TARGET_H

#include <stdbool.h>

#include "base/error.h"

typedef struct {
    const char *name;         /* of the instruction set: avx512, avx2, neon or generic */
    const char *const *flags; /* what the compiler needs for it; ends with NULL */
    char machine[128];        /* the processor model; with `name`, it names tuning results */
    bool runs_here;
    int vector_bytes;
    int registers; /* vector registers */
    bool has_fma;
    bool has_masks;         /* a load or store of some lanes costs about as much as a whole one */
    bool has_any_shuffle;   /* any two-source shuffle is one instruction */
    bool has_streaming;     /* stores can bypass the caches */
    int64_t cache_bytes[3]; /* the data caches that one core sees, nearest first */
} tw_target;

/* `name` is "native" or an instruction set. Starts no process. */
tw_status tw_target_find(const char *name, tw_target *target, tw_error *err);

#endif
