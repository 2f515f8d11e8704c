/* Tiles overlap, so a leap cannot store a field where it found it. Leaps come in pairs: to a second
 * buffer, and back. */
#include "runtime/gpu/leaping.h"

#include "base/numbers.h"
#include "runtime/time_loops.h"

enum { ATTEMPTS = 3, GUESSED_PASSES = 64 };

static const double LEAST_GAIN = 1.2; /* the model is not trusted with less */
static const double LEAST_HOPE = 0.7; /* but tuning tries leaps from here on */

/* The planner's second buffer for a field, or TW_NONE. */
static int find_twin(const tw_leap *leap, int field)
{
    for (int f = 0; f < leap->field_count; f++)
        if (leap->fields[f].original == field)
            return leap->fields[f].storage;
    return TW_NONE;
}

static size_t pad(const tw_leap *leap, int64_t elements)
{
    return (size_t)tw_round_up(elements * tw_types[leap->type].size, TW_DEVICE_ALIGNMENT);
}

static size_t spare_bytes(const tw_leap *leap, int field)
{
    bool needs = tw_leap_moves(&leap->fields[field]) && find_twin(leap, field) == TW_NONE;
    return needs ? pad(leap, leap->fields[field].span) : 0;
}

/* The spares, and then the taps. */
static size_t extra_bytes(const tw_leap *leap, int depth)
{
    size_t bytes = pad(leap, leap->taps * depth);
    for (int f = 0; f < leap->field_count; f++)
        bytes += spare_bytes(leap, f);
    return bytes;
}

/* Explaining needs no compiler, so a failure waits for a run. */
static void choose(const tw_executable *e, tw_compiled_leap *c)
{
    for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
        c->gain = tw_leap_choose(&c->problem, attempt, &c->schedule);
        if (!(c->gain > LEAST_GAIN))
            break;
        if (tw_kernel_leap(&c->leap, &c->schedule, &e->target, &c->kernel, NULL) != TW_OK ||
            !tw_kernel_resources(c->kernel).spill_bytes)
            return;
        tw_kernel_destroy(c->kernel);
        c->kernel = NULL;
    }
    c->schedule.depth = 0;
}

static bool recall(const tw_executable *e, tw_compiled_leap *c)
{
    tw_winner winner;
    if (!tw_time_loop_recall(e, &c->loop, 1, &winner))
        return false;
    if (tw_leap_schedule_parse(&c->problem, tw_text_string(&winner.schedule), &c->schedule))
        c->measured = winner.seconds;
    tw_text_release(&winner.schedule);
    return c->measured > 0;
}

/* Returns NULL, or why the loop at `s` has no leaps. */
static const char *plan_leap(tw_executable *e, int s, const tw_settings *settings,
                             tw_compiled_leap *c)
{
    const char *reason =
        tw_time_loop_find(&e->arena, &e->plan, s, e->actions[s].end, TW_GRID_AXES, &c->loop);
    if (reason)
        return reason;
    if (!tw_leap_find(&e->arena, e->program, &e->plan, &c->loop, &c->leap))
        return "its fields and reads do not fit one tile in shared memory";
    if (e->memory && extra_bytes(&c->leap, 1))
        return "its tiles need more memory under a cap";
    double passes = tw_time_loop_passes(e, &c->loop);
    c->problem = (tw_leap_problem){
        &c->leap, &e->target.gpu, e->is_work_guessed || !(passes > 0) ? GUESSED_PASSES : passes, 0};
    for (int k = 0; k < c->loop.count; k++)
        if (c->loop.steps[k].is_tiled)
            c->problem.seconds += tw_step_seconds(e->actions[s + 1 + k].compiled);
    if (settings->seed)
        c->gain = tw_leap_scramble(&c->leap, &e->target.gpu, settings->seed, &c->schedule);
    else if (settings->untuned || !recall(e, c))
        choose(e, c);
    return c->gain >= LEAST_HOPE || c->measured > 0 ? NULL : "the model expects a loss";
}

void tw_executable_choose_leaps(tw_executable *e, const tw_settings *settings)
{
    for (int s = -1; tw_target_is_gpu(&e->target) && tw_time_loops_next(e, &s);) {
        tw_compiled_leap *c = TW_NEW(&e->arena, tw_compiled_leap, 1);
        const char *reason = plan_leap(e, s, settings, c);
        if (reason) {
            tw_time_loop_refuse(e, s, reason);
            continue;
        }
        e->actions[s].leap = c;
        e->has_leaps = e->has_places = true;
    }
}

