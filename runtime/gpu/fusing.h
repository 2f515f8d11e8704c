/* The fused kernels of an executable: a GPU's counterpart of crews. */
#ifndef TW_RUNTIME_GPU_FUSING_H
#define TW_RUNTIME_GPU_FUSING_H

#include "runtime/compiled.h"

/* Finds the nests that fusion meant for the chip, and the storages that they keep there. This and
 * the next give TW_ERR_SCHEDULE, with the reason alone, if one of them cannot be a kernel. */
tw_status tw_executable_fuse(tw_executable *e, tw_error *err);

/* Once the storages have their offsets. */
tw_status tw_executable_fit_chip(tw_executable *e, tw_error *err);

/* Gives the steps of all the nests their berth and their schedules. */
tw_status tw_executable_choose_berth(tw_executable *e, const tw_settings *settings, tw_error *err);

/* What a step would spill, were it the only one in its nest. False if that cannot be compiled. */
bool tw_fused_step_count_spills(const tw_compiled_step *step, const tw_schedule *schedule,
                                int *bytes);

#endif
