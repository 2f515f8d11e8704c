/* Turns a request into jobs, one for each kernel that it concerns, and runs them. */
#include <stdlib.h>

#include "cli/cli.h"

static bool is_known(const tw_cli_request *request, tw_spec *const *specs, const char *name)
{
    for (int k = 0; k < request->word_count; k++)
        if (tw_spec_classify(specs[k], name) != TW_NAME_UNKNOWN)
            return true;
    return false;
}

static tw_status open_job(tw_cli_job *job, tw_spec *const *specs, int spec, const char *kernel,
                          tw_error *err)
{
    const tw_cli_request *request = job->request;
    tw_error cause;
    if (tw_args_create(specs[spec], kernel, &job->args, &cause) != TW_OK)
        return tw_error_set(err, cause.status, "%.2000s%s", cause.message,
                            cause.status == TW_ERR_ARGUMENT ? ", with --kernel" : "");
    size_t count = (size_t)job->args->signature->parameter_count + 1;
    job->arrays = calloc(count, sizeof(tw_array *));
    if (!job->arrays)
        return tw_error_set(err, TW_ERR_MEMORY, "out of memory");
    for (int k = 0; k < request->assignment_count; k++) {
        const char *name = request->assignments[k].name;
        if (!is_known(request, specs, name))
            return tw_args_refuse_name(job->args, name, "an argument", err);
        TW_TRY(tw_cli_job_assign(job, &request->assignments[k], err));
    }
    return TW_OK;
}

static void close_job(tw_cli_job *job)
{
    tw_plan_destroy(job->plan);
    for (int k = 0; job->arrays && k < job->args->signature->parameter_count; k++)
        tw_array_destroy(job->arrays[k]);
    free(job->arrays);
    tw_args_destroy(job->args);
}

tw_status tw_cli_job_allocate(tw_cli_job *job, int k, tw_error *err)
{
    const char *name = job->args->signature->parameters[k].name;
    const tw_options *options = &job->request->options;
    return job->reads_tensors && !options->layout
               ? tw_args_allocate(job->args, name, &job->arrays[k], err)
               : tw_args_allocate_for(job->args, name, options, &job->arrays[k], err);
}

tw_status tw_cli_job_complete(tw_cli_job *job, bool inputs_too, tw_error *err)
{
    const tw_signature *signature = job->args->signature;
    for (int k = 0; k < signature->parameter_count; k++) {
        const tw_parameter *parameter = &signature->parameters[k];
        if (parameter->rank > 0 && !parameter->is_list && !job->arrays[k] &&
            (inputs_too || !parameter->is_required))
            TW_TRY(tw_cli_job_allocate(job, k, err));
    }
    return TW_OK;
}

tw_status tw_cli_job_plan(tw_cli_job *job, bool random, tw_error *err)
{
    const tw_signature *signature = job->args->signature;
    for (int k = 0; random && k < signature->parameter_count; k++) {
        const tw_parameter *parameter = &signature->parameters[k];
        if (parameter->is_required && job->args->given[k].form == TW_GIVEN_NOTHING) {
            TW_TRY(tw_cli_job_allocate(job, k, err));
            tw_array_randomize(job->arrays[k], (uint64_t)k + 1);
        }
    }
    return tw_plan_create(job->args, &job->request->options, &job->plan, err);
}

static int run_jobs(const tw_cli_request *request, tw_spec *const *specs, tw_cli_action *action,
                    bool all)
{
    int total = 0;
    for (int spec = 0; spec < request->word_count; spec++)
        total += all ? specs[spec]->outline->kernel_count : 1;
    int exit_status = 0;
    for (int spec = 0; spec < request->word_count; spec++) {
        for (int k = 0; k < (all ? specs[spec]->outline->kernel_count : 1); k++) {
            tw_cli_job job = {.request = request, .path = request->words[spec]};
            job.share = 1.0 / total;
            const char *kernel = all ? tw_spec_kernel(specs[spec], k) : request->kernel;
            tw_error err;
            bool opened = open_job(&job, specs, spec, kernel, &err) == TW_OK;
            if (!opened || action(&job, &err) != TW_OK)
                exit_status = tw_cli_fail(&err);
            close_job(&job);
            if (!opened)
                return exit_status;
        }
    }
    return exit_status;
}

int tw_cli_jobs_run(const tw_cli_request *request, tw_cli_action *action, bool all)
{
    tw_spec **specs = calloc((size_t)request->word_count, sizeof(tw_spec *));
    if (!specs)
        return tw_cli_fail(&(tw_error){TW_ERR_MEMORY, "out of memory"});
    int exit_status = 0;
    tw_error err;
    for (int k = 0; k < request->word_count; k++)
        if (tw_spec_load(request->words[k], &specs[k], &err) != TW_OK)
            exit_status = tw_cli_fail(&err);
    if (exit_status == 0)
        exit_status = run_jobs(request, specs, action, all && !request->kernel);
    for (int k = 0; k < request->word_count; k++)
        tw_spec_destroy(specs[k]);
    free(specs);
    return exit_status;
}
