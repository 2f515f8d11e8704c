/* A FASTA file has, for each protein, a line that starts with > and then lines of residues. */
#include "proteins.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "ccsd/fail.h"
#include "common/lines.h"

/* From A to Z, monoisotopic. J is I or L, O pyrrolysine and U selenocysteine. */
static const double MASSES[26] = {
    71.037114,  0,          103.009185, 115.026943, 129.042593, 147.068414, 57.021464,
    137.058912, 113.084064, 113.084064, 128.094963, 113.084064, 131.040485, 114.042927,
    237.147727, 97.052764,  128.058578, 156.101111, 87.032028,  101.047678, 150.953636,
    99.068414,  186.079313, 0,          163.063329, 0};

double residue_mass(const database *d, char letter)
{
    if (letter < 'A' || letter > 'Z')
        return 0;
    return MASSES[letter - 'A'] + (letter == 'C' ? d->added_to_cysteine : 0);
}

static void add_protein(const lines *in, database *d)
{
    const char *name = in->text + 1 + strspn(in->text + 1, " \t");
    d->proteins = with_room(d->proteins, d->protein_count, sizeof(protein));
    d->proteins[d->protein_count++] = (protein){.name = copy_of(name, strcspn(name, " \t"))};
}

/* A * is a stop, and a - a gap of unknown length. */
static void add_residues(const lines *in, protein *p)
{
    for (const char *at = in->text; *at; at++) {
        unsigned char letter = (unsigned char)*at;
        if (isblank(letter))
            continue;
        if (!isalpha(letter) && letter != '*' && letter != '-')
            lines_refuse(in, "`%.12s`, at column %td, does not start with an amino acid's letter",
                         at, at - in->buffer + 1);
        p->residues = with_room(p->residues, p->length, 1);
        p->residues[p->length++] = (char)toupper(letter);
    }
}

/* Whether a peptide may end before this residue: after K or R but not before P, or at a stop. */
static bool is_cut(const protein *p, size_t at)
{
    if (at == 0 || at == p->length)
        return true;
    char before = p->residues[at - 1], after = p->residues[at];
    return before == '*' || after == '*' || ((before == 'K' || before == 'R') && after != 'P');
}

static void add_peptides_from(database *d, const protein *p, size_t start, size_t missed)
{
    peptide made = {p->residues + start, 0, p, WATER};
    for (size_t cuts = 0; cuts <= missed && start + made.length < p->length;) {
        double mass = residue_mass(d, made.residues[made.length++]);
        if (mass == 0 || made.length > LONGEST_PEPTIDE)
            return;
        made.mass += mass;
        if (!is_cut(p, start + made.length))
            continue;
        cuts++;
        if (made.length >= SHORTEST_PEPTIDE) {
            d->peptides = with_room(d->peptides, d->count, sizeof made);
            d->peptides[d->count++] = made;
        }
    }
}

static int compare_sequences(const peptide *a, const peptide *b)
{
    if (a->mass != b->mass)
        return a->mass < b->mass ? -1 : 1;
    if (a->length != b->length)
        return a->length < b->length ? -1 : 1;
    return memcmp(a->residues, b->residues, a->length);
}

static int compare_peptides(const void *left, const void *right)
{
    const peptide *a = left, *b = right;
    int order = compare_sequences(a, b);
    return order ? order : (a->from > b->from) - (a->from < b->from);
}

static void digest(database *d, size_t missed)
{
    for (size_t k = 0; k < d->protein_count; k++)
        for (size_t start = 0; start < d->proteins[k].length; start++)
            if (is_cut(&d->proteins[k], start))
                add_peptides_from(d, &d->proteins[k], start, missed);
    if (!d->count)
        return;
    qsort(d->peptides, d->count, sizeof(peptide), compare_peptides);
    size_t kept = 1;
    for (size_t k = 1; k < d->count; k++)
        if (compare_sequences(&d->peptides[kept - 1], &d->peptides[k]))
            d->peptides[kept++] = d->peptides[k];
    d->count = kept;
}

database database_read(const char *path, size_t missed, double added_to_cysteine)
{
    database d = {.added_to_cysteine = added_to_cysteine};
    lines in = lines_open(path);
    while (lines_next(&in)) {
        if (!in.text[0] || in.text[0] == ';' || in.text[0] == '#')
            continue;
        if (in.text[0] == '>')
            add_protein(&in, &d);
        else if (d.protein_count)
            add_residues(&in, &d.proteins[d.protein_count - 1]);
        else
            lines_refuse(&in, "a FASTA file needs a line that starts with > before `%.40s`",
                         in.text);
    }
    digest(&d, missed);
    if (!d.count)
        lines_refuse(&in, "the file gives no peptide of %d to %d known residues", SHORTEST_PEPTIDE,
                     LONGEST_PEPTIDE);
    lines_close(&in);
    return d;
}

void database_release(database *d)
{
    for (size_t k = 0; k < d->protein_count; k++) {
        free(d->proteins[k].name);
        free(d->proteins[k].residues);
    }
    free(d->proteins);
    free(d->peptides);
}
