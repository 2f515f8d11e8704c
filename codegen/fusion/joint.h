/* Makes reductions that share a pair formula one pass. Their terms are stacked along a short axis,
 *
 *     joint[k,i] = sum[j where mask]([first term, second term, ...][k])
 *
 * and their statements read the totals from there. */
#ifndef TW_CODEGEN_FUSION_JOINT_H
#define TW_CODEGEN_FUSION_JOINT_H

#include "codegen/fusion/fusion.h"
#include "codegen/fusion/survey.h"

/* If any are joined, replaces the program of `fusion` and its survey. */
void tw_reductions_join(tw_arena *arena, tw_survey *survey, tw_fusion *fusion);

#endif
