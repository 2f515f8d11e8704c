/* Loads and stores of a box. Its elements are sorted by address and covered with windows of one
 * vector each; the router does whatever shuffling lies between the windows and the frame. */
#include "codegen/frame.h"

#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "codegen/anatomy.h"
#include "codegen/route.h"

/* A run-time stride stands in the tables of offsets as this, times its axis's weight: far enough
 * that no window spans it, and recoverable. */
static const int64_t FAR = (int64_t)1 << 32;

typedef struct {
    int64_t offset;
    int slot;   /* where it is in the frame: (part * vectors + vector) * lanes + lane */
    tw_id base; /* that the offset counts from; only a load has several */
} element;

/* The offset of each point from the frame's origin. A box divides the digit that it lies in or is
 * a multiple of it, so these are the same for every box. */
static int64_t *point_offsets(const tw_grid *grid, const tw_site *site)
{
    int64_t *offsets = TW_NEW(grid->ir->arena, int64_t, grid->point_count);
    for (int axis = grid->axis_count - 1; axis >= 0; axis--) {
        int weight = grid->weights[axis];
        for (int c = 1; c < grid->box[axis]; c++) {
            int64_t step = site->strides[axis] != TW_NONE
                               ? FAR * c * weight
                               : tw_digits_offset(&site->layout.axes[axis], c);
            for (int i = 0; i < weight; i++)
                offsets[c * weight + i] = offsets[i] + step;
        }
    }
    return offsets;
}

/* An operation on the memory at an entry of point_offsets. */
static tw_ir_node memory_at(const tw_frame *frame, const tw_site *site, tw_id base, tw_ir_op code,
                            int64_t offset)
{
    const tw_grid *grid = frame->grid;
    TW_EACH_AXIS (axis, grid->axes) {
        if (site->strides[axis] == TW_NONE)
            continue;
        int64_t step = FAR * grid->weights[axis], coordinate = (offset + FAR / 2) / step;
        base = tw_ir_add_scaled(grid->ir, base, site->strides[axis], coordinate);
        offset -= coordinate * step;
    }
    tw_ir_node node = tw_ir_memory(grid->ir, code, site->pointer, base);
    node.number += offset;
    node.args[TW_IR_GUARD] = site->guard;
    return node;
}

static int by_offset(const void *a, const void *b)
{
    const element *x = a, *y = b;
    if (x->base != y->base)
        return x->base - y->base;
    return x->offset != y->offset ? (x->offset < y->offset ? -1 : 1) : x->slot - y->slot;
}

static void sort_elements(element *elements, int count)
{
    for (int i = 1; i < count; i++) {
        if (by_offset(&elements[i - 1], &elements[i]) > 0) {
            qsort(elements, (size_t)count, sizeof *elements, by_offset);
            return;
        }
    }
}

/* The end of the window that starts at sorted element `start` and is `span` reals long. */
static int window_end(const element *elements, int count, int start, int64_t span)
{
    int end = start;
    while (end < count && elements[end].base == elements[start].base &&
           elements[end].offset - elements[start].offset < span)
        end++;
    return end;
}

void tw_frame_arrange_as(tw_frame *frame, const tw_site *site, tw_axes axes)
{
    const tw_grid *grid = frame->grid;
    tw_arena *arena = grid->ir->arena;
    int lanes = grid->ir->lanes, unit = site->layout.imaginary == 1 ? 2 : 1, count = 0;
    int order[TW_MAX_AXES];
    for (int axis = grid->axis_count - 1; axis >= 0; axis--)
        if (grid->axes & axes & TW_AXIS(axis))
            order[count++] = axis;
    int *all = TW_NEW(arena, int, grid->point_count);
    int listed = tw_grid_list_points(grid, order, count, all);
    const int64_t *offsets = point_offsets(grid, site);
    element *elements = TW_NEW(arena, element, listed);
    count = 0;
    for (int i = 0; i < listed; i++)
        if (tw_frame_holds(frame, all[i], axes))
            elements[count++] = (element){offsets[all[i]], all[i], 0};
    sort_elements(elements, count);
    frame->vector_count = 0;
    for (int i = 0; i < count; frame->vector_count++)
        i = window_end(elements, count, i, (int64_t)lanes * unit);
    frame->points = TW_NEW(arena, int, frame->vector_count *lanes);
    memset(frame->points, 0xff, sizeof(int) * (size_t)(frame->vector_count * lanes));
    for (int start = 0, v = 0; start < count; v++) {
        int end = window_end(elements, count, start, (int64_t)lanes * unit);
        for (int i = start; i < end; i++)
            frame->points[v * lanes + (int)(elements[i].offset - elements[start].offset) / unit] =
                elements[i].slot;
        start = end;
    }
}

