/* The loop is cut in three. Its middle meets no edge, and so has one body, which hands loads on to
 * its next trip. */
#include "codegen/cpu/rows.h"

#include "base/numbers.h"
#include "codegen/cpu/cases.h"
#include "codegen/scalars.h"

typedef struct {
    tw_nest *nest;
    int axis;
    bool is_typical;
    tw_interval origins; /* of the whole boxes of the part in hand */
    tw_id first, low, high;
} row;

static void run_end_box(void *context, const tw_frame *box, bool is_typical)
{
    const row *r = context;
    tw_frame frame = *box;
    if (box->end[r->axis] - box->first[r->axis] == box->grid->box[r->axis]) {
        if (r->origins.least > r->origins.most)
            return;
        tw_frame_learn(&frame, frame.origin[r->axis], r->origins);
    }
    tw_box_run(r->nest, &frame, is_typical && r->is_typical);
}

static void run_end(row *r, const tw_frame *frame, tw_span span, tw_interval origins)
{
    tw_tile tile = *r->nest->tile;
    tile.axes[r->axis] = span;
    r->origins = origins;
    tw_tile_each_box(&tile, &(tw_order){1, {r->axis}}, frame, run_end_box, r);
}

static void run_middle(void *context, const tw_frame *sorted)
{
    const row *r = context;
    tw_ir *ir = r->nest->ir;
    tw_frame frame = *sorted;
    frame.origin[r->axis] =
        tw_ir_add_scaled(ir, r->first, tw_ir_loop(ir, r->low, r->high), frame.grid->box[r->axis]);
    frame.carries = tw_frame_lane_axes(sorted) & TW_AXIS(r->axis);
    tw_frame_learn(&frame, frame.origin[r->axis], r->origins);
    tw_box_run(r->nest, &frame, r->is_typical);
    if (frame.carries)
        tw_ir_carry_loads(ir, r->nest->tiling->anatomy->target->registers * 3 / 8);
    tw_ir_close(ir);
}

/* How many whole boxes of a span start before `position`. */
static tw_id count_before(tw_ir *ir, const tw_span *span, int64_t box, int64_t position)
{
    tw_id gap = tw_ir_add_scaled(ir, tw_ir_int(ir, position + box - 1), span->first, -1);
    gap = tw_ir_add_scaled(ir, gap, tw_ir_scalar_by(ir, TW_IR_LEAST, gap, 0), -1);
    return tw_ir_scalar_by(ir, TW_IR_DIVIDE, tw_ir_scalar(ir, TW_IR_LEAST, gap, span->length), box);
}

static void run_row(void *context, const tw_frame *start, bool is_typical)
{
    row r = *(const row *)context;
    tw_nest *n = r.nest;
    tw_ir *ir = n->ir;
    const tw_span *span = &n->tile->axes[r.axis];
    int64_t box = n->grid.box[r.axis], last = n->group->extents[r.axis] - box;
    tw_frame anywhere = *start;
    anywhere.origin[r.axis] = tw_ir_leaf(ir, TW_IR_SIZE, TW_NONE);
    tw_box_arrange(n, &anywhere);
    tw_interval middle = tw_cases_middle(&n->staged, &anywhere, n->group->result, r.axis);
    r.is_typical = is_typical;
    r.first = span->first;
    r.low =
        middle.least || span->skip ? count_before(ir, span, box, middle.least) : tw_ir_int(ir, 0);
    r.high = middle.most < last ? count_before(ir, span, box, middle.most + 1)
                                : tw_ir_scalar_by(ir, TW_IR_DIVIDE, span->length, box);

    tw_span head = {
        span->first, tw_ir_add_scaled(ir, tw_ir_int(ir, 0), r.low, box), {box}, span->skip};
    run_end(&r, start, head, (tw_interval){0, middle.least - 1});
    if (tw_ir_if(ir, tw_ir_scalar(ir, TW_IR_LESS, r.low, r.high))) {
        r.origins = middle;
        tw_frame_learn(&anywhere, anywhere.origin[r.axis], middle);
        tw_cases_each_row(&n->staged, &anywhere, n->group->result, r.axis, run_middle, &r);
        tw_ir_close(ir);
    }
    tw_span rest = *span;
    rest.first = tw_ir_add_scaled(ir, span->first, r.high, box);
    rest.length = tw_ir_add_scaled(ir, span->length, r.high, -box);
    rest.skip = 0;
    run_end(&r, start, rest, (tw_interval){middle.most + 1, last});
}

void tw_rows_run(tw_nest *n)
{
    tw_frame frame = tw_frame_start(&n->grid);
    tw_order others = n->parallel;
    int k = others.count - 1;
    for (; k >= 0; k--) {
        int64_t longest = n->tile->axes[others.axes[k]].lengths[0];
        if (!longest || longest > n->grid.box[others.axes[k]])
            break;
    }
    if (k < 0 || !n->grid.in_step || n->schedule->run_time) {
        tw_tile_each_box(n->tile, &others, &frame, tw_box_run, n);
        return;
    }
    row r = {n, .axis = others.axes[k]};
    for (others.count--; k < others.count; k++)
        others.axes[k] = others.axes[k + 1];
    tw_tile_each_box(n->tile, &others, &frame, run_row, &r);
}
