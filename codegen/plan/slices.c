/* Searches the slicings one axis deeper at a time, and builds the loops of the best. */
#include "codegen/plan/slices.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "codegen/plan/cuts.h"
#include "codegen/plan/groups.h"
#include "codegen/plan/notes.h"
#include "codegen/plan/product.h"

enum {
    RUN_BYTES = 1024, /* memory that is read in runs this short comes at half its speed */
    BLOCK_MULTIPLE = 8,
    BRIEF_COST = 1 << 24 /* under a millisecond, which is worth paying to fit a cap */
};

static const double STORED_SHARE = 0.8; /* of the cap; the rest is for the kernels' scratch */

typedef struct {
    const tw_network *network;
    const tw_path *path;
} product;

static int64_t slice_extent(const tw_slicing *slicing, int k)
{
    return k == slicing->count - 1 ? slicing->block : 1;
}

static double short_run_cost(const tw_group *g, const tw_access *access, const tw_slicing *slicing)
{
    double run = INFINITY, size = tw_types[g->buffers[access->buffer].type].size;
    for (int k = 0; k < slicing->count; k++) {
        double stride = (double)llabs(access->strides[slicing->axes[k]]);
        run = stride > 0 ? fmin(run, size * stride * (double)slice_extent(slicing, k)) : run;
    }
    return (double)tw_axes_volume(g->extents, tw_access_axes(g, access)) * TW_UNCACHED_COST *
           fmin(RUN_BYTES / run, TW_LINE_BYTES / size);
}

static double short_runs_cost(const tw_graph *graph, const int *users, const tw_slicing *slicing)
{
    const tw_group *g = &graph->group;
    double cost = short_run_cost(g, &g->accesses[0], slicing);
    for (int n = 0; n <= g->result; n++)
        if (users[n] && g->nodes[n].kind == TW_NODE_READ && g->nodes[n].which)
            cost += short_run_cost(g, &g->accesses[g->nodes[n].which], slicing);
    return cost;
}

static double slowest(tw_path_load whole)
{
    return fmax(TW_FITTING_SLOWDOWN * whole.cost, BRIEF_COST);
}

bool tw_slicing_fits(const tw_steps *steps, const tw_slicing *slicing)
{
    return !steps->memory || slicing->load.bytes <= STORED_SHARE * (double)steps->memory;
}

bool tw_slicing_is_better(const tw_steps *steps, tw_path_load whole, const tw_slicing *a,
                          const tw_slicing *b)
{
    if (a->load.cost > slowest(whole))
        return false;
    if (!tw_slicing_fits(steps, b))
        return a->load.bytes < b->load.bytes;
    return tw_slicing_fits(steps, a) && a->load.cost < b->load.cost;
}

/* About half of `block`; a divisor of `extent` saves the kernels of a last, shorter slice. */
static int64_t next_block(int64_t extent, int64_t block)
{
    int64_t half = tw_divide_up(block, 2);
    for (int64_t divisor = half; 4 * divisor > 3 * half && half - divisor < 64; divisor--)
        if (extent % divisor == 0 && (divisor <= BLOCK_MULTIPLE || divisor % 4 == 0))
            return divisor;
    return half > BLOCK_MULTIPLE ? half - half % BLOCK_MULTIPLE : half;
}

tw_slicing tw_slicing_search(const tw_steps *steps, const tw_instance *instance, tw_axes axes,
                             tw_path_load whole, tw_slicing_weigher *weigh, const void *context)
{
    const int64_t *extents = instance->graph.group.extents;
    const int *users = tw_graph_count_users(&instance->graph);
    tw_slicing best = {.load = whole}, stem = best;
    while (axes & ~stem.set && stem.load.cost < slowest(whole)) {
        tw_slicing deeper = {.load.cost = INFINITY};
        TW_EACH_AXIS (axis, axes & ~stem.set) {
            tw_slicing next = stem;
            next.axes[next.count++] = (int)axis;
            next.set |= TW_AXIS(axis);
            for (next.block = extents[axis]; next.block > 1;) {
                next.block = next_block(extents[axis], next.block);
                next.load = weigh(context, &next);
                next.load.cost += short_runs_cost(&instance->graph, users, &next);
                best = tw_slicing_is_better(steps, whole, &next, &best) ? next : best;
            }
            deeper = next.load.cost < deeper.load.cost ? next : deeper;
        }
        stem = deeper;
    }
    return best;
}

