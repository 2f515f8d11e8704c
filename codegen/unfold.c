/* An index that subscripts a blocked axis becomes two, i = length * block + place. Other tensors
 * see that sum, which is still affine, so nothing later knows of blocks. */
#include "codegen/unfold.h"

#include "codegen/instance/instance.h"

typedef struct {
    tw_arena *arena;
    const int *axes;
    int64_t length;
    bool *is_cut, *is_seen; /* by index id, and by expr id */
    bool has_grown, is_stuck;

    tw_program *made;
    const tw_tensor **tensors;
    const tw_expr **exprs;
    const tw_stage **stages;
    const tw_index **indices; /* one that is cut has its second half right after it */
} unfolding;

/* Finding the indices to cut */

/* The axis ends at `limit`. */
static void need_cut(unfolding *u, const tw_expr *subscript, int64_t limit)
{
    int64_t first, extent;
    if (subscript->op != TW_OP_INDEX || !tw_index_range(subscript->index, &first, &extent) ||
        first % u->length || extent % u->length || first < 0 || extent > limit - first) {
        u->is_stuck = true;
        return;
    }
    u->has_grown |= !u->is_cut[subscript->index->id];
    u->is_cut[subscript->index->id] = true;
}

static void survey_expr(unfolding *u, const tw_expr *expr)
{
    if (!expr || u->is_seen[expr->id])
        return;
    u->is_seen[expr->id] = true;
    for (int k = 0; k < expr->count; k++)
        survey_expr(u, expr->args[k]);
    int axis = expr->op == TW_OP_READ ? u->axes[expr->tensor->id] : -1;
    if (axis >= 0)
        need_cut(u, expr->args[axis], expr->tensor->extents[axis]);
    if (expr->op == TW_OP_INDEX) {
        survey_expr(u, expr->index->low);
        survey_expr(u, expr->index->high);
    }
    if (expr->op == TW_OP_TEMPORARY) {
        survey_expr(u, expr->stage->value);
        for (int k = 0; k < expr->count; k++)
            if (u->is_cut[expr->stage->indices[k]->id])
                need_cut(u, expr->args[k], expr->stage->indices[k]->high->constant.integer);
    }
    for (int k = 0; expr->op == TW_OP_REDUCE && k < expr->index_count; k++) {
        survey_expr(u, expr->indices[k]->low);
        survey_expr(u, expr->indices[k]->high);
        u->is_stuck |= u->is_cut[expr->indices[k]->id] &&
                       (expr->reducer == TW_REDUCE_ARGMIN || expr->reducer == TW_REDUCE_ARGMAX);
    }
}

static void survey_stage(unfolding *u, const tw_stage *stage)
{
    survey_expr(u, stage->value);
    survey_expr(u, stage->condition);
    for (int k = 0; k < stage->index_count; k++) {
        survey_expr(u, stage->indices[k]->low);
        survey_expr(u, stage->indices[k]->high);
    }
    for (int axis = 0; stage->target && axis < stage->target->rank; axis++) {
        survey_expr(u, stage->subscripts[axis]);
        if (axis == u->axes[stage->target->id])
            need_cut(u, stage->subscripts[axis], stage->target->extents[axis]);
    }
}

static void survey_block(unfolding *u, tw_block block)
{
    for (const tw_statement *s = block.statements; s < block.statements + block.count; s++) {
        if (s->stage)
            survey_stage(u, s->stage);
        for (int k = 0; k < s->list_count; k++)
            survey_expr(u, s->values[k]);
        survey_expr(u, s->condition);
        survey_expr(u, s->until);
        survey_block(u, s->body);
        survey_block(u, s->otherwise);
        if (s->counter) {
            survey_expr(u, s->counter->low);
            survey_expr(u, s->counter->high);
            u->is_stuck |= u->is_cut[s->counter->id];
        }
    }
}

/* Copying the program */

static const tw_expr *copy_expr(unfolding *u, const tw_expr *expr);
static const tw_stage *copy_stage(unfolding *u, const tw_stage *stage);

static tw_expr *add_expr(unfolding *u, tw_expr expr)
{
    expr.id = u->made->expr_count++;
    if (expr.count)
        expr.args = tw_arena_copy(u->arena, expr.args, (size_t)expr.count, sizeof(tw_expr *));
    return tw_arena_copy(u->arena, &expr, 1, sizeof expr);
}

