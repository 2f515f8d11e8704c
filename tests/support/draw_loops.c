/* Draws time loops. Weights are small, so that values stay near those that they start from. Tests
 * on the fields compare with numbers that no exact sum of them gives, so rounding cannot tip one.
 */
#include "tests/support/draw_loops.h"

#include <stdbool.h>

#include "base/numbers.h"

enum { FIELDS = 3, MOST_RANK = 3, LONGEST_RUN = 9 };

/* What a loop may have besides plain time steps. Consecutive seeds take turns at these. */
typedef enum {
    PLAIN,
    COPIED_INPUT, /* a field starts each pass as a copy of D */
    READ_BOUNDS,  /* counts and tests read the fields */
    LIVE_RULE,    /* the loop assigns the value of a boundary rule */
    MOVING_BOX,   /* ranges follow a counter */
    MOVING_LIST,  /* an outer loop moves the sources or receivers */
    TWISTS
} twist;

typedef struct {
    uint64_t random;
    tw_text *text;
    bool has[TWISTS], is_nested;
    int depth; /* of the statement being drawn */
    int rank, extents[MOST_RANK];
    bool has_rules;
    bool has_components; /* three, on an axis before the others */
    int temporaries;
    bool has_sources;
} drawing;

static int below(drawing *d, int limit)
{
    return (int)tw_random_below(&d->random, limit);
}

static void indent(drawing *d, const char *opening)
{
    tw_text_format(d->text, "%*s%s", 2 + 4 * d->depth, "", opening);
}

/* The `do` of the loop or branch whose heading was just added. */
static void open_body(drawing *d)
{
    indent(d, "  do:\n");
    d->depth++;
}

static const char *any_field(drawing *d)
{
    return (const char *[]){"A", "B", "C"}[below(d, FIELDS)];
}

static void add_element(drawing *d, const char *name)
{
    tw_text_format(d->text, "%s[%s", name, d->has_components ? "1," : "");
    for (int axis = 0; axis < d->rank; axis++)
        tw_text_format(d->text, axis ? ",%d" : "%d", below(d, d->extents[axis]));
    tw_text_add(d->text, "]");
}

static void add_point(drawing *d, const char *name, int reach)
{
    static const char *const components[] = {"c,", "2-c,", "1,"};
    tw_text_format(d->text, "%s[%s", name,
                   d->has_components ? components[reach ? below(d, TW_COUNT(components)) : 0] : "");
    for (int axis = 0; axis < d->rank; axis++) {
        int shift = below(d, 2 * reach + 1) - reach;
        tw_text_format(d->text, shift ? "%s%c%+d" : "%s%c", axis ? "," : "", "ijk"[axis], shift);
    }
    tw_text_add(d->text, "]");
}

/* A box that stays two points from the edges, and slides, grows or shrinks along one axis. */
static void add_moving_box(drawing *d)
{
    int moving = below(d, d->rank > 1 ? 2 : 1), ends = below(d, 4);
    char counter = d->is_nested && below(d, 3) == 0 ? 'r' : 't';
    for (int axis = 0; axis < d->rank; axis++) {
        int room = d->extents[axis] - 2;
        int pace = axis != moving ? 0 : room > 4 * LONGEST_RUN ? 1 + below(d, 3) : 1;
        tw_text_format(d->text, "%s2 + %d*%c <= %c < %d + %d*%c", axis ? ", " : " for ",
                       ends == 0 ? 0 : pace, counter, "ijk"[axis], room - pace * LONGEST_RUN,
                       ends == 1 ? 0 : pace, counter);
    }
}

static void add_stencil(drawing *d, const char *target, const char *near, const char *other)
{
    bool is_field = target[0] != 'n';
    indent(d, "- ");
    add_point(d, target, 0);
    tw_text_add(d->text, is_field && below(d, 6) == 0 ? " -= 0.5 * " : " = 0.5 * ");
    add_point(d, other, 0);
    for (int term = 0, reach = 1 + (below(d, 4) == 0); term < 2; term++) {
        tw_text_add(d->text, term ? " - 0.25 * " : " + 0.375 * ");
        add_point(d, near, reach);
    }
    tw_text_add(d->text, below(d, 6) ? "" : " + t");
    if (is_field && d->has[MOVING_BOX] && (target[0] != near[0] || below(d, 6) == 0))
        add_moving_box(d);
    else
        tw_text_add(d->text, d->has_rules ? "" : " for interior");
    tw_text_add(d->text, is_field && below(d, 8) == 0 ? " where i % 3 != 1\n" : "\n");
}

static void add_copy(drawing *d, const char *to, const char *from)
{
    indent(d, "- ");
    add_point(d, to, 0);
    tw_text_add(d->text, " = ");
    add_point(d, from, 0);
    tw_text_add(d->text, from[0] == 'n' && !d->has_rules ? " for interior\n" : "\n");
}

