/* The only place that starts threads. */
#ifndef TW_RUNTIME_THREADS_H
#define TW_RUNTIME_THREADS_H

#include <sched.h>
#include <stdbool.h>

/* What OMP_NUM_THREADS and the process's affinity allow. */
int tw_threads_default(void);

/* Calls `work` once on each of up to `threads` threads, and waits. `count` tells how many run: no
 * more than the cores that other calls have left free, and one in the child of a fork or inside
 * the caller's own parallel region. */
void tw_threads_run(int threads, void (*work)(void *context, int thread, int count), void *context);

/* Whether work of about `seconds` should use threads. Waking them costs more than a short call
 * gains, so short calls do only once enough of them have come in quick succession. */
bool tw_threads_are_worthwhile(double seconds);

/* For timing: returns once the threads are awake on cores of their own, or gives up soon. */
void tw_threads_wake(int threads);

/* Adds the cores that OpenMP binds threads to, if it does. The caller then has only one of them. */
void tw_threads_add_places(cpu_set_t *cores);

#endif
