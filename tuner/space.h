/* The schedules that a problem can have, and moves between them. */
#ifndef TW_TUNER_SPACE_H
#define TW_TUNER_SPACE_H

#include "base/numbers.h"
#include "codegen/gpu/block.h"
#include "tuner/model.h"

typedef struct {
    const tw_group *group;
    const tw_target *target;
    int threads;    /* the most that a schedule may use */
    size_t memory;  /* the most scratch that it may use; SIZE_MAX for no cap */
    bool run_time;  /* see tw_schedule */
    tw_berth berth; /* if it is a step of a fused kernel */
} tw_problem;

/* A problem with its anatomy worked out, and a source of randomness. */
typedef struct {
    tw_problem problem;
    const struct tw_family *family;
    tw_anatomy anatomy;
    bool is_minor; /* see tw_choose_attempt */
    size_t most_scratch;
    uint64_t random;

    /* On a GPU, the schedule that was looked at last, with its shape, which takes long to make. */
    bool has_shape;
    tw_schedule shaped;
    tw_block_shape shape;
} tw_space;

void tw_space_make(const tw_problem *problem, uint64_t seed, tw_space *space);

/* Lets a processor's model see regular gathers as the reads that they mostly are. The space then
 * needs `arena` for as long as it is used. */
void tw_space_annotate(tw_space *space, tw_arena *arena);

/* Rounds the knobs to the nearest ones that go together; false if the schedule is still illegal,
 * or needs too much scratch. */
bool tw_space_repair(tw_space *space, tw_schedule *schedule);

/* A schedule that is always legal, and needs the least scratch. */
tw_schedule tw_space_plain(const tw_space *space);

/* Each of these sets some of a processor's knobs to a random plausible choice, which then needs
 * repair. */
void tw_space_draw_box(tw_space *space, tw_schedule *schedule);
void tw_space_draw_tiles(tw_space *space, tw_schedule *schedule);
void tw_space_draw_order(tw_space *space, tw_schedule *schedule);
void tw_space_draw_strips(tw_space *space, tw_schedule *schedule);
void tw_space_draw_tasks(tw_space *space, tw_schedule *schedule);
void tw_space_draw_places(tw_space *space, tw_schedule *schedule);
void tw_space_draw_stores(tw_space *space, tw_schedule *schedule);

/* All the knobs, for any target. */
void tw_space_draw(tw_space *space, tw_schedule *schedule);

/* Changes one knob, or one set of them. */
void tw_space_move(tw_space *space, tw_schedule *schedule);

/* What the model says of a legal schedule. */
tw_estimate tw_space_estimate(tw_space *space, const tw_schedule *schedule, const tw_costs *costs);

/* Any legal schedule, plausible or not. */
void tw_space_scramble(tw_space *space, tw_schedule *schedule);

static inline int tw_space_below(tw_space *space, int64_t limit)
{
    return (int)tw_random_below(&space->random, limit);
}

#define TW_PICK(space, ...)                                                                        \
    ((const int[]){__VA_ARGS__}[tw_space_below(space, TW_COUNT(((const int[]){__VA_ARGS__})))])

/* One of `axes`, which must not be empty. */
int tw_space_pick_axis(tw_space *space, tw_axes axes);

#endif
