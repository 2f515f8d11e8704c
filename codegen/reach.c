/* Sorts a group's reads into patches. Offsets are all that a group keeps of its shifts, so these
 * are estimates, which affect only speed. */
#include "codegen/reach.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "codegen/graph.h"
#include "codegen/indices.h"

const tw_access *tw_node_access(const tw_group *g, const tw_node *node)
{
    if (node->kind == TW_NODE_READ)
        return &g->accesses[node->which];
    return tw_node_nominal(node) ? &g->accesses[tw_node_nominal(node)] : NULL;
}

static tw_patch start_patch(const tw_group *g, const tw_access *access)
{
    return (tw_patch){*access, .count = 1, .foremost = (int)(access - g->accesses)};
}

static bool join_patch(const tw_group *g, const tw_access *access, tw_patch *patch)
{
    const tw_access *first = &patch->first;
    if (first->buffer != access->buffer ||
        memcmp(first->strides, access->strides, sizeof(int64_t) * (size_t)g->axis_count) != 0)
        return false;
    int sorted[TW_MAX_AXES];
    int count = tw_axes_by_stride(first->strides, tw_access_axes(g, first), sorted);
    int64_t rest = access->offset - first->offset, steps[TW_MAX_AXES];
    for (int k = count - 1; k >= 0; k--) {
        int64_t stride = first->strides[sorted[k]];
        steps[k] = llround((double)rest / (double)stride);
        rest -= steps[k] * stride;
        if (llabs(steps[k]) > tw_min(TW_MAX_REACH, g->extents[sorted[k]] - 1))
            return false;
    }
    for (int k = 0; k < count && !rest; k++) {
        patch->below[sorted[k]] = (int8_t)tw_max(patch->below[sorted[k]], -steps[k]);
        patch->above[sorted[k]] = (int8_t)tw_max(patch->above[sorted[k]], steps[k]);
    }
    if (access->offset > g->accesses[patch->foremost].offset)
        patch->foremost = (int)(access - g->accesses);
    patch->count++;
    return true;
}

static tw_neighbour place_read(const tw_group *g, const tw_access *access, tw_patches *all)
{
    int p = 0;
    while (p < all->count && !join_patch(g, access, &all->patches[p]))
        p++;
    bool is_first = p == all->count && p < TW_MAX_PATCHES;
    if (is_first)
        all->patches[all->count++] = start_patch(g, access);
    return (tw_neighbour){p < all->count ? p : TW_NONE, is_first, access->offset, 0};
}

/* Slots hold a node plus one. */
static int *find_slot(int *table, int size, const tw_neighbour *all, int patch, int64_t offset)
{
    uint64_t at = ((uint64_t)offset * TW_MAX_PATCHES + (uint64_t)patch) * 0x9e3779b97f4a7c15U >> 32;
    for (;; at++) {
        int *slot = &table[at % (uint64_t)size];
        if (!*slot || (all[*slot - 1].patch == patch && all[*slot - 1].offset == offset))
            return slot;
    }
}

static void find_followers(const tw_group *g, const tw_patches *patches, tw_neighbour *all)
{
    int size = 2 * g->result + 2, table[size];
    memset(table, 0, sizeof table);
    for (int n = 0; n <= g->result; n++)
        if (all[n].patch != TW_NONE)
            *find_slot(table, size, all, all[n].patch, all[n].offset) = n + 1;
    for (tw_neighbour *own = all; own <= all + g->result; own++) {
        if (own->patch == TW_NONE || patches->patches[own->patch].count == 1)
            continue;
        const tw_access *first = &patches->patches[own->patch].first;
        TW_EACH_AXIS (axis, tw_access_axes(g, first))
            if (*find_slot(table, size, all, own->patch, own->offset - first->strides[axis]))
                own->follows |= TW_AXIS(axis);
    }
}

void tw_patches_find(const tw_group *g, tw_patches *patches, tw_neighbour *neighbours)
{
    patches->count = 0;
    for (int n = 0; n <= g->result; n++) {
        const tw_access *access = tw_node_access(g, &g->nodes[n]);
        neighbours[n] = access ? place_read(g, access, patches) : (tw_neighbour){.patch = TW_NONE};
    }
    for (tw_patch *patch = patches->patches; patch < patches->patches + patches->count; patch++) {
        int arms = 1;
        for (int axis = 0; axis < g->axis_count; axis++)
            arms += tw_patch_halo(patch, axis);
        patch->has_corners = patch->count > arms;
    }
    find_followers(g, patches, neighbours);
}

tw_axes tw_group_halo_axes(const tw_group *g)
{
    tw_patches all;
    tw_neighbour neighbours[g->result + 1];
    tw_patches_find(g, &all, neighbours);
    tw_axes axes = 0;
    for (int p = 0; p < all.count; p++)
        TW_EACH_AXIS (axis, g->parallel)
            axes |= tw_patch_halo(&all.patches[p], (int)axis) ? TW_AXIS(axis) : 0;
    return axes;
}

bool tw_group_is_stencil(const tw_group *group)
{
    for (int a = 2; a < group->access_count; a++)
        if (tw_access_is_shifted(group, a))
            return true;
    return false;
}

static tw_patch find_patch(const tw_group *g, int access)
{
    tw_patches all;
    tw_neighbour neighbours[g->result + 1];
    tw_patches_find(g, &all, neighbours);
    for (int n = 0; n <= g->result; n++)
        if (neighbours[n].patch != TW_NONE && tw_node_read(&g->nodes[n]) == access)
            return all.patches[neighbours[n].patch];
    return start_patch(g, &g->accesses[access]);
}

int tw_access_foremost(const tw_group *g, int access)
{
    return access ? find_patch(g, access).foremost : 0;
}

bool tw_access_add_reach(const tw_group *g, int access, int64_t *reach)
{
    tw_patch patch = find_patch(g, access);
    int turns = 0;
    for (int axis = 0; axis < g->axis_count; axis++) {
        reach[axis] = tw_max(reach[axis], tw_round_up(tw_patch_halo(&patch, axis), 2));
        turns += tw_patch_halo(&patch, axis) && axis != g->axis_count - 1;
    }
    return patch.has_corners && turns > 1;
}