/* Appends the elements of one part of one vector. */
static int list_elements(const tw_frame *frame, const tw_site *site, const int64_t *offsets,
                         int request, element *elements)
{
    int lanes = frame->grid->ir->lanes, count = 0;
    const int *points = frame->points + (ptrdiff_t)(request % frame->vector_count) * lanes;
    int64_t part = request / frame->vector_count * site->layout.imaginary;
    for (int l = 0; l < lanes; l++)
        if (points[l] != TW_NONE)
            elements[count++] = (element){offsets[points[l]] + part, request * lanes + l, 0};
    return count;
}

/* Loads a vector that needs no shuffle, because it is one element or lies in order. */
static tw_id load_directly(const tw_frame *frame, const tw_site *site, const element *elements,
                           int count)
{
    tw_id base = elements[0].base;
    tw_ir *ir = frame->grid->ir;
    bool same = true, in_order = true;
    uint32_t mask = 0;
    for (int i = 0; i < count; i++) {
        if (elements[i].base != base)
            return TW_NONE;
        same &= elements[i].offset == elements[0].offset;
        in_order &= elements[i].offset - elements[0].offset == elements[i].slot - elements[0].slot;
        mask |= 1U << elements[i].slot % ir->lanes;
    }
    if (same)
        return tw_ir_value(ir, memory_at(frame, site, base, TW_IR_BROADCAST, elements[0].offset));
    if (!in_order)
        return TW_NONE;
    tw_ir_node load = memory_at(frame, site, base, TW_IR_LOAD, elements[0].offset);
    load.number -= elements[0].slot % ir->lanes;
    load.mask = mask;
    return tw_ir_value(ir, load);
}

/* The first window starts `lead` lanes before its first element. */
static void load_windows(const tw_frame *frame, const tw_site *site, const element *elements,
                         int count, int lead, tw_lane *wanted)
{
    tw_ir *ir = frame->grid->ir;
    for (int start = 0, end; start < count; start = end, lead = 0) {
        end = window_end(elements, count, start, ir->lanes - lead);
        int64_t first = elements[start].offset - lead;
        uint32_t mask = 0;
        for (int i = start; i < end; i++)
            mask |= 1U << (elements[i].offset - first);
        tw_ir_node load = memory_at(frame, site, elements[start].base,
                                    mask == 1 ? TW_IR_BROADCAST : TW_IR_LOAD, first);
        load.mask = mask == 1 ? 0 : mask;
        tw_id window = tw_ir_value(ir, load);
        for (int i = start; i < end; i++)
            wanted[elements[i].slot] = (tw_lane){window, (int)(elements[i].offset - first)};
    }
}

/* Vectors that share no element with each other gain nothing from a common window. Where loads are
 * carried, the last window of a run is whole, so that it can be the first of the next box's. */
static void load_runs(const tw_frame *frame, const tw_site *site, const element *elements,
                      int count, int requests, tw_lane *wanted)
{
    tw_ir *ir = frame->grid->ir;
    int *ends = TW_NEW(ir->arena, int, requests);
    for (int i = 0; i < count; i++)
        ends[elements[i].slot / ir->lanes] = i + 1;
    for (int start = 0, end = 0, i = 0; i < count; i++) {
        end = (int)tw_max(end, ends[elements[i].slot / ir->lanes]);
        if (i + 1 == end && window_end(elements, (int)tw_min(count, i + 2), i, 1) == end) {
            int64_t span = elements[i].offset - elements[start].offset + 1;
            bool is_led =
                frame->carries && span > ir->lanes && elements[i].base == elements[start].base;
            int lead = is_led ? (int)(tw_round_up(span, ir->lanes) - span) : 0;
            load_windows(frame, site, elements + start, end - start, lead, wanted);
            start = end;
        }
    }
}

/* Which windows a vector is shuffled from depends on what is loaded with it, so equal vectors would
 * not merge by themselves: x[i,c] over a box's components, say, and x[i,0]. Gives NULL if unsure.
 */
