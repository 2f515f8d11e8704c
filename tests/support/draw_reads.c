/* The tensors of a random program, and reads of them. */
#include <assert.h>
#include <inttypes.h>
#include <string.h>

#include "base/numbers.h"
#include "tests/support/draw_script.h"

enum { MOST_TENSORS = 22, MOST_WORK = 40000 };

static int64_t extent_of(const script *s, char index)
{
    return s->d->extents[(int)index];
}

bool script_has_room(const script *s)
{
    return s->d->tensor_count < MOST_TENSORS;
}

script_variable *script_add(script *s, draw_term term, draw_indices indices)
{
    assert(s->variable_count < SCRIPT_MAX_VARIABLES && indices.count <= SCRIPT_MAX_RANK);
    script_variable *v = &s->variables[s->variable_count++];
    *v = (script_variable){.term = term, .rank = indices.count, .cost = 1};
    for (int axis = 0; axis < v->rank; axis++)
        v->extents[axis] = extent_of(s, indices.at[axis]);
    return v;
}

static const char *edge_rule(drawing *d)
{
    static const char *const rules[] = {"periodic", "antiperiodic", "zero", "constant(3)",
                                        "clamp",    "mirror",       "odd"};
    return rules[draw_below(d, TW_COUNT(rules))];
}

static const char *boundary(drawing *d, int rank)
{
    static const char *const ends[] = {"zero", "constant(2)", "clamp", "mirror", "odd"};
    if (draw_one_in(d, 2))
        return draw_format(d, " %s", edge_rule(d));
    const char *list = "";
    for (int axis = 0; axis < rank; axis++) {
        const char *low = ends[draw_below(d, TW_COUNT(ends))];
        const char *high = ends[draw_below(d, TW_COUNT(ends))];
        const char *rule = draw_one_in(d, 2) ? edge_rule(d) : draw_format(d, "%s/%s", low, high);
        list = draw_format(d, "%s%s%s", list, axis ? ", " : "",
                           d->result.has_faults && draw_one_in(d, 4) ? "none" : rule);
    }
    return draw_format(d, " boundary(%s)", list);
}

script_variable *script_declare(script *s, tw_type type, draw_indices indices, bool is_temp)
{
    drawing *d = s->d;
    /* Among floats, a negated u32 would be too large to be exact. */
    type = type == TW_U32 && !tw_type_is_integer(d->type) ? TW_I32 : type;
    bool has_rules = indices.count && draw_volume(d, indices) > 0 && draw_one_in(d, 3);
    const char *attributes =
        draw_format(d, "%s%s", has_rules ? boundary(d, indices.count) : "", is_temp ? " temp" : "");
    draw_term term = draw_data(d, draw_declare(d, type, indices, attributes), type);
    term.size = type == TW_U8 ? 255 : term.size;
    script_variable *v = script_add(s, term, indices);
    v->type = type;
    v->has_rules = has_rules && !strstr(attributes, "none");
    return v;
}

char script_new_index(script *s)
{
    drawing *d = s->d;
    char index = (char)('a' + s->scope.count);
    int64_t extent = s->extents[draw_below(d, TW_COUNT(s->extents))];
    if (s->work * (double)extent > MOST_WORK)
        extent = s->work * (double)s->extents[0] > MOST_WORK ? 2 : s->extents[0];
    d->extents[(int)index] = extent;
    s->work *= (double)tw_max(extent, 1);
    s->scope = draw_join(s->scope, (draw_indices){1, {index}});
    return index;
}

/* One of the scope with this extent, or any if that is negative; 0 if there is none. */
static char find_index(script *s, int64_t extent)
{
    draw_indices shuffled = draw_shuffle(s->d, s->scope);
    for (int k = 0; k < shuffled.count; k++)
        if (extent < 0 || extent_of(s, shuffled.at[k]) == extent)
            return shuffled.at[k];
    return 0;
}

static draw_indices some_of_scope(script *s, int most)
{
    draw_indices indices = draw_subset(s->d, s->scope);
    if (indices.count > most)
        indices = draw_shuffle(s->d, indices);
    indices.count = (int)tw_min(indices.count, most);
    return indices;
}

