/* The generator's pipeline. A sum with partial totals becomes two groups, each an ordinary nest. */
#include "codegen/generate.h"

#include "base/numbers.h"
#include "codegen/components.h"
#include "codegen/cpu/nest.h"
#include "codegen/gpu/block_nest.h"
#include "codegen/gpu/pairs.h"
#include "codegen/gpu/widen.h"
#include "codegen/graph.h"
#include "codegen/indices.h"
#include "codegen/ir/print.h"
#include "codegen/normal.h"
#include "codegen/products.h"

enum { FINISHED_BY_A_TASK = 1 << 15 }; /* elements */

static int64_t *list_sizes(tw_arena *arena, const tw_group *g)
{
    int64_t *sizes = TW_NEW(arena, int64_t, tw_size_slot(g, g->access_count, 0));
    for (int axis = 0; axis < g->axis_count; axis++) {
        sizes[tw_size_slot(g, TW_NONE, axis)] = g->extents[axis];
        for (int a = 0; a < g->access_count; a++)
            sizes[tw_size_slot(g, a, axis)] =
                g->accesses[a].strides[axis] * tw_buffer_reals(&g->buffers[g->accesses[a].buffer]);
    }
    return sizes;
}

static tw_ir *add_phase(tw_arena *arena, const tw_tiling *tiling, int64_t part_stride, int *buffers,
                        tw_launch *launch)
{
    static const char *const symbols[] = {"tw_main", "tw_finish"};
    const tw_group *g = tiling->anatomy->group;
    tw_phase *phase = &launch->phases[launch->phase_count];
    *phase = (tw_phase){symbols[launch->phase_count],
                        tiling->tasks,
                        (int)tw_min(tiling->schedule->threads, tiling->tasks),
                        g->buffer_count,
                        buffers,
                        tw_size_slot(g, g->access_count, 0),
                        list_sizes(arena, g),
                        0};
    launch->phase_count++;
    const tw_group *annotated = tw_indices_annotate(arena, g);
    if (!tw_target_is_gpu(tiling->anatomy->target))
        return tw_nest_build(arena, tiling, tw_products_regroup(arena, annotated, tiling),
                             part_stride);
    tw_block_shape *shape = TW_NEW(arena, tw_block_shape, 1);
    tw_block_make(tiling, shape);
    phase->threads = shape->threads;
    phase->block_bytes = shape->shared_bytes;
    tw_ir *ir = tw_block_nest_build(arena, shape, annotated, part_stride);
    bool *is_wide = tw_ir_widen(ir, shape->is_narrow);
    if (tw_group_components(g) && !g->ragged &&
        tiling->anatomy->target->gpu.primitives & TW_HAS_EXCHANGE)
        tw_ir_pair(ir, tw_graph_reads_output(g, g->result));
    for (int b = 0; b < g->buffer_count; b++)
        if (is_wide[b] && buffers[b] != TW_NONE)
            launch->aligned |= (uint64_t)1 << tw_min(buffers[b], 63);
    return ir;
}

static int *identity(tw_arena *arena, int count)
{
    int *list = TW_NEW(arena, int, count);
    for (int i = 0; i < count; i++)
        list[i] = i;
    return list;
}

/* The group's own nest, with its totals going to scratch. */
static tw_ir *add_partial_phase(tw_arena *arena, const tw_tiling *tiling, tw_launch *launch)
{
    const tw_group *old = tiling->anatomy->group;
    tw_graph graph = tw_graph_copy(arena, old);
    tw_group *g = &graph.group;
    tw_access partials = tw_graph_dense(&graph, tiling->partial_type, g->parallel);
    tw_graph_redirect(&graph, &partials);
    int total = tw_graph_leaf(&graph, TW_NODE_TOTAL, g->nodes[g->term].type, 0);
    g->result = tw_graph_cast(&graph, total, tiling->partial_type);
    g->update =
        tw_graph_apply(&graph, g->reducer,
                       tw_graph_leaf(&graph, TW_NODE_READ, tiling->partial_type, 0), g->result);
    g->access_count--; /* the old output, which only the finishing nest touches */
    int *buffers = identity(arena, g->buffer_count);
    buffers[0] = TW_NONE;
    buffers[partials.buffer] = 0;

    tw_anatomy *anatomy = tw_arena_copy(arena, tiling->anatomy, 1, sizeof *anatomy);
    tw_tiling redirected = *tiling;
    anatomy->group = g;
    anatomy->scatters = false;
    redirected.anatomy = anatomy;
    return add_phase(arena, &redirected, tw_axes_volume(g->extents, g->parallel), buffers, launch);
}

