/* Builds what one thread of a leap does. A block that lies well inside the grid takes a path
 * without any test of its own. */
#include "base/numbers.h"
#include "codegen/gpu/leap_thread.h"
#include "codegen/ir/print.h"
#include "codegen/scalars.h"

/* One of a thread's points. */
typedef struct {
    tw_id local[TW_LEAP_RANK];     /* in the tile */
    tw_id unwrapped[TW_LEAP_RANK]; /* from the start of the grid */
    tw_id position[TW_LEAP_RANK];  /* on the torus */
    tw_id slot;                    /* in a tile */
    tw_id strand;                  /* which of the woven components */
} spot;

static int count_points(const tw_leaper *t)
{
    return (int)(t->shape.points / t->shape.threads);
}

/* Where `woven` components lie side by side, a row of the tile is that many times as long in
 * memory. Threads then keep to the order of memory, and this is part `part` of the row. */
static spot find_spot(const tw_leaper *t, int point, int part, int woven)
{
    tw_ir *ir = t->ir;
    tw_id thread = t->thread;
    spot s = {.slot = tw_ir_int(ir, 0)};
    for (int axis = t->leap->rank - 1; axis >= 0; axis--) {
        int box = t->schedule->box[axis], threads = t->schedule->threads[axis];
        int64_t extent = t->leap->extents[axis];
        bool is_row = axis == t->leap->rank - 1;
        s.local[axis] = tw_ir_add_scaled(ir, tw_ir_int(ir, point % box * (is_row ? threads : 1)),
                                         tw_ir_take_digit(ir, &thread, threads), is_row ? 1 : box);
        point /= box;
        if (is_row) {
            tw_id number = tw_ir_offset(ir, s.local[axis], part * t->shape.tile[axis]);
            s.local[axis] = tw_ir_scalar_by(ir, TW_IR_DIVIDE, number, woven);
            s.strand = tw_ir_scalar_by(ir, TW_IR_REMAINDER, number, woven);
        }
        s.position[axis] = s.unwrapped[axis] =
            tw_ir_add_scaled(ir, t->corner[axis], s.local[axis], 1);
        tw_id lifted = tw_ir_offset(ir, s.position[axis], tw_round_up(t->shape.halo[axis], extent));
        if (!t->is_inner)
            s.position[axis] = tw_ir_scalar_by(ir, TW_IR_REMAINDER, lifted, extent);
        s.slot = tw_ir_add_scaled(ir, s.slot, s.local[axis], t->shape.strides[axis]);
    }
    return s;
}

/* One of the elements of a field that a thread moves. */
typedef struct {
    spot spot;
    tw_id offset, in_tile;
} cargo;

static cargo find_cargo(const tw_leaper *t, int f, int number)
{
    tw_ir *ir = t->ir;
    const tw_leap_field *field = &t->leap->fields[f];
    int point = number / field->components, part = number % field->woven;
    int first = number % field->components - part;
    cargo c = {.spot = find_spot(t, point, part, field->woven)};
    c.offset = tw_ir_offset(ir, c.spot.strand, tw_leap_component_offset(field, first));
    for (int axis = 0; axis < t->leap->rank; axis++)
        c.offset = tw_ir_add_scaled(ir, c.offset, c.spot.position[axis], field->strides[axis]);
    c.in_tile = tw_leaper_locate(t, f, tw_ir_offset(ir, c.spot.strand, first), c.spot.slot);
    return c;
}

static void clear_margins(const tw_leaper *t)
{
    tw_ir *ir = t->ir;
    tw_id zero = tw_ir_constant(ir, (tw_value){.type = t->leap->type});
    for (int plane = 0; plane <= t->leap->plane_count; plane++) {
        for (int64_t first = 0; first < t->shape.margin; first += t->shape.threads) {
            tw_id slot = tw_ir_offset(ir, t->thread, first - t->shape.margin);
            tw_leaper_store(t, t->shared, tw_ir_offset(ir, slot, tw_leaper_plane(t, plane)), zero,
                            tw_ir_scalar_by(ir, TW_IR_LESS, slot, 0));
        }
    }
}

/* Outside what the steps write, the planner's second buffer equals its field. */
static void fill_tiles(const tw_leaper *t)
{
    for (int round = 0; round < 2; round++) { /* every load starts before the first store */
        for (int f = 0; f < t->leap->field_count; f++) {
            const tw_leap_field *field = &t->leap->fields[f];
            int source = t->leap->fields[field->original == TW_NONE ? f : field->original].source;
            for (int k = 0; field->plane != TW_NONE && k < count_points(t) * field->components;
                 k++) {
                cargo c = find_cargo(t, f, k);
                tw_id value = tw_leaper_load(t, source, c.offset);
                tw_ir_compute(t->ir, value);
                tw_leaper_store(t, t->shared, c.in_tile, value, tw_ir_int(t->ir, round));
            }
        }
    }
    tw_leaper_barrier(t);
}

