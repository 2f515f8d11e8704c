/* A layout is an order of digits: sites, components, and the parts of a complex number. */
#include "runtime/layout/arrange.h"

#include <string.h>

#include "base/numbers.h"

enum {
    HIGHEST_RANK = TW_MAX_RANK - 2, /* unfolding adds two axes */
    PADDED_ROW_LINES = 4,           /* a shorter row would waste too much */
    ALIASING_BYTES = 2048           /* multiples of it share two sets of a first-level cache */
};

typedef struct {
    tw_array *array;
    bool is_padded, is_split;
    int64_t line; /* in the unit of the strides */
    int64_t next; /* the stride of the next digit */
} stacking;

static int list_axes(const tw_array *array, uint32_t set, int axes[TW_MAX_RANK])
{
    int count = 0;
    for (int step = 0; step < array->rank; step++) {
        int axis = array->column_major ? step : array->rank - 1 - step;
        if (set >> axis & 1)
            axes[count++] = axis;
    }
    return count;
}

int tw_array_sites(const tw_array *array, int axes[TW_MAX_RANK])
{
    return list_axes(array, ~array->components, axes);
}

/* Returns the stride of a digit that lies outside all those so far. */
static int64_t stack(stacking *s, int64_t extent)
{
    /* Split fields have many loads a site, and each that straddles two lines costs two. */
    bool is_near = s->is_split && 4 * tw_round_up(s->next, s->line) <= 5 * s->next;
    if (s->is_padded && extent > 1 && (is_near || s->next >= PADDED_ROW_LINES * s->line)) {
        s->next = tw_round_up(s->next, s->line);
        s->next += s->next / s->line * TW_ARRAY_ALIGNMENT % ALIASING_BYTES ? 0 : s->line;
    }
    int64_t stride = s->next;
    s->next *= extent;
    return stride;
}

static void stack_axes(stacking *s, const int *axes, int count)
{
    for (int k = 0; k < count; k++)
        s->array->strides[axes[k]] = stack(s, s->array->extents[axes[k]]);
}

static int count_inside(tw_order order, int sites)
{
    static const int counts[] = {
        [TW_ORDER_AOS] = 0,    [TW_ORDER_BLOCKS] = 1,        [TW_ORDER_ROWS] = 1,
        [TW_ORDER_PLANES] = 2, [TW_ORDER_SOA] = TW_MAX_RANK, [TW_ORDER_DECLARED] = TW_MAX_RANK};
    return (int)tw_min(counts[order], sites);
}

void tw_array_arrange(tw_array *array, tw_arrangement a)
{
    if (array->rank == 0 || array->rank > HIGHEST_RANK || tw_array_count(array) == 0)
        return;
    array->arrangement = a;
    uint32_t apart = a.order == TW_ORDER_DECLARED ? 0 : array->components;
    int sites[TW_MAX_RANK] = {0}, components[TW_MAX_RANK];
    int site_count = list_axes(array, ~apart, sites), count = list_axes(array, apart, components);
    int inside = count_inside(a.order, site_count);
    int64_t run = 1, row = array->extents[sites[0]];
    for (int k = 0; k < inside; k++)
        run *= array->extents[sites[k]];
    bool splits = a.is_split && tw_type_is_complex(array->type) && run > 1;
    bool has_blocks = a.block && (count || splits) && row > a.block && row % a.block == 0;
    tw_type unit = splits ? tw_types[array->type].part : array->type;
    stacking s = {array, a.is_padded, splits, TW_ARRAY_ALIGNMENT / tw_types[unit].size, 1};
    if (has_blocks)
        array->strides[sites[0]] = stack(&s, a.block);
    else
        stack_axes(&s, sites, inside);
    array->imaginary = splits ? stack(&s, 2) : 0;
    stack_axes(&s, components, count);
    if (has_blocks)
        array->blocks = (tw_blocks){sites[0], a.block, stack(&s, row / a.block)};
    stack_axes(&s, sites + inside, site_count - inside);
}

tw_array tw_array_densely(const tw_array *array)
{
    tw_array dense = {.type = array->type,
                      .rank = array->rank,
                      .column_major = array->column_major,
                      .components = array->components};
    tw_array_describe(&dense, "", array->extents, NULL, NULL); /* as `array` was */
    return dense;
}

bool tw_arrays_match(const tw_array *a, const tw_array *b)
{
    bool same = a->type == b->type && a->rank == b->rank && a->imaginary == b->imaginary &&
                a->blocks.axis == b->blocks.axis && a->blocks.length == b->blocks.length &&
                a->blocks.stride == b->blocks.stride;
    for (int axis = 0; same && axis < a->rank; axis++)
        same = a->extents[axis] == b->extents[axis] &&
               (a->strides[axis] == b->strides[axis] || a->extents[axis] <= 1);
    return same;
}

tw_array tw_array_unfold(const tw_array *array, int axis, int64_t length)
{
    tw_array unfolded = *array;
    size_t bytes = sizeof(int64_t) * (size_t)(array->rank - axis);
    memcpy(&unfolded.extents[axis + 1], &array->extents[axis], bytes);
    memcpy(&unfolded.strides[axis + 1], &array->strides[axis], bytes);
    unfolded.rank++;
    unfolded.blocks = (tw_blocks){0};
    unfolded.extents[axis] /= length;
    unfolded.extents[axis + 1] = length;
    unfolded.strides[axis] =
        array->blocks.length ? array->blocks.stride : array->strides[axis] * length;
    return unfolded;
}

tw_array tw_array_as_reals(const tw_array *array)
{
    tw_array reals = *array;
    for (int axis = 0; !array->imaginary && axis < array->rank; axis++)
        reals.strides[axis] *= 2;
    reals.type = tw_types[array->type].part;
    reals.imaginary = 0;
    reals.extents[reals.rank] = 2;
    reals.strides[reals.rank++] = array->imaginary ? array->imaginary : 1;
    return reals;
}

bool tw_arrays_flatten(tw_array *a, tw_array *b)
{
    tw_blocks blocks = a->blocks.length ? a->blocks : b->blocks;
    if (b->blocks.length && (b->blocks.length != blocks.length || b->blocks.axis != blocks.axis))
        return false;
    if (blocks.length) {
        *a = tw_array_unfold(a, blocks.axis, blocks.length);
        *b = tw_array_unfold(b, blocks.axis, blocks.length);
    }
    if (a->imaginary || b->imaginary) {
        *a = tw_array_as_reals(a);
        *b = tw_array_as_reals(b);
    }
    return true;
}
