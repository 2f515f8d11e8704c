/* Gives a statement its parallel axes, and writes a box of its output. */
#include <stdlib.h>

#include "codegen/instance/points.h"

tw_points tw_points_enter(tw_builder *b, const tw_stage *stage, const tw_body *body, int64_t most,
                          const tw_interval *window)
{
    tw_group *g = &b->graph->group;
    tw_points points = {b, NULL, TW_NONE, 0, TW_NEW(b->arena, tw_axis_range, stage->index_count)};
    b->binder = stage->where;
    for (int i = 0; i < stage->index_count && !b->instance->is_empty; i++) {
        tw_axis_range range = tw_range_plan(b, points.scope, stage->indices[i], body);
        if (window) {
            range.base = tw_form_constant(b, range.base->constant + window[i].least);
            range.extent = window[i].most - window[i].least + 1;
        }
        b->instance->may_fail |= range.fault != TW_NONE;
        b->instance->is_empty = range.extent == 0;
        int64_t room = most / tw_axes_volume(g->extents, g->parallel);
        bool is_too_long = most < INT64_MAX && range.extent > room;
        bool loops = points.loop_count > 0 || range.is_ragged;
        points.scope = tw_range_enter(b, points.scope, &range, is_too_long && !loops ? room : 1);
        points.mask = tw_make_both(b, points.mask, range.mask);
        tw_axes first = range.axes & -range.axes;
        if (!loops)
            g->parallel |= !is_too_long ? range.axes : first != range.axes ? first : 0;
        range.axes &= ~g->parallel;
        if (range.axes)
            points.loops[points.loop_count++] = range;
    }
    return points;
}

void tw_points_mask(tw_points *points, const tw_expr *condition)
{
    tw_made mask = tw_convert_mask(points->b, points->scope, condition);
    points->b->instance->may_fail |= mask.fault != TW_NONE;
    points->mask = tw_make_both(points->b, points->mask, mask.value);
}

int tw_points_value(const tw_points *points, const tw_expr *expr)
{
    tw_made made = tw_convert(points->b, points->scope, expr);
    points->b->instance->may_fail |= made.fault != TW_NONE;
    return made.value;
}

int tw_points_loop(const tw_points *points, int term)
{
    for (int k = points->loop_count - 1; k >= 0; k--)
        term = tw_range_loop(points->b, &points->loops[k], TW_OP_ADD, term);
    return term;
}

/* The parallel axes that a subscript tells apart, as the digits of a number do. */
static tw_axes told_apart(const tw_builder *b, const tw_form *subscript)
{
    const tw_group *g = &b->graph->group;
    tw_axes axes = tw_form_axes(b, subscript);
    if (axes & ~g->parallel || (subscript->scale && tw_node_at(b, subscript->rest)->uses))
        return 0;
    int sorted[TW_MAX_AXES];
    int64_t reach = 0;
    for (int k = 0, count = tw_axes_by_stride(subscript->by, axes, sorted); k < count; k++) {
        int64_t step = llabs(subscript->by[sorted[k]]), span;
        if (step <= reach || __builtin_mul_overflow(step, g->extents[sorted[k]] - 1, &span) ||
            __builtin_add_overflow(reach, span, &reach))
            return 0;
    }
    return axes;
}

tw_writing tw_writing_start(tw_arena *arena, const tw_homes *homes, const tw_stage *stage,
                            const tw_home *output, const tw_interval *window, tw_instance *instance,
                            tw_error *err)
{
    tw_builder *b = tw_builder_create(arena, homes, output, instance, err);
    const tw_tensor *target = stage->target;
    tw_body body = {{stage->condition, stage->value}, target ? stage : NULL, TW_BOX_ALWAYS};
    tw_writing w = {tw_points_enter(b, stage, &body, INT64_MAX, window), stage, output,
                    .rank = target ? target->rank : stage->index_count};
    if (instance->is_empty)
        return w;
    int fault = TW_NONE;
    w.subscripts = target ? tw_forms_of(b, w.points.scope, stage->subscripts, w.rank, &fault)
                          : TW_NEW(arena, const tw_form *, w.rank + 1);
    instance->may_fail |= fault != TW_NONE;
    const tw_scope *scope = w.points.scope;
    for (int i = w.rank - 1; !target && scope && i >= 0; i--, scope = scope->outer)
        w.subscripts[i] = scope->form;
    w.colliding = instance->graph.group.parallel;
    for (int i = 0; i < w.rank; i++)
        w.colliding &= ~told_apart(b, w.subscripts[i]);
    return w;
}

static int read_old(const tw_writing *w)
{
    tw_builder *b = w->points.b;
    if (w->stage->target && w->output->is_blank)
        return tw_home_read(b, &b->homes->tensors[w->stage->target->id], w->subscripts, w->rank);
    return tw_graph_leaf(b->graph, TW_NODE_READ, w->output->buffer.type, 0);
}

int tw_writing_value(tw_writing *w)
{
    tw_builder *b = w->points.b;
    tw_graph *graph = b->graph;
    const tw_stage *stage = w->stage;
    tw_points_mask(&w->points, stage->condition);
    tw_type type = w->output->buffer.type;
    int value = tw_points_value(&w->points, stage->value);
    if (stage->target && stage->assignment != TW_ASSIGN) {
        int old = read_old(w);
        value = tw_graph_apply(graph, stage->assignment == TW_ASSIGN_ADD ? TW_OP_ADD : TW_OP_SUB,
                               tw_graph_cast(graph, old, stage->value->type), value);
    }
    value = tw_graph_cast(graph, value, type);
    if (w->points.mask != TW_NONE)
        value = tw_make_choice(b, w->points.mask, value, read_old(w));
    return value;
}

/* False, with nothing changed, if the statement is not to be unrolled or would be too large. */
static TW_OWN_FRAME bool fill_unrolled(const tw_writing *w)
{
    tw_builder *b = w->points.b;
    const tw_unrolling *unrolling = tw_unrolling_find(b->arena, b->homes->temporaries, w->stage);
    if (!unrolling || b->status != TW_OK)
        return false;
    const tw_builder *before = tw_arena_copy(b->arena, b, 1, sizeof *b);
    const tw_instance *instance = tw_arena_copy(b->arena, b->instance, 1, sizeof *instance);
    b->unrolling = unrolling;
    b->graph->group.result = tw_write_out_components(w);
    if (b->status == TW_OK)
        return true;
    *b = *before;
    *b->instance = *instance;
    return false;
}

bool tw_writing_fill(tw_writing *w)
{
    tw_builder *b = w->points.b;
    if (w->points.loop_count || w->colliding ||
        !tw_home_holds(b, w->output, w->subscripts, w->rank))
        return false;
    tw_home_write(b, w->output, w->subscripts, w->rank);
    if (!fill_unrolled(w))
        b->graph->group.result = tw_writing_value(w);
    return true;
}

tw_status tw_instance_make(tw_arena *arena, const tw_homes *homes, const tw_stage *stage,
                           const tw_home *output, tw_instance *instance, tw_error *err)
{
    tw_writing writing = tw_writing_start(arena, homes, stage, output, NULL, instance, err);
    bool is_made = instance->is_empty || tw_writing_fill(&writing);
    return is_made ? writing.points.b->status : TW_ERR_UNSUPPORTED;
}
