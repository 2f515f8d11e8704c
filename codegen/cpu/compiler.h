/* The system's C compiler, which TILEWRIGHT_CC names. */
#ifndef TW_CODEGEN_CPU_COMPILER_H
#define TW_CODEGEN_CPU_COMPILER_H

#include "base/file.h"
#include "codegen/target.h"

typedef struct {
    char path[PATH_MAX]; /* of the program */
    const char *options; /* what follows the program in TILEWRIGHT_CC; borrowed from there */
    char identity[2 * PATH_MAX]; /* changes when the program is replaced or upgraded */
} tw_compiler;

/* Starts no process. TW_ERR_COMPILER if there is no such program; `options` is set even then. */
tw_status tw_compiler_find(tw_compiler *compiler, tw_error *err);

/* Appends the flags that a kernel is compiled with, separated by spaces. */
void tw_compiler_flags(const tw_compiler *compiler, const tw_target *target, tw_text *flags);

/* Appends the bytes of a shared object made from `source`. */
tw_status tw_compiler_run(const tw_compiler *compiler, const char *source, const tw_target *target,
                          tw_text *object, tw_error *err);

/* Appends the first line that the compiler prints for --version. */
tw_status tw_compiler_version(const tw_compiler *compiler, tw_text *version, tw_error *err);

#endif
