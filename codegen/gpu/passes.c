/* The main loop: each pass adds one inner tile of the sum, while the stages of later ones arrive.
 */
#include "base/numbers.h"
#include "codegen/gpu/thread.h"
#include "codegen/graph.h"

typedef struct {
    tw_thread *t;
    tw_id first, count; /* this block's passes */
    int depth;          /* copies of each stage */
    int points;
    tw_bundle totals;
} summing;

static tw_corner find_pass(const summing *s, tw_id step)
{
    tw_thread *t = s->t;
    tw_corner corner = t->corner;
    int order[TW_MAX_AXES];
    tw_id number = tw_ir_add_scaled(t->ir, s->first, step, 1);
    for (int k = tw_tiling_order(&t->shape->tiling, t->group->reduced, order) - 1; k >= 0; k--) {
        int64_t tiles = tw_divide_up(t->group->extents[order[k]], t->schedule->inner[order[k]]);
        tw_corner_move(t, &corner, order[k],
                       k ? tw_ir_scalar_by(t->ir, TW_IR_REMAINDER, number, tiles) : number);
        number = tw_ir_scalar_by(t->ir, TW_IR_DIVIDE, number, tiles);
    }
    return corner;
}

static tw_id slot_of(const summing *s, tw_id step)
{
    return tw_ir_scalar_by(s->t->ir, TW_IR_REMAINDER, step, s->depth);
}

static void fill(const summing *s, tw_id step)
{
    tw_corner corner = find_pass(s, step);
    tw_stages_fill(s->t, &corner, slot_of(s, step),
                   tw_ir_scalar(s->t->ir, TW_IR_LESS, step, s->count));
}

/* The values of one factor that a lane brings to a product, by part; `count` is 0 for a part that
 * is known to be zero. */
typedef struct {
    int count[2];
    tw_id values[2][8];
} fragment;

/* A term that does not count is zero in both factors, since the other may be infinite. */
static void add_to_fragment(const summing *s, const tw_spot *spot, int line, fragment *f)
{
    tw_thread *t = s->t;
    int node = t->shape->factors[line];
    tw_bundle value = tw_formula_evaluate(&t->staged, &spot->frame, node, (tw_bundle){0});
    tw_type type = tw_type_is_integer(t->group->nodes[node].type) ? TW_U64 : TW_F64;
    tw_id zero = tw_ir_constant(t->ir, (tw_value){.type = type}),
          counts = spot->counts[TW_SUM_LINE];
    for (int part = 0; part < (value.imag && !tw_node_is_widened(t->group, node) ? 2 : 1); part++) {
        tw_id id = tw_ir_convert(t->ir, part ? value.imag[0] : value.real[0], type);
        f->values[part][f->count[part]++] =
            counts == tw_ir_int(t->ir, 1) ? id : tw_ir_select(t->ir, counts, id, zero);
    }
}

/* The fragments along a line for the terms from `term` on. One of the rows has two points. */
static fragment *load_fragments(const summing *s, const tw_corner *corner, int batch, int line,
                                int term)
{
    tw_thread *t = s->t;
    int points = tw_line_points(&t->terms.deal->lines[line]), each = line == TW_ROW_LINE ? 2 : 1;
    fragment *fragments = TW_NEW(t->ir->arena, fragment, points / each);
    tw_spot spot = tw_spot_start(&t->grid, corner);
    tw_spot_move(&spot, &t->terms, corner, TW_BATCH_LINE, batch);
    for (int k = term; k < term + t->schedule->mma / 4; k++) {
        tw_spot_move(&spot, &t->terms, corner, TW_SUM_LINE, k);
        for (int point = 0; point < points; point++) {
            tw_spot_move(&spot, &t->terms, corner, line, point);
            add_to_fragment(s, &spot, line, &fragments[point / each]);
        }
    }
    return fragments;
}

