/* Turns one stage of a program into a group, with the temporaries that it reads fused in. */
#ifndef TW_CODEGEN_INSTANCE_INSTANCE_H
#define TW_CODEGEN_INSTANCE_INSTANCE_H

#include "codegen/graph.h"
#include "codegen/instance/checks.h"
#include "codegen/plan/move.h"
#include "expr/program.h"

/* Where a tensor or a stored temporary lies. */
typedef struct {
    bool exists;
    bool is_shared;   /* a temporary that is read at more than one place */
    bool is_local;    /* see tw_locals */
    bool may_fail;    /* a stored temporary whose readers must check the elements that they read */
    bool is_confined; /* a stored temporary that has no value outside it */
    bool is_blank;    /* an output that does not hold its tensor's old values */
    tw_buffer buffer;
    int storage; /* which of the plan's pointers it is */
    int64_t strides[TW_MAX_RANK];
    int64_t firsts[TW_MAX_RANK], extents[TW_MAX_RANK]; /* the subscripts that it holds */
} tw_home;

typedef struct {
    const tw_program *program;
    const tw_home *tensors;     /* by tensor id */
    const tw_home *temporaries; /* by stage id; one that does not exist is fused */

    /* By index id: the i64 cell of each loop that is open. Its firsts[0] and extents[0] hold all
     * the values that the counter can take; extents[0] is 0 if nothing is known of them. */
    const tw_home *counters;
} tw_homes;

/* A group that is not yet in normal form: every reduction is still an inner one. */
typedef struct {
    tw_graph graph;
    int *storages; /* one for each buffer that came from a home; the others follow those */
    int storage_count;
    tw_move *moves; /* a buffer that moves shares its storage with others */
    int move_count;
    bool is_empty;        /* it assigns nothing */
    bool may_fail;        /* the group itself never fails: it gives some value there */
    bool is_part;         /* of a statement, rather than all of it */
    bool aliases;         /* a gather or another buffer may read an element of the output */
    bool has_written_sum; /* a long one was written out */
} tw_instance;

/* The range of an index, if its bounds are constants. */
bool tw_index_range(const tw_index *index, int64_t *first, int64_t *extent);

/* `stage` is a temporary that is to fill `output`. Gives TW_ERR_UNSUPPORTED if it is too large to
 * compile, or does not fit there. codegen/plan/statement.h is for assignments. */
tw_status tw_instance_make(tw_arena *arena, const tw_homes *homes, const tw_stage *stage,
                           const tw_home *output, tw_instance *instance, tw_error *err);

#endif
