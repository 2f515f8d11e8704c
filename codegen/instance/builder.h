/* The state that the files which implement codegen/instance/instance.h share.
 *
 * Every node that they make has a value at every point of its box, whatever the data: what a
 * condition excludes is computed harmlessly, and dropped. Beside its value, an expression has a
 * fault, which is 0 unless evaluating it would fail the run. */
#ifndef TW_CODEGEN_INSTANCE_BUILDER_H
#define TW_CODEGEN_INSTANCE_BUILDER_H

#include "base/numbers.h"
#include "codegen/instance/interval.h"
#include "codegen/instance/unrolling.h"
#include "codegen/plan/steps.h"

enum { TW_MAX_COUNTERS = 16, TW_VARIABLES = TW_MAX_AXES + TW_MAX_COUNTERS, TW_MEMO_SLOTS = 256 };

/* constant + the sum of by[v] * variable v + scale * node `rest`. The variables are the positions
 * along the axes, then the loop counters. */
typedef struct {
    int64_t constant;
    int64_t by[TW_VARIABLES];
    int64_t scale; /* 0 if there is no rest */
    int rest;
} tw_form;

/* What holds wherever the expression in hand is evaluated. */
typedef struct tw_fact {
    const tw_form *form; /* is not negative; or NULL, and then: */
    int truth;
    bool holds;
    const struct tw_fact *next;
} tw_fact;

/* What the indices stand for: one binding, then those around it. */
typedef struct tw_scope {
    const tw_index *index;
    const tw_form *form;
    const struct tw_scope *outer;
} tw_scope;

typedef struct {
    int value;
    int fault; /* TW_NONE if it cannot fail */
} tw_made;

/* Work that was done once, and what it rested on. */
typedef struct {
    tw_made made;
    const tw_fact *facts; /* NULL if it needed none */
    bool is_irregular;
} tw_done;

typedef struct {
    tw_arena *arena;
    const tw_homes *homes;
    tw_instance *instance;
    tw_graph *graph;
    tw_checks *checks; /* if NULL, a fault says only whether there is one */
    tw_status status;  /* after a refusal, what is made means nothing */
    tw_error *err;
    tw_location binder; /* of the indices that are being bound */

    int64_t reaches[TW_MAX_AXES]; /* the extents; but of a ragged axis, its greatest count */
    const tw_index *counters[TW_MAX_COUNTERS];
    int counter_count;
    tw_interval *bounds; /* by node, as far as they have been needed */
    int bound_count;

    const tw_unrolling *unrolling; /* or NULL */

    const tw_fact *facts;
    int reliances;      /* counts the uses of facts */
    int irregularities; /* counts what would not hold at a shifted position */
    bool in_order;      /* reductions must give the same bits wherever they are computed */
    bool in_mask;       /* comparisons may be made in 32 bits */

    tw_interval
        interior[TW_MAX_AXES]; /* the positions at which no strided read leaves its tensor */

    const tw_form *const *written; /* the output's subscripts, once access 0 is known */
    struct tw_memo *memos[TW_MEMO_SLOTS];
    struct tw_expansion *expansions;
    int expansion_count, visits;
} tw_builder;

/* convert.c */

/* Starts an instance whose buffer 0 is `output`, and whose access 0 is yet to be filled in. */
tw_builder *tw_builder_create(tw_arena *arena, const tw_homes *homes, const tw_home *output,
                              tw_instance *instance, tw_error *err);
void tw_builder_refuse(tw_builder *b, tw_location where, const char *what);
tw_made tw_convert(tw_builder *b, const tw_scope *s, const tw_expr *expr);

/* Converts a `where` (which may be NULL), and adds what it proves to the facts. */
tw_made tw_convert_mask(tw_builder *b, const tw_scope *s, const tw_expr *condition);

/* Bracket work that is to be remembered; tw_done_serves says whether it can be used here. */
typedef struct {
    int reliances, irregularities;
} tw_mark;
tw_mark tw_done_start(const tw_builder *b);
tw_done tw_done_finish(const tw_builder *b, tw_mark mark, tw_made made);
bool tw_done_serves(tw_builder *b, const tw_done *done);

/* nodes.c. A truth of TW_NONE always holds. */

