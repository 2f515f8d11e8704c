/* Text files, a line at a time. */
#include "lines.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "ccsd/fail.h"

static const char BLANKS[] = " \t\r\n", MARK[] = "\xEF\xBB\xBF";

lines lines_open(const char *path)
{
    lines in = {.path = path, .file = fopen(path, "r")};
    if (!in.file)
        fail("%s: %s", path, strerror(errno));
    return in;
}

bool lines_next(lines *in)
{
    ssize_t length = getline(&in->buffer, &in->capacity, in->file);
    if (length < 0) {
        if (ferror(in->file))
            fail("%s: %s", in->path, strerror(errno));
        return false;
    }
    in->number++;
    if (strlen(in->buffer) != (size_t)length || !strncmp(in->buffer, "\x1F\x8B", 2))
        lines_refuse(in, "this is not plain text; decompress the file, or save it as ASCII");
    while (length && isspace((unsigned char)in->buffer[length - 1]))
        in->buffer[--length] = '\0';
    /* Files that were joined have marks after the first line too. */
    in->text = in->buffer + (strncmp(in->buffer, MARK, strlen(MARK)) ? 0 : strlen(MARK));
    in->text += strspn(in->text, BLANKS);
    if (strchr(in->text, '\r'))
        lines_refuse(in, "lines end in a carriage return alone; save the file with line feeds");
    return true;
}

double lines_number(const lines *in, char **rest, const char *what)
{
    char *word = *rest + strspn(*rest, BLANKS);
    size_t length = strcspn(word, BLANKS);
    if (!length)
        lines_refuse(in, "%s is missing", what);
    double value = strtod(word, rest);
    if (*rest != word + length || !isfinite(value))
        lines_refuse(in, "%s must be a finite number, not `%.*s`", what,
                     length < 40 ? (int)length : 40, word);
    *rest += strspn(*rest, BLANKS);
    return value;
}

void lines_refuse(const lines *in, const char *format, ...)
{
    char message[512];
    va_list values;
    va_start(values, format);
    vsnprintf(message, sizeof message, format, values);
    va_end(values);
    fail("%s:%ld: %s", in->path, in->number ? in->number : 1, message);
}

void lines_close(lines *in)
{
    free(in->buffer);
    fclose(in->file);
}
