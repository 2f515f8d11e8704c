/* Few operands are ordered by dynamic programming over their subsets. For many, greedy orders are
 * improved by applying that search to one small part of the tree after another. */
#include "codegen/plan/path.h"

#include <math.h>
#include <string.h>

#include "base/numbers.h"

/* Times are in multiply-adds of a tuned kernel. Only the ratios matter, and processors and GPUs
 * have similar ones. */
enum {
    KERNEL_COST = 2000,
    CACHED_COST = 6,    /* of moving an element */
    SLICE_COST = 50000, /* of a kernel on a slice, which starts cold and ends on partial tiles */
    ELEMENTWISE_COST = 2,
    CACHED_BYTES = 1 << 20,
    WINDOW = 7, /* the operands of a part that is reordered */
    MAX_SWEEPS = 4,
    NOISY_STEPS = 1500,   /* in all the tries with noise together */
    COST_OF_A_STEP = 1000 /* a try is made only for a network that costs this for each of them */
};

typedef struct {
    tw_arena *arena;
    const tw_network *network;
    double volumes[TW_MAX_AXES / 8][256]; /* by byte of a set of axes */
    double element_bytes, operation, memory;

    /* The search over subsets. */
    tw_branch *subsets; /* whose sides are subsets too */
    double *costs;
} finder;

static double volume(const finder *f, tw_axes axes)
{
    double product = 1;
    for (int byte = 0; axes; byte++, axes >>= 8)
        product *= f->volumes[byte][axes & 255];
    return product;
}

static void start(finder *f, const tw_network *network)
{
    f->network = network;
    f->element_bytes = tw_types[network->type].size;
    f->operation = tw_type_is_complex(network->type) ? 2 : 1; /* 4, on twice the bytes */
    for (int byte = 0; byte < TW_MAX_AXES / 8; byte++) {
        f->volumes[byte][0] = 1;
        for (int bits = 1; bits < 256; bits++)
            f->volumes[byte][bits] = f->volumes[byte][bits & (bits - 1)] *
                                     (double)network->extents[8 * byte + __builtin_ctz(bits)];
    }
}

static double traffic(const finder *f, double elements)
{
    return elements * (elements * f->element_bytes > CACHED_BYTES ? TW_UNCACHED_COST : CACHED_COST);
}

static tw_branch join(const tw_branch *branches, int a, int b, tw_axes needed)
{
    tw_axes all = branches[a].axes | branches[b].axes;
    return (tw_branch){{a, b}, all & needed, all & ~needed};
}

static double step_cost(const finder *f, const tw_branch *branches, const tw_branch *step,
                        bool is_last)
{
    double size = volume(f, step->axes);
    if (!step->summed) {
        const tw_branch *a = &branches[step->sides[0]], *b = &branches[step->sides[1]];
        bool finishes =
            (a->summed && a->axes == step->axes) || (b->summed && b->axes == step->axes);
        return size * f->operation * ELEMENTWISE_COST +
               (is_last && !finishes ? traffic(f, size) : 0);
    }
    double cost = KERNEL_COST + volume(f, step->axes | step->summed) * f->operation;
    double held = is_last ? 0 : size;
    for (int i = 0; i < 2; i++) {
        const tw_branch *side = &branches[step->sides[i]];
        double elements = volume(f, side->axes);
        cost += traffic(f, elements);
        held += side->summed ? elements : 0;
    }
    /* A step that does not fit costs more than any that does, and more the less it fits. */
    if (f->memory && held * f->element_bytes > f->memory)
        cost += held * 1e30;
    return cost + traffic(f, size);
}

/* Finds the best way to join each subset of `items`, whose product must keep `kept`. */
static void search(finder *f, const tw_branch *items, int count, tw_axes kept, bool is_last)
{
    int all = (1 << count) - 1;
    tw_axes unions[all + 1];
    unions[0] = 0;
    for (int set = 1; set <= all; set++)
        unions[set] = unions[set & (set - 1)] | items[__builtin_ctz(set)].axes;
    for (int set = 1; set <= all; set++) {
        int rest = set & (set - 1);
        f->subsets[set] = items[__builtin_ctz(set)];
        f->costs[set] = rest ? NAN : 0;
        for (int b = rest; b; b = (b - 1) & rest) {
            double cost = f->costs[set ^ b] + f->costs[b];
            if (cost >= f->costs[set])
                continue;
            tw_branch step = join(f->subsets, set ^ b, b, kept | unions[all ^ set]);
            cost += step_cost(f, f->subsets, &step, is_last && set == all);
            if (!(cost >= f->costs[set])) {
                f->costs[set] = cost;
                f->subsets[set] = step;
            }
        }
    }
}

