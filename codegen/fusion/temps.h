/* Lets a declared tensor be inlined or tiled, where a temporary would mean the same. */
#ifndef TW_CODEGEN_FUSION_TEMPS_H
#define TW_CODEGEN_FUSION_TEMPS_H

#include "codegen/fusion/fusion.h"
#include "codegen/fusion/survey.h"

/* Turns into temporaries the `temp` tensors of more than `least_bytes`, and the tensors that pass a
 * result between readers of a temporary that large. `survey` follows the fusion's program. */
void tw_temps_dissolve(tw_arena *arena, tw_survey *survey, double least_bytes, tw_fusion *fusion);

#endif
