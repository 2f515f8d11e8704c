/* Builds what one thread of a leap does. A block that lies well inside the grid takes a path
 * without any test of its own. */
#include "base/numbers.h"
#include "codegen/formula.h"
#include "codegen/gpu/leap.h"
#include "codegen/ir/print.h"
#include "codegen/loops.h"

typedef struct {
    tw_ir *ir;
    const tw_leap *leap;
    const tw_leap_schedule *schedule;
    tw_leap_shape shape;
    tw_grid grid;
    int points;                /* of a thread */
    int shared;                /* the pointer to all the tiles */
    int tiles[TW_LEAP_FIELDS]; /* by field: the one that holds it now */
    tw_id thread, corner[TW_LEAP_RANK];
    bool is_inner;
} builder;

/* One of a thread's points. */
typedef struct {
    tw_id local[TW_LEAP_RANK];     /* in the tile */
    tw_id unwrapped[TW_LEAP_RANK]; /* from the start of the grid */
    tw_id position[TW_LEAP_RANK];  /* on the torus */
    tw_id slot, offset;            /* in a tile, and in a field */
} spot;

static tw_id both(tw_ir *ir, tw_id truth, tw_id other)
{
    return tw_ir_scalar(ir, TW_IR_TIMES, truth, other);
}

static tw_id is_between(tw_ir *ir, int64_t low, tw_id value, int64_t high)
{
    return both(ir, tw_ir_scalar(ir, TW_IR_LESS, tw_ir_int(ir, low - 1), value),
                tw_ir_scalar_by(ir, TW_IR_LESS, value, high));
}

static spot find_spot(const builder *b, int point)
{
    tw_ir *ir = b->ir;
    tw_id thread = b->thread;
    spot s = {.slot = tw_ir_int(ir, 0), .offset = tw_ir_int(ir, 0)};
    for (int axis = b->leap->rank - 1; axis >= 0; axis--) {
        int box = b->schedule->box[axis], threads = b->schedule->threads[axis];
        int64_t extent = b->leap->extents[axis];
        bool is_row = axis == b->leap->rank - 1;
        s.local[axis] = tw_ir_add_scaled(ir, tw_ir_int(ir, point % box * (is_row ? threads : 1)),
                                         tw_ir_take_digit(ir, &thread, threads), is_row ? 1 : box);
        point /= box;
        s.position[axis] = s.unwrapped[axis] =
            tw_ir_add_scaled(ir, b->corner[axis], s.local[axis], 1);
        tw_id lifted = tw_ir_offset(ir, s.position[axis], tw_round_up(b->shape.halo[axis], extent));
        if (!b->is_inner)
            s.position[axis] = tw_ir_scalar_by(ir, TW_IR_REMAINDER, lifted, extent);
        s.slot = tw_ir_add_scaled(ir, s.slot, s.local[axis], b->shape.strides[axis]);
        s.offset = tw_ir_add_scaled(ir, s.offset, s.position[axis], b->leap->strides[axis]);
    }
    return s;
}

/* Each tile has a margin before it, and the last has one after it too. */
static tw_id in_tile(const builder *b, int tile, tw_id slot)
{
    return tw_ir_offset(b->ir, slot, b->shape.margin + tile * (b->shape.margin + b->shape.points));
}

static tw_id load(tw_ir *ir, int pointer, tw_id offset)
{
    return tw_ir_value(ir, tw_ir_memory(ir, TW_IR_BROADCAST, pointer, offset));
}

static void store(tw_ir *ir, int pointer, tw_id offset, tw_id value, tw_id guard)
{
    if (guard == tw_ir_int(ir, 0))
        return;
    tw_ir_node node = tw_ir_memory(ir, TW_IR_STORE, pointer, offset);
    node.args[1] = value;
    node.args[TW_IR_GUARD] = guard == tw_ir_int(ir, 1) ? TW_NONE : guard;
    tw_ir_statement(ir, node);
}

