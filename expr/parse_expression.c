/* Expressions and ranges, by precedence climbing. */
#include <string.h>

#include "base/numbers.h"
#include "expr/parser.h"

typedef enum {
    LEVEL_OR,
    LEVEL_AND,
    LEVEL_NOT,
    LEVEL_COMPARE,
    LEVEL_BIT_OR,
    LEVEL_BIT_AND,
    LEVEL_SHIFT,
    LEVEL_SUM,
    LEVEL_PRODUCT,
    LEVEL_UNARY
} precedence;

typedef struct {
    tw_op op;
    precedence level;
    tw_syntax_kind kind;
} infix;

static const infix infixes[] = {
    {TW_OP_MUL, LEVEL_PRODUCT, TW_SYNTAX_PRODUCT},
    {TW_OP_DIV, LEVEL_PRODUCT, TW_SYNTAX_PRODUCT},
    {TW_OP_FLOOR_DIV, LEVEL_PRODUCT, TW_SYNTAX_CHAIN},
    {TW_OP_MOD, LEVEL_PRODUCT, TW_SYNTAX_CHAIN},
    {TW_OP_ADD, LEVEL_SUM, TW_SYNTAX_CHAIN},
    {TW_OP_SUB, LEVEL_SUM, TW_SYNTAX_CHAIN},
    {TW_OP_SHIFT_LEFT, LEVEL_SHIFT, TW_SYNTAX_CHAIN},
    {TW_OP_SHIFT_RIGHT, LEVEL_SHIFT, TW_SYNTAX_CHAIN},
    {TW_OP_BIT_AND, LEVEL_BIT_AND, TW_SYNTAX_CHAIN},
    {TW_OP_BIT_OR, LEVEL_BIT_OR, TW_SYNTAX_CHAIN},
    {TW_OP_LT, LEVEL_COMPARE, TW_SYNTAX_COMPARE},
    {TW_OP_LE, LEVEL_COMPARE, TW_SYNTAX_COMPARE},
    {TW_OP_GT, LEVEL_COMPARE, TW_SYNTAX_COMPARE},
    {TW_OP_GE, LEVEL_COMPARE, TW_SYNTAX_COMPARE},
    {TW_OP_EQ, LEVEL_COMPARE, TW_SYNTAX_COMPARE},
    {TW_OP_NE, LEVEL_COMPARE, TW_SYNTAX_COMPARE},
    {TW_OP_AND, LEVEL_AND, TW_SYNTAX_CHAIN},
    {TW_OP_OR, LEVEL_OR, TW_SYNTAX_CHAIN},
};

/* Unary operators, powers and alternating `*` and `%` nest without brackets. */
enum { MAX_HEIGHT = 4 * TW_MAX_NESTING };

static tw_syntax *parse_level(tw_parser *p, precedence level);

static void check_height(tw_parser *p, int height, size_t at)
{
    if (height > MAX_HEIGHT)
        tw_front_fail(&p->front, at, "an expression is nested more than %d deep: use temporaries",
                      MAX_HEIGHT);
}

static tw_syntax *make(tw_parser *p, tw_syntax_kind kind, size_t at, tw_span span)
{
    tw_syntax *syntax = TW_NEW(p->front.arena, tw_syntax, 1);
    syntax->kind = kind;
    syntax->at = at;
    syntax->span = span;
    return syntax;
}

static void stand_over(tw_parser *p, tw_syntax *syntax, const tw_syntax *part)
{
    syntax->height = (int)tw_max(syntax->height, part->height + 1);
    check_height(p, syntax->height, part->at);
}

static void add_argument(tw_parser *p, tw_syntax *syntax, const tw_syntax *arg)
{
    TW_PUSH(p->front.arena, syntax->args, syntax->count, arg);
    stand_over(p, syntax, arg);
}

/* Stretches the node's text to the last token taken. */
static tw_syntax *finish(const tw_parser *p, tw_syntax *syntax)
{
    syntax->span.end = p->token[-1].span.end;
    return syntax;
}

static tw_syntax *parse_arguments(tw_parser *p, tw_syntax *syntax, const char *closing)
{
    while (!tw_token_accept(p, closing)) {
        add_argument(p, syntax, tw_parse_expression(p));
        if (!tw_token_is(p->token, closing) && !tw_token_accept(p, ","))
            tw_token_unexpected(p, tw_front_format(&p->front, "an operator, `,` or `%s`", closing));
    }
    return finish(p, syntax);
}

tw_range tw_parse_range(tw_parser *p, const tw_syntax *syntax)
{
    if (syntax->kind == TW_SYNTAX_COMPARE && syntax->count == 3 &&
        syntax->args[1]->kind == TW_SYNTAX_NAME) {
        const tw_syntax *name = syntax->args[1];
        tw_op first = syntax->links[0].op, second = syntax->links[1].op;
        tw_range range = {.name = name->name, .at = name->at, .span = syntax->span};
        range.downwards = first == TW_OP_GT || first == TW_OP_GE;
        tw_op strict = range.downwards ? TW_OP_GT : TW_OP_LT;
        tw_op loose = range.downwards ? TW_OP_GE : TW_OP_LE;
        range.low = syntax->args[range.downwards ? 2 : 0];
        range.high = syntax->args[range.downwards ? 0 : 2];
        range.excludes_low = (range.downwards ? second : first) == strict;
        range.includes_high = (range.downwards ? first : second) == loose;
        if ((first == strict || first == loose) && (second == strict || second == loose))
            return range;
    }
    tw_front_fail(&p->front, syntax->at,
                  "expected a range with both ends, as in `0 <= i < N`; other conditions go "
                  "after `where`");
}

