/* The loop IR: typed values and the statements that use them.
 *
 * A value is an i64 scalar, or a vector of ir->lanes reals or integers. Equal values are made once.
 * A value has no place of its own: it lands just before the first statement that needs it, in the
 * outermost block where its operands exist. So unused values vanish, invariant ones leave their
 * loops, and the order of the statements sets the order of the code.
 *
 * On a GPU the function is one thread's, and a vector has one lane. Scalars there have known
 * bounds, which simplify their divisions and make most of them i32. */
#ifndef TW_CODEGEN_IR_IR_H
#define TW_CODEGEN_IR_IR_H

#include "codegen/group.h"

typedef int tw_id; /* a value or statement, or TW_NONE */

typedef enum {
    /* Scalars. Division and remainder need operands that are not negative. */
    TW_IR_LINEAR, /* number + the sum of terms */
    TW_IR_FIRST_TASK,
    TW_IR_LAST_TASK,
    TW_IR_FRESH,  /* the kernel's parameters */
    TW_IR_SIZE,   /* entry `number` of the run-time extents and strides */
    TW_IR_PHASE,  /* of a pointer, in its cache line */
    TW_IR_THREAD, /* given args[0], it is read anew wherever that changes */
    TW_IR_BLOCK,
    TW_IR_COUNTER,
    TW_IR_CELL, /* the integer at args[0] + number, which the kernel never writes */
    TW_IR_TIMES,
    TW_IR_DIVIDE,
    TW_IR_REMAINDER,
    TW_IR_LEAST,
    TW_IR_LESS,
    TW_IR_EQUAL,
    TW_IR_GREATEST, /* of 0 and the lanes in `mask` of the integers args[0]; at most `number` */
    TW_IR_ANY,      /* whether the condition args[0] holds in one of those lanes */
    TW_IR_LANE,     /* the first of those lanes */
    TW_IR_LOW,      /* the i32 that the scalar args[0] wraps to */
    TW_IR_EITHER,   /* args[1] if args[0] is not 0, and otherwise args[2] */
    /* Either kind. */
    TW_IR_GET,
    /* Vectors. */
    TW_IR_CONSTANT,
    TW_IR_POSITIONS, /* args[0] + list[lane] */
    TW_IR_TRUTH,     /* the condition, in every lane, that the scalar args[0] is 1 rather than 0 */
    TW_IR_BROADCAST, /* of the element at args[0] + number */
    TW_IR_LOAD,      /* the lanes in `mask`, from there on; zero in the others */
    TW_IR_HALF,      /* half a vector from there: above the lower half of args[1], or twice */
    TW_IR_ELEMENTS,  /* never placed: asks for those at list[lane] from there; see `answer` */
    TW_IR_HOLD,      /* args[0], put in a register where a load would be */
    TW_IR_NEARBY,    /* a gather, tried first around args[2]; `list` bounds the buffer */
    TW_IR_GATHER,    /* the lanes in `mask`, from the offsets args[1] after there */
    TW_IR_SHUFFLE,   /* list[lane] picks from the lanes of args[0], then those of args[1] */
    TW_IR_PERMUTE,   /* the integers args[1], which are as wide, pick from the lanes of args[0] */
    TW_IR_CONVERT,
    TW_IR_APPLY,        /* `op`; a comparison gives a condition */
    TW_IR_EACH,         /* the C library's `op` on the lanes in `mask` */
    TW_IR_EACH_COMPLEX, /* likewise on (args[0], args[1]), (args[2], args[3]); part `number` */
    TW_IR_FMA,
    TW_IR_FNMA, /* args[2] + or - args[0] * args[1], rounded once where the target can */
    TW_IR_SELECT,
    TW_IR_EXCHANGE, /* args[0] of the thread whose number in the warp differs by xor `number` */
    TW_IR_PACK,     /* `width` elements from where TW_IR_BROADCAST would read */
    TW_IR_UNPACK,   /* element `number` of a pack */
    /* Statements. */
    TW_IR_VARIABLE,
    TW_IR_SET,
    TW_IR_STORE,  /* args[1], where TW_IR_LOAD would read */
    TW_IR_STREAM, /* likewise past the caches; the address is a multiple of `alignment` bytes */
    TW_IR_STREAM_COPY, /* args[2] elements to there, from args[1] of pointer `source` */
    TW_IR_JOIN, /* a store, through slot args[2] of the `alignment` slots at pointer `source` */
    TW_IR_JOIN_START,
    TW_IR_JOIN_END, /* before the first such store, and after the last */
    /* args[1], at the offsets args[2] after there. To leave lanes out, a processor's guard is a
     * condition, and a GPU's offset is INT64_MIN. */
    TW_IR_SCATTER,
    TW_IR_SCATTER_ADD, /* likewise, adding; on a GPU, atomically */
    TW_IR_FENCE,       /* orders streamed stores before what follows */
    TW_IR_PREFETCH,    /* into the nearest cache, to be written */
    TW_IR_PREFETCH_FAR,
    TW_IR_COPY,   /* starts to move an element to there, from args[1] of pointer `source` */
    TW_IR_COMMIT, /* ends a group of copies */
    TW_IR_WAIT,   /* for all but the last `number` groups */
    TW_IR_BARRIER,
    TW_IR_MMA,  /* tw_mma of depth `number` on the variables in args; the terms are a, then b */
    TW_IR_CALL, /* callee `number`; each term is pointer `factor`, moved by `atom` */
    TW_IR_LOOP, /* counter args[2] from args[0] up to args[1]; never unrolled if `number` is 1 */
    TW_IR_IF,
    TW_IR_OP_COUNT
} tw_ir_op;