int tw_make_integer(tw_builder *b, int64_t value);
int tw_make_real(tw_builder *b, tw_type type, double value);
int tw_make(tw_builder *b, tw_op op, tw_type type, int x, int y);
int tw_make_by(tw_builder *b, tw_op op, int x, int64_t y); /* of i64 */
int tw_make_narrow(tw_builder *b, int node);               /* to i32, if it is known to fit */
int tw_make_comparison(tw_builder *b, tw_op op, int x, int y);
int tw_make_both(tw_builder *b, int truth, int other);
int tw_make_choice(tw_builder *b, int truth, int x, int y);
tw_interval tw_node_bounds(tw_builder *b, int node);

/* faults.c */

int tw_fault_join(tw_builder *b, int fault, int other);
int tw_fault_if(tw_builder *b, int truth, int fault);
int tw_fault_unless(tw_builder *b, int truth, int fault);

/* The fault of a new check, which fails unless `truth` holds. `subscript` may be TW_NONE. */
int tw_fault_of(tw_builder *b, tw_check check, int truth, int subscript);

/* The fault of a subscript that must lie in the check's range. */
int tw_fault_outside(tw_builder *b, tw_check check, const tw_form *subscript);

/* Lists faults that join to this one, and returns their number. Those that would multiply each
 * other's loops along the axes `told` are kept apart. */
int tw_fault_split(tw_builder *b, int fault, tw_axes told, int **parts);

/* suspicion.c */

/* A cheap truth that holds if low <= form < high fails anywhere; or TW_NONE. */
int tw_form_suspicion(tw_builder *b, const tw_form *form, int64_t low, int64_t high);

/* A truth that is the same at all points, and without which the fault is 0; or TW_NONE. */
int tw_fault_suspicion(tw_builder *b, int fault);

/* forms.c */

tw_form *tw_form_constant(tw_builder *b, int64_t constant);
tw_form *tw_form_of_node(tw_builder *b, int node);
tw_form *tw_form_sum(tw_builder *b, const tw_form *x, const tw_form *y, int64_t factor);

/* An integer expression as a form. Its fault is joined to `*fault`. */
const tw_form *tw_form_of(tw_builder *b, const tw_scope *s, const tw_expr *expr, int *fault);
const tw_form **tw_forms_of(tw_builder *b, const tw_scope *s, const tw_expr *const *exprs,
                            int count, int *fault);
int tw_form_node(tw_builder *b, const tw_form *form);
tw_axes tw_form_axes(const tw_builder *b, const tw_form *form);
bool tw_form_has_counters(const tw_form *form);

/* Of x - y over the whole box, where y may be NULL. Everything, if that could overflow. */
tw_interval tw_form_bounds(tw_builder *b, const tw_form *x, const tw_form *y);
bool tw_form_stays(tw_builder *b, const tw_form *form, int64_t low, int64_t high);

/* The truth of low <= form < high. */
int tw_form_test(tw_builder *b, const tw_form *form, int64_t low, int64_t high);

/* facts.c */

void tw_facts_add_order(tw_builder *b, const tw_form *x, const tw_form *y, int64_t gap);
void tw_facts_add(tw_builder *b, const tw_scope *s, const tw_expr *condition, bool holds);

void tw_facts_add_truth(tw_builder *b, int truth, bool holds);

/* Of the enclosing conditions that vary only along `axes`, the truth of all. */
int tw_facts_truth(tw_builder *b, tw_axes axes);

/* Whether x + gap <= y, or low <= form < high, wherever the facts hold. */
bool tw_facts_order(tw_builder *b, const tw_form *x, const tw_form *y, int64_t gap);
bool tw_facts_confine(tw_builder *b, const tw_form *form, int64_t low, int64_t high);

/* ranges.c */

enum { TW_MAX_LIMITS = 6 };

/* An index runs over base + position, as far as every low <= index < every high. */
typedef struct {
    const tw_index *index;
    int counts[2];
    const tw_form *limits[2][TW_MAX_LIMITS]; /* the lows, then the highs */
    const tw_form *base;
    int64_t extent;
    bool is_ragged; /* it must be a loop of `count` steps, which is at most `extent` */
    int count, mask, fault;
    tw_axes axes;
} tw_axis_range;

/* The expressions that are evaluated at every point of a range that matters. An index that
 * subscripts them cannot usefully leave that axis. */
typedef struct {
    const tw_expr *exprs[2];
    const tw_stage *writer; /* whose target is written there; or NULL */
    enum {
        TW_BOX_IF_ALIKE, /* a range that differs from point to point is ragged */
        TW_BOX_ALWAYS
    } policy;
} tw_body;

