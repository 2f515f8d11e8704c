/* The test is an ordinary assignment to a byte for each point, so it is tiled as any other. A
 * second kernel packs the bytes, and what follows takes a step for 64 points and one for each
 * survivor. */
#include "codegen/instance/marks.h"

#include "codegen/fusion/maker.h"
#include "codegen/fusion/proofs.h"
#include "codegen/plan/groups.h"

enum { WORD = 64, SHORTEST_ROW = 8, MOST_POINTS = 1 << 27 };

/* A product with it gathers the lowest bits of eight bytes in the highest byte. */
static const int64_t GATHERS_BYTES = 0x0102040810204080;

typedef struct {
    bool reads, is_costly;
} test_cost;

static bool note_cost(void *context, const tw_expr *expr)
{
    test_cost *cost = context;
    cost->reads |= expr->op == TW_OP_READ && expr->count > 0;
    cost->is_costly |= expr->op == TW_OP_REDUCE || expr->op >= TW_OP_CBRT;
    if (expr->op == TW_OP_TEMPORARY && !cost->is_costly)
        *cost = (test_cost){true, true};
    return true;
}

double tw_marks_volume(const tw_stage *stage)
{
    int rank = stage->index_count;
    test_cost cost = {0};
    tw_visit_expr(stage->condition, note_cost, &cost);
    tw_span last;
    if (rank < 1 || rank > TW_MAX_RANK || !(cost.is_costly || (cost.reads && rank > 1)) ||
        !tw_span_of_index(stage->indices[rank - 1], &last) || last.extent < SHORTEST_ROW)
        return 0;
    return tw_span_volume(stage->indices, rank) / (double)last.extent *
           (double)tw_round_up(last.extent, WORD);
}

/* Row-major over the box around the points, with rows of whole words that cut evenly into rows of
 * the `emit`. */
static void house_bytes(const tw_stage *stage, tw_home *bytes)
{
    int last = stage->index_count - 1;
    *bytes = (tw_home){.exists = true, .buffer = {.type = TW_U8, .high = 1}};
    for (int i = 0; i <= last; i++) {
        tw_span span = {0};
        tw_span_of_index(stage->indices[i], &span);
        bytes->firsts[i] = span.first;
        bytes->extents[i] = span.extent;
    }
    int64_t words = tw_divide_up(bytes->extents[last], WORD);
    int64_t pieces = tw_max(TW_EMIT_ROWS / tw_axes_volume(bytes->extents, TW_AXIS(last) - 1), 1);
    bytes->extents[last] = WORD * tw_round_up(words, tw_divide_up(words, pieces));
    for (int i = last; i >= 0; i--) {
        bytes->strides[i] = bytes->buffer.high;
        bytes->buffer.high *= bytes->extents[i];
    }
}

/* It leaves the other bytes as they are, so that whole tiles of them can be skipped. */
static bool make_test(tw_arena *arena, const tw_homes *homes, const tw_stage *stage,
                      const tw_home *bytes, tw_instance *instance)
{
    tw_error ignored;
    tw_builder *b = tw_builder_create(arena, homes, bytes, instance, &ignored);
    tw_body body = {.exprs = {stage->condition}, .policy = TW_BOX_ALWAYS};
    tw_points points = tw_points_enter(b, stage, &body, INT64_MAX, NULL);
    tw_group *g = &b->graph->group;
    int rank = stage->index_count;
    if (instance->is_empty || points.loop_count ||
        tw_span_volume(stage->indices, rank) > 4 * (double)tw_axes_volume(g->extents, g->parallel))
        return false;
    const tw_form **subscripts = TW_NEW(arena, const tw_form *, rank);
    const tw_scope *scope = points.scope;
    for (int i = rank - 1; i >= 0; i--, scope = scope->outer)
        subscripts[i] = scope->form;
    if (!tw_home_holds(b, bytes, subscripts, rank))
        return false;
    tw_home_write(b, bytes, subscripts, rank);
    tw_points_mask(&points, stage->condition);
    int one = tw_make_real(b, TW_U8, 1), old = tw_graph_leaf(b->graph, TW_NODE_READ, TW_U8, 0);
    g->result = tw_make_choice(b, points.mask, one, old);
    return b->status == TW_OK;
}

