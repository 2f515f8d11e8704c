/* An intermediate follows the largest operand of its writer, with the new axes in the places of
 * those that were summed. Both then stream through memory in long runs, and axes that are adjacent
 * in one stay so in the other. Unless reading that operand is most of the work, the output's
 * fastest axes then go first, so that every later step has vectors along them. */
#include "codegen/plan/arrange.h"

#include "base/numbers.h"

enum { DOMINANT_RATIO = 4, LEADING_ELEMENTS = 16, UNCACHED_ELEMENTS = 1 << 18 };

static int largest_read(const tw_graph *graph, int node, tw_axes wanted)
{
    const tw_group *g = &graph->group;
    bool *live = TW_NEW(graph->arena, bool, node + 1);
    tw_graph_mark(g, node, live);
    int best = TW_NONE;
    int64_t most = 0;
    for (int n = 0; n <= node; n++) {
        const tw_node *read = &g->nodes[n];
        int64_t size = tw_axes_volume(g->extents, read->uses);
        if (live[n] && read->kind == TW_NODE_READ && (!wanted || read->uses & wanted) &&
            size > most) {
            best = read->which;
            most = size;
        }
    }
    return best;
}

int tw_graph_largest_read(const tw_graph *graph, int node)
{
    return largest_read(graph, node, 0);
}

/* Lists `wanted`, fastest first, as the largest reads that have them do. */
static int follow_reads(const tw_graph *graph, int node, tw_axes wanted, int *axes)
{
    static const tw_access none;
    const tw_group *g = &graph->group;
    int count = 0;
    while (wanted) {
        int read = largest_read(graph, node, wanted);
        const tw_access *access = read == TW_NONE ? &none : &g->accesses[read];
        tw_axes taken = read == TW_NONE ? wanted : wanted & tw_access_axes(g, access);
        count += tw_axes_by_stride(access->strides, taken, axes + count);
        wanted &= ~taken;
    }
    return count;
}

static void follow_writer(const tw_graph *graph, int sum, int lead, int *axes)
{
    const tw_group *g = &graph->group;
    tw_axes kept = g->nodes[sum].uses;
    tw_axes led = lead == TW_NONE ? 0 : tw_access_axes(g, &g->accesses[lead]);
    int old[TW_MAX_AXES] = {0}, fresh[TW_MAX_AXES] = {0};
    int old_count = follow_reads(graph, sum, led, old);
    int fresh_count = follow_reads(graph, sum, kept & ~led, fresh);
    int places = __builtin_popcountll(led & ~kept), count = 0, used = 0;
    for (int k = 0; k < old_count; k++) {
        if (kept & TW_AXIS(old[k]))
            axes[count++] = old[k];
        else
            for (int share = (int)tw_divide_up(fresh_count - used, places--); share > 0; share--)
                axes[count++] = fresh[used++];
    }
    while (used < fresh_count)
        axes[count++] = fresh[used++];
}

/* The output's axes that a large operand of a later step has too, other than as its fastest. They
 * are batch axes of that step, and vectors along them would make it turn that operand round. */
static tw_axes find_batch_axes(const tw_graph *graph, int sum)
{
    const tw_group *g = &graph->group;
    tw_axes kept = g->nodes[sum].uses;
    bool *is_earlier = TW_NEW(graph->arena, bool, g->node_count);
    bool *live = TW_NEW(graph->arena, bool, g->node_count);
    tw_graph_mark(g, sum, is_earlier);
    tw_graph_mark(g, g->result, live);
    int64_t least = tw_max(tw_axes_volume(g->extents, kept), UNCACHED_ELEMENTS);
    tw_axes batch = 0;
    for (int n = 0; n < g->node_count; n++) {
        const tw_node *read = &g->nodes[n];
        if (!live[n] || is_earlier[n] || read->kind != TW_NODE_READ || read->which == 0 ||
            tw_axes_volume(g->extents, read->uses) < least)
            continue;
        int axes[TW_MAX_AXES];
        if (tw_axes_by_stride(g->accesses[read->which].strides, read->uses, axes))
            batch |= read->uses & ~TW_AXIS(axes[0]);
    }
    return batch & kept & g->parallel;
}

void tw_arrange_axes(const tw_graph *graph, int sum, int *axes)
{
    const tw_group *g = &graph->group;
    tw_axes kept = g->nodes[sum].uses, leading = 0;
    int lead = tw_graph_largest_read(graph, sum), written[TW_MAX_AXES] = {0}, count = 0;
    follow_writer(graph, sum, lead, written);
    int64_t read =
        lead == TW_NONE ? 0 : tw_axes_volume(g->extents, tw_access_axes(g, &g->accesses[lead]));
    tw_axes batch = find_batch_axes(graph, sum);
    int shared = tw_axes_by_stride(g->accesses[0].strides, g->parallel & kept & ~batch, axes);
    bool may_turn = read / DOMINANT_RATIO < tw_axes_volume(g->extents, kept);
    while (may_turn && count < shared && tw_axes_volume(g->extents, leading) < LEADING_ELEMENTS)
        leading |= TW_AXIS(axes[count++]);
    const tw_axes rest[] = {kept & ~leading & ~batch, batch};
    for (int part = 0; part < TW_COUNT(rest); part++)
        for (int k = 0; k < __builtin_popcountll(kept); k++)
            if (rest[part] & TW_AXIS(written[k]))
                axes[count++] = written[k];
}
