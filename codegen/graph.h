/* Building and walking a group's nodes. Everything added here is interned: equal things get the
 * same position. */
#ifndef TW_CODEGEN_GRAPH_H
#define TW_CODEGEN_GRAPH_H

#include "codegen/group.h"

/* A group under construction. */
typedef struct {
    tw_arena *arena;
    tw_group group;
    bool is_frugal; /* memory is short, so a sum is not stored for a small gain */
} tw_graph;

/* A copy of `group` that can grow. */
tw_graph tw_graph_copy(tw_arena *arena, const tw_group *group);

/* Constants are compared by their bits. */
bool tw_nodes_equal(const tw_node *a, const tw_node *b);

/* Works out `uses`; the operands that a node of its kind lacks must be TW_NONE. */
int tw_graph_node(tw_graph *graph, tw_node node);
int tw_graph_leaf(tw_graph *graph, tw_node_kind kind, tw_type type, int which);
int tw_graph_constant(tw_graph *graph, tw_value value);
int tw_graph_read(tw_graph *graph, const tw_access *access);
int tw_graph_stage(tw_graph *graph, int formula, const tw_shift *shift);
int tw_graph_reduce(tw_graph *graph, tw_op reducer, tw_axes over, int term);
int tw_graph_cast(tw_graph *graph, int operand, tw_type type);

/* An operation whose type is that of `a`; `b` may be TW_NONE. */
int tw_graph_apply(tw_graph *graph, tw_op op, int a, int b);

/* Adds a row-major buffer over `axes`, and returns the access that covers it. */
tw_access tw_graph_dense(tw_graph *graph, tw_type type, tw_axes axes);

/* Makes `access` the output, and its buffer the first. Whatever read the old output still does. */
void tw_graph_redirect(tw_graph *graph, const tw_access *access);

/* `root` with `from` replaced by `to`. */
int tw_graph_replace(tw_graph *graph, int root, int from, int to);

/* Sets marks[n] for `root` and all below it. TOTAL has nothing below it. */
void tw_graph_mark(const tw_group *group, int root, bool *marks);

/* The floating-point values up to `root` that vary and that several operations use. */
int tw_graph_count_shared(const tw_group *group, int root);

/* The calls of functions such as `exp` whose arguments vary. */
int tw_graph_count_functions(const tw_group *group);

bool tw_graph_reads_output(const tw_group *group, int root);
/* Whether a node is a real cast to a complex type. */
bool tw_node_is_widened(const tw_group *group, int n);

bool tw_shift_is_zero(const tw_shift *shift);

/* Lists `axes` by rising size of stride, and returns their number. */
int tw_axes_by_stride(const int64_t *strides, tw_axes axes, int *sorted);

/* Keeps large locals out of a function that recurses once for each level of a formula. */
#define TW_OWN_FRAME __attribute__((noinline))

enum {
    TW_MAX_NODES = 4096,
    TW_UNROLLED_TERMS = 8 /* an inner reduction this short is written out */
};

#endif
