/* The tiles of a stencil that meet no boundary rule and are whole. They get a body without tests.
 */
#ifndef TW_CODEGEN_GPU_INTERIOR_H
#define TW_CODEGEN_GPU_INTERIOR_H

#include "codegen/group.h"

/* Along each of `axes`, the tiles from `first` up to `end`. */
typedef struct {
    tw_axes axes;
    int64_t first[TW_MAX_AXES], end[TW_MAX_AXES];
} tw_interior;

/* The group is annotated (codegen/indices.h). An axis is left out if it has no tests, or if too few
 * tiles would escape them to be worth a second body. */
void tw_interior_find(tw_arena *arena, const tw_group *group, const int64_t *tile,
                      tw_interior *interior);

#endif
