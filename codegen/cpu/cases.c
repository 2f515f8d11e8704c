/* An edge across the lanes costs a scalar choice of address. One along them is met by few boxes,
 * whose places are known, so each of those gets a body in which its shuffles are constants. */
#include "codegen/cpu/cases.h"

#include <string.h>

#include "base/numbers.h"
#include "codegen/components.h"
#include "codegen/indices.h"
#include "codegen/scalars.h"

enum { MOST_CASES = 9, FEW_CASES = 4 };         /* of a small body, and of a large one */
enum { LARGE_BODY = 1200, FUNCTION_BODY = 50 }; /* statements */

static const double LEAST_SHARE = 0.5;

typedef struct {
    const tw_formulas *formulas;
    int gather_count;
    int *gathers;
    bool is_large;
    tw_axes components;
    tw_case_body *body;
    void *context;
} branching;

/* The scalar that the first doubt along some axes is about, and the ranges of it in which all such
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
static int find_ranges(const branching *b, const tw_frame *box, tw_axes along, ranges *r)
{
    const tw_group *g = b->formulas->group;
    tw_ir *ir = b->formulas->ir;
    tw_frame frame = *box;
    tw_axes inner = 0;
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

static int find_widest(const ranges *r)
{
    int widest = 0;
    for (int k = 1; k < r->count; k++)
        if (r->starts[k + 1] - r->starts[k] > r->starts[widest + 1] - r->starts[widest])
            widest = k;
    return widest;
}

static tw_frame narrow(const tw_frame *frame, const ranges *r, int k)
{
    tw_frame narrowed = *frame;
    tw_frame_learn(&narrowed, r->id, (tw_interval){r->starts[k], r->starts[k + 1] - 1});
    return narrowed;
}

static void run_unless(const branching *b, const tw_frame *frame, tw_id condition)
{
    tw_ir *ir = b->formulas->ir;
    if (!tw_ir_if(ir, tw_ir_add_scaled(ir, tw_ir_int(ir, 1), condition, -1)))
        return;
    b->body(b->context, frame);
    tw_ir_close(ir);
}

/* If most rows are far from every edge, those get a body with one pointer and no choices. */
static void branch_by_rows(const branching *b, const tw_frame *frame, tw_axes along)
{
    tw_ir *ir = b->formulas->ir;
    tw_frame inside = *frame;
    tw_id is_inside = tw_ir_int(ir, 1);
    double share = 1;
    while (share > LEAST_SHARE) {
        ranges r = {0};
        find_ranges(b, &inside, along & ~tw_frame_lane_axes(frame), &r);
        if (r.count < 2)
            break;
        int k = find_widest(&r);
        share *=
            (double)(r.starts[k + 1] - r.starts[k]) / (double)(r.starts[r.count] - r.starts[0]);
        is_inside = tw_ir_scalar(ir, TW_IR_TIMES, is_inside, lies_in(ir, &r, k));
        inside = narrow(&inside, &r, k);
    }
    if (share == 1 || share <= LEAST_SHARE) {
        b->body(b->context, frame);
        return;
    }
    tw_ir_open_if(ir, is_inside);
    b->body(b->context, &inside);
    tw_ir_close(ir);
    run_unless(b, frame, is_inside);
}

/* A large body with one doubtful lane at each end is not repeated: that lane is loaded apart. */
static bool find_cases(const branching *b, const tw_frame *frame, tw_axes along, ranges *r)
{
    int doubts = find_ranges(b, frame, along, r);
    return r->count > 1 && !(b->is_large && doubts <= 2 && r->count <= 3);
}

/* `room` is the number of bodies left. With too many ranges only the widest gets its own. */
static void branch(const branching *b, const tw_frame *frame, int room, bool is_usual)
{
    tw_ir *ir = b->formulas->ir;
    ranges r = {0};
    if (room < 2 || !find_cases(b, frame, tw_frame_lane_axes(frame), &r)) {
        if (is_usual && !b->is_large)
            branch_by_rows(b, frame, ~(tw_axes)0);
        else
            b->body(b->context, frame);
        return;
    }
    int widest = find_widest(&r);
    for (int k = 0; k < r.count; k++) {
        if ((r.count > room && k != widest) || !tw_ir_if(ir, lies_in(ir, &r, k)))
            continue;
        tw_frame narrowed = narrow(frame, &r, k);
        branch(b, &narrowed, r.count > room ? room - 1 : room / r.count, is_usual && k == widest);
        tw_ir_close(ir);
    }
    if (r.count > room)
        run_unless(b, frame, lies_in(ir, &r, widest));
}

static branching start_branching(const tw_formulas *formulas, const tw_frame *frame, int root,
                                 tw_case_body *body, void *context)
{
    const tw_group *g = formulas->group;
    branching b = {formulas, .body = body, .context = context};
    bool live[root + 1];
    memset(live, 0, sizeof live);
    live[root] = true;
    int statements = FUNCTION_BODY * tw_graph_count_functions(g) * frame->vector_count;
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
    /* A component's formula has only its own sites' vectors, and each has rows of its own. */
    b.components = root == g->result ? tw_group_components(g) : 0;
    statements /= (int)tw_axes_volume(frame->grid->box, b.components);
    b.is_large = statements > LARGE_BODY;
    return b;
}

static bool is_whole(const tw_frame *frame)
{
    bool whole = true;
    TW_EACH_AXIS (axis, frame->grid->axes)
        whole &= frame->end[axis] - frame->first[axis] == frame->grid->box[axis];
    return whole;
}

void tw_cases_each(const tw_formulas *formulas, const tw_frame *frame, int root, tw_case_body *body,
                   void *context)
{
    branching b = start_branching(formulas, frame, root, body, context);
    /* rows.c sorts the rows of a plain stencil. */
    bool is_usual = is_whole(frame) && !frame->grid->in_step && !b.components;
    if (b.gather_count)
        branch(&b, frame, b.is_large ? FEW_CASES : MOST_CASES, is_usual);
    else
        body(context, frame);
}

tw_interval tw_cases_middle(const tw_formulas *formulas, const tw_frame *frame, int root, int axis)
{
    branching b = start_branching(formulas, frame, root, NULL, NULL);
    ranges r = {0};
    if (!find_cases(&b, frame, TW_AXIS(axis), &r) || r.id != frame->origin[axis])
        return (tw_interval){0, formulas->group->extents[axis] - frame->grid->box[axis]};
    int k = find_widest(&r);
    return (tw_interval){r.starts[k], r.starts[k + 1] - 1};
}

void tw_cases_each_row(const tw_formulas *formulas, const tw_frame *frame, int root, int axis,
                       tw_case_body *body, void *context)
{
    branching b = start_branching(formulas, frame, root, body, context);
    branch_by_rows(&b, frame, is_whole(frame) ? ~TW_AXIS(axis) : 0);
}
