/* Finds, loads and describes recurrences. Their steps stay in the plan, but get no kernels. */
#include "runtime/recurrences.h"

#include <inttypes.h>
#include <math.h>

static bool make_nest(tw_executable *e, int s, const tw_settings *settings)
{
    tw_action *loop = &e->actions[s];
    tw_recurrence found;
    if (!tw_recurrence_find(&e->arena, &e->plan, s, loop->end, &found))
        return false;
    tw_recurrence_hold(&e->arena, &found);
    tw_recurrence_size(&found, &e->target, settings->threads, settings->seed);
    for (int k = s; k <= loop->end; k++) {
        e->actions[k].is_fused = e->actions[k].is_recurrent = true;
        if (e->plan.steps[k].kind == TW_STEP_KERNEL)
            found.seconds += e->actions[k].runs / fmax(loop->runs, 1) *
                             tw_step_rough_seconds(&e->plan.steps[k].group);
    }
    loop->nest = TW_NEW(&e->arena, tw_compiled_nest, 1);
    loop->nest->fused.call = found.call;
    loop->nest->recurrence = tw_arena_copy(&e->arena, &found, 1, sizeof found);
    return true;
}

void tw_executable_find_recurrences(tw_executable *e, const tw_settings *settings)
{
    for (int s = 0; s < e->plan.step_count && !settings->run_time; s++) {
        const tw_step *step = &e->plan.steps[s];
        if (step->kind == TW_STEP_LOOP &&
            (step->statement->is_independent || step->statement->is_on_chip ||
             make_nest(e, s, settings)))
            s = e->actions[s].end;
    }
}

static tw_compiled_nest *nest_at(const tw_executable *e, int s)
{
    return e->actions[s].is_recurrent ? e->actions[s].nest : NULL;
}

tw_status tw_executable_load_recurrences(tw_executable *e, tw_error *err)
{
    for (int s = 0; s < e->plan.step_count; s++) {
        tw_compiled_nest *nest = nest_at(e, s);
        if (!nest || nest->kernel)
            continue;
        tw_kernel *kernel;
        TW_TRY(tw_kernel_recur(nest->recurrence, &e->target, &kernel, err));
        tw_status status = e->device ? tw_kernel_load(kernel, e->device, err) : TW_OK;
        if (status != TW_OK) {
            tw_kernel_destroy(kernel);
            return status;
        }
        nest->kernel = kernel;
    }
    return TW_OK;
}

/* A plan that failed may have no actions, but then it has no schedules either. */
void tw_executable_destroy_recurrences(tw_executable *e)
{
    for (int s = 0; e->kernels && s < e->plan.step_count; s++)
        if (nest_at(e, s))
            tw_kernel_destroy(nest_at(e, s)->kernel);
}

void tw_recurrence_traffic(const tw_executable *e, int s, double *read, double *written)
{
    int loop = s;
    while (!e->actions[loop].nest)
        loop--;
    const tw_recurrence *r = e->actions[loop].nest->recurrence;
    const tw_recurrence_step *step = &r->steps[s - loop];
    const tw_group *g = &step->group;
    *read = *written = 0;
    for (int a = 0; a < g->access_count; a++) {
        const tw_trail *trail = &step->trails[a];
        double bytes = (double)tw_axes_volume(g->extents, tw_access_axes(g, &g->accesses[a])) *
                       tw_types[g->buffers[g->accesses[a].buffer].type].size;
        *read += trail->is_read && trail->held == TW_NONE && trail->counter == TW_NONE ? bytes : 0;
        *written += a == 0 && trail->held == TW_NONE ? bytes : 0;
    }
}

static void list_held(const tw_executable *e, const tw_recurrence *r, bool is_state,
                      const char *title, tw_text *text)
{
    uint64_t listed = 0;
    for (const tw_held *held = r->held; held < r->held + r->held_count; held++) {
        int buffer = r->steps[held->step].group.accesses[held->access].buffer;
        if (held->role != (is_state ? TW_HELD_STATE : TW_HELD_LATEST) || listed >> buffer & 1)
            continue;
        tw_text_format(text, "%s%s", listed ? ", " : title,
                       e->plan.storages[r->call.storages[buffer]].name);
        listed |= (uint64_t)1 << buffer;
    }
    tw_text_add(text, listed ? "\n" : "");
}

void tw_recurrence_explain(const tw_executable *e, int s, tw_text *text)
{
    const tw_recurrence *r = e->actions[s].nest->recurrence;
    const tw_group *shape = &r->call.group;
    tw_text_format(text, "  points:    %" PRId64 ", each of which runs all the passes alone; ",
                   tw_axes_volume(shape->extents, shape->parallel));
    if (tw_target_is_gpu(&e->target))
        tw_text_add(text, "a thread for each\n");
    else
        tw_text_format(text, "%" PRId64 " at a time in vectors of %d, threads=%d\n",
                       tw_axes_volume(r->box, shape->parallel), r->lanes, r->threads);
    list_held(e, r, true, "  registers: ", text);
    list_held(e, r, false, "  stored, and passed on in registers: ", text);
}
