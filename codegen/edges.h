/* Regular gathers (codegen/indices.h) as vector loads, and the bodies that a row's ends need. */
#ifndef TW_CODEGEN_EDGES_H
#define TW_CODEGEN_EDGES_H

#include "codegen/scalars.h"

/* Fills in values[node], and the values of the nodes that read the same records. It leaves them
 * empty if a gather's lanes lie too far from any pattern, or a plain read has no such others. */
void tw_edges_load(tw_scalars *scalars, int node, tw_bundle *values);

/* `yes` where an index condition holds and `no` elsewhere; or an empty bundle, if the kernel would
 * have to compare each lane. */
tw_bundle tw_edges_choose(tw_scalars *scalars, int condition, tw_bundle yes, tw_bundle no);

typedef void tw_case_body(void *context, const tw_frame *frame);

/* Branches on where an arranged box lies, so that in each branch every lane of the gathers under
 * `root` is known to cross an edge or not to, and calls `body` for each. */
void tw_edges_each_case(const tw_formulas *formulas, const tw_frame *frame, int root,
                        tw_case_body *body, void *context);

#endif
