/* Runs kernels of several specs on one set of tensors, which they share by name. The library owns
 * the tensors, so on a GPU they stay there until the host reads one. Failures end the program. */
#ifndef CCSD_WORKSPACE_H
#define CCSD_WORKSPACE_H

#include <tilewright.h>

enum { MOST_TENSORS = 64, LONGEST_NAME = 32 };

typedef struct {
    char name[LONGEST_NAME];
    tw_array *array;
} tensor;

/* Start from {0}. */
typedef struct {
    tw_options options;
    tensor tensors[MOST_TENSORS];
    int count;
} workspace;

typedef struct {
    const char *name;
    size_t extent;
} size;

void check(tw_status status, const tw_error *err);

tw_spec *load_spec(const char *path);

/* Tensors that the workspace lacks are made, as zeros. `sizes` ends with an entry of no name. */
tw_plan *workspace_plan(workspace *w, const tw_spec *spec, const char *kernel, const size *sizes);

void run(tw_plan *plan);

/* Runs a plan and destroys it. */
void run_once(tw_plan *plan);

/* The workspace owns it. */
tw_array *workspace_array(workspace *w, const char *name);

/* The values are dense and row-major. */
void workspace_write(workspace *w, const char *name, const double *values);
void workspace_read(workspace *w, const char *name, double *values);

/* No plan that uses a dropped tensor may run again. */
void workspace_drop(workspace *w, const char *name);
void workspace_rename(workspace *w, const char *name, const char *new_name);
void workspace_release(workspace *w);

#endif
