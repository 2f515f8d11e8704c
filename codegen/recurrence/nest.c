/* The kernel of a recurrence: a task is one box, and on a GPU a thread is one point. */
#include <stdlib.h>

#include "base/numbers.h"
#include "codegen/anatomy.h"
#include "codegen/formula_walk.h"
#include "codegen/ir/integers.h"
#include "codegen/ir/print.h"
#include "codegen/loops.h"
#include "codegen/recurrence/recurrence.h"

enum { PASSES_AHEAD = 6, LEAD_BYTES = 2048 };

typedef struct {
    const tw_recurrence *r;
    tw_ir *ir;
    tw_id extents[TW_MAX_AXES];
    tw_frame frame;
    tw_id low, high; /* of the outermost loop's passes that a box makes at once */
    tw_id counters[TW_RECURRENCE_DEPTH];
    struct holding {
        tw_bundle variables;    /* of all but a constant */
        tw_bundle now, earlier; /* its value, and that before it was last assigned */
    } * held;
} builder;

/* Where an access lies at the counters' present values. */
static const tw_site *site_of(const builder *b, const tw_recurrence_step *step, int access)
{
    const tw_group *g = &step->group;
    int buffer = g->accesses[access].buffer;
    tw_site *site = TW_NEW(b->ir->arena, tw_site, 1);
    tw_layout layout;
    tw_layout_of_access(g, access, &layout);
    tw_site_make(b->ir, buffer, g->axis_count, &layout, site);
    for (int depth = 0; depth < step->depth; depth++) {
        int64_t move = step->trails[access].moves[depth] * tw_buffer_reals(&g->buffers[buffer]);
        if (move)
            site->base = tw_ir_add_scaled(b->ir, site->base, b->counters[depth], move);
    }
    return site;
}

/* A value is placed at its first use, which could be after a statement that changes its operands.
 */
static void compute_now(const builder *b, tw_bundle values)
{
    for (int v = 0; v < b->frame.vector_count; v++) {
        tw_ir_compute(b->ir, values.real[v]);
        tw_ir_compute(b->ir, tw_bundle_at(values, v).imag);
    }
}

static tw_bundle spread_counter(const builder *b, int depth)
{
    static const int64_t same[TW_MAX_LANES];
    tw_ir_node node = tw_ir_blank(TW_IR_POSITIONS, TW_I64);
    node.args[0] = b->counters[depth];
    node.list = same;
    node.count = b->ir->lanes;
    tw_bundle values = tw_bundle_create(b->ir, b->frame.vector_count, false);
    for (int v = 0; v < b->frame.vector_count; v++)
        values.real[v] = tw_ir_value(b->ir, node);
    return values;
}

static tw_bundle read_access(const builder *b, const tw_recurrence_step *step, int access)
{
    const tw_trail *trail = &step->trails[access];
    if (trail->counter != TW_NONE)
        return spread_counter(b, trail->counter);
    if (trail->held == TW_NONE)
        return tw_frame_load(&b->frame, site_of(b, step, access));
    return trail->is_late ? b->held[trail->held].earlier : b->held[trail->held].now;
}

/* Between the ends of loops, steps use the same values, and so share what they make of them. */
static void read_variables(const builder *b)
{
    for (struct holding *held = b->held; held < b->held + b->r->held_count; held++)
        if (held->variables.real)
            held->now = tw_totals_get(b->ir, held->variables, b->frame.vector_count);
}

static void assign(const builder *b, struct holding *held, tw_bundle values)
{
    tw_bundle variables = held->variables;
    if (held->now.real)
        compute_now(b, held->now);
    held->earlier = held->now;
    held->now = values;
    for (int v = 0; v < b->frame.vector_count; v++) {
        tw_ir_set(b->ir, variables.real[v], values.real[v]);
        if (variables.imag)
            tw_ir_set(b->ir, variables.imag[v], values.imag[v]);
    }
}

/* Integer arithmetic is in 64 bits, but a count that is kept in 32 need not widen in every pass. */
static void narrow_counts(const builder *b, tw_bundle values)
{
    for (int v = 0; v < b->frame.vector_count; v++) {
        const tw_ir_node *node = b->ir->nodes[values.real[v]];
        if (node->code == TW_IR_CONVERT && node->type == TW_I32 &&
            b->ir->nodes[node->args[0]]->type == TW_I64)
            values.real[v] = tw_integers_low(b->ir, node->args[0]);
    }
}

