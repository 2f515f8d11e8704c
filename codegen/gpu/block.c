/* Deals a block's tile, and lists what it keeps in shared memory. */
#include "codegen/gpu/block.h"

#include <assert.h>
#include <stdlib.h>

#include "base/numbers.h"
#include "codegen/gpu/banks.h"
#include "codegen/gpu/sources.h"
#include "codegen/graph.h"
#include "codegen/sums.h"

enum { LONGEST_DOUBLE_CHAIN = 1 << 16, BUSY_THREADS = 1 << 16, PLAIN_WARPS = 4, PLAIN_TERMS = 8 };

/* The `a & b` of a term popcount(a & b) whose totals fit 32 bits, or NULL. */
static const tw_node *find_common_bits(const tw_group *g, const tw_node *term)
{
    if (!tw_node_applies(term, TW_OP_POPCOUNT) || term->type != TW_I64 ||
        tw_axes_volume(g->extents, g->reduced) > INT32_MAX / 64)
        return NULL;
    const tw_node *both = &g->nodes[term->args[0]];
    while (both->kind == TW_NODE_STAGE && tw_shift_is_zero(&g->shifts[both->which]))
        both = &g->nodes[both->args[0]];
    return tw_node_applies(both, TW_OP_BIT_AND) && tw_types[both->type].size == 8 ? both : NULL;
}

const tw_node *tw_anatomy_product(const tw_anatomy *anatomy)
{
    const tw_group *g = anatomy->group;
    const tw_node *term = &g->nodes[anatomy->root];
    if (g->term == TW_NONE || g->reducer != TW_OP_ADD)
        return NULL;
    if (tw_node_applies(term, TW_OP_MUL) && tw_types[term->type].part == TW_F64)
        return term;
    return anatomy->target->gpu.primitives & TW_HAS_MMA_BITS ? find_common_bits(g, term) : NULL;
}

int tw_access_pack(const tw_group *g, const tw_access *a, int axis, int64_t length)
{
    int64_t bits = TW_WIDEST_ACCESS / tw_types[g->buffers[a->buffer].type].size;
    bits |= a->strides[axis] == 1 ? a->offset | length | g->extents[axis] : 1;
    for (int other = 0; other < g->axis_count; other++)
        bits |= other == axis ? 0 : a->strides[other];
    return (int)(bits & -bits);
}

static void add_axis(const tw_tiling *tiling, int axis, tw_deal *deal)
{
    const tw_schedule *s = tiling->schedule;
    bool is_summed = tiling->anatomy->group->reduced & TW_AXIS(axis);
    tw_line_add(&deal->lines[is_summed ? TW_SUM_LINE : s->lines[axis]], axis, s->inner[axis],
                s->box[axis]);
}

/* The least number of repeats, from the line's own, that gives a multiple of `points` points. */
static void round_points(tw_line *line, int points)
{
    line->repeats =
        (int)tw_round_up(line->repeats, points / tw_common_divisor(points, line->box_points));
}

/* As tw_mma has it: a lane's factors are for row or column lane / 4 and term lane % 4, and its
 * totals for that row and two neighbouring columns. Two points of a row line make one product. */
static void deal_products(tw_block_shape *shape)
{
    const tw_group *g = shape->tiling.anatomy->group;
    tw_line *lines = shape->terms.lines;
    lines[TW_SUM_LINE].lanes = 4;
    lines[TW_COLUMN_LINE].lanes = lines[TW_ROW_LINE].lanes = 8;
    tw_deal_finish(&shape->terms);
    lines[TW_ROW_LINE].lane_step = 4;
    round_points(&lines[TW_ROW_LINE], 2);
    round_points(&lines[TW_SUM_LINE], shape->tiling.schedule->mma / 4);
    shape->totals = shape->terms;
    tw_line *columns = &shape->totals.lines[TW_COLUMN_LINE];
    columns->lanes = 4;
    columns->lane_step = 1;
    columns->run = 2;
    columns->repeats *= 2;
    shape->totals.lines[TW_SUM_LINE].lanes = 1;

    const tw_node *product = tw_anatomy_product(shape->tiling.anatomy);
    assert(product);
    const int *args = product->args;
    bool is_swapped = (g->nodes[args[0]].uses & tw_line_axes(&lines[TW_ROW_LINE])) ||
                      (g->nodes[args[1]].uses & tw_line_axes(columns));
    shape->factors[TW_COLUMN_LINE] = args[is_swapped];
    shape->factors[TW_ROW_LINE] = args[!is_swapped];
}

