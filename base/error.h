/* Reporting failure: a status and a message that names the cause. */
#ifndef TW_BASE_ERROR_H
#define TW_BASE_ERROR_H

#include "tilewright.h"

/* Returns on failure; use it only where nothing needs releasing. */
#define TW_TRY(call)                                                                               \
    do {                                                                                           \
        tw_status tried_ = (call);                                                                 \
        if (tried_ != TW_OK)                                                                       \
            return tried_;                                                                         \
    } while (0)

/* Fills `err`, which may be NULL, and returns `status`. */
tw_status tw_error_set(tw_error *err, tw_status status, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

#ifdef __clang_analyzer__
/* The analyser reads one file at a time, and would otherwise follow failures that return TW_OK. */
#define tw_error_set(err, status, ...)                                                             \
    __extension__({                                                                                \
        tw_error_set(err, status, __VA_ARGS__);                                                    \
        (status);                                                                                  \
    })
#endif

#endif
