/* Tandem mass spectra from a file in the Mascot generic format. Failures end the program. */
#ifndef PEPTIDES_SPECTRA_H
#define PEPTIDES_SPECTRA_H

#include <stddef.h>

#define PROTON 1.007276467

typedef struct {
    double mz, intensity;
} peak;

typedef struct {
    char *title; /* NULL if it has none */
    size_t first_peak, peak_count;
} spectrum;

/* A spectrum is searched once for each precursor and charge that it may have. */
typedef struct {
    size_t spectrum;
    int charge;
    double mass; /* neutral */
} query;

typedef struct {
    spectrum *spectra;
    peak *peaks;
    query *queries; /* in the order of their spectra; each spectrum has one at least */
    size_t count, peak_count, query_count;
} spectra;

spectra spectra_read(const char *path);
void spectra_release(spectra *all);

#endif
