/* Where the points of an index space lie in memory. Strides here count reals: the two parts of a
 * complex number are one more digit. */
#ifndef TW_CODEGEN_LAYOUT_H
#define TW_CODEGEN_LAYOUT_H

#include "codegen/group.h"

/* A position p along an axis has two digits, p % split and p / split. */
typedef struct {
    int64_t split; /* 1 if the axis is one digit */
    int64_t fine, coarse;
} tw_digits;

typedef struct {
    tw_type type;
    tw_digits axes[TW_MAX_AXES];
    int64_t imaginary; /* 0 for a real type */
    int64_t offset;
    int64_t size; /* of a layout in scratch */
} tw_layout;

static inline int tw_type_parts(tw_type type)
{
    return tw_type_is_complex(type) ? 2 : 1;
}

/* As in a layout. */
static inline int64_t tw_buffer_imaginary(const tw_buffer *buffer)
{
    return buffer->imaginary ? buffer->imaginary : tw_type_parts(buffer->type) - 1;
}

static inline int64_t tw_digits_offset(const tw_digits *digits, int64_t position)
{
    return position % digits->split * digits->fine + position / digits->split * digits->coarse;
}

void tw_layout_of_access(const tw_group *group, int access, tw_layout *layout);

/* A box of a layout, as `rows` stretches of `length` elements that are each read as one. */
typedef struct {
    int64_t length, rows;
    tw_axes along; /* the axes that a stretch covers */
} tw_runs;

/* Elements no more than `gap` apart belong to one stretch, which then includes the gap. */
tw_runs tw_runs_of_box(const int64_t *strides, const int64_t *extents, tw_axes axes, int64_t gap);

#endif
