/* Places tiles, and brings their stages into shared memory. */
#include "base/numbers.h"
#include "codegen/gpu/thread.h"
#include "codegen/masks.h"

enum { BATCH = 16 }; /* values that are loaded before the first is stored */

void tw_corner_move(const tw_thread *t, tw_corner *corner, int axis, tw_id tile)
{
    tw_ir *ir = t->ir;
    int64_t length = t->schedule->inner[axis], extent = t->group->extents[axis];
    int64_t back = tw_round_up(extent, length) - extent;
    tw_id zero = tw_ir_int(ir, 0);
    tw_id is_last = tw_ir_scalar(ir, TW_IR_LESS, tw_ir_int(ir, extent / length - 1), tile);
    corner->overlap[axis] = tw_ir_add_scaled(ir, zero, is_last, back);
    tw_id first = tw_ir_add_scaled(ir, zero, tile, length);
    /* These are equal, but only the first has bounds that prove most tests of a rule needless. */
    corner->first[axis] = t->has_rules && back
                              ? tw_corner_least(ir, first, tw_ir_int(ir, extent - length))
                              : tw_ir_add_scaled(ir, first, is_last, -back);
}

tw_id tw_corner_may_hold(const tw_thread *t, const tw_corner *corner, int mask)
{
    tw_id last[TW_MAX_AXES];
    TW_EACH_AXIS (axis, mask == TW_NONE ? 0 : t->group->nodes[mask].uses)
        last[axis] = tw_ir_offset(t->ir, corner->first[axis], t->schedule->inner[axis] - 1);
    return tw_mask_may_hold(&t->plain, mask, corner->first, last);
}

/* Points a stage's site at a copy of its tile, and returns the corner of its region. */
static tw_corner select_stage(tw_thread *t, int stage, const tw_corner *pass, tw_id slot)
{
    const tw_reused *reused = &t->shape->tiling.anatomy->stages[stage];
    tw_site *site = &t->shared[1 + stage];
    tw_corner region = *pass;
    int64_t start = t->shape->tiles[1 + stage].start * tw_type_parts(site->layout.type);
    site->base = tw_ir_add_scaled(t->ir, tw_ir_int(t->ir, start), slot, site->layout.size);
    TW_EACH_AXIS (axis, reused->axes) {
        site->origin[axis] = region.first[axis] =
            tw_ir_offset(t->ir, pass->first[axis], -reused->below[axis]);
        region.overlap[axis] = tw_ir_int(t->ir, 0);
    }
    return region;
}

void tw_stages_select(tw_thread *t, const tw_corner *pass, tw_id slot)
{
    for (int stage = 0; stage < TW_MAX_REUSED; stage++)
        if (t->shape->tiles[1 + stage].is_used)
            select_stage(t, stage, pass, slot);
}

static void copy_point(tw_thread *t, const tw_frame *frame, const tw_site *from, const tw_site *to,
                       tw_id guard)
{
    tw_ir *ir = t->ir;
    int axis_count = t->group->axis_count;
    tw_ir_node source = tw_ir_memory(ir, TW_IR_COPY, from->pointer,
                                     tw_site_offset(ir, from, axis_count, frame->origin));
    tw_ir_node copy = tw_ir_memory(ir, TW_IR_COPY, to->pointer,
                                   tw_site_offset(ir, to, axis_count, frame->origin));
    copy.source = from->pointer;
    copy.args[1] = source.args[0];
    copy.args[TW_IR_GUARD] = guard;
    for (int part = 0; part < tw_type_parts(to->layout.type); part++, copy.number++) {
        copy.args[2] = tw_ir_int(ir, source.number + part * from->layout.imaginary);
        tw_ir_statement(ir, copy);
    }
}

static void copy_stage(tw_thread *t, int stage, const tw_corner *region, tw_id is_wanted)
{
    const tw_hand *hand = &t->sweeps[1 + stage];
    tw_spot spot = tw_spot_start(&t->grid, region);
    for (int point = 0; point < tw_deal_points(hand->deal); point++) {
        tw_spot_visit(&spot, hand, region, point);
        copy_point(t, &spot.frame, &t->sites[t->shape->tiles[1 + stage].access],
                   &t->shared[1 + stage], tw_spot_guard(&spot, is_wanted));
    }
}

static void compute_stage(tw_thread *t, int stage, const tw_corner *region)
{
    const tw_hand *hand = &t->sweeps[1 + stage];
    int node = t->shape->tiling.anatomy->stages[stage].node,
        count = (int)tw_deal_points(hand->deal);
    tw_site site = t->shared[1 + stage];
    tw_spot spot = tw_spot_start(&t->grid, region);
    tw_bundle values[BATCH];
    for (int first = 0; first < count; first += BATCH) {
        for (int i = 0; i < tw_min(BATCH, count - first); i++) {
            tw_spot_visit(&spot, hand, region, first + i);
            values[i] = tw_formula_evaluate(&t->plain, &spot.frame, node, (tw_bundle){0});
            tw_bundle_compute(t->ir, values[i]);
        }
        for (int i = 0; i < tw_min(BATCH, count - first); i++) {
            tw_spot_visit(&spot, hand, region, first + i);
            site.guard = tw_spot_guard(&spot, tw_ir_int(t->ir, 1));
            tw_frame_store(&spot.frame, &site, values[i], TW_NONE);
        }
    }
}

bool tw_thread_has_stages(const tw_thread *t, bool only_async)
{
    for (int which = 1; which < TW_SHARED_TILES; which++)
        if (t->shape->tiles[which].is_used && (!only_async || t->shape->tiles[which].is_async))
            return true;
    return false;
}

void tw_stages_fill(tw_thread *t, const tw_corner *pass, tw_id slot, tw_id is_wanted)
{
    for (int stage = 0; stage < TW_MAX_REUSED; stage++) {
        const tw_shared_tile *tile = &t->shape->tiles[1 + stage];
        if (!tile->is_used || tile->owner || is_wanted == tw_ir_int(t->ir, 0))
            continue;
        tw_corner region = select_stage(t, stage, pass, slot);
        if (tile->is_async) {
            copy_stage(t, stage, &region, is_wanted);
        } else {
            tw_ir_open_if(t->ir, is_wanted);
            compute_stage(t, stage, &region);
            tw_ir_close(t->ir);
        }
    }
    if (tw_thread_has_stages(t, true))
        tw_ir_statement(t->ir, tw_ir_blank(TW_IR_COMMIT, TW_I64));
}

void tw_thread_barrier(tw_thread *t)
{
    tw_ir_statement(t->ir, tw_ir_blank(TW_IR_BARRIER, TW_I64));
    tw_ir_pin_loads(t->ir);
}

void tw_stages_await(tw_thread *t, int pending)
{
    tw_ir_node wait = tw_ir_blank(TW_IR_WAIT, TW_I64);
    wait.number = pending;
    if (tw_thread_has_stages(t, true))
        tw_ir_statement(t->ir, wait);
    if (tw_thread_has_stages(t, false))
        tw_thread_barrier(t);
}
