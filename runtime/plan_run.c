/* Runs a plan: finds each argument's memory, checks it, and copies the inputs that need it. With
 * arguments of the declared types that lie apart, nothing here allocates or locks. */
#include "runtime/plan.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "expr/evaluate.h"
#include "runtime/layout/arrange.h"
#include "runtime/layout/conversion.h"
#include "runtime/overlap.h"

/* Gives a list or an output that was left out its value at the start of a run. */
static tw_status start_result(const tw_plan *plan, tw_slot *slot, tw_error *err)
{
    bool is_fresh = !slot->result;
    if (is_fresh)
        TW_TRY(tw_array_create(&slot->outer, slot->argument.name, &slot->result, err));
    assert(slot->result);
    if (plan->device) /* it gets its value there */
        return TW_OK;
    TW_TRY(tw_residence_fetch(slot->result->residence, TW_WRITES, err));
    if (slot->has_value)
        memcpy(slot->result->data, &slot->value, (size_t)slot->span.high);
    else if (!is_fresh && !slot->argument.is_overwritten && !slot->argument.is_list)
        memset(slot->result->data, 0, (size_t)slot->span.high);
    return TW_OK;
}

static tw_status find_data(const tw_plan *plan, tw_slot *slot, void **data, tw_error *err)
{
    const tw_argument *argument = &slot->argument;
    if (slot->in_memory)
        return tw_error_set(err, TW_ERR_ARGUMENT, "the data of %s is NULL", argument->name);
    if (!slot->is_output || (argument->is_required && !slot->has_value))
        return tw_error_set(err, TW_ERR_ARGUMENT, "kernel %s reads %s, which was not given",
                            plan->program->name, argument->name);
    TW_TRY(start_result(plan, slot, err));
    *data = slot->result->data;
    return TW_OK;
}

static tw_status check_alignment(const tw_slot *slot, const void *data, tw_error *err)
{
    if ((uintptr_t)data & slot->align_mask)
        return tw_error_set(err, TW_ERR_ARGUMENT, "the data of %s is not aligned to %d bytes",
                            slot->argument.name, (int)slot->align_mask + 1);
    return TW_OK;
}

static inline bool collide(const tw_plan *plan, void *const *data, int a, int b)
{
    const tw_slot *first = &plan->slots[a];
    const tw_slot *second = &plan->slots[b];
    int64_t distance = (int64_t)((uintptr_t)data[b] - (uintptr_t)data[a]);
    return distance < first->span.high - second->span.low &&
           distance > first->span.low - second->span.high && data[a] && data[b] &&
           tw_arrays_overlap(&first->outer, &second->outer, distance);
}

/* Marks the inputs that need a copy, and says whether any does. */
static inline tw_status find_copies(const tw_plan *plan, int count, void *const *data, bool *copied,
                                    bool *any, tw_error *err)
{
    const tw_slot *slots = plan->slots;
    *any = plan->converts;
    for (int k = 0; k < count; k++)
        copied[k] = slots[k].converts;
    for (int output = 0; output < count; output++) {
        if (!slots[output].is_output)
            continue;
        for (int other = 0; other < count; other++) {
            if ((slots[other].is_output && other <= output) || !collide(plan, data, output, other))
                continue;
            if (slots[other].is_output)
                return tw_error_set(err, TW_ERR_ARGUMENT, "the outputs %s and %s overlap",
                                    slots[output].argument.name, slots[other].argument.name);
            *any = copied[other] = true;
        }
    }
    return TW_OK;
}

tw_status tw_plan_check_data(tw_plan *plan, tw_error *err)
{
    bool complete = true;
    for (int k = 0; k < plan->slot_count; k++) {
        plan->direct[k] = plan->slots[k].data;
        complete = complete && plan->direct[k];
        TW_TRY(check_alignment(&plan->slots[k], plan->direct[k], err));
    }
    bool copied[plan->slot_count + 1];
    bool any;
    TW_TRY(find_copies(plan, plan->slot_count, plan->direct, copied, &any, err));
    plan->is_direct = complete && !any && !plan->device;
    return TW_OK;
}

static void adopt_list(tw_array *list, tw_emitted emitted)
{
    free(list->base);
    list->data = list->base = emitted.data;
    list->extents[0] = emitted.length;
    tw_residence_end(list->residence);
    tw_residence_start(list->residence, list->data, (size_t)tw_array_span(list).high);
}

