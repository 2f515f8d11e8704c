/* The distinct kernels of a plan, chosen and compiled on all cores. */
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "codegen/cache.h"
#include "codegen/graph.h"
#include "runtime/gpu/fusing.h"
#include "runtime/threads.h"
#include "runtime/workspace.h"

typedef struct {
    tw_hash name;
    int step;
} named_step;

static int by_name(const void *left, const void *right)
{
    const named_step *a = left, *b = right;
    int order = strcmp(a->name.text, b->name.text);
    return order ? order : a->step - b->step;
}

static bool same_buffer(const tw_buffer *a, const tw_buffer *b)
{
    return a->type == b->type && a->low == b->low && a->high == b->high && a->travel == b->travel &&
           a->is_bounded == b->is_bounded && a->least == b->least && a->most == b->most;
}

/* Compares what the name of a group leaves out. */
static bool same_code(const tw_group *a, const tw_group *b)
{
    bool same = a->node_count == b->node_count && a->buffer_count == b->buffer_count &&
                a->update == b->update && a->ragged == b->ragged;
    for (int n = 0; same && n < a->node_count; n++)
        same = tw_nodes_equal(&a->nodes[n], &b->nodes[n]);
    for (int k = 0; same && k < a->buffer_count; k++)
        same = same_buffer(&a->buffers[k], &b->buffers[k]);
    return same;
}

/* Kernels with one leader are adjacent, and the leader comes first. */
static void join_family(tw_executable *e, int step, int leader)
{
    const tw_group *group = &e->plan.steps[step].group;
    const tw_action *action = &e->actions[step];
    int k = leader;
    while (k < e->kernel_count && !same_code(tw_step_group(&e->kernels[k]), group))
        k++;
    if (k == e->kernel_count)
        e->kernels[e->kernel_count++] =
            (tw_compiled_step){{.group = action->cropped ? action->cropped : group},
                               leader,
                               action->cropped ? group : NULL,
                               action->windowed,
                               .is_in_crew = e->actions[step].is_in_crew,
                               .is_fused = e->actions[step].is_fused};
    e->actions[step].compiled = &e->kernels[k];
    e->kernels[leader].runs += e->actions[step].runs;
}

static tw_status list_kernels(tw_executable *e, tw_error *err)
{
    named_step *named = TW_NEW(&e->arena, named_step, e->plan.step_count + 1);
    int count = 0;
    for (int s = 0; s < e->plan.step_count; s++) {
        if (e->plan.steps[s].kind != TW_STEP_KERNEL || e->actions[s].is_recurrent)
            continue;
        tw_text name = {0};
        tw_group_print(&e->plan.steps[s].group, &name);
        tw_text_add(&name, e->actions[s].is_in_crew ? " alone"
                           : e->actions[s].is_fused ? " fused"
                                                    : "");
        if (e->actions[s].cropped) {
            tw_text_format(&name, " tiled %llx ", (unsigned long long)e->actions[s].windowed);
            tw_group_print(e->actions[s].cropped, &name);
        }
        named[count++] = (named_step){tw_hash_bytes(tw_text_string(&name), name.length), s};
        tw_status status = tw_text_status(&name, err);
        tw_text_release(&name);
        TW_TRY(status);
    }
    qsort(named, (size_t)count, sizeof *named, by_name);
    e->kernels = TW_NEW(&e->arena, tw_compiled_step, count);
    for (int n = 0, leader = 0; n < count; n++) {
        if (n > 0 && strcmp(named[n].name.text, named[n - 1].name.text) != 0)
            leader = e->kernel_count;
        join_family(e, named[n].step, leader);
    }
    return TW_OK;
}

/* One job for each kernel. Of those that fail, the first in the list is reported. */
typedef struct batch {
    tw_executable *executable;
    tw_status (*perform)(const struct batch *batch, int kernel, tw_error *err);
    const tw_settings *settings;
    double minor_seconds; /* a kernel that takes less than this in all is minor */
    bool is_fused;        /* which kernels get schedules */
    tw_error *err;
    atomic_int next;
    pthread_mutex_t failing;
    int failed;
    tw_status status;
} batch;

static void take_jobs(void *context, int thread, int count)
{
    (void)thread;
    (void)count;
    batch *b = context;
    tw_error err;
    for (int k; (k = atomic_fetch_add(&b->next, 1)) < b->executable->kernel_count;) {
        tw_status status = b->perform(b, k, &err);
        if (status == TW_OK)
            continue;
        atomic_store(&b->next, b->executable->kernel_count);
        pthread_mutex_lock(&b->failing);
        if (b->status == TW_OK || k < b->failed) {
            b->status = tw_error_set(b->err, status, "%s", err.message);
            b->failed = k;
        }
        pthread_mutex_unlock(&b->failing);
    }
}

