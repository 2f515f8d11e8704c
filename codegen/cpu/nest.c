/* The one nest: tasks, passes, tiles and boxes, with stages computed at their levels. */
#include "codegen/cpu/nest.h"

#include <stdlib.h>

#include "base/numbers.h"
#include "codegen/components.h"
#include "codegen/cpu/ahead.h"
#include "codegen/cpu/box.h"
#include "codegen/cpu/cases.h"
#include "codegen/cpu/rows.h"
#include "codegen/graph.h"
#include "codegen/indirect.h"
#include "codegen/reach.h"

/* Nominal accesses come after the `real` ones, and keep their constant strides. */
static void make_sites(tw_nest *n, int real)
{
    const tw_group *g = n->group;
    n->sites = tw_sites_make(n->ir, g);
    for (int a = 0; n->schedule->run_time && a < real; a++)
        for (int axis = 0; axis < g->axis_count; axis++)
            if (llabs(g->accesses[a].strides[axis]) > 1)
                n->sites[a].strides[axis] = tw_ir_leaf(n->ir, TW_IR_SIZE, tw_size_slot(g, a, axis));
}

static void make_scratch_site(tw_nest *n, const tw_layout *layout, tw_site *site)
{
    tw_ir_pointer pointer = {tw_types[layout->type].part, TW_NONE,
                             .scratch_offset = n->scratch_bytes};
    tw_site_make(n->ir, tw_ir_add_pointer(n->ir, pointer), n->group->axis_count, layout, site);
    n->scratch_bytes += tw_layout_bytes(layout);
}

static void make_scratch(tw_nest *n)
{
    const tw_anatomy *anatomy = n->tiling->anatomy;
    const tw_site **staged = TW_NEW(n->ir->arena, const tw_site *, n->group->node_count);
    tw_layout layout;
    for (int s = 0; s < anatomy->stage_count; s++) {
        if (n->schedule->places[s] == TW_AT_USE)
            continue;
        tw_tiling_stage_layout(n->tiling, s, &layout);
        make_scratch_site(n, &layout, &n->stages[s]);
        staged[anatomy->stages[s].node] = &n->stages[s];
    }
    if (n->schedule->store == TW_STORE_BUFFERED) {
        tw_tiling_buffer_layout(n->tiling, &layout);
        make_scratch_site(n, &layout, &n->buffer);
    }
    if (n->schedule->join)
        tw_joiner_start(n->ir, n->tiling, n->scratch_bytes, &n->joiner);
    n->plain = n->staged = (tw_formulas){n->ir, n->group, n->extents, n->sites, NULL};
    n->staged.staged = staged;
}

typedef struct {
    const tw_formulas *formulas;
    const tw_site *site;
    int node;
} filling;

static void fill_case(void *context, const tw_frame *frame)
{
    const filling *f = context;
    tw_bundle values = tw_formula_evaluate(f->formulas, frame, f->node, (tw_bundle){0});
    tw_frame_store(frame, f->site, values, TW_NONE);
}

static void fill_box(void *context, const tw_frame *box, bool is_typical)
{
    (void)is_typical;
    const filling *f = context;
    tw_frame frame = *box;
    tw_ir_pin_loads(f->formulas->ir);
    tw_frame_arrange_as(&frame, f->site, frame.grid->axes);
    tw_cases_each(f->formulas, &frame, f->node, fill_case, context);
}

/* Computes the region of a stage that `tile` needs, walking it in the order of its source. */
static void fill_stage(tw_nest *n, int s, const tw_tile *tile)
{
    const tw_reused *stage = &n->tiling->anatomy->stages[s];
    tw_site *site = &n->stages[s];
    tw_tile region = *tile;
    int64_t halo[TW_MAX_AXES] = {0}, box[TW_MAX_AXES];
    tw_stage_region(stage, halo);
    TW_EACH_AXIS (axis, stage->axes) {
        tw_span *span = &region.axes[axis];
        site->origin[axis] = span->first = tw_ir_offset(n->ir, span->first, -stage->below[axis]);
        span->length = tw_ir_offset(n->ir, span->length, halo[axis]);
        for (int i = 0; i < TW_MAX_LENGTHS; i++)
            span->lengths[i] += span->lengths[i] ? halo[axis] : 0;
    }
    tw_order order;
    int rising[TW_MAX_AXES];
    order.count = tw_axes_by_stride(n->group->accesses[stage->access].strides, stage->axes, rising);
    for (int k = 0; k < order.count; k++)
        order.axes[k] = rising[order.count - 1 - k];
    tw_grid grid;
    tw_tiling_stage_box(n->tiling, s, &site->layout, box);
    tw_grid_make(n->ir, n->group->axis_count, box, stage->axes, &grid);
    tw_frame frame = tw_frame_start(&grid);
    tw_tile_each_box(&region, &order, &frame, fill_box, &(filling){&n->plain, site, stage->node});
}

