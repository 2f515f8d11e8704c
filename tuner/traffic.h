/* The model's view of memory: the cycles spent on the lines that each cache misses. */
#ifndef TW_TUNER_TRAFFIC_H
#define TW_TUNER_TRAFFIC_H

#include "tuner/model.h"

/* Over the whole problem, as if on one core. */
typedef struct {
    double busy;                   /* instructions that serve the traffic */
    double flowing;                /* can hide behind the main nest's arithmetic */
    double draining;               /* likewise, but on the way out */
    double stalled;                /* cannot */
    double fills[TW_MAX_STAGES];   /* how often each stage is filled */
    double filling[TW_MAX_STAGES]; /* spent on its source meanwhile */
} tw_traffic;

tw_traffic tw_traffic_estimate(const tw_tiling *tiling, const tw_costs *costs);

#endif