/* The same memory, as one row of u64. */
static const tw_home *as_words(tw_arena *arena, const tw_home *home)
{
    int64_t count = tw_buffer_bytes(&home->buffer) / tw_types[TW_U64].size;
    tw_home flat = {.exists = true,
                    .buffer = {.type = TW_U64, .high = count},
                    .storage = home->storage,
                    .strides = {1},
                    .extents = {count}};
    return tw_arena_copy(arena, &flat, 1, sizeof flat);
}

static int make_word(tw_builder *b, int64_t bits)
{
    return tw_graph_constant(b->graph, (tw_value){.type = TW_U64, .integer = bits});
}

static int word_by(tw_builder *b, tw_op op, int word, int64_t operand)
{
    return tw_make(b, op, TW_U64, word, make_word(b, operand));
}

static void add_clearing(tw_arena *arena, const tw_homes *homes, const tw_home *eights,
                         tw_steps *steps)
{
    tw_instance *instance = TW_NEW(arena, tw_instance, 1);
    tw_builder *b = tw_builder_create(arena, homes, eights, instance, NULL);
    tw_home_sweep(b, eights, 1);
    b->graph->group.result = make_word(b, 0);
    tw_groups_add(arena, steps, instance);
}

static void add_packing(tw_arena *arena, const tw_homes *homes, const tw_home *eights,
                        const tw_home *words, tw_steps *steps)
{
    tw_instance *instance = TW_NEW(arena, tw_instance, 1);
    tw_builder *b = tw_builder_create(arena, homes, words, instance, NULL);
    tw_axes over = 0;
    tw_form *at = tw_form_sum(b, tw_form_constant(b, 0), tw_home_sweep(b, words, 1)[0], 8);
    int axis = tw_axis_add(b, 8, &over);
    at->by[axis] = 1;
    int eight = tw_home_read(b, eights, (const tw_form *[]){at}, 1);
    int bits = word_by(b, TW_OP_SHIFT_RIGHT, word_by(b, TW_OP_MUL, eight, GATHERS_BYTES), WORD - 8);
    int place =
        tw_make_by(b, TW_OP_MUL, tw_graph_leaf(b->graph, TW_NODE_POSITION, TW_I64, axis), 8);
    bits = tw_make(b, TW_OP_SHIFT_LEFT, TW_U64, bits, tw_graph_cast(b->graph, place, TW_U64));
    b->graph->group.result = tw_graph_reduce(b->graph, TW_OP_ADD, over, bits);
    tw_groups_add(arena, steps, instance);
}

const tw_home *tw_marks_add(tw_arena *arena, const tw_homes *homes, const tw_stage *stage,
                            tw_steps *steps)
{
    double volume = tw_marks_volume(stage);
    steps->minds_memory |= volume > 0;
    if (volume == 0 || volume > MOST_POINTS ||
        (steps->memory && 8 * volume > (double)steps->memory))
        return NULL;
    tw_home *bytes = TW_NEW(arena, tw_home, 1);
    tw_instance *test = TW_NEW(arena, tw_instance, 1);
    house_bytes(stage, bytes);
    bytes->storage = steps->storage_count;
    if (!make_test(arena, homes, stage, bytes, test))
        return NULL;
    tw_steps_add_storage(arena, steps, "passed", &bytes->buffer);
    add_clearing(arena, homes, as_words(arena, bytes), steps);
    tw_groups_add(arena, steps, test);
    tw_home shape = *bytes;
    shape.extents[stage->index_count - 1] /= WORD;
    tw_home *marks = tw_home_like(arena, &shape, stage->index_count, TW_U64, 1, "marks", steps);
    add_packing(arena, homes, as_words(arena, bytes), as_words(arena, marks), steps);
    return marks;
}

