/* The two text files have a line of six fields for each variant and each sample. The .bed file has
 * three bytes of heading, then for each variant two bits a sample, from the low bits of a byte up:
 * 0 for two copies of the first allele, 1 for no call, 2 for one copy and 3 for none. */
#include "genotypes.h"

#include <errno.h>
#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "ccsd/fail.h"
#include "common/lines.h"

enum { FIELDS = 6, HEADING_BYTES = 3, PATH_BYTES = 4096 };
enum { CHROMOSOME = 0, NAME = 1, POSITION = 3 }; /* fields of a .bim file */

static void *resize(void *memory, size_t bytes)
{
    memory = realloc(memory, bytes);
    if (!memory)
        fail("out of memory: %.3g GB more are needed", (double)bytes / 1e9);
    return memory;
}

static const char *name_file(const char *prefix, const char *extension, char path[PATH_BYTES])
{
    if (snprintf(path, PATH_BYTES, "%s.%s", prefix, extension) >= PATH_BYTES)
        fail("the fileset's name is too long");
    return path;
}

/* Splits the next line that is not blank. False at the end of the file. */
static bool read_fields(lines *in, char *fields[FIELDS])
{
    while (lines_next(in)) {
        size_t count = 0;
        for (char *rest, *field = strtok_r(in->text, " \t", &rest); field;
             field = strtok_r(NULL, " \t", &rest))
            fields[count++ % FIELDS] = field;
        if (count == FIELDS)
            return true;
        if (count)
            lines_refuse(in, "expected %d fields, but found %zu", FIELDS, count);
    }
    return false;
}

static char *make_label(const lines *in, char *const fields[FIELDS])
{
    char *end;
    (void)strtoll(fields[POSITION], &end, 10);
    if (*end)
        lines_refuse(in, "the position `%.40s` is not a whole number", fields[POSITION]);
    size_t bytes = strlen(fields[CHROMOSOME]) + strlen(fields[POSITION]) + strlen(fields[NAME]) + 3;
    char *label = resize(NULL, bytes);
    snprintf(label, bytes, "%s\t%s\t%s", fields[CHROMOSOME], fields[POSITION], fields[NAME]);
    return label;
}

static void read_variants(const char *path, genotypes *set)
{
    lines in = lines_open(path);
    for (char *fields[FIELDS]; read_fields(&in, fields); set->variants++) {
        if (!(set->variants & (set->variants - 1))) /* it doubles at each power of two */
            set->labels = resize(set->labels, (size_t)(2 * set->variants + 1) * sizeof(char *));
        set->labels[set->variants] = make_label(&in, fields);
    }
    lines_close(&in);
    if (set->variants == 0)
        fail("%s: there are no variants", path);
}

static void count_samples(const char *path, genotypes *set)
{
    lines in = lines_open(path);
    for (char *fields[FIELDS]; read_fields(&in, fields);)
        set->samples++;
    lines_close(&in);
    if (set->samples == 0)
        fail("%s: there are no samples", path);
    set->words = (set->samples + 63) / 64;
}

static void check_heading(const char *path, FILE *file, const genotypes *set)
{
    unsigned char heading[HEADING_BYTES] = {0};
    size_t count = fread(heading, 1, sizeof heading, file);
    if (ferror(file))
        fail("%s: %s", path, strerror(errno));
    if (count < sizeof heading || heading[0] != 0x6c || heading[1] != 0x1b)
        fail("%s: byte 0: not a PLINK .bed file, which starts with 6c 1b 01", path);
    if (heading[2] == 0)
        fail("%s: byte 2: the file is sample-major; convert it with plink --make-bed", path);
    if (heading[2] != 1)
        fail("%s: byte 2: unknown mode %02x; expected 01", path, heading[2]);
    int64_t expected = HEADING_BYTES + set->variants * ((set->samples + 3) / 4);
    int64_t size = fseeko(file, 0, SEEK_END) ? -1 : ftello(file);
    if (size < 0 || fseeko(file, HEADING_BYTES, SEEK_SET))
        fail("%s: %s", path, strerror(errno));
    if (size != expected)
        fail("%s: it has %" PRId64 " bytes, but the %" PRId64 " variants of the .bim file and the "
             "%" PRId64 " samples of the .fam file take %" PRId64,
             path, size, set->variants, set->samples, expected);
}

/* The even bits of 16 bytes. The order of samples does not matter if all planes share it, so the
 * second 32 just go between the first. */
static uint64_t take_bits(const unsigned char *bytes, int odd)
{
    const uint64_t even = 0x5555555555555555;
    uint64_t halves[2];
    memcpy(halves, bytes, sizeof halves);
    return (halves[0] >> odd & even) | (halves[1] >> odd & even) << 1;
}

/* `row` has 16 bytes for each word. What follows the last sample is made into missing calls. */
static void split_row(unsigned char *row, int64_t variant, genotypes *set)
{
    for (int64_t sample = set->samples; sample < 64 * set->words; sample++) {
        int shift = (int)(sample % 4) * 2;
        row[sample / 4] = (unsigned char)((row[sample / 4] & ~(3 << shift)) | 1 << shift);
    }
    for (int64_t word = 0, at = variant * set->words; word < set->words; word++, at++) {
        uint64_t low = take_bits(row + 16 * word, 0), high = take_bits(row + 16 * word, 1);
        set->planes[CALLED][at] = high | ~low;
        set->planes[HOMOZYGOUS][at] = ~(high ^ low);
        set->planes[TWO][at] = ~(high | low);
    }
}

static void read_calls(const char *path, genotypes *set)
{
    FILE *file = fopen(path, "rb");
    if (!file)
        fail("%s: %s", path, strerror(errno));
    check_heading(path, file, set);
    size_t room = 16 * (size_t)set->words, bytes = (size_t)(set->samples + 3) / 4;
    unsigned char *row = memset(resize(NULL, room), 0, room);
    for (plane p = CALLED; p < PLANE_COUNT; p++)
        set->planes[p] = resize(NULL, (size_t)(set->variants * set->words) * sizeof(uint64_t));
    for (int64_t variant = 0; variant < set->variants; variant++) {
        if (fread(row, 1, bytes, file) != bytes)
            fail("%s: variant %" PRId64 " could not be read", path, variant + 1);
        split_row(row, variant, set);
    }
    free(row);
    fclose(file);
}

genotypes genotypes_read(const char *prefix)
{
    genotypes set = {0};
    char path[PATH_BYTES];
    read_variants(name_file(prefix, "bim", path), &set);
    count_samples(name_file(prefix, "fam", path), &set);
    read_calls(name_file(prefix, "bed", path), &set);
    return set;
}

void genotypes_release(genotypes *set)
{
    for (int64_t variant = 0; variant < set->variants; variant++)
        free(set->labels[variant]);
    free(set->labels);
    for (plane p = CALLED; p < PLANE_COUNT; p++)
        free(set->planes[p]);
}
