/* Amounts as users write them in options. */
#ifndef TW_RUNTIME_UNITS_H
#define TW_RUNTIME_UNITS_H

#include "base/error.h"

/* 4096, 512M, 1.5GB, 2GiB: K, M, G and T are powers of 1024. At least one byte. */
tw_status tw_bytes_parse(const char *text, size_t *bytes, tw_error *err);

/* 30, 30s, 500ms, 2m, 1h. More than zero. */
tw_status tw_seconds_parse(const char *text, double *seconds, tw_error *err);

#endif
