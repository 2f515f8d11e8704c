/* The lanes of a vector each have a range, and can go through them in three ways:
 *
 * - *Together*, if the ranges are known to be one. The loop has no mask, and what the index
 *   subscripts is loaded once for all lanes.
 * - In a *sweep* over the union of the ranges, which is cut wherever one starts or ends. Each piece
 *   is run together, and then the lanes that it does not belong to get their totals back.
 * - *Abreast*: each lane starts at its own place, and gathers.
 *
 * The kernel looks at the ranges to choose between the last two. Every way gives a lane the same
 * terms in the same order, and so the same bits. */
#include "codegen/ragged.h"

#include <math.h>
#include <string.h>

#include "base/numbers.h"
#include "codegen/ir/integers.h"
#include "codegen/route.h"
#include "codegen/schedule.h"
#include "codegen/sums.h"

enum {
    LONGEST_BLOCK = 1 << 24, /* so that steps are counted in 32 bits */
    LANE_GATHERED = 2,       /* in operations */
    PIECE_STARTED = 40       /* likewise */
};

static const int64_t FARTHEST = (int64_t)1 << 60;

/* Vectors whose lanes have the same ranges, and the block of those ranges that is in hand. */
typedef struct {
    tw_walk *w;
    tw_frame frame;
    uint32_t lanes;
    const tw_node *node;
    int axis, term;
    int position, mask, start; /* nodes, or TW_NONE: the step, step < count, the first index */
    tw_id starts;              /* its vector */
    tw_id first, length;       /* scalars: the block's first step, and how many some lane takes */
    tw_id counts;              /* an i32 vector: how many each takes; TW_NONE if all take as many */
    tw_bundle totals;
} loop;

static tw_id integer(tw_ir *ir, tw_type type, int64_t value)
{
    return tw_ir_constant(ir, (tw_value){.type = type, .integer = value});
}

static tw_bundle repeat(const loop *l, tw_id value)
{
    tw_bundle bundle = tw_bundle_create(l->w->ir, l->frame.vector_count, false);
    for (int v = 0; v < l->frame.vector_count; v++)
        bundle.real[v] = value;
    return bundle;
}

/* Adds the term at one step. `truth` stands for the range's mask, and `positions` for the step. */
static void add_term(const loop *l, tw_walk inside, tw_id step, tw_id truth, tw_id positions)
{
    tw_arena *arena = inside.ir->arena;
    int count = inside.formulas->group->node_count;
    tw_bundle *given = TW_NEW(arena, tw_bundle, count);
    if (inside.given)
        memcpy(given, inside.given, sizeof *given * (size_t)count);
    if (l->mask != TW_NONE)
        given[l->mask] = repeat(l, truth);
    if (l->position != TW_NONE && positions != TW_NONE)
        given[l->position] = repeat(l, positions);
    if (l->start != TW_NONE) /* so that it cancels in the index */
        given[l->start] = repeat(l, l->starts);
    inside.given = given;
    inside.places = NULL;
    tw_frame *frame = tw_arena_copy(arena, &l->frame, 1, sizeof *frame);
    frame->origin[l->axis] = step;
    tw_walk_accumulate(&inside, tw_walk_spot(&inside, frame), l->node->op, l->term, l->totals);
}

static void run_abreast(const loop *l)
{
    tw_ir *ir = l->w->ir;
    tw_walk inside = *l->w;
    tw_id step = tw_ir_loop(ir, tw_ir_int(ir, 0), l->length), truth = integer(ir, TW_I64, 1);
    if (l->counts != TW_NONE) {
        truth = tw_ir_apply(ir, TW_OP_LT, tw_integers_spread(ir, step, TW_I32), l->counts);
        inside.is_abreast = true;
    }
    add_term(l, inside, tw_ir_add_scaled(ir, step, l->first, 1), truth, TW_NONE);
    tw_ir_close(ir);
}

