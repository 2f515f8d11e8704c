/* The only place that starts threads. */
#ifndef TW_RUNTIME_THREADS_H
#define TW_RUNTIME_THREADS_H

/* What OMP_NUM_THREADS and the process's affinity allow. */
int tw_threads_default(void);

/* Calls `work` once on each of up to `threads` threads, and waits. Fewer run (`count` tells) on
 * fewer cores, in
 * the child of a fork and inside the caller's own parallel region. */
void tw_threads_run(int threads, void (*work)(void *context, int thread, int count), void *context);

#endif
