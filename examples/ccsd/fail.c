/* Ending the program with a message. */
#include "fail.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void fail(const char *format, ...)
{
    va_list values;
    va_start(values, format);
    fflush(stdout);
    vfprintf(stderr, format, values);
    fputc('\n', stderr);
    va_end(values);
    exit(1);
}

double *zeros(size_t count)
{
    double *values = calloc(count ? count : 1, sizeof *values);
    if (!values)
        fail("out of memory: %.3g GB more are needed", (double)count * sizeof *values / 1e9);
    return values;
}

void *with_room(void *items, size_t count, size_t item_size)
{
    if (count & (count - 1)) /* It is full only at a power of two. */
        return items;
    size_t bytes = (count ? 2 * count : 1) * item_size;
    void *moved = realloc(items, bytes);
    if (!moved)
        fail("out of memory: %.3g GB more are needed", (double)bytes / 1e9);
    return moved;
}

char *copy_of(const char *text, size_t length)
{
    return memcpy(zeros(length / sizeof(double) + 1), text, length);
}
