/* Finds the schedule that the cost model likes best. It measures nothing, and is deterministic. */
#ifndef TW_TUNER_CHOOSE_H
#define TW_TUNER_CHOOSE_H

#include "tuner/model.h"
#include "tuner/space.h"

/* The model's time for a legal schedule that is not BLAS. */
double tw_choose_seconds(tw_space *space, const tw_schedule *schedule);

/* What the search minimises: the time, with a surcharge for flaws and for code that compiles
 * slowly. */
double tw_choose_score(tw_space *space, const tw_schedule *schedule, const tw_costs *costs);

/* Improves a repaired schedule by `moves` random moves, and returns its score. */
double tw_choose_improve(tw_space *space, const tw_costs *costs, int moves, tw_schedule *best);

/* Searches from scratch, with `effort` from 1 up. False if nothing fits the memory cap. */
bool tw_choose(tw_space *space, const tw_costs *costs, int effort, tw_schedule *schedule);

/* The first call's schedule. */
tw_status tw_choose_first(const tw_problem *problem, tw_schedule *schedule, tw_error *err);

/* Attempt 0 is that one; later ones are for when those before have spilled on a GPU. A minor
 * problem takes so little of its plan's time that a quick search and short code matter more. */
tw_status tw_choose_attempt(const tw_problem *problem, int attempt, bool is_minor,
                            tw_schedule *schedule, tw_error *err);

#endif
