/* Describes and allocates arrays. */
#include "runtime/array.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "base/numbers.h"
#include "runtime/layout/arrange.h"
#include "runtime/layout/permutation.h"

enum { HUGE_PAGE_BYTES = 2 << 20, SKEWS = 61, SKEW_BYTES = 33 * TW_ARRAY_ALIGNMENT };

/* Leaves room to add a few sizes without overflow. */
#define MAX_BYTES 0x1p59

static bool is_type(tw_type type)
{
    return (unsigned)type < TW_TYPE_COUNT;
}

const char *tw_type_name(tw_type type)
{
    return is_type(type) ? tw_types[type].name : NULL;
}

size_t tw_type_size(tw_type type)
{
    return is_type(type) ? (size_t)tw_types[type].size : 0;
}

static tw_status check_shape(const tw_array *array, const char *name, const int64_t *extents,
                             const int64_t *strides, tw_error *err)
{
    if (!is_type(array->type))
        return tw_error_set(err, TW_ERR_ARGUMENT, "%s: %d is not a type", name, (int)array->type);
    if (array->rank < 0 || array->rank > TW_MAX_RANK)
        return tw_error_set(err, TW_ERR_ARGUMENT, "%s has %d axes; the limit is %d", name,
                            array->rank, TW_MAX_RANK);
    if (array->rank > 0 && !extents)
        return tw_error_set(err, TW_ERR_ARGUMENT, "%s has axes, but its extents are NULL", name);
    double count = 1;
    double reach = 1;
    for (int axis = 0; axis < array->rank; axis++) {
        if (extents[axis] < 0)
            return tw_error_set(err, TW_ERR_ARGUMENT, "%s has the negative extent %" PRId64, name,
                                extents[axis]);
        count *= (double)tw_max(extents[axis], 1);
        if (strides && extents[axis] > 1)
            reach += (double)(extents[axis] - 1) * __builtin_fabs((double)strides[axis]);
    }
    if (__builtin_fmax(count, reach) * tw_types[array->type].size > MAX_BYTES)
        return tw_error_set(err, TW_ERR_ARGUMENT, "%s is too large to address", name);
    return TW_OK;
}

tw_status tw_array_describe(tw_array *array, const char *name, const int64_t *extents,
                            const int64_t *strides, tw_error *err)
{
    TW_TRY(check_shape(array, name, extents, strides, err));
    int64_t dense = 1;
    for (int step = 0; step < array->rank; step++) {
        int axis = array->column_major ? step : array->rank - 1 - step;
        array->extents[axis] = extents[axis];
        /* An axis of one element may come with any stride at all. */
        array->strides[axis] = strides && extents[axis] > 1 ? strides[axis] : dense;
        dense *= tw_max(extents[axis], 1);
    }
    return TW_OK;
}

int64_t tw_array_count(const tw_array *array)
{
    int64_t count = 1;
    for (int axis = 0; axis < array->rank; axis++)
        count *= array->extents[axis];
    return count;
}

tw_span tw_array_span(const tw_array *array)
{
    if (tw_array_is_opaque(array)) {
        tw_array plain = *array, twin = *array;
        tw_arrays_flatten(&plain, &twin);
        return tw_array_span(&plain);
    }
    int64_t size = tw_types[array->type].size;
    tw_span span = {0, size};
    for (int axis = 0; axis < array->rank; axis++) {
        if (array->extents[axis] == 0)
            return (tw_span){0, 0};
        int64_t reach = (array->extents[axis] - 1) * array->strides[axis] * size;
        *(reach < 0 ? &span.low : &span.high) += reach;
    }
    return span;
}

tw_view tw_array_view(const tw_array *array)
{
    tw_view view = {.data = array->data, .imaginary = array->imaginary};
    memcpy(view.strides, array->strides, sizeof view.strides);
    return view;
}

void tw_array_order_axes(const tw_array *array, int axes[TW_MAX_RANK])
{
    for (int axis = 0; axis < array->rank; axis++) {
        int place = axis;
        for (; place > 0 && llabs(array->strides[axes[place - 1]]) >= llabs(array->strides[axis]);
             place--)
            axes[place] = axes[place - 1];
        axes[place] = axis;
    }
}

/* Arrays that all start on a huge page would put one site's values in one set of each cache. */
static size_t find_skew(const tw_array *array, const char *name, size_t bytes)
{
    size_t hash = 0;
    for (const char *at = name; *at; at++)
        hash = hash * 31 + (unsigned char)*at;
    return tw_array_is_arranged(array) && bytes >= TW_LARGE_ARRAY_BYTES ? hash % SKEWS * SKEW_BYTES
                                                                        : 0;
}