static void add_pointwise(drawing *d, const char *target, const char *first, const char *second)
{
    indent(d, "- ");
    add_point(d, target, 0);
    tw_text_add(d->text, " = 1 + 0.75 * ");
    add_point(d, first, 0);
    tw_text_add(d->text, " - 0.5 * ");
    add_point(d, second, 0);
    tw_text_add(d->text, "\n");
}

/* Assigns the scalar that the rule `constant(v)` gives. */
static void add_probe(drawing *d)
{
    indent(d, "- v = 1 + 0.5 * ");
    add_element(d, any_field(d));
    tw_text_add(d->text, "\n");
}

static void add_test(drawing *d, const char *opening)
{
    indent(d, opening);
    add_element(d, any_field(d));
    tw_text_add(d->text, opening[2] == 'w' ? " > -3.1\n" : " > 1.1\n");
}

static void add_sparse_point(drawing *d, const char *field, int list, bool spreads)
{
    tw_text_format(d->text, "%s[%s", field, d->has_components ? "2," : "");
    for (int axis = 0; axis < d->rank; axis++)
        tw_text_format(d->text, "%sT%d[s,%d]%s", axis ? "," : "", list, axis,
                       spreads && axis == 0 ? "+a" : "");
    tw_text_add(d->text, "]");
}

static void add_extra(drawing *d, const char *field, int choice)
{
    bool spreads = below(d, 2);
    indent(d, "- ");
    if (choice == 0) {
        d->has_sources = true;
        add_sparse_point(d, field, 0, spreads);
        tw_text_add(d->text, spreads ? " += wave[t,s] * pair[a]\n" : " += wave[t,s]\n");
    } else if (choice == 1) {
        tw_text_add(d->text, "trace[t,s] = ");
        add_sparse_point(d, field, 1, spreads);
        tw_text_add(d->text, spreads ? " * pair[a]\n" : "\n");
    } else {
        const char *rest = (const char *[]){"", ",j", ",j,k"}[d->rank - 1];
        const char *c = d->has_components ? "c," : "";
        tw_text_format(d->text, "%s[%s0%s] = 0.5 * %s[%s1%s]\n", field, c, rest, field, c, rest);
    }
}

static void add_extras(drawing *d, const char *field, int *unused)
{
    for (int choice = 0; choice < 3; choice++) {
        if (!(*unused >> choice & 1) || below(d, d->has[MOVING_LIST] && choice < 2 ? 1 : 5))
            continue;
        *unused &= ~(1 << choice);
        add_extra(d, field, choice);
    }
}

/* One of the ways in which users write a time step. */
static void add_idiom(drawing *d, int *unused)
{
    static const char *const fields[] = {"A", "B", "C", "A", "B"};
    int first = below(d, 3) ? 0 : below(d, FIELDS), idiom = below(d, 7);
    if (!d->has[PLAIN] && below(d, 2)) /* these swap, and are tiled, whatever the twist */
        first = 0, idiom = 1 + below(d, 2);
    const char *u = fields[first], *old = fields[first + 1], *next = fields[first + 2];
    next = idiom == 3 ? (d->temporaries++ ? "next2" : "next") : next;
    if (d->has[LIVE_RULE] && below(d, 4))
        add_probe(d);
    if (idiom == 0 || idiom == 6) {
        add_stencil(d, u, u, idiom ? old : u);
    } else if (idiom <= 3) {
        add_stencil(d, next, u, idiom == 1 ? u : old);
        if (idiom != 3)
            add_extras(d, next, unused);
        if (idiom != 1)
            add_copy(d, old, u);
        add_copy(d, u, next);
    } else if (idiom == 4) {
        add_copy(d, old, u);
        add_stencil(d, u, old, below(d, 2) ? u : old);
    } else {
        add_stencil(d, old, u, u);
        add_stencil(d, u, old, old);
    }
    add_extras(d, u, unused);
}

static void add_copied_input(drawing *d)
{
    add_copy(d, "C", "D");
    if (below(d, 2))
        add_pointwise(d, "C", "C", "A");
    else
        add_stencil(d, "C", "A", "C");
    if (below(d, 2))
        add_pointwise(d, "A", "C", "A");
    else
        add_copy(d, "A", "C");
}

/* The count may read C, which is the likeliest field to be needed for nothing else. */
static void open_time_loop(drawing *d)
{
    static const char *const counts[] = {"0 <= t < 9", "0 <= t < 8", "7 > t >= 0",
                                         "0 <= t < steps - 1"};
    indent(d, "- repeat: ");
    if (d->has[READ_BOUNDS]) {
        tw_text_add(d->text, "0 <= t < 2 + i64(0.3 + 16 * abs(");
        add_element(d, below(d, 4) ? "C" : any_field(d));
        tw_text_add(d->text, ")) % 7\n");
    } else {
        tw_text_format(d->text, "%s\n", counts[below(d, TW_COUNT(counts))]);
    }
    int test = below(d, 12);
    if (test < 2)
        indent(d, test ? "  until: t == steps\n" : "  while: t != steps\n");
    else if (test < 4 && d->has[READ_BOUNDS])
        add_test(d, test == 2 ? "  until: " : "  while: ");
    open_body(d);
}

