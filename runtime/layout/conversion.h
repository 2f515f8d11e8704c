/* Runs a long loop over the caller's arrays on copies of them in the library's layout. */
#ifndef TW_RUNTIME_LAYOUT_CONVERSION_H
#define TW_RUNTIME_LAYOUT_CONVERSION_H

#include "runtime/plan.h"

/* Sets `plan->conversion` if some number of passes would repay one, and `plan->executable` too if
 * the settings' scalars do and its memory allows. Runs under the guard of the plan's arena. */
tw_status tw_conversion_plan(tw_plan *plan, const tw_args *args, const tw_settings *settings,
                             tw_error *err);
void tw_conversion_destroy(tw_conversion *conversion);

/* Whether `plan->executable` works on the copies. These three accept NULL. */
bool tw_conversion_leads(const tw_conversion *conversion);

/* The size of the copies if it does, and otherwise 0. */
size_t tw_conversion_bytes(const tw_conversion *conversion);

/* Compiles the permutations if it does. */
tw_status tw_conversion_load(tw_conversion *conversion, tw_error *err);

/* Converts or not, as the scalars of this call suggest. The other way is compiled when first taken.
 */
tw_status tw_conversion_call(tw_conversion *conversion, const tw_call *call, tw_error *err);

void tw_conversion_explain(const tw_conversion *conversion, tw_text *text);

#endif
