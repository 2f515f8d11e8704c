/* A loaded spec, and the arguments gathered for one of its kernels. */
#ifndef TW_RUNTIME_ARGS_H
#define TW_RUNTIME_ARGS_H

#include "expr/spec.h"
#include "runtime/array.h"

struct tw_spec {
    tw_document *document;
    const tw_outline *outline;
};

typedef struct {
    enum { TW_GIVEN_NOTHING, TW_GIVEN_VALUE, TW_GIVEN_MEMORY } form;
    tw_array array; /* of a value, only the type */
    tw_cell value;
} tw_given;

struct tw_args {
    const tw_spec *spec;
    int kernel;
    const tw_signature *signature;
    tw_given *given;       /* one for each parameter */
    tw_size_choice *sizes; /* as in tw_binding */
    tw_type_choice *types;
};

typedef enum { TW_NAME_UNKNOWN, TW_NAME_SIZE, TW_NAME_TYPE, TW_NAME_TENSOR } tw_name_kind;

/* What a name stands for in any kernel of the spec. Scalars and lists are tensors here. */
tw_name_kind tw_spec_classify(const tw_spec *spec, const char *name);

/* NULL if this kernel has no such parameter. */
const tw_parameter *tw_args_parameter(const tw_args *args, const char *name);

/* Says that `name` is not `wanted` ("a size"), and lists the names that the kernel takes. */
tw_status tw_args_refuse_name(const tw_args *args, const char *name, const char *wanted,
                              tw_error *err);

/* Builds the kernel's program for these arguments. See tw_binding for `invent_sizes`. */
tw_status tw_args_bind(const tw_args *args, bool invent_sizes, tw_arena *arena,
                       const tw_program **program, tw_error *err);

/* Describes a tensor as dense in its declared order, without data. */
tw_status tw_array_describe_tensor(tw_array *array, const tw_tensor *tensor, tw_error *err);

#endif
