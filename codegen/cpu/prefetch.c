/* Cuts a box of memory into one share for each tick: some rows of it, or a piece of one row. */
#include "codegen/cpu/prefetch.h"

#include <stdlib.h>

#include "base/numbers.h"
#include "codegen/graph.h"

enum { UNROLLED_LINES = 8 };

/* The offset of the lowest address in a row. */
static tw_id row_offset(const tw_prefetcher *p, const tw_fetch *fetch, tw_axes along, tw_id row)
{
    tw_ir *ir = p->ir;
    tw_id position[TW_MAX_AXES];
    int sorted[TW_MAX_AXES];
    tw_axes across = 0;
    TW_EACH_AXIS (axis, fetch->axes) {
        bool falls = (along & TW_AXIS(axis)) && fetch->strides[axis] < 0;
        position[axis] =
            tw_ir_offset(ir, fetch->origin[axis], falls ? fetch->extents[axis] - 1 : 0);
        across |= fetch->extents[axis] > 1 ? TW_AXIS(axis) & ~along : 0;
    }
    int count = tw_axes_by_stride(fetch->strides, across, sorted);
    for (int k = 0; k < count; k++) {
        int axis = sorted[k];
        tw_id digit =
            k + 1 == count ? row : tw_ir_scalar_by(ir, TW_IR_REMAINDER, row, fetch->extents[axis]);
        position[axis] = tw_ir_add_scaled(ir, position[axis], digit, 1);
        row = tw_ir_scalar_by(ir, TW_IR_DIVIDE, row, fetch->extents[axis]);
    }
    return tw_site_offset(ir, fetch->site, p->axis_count, position);
}

static void fetch_lines(tw_ir *ir, int pointer, tw_id offset, int64_t lines, int64_t line)
{
    bool loops = lines > UNROLLED_LINES;
    if (loops)
        offset = tw_ir_add_scaled(ir, offset,
                                  tw_ir_loop(ir, tw_ir_int(ir, 0), tw_ir_int(ir, lines)), line);
    for (int64_t l = 0; l < (loops ? 1 : lines); l++)
        tw_ir_statement(
            ir, tw_ir_memory(ir, TW_IR_PREFETCH_FAR, pointer, tw_ir_offset(ir, offset, l * line)));
    if (loops)
        tw_ir_close(ir);
}

static void fetch_share(const tw_prefetcher *p, const tw_fetch *fetch, tw_id tick)
{
    tw_ir *ir = p->ir;
    tw_type type = fetch->site->layout.type;
    int64_t size = tw_types[type].size, line = TW_LINE_BYTES / tw_types[tw_types[type].part].size;
    tw_runs runs =
        tw_runs_of_box(fetch->strides, fetch->extents, fetch->axes, TW_LINE_BYTES / size);
    int64_t lines = tw_divide_up((runs.length - 1) * size, TW_LINE_BYTES) + 1;
    int64_t piece_lines = tw_divide_up(lines, tw_max(p->ticks / runs.rows, 1));
    int64_t pieces = tw_divide_up(lines, piece_lines), total = runs.rows * pieces;
    int64_t each = tw_divide_up(total, p->ticks);
    /* With more ticks than pieces, only every so many ticks fetch. */
    int64_t period = tw_max(p->ticks / total, 1);
    tw_ir_open_if(ir, tw_ir_scalar_by(ir, TW_IR_EQUAL,
                                      tw_ir_scalar_by(ir, TW_IR_REMAINDER, tick, period), 0));
    tw_id first = tw_ir_add_scaled(ir, tw_ir_int(ir, 0),
                                   tw_ir_scalar_by(ir, TW_IR_DIVIDE, tick, period), each);
    tw_id piece = tw_ir_loop(
        ir, first, tw_ir_scalar_by(ir, TW_IR_LEAST, tw_ir_offset(ir, first, each), total));
    tw_id offset =
        row_offset(p, fetch, runs.along, tw_ir_scalar_by(ir, TW_IR_DIVIDE, piece, pieces));
    offset = tw_ir_add_scaled(ir, offset, tw_ir_scalar_by(ir, TW_IR_REMAINDER, piece, pieces),
                              piece_lines * line);
    fetch_lines(ir, fetch->site->pointer, offset, piece_lines, line);
    tw_ir_close(ir);
    tw_ir_close(ir);
}

void tw_prefetcher_start(tw_prefetcher *p)
{
    if (p->count)
        p->clock = tw_ir_variable(p->ir, tw_ir_int(p->ir, 0));
}

void tw_prefetcher_tick(const tw_prefetcher *p)
{
    if (!p->count)
        return;
    tw_id tick = tw_ir_get(p->ir, p->clock);
    tw_ir_set(p->ir, p->clock, tw_ir_offset(p->ir, tick, 1));
    for (int f = 0; f < p->count; f++)
        fetch_share(p, &p->fetches[f], tick);
}

void tw_prefetcher_finish(const tw_prefetcher *p)
{
    if (!p->count)
        return;
    tw_id tick = tw_ir_loop(p->ir, tw_ir_get(p->ir, p->clock), tw_ir_int(p->ir, p->ticks));
    for (int f = 0; f < p->count; f++)
        fetch_share(p, &p->fetches[f], tick);
    tw_ir_close(p->ir);
}
