/* The tuner and its worker: good kernels pass, and faults planted by a stand-in compiler do not.
 * Searches end after a number of candidates, so nothing depends on the machine's speed. */
#include <math.h>
#include <stdlib.h>

#include "base/numbers.h"
#include "runtime/tune.h"
#include "tests/support/sandbox.h"
#include "tests/support/step.h"

typedef struct {
    const char *tensors, *equation;
} example;

/* In each of these the output is 4096 f64 elements, or one, and BLAS does not apply. */
static const example product = {"C: f64[64,64] | A: f64[64,9] | B: f64[9,64]",
                                "C[i,j] = A[i,k] * B[k,j] + 1"};
static const example update = {"y: f64[4096] | x: f64[4096]", "y[i] += x[i]"};
static const example undefined = {"y: f64[4096] | x: f64[4096]", "y[i] = log(-x[i])"};
static const example long_sum = {"s: f64 | x: f64[3000] | y: f64[3000]",
                                 "s = sum[i,j](abs(x[i] - y[j]))"};

typedef struct {
    int limit; /* on the candidates */
    tw_tuning_state state;
    tw_status status;
    tw_error err;
    double seconds;
} outcome;

static bool watch(void *context, const tw_tuning_state *state)
{
    outcome *out = context;
    assert_int_equal(state->tried, out->state.tried + 1);
    out->state = *state;
    return state->tried < out->limit;
}

static outcome tune(example e, int threads, int limit, double budget)
{
    test_step step;
    test_step_open(&step, e.tensors, e.equation);
    tw_target target;
    assert_int_equal(tw_target_find("native", &target, NULL), TW_OK);
    tw_problem problem = {
        .group = step.group, .target = &target, .threads = threads, .memory = SIZE_MAX};
    tw_schedule start = tw_schedule_default(step.group), best;
    outcome out = {.limit = limit};
    out.status =
        tw_tune_group(&problem, NULL, &start, budget, watch, &out, &best, &out.seconds, &out.err);
    if (out.status == TW_OK) {
        assert_int_equal(tw_schedule_check(&best, step.group, &target, NULL), TW_OK);
        assert_true(out.seconds > 0 && isfinite(out.seconds) && out.seconds == out.state.best);
    }
    test_problem_close(&step.problem);
    return out;
}

/* Gives the sources for which the shell `condition` holds a `body` in place of their last function.
 * There RUN calls the original, and `out` is the output. The condition may use `is_marked`, which
 * holds for the source of the compiler's call number `call`, whenever that source comes. */
static void plant_where(const test_sandbox *sandbox, int call, const char *condition,
                        const char *body)
{
    tw_text script = {0};
    tw_text_format(
        &script,
        "marked=${0%%/*}/marked; is_marked() { cmp -s \"$source\" \"$marked\"; }\n"
        "[ $call != %d ] || cp \"$source\" \"$marked\"\n"
        "if %s; then\n"
        "name=$(sed -n 's/^void \\(.*\\)(void .const .buffers.*/\\1/p' \"$source\" | tail -n 1)\n"
        "set -- \"-D$name=original\" \"$@\"\n"
        "cat >> \"$source\" <<END\n"
        "#undef $name\n"
        "#define RUN original(b, s, scratch, first, last, fresh)\n"
        "void $name(void **b, void *s, char *scratch, long first, long last, long fresh)\n"
        "{ double *out = b[0]; %s }\n"
        "END\n"
        "fi",
        call, condition, body);
    test_wrap_compiler(sandbox, tw_text_string(&script));
    tw_text_release(&script);
}

static void plant(const test_sandbox *sandbox, int call, const char *body)
{
    plant_where(sandbox, call, "is_marked", body);
}

static void good_kernels_pass(void **state)
{
    (void)state;
    const example examples[] = {
        update,
        undefined,
        long_sum,
        {"C: f32[33,17] | A: f32[33,5000] | B: f32[5000,17] | s: f32",
         "C[i,j] -= s * A[i,k] * B[k,j]"},
        {"C: c64[5,19,7] | A: c64[19,5,30] | B: c64[7,30]", "C[b,i,j] = conj(A[i,b,k]) * B[j,k]"},
        {"s: f32 | x: f32[1000000]", "s = x[i] * x[i]"},
        {"y: i32[70,9] | x: u8[9,70]", "y[i,j] = 3 * x[8-j,i] + i"},
        {"y: f32[50] | x: f32[50,300]", "y[i] = max[j](sin(40 * x[i,j]) / (x[i,j] + 0.1))"},
        {"y: f32[50] | x: f32[50,300]", "y[i] = prod[j](2 * x[i,j])"},
        {"y: f32[300] | x: f32[300,5000] | n: i32[300]",
         "y[i] = sum[0 <= p < 30 * n[i]](x[i, p % 5000])"},
        {"y: f64[40,40] | u: f64[40,40]",
         "f[i,j] = u[i+1,j] - u[i,j] | y[i,j] = f[i,j] - f[i-1,j] for interior"},
    };
    for (int i = 0; i < TW_COUNT(examples); i++) {
        outcome out = tune(examples[i], 2, 3, 100);
        if (out.status != TW_OK || out.state.failed)
            fail_msg("%s: %s", examples[i].equation, out.status ? out.err.message : "one failed");
    }
}

