/* Rewrites a program so that large temporaries are computed a slice at a time, in loops around the
 * statements that read them. See docs/fusion.md. */
#ifndef TW_CODEGEN_FUSION_FUSION_H
#define TW_CODEGEN_FUSION_FUSION_H

#include "codegen/target.h"
#include "expr/program.h"

enum { TW_MAX_PRESSURE = 6 };

typedef struct {
    const tw_target *target;
    int threads;
    size_t memory; /* the cap; 0 for none */
    /* Starts at 0. If the plan exceeds the cap, a higher one tiles more, and TW_MAX_PRESSURE takes
     * the least memory that does not cost most of the speed. */
    int pressure;
    uint64_t seed;        /* for tests: if not 0, draw random legal choices from it instead */
    const tw_view *views; /* the arguments' strides, by tensor id; may be NULL */
    bool splits; /* a statement was too large for a kernel, so short reductions are not inlined */
    const char *off_chip; /* if not NULL, why a GPU could not run the passes as blocks */
} tw_fusion_options;

typedef struct {
    const tw_program *program; /* the original if nothing is tiled; new tensors follow the old */
    int note_count;
    const char **notes; /* each choice with its reason, one line each */
} tw_fusion;

/* The arena must be guarded. The result borrows from `program`. */
tw_fusion tw_program_fuse(tw_arena *arena, const tw_program *program,
                          const tw_fusion_options *options);

#endif
