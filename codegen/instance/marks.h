/* The points of an `emit` that pass its test, as one bit each. */
#ifndef TW_CODEGEN_INSTANCE_MARKS_H
#define TW_CODEGEN_INSTANCE_MARKS_H

#include "codegen/instance/points.h"

enum { TW_EMIT_ROWS = 1 << 14 }; /* at most, each of which appends from a place of its own */

/* The points that would be marked; 0 if testing them again costs no more than reading marks. */
double tw_marks_volume(const tw_stage *stage);

/* Adds the kernels that test each point once, and returns where they leave words of 64 marks along
 * the last index. NULL, with nothing added, if the points do not suit that. */
const tw_home *tw_marks_add(tw_arena *arena, const tw_homes *homes, const tw_stage *stage,
                            tw_steps *steps);

/* The words, in order, as points. `*word` is the one in hand. */
tw_points tw_marks_enter(tw_builder *b, const tw_stage *stage, const tw_home *marks, int *word);

/* Turns those into the marked points, by one more loop. */
void tw_marks_visit(tw_points *points, const tw_stage *stage, const tw_home *marks, int word);

#endif
