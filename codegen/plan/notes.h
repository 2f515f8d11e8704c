/* The planner's choices in words, for `explain`. */
#ifndef TW_CODEGEN_PLAN_NOTES_H
#define TW_CODEGEN_PLAN_NOTES_H

#include "codegen/plan/steps.h"

/* Appends a line, which lives in the arena, to the plan's notes. */
void tw_steps_note(tw_arena *arena, tw_steps *steps, const char *line);

/* The name of the largest tensor that a node reads. */
const char *tw_notes_operand(const tw_steps *steps, const tw_instance *instance, int node);
const char *tw_notes_output(const tw_steps *steps, const tw_instance *instance);

#endif
