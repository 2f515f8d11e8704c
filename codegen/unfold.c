/* An index that subscripts a blocked axis becomes two, i = length * block + place. Other tensors
 * see that sum, which is still affine, so nothing later knows of blocks. A shift moves the place,
 * which wraps, and carries into the block, which takes over the axis's boundary rule. */
#include "codegen/unfold.h"

#include "base/numbers.h"
#include "codegen/instance/instance.h"
#include "codegen/instance/interval.h"

enum { DEEPEST_SHIFT = 6 };

typedef struct {
    tw_arena *arena;
    const tw_cuts *cuts;
    int64_t *lengths; /* by index id; 0 if it is not cut */
    bool *is_seen;    /* by expr id */
    bool has_grown, is_stuck;

    tw_program *made;
    const tw_tensor **tensors;
    const tw_expr **exprs;
    const tw_stage **stages;
    const tw_index **indices; /* one that is cut has its second half right after it */
} unfolding;

/* Finding the indices to cut */

/* Bounds on a subscript that is made of numbers, indices and entries of tables. */
static tw_interval bound(const tw_expr *expr, int depth)
{
    int64_t first, extent;
    if (expr->op == TW_OP_CONSTANT)
        return (tw_interval){expr->constant.integer, expr->constant.integer};
    if (expr->op == TW_OP_INDEX && tw_index_range(expr->index, &first, &extent))
        return (tw_interval){first, first + extent};
    if (expr->op == TW_OP_READ && expr->tensor->table)
        return tw_interval_of_table(expr->tensor);
    if (expr->op < TW_OP_CAST || expr->type != TW_I64 || depth == DEEPEST_SHIFT)
        return TW_EVERYTHING;
    tw_interval x = bound(expr->args[0], depth + 1);
    return tw_interval_apply(expr->op, x, expr->count > 1 ? bound(expr->args[1], depth + 1) : x);
}

static bool cannot_overflow(const tw_expr *subscript)
{
    tw_interval bounds = bound(subscript, 0);
    return bounds.least > INT64_MIN / 2 && bounds.most < INT64_MAX / 2;
}

/* The index that a sum adds once, and that runs over a whole axis of `extent`; or NULL. */
static const tw_expr *find_moved(const tw_expr *expr, int64_t extent, int depth)
{
    int64_t first, count;
    if (expr->op == TW_OP_INDEX)
        return tw_index_range(expr->index, &first, &count) && first == 0 && count == extent ? expr
                                                                                            : NULL;
    const tw_expr *moved = NULL;
    int added = expr->op == TW_OP_ADD ? 2 : expr->op == TW_OP_SUB;
    for (int k = 0; !moved && depth < DEEPEST_SHIFT && k < added; k++)
        moved = find_moved(expr->args[k], extent, depth + 1);
    return moved;
}

/* Whether a position is beyond the axis exactly when its block is, and then means the same. */
static bool carries(tw_edge edge)
{
    return edge.rule == TW_EDGE_PERIODIC || edge.rule == TW_EDGE_ANTIPERIODIC ||
           edge.rule == TW_EDGE_CONSTANT;
}

/* The axis ends at `limit`. `rule` is NULL unless a tensor with rules is read. */
static void need_cut(unfolding *u, const tw_expr *subscript, int64_t length, int64_t limit,
                     const tw_boundary *rule)
{
    if (subscript->op == TW_OP_CONSTANT) {
        u->is_stuck |= subscript->constant.integer < 0 || subscript->constant.integer >= limit;
        return;
    }
    if (subscript->op != TW_OP_INDEX && rule && carries(rule->low) && carries(rule->high) &&
        cannot_overflow(subscript))
        subscript = find_moved(subscript, limit, 0);
    int64_t first, extent;
    if (!subscript || subscript->op != TW_OP_INDEX ||
        !tw_index_range(subscript->index, &first, &extent) || first % length || extent % length ||
        first < 0 || extent > limit - first) {
        u->is_stuck = true;
        return;
    }
    int64_t *own = &u->lengths[subscript->index->id];
    u->is_stuck |= *own && *own != length;
    u->has_grown |= !*own;
    *own = length;
}

