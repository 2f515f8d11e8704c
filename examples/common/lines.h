/* Reads a text file a line at a time, as people save it: with or without carriage returns, a
 * byte-order mark and a last newline. Failures end the program. */
#ifndef COMMON_LINES_H
#define COMMON_LINES_H

#include <stdbool.h>
#include <stdio.h>

typedef struct {
    const char *path;
    FILE *file;
    long number; /* of the line, from 1 */
    char *text;  /* the line, without the blanks around it; it lasts until the next */
    char *buffer;
    size_t capacity;
} lines;

lines lines_open(const char *path);

/* False at the end of the file. */
bool lines_next(lines *in);

/* Reads the blank-separated number at `*rest`, and moves past it. `what` names it in a failure. */
double lines_number(const lines *in, char **rest, const char *what);

/* Fails with the file's name and the line's number before the message. */
__attribute__((format(printf, 2, 3))) _Noreturn void lines_refuse(const lines *in,
                                                                  const char *format, ...);

void lines_close(lines *in);

#endif
