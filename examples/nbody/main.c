/* Bodies under gravity, by leapfrog steps: a Plummer sphere, or those of a file. */
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "ccsd/fail.h"
#include "common/lines.h"
#include "common/options.h"
#include "flow/flow.h"

enum { REPORTS = 10 };

typedef struct {
    size_t count;
    double *m, *x, *v;
} bodies;

static void draw_direction(double length, double vector[3])
{
    double z = 2 * drand48() - 1, angle = 2 * M_PI * drand48(), across = sqrt(1 - z * z);
    vector[0] = length * across * cos(angle);
    vector[1] = length * across * sin(angle);
    vector[2] = length * z;
}

/* Of mass 1 and energy close to -1/4. The outermost thousandth of the mass is left out. */
static bodies plummer_sphere(size_t count)
{
    const double scale = 3 * M_PI / 16;
    bodies made = {count, zeros(count), zeros(3 * count), zeros(3 * count)};
    srand48(1);
    for (size_t i = 0; i < count; i++) {
        double radius = 1 / sqrt(pow(0.999 * (1 - drand48()), -2.0 / 3) - 1), share;
        do /* of the escape speed */
            share = drand48();
        while (0.1 * drand48() > share * share * pow(1 - share * share, 3.5));
        made.m[i] = 1 / (double)count;
        draw_direction(scale * radius, &made.x[3 * i]);
        draw_direction(share * sqrt(2 / scale / hypot(1, radius)), &made.v[3 * i]);
    }
    return made;
}

static bodies read_bodies(const char *path)
{
    bodies found = {0};
    lines in = lines_open(path);
    while (lines_next(&in)) {
        char *rest = in.text;
        rest[strcspn(rest, "#")] = '\0';
        if (!*rest)
            continue;
        size_t i = found.count++;
        found.m = with_room(found.m, i, sizeof(double));
        found.x = with_room(found.x, i, sizeof(double[3]));
        found.v = with_room(found.v, i, sizeof(double[3]));
        found.m[i] = lines_number(&in, &rest, "the mass");
        if (found.m[i] < 0)
            lines_refuse(&in, "the mass is negative");
        for (size_t c = 0; c < 3; c++)
            found.x[3 * i + c] = lines_number(&in, &rest, "a component of the position");
        for (size_t c = 0; c < 3; c++)
            found.v[3 * i + c] = lines_number(&in, &rest, "a component of the velocity");
        if (*rest)
            lines_refuse(&in, "`%.20s` follows the mass, position and velocity", rest);
    }
    if (!found.count)
        lines_refuse(&in, "the file has no bodies");
    lines_close(&in);
    return found;
}

static void write_bodies(workspace *w, const bodies *b, const char *path)
{
    workspace_read(w, "x", b->x);
    workspace_read(w, "v", b->v);
    FILE *file = fopen(path, "w");
    for (size_t i = 0; file && i < b->count; i++) {
        const double *x = &b->x[3 * i], *v = &b->v[3 * i];
        fprintf(file, "%.9g %.9g %.9g %.9g %.9g %.9g %.9g\n", b->m[i], x[0], x[1], x[2], v[0], v[1],
                v[2]);
    }
    if (!file || ferror(file) || fclose(file) != 0)
        fail("cannot write %s: %s", path, strerror(errno));
}

static void report(workspace *w, double time)
{
    double energy = read_real(w, "energy"), momentum[3];
    if (!isfinite(energy))
        fail("the energy is not finite at time %g; try more softening or shorter steps", time);
    workspace_read(w, "momentum", momentum);
    printf("time %9.4f  energy %+.8f  momentum %+.8f %+.8f %+.8f\n", time, energy, momentum[0],
           momentum[1], momentum[2]);
}

static void simulate(workspace *w, const bodies *b, size_t steps, double dt, double softening)
{
    tw_spec *gravity = load_spec(SOURCE_FOLDER "/specs/particles/gravity.yaml");
    tw_spec *driver = load_spec(SOURCE_FOLDER "/examples/nbody/driver.yaml");
    const size sizes[] = {{"N", b->count}, {0}};
    tw_plan *field = workspace_plan(w, gravity, "field", sizes);
    tw_plan *step = workspace_plan(w, gravity, "step", sizes);
    tw_plan *totals = workspace_plan(w, driver, NULL, sizes);
    set_real(field, "eps2", softening * softening);
    set_real(step, "eps2", softening * softening);
    set_real(step, "dt", dt);
    workspace_write(w, "m", b->m);
    workspace_write(w, "x", b->x);
    workspace_write(w, "v", b->v);
    for (size_t taken = 0; taken <= steps; taken++) {
        if (taken)
            run(step);
        if (taken == steps || taken % (1 + (steps - 1) / REPORTS) == 0) {
            run(field); /* which also gives the first step its accelerations */
            run(totals);
            report(w, (double)taken * dt);
        }
    }
    tw_plan_destroy(totals);
    tw_plan_destroy(step);
    tw_plan_destroy(field);
    tw_spec_destroy(driver);
    tw_spec_destroy(gravity);
}

int main(int argc, char **argv)
{
    size_t count = 4096, steps = 200;
    double dt = 0.005, softening = 0.05;
    const char *out = NULL;
    const setting settings[] = {
        {"bodies", "in the sphere, if no file is named", .count = &count, .least = 1, .most = 1e8},
        {"steps", "to take", .count = &steps, .most = 1e9},
        {"dt", "the length of a step", .real = &dt, .least = -1e9, .most = 1e9},
        {"softening", "a length", .real = &softening, .least = 1e-6, .most = 1e9},
        {"out", "for the bodies at the end", .path = &out},
        {0}};
    workspace w = {0};
    char **files = read_command(argc, argv, &(command){"[BODIES.txt]", 0, 1, settings}, &w.options);
    bodies b = files[0] ? read_bodies(files[0]) : plummer_sphere(count);
    simulate(&w, &b, steps, dt, softening);
    if (out)
        write_bodies(&w, &b, out);
    workspace_release(&w);
    free(b.m);
    free(b.x);
    free(b.v);
    return 0;
}
