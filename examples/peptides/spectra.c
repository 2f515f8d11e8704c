/* An MGF file has lines of NAME=value for all its spectra, then the spectra. Each lies between
 * BEGIN IONS and END IONS, and has such lines of its own, then a peak a line. */
#include "spectra.h"

#include <ctype.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "ccsd/fail.h"
#include "common/lines.h"

enum { MOST_CHARGE = 63, MOST_PRECURSORS = 32 };

typedef uint64_t charges; /* a bit for each; none if they are unknown */
static const charges USUAL_CHARGES = 1 << 2 | 1 << 3;

/* The spectrum that is being read. A chimeric one has several precursors. */
typedef struct {
    long first_line;
    charges stated;
    int count;
    struct {
        double mz;
        charges stated;
    } precursors[MOST_PRECURSORS];
} header;

/* As in "2+", "2", "+2" or "1+, 2+ and 3+". Converters write 0 where they do not know. */
static charges read_charges(const lines *in, const char *text)
{
    charges found = 0;
    for (const char *at = text; *(at += strspn(at, " \t,"));) {
        if (found && !strncasecmp(at, "and", 3)) {
            at += 3;
            continue;
        }
        char *end;
        long charge = strtol(at, &end, 10);
        if (end != at && (charge < 0 || *end == '-'))
            lines_refuse(in, "the charge `%.40s` is negative; only positive ions are searched",
                         text);
        if (end == at || charge > MOST_CHARGE)
            lines_refuse(in,
                         "charges go up to %d, and are written like `2+` or `2+ and 3+`, not "
                         "`%.40s`",
                         MOST_CHARGE, text);
        found |= (charges)1 << charge;
        at = end + (*end == '+');
    }
    return found & ~(charges)1;
}

/* Its m/z, then optionally its intensity and its charge. */
static void read_precursor(const lines *in, char *rest, header *h)
{
    if (h->count == MOST_PRECURSORS)
        lines_refuse(in, "a spectrum may have at most %d PEPMASS lines", MOST_PRECURSORS);
    double mz = lines_number(in, &rest, "the precursor's m/z");
    if (mz <= 0)
        lines_refuse(in, "the precursor's m/z must be positive");
    if (*rest)
        lines_number(in, &rest, "the precursor's intensity");
    h->precursors[h->count].mz = mz;
    h->precursors[h->count++].stated = read_charges(in, rest);
}

/* What follows the intensity, such as the fragment's charge, is not used. */
static void read_peak(const lines *in, spectra *all)
{
    char *rest = in->text;
    peak found = {lines_number(in, &rest, "a peak's m/z"), 1};
    if (*rest)
        found.intensity = lines_number(in, &rest, "a peak's intensity");
    if (found.mz < 0 || found.intensity < 0)
        lines_refuse(in, "a peak's m/z and intensity cannot be negative");
    all->peaks = with_room(all->peaks, all->peak_count, sizeof found);
    all->peaks[all->peak_count++] = found;
    all->spectra[all->count - 1].peak_count++;
}

/* What follows the = if the line sets `name`; otherwise NULL. */
static char *value_of(const lines *in, const char *name)
{
    if (strncasecmp(in->text, name, strlen(name)) != 0)
        return NULL;
    char *rest = in->text + strlen(name);
    rest += strspn(rest, " \t");
    return *rest == '=' ? rest + 1 + strspn(rest + 1, " \t") : NULL;
}

static bool is_parameter(const lines *in)
{
    return (isalpha((unsigned char)in->text[0]) || in->text[0] == '_') && strchr(in->text, '=');
}

/* Skips blank lines and comments. */
static bool next_entry(lines *in)
{
    while (lines_next(in))
        if (in->text[0] && !strchr("#;!/", in->text[0]))
            return true;
    return false;
}

static void add_queries(spectra *all, const header *h, charges otherwise)
{
    if (h->stated)
        otherwise = h->stated;
    for (int k = 0; k < h->count; k++) {
        charges tried = h->precursors[k].stated ? h->precursors[k].stated : otherwise;
        for (int charge = 1; charge <= MOST_CHARGE; charge++) {
            if (!(tried >> charge & 1))
                continue;
            all->queries = with_room(all->queries, all->query_count, sizeof(query));
            all->queries[all->query_count++] =
                (query){all->count - 1, charge, (h->precursors[k].mz - PROTON) * charge};
        }
    }
}

static void read_spectrum(lines *in, spectra *all, charges otherwise)
{
    header h = {.first_line = in->number};
    all->spectra = with_room(all->spectra, all->count, sizeof(spectrum));
    spectrum *s = &all->spectra[all->count++];
    *s = (spectrum){.first_peak = all->peak_count};
    for (;;) {
        if (!next_entry(in) || !strcasecmp(in->text, "BEGIN IONS"))
            lines_refuse(in, "the spectrum that begins on line %ld has no END IONS", h.first_line);
        if (!strcasecmp(in->text, "END IONS"))
            break;
        char *title = value_of(in, "TITLE"), *charge = value_of(in, "CHARGE");
        char *precursor = value_of(in, "PEPMASS");
        if (title && !s->title)
            s->title = copy_of(title, strlen(title));
        else if (charge)
            h.stated = read_charges(in, charge);
        else if (precursor)
            read_precursor(in, precursor, &h);
        else if (!is_parameter(in))
            read_peak(in, all);
    }
    if (!h.count)
        lines_refuse(in, "the spectrum that begins on line %ld has no PEPMASS", h.first_line);
    add_queries(all, &h, otherwise);
}

spectra spectra_read(const char *path)
{
    spectra all = {0};
    charges stated = 0;
    lines in = lines_open(path);
    while (next_entry(&in)) {
        const char *charge = value_of(&in, "CHARGE");
        if (!strcasecmp(in.text, "BEGIN IONS"))
            read_spectrum(&in, &all, stated ? stated : USUAL_CHARGES);
        else if (charge)
            stated = read_charges(&in, charge);
        else if (!is_parameter(&in))
            lines_refuse(&in, "an MGF file needs BEGIN IONS before `%.40s`", in.text);
    }
    if (!all.count)
        lines_refuse(&in, "the file has no spectra");
    lines_close(&in);
    return all;
}

void spectra_release(spectra *all)
{
    for (size_t k = 0; k < all->count; k++)
        free(all->spectra[k].title);
    free(all->spectra);
    free(all->peaks);
    free(all->queries);
}
