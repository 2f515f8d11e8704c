/* Walks the formulas as lowering does: a node is computed once for each of a thread's points along
 * the lines, and within a box along the axes, that it depends on. */
#include "tuner/gpu/counts.h"

#include <math.h>
#include <string.h>

#include "base/numbers.h"
#include "codegen/components.h"
#include "codegen/gpu/banks.h"
#include "codegen/sums.h"
#include "tuner/gpu/occupancy.h"
#include "tuner/gpu/transactions.h"

enum { FUNCTION_STEPS = 24, ESTIMATE_STEPS = 4 };

typedef struct {
    const tw_block_shape *shape;
    const tw_group *group;
    const tw_gpu *gpu;
    tw_block_counts *counts;
    double moved[2], used[2]; /* bytes, by direction */
    tw_holdings held;
    const tw_patches *patches;
    const tw_neighbour *neighbours; /* by node */
} counting;

static double count_copies(const counting *c, const tw_deal *deal, tw_axes uses)
{
    const tw_group *g = c->group;
    double copies = (double)tw_axes_volume(g->extents, uses & ~(g->parallel | g->reduced));
    for (const tw_line *line = deal->lines; line < deal->lines + TW_LINES; line++) {
        copies *= tw_line_axes(line) & uses ? line->repeats : 1;
        for (int k = 0; k < line->count; k++)
            copies *= uses & TW_AXIS(line->axes[k]) ? line->box[k] : 1;
    }
    return copies;
}

/* A thread's boxes on a line lie at constant distances if a round ends where a row does. */
static int count_residues(const tw_line *line)
{
    int span = line->lanes * line->warps * line->run, period = 1;
    for (int k = 0; k + 1 < line->count && period % span; k++)
        period *= line->boxes[k];
    return (int)tw_min(period / tw_common_divisor(period, span), line->repeats);
}

static double count_addresses(const tw_deal *deal, tw_axes uses)
{
    double addresses = 1;
    for (const tw_line *line = deal->lines; line < deal->lines + TW_LINES; line++)
        addresses *= tw_line_axes(line) & uses ? count_residues(line) : 1;
    return addresses;
}

/* Whether each axis of the line goes on in the tile where the one before it ends. */
static bool runs_straight(const tw_line *line, const tw_shared_tile *tile)
{
    for (int k = 1; k < line->count; k++)
        if (tile->strides[line->axes[k]] * line->box[k] !=
            tile->strides[line->axes[k - 1]] * line->box[k - 1] * line->boxes[k - 1])
            return false;
    return true;
}

/* Along such a line the digits join again, but for a last round that starts over. */
static double count_tile_addresses(const tw_deal *deal, tw_axes uses, const tw_shared_tile *tile)
{
    double addresses = 1;
    for (const tw_line *line = deal->lines; line < deal->lines + TW_LINES; line++)
        if (tw_line_axes(line) & uses)
            addresses *=
                (double)tw_min(count_residues(line), runs_straight(line, tile) ? 2 : INT32_MAX);
    return addresses;
}

/* The storage is padded only once all steps are chosen, which leaves some conflicts. */
static void count_on_chip(counting *c, const tw_deal *deal, const tw_access *a, tw_stretch *s)
{
    static const double turns_each = 1.5;
    tw_axes axes = tw_access_axes(c->group, a);
    double all = count_copies(c, deal, axes) * c->shape->warps;
    int size = tw_types[c->group->buffers[a->buffer].type].size;
    s->instructions += all;
    s->indexing += count_addresses(deal, axes) * c->shape->warps;
    s->turns += all * turns_each * fmax((double)size * TW_WARP / TW_BANK_BYTES, 1);
}

/* Returns the accesses of a thread that go to global memory. */
static double count_global(counting *c, const tw_deal *deal, const tw_access *a, int direction,
                           tw_stretch *s)
{
    if (c->group->buffers[a->buffer].is_on_chip) {
        count_on_chip(c, deal, a, s);
        return 0;
    }
    tw_axes axes = tw_access_axes(c->group, a);
    tw_transaction t = tw_transaction_of(c->shape, deal, a);
    double own = count_copies(c, deal, axes) / t.width, all = own * c->shape->warps;
    s->instructions += all;
    s->indexing += count_addresses(deal, axes) * c->shape->warps;
    s->requests[direction] += all * t.lines;
    s->sectors[direction] += all * t.sectors;
    double idle = tw_tile_count_sectors(c->shape, &(tw_patch){.first = *a}, direction, s);
    double times = s == &c->counts->pass ? c->counts->passes : 1;
    c->moved[direction] += times * all * t.sectors * TW_SECTOR_BYTES;
    c->used[direction] +=
        times * all * (c->counts->has_halos ? t.sectors * TW_SECTOR_BYTES * (1 - idle) : t.bytes);
    return own;
}

