/* Seeded random specs, each with a bound on how far a right result can be from the evaluator's. */
#ifndef TESTS_SUPPORT_DRAW_H
#define TESTS_SUPPORT_DRAW_H

#include <stdint.h>

#include "base/text.h"

enum { TEST_FAMILY_COUNT = 17, TEST_MOST_DRAWN = 64 };

/* What a tensor of subscripts must hold. */
typedef struct {
    int64_t limit; /* they lie in [0, limit); 0 for any other tensor */
    bool are_sorted;
} test_subscripts;

typedef struct {
    tw_text spec;      /* the caller releases it */
    double tolerance;  /* absolute; 0 where the arithmetic is exact */
    double limit;      /* the data that the caller fills in must have parts no larger than this */
    bool fractions;    /* float data need not be whole numbers */
    bool only_assigns; /* no output is added to or read first, so they may start as NaN */
    bool has_faults;   /* the run is meant to risk failing, so a subscript may be out of range */
    bool scatters_fractions; /* which a GPU adds in any order */
    bool is_capped;          /* it is worth planning under a tight cap on memory */
    test_subscripts subscripts[TEST_MOST_DRAWN]; /* of T0, T1, ... */
} test_drawn;

/* Consecutive seeds take turns among the families of specs. */
int test_family_of(uint64_t seed);

/* The same, but every third is a contraction that is large enough to fill a GPU's tiles. */
int test_gpu_family_of(uint64_t seed);
const char *test_family_name(int family);

test_drawn test_draw(uint64_t seed, int family);

#endif