/* A part of a tree: its leaves, and the branches that join them, the topmost first. */
typedef struct {
    int leaves[TW_OPTIMAL_OPERANDS], joints[TW_OPTIMAL_OPERANDS];
    int leaf_count, used;
} window;

static int adopt(const finder *f, tw_path *path, window *w, int set)
{
    if (!(set & (set - 1)))
        return w->leaves[__builtin_ctz(set)];
    int at = w->joints[w->used++];
    tw_branch step = f->subsets[set];
    for (int i = 0; i < 2; i++)
        step.sides[i] = adopt(f, path, w, step.sides[i]);
    path->branches[at] = step;
    return at;
}

static double branch_cost(const finder *f, const tw_path *path, int at)
{
    return step_cost(f, path->branches, &path->branches[at], at == path->count - 1);
}

/* Opens the costliest branches below `top` until there are `width` leaves. Returns their cost. */
static double open_window(const finder *f, const tw_path *path, int top, int width, window *w)
{
    *w = (window){.leaves = {top}, .leaf_count = 1};
    double total = 0;
    while (w->leaf_count < width) {
        int best = TW_NONE;
        double most = -1;
        for (int i = 0; i < w->leaf_count; i++) {
            double cost =
                w->leaves[i] < f->network->count ? -1 : branch_cost(f, path, w->leaves[i]);
            best = cost > most ? i : best;
            most = fmax(most, cost);
        }
        if (best == TW_NONE)
            break;
        const tw_branch *opened = &path->branches[w->leaves[best]];
        w->joints[w->leaf_count - 1] = w->leaves[best];
        w->leaves[best] = opened->sides[0];
        w->leaves[w->leaf_count++] = opened->sides[1];
        total += most;
    }
    return total;
}

static bool reorder(finder *f, tw_path *path, int top, int width)
{
    window w;
    double before = open_window(f, path, top, width, &w);
    tw_branch items[TW_OPTIMAL_OPERANDS];
    for (int i = 0; i < w.leaf_count; i++)
        items[i] = path->branches[w.leaves[i]];
    search(f, items, w.leaf_count, path->branches[top].axes, top == path->count - 1);
    int all = (1 << w.leaf_count) - 1;
    if (!(f->costs[all] < before * (1 - 1e-9)))
        return false;
    adopt(f, path, &w, all);
    return true;
}

/* The branches that are yet to be joined, each with its best partner. */
typedef struct {
    tw_path path;
    double credit; /* for each element of the two operands that a step does away with */
    uint64_t seed; /* of the noise in the scores; 0 for none */
    int holders[TW_MAX_AXES];
    tw_axes once, twice; /* summed axes that only so many open branches have */
    int *open, *partners, open_count;
    double *scores;
} greed;

static void hold(greed *g, const finder *f, tw_axes axes, int change)
{
    TW_EACH_AXIS (axis, axes & f->network->summed) {
        g->holders[axis] += change;
        g->once = (g->once & ~TW_AXIS(axis)) | (tw_axes)(g->holders[axis] == 1) << axis;
        g->twice = (g->twice & ~TW_AXIS(axis)) | (tw_axes)(g->holders[axis] == 2) << axis;
    }
}

static tw_branch greedy_step(const greed *g, int a, int b)
{
    const tw_branch *branches = g->path.branches;
    return join(branches, a, b, ~(g->once | (g->twice & branches[a].axes & branches[b].axes)));
}

/* Lower is better. An operand whose axes another has comes first, and an outer product last. */
static double score(const greed *g, const finder *f, int a, int b)
{
    tw_axes x = g->path.branches[a].axes, y = g->path.branches[b].axes;
    double size = volume(f, greedy_step(g, a, b).axes);
    uint64_t random = g->seed << 40 ^ (uint64_t)a << 20 ^ (uint64_t)b;
    size *= g->seed ? 0.5 + tw_random_unit(&random) : 1;
    if ((x | y) == x || (x | y) == y)
        return -1e100 / volume(f, x | y);
    return x & y & f->network->summed ? size - g->credit * (volume(f, x) + volume(f, y))
                                      : 1e100 * size;
}

