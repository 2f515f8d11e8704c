/* Walks statements for the tensors that they use. */
#include "codegen/plan/uses.h"

typedef struct {
    tw_uses uses;
    int slots;
    const tw_expr **seen; /* by id, since a node may have many users */
} search;

static void visit(search *s, const tw_expr *expr);

static void visit_ranges(search *s, const tw_index *const *indices, int count)
{
    for (int i = 0; i < count; i++) {
        visit(s, indices[i]->low);
        visit(s, indices[i]->high);
    }
}

static void visit_stage(search *s, const tw_stage *stage)
{
    visit_ranges(s, stage->indices, stage->index_count);
    visit(s, stage->value);
    visit(s, stage->condition);
    if (!stage->target)
        return;
    s->uses.writes[stage->target->id] = true;
    s->uses.reads[stage->target->id] |= stage->assignment != TW_ASSIGN || stage->condition;
    for (int axis = 0; axis < stage->target->rank; axis++)
        visit(s, stage->subscripts[axis]);
}

static void visit(search *s, const tw_expr *expr)
{
    if (!expr || s->seen[expr->id % s->slots] == expr)
        return;
    s->seen[expr->id % s->slots] = expr;
    if (expr->op == TW_OP_READ)
        s->uses.reads[expr->tensor->id] = true;
    else if (expr->op == TW_OP_TEMPORARY)
        visit_stage(s, expr->stage);
    else if (expr->op == TW_OP_REDUCE)
        visit_ranges(s, expr->indices, expr->index_count);
    for (int i = 0; i < expr->count; i++)
        visit(s, expr->args[i]);
}

static void visit_block(search *s, tw_block block, const tw_statement *except)
{
    for (const tw_statement *at = block.statements; at < block.statements + block.count; at++) {
        if (at->counter)
            visit_ranges(s, &at->counter, 1);
        if (at == except)
            continue;
        if (at->stage)
            visit_stage(s, at->stage);
        for (int k = 0; k < at->list_count; k++)
            visit(s, at->values[k]);
        visit(s, at->condition);
        visit(s, at->until);
        visit_block(s, at->body, except);
        visit_block(s, at->otherwise, except);
    }
}

static search start(tw_arena *arena, const tw_program *program)
{
    int count = program->tensor_count, slots = program->expr_count + 1;
    return (search){{TW_NEW(arena, bool, count), TW_NEW(arena, bool, count)},
                    slots,
                    TW_NEW(arena, const tw_expr *, slots)};
}

tw_uses tw_uses_of_block(tw_arena *arena, const tw_program *program, tw_block block,
                         const tw_statement *except)
{
    search s = start(arena, program);
    visit_block(&s, block, except);
    return s.uses;
}

tw_uses tw_uses_of_formula(tw_arena *arena, const tw_program *program, const tw_expr *formula)
{
    search s = start(arena, program);
    visit(&s, formula);
    return s.uses;
}

/* The values of a constant, or of one of the stage's indices that is not yet `used`, shifted. */
static bool find_span(const tw_stage *stage, const tw_expr *subscript, uint64_t *used,
                      tw_interval *span)
{
    if (subscript->op == TW_OP_CONSTANT) {
        *span = (tw_interval){subscript->constant.integer, subscript->constant.integer};
        return true;
    }
    if (subscript->op == TW_OP_ADD || subscript->op == TW_OP_SUB) {
        tw_interval other;
        if (subscript->args[1]->op != TW_OP_CONSTANT ||
            !find_span(stage, subscript->args[0], used, span) ||
            !find_span(stage, subscript->args[1], used, &other))
            return false;
        *span = tw_interval_apply(subscript->op, *span, other);
        return true;
    }
    for (int i = 0; subscript->op == TW_OP_INDEX && i < stage->index_count; i++) {
        int64_t first, extent;
        if (stage->indices[i] != subscript->index || *used & TW_AXIS(i) ||
            !tw_index_range(subscript->index, &first, &extent) || extent < 1)
            continue;
        *used |= TW_AXIS(i);
        *span = (tw_interval){first, first + extent - 1};
        return true;
    }
    return false;
}

bool tw_assignment_box(const tw_stage *stage, tw_interval *box)
{
    uint64_t used = 0;
    if (stage->index_count > stage->target->rank)
        return false;
    for (int axis = 0; axis < stage->target->rank; axis++)
        if (!find_span(stage, stage->subscripts[axis], &used, &box[axis]) || box[axis].least < 0 ||
            box[axis].most >= stage->target->extents[axis])
            return false;
    return __builtin_popcountll(used) == stage->index_count;
}

const tw_tensor *tw_assignment_copied(const tw_stage *stage)
{
    const tw_tensor *target = stage->target;
    const tw_expr *read = stage->value;
    tw_interval box[TW_MAX_RANK];
    if (stage->assignment != TW_ASSIGN || stage->condition || read->op != TW_OP_READ ||
        read->tensor == target || read->count != target->rank || read->type != target->type ||
        target->rank == 0 || !tw_assignment_box(stage, box))
        return NULL;
    for (int axis = 0; axis < target->rank; axis++) {
        const tw_expr *to = stage->subscripts[axis], *from = read->args[axis];
        if (to->op != TW_OP_INDEX || from->op != TW_OP_INDEX || to->index != from->index ||
            box[axis].most - box[axis].least + 1 != target->extents[axis] ||
            read->tensor->extents[axis] != target->extents[axis])
            return NULL;
    }
    return read->tensor;
}
