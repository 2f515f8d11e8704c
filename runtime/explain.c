/* An executable in words, and as source. */
#include <inttypes.h>

#include "codegen/generate.h"
#include "codegen/graph.h"
#include "runtime/compiled.h"
#include "tuner/choose.h"

static const char *storage_name(const tw_executable *e, int step, int buffer)
{
    return e->plan.storages[e->plan.steps[step].storages[buffer]].name;
}

static void explain_axes(const tw_executable *e, int step, tw_text *text)
{
    const tw_group *g = &e->plan.steps[step].group;
    tw_text_add(text, "  axes:     ");
    for (int axis = 0; axis < g->axis_count; axis++)
        tw_text_format(text, " %d:%" PRId64 "%s", axis, g->extents[axis],
                       g->parallel & TW_AXIS(axis)  ? ""
                       : g->reduced & TW_AXIS(axis) ? "(reduced)"
                                                    : "(inner)");
    tw_text_add(text, "\n  strides:  ");
    for (int a = 0; a < g->access_count; a++) {
        tw_text_format(text, " %s[", storage_name(e, step, g->accesses[a].buffer));
        for (int axis = 0; axis < g->axis_count; axis++)
            tw_text_format(text, "%s%" PRId64, axis ? "," : "", g->accesses[a].strides[axis]);
        tw_text_add(text, "]");
    }
    tw_text_add(text, "\n");
}

static void explain_stages(const tw_executable *e, int step, tw_text *text)
{
    static const char *const places[] = {"in place", "for each inner tile", "for each outer tile",
                                         "once"};
    const tw_group *g = &e->plan.steps[step].group;
    tw_anatomy anatomy;
    tw_anatomy_analyse(g, &e->target, &anatomy);
    for (int s = 0; s < anatomy.stage_count && !e->steps[step].schedule.blas; s++) {
        const tw_reused *stage = &anatomy.stages[s];
        tw_place place = e->steps[step].schedule.places[s];
        bool is_read = g->nodes[stage->node].kind == TW_NODE_READ;
        tw_text_format(text, "  stage %d:   %s%s, %s %s\n", s, is_read ? "" : "a formula of ",
                       storage_name(e, step, g->accesses[stage->access].buffer),
                       !is_read             ? "computed"
                       : place == TW_AT_USE ? "read"
                                            : "packed",
                       places[place]);
    }
}

static void explain_temporaries(const tw_executable *e, tw_text *text)
{
    const tw_block *body = &e->program->body;
    for (int s = 0; s < body->count; s++) {
        const tw_stage *stage = body->statements[s].stage;
        bool is_stored = false;
        for (int t = e->program->tensor_count; t < e->plan.storage_count; t++)
            is_stored |= e->plan.storages[t].stage == stage;
        if (body->statements[s].kind == TW_STATEMENT_DEFINE && !is_stored)
            tw_text_format(text, "fused: %s\n", stage->name);
    }
    for (int s = 0; s < e->plan.storage_count; s++)
        if (e->plan.storages[s].bytes)
            tw_text_format(text, "stored: %s, %zu bytes\n", e->plan.storages[s].name,
                           e->plan.storages[s].bytes);
}

tw_status tw_executable_explain(const tw_executable *e, tw_text *text, tw_error *err)
{
    explain_temporaries(e, text);
    for (int s = 0; s < e->plan.step_count; s++) {
        const tw_compiled_step *step = &e->steps[s];
        const tw_group *g = step->problem.group;
        double read, written;
        tw_group_bytes(g, &read, &written);
        tw_text_format(text, "kernel %d for %s writes %s\n", s, e->target.name,
                       storage_name(e, s, 0));
        explain_axes(e, s, text);
        explain_stages(e, s, text);
        tw_text_add(text, "  schedule:  ");
        tw_schedule_print(&step->schedule, g, text);
        tw_text_format(text,
                       "\n  work:      %.4g flops, %.4g bytes read, %.4g written, %zu of scratch\n",
                       tw_group_flops(g), read, written, tw_step_scratch_bytes(step));
        tw_text_format(text, "  time:      %.3g s, %s\n", tw_step_seconds(step),
                       step->measured > 0 ? "measured by tuning" : "predicted");
    }
    return tw_text_status(text, err);
}

typedef struct {
    tw_arena arena;
    tw_compiled_step step;
    tw_text *source;
} emission;

static tw_status emit(void *context, tw_error *err)
{
    emission *job = context;
    const tw_problem *problem = &job->step.problem;
    tw_launch launch;
    if (job->step.schedule.blas) /* which has no source */
        TW_TRY(tw_choose_first(problem, &job->step.schedule, err));
    tw_generate(&job->arena, problem->group, &job->step.schedule, problem->target, &launch,
                job->source);
    return tw_text_status(job->source, err);
}

tw_status tw_executable_source(const tw_executable *e, int kernel, tw_text *source, tw_error *err)
{
    emission job = {.step = e->steps[kernel], .source = source};
    tw_status status = tw_arena_guard(&job.arena, emit, &job, err);
    tw_arena_release(&job.arena);
    return status;
}
