/* Copies between arrays of any strides, converting the elements on the way. */
#include "runtime/array.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "expr/spec.h"
#include "runtime/layout/arrange.h"

/* An axis of the copy; its steps are in bytes. */
typedef struct {
    int64_t extent, to_step, from_step;
} copy_axis;

typedef struct {
    tw_type to_type, from_type;
    const char *name;
    int rank;
    copy_axis axes[TW_MAX_RANK]; /* innermost first */
} copy_nest;

tw_status tw_array_check_conversion(const char *name, tw_type from, tw_type to, tw_error *err)
{
    if (!tw_type_name(from))
        return tw_error_set(err, TW_ERR_ARGUMENT, "%s: %d is not a type", name, (int)from);
    if (!tw_type_converts(from, to))
        return tw_error_set(err, TW_ERR_ARGUMENT,
                            "%s is %s, which cannot become %s without losing its %s", name,
                            tw_types[from].name, tw_types[to].name,
                            tw_type_is_complex(from) ? "imaginary part" : "fraction");
    return TW_OK;
}

static bool is_negative(tw_value value)
{
    return value.type != TW_U64 && value.integer < 0;
}

static tw_status convert(tw_type to_type, void *to, tw_value value, const char *name, tw_error *err)
{
    tw_value result = tw_value_cast(value, to_type);
    if (tw_type_is_integer(to_type) &&
        (result.integer != value.integer || is_negative(result) != is_negative(value))) {
        uint64_t bits = (uint64_t)value.integer;
        return tw_error_set(err, TW_ERR_ARGUMENT,
                            "%s holds %s%" PRIu64 ", which does not fit in %s", name,
                            is_negative(value) ? "-" : "", is_negative(value) ? -bits : bits,
                            tw_types[to_type].name);
    }
    tw_value_store(result, to);
    return TW_OK;
}

tw_status tw_array_copy_element(tw_type to_type, void *to, tw_type from_type, const void *from,
                                const char *name, tw_error *err)
{
    TW_TRY(tw_array_check_conversion(name, from_type, to_type, err));
    return convert(to_type, to, tw_value_load(from_type, from), name, err);
}

/* Inlined with a constant `size`, each memcpy is one move. */
static inline void move_row(const copy_axis *row, char *to, const char *from, size_t size)
{
    for (int64_t k = 0; k < row->extent; k++)
        memcpy(to + k * row->to_step, from + k * row->from_step, size);
}

static void copy_row(const copy_axis *row, char *to, const char *from, int size)
{
    if (row->to_step == size && row->from_step == size)
        memcpy(to, from, (size_t)(row->extent * size));
    else if (size == sizeof(float))
        move_row(row, to, from, sizeof(float));
    else if (size == sizeof(double))
        move_row(row, to, from, sizeof(double));
    else
        move_row(row, to, from, (size_t)size);
}

static tw_status convert_row(const copy_nest *nest, char *to, const char *from, tw_error *err)
{
    const copy_axis row = nest->axes[0];
    if (nest->from_type == nest->to_type) {
        copy_row(&row, to, from, tw_types[nest->to_type].size);
    } else if (nest->from_type == TW_F64 && nest->to_type == TW_F32) {
        for (int64_t k = 0; k < row.extent; k++)
            *(float *)(to + k * row.to_step) = (float)*(const double *)(from + k * row.from_step);
    } else if (nest->from_type == TW_F32 && nest->to_type == TW_F64) {
        for (int64_t k = 0; k < row.extent; k++)
            *(double *)(to + k * row.to_step) = *(const float *)(from + k * row.from_step);
    } else {
        for (int64_t k = 0; k < row.extent; k++)
            TW_TRY(convert(nest->to_type, to + k * row.to_step,
                           tw_value_load(nest->from_type, from + k * row.from_step), nest->name,
                           err));
    }
    return TW_OK;
}

static tw_status copy_level(const copy_nest *nest, int level, char *to, const char *from,
                            tw_error *err)
{
    if (level <= 0)
        return convert_row(nest, to, from, err);
    const copy_axis *axis = &nest->axes[level];
    for (int64_t k = 0; k < axis->extent; k++)
        TW_TRY(
            copy_level(nest, level - 1, to + k * axis->to_step, from + k * axis->from_step, err));
    return TW_OK;
}

/* Adds an outer axis, fused with the one inside it where both arrays allow. */
static void add_axis(copy_nest *nest, copy_axis axis)
{
    if (axis.extent == 1 || (axis.to_step == 0 && axis.from_step == 0))
        return;
    copy_axis *inner = nest->rank ? &nest->axes[nest->rank - 1] : NULL;
    if (inner && axis.to_step == inner->extent * inner->to_step &&
        axis.from_step == inner->extent * inner->from_step)
        inner->extent *= axis.extent;
    else
        nest->axes[nest->rank++] = axis;
}

/* Split parts and blocks become axes. Where that cannot be, a dense copy stands between. */
static tw_status copy_opaque(const tw_array *to, const tw_array *from, const char *name,
                             tw_error *err)
{
    tw_array plain_to = *to, plain_from = *from;
    if (to->type == from->type && tw_arrays_flatten(&plain_to, &plain_from))
        return tw_array_copy(&plain_to, &plain_from, name, err);
    tw_array between = tw_array_densely(tw_array_is_opaque(from) ? from : to);
    TW_TRY(tw_array_reserve(&between, name, false, err));
    tw_status status = tw_array_copy(&between, from, name, err);
    if (status == TW_OK)
        status = tw_array_copy(to, &between, name, err);
    free(between.base);
    return status;
}

tw_status tw_array_copy(const tw_array *to, const tw_array *from, const char *name, tw_error *err)
{
    TW_TRY(tw_array_check_conversion(name, from->type, to->type, err));
    if (tw_array_count(to) == 0)
        return TW_OK;
    if (tw_array_is_opaque(to) || tw_array_is_opaque(from))
        return copy_opaque(to, from, name, err);
    copy_nest nest = {.to_type = to->type, .from_type = from->type, .name = name};
    nest.axes[0].extent = 1;
    int order[TW_MAX_RANK];
    tw_array_order_axes(to, order);
    for (int k = 0; k < to->rank; k++) {
        int axis = order[k];
        add_axis(&nest, (copy_axis){to->extents[axis], to->strides[axis] * tw_types[to->type].size,
                                    from->strides[axis] * tw_types[from->type].size});
    }
    return copy_level(&nest, nest.rank - 1, to->data, from->data, err);
}
