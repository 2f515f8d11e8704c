/* Solves the Wilson-Dirac equation on random links by conjugate gradients. The arithmetic is all in
 * specs, and the library owns the fields, so on a GPU only a norm comes back in each iteration. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <tilewright.h>

enum { DIMENSIONS = 4 };

static const char *const usage =
    "usage: example-wilson X Y Z T [--kappa 0.12] [--tolerance 1e-10] [--iterations 1000]\n"
    "                      [--device cpu|cuda] [--reference] [--out FOLDER]\n";

typedef struct {
    int64_t extents[DIMENSIONS];
    double kappa, tolerance, iterations;
    const char *out;
    tw_options options;
} request;

typedef enum { NOISE, LINKS, B, X, R, P, HOPPED, IMAGE, SLOPE, MISFIT, FIELD_COUNT } field;

/* In solver.yaml. */
static const char *const names[FIELD_COUNT] = {"noise", "U",      "b",     "x",     "r",
                                               "p",     "hopped", "image", "slope", "misfit"};

typedef struct {
    request wanted;
    tw_spec *dslash, *algebra;
    tw_array *fields[FIELD_COUNT];
} solver;

/* Computes `image` = Q times one field. */
typedef struct {
    tw_plan *hop, *complete;
} multiplier;

static _Noreturn void refuse(const char *word, const char *problem)
{
    fprintf(stderr, "%s %s\n%s", word, problem, usage);
    exit(2);
}

static void check(tw_status status, const tw_error *err)
{
    if (status == TW_OK)
        return;
    fprintf(stderr, "%s\n", err->message);
    exit(1);
}

static double read_number(const char *name, const char *text, bool is_whole)
{
    char *end;
    double value = strtod(text, &end);
    if (*end || !(value > 0 && value < 1e9) || (is_whole && value != floor(value)))
        refuse(name, is_whole ? "needs a positive whole number" : "needs a positive number");
    return value;
}

static void read_option(request *r, const char *word, const char *value)
{
    if (!strcmp(word, "--kappa"))
        r->kappa = read_number(word, value, false);
    else if (!strcmp(word, "--tolerance"))
        r->tolerance = read_number(word, value, false);
    else if (!strcmp(word, "--iterations"))
        r->iterations = read_number(word, value, true);
    else if (!strcmp(word, "--device"))
        r->options.device = value;
    else if (!strcmp(word, "--out"))
        r->out = value;
    else
        refuse(word, "is not an option");
}

static request read_request(int argc, char **argv)
{
    request r = {.kappa = 0.12, .tolerance = 1e-10, .iterations = 1000};
    int count = 0;
    for (int k = 1; k < argc; k++) {
        const char *word = argv[k];
        if (!strcmp(word, "--reference"))
            r.options.reference = true;
        else if (strncmp(word, "--", 2) != 0)
            r.extents[count++ % DIMENSIONS] = (int64_t)read_number("an extent", word, true);
        else if (++k < argc)
            read_option(&r, word, argv[k]);
        else
            refuse(word, "needs a value");
    }
    if (count != DIMENSIONS)
        refuse("the lattice", "needs four extents");
    return r;
}

static tw_args *start_args(const solver *s, const tw_spec *spec, const char *kernel)
{
    static const char *const sizes[DIMENSIONS] = {"X", "Y", "Z", "T"};
    tw_args *args;
    tw_error err;
    check(tw_args_create(spec, kernel, &args, &err), &err);
    for (int d = 0; d < DIMENSIONS; d++)
        check(tw_args_set_size(args, sizes[d], s->wanted.extents[d], &err), &err);
    return args;
}

/* A field is made, as zeros, by the first kernel that takes it. */
static void bind(solver *s, tw_args *args, const char *name, field which)
{
    tw_error err;
    check(s->fields[which] ? tw_args_set_array(args, name, s->fields[which], &err)
                           : tw_args_allocate(args, name, &s->fields[which], &err),
          &err);
}

static tw_plan *finish_plan(const solver *s, tw_args *args)
{
    tw_plan *plan;
    tw_error err;
    check(tw_plan_create(args, &s->wanted.options, &plan, &err), &err);
    tw_args_destroy(args);
    return plan;
}

/* `taken` ends with FIELD_COUNT. */
static tw_plan *plan_algebra(solver *s, const char *kernel, const field *taken)
{
    tw_args *args = start_args(s, s->algebra, kernel);
    for (; *taken != FIELD_COUNT; taken++)
        bind(s, args, names[*taken], *taken);
    return finish_plan(s, args);
}

