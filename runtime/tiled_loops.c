/* Which loops are tiled in time, and where their tiles come from: the model, the disk or tuning. */
#include <math.h>

#include "base/numbers.h"
#include "runtime/threads.h"
#include "runtime/time_loops.h"
#include "runtime/time_tiles.h"
#include "runtime/workspace.h"

enum {
    DEEP_PASSES = 8,
    LEAST_BYTES = 32 << 10, /* a smaller grid stays in the first cache anyway */
    BRIEF_BYTES = 256 << 10 /* a thread's pass over less takes about as long as waiting does */
};

static const char *find_obstacle(const tw_executable *e, int s, const tw_time_loop *loop,
                                 const tw_settings *settings)
{
    double bytes = loop->cell_bytes;
    for (int d = 0; d < TW_GRID_AXES; d++)
        bytes *= (double)(loop->axes[d].high - loop->axes[d].low);
    if (bytes < LEAST_BYTES && !settings->seed)
        return "its grid is small";
    /* Here tiles only save threads from waiting for each other. That is worth the slivers at a cut
     * if passes are brief, or if many fit between two waits. */
    tw_time_tiles tiles = tw_time_tiles_choose(loop, &e->target, settings->threads, 0);
    int pieces[TW_GRID_AXES];
    bool is_shallow = tw_time_tiles_cut(loop, &tiles, pieces) < DEEP_PASSES;
    bytes /= settings->threads;
    if (bytes <= 2.0 * (double)e->target.cache_bytes[1] && !settings->seed &&
        (settings->threads == 1 || (bytes > BRIEF_BYTES && is_shallow)))
        return "its grid about fits the second cache";
    for (const tw_step *step = &e->plan.steps[s]; step < &e->plan.steps[e->actions[s].end]; step++)
        if (e->memory && step->kind == TW_STEP_KERNEL && e->plan.storages[step->storages[0]].stage)
            return "its temporaries share memory under the cap";
    return NULL;
}

/* An axis that tiles would not cut leaves the grid, unless the threads need it. Kernels then know
 * where it ends, and if it wraps it needs no gap. */
static void drop_uncut_axis(tw_executable *e, int s, tw_time_loop *loop,
                            const tw_settings *settings)
{
    enum { ENOUGH_DEPTH = 4 };
    tw_time_tiles tiles = tw_time_tiles_choose(loop, &e->target, settings->threads, settings->seed);
    tw_time_loop narrow;
    if (loop->axis_count < 2 || tiles.tile[1] < loop->axes[1].high - loop->axes[1].low ||
        tw_time_loop_find(&e->arena, &e->plan, s, e->actions[s].end, 1, &narrow))
        return;
    int pieces[TW_GRID_AXES], strips[TW_GRID_AXES];
    int depth = tw_time_tiles_cut(loop, &tiles, pieces);
    if (tw_time_tiles_cut(&narrow, &tiles, strips) >= tw_min(depth, ENOUGH_DEPTH) &&
        strips[0] == pieces[0] * pieces[1])
        *loop = narrow;
}

static void tile_loop(tw_executable *e, int s, tw_time_loop *loop, const tw_settings *settings)
{
    drop_uncut_axis(e, s, loop, settings);
    tw_tiled_loop *tiled = e->actions[s].tiled = TW_NEW(&e->arena, tw_tiled_loop, 1);
    *tiled = (tw_tiled_loop){
        *loop, tw_time_tiles_choose(loop, &e->target, settings->threads, settings->seed),
        .threads = settings->threads};
    for (int k = 0; k < loop->count; k++) {
        const tw_group *group = &e->plan.steps[loop->first + k].group;
        tw_action *action = &e->actions[loop->first + k];
        if (!loop->steps[k].is_tiled)
            continue;
        tw_group cropped = tw_time_tiles_crop(&tiled->tiles, &loop->steps[k], group);
        action->cropped = tw_arena_copy(&e->arena, &cropped, 1, sizeof cropped);
        action->windowed = loop->steps[k].windowed;
        tiled->pass_seconds += tw_step_rough_seconds(group);
    }
    e->has_places = true;
}

void tw_executable_tile_loops(tw_executable *e, const tw_settings *settings)
{
    if (tw_target_is_gpu(&e->target) || settings->run_time)
        return;
    for (int s = -1; tw_time_loops_next(e, &s);) {
        tw_time_loop loop;
        const char *reason =
            tw_time_loop_find(&e->arena, &e->plan, s, e->actions[s].end, TW_GRID_AXES, &loop);
        reason = reason ? reason : find_obstacle(e, s, &loop, settings);
        if (reason)
            tw_time_loop_refuse(e, s, reason);
        else
            tile_loop(e, s, &loop, settings);
    }
}

