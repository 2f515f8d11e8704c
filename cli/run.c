/* tilewright run: runs a kernel once, saves its outputs and summarises them. */
#include <inttypes.h>
#include <math.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/numbers.h"
#include "cli/cli.h"
#include "runtime/layout/permutation.h"

static tw_status output_path(const tw_cli_job *job, const char *name, char path[PATH_MAX],
                             tw_error *err)
{
    const char *folder = job->request->out;
    if (snprintf(path, PATH_MAX, "%s%s%s.npy", folder ? folder : "", folder ? "/" : "", name) >=
        PATH_MAX)
        return tw_error_set(err, TW_ERR_IO, "the path for the output %s is too long", name);
    return TW_OK;
}

static bool is_file(const char *path, const struct stat *file)
{
    struct stat other;
    return stat(path, &other) == 0 && other.st_dev == file->st_dev && other.st_ino == file->st_ino;
}

static tw_status check_output_path(const tw_cli_job *job, const char *name, tw_error *err)
{
    char path[PATH_MAX];
    struct stat file;
    TW_TRY(output_path(job, name, path, err));
    if (stat(path, &file) != 0)
        return TW_OK;
    if (S_ISDIR(file.st_mode))
        return tw_error_set(err, TW_ERR_IO, "cannot write %s: it is a folder", path);
    bool is_input = is_file(job->path, &file);
    for (int k = 0; k < job->request->assignment_count; k++) {
        const tw_cli_assignment *assignment = &job->request->assignments[k];
        is_input |= is_file(assignment->value, &file);
    }
    if (is_input)
        return tw_error_set(err, TW_ERR_ARGUMENT,
                            "the output %s would overwrite the input file %s; choose another "
                            "folder with --out",
                            name, path);
    return TW_OK;
}

/* Everything that can be found wrong before the time is spent. */
static tw_status prepare(tw_cli_job *job, tw_error *err)
{
    const tw_signature *signature = job->args->signature;
    for (int k = 0; !job->request->random && k < signature->parameter_count; k++) {
        const tw_parameter *parameter = &signature->parameters[k];
        if (parameter->is_required && job->args->given[k].form == TW_GIVEN_NOTHING)
            return tw_error_set(err, TW_ERR_ARGUMENT,
                                "kernel %s reads %s, which was not given; pass %s=%s, or --random",
                                signature->name, parameter->name, parameter->name,
                                parameter->rank ? "FILE.npy" : "NUMBER");
    }
    TW_TRY(tw_cli_job_plan(job, job->request->random, err));
    TW_TRY(tw_plan_compile(job->plan, err));
    /* First, since a path such as new/.. leads nowhere until its folders exist. */
    if (job->request->out)
        TW_TRY(tw_folder_make(job->request->out, 0777, err));
    const tw_argument *argument;
    for (int k = 0; (argument = tw_plan_argument(job->plan, k)); k++)
        if (argument->is_output)
            TW_TRY(check_output_path(job, argument->name, err));
    return TW_OK;
}

static void print_scalar(const tw_array *array)
{
    tw_value value = tw_value_load(array->type, array->data);
    int digits = tw_types[array->type].part == TW_F32 ? 9 : 17;
    if (array->type == TW_U64)
        printf(" = %" PRIu64, (uint64_t)value.integer);
    else if (tw_type_is_integer(array->type))
        printf(" = %" PRId64, value.integer);
    else if (tw_type_is_complex(array->type))
        printf(" = %.*g%+.*gj", digits, value.real, digits, value.imag);
    else
        printf(" = %.*g", digits, value.real);
}

/* For a complex array, the modulus. */
static double element(const tw_array *array, int64_t index)
{
    if (array->type == TW_F64)
        return ((const double *)array->data)[index];
    if (array->type == TW_F32)
        return ((const float *)array->data)[index];
    tw_value value =
        tw_value_load(array->type, (const char *)array->data + index * tw_types[array->type].size);
    return tw_type_is_complex(array->type) ? hypot(value.real, value.imag)
                                           : tw_value_cast(value, TW_F64).real;
}

static void print_tensor(const tw_array *array)
{
    for (int axis = 0; axis < array->rank; axis++)
        printf("%s%" PRId64, axis ? ", " : "[", array->extents[axis]);
    printf("]");
    int64_t count = tw_array_count(array);
    int64_t missing = 0;
    double least = INFINITY;
    double most = -INFINITY;
    double sum = 0;
    for (int64_t k = 0; k < count; k++) {
        double value = element(array, k);
        missing += isnan(value) != 0;
        least = value < least ? value : least;
        most = value > most ? value : most;
        sum += isnan(value) ? 0 : value;
    }
    if (count > missing)
        printf("  %smin %.7g  max %.7g  mean %.7g",
               tw_type_is_complex(array->type) ? "modulus: " : "", least, most,
               sum / (double)(count - missing));
    if (missing)
        printf("  %" PRId64 " NaN", missing);
}

static tw_status save(const tw_cli_job *job, const char *name, const tw_array *array, tw_error *err)
{
    if (tw_array_is_arranged(array)) {
        tw_array *dense;
        TW_TRY(tw_array_copy_densely(array, name, &dense, err));
        tw_status status = save(job, name, dense, err);
        tw_array_destroy(dense);
        return status;
    }
    char path[PATH_MAX];
    TW_TRY(output_path(job, name, path, err));
    TW_TRY(tw_array_save(array, path, err));
    printf("%s: %s", name, tw_type_name(array->type));
    (array->rank ? print_tensor : print_scalar)(array);
    printf("  -> %s\n", path);
    return TW_OK;
}

tw_status tw_cli_run(tw_cli_job *job, tw_error *err)
{
    TW_TRY(prepare(job, err));
    double start = tw_clock_seconds();
    TW_TRY(tw_plan_run(job->plan, err));
    TW_TRY(tw_plan_wait(job->plan, err));
    double seconds = tw_clock_seconds() - start;

    const tw_argument *argument;
    for (int k = 0; (argument = tw_plan_argument(job->plan, k)); k++) {
        const tw_array *result = tw_plan_result(job->plan, argument->name);
        if (argument->is_output)
            TW_TRY(save(job, argument->name, result ? result : job->arrays[k], err));
    }
    const char *manner = tw_plan_workload(job->plan)->tuned ? "tuned" : "not tuned";
    char place[32] = "";
    if (tw_plan_device(job->plan) >= 0)
        snprintf(place, sizeof place, " on cuda:%d", tw_plan_device(job->plan));
    printf("%s ran%s in %s (%s)\n", job->args->signature->name, place, tw_cli_seconds(seconds).text,
           job->request->options.reference ? "plain evaluator" : manner);
    return TW_OK;
}
