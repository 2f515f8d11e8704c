/* The core is taken to do two vector operations, two loads and one store a cycle, as current ones
 * do. */
#include "tuner/tally.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "codegen/graph.h"
#include "codegen/indices.h"

enum { MOST_DIGITS = 28, LIBRARY_CALL = 40 };
enum { EASY_BULK = 200, LANE_BULK = 12 }; /* in statements, by the time that they take to compile */

/* In vector operations: a lane that goes alone, and the functions. */
enum { BY_LANES = 3, VECTOR_EXP = 24, VECTOR_CALL = 40, VECTOR_POW = 180, PAIR_JOIN = 8 };
enum { BYTE_TABLE = 6 }; /* a count of bits, where no instruction makes it */

/* A box seen from where it is and from where it goes; strides count elements. */
typedef struct {
    int count;
    int64_t extents[MOST_DIGITS], from[MOST_DIGITS], to[MOST_DIGITS];
} move;

int tw_tally_vector_bytes(const tw_tiling *tiling)
{
    return tiling->anatomy->target->vector_bytes >> tiling->schedule->narrow;
}

double tw_tally_straddling(const tw_tiling *tiling, double cost)
{
    return 1 + (cost - 1) * tw_tally_vector_bytes(tiling) / TW_LINE_BYTES;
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
static bool varies_along(const tw_tally *t, tw_axes used, unsigned axis)
{
    if ((used & TW_AXIS(axis)) || llabs(t->places[axis]) < t->lanes)
        return true;
    bool is_rotated = false;
    TW_EACH_AXIS (faster, t->seamed & TW_AXIS(axis) ? used & t->axes : 0)
        is_rotated |= t->places[faster] < t->places[axis];
    return is_rotated;
}

static double count_vectors(const tw_tally *t, tw_axes used, move *m, tw_runs *runs)
{
    m->count = 0;
    TW_EACH_AXIS (axis, t->axes)
        if (varies_along(t, used, axis))
            add_digit(m, t->box[axis], 0, t->places[axis]);
    return count_windows(m, m->to, t->lanes, runs);
}

double tw_tally_vectors(const tw_tally *t, tw_axes used)
{
    move m;
    tw_runs runs;
    return count_vectors(t, used, &m, &runs);
}

void tw_tally_load(const tw_tally *t, const int64_t *strides, tw_axes used, tw_type type,
                   bool is_scratch, tw_counts *c)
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
    double cost = is_scratch || is_uniform
                      ? 1
                      : tw_tally_straddling(t->tiling, t->costs->of[TW_COST_SPLIT_LOAD]);
    if (!is_uniform && from.length % t->lanes && !t->tiling->anatomy->target->has_masks)
        cost *= 1.5;
    c->loads += (sources ? windows : vectors) * parts * cost;
    c->shuffles += count_shuffles(sources, windows, vectors) * parts;
    if (parts == 2 && !is_scratch && !is_uniform && sources <= 1)
        c->shuffles += 2 * vectors * (sources == 0);
    c->live += is_uniform ? 0 : vectors * parts + (sources ? 2 : 0);
}

/* A read that lies a few rows from an earlier one shares its loads with it, within a box. */
static void count_read(const tw_tally *t, const tw_node *node, tw_counts *c)
{
    const tw_group *g = t->group;
    const tw_access *own =
        &g->accesses[tw_node_nominal(node) ? tw_node_nominal(node) : node->which];
    double fresh = 1;
    tw_tally_load(t, own->strides, node->uses, node->type, false, c);
    for (const tw_access *other = g->accesses + 1; other < own; other++) {
        if (other->buffer != own->buffer ||
            memcmp(other->strides, own->strides, sizeof *own->strides * (size_t)g->axis_count) != 0)
            continue;
        int64_t distance = llabs(other->offset - own->offset);
        if (t->tiling->schedule->slide && 0 < distance && distance <= TW_LONGEST_SLIDE) {
            c->shuffles = fmax(c->shuffles, tw_tally_vectors(t, node->uses));
            fresh = fmin(fresh, 0.25);
        }
        TW_EACH_AXIS (axis, t->axes & node->uses)
            if (llabs(t->places[axis]) >= t->lanes && own->strides[axis] &&
                distance % own->strides[axis] == 0)
                fresh = fmin(fresh,
                             (double)distance / (double)llabs(own->strides[axis] * t->box[axis]));
    }
    c->loads *= fresh;
}

double tw_tally_reducer(tw_op reducer)
{
    return reducer == TW_OP_LOG_ADD ? VECTOR_EXP + PAIR_JOIN : PAIR_JOIN;
}

