/* Element types, single values, and the plain meaning of every operation on them. */
#ifndef TW_EXPR_VALUE_H
#define TW_EXPR_VALUE_H

#include <stdbool.h>

#include "expr/ops.h"
#include "tilewright.h"

enum { TW_TYPE_COUNT = TW_U64 + 1 };

typedef enum { TW_KIND_UNSIGNED, TW_KIND_SIGNED, TW_KIND_REAL, TW_KIND_COMPLEX } tw_kind;

typedef struct {
    const char *name;
    int size;
    tw_kind kind;
    tw_type part; /* of a complex type, its real type; otherwise itself */
} tw_type_info;

extern const tw_type_info tw_types[TW_TYPE_COUNT];

static inline bool tw_type_is_integer(tw_type type)
{
    return tw_types[type].kind <= TW_KIND_SIGNED;
}

static inline bool tw_type_is_complex(tw_type type)
{
    return tw_types[type].kind == TW_KIND_COMPLEX;
}

/* Integers use `integer` (a u64 keeps its bits there); floats use `real` and `imag`, already
 * rounded to the type. Unused members are zero. */
typedef struct {
    tw_type type;
    int64_t integer;
    double real, imag;
} tw_value;

tw_value tw_value_load(tw_type type, const void *element);
void tw_value_store(tw_value value, void *element);

/* The language's cast. */
tw_value tw_value_cast(tw_value value, tw_type type);

/* Applies an operation from TW_OP_CAST onwards to operands typed as in expr/program.h. Returns
 * NULL, or the reason why the run fails (as "division by zero"). */
const char *tw_value_apply(tw_op op, tw_type type, const tw_value *args, tw_value *result);

#endif
