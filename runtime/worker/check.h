/* Checks sampled elements of what a candidate wrote. */
#ifndef TW_RUNTIME_WORKER_CHECK_H
#define TW_RUNTIME_WORKER_CHECK_H

#include "runtime/kernel.h"

typedef struct tw_checker tw_checker;

/* Whether the sums are too long to interpret. The first kernel that is checked then sets the
 * expected values, and must be run whole. */
bool tw_check_needs_reference(const tw_group *group);

/* Whether the buffers should hold only positive numbers. */
bool tw_check_needs_positive(const tw_group *group);

/* Borrows the group and the buffers. NULL if out of memory. */
tw_checker *tw_checker_create(const tw_group *group, void *const *buffers);
void tw_checker_destroy(tw_checker *checker);

/* Whether a run of only some tasks can be checked yet. */
bool tw_checker_takes_samples(const tw_checker *checker);

/* Before a run of `share` (1 for all): picks elements that it completes, and returns how many. They
 * are poisoned, or given known values if the formula reads them. */
int tw_checker_arm(tw_checker *checker, const tw_kernel *kernel, double share);

/* After that run. */
tw_status tw_checker_verify(tw_checker *checker, tw_error *err);

#endif
