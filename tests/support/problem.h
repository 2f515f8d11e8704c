/* A spec with arrays for its arguments, run on the evaluator or compiled. Failures fail the
 * running test. */
#ifndef TESTS_SUPPORT_PROBLEM_H
#define TESTS_SUPPORT_PROBLEM_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "expr/spec.h"
#include "runtime/executable.h"
#include "tests/support/array.h"

enum { TEST_MAX_TENSORS = 64, TEST_MAX_TARGETS = 4 };

typedef struct {
    const char *spec; /* borrowed */
    tw_document *document;
    tw_arena arena;
    const tw_program *program;
    int count;                           /* of arguments */
    test_array arrays[TEST_MAX_TENSORS]; /* by tensor id */
    tw_emitted lists[TEST_MAX_TENSORS];  /* likewise, from the latest run */
    tw_executable *executable;

    /* Only test_gpu_plan uses these. */
    tw_spec *public_spec;
    tw_plan *plan;
    uint64_t on_host; /* a bit for each tensor id */
} test_problem;

void test_require(tw_status status, const tw_error *err);

/* Whether TILEWRIGHT_TEST_LONG asks for every case, where a quick run takes a sample. */
bool test_is_long(void);

/* The arrays start row-major and without memory. */
void test_problem_open(test_problem *problem, const char *spec);

/* Likewise for a kernel, which may be NULL, of a file under specs/. `sizes` has one for each that
 * the file lists, or 0 to keep its own. */
enum { TEST_MAX_SIZES = 8 };
void test_problem_open_example(test_problem *problem, const char *file, const char *kernel,
                               const int64_t sizes[TEST_MAX_SIZES]);
void test_problem_close(test_problem *problem);

test_array *test_problem_array(test_problem *problem, const char *name);
void test_problem_evaluate(test_problem *problem);
tw_status test_problem_try_evaluating(test_problem *problem, tw_error *err);

/* Plans for the arrays' present strides; the first run compiles. After test_gpu_use, the settings
 * that only a processor has are ignored. */
tw_status test_problem_plan(test_problem *problem, const tw_settings *settings, tw_error *err);
void test_problem_run(test_problem *problem);
tw_status test_problem_try_running(test_problem *problem, tw_error *err);

/* Lists the instruction sets that this machine runs, and returns how many. */
int test_targets(const char *names[TEST_MAX_TARGETS]);

#endif
