/* Makes, loads and tunes the steps of a plan. */
#include <math.h>
#include <stdlib.h>

#include "base/numbers.h"
#include "codegen/fusion/fusion.h"
#include "codegen/plan/notes.h"
#include "runtime/gpu/leaping.h"
#include "runtime/recurrences.h"
#include "runtime/threads.h"
#include "runtime/time_tiles.h"
#include "runtime/tune.h"
#include "runtime/workspace.h"

typedef struct {
    tw_executable *executable;
    const tw_view *views;
    const tw_settings *settings;
} creation;

/* Matches the brackets, and finds the counters that kernels read. */
static void list_actions(tw_executable *e)
{
    e->actions = TW_NEW(&e->arena, tw_action, e->plan.step_count);
    int depth = 0, *open = TW_NEW(&e->arena, int, e->plan.step_count);
    for (int s = 0; s < e->plan.step_count; s++) {
        const tw_step *step = &e->plan.steps[s];
        e->actions[s] = (tw_action){.end = s, .otherwise = TW_NONE, .cell = TW_NONE};
        e->actions[s].is_check = step->kind == TW_STEP_KERNEL && e->plan.checks.count &&
                                 step->storages[0] == e->plan.checks.storage;
        e->has_places |= step->kind == TW_STEP_SWAP;
        if (step->kind == TW_STEP_LOOP || step->kind == TW_STEP_IF)
            open[depth++] = s;
        else if (step->kind == TW_STEP_ELSE)
            e->actions[open[depth - 1]].otherwise = s + 1;
        else if (step->kind == TW_STEP_END)
            e->actions[open[--depth]].end = s;
        for (int b = 0; b < step->group.buffer_count; b++) {
            const tw_index *counter = e->plan.storages[step->storages[b]].counter;
            for (int level = 0; counter && level < depth; level++)
                if (e->plan.steps[open[level]].statement->counter == counter)
                    e->actions[open[level]].cell = step->storages[b];
        }
    }
}

static tw_status find_target(tw_executable *e, const tw_settings *settings, tw_error *err)
{
    e->device = settings->device;
    if (e->device)
        TW_TRY(tw_device_checked_target(e->device, &e->target, err));
    else
        TW_TRY(tw_target_find(settings->target ? settings->target : "native", &e->target, err));
    e->target.gpu.primitives &= ~settings->without;
    return TW_OK;
}

static tw_status plan_within(tw_executable *e, size_t memory, const tw_fusion *fusion,
                             const tw_view *views, const tw_settings *settings, tw_error *err)
{
    e->program = fusion->program;
    TW_TRY(tw_steps_plan(&e->arena, e->program, views, memory, &e->plan, err));
    tw_steps noted = e->plan; /* fusion's choices came first */
    e->plan.notes = NULL;
    e->plan.note_count = 0;
    for (int n = 0; n < fusion->note_count + noted.note_count; n++)
        tw_steps_note(&e->arena, &e->plan,
                      n < fusion->note_count ? fusion->notes[n]
                                             : noted.notes[n - fusion->note_count]);
    for (int t = 0; t < e->program->tensor_count; t++)
        e->has_lists |= e->program->tensors[t]->role == TW_ROLE_LIST;
    list_actions(e);
    tw_executable_count_runs(e, settings->scalars);
    tw_executable_find_recurrences(e, settings);
    tw_executable_tile_loops(e, settings);
    return tw_workspace_place(e, settings->threads, err);
}

/* The planner only estimates its memory. The last try does not depend on the cap, so the amount
 * that a refusal names is enough. */
static tw_status plan(tw_executable *e, const tw_fusion *fusion, const tw_view *views,
                      const tw_settings *settings, tw_error *err)
{
    const size_t aims[] = {e->memory / 3 + 1, TW_LEAST_MEMORY};
    tw_status status = plan_within(e, e->memory, fusion, views, settings, err);
    for (int k = 0; k < 2 && status == TW_ERR_MEMORY && e->memory && e->plan.minds_memory; k++)
        status = plan_within(e, aims[k], fusion, views, settings, err);
    return status;
}

