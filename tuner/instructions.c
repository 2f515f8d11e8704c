/* Estimates what lowering would emit for a box, without lowering it. The core is taken to do two
 * vector operations, two loads and one store a cycle, as current ones do. */
#include "tuner/instructions.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "codegen/graph.h"

enum { MOST_DIGITS = 28, FMA_LATENCY = 4, LIBRARY_CALL = 40, APART = 1 << 20, MOST_TAILS = 4 };
enum { EASY_BULK = 200, LANE_BULK = 12 }; /* in statements, by the time that they take to compile */

/* In vector operations: a lane that goes alone, and the functions. */
enum { BY_LANES = 3, VECTOR_EXP = 24, VECTOR_CALL = 40, VECTOR_POW = 180 };

typedef struct {
    double loads, stores, shuffles, arithmetic;
    double live; /* registers that the operands hold */
    double bulk; /* statements that the others miss: lanes that go alone, and unrolled sums */
} counts;

/* A box seen from where it is and from where it goes; strides count elements. */
typedef struct {
    int count;
    int64_t extents[MOST_DIGITS], from[MOST_DIGITS], to[MOST_DIGITS];
} move;

typedef struct {
    const tw_tiling *tiling;
    const tw_group *group;
    const tw_costs *costs;
    int lanes;
    tw_axes axes; /* of the box */
    const int64_t *box;
    int64_t places[TW_MAX_AXES]; /* the strides of the frame, as if its vectors were memory */
    tw_axes seamed;              /* in a sum: lane axes whose rows begin inside vectors */
    const tw_layout *layouts;    /* by stage; NULL while one is being filled */
} tally;

static int vector_bytes(const tw_tiling *tiling)
{
    return tiling->anatomy->target->vector_bytes >> tiling->schedule->narrow;
}

/* `cost` is for a vector as wide as a line, which always straddles two if it is not aligned. */
static double straddling(const tw_tiling *tiling, double cost)
{
    return 1 + (cost - 1) * vector_bytes(tiling) / TW_LINE_BYTES;
}

static void add_digit(move *m, int64_t extent, int64_t from, int64_t to)
{
    if (extent > 1 && m->count < MOST_DIGITS) {
        m->extents[m->count] = extent;
        m->from[m->count] = llabs(from);
        m->to[m->count++] = llabs(to);
    }
}

static tw_axes all_digits(const move *m)
{
    return TW_AXIS(m->count) - 1;
}

static double count_windows(const move *m, const int64_t *strides, int lanes, tw_runs *runs)
{
    *runs = tw_runs_of_box(strides, m->extents, all_digits(m), lanes / 2);
    return (double)(runs->rows * tw_divide_up(runs->length, lanes));
}

/* How many source vectors feed one destination vector; 0 if they are the same vectors. */
static double count_sources(const move *m, int lanes, const tw_runs *from, const tw_runs *to)
{
    int sorted[MOST_DIGITS];
    int count = tw_axes_by_stride(m->to, all_digits(m), sorted);
    double far = 1, span = 1;
    bool same = true, uniform = true;
    for (int k = 0; k < count && m->to[sorted[k]] < lanes; k++) {
        int d = sorted[k];
        double covered = fmin((double)m->extents[d], (double)lanes / (double)tw_max(m->to[d], 1));
        if (m->extents[d] * m->to[d] > lanes && lanes % tw_max(m->to[d], 1))
            covered = fmin((double)m->extents[d], covered + 0.75);
        same &= m->from[d] == m->to[d];
        uniform &= m->from[d] == 0;
        if (m->from[d] >= lanes)
            far *= covered;
        else
            span += (covered - 1) * (double)m->from[d];
    }
    bool in_step = to->length <= from->length || from->length % lanes == 0;
    if (uniform || (same && in_step))
        return 0;
    if (same)
        return 1 + (double)lanes / (double)from->length;
    return far * ceil(span / lanes);
}

static double count_shuffles(double sources, double from, double to)
{
    if (sources <= 2)
        return sources ? to : 0;
    return fmin(to * (sources - 1), fmax(from, to) * log2(sources) * 1.1);
}

