/* Riemann problems in the unit square: Lax and Liu's configurations 3 and 12, and Sod's tube. */
#include <math.h>
#include <stdio.h>

#include "ccsd/fail.h"
#include "flow/flow.h"

enum { TUBE_CELLS = 1 /* across it */ };

static const char *const names[] = {"3", "12", "sod", NULL};

static const struct {
    /* Left then right, lower then upper: the density, two velocities and the pressure. */
    double states[2][2][4];
    double end;
    bool is_tube;
} problems[] = {
    {{{{0.138, 1.206, 1.206, 0.029}, {0.5323, 1.206, 0, 0.3}},
      {{0.5323, 0, 1.206, 0.3}, {1.5, 0, 0, 1.5}}},
     0.3,
     false},
    {{{{0.8, 0, 0, 1}, {1, 0.7276, 0, 1}}, {{1, 0, 0.7276, 1}, {0.5313, 0, 0, 0.4}}}, 0.25, false},
    {{{{1, 0, 0, 1}, {1, 0, 0, 1}}, {{0.125, 0, 0, 0.1}, {0.125, 0, 0, 0.1}}}, 0.2, true},
};

int main(int argc, char **argv)
{
    request wanted = read_request(argc, argv, names, 400);
    workspace w = {.options = wanted.options};
    tw_spec *riemann = load_spec(SOURCE_FOLDER "/specs/fluids/riemann.yaml");
    tw_spec *driver = load_spec(SOURCE_FOLDER "/examples/riemann/driver.yaml");
    size_t height = problems[wanted.problem].is_tube ? TUBE_CELLS : wanted.cells;
    const size sizes[] = {{"X", wanted.cells}, {"Y", height}, {0}};

    tw_plan *start = workspace_plan(&w, riemann, "quadrants", sizes);
    workspace_write(&w, "states", &problems[wanted.problem].states[0][0][0]);
    run_once(start);

    tw_plan *advance = workspace_plan(&w, riemann, "advance", sizes);
    tw_error err;
    check(tw_plan_set_scalar(advance, "steps", TW_I64, &(int64_t){INT32_MAX}, &err), &err);
    set_real(advance, "dx", 1 / (double)wanted.cells);
    set_real(advance, "end", wanted.end > 0 ? wanted.end : problems[wanted.problem].end);
    run_once(advance);
    if (isnan(read_real(&w, "time")))
        fail("the pressure or the density became negative");

    run_once(workspace_plan(&w, driver, NULL, sizes));
    printf("time %.4f  density from %.6f to %.6f\n", read_real(&w, "time"), read_real(&w, "least"),
           read_real(&w, "most"));
    if (wanted.state)
        write_state(&w, wanted.state);
    if (wanted.picture)
        write_picture(&w, wanted.cells, height, wanted.picture);
    workspace_release(&w);
    tw_spec_destroy(driver);
    tw_spec_destroy(riemann);
    return 0;
}
