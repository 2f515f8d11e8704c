/* Reads of tensors, with each boundary rule in closed form. */
#include "codegen/instance/builder.h"
#include "codegen/sums.h"

enum { MOST_CARRIES = 3 };

/* What the rules have made of a read so far. */
typedef struct {
    tw_builder *b;
    const tw_scope *scope;
    int settled, constant; /* the truth that a constant was met, and the first; or TW_NONE */
    int negated;           /* the truth that the sign has changed; or TW_NONE */
    int fault;
} crossing;

/* One axis on its way into range. */
typedef struct {
    int at;
    int64_t extent;
    tw_interval bounds;
} position;

static bool reflects(tw_edge edge)
{
    return edge.rule == TW_EDGE_MIRROR || edge.rule == TW_EDGE_ODD;
}

static bool wraps(tw_edge edge)
{
    return edge.rule == TW_EDGE_PERIODIC || edge.rule == TW_EDGE_ANTIPERIODIC;
}

/* The edge was crossed an odd number of times if `truth`, which is 0 or 1, holds. */
static void note_sign(crossing *c, tw_edge edge, int truth)
{
    tw_builder *b = c->b;
    if (edge.rule != TW_EDGE_ODD && edge.rule != TW_EDGE_ANTIPERIODIC)
        return;
    if (c->settled != TW_NONE)
        truth = tw_make_both(b, truth, tw_make(b, TW_OP_NOT, TW_I64, c->settled, TW_NONE));
    c->negated = c->negated == TW_NONE ? truth : tw_make(b, TW_OP_NE, TW_I64, c->negated, truth);
}

static void note_constant(crossing *c, tw_edge edge, int is_beyond)
{
    tw_builder *b = c->b;
    tw_made value = tw_convert(b, c->scope, edge.value);
    c->fault = tw_fault_join(b, c->fault, tw_fault_if(b, is_beyond, value.fault));
    bool is_first = c->settled == TW_NONE;
    c->constant = is_first || c->constant == value.value
                      ? value.value
                      : tw_make_choice(b, c->settled, c->constant, value.value);
    c->settled = is_first ? is_beyond : tw_make(b, TW_OP_OR, TW_I64, c->settled, is_beyond);
}

static bool is_near(const position *p)
{
    return p->bounds.least >= -p->extent && p->bounds.most < 2 * p->extent;
}

/* Between two mirrors, place and sign repeat every four lengths. */
static void reflect_often(crossing *c, const tw_boundary *boundary, position *p)
{
    tw_builder *b = c->b;
    int laps = tw_make_by(b, TW_OP_FLOOR_DIV, p->at, p->extent);
    int rest = tw_make_by(b, TW_OP_MOD, p->at, p->extent);
    int back = tw_make(b, TW_OP_SUB, TW_I64, tw_make_integer(b, p->extent - 1), rest);
    p->at = tw_make_choice(b, tw_make_by(b, TW_OP_BIT_AND, laps, 1), back, rest);
    for (int high = 0; high < 2; high++) {
        int half = tw_make_by(b, TW_OP_BIT_AND, tw_make_by(b, TW_OP_ADD, laps, high), 2);
        note_sign(c, high ? boundary->high : boundary->low, tw_make_by(b, TW_OP_NE, half, 0));
    }
    p->bounds = (tw_interval){0, p->extent - 1};
}

/* Where a position beyond an end goes. Only a reflection can land beyond the other. */
static int cross_end(crossing *c, tw_edge edge, bool high, int is_beyond, const position *p)
{
    tw_builder *b = c->b;
    int64_t n = p->extent;
    if (edge.rule == TW_EDGE_CONSTANT)
        note_constant(c, edge, is_beyond);
    if (!reflects(edge) && !wraps(edge))
        return tw_make_integer(b, high && n ? n - 1 : 0);
    if (reflects(edge) || is_near(p)) {
        note_sign(c, edge, is_beyond);
        return reflects(edge)
                   ? tw_make(b, TW_OP_SUB, TW_I64, tw_make_integer(b, high ? 2 * n - 1 : -1), p->at)
                   : tw_make_by(b, TW_OP_ADD, p->at, high ? -n : n);
    }
    int laps = tw_make_by(b, TW_OP_FLOOR_DIV, p->at, n);
    note_sign(c, edge, tw_make_both(b, is_beyond, tw_make_by(b, TW_OP_BIT_AND, laps, 1)));
    return tw_make_by(b, TW_OP_MOD, p->at, n);
}

