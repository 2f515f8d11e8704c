/* A program's plan: what is stored, and the steps that run in order. Plain data in an arena. */
#ifndef TW_CODEGEN_PLAN_STEPS_H
#define TW_CODEGEN_PLAN_STEPS_H

#include "codegen/instance/instance.h"
#include "codegen/plan/move.h"

enum { TW_LEAST_MEMORY = 1 }; /* as a cap, it asks for the plan that needs the least */

/* One pointer of the plan. The first are the program's tensors, in order. */
typedef struct {
    const void *table; /* a constant table */
    size_t bytes;      /* what the plan must allocate for it; 0 for an argument or a table */
    bool starts_zero;
    bool is_sliced; /* each pass of a loop writes only a part of it */
    const char *name;
    const tw_home *home;     /* of a tensor, its twin or a temporary; otherwise NULL */
    int rank;                /* of that home */
    uint64_t likeness;       /* of an intermediate's value, or 0; see likeness.c */
    const tw_stage *stage;   /* the temporary that it holds, if any */
    const tw_index *counter; /* the loop counter that it holds as an i64, if any */
    int64_t first_value;     /* the least that kernels expect of that counter */

    /* One that is swapped starts `lead` bytes into its memory. Unless `follows` is TW_NONE, it has
     * a spare line, and starts where that argument does in its line. */
    bool is_swapped;
    size_t lead;
    int follows;
} tw_storage;

/* An i64 that steers the plan. The host works out `formula`, which reads only counters, scalars and
 * tables; or, if that is NULL, an earlier kernel has left the value in `storage`. */
typedef struct {
    const tw_expr *formula;
    int storage;
} tw_control;

/* The list is flat and nests like brackets: LOOP ... END, and IF ... [ELSE ...] END. Steps do not
 * refer to each other by position, so a pass may insert, drop and move them. */
typedef enum {
    TW_STEP_KERNEL,
    TW_STEP_LOOP,  /* `counter` runs over low <= counter < high */
    TW_STEP_WHILE, /* leaves the loop that it stands in unless `test` holds */
    TW_STEP_UNTIL, /* leaves it if `test` holds */
    TW_STEP_IF,
    TW_STEP_ELSE,
    TW_STEP_END,
    TW_STEP_SWAP, /* its two `storages`, which lie alike, exchange their memory */

    /* Replaces `rows` counts by the sums of those before them, and puts the total after them. Each
     * list of the `emit` grows by that total, and its storage then starts at the first new element.
     */
    TW_STEP_GROW
} tw_step_kind;

/* After its loop, `storage` is to have the value of `source`; or any, if that is TW_NONE. */
typedef struct {
    int storage, source;
} tw_member;

/* Storages that a loop swaps. At least one is not its own source, and every source is its own. */
typedef struct {
    int count;
    tw_member *members;
} tw_settling;

typedef struct {
    tw_step_kind kind;

    tw_group group;
    int *storages; /* one for each of the group's buffers */
    int move_count;
    tw_move *moves;
    const tw_stage *stage;       /* that the kernel helps to compute, or NULL */
    bool is_copy;                /* of some elements to the same place in a swapped storage */
    const tw_settling *settling; /* if set, the copy runs as often as that needs, on its members */

    const tw_statement *statement; /* of any step but a kernel: its `repeat`, `if` or `emit` */
    tw_control low, high, test;
    int counts; /* the storage of rows + 1 i64 */
    int64_t rows;
} tw_step;

typedef struct tw_invariants tw_invariants;

/* The order in which the factors of a product, or the axes of an intermediate, were first met. */
typedef struct {
    uint64_t whole;
    int count;
    const uint64_t *parts;
} tw_precedent;

typedef struct {
    int storage_count, step_count;
    tw_storage *storages;
    tw_step *steps;
    tw_checks checks;
    size_t memory;                   /* the cap on what the plan allocates; 0 for none */
    bool joins_counts;               /* as in the program */
    bool minds_memory;               /* a lower cap might give a plan that needs less */
    const tw_invariants *invariants; /* of the loop whose own body is being planned, or NULL */
    int precedent_count;
    tw_precedent *precedents;
    int note_count;
    const char **notes; /* choices that `explain` shows, a line each */
} tw_steps;

/* `views` has one entry a tensor; those of arguments give strides, and a hint of alignment. */
tw_status tw_steps_plan(tw_arena *arena, const tw_program *program, const tw_view *views,
                        size_t memory, tw_steps *steps, tw_error *err);

/* Adds a storage that the plan allocates, large enough for `buffer`. */
int tw_steps_add_storage(tw_arena *arena, tw_steps *steps, const char *name,
                         const tw_buffer *buffer);

#endif
