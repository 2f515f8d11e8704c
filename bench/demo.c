/* The demo: tunes and runs specs/chemistry/triples.yaml, checks every element against the usual
 * route (transpose, call BLAS, transpose back), and prints both rates beside the roofline. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/numbers.h"
#include "runtime/blas.h"
#include "runtime/roofline.h"
#include "runtime/threads.h"

enum { T2, V2, T3, SPEC_ARRAYS, V2_MATRIX = SPEC_ARRAYS, PRODUCT, T3_BLAS, ARRAYS };
enum { ROUNDS = 3, TRIALS = 3, HUGE_PAGE = 2 << 20, EXIT_USAGE = 2 };

static const char *const names[SPEC_ARRAYS] = {"t2", "v2", "t3"};

/* Which axes are over occupied and which over virtual orbitals. */
static const char *const axes[ARRAYS] = {"vvov", "vvoo", "vvvooo", "vvoo", "vvovoo", "vvvooo"};

typedef struct {
    tw_spec *spec;
    tw_args *args;
    tw_plan *plan;
    int64_t occupied, virtuals;
    int threads;
    double *arrays[ARRAYS];
} demo;

static int64_t shape_of(const demo *d, int array, int64_t *extents)
{
    int64_t count = 1;
    for (int axis = 0; axes[array][axis]; axis++) {
        extents[axis] = axes[array][axis] == 'o' ? d->occupied : d->virtuals;
        count *= extents[axis];
    }
    return count;
}

/* Both routes get the same kind of memory: huge pages, where the system has them. */
static tw_status allocate(demo *d, int array, tw_error *err)
{
    int64_t extents[TW_MAX_RANK];
    int64_t count = shape_of(d, array, extents);
    size_t bytes = (size_t)tw_round_up(count * (int64_t)sizeof(double), HUGE_PAGE);
    double *data = d->arrays[array] = aligned_alloc(HUGE_PAGE, bytes);
    if (!data)
        return tw_error_set(err, TW_ERR_MEMORY, "no memory for an array of %zu bytes", bytes);
    madvise(data, bytes, MADV_HUGEPAGE);
    uint64_t seed = array == T3_BLAS ? T3 : array;
    for (int64_t i = 0; i < count; i++)
        data[i] = 2 * tw_random_unit(&seed) - 1;
    if (array >= SPEC_ARRAYS)
        return TW_OK;
    return tw_args_set_memory(d->args, names[array], TW_F64, (int)strlen(axes[array]), extents,
                              NULL, data, err);
}

/* A first plan, without arguments, tells the spec's default sizes. */
static tw_status prepare(demo *d, const char *path, tw_error *err)
{
    TW_TRY(tw_spec_load(path, &d->spec, err));
    TW_TRY(tw_args_create(d->spec, NULL, &d->args, err));
    TW_TRY(tw_plan_create(d->args, NULL, &d->plan, err));
    const tw_argument *t2 = tw_plan_argument(d->plan, tw_plan_find(d->plan, names[T2]));
    if (!t2 || t2->rank != 4 || !t2->extents[0] || !t2->extents[2])
        return tw_error_set(err, TW_ERR_SPEC, "%s is not the triples spec: no t2[V,V,O,V]", path);
    d->virtuals = t2->extents[0];
    d->occupied = t2->extents[2];
    tw_plan_destroy(d->plan);
    d->plan = NULL;
    for (int array = 0; array < ARRAYS; array++)
        TW_TRY(allocate(d, array, err));
    return tw_plan_create(d->args, NULL, &d->plan, err);
}

/* to[batch, column, row, :] = from[batch, row, column, :], or += it. Each innermost run is a block
 * of many cache lines, and `to` is written in order. */
typedef struct {
    double *to;
    const double *from;
    int64_t batches, rows, columns, run;
    bool accumulate;
} transposition;

#ifdef __x86_64__
__attribute__((target_clones("avx512f", "avx2", "default")))
#endif
static void
add_run(double *to, const double *from, int64_t count)
{
#pragma omp simd
    for (int64_t i = 0; i < count; i++)
        to[i] += from[i];
}

static void transpose_part(void *context, int thread, int count)
{
    const transposition *t = context;
    int64_t runs = t->batches * t->columns * t->rows;
    for (int64_t at = runs * thread / count; at < runs * (thread + 1) / count; at++) {
        int64_t row = at % t->rows, column = at / t->rows % t->columns;
        int64_t batch = at / t->rows / t->columns;
        const double *from = t->from + ((batch * t->rows + row) * t->columns + column) * t->run;
        if (t->accumulate)
            add_run(t->to + at * t->run, from, t->run);
        else
            memcpy(t->to + at * t->run, from, (size_t)t->run * sizeof *from);
    }
}

/* t2 is a matrix [abi, d] already; v2 becomes [d, cjk]; their product has i and c swapped. */
static tw_status run_blas(demo *d, tw_error *err)
{
    TW_TRY(tw_blas_load(err));
    int64_t o = d->occupied, v = d->virtuals;
    double **arrays = d->arrays;
    transposition gather = {arrays[V2_MATRIX], arrays[V2], 1, v, v, o * o, false};
    transposition scatter = {arrays[T3_BLAS], arrays[PRODUCT], v * v, o, v, o * o, true};
    tw_threads_run(d->threads, transpose_part, &gather);
    tw_blas_gemm(TW_F64, v * v * o, v * o * o, v, arrays[T2], arrays[V2_MATRIX], arrays[PRODUCT],
                 false, d->threads);
    tw_threads_run(d->threads, transpose_part, &scatter);
    return TW_OK;
}

