/* The schedules that a problem can have, and moves between them. */
#ifndef TW_TUNER_SPACE_H
#define TW_TUNER_SPACE_H

#include "codegen/schedule.h"

typedef struct {
    const tw_group *group;
    const tw_target *target;
    int threads;   /* the most that a schedule may use */
    size_t memory; /* the most scratch that it may use; SIZE_MAX for no cap */
    bool run_time; /* see tw_schedule */
} tw_problem;

#endif
