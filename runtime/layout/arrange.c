/* A layout is an order of digits: sites, components, and the parts of a complex number. */
#include "runtime/layout/arrange.h"

#include <string.h>

#include "base/numbers.h"

enum {
    HIGHEST_RANK = TW_MAX_RANK - 2, /* unfolding adds an axis for the parts, and one for a cut */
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

/* Of an axis that is cut, this places the digit within a block. */
static void stack_axes(stacking *s, const int *axes, int count)
{
    for (int k = 0; k < count; k++) {
        int64_t length = s->array->cuts.lengths[axes[k]];
        s->array->strides[axes[k]] = stack(s, length ? length : s->array->extents[axes[k]]);
    }
}

static int count_inside(tw_order order, int sites)
{
    static const int counts[] = {[TW_ORDER_AOS] = 0,
                                 [TW_ORDER_BLOCKS] = 1,
                                 [TW_ORDER_ROWS] = 1,
                                 [TW_ORDER_LANES] = 1,
                                 [TW_ORDER_PLANES] = 2,
                                 [TW_ORDER_SOA] = TW_MAX_RANK,
                                 [TW_ORDER_DECLARED] = TW_MAX_RANK};
    return (int)tw_min(counts[order], sites);
}

/* How many sub-lattices each of the `sites` is cut into; false if the array is not spread. A list
 * of reals needs no spreading, and is more likely a table beside the lattice than a field on it. */
static bool find_shares(const tw_array *array, tw_arrangement a, const int *sites, int count,
                        int64_t *shares)
{
    int64_t extents[TW_MAX_RANK];
    for (int k = 0; k < count; k++)
        extents[k] = array->extents[sites[k]];
    return a.order == TW_ORDER_LANES && (array->rank > 1 || tw_type_is_complex(array->type)) &&
           array->rank + count <= HIGHEST_RANK &&
           tw_sublattices_share(a.block, count, extents, shares);
}

/* An axis that lies wholly in the lanes needs no cut. Returns the number of `sites` that are left
 * for outside the components, and lists them there. */
static int stack_lanes(stacking *s, int *sites, int count, const int64_t *shares)
{
    tw_array *array = s->array;
    int left = 0;
    for (int k = 0; k < count; k++) {
        int axis = sites[k];
        bool is_whole = shares[k] == array->extents[axis];
        array->cuts.spread |= (uint32_t)(shares[k] > 1) << axis;
        if (is_whole) {
            array->strides[axis] = stack(s, shares[k]);
            continue;
        }
        sites[left++] = axis;
        if (shares[k] > 1) {
            array->cuts.lengths[axis] = array->extents[axis] / shares[k];
            array->block_strides[axis] = stack(s, shares[k]);
        }
    }
    return left;
}

void tw_array_arrange(tw_array *array, tw_arrangement a)
{
    if (array->rank == 0 || array->rank > HIGHEST_RANK || tw_array_count(array) == 0)
        return;
    array->arrangement = a;
    uint32_t apart = a.order == TW_ORDER_DECLARED ? 0 : array->components;
    int sites[TW_MAX_RANK] = {0}, components[TW_MAX_RANK];
    int site_count = list_axes(array, ~apart, sites), count = list_axes(array, apart, components);
    int64_t shares[TW_MAX_RANK];
    bool spreads = find_shares(array, a, sites, site_count, shares);
    int inside = spreads ? 0 : count_inside(a.order, site_count);
    int64_t run = spreads ? a.block : 1, row = array->extents[sites[0]];
    for (int k = 0; k < inside; k++)
        run *= array->extents[sites[k]];
    bool splits = a.is_split && tw_type_is_complex(array->type) && run > 1;
    bool has_blocks =
        a.order == TW_ORDER_BLOCKS && (count || splits) && row > a.block && row % a.block == 0;
    tw_type unit = splits ? tw_types[array->type].part : array->type;
    stacking s = {array, a.is_padded, splits, TW_ARRAY_ALIGNMENT / tw_types[unit].size, 1};
    if (spreads)
        site_count = stack_lanes(&s, sites, site_count, shares);
    if (has_blocks)
        array->cuts.lengths[sites[0]] = a.block;
    stack_axes(&s, sites, inside);
    array->imaginary = splits ? stack(&s, 2) : 0;
    stack_axes(&s, components, count);
    if (has_blocks)
        array->block_strides[sites[0]] = stack(&s, row / a.block);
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
    bool same = a->type == b->type && a->rank == b->rank && a->imaginary == b->imaginary;
    for (int axis = 0; same && axis < a->rank; axis++)
        same = a->extents[axis] == b->extents[axis] &&
               a->cuts.lengths[axis] == b->cuts.lengths[axis] &&
               a->block_strides[axis] == b->block_strides[axis] &&
               (a->strides[axis] == b->strides[axis] || a->extents[axis] <= 1);
    return same;
}

tw_array tw_array_unfold(const tw_array *array, const tw_cuts *cuts)
{
    tw_array unfolded = *array;
    unfolded.rank = 0;
    unfolded.cuts = (tw_cuts){0};
    memset(unfolded.block_strides, 0, sizeof unfolded.block_strides);
    for (int axis = 0; axis < array->rank; axis++) {
        int64_t length = cuts->lengths[axis], stride = array->strides[axis];
        if (length) {
            unfolded.extents[unfolded.rank] = array->extents[axis] / length;
            unfolded.strides[unfolded.rank++] =
                array->cuts.lengths[axis] ? array->block_strides[axis] : stride * length;
        }
        unfolded.extents[unfolded.rank] = length ? length : array->extents[axis];
        unfolded.strides[unfolded.rank++] = stride;
    }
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
    tw_cuts cuts = tw_array_has_blocks(a) ? a->cuts : b->cuts;
    if (tw_array_has_blocks(b) && memcmp(cuts.lengths, b->cuts.lengths, sizeof cuts.lengths) != 0)
        return false;
    *a = tw_array_unfold(a, &cuts);
    *b = tw_array_unfold(b, &cuts);
    if (a->imaginary || b->imaginary) {
        *a = tw_array_as_reals(a);
        *b = tw_array_as_reals(b);
    }
    return true;
}
