/* Tensors shared by name between the kernels of several specs. */
#include "workspace.h"

#include <assert.h>
#include <stdio.h>
#include <string.h>

#include "fail.h"

void check(tw_status status, const tw_error *err)
{
    if (status != TW_OK)
        fail("%s", err->message);
}

tw_spec *load_spec(const char *path)
{
    tw_spec *spec;
    tw_error err;
    check(tw_spec_load(path, &spec, &err), &err);
    return spec;
}

static tensor *find(workspace *w, const char *name)
{
    for (int k = 0; k < w->count; k++)
        if (!strcmp(w->tensors[k].name, name))
            return &w->tensors[k];
    return NULL;
}

static tensor *existing(workspace *w, const char *name)
{
    tensor *found = find(w, name);
    if (!found)
        fail("no kernel has used a tensor named %s", name);
    return found;
}

static void bind(workspace *w, tw_args *args, const char *name)
{
    tw_error err;
    tensor *found = find(w, name);
    if (found) {
        check(tw_args_set_array(args, name, found->array, &err), &err);
        return;
    }
    assert(w->count < MOST_TENSORS && strlen(name) < LONGEST_NAME);
    tensor *made = &w->tensors[w->count++];
    snprintf(made->name, sizeof made->name, "%s", name);
    check(tw_args_allocate(args, name, &made->array, &err), &err);
}

tw_plan *workspace_plan(workspace *w, const tw_spec *spec, const char *kernel, const size *sizes)
{
    tw_args *args;
    tw_plan *listing, *plan;
    tw_error err;
    check(tw_args_create(spec, kernel, &args, &err), &err);
    for (; sizes->name; sizes++)
        check(tw_args_set_size(args, sizes->name, (int64_t)sizes->extent, &err), &err);
    /* A plan for the evaluator costs nothing to make, and names the kernel's arguments. */
    check(tw_plan_create(args, &(tw_options){.reference = true}, &listing, &err), &err);
    const tw_argument *argument;
    for (int k = 0; (argument = tw_plan_argument(listing, k)); k++)
        if (argument->rank > 0 || argument->is_output)
            bind(w, args, argument->name);
    check(tw_plan_create(args, &w->options, &plan, &err), &err);
    tw_plan_destroy(listing);
    tw_args_destroy(args);
    return plan;
}

void run(tw_plan *plan)
{
    tw_error err;
    check(tw_plan_run(plan, &err), &err);
}

void run_once(tw_plan *plan)
{
    run(plan);
    tw_plan_destroy(plan);
}

tw_array *workspace_array(workspace *w, const char *name)
{
    return existing(w, name)->array;
}

void workspace_write(workspace *w, const char *name, const double *values)
{
    tw_error err;
    check(tw_array_write(existing(w, name)->array, TW_F64, NULL, values, &err), &err);
}

void workspace_read(workspace *w, const char *name, double *values)
{
    tw_error err;
    check(tw_array_read(existing(w, name)->array, TW_F64, NULL, values, &err), &err);
}

void workspace_drop(workspace *w, const char *name)
{
    tensor *dropped = existing(w, name);
    tw_array_destroy(dropped->array);
    *dropped = w->tensors[--w->count];
}

void workspace_rename(workspace *w, const char *name, const char *new_name)
{
    snprintf(existing(w, name)->name, LONGEST_NAME, "%s", new_name);
}

void workspace_release(workspace *w)
{
    while (w->count)
        tw_array_destroy(w->tensors[--w->count].array);
}
