/* Random specs, shapes, strides and schedules: compiled kernels against the plain evaluator.
 *
 *     TILEWRIGHT_TEST_CASES=N   runs N cases, from TILEWRIGHT_TEST_SEED or else from 1
 *     TILEWRIGHT_TEST_SEED=N    by itself, runs that one case in this process and describes it
 *     TILEWRIGHT_TEST_FAMILY=F  keeps only the cases of one family, such as `contractions`
 *
 * Each case of a batch has a process of its own, so a crash or a hang is reported like a wrong
 * answer. As many run at once as OMP_NUM_THREADS allows. */
#include <inttypes.h>
#include <math.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/numbers.h"
#include "runtime/threads.h"
#include "tests/support/draw.h"
#include "tests/support/problem.h"

enum { QUICK_CASES = 200, MOST_JOBS = 16, MOST_DESCRIBED = 3, SECONDS_ALLOWED = 120 };

static void fill(test_array *array, const test_drawn *drawn, uint64_t *random)
{
    bool whole = !drawn->fractions || tw_type_is_integer(array->type);
    double low = tw_types[array->type].kind == TW_KIND_UNSIGNED ? 0 : -drawn->limit;
    if (array->rank == 0)
        low = 1; /* A factor of zero would hide everything else. */
    for (int64_t number = test_array_count(array) - 1; number >= 0; number--) {
        double real = low + (drawn->limit - low) * tw_random_unit(random);
        double imag = low + (drawn->limit - low) * tw_random_unit(random);
        test_array_set(array, number, whole ? round(real) : real, whole ? round(imag) : imag);
    }
}

/* Equal seeds give equal data, wherever `places` puts it. */
static void supply(test_problem *problem, const test_drawn *drawn, uint64_t seed, uint64_t *places)
{
    bool alike = tw_random_below(places, 2);
    test_place place = (test_place)tw_random_below(places, TEST_PLACES);
    for (int id = 0; id < problem->count; id++) {
        const tw_tensor *tensor = problem->program->tensors[id];
        place = alike ? place : (test_place)tw_random_below(places, TEST_PLACES);
        test_array_map(&problem->arrays[id], place);
        bool unread = tensor->is_output && !tensor->is_required && drawn->only_assigns;
        if (!unread || tw_type_is_integer(tensor->type))
            fill(&problem->arrays[id], drawn, &seed);
    }
}

static bool is_near(double a, double b, double tolerance)
{
    return a == b || (isnan(a) && isnan(b)) || fabs(a - b) <= tolerance;
}

static void print_difference(const test_array *array, int64_t number, tw_value got, tw_value want)
{
    int64_t below = test_array_count(array);
    for (int axis = 0; axis < array->rank; axis++) {
        below /= array->extents[axis];
        printf("[%" PRId64 "]", number / below % array->extents[axis]);
    }
    if (tw_type_is_integer(got.type))
        printf(" is %" PRId64 ", not %" PRId64 "\n", got.integer, want.integer);
    else
        printf(" is %.17g%+.17gj, not %.17g%+.17gj\n", got.real, got.imag, want.real, want.imag);
}

static void compare(test_problem *actual, const test_problem *expected, double tolerance)
{
    for (int id = 0; id < actual->count; id++) {
        const tw_tensor *tensor = actual->program->tensors[id];
        test_array *array = &actual->arrays[id];
        double allowed = tensor->is_output ? tolerance : 0;
        int64_t wrong = 0, count = test_array_count(array);
        for (int64_t number = 0; number < count; number++) {
            tw_value got = test_array_get(array, number);
            tw_value want = test_array_get(&expected->arrays[id], number);
            if ((got.integer != want.integer || !is_near(got.real, want.real, allowed) ||
                 !is_near(got.imag, want.imag, allowed)) &&
                wrong++ < MOST_DESCRIBED) {
                printf("%s", tensor->name);
                print_difference(array, number, got, want);
            }
        }
        if (wrong)
            fail_msg("%" PRId64 " of %" PRId64 " elements of %s are wrong", wrong, count,
                     tensor->name);
        if (!test_array_gaps_survived(array))
            fail_msg("memory beside the elements of %s was written", tensor->name);
    }
}

static void describe_arrays(const test_problem *problem)
{
    for (int id = 0; id < problem->count; id++) {
        const test_array *array = &problem->arrays[id];
        printf("%s at %p, strides", problem->program->tensors[id]->name, (void *)array->data);
        for (int axis = 0; axis < array->rank; axis++)
            printf(" %" PRId64, array->strides[axis]);
        printf("\n");
    }
}

static void plan(test_problem *problem, uint64_t *random)
{
    const char *targets[TEST_MAX_TARGETS];
    int target_count = test_targets(targets);
    tw_settings settings = {.untuned = true};
    settings.target =
        targets[tw_random_below(random, 3) ? tw_random_below(random, target_count) : 0];
    settings.threads = 1 + (int)tw_random_below(random, 5);
    settings.seed = tw_random_below(random, 4) ? tw_random_next(random) : 0;
    settings.run_time = tw_random_below(random, 4) == 0;
    printf("target %s, %d threads, %s schedules, %s extents\n", settings.target, settings.threads,
           settings.seed ? "random" : "the model's", settings.run_time ? "run-time" : "constant");

    tw_text text = {0};
    tw_error err;
    if (test_problem_plan(problem, &settings, &err) != TW_OK ||
        tw_executable_explain(problem->executable, &text, &err) != TW_OK)
        fail_msg("%s", err.message);
    printf("%s", tw_text_string(&text));
    tw_text_release(&text);
}

