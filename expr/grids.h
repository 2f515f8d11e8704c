/* What a spec says about its fields, whatever the sizes and the kernel. */
#ifndef TW_EXPR_GRIDS_H
#define TW_EXPR_GRIDS_H

#include "expr/spec.h"

typedef struct {
    int components;   /* the most at a site of any tensor; 0 if none has such axes */
    bool has_shifts;  /* some subscript is more than an index or a number */
    bool is_uniform;  /* one lattice, which statements sweep whole, and shift only round its ends */
    const char *text; /* of the whole spec */
    size_t length;
} tw_grid_survey;

tw_grid_survey tw_document_survey(const tw_document *document);

/* A bit for each axis that numbers the components at a site: those whose extent is written as a
 * small number. 0 if that leaves no axis for the sites, or if nothing is declared as `name`. */
uint32_t tw_document_components(const tw_document *document, const char *name);

#endif