static const tw_expr *number(unfolding *u, tw_location where, int64_t value)
{
    return add_expr(u, (tw_expr){TW_OP_CONSTANT, TW_I64, .where = where,
                                 .constant = {.type = TW_I64, .integer = value}});
}

static const tw_index *copy_index(unfolding *u, const tw_index *index)
{
    if (u->indices[index->id])
        return u->indices[index->id];
    tw_index *halves = TW_NEW(u->arena, tw_index, 2);
    int64_t first, extent;
    if (u->is_cut[index->id] && tw_index_range(index, &first, &extent)) {
        tw_location where = index->low->where;
        halves[0] = (tw_index){index->name, index->id, number(u, where, first / u->length),
                               number(u, where, (first + extent) / u->length)};
        halves[1] =
            (tw_index){tw_arena_format(u->arena, "%s'", index->name), u->made->index_count++,
                       number(u, where, 0), number(u, where, u->length)};
    } else {
        halves[0] =
            (tw_index){index->name, index->id, copy_expr(u, index->low), copy_expr(u, index->high)};
    }
    return u->indices[index->id] = halves;
}

static const tw_index **copy_indices(unfolding *u, const tw_index *const *indices, int *count)
{
    const tw_index **copies = TW_NEW(u->arena, const tw_index *, 2 * *count + 1);
    int listed = 0;
    for (int k = 0; k < *count; k++)
        for (int half = 0; half <= u->is_cut[indices[k]->id]; half++)
            copies[listed++] = copy_index(u, indices[k]) + half;
    *count = listed;
    return copies;
}

static const tw_expr *half_of(unfolding *u, const tw_expr *index, int half)
{
    return add_expr(u, (tw_expr){TW_OP_INDEX, TW_I64, .where = index->where,
                                 .index = copy_index(u, index->index) + half});
}

static const tw_expr *join_halves(unfolding *u, const tw_expr *index)
{
    const tw_expr *factors[] = {half_of(u, index, 0), number(u, index->where, u->length)};
    const tw_expr *terms[] = {
        add_expr(u, (tw_expr){TW_OP_MUL, TW_I64, 0, index->where, 2, .args = factors}),
        half_of(u, index, 1)};
    return add_expr(u, (tw_expr){TW_OP_ADD, TW_I64, 0, index->where, 2, .args = terms});
}

/* The operands at `axis`, and at the cut indices of `stage` if there is one, become two. */
static const tw_expr **copy_operands(unfolding *u, const tw_expr *const *operands, int *count,
                                     int axis, const tw_stage *stage)
{
    const tw_expr **copies = TW_NEW(u->arena, const tw_expr *, 2 * *count + 1);
    int listed = 0;
    for (int k = 0; k < *count; k++) {
        bool is_cut = k == axis || (stage && u->is_cut[stage->indices[k]->id]);
        copies[listed++] = is_cut ? half_of(u, operands[k], 0) : copy_expr(u, operands[k]);
        if (is_cut)
            copies[listed++] = half_of(u, operands[k], 1);
    }
    *count = listed;
    return copies;
}

/* No read leaves a blocked axis, so that needs no rule. */
static const tw_boundary *copy_boundaries(unfolding *u, const tw_expr *read)
{
    int cut = u->axes[read->tensor->id];
    tw_boundary *copies = TW_NEW(u->arena, tw_boundary, read->count + 1);
    for (int axis = 0; axis < read->count; axis++) {
        tw_boundary copy = read->boundaries[axis];
        copy.low.value = copy_expr(u, copy.low.value);
        copy.high.value = copy_expr(u, copy.high.value);
        copies[axis + (cut >= 0 && axis > cut)] = axis == cut ? (tw_boundary){0} : copy;
    }
    return copies;
}

