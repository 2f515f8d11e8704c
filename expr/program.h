/* A program: one kernel of a spec, checked, with every size and type known. It is plain data in an
 * arena, and says only what to compute.
 *
 * Nothing is implicit here. Sums and ranges are written out, calls and user functions are inlined,
 * sizes and constants are folded, and every conversion is a TW_OP_CAST. */
#ifndef TW_EXPR_PROGRAM_H
#define TW_EXPR_PROGRAM_H

#include "base/arena.h"
#include "base/text.h"
#include "expr/value.h"

typedef struct tw_source tw_source;
typedef struct tw_expr tw_expr;
typedef struct tw_stage tw_stage;
typedef struct tw_view tw_view;
typedef struct tw_statement tw_statement;

typedef struct {
    const tw_source *source;
    size_t offset; /* in bytes */
} tw_location;

/* Fills `err` with file:line:column, the message, the line and a caret; returns `status`. */
tw_status tw_error_at(tw_error *err, tw_status status, tw_location where, const char *format, ...)
    __attribute__((format(printf, 4, 5)));

typedef enum {
    TW_ROLE_ARGUMENT, /* the caller's array, or scalar if its rank is 0 */
    TW_ROLE_TEMP,     /* declared `temp`: zero at the start of each run */
    TW_ROLE_SNAPSHOT, /* made by the checker, and assigned before it is read; see tw_stage */
    TW_ROLE_TABLE,    /* a constant list */
    TW_ROLE_LIST      /* filled by `emit` */
} tw_role;

typedef enum {
    TW_EDGE_NONE,
    TW_EDGE_PERIODIC,
    TW_EDGE_ANTIPERIODIC,
    TW_EDGE_CONSTANT,
    TW_EDGE_CLAMP,
    TW_EDGE_MIRROR,
    TW_EDGE_ODD
} tw_edge_rule;

typedef struct {
    tw_edge_rule rule;
    const tw_expr *value; /* for TW_EDGE_CONSTANT (and `zero`), of the tensor's type */
} tw_edge;

typedef struct {
    tw_edge low, high;
} tw_boundary;

typedef struct {
    const char *name;
    int id; /* its place in tw_program.tensors */
    tw_role role;
    tw_type type;
    int rank;
    int64_t extents[TW_MAX_RANK];
    uint32_t spread; /* a bit for each axis that numbers sub-lattices, which lie in lanes */
    bool column_major;
    bool is_output;   /* the kernel assigns it */
    bool is_required; /* an argument that the caller must pass */
    bool has_default; /* a scalar with a default */
    bool is_private;  /* fusion's slice: each pass of its loop writes it before reading it */
    bool is_fleeting; /* such a slice, whose statements in one block write all that is read */
    bool is_gradual;  /* fleeting, but filled over the passes of the loop around its first writer */
    tw_value default_value;
    const void *table;     /* TW_ROLE_TABLE: the elements, row-major */
    const tw_view *layout; /* TW_ROLE_TEMP: NULL, or the strides that generated code gives it */
    tw_location where;
} tw_tensor;

/* A target index, a reduction's index, or a loop counter. It runs over low <= i < high. */
typedef struct {
    const char *name;
    int id;                    /* below tw_program.index_count */
    const tw_expr *low, *high; /* i64; may use indices bound outside or before this one */
} tw_index;

/* Expressions form a graph without cycles: a node may have many users.
 *
 * The operands of an operation share one type, which is the node's, except that
 *  - comparisons, `not`, `and`, `or`, `isnan` and `popcount` give i64;
 *  - conditions, subscripts and the first operand of TW_OP_PICK are i64;
 *  - `abs`, `abs2`, `real` and `imag` of a complex give its real type, and `complex` the reverse;
 *  - an integer exponent of a float stays i64;
 *  - fusion alone makes an `argmin` or `argmax` of c128, which is (the best term, its index).
 * Integer operands of arithmetic are i64 or u64. */
