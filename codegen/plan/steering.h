/* Bounds and conditions that the host works out by itself, without a kernel. */
#ifndef TW_CODEGEN_PLAN_STEERING_H
#define TW_CODEGEN_PLAN_STEERING_H

#include "expr/program.h"

/* One pass of a loop, within those of the loops around it. */
typedef struct tw_pass {
    const tw_index *counter;
    int64_t value;
    const struct tw_pass *outer;
} tw_pass;

static inline int64_t tw_pass_value(const tw_pass *pass, const tw_index *counter)
{
    while (pass->counter != counter)
        pass = pass->outer;
    return pass->value;
}

/* Whether a bound or a condition is short, and made only of counters, scalars and tables. */
bool tw_steering_accepts(const tw_expr *formula);

/* Calls `visit` for each read of a tensor, and each counter, in a formula that is accepted. */
void tw_steering_visit(const tw_expr *formula, void (*visit)(void *context, const tw_expr *leaf),
                       void *context);

typedef struct {
    const tw_pass *pass;
    tw_status (*read)(void *context, const tw_tensor *scalar, tw_value *value);
    void *context;
    tw_error *err;
} tw_steering;

/* Gives a located TW_ERR_RUN if the formula fails, or else the status of a read that did. */
tw_status tw_steering_value(const tw_steering *steering, const tw_expr *formula, tw_value *value);

#endif
