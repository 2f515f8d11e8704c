/* Follows subscripts through temporaries, as an index and an interval. */
#include "codegen/plan/reach.h"

#include "base/numbers.h"

enum { MOST_VISITS = 1 << 19, LONGEST_TABLE = 1 << 12 };

typedef struct binding {
    const tw_index *index;
    tw_subscript value;
    const struct binding *outer;
} binding;

typedef struct {
    tw_arena *arena;
    const tw_steps *steps;
    const bool *wanted;
    tw_reach *reach;
    int visits;
} search;

static const tw_subscript UNKNOWN = {.by = {INT64_MIN, INT64_MAX}};

int tw_reach_output(const tw_steps *steps, const tw_stage *stage)
{
    if (stage->target)
        return stage->target->id;
    for (int id = 0; id < steps->storage_count; id++)
        if (steps->storages[id].stage == stage)
            return id;
    return TW_NONE;
}

bool tw_subscripts_move_together(const tw_subscript *a, const tw_subscript *b)
{
    return a->index == b->index && a->is_listed == b->is_listed &&
           (!a->is_listed ||
            (a->list.storage == b->list.storage && a->list.offset == b->list.offset &&
             a->list.stride == b->list.stride));
}

static tw_subscript follow(search *s, const binding *scope, const tw_expr *expr);

/* All the values that a subscript can take. */
static tw_interval enclose(tw_subscript subscript)
{
    int64_t first, extent;
    if (!subscript.index)
        return subscript.by;
    if (subscript.is_listed || !tw_index_range(subscript.index, &first, &extent))
        return TW_EVERYTHING;
    return tw_interval_apply(TW_OP_ADD, subscript.by,
                             (tw_interval){first, first + tw_max(extent, 1) - 1});
}

static tw_subscript follow_table(const tw_tensor *table)
{
    int64_t count = tw_axes_volume(table->extents, TW_AXIS(table->rank) - 1);
    if (count == 0 || count > LONGEST_TABLE)
        return UNKNOWN;
    tw_interval all = {INT64_MAX, INT64_MIN};
    for (int64_t at = 0; at < count; at++) {
        const char *element = (const char *)table->table + at * tw_types[table->type].size;
        int64_t value = tw_value_load(table->type, element).integer;
        all = (tw_interval){tw_min(all.least, value), tw_max(all.most, value)};
    }
    return (tw_subscript){.by = all};
}

/* A list is read in range, with one index, and does not change in the loop. */
static tw_subscript follow_list(search *s, const binding *scope, const tw_expr *read)
{
    const tw_home *home = s->steps->storages[read->tensor->id].home;
    tw_subscript listed = {.is_listed = true, .list.storage = read->tensor->id};
    for (int axis = 0; axis < read->count; axis++) {
        tw_subscript at = follow(s, scope, read->args[axis]);
        tw_interval all = enclose(at);
        if (at.by.least != at.by.most || all.least < 0 || all.most >= home->extents[axis] ||
            (at.index && listed.index))
            return UNKNOWN;
        listed.list.offset += at.by.least * home->strides[axis];
        listed.list.stride += at.index ? home->strides[axis] : 0;
        listed.index = at.index ? at.index : listed.index;
    }
    return listed.index && !s->wanted[read->tensor->id] ? listed : UNKNOWN;
}

static tw_subscript follow_operation(search *s, const binding *scope, const tw_expr *expr)
{
    tw_subscript x = follow(s, scope, expr->args[0]);
    tw_subscript y = expr->count > 1 ? follow(s, scope, expr->args[1]) : UNKNOWN;
    if (expr->op == TW_OP_ADD && (y.is_listed || !x.index)) {
        tw_subscript first = x;
        x = y;
        y = first;
    }
    if (expr->op != TW_OP_ADD && expr->op != TW_OP_SUB)
        return (tw_subscript){.by = tw_interval_apply(expr->op, enclose(x), enclose(y))};
    x.by = tw_interval_apply(expr->op, x.by, enclose(y));
    return x;
}

static tw_subscript follow(search *s, const binding *scope, const tw_expr *expr)
{
    if (++s->visits > MOST_VISITS || !tw_type_is_integer(expr->type))
        return UNKNOWN;
    switch (expr->op) {
    case TW_OP_CONSTANT:
        return (tw_subscript){.by = {expr->constant.integer, expr->constant.integer}};
    case TW_OP_INDEX:
        while (scope && scope->index != expr->index)
            scope = scope->outer;
        return scope ? scope->value : UNKNOWN;
    case TW_OP_READ:
        return !expr->tensor->table ? follow_list(s, scope, expr)
               : expr->boundaries   ? UNKNOWN
                                    : follow_table(expr->tensor);
    case TW_OP_CAST:
        return expr->type == TW_I64 ? follow(s, scope, expr->args[0]) : UNKNOWN;
    default:
        return expr->op > TW_OP_CAST && expr->type == TW_I64 ? follow_operation(s, scope, expr)
                                                             : UNKNOWN;
    }
}

