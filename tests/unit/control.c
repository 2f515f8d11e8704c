/* Loops, branches, failed checks and lists, through tilewright.h and against the evaluator.
 * The same run on a GPU. */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "runtime/compiled.h"
#include "runtime/plan.h"
#include "runtime/threads.h"
#include "tests/support/gpu.h"
#include "tests/support/sandbox.h"

enum { N = 12, ROWS = 5 };

/* Most statements are alike, so that few kernels are compiled. */
static const char declarations[] = "sizes: {N: 12, R: 5}\n"
                                   "constants: {lengths: [2, 0, 3]}\n"
                                   "tensors:\n"
                                   "  x: f64[N]\n  y: f64[N]\n  A: f64[R, 13]\n  at: i64[N]\n"
                                   "  u: f64[N] temp\n  v: f64[N] temp\n  e: f64 temp\n"
                                   "  steps: i64 = 3\n  big: f64[*]\n"
                                   "equations:\n";

typedef struct {
    double x[N], y[N], a[ROWS][N + 1];
    int64_t at[N];
    tw_spec *spec;
    tw_plan *plan;
    tw_error err;
} trial;

static void give(trial *t, tw_args *args, const char *name, void *data, int rank, int64_t rows)
{
    tw_type type = data == t->at ? TW_I64 : TW_F64;
    tw_args_set_memory(args, name, type, rank, (int64_t[]){rows, N + 1}, NULL, data, NULL);
}

static tw_status prepare(trial *t, const char *equations, tw_options options)
{
    *t = (trial){0};
    for (int i = 0; i < N; i++) {
        t->x[i] = i + 1;
        t->at[i] = i * 5 % N;
        for (int r = 0; r < ROWS; r++)
            t->a[r][i] = 3 * r * r - i;
    }
    char text[2048];
    (void)snprintf(text, sizeof text, "%s%s", declarations, equations);
    tw_args *args;
    test_require(tw_spec_load_text(text, &t->spec, &t->err), &t->err);
    test_require(tw_args_create(t->spec, NULL, &args, &t->err), &t->err);
    give(t, args, "x", t->x, 1, N);
    give(t, args, "y", t->y, 1, N);
    give(t, args, "at", t->at, 1, N);
    give(t, args, "A", t->a, 2, ROWS);
    options.device = test_gpu() ? "cuda" : "cpu";
    tw_status status = tw_plan_create(args, &options, &t->plan, &t->err);
    tw_args_destroy(args);
    return status;
}

static void open_trial(trial *t, const char *equations)
{
    test_require(prepare(t, equations, (tw_options){0}), &t->err);
}

static void close_trial(trial *t)
{
    tw_plan_destroy(t->plan);
    tw_spec_destroy(t->spec);
}

static void expect_same_list(const trial *t, const trial *plain)
{
    const tw_array *list = tw_plan_result(t->plan, "big");
    const tw_array *wanted = tw_plan_result(plain->plan, "big");
    if (!wanted)
        return;
    assert_int_equal(list->extents[0], wanted->extents[0]);
    assert_memory_equal(list->data, wanted->data, (size_t)list->extents[0] * sizeof(double));
}

/* Two runs, so that the second meets a workspace that is not fresh. */
static void compare(const char *equations, tw_status wanted)
{
    trial t, plain;
    open_trial(&t, equations);
    test_require(prepare(&plain, equations, (tw_options){.reference = true}), &plain.err);
    for (int run = 0; run < 2; run++) {
        assert_int_equal(tw_plan_run(plain.plan, &plain.err), wanted);
        if (tw_plan_run(t.plan, &t.err) != wanted)
            fail_msg("%s%s", equations, t.err.message);
        if (wanted != TW_OK) {
            assert_string_equal(t.err.message, plain.err.message);
            break;
        }
        if (memcmp(t.x, plain.x, offsetof(trial, spec)) != 0) // NOLINT(bugprone-*,cert-*): exact
            fail_msg("%sy[0] is %g, and %g on the evaluator", equations, t.y[0], plain.y[0]);
        expect_same_list(&t, &plain);
    }
    close_trial(&t);
    close_trial(&plain);
}

#define ADD "'y[i] += x[i]'"
#define DOUBLE "'y[i] += y[i]'"

