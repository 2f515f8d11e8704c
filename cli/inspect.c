/* tilewright check, explain and emit: the commands that look at a kernel without running it. */
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "cli/cli.h"
#include "runtime/plan.h"

tw_status tw_cli_check(tw_cli_job *job, tw_error *err)
{
    tw_arena arena = {0};
    const tw_program *program;
    tw_status status = tw_args_bind(job->args, true, &arena, &program, err);
    tw_arena_release(&arena);
    if (status == TW_OK)
        printf("%s: kernel %s is ok\n", job->path, job->args->signature->name);
    return status;
}

static tw_status print_explanation(tw_cli_job *job, tw_error *err)
{
    char *text;
    TW_TRY(tw_plan_explain(job->plan, &text, err));
    if (job->share < 1)
        printf("kernel %s\n", job->args->signature->name);
    printf("%s%s", text, job->share < 1 ? "\n" : "");
    free(text);
    return TW_OK;
}

/* For dense arrays, unless a layout is named. */
static tw_status plan_to_inspect(tw_cli_job *job, tw_error *err)
{
    if (job->request->options.layout)
        TW_TRY(tw_cli_job_complete(job, true, err));
    return tw_cli_job_plan(job, false, err);
}

tw_status tw_cli_explain(tw_cli_job *job, tw_error *err)
{
    tw_status status = plan_to_inspect(job, err);
    if (status == TW_OK)
        return print_explanation(job, err);
    /* How the statements were understood is worth seeing even if they do not compile. */
    if (status == TW_ERR_UNSUPPORTED &&
        tw_plan_create(job->args, &(tw_options){.reference = true}, &job->plan, NULL) == TW_OK)
        print_explanation(job, NULL);
    return status;
}

static tw_status write_source(const tw_cli_job *job, int index, const char *source, tw_error *err)
{
    const char *folder = job->request->out;
    char path[PATH_MAX];
    const char *suffix = tw_target_is_gpu(tw_executable_target(job->plan->executable)) ? "cu" : "c";
    if (snprintf(path, sizeof path, "%s/%s_%d.%s", folder, job->args->signature->name, index,
                 suffix) >= PATH_MAX)
        return tw_error_set(err, TW_ERR_IO, "the path of the folder %s is too long", folder);
    for (char *slash; (slash = strchr(path + strlen(folder) + 1, '/'));)
        *slash = '_';
    TW_TRY(tw_folder_make(folder, 0777, err));
    TW_TRY(tw_file_write(path, source, strlen(source), 0666, err));
    puts(path);
    return TW_OK;
}

tw_status tw_cli_emit(tw_cli_job *job, tw_error *err)
{
    TW_TRY(plan_to_inspect(job, err));
    for (int index = 0;; index++) {
        char *source;
        TW_TRY(tw_plan_emit(job->plan, index, &source, err));
        if (!source && index == 0)
            printf("kernel %s needs no generated code at these sizes\n",
                   job->args->signature->name);
        if (!source)
            return TW_OK;
        tw_status status = write_source(job, index, source, err);
        free(source);
        TW_TRY(status);
    }
}