/* Only a finished plan knows its memory, and whether its statements fit kernels. One that does not
 * is tiled again, more finely. */
static tw_status plan_to_fit(tw_executable *e, const tw_view *views, const tw_settings *settings,
                             tw_error *err)
{
    const tw_program *written = e->program;
    tw_fusion_options options = {&e->target, settings->threads, settings->memory,
                                 .seed = settings->seed, .views = views};
    for (tw_status status = TW_OK;;) {
        tw_fusion fusion = tw_program_fuse(&e->arena, written, &options);
        if (status == TW_OK || fusion.program != e->program)
            status = plan(e, &fusion, views, settings, err);
        if (status == TW_ERR_SCHEDULE && !options.off_chip)
            options.off_chip = tw_arena_format(&e->arena, "%s", err ? err->message : "");
        else if (status == TW_ERR_UNSUPPORTED && !options.splits)
            options.splits = true;
        else if (status == TW_ERR_MEMORY && options.memory && options.pressure < TW_MAX_PRESSURE)
            options.pressure++;
        else
            return status;
    }
}

static tw_status create(void *context, tw_error *err)
{
    const creation *c = context;
    tw_executable *e = c->executable;
    tw_settings settings = *c->settings;
    TW_TRY(find_target(e, &settings, err));
    settings.threads = tw_target_is_gpu(&e->target) ? 1
                       : settings.threads           ? settings.threads
                                                    : tw_threads_default();
    e->memory = settings.memory;
    TW_TRY(plan_to_fit(e, c->views, &settings, err));
    TW_TRY(tw_executable_choose(e, &settings, err));
    tw_executable_recall_tiles(e, &settings);
    tw_executable_choose_leaps(e, &settings);
    tw_workspace_resize(e);
    return TW_OK;
}

tw_status tw_executable_create(const tw_program *program, const tw_view *views,
                               const tw_settings *settings, tw_executable **executable,
                               tw_error *err)
{
    *executable = NULL;
    creation c = {calloc(1, sizeof(tw_executable)), views, settings};
    if (!c.executable)
        return tw_error_set(err, TW_ERR_MEMORY, "out of memory");
    c.executable->program = program;
    pthread_mutex_init(&c.executable->twinning, NULL);
    tw_status status = tw_arena_guard(&c.executable->arena, create, &c, err);
    if (status == TW_OK)
        *executable = c.executable;
    else
        tw_executable_destroy(c.executable);
    return status;
}

void tw_executable_destroy(tw_executable *e)
{
    if (!e)
        return;
    for (int k = 0; k < e->kernel_count; k++) {
        tw_kernel_destroy(e->kernels[k].kernel);
        tw_kernel_destroy(e->kernels[k].twin);
    }
    tw_executable_destroy_leaps(e);
    tw_executable_destroy_recurrences(e);
    for (int n = 0; n < e->nest_count; n++) {
        tw_kernel_destroy(e->nests[n].kernel);
        tw_kernel_destroy(e->nests[n].twin);
    }
    if (e->device) {
        tw_device_free(e->device, e->tables);
        tw_device_trim(e->device);
    }
    pthread_mutex_destroy(&e->twinning);
    tw_workspace_give_back(e, NULL);
    tw_arena_release(&e->arena);
    free(e);
}

static tw_status check_target(const tw_executable *e, tw_error *err)
{
    if (e->target.runs_here)
        return TW_OK;
    if (tw_target_is_gpu(&e->target))
        return tw_error_set(err, TW_ERR_DEVICE,
                            "a plan for the target %s runs only with the device cuda, on a GPU of "
                            "that architecture",
                            e->target.name);
    return tw_error_set(err, TW_ERR_ARGUMENT, "this processor cannot run code for %s",
                        e->target.name);
}

