/* A group: the stages that become one kernel, over axes whose extents and strides are known.
 *
 *     for every point of the parallel axes:
 *         TOTAL = `term`, combined by `reducer` over the reduced axes
 *         output = `result`
 *
 * It has no names and no pointers into the program, so equal problems make equal groups. Its arrays
 * hold plain values and refer to each other by position. */
#ifndef TW_CODEGEN_GROUP_H
#define TW_CODEGEN_GROUP_H

#include "base/arena.h"
#include "base/text.h"
#include "expr/value.h"

enum { TW_MAX_AXES = 64, TW_LINE_BYTES = 64, TW_NONE = -1 };

typedef uint64_t tw_axes; /* a set of axes, one bit each */

#define TW_AXIS(axis) ((tw_axes)1 << (axis))
// NOLINTBEGIN(bugprone-macro-parentheses): `axis` is a name to declare
#define TW_EACH_AXIS(axis, set)                                                                    \
    for (tw_axes left_##axis = (set), axis;                                                        \
         left_##axis && (axis = (tw_axes)__builtin_ctzll(left_##axis), 1);                         \
         left_##axis &= left_##axis - 1)

// NOLINTEND(bugprone-macro-parentheses)

/* One pointer that the kernel takes. Buffer 0 is the output; buffers do not overlap. */
typedef struct {
    tw_type type;
    int64_t low, high; /* only elements at low <= offset < high are touched */
    int phase;         /* how many bytes into a cache line the pointer is expected, not promised */
    int64_t travel;    /* how many elements further loops move the pointer, in all */
    bool is_bounded;   /* its integers lie between these, and gathers may rely on that: */
    int64_t least, most;
    bool is_on_chip; /* it lies in the shared memory of a fused kernel */

    /* 0, or how many reals lie from a complex number's real part to its imaginary part. Offsets and
     * strides then count reals too, and `low` and `high` bound the real parts. */
    int64_t imaginary;
} tw_buffer;

/* The reals, and the bytes, that a stride of 1 passes. */
static inline int tw_buffer_reals(const tw_buffer *buffer)
{
    return tw_type_is_complex(buffer->type) && !buffer->imaginary ? 2 : 1;
}

static inline int tw_buffer_unit(const tw_buffer *buffer)
{
    return tw_types[buffer->imaginary ? tw_types[buffer->type].part : buffer->type].size;
}

/* From the first byte that may be touched to the last. */
static inline int64_t tw_buffer_bytes(const tw_buffer *buffer)
{
    return (buffer->high - buffer->low + buffer->imaginary) * tw_buffer_unit(buffer);
}

/* The element at offset + sum(strides[axis] * position[axis]). Access 0 is the output. */
typedef struct {
    int buffer;
    int64_t offset;
    int64_t strides[TW_MAX_AXES];
} tw_access;

typedef enum {
    TW_NODE_CONSTANT,
    TW_NODE_POSITION, /* along axis `which`, from 0, as an i64 */
    TW_NODE_READ,     /* of access `which` */
    TW_NODE_STAGE,    /* args[0], at the position moved by the strides of shift `which` */
    TW_NODE_REDUCE,   /* args[0] combined by `op` over the inner axes `over`; see `ragged` */
    TW_NODE_TOTAL,
    TW_NODE_APPLY,  /* `op` of args, typed as in expr/program.h */
    TW_NODE_GATHER, /* the element at offset args[0] of buffer `which`, which is not the output */

    /* Stores args[0] at offset args[1] of the output, or adds it if `which`, where args[2] (if
     * present) holds. It is the result, alone or within reductions that only loop. Access 0 then
     * just numbers the parallel points. */
    TW_NODE_SCATTER,
    TW_NODE_WRITTEN /* how many elements this point's scatter has stored so far */
} tw_node_kind;

/* As the `which` of a reduction: it keeps its written form and order, because another place
 * computes the same element and must get the same bits. */
enum { TW_IN_ORDER = 1 };

/* As the `which` of a cast: it narrows an integer that is known to fit. */
enum { TW_LOSSLESS = 1 };

/* As the `which` of a choice of offsets: where its test fails, any element of the buffer will do.
 */
enum { TW_OR_ANY = 7 };

/* As the `which` of a cast: it widens the term of a ragged sum, which short chains would serve as
 * well. */
enum { TW_FOR_ACCURACY = 2 };

/* Operands come before their users, and no two nodes are equal. In a finished group, the nodes up
 * to `result` are exactly those that it and `term` need. */
typedef struct {
    tw_node_kind kind;
    tw_op op;
    tw_type type;
    int args[3]; /* TW_NONE where absent */
    int which;
    tw_axes over;
    tw_axes uses; /* the axes that its value depends on */
    tw_value constant;
} tw_node;

typedef struct {
    int64_t by[TW_MAX_AXES];
} tw_shift;

typedef struct {
    int axis_count;
    int64_t extents[TW_MAX_AXES]; /* each at least 1 */
    tw_axes parallel, reduced;    /* any other axis is inner: a TW_NODE_REDUCE runs over it */

    /* A reduction over one of these takes args[1] steps or more, up to its `constant`. The terms
     * past args[1] count for nothing, and the axis's extent is only a guess at their number. */
    tw_axes ragged;

    /* Points of a scatter that differ only along `colliding` may add to one element. Its output is
     * `copies` equal parts, and on a processor no two tasks that could collide share one. */
    tw_axes colliding;
    int copies;

    int buffer_count, access_count, shift_count, node_count;
    tw_buffer *buffers;
    tw_access *accesses;
    tw_shift *shifts;
    tw_node *nodes;

    tw_op reducer; /* TW_OP_ADD, TW_OP_MUL, TW_OP_MIN, TW_OP_MAX, TW_OP_LOWER or TW_OP_LOG_ADD */
    int term;      /* TW_NONE if nothing is reduced */
    int result;    /* may read TOTAL, and the output at access 0 only */
    int update;    /* the output after one more partial TOTAL; TW_NONE if no such formula exists */
} tw_group;

bool tw_group_scatters(const tw_group *group);

/* The buffer that a node reads, or TW_NONE. */
int tw_node_buffer(const tw_group *group, const tw_node *node);

/* Whether node `n` is a scatter, or a loop around one. */
bool tw_node_scatters(const tw_group *group, int n);

/* The value that leaves any other unchanged under `reducer`. */
tw_value tw_reducer_identity(tw_op reducer, tw_type type);

/* Whether it adds its terms up, so that a long run of them loses accuracy. */
static inline bool tw_reducer_adds(tw_op reducer)
{
    return reducer == TW_OP_ADD || reducer == TW_OP_LOG_ADD;
}

/* The number of points in a box over `axes`. */
int64_t tw_axes_volume(const int64_t *extents, tw_axes axes);

/* The axes along which an access moves. */
tw_axes tw_access_axes(const tw_group *group, const tw_access *access);

/* Whether an earlier read differs from this one only in its offset, and so can stand for it. */
bool tw_access_is_shifted(const tw_group *group, int access);

/* Whether two differ at most in their offsets. */
bool tw_accesses_are_alike(const tw_access *a, const tw_access *b);

/* Floating-point operations in one run, counting a complex multiply-add as 8. */
double tw_group_flops(const tw_group *group);

/* The least traffic of one run: each element read once and written once. */
void tw_group_bytes(const tw_group *group, double *read, double *written);
double tw_group_bytes_read(const tw_group *group, int buffer);

/* Whether the output is so large that its place in a cache line is part of the problem. */
bool tw_group_minds_phase(const tw_group *group);

/* Appends one line that names the problem. Stored tuning results are found by it. */
void tw_group_print(const tw_group *group, tw_text *text);

#endif
