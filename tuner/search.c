/* First a wide sample: what the model would choose if its constants were off in random ways. Then
 * one move at a time from the leaders. Last, the leaders are timed again. */
#include "tuner/search.h"

#include <math.h>
#include <stdlib.h>
#include <xxhash.h>

#include "codegen/generate.h"
#include "tuner/choose.h"

enum { MOST_TRIALS = 2048, LEADERS = 3, NEIGHBOURS = 24, ATTEMPTS = 8 };

static const double wide_until = 0.5; /* as a share of the budget */

typedef struct {
    tw_schedule schedule;

    uint64_t fingerprint;
    double seconds; /* NAN until it has been timed */
    bool is_retimed;
} trial;

struct tw_search {
    tw_arena arena;
    tw_space space;
    int count;
    trial *trials;
    int proposed, reported;
    int queue[2 * MOST_TRIALS]; /* the trial of each proposal */
    bool has_proposed_blas;
};

typedef struct {
    tw_arena arena;
    const tw_problem *problem;
    const tw_schedule *schedule;
    tw_text source;
} generation;

static tw_status generate(void *context, tw_error *err)
{
    generation *job = context;
    tw_launch launch;
    tw_generate(&job->arena, job->problem->group, job->schedule, job->problem->target, &launch,
                &job->source);
    return tw_text_status(&job->source, err);
}

/* Many schedules differ only in the order of loops that run once, and give the same source. */
static uint64_t fingerprint(const tw_search *search, const tw_schedule *s)
{
    generation job = {.problem = &search->space.problem, .schedule = s};
    if (!s->blas)
        tw_arena_guard(&job.arena, generate, &job, NULL); /* a failure only makes it look old */
    uint64_t hash = XXH3_64bits(tw_text_string(&job.source), job.source.length);
    tw_text_release(&job.source);
    tw_arena_release(&job.arena);
    return hash;
}

static bool is_new(const tw_search *search, const tw_schedule *s)
{
    uint64_t hash = fingerprint(search, s);
    for (int t = 0; t < search->count; t++)
        if (search->trials[t].fingerprint == hash)
            return false;
    return true;
}

static int add_trial(tw_search *search, const tw_schedule *s)
{
    search->trials[search->count] = (trial){*s, fingerprint(search, s), NAN, false};
    return search->count++;
}

tw_status tw_search_create(const tw_problem *problem, const tw_schedule *start, tw_search **search,
                           tw_error *err)
{
    *search = calloc(1, sizeof **search);
    trial *trials = calloc(MOST_TRIALS, sizeof *trials);
    if (!*search || !trials) {
        free(trials);
        free(*search);
        *search = NULL;
        return tw_error_set(err, TW_ERR_MEMORY, "out of memory");
    }
    (*search)->trials = trials;
    /* Seeded by the clock, so that tuning again tries other schedules. */
    tw_space_make(problem, (uint64_t)(tw_clock_seconds() * 1e6), &(*search)->space);
    tw_space_annotate(&(*search)->space, &(*search)->arena);
    add_trial(*search, start);
    return TW_OK;
}

void tw_search_destroy(tw_search *search)
{
    if (!search)
        return;
    tw_arena_release(&search->arena);
    free(search->trials);
    free(search);
}

/* The trial of a given rank by time, or TW_NONE. */
static int find_leader(const tw_search *search, int rank, bool allows_blas)
{
    for (int t = 0; t < search->count; t++) {
        const trial *own = &search->trials[t];
        int ahead = 0;
        for (int u = 0; u < search->count && ahead <= rank; u++) {
            const trial *other = &search->trials[u];
            ahead += (allows_blas || !other->schedule.blas) &&
                     (other->seconds < own->seconds || (other->seconds == own->seconds && u < t));
        }
        if (ahead == rank && isfinite(own->seconds) && (allows_blas || !own->schedule.blas))
            return t;
    }
    return TW_NONE;
}

/* Each constant is off by a factor of up to 2 to the power `spread`. */
static tw_costs doubt(tw_space *space, double spread)
{
    tw_costs costs = tw_usual_costs;
    for (int c = 0; c < TW_COST_COUNT; c++)
        costs.of[c] *= exp2((2 * tw_random_unit(&space->random) - 1) * spread);
    return costs;
}

static bool propose_wide(tw_search *search, tw_schedule *s)
{
    for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
        tw_costs costs = doubt(&search->space, 0.6 + 1.4 * tw_random_unit(&search->space.random));
        if (tw_choose(&search->space, &costs, 1, s) && is_new(search, s))
            return true;
    }
    return false;
}

