/* The blocks, loops and calls of a random program. */
#include <math.h>
#include <string.h>

#include "base/numbers.h"
#include "tests/support/draw_script.h"

typedef void statement(script *s);

static void any_statement(script *s);

/* Each temporary is read before its block ends. */
static void block(script *s, statement *first, int more)
{
    int outer_first = s->first_own, own = s->first_own = s->variable_count;
    s->indent += 4;
    first(s);
    for (; more > 0 && script_has_room(s); more--)
        any_statement(s);
    for (int k = s->variable_count - 1; k >= own; k--) {
        script_variable *v = &s->variables[k];
        if (v->is_temporary && !v->is_read) {
            script_begin_over(s, v);
            s->forced = v;
            script_assign_new(s, 1, false);
        }
        v->is_hidden |= v->is_temporary;
    }
    s->indent -= 4;
    s->first_own = outer_first;
}

static void add_block(script *s, const char *key)
{
    tw_text_format(&s->d->equations, "%*s  %s:\n", s->indent, "", key);
    block(s, any_statement, draw_below(s->d, 2));
}

static const char *scalar_condition(script *s)
{
    script_begin_statement(s, 0);
    if (s->counter_count && draw_one_in(s->d, 2))
        return draw_format(s->d, "t%d %% 3 != 1", s->counter_count - 1);
    return script_condition(s, 1);
}

static void branch(script *s)
{
    script_add_line(s, "- if: ", scalar_condition(s));
    add_block(s, "do");
    if (draw_one_in(s->d, 2))
        add_block(s, "else");
}

/* The counter's values lie in [0, count). */
static const char *loop_range(script *s, int count)
{
    drawing *d = s->d;
    int counter = s->counter_count, choice = draw_below(d, 6);
    script_begin_statement(s, 0);
    if (choice == 0)
        return draw_format(d, "%d > t%d >= 0", count, counter);
    if (choice == 1)
        return draw_format(d, "0 <= t%d < i64(%s %% %d)", counter,
                           script_as(s, script_read(s), TW_KIND_SIGNED).text, count + 1);
    if (choice <= 3 && counter)
        return draw_format(d, "t0 <= t%d < %d", counter, count);
    return draw_format(d, "%d <= t%d < %d", draw_one_in(d, 4), counter, count);
}

static void loop(script *s)
{
    drawing *d = s->d;
    int count = 1 + draw_below(d, 4);
    double passes = s->passes;
    bool has_counter = s->counter_count < SCRIPT_MAX_COUNTERS && !draw_one_in(d, 4);
    script_add_line(
        s, "- repeat: ", has_counter ? loop_range(s, count) : draw_format(d, "%d", count - 1));
    if (has_counter)
        s->counters[s->counter_count++] = count;
    s->passes *= count;
    if (draw_one_in(d, 3))
        script_add_line(s, "  while: ", scalar_condition(s));
    add_block(s, "do");
    if (draw_one_in(d, 3))
        script_add_line(s, "  until: ", scalar_condition(s));
    s->counter_count -= has_counter;
    s->passes = passes;
    for (int k = 0; passes == 1 && k < s->variable_count; k++)
        s->variables[k].is_hidden &= s->variables[k].is_temporary;
}

static void assign_from_last(script *s)
{
    s->forced = &s->variables[s->variable_count - 1];
    script_begin_over(s, s->forced);
    script_assign_new(s, 2, false);
}

/* Calls a new kernel twice, the second time with one of its inputs replaced. */
static void call(script *s)
{
    drawing *d = s->d;
    tw_type type = draw_type(d);
    script_begin_statement(s, script_rank(d));
    const char *twin = script_declare(s, type, s->scope, false)->term.text;
    const char *input = script_declare(s, type, s->scope, false)->term.text;
    script caller = *s;
    tw_text lines = d->equations;
    d->equations = (tw_text){0};
    for (int k = 0; k < s->variable_count; k++)
        s->variables[k].is_hidden |= s->variables[k].is_temporary || k == s->variable_count - 2;
    s->counter_count = s->indent = 0;
    s->passes *= 2;
    block(s, assign_from_last, draw_below(d, 2));
    tw_text_format(&s->callees, "  on_%s:\n%s", input, tw_text_string(&d->equations));
    tw_text_release(&d->equations);
    d->equations = lines;
    for (int k = 0; k < caller.variable_count; k++)
        s->variables[k].is_hidden = caller.variables[k].is_hidden;
    memcpy(s->counters, caller.counters, sizeof s->counters);
    s->counter_count = caller.counter_count;
    s->indent = caller.indent;
    s->passes = caller.passes;
    script_add_line(s, "- ", draw_format(d, "call on_%s()", input));
    script_add_line(s, "- ", draw_format(d, "call on_%s(%s=%s)", input, input, twin));
}