void tw_parse_check_range(tw_parser *p, const tw_range *range, const tw_range *others, int count)
{
    if (range->name->declared)
        tw_front_fail(&p->front, range->at, "`%s` is %s, so it cannot be an index: rename one",
                      range->name->text, tw_symbol_describe(range->name));
    if (count == TW_MAX_INDICES)
        tw_front_fail(&p->front, range->at, "more than %d indices at once", TW_MAX_INDICES);
    for (int k = 0; k < count; k++)
        if (others[k].name == range->name)
            tw_front_fail(&p->front, range->at, "the index `%s` is listed twice: remove one",
                          range->name->text);
}

static tw_reducer find_reducer(tw_parser *p, const tw_syntax *syntax)
{
    for (int k = 0; k < TW_REDUCE_COUNT; k++) {
        if (strcmp(syntax->name->text, tw_reducer_names[k]) != 0)
            continue;
        if (syntax->name->declared)
            tw_front_fail(&p->front, syntax->at,
                          "`%s` is declared as %s, which hides the reduction: rename it",
                          syntax->name->text, tw_symbol_describe(syntax->name));
        return (tw_reducer)k;
    }
    tw_front_fail(&p->front, syntax->at,
                  "`%s` is not a reduction (sum, prod, min, max, argmin, argmax, logsumexp): for a "
                  "product, put `*` before the `(`",
                  syntax->name->text);
}

static tw_syntax *parse_reduction(tw_parser *p, tw_syntax *syntax)
{
    syntax->kind = TW_SYNTAX_REDUCE;
    syntax->reducer = find_reducer(p, syntax);
    tw_range *ranges = NULL;
    int count = 0;
    p->token++;
    do {
        const tw_syntax *item = tw_parse_expression(p);
        tw_range range = {.name = item->name, .at = item->at, .span = item->span};
        if (item->kind != TW_SYNTAX_NAME)
            range = tw_parse_range(p, item);
        tw_parse_check_range(p, &range, ranges, count);
        TW_PUSH(p->front.arena, ranges, count, range);
        stand_over(p, syntax, item);
    } while (tw_token_accept(p, ","));
    syntax->ranges = ranges;
    syntax->range_count = count;
    if (tw_token_accept(p, "where")) {
        syntax->condition = tw_parse_expression(p);
        stand_over(p, syntax, syntax->condition);
    }
    tw_token_expect(p, "]");
    tw_token_expect(p, "(");
    add_argument(p, syntax, tw_parse_expression(p));
    tw_token_expect(p, ")");
    return finish(p, syntax);
}

tw_syntax *tw_parse_name(tw_parser *p, const char *what)
{
    const tw_token *token = tw_token_expect_name(p, what);
    tw_syntax *syntax = make(p, TW_SYNTAX_NAME, token->at, token->span);
    syntax->name = token->symbol;
    return syntax;
}

static tw_syntax *parse_subscripts(tw_parser *p, tw_syntax *syntax)
{
    if (!tw_token_accept(p, "["))
        return syntax;
    syntax->kind = TW_SYNTAX_ELEMENT;
    parse_arguments(p, syntax, "]");
    if (tw_token_is(p->token, "["))
        tw_front_fail(&p->front, p->token->at, "subscripts go in one pair of brackets: `%s[i, j]`",
                      syntax->name->text);
    return syntax;
}

static _Noreturn void refuse_parentheses(tw_parser *p, const tw_syntax *call)
{
    const char *inside = strchr(call->span.begin, '(') + 1;
    tw_front_fail(&p->front, call->at, "subscripts go in square brackets: write `%s[%.*s]`",
                  call->name->text, (int)(call->span.end - 1 - inside), inside);
}

tw_syntax *tw_parse_target(tw_parser *p)
{
    tw_syntax *syntax = tw_parse_name(p, "a statement, as in `y[i] = 2*x[i]`");
    if (tw_token_accept(p, "("))
        refuse_parentheses(p, parse_arguments(p, syntax, ")"));
    return parse_subscripts(p, syntax);
}

static tw_syntax *parse_named(tw_parser *p)
{
    tw_syntax *syntax = tw_parse_name(p, "a number, a name or `(`");
    if (p->token->is_applied)
        return parse_reduction(p, syntax);
    if (!tw_token_accept(p, "("))
        return parse_subscripts(p, syntax);
    syntax->kind = TW_SYNTAX_CALL;
    parse_arguments(p, syntax, ")");
    if (syntax->name->declared == TW_DECLARED_TENSOR &&
        p->document->tensors[syntax->name->place].rank > 0)
        refuse_parentheses(p, syntax);
    return syntax;
}

