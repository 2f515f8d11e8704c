/* Builds and prices candidates: first every set of loops over single positions and a few even
 * blockings, then changes to one loop at a time from the best of those. */
#include "codegen/fusion/choice.h"

#include <math.h>
#include <string.h>

#include "base/numbers.h"
#include "codegen/fusion/chip_price.h"

enum { MAX_ROUNDS = 4, MAX_BLOCKS = 40, DRAWS = 12, BLOCK_UNIT = 8, SMALL_BLOCK = 8 };

enum { EVEN_PASSES = 32 /* with this many each, threads end close enough together */ };

static const double worthwhile = 0.85; /* of the untiled time */
static const double acceptable = 1.5;  /* times that, not to store a large temporary */
static const double tolerable = 4;     /* times the best time, to fit a cap */
static const double favoured = 1.25;   /* on chip, since other kernels are priced at their peak */
static const double negligible = 1e-3; /* seconds */

typedef struct {
    const tw_maker *maker;
    const tw_cluster *cluster;
    const tw_fusion_options *options;
    double budget, most_seconds;
    bool is_on_chip; /* it looks only at fused kernels */
    bool has_best;
    tw_choice best;
    tw_fusion_price price;
} search;

typedef struct {
    const search *search;
    tw_choice choice;
    tw_arena arena;
    tw_fusion_price price;
    bool *repeated; /* by tw_facts.number: temporaries that might be better stored whole */
    bool has_repeated;
} trial;

double tw_fusion_budget(const tw_fusion_options *options)
{
    if (!options->memory)
        return INFINITY;
    if (options->pressure == TW_MAX_PRESSURE)
        return 0;
    return 0.75 * (double)options->memory / (1 << tw_max(options->pressure - 1, 0));
}

/* What slices may take without a reason. */
static double allowance(const tw_target *target, const tw_fusion_price *price)
{
    return fmax(
        price->operand_bytes,
        (double)(tw_target_is_gpu(target) ? 2 * target->gpu.cache_bytes : target->cache_bytes[2]));
}

static tw_status run_trial(void *context, tw_error *err)
{
    (void)err;
    trial *t = context;
    const search *s = t->search;
    tw_maker maker = *s->maker;
    maker.arena = &t->arena;
    maker.tensors = NULL;
    maker.program.tensor_count += maker.tensor_count;
    maker.tensor_count = 0;
    tw_tiled *tiled = TW_NEW(&t->arena, tw_tiled, 1);
    bool is_legal = tw_tiled_build(&maker, s->cluster, &t->choice, tiled);
    if (is_legal)
        t->price = tw_tiled_price(tiled, 0, s->options);
    is_legal &= !t->choice.on_chip || t->price.chip_bytes <= tw_chip_room(&s->options->target->gpu);
    for (int n = 0; t->repeated && n < tiled->slice_count; n++) {
        const tw_facts *facts = tiled->slices[n]->facts;
        if (tiled->slices[n]->is_repeated &&
            facts->bytes <= allowance(s->options->target, &t->price))
            t->has_repeated = t->repeated[facts->number] = true;
    }
    return is_legal ? TW_OK : TW_ERR_UNSUPPORTED;
}

/* Candidates are many and short-lived, so each has an arena of its own. */
static bool attempt(trial *t)
{
    tw_error ignored;
    tw_status status = tw_arena_guard(&t->arena, run_trial, t, &ignored);
    tw_arena_release(&t->arena);
    return status == TW_OK;
}

static double score(const search *s, const tw_fusion_price *price)
{
    double excess = price->bytes / allowance(s->options->target, price);
    return price->seconds * (1 + 0.2 * log2(fmax(excess, 1)));
}

static bool is_better(const search *s, const tw_fusion_price *price)
{
    if (price->seconds > s->most_seconds)
        return false;
    if (!s->has_best)
        return true;
    if (fmax(price->bytes, s->budget) != fmax(s->price.bytes, s->budget))
        return price->bytes < s->price.bytes;
    return score(s, price) < 0.995 * score(s, &s->price);
}

