/* The only place that starts threads. */
#ifndef TW_RUNTIME_THREADS_H
#define TW_RUNTIME_THREADS_H

#include <sched.h>

/* What OMP_NUM_THREADS and the process's affinity allow. */
int tw_threads_default(void);

/* Calls `work` once on each of up to `threads` threads, and waits. `count` tells how many run: no
 * more than the cores that other calls have left free, and one in the child of a fork or inside
 * the caller's own parallel region. */
void tw_threads_run(int threads, void (*work)(void *context, int thread, int count), void *context);

/* Adds the cores that OpenMP binds threads to, if it does. The caller then has only one of them. */
void tw_threads_add_places(cpu_set_t *cores);

#endif
