/* Writes at computed offsets. Sums that may collide go to private copies of the target, one for
 * each task, which a last kernel adds in order: so threads share the work, and no bit depends on
 * their timing. Where there are several, each also counts the points that miss the target, and the
 * kernel that finds the fault runs only if some did. */
#include "codegen/instance/points.h"
#include "codegen/plan/groups.h"
#include "codegen/schedule.h"

enum {
    MOST_COPIES = 16,
    POINTS_A_COPY = 1 << 14,     /* are worth a task */
    COPIED_ELEMENTS = 1 << 22,   /* in all the copies */
    INDEPENDENT_POINTS = 1 << 8, /* that cannot collide are tasks enough */
    CACHED_ELEMENTS = 1 << 18,
    APART = 16,           /* elements keep two copies out of one pair of cache lines */
    POINTS_AN_ELEMENT = 4 /* pay for clearing and adding a copy */
};

void tw_points_scatter(const tw_points *points, int value, int offset, int truth, bool adds)
{
    tw_builder *b = points->b;
    tw_group *g = &b->graph->group;
    g->accesses[0] = tw_graph_dense(b->graph, g->buffers[0].type, g->parallel);
    g->accesses[0].buffer = 0;
    g->buffer_count--;
    g->copies = (int)tw_max(g->copies, 1);
    tw_node node = {TW_NODE_SCATTER, .type = TW_I64, .args = {value, offset, truth}, .which = adds};
    g->result = tw_points_loop(points, tw_graph_node(b->graph, node));
}

static int64_t count_elements(const tw_writing *w)
{
    return tw_axes_volume(w->output->extents, TW_AXIS(w->rank) - 1);
}

static int count_copies(const tw_writing *w, size_t memory)
{
    const tw_group *g = &w->points.b->graph->group;
    int64_t points = tw_axes_volume(g->extents, g->parallel), elements = count_elements(w);
    for (int k = 0; k < w->points.loop_count && points < INT32_MAX; k++)
        points *= tw_min(tw_axes_volume(g->extents, w->points.loops[k].axes), INT32_MAX);
    if (tw_axes_volume(g->extents, g->parallel & ~w->colliding) >= INDEPENDENT_POINTS)
        return 1;
    int64_t room = memory ? tw_min((int64_t)(memory / 64), COPIED_ELEMENTS) : COPIED_ELEMENTS;
    int64_t copies = tw_min(points / POINTS_A_COPY, tw_axes_volume(g->extents, w->colliding));
    int64_t affordable = tw_min(points / POINTS_AN_ELEMENT, room) / elements;
    /* Beyond the caches each point is a miss, beside which clearing and adding cost little. */
    if (elements > CACHED_ELEMENTS && points / 3 >= elements &&
        elements <= (memory ? room / 2 : 2 * room))
        affordable = tw_max(affordable, 2);
    copies = tw_min(copies, affordable);
    return (int)tw_max(tw_min(copies, MOST_COPIES), 1);
}

/* Whether the target itself can take the sums. A GPU cannot add to one byte atomically. */
static bool adds_in_place(const tw_writing *w)
{
    const tw_group *g = &w->points.b->graph->group;
    tw_type type = w->output->buffer.type;
    if (g->copies > 1 || w->points.loop_count || type == TW_U8)
        return false;
    return tw_type_is_integer(type) ||
           (type == w->stage->value->type &&
            (tw_types[type].part == TW_F64 ||
             tw_axes_volume(g->extents, w->colliding) <= TW_LONGEST_CHAIN));
}

static const tw_home *house_copies(const tw_writing *w, int count, tw_steps *steps)
{
    tw_type type = w->stage->value->type;
    type = tw_type_is_integer(type) ? TW_I64 : tw_type_is_complex(type) ? TW_C128 : TW_F64;
    tw_home *copies =
        tw_home_like(w->points.b->arena, w->output, w->rank, type, count, "scattered-sums", steps);
    if (count > 1) /* the misses come after the elements */
        copies->buffer.high = count * tw_round_up(count_elements(w) + 1, APART);
    steps->storages[copies->storage].bytes = (size_t)tw_buffer_bytes(&copies->buffer);
    return copies;
}

/* Adding -0 changes no number, so an element that nothing reaches keeps its bits. */
static void clear_copies(const tw_builder *from, const tw_home *copies, tw_steps *steps)
{
    tw_instance *instance = TW_NEW(from->arena, tw_instance, 1);
    tw_builder *b = tw_builder_create(from->arena, from->homes, copies, instance, NULL);
    tw_group *g = &b->graph->group;
    if (copies->buffer.high > 1)
        g->accesses[0].strides[tw_axis_add(b, copies->buffer.high, &g->parallel)] = 1;
    g->result = tw_graph_constant(
        b->graph, tw_value_cast((tw_value){TW_C128, 0, -0.0, -0.0}, copies->buffer.type));
    tw_groups_add(b->arena, steps, instance);
}