/* A read that differs from an earlier one only in its shifts widens that one. */
static void add_touch(search *s, const tw_touch *touch, int rank)
{
    tw_reach *reach = s->reach;
    for (tw_touch *old = reach->touches + 1; reach->count && old < reach->touches + reach->count;
         old++) {
        bool same = old->storage == touch->storage && old->boundaries == touch->boundaries;
        for (int axis = 0; same && axis < rank; axis++)
            same = tw_subscripts_move_together(&old->along[axis], &touch->along[axis]);
        for (int axis = 0; same && axis < rank; axis++) {
            tw_interval *by = &old->along[axis].by, more = touch->along[axis].by;
            *by = (tw_interval){tw_min(by->least, more.least), tw_max(by->most, more.most)};
        }
        if (same)
            return;
    }
    TW_PUSH(s->arena, reach->touches, reach->count, *touch);
}

static TW_OWN_FRAME void note_touch(search *s, const binding *scope, int storage,
                                    const tw_expr *const *subscripts, int rank,
                                    const tw_boundary *boundaries)
{
    tw_touch touch = {storage, .boundaries = boundaries};
    for (int axis = 0; axis < rank; axis++)
        touch.along[axis] = follow(s, scope, subscripts[axis]);
    add_touch(s, &touch, rank);
}

static void visit(search *s, const binding *scope, const tw_expr *expr);

static void visit_range(search *s, const binding *scope, const tw_index *index)
{
    visit(s, scope, index->low);
    visit(s, scope, index->high);
}

static void visit_reduction(search *s, const binding *scope, const tw_expr *sum, int k)
{
    if (k == sum->index_count) {
        for (int i = 0; i < sum->count; i++)
            visit(s, scope, sum->args[i]);
        return;
    }
    visit_range(s, scope, sum->indices[k]);
    tw_interval all = enclose((tw_subscript){.index = sum->indices[k]});
    visit_reduction(s, &(binding){sum->indices[k], {.by = all}, scope}, sum, k + 1);
}

static void visit_temporary(search *s, const binding *scope, const tw_expr *read, int k,
                            const binding *inner)
{
    if (k == read->count) {
        visit(s, inner, read->stage->value);
        return;
    }
    visit_range(s, inner, read->stage->indices[k]);
    binding next = {read->stage->indices[k], follow(s, scope, read->args[k]), inner};
    visit_temporary(s, scope, read, k + 1, &next);
}

static void visit(search *s, const binding *scope, const tw_expr *expr)
{
    if (!expr || ++s->visits > MOST_VISITS)
        return;
    if (expr->op == TW_OP_REDUCE) {
        visit_reduction(s, scope, expr, 0);
        return;
    }
    for (int i = 0; i < expr->count; i++)
        visit(s, scope, expr->args[i]);
    for (int i = 0; expr->op == TW_OP_READ && expr->boundaries && i < expr->count; i++) {
        visit(s, scope, expr->boundaries[i].low.value);
        visit(s, scope, expr->boundaries[i].high.value);
    }
    if (expr->op == TW_OP_READ && s->wanted[expr->tensor->id])
        note_touch(s, scope, expr->tensor->id, expr->args, expr->count, expr->boundaries);
    if (expr->op != TW_OP_TEMPORARY)
        return;
    /* A reader may compute even a stored temporary itself, where it leaves what is stored. */
    int storage = tw_reach_output(s->steps, expr->stage);
    if (storage != TW_NONE && s->wanted[storage])
        note_touch(s, scope, storage, expr->args, expr->count, NULL);
    visit_temporary(s, scope, expr, 0, NULL);
}

bool tw_reach_find(tw_arena *arena, const tw_steps *steps, const tw_stage *stage,
                   const bool *wanted, tw_reach *reach)
{
    search s = {arena, steps, wanted, reach, 0};
    *reach = (tw_reach){0};
    binding *bindings = TW_NEW(arena, binding, stage->index_count + 1), *scope = NULL;
    tw_touch own = {.storage = tw_reach_output(steps, stage)};
    for (int i = 0; i < stage->index_count; i++) {
        bindings[i] = (binding){stage->indices[i], {.index = stage->indices[i]}, scope};
        scope = &bindings[i];
        if (!stage->target)
            own.along[i] = scope->value;
    }
    int rank = stage->target ? stage->target->rank : 0;
    for (int axis = 0; axis < rank; axis++)
        own.along[axis] = follow(&s, scope, stage->subscripts[axis]);
    add_touch(&s, &own, 0);
    for (int axis = 0; axis < rank; axis++)
        visit(&s, scope, stage->subscripts[axis]);
    for (int i = 0; i < stage->index_count; i++)
        visit_range(&s, scope, stage->indices[i]);
    visit(&s, scope, stage->condition);
    visit(&s, scope, stage->value);
    return s.visits <= MOST_VISITS;
}