static void loops_and_branches_agree_with_the_evaluator(void **state)
{
    (void)state;
    static const char *const cases[] = {
        "- {repeat: steps, do: [" ADD ", " DOUBLE "]}\n",
        "- {repeat: steps - 5, do: [" ADD "]}\n- {repeat: 0, do: [" ADD "]}\n",
        "- {repeat: 7 > t >= -2, do: [{if: t % 3 == 0, do: [" DOUBLE "], else: [" ADD "]}]}\n",
        "- {repeat: 0 <= s < 4, do: [{repeat: s <= t < 2 * s, do: [" ADD "]}, " DOUBLE "]}\n",
        "- {repeat: 0 <= s < 3, do: [{repeat: 'lengths[s]', do: [" ADD "]}, " DOUBLE "]}\n",
        "- {repeat: 0 <= s < 3, do: [{repeat: 0 <= t < 9, while: t < s, do: [" ADD "]}, " DOUBLE
        "]}\n",
        "- {repeat: 0 <= t < 9, until: t == 0 or 6 // t == 2, do: [" ADD "]}\n",
        "- {repeat: 99, until: r > 500, do: [" ADD ", 'r = sum[i](y[i])']}\n",
        "- {repeat: 99, while: e < 500, do: [" ADD ", 'e = sum[i](y[i])']}\n",
        "- {repeat: 'at[1]', do: [" ADD ", 'at[i] += 1']}\n",
        "- {repeat: 0 <= t < 4, do: ['k = t % 2', {if: k == 1, do: [" ADD "]}]}\n",
    };
    for (int c = 0; c < TW_COUNT(cases); c++)
        compare(cases[c], TW_OK);
}

/* A row of A has an odd length, so on a GPU every other pass needs the twin. */
static void kernels_follow_the_counters(void **state)
{
    (void)state;
    compare("- {repeat: R > t >= 1, do: [" DOUBLE ", 'y[i] += A[t,i] for 0 <= i < N']}\n", TW_OK);
    compare("- {repeat: 1 <= t < R, do: ['A[t,i] += A[t-1,i]']}\n", TW_OK);
    compare("- {repeat: 0 <= s < 3, do: [{repeat: 0 <= t <= s, do: ['y[i] += s * 8 + t']}]}\n",
            TW_OK);
}

static void failures_are_located_and_stop_the_run(void **state)
{
    (void)state;
    static const char *const cases[] = {
        "- {repeat: 3 > t >= 0, do: [{if: 6 // t > 1, do: [" ADD "]}]}\n",
        "- {repeat: 0 <= t < steps + 1, do: [{repeat: 'lengths[t]', do: [" ADD "]}]}\n",
        "- {repeat: 10 ** 12, do: ['y[i] += x[at[i]]', 'at[i] += 1']}\n",
    };
    for (int c = 0; c < TW_COUNT(cases); c++)
        compare(cases[c], TW_ERR_RUN);
}

typedef struct {
    trial *trial;
    int64_t subscript;
    int wrong;
} caller;

static void *call_often(void *context)
{
    caller *c = context;
    tw_plan *plan = c->trial->plan;
    double y[N] = {0};
    int64_t at[N] = {c->subscript};
    void *data[3] = {0};
    data[tw_plan_find(plan, "y")] = y;
    data[tw_plan_find(plan, "at")] = at;
    for (int run = 0; run < 50; run++)
        c->wrong += tw_plan_run_on(plan, data, NULL) != (c->subscript < N ? TW_OK : TW_ERR_RUN);
    return NULL;
}

static void a_failure_belongs_to_its_own_run(void **state)
{
    (void)state;
    trial t;
    open_trial(&t, "- y[i] += x[at[i]]\n");
    caller callers[] = {{&t, 0, 0}, {&t, N, 0}};
    pthread_t other;
    assert_int_equal(pthread_create(&other, NULL, call_often, &callers[1]), 0);
    call_often(&callers[0]);
    pthread_join(other, NULL);
    assert_int_equal(callers[0].wrong + callers[1].wrong, 0);
    close_trial(&t);
}

static void lists_grow_within_the_cap(void **state)
{
    (void)state;
    compare("- {repeat: 4, do: [" ADD ", 'emit big = y[i] where y[i] > 14']}\n", TW_OK);
    compare("- emit big = y[i] where y[i] > 14\n", TW_OK);
    trial t;
    test_require(prepare(&t, "- {repeat: 9999, do: [" ADD ", 'emit big = y[i] where y[i] > 14']}\n",
                         (tw_options){.memory = 8192}),
                 &t.err);
    assert_int_equal(tw_plan_run(t.plan, &t.err), TW_ERR_MEMORY);
    test_expect_text(t.err.message, "with `big` the run needs at least");
    close_trial(&t);
}

static size_t stored_bytes(const char *equations)
{
    trial t;
    compare(equations, TW_OK);
    open_trial(&t, equations);
    size_t bytes = t.plan->executable->stored_bytes;
    close_trial(&t);
    return bytes;
}

