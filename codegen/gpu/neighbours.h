/* Reads of one buffer that lie a few steps apart, as those of a stencil do. A gather counts as its
 * nominal access, if the group is annotated (codegen/indices.h). */
#ifndef TW_CODEGEN_GPU_NEIGHBOURS_H
#define TW_CODEGEN_GPU_NEIGHBOURS_H

#include "codegen/group.h"

enum { TW_MAX_PATCHES = 64, TW_MAX_REACH = 16 };

typedef struct {
    tw_access first;
    int count; /* of reads */
    bool has_corners;
    int8_t below[TW_MAX_AXES], above[TW_MAX_AXES]; /* how far they reach from the first */
} tw_patch;

typedef struct {
    int patch; /* TW_NONE for a node that is in none */
    bool is_first;
    int64_t offset;
    tw_axes follows; /* along which the read one step back is in the patch too */
} tw_neighbour;

typedef struct {
    int count;
    tw_patch patches[TW_MAX_PATCHES];
} tw_patches;

/* NULL for a node that reads nothing, or follows no strides. */
const tw_access *tw_node_access(const tw_group *group, const tw_node *node);

/* `neighbours` has an entry for each node up to the result. */
void tw_patches_find(const tw_group *group, tw_patches *patches, tw_neighbour *neighbours);

static inline int tw_patch_halo(const tw_patch *patch, int axis)
{
    return patch->below[axis] + patch->above[axis];
}

/* The parallel axes along which some patch has a halo. */
tw_axes tw_group_halo_axes(const tw_group *group);

#endif
