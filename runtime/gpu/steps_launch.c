/* What only a GPU needs of an executable: tables on the device, and twins for odd pointers. */
#include <stdatomic.h>

#include "base/numbers.h"
#include "runtime/compiled.h"
#include "tuner/choose.h"

static size_t table_bytes(const tw_executable *e, int storage)
{
    if (!e->plan.storages[storage].table)
        return 0;
    const tw_tensor *tensor = e->program->tensors[storage];
    int64_t bytes = tw_types[tensor->type].size;
    for (int axis = 0; axis < tensor->rank; axis++)
        bytes *= tensor->extents[axis];
    return (size_t)bytes;
}

static size_t padded(size_t bytes)
{
    return (size_t)tw_round_up((int64_t)bytes, TW_DEVICE_ALIGNMENT);
}

static tw_status upload_tables(tw_executable *e, char *memory, tw_error *err)
{
    for (int s = 0; s < e->plan.storage_count; memory += padded(table_bytes(e, s++)))
        TW_TRY(tw_device_upload(e->device, memory, e->plan.storages[s].table, table_bytes(e, s),
                                NULL, err));
    return tw_device_wait(e->device, NULL, err);
}

tw_status tw_executable_move_tables(tw_executable *e, tw_error *err)
{
    size_t bytes = 0;
    for (int s = 0; s < e->plan.storage_count; s++)
        bytes += padded(table_bytes(e, s));
    if (e->tables || !bytes)
        return TW_OK;
    void *memory;
    TW_TRY(tw_device_allocate(e->device, bytes, "the constant tables", &memory, err));
    tw_status status = upload_tables(e, memory, err);
    if (status != TW_OK) {
        tw_device_free(e->device, memory);
        return status;
    }
    char *next = e->tables = memory;
    for (int s = 0; s < e->plan.storage_count; next += padded(table_bytes(e, s++)))
        if (e->plan.storages[s].table)
            e->plan.storages[s].table = next;
    return TW_OK;
}

static tw_status make_twin(tw_executable *e, const tw_action *action, tw_kernel **twin,
                           tw_error *err)
{
    if (action->nest)
        return tw_executable_make_fused(e, &action->nest->fused, true, twin, err);
    const tw_compiled_step *step = action->compiled;
    tw_schedule schedule = step->schedule;
    if (schedule.blas)
        TW_TRY(tw_choose_first(&step->problem, &schedule, err));
    schedule.narrow = true;
    return tw_executable_make_kernel(e, step->problem.group, &schedule, twin, err);
}

static tw_status find_twin(tw_executable *e, const tw_action *action, tw_kernel **twin,
                           tw_error *err)
{
    tw_kernel *_Atomic *kept = action->nest ? &action->nest->twin : &action->compiled->twin;
    if ((*twin = atomic_load(kept)))
        return TW_OK;
    pthread_mutex_lock(&e->twinning);
    tw_status status = (*twin = atomic_load(kept)) ? TW_OK : make_twin(e, action, twin, err);
    atomic_store(kept, *twin);
    pthread_mutex_unlock(&e->twinning);
    return status;
}

tw_status tw_executable_queue(tw_executable *e, const tw_action *action, void *const *buffers,
                              void *scratch, void *stream, tw_error *err)
{
    tw_kernel *kernel = action->nest ? action->nest->kernel : action->compiled->kernel;
    if (!tw_kernel_accepts(kernel, buffers))
        TW_TRY(find_twin(e, action, &kernel, err));
    size_t bytes = tw_kernel_scratch_bytes(kernel);
    if (bytes <= e->workspace_bytes - e->stored_bytes)
        return tw_kernel_launch(kernel, buffers, scratch, stream, err);
    /* Only a twin that stands in for cuBLAS needs more than was planned. */
    TW_TRY(tw_device_take(e->device, bytes, "the plan's scratch", stream, &scratch, err));
    tw_status status = tw_kernel_launch(kernel, buffers, scratch, stream, err);
    tw_device_give_back(e->device, scratch, stream);
    return status;
}
