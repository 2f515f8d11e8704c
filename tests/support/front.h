/* Runs the parser and the checker on the first kernel of a spec. Failures fail the running test. */
#ifndef TESTS_SUPPORT_FRONT_H
#define TESTS_SUPPORT_FRONT_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "expr/spec.h"

#define TEST_DECLARATIONS                                                                          \
    "sizes: {N: 8, M: 5, K: 8}\n"                                                                  \
    "tensors:\n"                                                                                   \
    "  x: f64[N]\n  y: f64[N]\n  b: f64[M]\n  w: f64[K]\n  h: f32[N]\n  z: c128[N]\n"              \
    "  A: f64[M, N]\n  S: f64[N, N]\n  n: i32[N]\n  p: f64[N] periodic\n"                          \
    "  s: f64\n  m: i64\n  found: i64[*]\n  kept: f64[*]\n"                                        \
    "constants: {third: 1/3, step: [-1, 0, 2]}\n"

/* Statements, one a line, as a whole spec over those declarations. */
#define TEST_LINE(statement) TEST_DECLARATIONS "equations:\n  - " statement "\n"
#define TEST_THEN "\n  - "

/* A NULL `binding` gives nothing. Both are false on a mismatch, which they print. */
bool test_front_prints(const char *spec, const tw_binding *binding, const char *expected);

/* `marked` is a spec with `@` just before the place that the message must point at. Without one,
 * any place will do. */
bool test_front_refuses(const char *marked, const tw_binding *binding, tw_status status,
                        const char *words);

#endif
