/* Splits a chain before its last long sum. The part before is a chain again, and splits likewise.
 */
#include "codegen/plan/accumulate.h"

#include "codegen/plan/groups.h"
#include "codegen/plan/notes.h"
#include "codegen/plan/product.h"
#include "codegen/plan/terms.h"
#include "codegen/sums.h"

static bool is_long(const tw_graph *graph, const tw_term *term)
{
    const tw_group *g = &graph->group;
    return term->sum != TW_NONE && g->nodes[term->sum].uses == g->parallel &&
           tw_sums_needs_tiles(graph, term->sum);
}

/* The long sum to leave until last, or TW_NONE if there are not two. */
static int choose_last(const tw_instance *instance, const tw_chain *chain)
{
    int last = TW_NONE, count = 0;
    for (int t = 0; t < chain->count; t++) {
        if (!is_long(&instance->graph, &chain->terms[t]))
            continue;
        if (!count++ || !tw_groups_reads_output(instance, chain->terms[t].node))
            last = t;
    }
    return count > 1 ? last : TW_NONE;
}

static void split(tw_arena *arena, tw_steps *steps, tw_instance *instance, tw_chain *chain,
                  int last)
{
    tw_graph *graph = &instance->graph;
    tw_group *g = &graph->group;
    tw_term tail = chain->terms[last];
    chain->terms[last].node = TW_NONE;
    int head = tw_chain_total(graph, chain);
    tw_type type = g->nodes[head].type;
    int rest = tw_graph_replace(graph, g->result, chain->root, tail.node), before;
    if (type == g->buffers[0].type && !tw_groups_reads_output(instance, rest)) {
        tw_groups_assign(arena, steps, instance, head);
        before = tw_graph_leaf(graph, TW_NODE_READ, type, 0);
    } else {
        int axes[TW_MAX_AXES];
        tw_axes_by_stride(g->accesses[0].strides, g->nodes[head].uses, axes);
        before = tw_groups_store(arena, steps, instance, head, axes, "partial-sum");
    }
    tw_steps_note(arena, steps,
                  tw_arena_format(arena, "accumulated: a sum of %s is added to the terms in %s",
                                  tw_notes_operand(steps, instance, tail.sum),
                                  tw_notes_operand(steps, instance, before)));
    g->result = tw_graph_replace(graph, g->result, chain->root, tw_term_add(graph, before, tail));
}

void tw_accumulate_sums(tw_arena *arena, tw_steps *steps, tw_instance *instance)
{
    tw_graph *graph = &instance->graph;
    for (bool changed = true; changed;) {
        tw_chain *chains;
        int count = tw_chains_find(graph, tw_graph_count_users(graph), &chains);
        changed = false;
        for (int c = 0; c < count && !changed; c++) {
            int last = choose_last(instance, &chains[c]);
            changed =
                last != TW_NONE && graph->group.nodes[chains[c].root].uses == graph->group.parallel;
            if (changed)
                split(arena, steps, instance, &chains[c], last);
        }
    }
}

int tw_accumulate_enclosing(const tw_graph *graph, int sum)
{
    const tw_group *g = &graph->group;
    tw_chain *chains;
    int count = tw_chains_find(graph, tw_graph_count_users(graph), &chains);
    for (int c = 0; c < count; c++) {
        tw_axes uses = g->nodes[chains[c].root].uses;
        for (int t = 0; t < chains[c].count; t++)
            if (chains[c].terms[t].sum == sum && uses == g->nodes[sum].uses && uses != g->parallel)
                return chains[c].root;
    }
    return sum;
}