/* The share of a read's elements that the read behind it has not loaded for the same thread. */
static double count_new(const tw_deal *deal, tw_axes follows)
{
    double share = 1;
    for (const tw_line *line = deal->lines; line < deal->lines + TW_LINES; line++)
        for (int k = 0; k < line->count; k++)
            if (follows & TW_AXIS(line->axes[k]))
                share /= line->box[k] * (line->lanes * line->warps == 1 ? line->boxes[k] : 1);
    return share;
}

/* The reads of a patch use each other's sectors, so only what the whole block leaves is wasted. A
 * row of them moves in packs, but for ends that are not aligned. */
static void count_patch(counting *c, const tw_deal *deal, int p, const bool *is_read, int root,
                        tw_stretch *s)
{
    const tw_patch *patch = &c->patches->patches[p];
    tw_access aligned = patch->first;
    aligned.offset = 0;
    tw_axes axes = tw_access_axes(c->group, &aligned), row = 0;
    TW_EACH_AXIS (axis, axes)
        row |= aligned.strides[axis] == 1 ? TW_AXIS(axis) : 0;
    tw_transaction t = tw_transaction_of(c->shape, deal, &aligned);
    double copies = count_copies(c, deal, axes), warps = c->shape->warps;
    int size = tw_types[c->group->buffers[aligned.buffer].type].size;
    for (int n = 0; n <= root; n++) {
        const tw_neighbour *read = &c->neighbours[n];
        if (!is_read[n] || read->patch != p)
            continue;
        double elements = copies * count_new(deal, read->follows), own = elements / t.width;
        own +=
            read->offset % t.width && !(read->follows & row) ? elements * count_new(deal, row) : 0;
        s->loads += own;
        s->instructions += own * warps;
        s->requests[TW_LOADS] += own * warps * (t.lines + t.bytes / TW_BANK_BYTES) / 2;
        c->held.shared += elements * size / 4;
        c->held.kept += elements < copies ? elements * size / 4 : 0;
        /* A thread's points also share what they work out of a rule. */
        c->held.kept += copies > 1 && c->group->nodes[n].kind == TW_NODE_GATHER ? 1.5 : 0;
    }
    s->indexing += count_addresses(deal, axes) * warps;
    c->counts->wasted =
        fmax(c->counts->wasted, tw_tile_count_sectors(c->shape, patch, TW_LOADS, s));
}

static void count_shared(counting *c, const tw_shared_tile *tile, bool is_swept, double copies,
                         tw_stretch *s)
{
    int width = is_swept ? tile->swept.width : tile->used.width;
    int conflicts = is_swept ? tile->swept.conflicts : tile->used.conflicts;
    double all = copies / width * c->shape->warps;
    double turns =
        all * fmax((double)(width * tw_types[tile->type].size) * TW_WARP / TW_BANK_BYTES, 1);
    s->instructions += is_swept && tile->is_async ? 0 : all;
    s->turns += turns;
    s->conflicts += turns * fmin(conflicts, TW_WARP);
}

double tw_node_steps(const tw_node *node)
{
    bool is_complex = tw_type_is_complex(node->type);
    if (node->op == TW_OP_CONJ || node->op == TW_OP_NEG || node->op == TW_OP_REAL ||
        node->op == TW_OP_IMAG || node->op == TW_OP_COMPLEX)
        return 0;
    if (node->type == TW_F32 && (node->op == TW_OP_RSQRT || node->op == TW_OP_RCP))
        return ESTIMATE_STEPS;
    if (node->op >= TW_OP_SQRT || node->op == TW_OP_DIV || node->op == TW_OP_POW)
        return FUNCTION_STEPS << is_complex;
    return !is_complex ? 1 : node->op == TW_OP_MUL ? 4 : 2;
}

