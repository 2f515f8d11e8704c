/* An edge across the lanes costs a scalar choice of address. One along them is met by few boxes,
 * whose places are known, so each of those gets a body in which its shuffles are constants. */
#include "codegen/edges.h"

#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "codegen/anatomy.h"
#include "codegen/graph.h"
#include "codegen/indices.h"
#include "codegen/route.h"

enum {
    MOST_BASES = 5,    /* of one vector; with more, a gather is as good */
    MOST_RECORD = 128, /* elements */
    MOST_CASES = 9,
    FEW_CASES = 4,    /* for a body of more than */
    LARGE_BODY = 1200 /* statements */
};

/* Writes where each lane of a gather's real part lies. False if a vector has too many bases. */
static bool find_sources(tw_scalars *s, const tw_node *gather, tw_whence *sources)
{
    const tw_frame *frame = s->frame;
    tw_ir *ir = frame->grid->ir;
    int64_t reals = tw_buffer_reals(&s->formulas->group->buffers[gather->which]);
    tw_id zero = tw_ir_int(ir, 0), base = zero, rest = TW_NONE;
    for (int slot = 0, bases = 0; slot < frame->vector_count * ir->lanes; slot++) {
        bases = slot % ir->lanes ? bases : 0;
        sources[slot] = (tw_whence){TW_NONE, 0};
        if (frame->points[slot] == TW_NONE)
            continue;
        tw_scalar offset = tw_scalars_get(s, gather->args[0], frame->points[slot]);
        if (offset.rest != rest)
            base = offset.rest == TW_NONE ? zero : tw_ir_add_scaled(ir, zero, offset.rest, reals);
        rest = offset.rest;
        sources[slot] = (tw_whence){base, offset.constant * reals};
        int same = slot - slot % ir->lanes;
        while (sources[same].base != base)
            same++;
        bases += same == slot;
        if (bases > MOST_BASES)
            return false;
    }
    return true;
}

/* The axes along which some vector of a frame runs. */
static tw_axes lane_axes(const tw_frame *frame)
{
    const tw_grid *grid = frame->grid;
    int lanes = grid->ir->lanes;
    tw_axes axes = 0;
    for (int slot = 0, first = TW_NONE; slot < frame->vector_count * lanes; slot++) {
        int point = frame->points[slot];
        first = slot % lanes && first != TW_NONE ? first : point;
        TW_EACH_AXIS (axis, point == TW_NONE ? 0 : grid->axes & ~axes)
            if (tw_grid_coordinate(grid, point, (int)axis) !=
                tw_grid_coordinate(grid, first, (int)axis))
                axes |= TW_AXIS(axis);
    }
    return axes;
}

/* Of a read or a regular gather; otherwise 0. */
static int access_of(const tw_node *node)
{
    return node->kind == TW_NODE_READ ? node->which : tw_node_nominal(node);
}

/* Lists the reads, or the gathers, whose elements lie among those of node `n`, as the fields of
 * records do. One network of shuffles then parts them all. */
static int find_fields(const tw_scalars *s, int n, const tw_bundle *values, int *fields)
{
    const tw_group *g = s->formulas->group;
    const tw_access *own = &g->accesses[access_of(&g->nodes[n])];
    int64_t record = INT64_MAX;
    TW_EACH_AXIS (axis, lane_axes(s->frame) & g->nodes[n].uses)
        record = tw_min(record, llabs(own->strides[axis]));
    int count = 0;
    fields[count++] = n;
    for (int m = 0; record <= MOST_RECORD && count < record && m < g->node_count; m++) {
        const tw_access *other = &g->accesses[access_of(&g->nodes[m])];
        if (m != n && !values[m].real && g->nodes[m].kind == g->nodes[n].kind &&
            other != g->accesses && other->buffer == own->buffer &&
            tw_divide_down(other->offset, record) == tw_divide_down(own->offset, record) &&
            memcmp(other->strides, own->strides, sizeof own->strides) == 0)
            fields[count++] = m;
    }
    return count;
}

/* A field that is read only at a shifted place might lie outside its buffer here. */
static bool may_load_fields(const tw_group *g, const tw_site *site)
{
    bool may = site->guard == TW_NONE;
    for (int axis = 0; axis < g->axis_count; axis++)
        may &= site->strides[axis] == TW_NONE;
    for (int k = 0; k < g->shift_count; k++)
        may &= tw_shift_is_zero(&g->shifts[k]);
    return may;
}

