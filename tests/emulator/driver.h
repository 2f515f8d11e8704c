/* The inside of the stand-in for libcuda. One lock covers all of it, kernels included. */
#ifndef TESTS_EMULATOR_DRIVER_H
#define TESTS_EMULATOR_DRIVER_H

#include "tests/emulator/hooks.h"
#include "tests/emulator/support.h"

/* Values of CUresult. */
enum {
    EMU_INVALID_VALUE = 1,
    EMU_OUT_OF_MEMORY = 2,
    EMU_NOT_INITIALIZED = 3,
    EMU_NO_DEVICE = 100,
    EMU_INVALID_DEVICE = 101,
    EMU_INVALID_IMAGE = 200,
    EMU_INVALID_CONTEXT = 201,
    EMU_NO_BINARY_FOR_GPU = 209,
    EMU_INVALID_HANDLE = 400,
    EMU_NOT_FOUND = 500,
    EMU_NOT_READY = 600,
    EMU_ILLEGAL_ADDRESS = 700,
    EMU_MISALIGNED_ADDRESS = 716,
    EMU_LAUNCH_FAILED = 719,
    EMU_NOT_SUPPORTED = 801
};

/* A byte that makes a NaN of either width. */
enum { EMU_POISON = 0xff };

enum { EMU_MAX_DEVICES = 8 };

/* A device, and its primary context. */
typedef struct {
    int ordinal, architecture;
    int block_shared_bytes;
    bool has_pools;
    size_t total_bytes, used_bytes;
    int status; /* of the fault that killed the context */
    int64_t nanoseconds;
} emu_device;

typedef enum { EMU_DEVICE_MEMORY, EMU_MANAGED_MEMORY, EMU_PINNED_MEMORY } emu_memory_kind;

typedef struct emu_allocation {
    uintptr_t address;
    size_t bytes;
    char *reserved; /* addresses around it that nothing else gets */
    size_t reserved_bytes;
    char *contents; /* NULL until first used */
    emu_memory_kind kind;
    emu_device *device;
    bool is_given_up; /* its release is queued */
    struct emu_allocation *next;
    bool *is_poisoned; /* by page of a device's contents */
} emu_allocation;

EMU_API extern emu_tally emu_totals;

/* device.c */

typedef enum { EMU_NEEDS_NOTHING, EMU_NEEDS_INIT, EMU_NEEDS_CONTEXT } emu_needs;

/* Opens a function of the API: holds the lock until it returns, and returns now if `needs` is not
 * met, or the context that it needs is dead. */
#define EMU_ENTER(needs)                                                                           \
    int entered_ __attribute__((cleanup(emu_leave))) = emu_enter(needs);                           \
    if (entered_)                                                                                  \
    return entered_

EMU_API int emu_enter(emu_needs needs);
EMU_API void emu_leave(const int *entered);

/* This thread's current context, or NULL. */
EMU_API emu_device *emu_device_current(void);
emu_device *emu_device_at(int ordinal);

/* Kills the context, and says why on standard error. */
EMU_API __attribute__((format(printf, 3, 4))) void emu_device_fault(emu_device *device, int status,
                                                                    const char *format, ...);

/* memory.c */

static inline bool emu_memory_is_near(const emu_allocation *allocation, uintptr_t address)
{
    return address - (uintptr_t)allocation->reserved < allocation->reserved_bytes;
}

emu_allocation *emu_memory_near(uintptr_t address);
char *emu_memory_contents(emu_allocation *allocation, size_t offset, size_t bytes);

/* The allocation that holds all of a range, or NULL. */
EMU_API emu_allocation *emu_memory_holding(uintptr_t address, size_t bytes);

/* For queued work: the real memory behind a range, or NULL after a fault that names `user`. */
EMU_API char *emu_memory_use(emu_device *device, uintptr_t address, size_t bytes, const char *user);

/* counters.c */

EMU_API bool emu_counters_are_on(void);

/* streams.c */

typedef void emu_work(emu_device *device, void *data);

/* Queues work, or NULL for none, on a stream of the current context. Takes `data`, which came from
 * malloc. The work is called even if the context has died since. */
EMU_API int emu_stream_queue(void *handle, emu_work *work, void *data);
int emu_stream_finish(void *handle);
void emu_streams_finish_all(const emu_device *device);

#endif