static tw_status evaluate(const tw_plan *plan, const tw_call *call, tw_error *err)
{
    tw_view *views = calloc((size_t)plan->program->tensor_count + 1, sizeof *views);
    if (!views)
        return tw_error_set(err, TW_ERR_MEMORY, "out of memory");
    for (int k = 0; k < plan->slot_count; k++) {
        views[k].data = call->data[k];
        memcpy(views[k].strides, plan->slots[k].inner.strides, sizeof views[k].strides);
    }
    tw_status status = tw_program_evaluate(
        plan->program, views, plan->memory ? plan->memory - call->copies : 0, call->lists, err);
    free(views);
    return status;
}

tw_status tw_plan_call(tw_plan *plan, tw_call *call, tw_error *err)
{
    tw_emitted lists[plan->has_lists ? plan->program->tensor_count : 1];
    memset(lists, 0, sizeof lists);
    call->lists = plan->has_lists ? lists : NULL;
    call->memory = plan->memory;
    tw_status status = plan->conversion   ? tw_conversion_call(plan->conversion, call, err)
                       : plan->executable ? tw_executable_call(plan->executable, call, err)
                                          : evaluate(plan, call, err);
    call->lists = NULL;
    for (int k = 0; status == TW_OK && plan->has_lists && k < plan->slot_count; k++)
        if (plan->slots[k].argument.is_list)
            adopt_list(plan->slots[k].result, lists[k]);
    return status;
}

static inline tw_status get_ready(tw_plan *plan, tw_error *err)
{
    if (atomic_load_explicit(&plan->is_ready, memory_order_acquire))
        return TW_OK;
    return tw_plan_compile(plan, err);
}

/* `copies` is how much of the plan's memory the copies of inputs have taken. */
static inline tw_status launch(tw_plan *plan, void *const *data, size_t copies, tw_error *err)
{
    TW_TRY(get_ready(plan, err));
    tw_call call = {.data = data, .copies = copies};
    if (plan->executable && !plan->has_lists && !plan->conversion)
        return tw_executable_call(plan->executable, &call, err);
    return tw_plan_call(plan, &call, err);
}

tw_status tw_plan_count_copy(const tw_plan *plan, const tw_slot *slot, size_t *total, tw_error *err)
{
    tw_span span = tw_array_span(&slot->inner);
    *total += (size_t)(span.high - span.low);
    size_t needed = *total + plan->workload.scratch_bytes + (plan->executable ? 0 : 1);
    if (plan->memory && needed > plan->memory)
        return tw_error_set(
            err, TW_ERR_MEMORY,
            "with a copy of %s the run needs %zu bytes, but memory is capped at %zu",
            slot->argument.name, needed, plan->memory);
    return TW_OK;
}

/* Where one input is copied to: a scalar needs no allocation. */
typedef struct {
    tw_cell scalar;
    void *base;
} input_copy;

/* The copy has the strides that the kernels were made for. */
static tw_status copy_input(const tw_plan *plan, const tw_slot *slot, void **data, input_copy *copy,
                            size_t *total, tw_error *err)
{
    const char *name = slot->argument.name;
    void *original = *data;
    if (slot->inner.rank == 0) {
        *data = &copy->scalar;
        return tw_array_copy_element(slot->inner.type, *data, slot->outer.type, original, name,
                                     err);
    }
    tw_array to = slot->inner;
    tw_array from = slot->outer;
    TW_TRY(tw_plan_count_copy(plan, slot, total, err));
    TW_TRY(tw_array_reserve(&to, name, false, err));
    copy->base = to.base;
    *data = to.data;
    from.data = original;
    return tw_array_copy(&to, &from, name, err);
}

/* An output is copied only if the kernels cannot use its layout. */
static tw_status copy_back(const tw_slot *slot, void *original, void *copy, tw_error *err)
{
    tw_array to = slot->outer, from = slot->inner;
    to.data = original;
    from.data = copy;
    return tw_array_copy(&to, &from, slot->argument.name, err);
}

static tw_status launch_on_copies(tw_plan *plan, int count, void *const *found, const bool *copied,
                                  tw_error *err)
{
    void *data[plan->program->tensor_count + 1];
    memcpy(data, found, sizeof data);
    input_copy copies[count + 1];
    memset(copies, 0, sizeof copies);
    size_t total = 0;
    tw_status status = TW_OK;
    for (int k = 0; status == TW_OK && k < count; k++)
        if (copied[k])
            status = copy_input(plan, &plan->slots[k], &data[k], &copies[k], &total, err);
    if (status == TW_OK)
        status = launch(plan, data, total, err);
    for (int k = 0; status == TW_OK && k < count; k++)
        if (copied[k] && plan->slots[k].is_output)
            status = copy_back(&plan->slots[k], found[k], data[k], err);
    for (int k = 0; k < count; k++)
        free(copies[k].base);
    return status;
}

static inline bool is_passed(const tw_plan *plan, void *const *data, int k)
{
    return data && data[k] && !plan->slots[k].argument.is_list;
}

