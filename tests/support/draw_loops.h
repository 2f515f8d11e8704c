/* Seeded random time loops: stencils, copies, sources and receivers on the fields A, B and C. */
#ifndef TESTS_SUPPORT_DRAW_LOOPS_H
#define TESTS_SUPPORT_DRAW_LOOPS_H

#include "tests/support/draw.h"

/* Time steps as users write them, on grids that can be tiled. Nothing assigns the field D. */
test_drawn test_draw_time_loop(uint64_t seed);

/* Copies and assignments in any order, on fields of one small shape, so that they share kernels. */
test_drawn test_draw_jumbled_loop(uint64_t seed);

#endif
