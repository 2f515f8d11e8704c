/* Sources and receivers in a leap. Every tile that holds a source's point adds to it. A receiver's
 * reads may fall in different tiles, so each is only noted, by the block that will store that
 * point, and a second kernel does the rest of its formula. */
#include "base/numbers.h"
#include "codegen/gpu/leap_thread.h"
#include "codegen/indirect.h"

enum { RECORDING_THREADS = 128 };

/* An element of a field, from the tile's corner on. Round the torus, the tile may hold it again. */
typedef struct {
    tw_id component, local[TW_LEAP_RANK];
    tw_id is_held; /* for a receiver, in the part that the block stores */
} element;

static tw_id make_vector(tw_ir *ir, int64_t value)
{
    return tw_ir_constant(ir, (tw_value){.type = TW_I64, .integer = value});
}

/* An offset that a mask makes needless may be anything, and gives some element. */
static element find_element(const tw_leaper *t, const tw_leap_step *step, int f, tw_id offset)
{
    tw_ir *ir = t->ir;
    const tw_leap_field *field = &t->leap->fields[f];
    offset =
        tw_ir_apply(ir, TW_OP_MAX, tw_arithmetic_value(ir, offset, TW_I64), make_vector(ir, 0));
    offset = tw_ir_apply(ir, TW_OP_MIN, offset, make_vector(ir, field->span - 1));
    offset = tw_ir_greatest(ir, offset, 1, field->span - 1);
    element e = {tw_ir_int(ir, 0), .is_held = tw_ir_int(ir, 1)};
    for (const tw_leap_digit *d = field->digits + field->digit_count; d-- > field->digits;) {
        tw_id at = tw_ir_scalar_by(ir, TW_IR_DIVIDE, offset, d->stride);
        at = tw_ir_scalar_by(ir, TW_IR_LEAST, at, d->extent - 1);
        offset = tw_ir_scalar_by(ir, TW_IR_REMAINDER, offset, d->stride);
        if (d->axis == TW_NONE) {
            e.component = tw_ir_add_scaled(ir, at, e.component, d->extent);
            continue;
        }
        int64_t halo = step->kind == TW_LEAP_SOURCE ? 0 : t->shape.halo[d->axis];
        at = tw_ir_add_scaled(ir, at, t->corner[d->axis], -1);
        if (step->kind == TW_LEAP_SOURCE)
            at = tw_ir_scalar_by(ir, TW_IR_REMAINDER, tw_ir_offset(ir, at, d->extent), d->extent);
        e.local[d->axis] = at;
        e.is_held = tw_ir_within(ir, e.is_held, halo, at, t->shape.tile[d->axis] - halo);
    }
    return e;
}

/* The field that node `n` of a source or a receiver touches, or TW_NONE. */
static int find_touched(const tw_leaper *t, const tw_leap_step *step, const tw_leap_formulas *f,
                        int n, element *e)
{
    const tw_node *node = &step->group->nodes[n];
    bool scatters = step->kind == TW_LEAP_SOURCE && node->kind == TW_NODE_SCATTER;
    int field = scatters ? step->fields[0] : step->reads[n].field;
    if (field != TW_NONE)
        *e = find_element(t, step, field, tw_leaper_evaluate(f, node->args[scatters]));
    return field;
}

/* Moves to a point, or to the last if there is no such one. Returns whether there is. */
static tw_id enter_point(const tw_leap_step *step, tw_id number, tw_leap_formulas *f)
{
    tw_ir *ir = f->formulas.ir;
    f->frame.origin[0] = tw_ir_scalar_by(ir, TW_IR_LEAST, number, step->group->extents[0] - 1);
    return tw_ir_scalar_by(ir, TW_IR_LESS, number, step->group->extents[0]);
}

static void raise_to(tw_ir *ir, tw_id variable, tw_id if_true, tw_id value)
{
    value = tw_ir_spread(ir, tw_ir_scalar(ir, TW_IR_TIMES, if_true, value));
    tw_ir_set(ir, variable, tw_ir_apply(ir, TW_OP_MAX, tw_ir_get(ir, variable), value));
}

