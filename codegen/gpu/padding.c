/* A gap may follow any period that no axis of any access runs across. Gaps are changed one or two
 * at a time, for as long as a few sample warps of each step then take fewer turns of the banks. */
#include "codegen/gpu/padding.h"

#include <string.h>

#include "base/numbers.h"
#include "codegen/gpu/banks.h"
#include "codegen/graph.h"

enum { SLACK = 8 /* gaps take at most this part */, SAMPLES = 2, BANK_BYTES = 4, ROUNDS = 3 };

/* One access of one step. */
typedef struct {
    const tw_group *group;
    const tw_access *access;
    const tw_deal *deal;
    int64_t size;  /* of an element */
    double weight; /* elements that a thread takes in all */
} use;

typedef struct {
    int count;
    use *uses;
    int64_t bytes, unit; /* of the storage, and of its largest elements */
    bool is_fixed;       /* something finds its elements in a way that gaps would upset */
} storage_uses;

size_t tw_padding_room(size_t bytes)
{
    return (size_t)tw_round_up((int64_t)(bytes + bytes / SLACK), TW_BANK_BYTES);
}

static int64_t pad(const tw_padding *padding, int64_t bytes)
{
    int64_t padded = bytes;
    for (int k = 0; k < padding->count; k++)
        padded += bytes / padding->periods[k] * padding->gaps[k];
    return padded;
}

static void pad_access(const tw_padding *padding, const tw_group *g, int64_t size,
                       tw_access *access)
{
    access->offset = pad(padding, access->offset * size) / size;
    for (int axis = 0; axis < g->axis_count; axis++)
        access->strides[axis] = pad(padding, access->strides[axis] * size) / size;
}

const tw_group *tw_paddings_apply(tw_arena *arena, const tw_padding *paddings, const tw_step *step)
{
    tw_group *g = tw_arena_copy(arena, &step->group, 1, sizeof *g);
    g->accesses = tw_arena_copy(arena, g->accesses, (size_t)g->access_count, sizeof *g->accesses);
    for (tw_access *a = g->accesses; a < g->accesses + g->access_count; a++)
        pad_access(&paddings[step->storages[a->buffer]], g,
                   tw_types[g->buffers[a->buffer].type].size, a);
    return g;
}

static void add_uses(tw_arena *arena, const tw_step *step, const tw_block_shape *shape,
                     storage_uses *storages)
{
    const tw_group *g = &step->group;
    bool *in_term = TW_NEW(arena, bool, g->node_count);
    bool *is_term = TW_NEW(arena, bool, g->access_count);
    tw_graph_mark(g, g->term, in_term);
    bool strays = g->ragged; /* past the extents */
    for (int n = 0; n < g->node_count; n++) {
        strays |=
            g->nodes[n].kind == TW_NODE_STAGE && !tw_shift_is_zero(&g->shifts[g->nodes[n].which]);
        if (g->nodes[n].kind == TW_NODE_GATHER)
            storages[step->storages[g->nodes[n].which]].is_fixed = true;
        if (g->nodes[n].kind == TW_NODE_READ)
            is_term[g->nodes[n].which] = in_term[n];
    }
    for (int m = 0; m < step->move_count; m++)
        storages[step->storages[step->moves[m].buffer]].is_fixed = true;
    for (int a = 0; a < g->access_count; a++) {
        const tw_access *access = &g->accesses[a];
        storage_uses *own = &storages[step->storages[access->buffer]];
        const tw_deal *writer = shape->tiles[0].is_used ? &shape->tiles[0].sweep : &shape->totals;
        use u = {g, access, is_term[a] ? &shape->terms : writer,
                 tw_types[g->buffers[access->buffer].type].size, (double)shape->tiling.tasks};
        u.weight *=
            is_term[a] ? (double)shape->passes : 1 + (!a && shape->tiling.anatomy->reads_output);
        for (const tw_line *line = u.deal->lines; line < u.deal->lines + TW_LINES; line++)
            u.weight *= tw_line_axes(line) & tw_access_axes(g, access) ? tw_line_points(line) : 1;
        own->is_fixed |= !g->buffers[access->buffer].is_on_chip || strays;
        own->unit = tw_max(own->unit, tw_max(u.size, BANK_BYTES));
        TW_PUSH(arena, own->uses, own->count, u);
    }
}

/* Whether the parts of an offset below `period` never add up to it, so that each pads alone. */
static bool keeps_within(const use *u, int64_t period)
{
    int64_t reach = u->access->offset * u->size % period;
    for (int axis = 0; axis < u->group->axis_count; axis++) {
        if (u->access->strides[axis] < 0)
            return false;
        reach += u->access->strides[axis] * u->size % period * (u->group->extents[axis] - 1);
    }
    return u->access->offset >= 0 && reach < period;
}