/* Of a few neighbours of a leader, the one that a doubting model likes best, give or take. A change
 * that the model cannot see is less likely to matter. */
static bool propose_near(tw_search *search, tw_schedule *best)
{
    tw_space *space = &search->space;
    int leader = find_leader(
        search, tw_space_below(space, 3) ? 0 : tw_space_below(space, LEADERS + 1), false);
    if (leader == TW_NONE)
        return false;
    const tw_schedule *from = &search->trials[leader].schedule;
    tw_costs costs = doubt(space, 1);
    double least = INFINITY, own = tw_choose_score(space, from, &costs);
    for (int found = 0, attempt = 0; found < NEIGHBOURS && attempt < 10 * NEIGHBOURS; attempt++) {
        tw_schedule s = *from;
        for (int moves = tw_space_below(space, 3) ? 1 : 2; moves > 0; moves--)
            tw_space_move(space, &s);
        if (!tw_space_repair(space, &s) || tw_schedule_equal(&s, from, space->problem.group))
            continue;
        found++;
        double score = tw_choose_score(space, &s, &costs) / own;
        score += (fabs(score - 1) < 0.003 ? 0.12 : 0) + 0.5 * tw_random_unit(&space->random);
        if (score < least && is_new(search, &s)) {
            least = score;
            *best = s;
        }
    }
    return isfinite(least);
}

static bool propose_blas(tw_search *search, tw_schedule *s)
{
    const tw_problem *problem = &search->space.problem;
    if (search->has_proposed_blas || problem->memory != SIZE_MAX)
        return false;
    search->has_proposed_blas = true;
    *s = tw_schedule_default(problem->group);
    s->blas = true;
    s->threads = search->trials[0].schedule.threads;
    return tw_anatomy_check(&search->space.anatomy, s, NULL) == TW_OK && is_new(search, s);
}

static int choose_trial(tw_search *search, double spent)
{
    if (search->proposed == 0)
        return 0;
    const tw_group *g = search->space.anatomy.group;
    tw_schedule s;
    double retiming = fmin((LEADERS + 2) * spent / fmax(search->reported, 1), 0.3);
    bool explores =
        spent < 0.98 - retiming && search->count < MOST_TRIALS && (g->parallel | g->reduced);
    bool is_wide = spent < wide_until || tw_space_below(&search->space, 5) == 0;
    if (explores && (propose_blas(search, &s) || (is_wide && propose_wide(search, &s)) ||
                     propose_near(search, &s) || propose_wide(search, &s)))
        return add_trial(search, &s);
    /* The start is among those timed again, since it may have met cold threads. */
    int first = find_leader(search, 0, true);
    for (int rank = 0; first != TW_NONE && rank <= LEADERS; rank++) {
        int t = rank == 1 ? 0 : find_leader(search, rank - (rank > 1), true);
        if (t != TW_NONE && !search->trials[t].is_retimed && search->count > 1 &&
            search->trials[t].seconds < (t ? 1.15 : 2.5) * search->trials[first].seconds) {
            search->trials[t].is_retimed = true;
            return t;
        }
    }
    return TW_NONE;
}

bool tw_search_propose(tw_search *search, double spent, tw_schedule *schedule)
{
    int t = search->proposed < TW_COUNT(search->queue) ? choose_trial(search, spent) : TW_NONE;
    if (t == TW_NONE)
        return false;
    search->queue[search->proposed++] = t;
    *schedule = search->trials[t].schedule;
    return true;
}

void tw_search_report(tw_search *search, double seconds)
{
    tw_search_report_of(search, search->reported, seconds);
}

void tw_search_report_of(tw_search *search, int proposal, double seconds)
{
    trial *t = &search->trials[search->queue[proposal]];
    search->reported++;
    /* One lucky timing should not win, nor one disturbed timing lose. */
    if (isnan(t->seconds) || isinf(seconds))
        t->seconds = seconds;
    else
        t->seconds =
            seconds < t->seconds ? seconds : fmin((t->seconds + seconds) / 2, 1.1 * t->seconds);
}

double tw_search_best(const tw_search *search, tw_schedule *schedule)
{
    int best = find_leader(search, 0, true);
    *schedule = search->trials[best == TW_NONE ? 0 : best].schedule;
    return best == TW_NONE ? INFINITY : search->trials[best].seconds;
}
