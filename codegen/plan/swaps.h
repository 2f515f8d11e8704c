/* Turns the copies of a time loop into exchanges of pointers.
 *
 * After `a = b` has become a swap, b is *stale*: its value is read from a, and its own memory is
 * free for the next statement that assigns it. A statement that reads its target at other points
 * writes a *twin*, which is then swapped in. One that is the last to read an old time level, and
 * only at the point that it writes, takes that level's memory. After the loop, a step puts every
 * value back. */
#ifndef TW_CODEGEN_PLAN_SWAPS_H
#define TW_CODEGEN_PLAN_SWAPS_H

#include "codegen/plan/steps.h"

typedef struct tw_swaps tw_swaps;

/* Call this before the loop's first step. `tensors` are those of `homes`, and follow the swaps. */
tw_swaps *tw_swaps_open(tw_arena *arena, const tw_homes *homes, tw_home *tensors,
                        const tw_statement *loop, tw_steps *steps);

/* These two bracket each assignment of the loop's own body. The first returns the home to compute
 * it into, or NULL if nothing is to be computed. */
const tw_home *tw_swaps_before(tw_swaps *swaps, const tw_statement *assignment);
void tw_swaps_after(tw_swaps *swaps, const tw_statement *assignment);

/* Call this after the loop's END. */
void tw_swaps_close(tw_swaps *swaps);

#endif
