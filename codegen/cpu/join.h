/* Streams whole cache lines to an output whose rows start anywhere.
 *
 * A streamed part of a line costs as much as several whole ones. So each row of the inner tile has
 * a slot in scratch, where the end of its last vector waits to be joined to the start of its next.
 * A slot knows the address that it waits for, so any order of stores gives the right result. */
#ifndef TW_CODEGEN_CPU_JOIN_H
#define TW_CODEGEN_CPU_JOIN_H

#include "codegen/frame.h"
#include "codegen/tiling.h"

typedef struct {
    tw_site slots; /* whose offsets count slots; its origin is the inner tile's */
    int count;
} tw_joiner;

/* Whether the output's vectors are as wide as a line. */
bool tw_join_is_possible(const tw_tiling *tiling);

/* The runs of an inner tile that the boxes write in order, each of which has a slot. */
tw_runs tw_join_runs(const tw_tiling *tiling);
size_t tw_join_bytes(const tw_tiling *tiling);

/* Call these at the start of a function, for each box, and at its end. */
void tw_joiner_start(tw_ir *ir, const tw_tiling *tiling, size_t scratch_offset, tw_joiner *joiner);
void tw_joiner_store(const tw_joiner *joiner, const tw_frame *frame, const tw_site *site,
                     tw_bundle values);
void tw_joiner_finish(tw_ir *ir, const tw_joiner *joiner);

#endif
