/* A plan: a program bound to arguments, and what stands between the caller's memory and a run. */
#ifndef TW_RUNTIME_PLAN_H
#define TW_RUNTIME_PLAN_H

#include <pthread.h>
#include <stdatomic.h>

#include "runtime/args.h"
#include "runtime/executable.h"

/* A run keeps a few words for each tensor on its stack. */
enum { TW_MAX_PLAN_TENSORS = 1024 };

/* One argument. What every run reads comes first. */
typedef struct {
    void *data;           /* what a run uses unless told otherwise; NULL if it must be found */
    tw_span span;         /* of `outer` */
    uintptr_t align_mask; /* address bits that must be zero */
    bool is_output;
    bool converts;  /* `outer` and `inner` differ in type */
    bool in_memory; /* the args described memory for it */
    bool has_value; /* a scalar whose `value` is set */
    tw_cell value;
    tw_array *result; /* the plan's own memory, for a list or an output that was left out */
    tw_argument argument;
    tw_array outer; /* as the caller has it */
    tw_array inner; /* as the program sees it */
} tw_slot;

struct tw_plan {
    atomic_bool is_ready;      /* the kernels are loaded, or there are none */
    tw_executable *executable; /* NULL for the plain evaluator */
    const tw_program *program;
    int slot_count;
    tw_slot *slots; /* slot k is tensor k of the program */
    bool converts;  /* some slot does */
    bool is_direct; /* the slots' own data is complete, and needs no check or copy */
    void **direct;  /* that data, with an entry for each of the program's tensors */
    size_t memory;
    tw_workload workload;
    pthread_mutex_t loading;
    tw_arena arena;
};

tw_status tw_options_check(const tw_options *options, tw_error *err);

/* Refuses slots whose own data can never run, and sets `is_direct`. */
tw_status tw_plan_check_data(tw_plan *plan, tw_error *err);

#endif
