/* Specs of star and box stencils. */
#ifndef TESTS_SUPPORT_SWEEP_SPECS_H
#define TESTS_SUPPORT_SWEEP_SPECS_H

#include "base/text.h"
#include "expr/value.h"

typedef struct {
    int rank, radius;
    bool is_box;
    tw_type type;
    const char *rule; /* a tensor's attribute; "" keeps to the interior */
    int64_t extents[4];
} test_stencil;

/* Appends a line that declares a tensor on the stencil's grid, with its rule. */
void test_stencil_declare(const test_stencil *stencil, const char *name, tw_text *spec);

/* Appends "target[i,...] = " and a mean of `source`, whose weights all differ. */
void test_stencil_assign(const test_stencil *stencil, const char *target, const char *source,
                         tw_text *spec);

/* One sweep from u to v. */
void test_stencil_sweep(const test_stencil *stencil, tw_text *spec);

/* A hundred sweeps of u in place. */
void test_stencil_loop(const test_stencil *stencil, tw_text *spec);

/* Large stars and boxes of 1 to 4 axes and of radius 1 to 4. False for a box that is a star, or has
 * over 125 points. */
enum { TEST_STENCILS = 32 };
bool test_stencil_pick(int number, test_stencil *stencil);

/* Draws extents of about `points` in all. */
void test_stencil_draw_extents(test_stencil *stencil, double points, uint64_t *random);

/* The kernels under specs/ that are stencils or work on lattices. */
typedef struct {
    const char *file, *kernel;
} test_shipped;

enum { TEST_SHIPPED_STENCILS = 15 };
extern const test_shipped test_shipped_stencils[TEST_SHIPPED_STENCILS];

#endif
