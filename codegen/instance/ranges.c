/* Gives an index an axis. A range that is not constant becomes a box around it under a mask, or,
 * if no tight box is known before the run, a ragged axis. */
#include "codegen/instance/confinement.h"

enum {
    LOWS,
    HIGHS,
    SHORT_BOX = 64,  /* is worth running whole, even if the data say where in it the range is */
    USUAL_COUNT = 32 /* what the cost model takes the length of a ragged axis to be */
};

static const int64_t LONGEST_RANGE = (int64_t)1 << 48;

bool tw_index_range(const tw_index *index, int64_t *first, int64_t *extent)
{
    if (index->low->op != TW_OP_CONSTANT || index->high->op != TW_OP_CONSTANT)
        return false;
    *first = index->low->constant.integer;
    if (__builtin_sub_overflow(index->high->constant.integer, *first, extent))
        return false;
    *extent = tw_max(*extent, 0);
    return true;
}

/* A low that is a maximum, or a high that is a minimum, is two limits. One place is left spare. */
static void add_limits(tw_builder *b, const tw_scope *s, tw_axis_range *r, int side,
                       const tw_expr *limit, int room)
{
    if (room > 1 && limit->op == (side == LOWS ? TW_OP_MAX : TW_OP_MIN)) {
        add_limits(b, s, r, side, limit->args[0], room / 2);
        add_limits(b, s, r, side, limit->args[1], room / 2);
    } else {
        r->limits[side][r->counts[side]++] = tw_form_of(b, s, limit, &r->fault);
    }
}

/* The greatest of the lows, or the least of the highs. */
static const tw_form *tightest(tw_builder *b, const tw_axis_range *r, int side)
{
    const tw_form *limit = r->limits[side][0];
    for (int k = 1; k < r->counts[side]; k++) {
        const tw_form *other = r->limits[side][k];
        tw_interval gain =
            side == LOWS ? tw_form_bounds(b, other, limit) : tw_form_bounds(b, limit, other);
        if (gain.least >= 0 || gain.most <= 0) {
            limit = gain.most <= 0 ? limit : other;
            continue;
        }
        int first = tw_form_node(b, limit);
        limit = tw_form_of_node(b, tw_make(b, side == LOWS ? TW_OP_MAX : TW_OP_MIN, TW_I64, first,
                                           tw_form_node(b, other)));
    }
    return limit;
}

static bool is_data(const tw_builder *b, const tw_form *form)
{
    const tw_group *g = &b->graph->group;
    if (!form->scale)
        return false;
    bool *live = TW_NEW(b->arena, bool, form->rest + 1);
    tw_graph_mark(g, form->rest, live);
    for (int n = 0; n <= form->rest; n++) {
        int buffer = live[n] ? tw_node_buffer(g, &g->nodes[n]) : TW_NONE;
        if (buffer != TW_NONE && !g->buffers[buffer].is_bounded)
            return true;
    }
    return false;
}

/* How far the index can get from `base`. Data's own type bounds it too loosely to count. */
static int64_t reach_from(tw_builder *b, const tw_axis_range *r, const tw_form *base, bool is_loose)
{
    int64_t reach = INT64_MAX;
    for (int k = 0; k < r->counts[HIGHS]; k++) {
        const tw_form *high = r->limits[HIGHS][k];
        int64_t most = tw_max(tw_form_bounds(b, high, base).most, 0);
        if (most <= SHORT_BOX || (most < LONGEST_RANGE && !is_loose && !is_data(b, high)))
            reach = tw_min(reach, most);
    }
    return reach;
}

