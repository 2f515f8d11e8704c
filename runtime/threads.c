/* Threads, from OpenMP. */
#include "runtime/threads.h"

#include <omp.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>

#include "base/numbers.h"

/* The pool's threads do not survive a fork, and libgomp would wait for them for ever. The host may
 * have started the pool itself, so the watch begins when the library is loaded. */
static bool forked;

static void note_fork(void)
{
    forked = true;
}

__attribute__((constructor)) static void watch_for_forks(void)
{
    pthread_atfork(NULL, NULL, note_fork);
}

int tw_threads_default(void)
{
    return (int)tw_min(omp_get_max_threads(), omp_get_num_procs());
}

/* Asking for the number of cores is a system call, and they seldom change. */
static int core_count(void)
{
    static _Thread_local int count;
    if (!count)
        count = omp_get_num_procs();
    return count;
}

/* Threads at work in all calls. Each of the host's threads would otherwise bring a full team. */
static atomic_int busy;

static int claim(int wanted)
{
    int before = atomic_load(&busy), granted;
    do
        granted = (int)tw_max(1, tw_min(wanted, core_count() - before));
    while (!atomic_compare_exchange_weak(&busy, &before, before + granted));
    return granted;
}

void tw_threads_run(int threads, void (*work)(void *context, int thread, int count), void *context)
{
    if (threads <= 1 || forked || omp_in_parallel()) {
        work(context, 0, 1);
        return;
    }
    int granted = claim(threads);
    if (granted == 1) {
        work(context, 0, 1);
    } else {
#pragma omp parallel num_threads(granted)
        work(context, omp_get_thread_num(), omp_get_num_threads());
    }
    atomic_fetch_sub(&busy, granted);
}

/* In seconds: what waking threads costs, and how long they stay awake. */
static const double WAKING = 3e-4, AWAKE = 2e-3;

/* The calling thread's current burst of calls. */
static _Thread_local double burst_work, burst_end;

bool tw_threads_are_worthwhile(double seconds)
{
    double now = tw_clock_seconds();
    burst_work = seconds + (now - burst_end < AWAKE ? burst_work : 0);
    burst_end = now + 2 * seconds;
    return burst_work >= WAKING;
}

static void do_nothing(void *context, int thread, int count)
{
    (void)context;
    (void)thread;
    (void)count;
}

void tw_threads_wake(int threads)
{
    enum { QUICK_IN_A_ROW = 20 };
    double began = tw_clock_seconds(), now = began;
    for (int quick = 0; quick < QUICK_IN_A_ROW && now - began < 10 * AWAKE;) {
        double before = now;
        tw_threads_run(threads, do_nothing, NULL);
        now = tw_clock_seconds();
        quick = now - before < WAKING / 10 ? quick + 1 : 0;
    }
    tw_threads_are_worthwhile(WAKING);
}

void tw_threads_add_places(cpu_set_t *cores)
{
    for (int place = 0; place < omp_get_num_places(); place++) {
        int members[CPU_SETSIZE], count = omp_get_place_num_procs(place);
        if (count > CPU_SETSIZE)
            continue;
        omp_get_place_proc_ids(place, members);
        for (int i = 0; i < count; i++)
            CPU_SET(members[i], cores);
    }
}
