/* Where a step's schedule comes from: the disk, or the cost model. */
#include <limits.h>
#include <string.h>

#include "runtime/blas.h"
#include "runtime/compiled.h"
#include "runtime/gpu/cublas.h"
#include "runtime/gpu/fusing.h"
#include "tuner/choose.h"
#include "tuner/gpu/blocks.h"
#include "tuner/winners.h"

static tw_winner_key make_key(const tw_compiled_step *step, bool is_minor, tw_text *name)
{
    const tw_problem *problem = &step->problem;
    tw_group_print(problem->group, name);
    tw_text_add(name, is_minor ? " minor" : "");
    const tw_berth *berth = &problem->berth;
    if (berth->warps)
        tw_text_format(name, " berth=%d,%d,%zu,%d%s", berth->warps, berth->resident,
                       berth->shared_bytes, berth->attempt, step->owner ? "" : " probe");
    return (tw_winner_key){.target = problem->target,
                           .threads = problem->threads,
                           .problem = tw_text_string(name),
                           .model_version = TW_MODEL_VERSION,
                           .blas_identity = tw_target_is_gpu(problem->target) ? tw_cublas_identity
                                                                              : tw_blas_identity};
}

tw_schedule tw_step_schedule(const tw_compiled_step *step, const tw_schedule *chosen)
{
    if (!step->whole)
        return *chosen;
    return tw_time_tiles_schedule(chosen, step->problem.group, step->whole, step->windowed,
                                  step->problem.target);
}

size_t tw_step_scratch_bytes(const tw_compiled_step *step)
{
    tw_anatomy anatomy;
    tw_tiling tiling;
    tw_schedule schedule = tw_step_schedule(step, &step->schedule);
    tw_anatomy_analyse(tw_step_group(step), step->problem.target, &anatomy);
    tw_tiling_make(&anatomy, &schedule, &tiling);
    return schedule.blas ? 0 : tw_tiling_scratch_bytes(&tiling);
}

double tw_step_rough_seconds(const tw_group *group)
{
    static const double call = 2e-8, flop = 2e-11, byte = 5e-11;
    double read, written;
    tw_group_bytes(group, &read, &written);
    return call + flop * tw_group_flops(group) + byte * (read + written);
}

double tw_step_seconds(const tw_compiled_step *step)
{
    const tw_group *tile = step->problem.group, *whole = tw_step_group(step);
    double tiles = (double)tw_axes_volume(whole->extents, step->windowed) /
                   (double)tw_axes_volume(tile->extents, step->windowed);
    if (step->measured > 0 || step->schedule.blas)
        return tiles * step->measured;
    tw_space space;
    tw_space_make(&step->problem, 1, &space);
    return tiles * tw_choose_seconds(&space, &step->schedule);
}

static bool suits_berth(const tw_compiled_step *step)
{
    tw_space space;
    tw_space_make(&step->problem, 1, &space);
    return !step->schedule.blas && tw_blocks_shape(&space, &step->schedule);
}

static bool is_usable(const tw_compiled_step *step)
{
    const tw_problem *problem = &step->problem;
    return tw_schedule_check(&step->schedule, problem->group, problem->target, NULL) == TW_OK &&
           (!step->is_fused || suits_berth(step)) && step->schedule.threads <= problem->threads &&
           (step->schedule.blas ? problem->memory == SIZE_MAX
                                : tw_step_scratch_bytes(step) <= problem->memory);
}

/* What is on disk is checked like any input, and passed over if it does not do. */
static bool recall(tw_compiled_step *step, bool measured, bool is_minor)
{
    tw_text name = {0};
    tw_winner_key key = make_key(step, is_minor, &name);
    tw_winner winner;
    bool found = !name.failed && tw_winner_find(&key, measured, &winner);
    tw_text_release(&name);
    if (!found)
        return false;
    found = tw_schedule_parse(tw_text_string(&winner.schedule), step->problem.group,
                              &step->schedule, NULL) == TW_OK &&
            is_usable(step);
    tw_text_release(&winner.schedule);
    step->measured = measured ? winner.seconds : 0;
    return found;
}

/* A winner for an output that starts elsewhere in its cache line beats the model's choice, once it
 * peels if it should. Allocators give these phases. */