/* Joining two other branches never changes a pair's score, so a partner stays until it is taken. */
static void find_partner(greed *g, const finder *f, int a)
{
    g->partners[a] = TW_NONE;
    for (int i = 0; i < g->open_count && g->open[i] != a; i++) {
        double found = score(g, f, g->open[i], a);
        if (g->partners[a] == TW_NONE || found <= g->scores[a]) {
            g->scores[a] = found;
            g->partners[a] = g->open[i];
        }
    }
}

static void add_open(greed *g, tw_branch branch, const finder *f)
{
    g->open[g->open_count++] = g->path.count;
    g->path.branches[g->path.count++] = branch;
    hold(g, f, branch.axes, 1);
}

static void join_best(greed *g, const finder *f)
{
    int b = g->open[1], left = 0;
    for (int i = 2; i < g->open_count; i++)
        b = g->scores[g->open[i]] < g->scores[b] ? g->open[i] : b;
    int a = g->partners[b];
    tw_branch step = greedy_step(g, a, b);
    hold(g, f, g->path.branches[a].axes, -1);
    hold(g, f, g->path.branches[b].axes, -1);
    for (int i = 0; i < g->open_count; i++)
        if (g->open[i] != a && g->open[i] != b)
            g->open[left++] = g->open[i];
    g->open_count = left;
    add_open(g, step, f);
    for (int i = 1; i < g->open_count; i++)
        if (i == left || g->partners[g->open[i]] == a || g->partners[g->open[i]] == b)
            find_partner(g, f, g->open[i]);
}

/* A credit below zero asks for the order as written. */
static tw_path first_path(const finder *f, double credit, uint64_t seed)
{
    int count = f->network->count;
    greed g = {.path.branches = TW_NEW(f->arena, tw_branch, 2 * count),
               .credit = credit,
               .seed = seed,
               .open = TW_NEW(f->arena, int, 2 * count),
               .partners = TW_NEW(f->arena, int, 2 * count),
               .scores = TW_NEW(f->arena, double, 2 * count)};
    for (int i = 0; i < count; i++)
        add_open(&g, (tw_branch){{TW_NONE, TW_NONE}, f->network->operands[i], 0}, f);
    for (int i = 1; credit < 0 && i < count; i++) {
        int last = i == 1 ? 0 : g.path.count - 1;
        tw_branch step = greedy_step(&g, last, i);
        hold(&g, f, g.path.branches[last].axes, -1);
        hold(&g, f, g.path.branches[i].axes, -1);
        add_open(&g, step, f);
    }
    for (int i = 1; credit >= 0 && i < count; i++)
        find_partner(&g, f, i);
    while (credit >= 0 && g.open_count > 1)
        join_best(&g, f);
    return g.path;
}

static double path_cost(const finder *f, const tw_path *path)
{
    double cost = 0;
    for (int at = f->network->count; at < path->count; at++)
        cost += branch_cost(f, path, at);
    return cost;
}

/* Puts first the side with the earlier operand, so that a path reads like the formula. */
static int sort_sides(tw_path *path, int at)
{
    int *sides = path->branches[at].sides;
    if (sides[0] == TW_NONE)
        return at;
    int firsts[2] = {sort_sides(path, sides[0]), sort_sides(path, sides[1])};
    int later = firsts[0] < firsts[1], earlier = sides[!later];
    sides[1] = sides[later];
    sides[0] = earlier;
    return firsts[!later];
}

static bool is_worth_trying(const tw_path *best, int noisy_tries, int count)
{
    double steps = (double)(noisy_tries + 1) * count;
    return steps <= NOISY_STEPS && steps * COST_OF_A_STEP <= best->cost;
}

