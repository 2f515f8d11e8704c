/* The Euler equations in a periodic cube: a wind blown from its centre, or a wave of density. */
#include <math.h>
#include <stdio.h>

#include "ccsd/fail.h"
#include "flow/flow.h"

enum { WIND, WAVE };

static const char *const problems[] = {"wind", "wave", NULL};
static const char *const starts[] = {"disc", "wave"};
static const double ends[] = {0.2, 0.1};

static void print_totals(workspace *w, tw_plan *add_up, double time)
{
    double totals[5];
    run(add_up);
    workspace_read(w, "totals", totals);
    printf("time %.4f  mass %.13f  momentum %.13f %.13f %.13f  energy %.13f\n", time, totals[0],
           totals[1], totals[2], totals[3], totals[4]);
}

/* The source is added between the steps. Returns their number. */
static long advance(workspace *w, tw_plan *step, tw_plan *blow, double end)
{
    long steps = 0;
    double time;
    set_real(step, "end", end);
    do {
        run(step);
        time = read_real(w, "time");
        if (blow) {
            set_real(blow, "time", time);
            run(blow);
        }
        steps++;
    } while (time < end);
    if (isnan(time))
        fail("the pressure or the density became negative in step %ld", steps - 1);
    return steps;
}

int main(int argc, char **argv)
{
    request wanted = read_request(argc, argv, problems, 64);
    workspace w = {.options = wanted.options};
    tw_spec *euler = load_spec(SOURCE_FOLDER "/specs/fluids/euler.yaml");
    tw_spec *driver = load_spec(SOURCE_FOLDER "/examples/euler/driver.yaml");
    const size sizes[] = {{"X", wanted.cells}, {"Y", wanted.cells}, {"Z", wanted.cells}, {0}};
    double end = wanted.end > 0 ? wanted.end : ends[wanted.problem];

    run_once(workspace_plan(&w, driver, starts[wanted.problem], sizes));
    tw_plan *step = workspace_plan(&w, euler, "advance", sizes);
    tw_plan *add_up = workspace_plan(&w, driver, "add_up", sizes);
    tw_plan *blow = wanted.problem == WIND ? workspace_plan(&w, driver, "blow", sizes) : NULL;
    set_real(step, "dx", 1 / (double)wanted.cells);
    print_totals(&w, add_up, 0);
    long steps = advance(&w, step, blow, end);
    print_totals(&w, add_up, end);
    printf("%ld steps\n", steps);

    if (wanted.problem == WAVE) {
        tw_plan *compare = workspace_plan(&w, driver, "compare", sizes);
        set_real(compare, "time", end);
        run_once(compare);
        printf("mean error of the density %.4e\n", read_real(&w, "error"));
    }
    if (wanted.state)
        write_state(&w, wanted.state);
    if (wanted.picture) {
        run_once(workspace_plan(&w, driver, "slice", sizes));
        write_picture(&w, wanted.cells, wanted.cells, wanted.picture);
    }
    tw_plan_destroy(blow);
    tw_plan_destroy(add_up);
    tw_plan_destroy(step);
    workspace_release(&w);
    tw_spec_destroy(driver);
    tw_spec_destroy(euler);
    return 0;
}
