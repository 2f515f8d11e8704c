/* Cuts a formula that has more indices than a kernel has axes into parts that are stored. */
#ifndef TW_CODEGEN_PLAN_PARTS_H
#define TW_CODEGEN_PLAN_PARTS_H

#include "codegen/instance/instance.h"

typedef struct {
    tw_arena *arena;
    const tw_homes *homes;
    void *context;

    /* Gives a new temporary its id. If `stores`, it also tries to store it, and says whether it
     * did. With `in_order`, its sums must keep their written order. */
    bool (*define)(void *context, tw_stage *stage, bool stores, bool in_order);
} tw_cutter;

/* A copy of `stage` that reads the parts, or `stage` itself if nothing was cut. */
const tw_stage *tw_parts_cut(const tw_cutter *cutter, const tw_stage *stage);

#endif
