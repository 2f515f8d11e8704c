/* Plausible blocks for a stencil. Warps lie along the rows, and the first cache serves what they
 * share. Each thread takes a column along the slower axes, whose loads it keeps in registers. */
#include "codegen/components.h"
#include "tuner/gpu/blocks.h"

enum { MOST_WARPS = 16 };

/* As many boxes as threads, or all that the axis has. */
static int deal_axis(const tw_group *g, int axis, int threads, int64_t box, tw_schedule *s)
{
    s->box[axis] = tw_min(box, g->extents[axis]);
    int64_t boxes = tw_min(threads, g->extents[axis] / s->box[axis]);
    s->inner[axis] = boxes * s->box[axis];
    return (int)boxes;
}

static void draw_rows(tw_space *space, int axis, int warps, tw_schedule *s)
{
    const tw_group *g = space->anatomy.group;
    int most = TW_WIDEST_ACCESS / tw_types[g->buffers[0].type].size;
    int box = tw_space_below(space, 2) ? 1 : (int)tw_common_divisor(most, g->extents[axis]);
    int boxes = deal_axis(g, axis, TW_WARP * warps, box, s);
    s->spread[0] = TW_WARP;
    s->warps[0] = (int)tw_divide_up(boxes, TW_WARP);
}

void tw_blocks_draw_columns(tw_space *space, tw_schedule *s)
{
    const tw_group *g = space->anatomy.group;
    *s = tw_schedule_default(g);
    int fastest = tw_access_fastest(g, 0, g->parallel), warps = TW_PICK(space, 4, 8, 8, MOST_WARPS);
    tw_axes slower = g->parallel & ~TW_AXIS(fastest);
    draw_rows(space, fastest, slower ? (int)tw_min(warps, TW_PICK(space, 1, 2, 4, 8)) : warps, s);
    if (!slower && s->warps[0] == warps) /* each thread then takes several boxes */
        deal_axis(g, fastest, TW_WARP * warps * TW_PICK(space, 1, 2, 4, 8), s->box[fastest], s);
    int points = TW_PICK(space, 1, 2, 4, 4, 8, 8, 16), left = warps / s->warps[0];
    for (tw_axes axes = slower; axes;) {
        int axis = tw_space_pick_axis(space, axes);
        axes &= ~TW_AXIS(axis);
        int box = axes ? (int)tw_min(points, TW_PICK(space, 1, 1, 2, points)) : points;
        int threads = axes ? (int)tw_min(left, TW_PICK(space, 1, 2, left, left)) : left;
        threads = deal_axis(g, axis, threads, box, s);
        s->lines[axis] = 1;
        s->warps[1] *= threads;
        left /= threads;
        points /= (int)s->box[axis];
    }
    s->resident = TW_PICK(space, 8, 16, 24, 32, 48, 64) / (s->warps[0] * s->warps[1]);
    tw_blocks_draw_grid(space, s);
}

void tw_blocks_draw_sites(tw_space *space, tw_schedule *s)
{
    const tw_group *g = space->anatomy.group;
    *s = tw_schedule_default(g);
    tw_axes sites = g->parallel & ~tw_group_components(g);
    int sorted[TW_MAX_AXES], count = tw_axes_by_stride(g->accesses[0].strides, sites, sorted);
    int left = TW_WARP * TW_PICK(space, 2, 4, 4, 8);
    for (int k = 0; k < count; k++) {
        int wanted = k && k + 1 < count ? (int)tw_min(left, TW_PICK(space, 2, left)) : left;
        s->inner[sorted[k]] = tw_min(tw_blocks_pick_length(space, sorted[k], wanted), left);
        left /= (int)s->inner[sorted[k]];
    }
    s->spread[0] = TW_WARP;
    s->warps[0] = (int)tw_divide_up(tw_axes_volume(s->inner, sites), TW_WARP);
    s->resident = TW_PICK(space, 8, 12, 16, 24, 32) / s->warps[0];
    tw_blocks_draw_grid(space, s);
}
