/* Brings the counts that one formula needs into that formula, so that one kernel makes them all. */
#ifndef TW_CODEGEN_FUSION_COUNTS_H
#define TW_CODEGEN_FUSION_COUNTS_H

#include "codegen/fusion/fusion.h"
#include "codegen/fusion/survey.h"

/* A count is a long sum of integers whose term is no product, such as one of `popcount`. `survey`
 * is that of fusion->program, which is replaced if any are joined. */
void tw_counts_gather(tw_arena *arena, tw_survey *survey, const tw_fusion_options *options,
                      tw_fusion *fusion);

#endif
