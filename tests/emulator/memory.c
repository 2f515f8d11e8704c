/* Allocations. A device address lies among pages that nothing may touch, so a host that follows one
 * crashes as it would on hardware. The contents are elsewhere, and exist only once they are used.
 */
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "tests/emulator/driver.h"

/* The driver promises this alignment, and so gives no more. */
enum { ALIGNMENT = 256, PAGE = 1 << 16 };

/* The start of CUmemPoolProps. */
typedef struct {
    int allocation_type, handle_types, location_type, ordinal;
} pool_properties;

static emu_allocation *allocations;

emu_allocation *emu_memory_near(uintptr_t address)
{
    emu_allocation *at = allocations;
    while (at && !emu_memory_is_near(at, address))
        at = at->next;
    return at;
}

emu_allocation *emu_memory_holding(uintptr_t address, size_t bytes)
{
    emu_allocation *near = emu_memory_near(address);
    bool holds = near && bytes <= near->bytes && address - near->address <= near->bytes - bytes;
    return holds ? near : NULL;
}

/* A page is poisoned when it is first used, since most of a workspace never is. */
char *emu_memory_contents(emu_allocation *allocation, size_t offset, size_t bytes)
{
    if (!allocation->contents) {
        allocation->contents = emu_needed(malloc(allocation->bytes));
        allocation->is_poisoned = emu_needed(calloc(allocation->bytes / PAGE + 1, sizeof(bool)));
    }
    for (size_t at = offset / PAGE * PAGE; allocation->is_poisoned && at < offset + bytes;
         at += PAGE) {
        size_t rest = allocation->bytes - at;
        if (!allocation->is_poisoned[at / PAGE])
            memset(allocation->contents + at, EMU_POISON, rest < PAGE ? rest : PAGE);
        allocation->is_poisoned[at / PAGE] = true;
    }
    return allocation->contents + offset;
}

char *emu_memory_use(emu_device *device, uintptr_t address, size_t bytes, const char *user)
{
    emu_allocation *allocation = emu_memory_holding(address, bytes);
    if (allocation)
        return emu_memory_contents(allocation, address - allocation->address, bytes);
    emu_device_fault(device, EMU_ILLEGAL_ADDRESS,
                     "illegal address in %s: no allocation holds the %zu bytes at %#zx", user,
                     bytes, (size_t)address);
    return NULL;
}

static int allocate(emu_device *device, emu_memory_kind kind, size_t bytes, uintptr_t *address)
{
    if (!bytes)
        return EMU_INVALID_VALUE;
    if (bytes > device->total_bytes - device->used_bytes)
        return EMU_OUT_OF_MEMORY;
    /* A gap of its own size on each side keeps an overrun out of the next allocation. */
    size_t span = (bytes / PAGE + 2) * PAGE;
    char *reserved = emu_reserve(3 * span);
    if (!reserved)
        return EMU_OUT_OF_MEMORY;
    char *start = reserved + span + ALIGNMENT;
    emu_allocation *made = emu_needed(malloc(sizeof *made));
    *made = (emu_allocation){(uintptr_t)start,   bytes, reserved, 3 * span, NULL, kind, device,
                             .next = allocations};
    if (kind != EMU_DEVICE_MEMORY) {
        mprotect(reserved + span, span, PROT_READ | PROT_WRITE);
        made->contents = memset(start, EMU_POISON, bytes);
    }
    allocations = made;
    device->used_bytes += bytes;
    emu_totals.allocations++;
    emu_totals.live_allocations++;
    emu_totals.live_bytes += (int64_t)bytes;
    *address = made->address;
    return 0;
}

/* Later allocations may count on the room at once, as those from a pool do. */
static emu_allocation *give_up(uintptr_t address)
{
    emu_allocation *allocation = emu_memory_near(address);
    if (!allocation || allocation->address != address || allocation->is_given_up)
        return NULL;
    allocation->is_given_up = true;
    allocation->device->used_bytes -= allocation->bytes;
    emu_totals.live_allocations--;
    emu_totals.live_bytes -= (int64_t)allocation->bytes;
    return allocation;
}

static void release(emu_allocation *allocation)
{
    emu_allocation **link = &allocations;
    while (*link != allocation)
        link = &(*link)->next;
    *link = allocation->next;
    if (allocation->kind == EMU_DEVICE_MEMORY)
        free(allocation->contents);
    free(allocation->is_poisoned);
    munmap(allocation->reserved, allocation->reserved_bytes);
    free(allocation);
}

EMU_API int cuMemAlloc_v2(uintptr_t *address, size_t bytes)
{
    EMU_ENTER(EMU_NEEDS_CONTEXT);
    return allocate(emu_device_current(), EMU_DEVICE_MEMORY, bytes, address);
}