static int64_t find_chain(const tw_block_shape *shape)
{
    const tw_group *g = shape->tiling.anatomy->group;
    if (g->term == TW_NONE || !tw_reducer_adds(g->reducer) ||
        tw_type_is_integer(g->nodes[g->term].type))
        return 0;
    bool is_single = tw_types[g->nodes[g->term].type].part == TW_F32;
    int terms =
        tw_line_points(&shape->terms.lines[TW_SUM_LINE]) * (shape->tiling.schedule->mma ? 4 : 1);
    int64_t chain = tw_max((is_single ? TW_LONGEST_CHAIN : LONGEST_DOUBLE_CHAIN) / terms, 1);
    return chain < shape->passes ? chain : 0;
}

bool tw_schedule_can_roll(const tw_group *g, const tw_schedule *s)
{
    int dealt = 0;
    TW_EACH_AXIS (axis, g->reduced)
        dealt += s->inner[axis] > 1;
    int64_t boxes = tw_axes_volume(s->inner, g->reduced) / tw_axes_volume(s->box, g->reduced);
    return dealt == 1 && !s->mma && boxes % (s->spread[TW_SUM_LINE] * s->warps[TW_SUM_LINE]) == 0;
}

void tw_block_deal(const tw_tiling *tiling, tw_block_shape *shape)
{
    const tw_group *g = tiling->anatomy->group;
    const tw_schedule *s = tiling->schedule;
    int primitives = tiling->anatomy->target->gpu.primitives;
    shape->tiling = *tiling;
    shape->is_narrow = s->narrow || !(primitives & TW_HAS_PACKS);
    tw_deal_start(&shape->terms);
    tw_axes left = g->parallel | g->reduced;
    for (int k = 0; k < s->lane_count; k++) {
        add_axis(tiling, s->lanes[k], &shape->terms);
        left &= ~TW_AXIS(s->lanes[k]);
    }
    for (int axis = g->axis_count - 1; axis >= 0; axis--)
        if (left & TW_AXIS(axis))
            add_axis(tiling, axis, &shape->terms);
    shape->warps = 1;
    for (int l = 0; l < TW_LINES; l++) {
        shape->terms.lines[l].lanes = s->spread[l];
        shape->terms.lines[l].warps = s->warps[l];
        shape->warps *= s->warps[l];
    }
    shape->threads = shape->warps * TW_WARP;
    tw_deal_finish(&shape->terms);
    shape->totals = shape->terms;
    if (s->mma)
        deal_products(shape);
    const tw_line *sum = &shape->totals.lines[TW_SUM_LINE];
    shape->exchanged = primitives & TW_HAS_EXCHANGE ? sum->lanes : 1;
    shape->parts = sum->lanes * sum->warps / shape->exchanged;
    shape->passes = tw_divide_up(tiling->passes, s->split);
    shape->chain = find_chain(shape);
}

/* The run that is contiguous in memory comes first. Then come the axes of its kind, summed or not,
 * which makes the tile a matrix; then the others. */
static void order_axes(const tw_group *g, tw_axes axes, tw_shared_tile *tile)
{
    const int64_t *strides = g->accesses[tile->access].strides;
    int64_t keys[TW_MAX_AXES], run = 1;
    TW_EACH_AXIS (axis, axes) {
        keys[axis] = strides[axis] ? strides[axis] : INT64_MAX;
        axes &= tile->extents[axis] > 1 ? ~(tw_axes)0 : ~TW_AXIS(axis);
    }
    int sorted[TW_MAX_AXES], count = tw_axes_by_stride(keys, axes, sorted), k = 0;
    for (; k < count && (k == 0 || llabs(strides[sorted[k]]) == run); k++) {
        tile->axes[k] = sorted[k];
        run = llabs(strides[sorted[k]]) * tile->extents[sorted[k]];
    }
    tile->count = k;
    tw_axes kind = count && (g->reduced & TW_AXIS(sorted[0])) ? g->reduced : g->parallel;
    for (int round = 0; round < 2; round++, kind = ~kind)
        for (int i = k; i < count; i++)
            if (kind & TW_AXIS(sorted[i]))
                tile->axes[tile->count++] = sorted[i];
}

static void make_tile(tw_block_shape *shape, int which, tw_axes axes, const tw_deal *user)
{
    const tw_schedule *s = shape->tiling.schedule;
    tw_shared_tile *tile = &shape->tiles[which];
    tile->owner = 0;
    tile->start = 0;
    order_axes(shape->tiling.anatomy->group, axes, tile);
    int64_t length = tile->count ? tile->extents[tile->axes[0]] : 1;
    tw_deal_sweep(tile->axes, tile->count, tile->extents,
                  (int)tw_common_divisor(s->packs[which], length), s->rows[which], shape->warps,
                  &tile->sweep);
    tw_banks_arrange(tile, user, s->pad);
}

