/* Whether arrays share a byte. Interleaved arrays that share none are told apart exactly, except
 * for strides so tangled that a bounded search cannot decide: those count as overlapping. */
#ifndef TW_RUNTIME_OVERLAP_H
#define TW_RUNTIME_OVERLAP_H

#include "runtime/array.h"

/* `distance` is the address of b's data less that of a's; the arrays' own `data` are not read. */
bool tw_arrays_overlap(const tw_array *a, const tw_array *b, int64_t distance);

/* Whether two elements have one address. */
bool tw_array_overlaps_itself(const tw_array *array);

#endif
