/* Runs many seeded cases in worker processes, so that a crash or a hang is reported like a wrong
 * answer. As many run at once as OMP_NUM_THREADS allows.
 *
 *     TILEWRIGHT_TEST_CASES=N    runs N cases, from TILEWRIGHT_TEST_SEED or else from 1
 *     TILEWRIGHT_TEST_PERCENT=N  runs that share of them, or of the test's own number
 *     TILEWRIGHT_TEST_SEED=N     by itself, runs that one case in this process and describes it
 *     TILEWRIGHT_TEST_FAMILY=F   keeps only the cases of one family, such as `contractions`
 *     TILEWRIGHT_TEST_SECONDS=N  starts no case after that time
 *
 * Seeds that are given as arguments run in this process, which suits a debugger or a sanitizer. */
#ifndef TESTS_SUPPORT_BATCH_H
#define TESTS_SUPPORT_BATCH_H

#include <stdbool.h>
#include <stdint.h>

typedef struct {
    void (*run)(uint64_t seed, int family); /* fails as a test does */
    int (*family_of)(uint64_t seed);        /* NULL if there is only one */
    uint64_t cases;                         /* unless the environment says otherwise */
    bool reuses_workers; /* one runs cases until it fails; otherwise each case gets a new one */
    uint64_t sample;     /* where a share below 100% starts, so that it meets the rarer families */
} test_batch;

/* How many cases the environment asks of a test that has `own` by default. */
uint64_t test_case_count(uint64_t own);

/* The whole of a main function. Nothing may have started a thread or a GPU yet. */
int test_batch_main(const test_batch *batch, int argc, char **argv);

#endif
