/* Finds a block's tile, and runs the parts of the kernel in turn. */
#include "codegen/gpu/block_nest.h"

#include "base/numbers.h"
#include "codegen/gpu/interior.h"
#include "codegen/gpu/thread.h"
#include "codegen/indirect.h"
#include "codegen/products.h"

static void share_tile(tw_thread *t, int which, size_t shared_offset)
{
    const tw_shared_tile *tile = &t->shape->tiles[which];
    int parts = tw_type_parts(tile->type);
    tw_layout layout = {.type = tile->type, .imaginary = parts - 1, .size = tile->size * parts};
    for (int axis = 0; axis < t->group->axis_count; axis++)
        layout.axes[axis] = (tw_digits){.split = 1, .coarse = tile->strides[axis] * parts};
    tw_ir_pointer pointer = {tw_types[tile->type].part, TW_NONE,
                             .scratch_offset = shared_offset + tile->offset};
    tw_site_make(t->ir, tile->owner ? TW_NONE : tw_ir_add_pointer(t->ir, pointer),
                 t->group->axis_count, &layout, &t->shared[which]);
}

static void make_sites(tw_thread *t, const tw_group *placed, size_t shared_offset)
{
    const tw_anatomy *anatomy = t->shape->tiling.anatomy;
    const tw_site **staged = TW_NEW(t->ir->arena, const tw_site *, t->group->node_count);
    t->sites = tw_sites_make(t->ir, placed);
    for (int b = 0; b < placed->buffer_count; b++)
        t->ir->pointers[b].buffer = placed->buffers[b].is_on_chip ? TW_NONE : b;
    t->ir->pointers[0].streams = t->schedule->store == TW_STORE_STREAM;
    for (int which = 0; which < TW_SHARED_TILES; which++) {
        if (!t->shape->tiles[which].is_used)
            continue;
        share_tile(t, which, shared_offset);
        if (which)
            staged[anatomy->stages[which - 1].node] = &t->shared[which];
    }
    for (int which = 1; which < TW_SHARED_TILES; which++)
        if (t->shape->tiles[which].is_used && t->shape->tiles[which].owner)
            t->shared[which].pointer = t->shared[t->shape->tiles[which].owner].pointer;
    t->plain = t->staged = (tw_formulas){t->ir, t->group, t->extents, t->sites, NULL};
    t->staged.staged = staged;
}

/* Blocks are numbered by part, then outer tile, then inner tile. An outer tile that reaches past
 * the end has blocks with nothing to do. Opens the `if` that skips those, sets the tile's
 * number along each axis, and returns the part. */
static tw_id find_tile(tw_thread *t, tw_id number, tw_id *numbers)
{
    tw_ir *ir = t->ir;
    const tw_schedule *s = t->schedule;
    const tw_tiling *tiling = &t->shape->tiling;
    int order[TW_MAX_AXES], count = tw_tiling_order(tiling, t->group->parallel, order);
    tw_id tiles[TW_MAX_AXES], is_needed = tw_ir_int(ir, 1);
    for (int k = count - 1; k >= 0; k--)
        tiles[k] =
            tw_ir_take_digit(ir, &number, tw_divide_up(s->outer[order[k]], s->inner[order[k]]));
    for (int k = count - 1; k >= 0; k--) {
        int axis = order[k];
        int64_t extent = t->group->extents[axis];
        tw_id outer = tw_ir_take_digit(ir, &number, tw_divide_up(extent, s->outer[axis]));
        tw_id tile = numbers[axis] =
            tw_ir_add_scaled(ir, tiles[k], outer, tw_divide_up(s->outer[axis], s->inner[axis]));
        tw_id exists = tw_ir_scalar_by(ir, TW_IR_LESS, tile, tw_divide_up(extent, s->inner[axis]));
        is_needed = tw_ir_scalar(ir, TW_IR_TIMES, is_needed, exists);
        tw_corner_move(t, &t->corner, axis, tile);
    }
    tw_id is_written = tw_corner_may_hold(t, &t->corner, tiling->anatomy->write_mask);
    tw_ir_open_if(ir, tw_ir_scalar(ir, TW_IR_TIMES, is_needed, is_written));
    return number;
}

static tw_thread *start_thread(tw_arena *arena, const tw_block_shape *shape, const tw_group *g,
                               const tw_group *placed, size_t shared_offset)
{
    tw_ir *ir = tw_ir_create(arena, 1);
    tw_thread *t = TW_NEW(arena, tw_thread, 1);
    t->ir = ir;
    t->shape = shape;
    t->group = shape->tiling.schedule->rolled ? tw_products_regroup(arena, g, &shape->tiling) : g;
    t->has_rules = g != shape->tiling.anatomy->group;
    t->schedule = shape->tiling.schedule;
    ir->threads = shape->threads;
    ir->resident = t->schedule->resident;
    for (int axis = 0; axis < g->axis_count; axis++) {
        t->extents[axis] = tw_ir_int(ir, g->extents[axis]);
        t->corner.first[axis] = t->corner.overlap[axis] = tw_ir_int(ir, 0);
    }
    tw_grid_make(ir, g->axis_count, NULL, 0, &t->grid);
    make_sites(t, placed, shared_offset);
    return t;
}