static void any_statement(script *s)
{
    static statement *const kinds[] = {
        script_assign, script_assign, script_assign, script_assign,   script_assign,
        script_assign, script_define, script_define, script_redefine, script_scatter,
        script_emit,   branch,        loop};
    bool may_nest = s->indent == 8 && s->nests;
    kinds[draw_below(s->d, TW_COUNT(kinds) - (may_nest ? 0 : 2))](s);
}

/* The best term and its index, which may share a pass. */
static void search_twice(script *s)
{
    drawing *d = s->d;
    script_begin_statement(s, script_rank(d));
    draw_indices kept = s->scope;
    const char *binder = script_binder(s, 1), *best = draw_one_in(d, 2) ? "min" : "max";
    draw_term term = script_within(s, script_as(s, script_value(s, 1), TW_KIND_REAL), 300);
    for (int k = 0, first = draw_below(d, 2); k < 2; k++)
        script_add_line(s, "    - ",
                        draw_format(d, "%s = max(-999, min(999, %s%s[%s](f32(%s))))",
                                    draw_element(d, TW_F64, kept, false), k == first ? "arg" : "",
                                    best, binder, term.text));
}

/* The last statement need not be exact. */
static void round_off(script *s)
{
    drawing *d = s->d;
    if (draw_one_in(d, 3)) {
        search_twice(s);
        return;
    }
    script_begin_statement(s, script_rank(d));
    draw_indices kept = s->scope;
    const char *binder = script_binder(s, 2), *real = tw_types[tw_types[d->type].part].name;
    draw_term term = script_within(s, script_as(s, script_value(s, 1), TW_KIND_REAL), 300);
    term.text = draw_format(d, "max(-999, logsumexp[%s](%s(%s)))", binder, real, term.text);
    term.size += 20;
    term.error = d->rounding * (16 * term.size + 16 * sqrt(s->work));
    d->result.tolerance = term.error;
    script_add_line(s, "    - ",
                    draw_format(d, "%s = %s", draw_element(d, d->type, kept, false), term.text));
}

static void control(script *s)
{
    static statement *const kinds[] = {loop, loop, loop, branch, branch, call};
    (draw_one_in(s->d, 2) ? script_define : script_assign)(s);
    s->nests = true;
    kinds[draw_below(s->d, TW_COUNT(kinds))](s);
}

static void program(drawing *d, statement *first)
{
    static const int usual[] = {1, 2, 3, 4, 5, 7, 8, 9, 13, 16, 17, 24, 31, 33, 48, 67, 130};
    script s = {.d = d, .passes = 1};
    for (int k = 0; k < TW_COUNT(s.extents); k++)
        s.extents[k] = usual[draw_below(d, k ? TW_COUNT(usual) : 8)];
    s.extents[2] = draw_one_in(d, 25) ? 0 : s.extents[2];
    d->result.fractions = d->result.only_assigns = false;
    d->result.has_faults = draw_one_in(d, 5);
    d->heading = "kernels:\n  main:";
    tw_text_add(&d->result.spec, script_functions);
    block(&s, first, draw_below(d, first == control ? 2 : 3));
    if (!tw_type_is_integer(d->type) && draw_one_in(d, 6))
        round_off(&s);
    tw_text_add(&d->equations, tw_text_string(&s.callees));
    tw_text_release(&s.callees);
}

void draw_assignments(drawing *d)
{
    program(d, draw_one_in(d, 2) ? script_define : script_assign);
}

void draw_scatters(drawing *d)
{
    program(d, script_scatter);
}

void draw_emits(drawing *d)
{
    program(d, script_emit);
}

void draw_control(drawing *d)
{
    program(d, control);
}
