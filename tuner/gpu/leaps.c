/* A leap is priced as a block whose passes are its steps. */
#include "tuner/gpu/leaps.h"

#include <math.h>
#include <string.h>

#include "base/numbers.h"
#include "codegen/gpu/banks.h"
#include "tuner/gpu/price.h"

enum { DRAWS = 4000, DEEPEST = 32, RESERVED_BYTES = 1024, REGISTER_FILE = 1 << 16 };

static const double least_gain = 1.2; /* the model is not trusted with less */

/* What one point costs in one pass. */
typedef struct {
    double steps, arithmetic, loads, outside_bytes;
    double followers[TW_AXIS(TW_LEAP_RANK)]; /* reads, by the axes along which another is behind */
} work;

static tw_axes find_follows(const tw_leap *leap, const tw_leap_step *step, const tw_leap_read *own)
{
    tw_axes follows = 0;
    for (int axis = 0; axis + 1 < leap->rank; axis++) {
        int behind[TW_LEAP_RANK];
        memcpy(behind, own->shift, sizeof behind);
        behind[axis]--;
        for (const tw_leap_read *r = step->reads; r <= step->reads + step->group->result; r++)
            if (r->field == own->field && memcmp(r->shift, behind, sizeof behind) == 0)
                follows |= TW_AXIS(axis);
    }
    return follows;
}

static work count_work(const tw_leap *leap)
{
    work w = {0};
    for (const tw_leap_step *step = leap->steps; step < leap->steps + leap->step_count; step++) {
        w.steps += step->group != NULL;
        for (int n = 0; step->group && n <= step->group->result; n++) {
            const tw_node *node = &step->group->nodes[n];
            if (step->reads[n].field != TW_NONE) {
                w.followers[find_follows(leap, step, &step->reads[n])]++;
            } else if (tw_node_buffer(step->group, node) != TW_NONE && node->uses) {
                w.loads++;
                w.outside_bytes += tw_types[node->type].size;
            } else if (node->kind == TW_NODE_APPLY &&
                       tw_type_is_integer(node->type) == tw_type_is_integer(leap->type)) {
                w.arithmetic += tw_node_is_free(step->group, n) ? 0 : tw_node_steps(node);
            }
        }
    }
    return w;
}

/* Returns the values that wait in a thread's registers for a later point. */
static double count_pass(const tw_leap *leap, const work *w, const tw_leap_schedule *s,
                         const tw_leap_shape *shape, const tw_gpu *gpu, tw_stretch *pass)
{
    double reads = 0, waiting = 0, rows = (double)shape->points / TW_WARP / w->steps;
    for (tw_axes follows = 0; follows < TW_AXIS(TW_LEAP_RANK); follows++) {
        double share = 1;
        TW_EACH_AXIS (axis, w->followers[follows] ? follows : 0)
            share /= s->box[axis];
        reads += w->followers[follows] * share;
        waiting += share < 1 ? w->followers[follows] * share : 0;
    }
    double turns = fmax(tw_types[leap->type].size * (double)TW_WARP / TW_BANK_BYTES, 1);
    pass->instructions = rows * (reads + w->steps + w->loads + w->arithmetic);
    pass->arithmetic =
        rows * TW_WARP * w->arithmetic / (leap->type == TW_F64 ? gpu->f64_rate : gpu->f32_rate);
    pass->turns = rows * (reads + w->steps + w->loads) * turns;
    pass->sectors[TW_READS] = pass->block_sectors[TW_READS] =
        rows * TW_WARP * w->outside_bytes / TW_SECTOR_BYTES;
    pass->loads = w->loads / w->steps;
    return waiting / w->steps * (double)shape->points / shape->threads;
}

static void count_ends(const tw_leap *leap, const work *w, const tw_leap_shape *shape,
                       tw_block_counts *c)
{
    double size = 0, volume = (double)tw_axes_volume(leap->extents, TW_AXIS(leap->rank) - 1);
    for (int f = 0; f < leap->field_count; f++)
        size += leap->fields[f].original == TW_NONE ? tw_types[leap->type].size : 0;
    double points = (double)shape->points,
           row = (double)shape->kept[leap->rank - 1] * tw_types[leap->type].size;
    c->end.loads = points / shape->threads * leap->field_count;
    c->end.instructions = 4 * c->end.loads * c->warps;
    c->end.turns = 4 * points * size / TW_BANK_BYTES;
    c->end.sectors[TW_READS] = c->end.block_sectors[TW_READS] = points * size / TW_SECTOR_BYTES;
    c->end.sectors[TW_WRITES] = volume / c->blocks * size / TW_SECTOR_BYTES;
    bool is_aligned = true;
    for (int axis = 0; axis + 1 < leap->rank; axis++)
        is_aligned &= leap->strides[axis] * tw_types[leap->type].size % TW_SECTOR_BYTES == 0;
    c->wasted = is_aligned ? 0 : tw_halo_waste(TW_SECTOR_BYTES / (row + TW_SECTOR_BYTES));
    double read = size + w->outside_bytes;
    c->flows[TW_READS] =
        (tw_flow){volume * read, (c->blocks * points - volume) * read / 2, volume * read / row, 0};
    c->flows[TW_WRITES] = (tw_flow){volume * size, 0, volume * size / row, 0};
}

