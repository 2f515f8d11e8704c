/* Maps and fills the worker's buffers. */
#include "runtime/worker/data.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/numbers.h"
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

static void fill_region(const tw_region *region, tw_type type, bool positive, uint64_t *state)
{
    int64_t size = tw_types[type].size;
    filling fill = {region, size * PATTERN_ELEMENTS};
    for (int64_t at = 0; at < tw_min(fill.period, (int64_t)region->size); at += size)
        tw_value_store(tw_data_draw(type, positive, state), region->start + at);
    if ((int64_t)region->size > fill.period)
        tw_threads_run(tw_threads_default(), repeat_pattern, &fill);
}

tw_status tw_data_create(tw_data *data, const tw_group *group, bool positive, tw_error *err)
{
    data->regions = calloc((size_t)group->buffer_count, sizeof *data->regions);
    data->buffers = (void **)calloc((size_t)group->buffer_count, sizeof *data->buffers);
    if (!data->regions || !data->buffers)
        return tw_error_set(err, TW_ERR_MEMORY, "out of memory");
    data->count = group->buffer_count;
    uint64_t state = 1;
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    for (int i = 0; i < data->count; i++) {
        const tw_buffer *buffer = &group->buffers[i];
        tw_region *region = &data->regions[i];
        int64_t size = tw_types[buffer->type].size, before = buffer->low * size;
        int64_t skew = (buffer->phase + before) & (TW_LINE_BYTES - 1);
        TW_TRY(map(region, (buffer->high - buffer->low) * size, skew, err));
        data->buffers[i] = region->start - before;
        fill_region(region, buffer->type, positive, &state);
        if (i > 0)
            mprotect(region->mapping + page, region->mapped - 2 * page, PROT_READ);
    }
    return TW_OK;
}

tw_status tw_data_reserve(tw_data *data, size_t size, tw_error *err)
{
    if (data->scratch.mapping && data->scratch.size >= size)
        return TW_OK;
    unmap(&data->scratch);
    TW_TRY(map(&data->scratch, (int64_t)size, 0, err));
    memset(data->scratch.start, 0, size);
    return TW_OK;
}

void tw_data_release(tw_data *data)
{
    for (int i = 0; i < data->count; i++)
        unmap(&data->regions[i]);
    unmap(&data->scratch);
    free(data->regions);
    free((void *)data->buffers);
    *data = (tw_data){0};
}
