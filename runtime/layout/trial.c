/* Times whole kernels in each layout, on random arrays, and remembers the fastest. A layout must
 * suit every kernel that shares a field with the one asked for, so all of those are timed. */
#include <math.h>
#include <stdlib.h>

#include "base/numbers.h"
#include "runtime/layout/arrange.h"
#include "runtime/plan.h"

enum { LEAST_RUNS = 2, MOST_RUNS = 1000 };

static const double MARGIN = 0.97; /* what a layout must beat the earlier ones by */

typedef struct {
    const tw_args *args; /* the caller's */
    tw_chooser chooser;
    int field_count;
    tw_array *fields; /* by parameter, dense; of rank 0 for a scalar or a list */
    bool *is_timed;   /* by kernel */
} trial;

static tw_status describe_fields(trial *t, tw_error *err)
{
    tw_chooser dense = {t->chooser.document, .is_fixed = true};
    for (int k = 0; k < t->field_count; k++) {
        const tw_parameter *parameter = &t->args->signature->parameters[k];
        if (parameter->rank == 0 || parameter->is_list)
            continue;
        TW_TRY(tw_chooser_describe(&dense, t->args, parameter->name, &t->fields[k], err));
        for (int kernel = 0; kernel < t->args->spec->outline->kernel_count; kernel++) {
            tw_args other = {.signature = &t->args->spec->outline->kernels[kernel]};
            t->is_timed[kernel] |= tw_args_parameter(&other, parameter->name) != NULL;
        }
    }
    return TW_OK;
}

/* Gives another kernel the caller's sizes, types and scalars, and the shapes of its tensors. */
static tw_status inherit(const trial *t, tw_args *args, tw_error *err)
{
    const tw_outline *outline = args->spec->outline;
    for (int k = 0; k < outline->size_count; k++)
        args->sizes[k] = t->args->sizes[k];
    for (int k = 0; k < outline->type_name_count; k++)
        args->types[k] = t->args->types[k];
    for (int k = 0; k < t->field_count; k++) {
        const char *name = t->args->signature->parameters[k].name;
        const tw_array *field = &t->fields[k];
        const tw_given *given = &t->args->given[k];
        bool is_readable =
            given->array.data && !given->array.residence &&
            (!tw_device_is_possible() || tw_device_locate(given->array.data).kind == TW_IN_HOST);
        if (field->rank > 0)
            TW_TRY(tw_args_set_memory(args, name, field->type, field->rank, field->extents, NULL,
                                      NULL, err));
        else if (given->form == TW_GIVEN_VALUE)
            TW_TRY(tw_args_set_scalar(args, name, given->array.type, &given->value, err));
        else if (is_readable)
            TW_TRY(tw_args_set_scalar(args, name, given->array.type, given->array.data, err));
    }
    return TW_OK;
}

static tw_status fill(tw_args *args, const tw_options *options, tw_array **arrays, tw_error *err)
{
    for (int k = 0; k < args->signature->parameter_count; k++) {
        const tw_parameter *parameter = &args->signature->parameters[k];
        bool is_missing = parameter->is_required && args->given[k].form == TW_GIVEN_NOTHING;
        if (parameter->is_list || (parameter->rank == 0 && !is_missing))
            continue;
        TW_TRY(tw_args_allocate_for(args, parameter->name, options, &arrays[k], err));
        tw_array_scramble(arrays[k], (uint64_t)k + 1);
    }
    return TW_OK;
}

/* The first run, which moves the arrays and touches their pages, does not count. */
static tw_status time_plan(tw_plan *plan, double allowed, double *seconds, tw_error *err)
{
    TW_TRY(tw_plan_compile(plan, err));
    double start = tw_clock_seconds(), now = start;
    *seconds = INFINITY;
    for (int run = 0; run < LEAST_RUNS || (run < MOST_RUNS && now - start < allowed); run++) {
        double before = now;
        TW_TRY(tw_plan_run(plan, err));
        TW_TRY(tw_plan_wait(plan, err));
        now = tw_clock_seconds();
        *seconds = run ? fmin(*seconds, now - before) : INFINITY;
    }
    return TW_OK;
}

static tw_status time_kernel(const trial *t, int kernel, const tw_options *options, double allowed,
                             double *seconds, tw_error *err)
{
    const tw_signature *signature = &t->args->spec->outline->kernels[kernel];
    tw_array **arrays = (tw_array **)calloc((size_t)signature->parameter_count + 1, sizeof(void *));
    if (!arrays)
        return tw_error_set(err, TW_ERR_MEMORY, "out of memory");
    tw_args *args;
    tw_plan *plan = NULL;
    tw_status status = tw_args_create(t->args->spec, signature->name, &args, err);
    status = status == TW_OK ? inherit(t, args, err) : status;
    status = status == TW_OK ? fill(args, options, arrays, err) : status;
    status = status == TW_OK ? tw_plan_create(args, options, &plan, err) : status;
    status = status == TW_OK ? time_plan(plan, allowed, seconds, err) : status;
    tw_plan_destroy(plan);
    tw_args_destroy(args);
    for (int k = 0; k < signature->parameter_count; k++)
        tw_array_destroy(arrays[k]);
    free((void *)arrays);
    return status;
}

