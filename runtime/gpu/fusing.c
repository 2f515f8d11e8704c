/* Equal steps must give equal bits in whichever nest they stand, and so need equal schedules. All
 * the nests of a plan therefore have one berth. */
#include "runtime/gpu/fusing.h"

#include <math.h>
#include <string.h>

#include "base/numbers.h"

enum {
    RESERVED_BYTES = 1024,      /* of shared memory, that the driver takes from each block */
    LEAST_TILE_BYTES = 4 << 10, /* the plainest schedule needs no more */
    PROBES = 3,                 /* the heaviest steps, which decide the berth */
    ATTEMPTS = 4
};

static void add_nest(tw_executable *e, tw_compiled_nest *nest)
{
    e->actions[nest->fused.first].nest = nest;
    for (int s = nest->fused.first; s <= nest->fused.last; s++)
        e->actions[s].is_fused = true;
}

/* Returns whether only the steps of nests touch what is on chip. */
static bool mark_buffers(tw_executable *e)
{
    for (int s = 0; s < e->plan.step_count; s++) {
        tw_group *g = &e->plan.steps[s].group;
        if (e->plan.steps[s].kind != TW_STEP_KERNEL)
            continue;
        g->buffers =
            tw_arena_copy(&e->arena, g->buffers, (size_t)g->buffer_count, sizeof(tw_buffer));
        for (int b = 0; b < g->buffer_count; b++) {
            g->buffers[b].is_on_chip = e->is_on_chip[e->plan.steps[s].storages[b]];
            if (g->buffers[b].is_on_chip && !e->actions[s].is_fused)
                return false;
        }
    }
    return true;
}

tw_status tw_executable_fuse(tw_executable *e, tw_error *err)
{
    e->is_on_chip = TW_NEW(&e->arena, bool, e->plan.storage_count);
    e->nests = NULL;
    e->nest_count = 0;
    for (int s = 0; s < e->plan.step_count; s++) {
        const tw_step *step = &e->plan.steps[s];
        if (step->kind != TW_STEP_LOOP || !step->statement->is_on_chip)
            continue;
        tw_compiled_nest nest = {0};
        tw_fused_mark(e->program, &e->plan, s, e->is_on_chip);
        const char *obstacle =
            tw_fused_make(&e->arena, e->program, &e->plan, s, e->is_on_chip, &nest.fused);
        if (obstacle)
            return tw_error_set(err, TW_ERR_SCHEDULE, "%s", obstacle);
        TW_PUSH(&e->arena, e->nests, e->nest_count, nest);
        s = nest.fused.last;
    }
    for (int n = 0; n < e->nest_count; n++)
        add_nest(e, &e->nests[n]);
    if (e->nest_count && !mark_buffers(e))
        return tw_error_set(err, TW_ERR_SCHEDULE, "another kernel needs its slices");
    return TW_OK;
}

tw_status tw_executable_fit_chip(tw_executable *e, tw_error *err)
{
    for (int n = 0; n < e->nest_count; n++) {
        e->nests[n].fused.offsets = e->offsets;
        e->nests[n].fused.stored_bytes = e->chip_bytes;
    }
    if (e->nest_count &&
        e->chip_bytes + LEAST_TILE_BYTES > (size_t)e->target.gpu.block_shared_bytes)
        return tw_error_set(err, TW_ERR_SCHEDULE, "a pass needs %zu bytes of shared memory",
                            e->chip_bytes);
    return TW_OK;
}

/* False if the storages leave no room for that many blocks. */
static bool make_berth(const tw_executable *e, int warps, int resident, tw_berth *berth)
{
    const tw_gpu *gpu = &e->target.gpu;
    int64_t room = tw_min(gpu->shared_bytes / resident - (resident > 1 ? RESERVED_BYTES : 0),
                          gpu->block_shared_bytes) -
                   (int64_t)e->chip_bytes;
    *berth = (tw_berth){warps, resident, (size_t)tw_max(room, 0), 0};
    return room >= LEAST_TILE_BYTES && warps * resident * TW_WARP <= gpu->threads;
}