/* Whether a value that uses some axes has different vectors along `axis`. */
static bool varies_along(const tally *t, tw_axes used, unsigned axis)
{
    if ((used & TW_AXIS(axis)) || llabs(t->places[axis]) < t->lanes)
        return true;
    bool is_rotated = false;
    TW_EACH_AXIS (faster, t->seamed & TW_AXIS(axis) ? used & t->axes : 0)
        is_rotated |= t->places[faster] < t->places[axis];
    return is_rotated;
}

static double count_vectors(const tally *t, tw_axes used, move *m, tw_runs *runs)
{
    m->count = 0;
    TW_EACH_AXIS (axis, t->axes)
        if (varies_along(t, used, axis))
            add_digit(m, t->box[axis], 0, t->places[axis]);
    return count_windows(m, m->to, t->lanes, runs);
}

/* An access that is not whole vectors apart, or whose buffer is not known to be aligned, straddles
 * cache lines. */
static void count_load(const tally *t, const int64_t *strides, tw_axes used, tw_type type,
                       bool is_scratch, counts *c)
{
    move m = {0};
    tw_runs from, to;
    int parts = tw_type_parts(type);
    TW_EACH_AXIS (axis, t->axes)
        if (varies_along(t, used, axis))
            add_digit(&m, t->box[axis], strides[axis], t->places[axis]);
    double vectors = count_windows(&m, m.to, t->lanes, &to);
    double windows = count_windows(&m, m.from, t->lanes, &from);
    double sources = count_sources(&m, t->lanes, &from, &to);
    bool is_uniform = true;
    double distinct = 1;
    for (int d = 0; d < m.count; d++) {
        is_uniform &= m.to[d] >= t->lanes || m.from[d] == 0;
        distinct *= m.from[d] ? (double)m.extents[d] : 1;
    }
    vectors = is_uniform ? distinct : vectors;
    if (is_uniform && used & t->seamed) /* a vector at a seam blends two elements */
        c->shuffles += distinct * parts * (1 - 1.0 / t->lanes);
    double cost =
        is_scratch || is_uniform ? 1 : straddling(t->tiling, t->costs->of[TW_COST_SPLIT_LOAD]);
    if (!is_uniform && from.length % t->lanes && !t->tiling->anatomy->target->has_masks)
        cost *= 1.5;
    c->loads += (sources ? windows : vectors) * parts * cost;
    c->shuffles += count_shuffles(sources, windows, vectors) * parts;
    if (parts == 2 && !is_scratch && !is_uniform && sources <= 1)
        c->shuffles += 2 * vectors * (sources == 0);
    c->live += is_uniform ? 0 : vectors * parts + (sources ? 2 : 0);
}

/* A read that lies a few rows from an earlier one shares its loads with it, within a box. */
static void count_read(const tally *t, const tw_node *node, counts *c)
{
    const tw_group *g = t->group;
    const tw_access *own = &g->accesses[node->which];
    double fresh = 1;
    count_load(t, own->strides, node->uses, node->type, false, c);
    for (const tw_access *other = g->accesses + 1; other < own; other++) {
        if (other->buffer != own->buffer ||
            memcmp(other->strides, own->strides, sizeof *own->strides * (size_t)g->axis_count) != 0)
            continue;
        int64_t distance = llabs(other->offset - own->offset);
        TW_EACH_AXIS (axis, t->axes & node->uses)
            if (llabs(t->places[axis]) >= t->lanes && own->strides[axis] &&
                distance % own->strides[axis] == 0)
                fresh = fmin(fresh,
                             (double)distance / (double)llabs(own->strides[axis] * t->box[axis]));
    }
    c->loads *= fresh;
}

