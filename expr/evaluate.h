/* The plain evaluator: runs a program one element at a time. It defines the right result, and
 * shares no code with the generator. */
#ifndef TW_EXPR_EVALUATE_H
#define TW_EXPR_EVALUATE_H

#include "expr/program.h"

/* What `emit` appended to one list: `length` adjacent elements of the tensor's type. */
typedef struct {
    int64_t length;
    void *data; /* from malloc; NULL if the list is empty */
} tw_emitted;

/* Runs `program`. `views` has one entry for each of its tensors; only those of arguments are read,
 * and no output may overlap itself or another argument. The evaluator allocates the other tensors.
 * `memory` caps what it allocates for tensors, lists and pending writes, in bytes; 0 for no cap.
 *
 * `lists` is NULL, or has one entry for each of the program's tensors. All of them are written:
 * on success those of lists hold data that the caller frees, and the rest are empty.
 *
 * A failed run gives a located TW_ERR_RUN or TW_ERR_MEMORY, and leaves the outputs unspecified. */
tw_status tw_program_evaluate(const tw_program *program, const tw_view *views, size_t memory,
                              tw_emitted *lists, tw_error *err);

#endif
