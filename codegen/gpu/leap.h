/* A leap: several passes of a loop of stencils in one launch. Each block takes a tile of the fields
 * that the loop changes into shared memory, runs the passes there, and stores the middle, which the
 * tile's edges have not yet spoilt.
 *
 * The grid is a torus, whatever its boundary rules: a tile that hangs over one end holds the other.
 * Each point knows its true position, so it reads what the rule says, and that is always near. */
#ifndef TW_CODEGEN_GPU_LEAP_H
#define TW_CODEGEN_GPU_LEAP_H

#include <assert.h>

#include "codegen/generate.h"
#include "codegen/plan/time_loop.h"

enum {
    TW_LEAP_RANK = 3,
    TW_LEAP_PASS = TW_LEAP_RANK, /* the axis of a step's group that counts a launch's passes */
    TW_LEAP_DEPTH = 32,
    TW_LEAP_FIELDS = 6,
    TW_LEAP_RESULTS = 64, /* of a step, at one point */
    TW_LEAP_REACH = 8     /* of a read, and of a boundary rule from its end */
};

/* How a node reads a field. A receiver's read is a *tap*, and has only `field`. */
typedef struct {
    int field; /* TW_NONE if it does not */
    int component, shift[TW_LEAP_RANK];
    int8_t detours[TW_LEAP_RANK][2][TW_LEAP_REACH]; /* added to that, by end and distance from it */
} tw_leap_read;

typedef struct {
    int node;
    int64_t offset; /* in the output, at the step's first point */
    int component;  /* of a sweep */
} tw_leap_result;

/* Its group is written out: see tw_leap_unroll. A sweep's axes are the grid's. The others have only
 * axis 0, which numbers their points. */
typedef struct {
    enum { TW_LEAP_SWAP, TW_LEAP_SWEEP, TW_LEAP_SOURCE, TW_LEAP_RECEIVER } kind;
    const tw_group *group;
    int fields[2]; /* the one that it writes, or the two that it swaps */
    int result_count;
    tw_leap_result *results;
    tw_leap_read *reads; /* by node */
    int *parameters;     /* by buffer; TW_NONE for a field */

    int64_t first[TW_LEAP_RANK]; /* of a sweep's box */
    bool is_narrow;              /* most tiles miss that box */
    bool reads_around;           /* it reads the field that it writes, at other points */
    int64_t first_tap;           /* of a receiver, among those of a pass */
} tw_leap_step;

/* An axis of a field, or a part of one of a group. */
typedef struct {
    int64_t extent, stride;
    int axis; /* of the grid; TW_NONE if it tells components apart */
} tw_leap_digit;

typedef struct {
    int storage;
    int original; /* of the planner's second buffer for a field, that field; otherwise TW_NONE */
    int source;   /* the parameter that it is loaded from; it is stored to the next */
    int digit_count;
    tw_leap_digit digits[TW_MAX_RANK];   /* fastest first */
    int64_t strides[TW_LEAP_RANK], span; /* the first along the grid */
    int components, woven;               /* so many at a time lie side by side, and fill the rows */
    int plane; /* of its first component's tile; TW_NONE if swaps only pass it on */
} tw_leap_field;

typedef struct {
    tw_type type;
    int rank;
    int64_t extents[TW_LEAP_RANK];
    int field_count, plane_count, step_count;
    tw_leap_field fields[TW_LEAP_FIELDS];
    tw_leap_step *steps;
    int reach[TW_LEAP_RANK]; /* of one pass */
    int period;              /* the passes after which swaps have put every field back */
    bool exchanges;          /* two tensors are swapped, rather than one and its second buffer */

    /* Blocks note the values that receivers read, and a second kernel makes the records of them. */
    int64_t taps;      /* of one pass */
    int tap_parameter; /* TW_NONE if there are none */

    tw_step call;     /* its buffers are the parameters; some that are written have no storage */
    uint64_t written; /* a bit for each parameter */
} tw_leap;

/* A tile has a thread for each box. Along the last axis, which is the fastest, a box's points
 * are spread out so that neighbouring threads have neighbours. */
typedef struct {
    int depth; /* passes; a multiple of the period */
    int threads[TW_LEAP_RANK], box[TW_LEAP_RANK];
    int resident;
} tw_leap_schedule;

/* What follows from a schedule. */
typedef struct {
    int64_t tile[TW_LEAP_RANK], halo[TW_LEAP_RANK], kept[TW_LEAP_RANK], strides[TW_LEAP_RANK];
    int64_t points, margin; /* reads run up to `margin` elements past either end of a tile */
    int64_t blocks;
    int threads;
    size_t shared_bytes;
} tw_leap_shape;

/* False unless the loop's steps, but for its checks, are sweeps, swaps, sources and receivers on
 * one grid. */
bool tw_leap_find(tw_arena *arena, const tw_program *program, const tw_steps *plan,
                  const tw_time_loop *loop, tw_leap *leap);

/* If the step is a swap, exchanges its fields' entries. */
static inline void tw_leap_swap(const tw_leap_step *step, int *places)
{
    if (step->kind != TW_LEAP_SWAP)
        return;
    assert(step->fields[0] >= 0 && step->fields[1] >= 0);
    int first = places[step->fields[0]];
    places[step->fields[0]] = places[step->fields[1]];
    places[step->fields[1]] = first;
}

int64_t tw_leap_component_offset(const tw_leap_field *field, int component);

static inline bool tw_leap_is_sparse(const tw_leap_step *step)
{
    return step->kind == TW_LEAP_SOURCE || step->kind == TW_LEAP_RECEIVER;
}

/* Whether a launch loads and stores the field. */
static inline bool tw_leap_moves(const tw_leap_field *field)
{
    return field->source != TW_NONE;
}

/* False if the schedule is illegal. */
bool tw_leap_shape_make(const tw_leap *leap, const tw_leap_schedule *schedule, const tw_gpu *gpu,
                        tw_leap_shape *shape);

/* As tw_generate. It accepts any pointers. Those that follow the counter, and its cell, are to be
 * set for the first pass. */
void tw_leap_generate(tw_arena *arena, const tw_leap *leap, const tw_leap_schedule *schedule,
                      const tw_target *target, tw_launch *launch, tw_text *source);

#endif
