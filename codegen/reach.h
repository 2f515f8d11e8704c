/* Reads of one buffer that lie a few steps apart, as those of a stencil do. A gather counts as its
 * nominal access, if the group is annotated (codegen/indices.h). */
#ifndef TW_CODEGEN_REACH_H
#define TW_CODEGEN_REACH_H

#include "codegen/group.h"

enum { TW_MAX_PATCHES = 64, TW_MAX_REACH = 16 };

typedef struct {
    tw_access first;
    int count;    /* of reads */
    int foremost; /* the access that is the first to meet each element */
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

/* Whether any two reads differ only in their offsets. */
bool tw_group_is_stencil(const tw_group *group);

/* Of the patch that an access is in. */
int tw_access_foremost(const tw_group *group, int access);

/* Raises reach[axis] to that patch's halo, made even. Returns whether it has corners, and a halo
 * along two axes other than the last. */
bool tw_access_add_reach(const tw_group *group, int access, int64_t *reach);

#endif
