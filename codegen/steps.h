/* A program's plan: what is stored, and the steps that run in order. Plain data in an arena. */
#ifndef TW_CODEGEN_STEPS_H
#define TW_CODEGEN_STEPS_H

#include "codegen/group.h"
#include "expr/program.h"

/* One pointer of the plan. The first are the program's tensors, in order. */
typedef struct {
    const void *table; /* a constant table */
    size_t bytes;      /* what the plan must allocate for it; 0 for an argument or a table */
    bool starts_zero;
    const char *name;
    const tw_stage *stage; /* the temporary that it holds, if any */
} tw_storage;

typedef struct {
    tw_group group;
    int *storages; /* one for each of the group's buffers */
} tw_step;

typedef struct {
    int storage_count, step_count;
    tw_storage *storages;
    tw_step *steps;
} tw_steps;

/* `views` has one entry a tensor; those of arguments give strides, and a hint of alignment. */
tw_status tw_steps_plan(tw_arena *arena, const tw_program *program, const tw_view *views,
                        tw_steps *steps, tw_error *err);

#endif