static tw_status run_plan(demo *d, tw_error *err)
{
    return tw_plan_run(d->plan, err);
}

/* Lowers `*best` to the time of one more run. */
static tw_status time_run(demo *d, tw_status (*run)(demo *, tw_error *), double *best,
                          tw_error *err)
{
    double start = tw_clock_seconds();
    TW_TRY(run(d, err));
    *best = fmin(*best, tw_clock_seconds() - start);
    return TW_OK;
}

static tw_status check(demo *d, tw_error *err)
{
    TW_TRY(run_plan(d, err));
    TW_TRY(run_blas(d, err));
    int64_t extents[TW_MAX_RANK];
    int64_t count = shape_of(d, T3, extents);
    double worst = 0, tolerance = 1e-14 * (double)d->virtuals;
    for (int64_t i = 0; i < count; i++) {
        double ours = d->arrays[T3][i], theirs = d->arrays[T3_BLAS][i];
        if (!(fabs(ours - theirs) <= tolerance))
            return tw_error_set(err, TW_ERR_RUN, "element %lld is %.17g, but BLAS gives %.17g",
                                (long long)i, ours, theirs);
        worst = fmax(worst, fabs(ours - theirs));
    }
    printf("Checked all %lld elements against BLAS: the largest difference is %.1e\n\n",
           (long long)count, worst);
    return TW_OK;
}

static bool show_progress(void *context, const tw_progress *progress)
{
    const double *flops = context;
    printf("\rTuning: %4.1f of %g s, %d candidates, best %.0f GFLOP/s ", progress->elapsed,
           progress->budget, progress->tried, *flops / progress->best / 1e9);
    fflush(stdout);
    return true;
}

static tw_status tune(demo *d, double seconds, tw_error *err)
{
    double flops = tw_plan_workload(d->plan)->flops;
    bool live = isatty(STDOUT_FILENO);
    printf("Tuning: %g s%s", seconds, live ? "" : "\n");
    fflush(stdout);
    tw_status status = tw_plan_tune(d->plan, seconds, live ? show_progress : NULL, &flops, err);
    if (live)
        putchar('\n');
    return status;
}

static void print_rate(const char *name, double seconds, const tw_work *work, double roofline)
{
    printf("  %-22s %7.1f ms %7.1f GFLOP/s %4.0f%%\n", name, seconds * 1e3,
           work->flops / seconds / 1e9, 100 * roofline / seconds);
}

/* The roofline too is the best of several measurements, as any of them may be disturbed. */
static tw_status compare(demo *d, tw_error *err)
{
    const tw_workload *load = tw_plan_workload(d->plan);
    tw_work work = {
        .flops = load->flops, .bytes_read = load->bytes_read, .bytes_written = load->bytes_written};
    tw_roofline roofline = {.seconds = INFINITY};
    double ours = INFINITY, blas = INFINITY;
    for (int round = 0; round < ROUNDS; round++) {
        tw_roofline latest;
        TW_TRY(tw_roofline_measure(d->threads, &work, work.bytes_written, &latest, err));
        if (latest.seconds < roofline.seconds)
            roofline = latest;
        for (int trial = 0; trial < TRIALS; trial++) {
            TW_TRY(time_run(d, run_plan, &ours, err));
            TW_TRY(time_run(d, run_blas, &blas, err));
        }
    }
    print_rate("Roofline", roofline.seconds, &work, roofline.seconds);
    print_rate("Tilewright", ours, &work, roofline.seconds);
    print_rate("Transpose + OpenBLAS", blas, &work, roofline.seconds);
    printf("\nTilewright ran at %.1f times the speed of transposing and calling\n  %s\n",
           blas / ours, tw_blas_identity());
    printf("The roofline is the %s, measured now: %.0f GFLOP/s of multiply-adds, %.0f GB/s.\n",
           roofline.memory_bound ? "memory's limit" : "processor's limit", roofline.peak / 1e9,
           roofline.bandwidth / 1e9);
    return TW_OK;
}

static tw_status run_demo(demo *d, const char *path, double seconds, tw_error *err)
{
    TW_TRY(tw_blas_load(err));
    TW_TRY(prepare(d, path, err));
    printf("%s\n  t3[a,b,c,i,j,k] += t2[a,b,i,d] * v2[c,d,j,k]\n", path);
    printf("  f64, %lld occupied and %lld virtual orbitals, %d threads\n\n", (long long)d->occupied,
           (long long)d->virtuals, d->threads);
    TW_TRY(tune(d, seconds, err));
    TW_TRY(check(d, err));
    return compare(d, err);
}

int main(int argc, char **argv)
{
    char *end = "";
    double seconds = argc == 3 ? strtod(argv[2], &end) : 5;
    if (argc < 2 || argc > 3 || *end || !(seconds > 0)) {
        fputs("usage: tilewright-demo specs/chemistry/triples.yaml [SECONDS of tuning]\n", stderr);
        return EXIT_USAGE;
    }
    /* Left to itself, tw_blas_load picks the widest kernels; `check` would catch a wrong one. */
    unsetenv("OPENBLAS_CORETYPE");
    demo d = {.threads = tw_threads_default()};
    tw_error err;
    tw_status status = run_demo(&d, argv[1], seconds, &err);
    if (status != TW_OK)
        fprintf(stderr, "tilewright-demo: %s\n", err.message);
    tw_plan_destroy(d.plan);
    tw_args_destroy(d.args);
    tw_spec_destroy(d.spec);
    for (int array = 0; array < ARRAYS; array++)
        free(d.arrays[array]);
    return status == TW_OK ? EXIT_SUCCESS : EXIT_FAILURE;
}
