/* Cuts a large `emit` into blocks of its first index, so that its marks stay in the cache. */
#ifndef TW_CODEGEN_FUSION_EMITS_H
#define TW_CODEGEN_FUSION_EMITS_H

#include "codegen/fusion/fusion.h"

void tw_emits_cut(tw_arena *arena, const tw_fusion_options *options, tw_fusion *fusion);

#endif
