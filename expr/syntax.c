/* Questions about names and about trees of syntax. */
#include "expr/syntax.h"

#include <strings.h>

bool tw_type_find(const char *name, tw_type *type)
{
    for (int k = 0; k < TW_TYPE_COUNT; k++)
        if (strcasecmp(name, tw_types[k].name) == 0) {
            *type = (tw_type)k;
            return true;
        }
    return false;
}

bool tw_type_converts(tw_type from, tw_type to)
{
    return tw_type_is_integer(from) || tw_types[from].kind <= tw_types[to].kind;
}

const char *tw_symbol_describe(const tw_symbol *symbol)
{
    static const char *const nouns[] = {
        [TW_UNDECLARED] = "not declared",      [TW_DECLARED_SIZE] = "a size",
        [TW_DECLARED_TYPE] = "a type",         [TW_DECLARED_TENSOR] = "a tensor",
        [TW_DECLARED_CONSTANT] = "a constant", [TW_DECLARED_FUNCTION] = "a function",
    };
    return nouns[symbol->declared];
}

/* The ranges in force, innermost first. */
typedef struct binder {
    const tw_range *ranges;
    int count;
    const struct binder *outer;
} binder;

typedef struct {
    tw_name_visitor *visit;
    void *context;
} visitor;

static bool binds(const binder *bound, const tw_symbol *name)
{
    for (; bound; bound = bound->outer)
        for (int k = 0; k < bound->count; k++)
            if (bound->ranges[k].name == name)
                return true;
    return false;
}

static void walk(const visitor *v, const tw_syntax *syntax, const binder *bound, tw_place place)
{
    if (!syntax)
        return;
    bool has_name = syntax->name && syntax->kind != TW_SYNTAX_REDUCE;
    if (has_name && !binds(bound, syntax->name))
        v->visit(v->context, syntax, place);
    if (place == TW_PLACE_ALONE)
        place = TW_PLACE_SUBSCRIPT;
    binder inner = {NULL, 0, bound};
    if (syntax->kind == TW_SYNTAX_REDUCE) {
        for (inner.ranges = syntax->ranges; inner.count < syntax->range_count; inner.count++) {
            walk(v, inner.ranges[inner.count].low, &inner, TW_PLACE_SUBSCRIPT);
            walk(v, inner.ranges[inner.count].high, &inner, TW_PLACE_SUBSCRIPT);
        }
        bound = &inner;
        walk(v, syntax->condition, bound, place);
    }
    for (int k = 0; k < syntax->count; k++) {
        bool subscript = syntax->kind == TW_SYNTAX_ELEMENT || (syntax->kind == TW_SYNTAX_PICK && k);
        walk(v, syntax->args[k], bound, subscript ? TW_PLACE_ALONE : place);
    }
}

void tw_syntax_visit(const tw_syntax *syntax, tw_name_visitor *visit, void *context)
{
    walk(&(visitor){visit, context}, syntax, NULL, TW_PLACE_VALUE);
}

static void cross_off(void *context, const tw_syntax *name, tw_place place)
{
    (void)place;
    const tw_symbol **wanted = context;
    if (name->kind == TW_SYNTAX_NAME && name->name == *wanted)
        *wanted = NULL;
}

bool tw_syntax_mentions(const tw_syntax *syntax, const tw_symbol *name)
{
    tw_syntax_visit(syntax, cross_off, (void *)&name);
    return !name;
}
