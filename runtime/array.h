/* Strided memory of one element type: the library's own arrays, and descriptions of the caller's.
 */
#ifndef TW_RUNTIME_ARRAY_H
#define TW_RUNTIME_ARRAY_H

#include "base/error.h"
#include "codegen/unfold.h"
#include "runtime/gpu/residence.h"
#include "tuner/arrangement.h"

enum { TW_ARRAY_ALIGNMENT = 64, TW_LARGE_ARRAY_BYTES = 4 << 20 /* which gets huge pages */ };

struct tw_array {
    void *data;              /* element [0, 0, ...] */
    void *base;              /* what to free; NULL if the memory is the caller's */
    tw_residence *residence; /* of a library array, whose `data` is out of date until fetched */
    tw_type type;
    int rank;
    bool column_major; /* what NULL strides mean */
    int64_t extents[TW_MAX_RANK];
    int64_t strides[TW_MAX_RANK];

    /* The rest is zero for the caller's memory; see runtime/layout/arrange.h. */
    uint32_t components;        /* a bit for each axis that is not one of sites */
    tw_arrangement arrangement; /* which gave the strides */
    int64_t imaginary;          /* as in tw_buffer: unless 0, the strides count reals */

    /* Position p along a cut axis lies at p / length * block_strides + p % length * strides. */
    tw_cuts cuts;
    int64_t block_strides[TW_MAX_RANK];
};

static inline bool tw_array_is_arranged(const tw_array *array)
{
    return !tw_arrangement_is_dense(array->arrangement);
}

static inline bool tw_array_has_blocks(const tw_array *array)
{
    for (int axis = 0; axis < array->rank; axis++)
        if (array->cuts.lengths[axis])
            return true;
    return false;
}

/* Whether strides in elements do not say where everything is. */
static inline bool tw_array_is_opaque(const tw_array *array)
{
    return array->imaginary || tw_array_has_blocks(array);
}

/* It must have no blocks. */
tw_view tw_array_view(const tw_array *array);

/* Room for one element of any type. */
typedef struct {
    _Alignas(16) char bytes[16];
} tw_cell;

/* The bytes that an array can touch, relative to its data: low <= offset < high. */
typedef struct {
    int64_t low, high;
} tw_span;

/* Completes an array whose type, rank and order are set. NULL `strides` mean dense. Refuses what
 * cannot be addressed, so that arithmetic on the result cannot overflow. `name` labels errors. */
tw_status tw_array_describe(tw_array *array, const char *name, const int64_t *extents,
                            const int64_t *strides, tw_error *err);

int64_t tw_array_count(const tw_array *array);
tw_span tw_array_span(const tw_array *array);

/* Lists the axes from the smallest stride to the largest, whatever their signs. */
void tw_array_order_axes(const tw_array *array, int axes[TW_MAX_RANK]);

/* Gives a described array memory of its own, which free(array->base) releases. */
tw_status tw_array_reserve(tw_array *array, const char *name, bool zeroed, tw_error *err);

/* A new array of zeros with the type, extents and strides of `like`, which must be dense or
 * arranged. */
tw_status tw_array_create(const tw_array *like, const char *name, tw_array **array, tw_error *err);

/* As tw_array_randomize, but in the order of memory, so the values depend on the layout. */
void tw_array_scramble(tw_array *array, uint64_t seed);

/* Refuses a type that is unknown, or whose values would lose their kind as `to`. */
tw_status tw_array_check_conversion(const char *name, tw_type from, tw_type to, tw_error *err);

/* Copies between arrays of equal extents that do not overlap. Refuses to lose a kind or, between
 * integers, a value; `to` is then partly written. */
tw_status tw_array_copy(const tw_array *to, const tw_array *from, const char *name, tw_error *err);

/* The same for one element. */
tw_status tw_array_copy_element(tw_type to_type, void *to, tw_type from_type, const void *from,
                                const char *name, tw_error *err);

#endif