static tw_schedule finishing_schedule(const tw_anatomy *anatomy, const tw_schedule *main)
{
    const tw_group *g = anatomy->group;
    if (tw_target_is_gpu(anatomy->target)) {
        tw_schedule plain = tw_block_plain_schedule(anatomy);
        plain.narrow = main->narrow;
        return plain;
    }
    tw_schedule s = tw_schedule_default(g);
    int64_t room = FINISHED_BY_A_TASK, lanes = anatomy->lanes;
    s.threads = main->threads;
    s.run_time = main->run_time;
    for (int axis = __builtin_popcountll(g->parallel) - 1; axis >= 0; axis--) {
        s.box[axis] = tw_min(g->extents[axis], lanes);
        s.inner[axis] = s.outer[axis] = tw_min(g->extents[axis], tw_round_up(room, s.box[axis]));
        lanes /= s.box[axis];
        room = tw_max(room / s.outer[axis], 1);
    }
    tw_schedule_fit_copies(g, &s);
    return s;
}

/* Adds the parts in order, and applies the group's result to the total. */
static tw_ir *add_finishing_phase(tw_arena *arena, const tw_tiling *tiling, tw_launch *launch)
{
    const tw_group *old = tiling->anatomy->group;
    tw_graph graph = tw_graph_copy(arena, old);
    tw_group *g = &graph.group;
    tw_access partials = tw_graph_dense(&graph, tiling->partial_type, g->parallel);
    tw_axes parts = 0;
    if (tiling->schedule->split > 1) {
        parts = TW_AXIS(g->axis_count);
        partials.strides[g->axis_count] = g->buffers[partials.buffer].high;
        g->buffers[partials.buffer].high *= tiling->schedule->split;
        g->extents[g->axis_count++] = tiling->schedule->split;
    }
    tw_type type = g->nodes[g->term].type;
    /* A GPU has hundreds of parts, so its threads share them as they do any sum. */
    bool is_shared = tw_target_is_gpu(tiling->anatomy->target);
    int part = tw_graph_read(&graph, &partials);
    int sum = is_shared ? tw_graph_leaf(&graph, TW_NODE_TOTAL, tiling->partial_type, 0)
                        : tw_graph_reduce(&graph, g->reducer, parts, part);
    sum = tw_graph_cast(&graph, sum, type);
    g->result =
        tw_graph_replace(&graph, g->result, tw_graph_leaf(&graph, TW_NODE_TOTAL, type, 0), sum);
    g->term = is_shared ? part : TW_NONE;
    g->update = TW_NONE;
    g->reduced = is_shared ? parts : 0;

    int *buffers = TW_NEW(arena, int, g->buffer_count);
    tw_group finish = tw_group_normalise(arena, g, buffers);
    for (int b = 0; b < finish.buffer_count; b++)
        buffers[b] = buffers[b] == partials.buffer ? TW_NONE : buffers[b];
    tw_anatomy *anatomy = TW_NEW(arena, tw_anatomy, 1);
    tw_anatomy_analyse(&finish, tiling->anatomy->target, anatomy);
    tw_schedule schedule = finishing_schedule(anatomy, tiling->schedule);
    tw_tiling finishing;
    tw_tiling_make(anatomy, &schedule, &finishing);
    return add_phase(arena, &finishing, 0, buffers, launch);
}

void tw_generate(tw_arena *arena, const tw_group *group, const tw_schedule *schedule,
                 const tw_target *target, tw_launch *launch, tw_text *source)
{
    tw_anatomy *anatomy = TW_NEW(arena, tw_anatomy, 1);
    tw_tiling tiling;
    tw_anatomy_analyse(group, target, anatomy);
    tw_tiling_make(anatomy, schedule, &tiling);
    *launch = (tw_launch){.shared_bytes = tw_tiling_shared_bytes(&tiling),
                          .thread_bytes = tw_tiling_thread_bytes(&tiling)};
    tw_ir *functions[2];
    if (tiling.has_partials) {
        functions[0] = add_partial_phase(arena, &tiling, launch);
        functions[1] = add_finishing_phase(arena, &tiling, launch);
    } else {
        functions[0] = add_phase(arena, &tiling, 0, identity(arena, group->buffer_count), launch);
    }
    tw_print_file(functions, launch, target, source);
}