static void run_kernel(const builder *b, const tw_recurrence_step *step)
{
    const tw_group *g = &step->group;
    tw_walk walk = {.formulas = &(tw_formulas){b->ir, g, .extents = b->extents}, .ir = b->ir};
    tw_spot *spot = tw_walk_spot(&walk, &b->frame);
    for (int a = 0; a < g->access_count; a++) {
        const tw_trail *trail = &step->trails[a];
        if (trail->is_read && trail->held == TW_NONE && trail->counter == TW_NONE &&
            b->r->is_written[g->accesses[a].buffer])
            tw_ir_pin_loads(b->ir);
    }
    for (int n = 0; n <= g->result; n++)
        if (g->nodes[n].kind == TW_NODE_READ)
            spot->values[n] = read_access(b, step, g->nodes[n].which);
    tw_bundle values = tw_bundle_convert(b->ir, tw_walk_evaluate(&walk, spot, g->result),
                                         b->frame.vector_count, g->nodes[g->result].type);
    narrow_counts(b, values);
    compute_now(b, values);
    if (step->result != TW_NONE)
        assign(b, &b->held[step->result], values);
    if (step->result == TW_NONE || b->r->held[step->result].role == TW_HELD_LATEST)
        tw_frame_store(&b->frame, site_of(b, step, 0), values, TW_NONE);
}

static void start_holding(const builder *b, int h)
{
    const tw_held *held = &b->r->held[h];
    const tw_site *site = site_of(b, &b->r->steps[held->step], held->access);
    tw_bundle values = held->is_loaded ? tw_frame_load(&b->frame, site) : (tw_bundle){0};
    if (held->role == TW_HELD_CONSTANT) {
        b->held[h].now = values;
        return;
    }
    b->held[h].variables =
        tw_totals_declare(b->ir, TW_OP_ADD, site->layout.type, b->frame.vector_count);
    if (held->is_loaded)
        assign(b, &b->held[h], values);
}

static tw_id bound_of(const builder *b, tw_loop_bound bound)
{
    if (bound.buffer == TW_NONE)
        return tw_ir_int(b->ir, bound.value);
    tw_ir_node load = tw_ir_memory(b->ir, TW_IR_CELL, bound.buffer, tw_ir_int(b->ir, 0));
    load.most = load.type == TW_I32 ? INT32_MAX : INT64_MAX / 4;
    load.least = -load.most - 1;
    load.type = TW_I64;
    return tw_ir_value(b->ir, load);
}

static void run_loop(builder *b, int s)
{
    tw_ir *ir = b->ir;
    const tw_recurrence *r = b->r;
    const tw_recurrence_step *loop = &r->steps[s];
    tw_id low = s ? bound_of(b, loop->low) : b->low, high = s ? bound_of(b, loop->high) : b->high;
    tw_id last = tw_ir_offset(ir, high, -1);
    b->counters[loop->depth] = loop->downwards ? last : low;
    tw_ir_pin_loads(ir);
    for (int h = 0; h < r->held_count; h++)
        if (r->held[h].loop == s)
            start_holding(b, h);
    tw_id pass = tw_ir_loop(ir, low, high);
    b->counters[loop->depth] =
        loop->downwards ? tw_ir_add_scaled(ir, tw_ir_add_scaled(ir, last, pass, -1), low, 1) : pass;
    read_variables(b);
    for (int k = s + 1; k < loop->end; k = r->steps[k].end + 1) {
        if (r->steps[k].kind == TW_STEP_LOOP)
            run_loop(b, k);
        else
            run_kernel(b, &r->steps[k]);
    }
    tw_ir_close(ir);
    for (int h = 0; h < r->held_count; h++)
        if (r->held[h].loop == s && r->held[h].role == TW_HELD_LATEST)
            b->held[h] = (struct holding){0};
    read_variables(b);
}

static void run_box(void *context, const tw_frame *box, bool is_typical)
{
    (void)is_typical;
    builder *b = context;
    const tw_group *shape = &b->r->call.group;
    int lanes[TW_MAX_AXES], count = 0;
    for (int axis = shape->axis_count - 1; axis >= 0; axis--)
        if (box->grid->axes & TW_AXIS(axis))
            lanes[count++] = axis;
    b->held = TW_NEW(b->ir->arena, struct holding, b->r->held_count);
    b->frame = *box;
    tw_frame_arrange(&b->frame, lanes, count, shape->parallel);
    run_loop(b, 0);
    for (int h = 0; h < b->r->held_count; h++) {
        const tw_held *held = &b->r->held[h];
        if (held->role == TW_HELD_STATE)
            tw_frame_store(&b->frame, site_of(b, &b->r->steps[held->step], held->access),
                           b->held[h].now, TW_NONE);
    }
}

/* In elements, or 0. A wide task goes along its rows. A lone box takes a short piece of one row
 * after another, which no processor foresees. */
static int64_t find_lead(const tw_recurrence *r, const tw_recurrence_step *step, int access,
                         bool downwards)
{
    const tw_group *g = &step->group;
    int unit = tw_buffer_unit(&g->buffers[g->accesses[access].buffer]);
    int64_t move = step->trails[access].moves[step->depth - 1];
    if (r->stretch && move)
        return g->accesses[access].strides[g->axis_count - 1] * (LEAD_BYTES / unit);
    return llabs(move) * unit < TW_LINE_BYTES ? 0 : (downwards ? -move : move) * PASSES_AHEAD;
}

