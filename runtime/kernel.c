/* Makes kernels, and runs their tasks on threads. */
#include "runtime/kernel.h"

#include <math.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "codegen/cpu/nest.h"
#include "runtime/blas.h"
#include "runtime/kernel_parts.h"
#include "runtime/threads.h"
#include "tuner/model.h"

enum { CHUNKS_A_THREAD = 16 };

typedef struct {
    tw_kernel *kernel;
    const tw_group *group;
    const tw_schedule *schedule;
    const tw_target *target;
    tw_arena *arena;      /* for what only generating needs */
    const tw_text *image; /* of a GPU's kernel, if it is compiled already */
    tw_text source;
    const tw_fused *fused; /* in place of the group; of the schedule, only `narrow` then counts */
    const tw_leap *leap;   /* likewise */
    const tw_leap_schedule *leaping;
    const tw_recurrence *recurrence; /* likewise */
} building;

static void note_tasks(const building *b)
{
    tw_kernel *kernel = b->kernel;
    tw_anatomy *anatomy = TW_NEW(b->arena, tw_anatomy, 1);
    tw_tiling tiling;
    tw_anatomy_analyse(b->group, b->target, anatomy);
    tw_tiling_make(anatomy, b->schedule, &tiling);
    kernel->seconds = tw_model_estimate(&tiling, &tw_usual_costs).seconds;
    tw_tiling_task_strides(&tiling, kernel->task_strides);
    kernel->axis_count = b->group->axis_count;
    for (int axis = 0; axis < kernel->axis_count; axis++) {
        kernel->tiles[axis] = tiling.tiles[TW_AT_OUTER][axis];
        kernel->skips[axis] = axis == tiling.peeled ? tiling.skip : 0;
    }
}

static tw_status generate(void *context, tw_error *err)
{
    building *b = context;
    if (b->recurrence)
        tw_recurrence_generate(b->arena, b->recurrence, b->target, &b->kernel->launch, &b->source);
    else if (b->leap)
        tw_leap_generate(b->arena, b->leap, b->leaping, b->target, &b->kernel->launch, &b->source);
    else if (b->fused)
        tw_fused_generate(b->arena, b->fused, b->target, b->schedule->narrow, &b->kernel->launch,
                          &b->source);
    else
        tw_generate(b->arena, b->group, b->schedule, b->target, &b->kernel->launch, &b->source);
    if (b->recurrence)
        b->kernel->seconds = b->recurrence->seconds;
    else if (!tw_target_is_gpu(b->target))
        note_tasks(b);
    return tw_text_status(&b->source, err);
}

/* Copies what the launch points to out of the generator's arena. */
static tw_status keep_launch(void *context, tw_error *err)
{
    building *b = context;
    tw_kernel *kernel = b->kernel;
    if (b->schedule->blas) {
        kernel->gemm = TW_NEW(&kernel->arena, tw_gemm, 1);
        tw_gemm_match(b->group, kernel->gemm);
        return tw_target_is_gpu(b->target) ? TW_OK : tw_blas_load(err);
    }
    for (int p = 0; p < kernel->launch.phase_count; p++) {
        tw_phase *phase = &kernel->launch.phases[p];
        phase->buffers =
            tw_arena_copy(&kernel->arena, phase->buffers, (size_t)phase->buffer_count, sizeof(int));
        phase->sizes =
            tw_arena_copy(&kernel->arena, phase->sizes, (size_t)phase->size_count, sizeof(int64_t));
        TW_EACH_AXIS (axis, b->schedule->windowed) /* the window starts as the whole */
            phase->sizes[tw_size_slot(b->group, 0, (int)axis)] = 0;
    }
    return TW_OK;
}

static tw_status build(building *b, bool keep, tw_error *err)
{
    tw_kernel *kernel = b->kernel;
    if (!b->schedule->blas)
        TW_TRY(tw_arena_guard(b->arena, generate, b, err));
    TW_TRY(tw_arena_guard(&kernel->arena, keep_launch, b, err));
    if (b->schedule->blas)
        return TW_OK;
    const char *source = tw_text_string(&b->source);
    if (b->image)
        return tw_binary_adopt(source, b->target, keep, b->image, &kernel->cubin,
                               &kernel->resources, err);
    if (tw_target_is_gpu(b->target))
        return tw_binary_cubin(source, b->target, keep, &kernel->cubin, &kernel->resources, err);
    TW_TRY(tw_binary_load(source, b->target, keep, &kernel->binary, err));
    for (int p = 0; p < kernel->launch.phase_count; p++) {
        const char *symbol = kernel->launch.phases[p].symbol;
        kernel->functions[p] = (tw_function *)tw_binary_symbol(kernel->binary, symbol);
        if (!kernel->functions[p])
            return tw_error_set(err, TW_ERR_COMPILER, "the compiled kernel lacks `%s`", symbol);
    }
    return TW_OK;
}