static const char *declare_subscripts(script *s, draw_indices indices, test_subscripts subscripts)
{
    static const tw_type types[] = {TW_I32, TW_I64, TW_I32, TW_U32, TW_U8};
    drawing *d = s->d;
    assert(d->tensor_count < TW_COUNT(d->result.subscripts));
    d->result.subscripts[d->tensor_count] = subscripts;
    return draw_declare(d, types[draw_below(d, TW_COUNT(types))], indices, "");
}

const char *script_index_data(script *s, draw_indices indices, int64_t limit)
{
    s->is_open = false;
    return draw_subscripted(s->d, declare_subscripts(s, indices, (test_subscripts){limit, false}),
                            indices);
}

static const char *some_counter(script *s, int64_t limit)
{
    int which = s->counter_count ? draw_below(s->d, s->counter_count) : -1;
    return which >= 0 && s->counters[which] <= limit ? draw_format(s->d, "t%d", which) : NULL;
}

static const char *stray_subscript(script *s, int64_t extent, char index)
{
    drawing *d = s->d;
    const char *counter = some_counter(s, INT64_MAX);
    int reach = draw_one_in(d, 4) ? 3 * (int)extent + 1 : 2;
    int shift = draw_below(d, 2 * reach + 1) - reach, choice = draw_below(d, 8);
    if (choice == 0 && script_has_room(s))
        return draw_format(d, "%s - 3", script_index_data(s, some_of_scope(s, 2), extent + 6));
    if (choice == 1)
        return draw_format(d, "2*%c - %c%+d", index, find_index(s, -1), shift ? shift : 1);
    if (choice == 2)
        return draw_format(d, "%d - %c", shift, index);
    if (choice <= 4 && counter)
        return draw_format(d, "%c - %s", index, counter);
    if (extent_of(s, index) != extent)
        return draw_format(d, "3*%c%+d", index, shift);
    return draw_format(d, "%c%+d", index, shift);
}

static const char *indirect_subscript(script *s, int64_t extent, char index)
{
    drawing *d = s->d;
    int choice = draw_below(d, 8);
    if (choice <= 2 && script_has_room(s))
        return script_index_data(s, some_of_scope(s, 2), extent);
    if (choice == 3 && extent_of(s, index) <= extent)
        return draw_format(d, "%" PRId64 " - %c", extent - 1, index);
    if (choice == 4 && extent_of(s, index) <= 2 * extent)
        return draw_format(d, "%c // 2", index);
    if (choice == 5)
        return draw_format(d, "min(%c + 1, %" PRId64 ")", index, extent - 1);
    if (choice == 6)
        return draw_format(d, "[%" PRId64 ", 0, %d][%c %% 3]", extent - 1,
                           draw_below(d, (int)extent), index);
    return draw_format(d, "(%c*%c - 2) %% %" PRId64, index, find_index(s, -1), extent);
}

const char *script_subscript(script *s, int64_t extent, bool has_rules)
{
    drawing *d = s->d;
    char plain = find_index(s, extent), any = plain ? plain : find_index(s, -1);
    const char *counter = some_counter(s, extent);
    s->is_open &= has_rules;
    if (counter && (!plain || draw_one_in(d, 4)))
        return draw_one_in(d, 3) ? draw_format(d, "%" PRId64 " - %s", extent - 1, counter)
                                 : counter;
    if (has_rules && any && !draw_one_in(d, 4))
        return stray_subscript(s, extent, any);
    if (plain && (extent == 0 || !draw_one_in(d, 6)))
        return draw_format(d, "%c", plain);
    if (any && !draw_one_in(d, 4))
        return indirect_subscript(s, extent, any);
    return draw_format(d, "%d", draw_below(d, (int)extent));
}

