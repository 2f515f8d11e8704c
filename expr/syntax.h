/* A spec as it was written: declarations and statements, before sizes and types are known. */
#ifndef TW_EXPR_SYNTAX_H
#define TW_EXPR_SYNTAX_H

#include "expr/source.h"
#include "expr/spec.h"

typedef enum {
    TW_UNDECLARED,
    TW_DECLARED_SIZE,
    TW_DECLARED_TYPE,
    TW_DECLARED_TENSOR,
    TW_DECLARED_CONSTANT,
    TW_DECLARED_FUNCTION
} tw_declared;

/* There is one symbol for each spelling, so symbols compare as pointers. */
typedef struct tw_symbol {
    const char *text;
    tw_declared declared;
    int place;  /* in the document's array of that kind */
    size_t at;  /* of the declaration */
    int kernel; /* the place of the kernel with this name, or -1 */
    struct tw_symbol *next;
} tw_symbol;

typedef struct tw_syntax tw_syntax;

/* A stretch of a scalar's text, for quoting in messages. */
typedef struct {
    const char *begin, *end;
} tw_span;

/* The arguments of "%.*s". */
#define TW_SPAN(span) (int)((span).end - (span).begin), (span).begin

/* `name` alone, or with both bounds. */
typedef struct {
    const tw_symbol *name;
    size_t at;
    tw_span span;
    const tw_syntax *low, *high;
    bool excludes_low, includes_high, downwards;
} tw_range;

typedef enum {
    TW_SYNTAX_NUMBER,
    TW_SYNTAX_NAME,
    TW_SYNTAX_ELEMENT, /* name[args] */
    TW_SYNTAX_CALL,    /* name(args) */
    TW_SYNTAX_UNARY,   /* `op` of args[0]; TW_OP_ADD for a plus sign */
    TW_SYNTAX_CHAIN,   /* args, joined from the left by links */
    TW_SYNTAX_PRODUCT, /* a chain of `*` and `/` */
    TW_SYNTAX_COMPARE, /* a chain of comparisons */
    TW_SYNTAX_LIST,    /* [args] */
    TW_SYNTAX_PICK,    /* the list args[0], subscripted by the other args */
    TW_SYNTAX_REDUCE   /* name[ranges where condition](args[0]) */
} tw_syntax_kind;

typedef struct {
    tw_op op;
    size_t at;
    bool is_caret; /* a power written `^` */
} tw_link;

struct tw_syntax {
    tw_syntax_kind kind;
    size_t at;
    tw_span span;
    int height, count;
    const tw_syntax **args;
    const tw_symbol *name;
    union {
        struct {
            tw_value value;
            bool is_decimal;
        };
        tw_op op;
        tw_link *links; /* links[k] stands before args[k + 1] */
        struct {
            tw_reducer reducer;
            int range_count;
            const tw_range *ranges;
            const tw_syntax *condition;
        };
    };
};

typedef struct tw_line tw_line;

typedef struct {
    int count;
    const tw_line **lines;
} tw_lines;

/* A statement as written. */
struct tw_line {
    enum { TW_LINE_ASSIGN, TW_LINE_EMIT, TW_LINE_CALL, TW_LINE_REPEAT, TW_LINE_BRANCH } kind;
    size_t at;

    /* An assignment's two sides; emit's lists and values; a call's replaced and new names. */
    int count;
    const tw_syntax **left, **right;
    int assignment; /* as in tw_stage */
    const tw_syntax *callee;

    int range_count; /* of `for`; a loop has one, whose name and low are NULL for a count */
    const tw_range *ranges;
    bool interior;
    const tw_syntax *condition; /* where, while or if */
    const tw_syntax *until;
    tw_lines body, otherwise;
};

typedef struct {
    tw_edge_rule rule;
    const tw_syntax *value; /* NULL for `zero` */
} tw_edge_syntax;

typedef struct {
    const tw_symbol *name;
    tw_type type;
    int type_name; /* or -1 */
    int rank;
    const tw_syntax **extents; /* NULL for a list */
    const tw_syntax *initial;  /* a scalar's default */
    tw_edge_syntax *edges;     /* low, then high, for each axis; NULL without a rule */
    bool is_list, is_temp, is_computed, column_major;
} tw_declaration;

/* A size and its default (or NULL), a constant, or a local of a function. */
typedef struct {
    const tw_symbol *name;
    const tw_syntax *value;
} tw_definition;

typedef struct {
    const tw_symbol *name;
    int parameter_count, count;
    tw_definition *locals; /* the parameters come first, without values */
    const tw_syntax *result;
} tw_function;

typedef struct {
    const tw_symbol *name;
    tw_lines body;
    int *parameters; /* the place of each parameter's declaration */
} tw_kernel_syntax;

struct tw_document {
    tw_arena arena;
    tw_source source;
    tw_outline outline;
    tw_definition *sizes;
    tw_type *type_defaults;
    int tensor_count, constant_count, function_count;
    tw_declaration *tensors;
    tw_definition *constants;
    tw_function *functions;
    tw_kernel_syntax *kernels;
};

/* Works out each kernel's signature, and refuses recursion and calls that make no sense. */
void tw_document_find_signatures(tw_front *front, tw_document *document);

/* "a size", "a tensor" and so on, for a declared name. */
const char *tw_symbol_describe(const tw_symbol *symbol);

/* Calls `visit` on each name in `syntax`, in the order of the text, except where a reduction
 * within `syntax` binds it. `place` says whether a subscript or a range holds the name. */
typedef enum { TW_PLACE_VALUE, TW_PLACE_SUBSCRIPT, TW_PLACE_ALONE } tw_place;
typedef void tw_name_visitor(void *context, const tw_syntax *name, tw_place place);
void tw_syntax_visit(const tw_syntax *syntax, tw_name_visitor *visit, void *context);

/* Whether `name` is free in `syntax`, which may be NULL. */
bool tw_syntax_mentions(const tw_syntax *syntax, const tw_symbol *name);

#endif
