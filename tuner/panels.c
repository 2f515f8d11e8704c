/* The operands on the side of the lanes are packed a box at a time. Those of the other side are
 * broadcast from where they lie, in tiles that stay in the second cache. */
#include "tuner/panels.h"

#include "codegen/graph.h"
#include "codegen/panels.h"
#include "tuner/nests.h"

enum { MOST_VECTORS = 16 }; /* of a box: the formula after the sums is written out for each */
enum { SHORT_BYTES = 128 }; /* of a row, up to which that formula weighs more than reuse */
enum { SPARE_REGISTERS = 3, LONGEST_TASK = 16 /* boxes */ };
enum { FEWEST_USES = 128 };              /* of a panel, to pay for packing it */
enum { FEW_TASKS = 4, MANY_TASKS = 32 }; /* for each thread */

typedef struct {
    int axis;
    int operands;
    int64_t bytes; /* of their panels, for each position */
} side;

static side measure_side(const tw_anatomy *anatomy, int axis)
{
    const tw_group *g = anatomy->group;
    side found = {.axis = axis};
    for (const tw_reused *s = anatomy->stages; s < anatomy->stages + anatomy->stage_count; s++) {
        if (!s->is_panel || !(s->axes & TW_AXIS(axis)))
            continue;
        tw_type type = g->nodes[s->node].type;
        found.operands += tw_type_parts(type);
        found.bytes +=
            tw_types[type].size * tw_axes_volume(g->extents, s->axes & ~(g->parallel | g->reduced));
    }
    return found;
}

/* The axes that no panel along `axis` has. */
static tw_axes find_across(const tw_anatomy *anatomy, int axis)
{
    tw_axes axes = anatomy->group->parallel | anatomy->group->reduced;
    for (const tw_reused *s = anatomy->stages; s < anatomy->stages + anatomy->stage_count; s++)
        axes &= s->is_panel && s->axes & TW_AXIS(axis) ? ~s->axes : axes;
    return axes;
}

/* Of those that a panel has, or TW_NONE. */
static int find_longest(const tw_anatomy *anatomy, tw_axes axes)
{
    int longest = TW_NONE;
    TW_EACH_AXIS (axis, axes)
        if (measure_side(anatomy, (int)axis).operands &&
            (longest == TW_NONE ||
             anatomy->group->extents[axis] > anatomy->group->extents[longest]))
            longest = (int)axis;
    return longest;
}

/* Without a total, vectors follow the output. */
static int find_lane_axis(const tw_anatomy *anatomy)
{
    const tw_group *g = anatomy->group;
    tw_axes axes = 0;
    TW_EACH_AXIS (axis, g->parallel)
        if (g->extents[axis] >= anatomy->lanes &&
            (g->term != TW_NONE || g->accesses[0].strides[axis] == 1))
            axes |= TW_AXIS(axis);
    return find_longest(anatomy, axes);
}

/* The most registers that the sums of one loop take for each vector of the box. */
static int count_totals(const tw_anatomy *anatomy)
{
    const tw_group *g = anatomy->group;
    int most = 1;
    for (const tw_node *a = g->nodes; a <= g->nodes + anatomy->root; a++) {
        int count = 0;
        for (const tw_node *b = g->nodes; a->over && b <= a; b++)
            count += b == a || tw_sums_share_loop(g, a, b) ? tw_type_parts(b->type) : 0;
        most = (int)tw_max(most, count);
    }
    return most;
}

/* The widest box with the fewest loads for each term. With one sum, a broadcast is used up at once.
 */
static void choose_box(const tw_anatomy *anatomy, side along, side across, tw_schedule *s)
{
    const int64_t *extents = anatomy->group->extents;
    int totals = count_totals(anatomy), room = anatomy->target->registers - SPARE_REGISTERS;
    int most = along.bytes > SHORT_BYTES ? MOST_VECTORS : MOST_VECTORS / 2;
    int64_t cached = anatomy->target->cache_bytes[1] / 8;
    double best = 0;
    s->box[along.axis] = anatomy->lanes;
    for (int vectors = 1; vectors * anatomy->lanes <= extents[along.axis]; vectors++) {
        if (vectors > most || (vectors > 1 && vectors * anatomy->lanes * along.bytes > cached))
            break;
        for (int rows = 1; rows * vectors <= most && rows <= extents[across.axis]; rows++) {
            int held = vectors * along.operands + (totals > 1 ? rows : 1) * across.operands;
            double reuse =
                (double)(vectors * rows) / (vectors * along.operands + rows * across.operands);
            if (totals * vectors * rows + held > room || reuse < best)
                continue;
            best = reuse;
            s->box[along.axis] = (int64_t)vectors * anatomy->lanes;
            s->box[across.axis] = rows;
        }
    }
}

/* A mask may leave some tasks nothing to do, so there are then many. */
static void choose_tiles(const tw_space *space, side along, side across, tw_schedule *s)
{
    const tw_anatomy *anatomy = &space->anatomy;
    const tw_group *g = anatomy->group;
    TW_EACH_AXIS (axis, g->parallel)
        s->inner[axis] = s->outer[axis] = s->box[axis];
    s->inner[across.axis] =
        tw_max(anatomy->target->cache_bytes[1] / 4 / tw_max(across.bytes, 1), FEWEST_USES);
    s->outer[across.axis] = s->inner[across.axis];
    int64_t wanted =
        (int64_t)(anatomy->write_mask == TW_NONE && anatomy->term_mask == TW_NONE ? FEW_TASKS
                                                                                  : MANY_TASKS) *
        space->problem.threads;
    int64_t boxes = g->extents[along.axis] / s->box[along.axis] / wanted;
    s->outer[along.axis] *= tw_max(tw_min(boxes, LONGEST_TASK), 1);
}

bool tw_choose_by_panels(tw_space *space, tw_schedule *s)
{
    const tw_anatomy *anatomy = &space->anatomy;
    const tw_group *g = anatomy->group;
    int first = anatomy->scatters || space->problem.run_time ? TW_NONE : find_lane_axis(anatomy);
    int second = first == TW_NONE ? TW_NONE : find_longest(anatomy, find_across(anatomy, first));
    if (second == TW_NONE)
        return false;
    side along = measure_side(anatomy, first), across = measure_side(anatomy, second);
    *s = tw_schedule_default(g);
    choose_box(anatomy, along, across, s);
    if (g->term != TW_NONE)
        s->lanes[s->lane_count++] = first;
    else
        s->prefetch = TW_PREFETCH_BOX;
    choose_tiles(space, along, across, s);
    for (int k = 0; k < anatomy->stage_count; k++)
        if (anatomy->stages[k].axes & TW_AXIS(first) &&
            !(anatomy->stages[k].axes & TW_AXIS(second)))
            s->places[k] = TW_AT_INNER;
    if (!tw_nests_repair(space, s))
        return false;
    tw_schedule alone = *s;
    TW_EACH_AXIS (axis, g->parallel)
        alone.outer[axis] = g->extents[axis];
    if (tw_nests_repair(space, &alone) &&
        tw_space_estimate(space, &alone, &tw_usual_costs).seconds <
            tw_space_estimate(space, s, &tw_usual_costs).seconds)
        *s = alone;
    return true;
}
