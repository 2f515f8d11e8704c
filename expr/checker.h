/* Shared by the files that turn a kernel's syntax into a program.
 *
 * The checker's records start with the part that the program keeps, so that a pointer to the one
 * is a pointer to the other. */
#ifndef TW_EXPR_CHECKER_H
#define TW_EXPR_CHECKER_H

#include <limits.h>

#include "expr/affine.h"
#include "expr/syntax.h"

/* A weak type is f64 or c128 until it meets another precision. */
typedef struct {
    tw_type type;
    bool weak;
} tw_typing;

enum { TW_NO_INDEX = INT_MAX };

typedef struct {
    tw_expr expr;
    bool weak;
    bool reads;      /* it holds a read, a temporary or a pick */
    int depth;       /* through temporaries */
    int weight;      /* its nodes, were it a tree */
    int first_index; /* the least id among its free indices, loop counters aside */
    int visit;       /* the last walk that came here, and what that made of it */
    const tw_expr *copy;
} tw_node;

typedef struct {
    uint64_t bits[TW_MAX_SIZES / 64];
} tw_size_set;

typedef struct {
    const tw_expr *low, *high; /* free of indices; NULL if a temporary's domain has no such box */
    tw_size_set sizes;         /* that its extent is made of */
    bool from_for;             /* a temporary's `for` gave it */
    const char *owner;
    int number;
} tw_axis;

/* How an index subscripts an axis. */
enum { TW_USE_ALONE = 1, TW_USE_SHIFTED = 2, TW_USE_OTHER = 4 };

typedef struct {
    const tw_axis *axis;
    int ways;
    size_t at;
} tw_use;

typedef enum {
    TW_BINDER_TARGET,
    TW_BINDER_TEMPORARY, /* a temporary's own index, which its reads may take beyond its range */
    TW_BINDER_REDUCTION,
    TW_BINDER_PRODUCT,
    TW_BINDER_LOOP
} tw_binder;

typedef struct tw_variable {
    tw_index index;
    const tw_symbol *name;
    size_t at;
    tw_binder binder;
    const tw_expr *expr;
    const tw_range *range; /* if it was given one */
    tw_axis axis;
    int use_count;
    tw_use *uses;
    bool picks_entry;            /* of a table in a subscript */
    bool may_stop;               /* the counter of a loop that can end early */
    int64_t safe_low, safe_high; /* what its reads allow, for advice */
    int visit;                   /* during this copy, it becomes `substitute` */
    const struct tw_variable *substitute;
} tw_variable;

typedef struct {
    int count;
    tw_variable **items;
} tw_variables;

typedef struct tw_instance {
    tw_tensor tensor; /* its id is -1 until the program uses it */
    tw_axis *axes;
    int next_write; /* the rest is for snapshots */
    int stale_visit, snapshot_epoch;
    struct tw_instance *snapshot;
} tw_instance;

typedef struct tw_needs tw_needs;

typedef struct {
    tw_stage stage;
    int loop_depth;
    bool is_optional;      /* the checker made it, and drops it if nothing reads it */
    const tw_needs *needs; /* of a temporary: what must hold of its indices when it is read */
    int last_read;         /* the rest is for snapshots */
    int stale_count;
    tw_instance **stale;
} tw_formula;

typedef struct {
    const tw_symbol *name;
    size_t at;
    int rank, block_depth;
    bool is_read;
    tw_axis *axes;
    tw_formula *formula; /* the latest */
} tw_temporary;

/* A name that is not declared, innermost first. One of the three meanings is set. */
typedef struct tw_scope {
    const tw_symbol *name;
    tw_variable *variable;
    tw_temporary *temporary;
    const tw_expr *value; /* a function's parameter or local */
    const struct tw_scope *outer;
} tw_scope;

typedef struct tw_call {
    const tw_line *line;
    const struct tw_call *outer;
} tw_call;

typedef struct tw_loop {
    tw_variable *counter;
    const struct tw_loop *outer;
} tw_loop;

typedef enum { TW_MAY_READ_NOTHING, TW_MAY_READ_SCALARS, TW_MAY_READ_ARRAYS } tw_permission;

/* Where an expression stands. It is saved and restored as a whole. */
typedef struct {
    const tw_scope *scope;
    const tw_call *call;
    tw_permission permission;
    const tw_syntax *root;
    bool sums;          /* repeated indices are summed */
    tw_variables stray; /* indices that nothing binds, gathered for one message */
} tw_setting;

/* A size or a constant, worked out when it is first needed. */
typedef struct {
    bool in_progress;
    const tw_expr *value;
    tw_instance *table;
    tw_size_set sizes;
} tw_known;