/* A box that stands still keeps its reads regular, so one that moves must be much shorter. */
static bool find_box(tw_builder *b, tw_axis_range *r)
{
    int64_t least_cost = INT64_MAX;
    for (int k = 0; k < 2 * r->counts[LOWS]; k++) {
        const tw_form *low = r->limits[LOWS][k / 2];
        bool moves = k % 2;
        int64_t least = tw_form_bounds(b, low, NULL).least;
        if (!moves && least < -LONGEST_RANGE)
            continue;
        const tw_form *base = moves ? low : tw_form_constant(b, least);
        int64_t extent = reach_from(b, r, base, is_data(b, low));
        if (extent == INT64_MAX)
            continue;
        bool is_exact = r->counts[LOWS] + r->counts[HIGHS] == 2 &&
                        tw_form_bounds(b, r->limits[HIGHS][0], base).least == extent;
        int64_t cost = moves && !is_exact ? 3 * extent / 2 : extent;
        if (cost < least_cost) {
            least_cost = cost;
            r->base = base;
            r->extent = extent;
        }
    }
    return least_cost < INT64_MAX;
}

/* Cuts the range to an axis that the index subscripts. What is cut off would have failed the run,
 * so it is a fault. */
static void confine(tw_builder *b, tw_axis_range *r, const tw_confinement *c)
{
    int64_t first = c->first, end = c->end;
    int low = tw_form_node(b, tightest(b, r, LOWS)), high = tw_form_node(b, tightest(b, r, HIGHS));
    int starts_within = tw_make_by(b, TW_OP_GE, low, first);
    int is_within = tw_make_both(b, starts_within, tw_make_by(b, TW_OP_LE, high, end));
    int is_fine = tw_make(b, TW_OP_OR, TW_I64, is_within, tw_make(b, TW_OP_LE, TW_I64, high, low));
    int culprit = tw_make_choice(b, starts_within, tw_make_by(b, TW_OP_MAX, low, end), low);
    culprit = tw_make_by(b, TW_OP_ADD, tw_make_by(b, TW_OP_MUL, culprit, c->scale), c->shift);
    int fault = tw_fault_of(b, c->check, is_fine, culprit);
    int below = tw_form_suspicion(b, tightest(b, r, LOWS), first, end + 1);
    int above =
        below == TW_NONE ? TW_NONE : tw_form_suspicion(b, tightest(b, r, HIGHS), first, end + 1);
    if (above != TW_NONE)
        fault = tw_fault_if(b, tw_make(b, TW_OP_OR, TW_I64, below, above), fault);
    r->fault = tw_fault_join(b, r->fault, fault);
    r->limits[LOWS][r->counts[LOWS]++] = tw_form_constant(b, first);
    r->limits[HIGHS][r->counts[HIGHS]++] = tw_form_constant(b, end);
}

tw_axis_range tw_range_plan(tw_builder *b, const tw_scope *s, const tw_index *index,
                            const tw_body *body)
{
    tw_axis_range r = {index, .count = TW_NONE, .mask = TW_NONE, .fault = TW_NONE};
    int64_t first;
    if (tw_index_range(index, &first, &r.extent)) {
        r.base = tw_form_constant(b, first);
        return r;
    }
    b->irregularities++;
    add_limits(b, s, &r, LOWS, index->low, TW_MAX_LIMITS - 2);
    add_limits(b, s, &r, HIGHS, index->high, TW_MAX_LIMITS - 2);
    if (find_box(b, &r))
        return r;
    bool is_alike =
        !tw_form_axes(b, tightest(b, &r, LOWS)) && !tw_form_axes(b, tightest(b, &r, HIGHS));
    tw_confinement c;
    bool is_confined = body && tw_confinement_find(body, index, &c);
    if (is_confined)
        confine(b, &r, &c);
    if (is_confined && (is_alike || body->policy == TW_BOX_ALWAYS) && find_box(b, &r))
        return r;
    r.is_ragged = true;
    r.base = tightest(b, &r, LOWS);
    r.extent = tw_min(reach_from(b, &r, r.base, false), LONGEST_RANGE);
    return r;
}

int tw_axis_add(tw_builder *b, int64_t extent, tw_axes *set)
{
    tw_group *g = &b->graph->group;
    *set |= TW_AXIS(g->axis_count);
    b->reaches[g->axis_count] = g->extents[g->axis_count] = extent;
    b->interior[g->axis_count] = (tw_interval){0, extent - 1};
    return g->axis_count++;
}