static double operation_cost(const tw_group *g, const tw_node *node)
{
    bool is_complex = tw_type_is_complex(node->type);
    if (node->op == TW_OP_MUL)
        return is_complex ? 4 : 1;
    if (node->op == TW_OP_ADD || node->op == TW_OP_SUB) {
        bool fused = false;
        for (int i = 0; i < 2; i++)
            fused |= g->nodes[node->args[i]].kind == TW_NODE_APPLY &&
                     g->nodes[node->args[i]].op == TW_OP_MUL;
        return fused ? 0 : 1 + is_complex;
    }
    if (node->op == TW_OP_CONJ)
        return 0;
    if (node->op == TW_OP_DIV || (node->op >= TW_OP_SQRT && node->op <= TW_OP_RCP))
        return 16;
    if (node->op == TW_OP_FLOOR_DIV || node->op == TW_OP_MOD)
        return VECTOR_CALL;
    if (node->op <= TW_OP_RCP && node->op != TW_OP_POW)
        return 1;
    if (is_complex)
        return LIBRARY_CALL * 8;
    return node->op == TW_OP_EXP ? VECTOR_EXP : node->op == TW_OP_POW ? VECTOR_POW : VECTOR_CALL;
}

static int find_stage(const tally *t, int node)
{
    for (int s = 0; t->layouts && s < t->tiling->anatomy->stage_count; s++)
        if (t->tiling->anatomy->stages[s].node == node &&
            t->tiling->schedule->places[s] != TW_AT_USE)
            return s;
    return TW_NONE;
}

static void count_staged(const tally *t, int stage, const tw_node *node, counts *c)
{
    const tw_layout *layout = &t->layouts[stage];
    int64_t strides[TW_MAX_AXES];
    TW_EACH_AXIS (axis, t->axes)
        strides[axis] =
            layout->axes[axis].split > 1 ? layout->axes[axis].fine : layout->axes[axis].coarse;
    count_load(t, strides, node->uses, node->type, true, c);
}

static double count_bulk(const tally *t, const tw_node *node)
{
    const tw_group *g = t->group;
    move m;
    tw_runs runs;
    if (node->kind == TW_NODE_GATHER || node->kind == TW_NODE_SCATTER)
        return LANE_BULK * t->lanes * count_vectors(t, t->axes, &m, &runs);
    double terms = (double)tw_axes_volume(g->extents, node->over);
    bool is_unrolled = node->kind == TW_NODE_REDUCE && terms <= TW_UNROLLED_TERMS;
    return is_unrolled ? 3 * terms * count_vectors(t, node->uses, &m, &runs) : 0;
}

/* Counts one evaluation of `root` over the box. */
static counts count_formula(const tally *t, int root)
{
    const tw_group *g = t->group;
    double times[root + 1];
    memset(times, 0, sizeof times);
    times[root] = 1;
    counts total = {0};
    for (int n = root; n >= 0; n--) {
        const tw_node *node = &g->nodes[n];
        int stage = find_stage(t, n);
        counts c = {0};
        move m;
        tw_runs runs;
        if (times[n] == 0 || !node->uses)
            continue;
        if (stage != TW_NONE)
            count_staged(t, stage, node, &c);
        else if (node->kind == TW_NODE_READ)
            count_read(t, node, &c);
        else if (node->kind == TW_NODE_GATHER || node->kind == TW_NODE_SCATTER)
            c.arithmetic = BY_LANES * t->lanes * count_vectors(t, node->uses, &m, &runs);
        else if (node->kind == TW_NODE_APPLY)
            c.arithmetic = operation_cost(g, node) * count_vectors(t, node->uses, &m, &runs);
        double inner = times[n] * (double)tw_axes_volume(g->extents, node->over);
        if (node->kind == TW_NODE_REDUCE && stage == TW_NONE)
            total.arithmetic +=
                inner * fmax(2 * FMA_LATENCY - count_vectors(t, node->uses, &m, &runs), 0);
        total.loads += c.loads * times[n];
        total.shuffles += c.shuffles * times[n];
        total.arithmetic += c.arithmetic * times[n];
        total.live += c.live;
        total.bulk += stage == TW_NONE ? count_bulk(t, node) : 0;
        bool shifts = node->kind == TW_NODE_STAGE && !tw_shift_is_zero(&g->shifts[node->which]);
        for (int i = 0; stage == TW_NONE && i < 3 && node->args[i] != TW_NONE; i++)
            times[node->args[i]] =
                shifts ? times[node->args[i]] + inner : fmax(times[node->args[i]], inner);
    }
    return total;
}

