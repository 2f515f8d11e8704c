/* One box of the output: its sum in registers, then its result. */
#include "codegen/cpu/box.h"

#include "base/numbers.h"
#include "codegen/cpu/ahead.h"
#include "codegen/cpu/cases.h"
#include "codegen/cpu/fold.h"
#include "codegen/masks.h"
#include "codegen/scalars.h"

enum { MASKED_TERMS = 32 }; /* along an axis, between two looks at a mask */

typedef struct {
    tw_nest *nest;
    tw_bundle totals;
    int term;
} summing;

/* The lanes of a partial box of the reduced axes keep their places; those outside it sit out. */
static void add_case(void *context, const tw_frame *box)
{
    const summing *s = context;
    const tw_group *g = s->nest->group;
    tw_ir *ir = s->nest->ir;
    tw_frame frame = *box;
    tw_bundle totals = tw_bundle_create(ir, box->vector_count, s->totals.imag);
    uint32_t *kept = TW_NEW(ir->arena, uint32_t, box->vector_count);
    frame.points = TW_NEW(ir->arena, int, box->vector_count * ir->lanes);
    frame.vector_count = 0;
    for (int v = 0; v < box->vector_count; v++) {
        int at = frame.vector_count;
        for (int l = 0; l < ir->lanes; l++) {
            int point = box->points[v * ir->lanes + l];
            bool holds = point != TW_NONE && tw_frame_holds(box, point, g->reduced);
            frame.points[at * ir->lanes + l] = holds ? point : TW_NONE;
        }
        kept[at] = tw_frame_mask(box, v) & ~tw_frame_mask(&frame, at);
        totals.real[at] = s->totals.real[v];
        if (totals.imag)
            totals.imag[at] = s->totals.imag[v];
        frame.vector_count += tw_frame_mask(&frame, at) != 0;
    }
    tw_formula_accumulate(&s->nest->staged, &frame, g->reducer, s->term, totals, kept);
}

static void add_box(void *context, const tw_frame *box, bool is_typical)
{
    (void)is_typical;
    const summing *s = context;
    tw_cases_each(&s->nest->staged, box, s->term, add_case, context);
}

/* The corners of a tile; but along `boxed`, those of a box in it. */
typedef struct {
    tw_id first[TW_MAX_AXES], last[TW_MAX_AXES];
} corners;

static corners find_corners(const tw_nest *n, const tw_tile *tile, const tw_frame *box,
                            tw_axes boxed)
{
    corners c = {{0}, {0}};
    TW_EACH_AXIS (axis, n->group->parallel | n->group->reduced) {
        const tw_span *span = &tile->axes[axis];
        bool is_boxed = boxed & TW_AXIS(axis);
        c.first[axis] =
            is_boxed ? tw_ir_offset(n->ir, box->origin[axis], box->first[axis]) : span->first;
        tw_id end = is_boxed ? tw_ir_offset(n->ir, box->origin[axis], box->end[axis])
                             : tw_ir_add_scaled(n->ir, span->first, span->length, 1);
        c.last[axis] = tw_ir_offset(n->ir, end, -1);
    }
    return c;
}

/* A piece of a masked sum is skipped if no term counts, and goes without its mask if all do. */
static void add_piece(summing *s, const tw_tile *piece, const tw_frame *frame)
{
    tw_nest *n = s->nest;
    int mask = n->tiling->anatomy->term_mask;
    if (mask == TW_NONE) {
        tw_tile_each_box(piece, &n->reduced, frame, add_box, s);
        return;
    }
    corners c = find_corners(n, piece, frame, n->group->parallel);
    tw_id all = tw_mask_must_hold(&n->plain, mask, c.first, c.last);
    tw_id some =
        tw_ir_add_scaled(n->ir, tw_mask_may_hold(&n->plain, mask, c.first, c.last), all, -1);
    for (int is_masked = 0; is_masked < 2; is_masked++) {
        s->term = is_masked ? n->group->term : n->group->nodes[n->group->term].args[1];
        if (!tw_ir_if(n->ir, is_masked ? some : all))
            continue;
        tw_tile_each_box(piece, &n->reduced, frame, add_box, s);
        tw_ir_close(n->ir);
    }
}

static void size_pieces(const tw_nest *n, bool is_typical, int64_t *sizes)
{
    int mask = n->tiling->anatomy->term_mask;
    TW_EACH_AXIS (axis, n->group->reduced) {
        sizes[axis] = is_typical ? n->pieces[axis] : n->tiling->tiles[TW_AT_INNER][axis];
        int64_t box = n->schedule->box[axis];
        if (mask != TW_NONE && n->group->nodes[mask].uses & TW_AXIS(axis))
            sizes[axis] = tw_min(sizes[axis], tw_round_up(tw_max(MASKED_TERMS, 4 * box), box));
    }
}