static void one_case(void **state)
{
    uint64_t seed = *(uint64_t *)*state, random = ~seed;
    /* cmocka's handlers cannot unwind a worker thread. */
    (void)signal(SIGSEGV, SIG_DFL);
    (void)signal(SIGBUS, SIG_DFL);
    (void)signal(SIGILL, SIG_DFL);
    (void)signal(SIGFPE, SIG_DFL);
    test_drawn drawn = test_draw(seed);
    printf("TILEWRIGHT_TEST_SEED=%" PRIu64 "\n%stolerance %g\n", seed, tw_text_string(&drawn.spec),
           drawn.tolerance);
    test_problem expected, actual;
    test_problem_open(&expected, tw_text_string(&drawn.spec));
    test_problem_open(&actual, tw_text_string(&drawn.spec));
    for (int id = 0; id < actual.count; id++) {
        bool is_input = !actual.program->tensors[id]->is_output;
        test_array_draw_strides(&actual.arrays[id], is_input, &random);
        expected.arrays[id] = actual.arrays[id];
    }
    supply(&expected, &drawn, seed, &random);
    test_problem_evaluate(&expected);
    /* The second run reuses the executable at other addresses. */
    for (int run = 0; run < 2; run++) {
        supply(&actual, &drawn, seed, &random);
        describe_arrays(&actual);
        if (run == 0)
            plan(&actual, &random);
        test_problem_run(&actual);
        compare(&actual, &expected, drawn.tolerance);
    }
    test_problem_close(&actual);
    test_problem_close(&expected);
    tw_text_release(&drawn.spec);
}

typedef struct {
    char *program;
    uint64_t first, count; /* seeds, of all families */
    int family;
} batch;

typedef struct {
    pid_t pid; /* 0 while the job is idle */
    uint64_t seed;
    FILE *log;
} job;

static job start(const batch *b, uint64_t seed)
{
    job started = {.seed = seed, .log = tmpfile()};
    assert_non_null(started.log);
    char number[24];
    (void)snprintf(number, sizeof number, "%" PRIu64, seed);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, fileno(started.log), STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, fileno(started.log), STDERR_FILENO);
    char *arguments[] = {b->program, number, NULL};
    assert_int_equal(posix_spawnp(&started.pid, b->program, &actions, NULL, arguments, environ), 0);
    posix_spawn_file_actions_destroy(&actions);
    return started;
}

static void report(const job *failed, int status, bool in_full)
{
    printf("seed %" PRIu64 " failed with %s %d\n", failed->seed,
           WIFSIGNALED(status) ? "signal" : "status",
           WIFSIGNALED(status) ? WTERMSIG(status) : WEXITSTATUS(status));
    char line[1024];
    assert_int_equal(fseek(failed->log, 0, SEEK_SET), 0);
    while (in_full && fgets(line, sizeof line, failed->log))
        printf("    %s", line);
}

/* Waits for any job to end, and returns it idle. */
static job *finish(job *jobs, int *failures)
{
    int status;
    pid_t pid = wait(&status);
    assert_true(pid > 0);
    job *ended = jobs;
    while (ended->pid != pid)
        ended++;
    if (status != 0)
        report(ended, status, (*failures)++ < MOST_DESCRIBED);
    (void)fclose(ended->log);
    ended->pid = 0;
    return ended;
}

static void one_family(void **state)
{
    const batch *b = *state;
    job jobs[MOST_JOBS] = {0};
    int most = (int)tw_min(tw_threads_default(), MOST_JOBS), busy = 0, cases = 0, failures = 0;
    for (uint64_t seed = b->first; seed - b->first < b->count; seed++) {
        if (test_family_of(seed) == b->family) {
            job *idle = busy < most ? &jobs[busy++] : finish(jobs, &failures);
            *idle = start(b, seed);
            cases++;
        }
    }
    for (; busy > 0; busy--)
        finish(jobs, &failures);
    if (failures)
        fail_msg("%d of %d cases failed", failures, cases);
    if (cases == 0)
        skip();
}

int main(int argc, char **argv)
{
    (void)setvbuf(stdout, NULL, _IOLBF, 0);
    const char *first = argc > 1 ? argv[1] : getenv("TILEWRIGHT_TEST_SEED");
    const char *count = argc > 1 ? NULL : getenv("TILEWRIGHT_TEST_CASES");
    uint64_t seed = first ? strtoull(first, NULL, 10) : 1;
    if (first && !count) {
        alarm(argc > 1 ? SECONDS_ALLOWED : 0);
        const struct CMUnitTest alone[] = {cmocka_unit_test_prestate(one_case, &seed)};
        return cmocka_run_group_tests(alone, NULL, NULL);
    }
    batch batches[TEST_FAMILY_COUNT];
    struct CMUnitTest tests[TEST_FAMILY_COUNT];
    for (int k = 0; k < TEST_FAMILY_COUNT; k++) {
        batches[k] = (batch){argv[0], seed, count ? strtoull(count, NULL, 10) : QUICK_CASES, k};
        tests[k] =
            (struct CMUnitTest){test_family_name(k), one_family, .initial_state = &batches[k]};
    }
    cmocka_set_test_filter(getenv("TILEWRIGHT_TEST_FAMILY"));
    return cmocka_run_group_tests(tests, NULL, NULL);
}