static double count_cycles(const tally *t, const counts *c)
{
    const double *cost = t->costs->of;
    double shuffles = c->shuffles * (t->tiling->anatomy->target->has_any_shuffle ? 1 : 2.5);
    double ports[] = {
        c->arithmetic / 2 + shuffles * cost[TW_COST_SHUFFLE], shuffles * cost[TW_COST_SHUFFLE_PORT],
        c->loads * cost[TW_COST_LOAD],
        c->stores *
            cost[vector_bytes(t->tiling) < TW_LINE_BYTES ? TW_COST_NARROW_STORE : TW_COST_STORE]};
    double most = 0, second = 0, sum = 0;
    for (int p = 0; p < TW_COUNT(ports); p++) {
        second = fmax(second, fmin(most, ports[p]));
        most = fmax(most, ports[p]);
        sum += ports[p];
    }
    return most + cost[TW_COST_CONTENTION] * (0.2 * (sum - most) + second * second / fmax(most, 1));
}

static double count_statements(const counts *c)
{
    return c->loads + c->stores + c->shuffles + fmin(c->arithmetic, 1000) +
           fmax(c->bulk - EASY_BULK, 0);
}

/* The stores of a frame that already lies as its destination does. */
static void count_store(const tally *t, tw_type type, bool is_planar, double cost, counts *c)
{
    move m;
    tw_runs runs;
    int parts = tw_type_parts(type);
    double vectors = count_vectors(t, t->axes, &m, &runs);
    double windows = is_planar ? vectors * parts
                               : (double)(runs.rows * tw_divide_up(runs.length * parts, t->lanes));
    bool is_partial = runs.length * (is_planar ? 1 : parts) % t->lanes;
    if (is_partial)
        cost *= t->tiling->anatomy->target->has_masks ? t->costs->of[TW_COST_PARTIAL_STORE] : 3;
    c->stores += windows * cost;
    c->shuffles += parts == 2 && !is_planar ? windows : 0;
}

static void place_lanes(tally *t)
{
    const tw_schedule *s = t->tiling->schedule;
    int64_t stride = 1, apart = APART;
    TW_EACH_AXIS (axis, t->axes) {
        t->places[axis] = apart;
        apart *= 2 * s->box[axis];
    }
    for (int k = 0; k < s->lane_count; k++) {
        t->places[s->lanes[k]] = stride;
        t->seamed |= stride > t->lanes && stride % t->lanes ? TW_AXIS(s->lanes[k]) : 0;
        stride *= s->box[s->lanes[k]];
    }
}

/* One step of the innermost sum; gives the number of accumulators too. */
static counts count_step(tally *t, double *accumulators, double *cycles)
{
    const tw_group *g = t->group;
    const tw_node *term = &g->nodes[g->term];
    move m;
    tw_runs runs;
    place_lanes(t);
    *accumulators = count_vectors(t, t->axes, &m, &runs) * tw_type_parts(term->type);
    counts c = count_formula(t, g->term);
    bool fused = g->reducer == TW_OP_ADD && term->kind == TW_NODE_APPLY && term->op == TW_OP_MUL;
    double chain = g->reducer == TW_OP_MIN || g->reducer == TW_OP_MAX ? 3
                   : fused                                            ? tw_type_parts(term->type)
                                                                      : 1;
    c.arithmetic += fused ? 0 : *accumulators * chain;
    /* An operand that is used once needs no register of its own. */
    double reuse = c.arithmetic / fmax(c.live, 1);
    double needed = *accumulators + (reuse > 1.5 ? c.live : 1) + tw_type_parts(term->type);
    double spilled = fmax(needed - t->tiling->anatomy->target->registers, 0);
    double crowded = fmax(
        needed + c.shuffles / tw_type_parts(term->type) - t->tiling->anatomy->target->registers, 0);
    c.loads += 2 * spilled;
    c.stores += 3 * spilled;
    *cycles = fmax(count_cycles(t, &c), FMA_LATENCY * chain * 1.1) + t->costs->of[TW_COST_STEP] +
              spilled + c.shuffles * t->costs->of[TW_COST_LOOP_SHUFFLE] +
              fmin(crowded, c.shuffles) * t->costs->of[TW_COST_PATTERN];
    return c;
}