enum { TW_IR_GUARD = 3 }; /* the operand without which an access does nothing, or reads zero */

typedef struct {
    tw_id atom;
    int64_t factor;
} tw_ir_term;

typedef struct {
    tw_ir_op code;
    tw_op op;
    tw_type type;
    enum { TW_IR_SCALAR, TW_IR_VECTOR, TW_IR_CONDITION } form;
    tw_id args[4];
    int pointer, source, alignment;
    int width; /* of an access on a GPU, if above 1; a store's values are then its terms */
    uint32_t mask;
    int64_t number;
    double real;
    int count; /* of terms, or of the list */
    const tw_ir_term *terms;
    const int64_t *list;
    int64_t least, most; /* of a scalar on a GPU */
    int epoch;           /* accesses of two epochs are never merged */
    int home, body;
    bool is_placed;
    int users;    /* that are placed */
    tw_id next;   /* in its block */
    tw_id answer; /* the value that was shuffled together for TW_IR_ELEMENTS, plus 1 */
} tw_ir_node;

typedef struct {
    int parent, depth;
    int floor; /* no load leaves this block */
    tw_id owner, first, last;
    int loop;   /* the body of the innermost loop around it, or 0 */
    int branch; /* the innermost block around it that tw_ir_open_branch made, or 0 */
} tw_ir_block;

typedef struct {
    tw_type type;
    int buffer; /* or TW_NONE for scratch, which on a GPU is shared memory */
    size_t scratch_offset;
    bool streams;      /* on a GPU, what is stored there is the first to leave the cache */
    bool is_written;   /* of a kernel's parameters, besides the first if it has no callees */
    bool is_unaligned; /* only single elements can be taken from it */
    int64_t ahead;     /* unless 0, each load or store also prefetches so many reals further on */
} tw_ir_pointer;

/* One function. Block 0 is its body. */
typedef struct tw_ir {
    tw_arena *arena;
    int lanes;
    int threads;  /* of a block; 0 on a processor */
    int resident; /* blocks a multiprocessor to leave registers for */
    int node_count, block_count, pointer_count;
    tw_ir_node **nodes;
    tw_ir_block *blocks;
    tw_ir_pointer *pointers;
    int open; /* the block that takes new statements */
    int epoch;
    int steady; /* unless 0, a block to which loads of inputs rise past barriers and conditions */
    tw_id *table;
    int table_size;
    int callee_count;
    struct tw_ir **callees; /* the steps of a fused kernel */
} tw_ir;

tw_ir *tw_ir_create(tw_arena *arena, int lanes);
int tw_ir_add_pointer(tw_ir *ir, tw_ir_pointer pointer);

/* A node with no operands, for the caller to fill in. */
tw_ir_node tw_ir_blank(tw_ir_op code, tw_type type);
tw_id tw_ir_value(tw_ir *ir, tw_ir_node node);
tw_id tw_ir_statement(tw_ir *ir, tw_ir_node node);

