/* Makes, copies and walks the parts of a program. */
#ifndef TW_CODEGEN_FUSION_MAKER_H
#define TW_CODEGEN_FUSION_MAKER_H

#include "expr/affine.h"

/* New parts take their ids from `program`, whose list of tensors only the maker may extend. */
typedef struct {
    tw_arena *arena;
    tw_program program;
    tw_tensor **tensors; /* those that it has added */
    int tensor_count;
    tw_location where;
} tw_maker;

enum { TW_NO_LEVEL = -1 };

/* Every index that a maker makes is one of these. */
typedef struct {
    tw_index index;
    const tw_expr *use;
    int level; /* of a counter, from 1 for the outermost; else TW_NO_LEVEL */
} tw_made_index;

const tw_expr *tw_maker_expr(tw_maker *m, tw_expr prototype);
const tw_expr *tw_maker_constant(tw_maker *m, tw_value value);
const tw_expr *tw_maker_integer(tw_maker *m, int64_t value);
const tw_expr *tw_maker_affine(tw_maker *m, const tw_affine *form);
const tw_expr *tw_maker_cast(tw_maker *m, const tw_expr *value, tw_type type);
const tw_expr *tw_maker_read(tw_maker *m, const tw_tensor *tensor,
                             const tw_expr *const *subscripts);

/* The result has the type of `a`. `b` is NULL if the operation has one operand. */
const tw_expr *tw_maker_apply(tw_maker *m, tw_op op, const tw_expr *a, const tw_expr *b);

tw_made_index *tw_maker_index(tw_maker *m, const char *name, const tw_expr *low,
                              const tw_expr *high);
tw_made_index *tw_maker_range(tw_maker *m, const char *name, int64_t extent);
tw_tensor *tw_maker_tensor(tw_maker *m, const char *name, tw_type type, int rank,
                           const int64_t *extents);

/* An assignment if the prototype has a target, or else a definition. */
tw_statement tw_maker_statement(tw_maker *m, tw_stage prototype);

/* What the indices of an expression stand for in its copy. The others stand for themselves. */
typedef struct tw_meaning {
    const tw_index *index;
    const tw_expr *value;
    const struct tw_meaning *next;
} tw_meaning;

typedef struct {
    const tw_meaning *meanings;
    bool is_partial; /* the original may not evaluate the expression at every point of the copy */
} tw_context;

const tw_expr *tw_context_find(tw_context context, const tw_index *index);
void tw_context_bind(tw_maker *m, tw_context *context, const tw_index *index, const tw_expr *value);

typedef struct tw_copier {
    tw_maker *maker;
    /* Gives what replaces a read or a reduction, or NULL to have it copied. */
    const tw_expr *(*replace)(struct tw_copier *copier, tw_context context, const tw_expr *expr);
    struct tw_copied {
        const tw_expr *original, *copy;
        const tw_meaning *meanings;
    } recent[256]; /* keeps shared nodes shared */
} tw_copier;

/* These take NULL for an expression. `tw_copy_node` does not offer the root for replacing. */
const tw_expr *tw_copy_expr(tw_copier *c, tw_context context, const tw_expr *expr);
const tw_expr *tw_copy_node(tw_copier *c, tw_context context, const tw_expr *expr);
const tw_expr **tw_copy_list(tw_copier *c, tw_context context, const tw_expr *const *list,
                             int count);

/* Binds an index to a copy of itself. */
const tw_index *tw_copy_index(tw_copier *c, tw_context *context, const tw_index *index);

/* Calls `visit` on a node, and on its operands and ranges if that returns true. */
typedef bool tw_visitor(void *context, const tw_expr *expr);
void tw_visit_expr(const tw_expr *expr, tw_visitor *visit, void *context);
void tw_visit_stage(const tw_stage *stage, tw_visitor *visit, void *context);

/* Its own formulas, and not those of the statements inside it. */
void tw_visit_statement(const tw_statement *statement, tw_visitor *visit, void *context);

#endif
