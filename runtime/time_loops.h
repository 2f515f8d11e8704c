/* What time tiling shares on both targets: which loops it is for, and how their tiles are tuned. */
#ifndef TW_RUNTIME_TIME_LOOPS_H
#define TW_RUNTIME_TIME_LOOPS_H

#include "runtime/compiled.h"
#include "runtime/places.h"
#include "tuner/winners.h"

/* Moves `*s`, which starts at -1, to the next `repeat` that the user wrote and whose passes follow
 * one another. False if there is none. */
bool tw_time_loops_next(const tw_executable *e, int *s);

/* Notes for `explain` why the loop at `s` is not tiled. */
void tw_time_loop_refuse(tw_executable *e, int s, const char *reason);

/* Of one run of the loop, on average. */
double tw_time_loop_passes(const tw_executable *e, const tw_time_loop *loop);

/* As tw_winner_find and tw_winner_store, with the seconds of one pass. The line is released. */
bool tw_time_loop_recall(const tw_executable *e, const tw_time_loop *loop, int threads,
                         tw_winner *winner);
tw_status tw_time_loop_remember(const tw_executable *e, const tw_time_loop *loop, int threads,
                                tw_text *line, double seconds, tw_error *err);

/* Memory of its own for a loop to be timed on, on the executable's device if it has one. It holds
 * zeros, which are in range as subscripts and never slow as numbers. */
typedef struct {
    const tw_executable *executable;
    tw_place_of *places; /* by storage; `own` is what was allocated */
    char *scratch;
    tw_pass *passes;
    const tw_pass *pass; /* the loop's lowest, within those of the loops around it */
} tw_rehearsal;

/* After a failure there is nothing to close. */
tw_status tw_rehearsal_open(const tw_executable *e, const tw_time_loop *loop, size_t scratch_bytes,
                            tw_rehearsal *rehearsal, tw_error *err);
void tw_rehearsal_close(tw_rehearsal *rehearsal);

/* Candidates are `bytes` of plain data without padding. `move` makes one into its neighbour `k`, or
 * leaves it alone, and is false past the last. `time` gives INFINITY for one that cannot run. */
typedef struct {
    void *context;
    size_t bytes;
    bool (*move)(void *context, int k, void *candidate);
    tw_status (*time)(void *context, const void *candidate, double *seconds, tw_error *err);
} tw_climber;

/* Times `best`, and replaces it by faster neighbours until there are none or the deadline comes. */
tw_status tw_climb(const tw_climber *climber, double deadline, void *best, double *seconds,
                   tw_error *err);

#endif