tw_rounds tw_leaper_find_rounds(const tw_leaper *t, const tw_leap_step *step)
{
    tw_ir *ir = t->ir;
    tw_leap_formulas f = tw_leaper_formulas(t, step, t->shared);
    int64_t count = tw_divide_up(step->group->extents[0], ir->threads);
    tw_id all = tw_ir_int(ir, count), touches = tw_ir_int(ir, 0);
    tw_id left = tw_ir_variable(ir, make_vector(ir, 0)),
          end = tw_ir_variable(ir, make_vector(ir, 0));
    tw_id round = tw_ir_loop(ir, tw_ir_int(ir, 0), all);
    tw_id exists = enter_point(step, tw_ir_add_scaled(ir, t->thread, round, ir->threads), &f);
    element e = {0};
    for (int n = 0; n < step->group->node_count; n++)
        if (find_touched(t, step, &f, n, &e) != TW_NONE)
            touches = tw_ir_add_scaled(ir, touches, e.is_held, 1);
    touches = tw_ir_scalar(ir, TW_IR_TIMES, exists, tw_ir_scalar_by(ir, TW_IR_LEAST, touches, 1));
    raise_to(ir, left, touches, tw_ir_add_scaled(ir, all, round, -1));
    raise_to(ir, end, touches, tw_ir_offset(ir, round, 1));
    tw_ir_close(ir);
    return (tw_rounds){
        tw_ir_add_scaled(ir, all, tw_ir_greatest(ir, tw_ir_get(ir, left), 1, count), -1),
        tw_ir_greatest(ir, tw_ir_get(ir, end), 1, count)};
}

static void scatter(const tw_leaper *t, const tw_leap_step *step, const tw_leap_formulas *f,
                    const tw_node *node, const element *e)
{
    tw_ir *ir = t->ir;
    tw_site site = {t->shared, {.type = t->leap->type}, .guard = tw_ir_int(ir, 1)};
    tw_id slot = tw_ir_int(ir, 0), value = tw_leaper_evaluate(f, node->args[0]);
    tw_id wanted = node->args[2] == TW_NONE
                       ? make_vector(ir, 1)
                       : tw_arithmetic_value(ir, tw_leaper_evaluate(f, node->args[2]), TW_I64);
    wanted = tw_ir_convert(ir, wanted, TW_I64);
    for (int axis = 0; axis < t->leap->rank; axis++) {
        int64_t extent = t->leap->extents[axis], tile = t->shape.tile[axis];
        tw_id lap = tw_ir_loop(ir, tw_ir_int(ir, 0), tw_ir_int(ir, tw_divide_up(tile, extent)));
        tw_id local = tw_ir_add_scaled(ir, e->local[axis], lap, extent);
        site.guard = tw_ir_within(ir, site.guard, 0, local, tile);
        slot = tw_ir_add_scaled(ir, slot, local, t->shape.strides[axis]);
    }
    site.base = tw_leaper_locate(t, step->fields[0], e->component, slot);
    tw_indirect_write(ir, &site, node->which, (tw_number){value, TW_NONE}, make_vector(ir, 0),
                      wanted, 1);
    for (int axis = 0; axis < t->leap->rank; axis++)
        tw_ir_close(ir);
}

/* Where a point's read of that number is noted. */
static tw_id find_tap(const tw_leaper *t, const tw_leap_step *step, const tw_leap_formulas *f,
                      int number)
{
    tw_id tap =
        tw_ir_offset(t->ir, f->frame.origin[0], step->first_tap + number * step->group->extents[0]);
    return tw_ir_add_scaled(t->ir, tap, t->pass, t->leap->taps);
}