tw_status tw_kernel_create(const tw_group *group, const tw_schedule *schedule,
                           const tw_target *target, bool keep, tw_kernel **kernel, tw_error *err)
{
    return tw_kernel_adopt(group, schedule, target, NULL, keep, kernel, err);
}

static tw_status create(building b, bool keep, tw_kernel **kernel, tw_error *err)
{
    tw_arena arena = {0};
    b.arena = &arena;
    b.kernel = calloc(1, sizeof(tw_kernel));
    if (!b.kernel)
        return tw_error_set(err, TW_ERR_MEMORY, "out of memory");
    b.kernel->threads = b.schedule->threads;
    b.kernel->buffer_count = b.group->buffer_count;
    b.kernel->element_bytes = (size_t)tw_types[b.group->buffers[0].type].size;
    tw_status status = build(&b, keep, err);
    tw_text_release(&b.source);
    tw_arena_release(&arena);
    if (status == TW_OK)
        *kernel = b.kernel;
    else
        tw_kernel_destroy(b.kernel);
    return status;
}

tw_status tw_kernel_adopt(const tw_group *group, const tw_schedule *schedule,
                          const tw_target *target, const tw_text *image, bool keep,
                          tw_kernel **kernel, tw_error *err)
{
    *kernel = NULL;
    TW_TRY(tw_schedule_check(schedule, group, target, err));
    return create((building){.group = group, schedule, target, .image = image}, keep, kernel, err);
}

tw_status tw_kernel_fuse(const tw_fused *fused, const tw_target *target, bool narrow,
                         tw_kernel **kernel, tw_error *err)
{
    *kernel = NULL;
    tw_schedule schedule = {.narrow = narrow};
    return create((building){.group = &fused->call.group, &schedule, target, .fused = fused}, true,
                  kernel, err);
}

tw_status tw_kernel_leap(const tw_leap *leap, const tw_leap_schedule *schedule,
                         const tw_target *target, tw_kernel **kernel, tw_error *err)
{
    *kernel = NULL;
    building b = {.group = &leap->call.group, &(tw_schedule){0}, target, .leap = leap, schedule};
    return create(b, true, kernel, err);
}

tw_status tw_kernel_recur(const tw_recurrence *recurrence, const tw_target *target,
                          tw_kernel **kernel, tw_error *err)
{
    *kernel = NULL;
    tw_schedule schedule = {.threads = recurrence->threads};
    building b = {.group = &recurrence->call.group, &schedule, target, .recurrence = recurrence};
    return create(b, true, kernel, err);
}

void tw_kernel_destroy(tw_kernel *kernel)
{
    if (!kernel)
        return;
    tw_binary_destroy(kernel->binary);
    tw_module_unload(kernel->device, kernel->module);
    tw_text_release(&kernel->cubin);
    tw_arena_release(&kernel->arena);
    free(kernel);
}

size_t tw_kernel_scratch_bytes(const tw_kernel *kernel)
{
    return kernel->launch.shared_bytes + kernel->launch.thread_bytes * (size_t)kernel->threads;
}

typedef struct {
    _Alignas(TW_LINE_BYTES) _Atomic int64_t next;
    int64_t end;
} queue;

typedef struct {
    tw_function *function;
    void *const *buffers;
    const int64_t *sizes;
    char *scratch;
    size_t thread_bytes;
    int64_t chunk;
    int queue_count;
    queue *queues;
} job;

/* Each thread has its own range, so it meets the same data on every call; then it helps the rest.
 */
