/* A plan: a program bound to arguments, and what stands between the caller's memory and a run. */
#ifndef TW_RUNTIME_PLAN_H
#define TW_RUNTIME_PLAN_H

#include <pthread.h>
#include <stdatomic.h>

#include "runtime/args.h"
#include "runtime/executable.h"
#include "runtime/layout/choice.h"
#include "runtime/layout/placement.h"

/* A run keeps a few words for each tensor on its stack. */
enum { TW_MAX_PLAN_TENSORS = 1024 };

/* One argument. What every run reads comes first. */
typedef struct {
    void *data;              /* what a run uses unless told otherwise; NULL if it must be found */
    tw_residence *residence; /* if that is a library array */
    tw_span span;            /* of `outer` */
    uintptr_t align_mask;    /* address bits that must be zero */
    bool is_output;
    bool converts;  /* `outer` and `inner` differ in type, or in more than strides */
    bool is_staged; /* `data` is host memory that each run copies for a GPU */
    bool is_packed; /* that copy has no gaps, so `outer` and `inner` differ in strides */
    bool in_memory; /* the args described memory for it */
    bool has_value; /* a scalar whose `value` is set */
    tw_use use;     /* what a run does to the library array */
    tw_cell value;
    tw_array *result; /* the plan's own memory, for a list or an output that was left out */
    tw_argument argument;
    tw_array outer; /* as the caller has it */
    tw_array inner; /* as the program sees it */
} tw_slot;

typedef struct tw_conversion tw_conversion;

struct tw_plan {
    atomic_bool is_ready;      /* the kernels are loaded, or there are none */
    tw_executable *executable; /* NULL for the plain evaluator */
    tw_conversion *conversion; /* NULL unless a long loop would run on copies */
    const tw_program *program;
    int slot_count;
    tw_slot *slots; /* slot k is tensor k of the program */
    bool converts;  /* some slot does */
    bool is_direct; /* the slots' own data is complete, and needs no check or copy */
    void **direct;  /* that data, with an entry for each of the program's tensors */
    bool has_lists;
    bool has_arrays;      /* some slot has a residence */
    bool may_meet_device; /* the driver was loaded when the plan was made */
    bool is_reference;
    bool is_hypothetical; /* for a GPU that is not here */
    tw_device *device;    /* NULL unless it runs on a GPU */
    void *stream;
    size_t memory;
    tw_workload workload;
    bool work_varies; /* with scalars or data */
    tw_chooser chooser;
    tw_placement placement; /* of the arguments as they are */
    pthread_mutex_t loading;
    tw_arena arena;
};

tw_status tw_options_check(const tw_options *options, tw_error *err);
tw_status tw_budget_check(double seconds, tw_error *err);

/* Makes a slot for each parameter of the program, and chooses the device. */
tw_status tw_plan_make_slots(tw_plan *plan, const tw_args *args, const tw_options *options,
                             tw_error *err);

/* Fills in what follows from the slot's `outer`. */
void tw_slot_publish(tw_slot *slot);

/* Lays out the outputs that were left out, and sets `placement`. An array in a layout that the
 * kernel cannot use is copied at each run. */
void tw_plan_place(tw_plan *plan);
void tw_plan_explain_layouts(const tw_plan *plan, tw_text *text);

/* Gives a scalar its value, converted to the declared type. */
tw_status tw_slot_take_value(tw_slot *slot, tw_type type, const void *value, tw_error *err);

/* Refuses slots whose own data can never run, and sets `is_direct`. */
tw_status tw_plan_check_data(tw_plan *plan, tw_error *err);

/* Adds a copy of the slot to the `total` of a run's copies, unless that breaks the cap on memory.
 */
tw_status tw_plan_count_copy(const tw_plan *plan, const tw_slot *slot, size_t *total,
                             tw_error *err);

/* What tw_options.device says. */
typedef struct {
    enum { TW_ON_CPU, TW_ON_GPU, TW_ON_EITHER } kind;
    int ordinal; /* -1 if it names none */
} tw_device_name;

tw_status tw_device_name_parse(const char *name, tw_device_name *parsed, tw_error *err);

/* Sets the plan's device from the options and from where its slots' data are. */
tw_status tw_plan_choose_device(tw_plan *plan, const tw_options *options, tw_error *err);

/* Says where `data` is, and refuses device memory that the plan cannot reach. */
tw_status tw_plan_locate(const tw_plan *plan, const tw_slot *slot, const void *data,
                         bool *is_on_device, tw_error *err);

/* One run's arguments. Each member has an entry for each slot. */
typedef struct {
    void *const *data;
    tw_residence *const *residences; /* NULL for the caller's memory */
    const bool *copied;              /* an input that is converted, or that overlaps an output */
    bool has_copies;                 /* so an output's old values may be another slot's input */
} tw_sources;

/* A run on the caller's `data` and on library `arrays`. Either may be NULL, as may any entry. */
tw_status tw_plan_run_with(tw_plan *plan, void *const *data, tw_array *const *arrays, void *stream,
                           tw_error *err);

/* Runs the executable or the evaluator once, and keeps the lists that it makes. */
tw_status tw_plan_call(tw_plan *plan, tw_call *call, tw_error *err);

/* Runs a plan that is loaded onto its device. */
tw_status tw_plan_launch(tw_plan *plan, const tw_sources *sources, void *stream, tw_error *err);

#endif