static double operation_cost(const tw_tally *t, const tw_node *node)
{
    const tw_group *g = t->group;
    if (node->op == TW_OP_POPCOUNT && !t->tiling->anatomy->target->has_popcount)
        return BYTE_TABLE;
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
    if (node->op >= TW_OP_LOWER)
        return tw_tally_reducer(node->op);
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

static int find_stage(const tw_tally *t, int node)
{
    for (int s = 0; t->layouts && s < t->tiling->anatomy->stage_count; s++)
        if (t->tiling->anatomy->stages[s].node == node &&
            t->tiling->schedule->places[s] != TW_AT_USE)
            return s;
    return TW_NONE;
}

static void count_staged(const tw_tally *t, int stage, const tw_node *node, tw_counts *c)
{
    const tw_layout *layout = &t->layouts[stage];
    int64_t strides[TW_MAX_AXES];
    TW_EACH_AXIS (axis, t->axes)
        strides[axis] =
            layout->axes[axis].split > 1 ? layout->axes[axis].fine : layout->axes[axis].coarse;
    tw_tally_load(t, strides, node->uses, node->type, true, c);
}

static double count_bulk(const tw_tally *t, const tw_node *node)
{
    const tw_group *g = t->group;
    move m;
    tw_runs runs;
    if ((node->kind == TW_NODE_GATHER && !tw_node_nominal(node)) || node->kind == TW_NODE_SCATTER)
        return LANE_BULK * t->lanes * count_vectors(t, t->axes, &m, &runs);
    double terms = (double)tw_axes_volume(g->extents, node->over);
    bool is_unrolled = node->kind == TW_NODE_REDUCE && terms <= TW_UNROLLED_TERMS;
    return is_unrolled ? 3 * terms * tw_tally_vectors(t, node->uses) : 0;
}

tw_counts tw_tally_formula(const tw_tally *t, int root)
{
    const tw_group *g = t->group;
    double times[root + 1];
    memset(times, 0, sizeof times);
    times[root] = 1;
    tw_counts total = {0};
    for (int n = root; n >= 0; n--) {
        const tw_node *node = &g->nodes[n];
        int stage = find_stage(t, n);
        tw_counts c = {0};
        if (times[n] == 0 || !node->uses)
            continue;
        if (stage != TW_NONE)
            count_staged(t, stage, node, &c);
        else if (node->kind == TW_NODE_READ || tw_node_nominal(node))
            count_read(t, node, &c);
        else if (node->kind == TW_NODE_GATHER || node->kind == TW_NODE_SCATTER)
            c.arithmetic = BY_LANES * t->lanes * tw_tally_vectors(t, node->uses);
        else if (node->kind == TW_NODE_APPLY)
            c.arithmetic = operation_cost(t, node) * tw_tally_vectors(t, node->uses);
        double inner = times[n] * (double)tw_axes_volume(g->extents, node->over);
        if (node->kind == TW_NODE_REDUCE && stage == TW_NONE)
            total.arithmetic +=
                inner * fmax(2 * TW_FMA_LATENCY - tw_tally_vectors(t, node->uses), 0);
        total.loads += c.loads * times[n];
        total.shuffles += c.shuffles * times[n];
        total.arithmetic += c.arithmetic * times[n];
        total.live += c.live;
        total.bulk += stage == TW_NONE ? count_bulk(t, node) : 0;
        bool shifts = node->kind == TW_NODE_STAGE && !tw_shift_is_zero(&g->shifts[node->which]);
        /* Scalars do the arithmetic on indices. */
        int first = tw_node_nominal(node) || tw_node_chooses_by_index(node);
        for (int i = first; stage == TW_NONE && i < 3 && node->args[i] != TW_NONE; i++)
            times[node->args[i]] =
                shifts ? times[node->args[i]] + inner : fmax(times[node->args[i]], inner);
    }
    return total;
}

double tw_tally_cycles(const tw_tally *t, const tw_counts *c)
{
    const double *cost = t->costs->of;
    double shuffles = c->shuffles * (t->tiling->anatomy->target->has_any_shuffle ? 1 : 2.5);
    double ports[] = {
        c->arithmetic / 2 + shuffles * cost[TW_COST_SHUFFLE], shuffles * cost[TW_COST_SHUFFLE_PORT],
        c->loads * cost[TW_COST_LOAD],
        c->stores * cost[tw_tally_vector_bytes(t->tiling) < TW_LINE_BYTES ? TW_COST_NARROW_STORE
                                                                          : TW_COST_STORE]};
    double most = 0, second = 0, sum = 0;
    for (int p = 0; p < TW_COUNT(ports); p++) {
        second = fmax(second, fmin(most, ports[p]));
        most = fmax(most, ports[p]);
        sum += ports[p];
    }
    return most + cost[TW_COST_CONTENTION] * (0.2 * (sum - most) + second * second / fmax(most, 1));
}

double tw_tally_statements(const tw_counts *c)
{
    return c->loads + c->stores + c->shuffles + fmin(c->arithmetic, 1000) +
           fmax(c->bulk - EASY_BULK, 0);
}

void tw_tally_store(const tw_tally *t, tw_type type, bool is_planar, double cost, tw_counts *c)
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

tw_counts tw_tally_fold(tw_tally *t, double accumulators)
{
    const tw_group *g = t->group;
    int parts = tw_type_parts(g->nodes[g->term].type);
    move m = {0};
    tw_runs from, to;
    TW_EACH_AXIS (axis, t->axes & g->parallel)
        add_digit(&m, t->box[axis], t->places[axis], g->accesses[0].strides[axis]);
    double vectors = count_windows(&m, m.from, t->lanes, &from);
    double windows = count_windows(&m, m.to, t->lanes, &to);
    tw_counts c = {.arithmetic = accumulators / 2};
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
