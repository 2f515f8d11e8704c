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
    double least_bytes;
    bool is_possible, is_assigned;
    bool joins_readers; /* it is made from a large temporary, and read beside one */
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

static bool reads_large(const tracer *t, const tw_statement *statement)
{
    return statement->stage && t->survey->stages[statement->stage->id].bytes_below > t->least_bytes;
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
        for (const version *part = v; reads && part; part = part->earlier)
            t->joins_readers |= reads_large(t, statement) && reads_large(t, part->statement);
        tw_visit_statement(statement, check_read, t);
        if (assigns)
            v = tw_arena_copy(t->arena, &(version){statement, reads ? v : NULL}, 1, sizeof *v);
        else
            v = outlive(t, v, statement);
        trace(t, v, statement->body);
        trace(t, v, statement->otherwise);
    }
}

static bool is_large_temp(const tw_tensor *tensor, double least_bytes)
{
    double bytes = tw_types[tensor->type].size;
    for (int k = 0; k < tensor->rank; k++)
        bytes *= (double)tensor->extents[k];
    return tensor->role == TW_ROLE_TEMP && bytes > least_bytes;
}

static void try_dissolving(tracer t, bool is_large, tw_fusion *fusion)
{
    trace(&t, NULL, fusion->program->body);
    if (!t.is_possible || !t.is_assigned || !(is_large || t.joins_readers))
        return;
    tw_maker maker = {t.arena, .program = *fusion->program};
    fusion->program = tw_fusion_dissolve(&maker, t.survey, t.tensor);
    *t.survey = tw_survey_make(t.arena, fusion->program, t.survey->long_terms);
    const char *note = tw_arena_format(
        t.arena, "dissolved: %s is read as a temporary, %s", t.tensor->name,
        is_large ? "being large" : "so that the readers of a large one can be tiled together");
    TW_PUSH(t.arena, fusion->notes, fusion->note_count, note);
}

static bool has_large(const tw_survey *survey, double least_bytes)
{
    bool found = false;
    for (int id = 0; id < survey->program->stage_count; id++)
        found |= survey->stages[id].bytes_below > least_bytes;
    return found;
}

/* The large ones go first, since they decide which readers there are to join. */
void tw_temps_dissolve(tw_arena *arena, tw_survey *survey, double least_bytes, tw_fusion *fusion)
{
    for (int round = 0; round < 2 && (!round || has_large(survey, least_bytes)); round++) {
        for (int id = 0; id < fusion->program->tensor_count; id++) {
            const tw_tensor *tensor = fusion->program->tensors[id];
            bool is_large = is_large_temp(tensor, least_bytes);
            bool is_written = tensor->role == TW_ROLE_TEMP ||
                              (tensor->role == TW_ROLE_ARGUMENT && tensor->is_output);
            if (tensor->rank && is_written && is_large == !round)
                try_dissolving((tracer){arena, survey, tensor, least_bytes, .is_possible = true},
                               is_large, fusion);
        }
    }
}
