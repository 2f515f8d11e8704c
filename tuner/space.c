/* Sets up a space, and hands its work to the target's family of schedules. */
#include "tuner/space.h"

#include <math.h>

#include "codegen/indices.h"
#include "tuner/gpu/blocks.h"
#include "tuner/gpu/price.h"
#include "tuner/nests.h"

static tw_schedule plain_nest(const tw_space *space)
{
    return tw_schedule_default(space->anatomy.group);
}

static tw_estimate estimate_nest(tw_space *space, const tw_schedule *s, const tw_costs *costs)
{
    tw_tiling tiling;
    tw_tiling_make(&space->anatomy, s, &tiling);
    return tw_model_estimate(&tiling, costs);
}

static int64_t count_nest_bodies(tw_space *space, const tw_schedule *s)
{
    const tw_group *g = space->anatomy.group;
    tw_axes axes = g->parallel | g->reduced;
    tw_tiling tiling;
    tw_tiling_make(&space->anatomy, s, &tiling);
    return tw_tiling_variants(&tiling, s->box, axes) * tw_axes_volume(s->box, axes);
}

static tw_estimate estimate_block(tw_space *space, const tw_schedule *s, const tw_costs *costs)
{
    const tw_berth *berth = &space->problem.berth;
    const tw_block_shape *shape = tw_blocks_shape(space, s);
    return berth->warps ? tw_block_estimate_step(shape, berth->resident, costs)
                        : tw_block_estimate(shape, costs);
}

static int64_t count_block_bodies(tw_space *space, const tw_schedule *s)
{
    const tw_block_shape *shape = tw_blocks_shape(space, s);
    return tw_deal_points(&shape->totals) *
           (s->mma ? 32 : 8 * tw_line_points(&shape->terms.lines[TW_SUM_LINE]));
}

/* What differs between a processor and a GPU. The last two need a legal schedule. */
struct tw_family {
    tw_schedule (*plain)(const tw_space *space);
    bool (*repair)(tw_space *space, tw_schedule *s);
    void (*draw)(tw_space *space, tw_schedule *s);
    void (*move)(tw_space *space, tw_schedule *s);
    void (*scramble)(tw_space *space, tw_schedule *s);
    tw_estimate (*estimate)(tw_space *space, const tw_schedule *s, const tw_costs *costs);
    int64_t (*count_bodies)(tw_space *space, const tw_schedule *s); /* of the formula, in source */
};

static const struct tw_family families[] = {
    {plain_nest, tw_nests_repair, tw_nests_draw, tw_nests_move, tw_nests_scramble, estimate_nest,
     count_nest_bodies},
    {tw_blocks_plain, tw_blocks_repair, tw_blocks_draw, tw_blocks_move, tw_blocks_scramble,
     estimate_block, count_block_bodies},
};

tw_schedule tw_space_plain(const tw_space *space)
{
    return space->family->plain(space);
}

bool tw_space_repair(tw_space *space, tw_schedule *s)
{
    return space->family->repair(space, s);
}

void tw_space_draw(tw_space *space, tw_schedule *s)
{
    space->family->draw(space, s);
}

void tw_space_move(tw_space *space, tw_schedule *s)
{
    if (space->anatomy.group->parallel | space->anatomy.group->reduced)
        space->family->move(space, s);
}

tw_estimate tw_space_estimate(tw_space *space, const tw_schedule *s, const tw_costs *costs)
{
    return space->family->estimate(space, s, costs);
}

void tw_space_make(const tw_problem *problem, uint64_t seed, tw_space *space)
{
    const tw_group *g = problem->group;
    space->problem = *problem;
    space->family = &families[tw_target_is_gpu(problem->target)];
    space->is_minor = false;
    space->random = seed;
    space->has_shape = false;
    tw_anatomy_analyse(g, problem->target, &space->anatomy);
    /* Scratch is bounded by the caches, or by the operands other than the largest tensor. */
    double total = 0, largest = 0;
    for (int b = 0; b < g->buffer_count; b++) {
        double bytes =
            (double)(g->buffers[b].high - g->buffers[b].low) * tw_types[g->buffers[b].type].size;
        total += b ? bytes : 0;
        largest = b ? fmax(largest, bytes) : 0;
    }
    const int64_t *caches = problem->target->cache_bytes;
    double bound = fmax((double)tw_max(caches[2] / 2, 2 * caches[1] * problem->threads),
                        (total - largest) / 2);
    bound = fmax(bound, 2 * (double)problem->target->gpu.cache_bytes);
    tw_schedule plain = tw_space_plain(space); /* whose partial totals cannot be avoided */
    tw_tiling tiling;
    tw_tiling_make(&space->anatomy, &plain, &tiling);
    bound += (double)tw_tiling_shared_bytes(&tiling);
    space->most_scratch = bound < (double)problem->memory ? (size_t)bound : problem->memory;
}

void tw_space_annotate(tw_space *space, tw_arena *arena)
{
    space->anatomy.group = tw_indices_annotate(arena, space->problem.group);
}

int tw_space_pick_axis(tw_space *space, tw_axes axes)
{
    for (int skipped = tw_space_below(space, __builtin_popcountll(axes)); skipped > 0; skipped--)
        axes &= axes - 1;
    return __builtin_ctzll(axes);
}

void tw_space_scramble(tw_space *space, tw_schedule *s)
{
    enum { ATTEMPTS = 200, MOST_POINTS_IN_ALL = 2048 }; /* which keeps compiles short */
    const tw_group *g = space->anatomy.group;
    for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
        space->family->scramble(space, s);
        if (tw_space_repair(space, s) &&
            space->family->count_bodies(space, s) * (1 + g->node_count / 16) <= MOST_POINTS_IN_ALL)
            return;
    }
    *s = tw_space_plain(space);
    s->run_time = space->problem.run_time;
}