static tw_id is_kept(const tw_leaper *t, const spot *s)
{
    tw_ir *ir = t->ir;
    tw_id kept = tw_ir_int(ir, 1);
    for (int axis = t->leap->rank - 1; axis >= 0; axis--) {
        int64_t halo = t->shape.halo[axis];
        kept = tw_ir_within(ir, kept, halo, s->local[axis], halo + t->shape.kept[axis]);
        tw_id exists = tw_ir_scalar_by(ir, TW_IR_LESS, s->unwrapped[axis], t->leap->extents[axis]);
        kept = t->is_inner ? kept : tw_ir_scalar(ir, TW_IR_TIMES, kept, exists);
    }
    return kept;
}

static void empty_tiles(const tw_leaper *t)
{
    for (int f = 0; f < t->leap->field_count; f++) {
        const tw_leap_field *field = &t->leap->fields[f];
        for (int k = 0; tw_leap_moves(field) && k < count_points(t) * field->components; k++) {
            cargo c = find_cargo(t, f, k);
            tw_leaper_store(t, field->source + 1, c.offset, tw_leaper_load(t, t->shared, c.in_tile),
                            is_kept(t, &c.spot));
        }
    }
}

static tw_id find_read(const tw_leaper *t, const tw_leap_read *read, const spot *s)
{
    tw_ir *ir = t->ir;
    tw_id slot = s->slot;
    for (int axis = 0; axis < t->leap->rank; axis++) {
        int64_t stride = t->shape.strides[axis];
        slot = tw_ir_offset(ir, slot, read->shift[axis] * stride);
        for (int k = 0; !t->is_inner && k < 2 * TW_LEAP_REACH; k++) {
            int64_t at = k % 2 ? t->leap->extents[axis] - 1 - k / 2 : k / 2;
            slot =
                tw_ir_add_scaled(ir, slot, tw_ir_scalar_by(ir, TW_IR_EQUAL, s->position[axis], at),
                                 read->detours[axis][k % 2][k / 2] * stride);
        }
    }
    return tw_leaper_locate(t, read->field, tw_ir_int(ir, read->component), slot);
}

/* A point outside the step's box takes the position of one inside, and stores nothing. Returns
 * whether it is inside. */
static tw_id enter_box(const tw_leaper *t, const tw_leap_step *step, const spot *s, tw_frame *frame)
{
    tw_ir *ir = t->ir;
    tw_id is_inside = tw_ir_int(ir, 1);
    frame->known = NULL;
    for (int axis = t->leap->rank - 1; axis >= 0; axis--) {
        int64_t first = step->first[axis], extent = step->group->extents[axis];
        if (t->is_inner) {
            tw_interval clear = {TW_LEAP_REACH, t->leap->extents[axis] - 1 - TW_LEAP_REACH};
            frame->origin[axis] = tw_ir_offset(ir, s->position[axis], -first);
            tw_frame_learn(frame, s->position[axis], clear);
            continue;
        }
        is_inside = tw_ir_within(ir, is_inside, first, s->position[axis], first + extent);
        tw_id below = tw_ir_scalar_by(ir, TW_IR_LEAST, s->position[axis], first);
        frame->origin[axis] = tw_ir_scalar_by(
            ir, TW_IR_LEAST, tw_ir_add_scaled(ir, s->position[axis], below, -1), extent - 1);
    }
    return is_inside;
}

static void add_sweep(const tw_leaper *t, const tw_leap_step *step)
{
    tw_ir *ir = t->ir;
    int points = count_points(t), results = step->result_count;
    tw_leap_formulas f = tw_leaper_formulas(t, step, t->shared);
    tw_id *values = TW_NEW(ir->arena, tw_id, points * results), guards[points], slots[points];
    for (int point = 0; point < points; point++) {
        spot s = find_spot(t, point, 0, 1);
        slots[point] = s.slot;
        guards[point] = enter_box(t, step, &s, &f.frame);
        for (int n = 0; n < step->group->node_count; n++)
            if (f.reads[n])
                f.reads[n]->base = find_read(t, &step->reads[n], &s);
        for (int r = 0; r < results; r++)
            tw_ir_compute(ir, values[point * results + r] =
                                  tw_leaper_evaluate(&f, step->results[r].node));
    }
    if (step->reads_around)
        tw_leaper_barrier(t);
    for (int k = 0; k < points * results; k++) {
        tw_id component = tw_ir_int(ir, step->results[k % results].component);
        tw_leaper_store(t, t->shared,
                        tw_leaper_locate(t, step->fields[0], component, slots[k / results]),
                        values[k], guards[k / results]);
    }
    tw_leaper_barrier(t);
}