tw_status tw_executable_load(tw_executable *e, tw_error *err)
{
    TW_TRY(check_target(e, err));
    TW_TRY(tw_executable_compile(e, err));
    TW_TRY(tw_executable_load_leaps(e, err));
    TW_TRY(tw_executable_load_recurrences(e, err));
    return e->device ? tw_executable_move_tables(e, err) : TW_OK;
}

typedef struct {
    tw_tuning_callback *callback;
    void *context;
    int kernel, kernel_count;
    double start, budget, runs;
    double kernels_share; /* of the budget; the rest is for time tiles */
    bool is_stopped;
} progress;

static bool relay(void *context, const tw_tuning_state *state)
{
    progress *p = context;
    tw_tuning_state whole = *state;
    whole.kernel = p->kernel;
    whole.kernel_count = p->kernel_count;
    whole.elapsed = tw_clock_seconds() - p->start;
    whole.budget = p->budget;
    whole.runs = p->runs;
    p->is_stopped |= !p->callback(p->context, &whole);
    return !p->is_stopped;
}

/* One that these scalars skip may run with others. */
static double runs_in_turn(const tw_executable *e, const tw_compiled_step *step)
{
    return fmax(step->runs / (step->is_in_crew ? e->crew : 1), 1);
}

/* A kernel is replaced only once the new one is ready. */
static tw_status adopt(tw_executable *e, tw_compiled_step *step, const tw_schedule *schedule,
                       double measured, tw_error *err)
{
    tw_kernel *kernel;
    tw_schedule runnable = tw_step_schedule(step, schedule);
    TW_TRY(tw_executable_make_kernel(e, tw_step_group(step), &runnable, &kernel, err));
    tw_kernel_destroy(step->kernel);
    tw_kernel_destroy(step->twin);
    step->kernel = kernel;
    step->twin = NULL;
    step->schedule = *schedule;
    step->measured = measured;
    return TW_OK;
}

static tw_status tune_family(tw_executable *e, int leader, double seconds, progress *p,
                             tw_error *err)
{
    tw_compiled_step *step = &e->kernels[leader];
    tw_schedule schedule = step->schedule;
    double measured = step->measured;
    p->runs = runs_in_turn(e, step);
    TW_TRY(tw_tune_group(&step->problem, e->device, &step->schedule, seconds,
                         p->callback ? relay : NULL, p, &schedule, &measured, err));
    tw_status status = TW_OK;
    for (int k = leader; status == TW_OK && k < e->kernel_count && e->kernels[k].leader == leader;
         k++)
        status = adopt(e, &e->kernels[k], &schedule, measured, err);
    tw_workspace_resize(e);
    return status == TW_OK ? tw_step_remember(step, err) : status;
}

/* The heaviest kernel goes first, and each gets time in proportion to how long it runs. */
static tw_status tune_by_weight(tw_executable *e, double *weights, progress *p, tw_error *err)
{
    for (; p->kernel < p->kernel_count && !p->is_stopped; p->kernel++) {
        double left = p->budget * p->kernels_share - (tw_clock_seconds() - p->start), untuned = 0;
        int heaviest = 0;
        for (int k = 0; k < e->kernel_count; k++) {
            untuned += weights[k];
            heaviest = weights[k] > weights[heaviest] ? k : heaviest;
        }
        if (p->kernel > 0 && left <= 0)
            break;
        TW_TRY(tune_family(e, heaviest, left * weights[heaviest] / untuned, p, err));
        weights[heaviest] = 0;
    }
    return TW_OK;
}

/* Sampled elements cannot show that a scatter is right, and a step of a fused kernel cannot run
 * alone, so these keep the model's choice. */
static bool is_tunable(const tw_compiled_step *step)
{
    return !step->is_fused && !tw_group_scatters(step->problem.group);
}

static int count_tiled_loops(const tw_executable *e)
{
    int count = 0;
    for (int s = 0; s < e->plan.step_count; s++)
        count += e->actions[s].tiled || e->actions[s].leap;
    return count;
}

