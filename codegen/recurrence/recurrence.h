/* A recurrence: a nest of loops in which no point of its kernels meets another's elements. It is
 * one kernel, in which a box of points runs every pass with its state in registers. */
#ifndef TW_CODEGEN_RECURRENCE_RECURRENCE_H
#define TW_CODEGEN_RECURRENCE_RECURRENCE_H

#include "codegen/generate.h"
#include "codegen/plan/steps.h"

enum { TW_RECURRENCE_DEPTH = 4 };

/* What one access of a step does as the loops go. */
typedef struct {
    int64_t moves[TW_RECURRENCE_DEPTH]; /* elements, times the counter of the loop at each depth */
    int counter;                        /* the depth of the loop whose counter it is; or TW_NONE */
    bool is_read;
    int held;     /* the tw_held that a read takes in place of memory; or TW_NONE */
    bool is_late; /* it takes what that held before this pass's writer */
} tw_trail;

/* A constant, unless `buffer` names an integer scalar. */
typedef struct {
    int buffer;
    int64_t value;
} tw_loop_bound;

typedef struct {
    tw_step_kind kind;
    int depth; /* of the nest's loops around it */

    tw_group group;   /* of a kernel: over the nest's axes and the buffers of its call */
    tw_trail *trails; /* by access */
    int result;       /* the tw_held that takes its result; or TW_NONE */

    tw_loop_bound low, high; /* of a loop */
    bool downwards;
    int end;
} tw_recurrence_step;

/* One element for each point, which is kept in registers. */
typedef struct {
    enum {
        TW_HELD_CONSTANT,
        TW_HELD_STATE, /* goes to memory after the last pass */
        TW_HELD_LATEST /* what a step last stored, at a place that moves with its loop */
    } role;
    int loop;         /* the step of the loop that it is held through */
    int step, access; /* where it lies as that loop starts */
    bool is_loaded;   /* its value there is needed */
} tw_held;

typedef struct {
    tw_step call;     /* its group has only buffers and axes; its moves follow the loops outside */
    bool *is_written; /* by buffer */
    int step_count, held_count;
    tw_recurrence_step *steps; /* from the outermost loop to its end */
    tw_held *held;

    int lanes, vectors; /* of a box */
    int64_t box[TW_MAX_AXES];

    /* A task's points. Unless `stretch` is 0, its boxes take turns at that many passes. */
    int64_t tile[TW_MAX_AXES], stretch;
    int threads; /* on a GPU, of a block */
    int64_t tasks;
    double seconds; /* roughly, for one thread */
} tw_recurrence;

/* pointwise.c: whether a loop looks like one. Its copies are then free, and must not become swaps.
 */
bool tw_loop_is_pointwise(tw_arena *arena, const tw_program *program, const tw_statement *loop);

/* find.c: false if the loop from step `first` to step `last` is not one. */
bool tw_recurrence_find(tw_arena *arena, const tw_steps *plan, int first, int last,
                        tw_recurrence *recurrence);

/* holding.c: chooses what stays in registers, and then the box. Unless `seed` is 0, that is drawn.
 */
void tw_recurrence_hold(tw_arena *arena, tw_recurrence *recurrence);
void tw_recurrence_size(tw_recurrence *recurrence, const tw_target *target, int threads,
                        uint64_t seed);
bool tw_trail_moves(const tw_trail *trail);

/* nest.c: as tw_generate. */
void tw_recurrence_generate(tw_arena *arena, const tw_recurrence *recurrence,
                            const tw_target *target, tw_launch *launch, tw_text *source);

#endif
