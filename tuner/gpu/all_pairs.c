/* Blocks for a sum over all pairs. A thread keeps a few targets and their totals in registers, and
 * a warp reads a few sources at a time from shared memory, as wide broadcasts. */
#include <math.h>

#include "codegen/gpu/sources.h"
#include "codegen/graph.h"
#include "tuner/gpu/blocks.h"

enum {
    WARPS = 4,
    THREADS = WARPS * TW_WARP,
    TOTAL_BYTES = 80,  /* of a thread */
    LONG_FORMULA = 96, /* nodes */
    STAGED_BYTES = 40 << 10,
    BLOCK_TERMS = 32, /* that a thread adds in the time that its block takes to start and end */
    FEWEST_SOURCES = 64
};

typedef struct {
    int targets, sources; /* of a thread's box */
    int sharers;          /* threads that have the same targets */
    int length;           /* of a pass, at most */
} sizes;

/* A target's reads stay in registers, unless they are many. Returns the bytes of a source. */
static int64_t place_stages(const tw_anatomy *anatomy, tw_schedule *s)
{
    const tw_group *g = anatomy->group;
    bool is_source[g->term + 1];
    tw_sources_find(g, is_source);
    int64_t bytes = 1;
    for (int stage = 0; stage < anatomy->stage_count; stage++) {
        const tw_reused *reused = &anatomy->stages[stage];
        bool is_own = !(reused->axes & TW_AXIS(tw_group_target_axis(g)));
        if (!is_source[reused->node] && !(is_own && (reused->axes & g->reduced)))
            continue;
        s->places[stage] = TW_AT_INNER;
        s->packs[1 + stage] = s->pad ? 1 : TW_WIDEST_ACCESS;
        if (is_own)
            bytes += tw_axes_volume(g->extents, reused->axes & ~g->reduced) *
                     tw_types[g->nodes[reused->node].type].size;
    }
    return bytes;
}

/* Warps share a sum before lanes do, whose reads are then no longer broadcasts. But the operands of
 * a long inner sum both come from shared memory, where a squarer warp reads less. */
static void arrange(const tw_space *space, sizes z, tw_schedule *s)
{
    const tw_group *g = space->anatomy.group;
    int i = tw_group_target_axis(g), j = __builtin_ctzll(g->reduced);
    *s = tw_schedule_default(g);
    s->pad = tw_group_has_long_inner_sum(g);
    int lanes = (int)tw_max(z.sharers / WARPS, s->pad ? tw_min(z.sharers, 4) : 1);
    s->spread[TW_SUM_LINE] = lanes;
    s->warps[TW_SUM_LINE] = z.sharers / lanes;
    s->spread[0] = TW_WARP / lanes;
    s->warps[0] = WARPS / s->warps[TW_SUM_LINE];
    TW_EACH_AXIS (axis, g->parallel)
        s->box[axis] = g->extents[axis];
    s->box[i] = tw_min(z.targets, g->extents[i]);
    s->inner[i] = tw_min(THREADS / z.sharers, g->extents[i] / s->box[i]) * s->box[i];
    s->box[j] = tw_min(z.sources, g->extents[j]);
    int64_t step = s->box[j] * z.sharers;
    int64_t most = tw_min(tw_min(z.length, g->extents[j]),
                          STAGED_BYTES / 2 / place_stages(&space->anatomy, s));
    s->inner[j] = tw_max(most / step, 1) * step;
    s->rolled = true;
    s->stages = s->pad ? 1 : 2;
    s->resident = 4;
}

/* In the time of one pair. A multiprocessor with under four blocks is not kept quite busy. */
static double rate(const tw_space *space, const tw_schedule *s)
{
    const tw_group *g = space->anatomy.group;
    int i = tw_group_target_axis(g), j = __builtin_ctzll(g->reduced);
    int sharers = s->spread[TW_SUM_LINE] * s->warps[TW_SUM_LINE];
    int64_t blocks = tw_divide_up(g->extents[i], s->inner[i]) * s->split;
    int64_t passes = tw_divide_up(tw_divide_up(g->extents[j], s->inner[j]), s->split);
    double each = (double)tw_divide_up(blocks, space->anatomy.target->gpu.multiprocessors);
    int64_t terms = passes * (s->inner[j] / sharers + 2) + BLOCK_TERMS;
    if (space->anatomy.term_mask != TW_NONE) /* blocks then differ, and the last ends alone */
        each += s->resident;
    return (fmax(each, s->resident) + 3 * each) / 4 * (double)(terms * s->box[i]) +
           (s->split > 1 ? 4 * BLOCK_TERMS : 0);
}

static sizes first_sizes(const tw_group *g, int attempt)
{
    int i = tw_group_target_axis(g), size = tw_types[g->nodes[g->term].type].size;
    int64_t bytes = tw_axes_volume(g->extents, g->parallel & ~TW_AXIS(i)) * tw_max(size, 4);
    sizes z = {4, 4, tw_group_has_long_inner_sum(g) ? 8 : 1, 256};
    while (z.targets > 1 && z.targets * bytes > TOTAL_BYTES)
        z.targets /= 2;
    for (int halvings = attempt + g->node_count / LONG_FORMULA; halvings > 0; halvings--) {
        int *side = z.sources >= z.targets ? &z.sources : &z.targets;
        *side = (*side + 1) / 2;
    }
    return z;
}

bool tw_blocks_choose_pairs(tw_space *space, int attempt, tw_schedule *best)
{
    const tw_group *g = space->anatomy.group;
    if (!tw_target_is_gpu(space->anatomy.target) || space->problem.berth.warps ||
        tw_group_target_axis(g) == TW_NONE ||
        tw_axes_volume(g->extents, g->reduced) < FEWEST_SOURCES)
        return false;
    double least = INFINITY;
    for (sizes z = first_sizes(g, attempt); z.sharers <= THREADS; z.sharers *= 2) {
        tw_schedule s;
        arrange(space, z, &s);
        for (int split = 1; split <= 4 * space->anatomy.target->gpu.multiprocessors;
             split += 1 + split / 32) {
            s.split = split;
            if (rate(space, &s) > 0.97 * least)
                continue;
            tw_schedule repaired = s;
            if (!tw_space_repair(space, &repaired) || !repaired.rolled || repaired.split < split)
                break;
            least = rate(space, &repaired);
            *best = repaired;
        }
    }
    return isfinite(least);
}

void tw_blocks_draw_pairs(tw_space *space, tw_schedule *s)
{
    sizes z = {TW_PICK(space, 1, 2, 4, 4, 8), TW_PICK(space, 1, 2, 4, 4, 8),
               TW_PICK(space, 1, 1, 1, 2, 4, 8, 16, 128), TW_PICK(space, 64, 128, 256, 512)};
    arrange(space, z, s);
    s->resident = TW_PICK(space, 2, 3, 4, 6, 8);
    tw_blocks_draw_split(space, s);
}