static tw_path_load weigh_product(const void *context, const tw_slicing *slicing)
{
    const product *p = context;
    int64_t extents[TW_MAX_AXES];
    memcpy(extents, p->network->extents, sizeof extents);
    for (int k = 0; k < slicing->count; k++)
        extents[slicing->axes[k]] = slice_extent(slicing, k);
    return tw_path_weigh(p->network, p->path, extents, slicing->set);
}

tw_slicing tw_slicing_choose(const tw_steps *steps, const tw_instance *instance,
                             const tw_network *network, const tw_path *path)
{
    tw_slicing whole = {.load = tw_path_weigh(network, path, network->extents, 0)};
    if (tw_slicing_fits(steps, &whole))
        return whole;
    tw_axes axes = tw_cut_axes(instance, true) & path->branches[path->count - 1].axes;
    return tw_slicing_search(steps, instance, axes, whole.load, weigh_product,
                             &(product){network, path});
}

static tw_control constant(tw_arena *arena, int64_t value)
{
    tw_expr *expr = TW_NEW(arena, tw_expr, 1);
    *expr = (tw_expr){TW_OP_CONSTANT, TW_I64, .constant = {.type = TW_I64, .integer = value}};
    return (tw_control){expr, TW_NONE};
}

static const tw_statement *open_loop(tw_arena *arena, tw_steps *steps, int depth, int64_t passes,
                                     bool is_independent)
{
    tw_step step = {TW_STEP_LOOP, .low = constant(arena, 0), .high = constant(arena, passes)};
    tw_index *counter = TW_NEW(arena, tw_index, 1);
    *counter = (tw_index){tw_arena_format(arena, "slice-%d", depth), TW_NONE, step.low.formula,
                          step.high.formula};
    tw_statement *loop = TW_NEW(arena, tw_statement, 1);
    *loop =
        (tw_statement){TW_STATEMENT_REPEAT, .counter = counter, .is_independent = is_independent};
    step.statement = loop;
    TW_PUSH(arena, steps->steps, steps->step_count, step);
    return loop;
}

typedef struct {
    tw_arena *arena;
    tw_steps *steps;
    const tw_slicing *slicing;
    void (*add)(void *context, tw_instance *slice);
    void *context;
} nester;

static void add_loops(const nester *n, tw_instance *instance, int depth)
{
    if (depth == n->slicing->count) {
        n->add(n->context, instance);
        return;
    }
    int axis = n->slicing->axes[depth];
    int64_t extent = instance->graph.group.extents[axis], block = slice_extent(n->slicing, depth);
    /* Threads that took passes would each get a copy of a storage that the planner made. */
    const tw_storage *output = &n->steps->storages[instance->storages[0]];
    const tw_statement *loop =
        open_loop(n->arena, n->steps, depth, extent / block, !output->is_sliced);
    tw_instance body = tw_groups_copy(n->arena, instance);
    tw_cut_apply(n->steps, &body, axis, 0, block, loop->counter);
    add_loops(n, &body, depth + 1);
    TW_PUSH(n->arena, n->steps->steps, n->steps->step_count,
            ((tw_step){TW_STEP_END, .statement = loop}));
    if (extent % block) {
        tw_cut_apply(n->steps, instance, axis, extent - extent % block, extent % block, NULL);
        add_loops(n, instance, depth + 1);
    }
}

void tw_slicing_add(tw_arena *arena, tw_steps *steps, const tw_instance *instance,
                    const tw_slicing *slicing, void (*add)(void *context, tw_instance *slice),
                    void *context)
{
    const int64_t *extents = instance->graph.group.extents;
    int last = slicing->axes[slicing->count - 1];
    int64_t slices = tw_axes_volume(extents, slicing->set & ~TW_AXIS(last)) *
                     tw_divide_up(extents[last], slicing->block);
    tw_steps_note(
        arena, steps,
        tw_arena_format(
            arena, "sliced: %s is made in %lld slices, with about %.0f bytes of intermediates each",
            tw_notes_output(steps, instance), (long long)slices, slicing->load.bytes));
    tw_storage *output = &steps->storages[instance->storages[0]];
    output->is_sliced = output->bytes && !output->starts_zero;
    tw_instance whole = tw_groups_copy(arena, instance);
    add_loops(&(nester){arena, steps, slicing, add, context}, &whole, 0);
}