static size_t tile_bytes(const tw_shared_tile *tile)
{
    return (size_t)tile->size * (size_t)tile->copies * (size_t)tw_types[tile->type].size;
}

static void share_stage(tw_block_shape *shape, int which)
{
    const tw_anatomy *anatomy = shape->tiling.anatomy;
    const tw_reused *stage = &anatomy->stages[which];
    const tw_node *node = &anatomy->group->nodes[stage->node];
    tw_shared_tile *tile = &shape->tiles[1 + which];
    tile->type = node->type;
    tile->access = stage->access;
    tile->copies = (int)tw_min(shape->tiling.schedule->stages, shape->passes);
    tile->is_async = node->kind == TW_NODE_READ && tw_types[node->type].size >= 4 &&
                     (anatomy->target->gpu.primitives & TW_HAS_COPY);
    tw_tiling_region(&shape->tiling, which, tile->extents);
    make_tile(shape, 1 + which, stage->axes, &shape->terms);
    tile->offset = shape->shared_bytes;
    shape->shared_bytes += tile_bytes(tile);
}

/* The output's tile is needed only after the last pass, so it lies over the others. */
static void share_output(tw_block_shape *shape)
{
    const tw_group *g = shape->tiling.anatomy->group;
    tw_shared_tile *tile = &shape->tiles[0];
    tile->type = shape->tiling.partial_type;
    tile->access = 0;
    tile->copies = shape->parts;
    tile->is_async = false;
    tile->offset = 0;
    TW_EACH_AXIS (axis, g->parallel)
        tile->extents[axis] = shape->tiling.schedule->inner[axis];
    make_tile(shape, 0, g->parallel, &shape->totals);
    shape->shared_bytes = (size_t)tw_max((int64_t)shape->shared_bytes, (int64_t)tile_bytes(tile));
}

void tw_block_share(tw_block_shape *shape)
{
    const tw_schedule *s = shape->tiling.schedule;
    shape->shared_bytes = 0;
    for (int stage = 0; stage < TW_MAX_REUSED; stage++) {
        shape->tiles[1 + stage].is_used = s->places[stage] != TW_AT_USE;
        if (shape->tiles[1 + stage].is_used && tw_stage_find_owner(&shape->tiling, stage) == stage)
            share_stage(shape, stage);
    }
    for (int stage = 0; s->rolled && stage < shape->tiling.anatomy->stage_count; stage++) {
        int owner = tw_stage_find_owner(&shape->tiling, stage);
        if (owner != stage)
            tw_stage_view(shape, stage, owner);
    }
    shape->tiles[0].is_used = s->store == TW_STORE_BUFFERED || shape->parts > 1;
    if (shape->tiles[0].is_used)
        share_output(shape);
}

void tw_block_make(const tw_tiling *tiling, tw_block_shape *shape)
{
    tw_block_deal(tiling, shape);
    tw_block_share(shape);
}

/* Tiles the last of `axes` first, up to `room` points. */
static void fill_tile(const tw_group *g, tw_axes axes, int64_t room, tw_schedule *s)
{
    for (int axis = g->axis_count - 1, dealt = 0; axis >= 0; axis--) {
        if (!(axes & TW_AXIS(axis)))
            continue;
        s->inner[axis] = dealt++ < TW_MAX_DEALT / 2 ? tw_min(g->extents[axis], room) : 1;
        room /= s->inner[axis];
    }
}

tw_schedule tw_block_plain_schedule(const tw_anatomy *anatomy)
{
    const tw_group *g = anatomy->group;
    tw_schedule s = tw_schedule_default(g);
    int64_t outputs = tw_axes_volume(g->extents, g->parallel);
    int64_t terms = tw_axes_volume(g->extents, g->reduced);
    int *sharing = &s.spread[TW_SUM_LINE];
    while (*sharing < TW_WARP && 2 * *sharing < terms && outputs < BUSY_THREADS / *sharing)
        *sharing *= 2;
    s.spread[0] = TW_WARP / *sharing;
    s.warps[0] = (int)tw_min(PLAIN_WARPS, tw_divide_up(outputs, s.spread[0]));
    fill_tile(g, g->parallel, s.spread[0] * s.warps[0], &s);
    fill_tile(g, g->reduced, *sharing * tw_max(PLAIN_TERMS / (1 + g->node_count / 32), 1), &s);
    return s;
}
