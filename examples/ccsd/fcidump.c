/* An FCIDUMP file is a Fortran namelist, then lines of a value and four orbitals counted from 1.
 * Zeros for the last two mark a one-electron integral, for the last three an orbital energy, and
 * for all four the constant. An integral stands for all those that equal it by symmetry. */
#include "fcidump.h"

#include <ctype.h>
#include <math.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/lines.h"
#include "fail.h"

enum { MOST_ORBITALS = 10000, LONGEST_WORD = 64 };

/* Two copies of one integral may differ by their rounding. */
static const double REPEAT_TOLERANCE = 1e-5;

typedef struct {
    lines file;
    char *rest; /* of the line, in upper case */
    char word[LONGEST_WORD];
} reader;

static bool next_line(reader *in)
{
    if (!lines_next(&in->file))
        return false;
    in->rest = in->file.text;
    for (char *c = in->rest; *c; c++)
        *c = (char)toupper((unsigned char)*c);
    return true;
}

/* False at the end of the line or at a comment. `=` and `/` are words by themselves. */
static bool next_word(reader *in)
{
    in->rest += strspn(in->rest, " \t\r\n,");
    if (!*in->rest || *in->rest == '!')
        return false;
    size_t length = strchr("=/", *in->rest) ? 1 : 1 + strcspn(in->rest + 1, " \t\r\n,=/!&$");
    if (length >= LONGEST_WORD)
        lines_refuse(&in->file, "`%.20s...` is too long to be a name or a number", in->rest);
    snprintf(in->word, sizeof in->word, "%.*s", (int)length, in->rest);
    in->rest += length;
    return true;
}

static bool is(const reader *in, const char *word)
{
    return !strcmp(in->word, word);
}

static size_t whole_number(const reader *in, const char *what, size_t least, size_t most)
{
    char *end;
    long value = strtol(in->word, &end, 10);
    if (*end || value < (long)least || value > (long)most)
        lines_refuse(&in->file, "%s must be a whole number from %zu to %zu, not `%s`", what, least,
                     most, in->word);
    return (size_t)value;
}

/* Fortran may write the exponent with D, or with no letter if it has three digits. */
static double real_number(const reader *in)
{
    char text[LONGEST_WORD + 1], *end;
    int digits = (int)strspn(in->word + 1, "0123456789.") + 1;
    const char *exponent = in->word + digits;
    snprintf(text, sizeof text, "%.*s%s%s", digits, in->word, *exponent ? "E" : "",
             exponent + (*exponent == 'D' || *exponent == 'E'));
    double value = strtod(text, &end);
    if (*end || !isfinite(value))
        lines_refuse(&in->file, "`%s` is not a finite real number", in->word);
    return value;
}

static void next_header_word(reader *in, const char *wanted)
{
    while (!in->rest || !next_word(in))
        if (!next_line(in))
            lines_refuse(&in->file, "the file ends before %s", wanted);
}

static bool is_false(const reader *in)
{
    return is(in, "0") || in->word[in->word[0] == '.'] == 'F';
}

/* The reader is at the first value of `name`. */
static void take_setting(const reader *in, const char *name, molecule *m)
{
    if (!strcmp(name, "NORB")) {
        m->orbitals = whole_number(in, name, 1, MOST_ORBITALS);
    } else if (!strcmp(name, "NELEC")) {
        size_t electrons = whole_number(in, name, 1, 2 * (size_t)MOST_ORBITALS);
        if (electrons % 2)
            lines_refuse(&in->file, "NELEC=%zu is odd, but the molecule must be closed-shell",
                         electrons);
        m->occupied = electrons / 2;
    } else if (!strcmp(name, "MS2") && !is(in, "0")) {
        lines_refuse(&in->file, "MS2=%s, but the molecule must be closed-shell", in->word);
    } else if ((!strcmp(name, "UHF") || !strcmp(name, "IUHF") || !strcmp(name, "TREL")) &&
               !is_false(in)) {
        lines_refuse(&in->file, "%s=%s, but the orbitals must be real and the same for both spins",
                     name, in->word);
    }
}