/* Adds part `a` of the rows times part `b` of the columns to the totals at `points`. */
static void multiply(const summing *s, const fragment *rows, int a, const fragment *columns, int b,
                     const int *points)
{
    tw_ir *ir = s->t->ir;
    if (!rows->count[a] || !columns->count[b])
        return;
    tw_ir_term terms[12];
    tw_ir_node product = tw_ir_blank(TW_IR_MMA, TW_F64);
    product.number = s->t->schedule->mma;
    product.terms = terms;
    for (int i = 0; i < 4; i++)
        product.args[i] = (a == b ? s->totals.real : s->totals.imag)[points[i]];
    for (int i = 0; i < rows->count[a]; i++)
        terms[product.count++] = (tw_ir_term){rows->values[a][i], 1};
    for (int i = 0; i < columns->count[b]; i++) {
        tw_id value = columns->values[b][i];
        terms[product.count++] =
            (tw_ir_term){a && b ? tw_ir_apply(ir, TW_OP_NEG, value, TW_NONE) : value, 1};
    }
    tw_ir_statement(ir, product);
}

/* A column's two totals are the same point of two neighbouring boxes. */
static void add_products(const summing *s, const tw_corner *corner, int batch, int term)
{
    const tw_line *lines = s->t->terms.deal->lines;
    int columns = tw_line_points(&lines[TW_COLUMN_LINE]),
        rows = tw_line_points(&lines[TW_ROW_LINE]);
    int box = lines[TW_COLUMN_LINE].box_points;
    const fragment *a = load_fragments(s, corner, batch, TW_ROW_LINE, term);
    const fragment *b = load_fragments(s, corner, batch, TW_COLUMN_LINE, term);
    for (int parts = 0; parts < 4; parts++) {
        for (int row = 0; row < rows; row += 2) {
            for (int column = 0; column < columns; column++) {
                int at = (batch * rows + row) * 2 * columns + column / box * box + column;
                const int points[] = {at, at + box, at + 2 * columns, at + 2 * columns + box};
                multiply(s, &a[row / 2], parts / 2, &b[column], parts % 2, points);
            }
        }
    }
}

/* The copies for a later pass start once the tensor cores have work to do meanwhile. */
static void run_pass(const summing *s, tw_id step)
{
    tw_thread *t = s->t;
    const tw_line *lines = t->terms.deal->lines;
    tw_corner corner = find_pass(s, step);
    int stride = t->schedule->mma / 4, terms = stride ? tw_line_points(&lines[TW_SUM_LINE]) : 0;
    if (s->depth == 1 && tw_thread_has_stages(t, false)) {
        if (t->shape->passes > 1)
            tw_thread_barrier(t);
        fill(s, step);
    }
    tw_stages_await(t, (int)tw_max(s->depth - 2, 0));
    for (int term = 0; term <= terms; term += stride ? stride : 1) {
        if (s->depth > 1 && term == (terms > stride ? stride : 0))
            fill(s, tw_ir_offset(t->ir, step, s->depth - 1));
        tw_stages_select(t, &corner, slot_of(s, step));
        for (int batch = 0; term < terms && batch < tw_line_points(&lines[TW_BATCH_LINE]); batch++)
            add_products(s, &corner, batch, term);
    }
    int mask = t->shape->tiling.anatomy->term_mask;
    if (mask != TW_NONE)
        tw_ir_open_if(t->ir, tw_corner_may_hold(t, &corner, mask));
    if (!stride)
        tw_thread_add_pass(t, &corner, s->totals);
    if (mask != TW_NONE)
        tw_ir_close(t->ir);
}

static tw_bundle widen(const summing *s)
{
    return tw_bundle_convert(s->t->ir, tw_totals_get(s->t->ir, s->totals, s->points), s->points,
                             s->t->shape->tiling.partial_type);
}