static bool recall_other_phase(tw_compiled_step *step)
{
    static const int phases[] = {0, 16};
    const tw_group *own = step->problem.group;
    tw_buffer buffers[own->buffer_count];
    tw_group group = *own;
    group.buffers = memcpy(buffers, own->buffers, sizeof buffers);
    tw_compiled_step other = *step;
    other.problem.group = &group;
    bool found = false;
    for (int p = 0; !found && tw_group_minds_phase(own) && p < TW_COUNT(phases); p++) {
        buffers[0].phase = phases[p];
        found = phases[p] != own->buffers[0].phase && recall(&other, true, false);
    }
    if (!found)
        return false;
    step->schedule = other.schedule;
    step->measured = other.measured;
    step->schedule.peel = other.schedule.peel || other.schedule.store == TW_STORE_STREAM;
    step->schedule.peel = step->schedule.peel && is_usable(step);
    return is_usable(step);
}

static tw_status remember(const tw_compiled_step *step, bool is_minor, tw_error *err)
{
    tw_text name = {0};
    tw_winner_key key = make_key(step, is_minor, &name);
    tw_winner winner = {.measured = step->measured > 0,
                        .uses_blas = step->schedule.blas,
                        .seconds = step->measured};
    tw_schedule_print(&step->schedule, step->problem.group, &winner.schedule);
    tw_status status = tw_text_status(name.failed ? &name : &winner.schedule, err);
    if (status == TW_OK)
        status = tw_winner_store(&key, &winner, err);
    tw_text_release(&winner.schedule);
    tw_text_release(&name);
    return status;
}

tw_status tw_step_remember(const tw_compiled_step *step, tw_error *err)
{
    return remember(step, false, err);
}

/* False if it could not be compiled. */
static bool count_spills(const tw_compiled_step *step, const tw_schedule *schedule, int *bytes)
{
    if (step->is_fused)
        return tw_fused_step_count_spills(step, schedule, bytes);
    tw_kernel *kernel;
    if (tw_kernel_create(step->problem.group, schedule, step->problem.target, true, &kernel,
                         NULL) != TW_OK)
        return false;
    *bytes = tw_kernel_resources(kernel).spill_bytes;
    tw_kernel_destroy(kernel);
    return true;
}

/* Only the compiler knows whether a GPU's kernel spills. If it does, the model chooses again with
 * more caution. The code is cached for the first run. False if it could not be compiled. */
static bool avoid_spills(tw_compiled_step *step, bool is_minor)
{
    enum { ATTEMPTS = 4 };
    const tw_problem *problem = &step->problem;
    tw_schedule schedule = step->schedule;
    int least = INT_MAX, spilled;
    for (int attempt = 0; attempt < ATTEMPTS && least > 0; attempt++) {
        if ((attempt && tw_choose_attempt(problem, attempt, is_minor, &schedule, NULL) != TW_OK) ||
            !count_spills(step, &schedule, &spilled))
            return false;
        if (spilled < least) {
            least = spilled;
            step->schedule = schedule;
        }
    }
    /* Promised every register, the compiler can start so many loads that it overdraws them. */
    schedule = step->schedule;
    schedule.resident = 0;
    if (least && !step->is_fused && count_spills(step, &schedule, &spilled) && spilled < least)
        step->schedule = schedule;
    return true;
}

static tw_status ask_model(tw_compiled_step *step, bool is_minor, bool uses_disk, tw_error *err)
{
    if (uses_disk && recall(step, false, is_minor))
        return TW_OK;
    step->measured = 0;
    TW_TRY(tw_choose_attempt(&step->problem, 0, is_minor, &step->schedule, err));
    if (tw_target_is_gpu(step->problem.target) && !avoid_spills(step, is_minor))
        return TW_OK; /* a run will say why; explaining needs no compiler */
    /* This only saves time on the next start, so a cache that cannot take it is no error. */
    if (uses_disk && step->problem.memory == SIZE_MAX)
        remember(step, is_minor, NULL);
    return TW_OK;
}

tw_status tw_step_choose(tw_compiled_step *step, bool is_minor, const tw_settings *settings,
                         tw_error *err)
{
    if (settings->seed) {
        tw_space space;
        tw_space_make(&step->problem, settings->seed, &space);
        tw_space_scramble(&space, &step->schedule);
        return TW_OK;
    }
    bool uses_disk = !settings->run_time;
    if (uses_disk && !settings->untuned && (recall(step, true, false) || recall_other_phase(step)))
        return TW_OK;
    return ask_model(step, is_minor, uses_disk, err);
}
