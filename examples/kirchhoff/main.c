/* Records a point diffractor along a line, migrates the traces, and finds where they focus. */
#include <stdio.h>

#include "common/options.h"
#include "flow/flow.h"

enum { CHANNELS = 32 };                         /* as in driver.yaml */
static const double SPACING = 12.5, DT = 0.004; /* likewise */

typedef struct {
    size_t positions, times, shots;
    double place, time, aperture;
    const char *picture;
} survey;

static survey read_survey(int argc, char **argv, tw_options *options)
{
    survey s = {640, 480, 160, .place = -1, .time = -1, .aperture = 1500};
    const setting settings[] = {
        {"positions", "of the image, 12.5 m apart", .count = &s.positions, .least = 1, .most = 1e5},
        {"times", "of the image, 4 ms apart", .count = &s.times, .least = 1, .most = 1e5},
        {"shots", "of 32 traces each", .count = &s.shots, .least = 1, .most = 1e6},
        {"place", "of the diffractor, in metres", .real = &s.place, .most = 1e7},
        {"time", "of the diffractor, in seconds", .real = &s.time, .most = 1e3},
        {"aperture", "in metres", .real = &s.aperture, .most = 1e7},
        {"picture", "a PPM picture of the image", .path = &s.picture},
        {0}};
    read_command(argc, argv, &(command){"", 0, 0, settings}, options);
    if (s.place < 0)
        s.place = SPACING * (double)(s.positions >> 1);
    if (s.time < 0)
        s.time = DT * (double)(s.times >> 1);
    return s;
}

int main(int argc, char **argv)
{
    workspace w = {0};
    survey s = read_survey(argc, argv, &w.options);
    tw_spec *kirchhoff = load_spec(SOURCE_FOLDER "/specs/seismic/kirchhoff.yaml");
    tw_spec *driver = load_spec(SOURCE_FOLDER "/examples/kirchhoff/driver.yaml");
    /* The traces are longer than the image, as the slanting paths are. */
    const size sizes[] = {
        {"X", s.positions}, {"Z", s.times}, {"R", CHANNELS * s.shots}, {"S", 2 * s.times}, {0}};

    tw_plan *record = workspace_plan(&w, driver, "survey", sizes);
    set_real(record, "place", s.place);
    set_real(record, "time", s.time);
    run_once(record);

    tw_plan *migrate = workspace_plan(&w, kirchhoff, NULL, sizes);
    set_real(migrate, "dt", DT);
    set_real(migrate, "dtau", DT);
    set_real(migrate, "aperture", s.aperture);
    run_once(migrate);

    double peak[3];
    run_once(workspace_plan(&w, driver, "focus", sizes));
    workspace_read(&w, "peak", peak);
    printf("diffractor at %.1f m, %.3f s\n", s.place, s.time);
    printf("image peaks at %.1f m, %.3f s, with amplitude %.6g\n", peak[0], peak[1], peak[2]);
    if (s.picture)
        write_picture(&w, s.positions, s.times, s.picture);
    workspace_release(&w);
    tw_spec_destroy(driver);
    tw_spec_destroy(kirchhoff);
    return 0;
}
