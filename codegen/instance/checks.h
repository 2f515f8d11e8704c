/* Run-time checks. A kernel that computes never fails, and never leaves its buffers. Instead, a
 * statement that may fail is preceded by a kernel that reduces its faults to one number. */
#ifndef TW_CODEGEN_INSTANCE_CHECKS_H
#define TW_CODEGEN_INSTANCE_CHECKS_H

#include "expr/program.h"

typedef struct {
    tw_location where;
    const char *reason; /* the whole message; or NULL for a subscript out of range, and then: */
    const char *name, *verb;
    int axis;
    bool has_range; /* one that is known before the run */
    int64_t low, high;
} tw_check;

/* A plan's checks. If there are any, `storage` holds the fault: an i64 that is 0 until one fails.
 */
typedef struct {
    int count;
    tw_check *items;
    int storage;
} tw_checks;

/* A fault is the check's base plus the subscript, which is clamped to TW_FARTHEST either way. The
 * greatest fault is that of the earliest check. */
#define TW_FARTHEST (((int64_t)1 << 39) - 1)
int64_t tw_check_base(int check);

/* Gives the located TW_ERR_RUN that a fault other than 0 stands for. */
tw_status tw_checks_report(const tw_checks *checks, int64_t fault, tw_error *err);

#endif
