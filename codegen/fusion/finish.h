/* The last step of fusion. */
#ifndef TW_CODEGEN_FUSION_FINISH_H
#define TW_CODEGEN_FUSION_FINISH_H

#include "codegen/fusion/survey.h"

/* Makes a program of `body`. Temporaries take their new formulas, and those
 * that nothing reads any longer are dropped. */
const tw_program *tw_fusion_finish(tw_maker *maker, const tw_survey *survey, tw_block body);

/* The program, with each assignment of `tensor` made a temporary, which the reads after it read.
 * The assignments must cover it, and have plain indices for subscripts. */
const tw_program *tw_fusion_dissolve(tw_maker *maker, const tw_survey *survey,
                                     const tw_tensor *tensor);

#endif
