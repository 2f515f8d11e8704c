/* Which loops are tiled in time, and where their tiles come from: the model, the disk or tuning. */
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "codegen/cache.h"
#include "codegen/plan/notes.h"
#include "runtime/threads.h"
#include "runtime/time_tiles.h"
#include "runtime/workspace.h"
#include "tuner/winners.h"

enum {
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
    /* Here tiles would only save threads from waiting for each other, which long passes do seldom.
     */
    bytes /= settings->threads;
    if (bytes <= 2.0 * (double)e->target.cache_bytes[1] && !settings->seed &&
        (settings->threads == 1 || bytes > BRIEF_BYTES))
        return "its grid about fits the second cache";
    for (const tw_step *step = &e->plan.steps[s]; step < &e->plan.steps[e->actions[s].end]; step++)
        if (e->memory && step->kind == TW_STEP_KERNEL && e->plan.storages[step->storages[0]].stage)
            return "its temporaries share memory under the cap";
    return NULL;
}

/* An axis that neither tiles nor threads would cut leaves the grid. Kernels then know where it
 * ends, and if it wraps it needs no gap. */
static void drop_uncut_axis(tw_executable *e, int s, tw_time_loop *loop,
                            const tw_settings *settings)
{
    tw_time_tiles tiles = tw_time_tiles_choose(loop, &e->target, settings->threads, settings->seed);
    int pieces[TW_GRID_AXES];
    tw_time_tiles_cut(loop, &tiles, pieces);
    tw_time_loop narrow;
    if (loop->axis_count > 1 && pieces[1] == 1 &&
        tiles.tile[1] == loop->axes[1].high - loop->axes[1].low &&
        !tw_time_loop_find(&e->arena, &e->plan, s, e->actions[s].end, 1, &narrow))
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

/* A loop over the slices of one statement is in no block. */
static bool holds(tw_block block, const tw_statement *loop)
{
    for (const tw_statement *at = block.statements; at < block.statements + block.count; at++)
        if (at == loop || holds(at->body, loop) || holds(at->otherwise, loop))
            return true;
    return false;
}

void tw_executable_tile_loops(tw_executable *e, const tw_settings *settings)
{
    if (tw_target_is_gpu(&e->target) || settings->run_time)
        return;
    for (int s = 0; s < e->plan.step_count; s++) {
        const tw_statement *repeat = e->plan.steps[s].statement;
        if (e->plan.steps[s].kind != TW_STEP_LOOP)
            continue;
        if (repeat->is_independent || !holds(e->program->body, repeat)) {
            s = e->actions[s].end;
            continue;
        }
        tw_time_loop loop;
        const char *reason =
            tw_time_loop_find(&e->arena, &e->plan, s, e->actions[s].end, TW_GRID_AXES, &loop);
        reason = reason ? reason : find_obstacle(e, s, &loop, settings);
        if (reason)
            tw_steps_note(&e->arena, &e->plan,
                          tw_arena_format(&e->arena,
                                          "not tiled in time: the loop over %s, since %s",
                                          repeat->counter->name, reason));
        else
            tile_loop(e, s, &loop, settings);
    }
}

/* The name is a line like a kernel's: the grid, and a hash of the problems of the steps. */
static tw_winner_key make_key(const tw_executable *e, const tw_tiled_loop *tiled, tw_text *name)
{
    const tw_time_loop *loop = &tiled->loop;
    tw_text steps = {0};
    for (int k = 0; k < loop->count; k++)
        if (loop->steps[k].is_tiled)
            tw_group_print(&e->plan.steps[loop->first + k].group, &steps);
    tw_text_add(name, "passes");
    for (int d = 0; d < loop->axis_count; d++)
        tw_text_format(name, " %" PRId64 "%s/%" PRId64, loop->axes[d].high - loop->axes[d].low,
                       loop->axes[d].wraps ? "p" : "", loop->axes[d].skew);
    tw_text_format(name, " of %s", tw_hash_bytes(tw_text_string(&steps), steps.length).text);
    name->failed |= steps.failed;
    tw_text_release(&steps);
    return (tw_winner_key){&e->target, tw_text_string(name), .threads = tiled->threads};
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
    tw_text name = {0};
    tw_winner_key key = make_key(e, tiled, &name);
    tw_winner winner;
    if (!name.failed && tw_winner_find(&key, true, &winner)) {
        if (tw_time_tiles_parse(tw_text_string(&winner.schedule), tiled->threads, &tiled->tiles))
            tiled->measured = winner.seconds;
        tw_text_release(&winner.schedule);
    }
    tw_text_release(&name);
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

static tw_status remember(const tw_executable *e, const tw_tiled_loop *tiled, tw_error *err)
{
    tw_text name = {0};
    tw_winner_key key = make_key(e, tiled, &name);
    tw_winner winner = {.measured = true, .seconds = tiled->measured};
    tw_time_tiles_print(&tiled->tiles, &winner.schedule);
    tw_status status = tw_text_status(&name, err);
    if (status == TW_OK)
        status = tw_winner_store(&key, &winner, err);
    tw_text_release(&winner.schedule);
    tw_text_release(&name);
    return status;
}

/* Zeros, which are in range as subscripts and never slow as numbers. */
static tw_status supply(const tw_storage *storage, tw_array *array, tw_place_of *place,
                        tw_error *err)
{
    const tw_buffer *buffer = storage->home ? &storage->home->buffer : NULL;
    if (!storage->table) {
        int64_t bytes =
            (buffer ? tw_buffer_bytes(buffer) : (int64_t)storage->bytes) + TW_LINE_BYTES;
        *array = (tw_array){.type = TW_U8, .rank = 1, .extents = {bytes}, .strides = {1}};
        TW_TRY(tw_array_reserve(array, "a tensor to tune on", false, err));
        memset(array->data, 0, (size_t)bytes);
    }
    place->now = storage->table ? (char *)storage->table : array->data;
    if (buffer && !storage->table)
        place->now += buffer->phase - buffer->low * tw_buffer_unit(buffer);
    return TW_OK;
}

/* Of one pass. */
static tw_status time_tiles(tw_tiled_run *run, double passes, double *seconds, tw_error *err)
{
    static const double LEAST_SECONDS = 0.02;
    int pieces[TW_GRID_AXES];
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

/* Climbs from the present tiles. A move that helps is tried again. */
static tw_status search(tw_tiled_run *run, tw_tiled_loop *tiled, double passes, double deadline,
                        tw_error *err)
{
    static const double CLEAR_GAIN = 0.98;
    double best, seconds;
    tw_threads_wake(tiled->tiles.threads);
    fit_heaviest(run->executable, &tiled->loop, &tiled->tiles);
    run->tiles = tiled->tiles;
    TW_TRY(time_tiles(run, passes, &best, err));
    for (int k = 0, gains = 0; tw_clock_seconds() < deadline; k++) {
        run->tiles = tiled->tiles;
        if (!tw_time_tiles_move(&tiled->loop, k, &run->tiles)) {
            if (!gains)
                break;
            gains = 0;
            k = -1;
            continue;
        }
        fit_heaviest(run->executable, &tiled->loop, &run->tiles);
        if (memcmp(&run->tiles, &tiled->tiles, sizeof run->tiles) == 0)
            continue;
        TW_TRY(time_tiles(run, passes, &seconds, err));
        if (seconds < CLEAR_GAIN * best) {
            tiled->tiles = run->tiles;
            best = seconds;
            gains++;
            k--;
        }
    }
    tiled->measured = isfinite(best) ? best : 0;
    return TW_OK;
}

/* At this value, every pointer that the counter moves is inside its tensor. */
static int64_t first_value(const tw_steps *plan, const tw_index *counter)
{
    for (int id = 0; id < plan->storage_count; id++)
        if (plan->storages[id].counter == counter)
            return plan->storages[id].first_value;
    return 0;
}

static tw_status supply_all(const tw_executable *e, const tw_time_loop *loop, tw_array *arrays,
                            tw_place_of *places, tw_error *err)
{
    const tw_steps *plan = &e->plan;
    for (const tw_step *step = plan->steps + loop->first;
         step < plan->steps + loop->first + loop->count; step++) {
        for (int b = 0; b < (step->kind == TW_STEP_SWAP ? 2 : step->group.buffer_count); b++) {
            int id = step->storages[b];
            if (places[id].now)
                continue;
            TW_TRY(supply(&plan->storages[id], &arrays[id], &places[id], err));
            if (plan->storages[id].counter)
                memcpy(places[id].now, &plan->storages[id].first_value, sizeof(int64_t));
        }
    }
    return TW_OK;
}

static tw_status tune_on(tw_executable *e, tw_tiled_loop *tiled, double deadline, tw_array *arrays,
                         tw_place_of *places, tw_error *err)
{
    const tw_steps *plan = &e->plan;
    int opening = tiled->loop.first - 1;
    tw_pass passes[opening + 1], *pass = NULL;
    for (int s = 0; s <= opening; s++) {
        if (plan->steps[s].kind != TW_STEP_LOOP || e->actions[s].end < opening)
            continue;
        const tw_index *counter = plan->steps[s].statement->counter;
        passes[s] = (tw_pass){counter, first_value(plan, counter), pass};
        pass = &passes[s];
    }
    TW_TRY(supply_all(e, &tiled->loop, arrays, places, err));
    tw_storage scratch = {.bytes = e->tile_bytes * (size_t)tiled->threads};
    TW_TRY(supply(&scratch, &arrays[plan->storage_count], &places[plan->storage_count], err));
    tw_tiled_run run = {
        e, tiled, tiled->tiles, places, places[plan->storage_count].now, .pass = passes[opening]};
    double count = e->actions[opening + 1].runs / fmax(e->actions[opening].runs, 1);
    TW_TRY(search(&run, tiled, count, deadline, err));
    return tiled->measured > 0 ? remember(e, tiled, err) : TW_OK;
}

tw_status tw_tiled_loop_tune(tw_executable *e, tw_tiled_loop *tiled, double seconds, tw_error *err)
{
    size_t count = (size_t)e->plan.storage_count + 1;
    tw_array *arrays = calloc(count, sizeof *arrays);
    tw_place_of *places = calloc(count, sizeof *places);
    tw_status status = arrays && places
                           ? tune_on(e, tiled, tw_clock_seconds() + seconds, arrays, places, err)
                           : tw_error_set(err, TW_ERR_MEMORY, "out of memory");
    for (size_t id = 0; arrays && id < count; id++)
        free(arrays[id].base);
    free(arrays);
    free(places);
    return status;
}