/* Returns the truth that the read survives this end. */
static int apply_end(crossing *c, tw_edge edge, bool high, position *p)
{
    tw_builder *b = c->b;
    if (high ? p->bounds.most < p->extent : p->bounds.least >= 0)
        return TW_NONE;
    if (p->extent == 0 && edge.rule != TW_EDGE_CONSTANT)
        edge.rule = TW_EDGE_NONE;
    int is_beyond = tw_make_comparison(b, high ? TW_OP_GE : TW_OP_LT, p->at,
                                       tw_make_integer(b, high ? p->extent : 0));
    int moved = cross_end(c, edge, high, is_beyond, p);
    p->at = p->extent ? tw_make_choice(b, is_beyond, moved, p->at) : p->at;
    if (reflects(edge) && !is_near(p))
        p->bounds = high ? (tw_interval){INT64_MIN, p->extent - 1} : (tw_interval){0, INT64_MAX};
    return edge.rule == TW_EDGE_NONE ? tw_make(b, TW_OP_NOT, TW_I64, is_beyond, TW_NONE) : TW_NONE;
}

static const tw_form *cross_axis(crossing *c, const tw_boundary *boundary, tw_check check,
                                 const tw_form *subscript)
{
    tw_builder *b = c->b;
    position p = {tw_form_node(b, subscript), check.high, tw_form_bounds(b, subscript, NULL)};
    int start = p.at, survives = TW_NONE;
    if (p.extent && reflects(boundary->low) && reflects(boundary->high) && !is_near(&p))
        reflect_often(c, boundary, &p);
    for (int turn = 0; turn < 2; turn++) {
        bool high = turn != reflects(boundary->high);
        survives = tw_make_both(b, survives,
                                apply_end(c, high ? boundary->high : boundary->low, high, &p));
    }
    if (survives != TW_NONE && !tw_facts_confine(b, subscript, 0, p.extent))
        c->fault = tw_fault_join(b, c->fault, tw_fault_of(b, check, survives, start));
    tw_node_bounds(b, p.at);
    if (p.extent) /* which interval arithmetic cannot see through the choices */
        b->bounds[p.at] = (tw_interval){0, p.extent - 1};
    b->irregularities++;
    return tw_form_of_node(b, p.at);
}

/* Only a subscript that moves with one parallel axis, in single steps, can be kept inside. */
static void shrink_interior(tw_builder *b, const tw_form *subscript, int64_t extent)
{
    tw_axes axes = tw_form_axes(b, subscript) & b->graph->group.parallel;
    if (subscript->scale || __builtin_popcountll(axes) != 1)
        return;
    int axis = __builtin_ctzll(axes);
    int64_t step = subscript->by[axis];
    tw_form *moving = tw_form_constant(b, 0);
    moving->by[axis] = step;
    tw_interval rest = tw_form_bounds(b, subscript, moving), *interior = &b->interior[axis];
    if ((step != 1 && step != -1) || rest.least < INT64_MIN / 4 || rest.most > INT64_MAX / 4)
        return;
    interior->least = tw_max(interior->least, step > 0 ? -rest.least : rest.most - (extent - 1));
    interior->most = tw_min(interior->most, step > 0 ? extent - 1 - rest.most : rest.least);
}

