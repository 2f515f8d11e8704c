/* A program together with where its tensors lie: what an executable is made from. */
#ifndef TW_RUNTIME_LAYOUT_PLACEMENT_H
#define TW_RUNTIME_LAYOUT_PLACEMENT_H

#include "expr/spec.h"
#include "runtime/array.h"

typedef struct {
    const tw_program *program; /* unfolded, if some tensor has blocks */
    tw_view *views;            /* by tensor id */
    const tw_array *arrays;    /* likewise, before unfolding */
} tw_placement;

/* Arranges `field` as the largest of the arranged `arrays` that has as many axes of sites. */
void tw_field_follow(tw_array *field, const tw_array *arrays, int count, bool allows_blocks);

/* `arrays` describes the first `count` tensors, and `temp` tensors follow them. False if the
 * program cannot run on their blocks. Otherwise the program's `temp` tensors now have their
 * `layout`, so it serves no other placement. */
bool tw_placement_make(tw_arena *arena, const tw_document *document, const tw_program *program,
                       const tw_array *arrays, int count, tw_placement *placement);

/* A line for each tensor that is arranged. */
void tw_placement_explain(const tw_placement *placement, tw_text *text);

#endif
