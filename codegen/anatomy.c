/* Finds the stages of a group, and the regions of them that a tile needs. */
#include "codegen/anatomy.h"

#include <assert.h>
#include <string.h>

#include "base/numbers.h"
#include "codegen/components.h"
#include "codegen/gpu/sources.h"
#include "codegen/graph.h"
#include "codegen/indices.h"
#include "codegen/masks.h"
#include "codegen/panels.h"
#include "codegen/ragged.h"

/* Integers that only count or compare do not narrow the vectors of a float formula. */
static int count_lanes(const tw_anatomy *anatomy, const bool *live, const bool *is_regular)
{
    const tw_group *g = anatomy->group;
    if (tw_target_is_gpu(anatomy->target))
        return 1;
    int widest = g->term == TW_NONE ? tw_types[tw_types[g->buffers[0].type].part].size : 1;
    for (int n = 0; n <= anatomy->root; n++) {
        const tw_node *node = &g->nodes[n];
        if (live[n] && node->kind == TW_NODE_GATHER && !is_regular[n])
            widest = (int)tw_max(widest, tw_max(tw_types[tw_types[node->type].part].size, 4));
        if (live[n] && node->over & g->ragged)
            widest = (int)tw_max(widest, anatomy->scatters ? 8 : 4);
        if (tw_node_is_chained(g, n) || (node->kind == TW_NODE_CONSTANT && g->ragged))
            continue;
        if (live[n] &&
            (!tw_type_is_integer(node->type) || node->kind == TW_NODE_READ || n == anatomy->root))
            widest = (int)tw_max(widest, tw_types[tw_types[node->type].part].size);
    }
    return (int)tw_min(anatomy->target->vector_bytes / widest, TW_MAX_LANES);
}

/* How far from its own position node `root` uses node `target`, along one axis. */
static void find_reach(const tw_group *g, int root, int target, int axis, int64_t *low,
                       int64_t *high)
{
    assert(0 <= target && target <= root);
    int64_t lows[root + 1], highs[root + 1];
    for (int n = 0; n <= root; n++) {
        lows[n] = n == root ? 0 : INT64_MAX;
        highs[n] = n == root ? 0 : INT64_MIN;
    }
    for (int n = root; n > target; n--) {
        const tw_node *node = &g->nodes[n];
        int64_t by = node->kind == TW_NODE_STAGE ? g->shifts[node->which].by[axis] : 0;
        for (int i = 0; lows[n] <= highs[n] && i < 3 && node->args[i] != TW_NONE; i++) {
            lows[node->args[i]] = tw_min(lows[node->args[i]], lows[n] + by);
            highs[node->args[i]] = tw_max(highs[node->args[i]], highs[n] + by);
        }
    }
    *low = lows[target];
    *high = highs[target];
}

/* A region is a box, so its corners may be places that no use reads. */
static bool region_is_readable(const tw_group *g, const tw_reused *stage, int read)
{
    const tw_access *access = &g->accesses[g->nodes[read].which];
    int64_t first = access->offset, last = access->offset;
    TW_EACH_AXIS (axis, g->nodes[read].uses) {
        int64_t low, high, stride = access->strides[axis];
        find_reach(g, stage->node, read, (int)axis, &low, &high);
        low -= stage->below[axis];
        high += stage->above[axis] + g->extents[axis] - 1;
        first += tw_min(low * stride, high * stride);
        last += tw_max(low * stride, high * stride);
    }
    return first >= g->buffers[access->buffer].low && last < g->buffers[access->buffer].high;
}

