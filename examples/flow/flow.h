/* The command line of the fluid examples, and scalars and results for any example. Failures end the
 * program. */
#ifndef FLOW_FLOW_H
#define FLOW_FLOW_H

#include "ccsd/workspace.h"

typedef struct {
    int problem; /* its place among the names */
    size_t cells;
    double end; /* 0 if it was not given */
    const char *picture, *state;
    tw_options options;
} request;

/* `problems` ends with NULL, and the first is the default. */
request read_request(int argc, char **argv, const char *const *problems, size_t cells);

void set_real(tw_plan *plan, const char *name, double value);
double read_real(workspace *w, const char *name);

/* Writes the tensor U as a .npy file. */
void write_state(workspace *w, const char *path);

/* Shades the tensor `field`, whose first axis runs to the right and whose second runs up, and
 * writes it as a PPM file. */
void write_picture(workspace *w, size_t width, size_t height, const char *path);

#endif
