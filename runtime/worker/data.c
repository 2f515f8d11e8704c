/* Maps and fills the worker's buffers. */
#include "runtime/worker/data.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/numbers.h"
#include "codegen/layout.h"
#include "runtime/threads.h"

enum {
    LARGE_BYTES = 128 << 10,  /* from here on malloc starts a block on a new page */
    HUGE_BYTES = 4 << 20,     /* and from here on NumPy asks for huge pages */
    PATTERN_ELEMENTS = 65521, /* a prime, so that no stride is likely to meet the same numbers */
};

static void unmap(tw_region *region)
{
    if (region->mapping)
        munmap(region->mapping, region->mapped);
    *region = (tw_region){0};
}

/* `skew` is the start's place in a cache line. A small region ends close to the far guard. */
static tw_status map(tw_region *region, int64_t size, int64_t skew, tw_error *err)
{
    int64_t page = sysconf(_SC_PAGESIZE), usable = tw_round_up(size + TW_LINE_BYTES, page);
    size_t mapped = (size_t)(usable + 2 * page);
    char *mapping = mmap(NULL, mapped, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapping != MAP_FAILED)
        *region = (tw_region){mapping, mapped, mapping + page + skew, (size_t)size};
    if (mapping == MAP_FAILED || mprotect(mapping + page, (size_t)usable, PROT_READ | PROT_WRITE)) {
        unmap(region);
        return tw_error_set(err, TW_ERR_MEMORY,
                            "tuning cannot allocate %lld bytes for its own data", (long long)size);
    }
    if (size < LARGE_BYTES)
        region->start += (usable - size - skew) / TW_LINE_BYTES * TW_LINE_BYTES;
    if (size >= HUGE_BYTES)
        madvise(mapping + page, (size_t)usable, MADV_HUGEPAGE);
    return TW_OK;
}

static double draw_real(bool positive, uint64_t *state)
{
    double unit = tw_random_unit(state);
    return positive ? 0.25 + 0.75 * unit : 2 * unit - 1;
}

tw_value tw_data_draw(tw_type type, bool positive, uint64_t *state)
{
    if (tw_type_is_integer(type))
        return (tw_value){.type = type, .integer = 1 + tw_random_below(state, 127)};
    tw_value value = {.type = TW_C128, .real = draw_real(positive, state)};
    value.imag = draw_real(positive, state);
    return tw_value_cast(value, type);
}

typedef struct {
    const tw_region *region;
    int64_t period; /* in bytes; the first is filled already */
} filling;

static void repeat_pattern(void *context, int thread, int count)
{
    const filling *fill = context;
    char *start = fill->region->start;
    int64_t size = (int64_t)fill->region->size, copies = tw_divide_up(size, fill->period) - 1;
    for (int64_t i = 1 + copies * thread / count; i <= copies * (thread + 1) / count; i++)
        memcpy(start + i * fill->period, start,
               (size_t)tw_min(fill->period, size - i * fill->period));
}

/* A loop counter stands in the middle of its range, where the work is typical. */
static tw_value draw_for(const tw_buffer *buffer, bool positive, uint64_t *state)
{
    if (!buffer->is_bounded)
        return tw_data_draw(buffer->type, positive, state);
    uint64_t span = (uint64_t)buffer->most - (uint64_t)buffer->least;
    uint64_t above = buffer->high == 1 || !span ? span / 2 : tw_random_next(state) % span;
    return (tw_value){.type = buffer->type, .integer = (int64_t)((uint64_t)buffer->least + above)};
}

static void fill_region(const tw_region *region, const tw_buffer *buffer, bool positive,
                        uint64_t *state)
{
    int64_t size = tw_types[buffer->type].size;
    filling fill = {region, size * PATTERN_ELEMENTS};
    for (int64_t at = 0; at < tw_min(fill.period, (int64_t)region->size); at += size)
        tw_value_store(draw_for(buffer, positive, state), region->start + at);
    if ((int64_t)region->size > fill.period)
        tw_threads_run(tw_threads_default(), repeat_pattern, &fill);
}

/* The bytes from a buffer's pointer to its first element. */
static int64_t lead_of(const tw_buffer *buffer)
{
    return buffer->low * tw_buffer_unit(buffer);
}

static int64_t bytes_of(const tw_buffer *buffer, int64_t most_elements)
{
    int64_t size = tw_types[buffer->type].size;
    return tw_min(tw_divide_up(tw_buffer_bytes(buffer), size), most_elements) * size;
}

tw_status tw_data_create(tw_data *data, const tw_setup *setup, bool positive, tw_error *err)
{
    const tw_group *group = data->group = &setup->group;
    data->period = tw_target_is_gpu(&setup->target) ? PATTERN_ELEMENTS : INT64_MAX;
    data->regions = calloc((size_t)group->buffer_count, sizeof *data->regions);
    data->buffers = (void **)calloc((size_t)group->buffer_count, sizeof *data->buffers);
    if (!data->regions || !data->buffers)
        return tw_error_set(err, TW_ERR_MEMORY, "out of memory");
    uint64_t state = 1;
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    for (int i = 0; i < group->buffer_count; i++) {
        const tw_buffer *buffer = &group->buffers[i];
        tw_region *region = &data->regions[i];
        int64_t skew = (buffer->phase + lead_of(buffer)) & (TW_LINE_BYTES - 1);
        TW_TRY(map(region, bytes_of(buffer, data->period), skew, err));
        data->buffers[i] = region->start - lead_of(buffer);
        fill_region(region, buffer, positive, &state);
        if (i > 0)
            mprotect(region->mapping + page, region->mapped - 2 * page, PROT_READ);
    }
    return TW_OK;
}