static void add_stage(tw_anatomy *anatomy, int n, bool is_turned)
{
    const tw_group *g = anatomy->group;
    tw_reused *stage = &anatomy->stages[anatomy->stage_count];
    *stage =
        (tw_reused){.node = n, .axes = g->nodes[n].uses, .access = TW_NONE, .is_turned = is_turned};
    TW_EACH_AXIS (axis, g->shift_count ? stage->axes : 0) {
        find_reach(g, anatomy->root, n, (int)axis, &stage->below[axis], &stage->above[axis]);
        stage->below[axis] = -stage->below[axis];
        stage->has_halo |= stage->below[axis] || stage->above[axis];
    }
    bool live[n + 1];
    memset(live, 0, sizeof live);
    tw_graph_mark(g, n, live);
    int64_t most = 0;
    for (int read = 0; read <= n; read++) {
        if (!live[read] || g->nodes[read].kind != TW_NODE_READ)
            continue;
        if (g->nodes[read].which == 0 || (stage->has_halo && !region_is_readable(g, stage, read)))
            return;
        int64_t volume = tw_axes_volume(g->extents, g->nodes[read].uses);
        stage->access = volume > most ? g->nodes[read].which : stage->access;
        most = tw_max(most, volume);
    }
    anatomy->stage_count += stage->access != TW_NONE;
}

/* A GPU copies a read to shared memory without a stop in registers, so it stages the read rather
 * than its sign or type. It may also stage a read that is used once, to turn it round. */
static bool is_worth_staging(const tw_anatomy *anatomy, int n, bool is_reused)
{
    const tw_node *node = &anatomy->group->nodes[n];
    if (!tw_target_is_gpu(anatomy->target))
        return is_reused && !tw_node_is_widened(anatomy->group, n);
    if (node->kind == TW_NODE_READ &&
        anatomy->group->buffers[tw_node_buffer(anatomy->group, node)].is_on_chip)
        return false;
    bool is_trivial = node->kind == TW_NODE_APPLY &&
                      (node->op == TW_OP_CAST || node->op == TW_OP_CONJ || node->op == TW_OP_NEG);
    return node->kind == TW_NODE_READ || (is_reused && !is_trivial);
}

/* Stored schedules number the first stages. A step that uses the chip is never tuned, so it
 * keeps the largest instead. */
static void drop_stage(tw_anatomy *anatomy)
{
    const tw_group *g = anatomy->group;
    tw_reused *stages = anatomy->stages;
    bool uses_chip = false;
    for (int b = 0; b < g->buffer_count; b++)
        uses_chip |= g->buffers[b].is_on_chip;
    int last = --anatomy->stage_count, least = last;
    for (int s = 0; uses_chip && s < last; s++)
        if (tw_axes_volume(g->extents, stages[s].axes) <
            tw_axes_volume(g->extents, stages[least].axes))
            least = s;
    stages[least] = stages[last];
}

/* Marks the formulas that may be stages. */
static void find_reused(const tw_anatomy *anatomy, bool *is_stage)
{
    const tw_group *g = anatomy->group;
    enum { UNSEEN, SEEN, SHIFTED, ADDED_PRODUCT };
    char states[anatomy->root + 1];
    memset(states, UNSEEN, sizeof states);
    states[anatomy->root] = SEEN;
    tw_axes components = tw_group_components(g); /* which share their values within a box */
    for (int n = anatomy->root; n >= 0; n--) {
        const tw_node *node = &g->nodes[n];
        if (states[n] == UNSEEN || !node->uses)
            continue;
        /* A product that is added must stay in place: it rounds as a fused multiply-add. */
        bool is_reused =
            (node->uses | components) != (g->parallel | g->reduced) || states[n] == SHIFTED;
        if (states[n] != ADDED_PRODUCT && is_worth_staging(anatomy, n, is_reused)) {
            is_stage[n] = true;
            continue;
        }
        bool adds = node->kind == TW_NODE_APPLY && (node->op == TW_OP_ADD || node->op == TW_OP_SUB);
        bool shifts = node->kind == TW_NODE_STAGE && !tw_shift_is_zero(&g->shifts[node->which]);
        for (int i = 0; node->kind != TW_NODE_REDUCE && i < 3 && node->args[i] != TW_NONE; i++) {
            const tw_node *arg = &g->nodes[node->args[i]];
            bool fuses = adds && arg->kind == TW_NODE_APPLY && arg->op == TW_OP_MUL;
            states[node->args[i]] = (char)tw_max(states[node->args[i]], fuses    ? ADDED_PRODUCT
                                                                        : shifts ? SHIFTED
                                                                                 : SEEN);
        }
    }
}

