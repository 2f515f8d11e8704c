/* Runs a plan on a GPU: brings each argument there, queues the steps, and brings back the outputs
 * that the caller has on the host. With everything on the device already, nothing here waits. */
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "runtime/plan.h"

/* What a run holds for one argument. */
typedef struct {
    void *taken;   /* device memory */
    void *staging; /* host memory, which an upload may still be reading */
    bool comes_back;
    tw_cell scalar; /* an input's value, converted */
} transfer;

typedef struct {
    tw_plan *plan;
    const tw_sources *sources;
    void *stream;
    void **data;          /* on the device */
    const void **scalars; /* on the host */
    transfer *transfers;
    size_t copies; /* bytes of the plan's memory that they have taken */
    bool must_wait;
} run;

static size_t span_bytes(tw_span span)
{
    return (size_t)(span.high - span.low);
}

/* Whether the caller's bytes can move as they lie: no gap between them is ours to touch. */
static bool moves_whole(const tw_slot *slot)
{
    int64_t bytes = tw_types[slot->outer.type].size;
    for (int axis = 0; axis < slot->outer.rank; axis++)
        bytes *= slot->outer.strides[axis] ? slot->outer.extents[axis] : 1;
    return !slot->converts && !slot->is_packed && (size_t)bytes == span_bytes(slot->span);
}

/* Room for the argument as the kernels see it, with its first element aligned. */
static tw_status take_room(run *r, int k, tw_error *err)
{
    const tw_slot *slot = &r->plan->slots[k];
    tw_span span = tw_array_span(&slot->inner);
    int64_t before = tw_round_up(-span.low, TW_WIDEST_ACCESS);
    if (slot->inner.rank > 0)
        TW_TRY(tw_plan_count_copy(r->plan, slot, &r->copies, err));
    TW_TRY(tw_device_take(r->plan->device, (size_t)(before + span.high), slot->argument.name,
                          r->stream, &r->transfers[k].taken, err));
    r->data[k] = (char *)r->transfers[k].taken + before;
    return TW_OK;
}

/* `host` is laid out as the kernels see the argument. */
static tw_status upload(const run *r, int k, const char *host, tw_error *err)
{
    tw_span span = tw_array_span(&r->plan->slots[k].inner);
    return tw_device_upload(r->plan->device, (char *)r->data[k] + span.low, host + span.low,
                            span_bytes(span), r->stream, err);
}

static tw_status download(const run *r, char *host, const char *memory, tw_span span, tw_error *err)
{
    return tw_device_download(r->plan->device, host + span.low, memory + span.low, span_bytes(span),
                              r->stream, err);
}

static tw_status send_scalar(run *r, int k, const void *host, tw_error *err)
{
    const tw_slot *slot = &r->plan->slots[k];
    size_t bytes = (size_t)tw_types[slot->inner.type].size;
    tw_cell *value = &r->transfers[k].scalar; /* the caller's may be pinned, and so read later */
    r->scalars[k] = value;
    if (slot->converts)
        TW_TRY(tw_array_copy_element(slot->inner.type, value, slot->outer.type, host,
                                     slot->argument.name, err));
    else
        memcpy(value, host, bytes);
    TW_TRY(tw_device_constant(r->plan->device, value, bytes, &r->data[k], err));
    if (r->data[k])
        return TW_OK;
    TW_TRY(take_room(r, k, err));
    return upload(r, k, value->bytes, err);
}

static tw_status send_from_host(run *r, int k, void *host, tw_error *err)
{
    const tw_slot *slot = &r->plan->slots[k];
    if (slot->inner.rank == 0 && !slot->is_output)
        return send_scalar(r, k, host, err);
    TW_TRY(take_room(r, k, err));
    r->must_wait = true;
    r->transfers[k].comes_back = slot->is_output;
    if (slot->argument.is_overwritten)
        return TW_OK;
    if (moves_whole(slot))
        return upload(r, k, host, err);
    tw_array to = slot->inner, from = slot->outer;
    from.data = host;
    TW_TRY(tw_array_reserve(&to, slot->argument.name, false, err));
    r->transfers[k].staging = to.base;
    TW_TRY(tw_array_copy(&to, &from, slot->argument.name, err));
    return upload(r, k, to.data, err);
}

/* The host converts, since it can refuse an integer that does not fit. */
static tw_status send_through_host(run *r, int k, const void *memory, tw_error *err)
{
    const tw_slot *slot = &r->plan->slots[k];
    if (slot->is_output)
        return tw_error_set(err, TW_ERR_ARGUMENT,
                            "the output %s is in device memory, but the plan was made to pack it "
                            "from the host; make another plan with this memory",
                            slot->argument.name);
    tw_array copy = slot->outer;
    TW_TRY(tw_array_reserve(&copy, slot->argument.name, false, err));
    tw_status status = download(r, copy.data, memory, slot->span, err);
    if (status == TW_OK)
        status = send_from_host(r, k, copy.data, err);
    free(copy.base);
    return status;
}

