/* A temporary is evaluated where it is read, and only there. A tensor may become one if every read
 * follows an assignment of all of it, whose inputs have not changed since and which cannot fail. */
#include "codegen/fusion/temps.h"

#include "codegen/fusion/finish.h"
#include "codegen/fusion/proofs.h"

/* The assignments that make up the tensor's value, the latest first. NULL if a formula cannot. */
typedef struct version {
    const tw_statement *statement;
    const struct version *earlier;
} version;

typedef struct {
    tw_arena *arena;
    tw_survey *survey;
    const tw_tensor *tensor;
    bool is_possible, is_assigned;
} tracer;

static bool assigns_all(const tw_stage *stage)
{
    const tw_tensor *target = stage->target;
    if (stage->condition || stage->index_count != target->rank || !tw_prove_safe(stage->value))
        return false;
    for (int k = 0; k < target->rank; k++) {
        const tw_expr *subscript = stage->subscripts[k];
        if (subscript->op != TW_OP_INDEX)
            return false;
        const tw_expr *low = subscript->index->low, *high = subscript->index->high;
        bool is_whole = low->op == TW_OP_CONSTANT && low->constant.integer == 0 &&
                        high->op == TW_OP_CONSTANT && high->constant.integer == target->extents[k];
        int uses = 0;
        for (int axis = 0; axis < target->rank; axis++)
            uses += stage->subscripts[axis]->op == TW_OP_INDEX &&
                    stage->subscripts[axis]->index == stage->indices[k];
        if (!is_whole || uses != 1)
            return false;
    }
    return true;
}

static bool check_read(void *context, const tw_expr *expr)
{
    tracer *t = context;
    if (expr->op == TW_OP_READ && expr->tensor == t->tensor)
        t->is_possible &= !expr->boundaries && tw_prove_safe(expr);
    return t->is_possible;
}

/* What is left of a version once `statement`, and all inside it, may have run. */
static const version *outlive(tracer *t, const version *v, const tw_statement *statement)
{
    const tw_stage *stage = statement->stage;
    for (const version *part = v; stage && stage->target && part; part = part->earlier)
        if (stage->target == t->tensor || tw_survey_depends(t->survey, part->statement, stage))
            return NULL;
    for (int s = 0; v && s < statement->body.count; s++)
        v = outlive(t, v, &statement->body.statements[s]);
    for (int s = 0; v && s < statement->otherwise.count; s++)
        v = outlive(t, v, &statement->otherwise.statements[s]);
    return v;
}

static void trace(tracer *t, const version *v, tw_block block)
{
    const tw_stage writer = {.target = t->tensor};
    for (int s = 0; s < block.count && t->is_possible; s++) {
        const tw_statement *statement = &block.statements[s];
        const tw_stage *stage = statement->stage;
        bool assigns = stage && stage->target == t->tensor;
        bool reads = tw_survey_depends(t->survey, statement, &writer) ||
                     (assigns && stage->assignment != TW_ASSIGN);
        t->is_possible = (!reads || (v && stage)) && (!assigns || assigns_all(stage));
        t->is_assigned |= assigns;
        tw_visit_statement(statement, check_read, t);
        if (assigns)
            v = tw_arena_copy(t->arena, &(version){statement, reads ? v : NULL}, 1, sizeof *v);
        else
            v = outlive(t, v, statement);
        trace(t, v, statement->body);
        trace(t, v, statement->otherwise);
    }
}

void tw_temps_dissolve(tw_arena *arena, tw_survey *survey, double least_bytes, tw_fusion *fusion)
{
    for (int id = 0; id < fusion->program->tensor_count; id++) {
        const tw_tensor *tensor = fusion->program->tensors[id];
        double bytes = tw_types[tensor->type].size;
        for (int k = 0; k < tensor->rank; k++)
            bytes *= (double)tensor->extents[k];
        if (tensor->role != TW_ROLE_TEMP || !tensor->rank || bytes <= least_bytes)
            continue;
        tracer t = {arena, survey, tensor, .is_possible = true};
        trace(&t, NULL, fusion->program->body);
        if (!t.is_possible || !t.is_assigned)
            continue;
        tw_maker maker = {arena, .program = *fusion->program};
        fusion->program = tw_fusion_dissolve(&maker, survey, tensor);
        *survey = tw_survey_make(arena, fusion->program, survey->long_terms);
        const char *note = tw_arena_format(
            arena, "dissolved: %s is declared, but is planned as a temporary, being %.0f bytes",
            tensor->name, bytes);
        TW_PUSH(arena, fusion->notes, fusion->note_count, note);
    }
}
