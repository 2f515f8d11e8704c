/* Threads, from OpenMP. */
#include "runtime/threads.h"

#include <omp.h>
#include <pthread.h>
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
static int cores(void)
{
    static _Thread_local int count;
    if (!count)
        count = omp_get_num_procs();
    return count;
}

void tw_threads_run(int threads, void (*work)(void *context, int thread, int count), void *context)
{
    if (threads <= 1 || forked || omp_in_parallel()) {
        work(context, 0, 1);
        return;
    }
#pragma omp parallel num_threads((int)tw_min(threads, cores()))
    work(context, omp_get_thread_num(), omp_get_num_threads());
}
