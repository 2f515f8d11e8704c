/* Adds a thread's terms of one pass to its totals, without tensor cores. A rolled pass is a loop
 * over the thread's boxes of the sum, so a long one still fits the cache of instructions. */
#include <assert.h>

#include "codegen/gpu/roots.h"
#include "codegen/gpu/sources.h"
#include "codegen/gpu/thread.h"
#include "codegen/graph.h"
#include "codegen/masks.h"
#include "codegen/sums.h"

typedef struct {
    tw_thread *t;
    tw_bundle totals;
    int points, term;
} adding;

/* Whether the thread's points are one box, which a frame can hold. Separate frames would share
 * neither the loop of a long inner sum nor what a branch computes. */
static bool has_one_frame(const tw_thread *t)
{
    for (int l = 0; l < TW_SUM_LINE; l++)
        if (t->terms.deal->lines[l].repeats > 1)
            return false;
    return t->schedule->rolled && !t->has_rules && !tw_group_scatters(t->group);
}

/* The thread's box over `axes` at a term, with its points in the order of the totals, and then of
 * the terms. */
static tw_frame frame_box(const adding *a, const tw_corner *corner, tw_axes axes, int term)
{
    tw_thread *t = a->t;
    tw_grid *grid = TW_NEW(t->ir->arena, tw_grid, 1);
    tw_grid_make(t->ir, t->group->axis_count, t->schedule->box, axes, grid);
    int order[TW_MAX_AXES], count = 0;
    for (const tw_line *line = t->terms.deal->lines; line < t->terms.deal->lines + TW_LINES; line++)
        for (int k = 0; k < line->count; k++)
            if (axes & TW_AXIS(line->axes[k]))
                order[count++] = line->axes[k];
    tw_spot spot = tw_spot_start(grid, corner);
    tw_spot_move(&spot, &t->terms, corner, TW_SUM_LINE, term);
    tw_spot_visit(&spot, &t->terms, corner, 0);
    spot.frame.points = TW_NEW(t->ir->arena, int, grid->point_count);
    spot.frame.vector_count = tw_grid_list_points(grid, order, count, spot.frame.points);
    return spot.frame;
}

static void add_points(const adding *a, const tw_corner *corner, int terms)
{
    tw_thread *t = a->t;
    tw_spot spot = tw_spot_start(&t->grid, corner);
    bool is_one = has_one_frame(t) && tw_node_applies(&t->group->nodes[a->term], TW_OP_IF);
    for (int term = 0; term < terms; term++) {
        tw_spot_move(&spot, &t->terms, corner, TW_SUM_LINE, term);
        bool is_certain = spot.counts[TW_SUM_LINE] == tw_ir_int(t->ir, 1);
        if (!is_certain && !tw_ir_if(t->ir, spot.counts[TW_SUM_LINE]))
            continue;
        if (is_one) {
            tw_frame frame = frame_box(a, corner, t->group->parallel, term);
            tw_formula_accumulate(&t->staged, &frame, t->group->reducer, a->term, a->totals, NULL);
        }
        for (int point = 0; !is_one && point < a->points; point++) {
            tw_spot_visit(&spot, &t->terms, corner, point);
            tw_formula_accumulate(&t->staged, &spot.frame, t->group->reducer, a->term,
                                  tw_bundle_from(a->totals, point), NULL);
        }
        if (!is_certain)
            tw_ir_close(t->ir);
    }
}

static void add_box(const adding *a, const tw_corner *corner)
{
    tw_ir *ir = a->t->ir;
    const tw_group *g = a->t->group;
    tw_type type = g->nodes[g->term].type;
    assert(a->totals.real);
    tw_frame frame = frame_box(a, corner, g->parallel | g->reduced, 0);
    tw_bundle values =
        tw_bundle_convert(ir, tw_formula_evaluate(&a->t->staged, &frame, a->term, (tw_bundle){0}),
                          frame.vector_count, type);
    for (int v = 0; v < frame.vector_count; v++) {
        tw_bundle total = tw_bundle_from(a->totals, v % a->points);
        tw_number args[3] = {tw_bundle_at(tw_totals_get(ir, total, 1), 0),
                             tw_bundle_at(values, v),
                             {TW_NONE, TW_NONE}};
        tw_number joined = tw_arithmetic_apply(ir, g->reducer, type, type, args, 0);
        tw_ir_set(ir, total.real[0], joined.real);
        if (total.imag)
            tw_ir_set(ir, total.imag[0], joined.imag);
    }
}