/* The indices from `low` up to `high`, for the lanes that are `active`. */
static void run_piece(const loop *l, tw_id active, tw_id low, tw_id high)
{
    tw_ir *ir = l->w->ir;
    int count = l->frame.vector_count;
    tw_bundle before = tw_totals_get(ir, l->totals, count);
    for (int v = 0; v < count; v++) {
        tw_ir_compute(ir, before.real[v]);
        tw_ir_compute(ir, tw_bundle_at(before, v).imag);
    }
    tw_walk inside = *l->w;
    inside.swept |= TW_AXIS(l->axis);
    inside.active = active;
    tw_id index = tw_ir_loop(ir, low, high);
    add_term(l, inside, index, integer(ir, TW_I64, 1),
             tw_ir_apply(ir, TW_OP_SUB, tw_integers_spread(ir, index, TW_I64), l->starts));
    tw_ir_close(ir);
    tw_bundle after = tw_totals_get(ir, l->totals, count);
    for (int v = 0; v < count; v++) {
        after.real[v] = tw_ir_select(ir, active, after.real[v], before.real[v]);
        if (after.imag)
            after.imag[v] = tw_ir_select(ir, active, after.imag[v], before.imag[v]);
    }
    tw_totals_set(ir, l->totals, after, count);
}

/* Places count back from `top`, where the last range ends: a lane is in from `enters` down to
 * `leaves`. The loop's bound is a variable, which the last piece clears. */
static void run_sweep(const loop *l, tw_id top, tw_id span, tw_id enters)
{
    tw_ir *ir = l->w->ir;
    tw_id leaves = tw_ir_apply(ir, TW_OP_SUB, enters, l->counts), zero = tw_ir_int(ir, 0);
    tw_id place = tw_ir_variable(ir, span),
          pieces = tw_ir_variable(ir, tw_ir_int(ir, 2 * ir->lanes));
    tw_ir_loop(ir, zero, pieces);
    tw_id here = tw_ir_get(ir, place), all = tw_integers_spread(ir, here, TW_I32);
    tw_id waits = tw_ir_apply(ir, TW_OP_LT, enters, all),
          stays = tw_ir_apply(ir, TW_OP_LT, leaves, all);
    tw_id changes =
        tw_ir_select(ir, waits, enters, tw_ir_select(ir, stays, leaves, integer(ir, TW_I32, 0)));
    tw_id next = tw_ir_greatest(ir, changes, l->lanes, LONGEST_BLOCK);
    tw_id active =
        tw_ir_apply(ir, TW_OP_BIT_AND, stays, tw_ir_apply(ir, TW_OP_BIT_NOT, waits, TW_NONE));
    tw_ir_open_branch(ir, tw_integers_any(ir, active, l->lanes));
    run_piece(l, active, tw_ir_add_scaled(ir, top, here, -1), tw_ir_add_scaled(ir, top, next, -1));
    tw_ir_close(ir);
    tw_ir_set(ir, place, next);
    tw_ir_set(ir, pieces, tw_integers_either(ir, next, tw_ir_get(ir, pieces), zero));
    tw_ir_close(ir);
}

