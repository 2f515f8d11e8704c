/* order.c slices one product from its axes alone. Anything else is planned on trial, once for each
 * candidate, and the steps that result are weighed. */
#include "codegen/plan/fitting.h"

#include <math.h>

#include "codegen/plan/cuts.h"
#include "codegen/plan/groups.h"
#include "codegen/plan/product.h"
#include "codegen/plan/slices.h"
#include "codegen/sums.h"

enum { CALL_COST = 50000 /* of a kernel, in multiply-adds */ };

/* With neither a slicing nor a place, the instance is planned as it is. */
typedef struct {
    tw_slicing slicing;
    int place; /* among the axes of each outermost sum: the one to add up last; or TW_NONE */
} remedy;

typedef struct {
    tw_arena *arena;
    tw_steps *steps;
} destination;

static void add_slice(void *context, tw_instance *slice)
{
    const destination *to = context;
    tw_groups_add(to->arena, to->steps, slice);
}

/* The last sum before node `end` over several axes, its factors' included, whose free ones are the
 * output's. */
static int find_wide_sum(const tw_graph *graph, int end)
{
    const tw_group *g = &graph->group;
    const int *users = tw_graph_count_users(graph);
    int n = (end <= g->result ? end : g->result + 1) - 1;
    while (n >= 0 && !(users[n] && tw_node_is_free_sum(&g->nodes[n]) && tw_node_may_move(g, n) &&
                       !(g->nodes[n].uses & ~g->parallel) &&
                       __builtin_popcountll(tw_product_open(graph, users, n).summed) > 1))
        n--;
    return n;
}

/* A trace has no axis to slice. Its terms along one summed axis, once they are stored, do. */
static void store_terms(destination to, tw_instance *instance, int place)
{
    tw_graph *graph = &instance->graph;
    tw_group *g = &graph->group;
    for (int n = g->result + 1; (n = find_wide_sum(graph, n)) != TW_NONE;) {
        tw_node sum = g->nodes[n];
        tw_axes later = sum.over;
        for (int k = place % __builtin_popcountll(sum.over); k > 0; k--)
            later &= later - 1;
        tw_axes last = later & -later;
        int terms = tw_graph_reduce(graph, TW_OP_ADD, sum.over & ~last, sum.args[0]);
        int axes[TW_MAX_AXES];
        tw_axes_by_stride(g->accesses[0].strides, g->nodes[terms].uses, axes);
        int read = tw_groups_store(to.arena, to.steps, instance, terms, axes, "terms");
        int total = tw_graph_reduce(graph, TW_OP_ADD, last, read);
        g->result = tw_graph_replace(graph, g->result, n, total);
    }
}

static void add_with(destination to, const tw_instance *instance, const remedy *r)
{
    tw_instance copy = tw_groups_copy(to.arena, instance);
    if (r->place != TW_NONE)
        store_terms(to, &copy, r->place);
    if (r->slicing.count)
        tw_slicing_add(to.arena, to.steps, &copy, &r->slicing, add_slice, &to);
    else
        tw_groups_add(to.arena, to.steps, &copy);
}

/* Of the steps from `*at` to the end of their loop. */
static double weigh_time(const tw_steps *steps, int *at)
{
    double cost = 0;
    while (*at < steps->step_count) {
        const tw_step *step = &steps->steps[(*at)++];
        if (step->kind == TW_STEP_END)
            break;
        if (step->kind == TW_STEP_LOOP) {
            cost += (double)step->high.formula->constant.integer * weigh_time(steps, at);
            continue;
        }
        double read, written, size = tw_types[step->group.buffers[0].type].size;
        tw_group_bytes(&step->group, &read, &written);
        cost += CALL_COST + tw_group_flops(&step->group) / 2 +
                TW_UNCACHED_COST * (read + written) / size;
    }
    return cost;
}

/* The most that is held at once in the storages that `before` lacks. */
static double weigh_memory(tw_arena *arena, const tw_steps *before, const tw_steps *steps)
{
    int *last = TW_NEW(arena, int, steps->storage_count);
    bool *is_held = TW_NEW(arena, bool, steps->storage_count);
    for (int s = before->step_count; s < steps->step_count; s++)
        for (int b = 0; b < steps->steps[s].group.buffer_count; b++)
            last[steps->steps[s].storages[b]] = s;
    double most = 0;
    for (int s = before->step_count; s < steps->step_count; s++) {
        if (steps->steps[s].kind == TW_STEP_KERNEL)
            is_held[steps->steps[s].storages[0]] = true;
        double held = 0;
        for (int k = before->storage_count; k < steps->storage_count; k++)
            held += is_held[k] && s <= last[k] ? (double)steps->storages[k].bytes : 0;
        most = fmax(most, held);
    }
    return most;
}

typedef struct {
    const tw_steps *steps;
    const tw_instance *instance;
    remedy remedy;
    tw_arena arena;
    tw_path_load load;
} trial;

static tw_status run_trial(void *context, tw_error *err)
{
    (void)err;
    trial *t = context;
    tw_steps steps = *t->steps;
    int first = steps.step_count;
    add_with((destination){&t->arena, &steps}, t->instance, &t->remedy);
    t->load = (tw_path_load){weigh_time(&steps, &first), weigh_memory(&t->arena, t->steps, &steps)};
    return TW_OK;
}

/* Candidates are many and short-lived, so each has an arena of its own. */
static tw_path_load weigh(trial t, remedy r)
{
    tw_error ignored;
    t.remedy = r;
    t.load = (tw_path_load){INFINITY, INFINITY};
    tw_arena_guard(&t.arena, run_trial, &t, &ignored);
    tw_arena_release(&t.arena);
    return t.load;
}

static tw_path_load weigh_slicing(const void *context, const tw_slicing *slicing)
{
    return weigh(*(const trial *)context, (remedy){*slicing, TW_NONE});
}

bool tw_fitting_add(tw_arena *arena, tw_steps *steps, const tw_instance *instance)
{
    trial t = {steps, .instance = instance};
    tw_path_load whole = weigh(t, (remedy){.place = TW_NONE});
    if (tw_slicing_fits(steps, &(tw_slicing){.load = whole}))
        return false;
    /* Slowdowns count from the fastest plan, not from one that has already yielded to the cap. */
    tw_steps uncapped = *steps;
    uncapped.memory = 0;
    whole.cost = weigh((trial){&uncapped, .instance = instance}, (remedy){.place = TW_NONE}).cost;
    remedy best = {
        tw_slicing_search(steps, instance, tw_cut_axes(instance, false), whole, weigh_slicing, &t),
        TW_NONE};
    const tw_group *g = &instance->graph.group;
    int sum = find_wide_sum(&instance->graph, g->result + 1);
    for (int k = 0; sum != TW_NONE && k < __builtin_popcountll(g->nodes[sum].over); k++) {
        remedy next = {.place = k};
        next.slicing.load = weigh(t, next);
        if (tw_slicing_is_better(steps, whole, &next.slicing, &best.slicing))
            best = next;
    }
    if (!best.slicing.count && best.place == TW_NONE)
        return false;
    steps->minds_memory = true;
    add_with((destination){arena, steps}, instance, &best);
    return true;
}
