/* A program compiled for given strides: the plan's steps with their kernels and scratch. */
#ifndef TW_RUNTIME_EXECUTABLE_H
#define TW_RUNTIME_EXECUTABLE_H

#include "expr/evaluate.h"
#include "runtime/gpu/device.h"

typedef struct tw_executable tw_executable;

typedef struct {
    const char *target; /* NULL for "native" */
    int threads;        /* 0 for the default */
    size_t memory;      /* cap on scratch and stored temporaries; 0 for none */
    bool untuned;       /* take the model's schedules even where tuned ones are remembered */
    uint64_t seed;      /* for tests: if not 0, draw random legal schedules from it instead */
    bool run_time;      /* for tests: pass extents and strides to the kernels at run time */
    tw_device *device;  /* the GPU to run on, which then stands for `target` */
    int without;        /* for tests: a set of tw_primitive that a GPU's kernels must not use */
    const void *const *scalars; /* as in tw_call; they only serve to count the passes of loops */
} tw_settings;

typedef struct {
    int kernel, kernel_count; /* which of the plan's kernels is being tuned, from 0 */
    int tried, failed;        /* candidates so far */
    double elapsed, budget;   /* seconds */
    double first, best;       /* seconds a run of that kernel: the model's choice, and the best */
    double runs;              /* as in tw_progress */
} tw_tuning_state;

/* Called after each candidate; returning false ends the search and keeps what was found. */
typedef bool tw_tuning_callback(void *context, const tw_tuning_state *state);

/* Plans the program and picks schedules, but compiles nothing. `views` has one entry for each of
 * the program's tensors; only those of arguments are read, and their `data` (which may be NULL)
 * only hints at alignment. Borrows `program` for its lifetime. A construct that does not compile
 * gives a located TW_ERR_UNSUPPORTED that names it; the interface adds how to run the evaluator. */
tw_status tw_executable_create(const tw_program *program, const tw_view *views,
                               const tw_settings *settings, tw_executable **executable,
                               tw_error *err);
void tw_executable_destroy(tw_executable *executable);

/* Compiles or loads the kernels. Needed once before running; tuning keeps it loaded. */
tw_status tw_executable_load(tw_executable *executable, tw_error *err);

/* One run. Each array has an entry for each of the program's tensors. */
typedef struct {
    /* Only the entries of arguments are read. They may have any element-wise alignment, but no
     * output may overlap itself or another argument. For a GPU they are device memory. */
    void *const *data;

    /* NULL, or the host's copy of each input scalar that has one, and NULL for the rest. Loops and
     * branches that these steer need not wait for a GPU. */
    const void *const *scalars;
    void *stream;

    /* NULL, or where a program that emits puts its lists, as tw_program_evaluate does. */
    tw_emitted *lists;
    size_t memory,
        copies; /* a cap on all that the run allocates or 0, and the caller's part of it */
} tw_call;

/* Several threads may run one executable at once. On a GPU the run is only queued, unless the host
 * needs a value from it. */
tw_status tw_executable_call(tw_executable *executable, const tw_call *call, tw_error *err);

/* Searches for `seconds` on data of its own, adopts the winners and remembers them. No run may be
 * in progress. `callback` may be NULL. */
tw_status tw_executable_tune(tw_executable *executable, double seconds,
                             tw_tuning_callback *callback, void *context, tw_error *err);

/* Appends what is fused and stored, each schedule, flops, bytes and predicted time. */
tw_status tw_executable_explain(const tw_executable *executable, tw_text *text, tw_error *err);

const tw_target *tw_executable_target(const tw_executable *executable);

/* Each kernel's source is one C or CUDA file that compiles alone. */
int tw_executable_kernel_count(const tw_executable *executable);
tw_status tw_executable_source(const tw_executable *executable, int kernel, tw_text *source,
                               tw_error *err);

typedef struct {
    double flops, bytes_read, bytes_written;
    bool single_precision; /* most of the flops are */
    bool tuned;            /* every schedule that can be tuned was measured */
    bool varies;           /* another run may do far more */
    size_t scratch_bytes;
} tw_work;

tw_work tw_executable_work(const tw_executable *executable);

#endif
