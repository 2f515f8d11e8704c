/* From one statement to the kernels that compute it. */
#ifndef TW_CODEGEN_PLAN_GROUPS_H
#define TW_CODEGEN_PLAN_GROUPS_H

#include "codegen/plan/steps.h"

/* Appends the kernels of an instance that is not empty, and the storages between them. */
void tw_groups_add(tw_arena *arena, tw_steps *steps, tw_instance *instance);

/* Appends kernels that store `node` in a new storage, and returns the node that reads it there.
 * `axes` lists those that it uses, fastest first, unless the same value has been stored in another
 * order. The storage is called `kind` and a number. */
int tw_groups_store(tw_arena *arena, tw_steps *steps, tw_instance *instance, int node, int *axes,
                    const char *kind);

/* Appends kernels that assign `node`, in place of the result, to the instance's output. */
void tw_groups_assign(tw_arena *arena, tw_steps *steps, const tw_instance *instance, int node);

/* Whether an assignment to the output could change the value of `node`. */
bool tw_groups_reads_output(const tw_instance *instance, int node);

/* Whether the result reads the output anywhere but at the element that it is about to write. */
bool tw_groups_reads_others(const tw_instance *instance);

/* A kernel's step with its group in normal form, which renumbers the buffers. */
tw_step tw_step_normalise(tw_arena *arena, const tw_step *old);

/* A copy that can grow and change. */
tw_instance tw_groups_copy(tw_arena *arena, const tw_instance *instance);

#endif
