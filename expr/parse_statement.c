/* Statements, loops, branches and the bodies of functions. */
#include "expr/parser.h"

static void parse_clauses(tw_parser *p, tw_line *line)
{
    tw_range *ranges = NULL;
    for (bool more = tw_token_accept(p, "for"); more; more = tw_token_accept(p, ",")) {
        const tw_token *first = p->token;
        const tw_syntax *item = tw_parse_expression(p);
        if (item->kind == TW_SYNTAX_NAME && tw_token_is(first, "interior")) {
            line->interior = true;
            continue;
        }
        tw_range range = tw_parse_range(p, item);
        tw_parse_check_range(p, &range, ranges, line->range_count);
        TW_PUSH(p->front.arena, ranges, line->range_count, range);
    }
    line->ranges = ranges;
    if (tw_token_accept(p, "where"))
        line->condition = tw_parse_expression(p);
    if (tw_token_is(p->token, "for"))
        tw_front_fail(&p->front, p->token->at,
                      "a statement has one `for`, before `where`: separate its ranges with commas");
}

static void add_pair(tw_parser *p, tw_line *line, const tw_syntax *left, const tw_syntax *right)
{
    int count = line->count;
    if (count == TW_MAX_ENTRIES)
        tw_front_fail(&p->front, left->at, "more than %d names on the left", TW_MAX_ENTRIES);
    TW_PUSH(p->front.arena, line->left, count, left);
    TW_PUSH(p->front.arena, line->right, line->count, right);
}

static void parse_assignment(tw_parser *p, tw_line *line)
{
    const tw_syntax *target = tw_parse_target(p);
    if (tw_token_accept(p, "+="))
        line->assignment = TW_ASSIGN_ADD;
    else if (tw_token_accept(p, "-="))
        line->assignment = TW_ASSIGN_SUB;
    else if (!tw_token_accept(p, "="))
        tw_token_unexpected(p, "`=`, `+=` or `-=`");
    add_pair(p, line, target, tw_parse_expression(p));
    parse_clauses(p, line);
}

static void parse_emit(tw_parser *p, tw_line *line)
{
    line->kind = TW_LINE_EMIT;
    do
        add_pair(p, line, tw_parse_name(p, "the name of a list"), NULL);
    while (tw_token_accept(p, ","));
    tw_token_expect(p, "=");
    for (int k = 0; k < line->count; k++) {
        line->right[k] = tw_parse_expression(p);
        if (tw_token_accept(p, ",") != (k + 1 < line->count))
            tw_front_fail(&p->front, line->at, "`emit` needs one value for each list: %d here",
                          line->count);
    }
    parse_clauses(p, line);
}

static void parse_call(tw_parser *p, tw_line *line)
{
    line->kind = TW_LINE_CALL;
    line->callee = tw_parse_name(p, "the name of a kernel");
    if (!tw_token_accept(p, "("))
        return;
    while (!tw_token_accept(p, ")")) {
        const tw_syntax *replaced = tw_parse_name(p, "`tensor=other`");
        tw_token_expect(p, "=");
        add_pair(p, line, replaced, tw_parse_name(p, "the name of a declared tensor"));
        if (!tw_token_is(p->token, ")"))
            tw_token_expect(p, ",");
    }
}

static bool accept_keyword(tw_parser *p, const char *keyword)
{
    return p->token[1].kind == TW_TOKEN_NAME && tw_token_accept(p, keyword);
}

static void end_line(tw_parser *p)
{
    if (p->token->kind > TW_TOKEN_BREAK)
        tw_token_unexpected(p, "an operator or the end of the statement");
    p->token += p->token->kind == TW_TOKEN_BREAK;
}

static tw_line *add_line(tw_parser *p, tw_lines *lines, size_t at)
{
    tw_line *line = TW_NEW(p->front.arena, tw_line, 1);
    line->at = at;
    TW_PUSH(p->front.arena, lines->lines, lines->count, line);
    return line;
}

static void parse_text(tw_parser *p, const tw_yaml *node, tw_lines *lines)
{
    for (tw_tokens_open(p, node, "a statement"); p->token->kind != TW_TOKEN_END; end_line(p)) {
        tw_line *line = add_line(p, lines, p->token->at);
        if (accept_keyword(p, "emit"))
            parse_emit(p, line);
        else if (accept_keyword(p, "call"))
            parse_call(p, line);
        else
            parse_assignment(p, line);
    }
}

static const tw_syntax *parse_optional(tw_parser *p, const tw_yaml *mapping, const char *key)
{
    const tw_yaml *node = tw_yaml_find(mapping, key);
    return node ? tw_parse_scalar(p, node) : NULL;
}

