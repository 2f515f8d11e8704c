/* A written spec on random data, compiled against the evaluator. */
#ifndef TESTS_SUPPORT_AGREEMENT_H
#define TESTS_SUPPORT_AGREEMENT_H

#include "tests/support/problem.h"

enum { TEST_SUBSCRIPT_LIMIT = 39 }; /* i32 arrays hold less */

/* The problem is open, and has real arrays without memory. Plans it, at random unless `seed` is 0,
 * and appends the explanation. */
void test_agreement_check(test_problem *problem, uint64_t seed, double tolerance,
                          tw_text *explained);

#endif
