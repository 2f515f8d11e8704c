/* The worker's own buffers, laid out as a caller's would be, between pages that fault.
 * Each repeats a pattern of random numbers. For a GPU, the host keeps only the patterns. */
#ifndef TW_RUNTIME_WORKER_DATA_H
#define TW_RUNTIME_WORKER_DATA_H

#include "runtime/array.h"
#include "runtime/gpu/device.h"
#include "runtime/protocol.h"

typedef struct {
    char *mapping;
    size_t mapped;
    char *start;
    size_t size;
} tw_region;

/* Starts as {0}. */
typedef struct {
    const tw_group *group;
    tw_region *regions;
    void **buffers; /* as a kernel takes them */
    tw_region scratch;
    int64_t period;    /* the most elements that a region holds */
    tw_device *device; /* where `buffers` and `scratch.start` point; NULL for the host */
} tw_data;

/* Fills every buffer with the same random numbers each time, and protects the inputs from writes.
 * Floats lie between -1 and 1, or between 1/4 and 1 if `positive`. Borrows the setup. The
 * buffers last as long as the process. */
tw_status tw_data_create(tw_data *data, const tw_setup *setup, bool positive, tw_error *err);

/* For a GPU, this comes next: it makes the buffers there. */
tw_status tw_data_place(tw_data *data, tw_device *device, tw_error *err);

/* Fills them again, since a GPU cannot keep a bad kernel from writing to its inputs. */
tw_status tw_data_refill(const tw_data *data, tw_error *err);

/* The host's copy of what an access finds at `position`. */
tw_cell tw_data_element(const tw_data *data, int access, const int64_t *position);

/* Likewise at an offset of buffer `which`. */
tw_cell tw_data_at(const tw_data *data, int which, int64_t offset);

/* A number that two positions share if the host keeps their output in one place. */
uint64_t tw_data_place_of(const tw_data *data, const int64_t *position);

/* These set an element of the output, on the GPU too, and copy one from the GPU if there is one. */
tw_status tw_data_send(const tw_data *data, const int64_t *position, tw_cell element,
                       tw_error *err);
tw_status tw_data_fetch(const tw_data *data, const int64_t *position, tw_error *err);

/* Makes `scratch` hold at least `size` bytes, all of them already touched. */
tw_status tw_data_reserve(tw_data *data, size_t size, tw_error *err);

/* The kind of number that the buffers are filled with. */
tw_value tw_data_draw(tw_type type, bool positive, uint64_t *state);

#endif