static tw_status use_device_memory(run *r, int k, char *memory, tw_error *err)
{
    tw_span span = r->plan->slots[k].span;
    r->data[k] = memory;
    if (!r->sources->copied[k])
        return TW_OK;
    TW_TRY(take_room(r, k, err));
    return tw_device_copy(r->plan->device, (char *)r->data[k] + span.low, memory + span.low,
                          span_bytes(span), r->stream, err);
}

/* An output that was left out starts as its default, or as zeros. */
static tw_status send_result(run *r, int k, tw_error *err)
{
    const tw_slot *slot = &r->plan->slots[k];
    TW_TRY(tw_residence_send(r->sources->residences[k], TW_WRITES, r->plan->device, r->stream,
                             slot->argument.name, &r->data[k], err));
    if (slot->has_value)
        return upload(r, k, slot->value.bytes, err);
    if (slot->argument.is_overwritten)
        return TW_OK;
    return tw_device_fill(r->plan->device, r->data[k], 0, span_bytes(slot->span), r->stream, err);
}

static tw_status send_array(run *r, int k, tw_error *err)
{
    const tw_slot *slot = &r->plan->slots[k];
    tw_residence *residence = r->sources->residences[k];
    if (slot->result && residence == slot->result->residence)
        return send_result(r, k, err);
    if (slot->converts) {
        TW_TRY(tw_residence_fetch(residence, slot->use | TW_READS, err));
        return send_from_host(r, k, r->sources->data[k], err);
    }
    void *memory;
    tw_use use = slot->use | (r->sources->has_copies ? TW_READS : 0);
    TW_TRY(tw_residence_send(residence, use, r->plan->device, r->stream, slot->argument.name,
                             &memory, err));
    return use_device_memory(r, k, memory, err);
}

static tw_status send(run *r, int k, tw_error *err)
{
    const tw_slot *slot = &r->plan->slots[k];
    void *data = r->sources->data[k];
    if (span_bytes(slot->span) == 0)
        return TW_OK;
    if (r->sources->residences[k])
        return send_array(r, k, err);
    bool is_on_device = false;
    if (data != &slot->value)
        TW_TRY(tw_plan_locate(r->plan, slot, data, &is_on_device, err));
    if (!is_on_device)
        return send_from_host(r, k, data, err);
    if (slot->converts || slot->is_packed)
        return send_through_host(r, k, data, err);
    return use_device_memory(r, k, data, err);
}

static tw_status bring_back(const run *r, int k, tw_error *err)
{
    const tw_slot *slot = &r->plan->slots[k];
    if (moves_whole(slot))
        return download(r, r->sources->data[k], r->data[k], slot->span, err);
    tw_array to = slot->outer, from = slot->inner;
    to.data = r->sources->data[k];
    TW_TRY(tw_array_reserve(&from, slot->argument.name, false, err));
    tw_status status = download(r, from.data, r->data[k], tw_array_span(&from), err);
    if (status == TW_OK)
        status = tw_array_copy(&to, &from, slot->argument.name, err);
    free(from.base);
    return status;
}

static tw_status perform(run *r, tw_error *err)
{
    const tw_plan *plan = r->plan;
    for (int k = 0; k < plan->slot_count; k++)
        TW_TRY(send(r, k, err));
    TW_TRY(tw_plan_call(r->plan, &(tw_call){r->data, r->scalars, r->stream, .copies = r->copies},
                        err));
    for (int k = 0; k < plan->slot_count; k++)
        if (plan->slots[k].is_output && r->sources->residences[k] && r->data[k] &&
            !r->transfers[k].comes_back)
            tw_residence_note_written(r->sources->residences[k]);
    for (int k = 0; k < plan->slot_count; k++)
        if (r->transfers[k].comes_back)
            TW_TRY(bring_back(r, k, err));
    return TW_OK;
}

tw_status tw_plan_launch(tw_plan *plan, const tw_sources *sources, void *stream, tw_error *err)
{
    void *data[plan->program->tensor_count + 1];
    const void *scalars[plan->program->tensor_count + 1];
    transfer transfers[plan->slot_count + 1];
    memset(data, 0, sizeof data);
    memset(scalars, 0, sizeof scalars);
    memset(transfers, 0, sizeof transfers);
    run r = {plan, sources, stream, data, scalars, transfers, 0, false};
    TW_TRY(tw_device_enter(plan->device, err));
    tw_status status = perform(&r, err);
    for (int k = 0; k < plan->slot_count; k++)
        tw_device_give_back(plan->device, transfers[k].taken, stream);
    if (r.must_wait) {
        tw_status waited = tw_device_wait(plan->device, stream, status == TW_OK ? err : NULL);
        status = status == TW_OK ? waited : status;
    }
    for (int k = 0; k < plan->slot_count; k++)
        free(transfers[k].staging);
    tw_device_leave(plan->device);
    return status;
}