static int add_axis(tw_builder *b, tw_axis_range *r, int64_t extent)
{
    tw_group *g = &b->graph->group;
    if (g->axis_count == TW_MAX_AXES - 2) { /* two are spare: complex parts, partial sums */
        tw_builder_refuse(b, b->binder, "a statement with more than 62 indices");
        g->axis_count--;
    }
    int axis = tw_axis_add(b, extent, &r->axes);
    if (r->is_ragged) {
        g->ragged |= r->axes;
        g->extents[axis] = USUAL_COUNT;
    }
    return axis;
}

/* Where a condition excludes the loop, its bounds may be anything, so it takes no steps. */
static void count_steps(tw_builder *b, tw_axis_range *r, int axis)
{
    int low = tw_form_node(b, r->base), high = tw_form_node(b, tightest(b, r, HIGHS));
    int length = tw_graph_cast(b->graph, tw_make(b, TW_OP_SUB, TW_I64, high, low), TW_U64);
    int most = tw_graph_constant(b->graph, (tw_value){.type = TW_U64, .integer = r->extent});
    length = tw_graph_cast(b->graph, tw_make(b, TW_OP_MIN, TW_U64, length, most), TW_I64);
    int is_needed = tw_make_both(b, tw_facts_truth(b, tw_node_at(b, length)->uses),
                                 tw_make(b, TW_OP_LT, TW_I64, low, high));
    r->count = tw_make_choice(b, is_needed, length, tw_make_integer(b, 0));
    r->mask = tw_make(b, TW_OP_LT, TW_I64, tw_graph_leaf(b->graph, TW_NODE_POSITION, TW_I64, axis),
                      r->count);
}

static void apply_limit(tw_builder *b, tw_axis_range *r, const tw_form *x, const tw_form *y,
                        int gap)
{
    if (!r->is_ragged && tw_form_bounds(b, y, x).least < gap) {
        int left = tw_form_node(b, x);
        int test = tw_make_comparison(b, gap ? TW_OP_LT : TW_OP_LE, left, tw_form_node(b, y));
        r->mask = tw_make_both(b, r->mask, test);
    }
    tw_facts_add_order(b, x, y, gap);
}

/* Equal pieces need no mask, and their reads stay strided. */
static int64_t piece_length(int64_t extent, int64_t most)
{
    for (int64_t pieces = most; pieces > tw_max(most / 8, 1); pieces--)
        if (extent % pieces == 0)
            return extent / pieces;
    return tw_divide_up(extent, most);
}

const tw_scope *tw_range_enter(tw_builder *b, const tw_scope *s, tw_axis_range *r, int64_t pieces)
{
    tw_form *form = tw_arena_copy(b->arena, r->base, 1, sizeof *form);
    int64_t length = pieces > 1 ? piece_length(r->extent, pieces) : r->extent;
    r->is_ragged &= r->extent > 1;
    if (length < r->extent) {
        form->by[add_axis(b, r, tw_divide_up(r->extent, length))] = length;
        r->limits[HIGHS][r->counts[HIGHS]++] =
            tw_form_sum(b, r->base, tw_form_constant(b, r->extent), 1);
    }
    int axis = length > 1 ? add_axis(b, r, length) : TW_NONE;
    if (axis != TW_NONE)
        form->by[axis] = 1;
    if (r->is_ragged)
        count_steps(b, r, axis);
    for (int k = 0; k < r->counts[LOWS]; k++)
        apply_limit(b, r, r->limits[LOWS][k], form, 0);
    for (int k = 0; k < r->counts[HIGHS]; k++)
        apply_limit(b, r, form, r->limits[HIGHS][k], 1);
    tw_facts_add_truth(b, r->mask, true);
    return tw_scope_bind(b, s, r->index, form);
}
