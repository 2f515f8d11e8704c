/* Finds the loops that may be tiled in time, and times and remembers their tiles. */
#include "runtime/time_loops.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "codegen/cache.h"
#include "codegen/plan/notes.h"

/* A loop over the slices of one statement is in no block. */
static bool holds(tw_block block, const tw_statement *loop)
{
    for (const tw_statement *at = block.statements; at < block.statements + block.count; at++)
        if (at == loop || holds(at->body, loop) || holds(at->otherwise, loop))
            return true;
    return false;
}

bool tw_time_loops_next(const tw_executable *e, int *s)
{
    for (++*s; *s < e->plan.step_count; ++*s) {
        const tw_statement *repeat = e->plan.steps[*s].statement;
        if (e->plan.steps[*s].kind != TW_STEP_LOOP)
            continue;
        if (!repeat->is_independent && !e->actions[*s].is_fused && holds(e->program->body, repeat))
            return true;
        *s = e->actions[*s].end;
    }
    return false;
}

void tw_time_loop_refuse(tw_executable *e, int s, const char *reason)
{
    tw_steps_note(&e->arena, &e->plan,
                  tw_arena_format(&e->arena, "not tiled in time: the loop over %s, since %s",
                                  e->plan.steps[s].statement->counter->name, reason));
}

double tw_time_loop_passes(const tw_executable *e, const tw_time_loop *loop)
{
    return e->actions[loop->first].runs / fmax(e->actions[loop->first - 1].runs, 1);
}

/* The name is a line like a kernel's: the grid, and a hash of the problems of the steps. */
static tw_winner_key make_key(const tw_executable *e, const tw_time_loop *loop, int threads,
                              tw_text *name)
{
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
    return (tw_winner_key){&e->target, tw_text_string(name), .threads = threads};
}

bool tw_time_loop_recall(const tw_executable *e, const tw_time_loop *loop, int threads,
                         tw_winner *winner)
{
    tw_text name = {0};
    tw_winner_key key = make_key(e, loop, threads, &name);
    bool is_found = !name.failed && tw_winner_find(&key, true, winner);
    tw_text_release(&name);
    return is_found;
}

tw_status tw_time_loop_remember(const tw_executable *e, const tw_time_loop *loop, int threads,
                                tw_text *line, double seconds, tw_error *err)
{
    tw_text name = {0};
    tw_winner_key key = make_key(e, loop, threads, &name);
    tw_status status = tw_text_status(&name, err);
    if (status == TW_OK)
        status = tw_winner_store(&key, &(tw_winner){*line, true, .seconds = seconds}, err);
    tw_text_release(line);
    tw_text_release(&name);
    return status;
}

static tw_status take_zeros(tw_device *device, size_t bytes, tw_place_of *place, tw_error *err)
{
    static const char name[] = "a tensor to tune on";
    if (device) {
        TW_TRY(tw_device_allocate(device, bytes, name, (void **)&place->own, err));
        return tw_device_fill(device, place->now = place->own, 0, bytes, NULL, err);
    }
    tw_array array = {.type = TW_U8, .rank = 1, .extents = {(int64_t)bytes}, .strides = {1}};
    TW_TRY(tw_array_reserve(&array, name, false, err));
    place->own = array.base;
    place->now = memset(array.data, 0, bytes);
    return TW_OK;
}

static tw_status supply(tw_device *device, const tw_storage *storage, tw_place_of *place,
                        tw_error *err)
{
    const tw_buffer *buffer = storage->home ? &storage->home->buffer : NULL;
    size_t bytes = buffer ? (size_t)tw_buffer_bytes(buffer) : storage->bytes;
    if ((place->now = (char *)storage->table))
        return TW_OK;
    TW_TRY(take_zeros(device, bytes + TW_LINE_BYTES, place, err));
    place->now += buffer ? buffer->phase - buffer->low * tw_buffer_unit(buffer) : 0;
    if (storage->counter && device)
        return tw_device_upload(device, place->now, &storage->first_value, sizeof(int64_t), NULL,
                                err);
    if (storage->counter)
        memcpy(place->now, &storage->first_value, sizeof(int64_t));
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

static tw_status furnish(tw_rehearsal *r, const tw_time_loop *loop, size_t scratch_bytes,
                         tw_error *err)
{
    const tw_executable *e = r->executable;
    const tw_steps *plan = &e->plan;
    for (int s = 0; s < loop->first; s++) {
        if (plan->steps[s].kind != TW_STEP_LOOP || e->actions[s].end < loop->first)
            continue;
        const tw_index *counter = plan->steps[s].statement->counter;
        r->passes[s] = (tw_pass){counter, first_value(plan, counter), r->pass};
        r->pass = &r->passes[s];
    }
    for (const tw_step *step = plan->steps + loop->first;
         step < plan->steps + loop->first + loop->count; step++)
        for (int b = 0; b < (step->kind == TW_STEP_SWAP ? 2 : step->group.buffer_count); b++)
            if (!r->places[step->storages[b]].now)
                TW_TRY(supply(e->device, &plan->storages[step->storages[b]],
                              &r->places[step->storages[b]], err));
    tw_place_of *last = &r->places[plan->storage_count];
    TW_TRY(supply(e->device, &(tw_storage){.bytes = scratch_bytes}, last, err));
    r->scratch = last->now;
    return TW_OK;
}

tw_status tw_rehearsal_open(const tw_executable *e, const tw_time_loop *loop, size_t scratch_bytes,
                            tw_rehearsal *r, tw_error *err)
{
    *r = (tw_rehearsal){e, calloc((size_t)e->plan.storage_count + 1, sizeof *r->places),
                        .passes = calloc((size_t)loop->first, sizeof *r->passes)};
    tw_status status = r->places && r->passes ? furnish(r, loop, scratch_bytes, err)
                                              : tw_error_set(err, TW_ERR_MEMORY, "out of memory");
    if (status != TW_OK)
        tw_rehearsal_close(r);
    return status;
}

void tw_rehearsal_close(tw_rehearsal *r)
{
    for (int id = 0; r->places && id <= r->executable->plan.storage_count; id++)
        if (r->executable->device)
            tw_device_free(r->executable->device, r->places[id].own);
        else
            free(r->places[id].own);
    free(r->places);
    free(r->passes);
}

/* A move that helps is tried again. */
tw_status tw_climb(const tw_climber *c, double deadline, void *best, double *seconds, tw_error *err)
{
    static const double CLEAR_GAIN = 0.98;
    max_align_t candidate[c->bytes / sizeof(max_align_t) + 1];
    TW_TRY(c->time(c->context, best, seconds, err));
    for (int k = 0, gains = 0; tw_clock_seconds() < deadline; k++) {
        if (!c->move(c->context, k, memcpy(candidate, best, c->bytes))) {
            if (!gains)
                break;
            gains = 0;
            k = -1;
            continue;
        }
        double own;
        if (memcmp(candidate, best, c->bytes) == 0)
            continue;
        TW_TRY(c->time(c->context, candidate, &own, err));
        if (own < CLEAR_GAIN * *seconds) {
            memcpy(best, candidate, c->bytes);
            *seconds = own;
            gains++;
            k--;
        }
    }
    return TW_OK;
}