static int count_loops(const tw_choice *choice)
{
    int count = 0;
    for (int axis = 0; axis < TW_MAX_LOOPS; axis++)
        count += choice->blocks[axis] > 0;
    return count;
}

static bool offer(search *s, trial *t)
{
    if (!(count_loops(&t->choice) || s->options->splits) || !attempt(t) || !is_better(s, &t->price))
        return false;
    s->has_best = true;
    s->best = t->choice;
    s->price = t->price;
    return true;
}

static bool consider(search *s, tw_choice choice, bool *flags)
{
    size_t count = (size_t)s->cluster->survey->count;
    const tw_target *target = s->options->target;
    choice.vector_bytes = tw_target_is_gpu(target) ? 0 : target->vector_bytes;
    choice.whole = NULL;
    trial sliced = {s, choice, .repeated = memset(flags, 0, count)};
    bool improves = offer(s, &sliced);
    if (!sliced.has_repeated)
        return improves;
    choice.whole = flags;
    if (!offer(s, &(trial){s, .choice = choice}))
        return improves;
    s->best.whole = tw_arena_copy(s->maker->arena, flags, count, 1);
    return true;
}

/* With all loops dealt, a block has the least to keep in registers. Fewer save totals, and the
 * repeating of outer slices. */
static bool consider_blocks(search *s, tw_choice choice, bool *flags)
{
    int loops = count_loops(&choice);
    bool improves = false;
    choice.streams = true;
    choice.trims = choice.parts_diagonals = false;
    for (choice.on_chip = loops; choice.on_chip > tw_max(loops - 2, 0); choice.on_chip--)
        improves |= consider(s, choice, flags);
    return improves;
}

static bool has_few_passes(const search *s, const tw_choice *choice)
{
    for (int axis = 0; axis < s->cluster->axis_count; axis++)
        if (choice->blocks[axis])
            return s->cluster->extents[axis] / choice->blocks[axis] <
                   (int64_t)EVEN_PASSES * s->options->threads;
    return false;
}

static bool consider_threads(search *s, tw_choice choice, bool *flags)
{
    if (s->is_on_chip)
        return consider_blocks(s, choice, flags);
    choice.is_parallel = choice.deals_two = false;
    bool improves = consider(s, choice, flags);
    if (s->options->threads == 1)
        return improves;
    choice.is_parallel = true;
    improves |= consider(s, choice, flags);
    choice.deals_two = true;
    return (has_few_passes(s, &choice) && consider(s, choice, flags)) || improves;
}

/* No loop, single positions, and about two blocks an octave; those without a remainder if near. */
static int list_blocks(int64_t extent, int64_t *blocks)
{
    int count = 0;
    blocks[count++] = 0;
    for (int64_t size = 1; size < extent && count < MAX_BLOCKS - 1; size *= 2) {
        blocks[count++] = size;
        int64_t other = size + size / 2;
        for (int64_t near = size + 1; near < 2 * size && near < size + 4096; near++)
            if (extent % near == 0 && (extent % other || near % BLOCK_UNIT == 0))
                other = near;
        if (other > size && other < extent)
            blocks[count++] = other;
    }
    return count;
}

static void start_search(search *s, bool *flags)
{
    const tw_cluster *cluster = s->cluster;
    for (unsigned set = 0; set < 1U << cluster->axis_count; set++) {
        tw_choice choice = {0};
        for (int axis = 0; axis < cluster->axis_count; axis++)
            choice.blocks[axis] = set >> axis & 1;
        consider_threads(s, choice, flags);
    }
    /* Triangles, and reads in several orders, need the same block on several axes. */
    for (int first = 0; first < cluster->axis_count; first++) {
        int64_t blocks[MAX_BLOCKS];
        for (int n = list_blocks(cluster->extents[first], blocks); n-- > 2;) {
            tw_choice choice = {0};
            for (int axis = 0; axis < first; axis++)
                choice.blocks[axis] = 1;
            for (int axis = first; axis < cluster->axis_count && axis < first + 3; axis++) {
                choice.blocks[axis] = blocks[n];
                if (blocks[n] >= cluster->extents[axis])
                    break;
                consider_threads(s, choice, flags);
            }
        }
    }
}

