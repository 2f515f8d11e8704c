/* Reads and writes at offsets that a formula computes. */
#ifndef TW_CODEGEN_INDIRECT_H
#define TW_CODEGEN_INDIRECT_H

#include "codegen/frame.h"
#include "codegen/ir/arithmetic.h"

/* Where the lanes in `mask` are to read. A lane whose offset is not valid gets any element. */
typedef struct {
    tw_id values;
    tw_id exist; /* the truth that they are valid; TW_NONE if they all are */
    uint32_t mask;
    bool may_stray; /* even so, all that is sure is that one of them is valid */
} tw_offsets;

tw_number tw_indirect_read(tw_ir *ir, const tw_group *group, int buffer, tw_offsets offsets);

/* Stores or adds `value` in the lanes of `mask` where `wanted`, an i64, is not 0. Lanes go in
 * order. Offsets count from the site's base; its layout gives only the type. */
void tw_indirect_write(tw_ir *ir, const tw_site *site, bool adds, tw_number value, tw_id offsets,
                       tw_id wanted, uint32_t mask);

/* How far a task's copy of the output lies from the first, in reals. */
tw_id tw_copy_offset(tw_ir *ir, const tw_group *group, tw_id copy);

#endif