tw_status tw_array_reserve(tw_array *array, const char *name, bool zeroed, tw_error *err)
{
    tw_span span = tw_array_span(array);
    size_t bytes = (size_t)(span.high - span.low), skew = find_skew(array, name, bytes);
    size_t alignment = bytes >= TW_LARGE_ARRAY_BYTES ? HUGE_PAGE_BYTES : TW_ARRAY_ALIGNMENT;

    /* Aligned by hand, because only calloc knows which pages are zero already. */
    char *base = zeroed ? calloc(bytes + skew + alignment, 1) : malloc(bytes + skew + alignment);
    if (!base)
        return tw_error_set(err, TW_ERR_MEMORY, "out of memory: %s needs %zu bytes", name, bytes);
    char *start = base + (-(uintptr_t)base & (alignment - 1));
    if (bytes >= TW_LARGE_ARRAY_BYTES)
        madvise(start, bytes + skew, MADV_HUGEPAGE);
    array->base = base;
    array->data = start + skew - span.low;
    return TW_OK;
}

tw_status tw_array_create(const tw_array *like, const char *name, tw_array **array, tw_error *err)
{
    *array = NULL;
    struct {
        tw_array array;
        tw_residence residence;
    } *made = malloc(sizeof *made);
    if (!made)
        return tw_error_set(err, TW_ERR_MEMORY, "out of memory");
    made->array = *like;
    tw_status status = tw_array_reserve(&made->array, name, true, err);
    if (status != TW_OK) {
        free(made);
        return status;
    }
    made->array.residence = &made->residence;
    tw_residence_start(&made->residence, made->array.data, (size_t)tw_array_span(like).high);
    *array = &made->array;
    return TW_OK;
}

void tw_array_destroy(tw_array *array)
{
    if (!array)
        return;
    tw_residence_end(array->residence);
    free(array->base);
    free(array);
}

tw_type tw_array_type(const tw_array *array)
{
    return array->type;
}

int tw_array_rank(const tw_array *array)
{
    return array->rank;
}

const int64_t *tw_array_extents(const tw_array *array)
{
    return array->extents;
}

const char *tw_array_layout(const tw_array *array, char name[TW_LAYOUT_BYTES])
{
    return memcpy(name, tw_arrangement_print(array->arrangement).text, TW_LAYOUT_BYTES);
}

/* Completes `memory`, whose type and data are set, with the extents of `array`. */
static tw_status describe_like(tw_array *memory, const tw_array *array, const int64_t *strides,
                               tw_error *err)
{
    if (!memory->data && tw_array_count(array) > 0)
        return tw_error_set(err, TW_ERR_ARGUMENT, "the data to copy is NULL");
    memory->rank = array->rank;
    memory->column_major = array->column_major;
    return tw_array_describe(memory, "the data", array->extents, strides, err);
}

tw_status tw_array_write(tw_array *array, tw_type type, const int64_t *strides, const void *data,
                         tw_error *err)
{
    tw_array memory = {.data = (void *)data, .type = type};
    TW_TRY(describe_like(&memory, array, strides, err));
    TW_TRY(tw_array_check_conversion("the data", type, array->type, err));
    /* An integer that does not fit would leave the rest as it was. */
    bool may_stop = type != array->type && tw_type_is_integer(array->type);
    TW_TRY(tw_residence_fetch(array->residence, may_stop ? TW_UPDATES : TW_WRITES, err));
    return tw_array_transfer(array, &memory, "the data", err);
}

tw_status tw_array_read(const tw_array *array, tw_type type, const int64_t *strides, void *data,
                        tw_error *err)
{
    tw_array memory = {.data = data, .type = type};
    TW_TRY(describe_like(&memory, array, strides, err));
    TW_TRY(tw_residence_fetch(array->residence, TW_READS, err));
    return tw_array_transfer(&memory, array, "the array", err);
}

void tw_array_scramble(tw_array *array, uint64_t seed)
{
    tw_residence_fetch(array->residence, TW_WRITES,
                       NULL); /* which moves nothing, and cannot fail */
    const tw_type_info *info = &tw_types[array->type];
    int64_t parts = tw_array_span(array).high / tw_types[info->part].size;
    for (int64_t k = 0; k < parts; k++) {
        uint64_t bits = tw_random_next(&seed);
        if (info->part == TW_F32)
            ((float *)array->data)[k] = (float)(bits >> 40) * 0x1p-23F - 1;
        else if (info->part == TW_F64)
            ((double *)array->data)[k] = (double)(bits >> 11) * 0x1p-52 - 1;
        else
            tw_value_store((tw_value){.type = array->type, .integer = (int64_t)(bits & 1)},
                           (char *)array->data + k * info->size);
    }
}

/* The values do not depend on the layout, unless there is no memory for a dense copy. */
void tw_array_randomize(tw_array *array, uint64_t seed)
{
    tw_array like = tw_array_densely(array), *dense = NULL;
    if (tw_array_is_arranged(array))
        tw_array_create(&like, "", &dense, NULL);
    tw_array_scramble(dense ? dense : array, seed);
    if (dense)
        tw_array_write(array, dense->type, NULL, dense->data, NULL);
    tw_array_destroy(dense);
}
