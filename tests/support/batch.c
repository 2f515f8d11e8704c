/* Seeded cases in worker processes. */
#include "tests/support/batch.h"

#include <inttypes.h>
#include <math.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/numbers.h"
#include "base/process.h"
#include "runtime/threads.h"
#include "tests/support/draw.h"
#include "tests/support/problem.h"

enum { MOST_WORKERS = 16, MOST_DESCRIBED = 3, SECONDS_ALLOWED = 120 };

typedef struct {
    const test_batch *batch;
    uint64_t seed;
} one_case;

typedef struct {
    atomic_int started;
    int failed;
} tally;

typedef struct {
    pid_t pid;
    uint64_t seed; /* of its latest case */
    FILE *log;     /* likewise */
} worker;

/* In memory that the workers share. */
typedef struct {
    const test_batch *batch;
    const char *family; /* NULL for all */
    _Atomic uint64_t next;
    uint64_t end;
    double deadline;
    int failed;
    tally tallies[TEST_FAMILY_COUNT];
    worker workers[MOST_WORKERS];
} ledger;

static void demand(bool succeeded, const char *what)
{
    if (!succeeded) {
        perror(what);
        exit(EXIT_FAILURE);
    }
}

static int family_of(const test_batch *batch, uint64_t seed)
{
    return batch->family_of ? batch->family_of(seed) : 0;
}

static void drawn_case(void **state)
{
    const one_case *c = *state;
    /* cmocka's handlers cannot unwind a worker thread. */
    (void)signal(SIGSEGV, SIG_DFL);
    (void)signal(SIGBUS, SIG_DFL);
    (void)signal(SIGILL, SIG_DFL);
    (void)signal(SIGFPE, SIG_DFL);
    c->batch->run(c->seed, family_of(c->batch, c->seed));
}

static int run_here(const test_batch *batch, uint64_t seed)
{
    one_case c = {batch, seed};
    const struct CMUnitTest alone[] = {cmocka_unit_test_prestate(drawn_case, &c)};
    return cmocka_run_group_tests(alone, NULL, NULL);
}

static bool claim(ledger *l, uint64_t *seed)
{
    uint64_t next;
    while (tw_clock_seconds() < l->deadline && (next = l->next++) < l->end) {
        int family = family_of(l->batch, next);
        if (!l->family || !l->batch->family_of ||
            strcmp(l->family, test_family_name(family)) == 0) {
            l->tallies[family].started++;
            *seed = next;
            return true;
        }
    }
    return false;
}

static int work(ledger *l, worker *w)
{
    int log = fileno(w->log), failed;
    demand(dup2(log, STDOUT_FILENO) >= 0 && dup2(log, STDERR_FILENO) >= 0, "dup2");
    do {
        demand(ftruncate(log, 0) == 0 && lseek(log, 0, SEEK_SET) == 0, "ftruncate");
        alarm(SECONDS_ALLOWED);
        failed = run_here(l->batch, w->seed);
    } while (!failed && l->batch->reuses_workers && claim(l, &w->seed));
    return failed;
}

/* False if no case is left. */
static bool start(ledger *l, worker *w)
{
    w->pid = 0;
    if (!claim(l, &w->seed))
        return false;
    w->log = tmpfile();
    demand(w->log != NULL, "tmpfile");
    pid_t pid = fork();
    demand(pid >= 0, "fork");
    if (pid == 0)
        exit(work(l, w));
    w->pid = pid;
    return true;
}

static void report(ledger *l, const worker *w, int status)
{
    char line[1024];
    tw_process_describe(status, line);
    printf("seed %" PRIu64 " failed: its process %s\n", w->seed, line);
    l->tallies[family_of(l->batch, w->seed)].failed++;
    bool in_full = l->failed++ < MOST_DESCRIBED && fseek(w->log, 0, SEEK_SET) == 0;
    while (in_full && fgets(line, sizeof line, w->log))
        printf("    %s", line);
}

static void run_all(ledger *l)
{
    int busy = 0, most = (int)tw_min(tw_threads_default(), MOST_WORKERS);
    while (busy < most && start(l, &l->workers[busy]))
        busy++;
    while (busy > 0) {
        int status;
        pid_t pid = wait(&status);
        demand(pid > 0, "wait");
        worker *ended = l->workers;
        while (ended->pid != pid)
            ended++;
        if (status != 0)
            report(l, ended, status);
        (void)fclose(ended->log);
        busy -= !start(l, ended);
    }
}

static void one_family(void **state)
{
    tally *t = *state;
    if (t->failed)
        fail_msg("%d of %d cases failed", t->failed, t->started);
}

static int conclude(ledger *l)
{
    struct CMUnitTest tests[TEST_FAMILY_COUNT];
    int count = 0, cases = 0;
    for (int k = 0; k < TEST_FAMILY_COUNT; k++) {
        cases += l->tallies[k].started;
        if (l->tallies[k].started)
            tests[count++] =
                (struct CMUnitTest){l->batch->family_of ? test_family_name(k) : "cases", one_family,
                                    .initial_state = &l->tallies[k]};
    }
    printf("%d cases, %d failed\n", cases, l->failed);
    return count ? _cmocka_run_group_tests("families", tests, (size_t)count, NULL, NULL)
                 : EXIT_FAILURE;
}

static uint64_t setting(const char *name, uint64_t otherwise)
{
    const char *value = getenv(name);
    return value ? strtoull(value, NULL, 10) : otherwise;
}

uint64_t test_case_count(uint64_t own)
{
    return (setting("TILEWRIGHT_TEST_CASES", own) * setting("TILEWRIGHT_TEST_PERCENT", 100) + 99) /
           100;
}

int test_batch_main(const test_batch *batch, int argc, char **argv)
{
    (void)setvbuf(stdout, NULL, _IOLBF, 0);
    int failed = 0;
    for (int k = 1; k < argc; k++)
        failed |= run_here(batch, strtoull(argv[k], NULL, 10));
    if (argc > 1)
        return failed;
    const char *seconds = getenv("TILEWRIGHT_TEST_SECONDS");
    bool is_sample = batch->sample && setting("TILEWRIGHT_TEST_PERCENT", 100) < 100;
    uint64_t seed = setting("TILEWRIGHT_TEST_SEED", is_sample ? batch->sample : 1);
    if (getenv("TILEWRIGHT_TEST_SEED") && !getenv("TILEWRIGHT_TEST_CASES"))
        return run_here(batch, seed);

    ledger *l = mmap(NULL, sizeof *l, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    demand(l != MAP_FAILED, "mmap");
    l->batch = batch;
    l->family = getenv("TILEWRIGHT_TEST_FAMILY");
    l->next = seed;
    l->end = seed + test_case_count(batch->cases);
    l->deadline = seconds ? tw_clock_seconds() + strtod(seconds, NULL) : INFINITY;
    run_all(l);
    return conclude(l);
}
