/* Sectors and lines are counted on a few sample warps, and device memory from the tiles of the
 * blocks that run together. */
#include "tuner/gpu/transactions.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "codegen/components.h"

enum { SAMPLES = 4, LINE_BYTES = 128 };

static int element_bytes(const tw_group *g, const tw_access *access)
{
    return tw_types[g->buffers[access->buffer].type].size;
}

static int find_width(const tw_block_shape *shape, const tw_deal *deal, const tw_access *access)
{
    const tw_group *g = shape->tiling.anatomy->group;
    TW_EACH_AXIS (axis, shape->is_narrow ? 0 : g->parallel | g->reduced)
        if (access->strides[axis] == 1)
            return tw_deal_neighbours(
                deal, (int)axis,
                tw_access_pack(g, access, (int)axis, shape->tiling.schedule->inner[axis]));
    return 1;
}

/* The offsets of a warp's lanes from `start`, in rising order. Returns how many there are. */
static int list_offsets(const tw_deal *deal, const int64_t *strides, int sample, int64_t start,
                        int64_t *offsets)
{
    int count = 1;
    offsets[0] = start;
    for (const tw_line *line = deal->lines; line < deal->lines + TW_LINES; line++) {
        bool moves = false;
        for (int k = 0; k < line->count; k++)
            moves |= strides[line->axes[k]] != 0;
        if (!moves)
            continue;
        int span = line->lanes * line->run,
            first = sample % (int)tw_divide_up(line->volume, span) * span;
        int lanes = (int)tw_min(tw_min(line->lanes, TW_WARP / count),
                                tw_divide_up(line->volume - first, line->run));
        /* Along the first axis the lanes are evenly spaced, which saves most divisions. */
        int64_t offset = 0, own[TW_WARP] = {0},
                step = strides[line->axes[0]] * line->box[0] * line->run;
        for (int lane = 0, left = 0; lane < lanes; lane++, left -= line->run) {
            int number = first + lane * line->run;
            offset = left > 0 ? offset + step : tw_line_offset(line, number, strides);
            left = left > 0 ? left : line->boxes[0] - number % line->boxes[0];
            own[lane] = offset;
        }
        for (int lane = lanes - 1; lane >= 0; lane--)
            for (int i = 0; i < count; i++)
                offsets[lane * count + i] = offsets[i] + own[lane];
        count *= lanes;
    }
    for (int i = 1; i < count; i++) {
        int64_t offset = offsets[i];
        int at = i;
        for (; at > 0 && offsets[at - 1] > offset; at--)
            offsets[at] = offsets[at - 1];
        offsets[at] = offset;
    }
    return count;
}

tw_transaction tw_transaction_of(const tw_block_shape *shape, const tw_deal *deal,
                                 const tw_access *a)
{
    const tw_group *g = shape->tiling.anatomy->group;
    const int64_t *tile = shape->tiling.schedule->inner;
    tw_transaction t = {.width = find_width(shape, deal, a)};
    int size = element_bytes(g, a);
    int elements = 0, sectors = 0, lines = 0;
    for (int sample = 0; sample < SAMPLES; sample++) {
        int64_t start = a->offset, offsets[TW_WARP] = {0};
        TW_EACH_AXIS (axis, g->parallel | g->reduced)
            start += a->strides[axis] * tw_min(sample * tile[axis], g->extents[axis] - tile[axis]);
        int count = list_offsets(deal, a->strides, sample, start, offsets);
        uint64_t before = ~(uint64_t)(offsets[0] * size);
        for (int i = 0; i < count; i++) {
            uint64_t at = (uint64_t)(offsets[i] * size);
            elements += at != before;
            sectors += (at ^ before) >= TW_SECTOR_BYTES;
            lines += (at ^ before) >= LINE_BYTES;
            before = at;
        }
    }
    t.bytes = (double)(elements * t.width * size) / SAMPLES;
    t.sectors = (double)sectors / SAMPLES;
    t.lines = (double)lines / SAMPLES;
    return t;
}

/* Of a box of `extents` that moves on by `tile`, where `record` elements at each point are read.
 * Returns the bytes that it needs. */
static double count_box(const tw_group *g, const tw_access *a, int64_t record, const int64_t *tile,
                        const int64_t *extents, double *sectors, double *lines)
{
    int64_t size = element_bytes(g, a), bits = a->offset;
    tw_axes axes = tw_access_axes(g, a);
    tw_runs runs = tw_runs_of_box(a->strides, extents, axes, TW_SECTOR_BYTES / size + record - 2);
    runs.length += record - 1;
    TW_EACH_AXIS (axis, axes)
        if (!(runs.along & TW_AXIS(axis)) || tile[axis] < g->extents[axis])
            bits |= a->strides[axis] * (runs.along & TW_AXIS(axis) ? tile[axis] : 1);
    bits = bits * size | LINE_BYTES;
    int64_t alignment = bits & -bits,
            bytes = tw_round_up(runs.length * size, tw_min(alignment, TW_SECTOR_BYTES));
    *sectors = (double)runs.rows * (double)(bytes + tw_max(TW_SECTOR_BYTES - alignment, 0)) /
               TW_SECTOR_BYTES;
    *lines = (double)runs.rows * (double)(tw_round_up(bytes, alignment) + LINE_BYTES - alignment) /
             LINE_BYTES;
    return (double)(runs.rows * runs.length * size);
}

/* The components of a site, if they lie side by side and a patch reads most of them; otherwise 1.
 */
static int64_t find_record(const tw_group *g, const tw_patch *patch)
{
    int64_t least = INT64_MAX;
    TW_EACH_AXIS (axis, tw_access_axes(g, &patch->first))
        least = tw_min(least, llabs(patch->first.strides[axis]));
    return tw_group_components(g) && least <= patch->count ? least : 1;
}

