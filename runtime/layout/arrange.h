/* Gives arrays the strides of an arrangement, and copies between any two layouts. */
#ifndef TW_RUNTIME_LAYOUT_ARRANGE_H
#define TW_RUNTIME_LAYOUT_ARRANGE_H

#include "runtime/array.h"

/* Lists the axes that are not `components`, fastest first, and returns their number. */
int tw_array_sites(const tw_array *array, int axes[TW_MAX_RANK]);

/* `array` is described as dense, and has its `components`. */
void tw_array_arrange(tw_array *array, tw_arrangement arrangement);

/* The description of a dense array of the same type and extents. */
tw_array tw_array_densely(const tw_array *array);

/* Whether the types, the extents and the places of all elements are the same. */
bool tw_arrays_match(const tw_array *a, const tw_array *b);

/* The same memory, with two axes for each that is cut: over its blocks, and within one. The array
 * has those blocks, or none along that axis. */
tw_array tw_array_unfold(const tw_array *array, const tw_cuts *cuts);

/* The same memory with a last axis over the parts of its complex elements. It has no blocks. */
tw_array tw_array_as_reals(const tw_array *array);

/* Redescribes two arrays of one type and shape by strides alone. False if their blocks differ. */
bool tw_arrays_flatten(tw_array *a, tw_array *b);

#endif
