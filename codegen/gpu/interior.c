/* Tries the group's index arithmetic on ranges of positions, until no comparison is left in doubt.
 */
#include "codegen/gpu/interior.h"

#include "base/numbers.h"
#include "codegen/indices.h"
#include "codegen/loops.h"
#include "codegen/reach.h"
#include "codegen/scalars.h"

enum {
    MOST_TILES = 8,   /* at one end */
    LARGE_BODY = 2000 /* nodes: its tests are a trifle, and two copies would crowd the cache */
};

static const double LEAST_SHARE = 0.25;

/* One point, anywhere. */
typedef struct {
    tw_formulas formulas;
    tw_frame frame;
} probe;

static probe start_probe(tw_arena *arena, const tw_group *g)
{
    tw_ir *ir = tw_ir_create(arena, 1);
    tw_grid *grid = TW_NEW(arena, tw_grid, 1);
    tw_grid_make(ir, g->axis_count, NULL, 0, grid);
    probe p = {{ir, g, .sites = tw_sites_make(ir, g)}, tw_frame_start(grid)};
    for (int axis = 0; axis < g->axis_count; axis++)
        p.frame.origin[axis] = tw_ir_leaf(ir, TW_IR_SIZE, axis);
    return p;
}

/* The other axes stay at their middles, since a sign may depend on several ends at once. */
static bool is_clear(const probe *p, int axis, int64_t first, int64_t end)
{
    const tw_group *g = p->formulas.group;
    tw_frame frame = p->frame;
    tw_frame_learn(&frame, frame.origin[axis], (tw_interval){first, end - 1});
    TW_EACH_AXIS (other, g->parallel & ~TW_AXIS(axis))
        frame.origin[other] = tw_ir_int(p->formulas.ir, g->extents[other] / 2);
    tw_scalars s = tw_scalars_start(&p->formulas, &frame);
    for (const tw_node *node = g->nodes; node <= g->nodes + g->result; node++)
        if ((tw_node_nominal(node) || tw_node_chooses_by_index(node)) && node->uses & TW_AXIS(axis))
            tw_scalars_get(&s, node->args[0], 0);
    for (int d = 0; d < s.doubt_count; d++)
        if (s.doubts[d].uses & TW_AXIS(axis))
            return false;
    return true;
}

/* Grows the range from the middle tile, first down and then up. False if that has tests. */
static bool find_range(const probe *p, int axis, int64_t length, int64_t *first, int64_t *end)
{
    int64_t whole = p->formulas.group->extents[axis] / length, middle = whole / 2;
    for (*first = 0; !is_clear(p, axis, *first * length, (middle + 1) * length); ++*first)
        if (*first == tw_min(middle, MOST_TILES))
            return false;
    for (*end = whole; !is_clear(p, axis, *first * length, *end * length); --*end)
        if (whole - *end == MOST_TILES)
            return false;
    return true;
}

static bool is_sweep(const tw_group *g)
{
    enum { LONGEST_SUM = 128 };
    return tw_group_is_stencil(g) && !tw_group_scatters(g) && g->result < LARGE_BODY &&
           tw_axes_volume(g->extents, g->reduced) <= LONGEST_SUM;
}

void tw_interior_find(tw_arena *arena, const tw_group *g, const int64_t *tile,
                      tw_interior *interior)
{
    interior->axes = 0;
    if (!is_sweep(g))
        return;
    probe p = start_probe(arena, g);
    double share = 1;
    TW_EACH_AXIS (axis, g->parallel) {
        int64_t *first = &interior->first[axis], *end = &interior->end[axis];
        if (tile[axis] > g->extents[axis] || !find_range(&p, (int)axis, tile[axis], first, end))
            continue;
        double own = (double)(*end - *first) / (double)tw_divide_up(g->extents[axis], tile[axis]);
        if (own == 1 || share * own < LEAST_SHARE)
            continue;
        share *= own;
        interior->axes |= TW_AXIS(axis);
    }
}
