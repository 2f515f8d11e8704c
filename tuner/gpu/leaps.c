/* A leap is priced as a block whose passes are its steps. */
#include "tuner/gpu/leaps.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "codegen/gpu/banks.h"
#include "tuner/gpu/occupancy.h"
#include "tuner/gpu/price.h"

enum { DRAWS = 4000, SEARCH_STEPS = 30 };

/* What one point costs in one pass. */
typedef struct {
    double steps, stores, arithmetic, loads, outside_bytes;
    double results; /* the most of one step */
    double listed;  /* for the whole grid: the elements that sources and receivers touch */
    bool records;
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
            if (r->field == own->field && r->component == own->component &&
                memcmp(r->shift, behind, sizeof behind) == 0)
                follows |= TW_AXIS(axis);
    }
    return follows;
}

static work count_work(const tw_leap *leap)
{
    work w = {.listed = (double)leap->taps};
    for (const tw_leap_step *step = leap->steps; step < leap->steps + leap->step_count; step++) {
        bool counts = step->kind == TW_LEAP_SWEEP && !step->is_narrow;
        w.steps += counts || tw_leap_is_sparse(step);
        w.stores += counts ? step->result_count : 0;
        w.results = fmax(w.results, counts ? step->result_count : 0);
        w.records |= step->kind == TW_LEAP_RECEIVER;
        if (step->kind == TW_LEAP_SOURCE)
            w.listed += (double)step->group->extents[0] * step->result_count;
        for (int n = 0; counts && n <= step->group->result; n++) {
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
    pass->instructions = rows * (reads + w->stores + w->loads + w->arithmetic);
    pass->arithmetic =
        rows * TW_WARP * w->arithmetic / (leap->type == TW_F64 ? gpu->f64_rate : gpu->f32_rate);
    pass->turns = rows * (reads + w->stores + w->loads) * turns;
    pass->sectors[TW_LOADS] = pass->block_sectors[TW_LOADS] =
        rows * TW_WARP * w->outside_bytes / TW_SECTOR_BYTES;
    pass->loads = w->loads / w->steps;
    return waiting / w->steps * (double)shape->points / shape->threads;
}

static void count_ends(const tw_leap *leap, const work *w, const tw_leap_shape *shape,
                       tw_block_counts *c)
{
    double size = 0, volume = (double)tw_axes_volume(leap->extents, TW_AXIS(leap->rank) - 1);
    for (int f = 0; f < leap->field_count; f++)
        if (tw_leap_moves(&leap->fields[f]))
            size += leap->fields[f].components * tw_types[leap->type].size;
    double points = (double)shape->points,
           row = (double)shape->kept[leap->rank - 1] * tw_types[leap->type].size;
    c->end.loads = points / shape->threads * leap->plane_count;
    c->end.instructions = 4 * c->end.loads * c->warps;
    c->end.turns = 4 * points * size / TW_BANK_BYTES;
    c->end.sectors[TW_LOADS] = c->end.block_sectors[TW_LOADS] = points * size / TW_SECTOR_BYTES;
    c->end.sectors[TW_STORES] = volume / c->blocks * size / TW_SECTOR_BYTES;
    bool is_aligned = true;
    for (int axis = 0; axis + 1 < leap->rank; axis++)
        is_aligned &=
            leap->fields->strides[axis] * tw_types[leap->type].size % TW_SECTOR_BYTES == 0;
    c->wasted = is_aligned ? 0 : tw_halo_waste(TW_SECTOR_BYTES / (row + TW_SECTOR_BYTES));
    double read = size + w->outside_bytes;
    c->flows[TW_LOADS] =
        (tw_flow){volume * read, (c->blocks * points - volume) * read / 2, volume * read / row, 0};
    c->flows[TW_STORES] = (tw_flow){volume * size, 0, volume * size / row, 0};
}

/* Each block goes through every list once. */
static void count_lists(const tw_leap *leap, const work *w, const tw_leap_shape *shape,
                        tw_block_counts *c)
{
    double sectors = w->listed * leap->rank * sizeof(int32_t) / TW_SECTOR_BYTES;
    c->end.instructions += ceil(w->listed / TW_WARP) * SEARCH_STEPS * leap->rank;
    c->end.loads += w->listed / shape->threads;
    c->end.sectors[TW_LOADS] += sectors;
    c->end.block_sectors[TW_LOADS] += sectors;
}

/* Also sets `resident`. Infinite if the schedule is illegal, or would spill. */
static double estimate(const tw_leap *leap, const work *w, const tw_gpu *gpu, int attempt,
                       tw_leap_schedule *s)
{
    tw_leap_shape shape;
    s->resident = 1;
    if (!w->stores || !tw_leap_shape_make(leap, s, gpu, &shape))
        return INFINITY;
    tw_block_counts c = {.passes = s->depth * w->steps,
                         .blocks = (double)shape.blocks,
                         .launched = (double)shape.blocks,
                         .warps = shape.threads / TW_WARP,
                         .depth = 2};
    double waiting = count_pass(leap, w, s, &shape, gpu, &c.pass);
    count_ends(leap, w, &shape, &c);
    count_lists(leap, w, &shape, &c);
    double words = fmax(tw_types[leap->type].size / 4.0, 1),
           own = (double)shape.points / shape.threads;
    /* The components of a point are worked out together, from about as many operands. */
    double held = own * (w->results * words + 2) + 1.5 * (w->results - 1) * words;
    c.registers = (int)tw_round_up(
        (int64_t)((24 + (w->listed ? 8 : 0) + held + waiting * words) * (1 + attempt / 2.0)), 8);
    s->resident = c.resident = tw_gpu_resident(gpu, shape.threads, c.registers, shape.shared_bytes);
    if (c.resident < 1 || c.registers > TW_MOST_REGISTERS)
        return INFINITY;
    double recording = w->records ? tw_usual_costs.of[TW_COST_GPU_FINISH] : 0;
    return tw_block_price(&c, gpu, &tw_usual_costs).seconds * (1 + c.wasted) +
           recording / gpu->cycles_a_second;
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

double tw_leap_pass_seconds(const tw_leap_problem *p, int depth, double launch)
{
    double launches = 2 * floor((p->passes - p->leap->exchanges) / (2 * depth));
    return launches > 0 ? p->seconds + launches * (launch - depth * p->seconds) / p->passes
                        : INFINITY;
}

/* Of one depth, or of any if that is 0. Returns the seconds of a pass. */
static double find_best(const tw_leap_problem *p, int depth, int attempt, tw_leap_schedule *best)
{
    work w = count_work(p->leap);
    uint64_t random = 1;
    double least = INFINITY;
    for (int k = 0; k < DRAWS; k++) {
        tw_leap_schedule s =
            draw(p->leap, &random, (int)fmin(p->passes / 2, TW_LEAP_DEPTH), TW_WARP);
        s.depth = depth ? depth : s.depth;
        double own = tw_leap_pass_seconds(p, s.depth, estimate(p->leap, &w, p->gpu, attempt, &s));
        if (own < least) {
            least = own;
            *best = s;
        }
    }
    return least;
}

double tw_leap_choose(const tw_leap_problem *p, int attempt, tw_leap_schedule *best)
{
    return p->seconds / find_best(p, 0, attempt, best);
}

/* Another depth gets the tile that the model likes for it. Then come single lengths. */
bool tw_leap_move(const tw_leap_problem *p, int k, tw_leap_schedule *s)
{
    static const double factors[] = {2, 0.5, 1.4, 0.7};
    const tw_leap *leap = p->leap;
    if (k < TW_COUNT(factors)) {
        int depth = leap->period * (int)lround(s->depth * factors[k] / leap->period);
        if (depth && depth != s->depth)
            find_best(p, depth, 0, s);
        return true;
    }
    k -= TW_COUNT(factors);
    if (k >= 4 * leap->rank)
        return false;
    tw_leap_schedule moved = *s;
    int *length = &(k % 4 < 2 ? moved.box : moved.threads)[k / 4];
    *length = (int)(*length * factors[k % 2]);
    work w = count_work(leap);
    if (isfinite(estimate(leap, &w, p->gpu, 0, &moved)))
        *s = moved;
    return true;
}

bool tw_leap_scramble(const tw_leap *leap, const tw_gpu *gpu, uint64_t seed, tw_leap_schedule *s)
{
    tw_leap_shape shape;
    for (int k = 0; k < DRAWS; k++) {
        *s = draw(leap, &seed, 4, 8);
        if (tw_leap_shape_make(leap, s, gpu, &shape) &&
            shape.points * leap->fields->components <= 4 * shape.threads + k)
            return true;
    }
    return false;
}

void tw_leap_schedule_print(const tw_leap *leap, const tw_leap_schedule *s, tw_text *text)
{
    tw_text_format(text, "depth=%d", s->depth);
    for (int k = 0; s->depth && k < 2 * leap->rank; k++)
        tw_text_format(text, "%s%d",
                       k % leap->rank ? ","
                       : k            ? " box="
                                      : " threads=",
                       (k < leap->rank ? s->threads : s->box)[k % leap->rank]);
    if (s->depth)
        tw_text_format(text, " resident=%d", s->resident);
}

/* Takes the numbers in turn, and leaves the words to a comparison with what would be printed. */
bool tw_leap_schedule_parse(const tw_leap_problem *p, const char *line, tw_leap_schedule *schedule)
{
    enum { LARGEST = 1024 };
    int rank = p->leap->rank, numbers[2 + 2 * TW_LEAP_RANK] = {0};
    char *at = (char *)line;
    for (int k = 0; k < 2 + 2 * rank && (at = strpbrk(at, "=,")); k++)
        numbers[k] = (int)tw_min(tw_max(strtol(at + 1, &at, 10), 0), LARGEST);
    tw_leap_schedule s = {numbers[0], .resident = numbers[1 + 2 * rank]};
    memcpy(s.threads, numbers + 1, sizeof(int) * (size_t)rank);
    memcpy(s.box, numbers + 1 + rank, sizeof(int) * (size_t)rank);
    tw_text printed = {0};
    tw_leap_shape shape;
    tw_leap_schedule_print(p->leap, &s, &printed);
    bool is_valid = strcmp(tw_text_string(&printed), line) == 0 &&
                    (!s.depth || (s.resident && tw_leap_shape_make(p->leap, &s, p->gpu, &shape)));
    tw_text_release(&printed);
    *schedule = is_valid ? s : *schedule;
    return is_valid;
}