void tw_edges_load(tw_scalars *s, int n, tw_bundle *values)
{
    const tw_group *g = s->formulas->group;
    tw_ir *ir = s->formulas->ir;
    const tw_site *site = &s->formulas->sites[access_of(&g->nodes[n])];
    int fields[MOST_RECORD], count = find_fields(s, n, values, fields);
    bool is_read = g->nodes[n].kind == TW_NODE_READ;
    if (is_read && (count == 1 || !may_load_fields(g, site)))
        return;
    int parts = tw_type_parts(g->nodes[n].type), vectors = s->frame->vector_count;
    ptrdiff_t slots = (ptrdiff_t)vectors * ir->lanes;
    tw_whence *sources = TW_NEW(ir->arena, tw_whence, slots * parts * count);
    for (int f = 0; f < count; f++) {
        tw_whence *own = sources + slots * parts * f;
        if (is_read)
            tw_frame_sources(s->frame, &s->formulas->sites[g->nodes[fields[f]].which], own);
        else if (!find_sources(s, &g->nodes[fields[f]], own))
            return;
        for (int slot = 0; parts == 2 && slot < slots; slot++)
            own[slots + slot] =
                (tw_whence){own[slot].base, own[slot].offset + site->layout.imaginary};
    }
    tw_id *loaded = tw_sources_load(s->frame, site, sources, count * parts * vectors);
    for (int f = 0; f < count; f++, loaded += (ptrdiff_t)parts * vectors)
        values[fields[f]] = (tw_bundle){loaded, parts == 2 ? loaded + vectors : NULL};
}

/* Of the lanes of a vector, those in `always` hold a condition, and those in `maybe` hold it if the
 * scalar `truth` does. */
typedef struct {
    uint32_t always, maybe;
    tw_id truth;
} verdict;

static bool find_verdict(tw_scalars *s, int condition, int vector, verdict *found)
{
    tw_ir *ir = s->formulas->ir;
    *found = (verdict){0, 0, TW_NONE};
    for (int l = 0; l < ir->lanes; l++) {
        int point = s->frame->points[vector * ir->lanes + l];
        if (point == TW_NONE)
            continue;
        tw_scalar truth = tw_scalars_get(s, condition, point);
        if (truth.rest == TW_NONE) {
            found->always |= (uint32_t)truth.constant << l;
            continue;
        }
        if (found->maybe && found->truth != tw_scalar_id(ir, truth))
            return false;
        found->truth = tw_scalar_id(ir, truth);
        found->maybe |= 1U << l;
    }
    return true;
}

static tw_id blend(tw_ir *ir, verdict v, uint32_t held, tw_id yes, tw_id no)
{
    tw_id either = TW_NONE, chosen;
    if (v.maybe) {
        tw_ir_node test = tw_ir_blank(TW_IR_TRUTH, ir->nodes[yes]->type);
        test.form = TW_IR_CONDITION;
        test.args[0] = v.truth;
        either = tw_ir_select(ir, tw_ir_value(ir, test), yes, no);
    }
    tw_lane wanted[TW_MAX_LANES];
    for (int l = 0; l < ir->lanes; l++) {
        tw_id from = v.maybe >> l & 1 ? either : v.always >> l & 1 ? yes : no;
        wanted[l] = (tw_lane){held >> l & 1 ? from : TW_NONE, l};
    }
    tw_route(ir, wanted, 1, &chosen);
    return chosen;
}

tw_bundle tw_edges_choose(tw_scalars *s, int condition, tw_bundle yes, tw_bundle no)
{
    tw_ir *ir = s->formulas->ir;
    tw_bundle chosen = tw_bundle_create(ir, s->frame->vector_count, yes.imag);
    for (int v = 0; v < s->frame->vector_count; v++) {
        uint32_t held = tw_frame_mask(s->frame, v);
        verdict found;
        if (!find_verdict(s, condition, v, &found))
            return (tw_bundle){0};
        chosen.real[v] = blend(ir, found, held, tw_arithmetic_value(ir, yes.real[v], TW_I64),
                               tw_arithmetic_value(ir, no.real[v], TW_I64));
        if (yes.imag)
            chosen.imag[v] = blend(ir, found, held, yes.imag[v], no.imag[v]);
    }
    return chosen;
}

typedef struct {
    const tw_formulas *formulas;
    int gather_count;
    int *gathers;
    bool is_large;
    tw_case_body *body;
    void *context;
} branching;

/* The scalar that the first doubt along the lanes is about, and the ranges of it in which all such
 * doubts are settled: from starts[k] up to starts[k + 1]. */
typedef struct {
    tw_id id;
    int count;
    int64_t *starts;
} ranges;

static void add_doubt(tw_ir *ir, tw_scalar of, ranges *r)
{
    int64_t constant, step;
    tw_ir_split(ir, of.rest, &constant, &step);
    int64_t start = -tw_divide_down(of.constant, step) * step;
    if (!r->count) {
        r->id = of.rest;
        TW_PUSH(ir->arena, r->starts, r->count, of.bounds.least);
        TW_PUSH(ir->arena, r->starts, r->count, of.bounds.most + step);
    }
    int at = 0;
    while (at < r->count && r->starts[at] < start)
        at++;
    if (of.rest != r->id || at == 0 || at == r->count || r->starts[at] == start)
        return;
    TW_PUSH(ir->arena, r->starts, r->count, start);
    memmove(r->starts + at + 1, r->starts + at, sizeof start * (size_t)(r->count - 1 - at));
    r->starts[at] = start;
}

