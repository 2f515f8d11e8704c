/* Keeps a processor's schedules within the space, and moves between neighbours in it. */
#include "codegen/components.h"
#include "codegen/cpu/ahead.h"
#include "codegen/cpu/join.h"
#include "codegen/indices.h"
#include "codegen/reach.h"
#include "tuner/model.h"
#include "tuner/nests.h"

enum { SHORT_ROW_BYTES = 512 };

/* The multiple of `unit` that cuts `extent` into as many tiles as `tile` does, most evenly. */
static int64_t even_tile(int64_t tile, int64_t unit, int64_t extent)
{
    tile = tw_round_up(tw_max(tile, unit), unit);
    int64_t even = tw_round_up(tw_divide_up(extent, tw_divide_up(extent, tile)), unit);
    return tw_min(even, extent);
}

/* Where a large group only moves memory, a box that wastes lanes to avoid a tail is a loss. */
static void fill_vectors(const tw_anatomy *anatomy, tw_schedule *s)
{
    const tw_group *g = anatomy->group;
    int lanes = anatomy->lanes >> s->narrow;
    for (int a = 0; a < g->access_count; a++) {
        TW_EACH_AXIS (axis, g->parallel) {
            int64_t unit = 1;
            while (g->accesses[a].strides[axis] == 1 && unit < tw_min(s->box[axis], lanes))
                unit *= 2;
            s->box[axis] = tw_round_up(s->box[axis], unit);
        }
    }
}

static void repair_tiles(const tw_group *g, tw_schedule *s)
{
    for (int axis = 0; axis < g->axis_count; axis++) {
        int64_t extent = g->extents[axis];
        if (!((g->parallel | g->reduced) & TW_AXIS(axis)))
            continue;
        s->box[axis] = tw_max(tw_min(s->box[axis], extent), 1);
        int64_t outer =
            g->parallel & TW_AXIS(axis) ? even_tile(s->outer[axis], s->box[axis], extent) : extent;
        s->inner[axis] = even_tile(s->inner[axis], s->box[axis], outer);
        s->outer[axis] = outer;
    }
    for (int k = 0; k < g->axis_count; k++) {
        int axis = s->order[k];
        int64_t chain = tw_axes_volume(s->inner, g->reduced) / tw_axes_volume(s->box, g->reduced);
        if (chain > tw_group_longest_chain(g) && (g->reduced & TW_AXIS(axis))) {
            int64_t boxes =
                s->inner[axis] / s->box[axis] / tw_divide_up(chain, tw_group_longest_chain(g));
            s->inner[axis] = tw_max(boxes, 1) * s->box[axis];
        }
    }
    tw_schedule_fit_copies(g, s);
    int kept = 0;
    for (int k = 0; k < s->lane_count; k++)
        if (s->box[s->lanes[k]] > 1)
            s->lanes[kept++] = s->lanes[k];
    s->lane_count = kept;
}

/* A box is one vector of whole sites. Its loads prefetch for themselves, in the output's order, so
 * the loops keep that order and the tiles keep whole rows. */
static void repair_sites(const tw_anatomy *anatomy, tw_schedule *s)
{
    const tw_group *g = anatomy->group;
    tw_axes components = tw_group_components(g);
    int sorted[TW_MAX_AXES], at = 0;
    int count = tw_axes_by_stride(g->accesses[0].strides, g->parallel & ~components, sorted);
    s->narrow &= count && 2 * g->extents[sorted[0]] <= anatomy->lanes;
    TW_EACH_AXIS (axis,
                  components) /* records take fewer shuffles and registers in narrow vectors */
        s->narrow |= g->accesses[0].strides[axis] == 1 && anatomy->lanes == TW_MAX_LANES &&
                     anatomy->target->vector_bytes == TW_LINE_BYTES;
    tw_components_fit_box(g, anatomy->lanes >> s->narrow, s->box);
    s->prefetch &= ~(TW_PREFETCH_INPUT | TW_PREFETCH_INPUT_AHEAD);
    s->slide = false; /* it would hold more vectors, and registers are what these bodies lack */
    int rows[TW_MAX_AXES];
    int row_count = tw_components_list_sites(g, s->box, rows);
    /* The ends of many short rows would each stream a part of a line. */
    int64_t row_bytes =
        count > 1 && g->accesses[0].strides[sorted[0]] == 1
            ? g->extents[rows[0]] * g->accesses[0].strides[rows[0]] * tw_buffer_unit(&g->buffers[0])
            : 0;
    if (row_bytes % TW_LINE_BYTES && row_bytes < SHORT_ROW_BYTES && tw_model_is_sweep(anatomy)) {
        s->store = TW_STORE_PLAIN;
        s->prefetch = TW_PREFETCH_OUTPUT_AHEAD;
    }
    for (int k = 0; k < row_count / 2; k++)
        s->inner[rows[k]] = s->outer[rows[k]] = g->extents[rows[k]];
    while (count > 0)
        s->order[at++] = sorted[--count];
    for (int axis = 0; axis < g->axis_count; axis++)
        if (components & TW_AXIS(axis) || !(g->parallel & TW_AXIS(axis)))
            s->order[at++] = axis;
}

