/* Every value carries its bounds. A choice is a product with its truth, so nothing branches. */
#include "codegen/scalars.h"

#include <assert.h>

#include "base/numbers.h"

enum { MOST_LAPS = 2 }; /* a quotient with so few changes is found by comparing */

static tw_scalar fixed(int64_t constant)
{
    return (tw_scalar){TW_NONE, constant, {0, 0}};
}

tw_id tw_scalar_id(tw_ir *ir, tw_scalar x)
{
    return x.rest == TW_NONE ? tw_ir_int(ir, x.constant) : tw_ir_offset(ir, x.rest, x.constant);
}

static tw_interval range_of(tw_scalar x)
{
    return (tw_interval){x.bounds.least + x.constant, x.bounds.most + x.constant};
}

void tw_frame_learn(tw_frame *frame, tw_id id, tw_interval bounds)
{
    tw_ir *ir = frame->grid->ir;
    int64_t constant, step;
    tw_id rest = tw_ir_split(ir, id, &constant, &step);
    tw_known known = {rest, {bounds.least - constant, bounds.most - constant}, frame->known};
    frame->known = tw_arena_copy(ir->arena, &known, 1, sizeof known);
}

/* `id`, which lies within `bounds`, plus a constant. */
static tw_scalar make(const tw_scalars *s, tw_id id, tw_interval bounds, int64_t constant)
{
    int64_t own, step;
    tw_id rest = tw_ir_split(s->formulas->ir, id, &own, &step);
    if (step == 0)
        return fixed(own + constant);
    bounds = (tw_interval){bounds.least - own, bounds.most - own};
    for (const tw_known *k = s->frame->known; k; k = k->next)
        if (k->id == rest)
            bounds = (tw_interval){tw_max(bounds.least, k->bounds.least),
                                   tw_min(bounds.most, k->bounds.most)};
    bounds = (tw_interval){-tw_divide_down(-bounds.least, step) * step,
                           tw_divide_down(bounds.most, step) * step};
    /* The bounds cross only in a block that never runs. */
    if (bounds.least >= bounds.most)
        return fixed(bounds.least + own + constant);
    return (tw_scalar){rest, own + constant, bounds};
}

/* x + factor * y */
static tw_scalar add(const tw_scalars *s, tw_scalar x, tw_scalar y, int64_t factor)
{
    tw_ir *ir = s->formulas->ir;
    x.constant += factor * y.constant;
    if (y.rest == TW_NONE)
        return x;
    tw_interval scaled = tw_interval_apply(TW_OP_MUL, y.bounds, (tw_interval){factor, factor});
    tw_id rest = x.rest == TW_NONE ? tw_ir_int(ir, 0) : x.rest;
    return make(s, tw_ir_add_scaled(ir, rest, y.rest, factor),
                tw_interval_apply(TW_OP_ADD, x.bounds, scaled), x.constant);
}

static tw_scalar negation(const tw_scalars *s, tw_scalar truth)
{
    return add(s, fixed(1), truth, -1);
}

/* Whether x < limit. */
static tw_scalar below(tw_scalars *s, tw_scalar x, int64_t limit, tw_axes uses)
{
    tw_ir *ir = s->formulas->ir;
    x.constant -= limit;
    if (range_of(x).most < 0 || range_of(x).least >= 0)
        return fixed(range_of(x).most < 0);
    TW_PUSH(ir->arena, s->doubts, s->doubt_count, ((tw_doubt){x, uses}));
    return make(s, tw_ir_scalar_by(ir, TW_IR_LESS, x.rest, -x.constant), (tw_interval){0, 1}, 0);
}

static tw_scalar choose(const tw_scalars *s, tw_scalar truth, tw_scalar x, tw_scalar y)
{
    tw_ir *ir = s->formulas->ir;
    if (truth.rest == TW_NONE)
        return truth.constant ? x : y;
    tw_scalar gap = add(s, x, y, -1);
    if (gap.rest == TW_NONE)
        return add(s, y, truth, gap.constant);
    tw_id holds = tw_scalar_id(ir, truth), factor = tw_scalar_id(ir, gap);
    int64_t least =
        ir->threads ? ir->nodes[factor]->least : 0; /* a GPU's factors are not negative */
    tw_id product = tw_ir_add_scaled(
        ir, tw_ir_scalar(ir, TW_IR_TIMES, holds, tw_ir_offset(ir, factor, -least)), holds, least);
    tw_interval bounds = {tw_min(range_of(gap).least, 0), tw_max(range_of(gap).most, 0)};
    return add(s, y, make(s, product, bounds, 0), 1);
}

