/* Splits spans into tiles and boxes. With constant extents each tail gets a body of its exact size;
 * with run-time extents it goes one position at a time. */
#include "codegen/loops.h"

static tw_id count_along(tw_ir *ir, const tw_span *span, int64_t size)
{
    if (span->lengths[0] && span->lengths[0] <= size)
        return tw_ir_int(ir, 1);
    return tw_ir_scalar_by(ir, TW_IR_DIVIDE, tw_ir_offset(ir, span->length, size - 1), size);
}

tw_id tw_tile_count(tw_ir *ir, const tw_tile *tile, const tw_order *order, const int64_t *sizes)
{
    tw_id count = tw_ir_int(ir, 1);
    for (int k = 0; k < order->count; k++) {
        int axis = order->axes[k];
        count =
            tw_ir_scalar(ir, TW_IR_TIMES, count, count_along(ir, &tile->axes[axis], sizes[axis]));
    }
    return count;
}

static void narrow_span(tw_ir *ir, tw_span *span, int64_t size, tw_id index)
{
    span->first = tw_ir_add_scaled(ir, span->first, index, size);
    bool divides = span->lengths[0] != 0;
    for (int i = TW_MAX_LENGTHS - 1; i > 0; i--) {
        span->lengths[i] = span->lengths[i - 1] % size;
        divides &= span->lengths[i] == 0;
    }
    span->lengths[0] = span->lengths[0] ? size : 0;
    tw_id left = tw_ir_add_scaled(ir, span->length, index, -size);
    span->length = divides ? tw_ir_int(ir, size) : tw_ir_scalar_by(ir, TW_IR_LEAST, left, size);
}

void tw_tile_narrow(tw_ir *ir, tw_tile *tile, const tw_order *order, const int64_t *sizes,
                    tw_id index)
{
    tw_id counts[TW_MAX_AXES], one = tw_ir_int(ir, 1);
    int outermost = order->count;
    for (int k = order->count - 1; k >= 0; k--) {
        counts[k] = count_along(ir, &tile->axes[order->axes[k]], sizes[order->axes[k]]);
        outermost = counts[k] != one ? k : outermost;
    }
    for (int k = order->count - 1; k >= outermost; k--) {
        if (counts[k] == one)
            continue;
        tw_id along = k == outermost ? index : tw_ir_scalar(ir, TW_IR_REMAINDER, index, counts[k]);
        narrow_span(ir, &tile->axes[order->axes[k]], sizes[order->axes[k]], along);
        index = tw_ir_scalar(ir, TW_IR_DIVIDE, index, counts[k]);
    }
}

tw_frame tw_frame_start(const tw_grid *grid)
{
    tw_frame frame = {.grid = grid};
    for (int axis = 0; axis < grid->axis_count; axis++) {
        frame.origin[axis] = tw_ir_int(grid->ir, 0);
        frame.end[axis] = (int)grid->box[axis];
    }
    return frame;
}

typedef struct {
    const tw_tile *tile;
    const tw_order *order;
    tw_frame frame;
    tw_box_body *body;
    void *context;
} sweep;

static void sweep_axis(sweep *s, int k, bool is_typical);

/* Sweeps the remaining axes within the block that was just opened, and closes it. */
static void descend(sweep *s, int k, tw_id origin, int64_t first, int64_t end, bool is_typical)
{
    int axis = s->order->axes[k];
    s->frame.origin[axis] = origin;
    s->frame.first[axis] = (int)first;
    s->frame.end[axis] = (int)end;
    sweep_axis(s, k + 1, is_typical);
    tw_ir_close(s->frame.grid->ir);
}

static void sweep_axis(sweep *s, int k, bool is_typical)
{
    if (k == s->order->count) {
        s->body(s->context, &s->frame, is_typical);
        return;
    }
    tw_ir *ir = s->frame.grid->ir;
    const tw_span *span = &s->tile->axes[s->order->axes[k]];
    int64_t box = s->frame.grid->box[s->order->axes[k]], trips;
    tw_id zero = tw_ir_int(ir, 0), start = zero;
    tw_id whole = tw_ir_scalar_by(ir, TW_IR_DIVIDE, span->length, box);
    tw_id rest = tw_ir_scalar_by(ir, TW_IR_REMAINDER, span->length, box);
    tw_id tail = tw_ir_add_scaled(ir, span->first, whole, box);
    if (span->skip) {
        start = tw_ir_scalar(ir, TW_IR_LESS, span->first, zero);
        if (tw_ir_if(ir, start))
            descend(s, k, span->first, span->skip, box, false);
    }
    bool has_whole =
        !(tw_ir_is_int(ir, tw_ir_add_scaled(ir, whole, start, -1), &trips) && trips <= 0) &&
        !(span->lengths[0] && span->lengths[0] < box);
    if (has_whole)
        descend(s, k, tw_ir_add_scaled(ir, span->first, tw_ir_loop(ir, start, whole), box), 0, box,
                is_typical);
    if (!span->lengths[0] && box > 1)
        descend(s, k, tw_ir_add_scaled(ir, tail, tw_ir_loop(ir, zero, rest), 1), 0, 1, false);
    for (int i = 0; i < TW_MAX_LENGTHS; i++) {
        int64_t size = span->lengths[i] % box;
        bool is_new = size != 0;
        for (int earlier = 0; earlier < i; earlier++)
            is_new &= size != span->lengths[earlier] % box;
        if (is_new && tw_ir_if(ir, tw_ir_scalar_by(ir, TW_IR_EQUAL, rest, size)))
            descend(s, k, tail, 0, size, is_typical && !has_whole && i == 0);
    }
}

/* gcc takes time exponential in the depth of a nest, so the outer loops of a deep one become a
 * single loop, as far as they have no partial boxes. */
static tw_order find_merged(const tw_tile *tile, const tw_order *order, const tw_grid *grid)
{
    enum { DEEPEST = 5 };
    int depth = 0;
    for (int k = 0; k < order->count; k++)
        depth += tile->axes[order->axes[k]].lengths[0] > grid->box[order->axes[k]];
    tw_order merged = {0};
    for (int k = 0; depth > DEEPEST && k < order->count; k++) {
        const tw_span *span = &tile->axes[order->axes[k]];
        int64_t box = grid->box[order->axes[k]];
        if (span->lengths[0] <= box)
            continue;
        if (span->skip || span->lengths[0] % box || span->lengths[1] % box ||
            span->lengths[2] % box)
            break;
        merged.axes[merged.count++] = order->axes[k];
        depth--;
    }
    return merged;
}

void tw_tile_each_box(const tw_tile *tile, const tw_order *order, const tw_frame *frame,
                      tw_box_body *body, void *context)
{
    const tw_grid *grid = frame->grid;
    tw_tile narrowed = *tile;
    tw_order merged = find_merged(tile, order, grid);
    tw_id index = tw_ir_loop(grid->ir, tw_ir_int(grid->ir, 0),
                             tw_tile_count(grid->ir, tile, &merged, grid->box));
    tw_tile_narrow(grid->ir, &narrowed, &merged, grid->box, index);
    sweep s = {&narrowed, order, *frame, body, context};
    sweep_axis(&s, 0, true);
    tw_ir_close(grid->ir);
}