#define THROUGH(scratch) "'" scratch "[i] += x[i]', 'y[i] += " scratch "[i]'"

static void storages_share_memory_unless_their_lives_meet(void **state)
{
    (void)state;
    size_t one = stored_bytes("  [" THROUGH("u") "]\n");
    assert_int_equal(stored_bytes("  [" THROUGH("u") ", " THROUGH("v") "]\n"), one);
    assert_int_equal(stored_bytes("- {repeat: 3, do: [" THROUGH("u") ", " THROUGH("v") "]}\n"),
                     2 * one);
    assert_int_equal(
        stored_bytes("- u[i] += x[i]\n- {repeat: 3, do: ['y[i] += u[i]', " THROUGH("v") "]}\n"),
        2 * one);
}

static tw_status plan_in(size_t memory, trial *t)
{
    tw_status status =
        prepare(t, "  [" THROUGH("u") ", " THROUGH("v") "]\n", (tw_options){.memory = memory});
    close_trial(t);
    return status;
}

static void the_cap_counts_what_is_live_at_once(void **state)
{
    (void)state;
    if (test_gpu()) /* where copies of the arguments count too */
        skip();
    trial t;
    assert_int_equal(plan_in(127, &t), TW_ERR_MEMORY);
    test_expect_text(t.err.message, "the plan needs 128 bytes");
    assert_int_equal(plan_in(128, &t), TW_OK);
}

static void work_counts_the_passes(void **state)
{
    (void)state;
    static const struct {
        const char *equations;
        double runs, tolerance;
    } cases[] = {
        {"- {repeat: steps, do: [" ADD "]}\n", 3, 0},
        {"- {repeat: 10 ** 15, do: [" ADD "]}\n", 1e15, 0},
        {"- {repeat: 0 <= s < 9, do: [{repeat: s, do: [" ADD "]}]}\n", 36, 0},
        {"- {repeat: 0 <= t < 99, until: t == 6, do: [" ADD "]}\n", 7, 0},
        {"- {repeat: 0 <= t < 10 ** 9, do: [{if: t % 4, do: [" ADD "]}]}\n", 7.5e8, 0.1},
    };
    for (int c = 0; c < TW_COUNT(cases); c++) {
        trial t;
        open_trial(&t, cases[c].equations);
        assert_float_equal(tw_plan_workload(t.plan)->flops / N / cases[c].runs, 1,
                           cases[c].tolerance + 1e-6);
        close_trial(&t);
    }
}

static void explain_and_emit_show_the_structure(void **state)
{
    (void)state;
    trial t;
    open_trial(&t, "- {repeat: R > t >= 1, while: e < 1, do: [{if: t % 2, do: [" ADD "], else: "
                   "['y[i] += A[t,i] for 0 <= i < N']}]}\n");
    char *text, *source;
    test_require(tw_plan_explain(t.plan, &text, &t.err), &t.err);
    test_require(tw_plan_emit(t.plan, 1, &source, &t.err), &t.err);
    test_expect_text(text, "  repeat 5 > t >= 1\n    leave the loop unless (e < 1");
    test_expect_text(text, "    else\n      kernel 1 writes y\n    end\n  end\n");
    test_expect_text(text, "runs:      2 times");
    test_expect_text(source, "to A, moves by 13 * t elements");
    test_expect_text(source, "//       kernel 0 writes y");
    free(text);
    free(source);
    close_trial(&t);
}

static void equal_steps_share_a_kernel(void **state)
{
    (void)state;
    static const char equations[] =
        "  ['y[i] += 2 * x[i]', 'x[i] += 3 * y[i]', 'x[i] += 2 * y[i]']\n";
    trial t;
    compare(equations, TW_OK);
    open_trial(&t, equations);
    assert_int_equal(t.plan->executable->kernel_count, 2);
    assert_int_equal(t.plan->executable->kernels[1].leader, 0);
    close_trial(&t);
}

