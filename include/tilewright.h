/* Tilewright: tensor equations compiled to kernels for the shapes and the machine at hand.
 *
 * Load a spec, name the arguments of one of its kernels, make a plan from them, and run the plan.
 *
 * A call that can fail returns a status and fills `err`, which may be NULL. Parameters are borrowed
 * for the call unless it says otherwise. A handle returned through a pointer belongs to the caller,
 * and is NULL after a failure; every _destroy accepts NULL. Strides count elements. */
#ifndef TILEWRIGHT_H
#define TILEWRIGHT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define TW_VERSION "0.1.0"
#define TW_MAX_RANK 32
#define TW_LAYOUT_BYTES 32
#define TW_API __attribute__((visibility("default")))

typedef enum {
    TW_OK,
    TW_ERR_SPEC,        /* the spec is wrong */
    TW_ERR_ARGUMENT,    /* an array, size, type or option is wrong */
    TW_ERR_RUN,         /* the run failed, as on a subscript out of range */
    TW_ERR_UNSUPPORTED, /* beyond the compiler's limits; the evaluator runs it */
    TW_ERR_SCHEDULE,    /* a schedule is malformed or illegal */
    TW_ERR_COMPILER,    /* the C compiler or NVRTC is missing or failed */
    TW_ERR_IO,
    TW_ERR_MEMORY,
    TW_ERR_DEVICE /* there is no usable GPU, or it failed */
} tw_status;

/* Filled in by a call that fails. */
typedef struct {
    tw_status status;
    char message[2048];
} tw_error;

typedef enum { TW_F32, TW_F64, TW_C64, TW_C128, TW_U8, TW_I32, TW_U32, TW_I64, TW_U64 } tw_type;

TW_API const char *tw_type_name(tw_type type);
TW_API size_t tw_type_size(tw_type type);

/* Specs */

/* Never changes once read, so threads may share it. It must outlive its args and plans. */
typedef struct tw_spec tw_spec;

TW_API tw_status tw_spec_load(const char *path, tw_spec **spec, tw_error *err);
TW_API tw_status tw_spec_load_text(const char *text, tw_spec **spec, tw_error *err);
TW_API void tw_spec_destroy(tw_spec *spec);

/* The name of a kernel, from 0; NULL past the last. */
TW_API const char *tw_spec_kernel(const tw_spec *spec, int index);

/* Arrays that the library allocates. Their layout is its own affair, and so is their place: one
 * that a GPU has used stays there until the host needs it. */

typedef struct tw_array tw_array;

TW_API tw_type tw_array_type(const tw_array *array);
TW_API int tw_array_rank(const tw_array *array);
TW_API const int64_t *tw_array_extents(const tw_array *array);

/* Writes the name of its layout, as tw_options.layout takes it, and returns `name`. */
TW_API const char *tw_array_layout(const tw_array *array, char name[TW_LAYOUT_BYTES]);

/* Copy from and to the caller's memory, converting as for an input. NULL `strides` mean dense, in
 * the order that the tensor was declared with, or that its file had. */
TW_API tw_status tw_array_write(tw_array *array, tw_type type, const int64_t *strides,
                                const void *data, tw_error *err);
TW_API tw_status tw_array_read(const tw_array *array, tw_type type, const int64_t *strides,
                               void *data, tw_error *err);

/* Floats uniform in [-1, 1), integers 0 or 1. */
TW_API void tw_array_randomize(tw_array *array, uint64_t seed);

/* NumPy's .npy files. Saving replaces the file whole, or not at all. */
TW_API tw_status tw_array_load(const char *path, tw_array **array, tw_error *err);
TW_API tw_status tw_array_save(const tw_array *array, const char *path, tw_error *err);
TW_API void tw_array_destroy(tw_array *array);

/* The arguments of one kernel. Setting a name again replaces it. */

typedef struct tw_args tw_args;

/* `kernel` may be NULL if the spec has only one. */
TW_API tw_status tw_args_create(const tw_spec *spec, const char *kernel, tw_args **args,
                                tw_error *err);
