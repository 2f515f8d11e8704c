/* Works on offsets alone, so these are estimates, which affect only speed. */
#include "codegen/coarse.h"

enum { LONGEST_STEP = 4 };

bool tw_access_is_coarse(const tw_group *g, int access)
{
    int64_t step = access && g->axis_count ? g->accesses[access].strides[g->axis_count - 1] : 0;
    return 1 < step && step <= LONGEST_STEP && g->term == TW_NONE;
}

static bool is_read_at(const tw_group *g, const tw_access *like, int64_t offset)
{
    for (const tw_access *a = g->accesses + 1; a < g->accesses + g->access_count; a++)
        if (a->offset == offset && tw_accesses_are_alike(a, like))
            return true;
    return false;
}

bool tw_coarse_leads(const tw_group *g, int access, int other, bool ends_row)
{
    const tw_access *own = &g->accesses[other];
    bool leads = tw_accesses_are_alike(own, &g->accesses[access]) &&
                 !(ends_row && is_read_at(g, own, own->offset + 1));
    TW_EACH_AXIS (axis, tw_access_axes(g, own))
        leads = leads && !is_read_at(g, own, own->offset + own->strides[axis]);
    return leads;
}

int tw_coarse_share(const tw_group *g, int access)
{
    if (!tw_access_is_coarse(g, access))
        return 1;
    int count = 0;
    for (int other = 1; other < g->access_count; other++)
        count += tw_coarse_leads(g, access, other, false);
    return count ? count : 1;
}
