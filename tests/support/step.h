/* The one group of a spec, with arrays to run it on. Failures fail the running test. */
#ifndef TESTS_SUPPORT_STEP_H
#define TESTS_SUPPORT_STEP_H

#include "codegen/plan/steps.h"
#include "tests/support/problem.h"

typedef struct {
    test_problem problem;
    const tw_group *group;
    void *buffers[TEST_MAX_TENSORS];
} test_step;

/* In both texts " | " separates lines. The arrays are row-major, and hold small whole numbers, the
 * same each time. Close `problem` afterwards. */
void test_step_open(test_step *step, const char *tensors, const char *equation);

#endif