static void improve(search *s, bool *flags)
{
    bool improves = s->has_best;
    for (int round = 0; improves && round < MAX_ROUNDS; round++) {
        tw_choice choice = s->best;
        choice.streams = !choice.streams;
        improves = consider_threads(s, choice, flags);
        choice = s->best;
        choice.trims = !choice.trims;
        improves |= consider_threads(s, choice, flags);
        choice = s->best;
        choice.parts_diagonals = !choice.parts_diagonals;
        improves |= consider_threads(s, choice, flags);
        for (int axis = 0; axis < s->cluster->axis_count; axis++) {
            int64_t blocks[MAX_BLOCKS];
            for (int n = list_blocks(s->cluster->extents[axis], blocks); n-- > 0;) {
                choice = s->best;
                choice.blocks[axis] = blocks[n];
                improves |= consider_threads(s, choice, flags);
            }
        }
    }
}

static bool try_block(search *s, tw_choice choice, int axis, int64_t block, bool *flags)
{
    choice.blocks[axis] = block < s->cluster->extents[axis] ? block : 0;
    return consider_blocks(s, choice, flags);
}

/* A slice that fits on chip is near the limit, so one block can often grow only if another
 * shrinks. */
static void improve_on_chip(search *s, bool *flags)
{
    const tw_cluster *cluster = s->cluster;
    for (int round = 0, improves = true; s->has_best && improves && round < MAX_ROUNDS; round++) {
        improve(s, flags);
        improves = false;
        for (int n = 0; n < cluster->axis_count * SMALL_BLOCK; n++)
            improves |= try_block(s, s->best, n / SMALL_BLOCK, 1 + n % SMALL_BLOCK, flags);
        for (int n = 0; n < cluster->axis_count * cluster->axis_count; n++) {
            int grown = n / cluster->axis_count, shrunk = n % cluster->axis_count;
            tw_choice choice = s->best;
            choice.blocks[shrunk] = tw_divide_up(choice.blocks[shrunk], 2);
            if (grown != shrunk && choice.blocks[grown])
                improves |= try_block(s, choice, grown, 2 * choice.blocks[grown], flags);
        }
    }
}

/* Whole axes waste nothing, and small blocks along all of them reuse the most. No small change
 * leads from one kind to the other, so each has a search of its own. */
static void search_chip(search *s, bool *flags)
{
    const tw_cluster *cluster = s->cluster;
    search small = *s;
    start_search(s, flags);
    improve_on_chip(s, flags);
    for (int n = 0; n < SMALL_BLOCK * SMALL_BLOCK; n++) {
        tw_choice choice = {0};
        for (int axis = 0; axis < cluster->axis_count; axis++) {
            int64_t block =
                1 + (2 * axis < cluster->axis_count ? n / SMALL_BLOCK : n % SMALL_BLOCK);
            choice.blocks[axis] = block < cluster->extents[axis] ? block : 0;
        }
        consider_blocks(&small, choice, flags);
    }
    improve_on_chip(&small, flags);
    if (small.has_best && is_better(s, &small.price))
        *s = small;
}

