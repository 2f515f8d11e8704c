/* The proteins of a FASTA file, and the peptides that trypsin cuts from them. Failures end the
 * program. */
#ifndef PEPTIDES_PROTEINS_H
#define PEPTIDES_PROTEINS_H

#include <stddef.h>

#define WATER 18.010564684

enum { SHORTEST_PEPTIDE = 6, LONGEST_PEPTIDE = 50 };

typedef struct {
    char *name;     /* the first word of its description */
    char *residues; /* in upper case, and not terminated */
    size_t length;
} protein;

typedef struct {
    const char *residues;
    size_t length;
    const protein *from; /* the first that has it */
    double mass;         /* neutral and monoisotopic */
} peptide;

typedef struct {
    protein *proteins;
    peptide *peptides; /* each sequence once, by rising mass */
    size_t protein_count, count;
    double added_to_cysteine;
} database;

/* A peptide may span up to `missed` places where trypsin could have cut. */
database database_read(const char *path, size_t missed, double added_to_cysteine);

/* Zero for a letter that stands for several masses. */
double residue_mass(const database *d, char letter);

void database_release(database *d);

#endif
