/* The model's view of a core: how many cycles the boxes of each nest take, with data at hand. */
#ifndef TW_TUNER_INSTRUCTIONS_H
#define TW_TUNER_INSTRUCTIONS_H

#include "tuner/model.h"

typedef struct {
    double cycles, statements;
} tw_effort;

/* The whole of the main nest. */
tw_effort tw_effort_of_boxes(const tw_tiling *tiling, const tw_costs *costs);

/* Filling a stage's region once. */
tw_effort tw_effort_of_stage(const tw_tiling *tiling, int stage, const tw_costs *costs);

#endif