static const tw_expr *copy_expr(unfolding *u, const tw_expr *expr)
{
    if (!expr || u->exprs[expr->id])
        return expr ? u->exprs[expr->id] : NULL;
    if (expr->op == TW_OP_INDEX && u->is_cut[expr->index->id])
        return u->exprs[expr->id] = join_halves(u, expr);
    tw_expr *copy = tw_arena_copy(u->arena, expr, 1, sizeof *expr);
    copy->args = copy_operands(u, expr->args, &copy->count,
                               expr->op == TW_OP_READ ? u->axes[expr->tensor->id] : -1,
                               expr->op == TW_OP_TEMPORARY ? expr->stage : NULL);
    if (expr->op == TW_OP_INDEX)
        copy->index = copy_index(u, expr->index);
    if (expr->op == TW_OP_TEMPORARY)
        copy->stage = copy_stage(u, expr->stage);
    if (expr->op == TW_OP_REDUCE)
        copy->indices = copy_indices(u, expr->indices, &copy->index_count);
    if (expr->op == TW_OP_READ) {
        copy->tensor = u->tensors[expr->tensor->id];
        copy->boundaries = expr->boundaries ? copy_boundaries(u, expr) : NULL;
    }
    return u->exprs[expr->id] = copy;
}

static const tw_stage *copy_stage(unfolding *u, const tw_stage *stage)
{
    if (!stage || u->stages[stage->id])
        return stage ? u->stages[stage->id] : NULL;
    tw_stage *copy = tw_arena_copy(u->arena, stage, 1, sizeof *stage);
    copy->indices = copy_indices(u, stage->indices, &copy->index_count);
    copy->value = copy_expr(u, stage->value);
    copy->condition = copy_expr(u, stage->condition);
    if (stage->written && copy->index_count > stage->index_count) {
        int *written = TW_NEW(u->arena, int, copy->index_count);
        for (int k = 0; k < copy->index_count; k++)
            written[k] = k;
        copy->written = written;
    }
    if (stage->target) {
        int rank = stage->target->rank;
        copy->target = u->tensors[stage->target->id];
        copy->subscripts =
            copy_operands(u, stage->subscripts, &rank, u->axes[stage->target->id], NULL);
    }
    return u->stages[stage->id] = copy;
}

static tw_block copy_block(unfolding *u, tw_block block)
{
    tw_statement *copies = TW_NEW(u->arena, tw_statement, block.count + 1);
    for (int k = 0; k < block.count; k++) {
        tw_statement s = block.statements[k];
        s.stage = copy_stage(u, s.stage);
        s.values = copy_operands(u, s.values, &s.list_count, -1, NULL);
        s.counter = s.counter ? copy_index(u, s.counter) : NULL;
        s.condition = copy_expr(u, s.condition);
        s.until = copy_expr(u, s.until);
        s.body = copy_block(u, s.body);
        s.otherwise = copy_block(u, s.otherwise);
        copies[k] = s;
    }
    return (tw_block){block.count, copies};
}

static const tw_tensor *copy_tensor(const unfolding *u, const tw_tensor *tensor)
{
    int cut = u->axes[tensor->id];
    if (cut < 0)
        return tensor;
    tw_tensor *copy = tw_arena_copy(u->arena, tensor, 1, sizeof *tensor);
    for (int axis = copy->rank++; axis > cut; axis--)
        copy->extents[axis] = axis == cut + 1 ? u->length : tensor->extents[axis - 1];
    copy->extents[cut] /= u->length;
    return copy;
}

tw_program *tw_program_unfold(tw_arena *arena, const tw_program *program, const int *axes,
                              int64_t length)
{
    unfolding u = {.arena = arena,
                   .axes = axes,
                   .length = length,
                   .is_cut = TW_NEW(arena, bool, program->index_count + 1),
                   .has_grown = true,
                   .made = tw_arena_copy(arena, program, 1, sizeof *program),
                   .tensors = TW_NEW(arena, const tw_tensor *, program->tensor_count),
                   .exprs = TW_NEW(arena, const tw_expr *, program->expr_count + 1),
                   .stages = TW_NEW(arena, const tw_stage *, program->stage_count + 1),
                   .indices = TW_NEW(arena, const tw_index *, program->index_count + 1)};
    while (u.has_grown && !u.is_stuck) {
        u.has_grown = false;
        u.is_seen = TW_NEW(arena, bool, program->expr_count + 1);
        survey_block(&u, program->body);
    }
    if (u.is_stuck)
        return NULL;
    for (int t = 0; t < program->tensor_count; t++)
        u.tensors[t] = copy_tensor(&u, program->tensors[t]);
    u.made->tensors = u.tensors;
    u.made->body = copy_block(&u, program->body);
    return u.made;
}