/* Chooses the base and the extent. `body` may be NULL. */
tw_axis_range tw_range_plan(tw_builder *b, const tw_scope *s, const tw_index *index,
                            const tw_body *body);

/* Gives the range an axis, adds its facts, and returns the scope within it. If `pieces` is above
 * 1, there are two axes: the first picks one of at most so many pieces. */
const tw_scope *tw_range_enter(tw_builder *b, const tw_scope *s, tw_axis_range *range,
                               int64_t pieces);

/* Adds an axis to the group, and to `*set`. */
int tw_axis_add(tw_builder *b, int64_t extent, tw_axes *set);

/* reductions.c */

/* Indices that are reduced over, outermost first. */
typedef struct {
    int count;
    tw_axis_range *ranges;
    const tw_scope *scope;
} tw_domain;

/* `body` holds at every point of the whole domain. */
tw_domain tw_domain_enter(tw_builder *b, const tw_scope *s, const tw_index *const *indices,
                          int count, const tw_body *body);

static inline bool tw_domain_is_empty(const tw_domain *domain)
{
    return domain->count && domain->ranges[domain->count - 1].extent == 0;
}

/* The faults of the ranges, and `fault` at all the points within them, as one. */
int tw_domain_fault(tw_builder *b, const tw_domain *domain, int fault);

/* Combines `term` over one range, in order. The term must already heed the range's mask. */
int tw_range_loop(tw_builder *b, const tw_axis_range *range, tw_op reducer, int term);

tw_made tw_convert_reduction(tw_builder *b, const tw_scope *s, const tw_expr *expr);

/* written_out.c */

bool tw_form_is_constant(const tw_builder *b, const tw_form *form);

/* A read of a table: a constant, if its subscripts are. */
tw_made tw_convert_entry(tw_builder *b, const tw_scope *s, const tw_expr *expr);
tw_made tw_write_out_reduction(tw_builder *b, const tw_scope *s, const tw_expr *expr,
                               tw_op reducer);

/* folding.c */

/* The result of an operation if constants let it be simplified, or TW_NONE. Unless `is_free`, it
 * has the same bits. */
int tw_fold(tw_builder *b, tw_op op, tw_type type, int x, int y, bool is_free);

/* The sum of floats, with common factors and divisors taken out. Changes `terms`. */
int tw_fold_sum(tw_builder *b, int *terms, int count);

/* False if unrolling has made `*truth` a constant 0. It becomes TW_NONE if it is any constant. */
bool tw_truth_may_hold(const tw_builder *b, int *truth);

/* reads.c */

bool tw_home_holds(tw_builder *b, const tw_home *home, const tw_form *const *subscripts, int rank);

/* Makes access 0 those elements, which the home must hold. */
void tw_home_write(tw_builder *b, const tw_home *home, const tw_form *const *subscripts, int rank);

/* The offset of an element, and the truth that it exists. */
int tw_home_offset(tw_builder *b, const tw_home *home, const tw_form *const *subscripts, int rank,
                   int *exists);

/* The element; or any value where there is none. */
int tw_home_read(tw_builder *b, const tw_home *home, const tw_form *const *subscripts, int rank);

/* A row-major home of the same extents, in a new storage that holds `copies` of it. */
tw_home *tw_home_like(tw_arena *arena, const tw_home *home, int rank, tw_type type, int copies,
                      const char *name, tw_steps *steps);

/* Makes the whole home the output, and returns the subscripts of a point. */
const tw_form **tw_home_sweep(tw_builder *b, const tw_home *home, int rank);

/* boundaries.c, temporaries.c, operations.c */

tw_made tw_convert_read(tw_builder *b, const tw_scope *s, const tw_expr *expr);
tw_made tw_convert_temporary(tw_builder *b, const tw_scope *s, const tw_expr *expr);
tw_made tw_convert_operation(tw_builder *b, const tw_scope *s, const tw_expr *expr);

static inline const tw_node *tw_node_at(const tw_builder *b, int node)
{
    return &b->graph->group.nodes[node];
}

static inline const tw_scope *tw_scope_bind(tw_builder *b, const tw_scope *outer,
                                            const tw_index *index, const tw_form *form)
{
    return tw_arena_copy(b->arena, &(tw_scope){index, form, outer}, 1, sizeof(tw_scope));
}

#endif