TW_API void tw_args_destroy(tw_args *args);

TW_API tw_status tw_args_set_size(tw_args *args, const char *name, int64_t extent, tw_error *err);
TW_API tw_status tw_args_set_type(tw_args *args, const char *name, tw_type type, tw_error *err);

/* Copies `*value`, which is of `type`. */
TW_API tw_status tw_args_set_scalar(tw_args *args, const char *name, tw_type type,
                                    const void *value, tw_error *err);

/* Describes the caller's memory, which plans use in place. NULL `strides` mean dense: row-major,
 * unless the tensor is declared `column-major`. `data` is element [0, 0, ...]; it may be NULL if
 * it will be passed to tw_plan_run_on instead. A plan for a GPU uses device memory in place, and
 * copies host memory in and out. */
TW_API tw_status tw_args_set_memory(tw_args *args, const char *name, tw_type type, int rank,
                                    const int64_t *extents, const int64_t *strides, void *data,
                                    tw_error *err);

/* The array must outlive the runs of every plan made with it. */
TW_API tw_status tw_args_set_array(tw_args *args, const char *name, tw_array *array, tw_error *err);

/* Allocates zeros for a tensor, with the sizes and types known so far, and sets it. It is dense;
 * tw_args_allocate_for gives the layout that suits the spec. */
TW_API tw_status tw_args_allocate(tw_args *args, const char *name, tw_array **array, tw_error *err);

/* Plans */

typedef struct tw_plan tw_plan;

/* Start from {0}, which gives every default. */
typedef struct {
    const char
        *device; /* "cpu" (the default), "cuda", "cuda:N", or "auto": a GPU if there is one */
    const char
        *target;    /* "native" (the default), "avx2", "avx512", "neon", or a GPU like "sm_90" */
    size_t memory;  /* cap in bytes on scratch, temporaries, lists and copies of arguments */
    int threads;    /* default: what OMP_NUM_THREADS and the affinity mask allow */
    bool reference; /* run the plain evaluator, and compile nothing */
    bool untuned;   /* take the model's schedules even where tuned ones are remembered */
    void *stream;   /* the cudaStream_t that a GPU's runs are queued on; default: stream 0 */
    const char
        *layout; /* of what the library allocates: "auto" (the default), "dense", "soa", ... */
    void *reserved[6]; /* for later options; leave zero */
} tw_options;

/* As tw_args_allocate, but in the layout that suits the spec's kernels in plans with these options,
 * which may be NULL. Tensors of a spec that have one type and shape get one layout. The array is
 * valid in any plan, whatever is tuned later. */
TW_API tw_status tw_args_allocate_for(tw_args *args, const char *name, const tw_options *options,
                                      tw_array **array, tw_error *err);

/* Times layouts for about `seconds` on arrays of its own, and remembers the fastest on disk for
 * tw_args_allocate_for. It runs this kernel and those that share a tensor with it. */
TW_API tw_status tw_args_tune_layout(const tw_args *args, const tw_options *options, double seconds,
                                     tw_error *err);

/* Checks the arguments and picks schedules. The plan keeps nothing of `args` but the addresses of
 * the data. Arguments may still be missing: only a run needs them. `options` may be NULL. */
TW_API tw_status tw_plan_create(const tw_args *args, const tw_options *options, tw_plan **plan,
                                tw_error *err);
TW_API void tw_plan_destroy(tw_plan *plan);

/* Compiles the kernels or loads them from the cache now; otherwise the first run does. */
TW_API tw_status tw_plan_compile(tw_plan *plan, tw_error *err);

/* Changes a scalar for the runs that follow, and compiles nothing. */
TW_API tw_status tw_plan_set_scalar(tw_plan *plan, const char *name, tw_type type,
                                    const void *value, tw_error *err);

/* Runs on the arguments that the plan was made with. Outputs that were left out start each run as
 * zeros. Threads may run one plan at once if each passes every output to tw_plan_run_on and the
 * kernel emits no list; no other call on a plan may overlap a run. */
