/* Adds up the cycles of a nest's boxes: their sums, folds and write-backs. */
#include "tuner/instructions.h"

#include <math.h>
#include <string.h>

#include "base/numbers.h"
#include "codegen/graph.h"
#include "tuner/tally.h"

enum { APART = 1 << 20, MOST_TAILS = 4 };

static void place_lanes(tw_tally *t)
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
static tw_counts count_step(tw_tally *t, double *accumulators, double *cycles)
{
    const tw_group *g = t->group;
    const tw_node *term = &g->nodes[g->term];
    place_lanes(t);
    *accumulators = tw_tally_vectors(t, t->axes) * tw_type_parts(term->type);
    tw_counts c = tw_tally_formula(t, g->term);
    bool fused = g->reducer == TW_OP_ADD && term->kind == TW_NODE_APPLY && term->op == TW_OP_MUL;
    double chain = g->reducer == TW_OP_MIN || g->reducer == TW_OP_MAX ? 3
                   : fused                                            ? tw_type_parts(term->type)
                                                                      : 1;
    bool pairs = g->reducer >= TW_OP_LOWER;
    c.arithmetic += fused ? 0 : *accumulators * (pairs ? tw_tally_reducer(g->reducer) / 2 : chain);
    chain = pairs ? 3 : chain;
    /* An operand that is used once needs no register of its own. */
    double reuse = c.arithmetic / fmax(c.live, 1);
    double needed = *accumulators + (reuse > 1.5 ? c.live : 1) + tw_type_parts(term->type);
    double spilled = fmax(needed - t->tiling->anatomy->target->registers, 0);
    double crowded = fmax(
        needed + c.shuffles / tw_type_parts(term->type) - t->tiling->anatomy->target->registers, 0);
    c.loads += 2 * spilled;
    c.stores += 3 * spilled;
    *cycles = fmax(tw_tally_cycles(t, &c), TW_FMA_LATENCY * chain * 1.1) +
              t->costs->of[TW_COST_STEP] + spilled +
              c.shuffles * t->costs->of[TW_COST_LOOP_SHUFFLE] +
              fmin(crowded, c.shuffles) * t->costs->of[TW_COST_PATTERN];
    return c;
}

static double store_cost(const tw_tiling *tiling, const tw_costs *costs)
{
    int vector = tw_tally_vector_bytes(tiling), alignment = tw_tiling_alignment(tiling);
    if (tiling->schedule->store == TW_STORE_BUFFERED)
        return costs->of[TW_COST_BUFFER];
    if (alignment >= vector || tiling->schedule->join)
        return 1;
    if (tiling->schedule->store == TW_STORE_PLAIN)
        return tw_tally_straddling(tiling, costs->of[TW_COST_SPLIT_STORE]);
    return costs->of[TW_COST_STREAM_PIECE] * vector / (alignment >= 16 ? 16 : 4);
}

static void place_as(tw_tally *t, int access)
{
    TW_EACH_AXIS (axis, t->axes)
        t->places[axis] = t->group->accesses[access].strides[axis];
}

/* A result that lies as the leading read is shuffled to lie as the output, like a load of that. */
static void count_turn(tw_tally *t, tw_counts *result)
{
    const tw_group *g = t->group;
    tw_counts turn = {0};
    place_as(t, 0);
    tw_tally_load(t, g->accesses[t->tiling->anatomy->leader].strides, g->parallel,
                  g->buffers[0].type, true, &turn);
    result->shuffles += turn.shuffles;
    result->live = turn.live;
}

/* One box of the parallel axes through all passes. */
static tw_effort box_effort(tw_tally *t, double stores)
{
    const tw_group *g = t->group;
    const tw_layout *layouts = t->layouts;
    const double *cost = t->costs->of;
    tw_effort effort = {0};
    tw_counts back = {0};
    double passes = (double)t->tiling->passes;
    if (g->term != TW_NONE) {
        double accumulators, cycles,
            steps = (double)tw_tiling_count(t->tiling, TW_AT_USE, g->reduced);
        tw_counts step = count_step(t, &accumulators, &cycles);
        int ordered[TW_MAX_AXES], count = tw_tiling_order(t->tiling, g->reduced, ordered);
        int64_t trips = 1;
        while (count-- > 0 && trips == 1)
            trips =
                tw_divide_up(t->tiling->tiles[TW_AT_INNER][ordered[count]], t->box[ordered[count]]);
        effort.cycles =
            steps * (cycles + cost[TW_COST_LOOP] / (double)trips) + passes * cost[TW_COST_SUM];
        effort.statements = (tw_tally_statements(&step) + 2 * accumulators) *
                            (double)tw_tiling_variants(t->tiling, t->box, g->reduced);
        back = tw_tally_fold(t, accumulators);
        t->layouts = NULL;
        t->seamed = 0;
    }
    tw_axes axes = t->axes;
    t->axes &= g->parallel;
    place_as(t, t->tiling->anatomy->leader);
    tw_counts result =
        tw_tally_formula(t, passes > 1 && g->update != TW_NONE ? g->update : g->result);
    if (t->tiling->anatomy->leader)
        count_turn(t, &result);
    back.loads += result.loads;
    back.shuffles += result.shuffles;
    back.arithmetic += result.arithmetic;
    back.bulk += result.bulk;
    tw_tally_store(t, g->buffers[0].type, false, stores, &back);
    double spilled =
        g->term == TW_NONE && result.shuffles ? fmax(result.live - 2 * t->lanes, 0) : 0;
    effort.cycles +=
        passes * (tw_tally_cycles(t, &back) * (g->term == TW_NONE ? 1 : cost[TW_COST_WRITE_BACK]) +
                  cost[TW_COST_BOX] + spilled * cost[TW_COST_SPILL]);
    effort.statements += tw_tally_statements(&back) * (passes > 1 ? 1.5 : 1) + 10;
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
    tw_tally t = {tiling, g, costs, tiling->lanes, .box = box, .layouts = layouts};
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
    tw_tally t = {tiling, tiling->anatomy->group, costs, tiling->lanes, .box = box};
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
    tw_counts c = tw_tally_formula(&t, s->node);
    tw_tally_store(&t, layout.type, unit == 1, 1.2, &c);
    return (tw_effort){boxes * (tw_tally_cycles(&t, &c) * costs->of[TW_COST_PACKING] +
                                costs->of[TW_COST_PACKED_BOX]) +
                           costs->of[TW_COST_TILE],
                       variants * (tw_tally_statements(&c) + 10)};
}
