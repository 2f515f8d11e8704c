/* Makes plans, and answers questions about them. */
#include "runtime/plan.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/layout/conversion.h"

enum { MAX_THREADS = 4096 };

typedef struct {
    tw_plan *plan;
    const tw_args *args;
    const tw_options *options;
} planning;

tw_status tw_options_check(const tw_options *options, tw_error *err)
{
    tw_device_name name;
    TW_TRY(tw_device_name_parse(options->device, &name, err));
    if (options->threads < 0 || options->threads > MAX_THREADS)
        return tw_error_set(err, TW_ERR_ARGUMENT, "cannot use %d threads; the most is %d",
                            options->threads, MAX_THREADS);
    return tw_chooser_read(&(tw_chooser){0}, options, err);
}

tw_status tw_budget_check(double seconds, tw_error *err)
{
    if (!isfinite(seconds) || seconds <= 0)
        return tw_error_set(err, TW_ERR_ARGUMENT,
                            "the tuning budget must be a positive number of seconds, not %g",
                            seconds);
    return TW_OK;
}

static void update_workload(tw_plan *plan)
{
    tw_work work = tw_executable_work(plan->executable);
    work.scratch_bytes += tw_conversion_bytes(plan->conversion);
    plan->work_varies = work.varies;
    plan->workload = (tw_workload){work.flops,         work.bytes_read,       work.bytes_written,
                                   work.scratch_bytes, work.single_precision, work.tuned};
}

static tw_status suggest_evaluator(tw_status status, tw_error *err)
{
    if (status != TW_ERR_UNSUPPORTED || !err)
        return status;
    tw_error cause = *err;
    return tw_error_set(err, status,
                        "%.1900s\nThe plain evaluator runs it: pass --reference (reference=True in "
                        "Python, tw_options.reference in C).",
                        cause.message);
}

/* The input scalars that were given by value, or have a default. */
static const void *const *find_scalars(tw_plan *plan)
{
    const void **scalars = TW_NEW(&plan->arena, const void *, plan->program->tensor_count);
    for (int k = 0; k < plan->slot_count; k++)
        if (plan->slots[k].has_value && !plan->slots[k].is_output)
            scalars[k] = &plan->slots[k].value;
    return scalars;
}

static tw_status create_executable(tw_plan *plan, const tw_args *args, const tw_options *options,
                                   tw_error *err)
{
    size_t copies = 0;
    for (int k = 0; k < plan->slot_count; k++) {
        const tw_slot *slot = &plan->slots[k];
        tw_span span = tw_array_span(&slot->inner);
        /* An output that was left out may yet be passed in host memory. */
        bool may_be_staged = plan->device && slot->is_output && !slot->argument.is_given;
        if ((slot->converts || slot->is_staged || may_be_staged) && slot->inner.rank > 0)
            copies += (size_t)(span.high - span.low);
    }
    if (options->memory && copies >= options->memory)
        return tw_error_set(err, TW_ERR_MEMORY, "%s needs %zu bytes, but memory is capped at %zu",
                            plan->device ? "copying the arguments to the GPU"
                                         : "converting the inputs' types",
                            copies, options->memory);
    tw_settings settings = {.target = options->target,
                            .threads = options->threads,
                            .memory = options->memory ? options->memory - copies : 0,
                            .untuned = options->untuned,
                            .device = plan->device,
                            .scalars = find_scalars(plan)};
    TW_TRY(tw_conversion_plan(plan, args, &settings, err));
    if (!plan->executable)
        TW_TRY(
            suggest_evaluator(tw_executable_create(plan->placement.program, plan->placement.views,
                                                   &settings, &plan->executable, err),
                              err));
    update_workload(plan);
    return TW_OK;
}

static tw_status build(void *context, tw_error *err)
{
    const planning *job = context;
    tw_plan *plan = job->plan;
    TW_TRY(tw_args_bind(job->args, false, &plan->arena, &plan->program, err));
    const tw_program *program = plan->program;
    if (program->tensor_count > TW_MAX_PLAN_TENSORS)
        return tw_error_set(err, TW_ERR_SPEC, "kernel %s uses %d tensors; the limit is %d",
                            program->name, program->tensor_count, TW_MAX_PLAN_TENSORS);
    TW_TRY(tw_plan_make_slots(plan, job->args, job->options, err));
    TW_TRY(tw_plan_check_data(plan, err));
    return job->options->reference ? TW_OK : create_executable(plan, job->args, job->options, err);
}

tw_status tw_plan_create(const tw_args *args, const tw_options *options, tw_plan **plan,
                         tw_error *err)
{
    static const tw_options defaults = {0};
    *plan = NULL;
    planning job = {.args = args, .options = options ? options : &defaults};
    TW_TRY(tw_options_check(job.options, err));
    job.plan = calloc(1, sizeof *job.plan);
    if (!job.plan)
        return tw_error_set(err, TW_ERR_MEMORY, "out of memory");
    pthread_mutex_init(&job.plan->loading, NULL);
    atomic_init(&job.plan->is_ready, job.options->reference);
    job.plan->is_reference = job.options->reference;
    job.plan->memory = job.options->memory;
    tw_status status = tw_arena_guard(&job.plan->arena, build, &job, err);
    if (status == TW_OK)
        *plan = job.plan;
    else
        tw_plan_destroy(job.plan);
    return status;
}