/* Computes a value here at the latest, ahead of its first use. */
void tw_ir_compute(tw_ir *ir, tw_id id);

/* Likewise several, each at the same pace, so that what they share is soon done with. On a
 * processor it does nothing if one after another they would need fewer registers. */
void tw_ir_interleave(tw_ir *ir, const tw_id *roots, int count);

/* Adds a node that is in no block yet. */
tw_id tw_ir_add_node(tw_ir *ir, const tw_ir_node *node);

/* Keeps the loads made from now on in the open block, after the statements so far. */
void tw_ir_pin_loads(tw_ir *ir);

tw_id tw_ir_variable(tw_ir *ir, tw_id initial);
tw_id tw_ir_get(tw_ir *ir, tw_id variable);
void tw_ir_set(tw_ir *ir, tw_id variable, tw_id value);

/* Each opens a block that tw_ir_close ends. A loop returns its counter, which is a constant if it
 * runs once. An `if` that is known to be false opens nothing, and returns false. */
tw_id tw_ir_loop(tw_ir *ir, tw_id low, tw_id high);
__attribute__((warn_unused_result)) bool tw_ir_if(tw_ir *ir, tw_id condition);
void tw_ir_open_if(tw_ir *ir, tw_id condition); /* whatever the condition */
void tw_ir_close(tw_ir *ir);

/* An `if` that is there only to save time. Loads may leave it; but a new vector stays in it, unless
 * it can leave a loop too. */
void tw_ir_open_branch(tw_ir *ir, tw_id condition);

/* Makes up to `most` loads of the open loop take their values from its last trip, lanes outside
 * their masks included. The loop's body must be complete, and run at least once. */
void tw_ir_carry_loads(tw_ir *ir, int most);

/* Scalars, with constants folded. */
tw_id tw_ir_int(tw_ir *ir, int64_t value);
bool tw_ir_is_int(const tw_ir *ir, tw_id id, int64_t *value);
tw_id tw_ir_leaf(tw_ir *ir, tw_ir_op code, int64_t number);
tw_id tw_ir_index(tw_ir *ir, tw_ir_op code, int64_t count); /* a leaf from 0, below `count` */
tw_id tw_ir_linear(tw_ir *ir, int64_t constant, const tw_ir_term *terms, int count);
tw_id tw_ir_add_scaled(tw_ir *ir, tw_id a, tw_id b, int64_t factor);
tw_id tw_ir_offset(tw_ir *ir, tw_id a, int64_t constant);
tw_id tw_ir_scalar(tw_ir *ir, tw_ir_op code, tw_id a, tw_id b);
tw_id tw_ir_scalar_by(tw_ir *ir, tw_ir_op code, tw_id a, int64_t b);
tw_id tw_ir_take_digit(tw_ir *ir, tw_id *number, int64_t count); /* the fastest, off `*number` */
tw_id tw_ir_greatest(tw_ir *ir, tw_id vector, uint32_t mask, int64_t most);

/* A scalar seen as a linear form; `own` is storage for the term of one that is not. */
tw_ir_node tw_ir_as_linear(const tw_ir *ir, tw_id id, tw_ir_term *own);

/* Splits a scalar into a constant, and a rest that is a multiple of `*step` (0 if it is 0). */
tw_id tw_ir_split(tw_ir *ir, tw_id id, int64_t *constant, int64_t *step);

/* Vectors. `b` may be TW_NONE. */
tw_id tw_ir_constant(tw_ir *ir, tw_value value);
tw_id tw_ir_apply(tw_ir *ir, tw_op op, tw_id a, tw_id b);
tw_id tw_ir_convert(tw_ir *ir, tw_id a, tw_type type);
tw_id tw_ir_fma(tw_ir *ir, bool negated, tw_id a, tw_id b, tw_id c);
tw_id tw_ir_select(tw_ir *ir, tw_id condition, tw_id a, tw_id b);
tw_id tw_ir_shuffle(tw_ir *ir, tw_id a, tw_id b, const int64_t *picks);

/* A load, store or prefetch at `offset` elements from a pointer, to be completed by the caller. */
tw_ir_node tw_ir_memory(tw_ir *ir, tw_ir_op code, int pointer, tw_id offset);

#endif