/* The operations of one step, in a sweep and abreast. False if the term cannot be swept. */
static TW_OWN_FRAME bool price_steps(const loop *l, double *swept, double *abreast)
{
    const tw_group *g = l->w->formulas->group;
    tw_axes along = tw_frame_lane_axes(&l->frame);
    bool *varies = TW_NEW(l->w->ir->arena, bool, l->term + 1);
    double *times = TW_NEW(l->w->ir->arena, double, l->term + 1);
    for (int n = 0; n <= l->term; n++) {
        const tw_node *node = &g->nodes[n];
        varies[n] = node->args[0] == TW_NONE && node->uses & along;
        for (int i = 0; i < 3 && node->args[i] != TW_NONE; i++)
            varies[n] |= varies[node->args[i]];
        varies[n] &= n != l->start && n != l->mask && node->uses & (along | TW_AXIS(l->axis));
    }
    times[l->term] = 1;
    for (int n = l->term; n >= 0; n--) {
        const tw_node *node = &g->nodes[n];
        if (times[n] == 0 || !(node->uses & g->ragged))
            continue;
        bool shifts = node->kind == TW_NODE_STAGE && !tw_node_is_plain_stage(g, node);
        if ((node->kind == TW_NODE_READ || shifts) && node->uses & TW_AXIS(l->axis))
            return false;
        double gather = node->kind == TW_NODE_GATHER ? LANE_GATHERED * l->w->ir->lanes : 0;
        double own = node->kind == TW_NODE_APPLY && !tw_type_is_integer(node->type);
        *swept += times[n] * (own + (varies[n] ? gather : gather > 0));
        *abreast += times[n] * (own + (node->uses & along ? gather : gather > 0));
        double inner = times[n] * (double)tw_axes_volume(g->extents, node->over);
        for (int i = 0; i < 3 && node->args[i] != TW_NONE; i++)
            times[node->args[i]] = fmax(times[node->args[i]], i ? times[n] : inner);
    }
    return true;
}

/* Ranges that start below 0 or very far away are left to go abreast. */
static void run_either(const loop *l, double swept, double abreast)
{
    tw_ir *ir = l->w->ir;
    tw_id zero = integer(ir, TW_I64, 0);
    tw_id lows = tw_ir_apply(ir, TW_OP_ADD, l->starts, tw_integers_spread(ir, l->first, TW_I64));
    tw_id has_steps = tw_ir_apply(ir, TW_OP_GT, l->counts, integer(ir, TW_I32, 0));
    tw_id tame =
        tw_ir_apply(ir, TW_OP_MIN, tw_ir_convert(ir, lows, TW_U64), integer(ir, TW_U64, FARTHEST));
    tw_id ends = tw_ir_apply(ir, TW_OP_ADD, tw_ir_convert(ir, tame, TW_I64), l->counts);
    tw_id top = tw_ir_greatest(ir, tw_ir_select(ir, has_steps, ends, zero), l->lanes, INT64_MAX);
    tw_id enters = tw_ir_select(
        ir, has_steps, tw_ir_apply(ir, TW_OP_SUB, tw_integers_spread(ir, top, TW_I64), lows), zero);
    tw_id span = tw_ir_greatest(ir, enters, l->lanes, INT64_MAX);

    /* Counted in quarters of a swept step. */
    int64_t setup = (int64_t)(4.0 * PIECE_STARTED * ir->lanes / swept);
    tw_id budget = tw_ir_add_scaled(ir, tw_ir_int(ir, -setup), l->length,
                                    (int64_t)fmin(4 * abreast / swept, 4 * ir->lanes));
    budget = tw_ir_scalar_by(ir, TW_IR_LEAST, budget, LONGEST_BLOCK);
    tw_id sweeps = tw_integers_either(
        ir, tw_ir_scalar_by(ir, TW_IR_LESS, top, FARTHEST),
        tw_ir_scalar(ir, TW_IR_LESS, tw_ir_scalar_by(ir, TW_IR_TIMES, span, 4), budget),
        tw_ir_int(ir, 0));
    tw_ir_open_branch(ir, sweeps);
    run_sweep(l, top, span, tw_ir_convert(ir, enters, TW_I32));
    tw_ir_close(ir);
    tw_ir_open_branch(ir, tw_ir_scalar_by(ir, TW_IR_EQUAL, sweeps, 0));
    run_abreast(l);
    tw_ir_close(ir);
}

static void run_block(const loop *l)
{
    double swept = 1, abreast = 1;
    bool may_sweep = l->counts != TW_NONE && l->starts != TW_NONE && !l->w->is_abreast;
    if (may_sweep && price_steps(l, &swept, &abreast) && abreast > 1.5 * swept)
        run_either(l, swept, abreast);
    else
        run_abreast(l);
}

