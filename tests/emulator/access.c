/* Every access of a kernel to global or shared memory. Its pointers lead to no real memory, and are
 * checked and translated here. */
#include <stdlib.h>
#include <string.h>

#include "tests/emulator/grid.h"

enum { SHARED_BYTES = 1 << 18 };

/* An allocation that some parameter points into. */
typedef struct {
    emu_allocation *allocation;
    int parameter;
    bool is_written;
    emu_shadow shadow;
} buffer;

static struct {
    buffer buffers[EMU_MAX_PARAMETERS];
    int buffer_count;
    bool is_counting;
    char *window; /* what tw_shared gives */
    emu_shadow shadow;
    char shared[SHARED_BYTES];
} memory;

static buffer *find_buffer(uintptr_t address)
{
    for (int b = 0; b < memory.buffer_count; b++)
        if (emu_memory_is_near(memory.buffers[b].allocation, address))
            return &memory.buffers[b];
    return NULL;
}

void emu_access_begin(void)
{
    const emu_launch *launch = emu_grid.launch;
    if (!memory.window)
        memory.window = (char *)emu_needed(emu_reserve(3 * SHARED_BYTES)) + SHARED_BYTES;
    memory.shadow = (emu_shadow){.bytes = launch->shared_bytes, .is_shared = true};
    memory.is_counting = emu_counters_are_on();
    memory.buffer_count = 0;
    for (int p = 0; p < launch->kernel->parameter_count; p++) {
        uintptr_t address = (uintptr_t)launch->parameters[p];
        emu_allocation *allocation = emu_memory_near(address);
        if (!allocation ||
            (allocation->kind == EMU_DEVICE_MEMORY && allocation->device != emu_grid.device))
            continue;
        buffer *found = find_buffer(address);
        if (!found) {
            found = &memory.buffers[memory.buffer_count++];
            *found = (buffer){allocation, p, .shadow.bytes = allocation->bytes};
        }
        found->is_written |= launch->kernel->is_written[p];
    }
}

void emu_access_end(void)
{
    emu_shadow_release(&memory.shadow);
    for (int b = 0; b < memory.buffer_count; b++)
        emu_shadow_release(&memory.buffers[b].shadow);
}

static void check_alignment(uintptr_t address, int size, int line)
{
    if (size > EMU_WIDEST || address & (uintptr_t)(size - 1))
        emu_grid_fault(EMU_MISALIGNED_ADDRESS, "misaligned access", line,
                       "moves %d bytes at %d past a multiple of %d", size,
                       (int)(address % EMU_WIDEST), EMU_WIDEST);
}

/* The real memory behind a global address; NULL while counting. */
static char *global_bytes(emu_access access, emu_touch touch, uintptr_t address, int size,
                          int element, int line)
{
    const char *verb = access == EMU_LOAD ? "reads" : "writes";
    buffer *found = find_buffer(address);
    if (!found) {
        emu_grid_fault(EMU_ILLEGAL_ADDRESS, "illegal address", line,
                       "%s %#zx, which is in no memory of this device that it was passed", verb,
                       (size_t)address);
        return NULL;
    }
    size_t offset = address - found->allocation->address, bytes = found->allocation->bytes;
    if (offset > bytes || offset + (size_t)size > bytes)
        emu_grid_fault(EMU_ILLEGAL_ADDRESS, "global overrun", line,
                       "%s %d bytes at %td of the %zu allocated for parameter %d", verb, size,
                       (ptrdiff_t)offset, bytes, found->parameter);
    check_alignment(address, size, line);
    if (access != EMU_LOAD && !found->is_written)
        emu_grid_fault(EMU_LAUNCH_FAILED, "constant written", line,
                       "writes to parameter %d, which points to const", found->parameter);
    if (memory.is_counting) {
        emu_counters_note(access == EMU_LOAD ? EMU_LOAD : EMU_STORE, address, size, line);
        return NULL;
    }
    if (found->is_written)
        emu_shadow_touch(&found->shadow, touch, offset, size, element, line);
    return emu_memory_contents(found->allocation, offset, (size_t)size);
}

static char *shared_bytes(emu_touch touch, uintptr_t address, int size, int element, int line)
{
    size_t offset = address - (uintptr_t)memory.window, bytes = memory.shadow.bytes;
    if (offset > bytes || offset + (size_t)size > bytes)
        emu_grid_fault(EMU_ILLEGAL_ADDRESS, "shared overrun", line,
                       "%s %d bytes at %td of the %zu that the block has",
                       touch == EMU_READS ? "reads" : "writes", size, (ptrdiff_t)offset, bytes);
    check_alignment(address, size, line);
    if (memory.is_counting)
        emu_counters_note(touch == EMU_READS ? EMU_LOAD_SHARED : EMU_STORE_SHARED, offset, size,
                          line);
    emu_shadow_touch(&memory.shadow, touch, offset, size, element, line);
    return memory.shared + offset;
}

