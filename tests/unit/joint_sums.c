/* Drawn reductions over one pair formula, against the evaluator, in exact arithmetic. The same run
 * on a GPU. support/batch.h says how to choose the cases. */
#include <string.h>

#include "base/numbers.h"
#include "tests/support/batch.h"
#include "tests/support/gpu.h"
#include "tests/support/trial.h"

#ifdef TEST_ON_GPU
enum { CASES = 1 };
#else
enum { CASES = 4 };
#endif

#define PICK(random, list) (list)[tw_random_below(random, TW_COUNT(list))]

typedef struct {
    test_trial trial; /* first, so that `plan` can find the rest */
    bool must_join;
} joint_case;

/* In these, R is the range with its mask, and J the source. */
static const char *const sums[] = {
    "f[i,c] = sum[R](q[J] * d[i,J,c] / 2 * w[i,J])",
    "u[i] += sum[R](w[i,J] * q[J])",
    "total = sum[0 <= i < M, R](w[i,J] + 1)",
    "total -= sum[0 <= i < M](2 * sum[0 <= c < D, R](w[i,J] * d[i,J,c]))",
    "t[i] = sum[R](w[i,J] - 2)\n  v[i] = t[i] * 2 + u[i]",
    "f[i,c] += sum[R](w[i,J] * y[J,c]) - sum[R](w[i,J]) for 0 <= i < M, 0 <= c < D"};

/* These join only each other, if anything. */
static const char *const others[] = {
    "v[i] = max[R](w[i,J]) - max[R](w[i,J] * q[J])",
    "u[i] = sum[R](w[i,J]) where x[i,0] > 0\n  v[i] = sum[R](w[i,J] * 3) where x[i,0] > 0",
    "u[i] = sum[R](w[i,J]) for 1 <= i < M\n  v[i] -= sum[R](w[i,J] * 3) for 1 <= i < M",
    "v[i] = if(x[i,0] > 0, sum[R](w[i,J] * q[J + 1]), 1)",
    "v[i] = sum[R](i32(w[i,J])) - sum[R](w[i,J] > 1)",
    "q[j] = 1 - q[j]",
    "u[i] = sum[R](w[i,J] * v[i])\n  v[i] = sum[R](w[i,J] + u[i] % 2)"};

static void add_statement(joint_case *c, const char *form, const char *range, const char *source)
{
    static const char *const masks[] = {"", " where j != i", " where r2[i,j] < 9"};
    tw_text *spec = &c->trial.drawn.spec;
    bool strays = tw_random_below(&c->trial.random, 5) == 0;
    const char *mask = masks[(c->trial.seed + strays) % (source[1] ? 2 : 3)];
    tw_text_add(spec, "  ");
    for (; *form; form++) {
        if (*form == 'R')
            tw_text_format(spec, "%s%s", range, mask);
        else if (*form == 'J')
            tw_text_add(spec, source);
        else
            tw_text_append(spec, form, 1);
    }
    tw_text_add(spec, "\n");
}

static void draw(joint_case *c)
{
    static const char *const types[] = {"f32", "f64"};
    static const char *const ranges[] = {"0 <= j < N", "2 <= j < N", "0 <= j < min(i, N)",
                                         "T0[i] <= j < T0[i+1]"};
    uint64_t *random = &c->trial.random;
    test_drawn *drawn = &c->trial.drawn;
    int targets = 6 + (int)tw_random_below(random, 40);
    int sources = 12 + (int)tw_random_below(random, 30);
    *drawn = (test_drawn){.limit = 2, .has_faults = tw_random_below(random, 4) == 0};
    drawn->subscripts[0] = (test_subscripts){sources + 1, true};
    drawn->subscripts[1] = (test_subscripts){sources, false};
    tw_text_format(&drawn->spec,
                   "sizes: {M: %d, N: %d, D: %d}\ntypes: {T: %s}\ntensors:\n"
                   "  x: T[M, D]\n  y: T[N, D]\n  q: T[N]\n  T0: i32[M+1]\n  T1: i32[N]\n"
                   "  f: T[M, D]\n  u: T[M]\n  v: T[M]\n  total: T\nequations: |\n"
                   "  d[i,j,c] = x[i,c] - y[j,c]\n  r2[i,j] = sum[c](d[i,j,c]^2)\n"
                   "  w[i,j] = min(abs(r2[i,j] - 5), 3) + q[j]\n",
                   targets, sources, 2 + (int)tw_random_below(random, 2), PICK(random, types));
    const char *range = PICK(random, ranges), *source = tw_random_below(random, 3) ? "j" : "T1[j]";
    c->must_join = tw_random_below(random, 3);
    int first = (int)tw_random_below(random, TW_COUNT(sums));
    for (int k = 0, count = 2 + (int)tw_random_below(random, 3); k < count; k++) {
        bool is_other = (!c->must_join || k > 1) && tw_random_below(random, 2);
        const char *form = is_other ? PICK(random, others) : sums[(first + k) % TW_COUNT(sums)];
        form = k == 0 && !strchr(form, 'R') ? sums[0] : form;
        drawn->has_faults |= strstr(form, "J + 1") != NULL;
        add_statement(c, form, range, source);
    }
}

static void plan(test_trial *trial)
{
    tw_settings settings = test_trial_settings(trial, test_gpu() != NULL);
    test_trial_plan(trial, &settings);
    tw_text text = {0};
    tw_error err;
    test_require(tw_executable_explain(trial->problem.executable, &text, &err), &err);
    assert_true(!((joint_case *)trial)->must_join || strstr(tw_text_string(&text), "joined: "));
    tw_text_release(&text);
}

static void run(uint64_t seed, int family)
{
    (void)family;
#ifdef TEST_ON_GPU
    test_gpu_use();
#endif
    joint_case c = {.trial = {.seed = seed, .random = ~seed}};
    draw(&c);
    test_problem_open(&c.trial.problem, tw_text_string(&c.trial.drawn.spec));
    for (int id = 0; id < c.trial.problem.count; id++)
        test_array_draw_strides(&c.trial.problem.arrays[id], false, &c.trial.random);
    test_trial_run(&c.trial, plan);
    test_trial_close(&c.trial);
}

int main(int argc, char **argv)
{
    return test_batch_main(&(test_batch){run, .cases = CASES}, argc, argv);
}
