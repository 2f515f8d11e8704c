/* Offsets are all that a group keeps of its shifts, so these are estimates, which affect only
 * speed. */
#include "codegen/reach.h"

#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"

static bool are_alike(const tw_access *a, const tw_access *b)
{
    return a->buffer == b->buffer && memcmp(a->strides, b->strides, sizeof a->strides) == 0;
}

bool tw_group_is_stencil(const tw_group *group)
{
    for (int a = 2; a < group->access_count; a++)
        if (tw_access_is_shifted(group, a))
            return true;
    return false;
}

int tw_access_foremost(const tw_group *g, int access)
{
    for (int a = 1; access && a < g->access_count; a++)
        if (g->accesses[a].offset > g->accesses[access].offset &&
            are_alike(&g->accesses[a], &g->accesses[access]))
            access = a;
    return access;
}

/* Each distance from the middle is read as steps along the axes, slowest first. */
bool tw_access_add_reach(const tw_group *g, int access, int64_t *reach)
{
    const tw_access *own = &g->accesses[access], *end = g->accesses + g->access_count;
    int64_t least = own->offset, most = g->accesses[tw_access_foremost(g, access)].offset;
    for (const tw_access *other = own; other < end; other++)
        least = are_alike(other, own) ? tw_min(least, other->offset) : least;
    int64_t middle = most; /* of a read, since a point between two rows is no step from either */
    for (const tw_access *other = own; other < end; other++)
        if (are_alike(other, own) &&
            llabs(2 * other->offset - least - most) < llabs(2 * middle - least - most))
            middle = other->offset;
    bool is_dense = false;
    for (const tw_access *other = own; other < end; other++) {
        int64_t rest = other->offset - middle, turns = 0;
        TW_EACH_AXIS (axis, are_alike(other, own) ? tw_access_axes(g, own) : 0) {
            int64_t stride = llabs(own->strides[axis]);
            int64_t steps = tw_divide_down(rest + stride / 2, stride);
            rest -= steps * stride;
            turns += steps && (int)axis != g->axis_count - 1;
            if (2 * llabs(steps) < g->extents[axis]) /* or it is another part of the tensor */
                reach[axis] = tw_max(reach[axis], 2 * llabs(steps));
        }
        is_dense |= turns > 1;
    }
    return is_dense;
}
