/* Tilewright: tensor equations compiled to kernels for the shapes and the machine at hand. */
#ifndef TILEWRIGHT_H
#define TILEWRIGHT_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define TW_MAX_RANK 32

typedef enum {
    TW_OK,
    TW_ERR_SPEC,        /* the spec is wrong */
    TW_ERR_ARGUMENT,    /* an array, size, type or option is wrong */
    TW_ERR_RUN,         /* the run failed, as on a subscript out of range */
    TW_ERR_UNSUPPORTED, /* only the plain evaluator runs this construct */
    TW_ERR_SCHEDULE,    /* a schedule is malformed or illegal */
    TW_ERR_COMPILER,    /* the C compiler is missing or failed */
    TW_ERR_IO,
    TW_ERR_MEMORY
} tw_status;

/* Filled in by a call that fails. */
typedef struct {
    tw_status status;
    char message[2048];
} tw_error;

typedef enum { TW_F32, TW_F64, TW_C64, TW_C128, TW_U8, TW_I32, TW_U32, TW_I64, TW_U64 } tw_type;

#ifdef __cplusplus
}
#endif

#endif