/* Also sets `resident`. Infinite if the schedule is illegal, or would spill. */
static double estimate(const tw_leap *leap, const work *w, const tw_gpu *gpu, int attempt,
                       tw_leap_schedule *s)
{
    tw_leap_shape shape;
    if (!tw_leap_shape_make(leap, s, gpu, &shape))
        return INFINITY;
    tw_block_counts c = {.passes = s->depth * w->steps,
                         .blocks = (double)shape.blocks,
                         .launched = (double)shape.blocks,
                         .warps = shape.threads / TW_WARP,
                         .depth = 2};
    double waiting = count_pass(leap, w, s, &shape, gpu, &c.pass);
    count_ends(leap, w, &shape, &c);
    double words = fmax(tw_types[leap->type].size / 4.0, 1),
           own = (double)shape.points / shape.threads;
    c.registers = (int)tw_round_up(
        (int64_t)((24 + own * (words + 2) + waiting * words) * (1 + attempt / 2.0)), 8);
    int64_t resident = tw_min(gpu->shared_bytes / ((int64_t)shape.shared_bytes + RESERVED_BYTES),
                              tw_min(gpu->threads, REGISTER_FILE / c.registers) / shape.threads);
    if (resident < 1 || c.registers > UINT8_MAX)
        return INFINITY;
    s->resident = c.resident = (int)tw_min(resident, gpu->blocks);
    return tw_block_price(&c, gpu, &tw_usual_costs).seconds * (1 + c.wasted);
}

static tw_leap_schedule draw(const tw_leap *leap, uint64_t *random, int deepest, int most_warps)
{
    static const int boxes[] = {1, 2, 3, 4, 6, 8, 12, 16};
    tw_leap_schedule s = {leap->period *
                              (1 + (int)tw_random_below(random, tw_max(deepest / leap->period, 1))),
                          .resident = 1};
    int warps = most_warps >> tw_random_below(random, 3), points = boxes[TW_COUNT(boxes) - 1];
    for (int axis = 0; axis < leap->rank; axis++) {
        bool is_row = axis == leap->rank - 1;
        int own = is_row ? warps : 1 << tw_random_below(random, __builtin_ctz((unsigned)warps) + 1);
        s.threads[axis] = is_row ? own * TW_WARP : own;
        s.box[axis] = (int)tw_min(boxes[tw_random_below(random, TW_COUNT(boxes))], points);
        warps /= own;
        points /= s.box[axis];
    }
    return s;
}

double tw_leap_choose(const tw_leap *leap, const tw_gpu *gpu, double passes, double seconds,
                      int attempt, tw_leap_schedule *best)
{
    work w = count_work(leap);
    uint64_t random = 1;
    double least = passes * seconds;
    for (int k = 0; k < DRAWS; k++) {
        tw_leap_schedule s = draw(leap, &random, (int)fmin(passes / 2, DEEPEST), TW_WARP);
        double leaps = 2 * floor((passes - leap->exchanges) / (2 * s.depth));
        double total =
            leaps * estimate(leap, &w, gpu, attempt, &s) + (passes - leaps * s.depth) * seconds;
        if (leaps > 0 && total < least) {
            least = total;
            *best = s;
        }
    }
    return passes * seconds > least_gain * least ? passes * seconds / least : 0;
}

bool tw_leap_scramble(const tw_leap *leap, const tw_gpu *gpu, uint64_t seed, tw_leap_schedule *s)
{
    tw_leap_shape shape;
    for (int k = 0; k < DRAWS; k++) {
        *s = draw(leap, &seed, 4, 8);
        if (tw_leap_shape_make(leap, s, gpu, &shape) && shape.points <= 4 * shape.threads + k)
            return true;
    }
    return false;
}