static void fit_heaviest(const tw_executable *e, const tw_time_loop *loop, tw_time_tiles *tiles)
{
    int heaviest = TW_NONE;
    double most = 0;
    for (int k = 0; k < loop->count; k++) {
        double seconds = loop->steps[k].is_tiled
                             ? tw_step_rough_seconds(&e->plan.steps[loop->first + k].group)
                             : 0;
        heaviest = seconds > most ? k : heaviest;
        most = fmax(most, seconds);
    }
    if (heaviest != TW_NONE)
        tw_time_tiles_fit_box(loop, &loop->steps[heaviest],
                              &e->actions[loop->first + heaviest].compiled->schedule, tiles);
}

static void recall(const tw_executable *e, tw_tiled_loop *tiled)
{
    tw_winner winner;
    if (!tw_time_loop_recall(e, &tiled->loop, tiled->threads, &winner))
        return;
    if (tw_time_tiles_parse(tw_text_string(&winner.schedule), tiled->threads, &tiled->tiles))
        tiled->measured = winner.seconds;
    tw_text_release(&winner.schedule);
}

void tw_executable_recall_tiles(tw_executable *e, const tw_settings *settings)
{
    for (int s = 0; !settings->seed && s < e->plan.step_count; s++) {
        tw_tiled_loop *tiled = e->actions[s].tiled;
        if (tiled)
            fit_heaviest(e, &tiled->loop, &tiled->tiles);
        if (tiled && !settings->untuned)
            recall(e, tiled);
    }
}

typedef struct {
    tw_tiled_run run;
    double passes;
} trial;

static bool move_tiles(void *context, int k, void *tiles)
{
    const tw_tiled_run *run = &((trial *)context)->run;
    bool exists = tw_time_tiles_move(&run->tiled->loop, k, tiles);
    fit_heaviest(run->executable, &run->tiled->loop, tiles);
    return exists;
}

static tw_status time_tiles(void *context, const void *tiles, double *seconds, tw_error *err)
{
    static const double LEAST_SECONDS = 0.02;
    tw_tiled_run *run = &((trial *)context)->run;
    double passes = ((trial *)context)->passes;
    int pieces[TW_GRID_AXES];
    run->tiles = *(const tw_time_tiles *)tiles;
    int depth = tw_time_tiles_cut(&run->tiled->loop, &run->tiles, pieces);
    run->passes = (uint64_t)(passes > 1 ? fmin(passes, depth) : depth);
    *seconds = INFINITY;
    bool ran = true;
    for (double start = tw_clock_seconds(), now = start; ran && now - start < LEAST_SECONDS;) {
        double before = now;
        TW_TRY(tw_tiled_loop_run(run, &ran, err));
        now = tw_clock_seconds();
        *seconds = ran ? fmin(*seconds, (now - before) / (double)run->passes) : INFINITY;
    }
    return TW_OK;
}

static tw_status tune_on(const tw_rehearsal *r, tw_tiled_loop *tiled, double deadline,
                         tw_error *err)
{
    const tw_executable *e = r->executable;
    trial t = {{e, tiled, tiled->tiles, r->places, r->scratch, .pass = *r->pass},
               tw_time_loop_passes(e, &tiled->loop)};
    double seconds;
    tw_threads_wake(tiled->tiles.threads);
    fit_heaviest(e, &tiled->loop, &tiled->tiles);
    TW_TRY(tw_climb(&(tw_climber){&t, sizeof tiled->tiles, move_tiles, time_tiles}, deadline,
                    &tiled->tiles, &seconds, err));
    tiled->measured = isfinite(seconds) ? seconds : 0;
    if (!isfinite(seconds))
        return TW_OK;
    tw_text line = {0};
    tw_time_tiles_print(&tiled->tiles, &line);
    return tw_time_loop_remember(e, &tiled->loop, tiled->threads, &line, seconds, err);
}

tw_status tw_tiled_loop_tune(tw_executable *e, tw_tiled_loop *tiled, double seconds, tw_error *err)
{
    double deadline = tw_clock_seconds() + seconds;
    tw_rehearsal r;
    TW_TRY(tw_rehearsal_open(e, &tiled->loop, e->tile_bytes * (size_t)tiled->threads, &r, err));
    tw_status status = tune_on(&r, tiled, deadline, err);
    tw_rehearsal_close(&r);
    return status;
}
