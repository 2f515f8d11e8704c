/* What several commands print alike: failures and amounts. */
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "cli/cli.h"

int tw_cli_fail(const tw_error *err)
{
    /* An editor expects file:line:column at the very start. */
    bool located = strchr(err->message, '\n') && strchr(err->message, '^');
    size_t length = strlen(err->message);
    fflush(stdout);
    fprintf(stderr, "%s%s%s", located ? "" : "tilewright: ", err->message,
            length && err->message[length - 1] == '\n' ? "" : "\n");
    return TW_EXIT_FAILURE;
}

int tw_cli_misuse(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    fputs("tilewright: ", stderr);
    vfprintf(stderr, format, args);
    fputs("\nSee tilewright --help.\n", stderr);
    va_end(args);
    return TW_EXIT_USAGE;
}

static tw_cli_amount scale(double amount, double step, const char *const *units)
{
    for (; amount >= 999.5 && units[1]; units++)
        amount /= step;
    tw_cli_amount scaled;
    snprintf(scaled.text, sizeof scaled.text, amount < 999.5 ? "%.3g %s" : "%.0f %s", amount,
             *units);
    return scaled;
}

tw_cli_amount tw_cli_seconds(double seconds)
{
    static const char *const units[] = {"ns", "us", "ms", "s", NULL};
    return scale(seconds * 1e9, 1000, units);
}

tw_cli_amount tw_cli_bytes(double bytes)
{
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB", NULL};
    return scale(bytes, 1024, units);
}