/* Only the pattern crosses the bus; each copy on the device then doubles what is filled. */
tw_status tw_data_refill(const tw_data *data, tw_error *err)
{
    for (int i = 0; i < data->group->buffer_count; i++) {
        const tw_buffer *buffer = &data->group->buffers[i];
        const tw_region *pattern = &data->regions[i];
        char *start = (char *)data->buffers[i] + lead_of(buffer);
        TW_TRY(tw_device_upload(data->device, start, pattern->start, pattern->size, NULL, err));
        int64_t size = bytes_of(buffer, INT64_MAX);
        for (int64_t filled = (int64_t)pattern->size; filled < size; filled *= 2)
            TW_TRY(tw_device_copy(data->device, start + filled, start,
                                  (size_t)tw_min(filled, size - filled), NULL, err));
    }
    return TW_OK;
}

/* The pointers suit any kernel, as a GPU's allocators make them. */
tw_status tw_data_place(tw_data *data, tw_device *device, tw_error *err)
{
    data->device = device;
    for (int i = 0; i < data->group->buffer_count; i++) {
        const tw_buffer *buffer = &data->group->buffers[i];
        int64_t skew = lead_of(buffer) & (TW_DEVICE_ALIGNMENT - 1);
        void *memory;
        TW_TRY(tw_device_allocate(device, (size_t)(skew + bytes_of(buffer, INT64_MAX)),
                                  "the tuner's own data", &memory, err));
        data->buffers[i] = (char *)memory + skew - lead_of(buffer);
    }
    return tw_data_refill(data, err);
}

static int64_t offset_of(const tw_group *group, int access, const int64_t *position)
{
    const tw_access *place = &group->accesses[access];
    int64_t offset = place->offset;
    for (int axis = 0; axis < group->axis_count; axis++)
        offset += place->strides[axis] * position[axis];
    return offset;
}

/* The host's copy of the byte that lies `byte` bytes from the pointer of buffer `which`. */
static char *host_byte(const tw_data *data, int which, int64_t byte)
{
    const tw_region *region = &data->regions[which];
    size_t index = (size_t)(byte - lead_of(&data->group->buffers[which]));
    return region->start + (index < region->size ? index : index % region->size);
}

/* Where a part of the element at `offset` starts, in bytes from its buffer's pointer. */
static int64_t part_byte(const tw_buffer *buffer, int64_t offset, int part)
{
    return offset * tw_buffer_unit(buffer) +
           part * tw_buffer_imaginary(buffer) * tw_types[tw_types[buffer->type].part].size;
}

tw_cell tw_data_at(const tw_data *data, int which, int64_t offset)
{
    const tw_buffer *buffer = &data->group->buffers[which];
    size_t size = (size_t)tw_types[tw_types[buffer->type].part].size;
    tw_cell element = {0};
    for (int part = 0; part < tw_type_parts(buffer->type); part++)
        memcpy(element.bytes + (size_t)part * size,
               host_byte(data, which, part_byte(buffer, offset, part)), size);
    return element;
}

tw_cell tw_data_element(const tw_data *data, int access, const int64_t *position)
{
    return tw_data_at(data, data->group->accesses[access].buffer,
                      offset_of(data->group, access, position));
}

uint64_t tw_data_place_of(const tw_data *data, const int64_t *position)
{
    int64_t byte = part_byte(&data->group->buffers[0], offset_of(data->group, 0, position), 0);
    return (uint64_t)(host_byte(data, 0, byte) - data->regions[0].start);
}

/* Sets the element to `given` on both sides, or if that is NULL, brings it from the GPU. */
static tw_status move_element(const tw_data *data, const int64_t *position, const tw_cell *given,
                              tw_error *err)
{
    const tw_buffer *buffer = &data->group->buffers[0];
    size_t size = (size_t)tw_types[tw_types[buffer->type].part].size;
    for (int part = 0; part < tw_type_parts(buffer->type); part++) {
        int64_t byte = part_byte(buffer, offset_of(data->group, 0, position), part);
        char *here = host_byte(data, 0, byte), *there = (char *)data->buffers[0] + byte;
        if (given)
            memcpy(here, given->bytes + (size_t)part * size, size);
        if (data->device)
            TW_TRY(given ? tw_device_upload(data->device, there, here, size, NULL, err)
                         : tw_device_download(data->device, here, there, size, NULL, err));
    }
    return TW_OK;
}

tw_status tw_data_send(const tw_data *data, const int64_t *position, tw_cell element, tw_error *err)
{
    return move_element(data, position, &element, err);
}

tw_status tw_data_fetch(const tw_data *data, const int64_t *position, tw_error *err)
{
    return move_element(data, position, NULL, err);
}

/* It is poisoned, so that no candidate passes on the partial totals of the one before. */
static tw_status reserve_on_device(tw_data *data, size_t size, tw_error *err)
{
    tw_region *scratch = &data->scratch;
    if (size > scratch->size) {
        tw_device_free(data->device, scratch->start);
        *scratch = (tw_region){0};
        void *memory;
        TW_TRY(tw_device_allocate(data->device, size, "a candidate's scratch", &memory, err));
        *scratch = (tw_region){.start = memory, .size = size};
    }
    return size ? tw_device_fill(data->device, scratch->start, 0xff, size, NULL, err) : TW_OK;
}

tw_status tw_data_reserve(tw_data *data, size_t size, tw_error *err)
{
    if (data->device)
        return reserve_on_device(data, size, err);
    if (data->scratch.mapping && data->scratch.size >= size)
        return TW_OK;
    unmap(&data->scratch);
    TW_TRY(map(&data->scratch, (int64_t)size, 0, err));
    memset(data->scratch.start, 0, size);
    return TW_OK;
}
