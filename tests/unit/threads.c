/* Teams of threads, in the places where a naive team hangs or swamps the machine. */
#include <omp.h>
#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

#include "base/process.h"
#include "runtime/threads.h"
#include "tests/support/problem.h"

typedef struct {
    atomic_int count, calls, sum;
} roll;

static void sign(void *context, int thread, int count)
{
    roll *r = context;
    r->count = count;
    r->calls++;
    r->sum += thread;
}

/* How many threads came, or -1 if they were not numbered from 0, once each. */
static int team_size(int threads)
{
    roll r = {0};
    tw_threads_run(threads, sign, &r);
    return r.calls == r.count && 2 * r.sum == r.count * (r.count - 1) ? r.count : -1;
}

static void a_team_is_no_larger_than_the_machine(void **state)
{
    (void)state;
    assert_int_equal(team_size(1), 1);
    assert_int_equal(team_size(tw_threads_default()), tw_threads_default());
    assert_int_equal(team_size(100000), omp_get_num_procs());
}

static void the_child_of_a_fork_runs_alone(void **state)
{
    (void)state;
    team_size(2);
    pid_t child = fork();
    if (child == 0) {
        alarm(20);
        _exit(team_size(2) != 1);
    }
    assert_int_equal(tw_process_wait(child), 0);
}

static void a_parallel_region_gets_no_more_threads(void **state)
{
    (void)state;
    omp_set_max_active_levels(2);
    int sizes[2] = {0};
#pragma omp parallel num_threads(2)
    sizes[omp_get_thread_num()] = team_size(2);
    assert_int_equal(sizes[0], 1);
    assert_int_equal(sizes[1], 1);
}

static void *call_from_elsewhere(void *size)
{
    *(int *)size = team_size(omp_get_num_procs());
    return NULL;
}

static void hold_the_cores(void *size, int thread, int count)
{
    (void)count;
    pthread_t other;
    if (thread == 0 && pthread_create(&other, NULL, call_from_elsewhere, size) == 0)
        pthread_join(other, NULL);
}

static void a_second_caller_gets_what_is_left(void **state)
{
    (void)state;
    int size = 0;
    tw_threads_run(omp_get_num_procs(), hold_the_cores, &size);
    assert_int_equal(size, 1);
    assert_int_equal(team_size(omp_get_num_procs()), omp_get_num_procs());
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_team_is_no_larger_than_the_machine),
        cmocka_unit_test(the_child_of_a_fork_runs_alone),
        cmocka_unit_test(a_parallel_region_gets_no_more_threads),
        cmocka_unit_test(a_second_caller_gets_what_is_left),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