static void add_barrier(tw_ir *ir)
{
    tw_ir_statement(ir, tw_ir_blank(TW_IR_BARRIER, TW_I64));
    tw_ir_pin_loads(ir);
}

static void clear_margins(const builder *b)
{
    tw_ir *ir = b->ir;
    tw_id zero = tw_ir_constant(ir, (tw_value){.type = b->leap->type});
    for (int tile = 0; tile <= b->leap->field_count; tile++) {
        for (int64_t first = 0; first < b->shape.margin; first += b->shape.threads) {
            tw_id slot = tw_ir_offset(ir, b->thread, first - b->shape.margin);
            store(ir, b->shared, in_tile(b, tile, slot), zero,
                  tw_ir_scalar_by(ir, TW_IR_LESS, slot, 0));
        }
    }
}

/* Outside what the steps write, the planner's second buffer equals its field. */
static void fill_tiles(const builder *b)
{
    tw_ir *ir = b->ir;
    for (int round = 0; round < 2; round++) { /* every load starts before the first store */
        for (int k = 0; k < b->points * b->leap->field_count; k++) {
            const tw_leap_field *field = &b->leap->fields[k / b->points];
            field = field->original == TW_NONE ? field : &b->leap->fields[field->original];
            spot s = find_spot(b, k % b->points);
            tw_id value = load(ir, field->source, s.offset);
            tw_ir_compute(ir, value);
            if (round)
                store(ir, b->shared, in_tile(b, k / b->points, s.slot), value, tw_ir_int(ir, 1));
        }
    }
    add_barrier(ir);
}

static void empty_tiles(const builder *b)
{
    tw_ir *ir = b->ir;
    for (int point = 0; point < b->points; point++) {
        spot s = find_spot(b, point);
        tw_id is_kept = tw_ir_int(ir, 1);
        for (int axis = b->leap->rank - 1; axis >= 0; axis--) {
            int64_t halo = b->shape.halo[axis];
            is_kept =
                both(ir, is_kept, is_between(ir, halo, s.local[axis], halo + b->shape.kept[axis]));
            if (!b->is_inner)
                is_kept = both(
                    ir, is_kept,
                    tw_ir_scalar_by(ir, TW_IR_LESS, s.unwrapped[axis], b->leap->extents[axis]));
        }
        for (int f = 0; f < b->leap->field_count; f++)
            if (b->leap->fields[f].original == TW_NONE)
                store(ir, b->leap->fields[f].source + 1, s.offset,
                      load(ir, b->shared, in_tile(b, b->tiles[f], s.slot)), is_kept);
    }
}

static tw_id find_read(const builder *b, const tw_leap_read *read, const spot *s)
{
    tw_ir *ir = b->ir;
    tw_id slot = s->slot;
    for (int axis = 0; axis < b->leap->rank; axis++) {
        int64_t stride = b->shape.strides[axis];
        slot = tw_ir_offset(ir, slot, read->shift[axis] * stride);
        for (int k = 0; !b->is_inner && k < 2 * TW_LEAP_REACH; k++) {
            int64_t at = k % 2 ? b->leap->extents[axis] - 1 - k / 2 : k / 2;
            slot =
                tw_ir_add_scaled(ir, slot, tw_ir_scalar_by(ir, TW_IR_EQUAL, s->position[axis], at),
                                 read->detours[axis][k % 2][k / 2] * stride);
        }
    }
    return in_tile(b, b->tiles[read->field], slot);
}