typedef struct {
    int count;
    tw_statement *statements;
} tw_draft_block;

typedef struct {
    tw_front front;
    const tw_document *document;
    const tw_binding *binding;
    tw_program *program;
    const tw_tensor **tensors; /* the program's, while they grow */

    tw_type *types;
    tw_known *sizes, *constants;
    tw_instance **instances; /* for each declaration */
    tw_size_set sizes_seen;
    bool has_invented;

    tw_setting setting;
    tw_draft_block *block;
    const tw_loop *loop;
    int block_depth, loop_depth, branch_depth;

    int recursion, statement_count, visit;
    int64_t steps;
} tw_checker;

static inline tw_node *tw_node_of(const tw_expr *expr)
{
    return (tw_node *)expr;
}

static inline tw_variable *tw_variable_of(const tw_index *index)
{
    return (tw_variable *)index;
}

static inline tw_instance *tw_instance_of(const tw_tensor *tensor)
{
    return (tw_instance *)tensor;
}

static inline tw_formula *tw_formula_of(const tw_stage *stage)
{
    return (tw_formula *)stage;
}

static inline tw_typing tw_typing_of(const tw_expr *expr)
{
    return (tw_typing){expr->type, tw_node_of(expr)->weak};
}

static inline bool tw_is_constant(const tw_expr *expr)
{
    return expr->op == TW_OP_CONSTANT;
}

static inline tw_location tw_locate(const tw_checker *c, size_t at)
{
    return (tw_location){c->front.source, at};
}

/* node.c: typed, folded nodes. */

/* Counts work, and fails once a kernel has taken too much. */
void tw_checker_spend(tw_checker *c, int64_t steps, size_t at);

/* Copies the prototype and its operands. */
const tw_expr *tw_node_make(tw_checker *c, tw_expr prototype, bool weak, size_t at);
const tw_expr *tw_node_constant(tw_checker *c, tw_value value, bool weak, size_t at);
const tw_expr *tw_node_integer(tw_checker *c, int64_t value, size_t at);
tw_typing tw_typing_join(tw_typing a, tw_typing b);
tw_typing tw_typing_widen(tw_typing typing);
const tw_expr *tw_node_convert(tw_checker *c, const tw_expr *value, tw_typing typing);

/* Converts as an assignment to `name` does. */
const tw_expr *tw_node_assign(tw_checker *c, const tw_expr *value, tw_type type, const char *name,
                              size_t at);

/* An i64 that is zero just where `value` is. */
const tw_expr *tw_node_test(tw_checker *c, const tw_expr *value);

/* `and`, `or`, or an operation after TW_OP_CAST. `b` is NULL for one operand. */
const tw_expr *tw_node_apply(tw_checker *c, tw_op op, const tw_expr *a, const tw_expr *b,
                             size_t at);

/* Either may be NULL, which is true. */
const tw_expr *tw_node_both(tw_checker *c, const tw_expr *a, const tw_expr *b);

/* TW_OP_IF or TW_OP_PICK: args[0] chooses among the others, which it converts in place. */
const tw_expr *tw_node_choose(tw_checker *c, tw_op op, int count, const tw_expr **args, size_t at);
const tw_expr *tw_node_reduce(tw_checker *c, tw_reducer reducer, tw_variables indices,
                              const tw_expr *term, const tw_expr *condition, size_t at);

/* declared.c: sizes, constants and tensors. */

const tw_expr *tw_check_size(tw_checker *c, int place);
const tw_known *tw_check_constant(tw_checker *c, int place);
tw_instance *tw_check_tensor(tw_checker *c, int place);

/* The tensor that a declared name stands for under the calls in progress. */
tw_instance *tw_check_replacement(tw_checker *c, const tw_symbol *name);
const tw_tensor *tw_instance_use(tw_checker *c, tw_instance *instance);
const tw_boundary *tw_check_boundaries(tw_checker *c, const tw_symbol *name);
void tw_size_set_add(tw_size_set *set, tw_size_set other);

/* check_expression.c */

const tw_scope *tw_scope_find(const tw_checker *c, const tw_symbol *name);
void tw_scope_add(tw_checker *c, tw_scope entry);

/* A whole formula, bound or condition, within which `sums` says whether indices may be summed. */
const tw_expr *tw_check_root(tw_checker *c, const tw_syntax *syntax, bool sums);
const tw_expr *tw_check_expression(tw_checker *c, const tw_syntax *syntax);

/* Converts to i64, or fails saying that `what` must be an integer. */
const tw_expr *tw_check_integer(tw_checker *c, const tw_expr *value, const tw_syntax *syntax,
                                const char *what);

