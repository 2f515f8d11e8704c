/* Drawn loops whose points mostly keep to themselves, against the evaluator, in exact arithmetic.
 * The same run on a GPU. support/batch.h says how to choose the cases. */
#include <string.h>

#include "base/numbers.h"
#include "tests/support/batch.h"
#include "tests/support/gpu.h"
#include "tests/support/trial.h"

#ifdef TEST_ON_GPU
enum { CASES = 2 };
#else
enum { CASES = 6 };
#endif

#define PICK(random, list) (list)[tw_random_below(random, TW_COUNT(list))]

typedef struct {
    test_trial trial; /* first, so that `plan` can find the rest */
    const char *point;
    bool must_fuse;
} loop_case;

/* In these, P stands for the subscripts of a point. The first few need no counter. */
enum { UNCOUNTED = 7 };
static const char *const statements[] = {"a[P] = cut(2 * x[P] * b[P] - a[P])",
                                         "c[P] = a[P]",
                                         "a[P] = b[P]",
                                         "b[P] = cut(c[P] + x[P] + s)",
                                         "n[P] += a[P] <= 0",
                                         "b[P] = cut(b[P] - t) where a[P] > x[P]",
                                         "z[P] = z[P] * 1j + conj(z[P]) * (a[P] > 40) + x[P]",
                                         "a[P] = cut(d[t] - d[t-1] * a[P] - x[P])",
                                         "u[t,P] = cut(u[t-1,P] * x[P] + w[t,P])",
                                         "u[t,P] -= cut(u[t+1,P] + b[P])",
                                         "w[t,P] = cut(u[t,P] - u[t-1,P] + w[t+1,P] * u[t+1,P])",
                                         "b[P] = cut(u[t,P] + u[0,P] + w[t-1,P])",
                                         "c[P] = cut(c[P] * 2 + e[t-2] + e[n[P]])",
                                         "w[0,P] = cut(w[0,P] + w[1,P] + w[t,P])"};

/* Each of these lets points meet, or has others than the rest. */
static const char *const obstacles[] = {"a[P] = cut(a[S-1-P] + 1)", "b[P] = cut(b[P] + c[0*P])",
                                        "u[t,P] = cut(u[t-1,(s+1) % S + 0*P])",
                                        "d[t] = cut(d[t-1] + 1)", "a[P] = b[P] + 1 for 1 <= s < S"};

static void add_statements(loop_case *c, int indent, int most, bool has_range)
{
    uint64_t *random = &c->trial.random;
    tw_text *spec = &c->trial.drawn.spec;
    for (int k = (int)tw_random_below(random, most); k >= 0; k--) {
        bool meets = has_range && !c->must_fuse && tw_random_below(random, 2);
        const char *form =
            meets
                ? PICK(random, obstacles)
                : statements[tw_random_below(random, has_range ? TW_COUNT(statements) : UNCOUNTED)];
        tw_text_format(spec, "%*s- ", indent, "");
        for (; *form; form++)
            tw_text_append(spec, *form == 'P' ? c->point : form,
                           *form == 'P' ? strlen(c->point) : 1);
        tw_text_add(spec, "\n");
    }
}

static void add_loop(loop_case *c, int indent)
{
    static const char *const ranges[] = {"1 <= t < N-1", "N-1 > t >= 1", "2 <= t < 3",
                                         "0 <= t < steps", "steps > t >= -1"};
    const char *range = PICK(&c->trial.random, ranges);
    tw_text_format(&c->trial.drawn.spec, "%*s- repeat: %s\n%*s  do:\n", indent, "", range, indent,
                   "");
    add_statements(c, indent + 4, 5, !strstr(range, "steps"));
    tw_text_format(&c->trial.drawn.spec, "%*s- x[%s] = -x[%s]\n", indent + 4, "", c->point,
                   c->point);
}

static void draw(loop_case *c)
{
    static const char *const types[] = {"f32", "f64"}, *const outer[] = {"3", "steps"};
    uint64_t *random = &c->trial.random;
    tw_text *spec = &c->trial.drawn.spec;
    bool is_plane = tw_random_below(random, 3) == 0;
    const char *shape = is_plane ? "S, R" : "S";
    c->trial.drawn.limit = 3;
    c->point = is_plane ? "s,r" : "s";
    c->must_fuse = !is_plane && tw_random_below(random, 3);
    tw_text_format(spec, "sizes: {N: %d, S: %d, R: %d}\ntypes: {T: %s}\ntensors:\n",
                   4 + (int)tw_random_below(random, 4), 1 + (int)tw_random_below(random, 70),
                   1 + (int)tw_random_below(random, 5), PICK(random, types));
    for (const char *name = "abcx"; *name; name++)
        tw_text_format(spec, "  %c: T[%s]%s\n", *name, shape,
                       *name == 'c' && tw_random_below(random, 2) ? " temp" : "");
    tw_text_format(spec,
                   "  n: i32[%s]\n  z: c128[%s]\n  u: T[N, %s]\n  w: T[N, %s]\n  d: T[N]\n"
                   "  e: T[N] periodic\n  steps: i32\nfunctions:\n"
                   "  cut(v): if(abs(v) > 40, 7 - sign(v), v)\nequations:\n  - c[%s] += x[%s]\n",
                   shape, shape, shape, shape, c->point, c->point);
    bool is_nested = tw_random_below(random, 2);
    if (is_nested)
        tw_text_format(spec, "  - repeat: %s\n    do:\n      - b[%s] = cut(b[%s] + a[%s])\n",
                       PICK(random, outer), c->point, c->point, c->point);
    for (int k = (int)tw_random_below(random, 2); k >= 0; k--)
        add_loop(c, is_nested ? 6 : 2);
    tw_text_format(spec, "%*s- a[%s] += c[%s]\n", is_nested ? 6 : 2, "", c->point, c->point);
}

static void plan(test_trial *trial)
{
    tw_settings settings = test_trial_settings(trial, test_gpu() != NULL);
    settings.run_time = false;
    test_trial_plan(trial, &settings);
    tw_text text = {0};
    tw_error err;
    test_require(tw_executable_explain(trial->problem.executable, &text, &err), &err);
    assert_true(!((loop_case *)trial)->must_fuse || strstr(tw_text_string(&text), "a recurrence"));
    tw_text_release(&text);
}

static void run(uint64_t seed, int family)
{
    (void)family;
#ifdef TEST_ON_GPU
    test_gpu_use();
#endif
    loop_case c = {.trial = {.seed = seed, .random = ~seed}};
    draw(&c);
    test_problem_open(&c.trial.problem, tw_text_string(&c.trial.drawn.spec));
    bool stays_row_major = tw_random_below(&c.trial.random, 2);
    for (int id = 0; !stays_row_major && id < c.trial.problem.count; id++)
        test_array_draw_strides(&c.trial.problem.arrays[id], false, &c.trial.random);
    test_trial_run(&c.trial, plan);
    test_trial_close(&c.trial);
}

int main(int argc, char **argv)
{
    return test_batch_main(&(test_batch){run, .cases = CASES}, argc, argv);
}