static tw_path best_path(finder *f)
{
    static const double credits[] = {-1, 1, 0.25, 4, 0};
    int count = f->network->count, plain = TW_COUNT(credits);
    tw_path best = first_path(f, -1, 0);
    if (count <= TW_OPTIMAL_OPERANDS && count > 2)
        reorder(f, &best, best.count - 1, count);
    best.cost = path_cost(f, &best);
    for (int c = 0; count > TW_OPTIMAL_OPERANDS && is_worth_trying(&best, c - plain, count); c++) {
        tw_path path = c < plain ? first_path(f, credits[c], 0)
                                 : first_path(f, credits[1 + c % (plain - 1)], (uint64_t)c);
        bool improved = true;
        for (int sweep = 0; improved && sweep < MAX_SWEEPS; sweep++) {
            improved = false;
            for (int at = path.count - 1; at >= count; at--)
                improved |= reorder(f, &path, at, WINDOW);
        }
        path.cost = path_cost(f, &path);
        best = path.cost < best.cost ? path : best;
    }
    sort_sides(&best, best.count - 1);
    return best;
}

tw_path tw_path_find(tw_arena *arena, const tw_network *network)
{
    int subsets = 1 << tw_min(network->count, TW_OPTIMAL_OPERANDS);
    finder f = {.arena = arena,
                .subsets = TW_NEW(arena, tw_branch, subsets),
                .costs = TW_NEW(arena, double, subsets)};
    start(&f, network);
    tw_path fastest = best_path(&f);
    f.memory = (double)network->memory;
    double over = path_cost(&f, &fastest);
    if (over == fastest.cost)
        return fastest;
    tw_path fitting = best_path(&f);
    f.memory = 0;
    fitting.cost = path_cost(&f, &fitting);
    return fitting.cost <= TW_FITTING_SLOWDOWN * fastest.cost ? fitting : fastest;
}

double tw_path_nest_cost(const tw_network *network)
{
    finder f = {0};
    start(&f, network);
    tw_axes all = 0;
    double cost = KERNEL_COST;
    for (int i = 0; i < network->count; i++) {
        all |= network->operands[i];
        cost += traffic(&f, volume(&f, network->operands[i]));
    }
    return cost + traffic(&f, volume(&f, all & ~network->summed)) +
           volume(&f, all) * f.operation * fmax(network->count - 1, 1);
}

/* The elements that are stored for a branch's value: its own, or those that it is made of. */
static double stored_elements(const finder *f, const tw_path *path, int at)
{
    const tw_branch *branch = &path->branches[at];
    if (branch->summed || at < f->network->count)
        return branch->summed ? volume(f, branch->axes) : 0;
    return stored_elements(f, path, branch->sides[0]) + stored_elements(f, path, branch->sides[1]);
}

/* The contraction that needs no storage, because only element-wise steps follow it; or TW_NONE. */
static int find_total(const tw_path *path, int at)
{
    const tw_branch *branch = &path->branches[at];
    int total = branch->summed ? at : TW_NONE;
    for (int i = 0; i < 2 && total == TW_NONE && branch->sides[i] != TW_NONE; i++)
        if (path->branches[branch->sides[i]].axes == branch->axes)
            total = find_total(path, branch->sides[i]);
    return total;
}

/* What a slice of an operand or of the result costs beyond its size, since it is met only once. */
static double cold_cost(const finder *whole, const finder *slice, tw_axes axes)
{
    double all = volume(whole, axes), part = volume(slice, axes);
    return traffic(whole, all) * part / all - traffic(slice, part);
}

tw_path_load tw_path_weigh(const tw_network *network, const tw_path *path, const int64_t *extents,
                           tw_axes sliced)
{
    tw_network cut = *network;
    cut.extents = extents;
    finder whole = {0}, slice = {0};
    start(&whole, network);
    start(&slice, &cut);
    double passes = volume(&whole, sliced) / volume(&slice, sliced);
    int total = find_total(path, path->count - 1);
    tw_path_load load = {0};
    for (int at = 0; at < path->count; at++) {
        const tw_branch *branch = &path->branches[at];
        bool repeats = branch->axes & sliced, is_last = at == path->count - 1;
        double cost = at < network->count || is_last ? cold_cost(&whole, &slice, branch->axes) : 0;
        if (at >= network->count)
            cost += branch_cost(&slice, path, at) + (repeats && branch->summed ? SLICE_COST : 0);
        load.cost += repeats ? cost * passes : cost;
        if (!branch->summed)
            continue;
        double held = stored_elements(&slice, path, branch->sides[0]) +
                      stored_elements(&slice, path, branch->sides[1]) +
                      (at == total ? 0 : volume(&slice, branch->axes));
        load.bytes = fmax(load.bytes, held * slice.element_bytes);
    }
    return load;
}
