/* Estimates a thread's registers, and from them the blocks that a multiprocessor holds. */
#include "tuner/gpu/occupancy.h"

#include <math.h>

#include "base/numbers.h"

enum {
    LANE_REGISTERS = (1 << 16) / 4 / TW_WARP, /* in each quarter of a multiprocessor */
    BARE_REGISTERS = 18,
    RESERVED_BYTES = 1024
};

/* The totals, the operands of a step or two, addresses, and the loads that are in flight. Given
 * more room than it needs, the compiler starts more loads at once. */
static void count_registers(const tw_block_shape *shape, const tw_holdings *h,
                            const tw_block_counts *counts, int *needed, int *taken)
{
    const tw_group *g = shape->tiling.anatomy->group;
    const tw_line *lines = shape->terms.lines;
    double words = fmax(tw_types[g->nodes[shape->tiling.anatomy->root].type].size / 4.0, 1);
    double points = (double)tw_deal_points(&shape->totals),
           loaded = fmax(h->loaded, h->loaded_in_pass);
    double loaded_in_pass = h->loaded_in_pass;
    double held = BARE_REGISTERS + h->addresses + fmin(g->node_count / 2.0, 48);
    if (h->shared) { /* most of a stencil's nodes are gone as soon as they are made */
        held = BARE_REGISTERS + h->addresses + h->kept + fmin(g->node_count / 8.0, 16);
        loaded += fmin(h->shared - h->kept, 24);
        loaded_in_pass += g->term == TW_NONE ? 0 : fmin(h->shared - h->kept, 24);
    }
    if (g->term == TW_NONE) {
        *needed = (int)(held + fmax(loaded, fmin(points, 32) * words / 2));
        *taken = (int)fmax(*needed, held + fmax(fmin(points, 32) * words, h->shared - h->kept));
        return;
    }
    double operands = (tw_line_points(&lines[0]) + tw_line_points(&lines[1])) * words;
    double steps = fmax(counts->mma / 4.0, 1), terms = tw_line_points(&lines[TW_SUM_LINE]);
    held += points * words * (shape->chain ? 2 : 1);
    double in_pass = operands * fmin(fmax(steps, 2), terms) + fmin(loaded_in_pass, 64) / 2;
    double at_end = fmin(h->loaded, 64) + fmin(counts->end.indexing / shape->warps, 32);
    *needed = (int)(held + fmax(fmax(in_pass, fmin(loaded_in_pass, 96)), at_end));
    *taken = (int)fmax(*needed, held + fmax(operands * fmin(4, terms), fmin(loaded, 128)));
}

int tw_gpu_resident(const tw_gpu *gpu, int threads, int registers, size_t shared_bytes)
{
    int64_t resident = LANE_REGISTERS / tw_round_up(registers, 8) * 4 / (threads / TW_WARP);
    resident = tw_min(resident, tw_min(gpu->blocks, gpu->threads / threads));
    return (int)tw_min(resident, gpu->shared_bytes / ((int64_t)shared_bytes + RESERVED_BYTES));
}

void tw_block_count_occupancy(const tw_block_shape *shape, const tw_holdings *held,
                              tw_block_counts *counts)
{
    int needed, taken;
    count_registers(shape, held, counts, &needed, &taken);
    int64_t sharers = tw_divide_up(shape->warps * tw_max(shape->tiling.schedule->resident, 1), 4);
    int most = (int)tw_min(LANE_REGISTERS / sharers / 8 * 8, TW_MOST_REGISTERS);
    counts->registers = (int)tw_min(taken, most);
    counts->spare = most - needed;
    counts->resident =
        (int)tw_max(tw_gpu_resident(&shape->tiling.anatomy->target->gpu, shape->threads,
                                    counts->registers, shape->shared_bytes),
                    1);
}
