/* Numbers formulas so that equal ones get the same number, whatever their indices are called. */
#ifndef TW_CODEGEN_FUSION_NUMBERING_H
#define TW_CODEGEN_FUSION_NUMBERING_H

#include "codegen/fusion/maker.h"

enum { TW_MOST_NUMBERS = 2048, TW_MOST_PLACES = 8 };

typedef struct {
    tw_arena *arena;
    int count;
    struct tw_numbered *values;
} tw_numbering;

/* What some formulas are made of, with the temporaries that they read. */
typedef struct {
    bool has[TW_MOST_NUMBERS];
    bool *reads;       /* by tensor id */
    bool *temporaries; /* by stage id */
    bool is_too_much;  /* they are too large to number, or have a long reduction */
} tw_makeup;

/* The number that an index stands for. One that has none, such as a counter, equals only itself. */
typedef struct tw_naming {
    const tw_index *index;
    int number;
    const struct tw_naming *next;
} tw_naming;

/* Makes an index stand for the one at `place`, which is at most TW_MOST_PLACES. */
const tw_naming *tw_numbering_name(tw_numbering *n, const tw_naming *names, const tw_index *index,
                                   int place);

/* Gives -1 for NULL. */
int tw_numbering_find(tw_numbering *n, const tw_naming *names, const tw_expr *expr,
                      tw_makeup *makeup);

/* The instructions that both need, and that vary with the index at `place` and an earlier one. */
double tw_numbering_shared(const tw_numbering *n, const tw_makeup *a, const tw_makeup *b,
                           int place);

#endif
