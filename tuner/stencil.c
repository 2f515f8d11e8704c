/* A stencil streams along its slowest axis. Its other axes are tiled so that the planes which it
 * reaches stay in the second cache, and a box is a few vectors that share their loads. */
#include "tuner/stencil.h"

#include "codegen/coarse.h"
#include "codegen/components.h"
#include "codegen/cpu/join.h"
#include "codegen/graph.h"
#include "codegen/indices.h"
#include "codegen/reach.h"
#include "tuner/nests.h"

enum { VECTORS = 4 };       /* of a box: enough chains for the adders, and few for the registers */
enum { LONG_FORMULA = 40 }; /* operations */
enum { MANY_FIELDS = 5 };
enum { FEW_FUNCTIONS = 8 }; /* more keep the pipes full with one vector, and are long to compile */
enum { LARGE_TASKS = 8 };   /* for each thread */
enum { LEAST_TASK = 64 };   /* times the planes that a task reads beyond its own */

typedef struct {
    tw_space *space;
    const tw_group *group;
    int row; /* the last axis */
    int64_t reach[TW_MAX_AXES];
    bool is_dense; /* some read is shifted along two axes that are not the row's */
    int shifted;   /* the reads after each field's first */
    int fields;    /* the output, and the inputs that are as large */
    double bytes;  /* of a point of them all */
    bool is_large; /* they exceed the last cache */
} stencil;

static bool moves_as_rows(const stencil *st, const tw_access *access)
{
    int64_t stride = access->strides[st->row];
    return stride == 1 || (stride == 0 && access != st->group->accesses) ||
           tw_access_is_coarse(st->group, (int)(access - st->group->accesses));
}

static bool is_plain_sweep(const stencil *st)
{
    const tw_group *g = st->group;
    const tw_anatomy *anatomy = &st->space->anatomy;
    if (tw_target_is_gpu(anatomy->target) || !g->axis_count || g->term != TW_NONE ||
        __builtin_popcountll(g->parallel) != g->axis_count || anatomy->scatters ||
        anatomy->write_mask != TW_NONE || tw_group_components(g) || !tw_group_is_stencil(g) ||
        tw_group_shifts(g) || st->space->problem.run_time ||
        g->extents[st->row] < anatomy->lanes * 3 / 4)
        return false;
    for (int n = 0; n <= g->result; n++)
        if (g->nodes[n].kind == TW_NODE_GATHER && !tw_node_nominal(&g->nodes[n]))
            return false;
    for (int k = 0; k < anatomy->stage_count; k++) /* it may be worth a place in scratch */
        if (anatomy->stages[k].axes && !anatomy->stages[k].is_index &&
            g->nodes[anatomy->stages[k].node].kind != TW_NODE_READ)
            return false;
    for (int a = 0; a < g->access_count; a++)
        if (!moves_as_rows(st, &g->accesses[a]) ||
            tw_type_is_complex(g->buffers[g->accesses[a].buffer].type))
            return false;
    return true;
}

static void measure(stencil *st)
{
    const tw_group *g = st->group;
    for (int a = 0; a < g->access_count; a++) {
        st->shifted += tw_access_is_shifted(g, a);
        if (tw_access_is_shifted(g, a) || tw_access_axes(g, &g->accesses[a]) != g->parallel)
            continue;
        st->fields++;
        st->bytes += tw_buffer_unit(&g->buffers[g->accesses[a].buffer]) * tw_coarse_share(g, a);
        st->is_dense |= a && tw_access_add_reach(g, a, st->reach);
    }
}

static int count_operations(const tw_group *g)
{
    int count = 0;
    for (int n = 0; n <= g->result; n++)
        count += g->nodes[n].kind == TW_NODE_APPLY && g->nodes[n].op != TW_OP_IF &&
                 g->nodes[n].type == g->buffers[0].type;
    return count;
}

/* Rows of a star are stacked along its two slowest axes, whose reads come from furthest away. In a
 * dense stencil, a load would then wait too long for its last use. Returns how many there are. */
static int64_t stack_rows(const stencil *st, int64_t rows, tw_schedule *s)
{
    int axes[TW_MAX_AXES], count = 0;
    for (int axis = 0; axis < st->row; axis++)
        if (st->reach[axis])
            axes[count++] = axis;
    if (!count)
        return 1;
    if (count == 1 || rows == 2 || st->is_dense)
        return s->box[axes[st->is_dense ? count - 1 : 0]] = rows;
    s->box[axes[0]] = 2;
    s->box[axes[1]] = rows / 2;
    return rows;
}

