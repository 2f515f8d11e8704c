/* An all-pairs sum reads only bodies and computes on pairs, so memory hardly matters. What does is
 * that lanes are full, that a pair's components share its formula, and that the box is as many
 * independent chains as the registers hold. */
#include "tuner/pairs.h"

#include <math.h>
#include <string.h>

#include "codegen/branches.h"
#include "codegen/graph.h"
#include "tuner/nests.h"

enum { MOST_COMPONENTS = 16, FEWEST_SOURCES = 32, FEWEST_OPERATIONS = 3, MOST_CHAINS = 4 };
enum { WORKING = 4 };             /* registers that a chain's formula needs on its way */
enum { TASKS = 16 };              /* for each thread, at most */
enum { LEAST_TASK = 1 << 12 };    /* vectors of pairs */
enum { SOURCE_BYTES = 16 << 10 }; /* of a pass */

typedef struct {
    tw_space *space;
    const tw_group *group;
    const bool *is_live;
    tw_axes targets, components; /* the other parallel axes count separate problems */
} pairs;

/* Products and choices alone make a contraction, which has tiles of its own. */
static int count_operations(const tw_node *node)
{
    if (node->kind == TW_NODE_REDUCE)
        return 2;
    if (node->kind != TW_NODE_APPLY || tw_type_is_integer(node->type) || node->op == TW_OP_MUL ||
        node->op <= TW_OP_CAST)
        return 0;
    return node->op == TW_OP_DIV || node->op >= TW_OP_SQRT ? 2 : 1;
}

/* Components are the parallel axes along which some of the formula is shared. */
static bool find_axes(pairs *p)
{
    const tw_group *g = p->group;
    int operations[TW_MAX_AXES] = {0}, most = 0;
    tw_axes of_sources = 0;
    for (int n = 0; n <= g->term; n++) {
        const tw_node *node = &g->nodes[n];
        if (!p->is_live[n])
            continue;
        if (tw_axes_volume(g->extents, node->over) > TW_UNROLLED_TERMS ||
            (node->kind == TW_NODE_STAGE && !tw_shift_is_zero(&g->shifts[node->which])))
            return false;
        if (node->uses & g->reduced && (node->kind == TW_NODE_READ || node->kind == TW_NODE_GATHER))
            of_sources |= node->uses;
        TW_EACH_AXIS (axis, node->uses & g->reduced ? node->uses & g->parallel : 0)
            operations[axis] += count_operations(node);
    }
    TW_EACH_AXIS (axis, g->parallel & ~of_sources)
        most = (int)tw_max(most, operations[axis]);
    TW_EACH_AXIS (axis, g->parallel) {
        p->components |= operations[axis] < most ? TW_AXIS(axis) : 0;
        p->targets |= operations[axis] == most ? TW_AXIS(axis) & ~of_sources : 0;
    }
    return most >= FEWEST_OPERATIONS && tw_axes_volume(g->extents, g->reduced) >= FEWEST_SOURCES &&
           tw_axes_volume(g->extents, p->components) <= MOST_COMPONENTS;
}

/* The reals that the term reads of one of the bodies along `axes`. */
static int64_t count_reals(const pairs *p, tw_axes axes)
{
    const tw_group *g = p->group;
    tw_axes within = p->components | ~(g->parallel | g->reduced);
    int64_t count = 0;
    for (int b = 0; b < g->buffer_count; b++) {
        /* A read along a component or an inner axis covers what the buffer's other reads do. */
        int64_t longest = 0, singles = 0;
        for (int n = 0; n <= g->term; n++) {
            const tw_node *node = &g->nodes[n];
            if (!p->is_live[n] || tw_node_buffer(g, node) != b || !(node->uses & axes))
                continue;
            longest = tw_max(longest, tw_axes_volume(g->extents, node->uses & within));
            singles += !(node->uses & within);
        }
        count += tw_max(longest, singles);
    }
    return tw_max(count, 1);
}

/* Targets can be read from the first cache at little cost, so only half of them count. */
static int64_t count_chains(const pairs *p)
{
    const tw_group *g = p->group;
    if (tw_group_may_skip_terms(g)) /* the fewer pairs a box has, the more often none counts */
        return 1;
    int64_t totals =
        tw_axes_volume(g->extents, p->components) * tw_type_parts(g->nodes[g->term].type);
    int64_t each = totals + WORKING + count_reals(p, p->targets) / 2;
    return tw_max(tw_min(p->space->anatomy.target->registers / each, MOST_CHAINS), 1);
}

/* Lengthens `tile` along `axes`, the fastest first, to at most `room` points. */
static void fill(const tw_group *g, tw_axes axes, int64_t room, int64_t *tile)
{
    for (int axis = g->axis_count - 1; axis >= 0; axis--) {
        if (axes & TW_AXIS(axis)) {
            tile[axis] = tw_max(tw_min(g->extents[axis], room), 1);
            room /= tile[axis];
        }
    }
}

