/* The loops of a plan that run as one kernel, with their state in registers. */
#ifndef TW_RUNTIME_RECURRENCES_H
#define TW_RUNTIME_RECURRENCES_H

#include "runtime/compiled.h"

/* Gives each a `nest`, and marks its steps `is_recurrent`. The runs must have been counted. */
void tw_executable_find_recurrences(tw_executable *e, const tw_settings *settings);

tw_status tw_executable_load_recurrences(tw_executable *e, tw_error *err);
void tw_executable_destroy_recurrences(tw_executable *e);

/* The bytes that the kernel at step `s` moves in one pass, which exclude what it holds. */
void tw_recurrence_traffic(const tw_executable *e, int s, double *read, double *written);

/* Appends what the kernel of the loop at step `s` does. */
void tw_recurrence_explain(const tw_executable *e, int s, tw_text *text);

#endif
