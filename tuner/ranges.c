/* The model takes all points to cost the same, and every gather to go a lane at a time. */
#include "tuner/ranges.h"

#include "codegen/graph.h"
#include "tuner/nests.h"

enum {
    RAGGED_TASKS = 16, /* for each thread, so that those who finish early can help the others */
    MASKED_TASKS = 4,  /* fewer, since each may pack its operands anew */
    SHORT_AXIS = 8,
    SLOW_OPERATION = 8, /* in additions */
    SHARING_VECTORS = 4
};

/* The parallel axes along which ranges differ. */
static tw_axes find_uneven(const tw_group *g)
{
    tw_axes uneven = 0;
    for (int n = 0; n <= g->result; n++)
        if (g->nodes[n].over & g->ragged)
            uneven |= g->nodes[g->nodes[n].args[1]].uses;
    return uneven & g->parallel;
}

/* Whether the innermost ranges do little but follow subscripts that they read, as a sparse product
 * does. Lanes would only gather what scalars load as fast, and then wait for the longest range. */
static bool only_follows_subscripts(const tw_group *g)
{
    bool is_gathered[g->result + 1], follows = false;
    tw_axes innermost = 0;
    int operations = 0, gathers = 0;
    for (int n = g->result; n >= 0; n--)
        innermost = g->nodes[n].over & g->ragged ? g->nodes[n].over : innermost;
    for (int n = 0; n <= g->result; n++) {
        const tw_node *node = &g->nodes[n];
        bool is_inside = node->uses & innermost, reads = is_inside && node->kind == TW_NODE_GATHER;
        is_gathered[n] = false;
        for (int i = 0; i < 3 && node->args[i] != TW_NONE; i++)
            is_gathered[n] |= is_gathered[node->args[i]];
        follows |= reads && is_gathered[n];
        is_gathered[n] |= reads;
        gathers += reads;
        if (is_inside && node->kind == TW_NODE_APPLY && !tw_type_is_integer(node->type))
            operations += node->op == TW_OP_DIV || node->op >= TW_OP_SQRT ? SLOW_OPERATION : 1;
    }
    return follows && operations <= 2 * gathers;
}

/* Lanes go along the output's fastest long axis. If they then have one range, so can several
 * vectors; otherwise each vector would run by itself anyway. */
static void choose_box(tw_space *space, tw_schedule *s)
{
    const tw_group *g = space->anatomy.group;
    int sorted[TW_MAX_AXES], along = TW_NONE;
    int64_t lanes = space->anatomy.lanes, vectors = 1;
    tw_schedule own = tw_schedule_default(g);
    for (int k = 0, count = tw_axes_by_stride(g->accesses[0].strides, g->parallel, sorted);
         k < count; k++) {
        int64_t extent = g->extents[sorted[k]];
        if (along == TW_NONE && extent >= lanes)
            along = sorted[k];
        else if (vectors * extent <= SHORT_AXIS)
            vectors *= own.box[sorted[k]] = extent;
    }
    if (along == TW_NONE || g->accesses[0].strides[along] > SHORT_AXIS)
        return;
    bool is_even = !(find_uneven(g) & TW_AXIS(along));
    own.box[along] =
        tw_min(g->extents[along], lanes * (is_even ? tw_max(SHARING_VECTORS / vectors, 1) : 1));
    if (!is_even && only_follows_subscripts(g)) {
        own.box[along] = 1;
        own.narrow = lanes >= 8;
    }
    own.threads = s->threads;
    own.run_time = s->run_time;
    *s = own;
}

static int64_t count_tasks(const tw_group *g, const tw_schedule *s)
{
    int64_t tasks = s->split;
    TW_EACH_AXIS (axis, g->parallel)
        tasks *= tw_divide_up(g->extents[axis], s->outer[axis]);
    return tasks;
}

/* Halves the tasks along whichever of `axes` has the most boxes in one. */
static void cut_tasks(const tw_group *g, tw_axes axes, int wanted, tw_schedule *s)
{
    while (count_tasks(g, s) < wanted) {
        int longest = TW_NONE;
        int64_t most = 1;
        TW_EACH_AXIS (axis, axes) {
            int64_t boxes = tw_divide_up(s->outer[axis], s->box[axis]);
            longest = boxes > most ? (int)axis : longest;
            most = tw_max(most, boxes);
        }
        if (longest == TW_NONE)
            return;
        s->outer[longest] = tw_divide_up(most, 2) * s->box[longest];
        s->inner[longest] = tw_min(s->inner[longest], s->outer[longest]);
    }
}

void tw_ranges_amend(tw_space *space, tw_schedule *schedule)
{
    const tw_anatomy *anatomy = &space->anatomy;
    const tw_group *g = anatomy->group;
    if (tw_target_is_gpu(anatomy->target) || anatomy->scatters || schedule->blas)
        return;
    tw_axes uneven = g->ragged ? g->parallel : 0;
    for (int k = 0; k < 2; k++) {
        int mask = k ? anatomy->write_mask : anatomy->term_mask;
        if (mask != TW_NONE && g->nodes[mask].op != TW_OP_NE && g->term != TW_NONE)
            uneven |= g->nodes[mask].uses & g->parallel;
    }
    if (!uneven)
        return;
    tw_schedule amended = *schedule;
    if (g->term == TW_NONE)
        choose_box(space, &amended);
    if (amended.threads > 1)
        cut_tasks(g, uneven, amended.threads * (g->ragged ? RAGGED_TASKS : MASKED_TASKS), &amended);
    if (tw_nests_repair(space, &amended))
        *schedule = amended;
}