static void work(void *context, int thread, int count)
{
    const job *j = context;
    char *scratch = j->thread_bytes ? j->scratch + j->thread_bytes * (size_t)thread : NULL;
    if (!j->queues) { /* a task each: nothing to balance, and sharing counters would take longer */
        int64_t tasks = j->queue_count;
        j->function(j->buffers, j->sizes, scratch, tasks * thread / count,
                    tasks * (thread + 1) / count, true);
        return;
    }
    bool fresh = true;
    for (int visited = 0; visited < j->queue_count; visited++) {
        queue *q = &j->queues[(thread + visited) % j->queue_count];
        while (atomic_load_explicit(&q->next, memory_order_relaxed) < q->end) {
            int64_t first = atomic_fetch_add_explicit(&q->next, j->chunk, memory_order_relaxed);
            if (first >= q->end)
                break;
            j->function(j->buffers, j->sizes, scratch, first, tw_min(first + j->chunk, q->end),
                        fresh);
            fresh = false;
        }
    }
}

static void run_phase(const tw_kernel *kernel, int p, void *const *buffers, char *scratch,
                      int64_t tasks)
{
    const tw_phase *phase = &kernel->launch.phases[p];
    int threads = (int)tw_min(phase->threads, tasks);
    if (threads <= 1 || !tw_threads_are_worthwhile(kernel->seconds)) {
        kernel->functions[p](buffers, phase->sizes, scratch, 0, tasks, true);
        return;
    }
    queue queues[threads];
    for (int t = 0; t < threads; t++) {
        atomic_init(&queues[t].next, tasks * t / threads);
        queues[t].end = tasks * (t + 1) / threads;
    }
    job j = {kernel->functions[p],
             buffers,
             phase->sizes,
             scratch,
             kernel->launch.thread_bytes,
             tw_max(tasks / threads / CHUNKS_A_THREAD, 1),
             threads,
             tasks > threads ? queues : NULL};
    tw_threads_run(threads, work, &j);
}

void tw_kernel_run(const tw_kernel *kernel, void *const *buffers, void *scratch)
{
    if (kernel->launch.phase_count == 1) {
        run_phase(kernel, 0, buffers, scratch, kernel->launch.phases[0].tasks);
        return;
    }
    if (kernel->gemm)
        tw_blas_run(kernel->gemm, buffers, kernel->threads);
    for (int p = 0; p < kernel->launch.phase_count; p++) {
        const tw_phase *phase = &kernel->launch.phases[p];
        void *own[phase->buffer_count];
        tw_phase_gather(phase, buffers, scratch, own);
        run_phase(kernel, p, own, (char *)scratch + kernel->launch.shared_bytes, phase->tasks);
    }
}

void tw_kernel_run_windows(const tw_kernel *kernel, void *const *buffers, void *scratch,
                           const tw_window *windows, int count)
{
    int64_t sizes[2 * TW_MAX_AXES]; /* the extents, then the starts: see tw_size_slot */
    int axes = kernel->axis_count;
    memcpy(sizes, kernel->launch.phases[0].sizes, 2 * sizeof *sizes * (size_t)axes);
    for (const tw_window *window = windows; window < windows + count; window++) {
        if (window->axis == TW_NONE)
            continue;
        sizes[window->axis] = window->length;
        sizes[axes + window->axis] = window->first;
    }
    kernel->functions[0](buffers, sizes, scratch, 0, 1, true);
}

/* 0 if only a whole run completes any output. */
static int64_t sampled_tasks(const tw_kernel *kernel, double share)
{
    if (kernel->launch.phase_count != 1)
        return 0;
    int64_t tasks = kernel->launch.phases[0].tasks;
    return tw_min(tw_round_up((int64_t)fmax(ceil(share * (double)tasks), 1), kernel->threads),
                  tasks);
}

double tw_kernel_sample(const tw_kernel *kernel, void *const *buffers, void *scratch, double share)
{
    int64_t tasks = sampled_tasks(kernel, share);
    if (!tasks) {
        tw_kernel_run(kernel, buffers, scratch);
        return 1;
    }
    run_phase(kernel, 0, buffers, scratch, tasks);
    return (double)tasks / (double)kernel->launch.phases[0].tasks;
}

bool tw_kernel_sample_covers(const tw_kernel *kernel, double share, const int64_t *position)
{
    int64_t tasks = sampled_tasks(kernel, share), task = 0;
    for (int axis = 0; axis < kernel->axis_count; axis++)
        if (kernel->task_strides[axis])
            task += (position[axis] + kernel->skips[axis]) / kernel->tiles[axis] *
                    kernel->task_strides[axis];
    return !tasks || task < tasks;
}
