/* A PLINK 1 binary fileset, as the bit planes of specs/genomics/linkage.yaml. */
#ifndef LINKAGE_GENOTYPES_H
#define LINKAGE_GENOTYPES_H

#include <stdint.h>

typedef enum { CALLED, HOMOZYGOUS, TWO, PLANE_COUNT } plane;

typedef struct {
    int64_t variants, samples, words;
    char **labels;                 /* of each variant: its chromosome, position and name */
    uint64_t *planes[PLANE_COUNT]; /* each is [variants][words] */
} genotypes;

/* Reads PREFIX.bim, PREFIX.fam and PREFIX.bed. A malformed file ends the program. */
genotypes genotypes_read(const char *prefix);
void genotypes_release(genotypes *set);

#endif
