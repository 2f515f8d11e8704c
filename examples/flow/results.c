/* Writes a flow's state, and pictures of it. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "ccsd/fail.h"
#include "flow.h"

void write_state(workspace *w, const char *path)
{
    tw_error err;
    check(tw_array_save(workspace_array(w, "U"), path, &err), &err);
}

void write_picture(workspace *w, size_t width, size_t height, const char *path)
{
    tw_spec *spec = load_spec(SOURCE_FOLDER "/examples/flow/picture.yaml");
    run_once(workspace_plan(w, spec, NULL, (size[]){{"X", width}, {"Y", height}, {0}}));
    tw_spec_destroy(spec);
    size_t bytes = 3 * width * height;
    void *pixels = zeros(bytes / sizeof(double) + 1);
    tw_error err;
    check(tw_array_read(workspace_array(w, "pixels"), TW_U8, NULL, pixels, &err), &err);
    FILE *file = fopen(path, "wb");
    if (!file || fprintf(file, "P6\n%zu %zu\n255\n", width, height) < 0 ||
        fwrite(pixels, 1, bytes, file) != bytes || fclose(file) != 0)
        fail("cannot write %s: %s", path, strerror(errno));
    free(pixels);
}