static void repair_joint(const tw_group *g, tw_schedule *s)
{
    TW_EACH_AXIS (axis, tw_group_joint(g)) {
        s->box[axis] = g->extents[axis];
        int kept = 0;
        for (int k = 0; k < s->lane_count; k++)
            if (s->lanes[k] != (int)axis)
                s->lanes[kept++] = s->lanes[k];
        s->lane_count = kept;
    }
}

bool tw_nests_repair(tw_space *space, tw_schedule *s)
{
    const tw_anatomy *anatomy = &space->anatomy;
    tw_tiling tiling;
    s->run_time = space->problem.run_time;
    if (tw_model_is_sweep(anatomy))
        fill_vectors(anatomy, s);
    if (tw_group_components(anatomy->group))
        repair_sites(anatomy, s);
    repair_joint(anatomy->group, s);
    repair_tiles(anatomy->group, s);
    for (int stage = 0; stage < anatomy->stage_count; stage++) {
        if (anatomy->stages[stage].is_turned && s->places[stage] > TW_AT_INNER)
            s->places[stage] = TW_AT_INNER;
        if (anatomy->stages[stage].is_index || (anatomy->stages[stage].is_panel && s->run_time))
            s->places[stage] = TW_AT_USE;
    }
    tw_tiling_make(anatomy, s, &tiling);
    if (s->split > tiling.passes) {
        s->split = (int)tiling.passes;
        tw_tiling_make(anatomy, s, &tiling);
    }
    s->threads = tiling.tasks > 1 ? (int)tw_min(space->problem.threads, tiling.tasks) : 1;
    if (tiling.passes > 1 || anatomy->reads_output || !anatomy->target->has_streaming)
        s->store = TW_STORE_PLAIN;
    s->slide = s->slide && !s->run_time && !tw_group_shifts(anatomy->group);
    s->join = s->join && s->store == TW_STORE_STREAM && tw_join_is_possible(&tiling);
    if (s->peel &&
        (tiling.peeled == TW_NONE || s->join || s->store == TW_STORE_BUFFERED || s->run_time ||
         s->box[tiling.peeled] * tw_buffer_unit(&anatomy->group->buffers[0]) % TW_LINE_BYTES)) {
        s->peel = false;
        tw_tiling_make(anatomy, s, &tiling);
    }
    /* A prefetch that does nothing would make one kernel look like two. */
    bool sums = anatomy->group->term != TW_NONE ||
                (anatomy->stage_count && anatomy->stages[anatomy->stage_count - 1].is_panel);
    int useful = s->store == TW_STORE_PLAIN && sums ? TW_PREFETCH_BOX : 0;
    for (int a = s->store != TW_STORE_PLAIN; a < anatomy->group->access_count; a++) {
        if (tw_ahead_fetches(&tiling, a))
            useful |= a ? TW_PREFETCH_INPUT_AHEAD : TW_PREFETCH_OUTPUT_AHEAD;
        else if (tw_tiling_prefetches(&tiling, a))
            useful |= a ? TW_PREFETCH_INPUT : TW_PREFETCH_OUTPUT;
    }
    s->prefetch &= useful;
    return tw_anatomy_check(anatomy, s, NULL) == TW_OK &&
           tw_tiling_scratch_bytes(&tiling) <= space->most_scratch;
}

static int64_t resized(tw_space *space, int64_t length, int64_t unit, int64_t extent)
{
    int64_t tiles = tw_divide_up(extent, length);
    const int64_t choices[] = {2 * length,
                               length / 2,
                               4 * length,
                               length / 4,
                               length + unit,
                               length - unit,
                               extent,
                               unit,
                               tw_divide_up(extent, tiles + 1),
                               tw_divide_up(extent, tw_max(tiles - 1, 1))};
    return tw_max(tw_min(choices[tw_space_below(space, TW_COUNT(choices))], extent), 1);
}

static void move_box(tw_space *space, tw_schedule *s)
{
    const tw_group *g = space->anatomy.group;
    tw_axes axes = g->parallel | g->reduced, boxed = 0;
    TW_EACH_AXIS (axis, axes)
        boxed |= s->box[axis] > 1 ? TW_AXIS(axis) : 0;
    for (int moves = 1 + tw_space_below(space, 2); moves > 0; moves--) {
        int axis = tw_space_pick_axis(space, boxed && tw_space_below(space, 3) ? boxed : axes);
        int64_t unit = s->box[axis] % space->anatomy.lanes || tw_space_below(space, 3) == 0
                           ? 1
                           : space->anatomy.lanes;
        s->box[axis] = resized(space, s->box[axis], unit, g->extents[axis]);
    }
}