/* Opens the loop over blocks of `size` steps, and returns their number. */
static tw_id open_blocks(loop *l, tw_id counts, int64_t size)
{
    tw_ir *ir = l->w->ir;
    tw_id zero = tw_ir_int(ir, 0), most = tw_integers_scalar(ir, counts, l->lanes);
    bool are_alike = most != TW_NONE;
    if (!are_alike && l->w->swept)
        counts = tw_ir_select(ir, l->w->active, counts, integer(ir, TW_I64, 0));
    most = are_alike ? most : tw_ir_greatest(ir, counts, l->lanes, l->node->constant.integer);
    tw_id blocks = l->node->constant.integer <= size
                       ? tw_ir_int(ir, 1)
                       : tw_ir_scalar_by(ir, TW_IR_DIVIDE, tw_ir_offset(ir, most, size - 1), size);
    l->first = tw_ir_add_scaled(ir, zero, tw_ir_loop(ir, zero, blocks), size);
    l->length = tw_ir_scalar_by(ir, TW_IR_LEAST, tw_ir_add_scaled(ir, most, l->first, -1), size);
    tw_id left = tw_ir_apply(ir, TW_OP_SUB, counts, tw_integers_spread(ir, l->first, TW_I64));
    left = tw_ir_apply(ir, TW_OP_MAX, left, integer(ir, TW_I64, 0));
    left = tw_ir_apply(ir, TW_OP_MIN, left, integer(ir, TW_I64, size));
    l->counts = are_alike ? TW_NONE : tw_ir_convert(ir, left, TW_I32);
    return blocks;
}

bool tw_node_is_chained(const tw_group *g, int n)
{
    const tw_node *node = &g->nodes[n];
    if (node->kind == TW_NODE_REDUCE)
        node = &g->nodes[node->args[0]];
    if (tw_node_applies(node, TW_OP_IF))
        node = &g->nodes[node->args[1]];
    return tw_node_applies(node, TW_OP_CAST) && node->which == TW_FOR_ACCURACY;
}

/* Wide vectors are slow, so they are left alone if there is just one chain. */
static tw_bundle run_chains(loop *l, tw_id counts)
{
    tw_ir *ir = l->w->ir;
    int count = l->frame.vector_count;
    tw_op op = l->node->op;
    tw_type wide = l->node->type, narrow = tw_type_is_complex(wide) ? TW_C64 : TW_F32;
    tw_bundle sums = tw_totals_declare(ir, op, wide, count);
    tw_bundle rounded = tw_totals_declare(ir, op, narrow, count);
    tw_id blocks = open_blocks(l, counts, TW_LONGEST_CHAIN);
    l->totals = tw_totals_declare(ir, op, narrow, count);
    run_block(l);
    tw_bundle chain = tw_totals_get(ir, l->totals, count);
    tw_totals_set(ir, rounded, chain, count);
    tw_ir_open_branch(ir, tw_ir_scalar(ir, TW_IR_LESS, tw_ir_int(ir, 1), blocks));
    tw_totals_join(ir, op, wide, sums, tw_bundle_convert(ir, chain, count, wide), count);
    tw_totals_set(ir, rounded, tw_bundle_convert(ir, tw_totals_get(ir, sums, count), count, narrow),
                  count);
    tw_ir_close(ir);
    tw_ir_close(ir);
    return tw_bundle_convert(ir, tw_totals_get(ir, rounded, count), count, wide);
}

static tw_bundle run_blocks(loop *l, tw_id counts)
{
    tw_ir *ir = l->w->ir;
    if (tw_node_is_chained(l->w->formulas->group, l->term))
        return run_chains(l, counts);
    l->totals = tw_totals_declare(ir, l->node->op, l->node->type, l->frame.vector_count);
    open_blocks(l, counts, LONGEST_BLOCK);
    run_block(l);
    tw_ir_close(ir);
    return tw_totals_get(ir, l->totals, l->frame.vector_count);
}

/* The count is `high - low` if `low < high`, after any other conditions. Whatever is taken for the
 * start, the results are right. */
