/* Regular gathers (codegen/indices.h) as vector loads, and reads that share their loads. */
#ifndef TW_CODEGEN_EDGES_H
#define TW_CODEGEN_EDGES_H

#include "codegen/scalars.h"

/* Fills in values[node], and the values of the reads that are loaded with it. It leaves them empty
 * for a strided read that is alone, and for a gather whose lanes lie too far from any pattern. */
void tw_edges_load(tw_scalars *scalars, int node, tw_bundle *values);

/* `yes` where an index condition holds and `no` elsewhere; or an empty bundle, if the kernel would
 * have to compare each lane. */
tw_bundle tw_edges_choose(tw_scalars *scalars, int condition, tw_bundle yes, tw_bundle no);

#endif