static void choose_box(const pairs *p, tw_schedule *s)
{
    const tw_group *g = p->group;
    int64_t targets = tw_axes_volume(g->extents, p->targets), chains = count_chains(p);
    int64_t lanes = p->space->anatomy.lanes;
    bool fills_lanes = 5 * targets >= 4 * tw_round_up(targets, lanes);
    fill(g, p->components, MOST_COMPONENTS, s->box);
    fill(g, p->targets, fills_lanes ? chains * lanes : chains, s->box);
    int64_t taken = tw_divide_up(tw_axes_volume(s->box, p->targets), fills_lanes ? lanes : 1);
    fill(g, g->reduced, chains / taken * (fills_lanes ? 1 : lanes), s->box);
    for (int axis = g->axis_count - 1; axis >= 0 && s->lane_count < TW_MAX_LANE_AXES; axis--)
        if ((fills_lanes ? p->targets : g->reduced) & TW_AXIS(axis) && s->box[axis] > 1)
            s->lanes[s->lane_count++] = axis;
}

/* Cuts `axes` into about `parts` tiles of whole boxes, the slowest first. */
static void cut(const tw_group *g, tw_axes axes, int64_t parts, const int64_t *box, int64_t *tile)
{
    TW_EACH_AXIS (axis, axes) {
        int64_t boxes = tw_divide_up(g->extents[axis], box[axis]);
        tile[axis] = box[axis] * tw_divide_up(boxes, parts);
        parts = tw_divide_up(parts, boxes);
    }
}

/* Threads share the targets if each gets several boxes, and otherwise the sources. */
static void choose_tiles(const pairs *p, tw_schedule *s)
{
    const tw_group *g = p->group;
    tw_axes bodies = g->parallel & ~p->components;
    int64_t targets = tw_axes_volume(g->extents, bodies);
    int64_t sources = tw_axes_volume(g->extents, g->reduced);
    double vectors = (double)targets * (double)sources / p->space->anatomy.lanes;
    int64_t worthwhile = (int64_t)fmin(vectors / LEAST_TASK + 1, INT32_MAX);
    int64_t threads = tw_min(p->space->problem.threads, worthwhile);
    int64_t tasks = threads == 1 ? 1 : threads * tw_min(worthwhile / threads, TASKS);
    int64_t bytes = count_reals(p, g->reduced) * tw_types[g->nodes[g->term].type].size;
    /* A search starts afresh in each pass, and is slow until it has found a good term. */
    int64_t room =
        g->reducer >= TW_OP_LOWER ? p->space->anatomy.target->cache_bytes[1] : SOURCE_BYTES;
    int64_t passes = tw_divide_up(sources, tw_max(room / bytes, FEWEST_SOURCES));
    if (targets >= 4 * threads * tw_axes_volume(s->box, bodies))
        cut(g, bodies, tasks, s->box, s->outer);
    else
        s->split = (int)tasks;
    memcpy(s->inner, s->outer, sizeof s->inner);
    cut(g, g->reduced, tw_round_up(passes, s->split), s->box, s->inner);
    TW_EACH_AXIS (axis, bodies & ~p->targets) /* each has sources of its own */
        s->inner[axis] = 1;
}

/* Work on a source alone is done once for all of a task's targets. That on a target alone leaves
 * the loop over the sources by itself. */
static void choose_places(const pairs *p, tw_schedule *s)
{
    const tw_anatomy *anatomy = &p->space->anatomy;
    for (int k = 0; k < anatomy->stage_count; k++) {
        const tw_reused *stage = &anatomy->stages[k];
        if (stage->axes & p->group->reduced && !(stage->axes & p->targets) &&
            p->group->nodes[stage->node].kind != TW_NODE_READ)
            s->places[k] = TW_AT_INNER;
    }
}

bool tw_choose_for_pairs(tw_space *space, tw_schedule *s)
{
    const tw_anatomy *anatomy = &space->anatomy;
    const tw_group *g = anatomy->group;
    if (tw_target_is_gpu(anatomy->target) || g->term == TW_NONE || g->ragged || anatomy->scatters ||
        space->problem.run_time)
        return false;
    bool is_live[g->term + 1];
    memset(is_live, 0, sizeof is_live);
    tw_graph_mark(g, g->term, is_live);
    pairs p = {space, g, .is_live = is_live};
    if (!find_axes(&p))
        return false;
    *s = tw_schedule_default(g);
    choose_box(&p, s);
    choose_tiles(&p, s);
    choose_places(&p, s);
    return tw_nests_repair(space, s);
}