static void find_nodes(const tw_group *g, loop *l)
{
    l->position = l->mask = l->start = TW_NONE;
    for (int n = 0; n <= l->term; n++) {
        const tw_node *node = &g->nodes[n];
        if (node->kind == TW_NODE_POSITION && node->which == l->axis)
            l->position = n;
        if (tw_node_applies(node, TW_OP_LT) && node->args[0] == l->position &&
            node->args[1] == l->node->args[1])
            l->mask = n;
    }
    const tw_node *test = &g->nodes[l->node->args[1]];
    if (!tw_node_applies(test, TW_OP_IF))
        return;
    test = &g->nodes[test->args[0]];
    test = tw_node_applies(test, TW_OP_AND) ? &g->nodes[test->args[1]] : test;
    if (tw_node_applies(test, TW_OP_LT) && g->nodes[test->args[0]].type == TW_I64)
        l->start = test->args[0];
}

/* Moves values to the lanes that another frame has their points in, if it has them. */
static tw_bundle move(const tw_frame *from, tw_bundle values, const tw_frame *to)
{
    tw_ir *ir = from->grid->ir;
    int *slots = TW_NEW(ir->arena, int, from->grid->point_count);
    for (int slot = 0; slot < from->vector_count * ir->lanes; slot++)
        if (from->points[slot] != TW_NONE)
            slots[from->points[slot]] = slot;
    tw_bundle moved = tw_bundle_create(ir, to->vector_count, values.imag);
    tw_lane *wanted = TW_NEW(ir->arena, tw_lane, to->vector_count * ir->lanes);
    for (int part = 0; part < 1 + (values.imag != NULL); part++) {
        const tw_id *vectors = part ? values.imag : values.real;
        for (int slot = 0; slot < to->vector_count * ir->lanes; slot++) {
            int point = to->points[slot], at = point == TW_NONE ? 0 : slots[point];
            wanted[slot] =
                (tw_lane){point == TW_NONE ? TW_NONE : vectors[at / ir->lanes], at % ir->lanes};
        }
        tw_route(ir, wanted, to->vector_count, part ? moved.imag : moved.real);
    }
    return moved;
}

static tw_bundle *move_all(const tw_walk *w, const tw_frame *from, const tw_bundle *all,
                           const tw_frame *to)
{
    int count = w->formulas->group->node_count;
    tw_bundle *moved = all ? TW_NEW(w->ir->arena, tw_bundle, count) : NULL;
    for (int n = 0; all && n < count; n++)
        if (all[n].real)
            moved[n] = move(from, all[n], to);
    return moved;
}

/* A walk of some of the same points, in other vectors. */
static tw_walk *walk_over(const tw_walk *w, const tw_frame *from, const tw_frame *to)
{
    tw_walk *other = tw_arena_copy(w->ir->arena, w, 1, sizeof *w);
    other->places = NULL;
    other->hoisted = move_all(w, from, w->hoisted, to);
    other->given = move_all(w, from, w->given, to);
    return other;
}

int tw_ragged_lane_axis(int axis_count, const int64_t *box)
{
    int longest = TW_NONE;
    for (int axis = 0; axis < axis_count; axis++)
        if (box[axis] > 1 && (longest == TW_NONE || box[axis] >= box[longest]))
            longest = axis;
    return longest;
}

/* Unmixes the axes in a frame's vectors, if one of them can fill vectors alone: the points of the
 * others then share what they have in common. */
