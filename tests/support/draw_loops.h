/* Seeded random time loops: stencils, copies, sources and receivers on the fields A, B and C. */
#ifndef TESTS_SUPPORT_DRAW_LOOPS_H
#define TESTS_SUPPORT_DRAW_LOOPS_H

#include "tests/support/draw.h"

test_drawn test_draw_time_loop(uint64_t seed);

#endif