/* Tiles are timed with the kernels that have won, in what is left of the budget. */
static tw_status tune_tiles(tw_executable *e, const progress *p, double deadline, tw_error *err)
{
    for (int s = 0, loops = count_tiled_loops(e); s < e->plan.step_count && !p->is_stopped; s++) {
        double left = deadline - tw_clock_seconds();
        if (e->actions[s].tiled && left > 0)
            TW_TRY(tw_tiled_loop_tune(e, e->actions[s].tiled, left / loops--, err));
        else if (e->actions[s].leap && left > 0)
            TW_TRY(tw_leap_tune(e, e->actions[s].leap, left / loops--, err));
    }
    return TW_OK;
}

tw_status tw_executable_tune(tw_executable *e, double seconds, tw_tuning_callback *callback,
                             void *context, tw_error *err)
{
    TW_TRY(check_target(e, err));
    progress p = {callback, context, 0, 0, tw_clock_seconds(), seconds, .runs = 1};
    p.kernels_share = count_tiled_loops(e) ? 0.5 : 1;
    double *weights = calloc((size_t)e->kernel_count + 1, sizeof *weights);
    if (!weights)
        return tw_error_set(err, TW_ERR_MEMORY, "out of memory");
    for (int k = 0; k < e->kernel_count; k++) {
        if (e->kernels[k].leader != k || !is_tunable(&e->kernels[k]))
            continue;
        weights[k] = fmax(tw_step_seconds(&e->kernels[k]), 1e-9) * runs_in_turn(e, &e->kernels[k]);
        p.kernel_count++;
    }
    tw_status status = tune_by_weight(e, weights, &p, err);
    free(weights);
    TW_TRY(status);
    TW_TRY(tw_executable_load(e, err));
    return tune_tiles(e, &p, p.start + seconds, err);
}

const tw_target *tw_executable_target(const tw_executable *e)
{
    return &e->target;
}

int tw_executable_kernel_count(const tw_executable *e)
{
    int count = 0;
    for (int s = 0; s < e->plan.step_count; s++)
        count += tw_action_launches(&e->actions[s]);
    return count;
}

/* A processor keeps the tiles of a stencil's stages in its caches. */
static void find_traffic(const tw_executable *e, const tw_step *step, double *read, double *written)
{
    tw_group_bytes(&step->group, read, written);
    for (int b = 0; b < step->group.buffer_count && !tw_target_is_gpu(&e->target); b++) {
        int id = step->storages[b];
        if (id >= e->program->tensor_count || !e->program->tensors[id]->is_fleeting)
            continue;
        *read -= tw_group_bytes_read(&step->group, b);
        *written = b ? *written : 0;
    }
}

tw_work tw_executable_work(const tw_executable *e)
{
    tw_work work = {.scratch_bytes = e->workspace_bytes};
    double single = 0;
    bool is_untuned = false;
    for (int s = 0; s < e->plan.step_count; s++) {
        const tw_action *action = &e->actions[s];
        work.varies |= !action->compiled || e->plan.steps[s].group.ragged;
        if (e->plan.steps[s].kind != TW_STEP_KERNEL)
            continue;
        const tw_group *g = &e->plan.steps[s].group;
        double flops = action->runs * tw_group_flops(g), read, written;
        find_traffic(e, &e->plan.steps[s], &read, &written);
        work.flops += flops;
        if (action->is_recurrent)
            tw_recurrence_traffic(e, s, &read, &written);
        work.bytes_read += action->runs * read;
        work.bytes_written += action->runs * written;
        const tw_compiled_step *compiled = action->compiled;
        work.tuned |= compiled && compiled->measured > 0;
        is_untuned |= compiled && compiled->measured == 0 && is_tunable(compiled);
        single += tw_types[g->nodes[g->term == TW_NONE ? g->result : g->term].type].part == TW_F32
                      ? flops
                      : 0;
    }
    work.tuned &= !is_untuned;
    work.single_precision = 2 * single > work.flops;
    return work;
}
