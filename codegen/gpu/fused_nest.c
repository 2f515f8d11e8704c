/* Builds a fused kernel: a function for each step, and the loops that call them. */
#include "base/numbers.h"
#include "codegen/gpu/block_nest.h"
#include "codegen/gpu/fused.h"
#include "codegen/gpu/hand.h"
#include "codegen/gpu/padding.h"
#include "codegen/gpu/widen.h"
#include "codegen/ir/print.h"
#include "expr/affine.h"

typedef struct counter {
    const tw_index *index;
    tw_id value;
    const struct counter *outer;
} counter;

typedef struct {
    const tw_fused *fused;
    tw_ir *ir;
    bool narrow;
    tw_launch *launch;
    const tw_block_shape **shapes; /* by step from the first */
    const tw_padding *paddings;    /* by storage */
    tw_id digits[TW_MAX_GRID_LOOPS];
} builder;

/* TW_NONE for a loop around the kernel, which the host follows. */
static tw_id find_counter(const counter *open, const tw_index *index)
{
    while (open && open->index != index)
        open = open->outer;
    return open ? open->value : TW_NONE;
}

static tw_id work_out(tw_ir *ir, const counter *open, const tw_expr *bound)
{
    tw_affine form;
    if (tw_affine_match(bound, &form)) {
        tw_id sum = tw_ir_int(ir, form.constant);
        for (int k = 0; k < form.count; k++)
            sum = tw_ir_add_scaled(ir, sum, find_counter(open, form.terms[k].index),
                                   form.terms[k].coefficient);
        return sum;
    }
    tw_id a = work_out(ir, open, bound->args[0]), b = work_out(ir, open, bound->args[1]);
    if (bound->op != TW_OP_FLOOR_DIV)
        return bound->op == TW_OP_MIN ? tw_corner_least(ir, a, b) : tw_ir_add_scaled(ir, a, b, 1);
    int64_t divisor = bound->args[1]->constant.integer;
    int64_t lift = tw_divide_up(tw_max(-ir->nodes[a]->least, 0), divisor);
    return tw_ir_offset(ir, tw_ir_scalar(ir, TW_IR_DIVIDE, tw_ir_offset(ir, a, lift * divisor), b),
                        -lift);
}

static void add_barrier(tw_ir *ir)
{
    tw_ir_statement(ir, tw_ir_blank(TW_IR_BARRIER, TW_I64));
}

static int point_to_chip(const builder *b, int storage, tw_type type)
{
    return tw_ir_add_pointer(b->ir, (tw_ir_pointer){.type = tw_types[type].part,
                                                    .buffer = TW_NONE,
                                                    .scratch_offset = b->fused->offsets[storage]});
}

/* A pointer of the kernel as `factor`, and the reals that the nest's loops move it by as `atom`. */
static tw_ir_term locate(const builder *b, int s, int buffer, const counter *open)
{
    const tw_step *step = &b->fused->plan->steps[s];
    tw_type type = step->group.buffers[buffer].type;
    int parameter = b->fused->parameters[s - b->fused->first][buffer];
    tw_id offset = tw_ir_int(b->ir, 0);
    for (const tw_move *move = step->moves; move < step->moves + step->move_count; move++) {
        tw_id value = move->buffer == buffer ? find_counter(open, move->counter) : TW_NONE;
        if (value != TW_NONE)
            offset = tw_ir_add_scaled(b->ir, offset, value,
                                      move->stride * tw_buffer_reals(&step->group.buffers[buffer]));
    }
    return (tw_ir_term){
        offset, parameter == TW_NONE ? point_to_chip(b, step->storages[buffer], type) : parameter};
}

static bool stays_aligned(tw_ir *ir, tw_ir_term place)
{
    int64_t constant, step, size = tw_types[ir->pointers[place.factor].type].size;
    tw_ir_split(ir, place.atom, &constant, &step);
    return (constant | step) * size % TW_WIDEST_ACCESS == 0;
}

static void add_call(builder *b, int s, const counter *open)
{
    const tw_fused *f = b->fused;
    const tw_step *step = &f->plan->steps[s];
    const tw_block_shape *shape = b->shapes[s - f->first];
    tw_ir *ir = b->ir;
    int count = step->group.buffer_count;
    tw_ir_term *places = TW_NEW(ir->arena, tw_ir_term, count);
    tw_ir *callee = tw_block_step_build(
        ir->arena, shape, tw_paddings_apply(ir->arena, b->paddings, step), f->stored_bytes);
    for (int k = 0; k < count; k++) {
        places[k] = locate(b, s, k, open);
        callee->pointers[k].is_unaligned = !stays_aligned(ir, places[k]);
    }
    const bool *is_wide = tw_ir_widen(callee, b->narrow || shape->is_narrow);
    for (int k = 0; k < count; k++)
        if (is_wide[k] && !step->group.buffers[k].is_on_chip)
            b->launch->aligned |= (uint64_t)1 << tw_min(places[k].factor, 63);
    tw_ir_node call = tw_ir_blank(TW_IR_CALL, TW_I64);
    call.number = TW_PUSH(ir->arena, ir->callees, ir->callee_count, callee);
    call.terms = places;
    call.count = count;
    tw_ir_statement(ir, call);
    add_barrier(ir);
}

