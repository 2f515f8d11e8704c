/* Checks and times one kernel, spending no longer on it than it deserves. */
#ifndef TW_RUNTIME_WORKER_MEASURE_H
#define TW_RUNTIME_WORKER_MEASURE_H

#include "runtime/worker/check.h"
#include "runtime/worker/data.h"

typedef struct {
    tw_group group;
    tw_target target;
    tw_data data;
    tw_checker *checker;
} tw_rig;

/* `best` is the time to beat, or INFINITY. */
tw_status tw_rig_measure(tw_rig *rig, const tw_kernel *kernel, double best, double *seconds,
                         tw_error *err);

#endif