static const tw_range *parse_passes(tw_parser *p, const tw_syntax *passes)
{
    tw_range *range = TW_NEW(p->front.arena, tw_range, 1);
    *range = (tw_range){.at = passes->at, .span = passes->span, .high = passes};
    if (passes->kind == TW_SYNTAX_COMPARE) {
        *range = tw_parse_range(p, passes);
        tw_parse_check_range(p, range, NULL, 0);
    }
    return range;
}

static void parse_control(tw_parser *p, const tw_yaml *node, tw_line *line)
{
    const tw_syntax *passes = parse_optional(p, node, "repeat");
    if (passes) {
        tw_yaml_check_keys(&p->front, node, "repeat, while, until, do");
        line->kind = TW_LINE_REPEAT;
        line->range_count = 1;
        line->ranges = parse_passes(p, passes);
    } else if (tw_yaml_find(node, "if")) {
        tw_yaml_check_keys(&p->front, node, "if, do, else");
        line->kind = TW_LINE_BRANCH;
    } else if (tw_yaml_find(node, "while") || tw_yaml_find(node, "until")) {
        tw_front_fail(&p->front, node->at, "a loop needs `repeat`, which caps its passes");
    } else {
        tw_front_fail(&p->front, node->at,
                      "expected a statement, `repeat:` or `if:`; YAML reads text with `: ` in it "
                      "as a mapping");
    }
    line->condition = parse_optional(p, node, passes ? "while" : "if");
    line->until = parse_optional(p, node, "until");
    const tw_yaml *body = tw_yaml_find(node, "do"), *otherwise = tw_yaml_find(node, "else");
    if (!body)
        tw_front_fail(&p->front, node->at,
                      "`%s` needs `do`, with its statements, lined up under it",
                      passes ? "repeat" : "if");
    tw_parse_statements(p, body, &line->body);
    if (otherwise)
        tw_parse_statements(p, otherwise, &line->otherwise);
}

void tw_parse_statements(tw_parser *p, const tw_yaml *node, tw_lines *lines)
{
    if (node->kind == TW_YAML_MAPPING)
        parse_control(p, node, add_line(p, lines, node->at));
    else if (node->kind == TW_YAML_SEQUENCE)
        for (int k = 0; k < node->count; k++)
            tw_parse_statements(p, node->items[k], lines);
    else if (!tw_yaml_is_null(node))
        parse_text(p, node, lines);
}

static void add_local(tw_parser *p, tw_function *function, const tw_token *name,
                      const tw_syntax *value)
{
    if (function->count == TW_MAX_ENTRIES)
        tw_front_fail(&p->front, name->at, "more than %d parameters and locals", TW_MAX_ENTRIES);
    for (int k = 0; !value && k < function->count; k++)
        if (function->locals[k].name == name->symbol)
            tw_front_fail(&p->front, name->at, "the parameter `%s` is listed twice: rename one",
                          name->symbol->text);
    TW_PUSH(p->front.arena, function->locals, function->count,
            ((tw_definition){name->symbol, value}));
}

static void parse_function_text(tw_parser *p, const tw_yaml *node, tw_function *function)
{
    for (tw_tokens_open(p, node, "an expression"); p->token->kind != TW_TOKEN_END; end_line(p)) {
        const tw_token *first = p->token;
        if (function->result)
            tw_front_fail(&p->front, function->result->at,
                          "only a function's last line is its result: write `name = ...` here");
        if (first->kind == TW_TOKEN_NAME && tw_token_is(first + 1, "=")) {
            p->token += 2;
            add_local(p, function, first, tw_parse_expression(p));
        } else {
            function->result = tw_parse_expression(p);
        }
    }
}

void tw_parse_function(tw_parser *p, const tw_yaml *key, const tw_yaml *body, tw_function *function)
{
    tw_tokens_open(p, key, "a function");
    function->name = p->token++->symbol;
    tw_token_expect(p, "(");
    while (!tw_token_accept(p, ")")) {
        add_local(p, function, tw_token_expect_name(p, "the name of a parameter"), NULL);
        if (!tw_token_is(p->token, ")"))
            tw_token_expect(p, ",");
    }
    tw_token_expect_end(p);
    function->parameter_count = function->count;
    if (body->kind != TW_YAML_SEQUENCE)
        parse_function_text(p, body, function);
    else
        for (int k = 0; k < body->count; k++)
            parse_function_text(p, body->items[k], function);
    if (!function->result)
        tw_front_fail(&p->front, key->at, "`%s` has no result: end it with an expression",
                      function->name->text);
}