static void offer_period(const storage_uses *own, int64_t period, tw_padding *padding)
{
    bool is_usable =
        padding->count < TW_MAX_PADS && period >= SLACK * own->unit && period % own->unit == 0;
    for (int k = 0; is_usable && k < padding->count; k++)
        is_usable = padding->periods[k] != period;
    for (int n = 0; is_usable && n < own->count; n++)
        is_usable = keeps_within(&own->uses[n], period);
    if (is_usable)
        padding->periods[padding->count++] = period;
}

/* How many elements the widest access of a thread takes. */
static int find_width(const use *u, const tw_access *padded)
{
    int64_t bits = TW_WIDEST_ACCESS / u->size | padded->offset;
    int along = TW_NONE;
    for (int axis = 0; axis < u->group->axis_count; axis++) {
        along = padded->strides[axis] == 1 ? axis : along;
        bits |= padded->strides[axis] == 1 ? 0 : padded->strides[axis];
    }
    return along == TW_NONE ? 1 : tw_deal_neighbours(u->deal, along, (int)(bits & -bits));
}

/* The turns that the first lanes of a warp, as many as could share one, take over an access. */
static int count_turns(const use *u, const tw_access *padded, int64_t bytes, int sample)
{
    int64_t seen[TW_WARP];
    int turns = 0, banks = (int)(TW_BANK_BYTES / bytes), hits[TW_WARP] = {0};
    for (int lane = 0; lane < banks; lane++) {
        int64_t offset = 0;
        for (const tw_line *line = u->deal->lines; line < u->deal->lines + TW_LINES; line++) {
            int place = lane / line->lane_step % line->lanes + sample * line->lanes;
            offset += tw_line_offset(line, place * line->run % line->volume, padded->strides);
        }
        seen[lane] = offset * u->size / bytes;
        bool is_new = true;
        for (int other = 0; other < lane; other++)
            is_new &= seen[other] != seen[lane];
        turns = (int)tw_max(turns, hits[seen[lane] % banks] += is_new);
    }
    return turns;
}

static double weigh(const storage_uses *own, const tw_padding *padding)
{
    double total = 0;
    for (const use *u = own->uses; u < own->uses + own->count; u++) {
        tw_access padded = *u->access;
        pad_access(padding, u->group, u->size, &padded);
        int64_t bytes = tw_max(find_width(u, &padded) * u->size, BANK_BYTES);
        for (int sample = 0; sample < SAMPLES; sample++)
            total += u->weight * count_turns(u, &padded, bytes, sample);
    }
    return total;
}

/* Tries every two gaps, in units, for two of the periods, which may be the same. */
static void improve_pair(const storage_uses *own, int j, int k, tw_padding *best, double *least)
{
    tw_padding trial = *best;
    int choices = (int)(TW_BANK_BYTES / own->unit);
    for (int n = 0; n < (j == k ? choices : choices * choices); n++) {
        trial.gaps[j] = n / choices * own->unit;
        trial.gaps[k] = n % choices * own->unit;
        if (pad(&trial, own->bytes - 1) >= (int64_t)tw_padding_room((size_t)own->bytes))
            continue;
        double turns = weigh(own, &trial);
        if (turns < *least) {
            *least = turns;
            *best = trial;
        }
    }
}

static void choose(const storage_uses *own, tw_padding *padding)
{
    double fewest = 0;
    for (const use *u = own->uses; u < own->uses + own->count; u++) {
        fewest += u->weight * SAMPLES;
        for (int axis = 0; axis < u->group->axis_count; axis++)
            offer_period(own, u->access->strides[axis] * u->size, padding);
    }
    if (!padding->count) /* as with any access that runs backwards, which could not be weighed */
        return;
    double least = weigh(own, padding), before = 2 * least;
    for (int round = 0; round < ROUNDS && least < before; round++) {
        before = least;
        for (int apart = 0; apart < padding->count; apart++)
            for (int k = apart; k < padding->count && least > fewest; k++)
                improve_pair(own, k - apart, k, padding, &least);
    }
}

const tw_padding *tw_paddings_choose(tw_arena *arena, const tw_steps *plan, int first, int last,
                                     const tw_block_shape *const *shapes)
{
    storage_uses *storages = TW_NEW(arena, storage_uses, plan->storage_count);
    tw_padding *paddings = TW_NEW(arena, tw_padding, plan->storage_count);
    for (int s = first; s < last; s++)
        if (shapes[s - first])
            add_uses(arena, &plan->steps[s], shapes[s - first], storages);
    for (int id = 0; id < plan->storage_count; id++) {
        storages[id].bytes = (int64_t)plan->storages[id].bytes;
        if (!storages[id].is_fixed)
            choose(&storages[id], &paddings[id]);
    }
    return paddings;
}