TW_API tw_status tw_plan_run(tw_plan *plan, tw_error *err);

/* Runs on other memory. `data` has an entry for each tw_plan_argument, laid out as that says, or
 * NULL to keep what the plan was made with. */
TW_API tw_status tw_plan_run_on(tw_plan *plan, void *const *data, tw_error *err);

/* Likewise on other library arrays, each with the type, extents and layout of its argument. */
TW_API tw_status tw_plan_run_on_arrays(tw_plan *plan, tw_array *const *arrays, tw_error *err);

/* As tw_plan_run_on, on another stream than that of the options; a plan for the CPU ignores it. On
 * a GPU, any run returns once it is queued, unless it has to copy a host array, or needs a value
 * from the GPU: for a condition or bound on data, a run-time check, or a list. */
TW_API tw_status tw_plan_run_on_stream(tw_plan *plan, void *const *data, void *stream,
                                       tw_error *err);

/* Waits for all work on the plan's GPU, and reports its failure. Does nothing for the CPU. */
TW_API tw_status tw_plan_wait(tw_plan *plan, tw_error *err);

/* The number of the GPU that the plan runs on, or -1. */
TW_API int tw_plan_device(const tw_plan *plan);

/* A list, or an output that was left out, as the last run made it; otherwise NULL. The plan owns
 * it, and it lasts until the next run. */
TW_API const tw_array *tw_plan_result(const tw_plan *plan, const char *name);

/* A tensor, scalar or list that the kernel takes or gives. Later releases may add members. */
typedef struct {
    const char *name;
    tw_type type; /* of the memory passed; as declared if none was */
    int rank;
    int64_t extents[TW_MAX_RANK];
    int64_t strides[TW_MAX_RANK];
    bool is_given;       /* it was set in the args */
    bool is_required;    /* a run fails without it */
    bool is_output;      /* the kernel assigns it */
    bool is_overwritten; /* an output whose contents before the run do not matter */
    bool is_list;        /* filled by `emit`; see tw_plan_result */
    bool is_opaque;      /* strides cannot describe its layout, so only a library array will do */
} tw_argument;

/* From 0; NULL past the last. The plan owns it. */
TW_API const tw_argument *tw_plan_argument(const tw_plan *plan, int index);

/* The index of an argument, or -1. */
TW_API int tw_plan_find(const tw_plan *plan, const char *name);

/* What one run costs, counting the passes of loops at the plan's first scalars. All zero for the
 * plain evaluator. Later releases may add members. */
typedef struct {
    double flops, bytes_read, bytes_written;
    size_t scratch_bytes;
    bool single_precision; /* most of the flops are */
    bool tuned;            /* every schedule that can be tuned was measured */
} tw_workload;

/* The plan owns it, and tuning updates it. */
TW_API const tw_workload *tw_plan_workload(const tw_plan *plan);

/* Later releases may add members. */
typedef struct {
    int kernel, kernel_count; /* which of the plan's generated kernels is being tuned, from 0 */
    int tried, failed;        /* candidates so far */
    double elapsed, budget;   /* seconds */
    double first, best;       /* seconds a run of that kernel: the model's choice, and the best */
    double runs; /* how many of those runs follow one another in a run of the plan; at least 1 */
} tw_progress;

/* Called after each candidate; returning false ends the search and keeps what was found. */
typedef bool tw_progress_callback(void *context, const tw_progress *progress);

/* Searches for `seconds`, on data of its own; adopts the winners and remembers them on disk.
 * `callback` may be NULL. */
TW_API tw_status tw_plan_tune(tw_plan *plan, double seconds, tw_progress_callback *callback,
                              void *context, tw_error *err);

/* The statements as understood, then how they will run. The caller frees `*text` with free(). */
TW_API tw_status tw_plan_explain(const tw_plan *plan, char **text, tw_error *err);

/* The source of a generated kernel, from 0, or NULL past the last. The caller frees it. */
TW_API tw_status tw_plan_emit(const tw_plan *plan, int index, char **source, tw_error *err);

#ifdef __cplusplus
}
#endif

#endif
