/* Random programs of several statements, over the whole language.
 *
 * Their values are whole numbers that the narrowest type in use holds exactly, so every order of
 * evaluation gives the same result, and comparisons cannot fall either way. A term that could grow
 * too large is wrapped round first. */
#ifndef TESTS_SUPPORT_DRAW_SCRIPT_H
#define TESTS_SUPPORT_DRAW_SCRIPT_H

#include "tests/support/draw_formula.h"

enum { SCRIPT_MAX_RANK = 4, SCRIPT_MAX_VARIABLES = 64, SCRIPT_MAX_COUNTERS = 2 };

/* A tensor or a temporary. */
typedef struct {
    draw_term term; /* its name, and bounds on its elements */
    tw_type type;   /* of a tensor */
    int rank;
    int64_t extents[SCRIPT_MAX_RANK];
    bool has_rules; /* it may be read anywhere */
    bool is_temporary, is_read, is_hidden;
    double cost; /* the terms that the evaluator works out for one read */
} script_variable;

typedef struct {
    drawing *d;
    int64_t extents[3]; /* that indices take */
    script_variable variables[SCRIPT_MAX_VARIABLES];
    int variable_count;
    script_variable *forced; /* the next read takes it */

    draw_indices scope; /* the indices that a formula may use */
    double work;        /* how often the formula being drawn is evaluated */
    double cost;        /* of the statement so far, in terms */
    bool is_open;       /* so far, the statement's formula may be evaluated at any subscripts */

    double passes;         /* how often the block being drawn may run */
    int indent, first_own; /* the block's temporaries are the variables from `first_own` on */
    bool nests;            /* a loop or branch may hold another */
    int counter_count;
    int64_t counters[SCRIPT_MAX_COUNTERS]; /* t0, t1: each is at least 0, and less than this */
    tw_text callees;
} script;

/* draw_reads.c */

/* Whether the problem has room for more tensors. */
bool script_has_room(const script *s);
script_variable *script_add(script *s, draw_term term, draw_indices indices);
script_variable *script_declare(script *s, tw_type type, draw_indices indices, bool is_temp);

/* Adds an index to the scope, with an extent that keeps the work within bounds. */
char script_new_index(script *s);

/* Its value is in range, unless the case has faults or the axis `has_rules`. */
const char *script_subscript(script *s, int64_t extent, bool has_rules);

/* A range within the extent of `index`. It may use the indices that precede it in the scope. */
const char *script_range(script *s, char index);

/* An element of a new tensor of subscripts below `limit`. */
const char *script_index_data(script *s, draw_indices indices, int64_t limit);
draw_term script_read(script *s);

/* draw_values.c */

extern const char script_functions[];

/* The term, wrapped round if it could be larger than `size`, which is at least 5. */
draw_term script_within(script *s, draw_term term, double size);
double script_exact_size(const script *s);
draw_term script_as(script *s, draw_term term, tw_kind kind);
draw_term script_value(script *s, int depth);
const char *script_condition(script *s, int depth);

/* Adds up to `most` indices to the scope, and gives the brackets of a reduction over them. */
const char *script_binder(script *s, int most);

/* draw_statements.c */

void script_add_line(script *s, const char *opening, const char *text);
int script_rank(drawing *d);

/* Each starts a statement's scope: with new indices, or with one for each axis of `v`. */
void script_begin_statement(script *s, int rank);
void script_begin_over(script *s, const script_variable *v);

/* Assigns a new tensor over the scope. */
void script_assign_new(script *s, int depth, bool may_be_temp);

void script_assign(script *s);
void script_scatter(script *s);
void script_define(script *s);
void script_redefine(script *s);
void script_emit(script *s);

/* The families, in draw_blocks.c, draw_networks.c, draw_sites.c and draw_algebras.c. */
void draw_assignments(drawing *d);
void draw_scatters(drawing *d);
void draw_emits(drawing *d);
void draw_control(drawing *d);
void draw_network(drawing *d);
void draw_pipeline(drawing *d);
void draw_sites(drawing *d);
void draw_algebras(drawing *d);

#endif