static void make_hands(tw_thread *t, tw_id thread)
{
    for (int which = 0; which < TW_SHARED_TILES; which++)
        if (t->shape->tiles[which].is_used)
            tw_hand_make(t->ir, &t->shape->tiles[which].sweep, thread, &t->sweeps[which]);
    tw_hand_make(t->ir, &t->shape->terms, thread, &t->terms);
    tw_hand_make(t->ir, &t->shape->totals, thread, &t->totals);
}

static void run_body(tw_thread *t, tw_id part)
{
    const tw_group *g = t->group;
    tw_id zero = tw_ir_int(t->ir, 0);
    t->sites[0].guard = TW_NONE;
    if (!t->shape->tiling.anatomy->scatters && t->schedule->prefetch)
        tw_thread_prefetch(t);
    if (g->term == TW_NONE) {
        tw_stages_fill(t, &t->corner, zero, tw_ir_int(t->ir, 1));
        tw_stages_await(t, 0);
        tw_stages_select(t, &t->corner, zero);
    }
    tw_thread_write(t, g->term == TW_NONE ? (tw_bundle){0} : tw_thread_sum(t, part));
}

/* A number that is known here to lie from `first` up to `end`. Its bounds remove needless tests,
 * and what follows from it stays in the open block. */
static tw_id confine(tw_ir *ir, tw_id number, int64_t first, int64_t end)
{
    if (end - first == 1)
        return tw_ir_int(ir, first);
    tw_id variable = tw_ir_variable(ir, tw_ir_spread(ir, tw_ir_offset(ir, number, -first)));
    return tw_ir_offset(ir, tw_ir_greatest(ir, tw_ir_get(ir, variable), 1, end - first - 1), first);
}

static void run_bodies(tw_thread *t, const tw_interior *interior, const tw_id *numbers, tw_id part)
{
    tw_ir *ir = t->ir;
    tw_id is_inside = tw_ir_int(ir, 1);
    TW_EACH_AXIS (axis, interior->axes)
        is_inside =
            tw_ir_within(ir, is_inside, interior->first[axis], numbers[axis], interior->end[axis]);
    for (int inside = 1; inside >= 0; inside--) {
        tw_ir_open_if(ir, inside ? is_inside : tw_ir_scalar_by(ir, TW_IR_LESS, is_inside, 1));
        TW_EACH_AXIS (axis, interior->axes) {
            int64_t count = tw_divide_up(t->group->extents[axis], t->schedule->inner[axis]);
            tw_corner_move(t, &t->corner, (int)axis,
                           confine(ir, numbers[axis], inside ? interior->first[axis] : 0,
                                   inside ? interior->end[axis] : count));
        }
        run_body(t, part);
        tw_ir_close(ir);
    }
}

static void run_tile(tw_thread *t, const tw_interior *interior, tw_id number, int64_t part_stride)
{
    tw_ir *ir = t->ir;
    const tw_group *g = t->group;
    tw_id numbers[TW_MAX_AXES], part = find_tile(t, number, numbers);
    t->sites[0].base = tw_ir_add_scaled(ir, t->sites[0].base, part,
                                        part_stride * tw_type_parts(g->buffers[0].type));
    if (t->shape->tiling.anatomy->scatters) /* fewer blocks then contend for an element */
        t->sites[0].base =
            tw_copy_offset(ir, g, tw_ir_scalar_by(ir, TW_IR_REMAINDER, number, g->copies));
    if (interior->axes)
        run_bodies(t, interior, numbers, part);
    else
        run_body(t, part);
    tw_ir_close(ir);
}

tw_ir *tw_block_nest_build(tw_arena *arena, const tw_block_shape *shape, const tw_group *annotated,
                           int64_t part_stride)
{
    tw_thread *t = start_thread(arena, shape, annotated, annotated, 0);
    make_hands(t, tw_ir_index(t->ir, TW_IR_THREAD, shape->threads));
    tw_interior interior;
    tw_interior_find(arena, annotated, t->schedule->inner, &interior);
    run_tile(t, &interior, tw_ir_index(t->ir, TW_IR_BLOCK, shape->tiling.tasks), part_stride);
    return t->ir;
}

tw_ir *tw_block_step_build(tw_arena *arena, const tw_block_shape *shape, const tw_group *placed,
                           size_t shared_offset)
{
    tw_thread *t = start_thread(arena, shape, shape->tiling.anatomy->group, placed, shared_offset);
    tw_ir *ir = t->ir;
    tw_id number = tw_ir_loop(ir, tw_ir_int(ir, 0), tw_ir_int(ir, shape->tiling.tasks));
    ir->nodes[ir->blocks[ir->open].owner]->number = 1;
    /* Addresses that were kept from one tile or step to the next would take too many registers. */
    tw_ir_node thread = tw_ir_blank(TW_IR_THREAD, TW_I64);
    thread.number = shape->threads;
    thread.args[0] = number;
    make_hands(t, tw_ir_value(ir, thread));
    run_tile(t, &(tw_interior){0}, number, 0);
    if (shape->tiling.tasks > 1 && shape->shared_bytes)
        tw_thread_barrier(t);
    tw_ir_close(ir);
    return ir;
}
