/* A generated kernel that copies a tensor from one layout to another, on either target. */
#ifndef TW_RUNTIME_LAYOUT_PERMUTATION_H
#define TW_RUNTIME_LAYOUT_PERMUTATION_H

#include "expr/spec.h"
#include "runtime/array.h"
#include "runtime/executable.h"

/* Starts as {0}, and must be released even if making it failed. */
typedef struct {
    tw_document *document;
    tw_arena arena;
    tw_executable *executable;
} tw_permutation;

/* The arrays have one type and shape, and at most one has blocks. It comes back loaded. */
tw_status tw_permutation_make(tw_permutation *permutation, const tw_array *to, const tw_array *from,
                              const tw_settings *settings, tw_error *err);
tw_status tw_permutation_run(const tw_permutation *permutation, void *to, void *from, void *stream,
                             tw_error *err);
void tw_permutation_release(tw_permutation *permutation);

/* As tw_array_copy, but by a permutation if a large array changes its layout. */
tw_status tw_array_transfer(const tw_array *to, const tw_array *from, const char *name,
                            tw_error *err);

/* A new dense array with the same values. */
tw_status tw_array_copy_densely(const tw_array *array, const char *name, tw_array **copy,
                                tw_error *err);

#endif