/* How a primitive goes wrong when a test breaks it: the last element changes much. */
static void spoil_if(int primitives, char *values, int size)
{
    if (emu_grid.launch->broken & primitives)
        values[size - 1]++;
}

static void access_memory(emu_access access, const void *at, void *values, int size, int element,
                          int line)
{
    static const int uses[] = {EMU_LOAD_BIT, EMU_STORE_BIT, EMU_STREAM_BIT, EMU_LOAD_BIT,
                               EMU_STORE_BIT};
    emu_grid.steps++;
    bool reads = access == EMU_LOAD || access == EMU_LOAD_SHARED;
    emu_touch touch = reads ? EMU_READS : EMU_WRITES;
    char *bytes = access >= EMU_LOAD_SHARED
                      ? shared_bytes(touch, (uintptr_t)at, size, element, line)
                      : global_bytes(access, touch, (uintptr_t)at, size, element, line);
    if (!bytes) {
        memset(values, 0, (size_t)size);
        return;
    }
    char *to = reads ? values : bytes;
    memcpy(to, reads ? bytes : values, (size_t)size);
    spoil_if(uses[access] | (size > element ? EMU_PACKS_BIT : 0), to, size);
}

/* Like reads, atomic additions race with stores but not with each other. */
static char *atomic_bytes(const void *at, int size, int line)
{
    emu_grid.steps++;
    if ((uintptr_t)at - (uintptr_t)memory.window < SHARED_BYTES)
        return shared_bytes(EMU_READS, (uintptr_t)at, size, size, line);
    return global_bytes(EMU_STORE, EMU_READS, (uintptr_t)at, size, size, line);
}

static void start_copy(void *to, const void *from, int size, int element, int line)
{
    emu_grid.steps++;
    const char *source = global_bytes(EMU_LOAD, EMU_READS, (uintptr_t)from, size, element, line);
    char *target = shared_bytes(EMU_SENDS, (uintptr_t)to, size, element, line);
    emu_thread *thread = emu_grid.thread;
    emu_copy copy = {(size_t)(target - memory.shared), size, element, line, thread->groups, {0}};
    if (source)
        memcpy(copy.values, source, (size_t)size);
    spoil_if(EMU_COPY_BIT, copy.values, size);
    memset(target, EMU_POISON, (size_t)size);
    EMU_GROW(thread->copies, thread->copy_capacity, thread->copy_count + 1);
    thread->copies[thread->copy_count++] = copy;
}

static void commit(void)
{
    emu_grid.thread->groups++;
}

static void wait_for_copies(int pending, int line)
{
    emu_thread *thread = emu_grid.thread;
    int done = 0;
    for (; done < thread->copy_count && thread->copies[done].group < thread->groups - pending;
         done++) {
        const emu_copy *copy = &thread->copies[done];
        emu_shadow_touch(&memory.shadow, EMU_DELIVERS, copy->offset, copy->size, copy->element,
                         line);
        memcpy(memory.shared + copy->offset, copy->values, (size_t)copy->size);
    }
    thread->copy_count -= done;
    if (done)
        memmove(thread->copies, thread->copies + done,
                (size_t)thread->copy_count * sizeof(emu_copy));
}

/* Any address will do, as on hardware. A broken prefetch damages the word that it names. */
static void prefetch(const void *at)
{
    emu_grid.steps++;
    buffer *found = emu_grid.launch->broken & EMU_PREFETCH_BIT ? find_buffer((uintptr_t)at) : NULL;
    size_t offset = found ? (uintptr_t)at - found->allocation->address : 0;
    if (!found || offset >= found->allocation->bytes)
        return;
    size_t bytes = found->allocation->bytes - offset < 8 ? 1 : 8;
    memset(emu_memory_contents(found->allocation, offset, bytes), EMU_POISON, bytes);
}

/* A broken barrier loses what was written before it. */
void emu_access_pass_barrier(void)
{
    if (emu_grid.launch->broken & EMU_BARRIER_BIT)
        memset(memory.shared, EMU_POISON, memory.shadow.bytes);
}

static char *shared_window(void)
{
    return memory.window;
}

void emu_access_connect(emu_calls *calls)
{
    calls->shared = shared_window;
    calls->access = access_memory;
    calls->copy = start_copy;
    calls->atomic = atomic_bytes;
    calls->prefetch = prefetch;
    calls->commit = commit;
    calls->wait = wait_for_copies;
}