static tw_ir_node *ask_for(const tw_frame *frame, const tw_site *site, const tw_whence *sources)
{
    tw_ir *ir = frame->grid->ir;
    int64_t offsets[ir->lanes];
    if (sources[0].base == TW_NONE)
        return NULL;
    for (int l = 0; l < ir->lanes; l++) {
        if (sources[l].base != TW_NONE && sources[l].base != sources[0].base)
            return NULL;
        offsets[l] = sources[l].base == TW_NONE ? INT64_MIN : sources[l].offset - sources[0].offset;
    }
    tw_ir_node node = memory_at(frame, site, sources[0].base, TW_IR_ELEMENTS, sources[0].offset);
    node.list = offsets;
    node.count = ir->lanes;
    tw_id id = tw_ir_value(ir, node);
    return ir->nodes[id];
}

tw_id *tw_sources_load(const tw_frame *frame, const tw_site *site, const tw_whence *sources,
                       int requests, bool sparingly)
{
    tw_ir *ir = frame->grid->ir;
    int lanes = ir->lanes, count = 0;
    tw_id *values = TW_NEW(ir->arena, tw_id, requests);
    element *elements = TW_NEW(ir->arena, element, requests * lanes);
    tw_ir_node **asked = TW_NEW(ir->arena, tw_ir_node *, requests);
    for (int r = 0; r < requests; r++) {
        int listed = 0;
        for (int slot = r * lanes; slot < (r + 1) * lanes; slot++)
            if (sources[slot].base != TW_NONE)
                elements[count + listed++] =
                    (element){sources[slot].offset, slot, sources[slot].base};
        values[r] = sparingly ? TW_NONE : load_directly(frame, site, elements + count, listed);
        if (values[r] == TW_NONE && !sparingly)
            asked[r] = ask_for(frame, site, sources + (ptrdiff_t)r * lanes);
        values[r] = asked[r] ? asked[r]->answer - 1 : values[r];
        count += values[r] == TW_NONE ? listed : 0;
    }
    if (count) {
        tw_lane *wanted = TW_NEW(ir->arena, tw_lane, requests * lanes);
        for (int slot = 0; slot < requests * lanes; slot++)
            wanted[slot] = (tw_lane){values[slot / lanes], slot % lanes};
        sort_elements(elements, count);
        if (sparingly)
            load_runs(frame, site, elements, count, requests, wanted);
        else
            load_windows(frame, site, elements, count, 0, wanted);
        tw_route(ir, wanted, requests, values);
    }
    for (int r = 0; r < requests; r++) {
        if (asked[r] && !asked[r]->answer)
            asked[r]->answer = values[r] + 1;
        values[r] = asked[r] ? asked[r]->answer - 1 : values[r];
    }
    return values;
}

void tw_frame_sources(const tw_frame *frame, const tw_site *site, tw_whence *sources)
{
    tw_ir *ir = frame->grid->ir;
    int slots = frame->vector_count * ir->lanes, parts = tw_type_parts(site->layout.type);
    const int64_t *offsets = point_offsets(frame->grid, site);
    tw_id base = tw_site_offset(ir, site, frame->grid->axis_count, frame->origin);
    for (int slot = 0; slot < slots * parts; slot++) {
        int point = frame->points[slot % slots];
        sources[slot] =
            point == TW_NONE
                ? (tw_whence){TW_NONE, 0}
                : (tw_whence){base, offsets[point] + slot / slots * site->layout.imaginary};
    }
}

tw_bundle tw_frame_load(const tw_frame *frame, const tw_site *site)
{
    tw_ir *ir = frame->grid->ir;
    int parts = tw_type_parts(site->layout.type), count = frame->vector_count * parts;
    tw_whence *sources = TW_NEW(ir->arena, tw_whence, count * ir->lanes);
    tw_frame_sources(frame, site, sources);
    tw_id *values = tw_sources_load(frame, site, sources, count, false);
    return (tw_bundle){values, parts == 2 ? values + frame->vector_count : NULL};
}

static element *sorted_elements(const tw_frame *frame, const tw_site *site, int *count)
{
    tw_ir *ir = frame->grid->ir;
    int requests = frame->vector_count * tw_type_parts(site->layout.type);
    const int64_t *offsets = point_offsets(frame->grid, site);
    element *elements = TW_NEW(ir->arena, element, requests * ir->lanes);
    *count = 0;
    for (int r = 0; r < requests; r++)
        *count += list_elements(frame, site, offsets, r, elements + *count);
    sort_elements(elements, *count);
    return elements;
}