static void need_cuts(unfolding *u, const tw_tensor *tensor, const tw_expr *const *subscripts,
                      const tw_boundary *rules)
{
    const int64_t *lengths = u->cuts[tensor->id].lengths;
    for (int axis = 0; axis < tensor->rank; axis++)
        if (lengths[axis])
            need_cut(u, subscripts[axis], lengths[axis], tensor->extents[axis],
                     rules ? &rules[axis] : NULL);
}

static void survey_expr(unfolding *u, const tw_expr *expr)
{
    if (!expr || u->is_seen[expr->id])
        return;
    u->is_seen[expr->id] = true;
    for (int k = 0; k < expr->count; k++)
        survey_expr(u, expr->args[k]);
    if (expr->op == TW_OP_READ)
        need_cuts(u, expr->tensor, expr->args, expr->boundaries);
    if (expr->op == TW_OP_INDEX) {
        survey_expr(u, expr->index->low);
        survey_expr(u, expr->index->high);
    }
    if (expr->op == TW_OP_TEMPORARY) {
        survey_expr(u, expr->stage->value);
        for (int k = 0; k < expr->count; k++) {
            const tw_index *own = expr->stage->indices[k];
            if (u->lengths[own->id])
                need_cut(u, expr->args[k], u->lengths[own->id], own->high->constant.integer, NULL);
        }
    }
    for (int k = 0; expr->op == TW_OP_REDUCE && k < expr->index_count; k++) {
        survey_expr(u, expr->indices[k]->low);
        survey_expr(u, expr->indices[k]->high);
        u->is_stuck |= u->lengths[expr->indices[k]->id] &&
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
    for (int axis = 0; stage->target && axis < stage->target->rank; axis++)
        survey_expr(u, stage->subscripts[axis]);
    if (stage->target)
        need_cuts(u, stage->target, stage->subscripts, NULL);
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
            u->is_stuck |= u->lengths[s->counter->id] > 0;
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
    int64_t first, extent, length = u->lengths[index->id];
    if (length && tw_index_range(index, &first, &extent)) {
        tw_location where = index->low->where;
        halves[0] = (tw_index){index->name, index->id, number(u, where, first / length),
                               number(u, where, (first + extent) / length)};
        halves[1] =
            (tw_index){tw_arena_format(u->arena, "%s'", index->name), u->made->index_count++,
                       number(u, where, 0), number(u, where, length)};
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
        for (int half = 0; half <= (u->lengths[indices[k]->id] > 0); half++)
            copies[listed++] = copy_index(u, indices[k]) + half;
    *count = listed;
    return copies;
}

static const tw_expr *half_of(unfolding *u, const tw_expr *index, int half)
{
    return add_expr(u, (tw_expr){TW_OP_INDEX, TW_I64, .where = index->where,
                                 .index = copy_index(u, index->index) + half});
}

static const tw_expr *apply(unfolding *u, tw_op op, const tw_expr *x, const tw_expr *y)
{
    const tw_expr *args[] = {x, y};
    return add_expr(u, (tw_expr){op, TW_I64, 0, x->where, 2, .args = args});
}

static const tw_expr *join_halves(unfolding *u, const tw_expr *index)
{
    const tw_expr *length = number(u, index->where, u->lengths[index->index->id]);
    return apply(u, TW_OP_ADD, apply(u, TW_OP_MUL, half_of(u, index, 0), length),
                 half_of(u, index, 1));
}

/* A sum with its moved index replaced by that index's place in its block. */
static const tw_expr *copy_shift(unfolding *u, const tw_expr *sum, int64_t extent, int depth)
{
    if (sum->op == TW_OP_INDEX)
        return half_of(u, sum, 1);
    int side = !find_moved(sum->args[0], extent, depth + 1);
    const tw_expr *moved = copy_shift(u, sum->args[side], extent, depth + 1);
    const tw_expr *other = copy_expr(u, sum->args[!side]);
    return apply(u, sum->op, moved, other);
}

/* Writes the block and the place of a subscript that need_cut has accepted. */
static void cut_subscript(unfolding *u, const tw_expr *subscript, int64_t length, int64_t extent,
                          const tw_expr **digits)
{
    if (subscript->op == TW_OP_CONSTANT) {
        digits[0] = number(u, subscript->where, subscript->constant.integer / length);
        digits[1] = number(u, subscript->where, subscript->constant.integer % length);
    } else if (subscript->op == TW_OP_INDEX) {
        digits[0] = half_of(u, subscript, 0);
        digits[1] = half_of(u, subscript, 1);
    } else {
        digits[1] = copy_shift(u, subscript, extent, 0);
        const tw_expr *carry =
            apply(u, TW_OP_FLOOR_DIV, digits[1], number(u, subscript->where, length));
        digits[0] = apply(u, TW_OP_ADD, half_of(u, find_moved(subscript, extent, 0), 0), carry);
    }
}

/* The operands at the cut axes of `tensor`, or at the cut indices of `stage`, become two. */
static const tw_expr **copy_operands(unfolding *u, const tw_expr *const *operands, int *count,
                                     const tw_tensor *tensor, const tw_stage *stage)
{
    const tw_expr **copies = TW_NEW(u->arena, const tw_expr *, 2 * *count + 1);
    int listed = 0;
    for (int k = 0; k < *count; k++) {
        int64_t length = tensor  ? u->cuts[tensor->id].lengths[k]
                         : stage ? u->lengths[stage->indices[k]->id]
                                 : 0;
        if (length)
            cut_subscript(u, operands[k], length, tensor ? tensor->extents[k] : 0, copies + listed);
        else
            copies[listed] = copy_expr(u, operands[k]);
        listed += length ? 2 : 1;
    }
    *count = listed;
    return copies;
}

static const tw_boundary *copy_boundaries(unfolding *u, const tw_expr *read)
{
    static const tw_boundary wrap = {{.rule = TW_EDGE_PERIODIC}, {.rule = TW_EDGE_PERIODIC}};
    tw_boundary *copies = TW_NEW(u->arena, tw_boundary, 2 * read->count + 1), *copy = copies;
    for (int axis = 0; axis < read->count; axis++, copy++) {
        *copy = read->boundaries[axis];
        copy->low.value = copy_expr(u, copy->low.value);
        copy->high.value = copy_expr(u, copy->high.value);
        if (u->cuts[read->tensor->id].lengths[axis])
            *++copy = wrap;
    }
    return copies;
}

static const tw_expr *copy_expr(unfolding *u, const tw_expr *expr)
{
    if (!expr || u->exprs[expr->id])
        return expr ? u->exprs[expr->id] : NULL;
    if (expr->op == TW_OP_INDEX && u->lengths[expr->index->id])
        return u->exprs[expr->id] = join_halves(u, expr);
    tw_expr *copy = tw_arena_copy(u->arena, expr, 1, sizeof *expr);
    copy->args =
        copy_operands(u, expr->args, &copy->count, expr->op == TW_OP_READ ? expr->tensor : NULL,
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
        copy->subscripts = copy_operands(u, stage->subscripts, &rank, stage->target, NULL);
    }
    return u->stages[stage->id] = copy;
}

static tw_block copy_block(unfolding *u, tw_block block)
{
    tw_statement *copies = TW_NEW(u->arena, tw_statement, block.count + 1);
    for (int k = 0; k < block.count; k++) {
        tw_statement s = block.statements[k];
        s.stage = copy_stage(u, s.stage);
        s.values = copy_operands(u, s.values, &s.list_count, NULL, NULL);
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
    const tw_cuts *cuts = &u->cuts[tensor->id];
    tw_tensor *copy = tw_arena_copy(u->arena, tensor, 1, sizeof *tensor);
    copy->rank = 0;
    for (int axis = 0; axis < tensor->rank; axis++) {
        int64_t length = cuts->lengths[axis];
        copy->spread |= (cuts->spread >> axis & 1) << copy->rank;
        copy->extents[copy->rank++] = tensor->extents[axis] / tw_max(length, 1);
        if (length)
            copy->extents[copy->rank++] = length;
    }
    return copy->rank > tensor->rank || copy->spread ? copy : tensor;
}

tw_program *tw_program_unfold(tw_arena *arena, const tw_program *program, const tw_cuts *cuts)
{
    unfolding u = {.arena = arena,
                   .cuts = cuts,
                   .lengths = TW_NEW(arena, int64_t, program->index_count + 1),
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