/* Brings back a library array that a GPU has. An output's values there are then given up, so the
 * kernels must be known to load. */
static inline tw_status fetch_array(tw_plan *plan, tw_residence *residence, tw_use use,
                                    tw_error *err)
{
    if (!residence || !tw_residence_has_left(residence))
        return TW_OK;
    TW_TRY(get_ready(plan, err));
    return tw_residence_fetch(residence, use, err);
}

static tw_status refuse_device_memory(const tw_plan *plan, void *const *data, tw_error *err)
{
    bool is_on_device;
    for (int k = 0; k < plan->slot_count; k++)
        if (is_passed(plan, data, k) && plan->slots[k].span.high)
            TW_TRY(tw_plan_locate(plan, &plan->slots[k], data[k], &is_on_device, err));
    return TW_OK;
}

static tw_status take_array(const tw_slot *slot, const tw_array *array, void **data,
                            tw_residence **residence, tw_error *err)
{
    if (!tw_arrays_match(array, &slot->outer))
        return tw_error_set(err, TW_ERR_ARGUMENT,
                            "the array for %s has another type, shape or layout (%s) than the plan "
                            "was made for (%s); make another plan with it",
                            slot->argument.name, tw_arrangement_print(array->arrangement).text,
                            tw_arrangement_print(slot->outer.arrangement).text);
    *data = array->data;
    *residence = array->residence;
    return TW_OK;
}

static inline tw_status find_source(tw_plan *plan, int k, void *const *data,
                                    tw_array *const *arrays, void **found, tw_residence **residence,
                                    tw_error *err)
{
    tw_slot *slot = &plan->slots[k];
    *residence = NULL;
    if (arrays && arrays[k] && !slot->argument.is_list)
        return take_array(slot, arrays[k], found, residence, err);
    if (is_passed(plan, data, k)) {
        *found = data[k];
        return !slot->argument.is_opaque
                   ? TW_OK
                   : tw_error_set(err, TW_ERR_ARGUMENT,
                                  "%s has the layout %s, which only a library array can have; use "
                                  "tw_plan_run_on_arrays",
                                  slot->argument.name,
                                  tw_arrangement_print(slot->outer.arrangement).text);
    }
    *found = slot->data;
    if (!*found)
        TW_TRY(find_data(plan, slot, found, err));
    *residence = slot->data ? slot->residence : slot->result->residence;
    return TW_OK;
}

tw_status tw_plan_run_with(tw_plan *plan, void *const *data, tw_array *const *arrays, void *stream,
                           tw_error *err)
{
    int count = plan->slot_count;
    void *found[plan->program->tensor_count + 1];
    tw_residence *residences[count + 1];
    memset(found, 0, sizeof found);
    for (int k = 0; k < count; k++) {
        TW_TRY(find_source(plan, k, data, arrays, &found[k], &residences[k], err));
        TW_TRY(check_alignment(&plan->slots[k], found[k], err));
    }
    bool copied[count + 1];
    bool any;
    TW_TRY(find_copies(plan, count, found, copied, &any, err));
    if (plan->device) {
        TW_TRY(get_ready(plan, err));
        return tw_plan_launch(plan, &(tw_sources){found, residences, copied, arrays && any}, stream,
                              err);
    }
    if (plan->may_meet_device)
        TW_TRY(refuse_device_memory(plan, data, err));
    for (int k = 0; (plan->has_arrays || arrays) && k < count; k++)
        TW_TRY(fetch_array(plan, residences[k], plan->slots[k].use | (arrays && any ? TW_READS : 0),
                           err));
    return any ? launch_on_copies(plan, count, found, copied, err) : launch(plan, found, 0, err);
}

tw_status tw_plan_run_on_stream(tw_plan *plan, void *const *data, void *stream, tw_error *err)
{
    return tw_plan_run_with(plan, data, NULL, stream, err);
}

tw_status tw_plan_run_on(tw_plan *plan, void *const *data, tw_error *err)
{
    return tw_plan_run_with(plan, data, NULL, plan->stream, err);
}

tw_status tw_plan_run_on_arrays(tw_plan *plan, tw_array *const *arrays, tw_error *err)
{
    return tw_plan_run_with(plan, NULL, arrays, plan->stream, err);
}

tw_status tw_plan_run(tw_plan *plan, tw_error *err)
{
    if (!plan->is_direct)
        return tw_plan_run_on(plan, NULL, err);
    for (int k = 0; plan->has_arrays && k < plan->slot_count; k++)
        TW_TRY(fetch_array(plan, plan->slots[k].residence, plan->slots[k].use, err));
    return launch(plan, plan->direct, 0, err);
}