static tw_bundle sum_box(tw_nest *n, const tw_frame *box, const tw_frame *output, bool is_typical)
{
    const tw_group *g = n->group;
    tw_type type = g->nodes[g->term].type;
    tw_frame frame = *box;
    tw_frame_arrange(&frame, n->schedule->lanes, n->schedule->lane_count, g->parallel);
    summing s = {n, tw_totals_declare(n->ir, g->reducer, type, frame.vector_count), g->term};
    tw_tile piece = *n->tile;
    int64_t sizes[TW_MAX_AXES];
    size_pieces(n, is_typical, sizes);
    tw_id count = tw_tile_count(n->ir, &piece, &n->reduced, sizes);
    tw_tile_narrow(n->ir, &piece, &n->reduced, sizes,
                   tw_ir_loop(n->ir, tw_ir_int(n->ir, 0), count));
    if (is_typical)
        tw_prefetcher_tick(&n->prefetcher);
    add_piece(&s, &piece, &frame);
    tw_ir_close(n->ir);
    tw_ir_pin_loads(n->ir);
    return tw_totals_fold(&frame, tw_totals_get(n->ir, s.totals, frame.vector_count), g->reducer,
                          type, g->reduced, output);
}

typedef struct {
    tw_nest *nest;
    const tw_formulas *formulas;
    const tw_site *site;
    int node;
    tw_bundle total;
} writing;

static void write_case(void *context, const tw_frame *frame)
{
    const writing *w = context;
    tw_nest *n = w->nest;
    tw_bundle values = tw_formula_evaluate(w->formulas, frame, w->node, w->total);
    if (n->schedule->join)
        tw_joiner_store(&n->joiner, frame, w->site, values);
    else if (!n->tiling->anatomy->scatters)
        tw_frame_store(frame, w->site, values,
                       n->schedule->store == TW_STORE_STREAM ? n->group->buffers[0].phase
                                                             : TW_NONE);
}

static const tw_site *written_site(const tw_nest *n)
{
    return n->schedule->store == TW_STORE_BUFFERED ? &n->buffer : &n->sites[0];
}

void tw_box_arrange(const tw_nest *n, tw_frame *frame)
{
    int leader = n->tiling->anatomy->leader;
    tw_frame_arrange_as(frame, leader ? &n->sites[leader] : written_site(n), n->group->parallel);
    /* A partial box lies at one end of its axis. */
    TW_EACH_AXIS (axis, n->schedule->run_time ? 0 : n->group->parallel & ~n->schedule->windowed) {
        int64_t origin =
            frame->first[axis] ? -frame->first[axis] : n->group->extents[axis] - frame->end[axis];
        if (frame->first[axis] || frame->end[axis] < n->schedule->box[axis])
            tw_frame_learn(frame, frame->origin[axis], (tw_interval){origin, origin});
    }
}

static void compute_box(tw_nest *n, const tw_frame *box, bool is_typical)
{
    const tw_group *g = n->group;
    const tw_site *site = written_site(n);
    tw_frame frame = *box;
    if (is_typical && g->term == TW_NONE)
        tw_prefetcher_tick(&n->prefetcher);
    tw_ahead_fetch(n->tiling, n->sites, box, n->tile, n->next);
    tw_ir_pin_loads(n->ir);
    tw_box_arrange(n, &frame);
    if (n->schedule->prefetch & TW_PREFETCH_BOX && !n->tiling->anatomy->scatters)
        tw_frame_prefetch(&frame, site, TW_IR_PREFETCH);
    tw_bundle total = g->term == TW_NONE ? (tw_bundle){0} : sum_box(n, box, &frame, is_typical);
    const tw_formulas *formulas = g->term == TW_NONE ? &n->staged : &n->plain;
    const tw_id first = g->update == g->result ? tw_ir_int(n->ir, 1) : n->is_first_pass;
    const tw_id conditions[] = {first, tw_ir_add_scaled(n->ir, tw_ir_int(n->ir, 1), first, -1)};
    for (int later = 0; later < 2; later++) {
        if (!tw_ir_if(n->ir, conditions[later]))
            continue;
        writing w = {n, formulas, site, later ? g->update : g->result, total};
        tw_cases_each(formulas, &frame, w.node, write_case, &w);
        tw_ir_close(n->ir);
    }
}

bool tw_box_skip_unwritten(tw_nest *n, const tw_tile *tile, const tw_frame *box)
{
    int mask = n->tiling->anatomy->write_mask;
    if (mask == TW_NONE)
        return false;
    corners c = find_corners(n, tile, box, box ? n->group->parallel : 0);
    return tw_ir_if(n->ir, tw_mask_may_hold(&n->plain, mask, c.first, c.last));
}

void tw_box_run(void *context, const tw_frame *box, bool is_typical)
{
    tw_nest *n = context;
    bool may_skip = tw_box_skip_unwritten(n, n->tile, box);
    compute_box(n, box, is_typical);
    if (may_skip)
        tw_ir_close(n->ir);
}
