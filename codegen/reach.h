/* The reads of one field that differ only in their offsets. Nominal ones count too. */
#ifndef TW_CODEGEN_REACH_H
#define TW_CODEGEN_REACH_H

#include "codegen/group.h"

/* Whether it has any such reads. */
bool tw_group_is_stencil(const tw_group *group);

/* Of those like `access`, the first to meet each element. */
int tw_access_foremost(const tw_group *group, int access);

/* Raises reach[axis] to how far apart those from `access` on seem to lie. Returns whether one is
 * shifted along two axes other than the last. */
bool tw_access_add_reach(const tw_group *group, int access, int64_t *reach);

#endif
