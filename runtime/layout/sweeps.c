/* Walks the bodies of the outermost loops. */
#include "runtime/layout/sweeps.h"

#include "base/numbers.h"
#include "codegen/plan/steering.h"

typedef struct {
    tw_sweeps found;
    bool *is_counter;                         /* by index id */
    enum { UNSEEN, STEADY, WANDERS } * marks; /* by expr id */
    bool sweeps;
} survey;

static bool wanders(survey *v, const tw_expr *expr);

static bool any_wanders(survey *v, const tw_expr *const *exprs, int count)
{
    bool any = false;
    for (int k = 0; k < count; k++)
        any |= wanders(v, exprs[k]);
    return any;
}

static void note_access(survey *v, const tw_tensor *tensor, const tw_expr *const *subscripts)
{
    if (!any_wanders(v, subscripts, tensor->rank) && tensor->rank && !tensor->table)
        v->sweeps = v->found.is_swept[tensor->id] = true;
}

/* Whether a value follows a counter or data. Notes the reads in it on the way. */
static bool wanders(survey *v, const tw_expr *expr)
{
    if (!expr || v->marks[expr->id] != UNSEEN)
        return expr && v->marks[expr->id] == WANDERS;
    bool found = any_wanders(v, expr->args, expr->count);
    if (expr->op == TW_OP_INDEX)
        found = v->is_counter[expr->index->id];
    if (expr->op == TW_OP_TEMPORARY)
        found |= wanders(v, expr->stage->value);
    if (expr->op == TW_OP_READ) {
        note_access(v, expr->tensor, expr->args);
        found |= expr->tensor->rank && !expr->tensor->table;
    }
    v->marks[expr->id] = found ? WANDERS : STEADY;
    return found;
}

static void survey_block(survey *v, tw_block block)
{
    for (const tw_statement *s = block.statements; s < block.statements + block.count; s++) {
        if (s->kind == TW_STATEMENT_REPEAT)
            v->is_counter[s->counter->id] = true;
        if (s->kind == TW_STATEMENT_ASSIGN) {
            note_access(v, s->stage->target, s->stage->subscripts);
            wanders(v, s->stage->value);
            wanders(v, s->stage->condition);
        }
        survey_block(v, s->body);
        survey_block(v, s->otherwise);
    }
}

tw_sweeps tw_sweeps_find(tw_arena *arena, const tw_program *program)
{
    survey v = {.found.is_swept = TW_NEW(arena, bool, program->tensor_count + 1),
                .is_counter = TW_NEW(arena, bool, program->index_count + 1)};
    v.marks = tw_arena_allocate(arena, (size_t)program->expr_count + 1, sizeof *v.marks);
    for (int k = 0; k < program->body.count; k++) {
        const tw_statement *loop = &program->body.statements[k];
        if (loop->kind != TW_STATEMENT_REPEAT || !tw_steering_accepts(loop->counter->low) ||
            !tw_steering_accepts(loop->counter->high))
            continue;
        v.sweeps = false;
        survey_block(&v, (tw_block){1, loop});
        if (v.sweeps)
            TW_PUSH(arena, v.found.counters, v.found.loop_count, loop->counter);
    }
    return v.found;
}

static tw_status read_scalar(void *context, const tw_tensor *scalar, tw_value *value)
{
    const void *const *scalars = context;
    if (!scalars || scalar->role != TW_ROLE_ARGUMENT || !scalars[scalar->id])
        return TW_ERR_ARGUMENT;
    *value = tw_value_load(scalar->type, scalars[scalar->id]);
    return TW_OK;
}

int64_t tw_sweeps_count(const tw_sweeps *sweeps, const void *const *scalars)
{
    tw_steering steering = {NULL, read_scalar, (void *)scalars, NULL};
    int64_t most = -1, passes;
    for (int k = 0; k < sweeps->loop_count; k++) {
        tw_value low, high;
        if (tw_steering_value(&steering, sweeps->counters[k]->low, &low) == TW_OK &&
            tw_steering_value(&steering, sweeps->counters[k]->high, &high) == TW_OK &&
            !__builtin_sub_overflow(high.integer, low.integer, &passes))
            most = tw_max(most, tw_max(passes, 0));
    }
    return most;
}