bool tw_node_is_free(const tw_group *g, int n)
{
    const tw_node *node = &g->nodes[n];
    if (tw_node_applies(node, TW_OP_ADD) || tw_node_applies(node, TW_OP_SUB))
        return tw_node_applies(&g->nodes[node->args[1]], TW_OP_MUL);
    return tw_node_applies(node, TW_OP_IF) &&
           (node->which == TW_COMPONENT || node->which == TW_JOINT);
}

static void count_arithmetic(const counting *c, tw_type type, double steps, tw_stretch *s)
{
    s->instructions += steps * c->shape->warps;
    s->arithmetic += steps * c->shape->threads /
                     (tw_types[type].part == TW_F64 ? c->gpu->f64_rate : c->gpu->f32_rate);
}

static const tw_shared_tile *find_tile(const counting *c, int node)
{
    const tw_anatomy *anatomy = c->shape->tiling.anatomy;
    for (int stage = 0; stage < anatomy->stage_count; stage++)
        if (anatomy->stages[stage].node == node && c->shape->tiles[1 + stage].is_used)
            return &c->shape->tiles[1 + stage];
    return NULL;
}

/* The patch of a read that has neighbours in global memory, or TW_NONE. */
static int find_patch(const counting *c, int n)
{
    int p = c->neighbours[n].patch;
    bool is_alone = p == TW_NONE || c->patches->patches[p].count == 1 ||
                    c->group->buffers[c->patches->patches[p].first.buffer].is_on_chip;
    return is_alone ? TW_NONE : p;
}

/* The arithmetic of a boundary rule mostly folds away, so it is not counted. */
static void count_formula(counting *c, const tw_deal *deal, int root, bool is_staged, tw_stretch *s)
{
    bool live[root + 1], is_read[root + 1], is_used[TW_MAX_PATCHES] = {0};
    memset(live, 0, sizeof live);
    live[root] = true;
    for (int n = root; n >= 0; n--) {
        const tw_node *node = &c->group->nodes[n];
        const tw_shared_tile *tile = live[n] && is_staged ? find_tile(c, n) : NULL;
        double copies = live[n] ? count_copies(c, deal, node->uses | node->over) : 0;
        const tw_access *access = live[n] && !tile ? tw_node_access(c->group, node) : NULL;
        if ((is_read[n] = access && find_patch(c, n) != TW_NONE)) {
            is_used[find_patch(c, n)] = true;
        } else if (tile) {
            count_shared(c, tile, false, copies, s);
            c->held.addresses += count_tile_addresses(deal, node->uses, tile);
        } else if (access) {
            s->loads += count_global(c, deal, access, TW_LOADS, s);
            if (!c->group->buffers[tw_node_buffer(c->group, node)].is_on_chip)
                c->held.loaded += copies * tw_types[node->type].size / 4;
            if (is_staged && c->counts->passes > 1)
                c->counts->direct_addresses += count_addresses(deal, node->uses);
        } else if (live[n] && (node->kind == TW_NODE_GATHER || node->kind == TW_NODE_SCATTER)) {
            count_arithmetic(c, TW_F32, copies * TW_WARP / 4, s);
            c->held.loaded += copies * (2 + tw_types[node->type].size / 4.0);
        } else if (live[n] && (node->kind == TW_NODE_APPLY || node->kind == TW_NODE_REDUCE)) {
            count_arithmetic(c, node->type,
                             c->counts->has_halos && tw_node_is_free(c->group, n)
                                 ? 0
                                 : copies * tw_node_steps(node),
                             s);
        }
        for (int i = 0; live[n] && !tile && !access && i < 3 && node->args[i] != TW_NONE; i++)
            live[node->args[i]] = true;
    }
    for (int p = 0; p < c->patches->count; p++)
        if (is_used[p])
            count_patch(c, deal, p, is_read, root, s);
}

static void count_stages(counting *c, tw_stretch *s)
{
    const tw_anatomy *anatomy = c->shape->tiling.anatomy;
    c->counts->is_async = true;
    for (int stage = 0; stage < anatomy->stage_count; stage++) {
        const tw_shared_tile *tile = &c->shape->tiles[1 + stage];
        if (!tile->is_used || tile->owner)
            continue;
        if (tile->is_async)
            count_global(c, &tile->sweep, &c->group->accesses[tile->access], TW_LOADS, s);
        else
            count_formula(c, &tile->sweep, anatomy->stages[stage].node, false, s);
        count_shared(c, tile, true, (double)tw_deal_points(&tile->sweep), s);
        c->held.addresses += 3 * count_addresses(&tile->sweep, anatomy->stages[stage].axes);
        c->counts->depth = tile->copies;
        c->counts->is_async &= tile->is_async;
    }
}

