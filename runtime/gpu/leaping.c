/* Tiles overlap, so a leap cannot store a field where it found it. Leaps come in pairs: to a second
 * buffer, and back. */
#include "runtime/gpu/leaping.h"

#include <inttypes.h>

#include "base/numbers.h"
#include "codegen/plan/notes.h"
#include "tuner/gpu/leaps.h"

enum { ATTEMPTS = 3, GUESSED_PASSES = 64 };

/* The planner's second buffer for a field, or TW_NONE. */
static int find_twin(const tw_leap *leap, int field)
{
    for (int f = 0; f < leap->field_count; f++)
        if (leap->fields[f].original == field)
            return leap->fields[f].storage;
    return TW_NONE;
}

static size_t spare_bytes(const tw_leap *leap, int field)
{
    if (leap->fields[field].original != TW_NONE || find_twin(leap, field) != TW_NONE)
        return 0;
    return (size_t)tw_round_up(leap->span * tw_types[leap->type].size, TW_DEVICE_ALIGNMENT);
}

static size_t all_spare_bytes(const tw_leap *leap)
{
    size_t bytes = 0;
    for (int f = 0; f < leap->field_count; f++)
        bytes += spare_bytes(leap, f);
    return bytes;
}

/* Returns the speed-up, or 0. Explaining needs no compiler, so a failure waits for a run. */
static double choose(const tw_executable *e, int loop, tw_compiled_leap *c)
{
    double seconds = 0, passes = 0;
    for (int s = loop + 1; s < e->actions[loop].end; s++) {
        seconds += e->actions[s].compiled ? tw_step_seconds(e->actions[s].compiled) : 0;
        passes = e->actions[s].compiled ? e->actions[s].runs / e->actions[loop].runs : passes;
    }
    passes = e->is_work_guessed || !(passes > 0) ? GUESSED_PASSES : passes;
    for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
        double gain =
            tw_leap_choose(&c->leap, &e->target.gpu, passes, seconds, attempt, &c->schedule);
        if (!gain ||
            tw_kernel_leap(&c->leap, &c->schedule, &e->target, &c->kernel, NULL) != TW_OK ||
            !tw_kernel_resources(c->kernel).spill_bytes)
            return gain;
        tw_kernel_destroy(c->kernel);
        c->kernel = NULL;
    }
    return 0;
}

static void note(tw_executable *e, const tw_compiled_leap *c, double gain)
{
    tw_leap_shape shape;
    tw_leap_shape_make(&c->leap, &c->schedule, &e->target.gpu, &shape);
    const char *tile = "";
    for (int axis = 0; axis < c->leap.rank; axis++)
        tile = tw_arena_format(&e->arena, "%s%s%" PRId64, tile, axis ? "x" : "", shape.tile[axis]);
    tw_steps_note(
        &e->arena, &e->plan,
        tw_arena_format(&e->arena,
                        "time tiles: %d passes a launch, on tiles of %s in shared memory, with %zu "
                        "more bytes; estimated speed-up %.1f",
                        c->schedule.depth, tile, all_spare_bytes(&c->leap), gain));
}

void tw_executable_choose_leaps(tw_executable *e, const tw_view *views, const tw_settings *settings)
{
    for (int s = 0; tw_target_is_gpu(&e->target) && s < e->plan.step_count; s++) {
        tw_action *action = &e->actions[s];
        if (e->plan.steps[s].kind != TW_STEP_LOOP || action->is_fused)
            continue;
        tw_compiled_leap *c = TW_NEW(&e->arena, tw_compiled_leap, 1);
        if (!tw_leap_find(&e->arena, e->program, views, &e->plan, s + 1, action->end, &c->leap) ||
            (e->memory && all_spare_bytes(&c->leap)))
            continue;
        double gain = settings->seed
                          ? tw_leap_scramble(&c->leap, &e->target.gpu, settings->seed, &c->schedule)
                          : choose(e, s, c);
        if (gain) {
            action->leap = c;
            e->has_leaps = true;
            note(e, c, gain);
        }
    }
}

tw_status tw_executable_load_leaps(tw_executable *e, tw_error *err)
{
    for (int s = 0; s < e->plan.step_count; s++) {
        tw_compiled_leap *c = e->actions[s].leap;
        if (!c || c->is_loaded)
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

static uint64_t count_passes(int64_t low, int64_t high)
{
    return (uint64_t)high - (uint64_t)low;
}

/* Without memory for the spares, the loop just runs its own steps. */
tw_status tw_leap_queue(const tw_executable *e, const tw_compiled_leap *c, tw_locator *locate,
                        const void *context, void *stream, int64_t low, int64_t *high,
                        tw_error *err)
{
    const tw_leap *leap = &c->leap;
    void *spares = NULL, *buffers[2][leap->call.buffer_count];
    size_t bytes = all_spare_bytes(leap);
    /* Only a swap of its own tells the plan that a tensor's value is held by another. */
    int pair = 2 * c->schedule.depth, least = pair + leap->exchanges;
    if (count_passes(low, *high) < (uint64_t)least ||
        (bytes &&
         tw_device_take(e->device, bytes, "the time tiles", stream, &spares, NULL) != TW_OK))
        return TW_OK;
    for (int p = 0; p < leap->call.buffer_count; p++)
        if (leap->storages[p] != TW_NONE)
            buffers[0][p] = buffers[1][p] = locate(context, leap->storages[p]);
    bytes = 0;
    for (int f = 0; f < leap->field_count; bytes += spare_bytes(leap, f++)) {
        int p = leap->fields[f].source, twin = find_twin(leap, f);
        if (p == TW_NONE)
            continue;
        buffers[1][p + 1] = locate(context, leap->fields[f].storage);
        buffers[1][p] = buffers[0][p + 1] =
            twin == TW_NONE ? (char *)spares + bytes : locate(context, twin);
    }
    tw_status status = TW_OK;
    for (; status == TW_OK && count_passes(low, *high) >= (uint64_t)least; *high -= pair)
        for (int k = 0; status == TW_OK && k < 2; k++)
            status = tw_kernel_launch(c->kernel, buffers[k], NULL, stream, err);
    tw_device_give_back(e->device, spares, stream);
    return status;
}
