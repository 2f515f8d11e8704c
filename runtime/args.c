/* Gathers a kernel's arguments by name. Whether they fit together is for binding to say. */
#include "runtime/args.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static int find_name(const char *const *names, int count, const char *name)
{
    for (int k = 0; name && k < count; k++)
        if (strcmp(names[k], name) == 0)
            return k;
    return -1;
}

static const tw_parameter *find_parameter(const tw_signature *signature, const char *name)
{
    for (int k = 0; name && k < signature->parameter_count; k++)
        if (strcmp(signature->parameters[k].name, name) == 0)
            return &signature->parameters[k];
    return NULL;
}

const tw_parameter *tw_args_parameter(const tw_args *args, const char *name)
{
    return find_parameter(args->signature, name);
}

tw_name_kind tw_spec_classify(const tw_spec *spec, const char *name)
{
    const tw_outline *outline = spec->outline;
    if (find_name(outline->sizes, outline->size_count, name) >= 0)
        return TW_NAME_SIZE;
    if (find_name(outline->type_names, outline->type_name_count, name) >= 0)
        return TW_NAME_TYPE;
    for (int k = 0; k < outline->kernel_count; k++)
        if (find_parameter(&outline->kernels[k], name))
            return TW_NAME_TENSOR;
    return TW_NAME_UNKNOWN;
}

static void list_name(tw_text *names, const char *name)
{
    tw_text_format(names, "%s%s", names->length ? ", " : "", name);
}

tw_status tw_args_refuse_name(const tw_args *args, const char *name, const char *wanted,
                              tw_error *err)
{
    const tw_outline *outline = args->spec->outline;
    tw_text names = {0};
    for (int k = 0; k < args->signature->parameter_count; k++)
        if (!args->signature->parameters[k].is_list)
            list_name(&names, args->signature->parameters[k].name);
    for (int k = 0; k < outline->size_count; k++)
        list_name(&names, outline->sizes[k]);
    for (int k = 0; k < outline->type_name_count; k++)
        list_name(&names, outline->type_names[k]);
    tw_error_set(err, TW_ERR_ARGUMENT, "'%s' is not %s of kernel %s, which takes %s",
                 name ? name : "(NULL)", wanted, args->signature->name,
                 names.length ? tw_text_string(&names) : "nothing");
    tw_text_release(&names);
    return TW_ERR_ARGUMENT;
}

tw_status tw_args_create(const tw_spec *spec, const char *kernel, tw_args **args, tw_error *err)
{
    *args = NULL;
    int index;
    TW_TRY(tw_document_find_kernel(spec->document, kernel, &index, err));
    tw_args *made = malloc(sizeof *made);
    if (!made)
        return tw_error_set(err, TW_ERR_MEMORY, "out of memory");
    const tw_outline *outline = spec->outline;
    *made = (tw_args){.spec = spec, .kernel = index, .signature = &outline->kernels[index]};
    made->given = calloc((size_t)made->signature->parameter_count + 1, sizeof *made->given);
    made->sizes = calloc((size_t)outline->size_count + 1, sizeof *made->sizes);
    made->types = calloc((size_t)outline->type_name_count + 1, sizeof *made->types);
    if (!made->given || !made->sizes || !made->types) {
        tw_args_destroy(made);
        return tw_error_set(err, TW_ERR_MEMORY, "out of memory");
    }
    *args = made;
    return TW_OK;
}

void tw_args_destroy(tw_args *args)
{
    if (!args)
        return;
    free(args->given);
    free(args->sizes);
    free(args->types);
    free(args);
}

tw_status tw_args_set_size(tw_args *args, const char *name, int64_t extent, tw_error *err)
{
    const tw_outline *outline = args->spec->outline;
    int index = find_name(outline->sizes, outline->size_count, name);
    if (index < 0)
        return tw_args_refuse_name(args, name, "a size", err);
    if (extent < 0)
        return tw_error_set(err, TW_ERR_ARGUMENT, "size %s cannot be negative: %" PRId64, name,
                            extent);
    args->sizes[index] = (tw_size_choice){true, extent};
    return TW_OK;
}