/* first[outer] <= index < first[outer + 1], with offsets that never fall. */
static const char *ragged_range(script *s, char index, char outer)
{
    drawing *d = s->d;
    d->extents['z'] = extent_of(s, outer) + 1;
    test_subscripts offsets = {extent_of(s, index) + 1, true};
    const char *first = declare_subscripts(s, (draw_indices){1, "z"}, offsets);
    if (extent_of(s, outer) > 4 && extent_of(s, index) % 2) /* neighbours share most of a range */
        return draw_format(d, "%s[%c//8] <= %c < %s[%" PRId64 " - %c//8]", first, outer, index,
                           first, extent_of(s, outer), outer);
    return draw_format(d, "%s[%c] <= %c < %s[%c+1]", first, outer, index, first, outer);
}

const char *script_range(script *s, char index)
{
    drawing *d = s->d;
    int64_t extent = extent_of(s, index);
    int before = index - 'a', choice = draw_below(d, 12);
    const char *counter = some_counter(s, extent - 1);
    if (choice >= 10 && counter)
        return draw_format(d, "%s <= %c < %" PRId64, counter, index, extent);
    if (choice > 5 || before == 0)
        return draw_ranges(d, (draw_indices){1, {index}});
    char outer = (char)('a' + draw_below(d, before));
    s->is_open = false;
    if ((choice == 0 || choice == 5) && script_has_room(s))
        return ragged_range(s, index, outer);
    if (choice <= 2 && extent_of(s, outer) <= extent)
        return draw_format(d, "0 <= %c %s %c", index, choice == 1 ? "<" : "<=", outer);
    if (choice <= 3)
        return draw_format(d, "%c < %c < %" PRId64, outer, index, extent);
    return draw_format(d, "max(%c - 2, 0) <= %c < min(%c + 3, %" PRId64 ")", outer, index, outer,
                       extent);
}

static bool can_read(script *s, const script_variable *v)
{
    int matches = 0;
    for (int axis = 0; axis < v->rank; axis++) {
        bool found = find_index(s, v->extents[axis]);
        if (!found && v->extents[axis] == 0)
            return false;
        matches += found;
    }
    return !v->is_hidden && s->work * v->cost <= 8 * MOST_WORK &&
           (matches == v->rank || draw_one_in(s->d, 3));
}

static script_variable *choose_variable(script *s)
{
    drawing *d = s->d;
    script_variable *v = s->forced;
    s->forced = NULL;
    for (int tries = script_has_room(s) ? 2 : 20; !v && s->variable_count && tries > 0; tries--) {
        int reach = draw_one_in(d, 2) ? s->variable_count : (int)tw_min(s->variable_count, 3);
        v = &s->variables[s->variable_count - 1 - draw_below(d, reach)];
        v = can_read(s, v) ? v : NULL;
    }
    if (!v && script_has_room(s))
        v = script_declare(s, draw_type(d), some_of_scope(s, 3), false);
    return v;
}

/* A read that only its `if` keeps in range. */
static const char *guarded_subscript(script *s, int64_t extent, const char **guard)
{
    drawing *d = s->d;
    const char *subscript = stray_subscript(s, extent, find_index(s, -1));
    bool is_lax = d->result.has_faults && draw_one_in(d, 2);
    *guard = draw_format(d, "0 <= %s < %" PRId64, subscript, extent + is_lax);
    return subscript;
}

draw_term script_read(script *s)
{
    drawing *d = s->d;
    script_variable *v = choose_variable(s);
    if (!v)
        return (draw_term){"3", TW_KIND_SIGNED, 3, 0};
    v->is_read = true;
    s->cost += s->work * v->cost;
    const char *list = "", *guard = NULL;
    for (int axis = 0; axis < v->rank; axis++) {
        bool is_guarded = !guard && s->scope.count && draw_one_in(d, 16);
        list = draw_format(d, "%s%s%s", list, axis ? ", " : "",
                           is_guarded ? guarded_subscript(s, v->extents[axis], &guard)
                                      : script_subscript(s, v->extents[axis], v->has_rules));
    }
    draw_term term = v->term;
    if (v->rank)
        term.text = draw_format(d, "%s[%s]", term.text, list);
    if (guard)
        term.text = draw_format(d, "if(%s, %s, 1)", guard, term.text);
    return term;
}
