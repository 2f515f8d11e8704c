/* A leap's depth and tile: the model's choice, its neighbours, and their text. */
#ifndef TW_TUNER_GPU_LEAPS_H
#define TW_TUNER_GPU_LEAPS_H

#include "codegen/gpu/leap.h"

typedef struct {
    const tw_leap *leap;
    const tw_gpu *gpu;
    double passes, seconds; /* of the loop, and of one plain pass */
} tw_leap_problem;

/* The loop's average pass, given the seconds of one launch. Launches come in pairs, and plain
 * passes do the rest. Infinite if there are too few for one pair. */
double tw_leap_pass_seconds(const tw_leap_problem *problem, int depth, double launch);

/* The fastest schedule. Each `attempt` leaves more registers. Returns the estimated speed-up over
 * plain passes, which is 0 if no schedule is legal. */
double tw_leap_choose(const tw_leap_problem *problem, int attempt, tw_leap_schedule *best);

/* Moves to neighbour `k`, if that is legal. False past the last. */
bool tw_leap_move(const tw_leap_problem *problem, int k, tw_leap_schedule *schedule);

/* A depth of 0 stands for plain passes. Parsing changes nothing unless the line is legal. */
void tw_leap_schedule_print(const tw_leap *leap, const tw_leap_schedule *schedule, tw_text *text);
bool tw_leap_schedule_parse(const tw_leap_problem *problem, const char *line,
                            tw_leap_schedule *schedule);

/* Any legal schedule with a small tile; false if none was found. */
bool tw_leap_scramble(const tw_leap *leap, const tw_gpu *gpu, uint64_t seed, tw_leap_schedule *s);

#endif
