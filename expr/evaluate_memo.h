/* What keeps the plain evaluator from repeating itself: a survey of what each formula depends on,
 * and a bounded store of costly values. Forgetting a value never changes a result. */
#ifndef TW_EXPR_EVALUATE_MEMO_H
#define TW_EXPR_EVALUATE_MEMO_H

#include "expr/program.h"

typedef struct {
    bool surveyed;
    bool recurs;     /* the same value may be asked for again */
    bool remembered; /* some value of it has been stored */
    int free_count;
    int *free;        /* ids of the indices that its value depends on, loop counters aside */
    uint64_t tensors; /* tw_tensor_bit of each tensor that it may read */
} tw_usage;

typedef struct {
    tw_usage *usages;      /* by expression id */
    uint64_t *stage_reads; /* by stage id: tw_tensor_bit of all that the statement may read */
    size_t limit;          /* in bytes */

    /* A record is an expression's id, its free indices, then its value. Each slot holds 0, or one
     * more than the place of a record. */
    int64_t *records, *key;
    uint32_t *slots;
    size_t record_words, slot_count;
} tw_memo;

/* Tensors may share a bit, so a set of them errs only towards holding too many. */
static inline uint64_t tw_tensor_bit(const tw_tensor *tensor)
{
    return (uint64_t)1 << tensor->id % 64;
}

/* Fills in the usages, under a guard of `arena`. */
void tw_memo_survey(tw_memo *memo, const tw_program *program, tw_arena *arena);

/* `indices` holds the value of every index, by id. */
bool tw_memo_find(tw_memo *memo, const tw_expr *expr, const int64_t *indices, tw_value *value);
void tw_memo_keep(tw_memo *memo, const tw_expr *expr, const int64_t *indices, tw_value value);

/* Frees the stored values. Due whenever a tensor or a loop counter has changed. */
void tw_memo_forget(tw_memo *memo);

#endif