static void add_reused(tw_anatomy *anatomy, const bool *is_stage)
{
    for (int n = anatomy->root; n >= 0; n--) {
        if (is_stage[n])
            add_stage(anatomy, n, false);
        if (anatomy->stage_count > TW_MAX_REUSED)
            drop_stage(anatomy);
    }
}

/* What a node is needed for, at most. Scalars work out all but the last. */
typedef enum { FOR_OFFSET, FOR_CHOICE, FOR_VALUE } purpose;

static void find_purposes(const tw_anatomy *anatomy, const bool *is_regular, purpose *purposes)
{
    purposes[anatomy->root] = FOR_VALUE;
    for (int n = anatomy->root; n >= 0; n--) {
        const tw_node *node = &anatomy->group->nodes[n];
        purpose first = node->kind == TW_NODE_GATHER ? FOR_OFFSET : FOR_CHOICE;
        for (int i = 0; i < 3 && node->args[i] != TW_NONE; i++) {
            purpose most = i == 0 && is_regular[n] ? first : FOR_VALUE;
            purposes[node->args[i]] =
                (purpose)tw_max(purposes[node->args[i]], tw_min(purposes[n], most));
        }
    }
}

/* Stages of index arithmetic gain nothing. But stored schedules count them, so only offsets at the
 * end can go, and on a processor the stages that they crowded out come after. */
static void pass_over_indices(tw_anatomy *anatomy, const bool *is_stage, const bool *is_regular)
{
    assert(anatomy->root >= 0);
    purpose purposes[anatomy->root + 1];
    memset(purposes, 0, sizeof purposes);
    find_purposes(anatomy, is_regular, purposes);
    tw_reused *stages = anatomy->stages;
    int most = anatomy->stage_count, least = anatomy->root + 1;
    for (int s = 0; s < anatomy->stage_count; s++) {
        stages[s].is_index = purposes[stages[s].node] != FOR_VALUE;
        most += stages[s].is_index && most < TW_MAX_STAGES;
        least = stages[s].is_turned ? least : stages[s].node;
    }
    for (int n = least - 1; !tw_target_is_gpu(anatomy->target) && n >= 0; n--)
        if (is_stage[n] && purposes[n] == FOR_VALUE && anatomy->stage_count < most)
            add_stage(anatomy, n, false);
    while (anatomy->stage_count && purposes[stages[anatomy->stage_count - 1].node] == FOR_OFFSET)
        anatomy->stage_count--;
}

/* The axis along which an access is densest, if it moves along them all; or no axis. */
static tw_axes fastest_axis(const tw_group *g, int access)
{
    int sorted[TW_MAX_AXES];
    tw_axes axes = g->parallel | g->reduced;
    if (!axes || tw_access_axes(g, &g->accesses[access]) != axes)
        return 0;
    tw_axes_by_stride(g->accesses[access].strides, axes, sorted);
    return TW_AXIS(sorted[0]);
}

/* A box that is a vector long on two axes fits the registers, but not one on three. So where the
 * tensors lie along that many, each read that lies across the first may be turned in scratch. */
static void find_turned_reads(tw_anatomy *anatomy, const bool *live)
{
    const tw_group *g = anatomy->group;
    tw_axes first = 0, all = 0;
    for (int a = 0; a < g->access_count; a++) {
        all |= fastest_axis(g, a);
        first = first ? first : all;
    }
    if (__builtin_popcountll(all) < 3 || tw_target_is_gpu(anatomy->target))
        return;
    for (int n = 0; n <= anatomy->root && anatomy->stage_count < TW_MAX_STAGES; n++)
        if (live[n] && g->nodes[n].kind == TW_NODE_READ &&
            fastest_axis(g, g->nodes[n].which) & ~first)
            add_stage(anatomy, n, true);
}

/* Whether an access rises along every parallel axis and no other, and meets no element twice. */
static bool is_one_to_one(const tw_group *g, const tw_access *access)
{
    int sorted[TW_MAX_AXES];
    int64_t span = 1;
    for (int k = 0, count = tw_axes_by_stride(access->strides, g->parallel, sorted); k < count;
         k++) {
        if (access->strides[sorted[k]] < span)
            return false;
        span = access->strides[sorted[k]] * g->extents[sorted[k]];
    }
    return tw_access_axes(g, access) == g->parallel;
}