static void bound_table(const tw_tensor *tensor, tw_buffer *buffer)
{
    tw_interval entries = tw_interval_of_table(tensor);
    if (entries.least == INT64_MIN && entries.most == INT64_MAX)
        return;
    buffer->is_bounded = true;
    buffer->least = entries.least;
    buffer->most = entries.most;
}

static tw_made read_by_rules(tw_builder *b, const tw_scope *s, const tw_expr *expr,
                             const tw_form **subscripts, int fault)
{
    const tw_tensor *tensor = expr->tensor;
    crossing c = {b, s, TW_NONE, TW_NONE, TW_NONE, fault};
    for (int i = 0; i < expr->count; i++) {
        tw_check check = {expr->where, NULL, tensor->name, "read", i, true, 0, tensor->extents[i]};
        if (tw_form_stays(b, subscripts[i], 0, check.high))
            continue;
        shrink_interior(b, subscripts[i], check.high);
        if (expr->boundaries)
            subscripts[i] = cross_axis(&c, &expr->boundaries[i], check, subscripts[i]);
        else
            c.fault = tw_fault_join(b, c.fault, tw_fault_outside(b, check, subscripts[i]));
    }
    tw_home *home = tw_arena_copy(b->arena, &b->homes->tensors[tensor->id], 1, sizeof *home);
    bound_table(tensor, &home->buffer);
    int value = tw_home_read(b, home, subscripts, expr->count);
    if (c.settled != TW_NONE)
        value = tw_make_choice(b, c.settled, c.constant, value);
    if (c.negated != TW_NONE)
        value = tw_make_choice(b, c.negated, tw_graph_apply(b->graph, TW_OP_NEG, value, TW_NONE),
                               value);
    return (tw_made){value, c.fault};
}

/* A shift carries into a spread axis at the edge of a sub-lattice, and so in all lanes at once.
 * With a read for each carry, those are one load, its rotations, and a choice among them. */
static tw_made read_by_carries(tw_builder *b, const tw_scope *s, const tw_expr *expr,
                               const tw_form **subscripts, int fault, uint32_t axes)
{
    if (!axes)
        return read_by_rules(b, s, expr, subscripts, fault);
    int axis = __builtin_ctz(axes);
    const tw_form *whole = subscripts[axis];
    tw_interval carries = whole->scale == 1 ? tw_node_bounds(b, whole->rest) : TW_EVERYTHING;
    if (carries.least <= -MOST_CARRIES || carries.most >= MOST_CARRIES ||
        !tw_node_applies(tw_node_at(b, whole->rest), TW_OP_FLOOR_DIV))
        return read_by_carries(b, s, expr, subscripts, fault, axes & (axes - 1));
    tw_made made = {TW_NONE, TW_NONE};
    for (int64_t carry = carries.least; carry <= carries.most; carry++) {
        const tw_form **own = tw_arena_copy(b->arena, (const void *)subscripts, (size_t)expr->count,
                                            sizeof(tw_form *));
        own[axis] = tw_form_sum(b, tw_form_sum(b, whole, tw_form_of_node(b, whole->rest), -1),
                                tw_form_constant(b, carry), 1);
        tw_made read = read_by_carries(b, s, expr, own, fault, axes & (axes - 1));
        if (carry == carries.least) {
            made = read;
            continue;
        }
        int is_less = tw_make_comparison(b, TW_OP_LT, whole->rest, tw_make_integer(b, carry));
        made.value = tw_make_choice(b, is_less, made.value, read.value);
        if (made.fault != read.fault)
            made.fault = tw_fault_join(b, tw_fault_if(b, is_less, made.fault),
                                       tw_fault_unless(b, is_less, read.fault));
    }
    return made;
}

tw_made tw_convert_read(tw_builder *b, const tw_scope *s, const tw_expr *expr)
{
    int fault = TW_NONE;
    const tw_form **subscripts = tw_forms_of(b, s, expr->args, expr->count, &fault);
    return read_by_carries(b, s, expr, subscripts, fault, expr->tensor->spread);
}