/* Each pass stores a temporary and reads its counter, so threads must not share either. */
static void run_passes(size_t memory, int crew)
{
    enum { PASSES = 4000, SIDE = 40 };
    static const char spec[] = "tensors: {x: 'f64[40]', y: 'f64[4000, 40]'}\nequations:\n"
                               "- repeat: 0 <= t < 4000\n"
                               "  do: ['r[i] = sum[j](max(x[i] + t, x[j]))',\n"
                               "       'y[t,i] = r[i] + r[39 - i]']\n";
    static double x[SIDE], y[PASSES][SIDE];
    test_problem p;
    tw_error err;
    test_problem_open(&p, spec);
    ((tw_statement *)p.program->body.statements)->is_independent = true;
    test_require(test_problem_plan(&p, &(tw_settings){.threads = 2, .memory = memory}, &err), &err);
    assert_int_equal(p.executable->crew, crew);
    test_require(tw_executable_load(p.executable, &err), &err);
    memset(y, 0xff, sizeof y);
    tw_threads_wake(2);
    test_require(tw_executable_call(p.executable, &(tw_call){.data = (void *[]){x, y}}, &err),
                 &err);
    for (int t = 0; t < PASSES; t++)
        for (int i = 0; i < SIDE; i++)
            assert_true(y[t][i] == 2 * SIDE * t);
    test_problem_close(&p);
}

/* An outer pass stores a temporary that the inner ones read, whichever thread takes them. */
static void run_inner_passes(void)
{
    enum { OUTER = 3, PASSES = 1500, SIDE = 40 };
    static const char spec[] = "tensors: {x: 'f64[40]', y: 'f64[3, 1500, 40]'}\nequations:\n"
                               "- repeat: 0 <= s < 3\n"
                               "  do:\n"
                               "  - 'r[i] = sum[j](max(x[i] + s, x[j]))'\n"
                               "  - repeat: s <= t < 1500\n"
                               "    do: ['y[s,t,i] += sum[j](max(r[i], r[j]) + t)']\n";
    static double x[SIDE], y[OUTER][PASSES][SIDE];
    test_problem p;
    tw_error err;
    test_problem_open(&p, spec);
    tw_statement *outer = (tw_statement *)p.program->body.statements;
    outer->is_independent = ((tw_statement *)&outer->body.statements[1])->is_dealt = true;
    test_require(test_problem_plan(&p, &(tw_settings){.threads = 2}, &err), &err);
    assert_int_equal(p.executable->crew, 2);
    test_require(tw_executable_load(p.executable, &err), &err);
    tw_threads_wake(2);
    test_require(tw_executable_call(p.executable, &(tw_call){.data = (void *[]){x, y}}, &err),
                 &err);
    for (int s = 0; s < OUTER; s++)
        for (int t = 0; t < PASSES; t++)
            for (int i = 0; i < SIDE; i++)
                assert_true(y[s][t][i] == (t < s ? 0 : SIDE * (SIDE * s + t)));
    test_problem_close(&p);
}

static void threads_take_independent_passes_if_memory_allows(void **state)
{
    (void)state;
    if (test_gpu())
        skip();
    run_passes(0, 2);
    run_passes(16384, 1);
    run_inner_passes();
}

/* Beyond what copying the arguments takes. */
static void only_data_makes_the_host_wait(void **state)
{
    (void)state;
    if (!test_gpu() || !emu_find())
        skip();
    static const char *const cases[] = {
        "- " ADD "\n", "- {repeat: 0 <= t < 2 * steps, do: [{if: t % 2, do: [" ADD "]}]}\n",
        "- {repeat: 2 * steps, while: e < 1, do: [" ADD "]}\n"};
    int64_t waits[3], launches[3];
    for (int c = 0; c < TW_COUNT(cases); c++) {
        trial t;
        open_trial(&t, cases[c]);
        test_require(tw_plan_run(t.plan, &t.err), &t.err);
        emu_tally before = *emu_find()->totals;
        test_require(tw_plan_run(t.plan, &t.err), &t.err);
        waits[c] = emu_find()->totals->waits - before.waits;
        launches[c] = emu_find()->totals->launches - before.launches;
        close_trial(&t);
    }
    assert_int_equal(waits[1], waits[0]);
    assert_int_equal(launches[1], 3);
    assert_true(waits[2] >= waits[0] + 6);
    assert_int_equal(launches[2], 6);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(loops_and_branches_agree_with_the_evaluator),
        cmocka_unit_test(kernels_follow_the_counters),
        cmocka_unit_test(failures_are_located_and_stop_the_run),
        cmocka_unit_test(a_failure_belongs_to_its_own_run),
        cmocka_unit_test(lists_grow_within_the_cap),
        cmocka_unit_test(storages_share_memory_unless_their_lives_meet),
        cmocka_unit_test(the_cap_counts_what_is_live_at_once),
        cmocka_unit_test(work_counts_the_passes),
        cmocka_unit_test(explain_and_emit_show_the_structure),
        cmocka_unit_test(equal_steps_share_a_kernel),
        cmocka_unit_test(threads_take_independent_passes_if_memory_allows),
        cmocka_unit_test(only_data_makes_the_host_wait),
    };
    return cmocka_run_group_tests(tests, TEST_SETUP, NULL);
}