static void fill_stages(tw_nest *n, tw_place place, const tw_tile *tile)
{
    for (int s = 0; s < n->tiling->anatomy->stage_count; s++)
        if (n->schedule->places[s] == place)
            fill_stage(n, s, tile);
}

typedef struct {
    tw_nest *nest;
    tw_id length;
} flushing;

static void flush_row(void *context, const tw_frame *row, bool is_typical)
{
    (void)is_typical;
    const flushing *f = context;
    tw_nest *n = f->nest;
    tw_prefetcher_tick(&n->prefetcher);
    tw_ir_node copy =
        tw_ir_memory(n->ir, TW_IR_STREAM_COPY, n->sites[0].pointer,
                     tw_site_offset(n->ir, &n->sites[0], n->group->axis_count, row->origin));
    copy.source = n->buffer.pointer;
    copy.args[1] = tw_site_offset(n->ir, &n->buffer, n->group->axis_count, row->origin);
    copy.args[2] = f->length;
    tw_ir_statement(n->ir, copy);
}

static void flush_buffer(tw_nest *n, const tw_tile *tile)
{
    tw_layout layout;
    tw_runs runs = tw_tiling_buffer_layout(n->tiling, &layout);
    tw_grid grid;
    tw_grid_make(n->ir, n->group->axis_count, NULL, 0, &grid);
    tw_frame frame = tw_frame_start(&grid);
    flushing f = {n, tw_ir_int(n->ir, tw_type_parts(layout.type))};
    TW_EACH_AXIS (axis, runs.along) {
        frame.origin[axis] = tile->axes[axis].first;
        f.length = tw_ir_scalar(n->ir, TW_IR_TIMES, f.length, tile->axes[axis].length);
    }
    tw_order across = {0};
    TW_EACH_AXIS (axis, n->group->parallel & ~runs.along)
        across.axes[across.count++] = (int)axis;
    tw_tile_each_box(tile, &across, &frame, flush_row, &f);
}

static void plan_prefetch(tw_nest *n, const tw_tile *next)
{
    const tw_tiling *tiling = n->tiling;
    tw_prefetcher *p = &n->prefetcher;
    *p = (tw_prefetcher){n->ir, n->group->axis_count, .ticks = tw_tiling_ticks(tiling, n->pieces)};
    for (int a = 0; a < n->group->access_count && p->count < TW_MAX_FETCHES; a++) {
        if (!tw_tiling_prefetches(tiling, a))
            continue;
        tw_fetch *fetch = &p->fetches[p->count++];
        fetch->site = &n->sites[a];
        fetch->strides = n->group->accesses[a].strides;
        fetch->axes = tw_access_axes(n->group, &n->group->accesses[a]);
        TW_EACH_AXIS (axis, fetch->axes) {
            fetch->origin[axis] = next->axes[axis].first;
            fetch->extents[axis] = tiling->tiles[TW_AT_INNER][axis];
        }
    }
    tw_prefetcher_start(p);
}