/* The sites of the other buffers, and one in a tile for each node that reads a field. */
static tw_formulas make_formulas(const builder *b, const tw_leap_step *step, tw_site **in_tiles)
{
    tw_ir *ir = b->ir;
    const tw_group *g = step->group;
    tw_site *sites = TW_NEW(ir->arena, tw_site, g->access_count);
    tw_id *extents = TW_NEW(ir->arena, tw_id, g->axis_count);
    tw_group *own = tw_arena_copy(ir->arena, g, 1, sizeof *g);
    own->nodes = tw_arena_copy(ir->arena, g->nodes, (size_t)g->node_count, sizeof *g->nodes);
    own->buffers = TW_NEW(ir->arena, tw_buffer, b->leap->call.buffer_count);
    own->accesses =
        tw_arena_copy(ir->arena, g->accesses, (size_t)g->access_count, sizeof *g->accesses);
    for (int k = 0; k < g->buffer_count; k++)
        if (step->parameters[k] != TW_NONE)
            own->buffers[step->parameters[k]] = g->buffers[k];
    for (int a = 0; a < g->access_count; a++) {
        tw_layout layout;
        tw_layout_of_access(g, a, &layout);
        own->accesses[a].buffer = step->parameters[g->accesses[a].buffer];
        tw_site_make(ir, own->accesses[a].buffer, g->axis_count, &layout, &sites[a]);
    }
    for (int n = 0; n <= g->result; n++) {
        if (g->nodes[n].kind == TW_NODE_GATHER)
            own->nodes[n].which = step->parameters[g->nodes[n].which];
        if (step->reads[n].field == TW_NONE)
            continue;
        tw_layout layout = {.type = b->leap->type};
        for (int axis = 0; axis < g->axis_count; axis++)
            layout.axes[axis].split = 1;
        in_tiles[n] = TW_NEW(ir->arena, tw_site, 1);
        tw_site_make(ir, b->shared, g->axis_count, &layout, in_tiles[n]);
    }
    for (int axis = 0; axis < g->axis_count; axis++)
        extents[axis] = tw_ir_int(ir, g->extents[axis]);
    return (tw_formulas){ir, own, extents, sites, (const tw_site *const *)in_tiles};
}

/* A point outside the step's box takes the position of one inside, and stores nothing. Returns
 * whether it is inside. */
static tw_id enter_box(const builder *b, const tw_leap_step *step, const spot *s, tw_frame *frame)
{
    tw_ir *ir = b->ir;
    tw_id is_inside = tw_ir_int(ir, 1);
    for (int axis = b->leap->rank - 1; axis >= 0; axis--) {
        int64_t first = step->first[axis], extent = step->group->extents[axis];
        frame->origin[axis] = tw_ir_offset(ir, s->position[axis], -first);
        if (b->is_inner)
            continue;
        is_inside = both(ir, is_inside, is_between(ir, first, s->position[axis], first + extent));
        tw_id below = tw_ir_scalar_by(ir, TW_IR_LEAST, s->position[axis], first);
        frame->origin[axis] = tw_ir_scalar_by(
            ir, TW_IR_LEAST, tw_ir_add_scaled(ir, s->position[axis], below, -1), extent - 1);
    }
    return is_inside;
}

static void add_step(const builder *b, const tw_leap_step *step)
{
    static int only_point;
    tw_ir *ir = b->ir;
    const tw_group *g = step->group;
    tw_site **in_tiles = TW_NEW(ir->arena, tw_site *, g->node_count);
    tw_formulas formulas = make_formulas(b, step, in_tiles);
    tw_frame frame = tw_frame_start(&b->grid);
    frame.vector_count = 1;
    frame.points = &only_point;
    tw_id values[b->points], guards[b->points];
    for (int point = 0; point < b->points; point++) {
        spot s = find_spot(b, point);
        guards[point] = enter_box(b, step, &s, &frame);
        for (int n = 0; n <= g->result; n++)
            if (in_tiles[n])
                in_tiles[n]->base = find_read(b, &step->reads[n], &s);
        values[point] = tw_formula_evaluate(&formulas, &frame, g->result, (tw_bundle){0}).real[0];
        tw_ir_compute(ir, values[point]);
    }
    for (int point = 0; point < b->points; point++)
        store(ir, b->shared, in_tile(b, b->tiles[step->fields[0]], find_spot(b, point).slot),
              values[point], guards[point]);
    add_barrier(ir);
}