#define HALF                                                                                       \
    "static double old[2048]; __builtin_memcpy(old, out + 2048, sizeof old); RUN;"                 \
    "__builtin_memcpy(out + 2048, old, sizeof old);"

/* The first candidate is the only one, so its failure is the tuner's. */
static void each_fault_is_named(void **state)
{
    const struct {
        example problem;
        const char *body, *message; /* NULL for no failure */
    } cases[] = {
        {product, "RUN;", NULL},
        {product, HALF, "sampled elements wrong"},
        {update, HALF, "sampled elements wrong"},
        {undefined, HALF, "sampled elements wrong"},
        {update, "RUN; RUN;", "sampled elements wrong"},
        {product, "RUN; out[4095] += 1e-11;", "sampled elements wrong"},
        {long_sum, "", "1 of 1 sampled elements wrong"},
        {product, "RUN; out[4096 + 16] = 0;", "while running a kernel"},
        {product, "RUN; *(double *)b[1] = 0;", "while running a kernel"},
        {product, "no such luck", "the C compiler"},
    };
    for (int i = 0; i < TW_COUNT(cases); i++) {
        plant(*state, i + 1, cases[i].body);
        outcome out = tune(cases[i].problem, 1, 1, 100);
        assert_int_equal(out.state.failed, cases[i].message != NULL);
        assert_int_equal(out.status == TW_OK, cases[i].message == NULL);
        if (cases[i].message)
            test_expect_text(out.err.message, cases[i].message);
    }
}

static void expect_skipped(const test_sandbox *sandbox, example e, int call, const char *body)
{
    enum { CANDIDATES = 5 };
    plant(sandbox, call, body);
    outcome out = tune(e, 1, CANDIDATES, 100);
    assert_int_equal(out.status, TW_OK);
    assert_int_equal(out.state.tried, CANDIDATES);
    assert_in_range(out.state.failed, 1, 2); /* two schedules may give one source */
    assert_int_equal(isfinite(out.state.first) != 0, call > 1);
}

static void a_crash_is_skipped(void **state)
{
    expect_skipped(*state, product, 2, "__builtin_trap();");
}

static void a_crash_on_loading_is_skipped(void **state)
{
    expect_skipped(*state, product, 2,
                   "} __attribute__((constructor)) void f(void) { __builtin_trap();");
}

static void a_hang_is_skipped(void **state)
{
    expect_skipped(*state, product, 2, "for (;;) __asm__ volatile(\"\");");
}

static void a_bad_start_is_skipped(void **state)
{
    expect_skipped(*state, product, 1, HALF);
}

static void a_long_sum_is_compared_with_the_first(void **state)
{
    expect_skipped(*state, long_sum, 2, "RUN; *out *= 1 + 1e-9;");
}

/* The worker dies after the first kernel, and all the others are wrong alike. */
static void the_reference_outlives_its_worker(void **state)
{
    plant_where(*state, 1, "[ $call != 2 ] || kill -9 $PPID; ! is_marked", "*out = 1;");
    outcome out = tune(long_sum, 1, 4, 100);
    assert_int_equal(out.status, TW_OK);
    assert_in_range(out.state.failed, 2, 3);
}

static void the_budget_cuts_a_candidate_short(void **state)
{
    test_wrap_compiler(*state, "[ $call = 1 ] || exec sleep 1000");
    outcome out = tune(product, 1, 100, 1);
    assert_int_equal(out.status, TW_OK);
    assert_int_equal(out.state.tried, 1);
    assert_int_equal(out.state.failed, 0);
}

static void the_start_is_measured_whatever_the_budget(void **state)
{
    (void)state;
    outcome out = tune(product, 1, 100, 1e-9);
    assert_int_equal(out.status, TW_OK);
    assert_int_equal(out.state.tried, 1);
}

static void a_missing_compiler_ends_the_search(void **state)
{
    (void)state;
    setenv("TILEWRIGHT_CC", "/nowhere/cc", 1);
    outcome out = tune(product, 1, 100, 100);
    assert_int_equal(out.status, TW_ERR_COMPILER);
    assert_true(out.state.tried < 100);
    test_expect_text(out.err.message, "cannot find the C compiler '/nowhere/cc'");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST_IN_SANDBOX(good_kernels_pass),
        TEST_IN_SANDBOX(each_fault_is_named),
        TEST_IN_SANDBOX(a_crash_is_skipped),
        TEST_IN_SANDBOX(a_crash_on_loading_is_skipped),
        TEST_IN_SANDBOX(a_hang_is_skipped),
        TEST_IN_SANDBOX(a_bad_start_is_skipped),
        TEST_IN_SANDBOX(a_long_sum_is_compared_with_the_first),
        TEST_IN_SANDBOX(the_reference_outlives_its_worker),
        TEST_IN_SANDBOX(the_budget_cuts_a_candidate_short),
        TEST_IN_SANDBOX(the_start_is_measured_whatever_the_budget),
        TEST_IN_SANDBOX(a_missing_compiler_ends_the_search),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