static void add_time_loop(drawing *d)
{
    open_time_loop(d);
    if (d->has[COPIED_INPUT])
        add_copied_input(d);
    int idioms = !d->has[COPIED_INPUT] + (below(d, 3) == 0);
    for (int unused = 7; idioms > 0; idioms--)
        add_idiom(d, &unused);
    d->depth--;
}

static void add_outer_loop(drawing *d, int subscript_limit)
{
    int list = below(d, 3) == 0;
    indent(d, below(d, 2) ? "- repeat: 0 <= r < 2\n" : "- repeat: 0 <= r < 3\n");
    open_body(d);
    if (d->has[MOVING_LIST]) {
        indent(d, "- ");
        tw_text_format(d->text, "was[s,c] = T%d[s,c]\n", list);
    }
    if (below(d, 4) == 0)
        add_copy(d, "B", "A");
    add_time_loop(d);
    if (d->has[MOVING_LIST]) {
        indent(d, "- ");
        tw_text_format(d->text, "T%d[s,c] = (was[s,c] + 11) %% %d\n", list, subscript_limit);
    }
    if (d->has[LIVE_RULE] && below(d, 2))
        add_probe(d);
    if (below(d, 4) == 0)
        add_pointwise(d, "A", "A", "B");
    d->depth--;
}

static void declare_field(drawing *d, char name, bool is_temp)
{
    static const char *const rules[] = {"periodic", "antiperiodic", "zero",     "constant(2)",
                                        "clamp",    "mirror",       "odd/clamp"};
    tw_text_format(d->text, "  %c: f64[%s", name, d->has_components ? "3," : "");
    for (int axis = 0; axis < d->rank; axis++)
        tw_text_format(d->text, "%s%d", axis ? "," : "", d->extents[axis]);
    tw_text_add(d->text, "]");
    const char *opening = d->has_components ? " boundary(zero," : " boundary(";
    for (int axis = 0; d->has_rules && axis < d->rank; axis++) {
        bool is_live = d->has[LIVE_RULE] && below(d, 4);
        tw_text_format(d->text, "%s%s%s", axis ? "," : opening,
                       is_live ? "constant(v)" : rules[below(d, TW_COUNT(rules))],
                       axis == d->rank - 1 ? ")" : "");
    }
    tw_text_add(d->text, is_temp ? " temp\n" : "\n");
}

static void declare_tensors(drawing *d)
{
    /* A statement on a single point has no axis for its list. */
    int points = below(d, d->has[MOVING_LIST] ? 2 : 4) ? 5 : 1;
    tw_text_format(d->text,
                   "sizes: {S: %d, L: %d}\nconstants: {pair: [0.25, 0.75]}\ntensors:\n"
                   "  steps: i32\n  v: f64\n  wave: f64[L,S]\n  trace: f64[L,S]\n"
                   "  T0: i32[S,3]\n  T1: i32[S,3]\n  was: i32[S,3]%s\n",
                   points, LONGEST_RUN, below(d, 6) == 0 ? " temp" : "");
    bool wants_temp = d->has[COPIED_INPUT] || d->has[READ_BOUNDS];
    for (const char *name = "ABCD"; *name; name++)
        declare_field(d, *name, *name == 'C' && below(d, wants_temp ? 8 : 2));
    tw_text_add(d->text, "equations:\n");
}

test_drawn test_draw_time_loop(uint64_t seed)
{
    test_drawn drawn = {.tolerance = 1e-7, .limit = LONGEST_RUN, .fractions = true};
    drawing d = {.random = seed * 0x9e3779b97f4a7c15U, .text = &drawn.spec};
    for (uint64_t t = 0; t < TWISTS; t++)
        d.has[t] = below(&d, 12) == 0 || seed % TWISTS == t;
    d.is_nested = below(&d, 8) == 0 || d.has[READ_BOUNDS] || d.has[MOVING_LIST];
    d.has_rules = below(&d, 3) || d.has[LIVE_RULE];
    d.rank = 1 + below(&d, MOST_RANK);
    d.has_components = d.rank < MOST_RANK && seed % 5 == 2;
    int shortest = INT32_MAX;
    for (int axis = 0; axis < d.rank; axis++) {
        d.extents[axis] = axis == 2 ? 9 + below(&d, 10) : 17 + below(&d, 200 / (d.rank * d.rank));
        shortest = (int)tw_min(shortest, d.extents[axis]);
    }
    drawn.subscripts[0] = drawn.subscripts[1] = (test_subscripts){shortest - 1, false};
    drawn.has_faults = below(&d, 8) == 0;
    declare_tensors(&d);
    if (d.is_nested)
        add_outer_loop(&d, shortest - 1);
    else
        add_time_loop(&d);
    drawn.scatters_fractions = d.has_sources;
    return drawn;
}
