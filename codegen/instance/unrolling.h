/* Which indices of a statement are written out, so that the entries that they pick from small
 * tables and from `[a, b, c][k]` are known. docs/order.md has the rules. */
#ifndef TW_CODEGEN_INSTANCE_UNROLLING_H
#define TW_CODEGEN_INSTANCE_UNROLLING_H

#include "codegen/instance/instance.h"

typedef struct tw_unrolling tw_unrolling;

/* NULL if the stage is not unrolled. `temporaries` says which are stored; it may be NULL. */
const tw_unrolling *tw_unrolling_find(tw_arena *arena, const tw_home *temporaries,
                                      const tw_stage *stage);

/* These take NULL, and then give false. Whether a target index numbers a site's components: */
bool tw_unrolling_takes(const tw_unrolling *unrolling, const tw_index *index);

bool tw_unrolling_writes_out(const tw_unrolling *unrolling, const tw_expr *reduction);

/* Whether an expression holds a picked entry, and may round otherwise than it is written. */
bool tw_unrolling_folds(const tw_unrolling *unrolling, const tw_expr *expr);

/* What only one statement needs, which is unrolled and needs it at its own site. It computes each
 * element once, so nothing is gained by storing or tiling these. */
typedef struct {
    bool *temporaries; /* by stage id */
    bool *sums;        /* by expression id */
} tw_locals;

tw_locals tw_unrolling_survey(tw_arena *arena, const tw_program *program);

#endif
