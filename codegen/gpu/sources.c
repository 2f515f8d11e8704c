/* Finds the two sides of a sum over pairs, and the stages that can share a tile. */
#include "codegen/gpu/sources.h"

#include <assert.h>
#include <string.h>

#include "codegen/graph.h"
#include "codegen/indices.h"
#include "codegen/panels.h"
#include "codegen/sums.h"

enum { MOST_COMPONENTS = 16 };

int tw_group_target_axis(const tw_group *g)
{
    if (g->term == TW_NONE || __builtin_popcountll(g->reduced) != 1 || g->ragged ||
        tw_group_shifts(g) || tw_group_scatters(g))
        return TW_NONE;
    bool live[g->term + 1];
    memset(live, 0, sizeof live);
    tw_graph_mark(g, g->term, live);
    tw_axes sides[2] = {0, 0};
    for (int n = 0; n <= g->term; n++)
        if (live[n] && g->nodes[n].kind == TW_NODE_READ)
            sides[(g->nodes[n].uses & g->reduced) != 0] |= g->nodes[n].uses;
    int longest = TW_NONE;
    TW_EACH_AXIS (axis, sides[1] ? g->parallel & sides[0] & ~sides[1] : 0)
        longest =
            longest == TW_NONE || g->extents[axis] > g->extents[longest] ? (int)axis : longest;
    return longest != TW_NONE &&
                   tw_axes_volume(g->extents, g->parallel & ~TW_AXIS(longest)) <= MOST_COMPONENTS
               ? longest
               : TW_NONE;
}

bool tw_group_has_long_inner_sum(const tw_group *g)
{
    for (int n = 0; !g->ragged && n <= g->term; n++)
        if (g->nodes[n].kind == TW_NODE_REDUCE && (g->nodes[n].uses & g->reduced) &&
            tw_axes_volume(g->extents, g->nodes[n].over) > TW_UNROLLED_TERMS)
            return true;
    return false;
}

/* A product may round as part of a fused multiply-add, and a sign or a type costs nothing. */
static bool stays_in_place(const tw_node *node)
{
    return tw_node_applies(node, TW_OP_MUL) || tw_node_applies(node, TW_OP_NEG) ||
           tw_node_applies(node, TW_OP_CAST) || tw_node_applies(node, TW_OP_CONJ);
}

void tw_sources_find(const tw_group *g, bool *is_source)
{
    bool live[g->term + 1];
    memset(live, 0, sizeof live);
    live[g->term] = true;
    int axis = tw_group_target_axis(g);
    assert(axis != TW_NONE);
    tw_axes targets = TW_AXIS(axis);
    tw_panels_find(g, g->term, is_source);
    for (int n = g->term; n >= 0; n--) {
        const tw_node *node = &g->nodes[n];
        is_source[n] =
            live[n] && (is_source[n] || (node->uses & g->reduced && !(node->uses & targets) &&
                                         !stays_in_place(node)));
        for (int i = 0; live[n] && !is_source[n] && i < 3 && node->args[i] != TW_NONE; i++)
            live[node->args[i]] = true;
    }
}

/* A staged read, with the one axis that its tile has whole, if it has just one. */
typedef struct {
    const tw_access *access;
    tw_axes cut;
    int whole;
} staged_read;

static staged_read describe(const tw_tiling *tiling, int stage)
{
    const tw_group *g = tiling->anatomy->group;
    const tw_reused *reused = &tiling->anatomy->stages[stage];
    tw_axes whole = 0;
    TW_EACH_AXIS (axis, reused->axes & ~g->reduced)
        whole |= tiling->schedule->inner[axis] == g->extents[axis] ? TW_AXIS(axis) : 0;
    if (tiling->schedule->places[stage] == TW_AT_USE || reused->has_halo ||
        g->nodes[reused->node].kind != TW_NODE_READ || __builtin_popcountll(whole) > 1)
        return (staged_read){0};
    return (staged_read){&g->accesses[reused->access], reused->axes & ~whole,
                         whole ? __builtin_ctzll(whole) : TW_NONE};
}

/* Where along the whole axis of `a` the elements of `b` start; negative if `a` lacks some. */
static int64_t find_start(const tw_group *g, staged_read a, staged_read b)
{
    if (!a.access || !b.access || a.whole == TW_NONE || a.cut != b.cut ||
        a.access->buffer != b.access->buffer)
        return -1;
    TW_EACH_AXIS (axis, a.cut)
        if (a.access->strides[axis] != b.access->strides[axis])
            return -1;
    int64_t stride = a.access->strides[a.whole], apart = b.access->offset - a.access->offset;
    if (apart % stride || (b.whole != TW_NONE && b.access->strides[b.whole] != stride))
        return -1;
    int64_t length = b.whole == TW_NONE ? 1 : g->extents[b.whole];
    return apart / stride + length <= g->extents[a.whole] ? apart / stride : -1;
}

/* The first that has them owns its own tile, since whatever had that one's would have them too. */
int tw_stage_find_owner(const tw_tiling *tiling, int stage)
{
    for (int owner = 0; tiling->schedule->rolled && owner < tiling->anatomy->stage_count; owner++)
        if (find_start(tiling->anatomy->group, describe(tiling, owner), describe(tiling, stage)) >=
            0)
            return owner;
    return stage;
}

void tw_stage_view(tw_block_shape *shape, int stage, int owner)
{
    staged_read a = describe(&shape->tiling, owner), b = describe(&shape->tiling, stage);
    tw_shared_tile *tile = &shape->tiles[1 + stage];
    *tile = shape->tiles[1 + owner];
    int64_t stride = tile->strides[a.whole];
    tile->owner = 1 + owner;
    tile->start = stride * find_start(shape->tiling.anatomy->group, a, b);
    tile->strides[a.whole] = 0;
    if (b.whole != TW_NONE)
        tile->strides[b.whole] = stride;
}
