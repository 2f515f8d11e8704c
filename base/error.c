/* Formats error messages. */
#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>

#undef tw_error_set
tw_status tw_error_set(tw_error *err, tw_status status, const char *format, ...)
{
    if (err) {
        va_list args;
        va_start(args, format);
        vsnprintf(err->message, sizeof err->message, format, args);
        va_end(args);
        err->status = status;
    }
    return status;
}
