/* Counts the loops of a tile forward, with a carry from each to the one outside it. */
#include "codegen/cpu/ahead.h"

#include "base/numbers.h"
#include "codegen/coarse.h"
#include "codegen/components.h"
#include "codegen/graph.h"
#include "codegen/reach.h"

enum { LEAD_BYTES = 16 << 10 };
enum { ROW_LEAD_BYTES = 2 << 10 }; /* along each of the rows of a kernel that travels */
enum { FEW_READS = 2 };            /* of one field; more would mostly ask for the same lines */

static int64_t element_bytes(const tw_group *g, int access)
{
    return tw_types[g->buffers[g->accesses[access].buffer].type].size;
}

bool tw_ahead_fetches(const tw_tiling *tiling, int access)
{
    const tw_anatomy *anatomy = tiling->anatomy;
    const tw_group *g = anatomy->group;
    const tw_schedule *s = tiling->schedule;
    if (!(s->prefetch & (access ? TW_PREFETCH_INPUT_AHEAD : TW_PREFETCH_OUTPUT_AHEAD)) ||
        g->term != TW_NONE || s->run_time || anatomy->scatters)
        return false;
    for (int stage = 0; stage < anatomy->stage_count; stage++)
        if (anatomy->stages[stage].access == access && s->places[stage] != TW_AT_USE)
            return false;
    return g->parallel && tw_access_axes(g, &g->accesses[access]) == g->parallel &&
           !tw_access_is_shifted(g, access);
}

tw_lead tw_ahead_lead(const tw_tiling *tiling)
{
    const tw_group *g = tiling->anatomy->group;
    const int64_t *box = tiling->tiles[TW_AT_USE], *tile = tiling->tiles[TW_AT_INNER];
    int64_t step = 0;
    for (int a = 0; a < g->access_count; a++)
        if (tw_ahead_fetches(tiling, a))
            step += tw_axes_volume(box, g->parallel) * element_bytes(g, a) * tw_coarse_share(g, a);
    tw_lead lead = {TW_NONE, 0, step};
    int ordered[TW_MAX_AXES];
    for (int k = tw_tiling_order(tiling, g->parallel, ordered) - 1; k >= 0 && step; k--) {
        int64_t trips = tw_divide_up(tile[ordered[k]], box[ordered[k]]);
        if (trips == 1)
            continue;
        int64_t boxes = tw_min(tw_divide_up(LEAD_BYTES, step), trips);
        lead = (tw_lead){ordered[k], boxes, boxes * step};
        if (lead.bytes >= LEAD_BYTES)
            break;
        step *= trips;
    }
    return lead;
}

static void advance(const tw_tiling *tiling, tw_lead lead, const tw_tile *tile, const tw_tile *next,
                    tw_frame *frame)
{
    tw_ir *ir = frame->grid->ir;
    tw_axes parallel = tiling->anatomy->group->parallel;
    const int64_t *box = tiling->tiles[TW_AT_USE];
    tw_id carry = tw_ir_int(ir, 1);
    int ordered[TW_MAX_AXES], k = tw_tiling_order(tiling, parallel, ordered) - 1;
    while (k >= 0 && ordered[k] != lead.axis)
        k--;
    for (; k >= 0; k--) {
        int axis = ordered[k];
        const tw_span *span = &tile->axes[axis];
        if (tiling->tiles[TW_AT_INNER][axis] <= box[axis])
            continue;
        int64_t by = box[axis] * (axis == lead.axis ? lead.boxes : 1);
        tw_id moved = tw_ir_add_scaled(ir, frame->origin[axis], carry, by);
        tw_id trips = tw_ir_scalar_by(ir, TW_IR_DIVIDE,
                                      tw_ir_offset(ir, span->length, box[axis] - 1), box[axis]);
        tw_id last = tw_ir_offset(ir, tw_ir_add_scaled(ir, span->first, span->length, 1), -1);
        carry = tw_ir_scalar(ir, TW_IR_LESS, last, moved);
        frame->origin[axis] =
            tw_ir_add_scaled(ir, moved, tw_ir_scalar(ir, TW_IR_TIMES, carry, trips), -box[axis]);
    }
    TW_EACH_AXIS (axis, parallel) {
        tw_id jump = tw_ir_add_scaled(ir, next->axes[axis].first, tile->axes[axis].first, -1);
        frame->origin[axis] = tw_ir_add_scaled(ir, frame->origin[axis],
                                               tw_ir_scalar(ir, TW_IR_TIMES, carry, jump), 1);
    }
    if (lead.axis != TW_NONE) {
        frame->first[lead.axis] = 0;
        frame->end[lead.axis] = (int)box[lead.axis];
    }
}

