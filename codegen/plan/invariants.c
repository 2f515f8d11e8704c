/* Only a sum over the output's own points is stored, so it is never larger than the output. */
#include "codegen/plan/invariants.h"

#include "codegen/plan/groups.h"
#include "codegen/plan/product.h"
#include "codegen/sums.h"

enum { LEAST_TERMS = 32, LEAST_WORK = 1 << 14 };

struct tw_invariants {
    const tw_index *counter;
    int storage_count; /* those that come later are made inside the loop */
    bool *is_assigned; /* by storage */
};

static void note_assignments(tw_block block, bool *is_assigned)
{
    for (const tw_statement *at = block.statements; at < block.statements + block.count; at++) {
        if (at->kind == TW_STATEMENT_ASSIGN)
            is_assigned[at->stage->target->id] = true;
        note_assignments(at->body, is_assigned);
        note_assignments(at->otherwise, is_assigned);
    }
}

const tw_invariants *tw_invariants_find(tw_arena *arena, const tw_steps *steps,
                                        const tw_statement *loop)
{
    tw_invariants found = {loop->counter, steps->storage_count,
                           TW_NEW(arena, bool, steps->storage_count)};
    note_assignments(loop->body, found.is_assigned);
    return tw_arena_copy(arena, &found, 1, sizeof found);
}

static bool buffer_varies(const tw_invariants *loop, const tw_instance *instance, int buffer)
{
    int storage = instance->storages[buffer];
    bool varies = storage >= loop->storage_count || loop->is_assigned[storage];
    for (int m = 0; m < instance->move_count; m++)
        varies |=
            instance->moves[m].buffer == buffer && instance->moves[m].counter == loop->counter;
    return varies;
}

/* The last such sum, or TW_NONE. A result that never varies is left to be hoisted whole. */
static int find_sum(const tw_invariants *loop, const tw_instance *instance)
{
    const tw_group *g = &instance->graph.group;
    const int *users = tw_graph_count_users(&instance->graph);
    bool *varies = TW_NEW(instance->graph.arena, bool, g->result + 1);
    int found = TW_NONE;
    for (int n = 0; n <= g->result; n++) {
        const tw_node *node = &g->nodes[n];
        int buffer = tw_node_buffer(g, node);
        varies[n] = node->kind == TW_NODE_SCATTER || node->kind == TW_NODE_WRITTEN ||
                    (buffer != TW_NONE && buffer_varies(loop, instance, buffer));
        for (int i = 0; i < 3 && node->args[i] != TW_NONE; i++)
            varies[n] |= varies[node->args[i]];
        if (users[n] && node->kind == TW_NODE_STAGE && !tw_node_is_plain_stage(g, node))
            return TW_NONE; /* it reads what is under it beyond the output's points */
        if (users[n] && !varies[n] && node->kind == TW_NODE_REDUCE && node->which != TW_IN_ORDER &&
            !(node->uses & ~g->parallel) && tw_axes_volume(g->extents, node->over) >= LEAST_TERMS &&
            tw_axes_volume(g->extents, node->over | node->uses) >= LEAST_WORK)
            found = n;
    }
    return varies[g->result] ? found : TW_NONE;
}

void tw_invariants_store(tw_arena *arena, tw_steps *steps, tw_instance *instance)
{
    tw_graph *graph = &instance->graph;
    tw_group *g = &graph->group;
    for (int sum; (sum = find_sum(steps->invariants, instance)) != TW_NONE;) {
        int axes[TW_MAX_AXES];
        tw_axes_by_stride(g->accesses[0].strides, g->nodes[sum].uses, axes);
        int read = tw_groups_store(arena, steps, instance, sum, axes, "invariant");
        g->result = tw_graph_replace(graph, g->result, sum, read);
    }
}
