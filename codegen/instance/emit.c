/* An `emit` cuts its points, in order, into rows. One kernel counts what each row appends; the
 * host turns the counts into places; then, for each list, a kernel has every row write from its
 * place on. A test that is worth it is made only once, before those, which then follow its marks.
 */
#include "codegen/instance/marks.h"
#include "codegen/plan/groups.h"
#include "codegen/plan/statement.h"

/* Every kernel must find the same points, to the last bit of its condition. */
static tw_points find_points(tw_builder *b, const tw_statement *emit)
{
    tw_body body = {.exprs = {emit->stage->condition, emit->values[0]}};
    b->in_order = true;
    tw_points points = tw_points_enter(b, emit->stage, &body, TW_EMIT_ROWS, NULL);
    if (!b->instance->is_empty)
        tw_points_mask(&points, emit->stage->condition);
    return points;
}

static tw_points find_survivors(tw_builder *b, const tw_statement *emit, const tw_home *marks)
{
    if (!marks)
        return find_points(b, emit);
    int word;
    b->in_order = true;
    tw_points points = tw_marks_enter(b, emit->stage, marks, &word);
    tw_marks_visit(&points, emit->stage, marks, word);
    return points;
}

/* What each row appends; TW_NONE if there are no points. */
static int count_survivors(tw_builder *b, const tw_statement *emit, const tw_home *marks)
{
    int word;
    tw_points points = marks ? tw_marks_enter(b, emit->stage, marks, &word) : find_points(b, emit);
    if (b->status != TW_OK || b->instance->is_empty)
        return TW_NONE;
    if (marks)
        return tw_points_loop(&points, tw_make(b, TW_OP_POPCOUNT, TW_I64, word, TW_NONE));
    int one = tw_make_integer(b, 1), none = tw_make_integer(b, 0);
    return tw_points_loop(&points, tw_make_choice(b, points.mask, one, none));
}

static tw_form *number_rows(tw_builder *b, int64_t first)
{
    const tw_group *g = &b->graph->group;
    tw_form *row = tw_form_constant(b, first);
    TW_EACH_AXIS (axis, g->parallel)
        row->by[axis] = tw_axes_volume(g->extents, g->parallel & ~(2 * TW_AXIS(axis) - 1));
    return row;
}

static tw_status add_fill(tw_arena *arena, const tw_homes *homes, const tw_statement *emit,
                          int list, const tw_home *places, const tw_home *marks, tw_steps *steps,
                          tw_error *err)
{
    tw_instance *instance = TW_NEW(arena, tw_instance, 1);
    const tw_home *output = &homes->tensors[emit->lists[list]->id];
    tw_builder *b = tw_builder_create(arena, homes, output, instance, err);
    tw_points points = find_survivors(b, emit, marks);
    int value =
        tw_graph_cast(b->graph, tw_points_value(&points, emit->values[list]), output->buffer.type);
    int offset = tw_home_read(b, places, (const tw_form *[]){number_rows(b, 0)}, 1);
    int end = tw_home_read(b, places, (const tw_form *[]){number_rows(b, 1)}, 1);
    if (points.loop_count)
        offset = tw_make(b, TW_OP_ADD, TW_I64, offset,
                         tw_graph_leaf(b->graph, TW_NODE_WRITTEN, TW_I64, 0));
    int has_room = tw_make(b, TW_OP_LT, TW_I64, offset, end);
    tw_points_scatter(&points, value, offset, tw_make_both(b, points.mask, has_room), false);
    TW_TRY(b->status);
    tw_groups_add(arena, steps, instance);
    return TW_OK;
}

tw_status tw_emit_add(tw_arena *arena, const tw_homes *homes, const tw_statement *emit,
                      tw_steps *steps, tw_error *err)
{
    TW_TRY(tw_faults_add(arena, homes, emit->stage, emit->values, emit->list_count, steps, err));
    const tw_home *marks = tw_marks_add(arena, homes, emit->stage, steps);
    tw_home *places = TW_NEW(arena, tw_home, 1);
    *places = (tw_home){.buffer.type = TW_I64, .storage = steps->storage_count, .strides = {1}};
    tw_instance *instance = TW_NEW(arena, tw_instance, 1);
    tw_builder *b = tw_builder_create(arena, homes, places, instance, err);
    tw_group *g = &b->graph->group;
    g->result = count_survivors(b, emit, marks);
    if (g->result == TW_NONE)
        return b->status;
    int64_t rows = tw_axes_volume(g->extents, g->parallel);
    g->buffers[0].high = places->buffer.high = places->extents[0] = rows + 1;
    tw_steps_add_storage(arena, steps, "emitted-counts", &places->buffer);
    tw_home_write(b, places, (const tw_form *[]){number_rows(b, 0)}, 1);
    tw_groups_add(arena, steps, instance);
    tw_step grow = {TW_STEP_GROW, .statement = emit, .counts = places->storage, .rows = rows};
    TW_PUSH(arena, steps->steps, steps->step_count, grow);
    for (int list = 0; list < emit->list_count; list++)
        TW_TRY(add_fill(arena, homes, emit, list, places, marks, steps, err));
    return TW_OK;
}