/* Lists up to PROBES leaders, the heaviest first, and returns how many. */
static int find_heaviest(const tw_executable *e, const tw_compiled_step **heaviest)
{
    int count = 0;
    for (const tw_compiled_step *step = e->kernels; step < e->kernels + e->kernel_count; step++) {
        if (!step->is_fused || step != &e->kernels[step->leader])
            continue;
        int at = count;
        for (; at > 0 && tw_step_rough_total(heaviest[at - 1]) < tw_step_rough_total(step); at--)
            heaviest[at] = heaviest[at - 1];
        heaviest[at] = step;
        count += count < PROBES;
    }
    return count;
}

static tw_status pick_berth(const tw_executable *e, const tw_settings *settings, tw_berth *best,
                            tw_error *err)
{
    static const int options[][2] = {{8, 1}, {16, 1}, {4, 2}, {8, 2},
                                     {4, 3}, {4, 4},  {4, 6}, {2, 8}};
    const tw_compiled_step *heaviest[PROBES + 1];
    int count = find_heaviest(e, heaviest);
    double least = INFINITY, multiprocessors = e->target.gpu.multiprocessors;
    int64_t blocks = 0;
    for (int n = 0; n < e->nest_count; n++)
        blocks = tw_max(blocks, e->nests[n].fused.blocks);
    for (int k = 0; k < TW_COUNT(options); k++) {
        tw_berth berth;
        if (!make_berth(e, options[k][0], options[k][1], &berth) ||
            berth.resident > ceil((double)blocks / multiprocessors))
            continue;
        double seconds = 0;
        for (int n = 0; n < count; n++) {
            tw_compiled_step probe = *heaviest[n];
            probe.problem.berth = berth;
            TW_TRY(tw_step_choose(&probe, true, settings, err));
            seconds += fmax(probe.runs, 1) * tw_step_seconds(&probe);
        }
        *best = seconds < least ? berth : *best;
        least = fmin(least, seconds);
    }
    return TW_OK;
}

static void take_berth(tw_executable *e, tw_berth berth)
{
    for (int k = 0; k < e->kernel_count; k++)
        if (e->kernels[k].is_fused) {
            e->kernels[k].problem.berth = berth;
            e->kernels[k].owner = e;
        }
    for (tw_compiled_nest *nest = e->nests; nest < e->nests + e->nest_count; nest++) {
        nest->fused.berth = berth;
        for (int s = nest->fused.first; s < nest->fused.last; s++)
            if (e->actions[s].compiled)
                nest->fused.schedules[s - nest->fused.first] = &e->actions[s].compiled->schedule;
    }
}

/* Adds to `bytes`. The code is cached for the first run. */
static bool count_spills(const tw_executable *e, const tw_fused *fused, int *bytes)
{
    tw_kernel *kernel;
    if (tw_kernel_fuse(fused, &e->target, false, &kernel, NULL) != TW_OK)
        return false;
    *bytes += tw_kernel_resources(kernel).spill_bytes;
    tw_kernel_destroy(kernel);
    return true;
}

bool tw_fused_step_count_spills(const tw_compiled_step *step, const tw_schedule *schedule,
                                int *bytes)
{
    const tw_executable *e = step->owner;
    int s = *bytes = 0, n = 0;
    if (!e) /* it only probes a berth */
        return true;
    while (e->actions[s].compiled != step)
        s++;
    while (e->nests[n].fused.last < s)
        n++;
    tw_fused alone = e->nests[n].fused;
    const tw_schedule *schedules[alone.last - alone.first];
    memset(schedules, 0, sizeof schedules);
    schedules[s - alone.first] = schedule;
    alone.schedules = schedules;
    return count_spills(e, &alone, bytes);
}

/* Steps that do not spill alone seldom do together. If they do, all are chosen with more caution.
 */
tw_status tw_executable_choose_berth(tw_executable *e, const tw_settings *settings, tw_error *err)
{
    tw_berth berth;
    if (!e->nest_count)
        return TW_OK;
    make_berth(e, 1 + (int)(settings->seed / 2 % 4), 1, &berth);
    if (!settings->seed)
        TW_TRY(pick_berth(e, settings, &berth, err));
    for (int spilled = 1; spilled && berth.attempt < ATTEMPTS; berth.attempt++) {
        take_berth(e, berth);
        TW_TRY(tw_executable_schedule(e, true, settings, err));
        spilled = 0;
        for (int n = 0; n < e->nest_count && !settings->seed; n++)
            count_spills(e, &e->nests[n].fused, &spilled); /* explaining needs no compiler */
    }
    return TW_OK;
}
