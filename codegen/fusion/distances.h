/* Moves a distance between rows into the reduction that alone reads it. Its kernel then uses each
 * box of distances while that is in registers (see codegen/panels.h), and needs no slices. */
#ifndef TW_CODEGEN_FUSION_DISTANCES_H
#define TW_CODEGEN_FUSION_DISTANCES_H

#include "codegen/fusion/fusion.h"
#include "codegen/fusion/survey.h"

/* `survey` is that of fusion->program. Both are replaced if anything moves. */
void tw_distances_inline(tw_arena *arena, tw_survey *survey, const tw_fusion_options *options,
                         tw_fusion *fusion);

#endif
