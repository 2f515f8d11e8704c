/* Horizontal reduction. The items of each output are halved until one is left, with the items of
 * all outputs packed into shared vectors, so that many short sums cost about one transpose. */
#include "codegen/cpu/fold.h"

#include <string.h>

#include "base/numbers.h"
#include "codegen/ir/arithmetic.h"
#include "codegen/route.h"

typedef struct {
    tw_ir *ir;
    tw_op reducer;
    tw_type type;
    int parts;
    int *outputs, *counts; /* by point: its output's number; and by output: its items */
    int output_count, room;
    tw_lane *items[2]; /* by part, then output * room + item */
} folding;

static int output_point(const tw_frame *frame, int slot, tw_axes reduced)
{
    int point = frame->points[slot];
    TW_EACH_AXIS (axis, point == TW_NONE ? 0 : reduced & frame->grid->axes)
        point -= tw_grid_coordinate(frame->grid, point, (int)axis) * frame->grid->weights[axis];
    return point;
}

static tw_number combine(const folding *f, tw_number a, tw_number b)
{
    tw_number args[3] = {a, b, {TW_NONE, TW_NONE}};
    return tw_arithmetic_apply(f->ir, f->reducer, f->type, f->type, args, 0);
}

/* Combines whole vectors that serve the same outputs lane for lane, then lists the items. */
static void collect(folding *f, const tw_frame *from, tw_bundle totals, tw_axes reduced)
{
    int lanes = f->ir->lanes, count = from->vector_count;
    int *targets = TW_NEW(f->ir->arena, int, count *lanes);
    bool *merged = TW_NEW(f->ir->arena, bool, count);
    for (int slot = 0; slot < count * lanes; slot++)
        targets[slot] = output_point(from, slot, reduced);
    for (int v = 0; v < count; v++) {
        const int *own = targets + (ptrdiff_t)v * lanes;
        tw_number sum = {totals.real[v], totals.imag ? totals.imag[v] : TW_NONE};
        for (int u = v + 1; !merged[v] && f->room > 1 && u < count; u++) {
            if (memcmp(own, targets + (ptrdiff_t)u * lanes, sizeof *own * (size_t)lanes) != 0)
                continue;
            sum = combine(f, sum,
                          (tw_number){totals.real[u], totals.imag ? totals.imag[u] : TW_NONE});
            merged[u] = true;
        }
        for (int l = 0; !merged[v] && l < lanes; l++) {
            if (own[l] == TW_NONE)
                continue;
            if (!f->outputs[own[l]])
                f->outputs[own[l]] = ++f->output_count;
            int output = f->outputs[own[l]] - 1, at = output * f->room + f->counts[output]++;
            f->items[0][at] = (tw_lane){sum.real, l};
            f->items[1][at] = (tw_lane){sum.imag, l};
        }
    }
}

/* Routes the first or second halves of every output's items, packed, into vectors. */
static tw_id *gather_half(const folding *f, int part, int side, int vectors)
{
    tw_ir *ir = f->ir;
    tw_lane *wanted = TW_NEW(ir->arena, tw_lane, vectors * ir->lanes);
    memset(wanted, 0xff, sizeof *wanted * (size_t)(vectors * ir->lanes));
    for (int output = 0, slot = 0; output < f->output_count; output++)
        for (int i = 0, half = f->counts[output] / 2; i < half; i++)
            wanted[slot++] = f->items[part][output * f->room + side * half + i];
    tw_id *routed = TW_NEW(ir->arena, tw_id, vectors);
    tw_route(ir, wanted, vectors, routed);
    return routed;
}

/* False once every output has one item. An odd item waits for the next round. */
static bool halve(folding *f)
{
    int lanes = f->ir->lanes, pairs = 0;
    for (int output = 0; output < f->output_count; output++)
        pairs += f->counts[output] / 2;
    if (pairs == 0)
        return false;
    int vectors = (int)tw_divide_up(pairs, lanes);
    tw_id *halves[2][2] = {{NULL}};
    for (int side = 0; side < 2; side++) {
        halves[side][0] = gather_half(f, 0, side, vectors);
        halves[side][1] = f->parts == 2 ? gather_half(f, 1, side, vectors) : NULL;
    }
    for (int output = 0, slot = 0; output < f->output_count; output++) {
        int half = f->counts[output] / 2, first = output * f->room;
        for (int i = 0; i < half; i++, slot++) {
            tw_number sides[2];
            for (int side = 0; side < 2; side++)
                sides[side] =
                    (tw_number){halves[side][0][slot / lanes],
                                halves[side][1] ? halves[side][1][slot / lanes] : TW_NONE};
            tw_number sum = combine(f, sides[0], sides[1]);
            f->items[0][first + i] = (tw_lane){sum.real, slot % lanes};
            f->items[1][first + i] = (tw_lane){sum.imag, slot % lanes};
        }
        for (int part = 0; f->counts[output] % 2 && part < 2; part++)
            f->items[part][first + half] = f->items[part][first + 2 * half];
        f->counts[output] -= half;
    }
    return true;
}

tw_bundle tw_totals_fold(const tw_frame *from, tw_bundle totals, tw_op reducer, tw_type type,
                         tw_axes reduced, const tw_frame *to)
{
    const tw_grid *grid = from->grid;
    tw_ir *ir = grid->ir;
    folding f = {ir,
                 reducer,
                 type,
                 tw_type_parts(type),
                 TW_NEW(ir->arena, int, grid->point_count),
                 TW_NEW(ir->arena, int, grid->point_count),
                 .room = (int)tw_axes_volume(grid->box, reduced),
                 .items = {TW_NEW(ir->arena, tw_lane, grid->point_count),
                           TW_NEW(ir->arena, tw_lane, grid->point_count)}};
    collect(&f, from, totals, reduced);
    while (halve(&f))
        continue;
    tw_bundle result = tw_bundle_create(ir, to->vector_count, f.parts == 2);
    tw_lane *wanted = TW_NEW(ir->arena, tw_lane, to->vector_count * ir->lanes);
    for (int part = 0; part < f.parts; part++) {
        for (int slot = 0; slot < to->vector_count * ir->lanes; slot++) {
            int point = to->points[slot];
            wanted[slot] = point == TW_NONE
                               ? (tw_lane){TW_NONE, 0}
                               : f.items[part][(ptrdiff_t)(f.outputs[point] - 1) * f.room];
        }
        tw_route(ir, wanted, to->vector_count, part ? result.imag : result.real);
    }
    return result;
}
