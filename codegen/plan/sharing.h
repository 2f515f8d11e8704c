/* How each temporary is read, which decides whether fusing it would repeat work. */
#ifndef TW_CODEGEN_PLAN_SHARING_H
#define TW_CODEGEN_PLAN_SHARING_H

#include "expr/program.h"

typedef struct {
    bool is_shared; /* it is read at several subscripts, by several kernels, or in several passes */
    bool is_copied; /* it is a copy, or has one, and they must round alike */
    bool is_gathered; /* at a subscript that is not affine */
    double demand; /* the most points, those of reductions included, of a statement that reads it */
    double supply; /* the points of all its reads together; infinite unless that is known */
} tw_sharing;

/* By stage id. */
tw_sharing *tw_sharing_find(tw_arena *arena, const tw_program *program);

#endif
