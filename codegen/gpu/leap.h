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
#include "codegen/plan/steps.h"

enum {
    TW_LEAP_RANK = 3,
    TW_LEAP_FIELDS = 6,
    TW_LEAP_REACH = 8 /* of a read, and of a boundary rule from its end */
};

/* How a node reads a field. */
typedef struct {
    int field; /* TW_NONE if it does not */
    int shift[TW_LEAP_RANK];
    int8_t detours[TW_LEAP_RANK][2][TW_LEAP_REACH]; /* added to that, by end and distance from it */
} tw_leap_read;

typedef struct {
    const tw_group *group; /* NULL for a swap */
    int fields[2];         /* the one that it writes, or the two that it swaps */
    int64_t first[TW_LEAP_RANK];
    tw_leap_read *reads; /* by node */
    int *parameters;     /* by buffer; TW_NONE for a field */
} tw_leap_step;

typedef struct {
    int storage;
    int original; /* of the planner's second buffer for a field, that field; otherwise TW_NONE */
    int source;   /* the parameter that it is loaded from; it is stored to the next */
} tw_leap_field;

typedef struct {
    tw_type type;
    int rank;
    int64_t extents[TW_LEAP_RANK], strides[TW_LEAP_RANK], span;
    int field_count, step_count;
    tw_leap_field fields[TW_LEAP_FIELDS];
    tw_leap_step *steps;
    int reach[TW_LEAP_RANK]; /* of one pass */
    int period;              /* the passes after which swaps have put every field back */
    bool exchanges;          /* two tensors are swapped, rather than one and its second buffer */
    tw_group call;           /* it has only buffers: the parameters */
    int *storages;           /* by parameter; TW_NONE for where a field is stored */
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

/* False unless the steps from `first` up to `end` are stencils and swaps on one grid. */
bool tw_leap_find(tw_arena *arena, const tw_program *program, const tw_view *views,
                  const tw_steps *plan, int first, int end, tw_leap *leap);

/* Fills the reads of a step whose group, fields and parameters are set; false if one is not near.
 * `storages` are those of its buffers. */
bool tw_leap_find_reads(tw_arena *arena, const tw_leap *leap, const int *storages,
                        tw_leap_step *step);

/* TW_NONE if the storage is no field. */
int tw_leap_field_of(const tw_leap *leap, int storage);

/* If the step is a swap, exchanges its fields' entries. */
static inline void tw_leap_swap(const tw_leap_step *step, int *places)
{
    if (step->group)
        return;
    assert(step->fields[0] >= 0 && step->fields[1] >= 0);
    int first = places[step->fields[0]];
    places[step->fields[0]] = places[step->fields[1]];
    places[step->fields[1]] = first;
}

/* False if the schedule is illegal. */
bool tw_leap_shape_make(const tw_leap *leap, const tw_leap_schedule *schedule, const tw_gpu *gpu,
                        tw_leap_shape *shape);

/* As tw_generate. It accepts any pointers, and gives the bits that the steps would. */
void tw_leap_generate(tw_arena *arena, const tw_leap *leap, const tw_leap_schedule *schedule,
                      const tw_target *target, tw_launch *launch, tw_text *source);

#endif