/* A tile of a stencil also reads a rim around it. The boxes near each of its sides ask for that. */
static void fetch_rims(const tw_tiling *tiling, const tw_site *site, int access,
                       const tw_frame *later, const tw_tile *tile)
{
    const tw_group *g = tiling->anatomy->group;
    tw_ir *ir = later->grid->ir;
    int64_t reach[TW_MAX_AXES] = {0};
    tw_access_add_reach(g, access, reach);
    for (int axis = 1; axis < g->axis_count - 1; axis++) {
        int64_t rim = reach[axis] / 2;
        if (!rim || tiling->tiles[TW_AT_INNER][axis] >= g->extents[axis])
            continue;
        const tw_span *span = &tile->axes[axis];
        tw_id into = tw_ir_add_scaled(ir, later->origin[axis], span->first, -1);
        tw_id left = tw_ir_add_scaled(ir, span->length, into, -1);
        tw_id low = tw_ir_scalar_by(ir, TW_IR_LESS, into, rim);
        tw_id high = tw_ir_scalar_by(ir, TW_IR_LESS, left, rim + later->grid->box[axis]);
        tw_frame beside = *later;
        tw_id side = tw_ir_add_scaled(ir, high, low, -1);
        beside.origin[axis] = tw_ir_add_scaled(ir, beside.origin[axis], side, rim);
        if (!tw_ir_if(ir, side))
            continue;
        tw_frame_prefetch(&beside, site, TW_IR_PREFETCH_FAR);
        tw_ir_close(ir);
    }
}

void tw_ahead_fetch(const tw_tiling *tiling, const tw_site *sites, const tw_frame *box,
                    const tw_tile *tile, const tw_tile *next)
{
    const tw_group *g = tiling->anatomy->group;
    tw_lead lead = tw_ahead_lead(tiling);
    if (!lead.bytes)
        return;
    tw_frame later = *box;
    advance(tiling, lead, tile, next, &later);
    tw_frame_arrange_as(&later, &sites[0], g->parallel);
    for (int a = 0; a < g->access_count; a++) {
        if (!tw_ahead_fetches(tiling, a))
            continue;
        if (tw_access_is_coarse(g, a)) {
            for (int other = a; other < g->access_count; other++)
                if (tw_coarse_leads(g, a, other, true))
                    tw_frame_prefetch(&later, &sites[other], TW_IR_PREFETCH_FAR);
            continue;
        }
        const tw_site *site = &sites[tw_access_foremost(g, a)];
        tw_frame_prefetch(&later, site, TW_IR_PREFETCH_FAR);
        if (a && box->grid->in_step)
            fetch_rims(tiling, site, a, &later, tile);
    }
}

static bool comes_from_far(const tw_tiling *tiling, int access, int row)
{
    const tw_group *g = tiling->anatomy->group;
    const tw_access *own = &g->accesses[access];
    const tw_buffer *buffer = &g->buffers[own->buffer];
    int reads = 0;
    for (int a = 1; a < g->access_count; a++)
        reads += g->accesses[a].buffer == own->buffer;
    /* A line that another core holds would be asked for twice: to read it, and to write it. */
    const int64_t *caches = tiling->anatomy->target->cache_bytes;
    int64_t least = access ? caches[1] : caches[2] / 2;
    return buffer->travel && own->strides[row] == 1 && !tw_ahead_fetches(tiling, access) &&
           (access || tiling->schedule->store == TW_STORE_PLAIN) &&
           (reads <= FEW_READS || tw_group_components(g)) &&
           tw_buffer_bytes(buffer) + buffer->travel * tw_buffer_unit(buffer) > least;
}

void tw_ahead_follow_travel(const tw_tiling *tiling, tw_ir *ir)
{
    const tw_group *g = tiling->anatomy->group;
    tw_axes components = tw_group_components(g);
    int axes[TW_MAX_AXES];
    int count = tw_axes_by_stride(g->accesses[0].strides, g->parallel & ~components, axes);
    if (!count || g->term != TW_NONE || tw_group_minds_phase(g) || tiling->schedule->run_time ||
        tiling->schedule->windowed || !(components || tw_group_is_stencil(g)))
        return;
    for (int a = 0; a < g->access_count; a++) {
        if (!comes_from_far(tiling, a, axes[0]))
            continue;
        const tw_buffer *buffer = &g->buffers[g->accesses[a].buffer];
        int64_t ahead = ROW_LEAD_BYTES / tw_buffer_unit(buffer), length = g->extents[axes[0]];
        if (count > 1 && length < 4 * ahead)
            ahead = tw_divide_up(ahead, length) * g->accesses[a].strides[axes[1]];
        ir->pointers[g->accesses[a].buffer].ahead = ahead * tw_buffer_reals(buffer);
    }
}
