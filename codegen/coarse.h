/* Reads that step over a few elements along their rows, as a restriction to a coarser grid does.
 * Several of them are then each the first to meet a part of their tensor. */
#ifndef TW_CODEGEN_COARSE_H
#define TW_CODEGEN_COARSE_H

#include "codegen/group.h"

bool tw_access_is_coarse(const tw_group *group, int access);

/* Whether read `other` is like `access`, and no other such read meets its elements a step before
 * it does. If `ends_row`, it must also be the last of those in its row. */
bool tw_coarse_leads(const tw_group *group, int access, int other, bool ends_row);

/* The elements that the reads like `access` bring in for each point: 1 unless it is coarse. */
int tw_coarse_share(const tw_group *group, int access);

#endif