static const tw_frame *straighten(const tw_frame *frame)
{
    const tw_grid *grid = frame->grid;
    tw_ir *ir = grid->ir;
    int axis = tw_ragged_lane_axis(grid->axis_count, grid->box), lanes = ir->lanes;
    if (axis == TW_NONE || grid->box[axis] < lanes || !(tw_frame_lane_axes(frame) & ~TW_AXIS(axis)))
        return frame;
    tw_frame *straight = tw_arena_copy(ir->arena, frame, 1, sizeof *frame);
    int *vectors = TW_NEW(ir->arena, int, grid->point_count); /* by first point, plus 1 */
    straight->points = TW_NEW(ir->arena, int, grid->point_count *lanes);
    memset(straight->points, 0xff, sizeof(int) * (size_t)(grid->point_count * lanes));
    straight->vector_count = 0;
    for (int slot = 0; slot < frame->vector_count * lanes; slot++) {
        int point = frame->points[slot];
        if (point == TW_NONE)
            continue;
        int lane = tw_grid_coordinate(grid, point, axis) % lanes;
        int *vector = &vectors[point - lane * grid->weights[axis]];
        *vector = *vector ? *vector : ++straight->vector_count;
        straight->points[(*vector - 1) * lanes + lane] = point;
    }
    return straight;
}

/* Runs vector `first` of a spot, and all the later ones that have the same ranges. */
static void run_fellows(const loop *whole, tw_spot *at, int first, bool *is_done, tw_bundle totals)
{
    tw_walk *w = whole->w;
    tw_ir *ir = w->ir;
    const tw_id *counts = tw_walk_evaluate(w, at, whole->node->args[1]).real;
    const tw_id *starts =
        whole->start == TW_NONE ? counts : tw_walk_evaluate(w, at, whole->start).real;
    loop *l = tw_arena_copy(ir->arena, whole, 1, sizeof *whole);
    int *fellows = TW_NEW(ir->arena, int, at->frame.vector_count);
    l->lanes = tw_frame_mask(&at->frame, first);
    l->frame = at->frame;
    l->frame.points = TW_NEW(ir->arena, int, at->frame.vector_count * ir->lanes);
    l->frame.vector_count = 0;
    for (int v = first; v < at->frame.vector_count; v++) {
        if (counts[v] != counts[first] || starts[v] != starts[first] ||
            tw_frame_mask(&at->frame, v) != l->lanes)
            continue;
        memcpy(l->frame.points + (ptrdiff_t)l->frame.vector_count * ir->lanes,
               at->frame.points + (ptrdiff_t)v * ir->lanes, sizeof(int) * (size_t)ir->lanes);
        fellows[l->frame.vector_count++] = v;
        is_done[v] = true;
    }
    l->starts = whole->start == TW_NONE ? TW_NONE : tw_arithmetic_value(ir, starts[first], TW_I64);
    l->w = walk_over(w, &at->frame, &l->frame);
    l->w->hoisted = tw_walk_hoist(l->w, tw_walk_spot(l->w, &l->frame), l->node);
    tw_bundle own = run_blocks(l, tw_arithmetic_value(ir, counts[first], TW_I64));
    for (int k = 0; k < l->frame.vector_count; k++) {
        totals.real[fellows[k]] = own.real[k];
        if (totals.imag)
            totals.imag[fellows[k]] = own.imag[k];
    }
}

TW_OWN_FRAME tw_bundle tw_ragged_reduce(tw_walk *w, tw_spot *at, const tw_node *node)
{
    tw_ir *ir = w->ir;
    const tw_frame *frame = w->is_ragged ? &at->frame : straighten(&at->frame);
    loop *whole = TW_NEW(ir->arena, loop, 1);
    whole->w = walk_over(w, &at->frame, frame);
    whole->w->is_ragged = true;
    whole->node = node;
    whole->axis = __builtin_ctzll(node->over);
    whole->term = node->args[0];
    find_nodes(w->formulas->group, whole);
    tw_spot *inside = tw_walk_spot(whole->w, frame);
    bool *is_done = TW_NEW(ir->arena, bool, frame->vector_count);
    tw_bundle totals = tw_bundle_create(ir, frame->vector_count, tw_type_is_complex(node->type));
    for (int v = 0; v < frame->vector_count; v++)
        if (!is_done[v])
            run_fellows(whole, inside, v, is_done, totals);
    return move(frame, totals, &at->frame);
}