static counts count_fold(tally *t, double accumulators)
{
    const tw_group *g = t->group;
    int parts = tw_type_parts(g->nodes[g->term].type);
    move m = {0};
    tw_runs from, to;
    TW_EACH_AXIS (axis, t->axes & g->parallel)
        add_digit(&m, t->box[axis], t->places[axis], g->accesses[0].strides[axis]);
    double vectors = count_windows(&m, m.from, t->lanes, &from);
    double windows = count_windows(&m, m.to, t->lanes, &to);
    counts c = {.arithmetic = accumulators / 2};
    double items = 1;
    TW_EACH_AXIS (axis, t->axes & g->reduced)
        items *= t->places[axis] < t->lanes ? (double)t->box[axis] : 1;
    if (items > 1)
        c.shuffles = parts * (2 * vectors + 4 * log2(fmin(items, t->lanes)) + windows);
    else
        c.shuffles =
            parts * count_shuffles(count_sources(&m, t->lanes, &from, &to), vectors, windows);
    return c;
}

static double store_cost(const tw_tiling *tiling, const tw_costs *costs)
{
    int vector = vector_bytes(tiling), alignment = tw_tiling_alignment(tiling);
    if (tiling->schedule->store == TW_STORE_BUFFERED)
        return costs->of[TW_COST_BUFFER];
    if (alignment >= vector || tiling->schedule->join)
        return 1;
    if (tiling->schedule->store == TW_STORE_PLAIN)
        return straddling(tiling, costs->of[TW_COST_SPLIT_STORE]);
    return costs->of[TW_COST_STREAM_PIECE] * vector / (alignment >= 16 ? 16 : 4);
}

static void place_as(tally *t, int access)
{
    TW_EACH_AXIS (axis, t->axes)
        t->places[axis] = t->group->accesses[access].strides[axis];
}

/* A result that lies as the leading read is shuffled to lie as the output, like a load of that. */
static void count_turn(tally *t, counts *result)
{
    const tw_group *g = t->group;
    counts turn = {0};
    place_as(t, 0);
    count_load(t, g->accesses[t->tiling->anatomy->leader].strides, g->parallel, g->buffers[0].type,
               true, &turn);
    result->shuffles += turn.shuffles;
    result->live = turn.live;
}

/* One box of the parallel axes through all passes. */
static tw_effort box_effort(tally *t, double stores)
{
    const tw_group *g = t->group;
    const tw_layout *layouts = t->layouts;
    const double *cost = t->costs->of;
    tw_effort effort = {0};
    counts back = {0};
    double passes = (double)t->tiling->passes;
    if (g->term != TW_NONE) {
        double accumulators, cycles,
            steps = (double)tw_tiling_count(t->tiling, TW_AT_USE, g->reduced);
        counts step = count_step(t, &accumulators, &cycles);
        int ordered[TW_MAX_AXES], count = tw_tiling_order(t->tiling, g->reduced, ordered);
        int64_t trips = 1;
        while (count-- > 0 && trips == 1)
            trips =
                tw_divide_up(t->tiling->tiles[TW_AT_INNER][ordered[count]], t->box[ordered[count]]);
        effort.cycles =
            steps * (cycles + cost[TW_COST_LOOP] / (double)trips) + passes * cost[TW_COST_SUM];
        effort.statements = (count_statements(&step) + 2 * accumulators) *
                            (double)tw_tiling_variants(t->tiling, t->box, g->reduced);
        back = count_fold(t, accumulators);
        t->layouts = NULL;
        t->seamed = 0;
    }
    tw_axes axes = t->axes;
    t->axes &= g->parallel;
    place_as(t, t->tiling->anatomy->leader);
    counts result = count_formula(t, passes > 1 && g->update != TW_NONE ? g->update : g->result);
    if (t->tiling->anatomy->leader)
        count_turn(t, &result);
    back.loads += result.loads;
    back.shuffles += result.shuffles;
    back.arithmetic += result.arithmetic;
    back.bulk += result.bulk;
    count_store(t, g->buffers[0].type, false, stores, &back);
    double spilled =
        g->term == TW_NONE && result.shuffles ? fmax(result.live - 2 * t->lanes, 0) : 0;
    effort.cycles +=
        passes * (count_cycles(t, &back) * (g->term == TW_NONE ? 1 : cost[TW_COST_WRITE_BACK]) +
                  cost[TW_COST_BOX] + spilled * cost[TW_COST_SPILL]);
    effort.statements += count_statements(&back) * (passes > 1 ? 1.5 : 1) + 10;
    t->axes = axes;
    t->layouts = layouts;
    return effort;
}

