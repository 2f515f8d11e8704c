/* One group under one schedule, compiled and ready to run on any buffers of its shape. */
#ifndef TW_RUNTIME_KERNEL_H
#define TW_RUNTIME_KERNEL_H

#include "codegen/gpu/fused.h"
#include "codegen/gpu/leap.h"
#include "codegen/gpu/nvrtc.h"
#include "codegen/recurrence/recurrence.h"
#include "codegen/schedule.h"
#include "runtime/gpu/device.h"

typedef struct tw_kernel tw_kernel;

/* Checks the schedule, then compiles it or finds it in the cache. `keep` is false for a candidate
 * whose binary is not worth caching. The kernel borrows nothing. For a GPU this touches no device,
 * and several threads may do it at once. */
tw_status tw_kernel_create(const tw_group *group, const tw_schedule *schedule,
                           const tw_target *target, bool keep, tw_kernel **kernel, tw_error *err);
void tw_kernel_destroy(tw_kernel *kernel);

/* Likewise for a whole nest on a GPU. Its buffers are those of the nest's `call`. */
tw_status tw_kernel_fuse(const tw_fused *fused, const tw_target *target, bool narrow,
                         tw_kernel **kernel, tw_error *err);

/* Likewise for several passes of a loop. */
tw_status tw_kernel_leap(const tw_leap *leap, const tw_leap_schedule *schedule,
                         const tw_target *target, tw_kernel **kernel, tw_error *err);

/* Likewise for a recurrence, on either target. */
tw_status tw_kernel_recur(const tw_recurrence *recurrence, const tw_target *target,
                          tw_kernel **kernel, tw_error *err);

/* `buffers` has one pointer for each of the group's. `scratch` holds tw_kernel_scratch_bytes,
 * starts a cache line, and serves one run at a time. */
void tw_kernel_run(const tw_kernel *kernel, void *const *buffers, void *scratch);
size_t tw_kernel_scratch_bytes(const tw_kernel *kernel);

typedef struct {
    int axis; /* one that the schedule has `windowed`, or TW_NONE */
    int64_t first, length;
} tw_window;

/* Runs a kernel of one task on this thread, on only a part of some axes. */
void tw_kernel_run_windows(const tw_kernel *kernel, void *const *buffers, void *scratch,
                           const tw_window *windows, int count);

/* Runs about `share` of the tasks, at least one a thread, and returns the share that it ran. */
double tw_kernel_sample(const tw_kernel *kernel, void *const *buffers, void *scratch, double share);

/* Whether a sample of `share` completes the output element at `position`, one entry an axis. */
bool tw_kernel_sample_covers(const tw_kernel *kernel, double share, const int64_t *position);

/* On a GPU, these take the place of running and sampling. A kernel is loaded once. */
tw_status tw_kernel_load(tw_kernel *kernel, tw_device *device, tw_error *err);
tw_resources tw_kernel_resources(const tw_kernel *kernel); /* zeros for cuBLAS */

/* Appends the compiled code, from which another process can make the kernel without compiling. An
 * image means nothing for cuBLAS. */
void tw_kernel_image(const tw_kernel *kernel, tw_text *image);
tw_status tw_kernel_adopt(const tw_group *group, const tw_schedule *schedule,
                          const tw_target *target, const tw_text *image, bool keep,
                          tw_kernel **kernel, tw_error *err);

/* Whether the buffers are as aligned as the kernel needs. A `narrow` schedule accepts any. */
bool tw_kernel_accepts(const tw_kernel *kernel, void *const *buffers);

/* Queues one run. The buffers and the scratch are device memory. */
tw_status tw_kernel_launch(const tw_kernel *kernel, void *const *buffers, void *scratch,
                           void *stream, tw_error *err);

#endif
