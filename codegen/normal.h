/* Normal form, in which two spellings of one problem are the same group. */
#ifndef TW_CODEGEN_NORMAL_H
#define TW_CODEGEN_NORMAL_H

#include "codegen/graph.h"

/* Drops what is unused, sorts the axes by stride and fuses those that every access walks as one.
 * Complex numbers that are only moved and added become reals with one more axis.
 * origins[b] is set to the old position of buffer b. */
tw_group tw_group_normalise(tw_arena *arena, const tw_group *group, int *origins);

#endif
