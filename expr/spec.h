/* From the text of a spec to programs.
 *
 * Parsing makes a document, which lists the kernels and their parameters. Binding a kernel to the
 * caller's arrays, sizes and types checks its statements and makes a program. */
#ifndef TW_EXPR_SPEC_H
#define TW_EXPR_SPEC_H

#include "expr/program.h"

enum { TW_MAX_SPEC_BYTES = 4 << 20 };

/* An array, scalar or list that a kernel uses, other than a `temp`. */
typedef struct {
    const char *name;
    int rank;      /* 0 for a scalar, 1 for a list */
    tw_type type;  /* as declared, or the default of its type name */
    int type_name; /* its place in tw_outline.type_names, or -1 */
    bool is_list;
    bool is_output;
    bool is_required; /* false for a scalar with a default, and an output that may start as zeros */
    bool has_default;
    bool column_major;
} tw_parameter;

/* Parameters are in order of declaration. Parameter k is tensor k of the kernel's programs. */
typedef struct {
    const char *name;
    int parameter_count;
    const tw_parameter *parameters;
} tw_signature;

/* The names that a caller can use. */
typedef struct {
    const char *description; /* empty if there is none */
    int kernel_count;
    const tw_signature *kernels;
    int size_count;
    const char *const *sizes;
    int type_name_count;
    const char *const *type_names;
} tw_outline;

/* Never changes once parsed, so several threads may bind it at once. */
typedef struct tw_document tw_document;

/* Copies `text` and `file`; the latter only labels errors. */
tw_status tw_document_parse(const char *text, size_t length, const char *file,
                            tw_document **document, tw_error *err);
void tw_document_destroy(tw_document *document);

/* Valid as long as the document. */
const tw_outline *tw_document_outline(const tw_document *document);

/* Finds a kernel's place in the outline. A NULL `name` stands for the only kernel. */
tw_status tw_document_find_kernel(const tw_document *document, const char *name, int *kernel,
                                  tw_error *err);

/* What the caller passed for a parameter. Scalars and lists need no entry: they fix nothing. */
typedef struct {
    bool given;
    tw_type type;
    int rank;
    const int64_t *extents;
} tw_shape;

typedef struct {
    bool given;
    int64_t value;
} tw_size_choice;

typedef struct {
    bool given;
    tw_type value;
} tw_type_choice;

/* Each array may be NULL, which gives nothing. */
typedef struct {
    const tw_shape *shapes;      /* one for each parameter of the kernel */
    const tw_size_choice *sizes; /* one for each size of the outline */
    const tw_type_choice *types; /* one for each type name of the outline */

    /* For checking a spec alone: a size that has no value gets a made-up one, and the checks that
     * depend on its value are left out. Such a program must not be run. */
    bool invent_sizes;
} tw_binding;

/* Infers sizes and types, checks the kernel and builds its program in `arena`, which needs no
 * guard. The program borrows from the document. Arrays that do not fit give TW_ERR_ARGUMENT, and
 * mistakes in the spec TW_ERR_SPEC.
 *
 * Two checks are left to the caller: that required parameters are passed before a run, and that an
 * integer input of another integer type loses no value when converted. */
tw_status tw_document_bind(const tw_document *document, int kernel, const tw_binding *binding,
                           tw_arena *arena, const tw_program **program, tw_error *err);

/* Looks up a type's name, in either case. */
bool tw_type_find(const char *name, tw_type *type);

/* Whether values of type `from` may be given for `to`: no kind is lost. */
bool tw_type_converts(tw_type from, tw_type to);

#endif
