/* Reads the value of a NAME=VALUE argument as whatever the spec says that NAME is. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "cli/cli.h"

static bool read_integer(const char *text, tw_value *value)
{
    int base = strpbrk(text, "xX") ? 16 : 10;
    char *end;
    errno = 0;
    *value = (tw_value){.type = TW_I64, .integer = strtoll(text, &end, base)};
    if (errno == ERANGE && value->integer > 0) {
        errno = 0;
        *value = (tw_value){.type = TW_U64, .integer = (int64_t)strtoull(text, &end, base)};
    }
    return errno == 0 && end != text && !*end;
}

/* 1.5, 2j or 1-2j */
static bool read_float(const char *text, tw_value *value)
{
    char *end;
    *value = (tw_value){.type = TW_F64, .real = strtod(text, &end)};
    if (end == text || !*end)
        return end != text;
    value->type = TW_C128;
    if (*end == '+' || *end == '-') {
        value->imag = strtod(end, &end);
    } else {
        value->imag = value->real;
        value->real = 0;
    }
    return strcmp(end, "j") == 0;
}

static tw_status assign_size(tw_args *args, const char *name, const char *text, tw_error *err)
{
    tw_value value;
    if (!read_integer(text, &value) || value.type != TW_I64)
        return tw_error_set(err, TW_ERR_ARGUMENT, "the size %s must be a whole number, not '%s'",
                            name, text);
    return tw_args_set_size(args, name, value.integer, err);
}

static tw_status assign_type(tw_args *args, const char *name, const char *text, tw_error *err)
{
    tw_type type;
    if (!tw_type_find(text, &type))
        return tw_error_set(err, TW_ERR_ARGUMENT,
                            "%s must be a type, such as f32 or c128, not '%s'", name, text);
    return tw_args_set_type(args, name, type, err);
}

/* A file only gives an output its starting values, so it may be converted like an input. */
static tw_status convert_output(const tw_parameter *parameter, tw_array **array, tw_error *err)
{
    tw_array *original = *array;
    if (!parameter->is_output || parameter->type_name >= 0 || original->type == parameter->type)
        return TW_OK;
    tw_array like = *original;
    like.type = parameter->type;
    tw_status status = tw_array_create(&like, parameter->name, array, err);
    if (status == TW_OK)
        status = tw_array_copy(*array, original, parameter->name, err);
    tw_array_destroy(original);
    return status;
}

static tw_status assign_tensor(tw_cli_job *job, const char *name, const char *text, tw_error *err)
{
    const tw_parameter *parameter = tw_args_parameter(job->args, name);
    if (!parameter)
        return TW_OK;
    tw_value value;
    if (read_integer(text, &value) || read_float(text, &value)) {
        tw_cell cell;
        tw_value_store(value, &cell);
        return tw_args_set_scalar(job->args, name, value.type, &cell, err);
    }
    if (!*text || (parameter->rank == 0 && !strstr(text, ".npy") && !strchr(text, '/')))
        return tw_error_set(err, TW_ERR_ARGUMENT, "%s must be %sa .npy file, not '%s'", name,
                            parameter->rank ? "" : "a number or ", text);
    ptrdiff_t index = parameter - job->args->signature->parameters;
    job->reads_tensors |= parameter->rank > 0;
    TW_TRY(tw_array_load(text, &job->arrays[index], err));
    TW_TRY(convert_output(parameter, &job->arrays[index], err));
    return tw_args_set_array(job->args, name, job->arrays[index], err);
}

tw_status tw_cli_job_assign(tw_cli_job *job, const tw_cli_assignment *assignment, tw_error *err)
{
    switch (tw_spec_classify(job->args->spec, assignment->name)) {
    case TW_NAME_SIZE:
        return assign_size(job->args, assignment->name, assignment->value, err);
    case TW_NAME_TYPE:
        return assign_type(job->args, assignment->name, assignment->value, err);
    default:
        return assign_tensor(job, assignment->name, assignment->value, err);
    }
}