/* A kernel that cannot run in the first layout, as on random subscripts, is left out from then on.
 * One that fails later rules that layout out. */
static tw_status time_layout(trial *t, tw_options options, tw_arrangement arrangement,
                             bool is_first, double allowed, double *total, tw_error *err)
{
    tw_arrangement_name name = tw_arrangement_print(arrangement);
    options.layout = name.text;
    options.untuned = true; /* or the layout that was tuned last would always win */
    int count = t->args->spec->outline->kernel_count;
    *total = 0;
    for (int kernel = 0; kernel < count; kernel++) {
        double seconds = 0;
        tw_status status = t->is_timed[kernel]
                               ? time_kernel(t, kernel, &options, allowed / count, &seconds, err)
                               : TW_OK;
        if (status != TW_OK && is_first && kernel == t->args->kernel && status != TW_ERR_RUN)
            return status;
        t->is_timed[kernel] &= status == TW_OK || !is_first;
        *total += status == TW_OK ? seconds : is_first ? 0 : INFINITY;
    }
    return TW_OK;
}

static bool is_repeated(const trial *t, const tw_arrangement *list, int which)
{
    for (int earlier = 0; earlier < which; earlier++) {
        bool same = true;
        for (int k = 0; same && k < t->field_count; k++) {
            tw_array a = t->fields[k], b = a;
            tw_array_arrange(&a, list[earlier]);
            tw_array_arrange(&b, list[which]);
            same = tw_arrays_match(&a, &b);
        }
        if (same)
            return true;
    }
    return false;
}

static int list_layouts(const trial *t, tw_arrangement list[TW_MOST_ARRANGEMENTS])
{
    const tw_array *largest = &t->fields[0];
    for (int k = 0; k < t->field_count; k++)
        if (t->fields[k].rank > 0 &&
            (largest->rank == 0 || tw_array_count(&t->fields[k]) > tw_array_count(largest)))
            largest = &t->fields[k];
    if (largest->rank == 0)
        return 0;
    tw_lattice lattice = tw_chooser_lattice(&t->chooser, largest);
    int count = 0, listed = tw_arrangement_list(&lattice, list);
    for (int k = 0; k < listed; k++) {
        list[count] = list[k];
        count += !is_repeated(t, list, count);
    }
    return count;
}

static tw_status search(trial *t, const tw_options *options, double budget, tw_error *err)
{
    TW_TRY(describe_fields(t, err));
    tw_arrangement list[TW_MOST_ARRANGEMENTS];
    int count = list_layouts(t, list), best = 0, tried = 0;
    double start = tw_clock_seconds(), least = INFINITY, seconds;
    for (; count > 1 && tried < count && (tried < 2 || tw_clock_seconds() - start < budget);
         tried++) {
        TW_TRY(
            time_layout(t, *options, list[tried], tried == 0, budget / (4 * count), &seconds, err));
        if (seconds < MARGIN * least) {
            least = seconds;
            best = tried;
        }
    }
    for (int k = 0; tried > 0 && least > 0 && k < t->field_count; k++) {
        tw_lattice lattice = tw_chooser_lattice(&t->chooser, &t->fields[k]);
        if (t->fields[k].rank > 0)
            TW_TRY(tw_arrangement_remember(&lattice, list[best], least, err));
    }
    return TW_OK;
}

tw_status tw_args_tune_layout(const tw_args *args, const tw_options *options, double seconds,
                              tw_error *err)
{
    TW_TRY(tw_budget_check(seconds, err));
    trial t = {args, .field_count = args->signature->parameter_count};
    TW_TRY(tw_chooser_open(&t.chooser, args->spec, options, err));
    if (t.chooser.is_fixed)
        return TW_OK;
    t.fields = calloc((size_t)t.field_count + 1, sizeof *t.fields);
    t.is_timed = calloc((size_t)args->spec->outline->kernel_count, sizeof *t.is_timed);
    tw_status status = t.fields && t.is_timed
                           ? search(&t, options ? options : &(tw_options){0}, seconds, err)
                           : tw_error_set(err, TW_ERR_MEMORY, "out of memory");
    free(t.fields);
    free(t.is_timed);
    return status;
}