/* `rounds` has an entry for each step. */
static void add_path(tw_leaper *t, const tw_rounds *rounds, tw_id is_taken, bool is_inner)
{
    tw_ir *ir = t->ir;
    const tw_leap *leap = t->leap;
    if (!tw_ir_if(ir, is_taken))
        return;
    t->is_inner = is_inner;
    fill_tiles(t);
    tw_id period =
        tw_ir_loop(ir, tw_ir_int(ir, 0), tw_ir_int(ir, t->schedule->depth / leap->period));
    ir->nodes[ir->blocks[ir->open].owner]->number = 1;
    tw_ir_pin_loads(ir);
    for (int k = 0; k < leap->period * leap->step_count; k++) {
        const tw_leap_step *step = &leap->steps[k % leap->step_count];
        t->pass = tw_ir_add_scaled(ir, tw_ir_int(ir, k / leap->step_count), period, leap->period);
        tw_leap_swap(step, t->tiles);
        if (tw_leap_is_sparse(step))
            tw_leaper_visit_points(t, step, rounds[k % leap->step_count]);
        else if (step->kind == TW_LEAP_SWEEP && !(is_inner && step->is_narrow))
            add_sweep(t, step);
    }
    tw_ir_close(ir);
    tw_ir_pin_loads(ir);
    empty_tiles(t);
    tw_ir_close(ir);
}

/* Whether the tile is clear of every end, misses every narrow box and lies inside the others. */
static tw_id find_inner(const tw_leaper *t)
{
    tw_ir *ir = t->ir;
    const tw_leap *leap = t->leap;
    tw_id one = tw_ir_int(ir, 1), is_inner = one;
    for (int axis = 0; axis < leap->rank; axis++)
        is_inner = tw_ir_within(ir, is_inner, TW_LEAP_REACH, t->corner[axis],
                                leap->extents[axis] - TW_LEAP_REACH - t->shape.tile[axis] + 1);
    for (const tw_leap_step *s = leap->steps; s < leap->steps + leap->step_count; s++) {
        tw_id holds = one;
        for (int axis = 0; s->kind == TW_LEAP_SWEEP && axis < leap->rank; axis++) {
            int64_t rest = t->shape.tile[axis] - 1, end = s->first[axis] + s->group->extents[axis];
            holds = tw_ir_within(ir, holds, s->first[axis] - (s->is_narrow ? rest : 0),
                                 t->corner[axis], end - (s->is_narrow ? 0 : rest));
        }
        is_inner = tw_ir_scalar(ir, TW_IR_TIMES, is_inner,
                                s->is_narrow ? tw_ir_add_scaled(ir, one, holds, -1) : holds);
    }
    return is_inner;
}

static tw_ir *build_tiles(tw_arena *arena, const tw_leap *leap, const tw_leap_schedule *schedule,
                          const tw_leap_shape *shape)
{
    tw_leaper t = tw_leaper_start(arena, leap, schedule, shape->threads);
    tw_ir *ir = t.ir;
    t.shape = *shape;
    t.shared = tw_ir_add_pointer(ir, (tw_ir_pointer){leap->type, .buffer = TW_NONE});
    ir->resident = schedule->resident;
    tw_id number = tw_ir_index(ir, TW_IR_BLOCK, shape->blocks);
    for (int axis = leap->rank - 1; axis >= 0; axis--) {
        int64_t kept = shape->kept[axis];
        tw_id tile = tw_ir_take_digit(ir, &number, tw_divide_up(leap->extents[axis], kept));
        t.corner[axis] = tw_ir_add_scaled(ir, tw_ir_int(ir, -shape->halo[axis]), tile, kept);
    }
    clear_margins(&t);
    tw_rounds *rounds = TW_NEW(arena, tw_rounds, leap->step_count);
    for (int s = 0; s < leap->step_count; s++)
        if (tw_leap_is_sparse(&leap->steps[s]))
            rounds[s] = tw_leaper_find_rounds(&t, &leap->steps[s]);
    tw_id is_inner = find_inner(&t);
    add_path(&t, rounds, is_inner, true);
    add_path(&t, rounds, tw_ir_scalar_by(ir, TW_IR_LESS, is_inner, 1), false);
    return ir;
}

void tw_leap_generate(tw_arena *arena, const tw_leap *leap, const tw_leap_schedule *schedule,
                      const tw_target *target, tw_launch *launch, tw_text *source)
{
    tw_leap_shape shape;
    tw_leap_shape_make(leap, schedule, &target->gpu, &shape);
    int count = leap->call.group.buffer_count, *buffers = TW_NEW(arena, int, count);
    for (int p = 0; p < count; p++)
        buffers[p] = p;
    int64_t blocks;
    tw_ir *functions[] = {build_tiles(arena, leap, schedule, &shape),
                          tw_leap_records_build(arena, leap, schedule, &blocks)};
    *launch = (tw_launch){.phase_count = 1,
                          .phases = {{"tw_leap", shape.blocks, shape.threads, count, buffers,
                                      .block_bytes = shape.shared_bytes}}};
    if (functions[1])
        launch->phases[launch->phase_count++] =
            (tw_phase){"tw_record", blocks, functions[1]->threads, count, .buffers = buffers};
    tw_print_file(functions, launch, target, source);
}
