/* tilewright tune: searches within the budget, showing how it goes. */
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "cli/cli.h"
#include "runtime/layout/arrange.h"
#include "runtime/layout/choice.h"

/* Seconds between progress lines where they cannot replace one another. */
#define LOG_INTERVAL 5.0

typedef struct {
    const char *name;
    bool is_terminal;
    double next_line;   /* elapsed time before which none is printed */
    tw_progress last;   /* of the generated kernel being tuned */
    tw_progress before; /* sums over those before it */
} meter;

static void add_last(meter *state)
{
    state->before.tried += state->last.tried;
    state->before.failed += state->last.failed;
    state->before.first += state->last.first * state->last.runs;
    state->before.best += state->last.best * state->last.runs;
}

static bool show(void *context, const tw_progress *progress)
{
    meter *state = context;
    if (progress->kernel != state->last.kernel) {
        add_last(state);
        state->next_line = 0;
    }
    state->last = *progress;
    if (progress->elapsed < state->next_line)
        return true;
    state->next_line = state->is_terminal ? 0 : progress->elapsed + LOG_INTERVAL;
    fprintf(stderr, "%stuning %s (%d of %d): %.1f of %.1f s, %d tried, best %s%s",
            state->is_terminal ? "\r" : "", state->name, progress->kernel + 1,
            progress->kernel_count, progress->elapsed, progress->budget, progress->tried,
            tw_cli_seconds(progress->best).text, state->is_terminal ? "\033[K" : "\n");
    return true;
}

/* `layout` is NULL for the arrays as they were given, or dense ones. */
static tw_status tune_schedules(tw_cli_job *job, double seconds, const char *layout, tw_error *err)
{
    tw_plan_destroy(job->plan);
    TW_TRY(tw_cli_job_plan(job, false, err));
    meter state = {.name = job->args->signature->name, .is_terminal = isatty(STDERR_FILENO)};
    tw_status status = tw_plan_tune(job->plan, seconds, show, &state, err);
    if (state.is_terminal)
        fputs("\r\033[K", stderr);
    TW_TRY(status);
    add_last(&state);
    const tw_progress *total = &state.before;
    printf("%s: kernel %s%s%s: ", job->path, state.name, layout ? ", layout " : "",
           layout ? layout : "");
    if (total->best > 0)
        printf("%s -> %s (%.2fx), %d candidates, %d failed\n", tw_cli_seconds(total->first).text,
               tw_cli_seconds(total->best).text, total->first / total->best, total->tried,
               total->failed);
    else
        puts("nothing to tune");
    fflush(stdout);
    return TW_OK;
}

/* Finds the largest tensor that the library would lay out otherwise than densely. Its rank is 0 if
 * there is none. */
static tw_status find_field(const tw_cli_job *job, bool by_model, tw_array *largest, tw_error *err)
{
    tw_chooser chooser;
    *largest = (tw_array){0};
    TW_TRY(tw_chooser_open(&chooser, job->args->spec, &job->request->options, err));
    chooser.untuned = by_model;
    for (int k = 0; k < job->args->signature->parameter_count; k++) {
        const tw_parameter *parameter = &job->args->signature->parameters[k];
        tw_array field;
        if (parameter->rank == 0 || parameter->is_list || job->arrays[k])
            continue;
        TW_TRY(tw_chooser_describe(&chooser, job->args, parameter->name, &field, err));
        tw_array dense = tw_array_densely(&field);
        if (!tw_arrays_match(&field, &dense) && tw_array_count(&field) >= tw_array_count(largest))
            *largest = field;
    }
    return TW_OK;
}

/* What the budget is shared among, in this order. */
typedef struct {
    bool layout;   /* the choice of the library's layout */
    bool given;    /* schedules for the arrays as they were given, or dense ones */
    bool arranged; /* schedules for the library's arrays */
} rounds;

/* Sizes stand for both the caller's dense arrays and the library's, unless a layout is named. */
static rounds choose_rounds(const char *layout, bool has_field)
{
    return (rounds){.layout = has_field && (!layout || strcmp(layout, "auto") == 0),
                    .given = !has_field || !layout,
                    .arranged = has_field};
}

tw_status tw_cli_tune(tw_cli_job *job, tw_error *err)
{
    const tw_options *options = &job->request->options;
    tw_array field = {0};
    if (options->layout || !job->reads_tensors)
        TW_TRY(find_field(job, true, &field, err));
    rounds r = choose_rounds(options->layout, field.rank > 0);
    double seconds = job->request->budget * job->share;
    if (r.layout) {
        TW_TRY(tw_args_tune_layout(job->args, options, seconds / 3, err));
        TW_TRY(find_field(job, false, &field, err));
        seconds -= seconds / 3;
        r.given &= field.rank > 0; /* if dense won, the last two rounds are one */
    }
    seconds /= r.given + r.arranged;
    if (r.given)
        TW_TRY(tune_schedules(job, seconds, NULL, err));
    if (!r.arranged)
        return TW_OK;
    TW_TRY(tw_cli_job_complete(job, true, err));
    return tune_schedules(job, seconds, tw_arrangement_print(field.arrangement).text, err);
}