static void move_inner(tw_space *space, tw_schedule *s)
{
    const tw_group *g = space->anatomy.group;
    for (int moves = 1 + tw_space_below(space, 2); moves > 0; moves--) {
        int axis = tw_space_pick_axis(space, g->parallel | g->reduced);
        s->inner[axis] = resized(space, s->inner[axis], s->box[axis], g->extents[axis]);
    }
}

static void move_outer(tw_space *space, tw_schedule *s)
{
    const tw_group *g = space->anatomy.group;
    for (int moves = 1 + tw_space_below(space, 2); g->parallel && moves > 0; moves--) {
        int axis = tw_space_pick_axis(space, g->parallel);
        s->outer[axis] = resized(space, s->outer[axis], s->box[axis], g->extents[axis]);
    }
}

static void move_order(tw_space *space, tw_schedule *s)
{
    const tw_group *g = space->anatomy.group;
    /* Axes are numbered parallel first, and each set keeps its own stretch of the order. */
    int parallel = __builtin_popcountll(g->parallel), reduced = __builtin_popcountll(g->reduced);
    int from = tw_space_below(space, parallel + reduced);
    int to = from < parallel ? tw_space_below(space, parallel)
                             : parallel + tw_space_below(space, reduced);
    for (int step = from < to ? 1 : -1; from != to; from += step) {
        int axis = s->order[from];
        s->order[from] = s->order[from + step];
        s->order[from + step] = axis;
    }
}

static void move_place(tw_space *space, tw_schedule *s)
{
    if (space->anatomy.stage_count)
        s->places[tw_space_below(space, space->anatomy.stage_count)] =
            (tw_place)tw_space_below(space, TW_PLACE_COUNT);
}

static void move_prefetch(tw_space *space, tw_schedule *s)
{
    s->prefetch ^= 1 << tw_space_below(space, space->anatomy.group->term == TW_NONE ? 5 : 3);
}

/* A finer tile is often worth having only together with its prefetch. */
static void move_inner_and_prefetch(tw_space *space, tw_schedule *s)
{
    move_inner(space, s);
    s->prefetch |= TW_PREFETCH_INPUT << tw_space_below(space, 2);
}

void tw_nests_move(tw_space *space, tw_schedule *s)
{
    static void (*const moves[])(tw_space *, tw_schedule *) = {move_box,
                                                               move_box,
                                                               move_inner,
                                                               move_inner,
                                                               move_inner,
                                                               move_inner_and_prefetch,
                                                               move_outer,
                                                               move_order,
                                                               move_order,
                                                               move_place,
                                                               move_prefetch,
                                                               tw_space_draw_box,
                                                               tw_space_draw_tiles,
                                                               tw_space_draw_order,
                                                               tw_space_draw_tasks,
                                                               tw_space_draw_tasks,
                                                               tw_space_draw_stores};
    const tw_group *g = space->anatomy.group;
    if (tw_group_is_stencil(g) && tw_space_below(space, TW_COUNT(moves)) == 0)
        s->slide = !s->slide;
    else if (g->term == TW_NONE && tw_space_below(space, TW_COUNT(moves)) == 0)
        tw_space_draw_strips(space, s);
    else
        moves[tw_space_below(space, TW_COUNT(moves))](space, s);
}

void tw_nests_scramble(tw_space *space, tw_schedule *s)
{
    const tw_group *g = space->anatomy.group;
    tw_nests_draw(space, s);
    for (int moves = tw_space_below(space, 6); moves > 0; moves--)
        tw_space_move(space, s);
    TW_EACH_AXIS (axis, g->parallel | g->reduced) {
        if (tw_space_below(space, 2))
            s->inner[axis] = 1 + tw_random_below(&space->random, g->extents[axis]);
        if (tw_space_below(space, 3) == 0)
            s->outer[axis] = 1 + tw_random_below(&space->random, g->extents[axis]);
    }
    for (int stage = 0; stage < space->anatomy.stage_count; stage++)
        s->places[stage] = (tw_place)tw_space_below(space, TW_PLACE_COUNT);
    s->split = tw_space_below(space, 3) ? 1 : 1 + tw_space_below(space, 5);
    s->store = (tw_store)tw_space_below(space, TW_STORE_COUNT);
    s->peel = tw_space_below(space, 4);
    s->join = space->anatomy.target->vector_bytes == TW_LINE_BYTES && tw_space_below(space, 3) == 0;
    s->store = s->join ? TW_STORE_STREAM : s->store;
    s->prefetch = tw_space_below(space, TW_PREFETCH_ALL + 1);
    s->slide = space->random & 1;
}
