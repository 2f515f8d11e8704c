/* Finds the tryptic peptide that best explains each tandem mass spectrum. */
#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "ccsd/fail.h"
#include "common/options.h"
#include "flow/flow.h"
#include "proteins.h"
#include "spectra.h"

enum { BATCH = 2048 /* queries whose binned spectra are held at once */ };

/* The masses of fragments cluster this far apart, and each cluster gets a bin. */
static const double BIN_WIDTH = 1.0005079;

typedef struct {
    double peptide, score; /* the peptide is -1 if none was in the window */
} match;

static double bin_of(double mz)
{
    return floor(mz / BIN_WIDTH + 0.6);
}

static size_t fragment_count(const database *d)
{
    size_t count = 0;
    for (size_t p = 0; p < d->count; p++)
        count += 2 * (d->peptides[p].length - 1);
    if (count > INT32_MAX)
        fail("the proteins give %zu fragments, over 2^31; search them in parts", count);
    return count;
}

/* A peptide's fragments are its b and y ions of one charge. */
static void write_database(workspace *w, const database *d, size_t fragments)
{
    double *mass = zeros(d->count);
    int32_t *first = (int32_t *)zeros(d->count / 2 + 1), *bin = (int32_t *)zeros(fragments / 2);
    for (size_t p = 0; p < d->count; p++) {
        const peptide *one = &d->peptides[p];
        int32_t next = first[p];
        double prefix = 0;
        for (size_t k = 0; k + 1 < one->length; k++) {
            prefix += residue_mass(d, one->residues[k]);
            bin[next++] = (int32_t)bin_of(prefix + PROTON);
            bin[next++] = (int32_t)bin_of(one->mass - prefix + PROTON);
        }
        mass[p] = one->mass;
        first[p + 1] = next;
    }
    tw_error err;
    workspace_write(w, "mass", mass);
    check(tw_array_write(workspace_array(w, "first"), TW_I32, NULL, first, &err), &err);
    check(tw_array_write(workspace_array(w, "bin"), TW_I32, NULL, bin, &err), &err);
    free(bin);
    free(first);
    free(mass);
}

/* A bin holds the root of its highest peak, as a share of the spectrum's highest. */
static void bin_spectrum(const spectra *all, const spectrum *s, size_t bins, double *row)
{
    double highest = 0;
    for (size_t k = s->first_peak; k < s->first_peak + s->peak_count; k++)
        highest = fmax(highest, all->peaks[k].intensity);
    for (size_t k = s->first_peak; highest > 0 && k < s->first_peak + s->peak_count; k++) {
        double bin = bin_of(all->peaks[k].mz);
        if (bin < (double)bins)
            row[(size_t)bin] = fmax(row[(size_t)bin], sqrt(all->peaks[k].intensity / highest));
    }
}

/* The rows past the last query get a mass that no peptide is near. */
static void write_batch(workspace *w, const spectra *all, size_t first, size_t rows, size_t bins)
{
    double precursor[BATCH], *intensity = zeros(rows * bins);
    for (size_t k = 0; k < rows; k++) {
        precursor[k] = -INFINITY;
        if (first + k < all->query_count) {
            const query *q = &all->queries[first + k];
            precursor[k] = q->mass;
            bin_spectrum(all, &all->spectra[q->spectrum], bins, &intensity[k * bins]);
        }
    }
    workspace_write(w, "precursor", precursor);
    workspace_write(w, "intensity", intensity);
    free(intensity);
}

/* Gives a match for each query, which the caller frees. */
static match *search(workspace *w, const spectra *all, const database *d, double tolerance)
{
    size_t rows = all->query_count < BATCH ? all->query_count : BATCH, count = fragment_count(d);
    size_t bins = (size_t)bin_of(d->peptides[d->count - 1].mass) + 1;
    const size sizes[] = {{"S", rows}, {"B", bins}, {"P", d->count}, {"F", count}, {0}};
    tw_spec *spec = load_spec(SOURCE_FOLDER "/specs/proteomics/peptides.yaml");
    tw_plan *windows = workspace_plan(w, spec, "windows", sizes);
    tw_plan *scores = workspace_plan(w, spec, "search", sizes);
    set_real(windows, "tolerance", tolerance);
    write_database(w, d, count);
    match *matches = (match *)zeros(2 * (all->query_count + rows));
    for (size_t first = 0; first < all->query_count; first += rows) {
        double best[BATCH], score[BATCH];
        write_batch(w, all, first, rows, bins);
        run(windows);
        run(scores);
        workspace_read(w, "best", best);
        workspace_read(w, "best_score", score);
        for (size_t k = 0; k < rows; k++)
            matches[first + k] = (match){best[k], score[k]};
    }
    tw_plan_destroy(scores);
    tw_plan_destroy(windows);
    tw_spec_destroy(spec);
    return matches;
}

static void print_match(const spectra *all, const query *q, const database *d, match found)
{
    printf("%zu\t", q->spectrum + 1);
    for (const char *at = all->spectra[q->spectrum].title; at && *at; at++)
        putchar(*at == '\t' ? ' ' : *at);
    if (found.peptide < 0 || found.score <= 0) {
        puts("\t\t\t\t\t");
        return;
    }
    const peptide *p = &d->peptides[(size_t)found.peptide];
    printf("\t%d\t%.*s\t%s\t%.4f\t%.3f\n", q->charge, (int)p->length, p->residues, p->from->name,
           q->mass - p->mass, found.score);
}

/* A line for each spectrum, with the best of its queries. */
static void print_matches(const spectra *all, const database *d, const match *matches)
{
    puts("spectrum\ttitle\tcharge\tpeptide\tprotein\tmass_error\tscore");
    for (size_t k = 0; k < all->query_count;) {
        size_t best = k, owner = all->queries[k].spectrum;
        for (; k < all->query_count && all->queries[k].spectrum == owner; k++)
            if (matches[k].score > matches[best].score)
                best = k;
        print_match(all, &all->queries[best], d, matches[best]);
    }
    if (fflush(stdout) != 0)
        fail("cannot write the matches: %s", strerror(errno));
}

int main(int argc, char **argv)
{
    size_t missed = 2;
    double tolerance = 3, cysteine = 57.021464;
    const setting settings[] = {
        {"tolerance", "on the precursor's mass, in daltons", .real = &tolerance, .most = 1e4},
        {"missed", "cleavages that a peptide may span", .count = &missed, .most = LONGEST_PEPTIDE},
        {"cysteine", "daltons added to each", .real = &cysteine, .least = -50, .most = 1e3},
        {0}};
    workspace w = {0};
    const command wanted = {"SPECTRA.mgf PROTEINS.fasta", 2, 2, settings};
    char **files = read_command(argc, argv, &wanted, &w.options);
    spectra all = spectra_read(files[0]);
    database d = database_read(files[1], missed, cysteine);
    match *matches = search(&w, &all, &d, tolerance);
    print_matches(&all, &d, matches);
    free(matches);
    workspace_release(&w);
    database_release(&d);
    spectra_release(&all);
    return 0;
}
