/* Interval arithmetic on i64, for the bounds of subscripts and of loops. */
#ifndef TW_CODEGEN_INSTANCE_INTERVAL_H
#define TW_CODEGEN_INSTANCE_INTERVAL_H

#include <stdint.h>

#include "expr/program.h"

typedef struct {
    int64_t least, most;
} tw_interval;

#define TW_EVERYTHING ((tw_interval){INT64_MIN, INT64_MAX})

/* Holds `op` of any values in `x` and, if it takes two, `y`. Everything if it could wrap. */
tw_interval tw_interval_apply(tw_op op, tw_interval x, tw_interval y);

/* Holds the entries of a tensor. Everything unless it is a short table of integers. */
tw_interval tw_interval_of_table(const tw_tensor *tensor);

#endif