double tw_tile_count_sectors(const tw_block_shape *shape, const tw_patch *patch, int direction,
                             tw_stretch *stretch)
{
    const tw_group *g = shape->tiling.anatomy->group;
    const int64_t *tile = shape->tiling.schedule->inner;
    int64_t extents[TW_MAX_AXES];
    tw_access corner = patch->first;
    double arms = 1, box = 1, sectors, lines;
    for (int axis = 0; axis < g->axis_count; axis++) {
        int halo = tw_patch_halo(patch, axis);
        extents[axis] = tile[axis] + halo;
        corner.offset -= patch->below[axis] * corner.strides[axis];
        arms += halo / (double)tile[axis];
        box *= 1 + halo / (double)tile[axis];
    }
    double needed = count_box(g, &corner, find_record(g, patch), tile, extents, &sectors, &lines);
    double share = patch->has_corners ? 1 : arms / box;
    stretch->block_sectors[direction] += share * sectors;
    stretch->block_lines[direction] += share * lines;
    return 1 - needed / (sectors * TW_SECTOR_BYTES);
}

/* The extents that `blocks` consecutive blocks cover. */
static void find_wave(const tw_block_shape *shape, int64_t blocks, int64_t *extents)
{
    const tw_group *g = shape->tiling.anatomy->group;
    const tw_schedule *s = shape->tiling.schedule;
    int order[TW_MAX_AXES], count = tw_tiling_order(&shape->tiling, g->parallel, order);
    memcpy(extents, s->inner, sizeof *extents * (size_t)g->axis_count);
    double left = (double)blocks;
    for (int level = 0; level < 2; level++) {
        for (int k = count - 1; k >= 0 && left > 1; k--) {
            int64_t whole = level ? g->extents[order[k]] : s->outer[order[k]];
            double tiles = fmin(left, (double)tw_divide_up(whole, extents[order[k]]));
            extents[order[k]] = tw_min((int64_t)(tiles * (double)extents[order[k]]), whole);
            left /= tiles;
        }
    }
    if (tw_tiling_order(&shape->tiling, g->reduced, order)) { /* the next passes come soon enough */
        int fastest = order[__builtin_popcountll(g->reduced) - 1];
        extents[fastest] = tw_min(4 * extents[fastest], g->extents[fastest]);
    }
}

/* A halo comes from device memory again if too much has passed through the second cache since the
 * tile beside it ran. Returns what that adds, as a share of the patch. */
static double count_lost_halos(const tw_block_shape *shape, const tw_patch *patch,
                               double tile_bytes)
{
    const tw_group *g = shape->tiling.anatomy->group;
    const tw_schedule *s = shape->tiling.schedule;
    int order[TW_MAX_AXES], count = tw_tiling_order(&shape->tiling, g->parallel, order);
    double lost = 0, between = tile_bytes;
    for (int level = 0; level < 2; level++) {
        for (int k = count - 1; k >= 0; k--) {
            int axis = order[k];
            int64_t whole = level ? g->extents[axis] : s->outer[axis];
            double tiles = (double)tw_divide_up(whole, level ? s->outer[axis] : s->inner[axis]);
            double full = 4 * between / (double)shape->tiling.anatomy->target->gpu.cache_bytes;
            lost += fmin(full * full, 1) * tw_patch_halo(patch, axis) * (tiles - 1) / (double)whole;
            between *= tiles;
        }
    }
    return lost;
}

static void add_flow(const tw_block_shape *shape, const int64_t *wave, const tw_access *access,
                     tw_flow *flow)
{
    const tw_group *g = shape->tiling.anatomy->group;
    const int64_t *strides = access->strides;
    tw_axes axes = tw_access_axes(g, access);
    double size = element_bytes(g, access), elements = (double)tw_axes_volume(g->extents, axes),
           times = 1;
    bool stays = 4 * elements * size < (double)shape->tiling.anatomy->target->gpu.cache_bytes;
    TW_EACH_AXIS (axis, stays ? 0 : g->parallel & ~axes)
        times *= (double)g->extents[axis] / (double)wave[axis];
    flow->bytes += elements * size;
    flow->repeated_bytes += elements * size * (times - 1);
    elements *= stays ? 0 : times;
    flow->block_runs +=
        elements / (double)tw_runs_of_box(strides, shape->tiling.schedule->inner, axes, 0).length;
    flow->wave_runs += elements / (double)tw_runs_of_box(strides, wave, axes, 0).length;
}

void tw_block_count_flows(const tw_block_shape *shape, const tw_patches *reads,
                          tw_block_counts *counts)
{
    const tw_anatomy *anatomy = shape->tiling.anatomy;
    const tw_group *g = anatomy->group;
    int64_t wave[TW_MAX_AXES];
    find_wave(shape, (int64_t)counts->resident * anatomy->target->gpu.multiprocessors, wave);
    add_flow(shape, wave, g->accesses, &counts->flows[TW_STORES]);
    tw_flow *flow = &counts->flows[TW_LOADS];
    if (anatomy->scatters)
        add_flow(shape, wave, g->accesses, flow);
    double tile_bytes = (double)tw_axes_volume(shape->tiling.schedule->inner, g->parallel) *
                        element_bytes(g, g->accesses) * (1 + reads->count);
    for (const tw_patch *patch = reads->patches; patch < reads->patches + reads->count; patch++) {
        double before = flow->bytes;
        add_flow(shape, wave, &patch->first, flow);
        if (patch->count > 1)
            flow->repeated_bytes +=
                (flow->bytes - before) * count_lost_halos(shape, patch, tile_bytes);
    }
}