static multiplier plan_multiplier(solver *s, field operand)
{
    tw_error err;
    tw_args *complete = start_args(s, s->algebra, "complete");
    bind(s, complete, "psi", operand);
    bind(s, complete, "hopped", HOPPED);
    bind(s, complete, "image", IMAGE);
    check(tw_args_set_scalar(complete, "kappa", TW_F64, &s->wanted.kappa, &err), &err);
    tw_args *hop = start_args(s, s->dslash, NULL);
    bind(s, hop, "U", LINKS);
    bind(s, hop, "psi", operand);
    bind(s, hop, "out", HOPPED);
    return (multiplier){finish_plan(s, hop), finish_plan(s, complete)};
}

static void run(tw_plan *plan)
{
    tw_error err;
    check(tw_plan_run(plan, &err), &err);
}

/* Multiplies, and runs the kernel that takes the image. */
static void run_after(multiplier m, tw_plan *plan)
{
    run(m.hop);
    run(m.complete);
    run(plan);
}

static double residual(const solver *s)
{
    double misfit;
    tw_error err;
    check(tw_array_read(s->fields[MISFIT], TW_F64, NULL, &misfit, &err), &err);
    return sqrt(misfit);
}

static void draw_links(solver *s)
{
    tw_plan *links = plan_algebra(s, "links", (field[]){NOISE, LINKS, FIELD_COUNT});
    tw_array_randomize(s->fields[NOISE], 1);
    run(links);
    tw_plan_destroy(links);
}

/* Gives whether it converged. The residual that the iteration carries drifts from the true one, so
 * that is worked out anew at the end. */
static bool solve(solver *s)
{
    multiplier of[] = {plan_multiplier(s, X), plan_multiplier(s, R), plan_multiplier(s, P)};
    tw_plan *restart = plan_algebra(s, "restart", (field[]){B, IMAGE, R, MISFIT, FIELD_COUNT});
    tw_plan *turn = plan_algebra(s, "turn", (field[]){IMAGE, P, SLOPE, FIELD_COUNT});
    tw_plan *step = plan_algebra(s, "step", (field[]){IMAGE, P, X, R, SLOPE, MISFIT, FIELD_COUNT});
    tw_array_randomize(s->fields[B], 2);
    run_after(of[0], restart);
    double first = residual(s), left = 1;
    printf("Iteration  Residual\n");
    for (int done = 1; done <= s->wanted.iterations && left > s->wanted.tolerance; done++) {
        run_after(of[1], turn);
        run_after(of[2], step);
        left = residual(s) / first;
        printf("%9d  %.2e\n", done, left);
    }
    run_after(of[0], restart);
    printf("True residual %.2e\n", residual(s) / first);
    for (size_t k = 0; k < sizeof of / sizeof *of; k++) {
        tw_plan_destroy(of[k].hop);
        tw_plan_destroy(of[k].complete);
    }
    tw_plan_destroy(step);
    tw_plan_destroy(turn);
    tw_plan_destroy(restart);
    return left <= s->wanted.tolerance;
}

static void save(const solver *s, field which)
{
    char path[4096];
    tw_error err;
    if (snprintf(path, sizeof path, "%s/%s.npy", s->wanted.out, names[which]) >= (int)sizeof path)
        refuse("--out", "is too long");
    check(tw_array_save(s->fields[which], path, &err), &err);
}

int main(int argc, char **argv)
{
    solver s = {.wanted = read_request(argc, argv)};
    tw_error err;
    check(tw_spec_load(SOURCE_FOLDER "/specs/lattice/wilson.yaml", &s.dslash, &err), &err);
    check(tw_spec_load(SOURCE_FOLDER "/examples/wilson/solver.yaml", &s.algebra, &err), &err);
    draw_links(&s);
    bool converged = solve(&s);
    for (field which = LINKS; s.wanted.out && which <= X; which++)
        save(&s, which);
    if (!converged)
        fprintf(stderr, "the solve did not converge; raise --iterations, or lower --kappa\n");
    for (field which = NOISE; which < FIELD_COUNT; which++)
        tw_array_destroy(s.fields[which]);
    tw_spec_destroy(s.algebra);
    tw_spec_destroy(s.dslash);
    return !converged;
}