EMU_API int cuMemAllocManaged(uintptr_t *address, size_t bytes, unsigned flags)
{
    EMU_ENTER(EMU_NEEDS_CONTEXT);
    return flags ? allocate(emu_device_current(), EMU_MANAGED_MEMORY, bytes, address)
                 : EMU_INVALID_VALUE;
}

EMU_API int cuMemAllocHost_v2(uintptr_t *address, size_t bytes)
{
    EMU_ENTER(EMU_NEEDS_CONTEXT);
    return allocate(emu_device_current(), EMU_PINNED_MEMORY, bytes, address);
}

EMU_API int cuMemFree_v2(uintptr_t address)
{
    EMU_ENTER(EMU_NEEDS_CONTEXT);
    emu_allocation *allocation = give_up(address);
    if (!allocation)
        return address ? EMU_INVALID_VALUE : 0;
    emu_totals.waits++;
    emu_streams_finish_all(allocation->device);
    release(allocation);
    return emu_device_current()->status;
}

EMU_API int cuMemFreeHost(uintptr_t address) __attribute__((alias("cuMemFree_v2")));

EMU_API int cuMemGetInfo_v2(size_t *free_bytes, size_t *total_bytes)
{
    EMU_ENTER(EMU_NEEDS_CONTEXT);
    *total_bytes = emu_device_current()->total_bytes;
    *free_bytes = *total_bytes - emu_device_current()->used_bytes;
    return 0;
}

/* A pool keeps nothing, so its handle is just its device. */
EMU_API int cuMemPoolCreate(emu_device **pool, const pool_properties *properties)
{
    EMU_ENTER(EMU_NEEDS_INIT);
    *pool = emu_device_at(properties->ordinal);
    if (!*pool || properties->allocation_type != 1 || properties->location_type != 1)
        return EMU_INVALID_VALUE;
    return (*pool)->has_pools ? 0 : EMU_NOT_SUPPORTED;
}

EMU_API int cuMemPoolSetAttribute(emu_device *pool, int attribute, const void *value)
{
    enum { RELEASE_THRESHOLD = 4 };
    return pool && attribute == RELEASE_THRESHOLD && value ? 0 : EMU_INVALID_VALUE;
}

EMU_API int cuMemPoolTrimTo(emu_device *pool, size_t kept_bytes)
{
    (void)kept_bytes;
    return pool ? 0 : EMU_INVALID_VALUE;
}

EMU_API int cuMemAllocFromPoolAsync(uintptr_t *address, size_t bytes, emu_device *pool,
                                    void *stream)
{
    EMU_ENTER(EMU_NEEDS_CONTEXT);
    int status = pool ? emu_stream_queue(stream, NULL, NULL) : EMU_INVALID_VALUE;
    *address = 0;
    return status || !bytes ? status : allocate(pool, EMU_DEVICE_MEMORY, bytes, address);
}

static void release_in_order(emu_device *device, void *allocation)
{
    (void)device;
    release(*(emu_allocation **)allocation);
}

EMU_API int cuMemFreeAsync(uintptr_t address, void *stream)
{
    EMU_ENTER(EMU_NEEDS_CONTEXT);
    int status = emu_stream_queue(stream, NULL, NULL);
    emu_allocation *allocation = status ? NULL : give_up(address);
    if (!allocation)
        return status || !address ? status : EMU_INVALID_VALUE;
    void **data = emu_needed(malloc(sizeof *data));
    *data = allocation;
    return emu_stream_queue(stream, release_in_order, data);
}

EMU_API int cuPointerGetAttributes(unsigned count, const int *attributes, void **values,
                                   uintptr_t address)
{
    enum { MEMORY_TYPE = 2, IS_MANAGED = 8, DEVICE_ORDINAL = 9, RANGE_START = 11, RANGE_SIZE = 12 };
    enum { HOST = 1, DEVICE = 2, NO_ORDINAL = -2 };
    EMU_ENTER(EMU_NEEDS_INIT);
    const emu_allocation *found = emu_memory_holding(address, 1);
    for (unsigned a = 0; a < count; a++) {
        if (attributes[a] == MEMORY_TYPE)
            *(int *)values[a] = !found ? 0 : found->kind == EMU_PINNED_MEMORY ? HOST : DEVICE;
        else if (attributes[a] == IS_MANAGED)
            *(int *)values[a] = found && found->kind == EMU_MANAGED_MEMORY;
        else if (attributes[a] == DEVICE_ORDINAL)
            *(int *)values[a] = found ? found->device->ordinal : NO_ORDINAL;
        else if (attributes[a] == RANGE_START)
            *(uintptr_t *)values[a] = found ? found->address : 0;
        else if (attributes[a] == RANGE_SIZE)
            *(size_t *)values[a] = found ? found->bytes : 0;
        else
            return EMU_INVALID_VALUE;
    }
    return 0;
}
