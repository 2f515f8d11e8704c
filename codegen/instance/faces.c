/* One kernel serves a stencil with its edges. But a large statement that gains more from strided
 * reads, which can be tiled and packed, is cut into its interior and the faces around that. */
#include "codegen/indices.h"
#include "codegen/instance/points.h"
#include "codegen/plan/groups.h"

enum { FEWEST_STEPS = 1 << 15 }; /* that pay for more kernels */

/* The positions of each index in the whole and in the interior. False if cutting does not pay. */
static bool find_interior(const tw_writing *w, tw_interval *whole, tw_interval *interior)
{
    const tw_builder *b = w->points.b;
    const tw_group *g = &b->graph->group;
    double share = 1;
    for (int i = 0, axis = 0; i < w->stage->index_count; i++) {
        int64_t first, extent;
        if (!tw_index_range(w->stage->indices[i], &first, &extent))
            return false;
        whole[i] = (tw_interval){0, extent - 1};
        interior[i] = extent > 1 ? b->interior[axis++] : whole[i];
        share *= (double)tw_max(interior[i].most - interior[i].least + 1, 0) / (double)extent;
    }
    int64_t steps = 0;
    for (int n = 0; n <= g->result; n++)
        if (g->nodes[n].kind == TW_NODE_GATHER)
            steps = tw_max(steps, tw_axes_volume(g->extents, g->nodes[n].uses));
    return 0.4 < share && share < 1 && steps >= FEWEST_STEPS;
}

static bool has_irregular_gather(const tw_builder *b)
{
    const tw_group *g = &b->graph->group;
    bool *is_regular = TW_NEW(b->arena, bool, g->node_count);
    tw_indices_mark(g, is_regular);
    for (int n = 0; n <= g->result; n++)
        if (g->nodes[n].kind == TW_NODE_GATHER && !is_regular[n])
            return true;
    return false;
}

/* Whether the interior has a long sum, or a temporary that neighbouring points share. */
static bool interior_reuses(const tw_writing *w, const tw_interval *interior)
{
    const tw_builder *b = w->points.b;
    tw_instance *instance = TW_NEW(b->arena, tw_instance, 1);
    tw_writing part =
        tw_writing_start(b->arena, b->homes, w->stage, w->output, interior, instance, b->err);
    tw_writing_fill(&part);
    const tw_group *g = &instance->graph.group;
    bool reuses = tw_group_shifts(g);
    for (int n = 0; n <= g->result; n++)
        reuses |= tw_axes_volume(g->extents, g->nodes[n].over) > TW_UNROLLED_TERMS;
    return reuses;
}

static bool reads_other_points(const tw_instance *instance)
{
    const tw_group *g = &instance->graph.group;
    for (int a = 1; a < g->access_count; a++)
        if (g->accesses[a].buffer == 0)
            return true;
    return instance->aliases;
}

const tw_homes *tw_writing_copy_target(const tw_writing *w, tw_steps *steps)
{
    tw_arena *arena = w->points.b->arena;
    tw_homes *homes = tw_arena_copy(arena, w->points.b->homes, 1, sizeof *homes);
    tw_home *tensors =
        tw_arena_copy(arena, homes->tensors, (size_t)homes->program->tensor_count, sizeof *tensors);
    tw_home *copy = &tensors[w->stage->target->id];
    *copy =
        *tw_home_like(arena, w->output, w->rank, w->output->buffer.type, 1, "old-values", steps);
    tw_instance *instance = TW_NEW(arena, tw_instance, 1);
    tw_builder *b = tw_builder_create(arena, homes, copy, instance, NULL);
    b->graph->group.result = tw_home_read(b, w->output, tw_home_sweep(b, copy, w->rank), w->rank);
    tw_groups_add(arena, steps, instance);
    homes->tensors = tensors;
    return homes;
}

static tw_status add_part(const tw_writing *whole, const tw_homes *homes, const tw_interval *window,
                          tw_steps *steps)
{
    tw_arena *arena = whole->points.b->arena;
    tw_instance *instance = TW_NEW(arena, tw_instance, 1);
    tw_writing part = tw_writing_start(arena, homes, whole->stage, whole->output, window, instance,
                                       whole->points.b->err);
    if (instance->is_empty)
        return TW_OK;
    tw_writing_fill(&part);
    TW_TRY(part.points.b->status);
    tw_groups_add(arena, steps, instance);
    return TW_OK;
}

tw_status tw_writing_add(const tw_writing *w, tw_steps *steps)
{
    const tw_builder *b = w->points.b;
    const tw_group *g = &b->graph->group;
    tw_interval *window = TW_NEW(b->arena, tw_interval, 2 * w->stage->index_count);
    tw_interval *interior = window + w->stage->index_count;
    bool needs_copy = reads_other_points(b->instance);
    int64_t elements = tw_axes_volume(w->output->extents, TW_AXIS(w->rank) - 1);
    if (!find_interior(w, window, interior) ||
        (needs_copy && elements > tw_axes_volume(g->extents, g->parallel)) ||
        !(has_irregular_gather(b) || interior_reuses(w, interior))) {
        tw_groups_add(b->arena, steps, b->instance);
        return TW_OK;
    }
    const tw_homes *homes = needs_copy ? tw_writing_copy_target(w, steps) : b->homes;
    for (int i = 0; i < w->stage->index_count; i++) {
        const tw_interval faces[] = {{0, interior[i].least - 1},
                                     {interior[i].most + 1, window[i].most}};
        for (int side = 0; side < 2; side++) {
            window[i] = faces[side];
            TW_TRY(add_part(w, homes, window, steps));
        }
        window[i] = interior[i];
    }
    return add_part(w, homes, window, steps);
}
