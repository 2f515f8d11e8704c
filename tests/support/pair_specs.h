/* The kernels under specs/ that work on all pairs. */
#ifndef TESTS_SUPPORT_PAIR_SPECS_H
#define TESTS_SUPPORT_PAIR_SPECS_H

#include "tests/support/problem.h"

typedef struct {
    const char *file, *kernel;
    int64_t sizes[TEST_MAX_SIZES];
    int source_bytes, target_bytes; /* that a dense sum reads of each; 0 for any other kernel */
} test_pair_spec;

enum { TEST_PAIR_SPECS = 15 };
extern const test_pair_spec test_pair_specs[TEST_PAIR_SPECS];

#endif
