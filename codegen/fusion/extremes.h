/* Lets a `min` or `max` share the pass of an `argmin` or `argmax` over the same terms. */
#ifndef TW_CODEGEN_FUSION_EXTREMES_H
#define TW_CODEGEN_FUSION_EXTREMES_H

#include "codegen/fusion/fusion.h"
#include "codegen/fusion/survey.h"

/* `survey` follows the fusion's program. */
void tw_extremes_join(tw_arena *arena, tw_survey *survey, tw_fusion *fusion);

#endif
