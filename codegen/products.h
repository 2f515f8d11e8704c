/* Regroups the products that a group sums, so that what a box's points share is multiplied once:
 * m[j] * d[i,j,c] * f[i,j] becomes (m[j] * f[i,j]) * d[i,j,c]. */
#ifndef TW_CODEGEN_PRODUCTS_H
#define TW_CODEGEN_PRODUCTS_H

#include "codegen/tiling.h"

/* `group` is the tiling's, perhaps annotated. Its nodes keep their numbers, and new ones follow. */
const tw_group *tw_products_regroup(tw_arena *arena, const tw_group *group,
                                    const tw_tiling *tiling);

/* If a node is rsqrt(x)^3 of a real, the node x; otherwise TW_NONE. */
int tw_node_cubed_rsqrt(const tw_group *group, const tw_node *node);

#endif
