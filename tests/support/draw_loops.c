/* Draws time loops. Weights are small, so that values stay near those that they start from. */
#include "tests/support/draw_loops.h"

#include <stdbool.h>

#include "base/numbers.h"

enum { FIELDS = 3, MOST_RANK = 3, LONGEST_RUN = 9 };

typedef struct {
    uint64_t random;
    tw_text *text;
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

static void add_stencil(drawing *d, const char *target, const char *near, const char *other)
{
    bool is_field = target[0] != 'n';
    tw_text_add(d->text, "      - ");
    add_point(d, target, 0);
    tw_text_add(d->text, is_field && below(d, 6) == 0 ? " -= 0.5 * " : " = 0.5 * ");
    add_point(d, other, 0);
    for (int term = 0, reach = 1 + (below(d, 4) == 0); term < 2; term++) {
        tw_text_add(d->text, term ? " - 0.25 * " : " + 0.375 * ");
        add_point(d, near, reach);
    }
    tw_text_add(d->text, below(d, 6) ? "" : " + t");
    tw_text_add(d->text, d->has_rules ? "" : " for interior");
    tw_text_add(d->text, is_field && below(d, 8) == 0 ? " where i % 3 != 1\n" : "\n");
}

static void add_copy(drawing *d, const char *to, const char *from)
{
    tw_text_add(d->text, "      - ");
    add_point(d, to, 0);
    tw_text_add(d->text, " = ");
    add_point(d, from, 0);
    tw_text_add(d->text, from[0] == 'n' && !d->has_rules ? " for interior\n" : "\n");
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
    tw_text_add(d->text, "      - ");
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
        if (!(*unused >> choice & 1) || below(d, 5))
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
    const char *u = fields[first], *old = fields[first + 1], *next = fields[first + 2];
    next = idiom == 3 ? (d->temporaries++ ? "next2" : "next") : next;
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

static void declare_fields(drawing *d)
{
    static const char *const rules[] = {"periodic", "antiperiodic", "zero",     "constant(2)",
                                        "clamp",    "mirror",       "odd/clamp"};
    for (int f = 0; f < FIELDS; f++) {
        tw_text_format(d->text, "  %c: f64[%s", "ABC"[f], d -> has_components ? "3," : "");
        for (int axis = 0; axis < d->rank; axis++)
            tw_text_format(d->text, "%s%d", axis ? "," : "", d->extents[axis]);
        tw_text_add(d->text, "]");
        const char *opening = d->has_components ? " boundary(zero," : " boundary(";
        for (int axis = 0; d->has_rules && axis < d->rank; axis++)
            tw_text_format(d->text, "%s%s%s", axis ? "," : opening,
                           rules[below(d, TW_COUNT(rules))], axis == d->rank - 1 ? ")" : "");
        tw_text_add(d->text, f == 2 && below(d, 2) ? " temp\n" : "\n");
    }
}

test_drawn test_draw_time_loop(uint64_t seed)
{
    test_drawn drawn = {.tolerance = 1e-7, .limit = LONGEST_RUN, .fractions = true};
    drawing d = {.random = seed * 0x9e3779b97f4a7c15U, .text = &drawn.spec};
    d.rank = 1 + below(&d, MOST_RANK);
    d.has_rules = below(&d, 3);
    d.has_components = d.rank < MOST_RANK && seed % 4 == 3;
    int shortest = INT32_MAX;
    for (int axis = 0; axis < d.rank; axis++) {
        d.extents[axis] = axis == 2 ? 9 + below(&d, 10) : 17 + below(&d, 200 / (d.rank * d.rank));
        shortest = (int)tw_min(shortest, d.extents[axis]);
    }
    drawn.subscripts[0] = drawn.subscripts[1] = (test_subscripts){shortest - 1, false};
    drawn.has_faults = below(&d, 8) == 0;
    tw_text_format(d.text,
                   "constants: {pair: [0.25, 0.75]}\ntensors:\n  steps: i32\n  wave: f64[%d,5]\n"
                   "  trace: f64[%d,5]\n  T0: i32[5,3]\n  T1: i32[5,3]\n",
                   LONGEST_RUN, LONGEST_RUN);
    declare_fields(&d);
    static const char *const counts[] = {"0 <= t < 9", "0 <= t < 8", "7 > t >= 0",
                                         "0 <= t < steps - 1"};
    tw_text_format(d.text, "equations:\n  - repeat: %s\n", counts[below(&d, TW_COUNT(counts))]);
    if (below(&d, 6) == 0)
        tw_text_format(d.text, "    %s\n",
                       below(&d, 2) ? "until: t == steps" : "while: t != steps");
    tw_text_add(d.text, "    do:\n");
    for (int idioms = 1 + (below(&d, 3) == 0), unused = 7; idioms > 0; idioms--)
        add_idiom(&d, &unused);
    drawn.scatters_fractions = d.has_sources;
    return drawn;
}