tw_status tw_args_set_type(tw_args *args, const char *name, tw_type type, tw_error *err)
{
    const tw_outline *outline = args->spec->outline;
    int index = find_name(outline->type_names, outline->type_name_count, name);
    if (index < 0)
        return tw_args_refuse_name(args, name, "a type name", err);
    if (!tw_type_name(type))
        return tw_error_set(err, TW_ERR_ARGUMENT, "%s: %d is not a type", name, (int)type);
    args->types[index] = (tw_type_choice){true, type};
    return TW_OK;
}

/* A tensor that only other kernels use is ignored, so one set of arrays can serve them all. */
static tw_status give(tw_args *args, const char *name, const tw_given *given, tw_error *err)
{
    const tw_parameter *parameter = tw_args_parameter(args, name);
    if (!parameter && tw_spec_classify(args->spec, name) == TW_NAME_TENSOR)
        return TW_OK;
    if (!parameter)
        return tw_args_refuse_name(args, name, "a tensor or scalar", err);
    if (parameter->is_list)
        return tw_error_set(err, TW_ERR_ARGUMENT,
                            "%s is a list that the kernel fills, so it cannot be passed", name);
    if (given->array.rank > 0 && parameter->rank == 0)
        return tw_error_set(err, TW_ERR_ARGUMENT,
                            "%s is a scalar, but was given an array of rank %d", name,
                            given->array.rank);
    if (given->array.rank == 0 && parameter->rank > 0)
        return tw_error_set(err, TW_ERR_ARGUMENT,
                            "%s is a tensor of rank %d, but was given a scalar", name,
                            parameter->rank);
    args->given[parameter - args->signature->parameters] = *given;
    return TW_OK;
}

tw_status tw_args_set_scalar(tw_args *args, const char *name, tw_type type, const void *value,
                             tw_error *err)
{
    tw_given given = {.form = TW_GIVEN_VALUE, .array.type = type};
    if (!name || !value)
        return tw_error_set(err, TW_ERR_ARGUMENT, "a scalar's name or value is NULL");
    TW_TRY(tw_array_describe(&given.array, name, NULL, NULL, err));
    memcpy(&given.value, value, tw_type_size(type));
    return give(args, name, &given, err);
}

tw_status tw_args_set_memory(tw_args *args, const char *name, tw_type type, int rank,
                             const int64_t *extents, const int64_t *strides, void *data,
                             tw_error *err)
{
    if (!name)
        return tw_error_set(err, TW_ERR_ARGUMENT, "a tensor's name is NULL");
    const tw_parameter *parameter = tw_args_parameter(args, name);
    tw_given given = {.form = TW_GIVEN_MEMORY, .array = {.data = data, .type = type, .rank = rank}};
    given.array.column_major = parameter && parameter->column_major;
    TW_TRY(tw_array_describe(&given.array, name, extents, strides, err));
    return give(args, name, &given, err);
}

tw_status tw_args_set_array(tw_args *args, const char *name, tw_array *array, tw_error *err)
{
    if (!array)
        return tw_error_set(err, TW_ERR_ARGUMENT, "an array is NULL");
    if (!name)
        return tw_error_set(err, TW_ERR_ARGUMENT, "a tensor's name is NULL");
    return give(args, name, &(tw_given){.form = TW_GIVEN_MEMORY, .array = *array}, err);
}

tw_status tw_args_bind(const tw_args *args, bool invent_sizes, tw_arena *arena,
                       const tw_program **program, tw_error *err)
{
    int count = args->signature->parameter_count;
    tw_shape *shapes = calloc((size_t)count + 1, sizeof *shapes);
    if (!shapes)
        return tw_error_set(err, TW_ERR_MEMORY, "out of memory");
    for (int k = 0; k < count; k++) {
        const tw_array *array = &args->given[k].array;
        shapes[k] = (tw_shape){array->rank > 0, array->type, array->rank, array->extents};
    }
    tw_binding binding = {shapes, args->sizes, args->types, invent_sizes};
    tw_status status =
        tw_document_bind(args->spec->document, args->kernel, &binding, arena, program, err);
    free(shapes);
    return status;
}

tw_status tw_array_describe_tensor(tw_array *array, const tw_tensor *tensor, tw_error *err)
{
    *array = (tw_array){.type = tensor->type, .rank = tensor->rank};
    array->column_major = tensor->column_major;
    return tw_array_describe(array, tensor->name, tensor->extents, NULL, err);
}