/* One pass over the inner tiles of an outer tile. */
static void run_pass(tw_nest *n, const tw_tile *outer, tw_id pass)
{
    tw_ir *ir = n->ir;
    const int64_t *sizes = n->tiling->tiles[TW_AT_INNER];
    tw_tile tile = *outer, next = *outer;
    tw_tile_narrow(ir, &tile, &n->reduced, sizes, pass);
    fill_stages(n, TW_AT_OUTER, &tile);

    tw_id count = tw_tile_count(ir, outer, &n->parallel, sizes);
    tw_id index = tw_ir_loop(ir, tw_ir_int(ir, 0), count), following = tw_ir_offset(ir, index, 1);
    tw_id wraps = tw_ir_scalar(ir, TW_IR_EQUAL, following, count);
    tw_tile_narrow(ir, &tile, &n->parallel, sizes, index);
    tw_tile_narrow(ir, &next, &n->reduced, sizes, tw_ir_add_scaled(ir, pass, wraps, 1));
    tw_tile_narrow(
        ir, &next, &n->parallel, sizes,
        tw_ir_add_scaled(ir, following, tw_ir_scalar(ir, TW_IR_TIMES, wraps, count), -1));
    bool may_skip = tw_box_skip_unwritten(n, &tile, NULL);
    fill_stages(n, TW_AT_INNER, &tile);
    plan_prefetch(n, &next);
    TW_EACH_AXIS (axis, n->group->parallel)
        n->buffer.origin[axis] = n->joiner.slots.origin[axis] = tile.axes[axis].first;
    n->tile = &tile;
    n->next = &next;
    tw_rows_run(n);
    n->tile = n->next = NULL;
    if (n->schedule->store == TW_STORE_BUFFERED)
        flush_buffer(n, &tile);
    tw_prefetcher_finish(&n->prefetcher);
    if (may_skip)
        tw_ir_close(ir);
    tw_ir_close(ir);
}

/* Tasks that could collide have different outer tiles along the colliding axes. */
static tw_id find_copy(tw_nest *n, const tw_tile *outer)
{
    tw_id copy = tw_ir_int(n->ir, 0);
    TW_EACH_AXIS (axis, n->group->colliding) {
        int64_t size = n->schedule->outer[axis];
        copy = tw_ir_add_scaled(n->ir,
                                tw_ir_scalar_by(n->ir, TW_IR_DIVIDE, outer->axes[axis].first, size),
                                copy, tw_divide_up(n->group->extents[axis], size));
    }
    return copy;
}

static void run_task(tw_nest *n, const tw_tile *whole, tw_id task, int64_t part_stride)
{
    tw_ir *ir = n->ir;
    int split = n->schedule->split;
    tw_id tiles = tw_tile_count(ir, whole, &n->parallel, n->tiling->tiles[TW_AT_OUTER]);
    tw_id part = split > 1 ? tw_ir_scalar(ir, TW_IR_DIVIDE, task, tiles) : tw_ir_int(ir, 0);
    tw_tile outer = *whole;
    tw_tile_narrow(ir, &outer, &n->parallel, n->tiling->tiles[TW_AT_OUTER],
                   split > 1 ? tw_ir_scalar(ir, TW_IR_REMAINDER, task, tiles) : task);
    n->sites[0].base = tw_ir_add_scaled(ir, n->sites[0].base, part,
                                        part_stride * tw_type_parts(n->group->buffers[0].type));
    if (n->tiling->anatomy->scatters)
        n->sites[0].base = tw_copy_offset(ir, n->group, find_copy(n, &outer));
    tw_id passes = tw_tile_count(ir, whole, &n->reduced, n->tiling->tiles[TW_AT_INNER]), bounds[2];
    for (int i = 0; i < 2; i++)
        bounds[i] = tw_ir_scalar_by(
            ir, TW_IR_DIVIDE, tw_ir_scalar(ir, TW_IR_TIMES, passes, tw_ir_offset(ir, part, i)),
            split);
    /* Without an update, a run-time kernel serves only sums that fit one pass. */
    if (n->group->update == TW_NONE)
        bounds[1] = tw_ir_offset(ir, bounds[0], 1);
    tw_id pass = tw_ir_loop(ir, bounds[0], bounds[1]);
    n->is_first_pass = tw_ir_scalar(ir, TW_IR_EQUAL, pass, bounds[0]);
    run_pass(n, &outer, pass);
    tw_ir_close(ir);
}