static const tw_index *constant_range(tw_arena *arena, int64_t first, int64_t extent)
{
    tw_expr *ends = TW_NEW(arena, tw_expr, 2);
    for (int high = 0; high < 2; high++)
        ends[high] = (tw_expr){.op = TW_OP_CONSTANT,
                               .type = TW_I64,
                               .constant = {.type = TW_I64, .integer = first + high * extent}};
    return tw_arena_copy(arena, &(tw_index){.low = ends, .high = ends + 1}, 1, sizeof(tw_index));
}

tw_points tw_marks_enter(tw_builder *b, const tw_stage *stage, const tw_home *marks, int *word)
{
    int rank = stage->index_count;
    const tw_index **indices = TW_NEW(b->arena, const tw_index *, rank);
    for (int i = 0; i < rank; i++)
        indices[i] = constant_range(b->arena, marks->firsts[i], marks->extents[i]);
    tw_stage box = {.where = stage->where, .index_count = rank, .indices = indices};
    tw_points points = tw_points_enter(b, &box, NULL, TW_EMIT_ROWS, NULL);
    const tw_form **subscripts = TW_NEW(b->arena, const tw_form *, rank);
    for (int i = rank - 1; i >= 0; i--, points.scope = points.scope->outer)
        subscripts[i] = points.scope->form;
    for (int i = 0; i < rank; i++)
        points.scope = tw_scope_bind(b, points.scope, stage->indices[i], subscripts[i]);
    *word =
        tw_make_choice(b, points.mask, tw_home_read(b, marks, subscripts, rank), make_word(b, 0));
    return points;
}

/* The place of the set bit that has `before` others below it, by halving the word. */
static int find_bit(tw_builder *b, int word, int before)
{
    int place = tw_make_integer(b, 0);
    for (int half = WORD / 2; half > 0; half /= 2) {
        int lower = word_by(b, TW_OP_BIT_AND, word, ((int64_t)1 << half) - 1);
        int count = tw_make(b, TW_OP_POPCOUNT, TW_I64, lower, TW_NONE);
        int is_above = tw_make(b, TW_OP_LE, TW_I64, count, before);
        before = tw_make_choice(b, is_above, tw_make(b, TW_OP_SUB, TW_I64, before, count), before);
        word = tw_make_choice(b, is_above, word_by(b, TW_OP_SHIFT_RIGHT, word, half), word);
        place = tw_make_choice(b, is_above, tw_make_by(b, TW_OP_ADD, place, half), place);
    }
    return place;
}

void tw_marks_visit(tw_points *points, const tw_stage *stage, const tw_home *marks, int word)
{
    tw_builder *b = points->b;
    int last = stage->index_count - 1;
    const tw_form *zero = tw_form_constant(b, 0), *first = tw_form_constant(b, marks->firsts[last]);
    const tw_form *count = tw_form_of_node(b, tw_make(b, TW_OP_POPCOUNT, TW_I64, word, TW_NONE));
    tw_axis_range survivors = {.counts = {1, 1},
                               .limits = {{zero}, {count}},
                               .base = zero,
                               .extent = WORD,
                               .is_ragged = true,
                               .mask = TW_NONE,
                               .fault = TW_NONE};
    int before = tw_form_node(b, tw_range_enter(b, NULL, &survivors, 1)->form);
    const tw_form *start =
        tw_form_sum(b, first, tw_form_sum(b, points->scope->form, first, -1), WORD);
    int index = tw_make(b, TW_OP_ADD, TW_I64, tw_form_node(b, start), find_bit(b, word, before));
    /* The limit changes no survivor, but shows that reads at it stay in range. */
    tw_span span = {0};
    tw_span_of_index(stage->indices[last], &span);
    index = tw_make_by(b, TW_OP_MIN, index, span.first + span.extent - 1);
    points->scope =
        tw_scope_bind(b, points->scope->outer, stage->indices[last], tw_form_of_node(b, index));
    tw_axis_range *loops = TW_NEW(b->arena, tw_axis_range, points->loop_count + 1);
    for (int k = 0; k < points->loop_count; k++)
        loops[k] = points->loops[k];
    loops[points->loop_count++] = survivors;
    points->loops = loops;
    points->mask = survivors.mask;
}