static void look_ahead(const builder *b)
{
    const tw_recurrence *r = b->r;
    bool downwards[TW_RECURRENCE_DEPTH] = {0};
    for (const tw_recurrence_step *step = r->steps; step < r->steps + r->step_count; step++) {
        if (step->kind == TW_STEP_LOOP)
            downwards[step->depth] = step->downwards;
        for (int a = 0; a < step->group.access_count; a++) {
            int buffer = step->group.accesses[a].buffer;
            int64_t lead = find_lead(r, step, a, downwards[step->depth - 1]);
            if (lead)
                b->ir->pointers[buffer].ahead =
                    lead * tw_buffer_reals(&step->group.buffers[buffer]);
        }
    }
}

/* Opens a loop over stretches of the passes, whose bounds are constants. */
static void open_stretch(builder *b)
{
    tw_ir *ir = b->ir;
    const tw_recurrence_step *loop = &b->r->steps[0];
    int64_t stretch = b->r->stretch, passes = loop->high.value - loop->low.value;
    tw_id zero = tw_ir_int(ir, 0);
    tw_id done = tw_ir_add_scaled(
        ir, zero, tw_ir_loop(ir, zero, tw_ir_int(ir, tw_divide_up(passes, stretch))), stretch);
    tw_id end = tw_ir_offset(ir, done, stretch);
    if (passes % stretch)
        end = tw_ir_scalar_by(ir, TW_IR_LEAST, end, passes);
    tw_id low = b->low, high = b->high;
    b->low =
        loop->downwards ? tw_ir_add_scaled(ir, high, end, -1) : tw_ir_add_scaled(ir, low, done, 1);
    b->high =
        loop->downwards ? tw_ir_add_scaled(ir, high, done, -1) : tw_ir_add_scaled(ir, low, end, 1);
}

static void run_tasks(builder *b)
{
    tw_ir *ir = b->ir;
    const tw_group *shape = &b->r->call.group;
    tw_order order = {.count = shape->axis_count};
    tw_tile tile;
    for (int axis = 0; axis < shape->axis_count; axis++) {
        order.axes[axis] = axis;
        tile.axes[axis] = (tw_span){tw_ir_int(ir, 0), b->extents[axis], {shape->extents[axis]}, 0};
    }
    tw_grid grid;
    tw_grid_make(ir, shape->axis_count, b->r->box, shape->parallel, &grid);
    tw_frame frame = tw_frame_start(&grid);
    look_ahead(b);
    tw_tile_narrow(
        ir, &tile, &order, b->r->tile,
        tw_ir_loop(ir, tw_ir_leaf(ir, TW_IR_FIRST_TASK, 0), tw_ir_leaf(ir, TW_IR_LAST_TASK, 0)));
    if (b->r->stretch)
        open_stretch(b);
    tw_tile_each_box(&tile, &order, &frame, run_box, b);
    if (b->r->stretch)
        tw_ir_close(ir);
    tw_ir_close(ir);
}

static void run_thread(builder *b)
{
    tw_ir *ir = b->ir;
    const tw_group *shape = &b->r->call.group;
    tw_id point = tw_ir_add_scaled(ir, tw_ir_index(ir, TW_IR_THREAD, ir->threads),
                                   tw_ir_index(ir, TW_IR_BLOCK, b->r->tasks), ir->threads);
    int64_t points = tw_axes_volume(shape->extents, shape->parallel);
    tw_ir_open_if(ir, tw_ir_scalar_by(ir, TW_IR_LESS, point, points));
    tw_grid grid;
    tw_grid_make(ir, shape->axis_count, NULL, 0, &grid);
    tw_frame frame = tw_frame_start(&grid);
    for (int axis = shape->axis_count - 1; axis >= 0; axis--)
        frame.origin[axis] = axis ? tw_ir_take_digit(ir, &point, shape->extents[axis]) : point;
    run_box(b, &frame, true);
    tw_ir_close(ir);
}

void tw_recurrence_generate(tw_arena *arena, const tw_recurrence *r, const tw_target *target,
                            tw_launch *launch, tw_text *source)
{
    const tw_group *shape = &r->call.group;
    tw_ir *ir = tw_ir_create(arena, r->lanes);
    builder b = {r, .ir = ir};
    ir->threads = tw_target_is_gpu(target) ? r->threads : 0;
    ir->resident = 1;
    int *buffers = TW_NEW(arena, int, shape->buffer_count);
    for (int p = 0; p < shape->buffer_count; p++)
        buffers[p] = tw_ir_add_pointer(ir, (tw_ir_pointer){tw_types[shape->buffers[p].type].part, p,
                                                           .is_written = r->is_written[p]});
    for (int axis = 0; axis < shape->axis_count; axis++)
        b.extents[axis] = tw_ir_int(ir, shape->extents[axis]);
    b.low = bound_of(&b, r->steps[0].low);
    b.high = bound_of(&b, r->steps[0].high);
    if (tw_target_is_gpu(target))
        run_thread(&b);
    else
        run_tasks(&b);
    *launch = (tw_launch){
        .phase_count = 1,
        .phases = {{"tw_main", r->tasks, r->threads, shape->buffer_count, .buffers = buffers}}};
    tw_print_file(&ir, launch, target, source);
}