static bool draw(search *s, bool *flags, tw_verdict *verdict)
{
    const tw_cluster *cluster = s->cluster;
    uint64_t state = s->options->seed + (uint64_t)cluster->mark;
    for (int n = tw_random_below(&state, 4) ? 0 : DRAWS; n < DRAWS; n++) {
        tw_choice choice = {.seed = tw_random_next(&state) | 1};
        choice.is_parallel = tw_random_below(&state, 2) && !tw_target_is_gpu(s->options->target);
        choice.deals_two = tw_random_below(&state, 2);
        choice.streams = tw_random_below(&state, 2);
        choice.trims = tw_random_below(&state, 2);
        choice.parts_diagonals = tw_random_below(&state, 2);
        choice.is_batch = tw_random_below(&state, 4) == 0;
        int64_t common = 2 + tw_random_below(&state, 4);
        for (int axis = 0, blocked = 0; axis < cluster->axis_count; axis++) {
            int64_t kind = tw_random_below(&state, 6), extent = cluster->extents[axis];
            int64_t block = kind < 3 ? 0 : kind == 3 ? 1 : kind == 4 ? common : (extent + 1) / 2;
            choice.blocks[axis] = block > 1 && ++blocked > 2 ? 0 : block; /* few kernels */
        }
        for (int k = 0; k < cluster->survey->count; k++)
            flags[k] = tw_random_below(&state, 8) == 0;
        choice.whole = flags;
        if (tw_fusion_has_chip(s->options) && count_loops(&choice) && tw_random_below(&state, 3)) {
            choice.on_chip = 1 + (int)tw_random_below(&state, count_loops(&choice));
            choice.trims = false; /* masked reads would take shared memory that was never written */
        }
        trial t = {s, .choice = choice};
        if (count_loops(&choice) && attempt(&t) && t.price.bytes <= s->budget) {
            *verdict = (tw_verdict){choice, .price = t.price};
            return true;
        }
    }
    return false;
}

/* With a kernel for each statement. */
static bool choose_in_memory(search s, bool *flags, tw_verdict *verdict)
{
    const tw_fusion_options *options = s.options;
    double budget = s.budget;
    s.budget = INFINITY;
    start_search(&s, flags);
    improve(&s, flags);
    if (s.has_best && s.price.bytes > budget) {
        s.budget = budget;
        s.most_seconds = tolerable * s.price.seconds + negligible;
        start_search(&s, flags);
        improve(&s, flags);
    }
    if (!s.has_best)
        return false;
    trial untiled = {.search = &s};
    bool can_store = attempt(&untiled);
    *verdict = (tw_verdict){s.best, s.price, .untiled = untiled.price};
    if (!can_store || options->splits || s.price.seconds < worthwhile * untiled.price.seconds)
        return true;
    if (untiled.price.bytes > budget)
        return s.price.bytes < untiled.price.bytes;
    return untiled.price.bytes > fmax(allowance(options->target, &s.price), 1.5 * s.price.bytes) &&
           score(&s, &s.price) < acceptable * score(&s, &untiled.price);
}

bool tw_cluster_choose(const tw_maker *maker, const tw_cluster *cluster,
                       const tw_fusion_options *options, tw_verdict *verdict)
{
    bool *flags = TW_NEW(maker->arena, bool, cluster->survey->count);
    search s = {maker, cluster, options, tw_fusion_budget(options), .most_seconds = INFINITY};
    if (tw_fusion_draws(options))
        return draw(&s, flags, verdict);
    *verdict = (tw_verdict){0};
    bool is_tiled = choose_in_memory(s, flags, verdict);
    if (!tw_fusion_has_chip(options))
        return is_tiled;
    s.is_on_chip = true;
    search_chip(&s, flags);
    if (!s.has_best || s.price.chip_bytes == 0)
        return is_tiled;
    const tw_fusion_price *other = is_tiled ? &verdict->price : &verdict->untiled;
    verdict->other_seconds = s.price.seconds;
    bool alone_fits = s.price.bytes <= s.budget && other->bytes > s.budget;
    if (s.price.bytes > fmax(s.budget, other->bytes) ||
        s.price.seconds > (alone_fits ? tolerable : favoured) * other->seconds)
        return is_tiled;
    *verdict = (tw_verdict){s.best, s.price, verdict->untiled, other->seconds};
    return true;
}