static void add_copies(const tw_writing *w, const tw_home *copies, int count, tw_steps *steps)
{
    tw_arena *arena = w->points.b->arena;
    tw_instance *instance = TW_NEW(arena, tw_instance, 1);
    tw_builder *b = tw_builder_create(arena, w->points.b->homes, w->output, instance, NULL);
    tw_graph *graph = b->graph;
    tw_group *g = &graph->group;
    int first = tw_home_read(b, copies, tw_home_sweep(b, w->output, w->rank), w->rank);
    tw_access part = g->accesses[g->nodes[first].which];
    tw_axes over = 0;
    if (count > 1)
        part.strides[tw_axis_add(b, count, &over)] = copies->buffer.high / count;
    int sum = tw_graph_reduce(graph, TW_OP_ADD, over, tw_graph_read(graph, &part));
    int old = tw_graph_leaf(graph, TW_NODE_READ, g->buffers[0].type, 0);
    sum = tw_graph_apply(graph, TW_OP_ADD, tw_graph_cast(graph, old, copies->buffer.type), sum);
    g->result = tw_graph_cast(graph, sum, g->buffers[0].type);
    tw_groups_add(arena, steps, instance);
}

/* True if a miss is all that can fail, and the copies count those. */
static bool write_points(tw_writing *w, const tw_home *home)
{
    tw_builder *b = w->points.b;
    tw_type type = home->buffer.type;
    tw_points_mask(&w->points, w->stage->condition);
    int value = tw_graph_cast(b->graph, tw_points_value(&w->points, w->stage->value), type);
    if (w->stage->assignment == TW_ASSIGN_SUB)
        value = tw_make(b, TW_OP_NEG, type, value, TW_NONE);
    int exists, offset = tw_home_offset(b, home, w->subscripts, w->rank, &exists);
    bool counts_misses = b->graph->group.copies > 1 && exists != TW_NONE && !b->instance->may_fail;
    if (counts_misses) {
        int one = tw_make_real(b, type, 1);
        value = value == one ? one : tw_make_choice(b, exists, value, one);
        offset = tw_make_choice(b, exists, offset, tw_make_integer(b, count_elements(w)));
        exists = TW_NONE;
    }
    tw_points_scatter(&w->points, value, offset, tw_make_both(b, w->points.mask, exists),
                      w->stage->assignment != TW_ASSIGN);
    return counts_misses;
}

static tw_status add_check(const tw_writing *w, tw_steps *steps)
{
    const tw_builder *b = w->points.b;
    return tw_faults_add(b->arena, b->homes, w->stage, &w->stage->value, 1, steps, b->err);
}

static tw_status check_misses(const tw_writing *w, const tw_home *copies, int count,
                              tw_steps *steps)
{
    tw_arena *arena = w->points.b->arena;
    tw_home *cell = tw_home_like(arena, &(tw_home){.exists = true}, 0, TW_I64, 1, "misses", steps);
    tw_home misses = {.exists = true,
                      .buffer = copies->buffer,
                      .storage = copies->storage,
                      .strides = {1},
                      .extents = {copies->buffer.high}};
    tw_instance *instance = TW_NEW(arena, tw_instance, 1);
    tw_builder *b = tw_builder_create(arena, w->points.b->homes, cell, instance, NULL);
    tw_form *at = tw_form_constant(b, count_elements(w));
    tw_axes over = 0;
    at->by[tw_axis_add(b, count, &over)] = copies->buffer.high / count;
    int each = tw_home_read(b, &misses, (const tw_form *[]){at}, 1);
    b->graph->group.result =
        tw_graph_cast(b->graph, tw_graph_reduce(b->graph, TW_OP_ADD, over, each), TW_I64);
    tw_groups_add(arena, steps, instance);
    tw_statement *branch = TW_NEW(arena, tw_statement, 1);
    *branch = (tw_statement){.kind = TW_STATEMENT_BRANCH, .where = w->stage->where};
    tw_step step = {TW_STEP_IF, .statement = branch, .test = {NULL, cell->storage}};
    TW_PUSH(arena, steps->steps, steps->step_count, step);
    TW_TRY(add_check(w, steps));
    step = (tw_step){TW_STEP_END, .statement = branch};
    TW_PUSH(arena, steps->steps, steps->step_count, step);
    return TW_OK;
}

tw_status tw_writing_scatter(tw_writing *w, tw_steps *steps)
{
    tw_builder *b = w->points.b;
    tw_group *g = &b->graph->group;
    if (count_elements(w) == 0)
        return add_check(w, steps);
    bool adds = w->stage->assignment != TW_ASSIGN;
    int count = g->copies = adds ? count_copies(w, steps->memory) : 1;
    g->colliding = adds ? w->colliding : 0;
    const tw_home *copies = adds && !adds_in_place(w) ? house_copies(w, count, steps) : NULL;
    if (copies) {
        g->buffers[0] = copies->buffer;
        b->instance->storages[0] = copies->storage;
        b->instance->aliases = false;
    }
    bool counts_misses = write_points(w, copies ? copies : w->output);
    TW_TRY(b->status);
    if (b->instance->aliases && w->points.loop_count) { /* whose values no box can hold */
        const tw_homes *homes = tw_writing_copy_target(w, steps);
        *w = tw_writing_start(b->arena, homes, w->stage, w->output, NULL, b->instance, b->err);
        return tw_writing_scatter(w, steps);
    }
    if (!counts_misses)
        TW_TRY(add_check(w, steps));
    if (copies)
        clear_copies(b, copies, steps);
    tw_groups_add(b->arena, steps, b->instance);
    if (copies && counts_misses)
        TW_TRY(check_misses(w, copies, count, steps));
    if (copies)
        add_copies(w, copies, count, steps);
    return TW_OK;
}