static tw_syntax *parse_list(tw_parser *p, const tw_token *first)
{
    tw_syntax *list = parse_arguments(p, make(p, TW_SYNTAX_LIST, first->at, first->span), "]");
    if (!tw_token_is(p->token, "["))
        return list;
    tw_syntax *pick = make(p, TW_SYNTAX_PICK, first->at, first->span);
    add_argument(p, pick, list);
    while (tw_token_accept(p, "["))
        parse_arguments(p, pick, "]");
    return pick;
}

static tw_syntax *parse_primary(tw_parser *p)
{
    const tw_token *first = p->token;
    if (first->kind == TW_TOKEN_NUMBER) {
        tw_syntax *number = make(p, TW_SYNTAX_NUMBER, first->at, first->span);
        number->value = p->token++->value;
        number->is_decimal =
            first->span.begin + strspn(first->span.begin, "0123456789") == first->span.end;
        return number;
    }
    if (tw_token_accept(p, "["))
        return parse_list(p, first);
    if (!tw_token_accept(p, "("))
        return parse_named(p);
    tw_syntax *inner = tw_parse_expression(p);
    if (!tw_token_accept(p, ")"))
        tw_token_unexpected(p, "an operator or `)`");
    inner->span.begin = first->span.begin;
    return finish(p, inner);
}

static tw_syntax *start_chain(tw_parser *p, tw_syntax_kind kind, const tw_syntax *first)
{
    tw_syntax *chain = make(p, kind, first->at, first->span);
    add_argument(p, chain, first);
    return chain;
}

/* Takes the operator and the operand after it. */
static tw_syntax *extend_chain(tw_parser *p, tw_syntax *chain, tw_op op, precedence level)
{
    tw_link link = {op, p->token->at, tw_token_is(p->token, "^")};
    int link_count = chain->count - 1;
    TW_PUSH(p->front.arena, chain->links, link_count, link);
    p->token++;
    add_argument(p, chain, parse_level(p, level));
    return finish(p, chain);
}

static tw_syntax *parse_prefix(tw_parser *p, tw_op op, precedence level)
{
    tw_syntax *syntax = make(p, TW_SYNTAX_UNARY, p->token->at, p->token->span);
    syntax->op = op;
    p->token++;
    add_argument(p, syntax, parse_level(p, level));
    return finish(p, syntax);
}

static tw_syntax *parse_operand(tw_parser *p, precedence level)
{
    if (level <= LEVEL_NOT && tw_token_is(p->token, "not") && !p->token->symbol->declared)
        return parse_prefix(p, TW_OP_NOT, LEVEL_NOT);
    if (tw_token_is(p->token, "-"))
        return parse_prefix(p, TW_OP_NEG, LEVEL_UNARY);
    if (tw_token_is(p->token, "+"))
        return parse_prefix(p, TW_OP_ADD, LEVEL_UNARY);
    if (tw_token_is(p->token, "~"))
        return parse_prefix(p, TW_OP_BIT_NOT, LEVEL_UNARY);
    tw_syntax *base = parse_primary(p);
    if (!tw_token_is(p->token, "^") && !tw_token_is(p->token, "**"))
        return base;
    return extend_chain(p, start_chain(p, TW_SYNTAX_CHAIN, base), TW_OP_POW, LEVEL_UNARY);
}

static const infix *find_infix(const tw_token *token)
{
    if (strchr(",])", *token->span.begin))
        return NULL;
    for (int k = 0; k < TW_COUNT(infixes); k++)
        if (tw_token_is(token, tw_ops[infixes[k].op].name))
            return &infixes[k];
    return NULL;
}

static tw_syntax *parse_level(tw_parser *p, precedence level)
{
    check_height(p, ++p->nesting, p->token->at);
    tw_syntax *left = parse_operand(p, level);
    const infix *last = NULL, *next = find_infix(p->token);
    for (; next && next->level >= level; last = next, next = find_infix(p->token)) {
        if (!last || last->level != next->level || last->kind != next->kind)
            left = start_chain(p, next->kind, left);
        extend_chain(p, left, next->op, next->level + 1);
    }
    p->nesting--;
    return left;
}

tw_syntax *tw_parse_expression(tw_parser *p)
{
    return parse_level(p, LEVEL_OR);
}

tw_syntax *tw_parse_scalar(tw_parser *p, const tw_yaml *node)
{
    tw_tokens_open(p, node, "an expression");
    tw_syntax *syntax = tw_parse_expression(p);
    tw_token_expect_end(p);
    return syntax;
}

tw_syntax *tw_parse_nested(tw_parser *p, const tw_yaml *node)
{
    if (node->kind != TW_YAML_SEQUENCE)
        return tw_parse_scalar(p, node);
    tw_syntax *list = make(p, TW_SYNTAX_LIST, node->at, (tw_span){0});
    for (int k = 0; k < node->count; k++)
        add_argument(p, list, tw_parse_nested(p, node->items[k]));
    return list;
}