/* Steps read a counter's value from its cell, as they do when the host runs the loop. */
static void set_cell(const builder *b, const counter *own)
{
    tw_ir *ir = b->ir;
    const tw_steps *plan = b->fused->plan;
    for (int id = 0; id < plan->storage_count; id++) {
        if (plan->storages[id].counter != own->index || !plan->storages[id].bytes)
            continue;
        tw_ir_node value = tw_ir_blank(TW_IR_POSITIONS, TW_I64);
        value.args[0] = own->value;
        tw_ir_node store =
            tw_ir_memory(ir, TW_IR_STORE, point_to_chip(b, id, TW_I64), tw_ir_int(ir, 0));
        store.args[1] = tw_ir_value(ir, value);
        store.args[TW_IR_GUARD] =
            tw_ir_scalar_by(ir, TW_IR_LESS, tw_ir_index(ir, TW_IR_THREAD, ir->threads), 1);
        tw_ir_statement(ir, store);
        add_barrier(ir);
    }
}

/* Opens a block in any case, and returns the counter. */
static tw_id open_loop(const builder *b, const tw_statement *loop, const counter *open, int digit)
{
    tw_ir *ir = b->ir;
    tw_id low = work_out(ir, open, loop->counter->low);
    tw_id high = work_out(ir, open, loop->counter->high);
    if (!loop->is_on_chip) {
        tw_id value = tw_ir_loop(ir, low, high);
        ir->nodes[ir->blocks[ir->open].owner]->number = 1;
        return value;
    }
    tw_id value = b->digits[digit];
    tw_id is_inside =
        tw_ir_scalar(ir, TW_IR_TIMES, tw_ir_scalar(ir, TW_IR_LESS, low, tw_ir_offset(ir, value, 1)),
                     tw_ir_scalar(ir, TW_IR_LESS, value, high));
    if (!tw_ir_if(ir, is_inside))
        tw_ir_loop(ir, value, value);
    return value;
}

/* Returns the step that ends the loop at `s`. */
static int add_loop(builder *b, int s, const counter *open, int digit)
{
    const tw_step *steps = b->fused->plan->steps;
    const tw_statement *loop = steps[s].statement;
    counter own = {loop->counter, open_loop(b, loop, open, digit), open};
    set_cell(b, &own);
    while (steps[++s].kind != TW_STEP_END) {
        if (steps[s].kind == TW_STEP_LOOP)
            s = add_loop(b, s, &own, digit + loop->is_on_chip);
        else if (b->shapes[s - b->fused->first])
            add_call(b, s, &own);
    }
    tw_ir_close(b->ir);
    return s;
}

/* Returns the most shared memory that the tiles of any step take. */
static size_t shape_steps(builder *b, const tw_target *target)
{
    const tw_fused *f = b->fused;
    tw_arena *arena = b->ir->arena;
    int64_t most = 0;
    b->shapes = TW_NEW(arena, const tw_block_shape *, f->last - f->first);
    for (int s = f->first; s < f->last; s++) {
        if (!f->schedules[s - f->first])
            continue;
        tw_anatomy *anatomy = TW_NEW(arena, tw_anatomy, 1);
        tw_block_shape *shape = TW_NEW(arena, tw_block_shape, 1);
        tw_tiling tiling;
        tw_anatomy_analyse(&f->plan->steps[s].group, target, anatomy);
        tw_tiling_make(anatomy, f->schedules[s - f->first], &tiling);
        tw_block_make(&tiling, shape);
        b->shapes[s - f->first] = shape;
        most = tw_max(most, (int64_t)shape->shared_bytes);
    }
    return (size_t)most;
}

void tw_fused_generate(tw_arena *arena, const tw_fused *f, const tw_target *target, bool narrow,
                       tw_launch *launch, tw_text *source)
{
    tw_ir *ir = tw_ir_create(arena, 1);
    builder b = {.fused = f, .ir = ir, .narrow = narrow, .launch = launch};
    ir->threads = f->berth.warps * TW_WARP;
    ir->resident = f->berth.resident;
    int count = f->call.group.buffer_count, *buffers = TW_NEW(arena, int, count);
    for (int p = 0; p < count; p++)
        buffers[p] = tw_ir_add_pointer(
            ir, (tw_ir_pointer){.type = tw_types[f->call.group.buffers[p].type].part,
                                .buffer = p,
                                .is_written = f->is_written[p]});
    *launch = (tw_launch){.phase_count = 1,
                          .phases = {{"tw_fused", f->blocks, ir->threads, count, buffers,
                                      .block_bytes = f->stored_bytes + shape_steps(&b, target)}}};
    b.paddings = tw_paddings_choose(arena, f->plan, f->first, f->last, b.shapes);
    tw_id number = tw_ir_index(ir, TW_IR_BLOCK, f->blocks);
    for (int digit = f->digit_count - 1; digit >= 0; digit--)
        b.digits[digit] = tw_ir_offset(
            ir, tw_ir_take_digit(ir, &number, f->highs[digit] - f->lows[digit]), f->lows[digit]);
    add_loop(&b, f->first, NULL, 0);
    tw_print_file(&ir, launch, target, source);
}