static void count_terms(counting *c, tw_stretch *s)
{
    const tw_block_shape *shape = c->shape;
    const tw_node *term = &c->group->nodes[c->group->term];
    double steps =
        (double)tw_deal_points(&shape->totals) * tw_line_points(&shape->terms.lines[TW_SUM_LINE]);
    if (!c->counts->mma) {
        count_formula(c, &shape->terms, c->group->term, true, s);
        if (term->kind != TW_NODE_APPLY || term->op != TW_OP_MUL) /* or else it is fused */
            count_arithmetic(c, term->type, steps * tw_type_parts(term->type), s);
        return;
    }
    steps *= 4 * (tw_type_is_complex(term->type) ? 4 : 1);
    s->products = steps * shape->threads / c->gpu->mma_rate;
    s->instructions += steps * shape->warps / (4 * c->counts->mma);
    for (int line = TW_COLUMN_LINE; line <= TW_ROW_LINE; line++)
        count_formula(c, &shape->terms, shape->factors[line], true, s);
}

static void count_write_back(counting *c, tw_stretch *s)
{
    const tw_block_shape *shape = c->shape;
    const tw_shared_tile *buffer = &shape->tiles[0];
    const tw_deal *deal = buffer->is_used ? &buffer->sweep : &shape->totals;
    double points = (double)tw_deal_points(&shape->totals);
    double exchanges =
        points * log2(shape->exchanged) * tw_types[c->group->buffers[0].type].size / 4;
    s->turns += exchanges * shape->warps;
    s->instructions += 2 * exchanges * shape->warps;
    if (buffer->is_used) {
        count_shared(c, buffer, false, points, s);
        count_shared(c, buffer, true, (double)tw_deal_points(deal) * shape->parts, s);
    }
    if (!shape->tiling.has_partials)
        count_formula(c, deal, c->group->result, c->group->term == TW_NONE, s);
    count_global(c, deal, c->group->accesses, TW_STORES, s);
}

void tw_block_count(const tw_block_shape *shape, tw_block_counts *counts)
{
    const tw_tiling *tiling = &shape->tiling;
    const tw_group *g = tiling->anatomy->group;
    const tw_schedule *s = tiling->schedule;
    *counts = (tw_block_counts){.passes = (double)shape->passes,
                                .blocks = s->split,
                                .launched = (double)tiling->tasks,
                                .warps = shape->warps,
                                .is_buffered = shape->tiles[0].is_used,
                                .streams = s->store == TW_STORE_STREAM,
                                .prefetches = s->prefetch,
                                .mma = s->mma,
                                .partial_bytes = (double)tw_tiling_shared_bytes(tiling)};
    TW_EACH_AXIS (axis, g->parallel)
        counts->blocks *= (double)tw_divide_up(g->extents[axis], s->inner[axis]);
    tw_patches patches;
    tw_neighbour neighbours[g->result + 1];
    tw_patches_find(g, &patches, neighbours);
    counting c = {shape,
                  g,
                  &tiling->anatomy->target->gpu,
                  counts,
                  .patches = &patches,
                  .neighbours = neighbours};
    for (int n = 0; n <= g->result; n++)
        counts->has_halos |= neighbours[n].follows != 0;
    counts->has_halos |= tw_group_components(g) != 0;
    count_stages(&c, &counts->pass);
    if (g->term != TW_NONE)
        count_terms(&c, &counts->pass);
    c.held.loaded_in_pass = c.held.loaded;
    c.held.loaded = 0;
    count_write_back(&c, &counts->end);
    for (int direction = TW_LOADS; direction <= TW_STORES; direction++)
        if (c.moved[direction] > 0)
            counts->wasted = fmax(counts->wasted, 1 - c.used[direction] / c.moved[direction]);
    counts->wasted = counts->has_halos ? tw_halo_waste(counts->wasted) : counts->wasted;
    double trips = s->rolled ? shape->terms.lines[TW_SUM_LINE].repeats : 1;
    counts->statements =
        (counts->pass.instructions / trips + counts->end.instructions) / shape->warps;
    tw_block_count_occupancy(shape, &c.held, counts);
    tw_block_count_flows(shape, &patches, counts);
}
