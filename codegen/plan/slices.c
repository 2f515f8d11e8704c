/* A slice is the same instance with shorter axes, and pointers that follow the loops' counters. */
#include "codegen/plan/slices.h"

#include <assert.h>
#include <math.h>
#include <stdlib.h>

#include "base/numbers.h"
#include "codegen/plan/groups.h"
#include "codegen/plan/notes.h"
#include "codegen/plan/product.h"
#include "codegen/sums.h"

enum {
    RUN_BYTES = 1024, /* memory that is read in runs this short comes at half its speed */
    BLOCK_MULTIPLE = 8,
    BRIEF_COST = 1 << 24 /* under a millisecond, which is worth paying to fit a cap */
};

static const double STORED_SHARE = 0.8; /* of the cap; the rest is for the kernels' scratch */

/* By buffer: an access of it that the result needs, or NULL. Removes from `axes` those along which
 * the instance cannot be cut by moving its pointers. */
static const tw_access **survey(const tw_instance *instance, tw_axes *axes)
{
    const tw_graph *graph = &instance->graph;
    const tw_group *g = &graph->group;
    const int *users = tw_graph_count_users(graph);
    const tw_access **accesses = TW_NEW(graph->arena, const tw_access *, g->buffer_count);
    accesses[0] = &g->accesses[0];
    for (int n = 0; n <= g->result; n++) {
        const tw_node *node = &g->nodes[n];
        if (users[n] && node->kind == TW_NODE_POSITION)
            *axes &= ~node->uses;
        if (users[n] && (node->kind == TW_NODE_GATHER ||
                         (node->kind == TW_NODE_STAGE && !tw_node_is_plain_stage(g, node))))
            *axes = 0;
        if (!users[n] || node->kind != TW_NODE_READ)
            continue;
        const tw_access *access = &g->accesses[node->which], **first = &accesses[access->buffer];
        *first = *first ? *first : access;
        TW_EACH_AXIS (axis, *axes)
            *axes &=
                access->strides[axis] == (*first)->strides[axis] ? ~(tw_axes)0 : ~TW_AXIS(axis);
    }
    return accesses;
}

/* The runtime takes a storage that the planner made to be written whole in each pass of a loop. */
static bool may_slice(const tw_steps *steps, const tw_instance *instance)
{
    const tw_storage *output = &steps->storages[instance->storages[0]];
    return (!output->bytes || output->starts_zero) && !instance->aliases &&
           !tw_group_scatters(&instance->graph.group) && !tw_groups_reads_others(instance);
}

typedef struct {
    const tw_steps *steps;
    const tw_group *group;
    const tw_access **accesses;
    const tw_network *network;
    const tw_path *path;
    double slowest; /* the most that a slicing may cost */
} chooser;

static int64_t slice_extent(const tw_slicing *slicing, int k)
{
    return k == slicing->count - 1 ? slicing->block : 1;
}

static double short_run_cost(const chooser *c, const tw_slicing *slicing)
{
    const tw_group *g = c->group;
    double cost = 0;
    for (int b = 0; b < g->buffer_count; b++) {
        const tw_access *access = c->accesses[b];
        double run = INFINITY, size = tw_types[g->buffers[b].type].size;
        for (int k = 0; access && k < slicing->count; k++) {
            double stride = (double)llabs(access->strides[slicing->axes[k]]);
            run = stride > 0 ? fmin(run, size * stride * (double)slice_extent(slicing, k)) : run;
        }
        if (access)
            cost += (double)tw_axes_volume(g->extents, tw_access_axes(g, access)) *
                    TW_UNCACHED_COST * fmin(RUN_BYTES / run, TW_LINE_BYTES / size);
    }
    return cost;
}

static tw_slicing extend(const chooser *c, tw_slicing slicing, int axis, int64_t block)
{
    slicing.axes[slicing.count++] = axis;
    slicing.set |= TW_AXIS(axis);
    slicing.block = block;
    int64_t extents[TW_MAX_AXES];
    for (int a = 0; a < TW_MAX_AXES; a++)
        extents[a] = a == axis ? block : slicing.set & TW_AXIS(a) ? 1 : c->group->extents[a];
    slicing.load = tw_path_weigh(c->network, c->path, extents, slicing.set);
    slicing.load.cost += short_run_cost(c, &slicing);
    return slicing;
}

bool tw_slicing_fits(const tw_steps *steps, const tw_slicing *slicing)
{
    return !steps->memory || slicing->load.bytes <= STORED_SHARE * (double)steps->memory;
}