static void read_header(reader *in, molecule *m)
{
    const char *end = "the &END or / that closes its header";
    next_header_word(in, "its header, &FCI");
    if (!is(in, "&FCI") && !is(in, "$FCI"))
        lines_refuse(&in->file, "an FCIDUMP file starts with &FCI, not `%s`", in->word);
    char name[LONGEST_WORD] = "";
    while (!is(in, "/") && !is(in, "&END") && !is(in, "$END") && !is(in, "$")) {
        memcpy(name, in->word, sizeof name);
        next_header_word(in, end);
        if (is(in, "=")) {
            next_header_word(in, end);
            take_setting(in, name, m);
        }
    }
    if (!m->orbitals || !m->occupied)
        lines_refuse(&in->file, "the header lacks %s", m->orbitals ? "NELEC" : "NORB");
    if (m->occupied > m->orbitals)
        lines_refuse(&in->file, "%zu electrons do not fit in %zu orbitals", 2 * m->occupied,
                     m->orbitals);
}

static void set(const reader *in, double *place, double value)
{
    if (*place != 0 && fabs(*place - value) > REPEAT_TOLERANCE)
        lines_refuse(&in->file,
                     "an earlier line gave %.10g for this integral or one equal to it by symmetry; "
                     "the orbitals must be real and restricted, and the order that of chemists",
                     *place);
    *place = value;
}

static void set_two_electron(const reader *in, molecule *m, const size_t at[4], double value)
{
    for (int order = 0; order < 8; order++) {
        const size_t *left = at + (order & 2), *right = at + 2 - (order & 2);
        int l = order & 1, r = order >> 2;
        set(in, integral(m, left[l] - 1, left[!l] - 1, right[r] - 1, right[!r] - 1), value);
    }
}

/* The reader is at the first word of a line. Returns how many of its orbitals are not 0. */
static int read_entry(reader *in, molecule *m)
{
    double value = real_number(in);
    size_t at[4];
    int named = 0;
    for (int k = 0; k < 4; k++) {
        if (!next_word(in))
            lines_refuse(&in->file, "a value needs four orbitals after it, not %d", k);
        at[k] = whole_number(in, "an orbital", 0, m->orbitals);
        if (at[k] && named++ != k)
            lines_refuse(&in->file, "a 0 comes before orbital %zu; orbitals are counted from 1",
                         at[k]);
    }
    if (next_word(in))
        lines_refuse(&in->file, "`%s` follows the four orbitals", in->word);
    if (named == 4) {
        set_two_electron(in, m, at, value);
    } else if (named == 3) {
        lines_refuse(&in->file, "only the last orbital is 0; orbitals are counted from 1");
    } else if (named == 2) {
        set(in, &m->one[(at[0] - 1) * m->orbitals + at[1] - 1], value);
        set(in, &m->one[(at[1] - 1) * m->orbitals + at[0] - 1], value);
    } else if (named == 0) {
        set(in, &m->constant, value);
    }
    return named;
}

molecule fcidump_read(const char *path)
{
    reader in = {.file = lines_open(path)};
    molecule m = {0};
    read_header(&in, &m);
    size_t pairs = m.orbitals * m.orbitals;
    m.one = zeros(pairs);
    m.two = zeros(pairs * pairs);
    bool seen[5] = {false};
    do {
        if (next_word(&in))
            seen[read_entry(&in, &m)] = true;
    } while (next_line(&in));
    /* These come last, so they show a file that was cut short. */
    if (!seen[2])
        lines_refuse(&in.file,
                     "the file ends without any one-electron integral; was it cut short?");
    if (!seen[0])
        lines_refuse(&in.file,
                     "the file ends without the constant energy; if it was not cut short, add the "
                     "line `0.0 0 0 0 0`");
    lines_close(&in.file);
    return m;
}