static tw_tile whole_tile(tw_nest *n)
{
    tw_tile whole;
    for (int axis = 0; axis < n->group->axis_count; axis++) {
        int skip = axis == n->tiling->peeled ? (int)n->tiling->skip : 0;
        int64_t length = n->schedule->run_time ? 0 : n->tiling->tiles[TW_AT_WHOLE][axis];
        n->extents[axis] =
            length ? tw_ir_int(n->ir, n->group->extents[axis])
                   : tw_ir_leaf(n->ir, TW_IR_SIZE, tw_size_slot(n->group, TW_NONE, axis));
        whole.axes[axis] = (tw_span){
            tw_ir_int(n->ir, -skip), tw_ir_offset(n->ir, n->extents[axis], skip), {length}, skip};
        if (n->schedule->windowed & TW_AXIS(axis)) /* it starts where access 0's stride would be */
            whole.axes[axis] = (tw_span){
                .first = tw_ir_leaf(n->ir, TW_IR_SIZE, tw_size_slot(n->group, 0, axis)),
                .length = tw_ir_leaf(n->ir, TW_IR_SIZE, tw_size_slot(n->group, TW_NONE, axis))};
    }
    return whole;
}

/* A tile in time needs no help with fields that stay in the last cache. With larger ones, the lines
 * that it is to write come from as far away as those that it reads. */
static void look_ahead(const tw_nest *n)
{
    bool is_tiled = n->schedule->windowed;
    int64_t cache = n->tiling->anatomy->target->cache_bytes[2];
    if (is_tiled && 4 * tw_buffer_bytes(&n->group->buffers[0]) < cache)
        return;
    tw_components_look_ahead(n->ir, n->group, n->schedule->box);
    tw_ir_pointer *pointers = n->ir->pointers;
    for (int p = 1; is_tiled && !pointers[0].ahead && p < n->ir->pointer_count; p++)
        pointers[0].ahead = pointers[p].ahead;
}

static int count_weights(const tw_group *g)
{
    int count = 0;
    for (int n = 0; n <= g->result; n++)
        count += g->nodes[n].kind == TW_NODE_CONSTANT && !tw_type_is_integer(g->nodes[n].type);
    return count;
}

tw_ir *tw_nest_build(tw_arena *arena, const tw_tiling *given, const tw_group *annotated,
                     int64_t part_stride)
{
    tw_anatomy *anatomy = tw_arena_copy(arena, given->anatomy, 1, sizeof *anatomy);
    tw_tiling *tiling = tw_arena_copy(arena, given, 1, sizeof *tiling);
    const tw_group *g = anatomy->group = annotated;
    tiling->anatomy = anatomy;
    tw_ir *ir = tw_ir_create(arena, tiling->lanes);
    tw_nest *n = TW_NEW(arena, tw_nest, 1);
    n->ir = ir;
    n->tiling = tiling;
    n->group = g;
    n->schedule = tiling->schedule;
    n->parallel.count = tw_tiling_order(tiling, g->parallel, n->parallel.axes);
    n->reduced.count = tw_tiling_order(tiling, g->reduced, n->reduced.axes);
    tw_grid_make(ir, g->axis_count, n->schedule->box, g->parallel | g->reduced, &n->grid);
    n->grid.slides = n->schedule->slide;
    n->grid.in_step = g->term == TW_NONE && tw_group_is_stencil(g) && !tw_group_components(g);
    n->grid.holds_weights = n->grid.in_step && 2 * count_weights(g) > anatomy->target->registers;
    make_sites(n, given->anatomy->group->access_count);
    make_scratch(n);
    look_ahead(n);
    tw_ahead_follow_travel(tiling, ir);
    tw_tile whole = whole_tile(n);

    tw_ir_open_if(ir, tw_ir_leaf(ir, TW_IR_FRESH, 0));
    fill_stages(n, TW_AT_WHOLE, &whole);
    tw_ir_close(ir);
    tw_id task =
        tw_ir_loop(ir, tw_ir_leaf(ir, TW_IR_FIRST_TASK, 0), tw_ir_leaf(ir, TW_IR_LAST_TASK, 0));
    run_task(n, &whole, task, part_stride);
    tw_ir_close(ir);
    if (n->schedule->join)
        tw_joiner_finish(ir, &n->joiner);
    if (n->schedule->store != TW_STORE_PLAIN)
        tw_ir_statement(ir, tw_ir_blank(TW_IR_FENCE, TW_I64));
    return ir;
}
