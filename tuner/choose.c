/* Draws many schedules, keeps the best of each kind of box, and lets those compete by annealing. */
#include "tuner/choose.h"

#include <math.h>
#include <string.h>

#include "tuner/batches.h"
#include "tuner/gpu/blocks.h"
#include "tuner/pairs.h"
#include "tuner/panels.h"
#include "tuner/ranges.h"
#include "tuner/stencil.h"

enum { POOL = 16, DRAWS = 250, MOVES = 25, FIRST_EFFORT = 12, EASY_STATEMENTS = 2500, MINOR = 6 };

typedef struct {
    tw_schedule schedule;
    double score;
} entry;

static tw_estimate estimate(tw_space *space, const tw_schedule *s, const tw_costs *costs)
{
    tw_estimate e = tw_space_estimate(space, s, costs);
    double size = e.statements / EASY_STATEMENTS * (space->is_minor ? MINOR : 1),
           surcharge = 1 + e.flaws + 0.02 * size + 0.1 * size * size * size;
    e.seconds *= surcharge;
    e.core_seconds *= surcharge;
    return e;
}

double tw_choose_seconds(tw_space *space, const tw_schedule *schedule)
{
    tw_arena arena = {0};
    const tw_group *group = space->anatomy.group;
    tw_space_annotate(space, &arena);
    double seconds = tw_space_estimate(space, schedule, &tw_usual_costs).seconds;
    space->anatomy.group = group;
    tw_arena_release(&arena);
    return seconds;
}

double tw_choose_score(tw_space *space, const tw_schedule *schedule, const tw_costs *costs)
{
    return estimate(space, schedule, costs).seconds;
}

double tw_choose_improve(tw_space *space, const tw_costs *costs, int moves, tw_schedule *best)
{
    tw_schedule here = *best, next;
    double best_score = tw_choose_score(space, best, costs), score = best_score;
    for (int move = 0; move < moves; move++) {
        next = here;
        for (int changes = tw_space_below(space, 4) ? 1 : 2; changes > 0; changes--)
            tw_space_move(space, &next);
        if (!tw_space_repair(space, &next) || tw_schedule_equal(&next, &here, space->anatomy.group))
            continue;
        double next_score = tw_choose_score(space, &next, costs);
        double tolerance = 0.04 * (1 - (double)move / moves) * tw_random_unit(&space->random);
        if (next_score > score * (1 + tolerance))
            continue;
        here = next;
        score = next_score;
        if (score < best_score) {
            *best = here;
            best_score = score;
        }
    }
    return best_score;
}

static bool same_box(const tw_group *g, const tw_schedule *a, const tw_schedule *b)
{
    return a->lane_count == b->lane_count && a->store == b->store && a->narrow == b->narrow &&
           a->mma == b->mma && memcmp(a->warps, b->warps, sizeof a->warps) == 0 &&
           memcmp(a->box, b->box, sizeof *a->box * (size_t)g->axis_count) == 0 &&
           memcmp(a->lanes, b->lanes, sizeof *a->lanes * (size_t)a->lane_count) == 0;
}

static void offer(const tw_group *g, entry *pool, int size, const tw_schedule *s, double score)
{
    int rival = 0;
    for (int i = 0; i < size; i++) {
        if (isfinite(pool[i].score) && same_box(g, &pool[i].schedule, s)) {
            rival = i;
            break;
        }
        rival = pool[i].score > pool[rival].score ? i : rival;
    }
    if (score < pool[rival].score)
        pool[rival] = (entry){*s, score};
}

bool tw_choose(tw_space *space, const tw_costs *costs, int effort, tw_schedule *schedule)
{
    const tw_group *g = space->anatomy.group;
    entry pool[POOL];
    for (int i = 0; i < POOL; i++)
        pool[i].score = INFINITY;
    /* Half the pool goes by instructions alone, so that bad tiles cannot hide a good box. */
    for (int draw = 0; draw <= DRAWS * effort; draw++) {
        if (draw)
            tw_space_draw(space, schedule);
        else
            *schedule = tw_space_plain(space);
        if (!tw_space_repair(space, schedule))
            continue;
        tw_estimate e = estimate(space, schedule, costs);
        offer(g, pool, POOL / 2, schedule, e.seconds);
        offer(g, pool + POOL / 2, POOL / 2, schedule, e.core_seconds);
    }
    for (int size = POOL, moves = MOVES * effort; size > 1; size /= 2, moves += moves / 2) {
        for (int i = 0; i < size; i++) {
            if (isfinite(pool[i].score))
                pool[i].score = tw_choose_improve(space, costs, moves, &pool[i].schedule);
            for (int j = i; j > 0 && pool[j].score < pool[j - 1].score; j--) {
                entry better = pool[j];
                pool[j] = pool[j - 1];
                pool[j - 1] = better;
            }
        }
    }
    *schedule = pool[0].schedule;
    return isfinite(pool[0].score);
}

tw_status tw_choose_first(const tw_problem *problem, tw_schedule *schedule, tw_error *err)
{
    return tw_choose_attempt(problem, 0, false, schedule, err);
}

tw_status tw_choose_attempt(const tw_problem *problem, int attempt, bool is_minor,
                            tw_schedule *schedule, tw_error *err)
{
    tw_space space;
    tw_costs costs = tw_usual_costs;
    costs.of[TW_COST_GPU_MARGIN] *=
        1 + (problem->berth.warps ? 4 : 8) * (attempt + problem->berth.attempt);
    tw_space_make(problem, 1 + (uint64_t)attempt, &space);
    space.is_minor = is_minor;
    /* Each estimate walks the whole formula, so long formulas get fewer of them. */
    int effort = (int)tw_max(
        FIRST_EFFORT / (is_minor ? MINOR : 1) / (1 + problem->group->node_count / 24), 1);
    if (problem->berth.warps && !is_minor) /* nothing will tune it */
        effort = (int)tw_max(effort, FIRST_EFFORT / 2);
    tw_arena arena = {0};
    tw_space_annotate(&space, &arena);
    bool is_found = tw_blocks_choose_pairs(&space, attempt, schedule) ||
                    tw_choose_by_panels(&space, schedule) || tw_choose_by_reach(&space, schedule) ||
                    tw_choose_for_pairs(&space, schedule) ||
                    tw_choose(&space, &costs, effort, schedule);
    if (is_found)
        tw_batch_amend(&space, schedule);
    if (is_found)
        tw_ranges_amend(&space, schedule);
    space.anatomy.group = problem->group;
    tw_arena_release(&arena);
    if (is_found)
        return TW_OK;
    tw_tiling tiling;
    *schedule = tw_space_plain(&space);
    tw_tiling_make(&space.anatomy, schedule, &tiling);
    size_t needed = tw_tiling_scratch_bytes(&tiling);
    if (needed <= problem->memory)
        return tw_anatomy_check(&space.anatomy, schedule, err);
    return tw_error_set(err, TW_ERR_MEMORY,
                        "a kernel needs %zu bytes of scratch, but the memory cap leaves %zu",
                        needed, problem->memory);
}