struct tw_expr {
    tw_op op;
    tw_type type;
    int id; /* below tw_program.expr_count */
    tw_location where;
    int count;
    const tw_expr *const *args; /* operands; subscripts; or a reduction's term and condition */
    union {
        tw_value constant;     /* TW_OP_CONSTANT */
        const tw_index *index; /* TW_OP_INDEX */
        struct {               /* TW_OP_READ */
            const tw_tensor *tensor;
            const tw_boundary *boundaries; /* one an axis; NULL if it has no rule at all */
        };
        const tw_stage *stage; /* TW_OP_TEMPORARY: the stage's formula at the subscripts */
        bool is_joint;         /* TW_OP_PICK: fusion's, among the terms of reductions in one pass */
        struct {               /* TW_OP_REDUCE: args[0] over these, where args[1] if present */
            tw_reducer reducer;
            int index_count;
            const tw_index *const *indices;
        };
    };
};

/* A formula over a domain.
 *
 * A temporary is a stage without a target, in single-assignment form: adding to one makes a new
 * stage that reads the old, and its `where` is folded into `value`. It may be evaluated at any of
 * its reads: if a tensor in its formula would change before one of them, the checker has first
 * copied that tensor to a snapshot, which the formula reads instead. */
struct tw_stage {
    const char *name;
    int id; /* below tw_program.stage_count */
    tw_location where;
    int index_count;
    const tw_index *const *indices;
    const tw_expr *value;

    bool bounded;             /* a temporary that may be read only inside its indices' ranges */
    bool is_cheap;            /* fusion has found that its shifted reads are best computed apart */
    const tw_stage *original; /* fusion copied it from this, which another statement still reads */

    /* A temporary's indices, and the subscripts of its reads, are in an order that suits their
     * ranges. For printing, this gives the place among them of each axis as it was written. */
    const int *written;

    /* target[subscripts] = value, or += or -= it, wherever `condition` (if any) holds. The value
     * has the target's type for `=`; otherwise the sum is made in the value's type, then cast. */
    const tw_tensor *target;
    const tw_expr *const *subscripts;
    enum { TW_ASSIGN, TW_ASSIGN_ADD, TW_ASSIGN_SUB } assignment;
    const tw_expr *condition;
};

typedef struct {
    int count;
    const tw_statement *statements;
} tw_block;

typedef enum {
    TW_STATEMENT_ASSIGN,
    TW_STATEMENT_DEFINE, /* names a temporary, and does nothing when run */
    TW_STATEMENT_EMIT,
    TW_STATEMENT_REPEAT,
    TW_STATEMENT_BRANCH
} tw_statement_kind;

struct tw_statement {
    tw_statement_kind kind;
    tw_location where;
    const tw_stage *stage; /* assign, define; emit uses its indices, in order, and its condition */

    int list_count; /* emit */
    const tw_tensor *const *lists;
    const tw_expr *const *values;

    const tw_index *counter; /* repeat: always present */
    bool downwards;
    const tw_expr *condition; /* a branch's test, or a loop's `while` (may be NULL) */
    const tw_expr *until;     /* may be NULL */
    tw_block body, otherwise;

    /* Set by fusion alone: a loop whose passes may run in any order, or at once, if each thread has
     * its own copy of the tensors that are `is_private`. They write different elements of others.
     */
    bool is_independent;

    /* Directly inside such a loop: threads take its passes rather than the outer ones. Each goes
     * through all of those, which write only private tensors outside this loop. */
    bool is_dealt;

    /* Likewise, but on a GPU, and for several loops of a nest: a pass is a block, which first
     * computes for itself the private tensors of the loops around it. */
    bool is_on_chip;
};

typedef struct {
    const char *name;
    int tensor_count; /* only those that this kernel uses */
    const tw_tensor *const *tensors;
    tw_block body;
    int index_count, expr_count, stage_count;
    bool joins_counts; /* fusion has found that a formula's integer sums are best made together */
} tw_program;

/* Where a tensor's elements lie. `data` is element [0, 0, ...]; strides count elements. */
struct tw_view {
    void *data;
    int64_t strides[TW_MAX_RANK];
    int64_t imaginary; /* as in codegen's tw_buffer; the evaluator takes only 0 */
};

/* Appends the statements as they were understood, with sums and ranges written out. */
void tw_program_print(const tw_program *program, tw_text *text);

/* Appends one formula, in parentheses unless it binds more tightly than a comparison. */
void tw_expr_print(const tw_expr *expr, tw_text *text);

#endif
