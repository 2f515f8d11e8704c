/* Examples whose temporaries must stay on chip on sm_90. A quick run takes the first. */
#ifndef TESTS_SUPPORT_FUSED_H
#define TESTS_SUPPORT_FUSED_H

#include "tests/support/problem.h"

typedef struct {
    const char *file, *kernel;
    int64_t sizes[TEST_MAX_SIZES];
} test_fused_case;

static const test_fused_case test_fused_cases[] = {
    {"chemistry/triples-energy.yaml", NULL, {23, 24}},
    {"chemistry/nwchem-triples.yaml", "energy", {16, 16}},
    {"chemistry/nwchem-triples.yaml", "energy", {19, 23}},
    {"chemistry/nwchem-triples.yaml", "energy", {30, 30}},
    {"chemistry/ccsd-t.yaml", "virtual", {10, 100}},
};

static inline int test_fused_case_count(void)
{
    return test_is_long() ? (int)(sizeof test_fused_cases / sizeof *test_fused_cases) : 1;
}

#endif
