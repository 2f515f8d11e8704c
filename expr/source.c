/* Error messages that point into a spec. */
#include "expr/source.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

/* Bytes of a message, and of its line on either side of the caret. */
enum { MESSAGE_BYTES = 1200, CONTEXT_BYTES = 120 };

static bool ends_line(const tw_source *source, size_t offset)
{
    const char *c = source->text + offset;
    return *c == '\n' || (*c == '\r' && c[1] != '\n');
}

int tw_source_line(const tw_source *source, size_t offset)
{
    int line = 1;
    for (size_t k = 0; k < offset; k++)
        line += ends_line(source, k);
    return line;
}

static int count_characters(const char *text, size_t begin, size_t end)
{
    int count = 0;
    for (size_t k = begin; k < end; k++)
        count += !tw_utf8_continues(text[k]);
    return count;
}

/* Copies whole UTF-8 sequences, and blanks whatever else a terminal would not show as text. */
static void copy_printable(char *out, const char *text, size_t length)
{
    for (size_t k = 0; k < length;) {
        unsigned char lead = (unsigned char)text[k];
        size_t width = 1U + (lead >= 0xc2) + (lead >= 0xe0) + (lead >= 0xf0), found = 1;
        while (found < width && k + found < length && tw_utf8_continues(text[k + found]))
            found++;
        bool valid = width > 1 ? found == width && lead < 0xf5 : lead >= ' ' && lead < 0x7f;
        if (valid)
            memcpy(out + k, text + k, found);
        else
            memset(out + k, ' ', found);
        k += found;
    }
    out[length] = '\0';
}

static tw_status report(tw_error *err, tw_status status, tw_location where, const char *message)
{
    const tw_source *source = where.source;
    if (!source)
        return tw_error_set(err, status, "%s", message);
    size_t at = where.offset, start = at, end = at;
    while (start > 0 && !ends_line(source, start - 1))
        start--;
    while (end < source->length && end < at + CONTEXT_BYTES && source->text[end] != '\n' &&
           source->text[end] != '\r')
        end++;
    size_t shown = at - start > CONTEXT_BYTES ? at - CONTEXT_BYTES : start;
    while (shown < at && tw_utf8_continues(source->text[shown]))
        shown++;
    char line[2 * CONTEXT_BYTES + 1];
    copy_printable(line, source->text + shown, end - shown);
    return tw_error_set(err, status, "%s:%d:%d: error: %s\n  %s\n  %*s^", source->file,
                        tw_source_line(source, at), count_characters(source->text, start, at) + 1,
                        message, line, count_characters(source->text, shown, at), "");
}

tw_status tw_error_at(tw_error *err, tw_status status, tw_location where, const char *format, ...)
{
    char message[MESSAGE_BYTES];
    va_list args;
    va_start(args, format);
    vsnprintf(message, sizeof message, format, args);
    va_end(args);
    return report(err, status, where, message);
}

static const char *format_list(tw_front *front, const char *format, va_list args)
{
    char message[MESSAGE_BYTES];
    vsnprintf(message, sizeof message, format, args);
    return tw_arena_string(front->arena, message, strlen(message));
}

const char *tw_front_format(tw_front *front, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    const char *text = format_list(front, format, args);
    va_end(args);
    return text;
}

static _Noreturn void leave(tw_front *front, tw_status status, size_t at, const char *message)
{
    if (front->caller)
        message = tw_front_format(front, "%s (reached from line %d)", message,
                                  tw_source_line(front->source, front->caller));
    front->status = report(front->err, status, (tw_location){front->source, at}, message);
    longjmp(front->jump, 1);
}

void tw_front_fail(tw_front *front, size_t at, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    const char *message = format_list(front, format, args);
    va_end(args);
    leave(front, TW_ERR_SPEC, at, message);
}

void tw_front_refuse(tw_front *front, size_t at, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    const char *message = format_list(front, format, args);
    va_end(args);
    leave(front, TW_ERR_ARGUMENT, at, message);
}

typedef struct {
    tw_front *front;
    void (*work)(void *context);
    void *context;
} job;

static tw_status run_job(void *context, tw_error *err)
{
    (void)err;
    const job *task = context;
    if (setjmp(task->front->jump))
        return task->front->status;
    task->work(task->context);
    return TW_OK;
}

tw_status tw_front_run(tw_front *front, void (*work)(void *), void *context)
{
    job task = {front, work, context};
    return tw_arena_guard(front->arena, run_job, &task, front->err);
}