tw_effort tw_effort_of_boxes(const tw_tiling *tiling, const tw_costs *costs)
{
    const tw_group *g = tiling->anatomy->group;
    const int64_t *full = tiling->schedule->box, *whole = tiling->tiles[TW_AT_WHOLE];
    int64_t box[TW_MAX_AXES];
    tw_layout layouts[TW_MAX_STAGES];
    tally t = {tiling, g, costs, tiling->lanes, .box = box, .layouts = layouts};
    for (int s = 0; s < tiling->anatomy->stage_count; s++)
        if (tiling->schedule->places[s] != TW_AT_USE)
            tw_tiling_stage_layout(tiling, s, &layouts[s]);
    int tails[MOST_TAILS], tail_count = 0;
    tw_axes tailed = 0;
    for (int axis = 0; axis < g->axis_count; axis++) {
        box[axis] = full[axis];
        t.axes |= full[axis] > 1 ? TW_AXIS(axis) : 0;
        if ((g->parallel & TW_AXIS(axis)) && whole[axis] % full[axis] && tail_count < MOST_TAILS) {
            tails[tail_count++] = axis;
            tailed |= TW_AXIS(axis);
        }
    }
    tw_effort total = {0};
    double others = (double)tw_tiling_count(tiling, TW_AT_USE, g->parallel & ~tailed),
           stores = store_cost(tiling, costs);
    for (int variant = 0; variant < 1 << tail_count; variant++) {
        double boxes = others;
        for (int k = 0; k < tail_count; k++) {
            int axis = tails[k];
            int64_t count = variant >> k & 1 ? 1 : whole[axis] / full[axis];
            box[axis] = variant >> k & 1 ? whole[axis] % full[axis] : full[axis];
            boxes *= (double)count;
        }
        tw_effort effort = box_effort(&t, stores);
        total.cycles += boxes * effort.cycles;
        total.statements += effort.statements;
    }
    total.statements *= (double)tw_tiling_variants(tiling, full, g->parallel) / (1 << tail_count);
    return total;
}

tw_effort tw_effort_of_stage(const tw_tiling *tiling, int stage, const tw_costs *costs)
{
    const tw_reused *s = &tiling->anatomy->stages[stage];
    int64_t box[TW_MAX_AXES], extents[TW_MAX_AXES];
    tw_layout layout;
    tw_tiling_stage_layout(tiling, stage, &layout);
    tw_tiling_stage_box(tiling, stage, &layout, box);
    tw_tiling_region(tiling, stage, extents);
    tally t = {tiling, tiling->anatomy->group, costs, tiling->lanes, .box = box};
    double boxes = 1, variants = 1;
    int64_t unit = layout.imaginary == 1 ? 2 : 1;
    TW_EACH_AXIS (axis, s->axes) {
        const tw_digits *digits = &layout.axes[axis];
        box[axis] = tw_min(box[axis], extents[axis]);
        t.axes |= box[axis] > 1 ? TW_AXIS(axis) : 0;
        t.places[axis] = (digits->split > 1 ? digits->fine : digits->coarse) / unit;
        double share = (double)extents[axis] / (double)box[axis];
        boxes *= (share + ceil(share)) / 2;
        variants *=
            box[axis] < extents[axis] ? (double)tw_tiling_variants(tiling, box, TW_AXIS(axis)) : 1;
    }
    counts c = count_formula(&t, s->node);
    count_store(&t, layout.type, unit == 1, 1.2, &c);
    return (tw_effort){boxes * (count_cycles(&t, &c) * costs->of[TW_COST_PACKING] +
                                costs->of[TW_COST_PACKED_BOX]) +
                           costs->of[TW_COST_TILE],
                       variants * (count_statements(&c) + 10)};
}