/* Inner reductions are tried at their first and last terms. Gives the most doubts of one gather. */
static int find_ranges(const branching *b, const tw_frame *box, ranges *r)
{
    const tw_group *g = b->formulas->group;
    tw_ir *ir = b->formulas->ir;
    tw_frame frame = *box;
    tw_axes along = lane_axes(box), inner = 0;
    int most = 0;
    for (int i = 0; i < b->gather_count; i++)
        inner |= g->nodes[b->gathers[i]].uses & ~(g->parallel | g->reduced);
    for (int last = 0; last <= (inner != 0); last++) {
        TW_EACH_AXIS (axis, inner)
            frame.origin[axis] = tw_ir_int(ir, last * (g->extents[axis] - 1));
        tw_scalars s = tw_scalars_start(b->formulas, &frame);
        for (int i = 0; i < b->gather_count; i++) {
            int doubts = 0, d = s.doubt_count;
            for (int slot = 0; slot < frame.vector_count * ir->lanes; slot++)
                if (frame.points[slot] != TW_NONE &&
                    tw_frame_holds(&frame, frame.points[slot], g->reduced))
                    tw_scalars_get(&s, g->nodes[b->gathers[i]].args[0], frame.points[slot]);
            for (; d < s.doubt_count; d++) {
                doubts += (s.doubts[d].uses & along) != 0;
                if (s.doubts[d].uses & along)
                    add_doubt(ir, s.doubts[d].of, r);
            }
            most = (int)tw_max(most, doubts);
        }
    }
    r->count -= r->count > 0;
    return most;
}

static tw_id lies_in(tw_ir *ir, const ranges *r, int k)
{
    tw_id before = k ? tw_ir_scalar_by(ir, TW_IR_LESS, r->id, r->starts[k]) : tw_ir_int(ir, 0);
    tw_id within = k + 1 < r->count ? tw_ir_scalar_by(ir, TW_IR_LESS, r->id, r->starts[k + 1])
                                    : tw_ir_int(ir, 1);
    return tw_ir_add_scaled(ir, within, before, -1);
}

/* `room` is the number of bodies left. With too many ranges only the widest gets its own. A large
 * body with one doubtful lane at each end is not repeated: that lane is loaded apart. */
static void branch(const branching *b, const tw_frame *frame, int room)
{
    tw_ir *ir = b->formulas->ir;
    ranges r = {0};
    int doubts = room < 2 ? 0 : find_ranges(b, frame, &r), widest = 0;
    if (r.count < 2 || (b->is_large && doubts <= 2 && r.count <= 3)) {
        b->body(b->context, frame);
        return;
    }
    for (int k = 1; k < r.count; k++)
        if (r.starts[k + 1] - r.starts[k] > r.starts[widest + 1] - r.starts[widest])
            widest = k;
    for (int k = 0; k < r.count; k++) {
        if ((r.count > room && k != widest) || !tw_ir_if(ir, lies_in(ir, &r, k)))
            continue;
        tw_frame narrowed = *frame;
        tw_frame_learn(&narrowed, r.id, (tw_interval){r.starts[k], r.starts[k + 1] - 1});
        branch(b, &narrowed, r.count > room ? room - 1 : room / r.count);
        tw_ir_close(ir);
    }
    if (r.count > room &&
        tw_ir_if(ir, tw_ir_add_scaled(ir, tw_ir_int(ir, 1), lies_in(ir, &r, widest), -1))) {
        b->body(b->context, frame);
        tw_ir_close(ir);
    }
}

void tw_edges_each_case(const tw_formulas *formulas, const tw_frame *frame, int root,
                        tw_case_body *body, void *context)
{
    const tw_group *g = formulas->group;
    branching b = {formulas, .body = body, .context = context};
    bool live[root + 1];
    memset(live, 0, sizeof live);
    live[root] = true;
    int statements = 0;
    for (int n = root; n >= 0; n--) {
        const tw_node *node = &g->nodes[n];
        statements += live[n] * frame->vector_count * tw_type_parts(node->type);
        if (!live[n] || (formulas->staged && formulas->staged[n]))
            continue;
        if (tw_node_nominal(node))
            TW_PUSH(formulas->ir->arena, b.gathers, b.gather_count, n);
        for (int i = tw_node_chooses_by_index(node); !tw_node_nominal(node) && i < 3; i++)
            if (node->args[i] != TW_NONE)
                live[node->args[i]] = true;
    }
    b.is_large = statements > LARGE_BODY;
    branch(&b, frame, !b.gather_count ? 1 : b.is_large ? FEW_CASES : MOST_CASES);
}
