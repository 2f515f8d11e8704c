/* A growing string on the heap. */
#include "base/text.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static bool reserve(tw_text *text, size_t more)
{
    size_t needed = text->length + more + 1;
    if (!text->failed && needed > text->capacity) {
        char *data = realloc(text->data, 2 * needed);
        text->failed = !data;
        if (data) {
            text->data = data;
            text->capacity = 2 * needed;
        }
    }
    return !text->failed;
}

void tw_text_append(tw_text *text, const char *bytes, size_t length)
{
    if (!reserve(text, length))
        return;
    memcpy(text->data + text->length, bytes, length);
    text->length += length;
    text->data[text->length] = '\0';
}

void tw_text_add(tw_text *text, const char *string)
{
    tw_text_append(text, string, strlen(string));
}

void tw_text_format(tw_text *text, const char *format, ...)
{
    for (size_t length = 128; reserve(text, length);) {
        size_t room = text->capacity - text->length;
        va_list args;
        va_start(args, format);
        length = (size_t)vsnprintf(text->data + text->length, room, format, args);
        va_end(args);
        if (length < room) {
            text->length += length;
            return;
        }
    }
}

const char *tw_text_string(const tw_text *text)
{
    return text->length ? text->data : "";
}

tw_status tw_text_status(const tw_text *text, tw_error *err)
{
    return text->failed ? tw_error_set(err, TW_ERR_MEMORY, "out of memory") : TW_OK;
}

void tw_text_release(tw_text *text)
{
    free(text->data);
    *text = (tw_text){0};
}
