/* Spaces out the storages that a fused kernel keeps on chip, so that the lanes of its steps meet in
 * few banks. Unlike a step's own tiles (banks.h), these are read and written under several deals.
 */
#ifndef TW_CODEGEN_GPU_PADDING_H
#define TW_CODEGEN_GPU_PADDING_H

#include "codegen/gpu/block.h"
#include "codegen/plan/steps.h"

enum { TW_MAX_PADS = 8 };

/* After every `periods[k]` bytes of the dense layout come `gaps[k]` more. */
typedef struct {
    int count;
    int64_t periods[TW_MAX_PADS], gaps[TW_MAX_PADS];
} tw_padding;

/* The shared memory to set aside for a storage of that size, with any padding. */
size_t tw_padding_room(size_t bytes);

/* One for each storage of the plan. `shapes` are those of the steps from `first` up to `last`, or
 * NULL. */
const tw_padding *tw_paddings_choose(tw_arena *arena, const tw_steps *plan, int first, int last,
                                     const tw_block_shape *const *shapes);

/* The step's group, with the offsets and strides that its storages have once they are padded. */
const tw_group *tw_paddings_apply(tw_arena *arena, const tw_padding *paddings, const tw_step *step);

#endif
