/* The GPU's half of tuner/space.h. */
#ifndef TW_TUNER_GPU_BLOCKS_H
#define TW_TUNER_GPU_BLOCKS_H

#include "codegen/gpu/block.h"
#include "tuner/space.h"

/* NULL if the schedule is illegal. The space owns it, until the next call. */
const tw_block_shape *tw_blocks_shape(tw_space *space, const tw_schedule *schedule);

tw_schedule tw_blocks_plain(const tw_space *space);
bool tw_blocks_repair(tw_space *space, tw_schedule *schedule);
void tw_blocks_draw(tw_space *space, tw_schedule *schedule);
void tw_blocks_move(tw_space *space, tw_schedule *schedule);

/* A draw for a group with halos. */
void tw_blocks_draw_columns(tw_space *space, tw_schedule *schedule);

/* A draw for a group with components: a thread for each site. */
void tw_blocks_draw_sites(tw_space *space, tw_schedule *schedule);

/* For a sum over all pairs: a draw, and the first choice, which is false for any other group. Each
 * further attempt needs fewer registers. */
void tw_blocks_draw_pairs(tw_space *space, tw_schedule *schedule);
bool tw_blocks_choose_pairs(tw_space *space, int attempt, tw_schedule *schedule);

/* A draw, with knobs then set as no sensible schedule has them. */
void tw_blocks_scramble(tw_space *space, tw_schedule *schedule);

/* Each of these sets some knobs to a random choice that suits the others. */
void tw_blocks_draw_boxes(tw_space *space, tw_schedule *schedule);
void tw_blocks_draw_lanes(tw_space *space, tw_schedule *schedule);
void tw_blocks_draw_threads(tw_space *space, tw_schedule *schedule);
void tw_blocks_draw_sweeps(tw_space *space, tw_schedule *schedule);
void tw_blocks_draw_grid(tw_space *space, tw_schedule *schedule);
void tw_blocks_draw_split(tw_space *space, tw_schedule *schedule);

/* Shares that many warps among the lines, so that threads get the least to do. */
void tw_blocks_fit_warps(const tw_space *space, int warps, tw_schedule *schedule);

/* A tile length near `wanted` that wastes little of the axis. */
int64_t tw_blocks_pick_length(tw_space *space, int axis, int64_t wanted);

/* The axis of `axes` along which an access has its least stride, or TW_NONE. */
int tw_access_fastest(const tw_group *group, int access, tw_axes axes);

#endif