static bool is_better(const chooser *c, const tw_slicing *a, const tw_slicing *b)
{
    if (a->load.cost > c->slowest)
        return false;
    if (!tw_slicing_fits(c->steps, b))
        return a->load.bytes < b->load.bytes;
    return tw_slicing_fits(c->steps, a) && a->load.cost < b->load.cost;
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

tw_slicing tw_slicing_choose(const tw_steps *steps, const tw_instance *instance,
                             const tw_network *network, const tw_path *path)
{
    const tw_group *g = &instance->graph.group;
    tw_slicing best = {.load = tw_path_weigh(network, path, g->extents, 0)}, stem = best;
    if (tw_slicing_fits(steps, &best) || !may_slice(steps, instance))
        return best;
    tw_axes axes = g->parallel & path->branches[path->count - 1].axes;
    chooser c = {steps,   g,    survey(instance, &axes),
                 network, path, fmax(TW_FITTING_SLOWDOWN * best.load.cost, BRIEF_COST)};
    while (axes & ~stem.set) {
        tw_slicing deeper = {.load.cost = INFINITY};
        TW_EACH_AXIS (axis, axes & ~stem.set) {
            tw_slicing next = {.block = g->extents[axis]};
            while (next.block > 1) {
                next = extend(&c, stem, (int)axis, next_block(g->extents[axis], next.block));
                best = is_better(&c, &next, &best) ? next : best;
            }
            deeper = next.load.cost < deeper.load.cost ? next : deeper;
        }
        if (!deeper.count)
            break;
        stem = deeper;
    }
    return best;
}

/* Cuts an axis down to `extent` positions from `first`. If `counter` is not NULL, the slice moves
 * by its own length with each pass. */
static void cut(tw_instance *slice, int axis, int64_t first, int64_t extent,
                const tw_index *counter)
{
    tw_group *g = &slice->graph.group;
    tw_axes none = 0;
    const tw_access **accesses = survey(slice, &none);
    for (int b = 0; b < g->buffer_count; b++) {
        int64_t stride = accesses[b] ? accesses[b]->strides[axis] : 0;
        if (!counter || !stride)
            continue;
        TW_PUSH(slice->graph.arena, slice->moves, slice->move_count,
                ((tw_move){b, counter, stride * extent}));
        int64_t travel = stride * extent * (g->extents[axis] / extent - 1);
        *(stride < 0 ? &g->buffers[b].low : &g->buffers[b].high) -= travel;
    }
    assert(g->accesses);
    for (int a = 0; a < g->access_count; a++) {
        g->accesses[a].offset += first * g->accesses[a].strides[axis];
        g->accesses[a].strides[axis] *= extent > 1;
    }
    g->extents[axis] = extent;
    tw_axes dropped = extent > 1 ? 0 : TW_AXIS(axis);
    g->parallel &= ~dropped;
    for (int n = 0; n < g->node_count; n++)
        g->nodes[n].uses &= ~dropped;
}

static tw_control constant(tw_arena *arena, int64_t value)
{
    tw_expr *expr = TW_NEW(arena, tw_expr, 1);
    *expr = (tw_expr){TW_OP_CONSTANT, TW_I64, .constant = {.type = TW_I64, .integer = value}};
    return (tw_control){expr, TW_NONE};
}

static const tw_statement *open_loop(tw_arena *arena, tw_steps *steps, int depth, int64_t passes)
{
    tw_step step = {TW_STEP_LOOP, .low = constant(arena, 0), .high = constant(arena, passes)};
    tw_index *counter = TW_NEW(arena, tw_index, 1);
    *counter = (tw_index){tw_arena_format(arena, "slice-%d", depth), TW_NONE, step.low.formula,
                          step.high.formula};
    tw_statement *loop = TW_NEW(arena, tw_statement, 1);
    *loop = (tw_statement){TW_STATEMENT_REPEAT, .counter = counter, .is_independent = true};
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
    const tw_statement *loop = open_loop(n->arena, n->steps, depth, extent / block);
    tw_instance body = tw_groups_copy(n->arena, instance);
    cut(&body, axis, 0, block, loop->counter);
    add_loops(n, &body, depth + 1);
    TW_PUSH(n->arena, n->steps->steps, n->steps->step_count,
            ((tw_step){TW_STEP_END, .statement = loop}));
    if (extent % block) {
        cut(instance, axis, extent - extent % block, extent % block, NULL);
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
    tw_instance whole = tw_groups_copy(arena, instance);
    add_loops(&(nester){arena, steps, slicing, add, context}, &whole, 0);
}
