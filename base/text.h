/* A growing string. Appending never fails on the spot: ask tw_text_status once at the end. */
#ifndef TW_BASE_TEXT_H
#define TW_BASE_TEXT_H

#include <stdbool.h>

#include "base/error.h"

/* Starts as {0}. */
typedef struct {
    char *data;
    size_t length, capacity;
    bool failed;
} tw_text;

void tw_text_append(tw_text *text, const char *bytes, size_t length);
void tw_text_add(tw_text *text, const char *string);
void tw_text_format(tw_text *text, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* The contents, terminated; never NULL. Valid until the next append. */
const char *tw_text_string(const tw_text *text);

/* TW_ERR_MEMORY if any append ran out of memory. */
tw_status tw_text_status(const tw_text *text, tw_error *err);
void tw_text_release(tw_text *text);

#endif
