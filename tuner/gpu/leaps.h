/* The model's choice of a leap's depth and tile. */
#ifndef TW_TUNER_GPU_LEAPS_H
#define TW_TUNER_GPU_LEAPS_H

#include "codegen/gpu/leap.h"

/* The fastest schedule for a loop of `passes`, if one is clearly faster than passes that take
 * `seconds` each. Leaps come in pairs, and plain passes do the rest. Each `attempt` leaves more
 * registers. Returns the estimated speed-up, or 0. */
double tw_leap_choose(const tw_leap *leap, const tw_gpu *gpu, double passes, double seconds,
                      int attempt, tw_leap_schedule *best);

/* Any legal schedule with a small tile; false if none was found. */
bool tw_leap_scramble(const tw_leap *leap, const tw_gpu *gpu, uint64_t seed, tw_leap_schedule *s);

#endif