static void add_path(builder *b, tw_id is_taken, bool is_inner)
{
    tw_ir *ir = b->ir;
    const tw_leap *leap = b->leap;
    if (!tw_ir_if(ir, is_taken))
        return;
    b->is_inner = is_inner;
    fill_tiles(b);
    tw_ir_loop(ir, tw_ir_int(ir, 0), tw_ir_int(ir, b->schedule->depth / leap->period));
    ir->nodes[ir->blocks[ir->open].owner]->number = 1;
    tw_ir_pin_loads(ir);
    for (int k = 0; k < leap->period * leap->step_count; k++) {
        const tw_leap_step *step = &leap->steps[k % leap->step_count];
        tw_leap_swap(step, b->tiles);
        if (step->group)
            add_step(b, step);
    }
    tw_ir_close(ir);
    tw_ir_pin_loads(ir);
    empty_tiles(b);
    tw_ir_close(ir);
}

/* Sets the corner, and returns whether the tile is clear of every end and inside every box. */
static tw_id find_corner(builder *b)
{
    tw_ir *ir = b->ir;
    const tw_leap *leap = b->leap;
    tw_id number = tw_ir_index(ir, TW_IR_BLOCK, b->shape.blocks), is_inner = tw_ir_int(ir, 1);
    for (int axis = leap->rank - 1; axis >= 0; axis--) {
        int64_t kept = b->shape.kept[axis], low = TW_LEAP_REACH, high = leap->extents[axis] - low;
        tw_id tile = tw_ir_take_digit(ir, &number, tw_divide_up(leap->extents[axis], kept));
        b->corner[axis] = tw_ir_add_scaled(ir, tw_ir_int(ir, -b->shape.halo[axis]), tile, kept);
        for (const tw_leap_step *s = leap->steps; s < leap->steps + leap->step_count; s++) {
            low = tw_max(low, s->first[axis]);
            high = s->group ? tw_min(high, s->first[axis] + s->group->extents[axis]) : high;
        }
        is_inner = both(ir, is_inner,
                        is_between(ir, low, b->corner[axis], high - b->shape.tile[axis] + 1));
    }
    return is_inner;
}

void tw_leap_generate(tw_arena *arena, const tw_leap *leap, const tw_leap_schedule *schedule,
                      const tw_target *target, tw_launch *launch, tw_text *source)
{
    tw_ir *ir = tw_ir_create(arena, 1);
    builder b = {ir, leap, schedule, .tiles = {0, 1, 2, 3, 4, 5}};
    tw_leap_shape_make(leap, schedule, &target->gpu, &b.shape);
    ir->threads = b.shape.threads;
    ir->resident = schedule->resident;
    b.points = (int)(b.shape.points / b.shape.threads);
    b.thread = tw_ir_index(ir, TW_IR_THREAD, ir->threads);
    tw_grid_make(ir, leap->rank, NULL, 0, &b.grid);
    int count = leap->call.buffer_count, *buffers = TW_NEW(arena, int, count);
    for (int p = 0; p < count; p++)
        buffers[p] =
            tw_ir_add_pointer(ir, (tw_ir_pointer){tw_types[leap->call.buffers[p].type].part, p,
                                                  .is_written = leap->storages[p] == TW_NONE});
    b.shared = tw_ir_add_pointer(ir, (tw_ir_pointer){leap->type, .buffer = TW_NONE});
    *launch = (tw_launch){.phase_count = 1,
                          .phases = {{"tw_leap", b.shape.blocks, ir->threads, count, buffers,
                                      .block_bytes = b.shape.shared_bytes}}};
    clear_margins(&b);
    tw_id is_inner = find_corner(&b);
    add_path(&b, is_inner, true);
    add_path(&b, tw_ir_scalar_by(ir, TW_IR_LESS, is_inner, 1), false);
    tw_print_file(&ir, launch, target, source);
}