static tw_status run_batch(batch *b)
{
    int jobs = b->executable->kernel_count;
    pthread_mutex_init(&b->failing, NULL);
    tw_threads_run(jobs > 1 ? (int)tw_min(jobs, tw_threads_default()) : 1, take_jobs, b);
    pthread_mutex_destroy(&b->failing);
    return b->status;
}

/* A few kernels compile quickly anyway, and runs that were guessed may be wrong by any factor. */
static double find_minor_seconds(const tw_executable *e)
{
    enum { FEW = 8, SHARES = 100 };
    double total = 0;
    for (int k = 0; k < e->kernel_count; k++)
        total += tw_step_rough_total(&e->kernels[k]);
    return e->kernel_count <= FEW || e->is_work_guessed ? 0 : total / SHARES;
}

static tw_status choose_one(const batch *b, int k, tw_error *err)
{
    tw_compiled_step *step = &b->executable->kernels[k];
    tw_settings settings = *b->settings;
    settings.seed += settings.seed ? (uint64_t)k : 0;
    bool is_minor = step->runs > 0 && tw_step_rough_total(step) < b->minor_seconds;
    bool is_due = step->leader == k && step->is_fused == b->is_fused;
    return is_due ? tw_step_choose(step, is_minor, &settings, err) : TW_OK;
}

tw_status tw_executable_schedule(tw_executable *e, bool is_fused, const tw_settings *settings,
                                 tw_error *err)
{
    TW_TRY(
        run_batch(&(batch){e, choose_one, settings, find_minor_seconds(e), is_fused, .err = err}));
    for (tw_compiled_step *step = e->kernels; step < e->kernels + e->kernel_count; step++) {
        step->schedule = e->kernels[step->leader].schedule;
        step->measured = e->kernels[step->leader].measured;
    }
    return TW_OK;
}

tw_status tw_executable_choose(tw_executable *e, const tw_settings *settings, tw_error *err)
{
    TW_TRY(list_kernels(e, err));
    for (int k = 0; k < e->kernel_count; k++) {
        tw_compiled_step *step = &e->kernels[k];
        step->problem =
            (tw_problem){step->problem.group, &e->target,
                         step->is_in_crew || step->whole ? 1 : settings->threads,
                         tw_workspace_room(e, step->is_in_crew), .run_time = settings->run_time};
        if (step->whole && e->memory) /* its tiles are rounded up later, for every thread */
            step->problem.memory = 0;
        step->problem.memory = step->is_fused ? SIZE_MAX : step->problem.memory;
    }
    TW_TRY(tw_executable_schedule(e, false, settings, err));
    return tw_executable_choose_berth(e, settings, err);
}

static tw_status load(const tw_executable *e, tw_kernel **kernel, tw_error *err)
{
    tw_status status = e->device ? tw_kernel_load(*kernel, e->device, err) : TW_OK;
    if (status != TW_OK) {
        tw_kernel_destroy(*kernel);
        *kernel = NULL;
    }
    return status;
}

tw_status tw_executable_make_kernel(const tw_executable *e, const tw_group *group,
                                    const tw_schedule *schedule, tw_kernel **kernel, tw_error *err)
{
    TW_TRY(tw_kernel_create(group, schedule, &e->target, true, kernel, err));
    return load(e, kernel, err);
}

tw_status tw_executable_make_fused(const tw_executable *e, const tw_fused *fused, bool narrow,
                                   tw_kernel **kernel, tw_error *err)
{
    TW_TRY(tw_kernel_fuse(fused, &e->target, narrow, kernel, err));
    return load(e, kernel, err);
}

static tw_status compile_one(const batch *b, int k, tw_error *err)
{
    tw_compiled_step *step = &b->executable->kernels[k];
    if (step->kernel || step->is_fused)
        return TW_OK;
    tw_schedule schedule = tw_step_schedule(step, &step->schedule);
    return tw_executable_make_kernel(b->executable, tw_step_group(step), &schedule, &step->kernel,
                                     err);
}

tw_status tw_executable_compile(tw_executable *e, tw_error *err)
{
    for (tw_compiled_nest *nest = e->nests; nest < e->nests + e->nest_count; nest++)
        if (!nest->kernel)
            TW_TRY(tw_executable_make_fused(e, &nest->fused, false, &nest->kernel, err));
    return run_batch(&(batch){e, compile_one, .err = err});
}
