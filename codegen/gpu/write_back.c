/* From a thread's totals to the output: across lanes by exchanges, across warps through shared
 * memory, and always in the same order. */
#include "base/numbers.h"
#include "codegen/components.h"
#include "codegen/gpu/thread.h"
#include "codegen/ir/arithmetic.h"

enum { BATCH = 32 }; /* results that are computed, with their loads, before the first is stored */

static void combine(const tw_thread *t, tw_bundle total, tw_bundle other)
{
    tw_type type = t->shape->tiling.partial_type;
    tw_number args[3] = {{total.real[0], total.imag ? total.imag[0] : TW_NONE},
                         {other.real[0], other.imag ? other.imag[0] : TW_NONE},
                         {TW_NONE, TW_NONE}};
    tw_number joined = tw_arithmetic_apply(t->ir, t->group->reducer, type, type, args, 0);
    total.real[0] = joined.real;
    if (total.imag)
        total.imag[0] = joined.imag;
}

static tw_id exchange(tw_ir *ir, tw_id value, int distance)
{
    tw_ir_node node = tw_ir_blank(TW_IR_EXCHANGE, ir->nodes[value]->type);
    node.args[0] = value;
    node.number = distance;
    return tw_ir_value(ir, node);
}

static void join_lanes(const tw_thread *t, tw_bundle totals)
{
    for (int distance = 1; distance < t->shape->exchanged; distance *= 2) {
        for (int point = 0; point < tw_deal_points(t->totals.deal); point++) {
            tw_bundle own = tw_bundle_from(totals, point);
            tw_id real = exchange(t->ir, own.real[0], distance);
            tw_id imag = own.imag ? exchange(t->ir, own.imag[0], distance) : TW_NONE;
            combine(t, own, (tw_bundle){&real, own.imag ? &imag : NULL});
            tw_bundle_compute(t->ir, own);
        }
    }
}

/* Of the lanes that exchanged their totals, the first speaks for all. */
static tw_id is_speaker(const tw_thread *t)
{
    tw_id lane =
        tw_ir_scalar_by(t->ir, TW_IR_REMAINDER, t->totals.lanes[TW_SUM_LINE], t->shape->exchanged);
    return tw_ir_scalar_by(t->ir, TW_IR_LESS, lane, 1);
}

static void buffer_totals(tw_thread *t, tw_bundle totals)
{
    tw_ir *ir = t->ir;
    tw_site *site = &t->shared[0];
    tw_corner whole = t->corner;
    TW_EACH_AXIS (axis, t->group->parallel) {
        site->origin[axis] = whole.first[axis];
        whole.overlap[axis] = tw_ir_int(ir, 0);
    }
    int lanes = t->totals.deal->lines[TW_SUM_LINE].lanes / t->shape->exchanged;
    tw_id part =
        tw_ir_scalar_by(ir, TW_IR_DIVIDE, t->totals.lanes[TW_SUM_LINE], t->shape->exchanged);
    part = tw_ir_add_scaled(ir, part, t->totals.warps[TW_SUM_LINE], lanes);
    site->base = tw_ir_add_scaled(ir, tw_ir_int(ir, 0), part, site->layout.size);
    if (tw_thread_has_stages(t, false))
        tw_thread_barrier(t);
    tw_spot spot = tw_spot_start(&t->grid, &whole);
    for (int point = 0; point < tw_deal_points(t->totals.deal); point++) {
        tw_spot_visit(&spot, &t->totals, &whole, point);
        site->guard = tw_spot_guard(&spot, is_speaker(t));
        tw_frame_store(&spot.frame, site, tw_bundle_from(totals, point), TW_NONE);
    }
    site->guard = TW_NONE;
    tw_thread_barrier(t);
}

/* Joins `count` of the buffer's parts from `first` on, as a tree. */
static tw_bundle join_parts(tw_thread *t, const tw_frame *frame, int first, int count)
{
    if (count == 1) {
        t->shared[0].base = tw_ir_int(t->ir, first * t->shared[0].layout.size);
        return tw_frame_load(frame, &t->shared[0]);
    }
    tw_bundle total = join_parts(t, frame, first, count / 2);
    combine(t, total, join_parts(t, frame, first + count / 2, count - count / 2));
    return total;
}

static const tw_hand *writing_hand(const tw_thread *t)
{
    return t->shape->tiles[0].is_used ? &t->sweeps[0] : &t->totals;
}

/* Moves to a point of the output, which is then read and written only if it is this thread's. */
static void visit_output(tw_thread *t, tw_spot *spot, int point)
{
    tw_spot_visit(spot, writing_hand(t), &t->corner, point);
    t->sites[0].guard =
        tw_spot_guard(spot, t->shape->tiles[0].is_used ? tw_ir_int(t->ir, 1) : is_speaker(t));
}

static tw_bundle find_result(tw_thread *t, const tw_frame *frame, tw_bundle total)
{
    const tw_group *g = t->group;
    if (g->term == TW_NONE)
        return tw_formula_evaluate(&t->staged, frame, g->result, total);
    if (t->shape->tiles[0].is_used)
        total = join_parts(t, frame, 0, t->shape->parts);
    return tw_formula_evaluate(&t->plain, frame, g->result,
                               tw_bundle_convert(t->ir, total, 1, g->nodes[g->term].type));
}

void tw_thread_write(tw_thread *t, tw_bundle totals)
{
    bool is_buffered = t->shape->tiles[0].is_used;
    if (totals.real)
        join_lanes(t, totals);
    if (is_buffered)
        buffer_totals(t, totals);
    tw_spot spot = tw_spot_start(&t->grid, &t->corner);
    bool has_components = tw_group_components(t->group);
    tw_bundle results[BATCH];
    for (int first = 0, count = (int)tw_deal_points(writing_hand(t)->deal); first < count;
         first += BATCH) {
        for (int i = 0; i < tw_min(BATCH, count - first); i++) {
            visit_output(t, &spot, first + i);
            results[i] =
                find_result(t, &spot.frame, tw_bundle_from(totals, is_buffered ? 0 : first + i));
            if (!has_components)
                tw_bundle_compute(t->ir, results[i]);
        }
        if (has_components)
            tw_bundles_interleave(t->ir, results, (int)tw_min(BATCH, count - first), 1);
        for (int i = 0; !t->shape->tiling.anatomy->scatters && i < tw_min(BATCH, count - first);
             i++) {
            visit_output(t, &spot, first + i);
            tw_frame_store(&spot.frame, &t->sites[0], results[i], TW_NONE);
        }
    }
}

void tw_thread_prefetch(tw_thread *t)
{
    tw_spot spot = tw_spot_start(&t->grid, &t->corner);
    for (int point = 0; point < tw_deal_points(writing_hand(t)->deal); point++) {
        visit_output(t, &spot, point);
        tw_frame_prefetch(&spot.frame, &t->sites[0], TW_IR_PREFETCH);
    }
}
