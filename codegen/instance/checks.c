/* Faults as numbers, and as messages. */
#include "codegen/instance/checks.h"

#include <assert.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum { SUBSCRIPT_BITS = 40, LAST_CHECK = (1 << 22) - 1 };

int64_t tw_check_base(int check)
{
    assert(check < LAST_CHECK);
    return ((int64_t)(LAST_CHECK - check) << SUBSCRIPT_BITS) + TW_FARTHEST;
}

tw_status tw_checks_report(const tw_checks *checks, int64_t fault, tw_error *err)
{
    int which = LAST_CHECK - (int)(fault >> SUBSCRIPT_BITS);
    assert(0 <= which && which < checks->count);
    const tw_check *check = &checks->items[which];
    if (check->reason)
        return tw_error_at(err, TW_ERR_RUN, check->where, "%s", check->reason);
    int64_t subscript = fault - tw_check_base(which);
    char range[80] = "its range";
    if (check->has_range)
        snprintf(range, sizeof range, "%" PRId64 " <= subscript < %" PRId64, check->low,
                 check->high);
    return tw_error_at(err, TW_ERR_RUN, check->where,
                       "out of range: `%s` is %s at %" PRId64 "%s on axis %d, outside %s",
                       check->name, check->verb, subscript,
                       llabs(subscript) == TW_FARTHEST ? " or beyond" : "", check->axis, range);
}
