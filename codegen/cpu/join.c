/* Gives each row of a tile its slot, and each store its row. The rest is tw_join in the prelude. */
#include "codegen/cpu/join.h"

#include "base/numbers.h"
#include "codegen/graph.h"

enum { SLOT_BYTES = TW_LINE_BYTES + 8 }; /* a vector and an address */

bool tw_join_is_possible(const tw_tiling *tiling)
{
    tw_type part = tw_types[tiling->anatomy->group->buffers[0].type].part;
    return tiling->anatomy->target->vector_bytes == TW_LINE_BYTES &&
           tiling->lanes * tw_types[part].size == TW_LINE_BYTES &&
           !tiling->anatomy->group->buffers[0].imaginary; /* a row has one slot */
}

tw_runs tw_join_runs(const tw_tiling *tiling)
{
    const tw_group *g = tiling->anatomy->group;
    const int64_t *box = tiling->tiles[TW_AT_USE], *tile = tiling->tiles[TW_AT_INNER];
    int sorted[TW_MAX_AXES], depths[TW_MAX_AXES];
    for (int k = 0; k < g->axis_count; k++)
        depths[tiling->schedule->order[k]] = k;
    int count = tw_axes_by_stride(g->accesses[0].strides, g->parallel, sorted);
    int looping = TW_NONE; /* the outermost loop along the run so far */
    tw_runs runs = {.length = 1};
    for (int k = 0; k < count && g->accesses[0].strides[sorted[k]] == runs.length; k++) {
        int axis = sorted[k];
        bool loops = tile[axis] > box[axis];
        if (looping != TW_NONE && (box[axis] > 1 || (loops && depths[axis] > depths[looping])))
            break;
        runs.along |= TW_AXIS(axis);
        runs.length *= tile[axis];
        looping = loops ? axis : looping;
        if (tile[axis] < g->extents[axis])
            break;
    }
    runs.rows = tw_axes_volume(tile, g->parallel & ~runs.along);
    return runs;
}

size_t tw_join_bytes(const tw_tiling *tiling)
{
    return (size_t)tw_round_up(tw_join_runs(tiling).rows * SLOT_BYTES, TW_LINE_BYTES);
}

static tw_ir_node on_slots(const tw_joiner *joiner, tw_ir_op code, tw_ir_node node)
{
    node.code = code;
    node.source = joiner->slots.pointer;
    node.alignment = joiner->count;
    return node;
}

void tw_joiner_start(tw_ir *ir, const tw_tiling *tiling, size_t scratch_offset, tw_joiner *joiner)
{
    const tw_group *g = tiling->anatomy->group;
    tw_layout layout = {.type = TW_U8};
    int ordered[TW_MAX_AXES];
    tw_axes across = g->parallel & ~tw_join_runs(tiling).along;
    joiner->count = 1;
    for (int axis = 0; axis < g->axis_count; axis++)
        layout.axes[axis].split = 1;
    for (int k = tw_tiling_order(tiling, across, ordered) - 1; k >= 0; k--) {
        layout.axes[ordered[k]].coarse = joiner->count;
        joiner->count *= (int)tiling->tiles[TW_AT_INNER][ordered[k]];
    }
    int pointer =
        tw_ir_add_pointer(ir, (tw_ir_pointer){TW_U8, TW_NONE, .scratch_offset = scratch_offset});
    tw_site_make(ir, pointer, g->axis_count, &layout, &joiner->slots);
    tw_ir_statement(ir, on_slots(joiner, TW_IR_JOIN_START, tw_ir_blank(TW_IR_FENCE, TW_I64)));
}

void tw_joiner_store(const tw_joiner *joiner, const tw_frame *frame, const tw_site *site,
                     tw_bundle values)
{
    const tw_grid *grid = frame->grid;
    tw_windows windows = tw_frame_windows(frame, site, values);
    for (int w = 0; w < windows.count; w++) {
        tw_ir_node store = windows.stores[w];
        tw_id position[TW_MAX_AXES];
        for (int axis = 0; axis < grid->axis_count; axis++)
            position[axis] = tw_ir_offset(grid->ir, frame->origin[axis],
                                          tw_grid_coordinate(grid, windows.points[w], axis));
        bool has_gaps = store.mask & (store.mask + 1);
        if (!has_gaps) {
            store = on_slots(joiner, TW_IR_JOIN, store);
            store.args[2] = tw_site_offset(grid->ir, &joiner->slots, grid->axis_count, position);
        }
        tw_ir_statement(grid->ir, store);
    }
}

void tw_joiner_finish(tw_ir *ir, const tw_joiner *joiner)
{
    tw_ir_statement(ir, on_slots(joiner, TW_IR_JOIN_END, tw_ir_blank(TW_IR_FENCE, TW_I64)));
}