static void note(const tw_leaper *t, int field, const element *e, tw_id tap)
{
    tw_ir *ir = t->ir;
    if (!tw_ir_if(ir, e->is_held))
        return;
    tw_id slot = tw_ir_int(ir, 0);
    for (int axis = 0; axis < t->leap->rank; axis++)
        slot = tw_ir_add_scaled(ir, slot, e->local[axis], t->shape.strides[axis]);
    tw_id value = tw_leaper_load(t, t->shared, tw_leaper_locate(t, field, e->component, slot));
    tw_leaper_store(t, t->leap->tap_parameter, tap, value, tw_ir_int(ir, 1));
    tw_ir_close(ir);
}

/* The last round that a thread has found is that of a point, so the ones before it are too. */
void tw_leaper_visit_points(const tw_leaper *t, const tw_leap_step *step, tw_rounds rounds)
{
    tw_ir *ir = t->ir;
    tw_leap_formulas f = tw_leaper_formulas(t, step, t->shared);
    tw_id round = tw_ir_loop(ir, rounds.first, rounds.end);
    tw_ir_pin_loads(ir);
    enter_point(step, tw_ir_add_scaled(ir, t->thread, round, ir->threads), &f);
    element e = {0};
    for (int r = 0; step->kind == TW_LEAP_SOURCE && r < step->result_count; r++) {
        find_touched(t, step, &f, step->results[r].node, &e);
        scatter(t, step, &f, &step->group->nodes[step->results[r].node], &e);
    }
    for (int n = 0, reads = 0; step->kind == TW_LEAP_RECEIVER && n < step->group->node_count; n++) {
        int field = find_touched(t, step, &f, n, &e);
        if (field != TW_NONE)
            note(t, field, &e, find_tap(t, step, &f, reads++));
    }
    tw_ir_close(ir);
    tw_leaper_barrier(t);
}

/* One thread takes all the passes of a point, since they may add to one element. */
static void record(tw_leaper *t, const tw_leap_step *step, tw_id number)
{
    tw_ir *ir = t->ir;
    const tw_group *g = step->group;
    tw_ir_open_if(ir, tw_ir_scalar_by(ir, TW_IR_LESS, number, g->extents[0]));
    t->pass = tw_ir_loop(ir, tw_ir_int(ir, 0), tw_ir_int(ir, t->schedule->depth));
    tw_ir_pin_loads(ir);
    tw_leap_formulas f = tw_leaper_formulas(t, step, t->leap->tap_parameter);
    enter_point(step, number, &f);
    for (int n = 0, reads = 0; n < g->node_count; n++)
        if (f.reads[n])
            f.reads[n]->base = find_tap(t, step, &f, reads++);
    for (const tw_leap_result *r = step->results; r < step->results + step->result_count; r++) {
        tw_bundle value = tw_formula_evaluate(&f.formulas, &f.frame, r->node, (tw_bundle){0});
        tw_site output = f.sites[0];
        output.base = tw_ir_int(ir, r->offset * tw_buffer_reals(g->buffers));
        if (g->nodes[r->node].kind != TW_NODE_SCATTER)
            tw_frame_store(&f.frame, &output, value, TW_NONE);
    }
    tw_ir_close(ir);
    tw_ir_close(ir);
}

tw_ir *tw_leap_records_build(tw_arena *arena, const tw_leap *leap, const tw_leap_schedule *schedule,
                             int64_t *blocks)
{
    tw_leaper t = tw_leaper_start(arena, leap, schedule, RECORDING_THREADS);
    const tw_leap_step *end = leap->steps + leap->step_count;
    *blocks = 0;
    for (const tw_leap_step *step = leap->steps; step < end; step++)
        if (step->kind == TW_LEAP_RECEIVER)
            *blocks = tw_max(*blocks, tw_divide_up(step->group->extents[0], RECORDING_THREADS));
    if (!*blocks)
        return NULL;
    tw_id number = tw_ir_add_scaled(t.ir, t.thread, tw_ir_index(t.ir, TW_IR_BLOCK, *blocks),
                                    RECORDING_THREADS);
    for (const tw_leap_step *step = leap->steps; step < end; step++)
        if (step->kind == TW_LEAP_RECEIVER)
            record(&t, step, number);
    return t.ir;
}