static tw_scalar divide(tw_scalars *s, tw_scalar x, int64_t divisor, tw_axes uses)
{
    assert(divisor > 0); /* no other quotient has bounds */
    tw_ir *ir = s->formulas->ir;
    tw_interval laps = {tw_divide_down(range_of(x).least, divisor),
                        tw_divide_down(range_of(x).most, divisor)};
    int64_t constant, step;
    tw_ir_split(ir, tw_scalar_id(ir, x), &constant, &step);
    if (laps.most - laps.least <= MOST_LAPS && step % divisor) {
        tw_scalar quotient = fixed(laps.most);
        for (int64_t lap = laps.most; lap > laps.least; lap--)
            quotient = add(s, quotient, below(s, x, lap * divisor, uses), -1);
        return quotient;
    }
    /* Points whose dividends lie between two multiples of `unit` share one division. */
    int64_t unit = tw_common_divisor(step, divisor);
    x.constant = tw_divide_down(x.constant, unit) * unit - laps.least * divisor;
    return make(s, tw_ir_scalar_by(ir, TW_IR_DIVIDE, tw_scalar_id(ir, x), divisor),
                (tw_interval){0, laps.most - laps.least}, laps.least);
}

static tw_scalar compare(tw_scalars *s, const tw_node *node, tw_scalar gap)
{
    tw_op op = node->op;
    tw_scalar truth = below(s, gap, op != TW_OP_LT && op != TW_OP_GE, node->uses);
    if (op == TW_OP_EQ || op == TW_OP_NE)
        truth = add(s, truth, below(s, gap, 0, node->uses), -1);
    return op == TW_OP_GT || op == TW_OP_GE || op == TW_OP_NE ? negation(s, truth) : truth;
}

static tw_scalar apply(tw_scalars *s, const tw_node *node, int point)
{
    tw_scalar of[3] = {0};
    for (int i = 0; i < 3 && node->args[i] != TW_NONE; i++)
        of[i] = tw_scalars_get(s, node->args[i], point);
    tw_scalar x = of[0], y = of[1];
    switch (node->op) {
    case TW_OP_CAST:
        return x;
    case TW_OP_NEG:
        return add(s, fixed(0), x, -1);
    case TW_OP_ADD:
    case TW_OP_SUB:
        return add(s, x, y, node->op == TW_OP_ADD ? 1 : -1);
    case TW_OP_MUL:
        return x.rest == TW_NONE ? add(s, fixed(0), y, x.constant)
                                 : add(s, fixed(0), x, y.constant);
    case TW_OP_FLOOR_DIV:
        return divide(s, x, y.constant, node->uses);
    case TW_OP_MOD:
        return add(s, x, divide(s, x, y.constant, node->uses), -y.constant);
    case TW_OP_MIN:
        return choose(s, below(s, add(s, x, y, -1), 0, node->uses), x, y);
    case TW_OP_MAX:
        return choose(s, below(s, add(s, x, y, -1), 0, node->uses), y, x);
    case TW_OP_NOT:
        return negation(s, x);
    case TW_OP_AND:
        return choose(s, x, y, fixed(0));
    case TW_OP_OR:
        return choose(s, x, fixed(1), y);
    case TW_OP_IF:
        return choose(s, x, y, of[2]);
    default:
        assert(node->op >= TW_OP_LT && node->op <= TW_OP_NE);
        return compare(s, node, add(s, x, y, -1));
    }
}

static tw_scalar read_cell(const tw_scalars *s, const tw_node *node)
{
    tw_ir *ir = s->formulas->ir;
    const tw_buffer *cell = &s->formulas->group->buffers[tw_node_buffer(s->formulas->group, node)];
    const tw_site *site = &s->formulas->sites[node->which];
    tw_ir_node load = tw_ir_memory(ir, TW_IR_CELL, site->pointer, site->base);
    load.type = TW_I64;
    load.least = cell->least;
    load.most = cell->most;
    return make(s, tw_ir_value(ir, load), (tw_interval){cell->least, cell->most}, 0);
}

static tw_scalar compute(tw_scalars *s, const tw_node *node, int point)
{
    const tw_frame *frame = s->frame;
    if (node->kind == TW_NODE_CONSTANT)
        return fixed(node->constant.integer);
    if (node->kind != TW_NODE_POSITION)
        return node->kind == TW_NODE_READ ? read_cell(s, node) : apply(s, node, point);
    int axis = node->which;
    tw_interval origins = {-frame->first[axis],
                           s->formulas->group->extents[axis] - frame->end[axis]};
    return make(s, frame->origin[axis], origins, tw_grid_coordinate(frame->grid, point, axis));
}

tw_scalars tw_scalars_start(const tw_formulas *formulas, const tw_frame *frame)
{
    tw_scalar **values = TW_NEW(formulas->ir->arena, tw_scalar *, formulas->group->node_count);
    return (tw_scalars){formulas, frame, values, 0, NULL};
}

/* Points that differ only along axes that a node does not use share an entry. */
tw_scalar tw_scalars_get(tw_scalars *s, int n, int point)
{
    const tw_grid *grid = s->frame->grid;
    const tw_node *node = &s->formulas->group->nodes[n];
    int64_t entry = 0, count = 1;
    TW_EACH_AXIS (axis, node->uses & grid->axes) {
        entry += count * tw_grid_coordinate(grid, point, (int)axis);
        count *= grid->box[axis];
    }
    if (!s->values[n]) {
        s->values[n] = TW_NEW(grid->ir->arena, tw_scalar, count);
        for (int64_t e = 0; e < count; e++)
            s->values[n][e].bounds.least = 1;
    }
    tw_scalar *value = &s->values[n][entry];
    if (value->bounds.least > value->bounds.most)
        *value = compute(s, node, point);
    return *value;
}