/* Adds the totals to a second set at the end of each chain, and starts them again. */
static void end_chain(const summing *s, tw_id step, tw_bundle second)
{
    tw_ir *ir = s->t->ir;
    tw_id done = tw_ir_offset(ir, step, 1), left = tw_ir_add_scaled(ir, s->count, done, -1);
    tw_id over = tw_ir_scalar_by(ir, TW_IR_REMAINDER, done, s->t->shape->chain);
    tw_ir_open_if(ir,
                  tw_ir_scalar_by(ir, TW_IR_LESS, tw_ir_scalar(ir, TW_IR_LEAST, over, left), 1));
    const tw_group *g = s->t->group;
    tw_totals_join(ir, g->reducer, s->t->shape->tiling.partial_type, second, widen(s), s->points);
    tw_number start =
        tw_number_constant(ir, tw_reducer_identity(g->reducer, g->nodes[g->term].type), true);
    for (int point = 0; point < s->points; point++) {
        tw_ir_set(ir, s->totals.real[point], start.real);
        if (s->totals.imag)
            tw_ir_set(ir, s->totals.imag[point], start.imag);
    }
    tw_ir_close(ir);
}

/* Leaves out the passes at either end in which the mask holds nowhere, with their copies. */
static void trim_passes(summing *s, int mask)
{
    tw_ir *ir = s->t->ir;
    int64_t most = s->t->shape->passes;
    tw_id low = tw_ir_variable(ir, tw_ir_spread(ir, s->count));
    tw_id high = tw_ir_variable(ir, tw_ir_spread(ir, tw_ir_int(ir, 0)));
    tw_id step = tw_ir_loop(ir, tw_ir_int(ir, 0), s->count);
    tw_corner corner = find_pass(s, step);
    tw_ir_open_if(ir, tw_corner_may_hold(s->t, &corner, mask));
    tw_ir_set(ir, low, tw_ir_apply(ir, TW_OP_MIN, tw_ir_get(ir, low), tw_ir_spread(ir, step)));
    tw_ir_set(ir, high, tw_ir_spread(ir, tw_ir_offset(ir, step, 1)));
    tw_ir_close(ir);
    tw_ir_close(ir);
    tw_id end = tw_ir_get(ir, high), start = tw_ir_apply(ir, TW_OP_MIN, tw_ir_get(ir, low), end);
    s->first = tw_ir_add_scaled(ir, s->first, tw_ir_greatest(ir, start, 1, most - 1), 1);
    s->count = tw_ir_greatest(ir, tw_ir_apply(ir, TW_OP_SUB, end, start), 1, most);
}

/* The first few parts take one pass more than the others. */
tw_bundle tw_thread_sum(tw_thread *t, tw_id part)
{
    tw_ir *ir = t->ir;
    const tw_block_shape *shape = t->shape;
    int64_t each = shape->tiling.passes / t->schedule->split,
            over = shape->tiling.passes % t->schedule->split;
    summing s = {t,
                 tw_ir_add_scaled(ir, tw_ir_scalar_by(ir, TW_IR_LEAST, part, over), part, each),
                 tw_ir_offset(ir, tw_ir_scalar_by(ir, TW_IR_LESS, part, over), each),
                 (int)tw_min(t->schedule->stages, shape->passes),
                 (int)tw_deal_points(&shape->totals),
                 {0}};
    if (shape->tiling.anatomy->term_mask != TW_NONE && shape->passes > 1)
        trim_passes(&s, shape->tiling.anatomy->term_mask);
    for (int step = 0; step < s.depth - 1; step++)
        fill(&s, tw_ir_int(ir, step));
    s.totals =
        tw_totals_declare(ir, t->group->reducer, t->group->nodes[t->group->term].type, s.points);
    tw_bundle second = tw_totals_declare(ir, t->group->reducer, shape->tiling.partial_type,
                                         shape->chain ? s.points : 0);
    ir->steady = t->schedule->rolled ? ir->open : 0;
    tw_id step = tw_ir_loop(ir, tw_ir_int(ir, 0), s.count);
    ir->nodes[ir->blocks[ir->open].owner]->number = 1;
    run_pass(&s, step);
    if (shape->chain)
        end_chain(&s, step, second);
    tw_ir_close(ir);
    ir->steady = 0;
    return shape->chain ? tw_totals_get(ir, second, s.points) : widen(&s);
}
