/* Every operation and reducer of the language, listed once. */
#ifndef TW_EXPR_OPS_H
#define TW_EXPR_OPS_H

typedef enum {
    /* Leaves and binders; see tw_expr. */
    TW_OP_CONSTANT,
    TW_OP_INDEX,
    TW_OP_READ,
    TW_OP_TEMPORARY,
    TW_OP_REDUCE,
    /* These evaluate only the operands that they need. */
    TW_OP_IF,
    TW_OP_AND,
    TW_OP_OR,
    TW_OP_PICK,
    /* Functions of their operands' values. */
    TW_OP_CAST,
    TW_OP_NEG,
    TW_OP_ADD,
    TW_OP_SUB,
    TW_OP_MUL,
    TW_OP_DIV,
    TW_OP_FLOOR_DIV,
    TW_OP_MOD,
    TW_OP_POW,
    TW_OP_LT,
    TW_OP_LE,
    TW_OP_GT,
    TW_OP_GE,
    TW_OP_EQ,
    TW_OP_NE,
    TW_OP_NOT,
    TW_OP_BIT_AND,
    TW_OP_BIT_OR,
    TW_OP_BIT_NOT,
    TW_OP_XOR,
    TW_OP_SHIFT_LEFT,
    TW_OP_SHIFT_RIGHT,
    TW_OP_POPCOUNT,
    TW_OP_ABS,
    TW_OP_SIGN,
    TW_OP_MIN,
    TW_OP_MAX,
    TW_OP_FLOOR,
    TW_OP_CEIL,
    TW_OP_ROUND,
    TW_OP_ISNAN,
    TW_OP_CONJ,
    TW_OP_REAL,
    TW_OP_IMAG,
    TW_OP_ABS2,
    TW_OP_COMPLEX,
    TW_OP_SQRT,
    TW_OP_RSQRT,
    TW_OP_RCP,
    TW_OP_CBRT,
    TW_OP_EXP,
    TW_OP_EXPM1,
    TW_OP_LOG,
    TW_OP_LOG1P,
    TW_OP_LOG2,
    TW_OP_LOG10,
    TW_OP_SIN,
    TW_OP_COS,
    TW_OP_TAN,
    TW_OP_ASIN,
    TW_OP_ACOS,
    TW_OP_ATAN,
    TW_OP_ATAN2,
    TW_OP_SINH,
    TW_OP_COSH,
    TW_OP_TANH,
    TW_OP_ERF,
    TW_OP_ERFC,
    /* Only generated code has these. Each joins two pairs, which are held as complex numbers. */
    TW_OP_LOWER,   /* of (value, place): NaN first, then the lower value, then the lower place */
    TW_OP_LOG_ADD, /* of (x, weight), which stands for weight * exp(x); keeps the greater x */
    TW_OP_COUNT
} tw_op;

typedef struct {
    const char *name; /* as the language spells it; stored tuning results use these names */
    int arity;
} tw_op_info;

extern const tw_op_info tw_ops[TW_OP_COUNT];

typedef enum {
    TW_REDUCE_SUM,
    TW_REDUCE_PROD,
    TW_REDUCE_MIN,
    TW_REDUCE_MAX,
    TW_REDUCE_ARGMIN,
    TW_REDUCE_ARGMAX,
    TW_REDUCE_LOGSUMEXP,
    TW_REDUCE_COUNT
} tw_reducer;

extern const char *const tw_reducer_names[TW_REDUCE_COUNT];

#endif