/* If most tensors lie one way and the output another, it is less work to turn just the result. */
static int find_leader(const tw_anatomy *anatomy)
{
    const tw_group *g = anatomy->group;
    if (g->term != TW_NONE || anatomy->scatters || anatomy->stage_count)
        return 0;
    int votes[TW_MAX_AXES] = {0}, leader = 0, most = 0;
    for (int a = 0; a < g->access_count; a++)
        TW_EACH_AXIS (axis, fastest_axis(g, a))
            votes[axis]++;
    for (int a = 0; a < g->access_count; a++) {
        TW_EACH_AXIS (axis, fastest_axis(g, a)) {
            const tw_access *access = &g->accesses[a];
            if (votes[axis] > most &&
                (!a || (access->strides[axis] == 1 && is_one_to_one(g, access)))) {
                most = votes[axis];
                leader = a;
            }
        }
    }
    return leader;
}

static void add_panels(tw_anatomy *anatomy)
{
    assert(anatomy->root >= 0);
    bool is_panel[anatomy->root + 1];
    tw_panels_find(anatomy->group, anatomy->root, is_panel);
    int first = anatomy->stage_count;
    for (int n = 0; n <= anatomy->root && anatomy->stage_count < TW_MAX_STAGES; n++)
        if (is_panel[n])
            add_stage(anatomy, n, false);
    for (int s = first; s < anatomy->stage_count; s++)
        anatomy->stages[s].is_panel = true;
}

static void add_sources(tw_anatomy *anatomy)
{
    const tw_group *g = anatomy->group;
    bool is_source[anatomy->root + 1];
    tw_sources_find(g, is_source);
    for (int b = 0; b < g->buffer_count; b++)
        if (g->buffers[b].is_on_chip)
            return;
    if (tw_group_joint(g)) /* the many formulas that its sums share would crowd the sources out */
        anatomy->stage_count = 0;
    for (int s = 0; s < anatomy->stage_count; s++)
        is_source[anatomy->stages[s].node] = false;
    for (int n = 0; n <= anatomy->root && anatomy->stage_count < TW_MAX_REUSED; n++)
        if (is_source[n])
            add_stage(anatomy, n, false);
}

void tw_anatomy_analyse(const tw_group *group, const tw_target *target, tw_anatomy *anatomy)
{
    anatomy->group = group;
    anatomy->target = target;
    anatomy->root = group->term == TW_NONE ? group->result : group->term;
    anatomy->scatters = tw_group_scatters(group);
    anatomy->reads_output = anatomy->scatters || tw_graph_reads_output(group, group->result);
    anatomy->write_mask = tw_group_write_mask(group);
    anatomy->term_mask = tw_group_term_mask(group);
    anatomy->stage_count = 0;
    bool live[anatomy->root + 1], is_stage[anatomy->root + 1], is_regular[group->node_count];
    memset(live, 0, sizeof live);
    memset(is_stage, 0, sizeof is_stage);
    bool has_rules = tw_indices_mark(group, is_regular);
    tw_graph_mark(group, anatomy->root, live);
    anatomy->lanes = count_lanes(anatomy, live, is_regular);
    find_reused(anatomy, is_stage);
    add_reused(anatomy, is_stage);
    find_turned_reads(anatomy, live);
    if (has_rules)
        pass_over_indices(anatomy, is_stage, is_regular);
    anatomy->leader = find_leader(anatomy);
    if (!tw_target_is_gpu(target) && !anatomy->leader)
        add_panels(anatomy);
    if (tw_target_is_gpu(target) && tw_group_target_axis(group) != TW_NONE)
        add_sources(anatomy);
}

void tw_stage_region(const tw_reused *stage, int64_t *extents)
{
    TW_EACH_AXIS (axis, stage->axes)
        extents[axis] += stage->below[axis] + stage->above[axis];
}