static void stream_windows(tw_ir *ir, const tw_ir_node *stores, int count, int phase)
{
    int size = tw_types[stores[0].type].size;
    for (int w = 0; w < count; w++) {
        tw_ir_node store = stores[w];
        int64_t constant, step;
        tw_ir_split(ir, store.args[0], &constant, &step);
        int64_t bits = (phase + store.number * size) | step * size | TW_LINE_BYTES;
        store.code = TW_IR_STREAM;
        store.alignment = (int)(bits & -bits);
        tw_ir_statement(ir, store);
    }
}

tw_windows tw_frame_windows(const tw_frame *frame, const tw_site *site, tw_bundle values)
{
    tw_ir *ir = frame->grid->ir;
    int lanes = ir->lanes, count, windows = 0;
    const element *elements = sorted_elements(frame, site, &count);
    tw_id base = tw_site_offset(ir, site, frame->grid->axis_count, frame->origin);
    tw_id zero = tw_ir_constant(ir, (tw_value){.type = site->layout.type});
    for (int i = 0; i < count; windows++)
        i = window_end(elements, count, i, lanes);
    tw_lane *wanted = TW_NEW(ir->arena, tw_lane, windows * lanes);
    tw_ir_node *stores = TW_NEW(ir->arena, tw_ir_node, windows);
    int *points = TW_NEW(ir->arena, int, windows);
    memset(wanted, 0xff, sizeof *wanted * (size_t)(windows * lanes));
    for (int start = 0, w = 0, end; start < count; start = end, w++) {
        end = window_end(elements, count, start, lanes);
        stores[w] = memory_at(frame, site, base, TW_IR_STORE, elements[start].offset);
        points[w] = frame->points[elements[start].slot % (frame->vector_count * lanes)];
        for (int i = start; i < end; i++) {
            int lane = (int)(elements[i].offset - elements[start].offset);
            int v = elements[i].slot / lanes - frame->vector_count;
            tw_id from = v < 0         ? values.real[v + frame->vector_count]
                         : values.imag ? values.imag[v]
                                       : zero;
            wanted[w * lanes + lane] = (tw_lane){from, elements[i].slot % lanes};
            stores[w].mask |= 1U << lane;
        }
    }
    tw_id *routed = TW_NEW(ir->arena, tw_id, windows);
    tw_route(ir, wanted, windows, routed);
    for (int w = 0; w < windows; w++)
        stores[w].args[1] = routed[w];
    return (tw_windows){windows, stores, points};
}

void tw_frame_store(const tw_frame *frame, const tw_site *site, tw_bundle values, int phase)
{
    tw_ir *ir = frame->grid->ir;
    tw_windows windows = tw_frame_windows(frame, site, values);
    tw_id plain = tw_ir_int(ir, 1);
    if (phase != TW_NONE) {
        tw_id streams =
            tw_ir_scalar_by(ir, TW_IR_EQUAL, tw_ir_leaf(ir, TW_IR_PHASE, site->pointer), phase);
        plain = tw_ir_add_scaled(ir, plain, streams, -1);
        tw_ir_open_if(ir, streams);
        stream_windows(ir, windows.stores, windows.count, phase);
        tw_ir_close(ir);
        tw_ir_open_if(ir, plain);
    }
    for (int w = 0; w < windows.count; w++)
        tw_ir_statement(ir, windows.stores[w]);
    if (phase != TW_NONE)
        tw_ir_close(ir);
}

void tw_frame_prefetch(const tw_frame *frame, const tw_site *site, tw_ir_op code)
{
    tw_ir *ir = frame->grid->ir;
    int count, line = TW_LINE_BYTES / tw_types[ir->pointers[site->pointer].type].size;
    const element *elements = sorted_elements(frame, site, &count);
    tw_id base = tw_site_offset(ir, site, frame->grid->axis_count, frame->origin);
    for (int start = 0, end; start < count; start = end) {
        end = window_end(elements, count, start, line);
        tw_ir_statement(ir, memory_at(frame, site, base, code, elements[start].offset));
        bool ends_run = end == count || elements[end].offset - elements[start].offset > line;
        if (ends_run && !frame->grid->in_step) /* a stencil's next box goes on from there */
            tw_ir_statement(ir, memory_at(frame, site, base, code, elements[end - 1].offset));
    }
}
