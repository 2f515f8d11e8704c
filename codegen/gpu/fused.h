/* A fused kernel: a nest of loops that is one launch. The passes of the loops that are `is_on_chip`
 * are its blocks, and each block runs the steps of its pass in turn, with barriers between them.
 * What only a pass needs stays in the block's shared memory. */
#ifndef TW_CODEGEN_GPU_FUSED_H
#define TW_CODEGEN_GPU_FUSED_H

#include "codegen/generate.h"
#include "codegen/gpu/block.h"
#include "codegen/plan/steps.h"

enum { TW_MAX_GRID_LOOPS = 12 };

typedef struct {
    const tw_steps *plan;
    int first, last; /* the steps that open and close the outermost loop */

    /* The launch. Its group has only buffers, and its moves follow the loops around the nest. */
    tw_step call;
    bool *is_written; /* by buffer of the call */
    int **parameters; /* by step from `first`, then buffer: the call's, or TW_NONE if on chip */

    /* A block's number has a digit for each level of loops. Loops side by side share it. */
    int digit_count;
    int64_t lows[TW_MAX_GRID_LOOPS], highs[TW_MAX_GRID_LOOPS], blocks;

    /* The caller sets the rest before generating. */
    const size_t *offsets;         /* in shared memory, by storage */
    size_t stored_bytes;           /* the end of those; the steps' own tiles follow */
    const tw_schedule **schedules; /* by step from `first`; NULL leaves a step out */
    tw_berth berth;
} tw_fused;

/* Sets `is_on_chip` for the storages that the nest at step `first` keeps to itself. */
void tw_fused_mark(const tw_program *program, const tw_steps *plan, int first, bool *is_on_chip);

/* Returns NULL, or why the nest cannot be one kernel. Its buffers must have their `is_on_chip`. */
const char *tw_fused_make(tw_arena *arena, const tw_program *program, const tw_steps *plan,
                          int first, const bool *is_on_chip, tw_fused *fused);

/* As tw_generate. With `narrow` it accepts any pointers, and gives the same bits. */
void tw_fused_generate(tw_arena *arena, const tw_fused *fused, const tw_target *target, bool narrow,
                       tw_launch *launch, tw_text *source);

#endif
