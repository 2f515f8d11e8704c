/* Finds the indices that a cluster's loops could run over. */
#ifndef TW_CODEGEN_FUSION_PAIRING_H
#define TW_CODEGEN_FUSION_PAIRING_H

#include "codegen/fusion/tiled.h"

/* Fills in the cluster's axes, and each consumer's aliases. */
void tw_cluster_pair_axes(tw_cluster *cluster);

#endif