/* check_name.c */

/* A name, with or without subscripts. */
const tw_expr *tw_check_named(tw_checker *c, const tw_syntax *syntax);
const tw_expr *tw_check_call(tw_checker *c, const tw_syntax *syntax);

/* What can be checked of a function without a call, which gives its parameters their types. */
void tw_check_function_names(tw_checker *c, const tw_function *function);
const tw_expr *tw_check_subscript(tw_checker *c, const tw_syntax *syntax, const tw_axis *axis);
const tw_expr **tw_check_subscripts(tw_checker *c, const tw_syntax *syntax, int rank,
                                    const tw_axis *axes);
void tw_check_rank(tw_checker *c, const tw_syntax *syntax, int rank);
bool tw_symbol_is_literal(const tw_symbol *name);

/* summation.c: which names are indices, and which products sum them. */

typedef struct {
    const tw_symbol *name;
    size_t at;
    int parts, last_part; /* the factors or subscripts that hold it */
    bool is_index;        /* a subscript or a range holds it */
    bool multiplies;      /* a part that is not a divisor holds it */
} tw_occurrence;

/* The names that nothing binds yet, in order of appearance. Starts as {.checker = c}. */
typedef struct {
    tw_checker *checker;
    int count, part;
    tw_occurrence *items;
    bool in_divisor;
    const tw_syntax *subscript;
} tw_tally;

void tw_tally_add(tw_tally *tally, const tw_syntax *part, bool is_subscript);
void tw_tally_add_name(tw_tally *tally, const tw_symbol *name, size_t at, bool is_index);
const tw_occurrence *tw_tally_find(const tw_tally *tally, const tw_symbol *name);
_Noreturn void tw_check_unknown(tw_checker *c, const tw_symbol *name, size_t at);

/* A product, or a subscripted name standing alone, under the sum of the indices that it repeats. */
const tw_expr *tw_check_product(tw_checker *c, const tw_syntax *syntax);
const tw_expr *tw_check_stray(tw_checker *c, const tw_syntax *syntax);
void tw_check_no_strays(tw_checker *c);

/* With the target indices in scope, fails if `for` or `where` names another index. */
void tw_check_clauses(tw_checker *c, const tw_line *line);

/* indices.c: the ranges of indices. */

tw_variable *tw_variable_create(tw_checker *c, const tw_symbol *name, tw_binder binder, size_t at);

/* Puts it in scope, and appends it to `list`. */
void tw_variable_bind(tw_checker *c, tw_variable *variable, tw_variables *list);
void tw_variable_note(tw_checker *c, tw_variable *variable, tw_use use);
void tw_variable_set_range(tw_checker *c, tw_variable *variable, const tw_range *range);

/* Gives it the range of the axes that it subscripts. Under `for interior` (`shrinks`) an axis that
 * a temporary's `for` made need not agree with the others. */
void tw_variable_infer(tw_checker *c, tw_variable *variable, bool shrinks);

/* Orders target indices so that a range uses only those before it. */
tw_variables tw_variables_order(tw_checker *c, tw_variables targets);
const tw_index *const *tw_variables_indices(tw_checker *c, tw_variables variables);

/* NULL if they agree, or else why not. */
const char *tw_axes_compare(tw_checker *c, const tw_axis *a, const tw_axis *b);

/* check_assignment.c, check_statement.c and temporary.c */

/* The parts that assignments share, whether to a tensor or a temporary. */
tw_variables tw_check_targets(tw_checker *c, const tw_line *line, tw_binder binder);
void tw_check_for(tw_checker *c, const tw_line *line);
const tw_expr *tw_check_condition(tw_checker *c, const tw_syntax *syntax, bool sums);

void tw_check_assignment(tw_checker *c, const tw_line *line);
void tw_check_emit(tw_checker *c, const tw_line *line);
void tw_check_temporary(tw_checker *c, const tw_line *line);
const tw_expr *tw_temporary_read(tw_checker *c, const tw_temporary *temporary,
                                 const tw_expr *const *subscripts, size_t at);
tw_formula *tw_formula_create(tw_checker *c, const char *name, tw_variables indices, size_t at);
void tw_statement_add(tw_checker *c, tw_statement statement);
tw_block tw_check_block(tw_checker *c, tw_lines lines);

/* snapshot.c */

/* Copies `expr` with the substitutes and snapshots that are marked with the checker's `visit`. */
const tw_expr *tw_node_copy(tw_checker *c, const tw_expr *expr);

/* Keeps each temporary's formula on the values that it had when it was defined. */
tw_block tw_snapshots_insert(tw_checker *c, tw_block body);

#endif
