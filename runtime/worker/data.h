/* The worker's own buffers, laid out as a caller's would be, between pages that fault. */
#ifndef TW_RUNTIME_WORKER_DATA_H
#define TW_RUNTIME_WORKER_DATA_H

#include "codegen/group.h"

typedef struct {
    char *mapping;
    size_t mapped;
    char *start;
    size_t size;
} tw_region;

/* Starts as {0}. */
typedef struct {
    int count;
    tw_region *regions;
    void **buffers; /* as a kernel takes them */
    tw_region scratch;
} tw_data;

/* Fills every buffer with the same random numbers each time, and protects the inputs from writes.
 * Floats lie between -1 and 1, or between 1/4 and 1 if `positive`. Release it even on failure. */
tw_status tw_data_create(tw_data *data, const tw_group *group, bool positive, tw_error *err);
void tw_data_release(tw_data *data);

/* Makes `scratch` hold at least `size` bytes, all of them already touched. */
tw_status tw_data_reserve(tw_data *data, size_t size, tw_error *err);

/* The kind of number that the buffers are filled with. */
tw_value tw_data_draw(tw_type type, bool positive, uint64_t *state);

#endif