static void choose_box(const stencil *st, tw_schedule *s)
{
    int64_t lanes = st->space->anatomy.lanes, length = st->group->extents[st->row], across = 0;
    for (int axis = 0; axis < st->row; axis++)
        across += st->reach[axis];
    if (tw_graph_count_functions(st->group) > FEW_FUNCTIONS) {
        s->box[st->row] = lanes;
        return;
    }
    bool is_long = count_operations(st->group) > LONG_FORMULA;
    /* Where each load has several uses anyway, shuffles would only compete with the arithmetic. */
    bool is_full = is_long && (!across || 2 * st->shifted > 3 * (across + st->reach[st->row]));
    /* A short row is one box, so that one body serves both its ends. */
    bool is_short = length <= (VECTORS - 1) * lanes && !is_full;
    /* More rows share more loads, but make more streams of memory. */
    bool is_crowded = !is_long && st->fields >= MANY_FIELDS;
    bool is_streamed = !is_long && st->row == 1 && st->is_large;
    int64_t rows = is_crowded ? 1 : stack_rows(st, is_short || is_streamed ? 2 : VECTORS, s);
    if (is_long && !across && st->row > 0)
        rows = s->box[st->row - 1] = VECTORS;
    s->box[st->row] = is_short ? length : lanes * VECTORS / rows;
    s->slide = st->reach[st->row] > 0 && !is_full;
}

/* Halves the longest of the middle axes, and only then the rows, until the planes fit. */
static void choose_tiles(const stencil *st, tw_schedule *s)
{
    /* A few misses there cost less than the rims of smaller tiles. */
    double room = (double)st->space->anatomy.target->cache_bytes[1] * 1.5;
    double each = st->bytes / st->fields;
    double depth = st->bytes * (double)s->box[0] + each * (double)st->reach[0];
    while (st->row > 0 && st->reach[0]) {
        double bytes = depth;
        int longest = TW_NONE;
        for (int axis = 1; axis <= st->row; axis++) {
            bytes *= (double)s->outer[axis];
            bool can_halve = s->outer[axis] >= 4 * tw_max(st->reach[axis], s->box[axis]);
            if (can_halve &&
                (longest == TW_NONE || (axis < st->row && s->outer[axis] > s->outer[longest])))
                longest = axis;
        }
        if (bytes <= room || longest == TW_NONE || (longest == st->row && s->outer[longest] < 1024))
            break;
        s->outer[longest] = tw_divide_up(s->outer[longest], 2);
    }
    for (int axis = 0; axis <= st->row; axis++)
        s->inner[axis] = s->outer[axis];
}

/* Tasks are cut along the slowest axis: one for each thread if the fields stay in its cache. */
static void choose_tasks(const stencil *st, bool is_cached, tw_schedule *s)
{
    const tw_group *g = st->group;
    int64_t threads = st->space->problem.threads, tiles = 1;
    for (int axis = 1; axis <= st->row; axis++)
        tiles *= tw_divide_up(g->extents[axis], s->outer[axis]);
    int64_t parts = threads / tw_common_divisor(threads, tiles);
    while (!is_cached && threads > 1 && parts * tiles < LARGE_TASKS * threads &&
           g->extents[0] / parts >= LEAST_TASK * tw_max(st->reach[0], 1))
        parts *= 2;
    s->outer[0] = tw_divide_up(g->extents[0], parts);
    s->inner[0] = st->row > 1 ? s->box[0] : s->outer[0];
    if (st->row > 0 && tiles * g->extents[0] < threads * s->box[0])
        s->outer[1] = tw_divide_up(s->outer[1], threads);
}

static void choose_stores(const stencil *st, tw_schedule *s)
{
    const tw_anatomy *anatomy = &st->space->anatomy;
    tw_tiling tiling;
    if (!tw_group_minds_phase(st->group))
        return;
    s->peel = tw_anatomy_peelable(anatomy) != TW_NONE &&
              s->box[st->row] * tw_buffer_unit(&st->group->buffers[0]) % TW_LINE_BYTES == 0;
    if (!st->is_large || anatomy->reads_output)
        return;
    tw_tiling_make(anatomy, s, &tiling);
    bool is_aligned = tw_tiling_alignment(&tiling) == TW_LINE_BYTES;
    s->join = !is_aligned && tw_join_is_possible(&tiling);
    s->store = is_aligned || s->join ? TW_STORE_STREAM : TW_STORE_PLAIN;
    if (s->join && st->row > 0) /* each row of an inner tile has a slot */
        s->inner[0] = s->box[0];
}

bool tw_choose_by_reach(tw_space *space, tw_schedule *s)
{
    const tw_group *g = space->anatomy.group;
    stencil st = {space, g, .row = g->axis_count - 1};
    if (!is_plain_sweep(&st))
        return false;
    measure(&st);
    const int64_t *caches = space->anatomy.target->cache_bytes;
    double bytes = st.bytes * (double)tw_axes_volume(g->extents, g->parallel);
    bool is_cached = bytes <= (double)(caches[1] * space->problem.threads);
    st.is_large = bytes > (double)caches[2];
    *s = tw_schedule_default(g);
    choose_box(&st, s);
    if (!is_cached)
        choose_tiles(&st, s);
    tw_schedule alone = *s;
    choose_tasks(&st, is_cached, s);
    if (!tw_nests_repair(space, s))
        return false;
    choose_stores(&st, s);
    if (bytes > (double)(2 * caches[1] * space->problem.threads))
        s->prefetch = TW_PREFETCH_INPUT_AHEAD | TW_PREFETCH_OUTPUT_AHEAD;
    if (is_cached && tw_nests_repair(space, &alone) &&
        tw_space_estimate(space, &alone, &tw_usual_costs).seconds <
            tw_space_estimate(space, s, &tw_usual_costs).seconds)
        *s = alone;
    return tw_nests_repair(space, s);
}
