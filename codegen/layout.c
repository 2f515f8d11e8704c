/* The layout of the caller's memory, and the contiguous runs in a box of it. */
#include "codegen/layout.h"

#include <stdlib.h>

#include "codegen/graph.h"

void tw_layout_of_access(const tw_group *group, int access, tw_layout *layout)
{
    const tw_access *a = &group->accesses[access];
    const tw_buffer *buffer = &group->buffers[a->buffer];
    int reals = tw_buffer_reals(buffer);
    *layout = (tw_layout){.type = buffer->type,
                          .imaginary = tw_buffer_imaginary(buffer),
                          .offset = a->offset * reals};
    for (int axis = 0; axis < group->axis_count; axis++)
        layout->axes[axis] = (tw_digits){.split = 1, .coarse = a->strides[axis] * reals};
}

tw_runs tw_runs_of_box(const int64_t *strides, const int64_t *extents, tw_axes axes, int64_t gap)
{
    int sorted[TW_MAX_AXES];
    int count = tw_axes_by_stride(strides, axes, sorted);
    tw_runs runs = {.length = 1, .rows = 1};
    for (int k = 0; k < count; k++) {
        int axis = sorted[k];
        int64_t stride = llabs(strides[axis]);
        if (stride == 0)
            continue;
        if (runs.rows == 1 && stride <= runs.length + gap) {
            runs.length += stride * (extents[axis] - 1);
            runs.along |= TW_AXIS(axis);
        } else {
            runs.rows *= extents[axis];
        }
    }
    return runs;
}