void tw_plan_destroy(tw_plan *plan)
{
    if (!plan)
        return;
    tw_conversion_destroy(plan->conversion);
    tw_executable_destroy(plan->executable);
    for (int k = 0; k < plan->slot_count; k++)
        tw_array_destroy(plan->slots[k].result);
    pthread_mutex_destroy(&plan->loading);
    tw_arena_release(&plan->arena);
    free(plan);
}

tw_status tw_plan_compile(tw_plan *plan, tw_error *err)
{
    tw_status status = TW_OK;
    pthread_mutex_lock(&plan->loading);
    if (!atomic_load(&plan->is_ready)) {
        status = suggest_evaluator(tw_executable_load(plan->executable, err), err);
        status = status == TW_OK ? tw_conversion_load(plan->conversion, err) : status;
    }
    atomic_store(&plan->is_ready, status == TW_OK);
    pthread_mutex_unlock(&plan->loading);
    return status;
}

int tw_plan_find(const tw_plan *plan, const char *name)
{
    for (int k = 0; name && k < plan->slot_count; k++)
        if (strcmp(plan->slots[k].argument.name, name) == 0)
            return k;
    return -1;
}

const tw_argument *tw_plan_argument(const tw_plan *plan, int index)
{
    return index >= 0 && index < plan->slot_count ? &plan->slots[index].argument : NULL;
}

const tw_array *tw_plan_result(const tw_plan *plan, const char *name)
{
    int index = tw_plan_find(plan, name);
    return index < 0 ? NULL : plan->slots[index].result;
}

const tw_workload *tw_plan_workload(const tw_plan *plan)
{
    return &plan->workload;
}

tw_status tw_plan_set_scalar(tw_plan *plan, const char *name, tw_type type, const void *value,
                             tw_error *err)
{
    if (!name || !value)
        return tw_error_set(err, TW_ERR_ARGUMENT, "a scalar's name or value is NULL");
    int index = tw_plan_find(plan, name);
    if (index < 0 || plan->slots[index].outer.rank > 0)
        return tw_error_set(err, TW_ERR_ARGUMENT, "'%s' is not a scalar of kernel %s", name,
                            plan->program->name);
    tw_slot *slot = &plan->slots[index];
    if (slot->in_memory)
        return tw_error_set(err, TW_ERR_ARGUMENT,
                            "%s lives in the caller's memory; change it there instead", name);
    bool had_value = slot->has_value;
    TW_TRY(tw_slot_take_value(slot, type, value, err));
    return had_value ? TW_OK : tw_plan_check_data(plan, err);
}

typedef struct {
    tw_progress_callback *callback;
    void *context;
} listener;

static bool relay(void *context, const tw_tuning_state *state)
{
    const listener *to = context;
    tw_progress progress = {state->kernel, state->kernel_count, state->tried,
                            state->failed, state->elapsed,      state->budget,
                            state->first,  state->best,         state->runs};
    return to->callback(to->context, &progress);
}

static tw_status need_executable(const tw_plan *plan, const char *action, tw_error *err)
{
    if (plan->executable)
        return TW_OK;
    return tw_error_set(err, TW_ERR_ARGUMENT,
                        "the plain evaluator (reference) generates no kernel to %s", action);
}

tw_status tw_plan_tune(tw_plan *plan, double seconds, tw_progress_callback *callback, void *context,
                       tw_error *err)
{
    TW_TRY(need_executable(plan, "tune", err));
    TW_TRY(tw_budget_check(seconds, err));
    TW_TRY(tw_plan_compile(plan, err));
    listener to = {callback, context};
    tw_status status =
        tw_executable_tune(plan->executable, seconds, callback ? relay : NULL, &to, err);
    update_workload(plan);
    return status;
}

/* Gives the caller the text if all went well, and releases it otherwise. */
static tw_status hand_over(tw_status status, tw_text *text, char **string, tw_error *err)
{
    tw_text_add(text, "");
    if (status == TW_OK)
        status = tw_text_status(text, err);
    if (status == TW_OK)
        *string = text->data;
    else
        tw_text_release(text);
    return status;
}

tw_status tw_plan_explain(const tw_plan *plan, char **text, tw_error *err)
{
    *text = NULL;
    tw_text made = {0};
    tw_status status = TW_OK;
    tw_program_print(plan->program, &made);
    tw_text_add(&made, "\n");
    if (plan->executable) {
        tw_plan_explain_layouts(plan, &made);
        status = tw_executable_explain(plan->executable, &made, err);
    } else {
        tw_text_add(&made, "runs on the plain evaluator\n");
    }
    return hand_over(status, &made, text, err);
}

tw_status tw_plan_emit(const tw_plan *plan, int index, char **source, tw_error *err)
{
    *source = NULL;
    TW_TRY(need_executable(plan, "emit", err));
    if (index < 0 || index >= tw_executable_kernel_count(plan->executable))
        return TW_OK;
    tw_text made = {0};
    return hand_over(tw_executable_source(plan->executable, index, &made, err), &made, source, err);
}
