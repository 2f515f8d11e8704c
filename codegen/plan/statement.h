/* From an assignment or an `emit` to its steps: its checks first, then what computes it. */
#ifndef TW_CODEGEN_PLAN_STATEMENT_H
#define TW_CODEGEN_PLAN_STATEMENT_H

#include "codegen/plan/steps.h"

/* `output` is the target's home, or a blank one like it. */
tw_status tw_assignment_add(tw_arena *arena, const tw_homes *homes, const tw_stage *stage,
                            const tw_home *output, tw_steps *steps, tw_error *err);

tw_status tw_emit_add(tw_arena *arena, const tw_homes *homes, const tw_statement *emit,
                      tw_steps *steps, tw_error *err);

#endif