static void add_terms(const adding *a, const tw_corner *corner, bool is_whole)
{
    tw_ir *ir = a->t->ir;
    const tw_line *line = &a->t->terms.deal->lines[TW_SUM_LINE];
    if (!a->t->schedule->rolled) {
        add_points(a, corner, tw_line_points(line));
        return;
    }
    tw_id trip = tw_ir_loop(ir, tw_ir_int(ir, 0), tw_ir_int(ir, line->repeats));
    ir->nodes[ir->blocks[ir->open].owner]->number = 1;
    tw_corner moved = *corner;
    int axis = line->axes[0], step = line->box_points * line->lanes * line->warps;
    moved.first[axis] = tw_ir_add_scaled(ir, moved.first[axis], trip, step);
    moved.overlap[axis] = tw_ir_add_scaled(ir, moved.overlap[axis], trip, -step);
    if (is_whole && has_one_frame(a->t) && tw_group_has_long_inner_sum(a->t->group))
        add_box(a, &moved);
    else
        add_points(a, &moved, line->box_points);
    tw_ir_close(ir);
}

/* A scalar that is 1 where the term's mask holds throughout, with the term that is then left. */
static tw_id drop_mask(const tw_thread *t, const tw_corner *corner, int *term)
{
    int mask = t->shape->tiling.anatomy->term_mask;
    const tw_node *node = &t->group->nodes[*term];
    if (mask == TW_NONE || !tw_node_applies(node, TW_OP_IF) || node->args[0] != mask ||
        t->group->nodes[node->args[1]].type != node->type)
        return tw_ir_int(t->ir, 1);
    tw_id last[TW_MAX_AXES];
    TW_EACH_AXIS (axis, t->group->nodes[mask].uses)
        last[axis] = tw_ir_offset(t->ir, corner->first[axis], t->schedule->inner[axis] - 1);
    tw_id holds = tw_mask_must_hold(&t->plain, mask, corner->first, last);
    if (holds == tw_ir_int(t->ir, 0))
        return tw_ir_int(t->ir, 1);
    *term = node->args[1];
    return holds;
}

/* Only a tile that was moved back pays for testing its terms. If the pass is rolled, the same
 * careful body also takes the edges of a mask, and roots that may be of denormals. */
void tw_thread_add_pass(tw_thread *t, const tw_corner *corner, tw_bundle totals)
{
    tw_ir *ir = t->ir;
    adding careful = {t, totals, (int)tw_deal_points(t->totals.deal), t->group->term};
    adding usual = careful;
    tw_corner whole = *corner;
    tw_id overlaps = tw_ir_int(ir, 0), one = tw_ir_int(ir, 1), are_normal = TW_NONE;
    TW_EACH_AXIS (axis, t->group->reduced) {
        overlaps = tw_ir_add_scaled(ir, overlaps, corner->overlap[axis], 1);
        whole.overlap[axis] = tw_ir_int(ir, 0);
    }
    tw_id is_usual = tw_ir_scalar(ir, TW_IR_LESS, overlaps, one);
    if (t->schedule->rolled) {
        tw_spot spot = tw_spot_start(&t->grid, corner);
        is_usual = tw_ir_scalar(ir, TW_IR_TIMES, is_usual, drop_mask(t, corner, &usual.term));
        are_normal = tw_roots_are_normal(&t->plain, &spot.frame);
        is_usual =
            tw_ir_scalar(ir, TW_IR_TIMES, is_usual, are_normal == TW_NONE ? one : are_normal);
    }
    int first_block = ir->block_count;
    if (tw_ir_if(ir, is_usual)) {
        add_terms(&usual, &whole, true);
        tw_ir_close(ir);
    }
    if (are_normal != TW_NONE)
        tw_roots_take_as_normal(ir, first_block);
    if (tw_ir_if(ir, tw_ir_add_scaled(ir, one, is_usual, -1))) {
        add_terms(&careful, corner, false);
        tw_ir_close(ir);
    }
}