void tw_leap_describe(const tw_compiled_leap *c, tw_text *text)
{
    tw_text_add(text, c->schedule.depth ? ", tiled in time: " : ", not tiled in time");
    if (c->schedule.depth) {
        tw_leap_schedule_print(&c->leap, &c->schedule, text);
        for (int axis = 0; axis < c->leap.rank; axis++)
            tw_text_format(text, "%s%d", axis ? "x" : ", on tiles of ",
                           c->schedule.threads[axis] * c->schedule.box[axis]);
        tw_text_format(text, ", with %zu more bytes", extra_bytes(&c->leap, c->schedule.depth));
    }
    if (c->measured > 0)
        tw_text_format(text, ", %.3g s a pass by tuning", c->measured);
    else
        tw_text_format(text, "; estimated speed-up %.1f", c->gain);
}

tw_status tw_executable_load_leaps(tw_executable *e, tw_error *err)
{
    for (int s = 0; s < e->plan.step_count; s++) {
        tw_compiled_leap *c = e->actions[s].leap;
        if (!tw_action_leaps(&e->actions[s]) || c->is_loaded)
            continue;
        if (!c->kernel)
            TW_TRY(tw_kernel_leap(&c->leap, &c->schedule, &e->target, &c->kernel, err));
        tw_status status = tw_kernel_load(c->kernel, e->device, err);
        if (status != TW_OK) {
            tw_kernel_destroy(c->kernel);
            c->kernel = NULL;
            return status;
        }
        c->is_loaded = true;
    }
    return TW_OK;
}

void tw_executable_destroy_leaps(tw_executable *e)
{
    for (int s = 0; e->has_leaps && s < e->plan.step_count; s++)
        if (e->actions[s].leap)
            tw_kernel_destroy(e->actions[s].leap->kernel);
}

/* Only a swap of its own tells the plan that a tensor's value is held by another. */
uint64_t tw_leap_share(const tw_compiled_leap *c, uint64_t passes)
{
    uint64_t pair = 2 * (uint64_t)c->schedule.depth;
    return pair && passes ? (passes - c->leap.exchanges) / pair * pair : 0;
}

static tw_status launch(const tw_leap_run *run, char *extra, const tw_pass *pass, bool goes_back,
                        tw_error *err)
{
    const tw_executable *e = run->executable;
    const tw_leap *leap = &run->compiled->leap;
    void *buffers[leap->call.group.buffer_count];
    for (int p = 0; p < leap->call.group.buffer_count; p++)
        buffers[p] =
            leap->call.storages[p] == TW_NONE ? NULL : run->places[leap->call.storages[p]].now;
    tw_step_move_buffers(&leap->call, pass, buffers);
    for (int f = 0; f < leap->field_count; extra += spare_bytes(leap, f++)) {
        int p = leap->fields[f].source, twin = find_twin(leap, f);
        if (!tw_leap_moves(&leap->fields[f]))
            continue;
        buffers[p + goes_back] = run->places[leap->fields[f].storage].now;
        buffers[p + !goes_back] = twin == TW_NONE ? extra : run->places[twin].now;
    }
    if (leap->taps)
        buffers[leap->tap_parameter] = extra;
    int cell = e->actions[run->compiled->loop.first - 1].cell;
    if (cell != TW_NONE)
        TW_TRY(tw_device_upload(e->device, run->places[cell].now, &pass->value, sizeof pass->value,
                                run->stream, err));
    return tw_kernel_launch(run->compiled->kernel, buffers, NULL, run->stream, err);
}

tw_status tw_leap_queue(const tw_leap_run *run, bool *ran, tw_error *err)
{
    const tw_executable *e = run->executable;
    const tw_compiled_leap *c = run->compiled;
    int depth = c->schedule.depth;
    size_t bytes = extra_bytes(&c->leap, depth);
    void *extra = NULL;
    *ran = !bytes ||
           tw_device_take(e->device, bytes, "the time tiles", run->stream, &extra, NULL) == TW_OK;
    tw_status status = TW_OK;
    tw_pass pass = run->pass;
    for (uint64_t k = 0; *ran && status == TW_OK && k < run->passes / (uint64_t)depth; k++) {
        if (k)
            pass.value += e->plan.steps[c->loop.first - 1].statement->downwards ? -depth : depth;
        status = launch(run, extra, &pass, k % 2, err);
    }
    tw_device_give_back(e->device, extra, run->stream);
    return status;
}
