/* Tokens: names, numbers and marks, and the breaks between the statements of a block. */
#include <errno.h>
#include <locale.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "expr/parser.h"

enum { MAX_NUMBER_BYTES = 400 };

/* What word processors and papers put in place of the ASCII. */
static const struct {
    uint32_t code;
    const char *what, *ascii;
} lookalikes[] = {
    {0x2212, "a Unicode minus", "-"},
    {0x2010, "a Unicode hyphen", "-"},
    {0x2013, "an en dash", "-"},
    {0x2014, "an em dash", "-"},
    {0x00d7, "a multiplication sign", "*"},
    {0x00b7, "a middle dot", "*"},
    {0x22c5, "a dot operator", "*"},
    {0x2217, "a Unicode asterisk", "*"},
    {0x00f7, "a division sign", "/"},
    {0x2264, "a Unicode comparison", "<="},
    {0x2265, "a Unicode comparison", ">="},
    {0x2260, "a Unicode comparison", "!="},
    {0x00b2, "a superscript", "^2"},
    {0x00b3, "a superscript", "^3"},
    {0x00a0, "a no-break space", " "},
};

typedef struct {
    tw_parser *parser;
    const tw_yaml *node;
    const char *next;
    int count, depth;
    int open[TW_MAX_NESTING]; /* the tokens of the open brackets */
    int last_closed;          /* the opening token of the bracket that closed last */
} lexer;

static size_t offset_of(const lexer *l, const char *c)
{
    return l->node->offsets[c - l->node->text];
}

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static bool is_among(char c, const char *set)
{
    return c && strchr(set, c);
}

/* libyaml has already checked the encoding. */
static uint32_t decode(const char **text)
{
    uint32_t code = (unsigned char)*(*text)++;
    if (code >= 0x80)
        code &= 0x1fU >> ((code >= 0xe0) + (code >= 0xf0));
    while (tw_utf8_continues(**text))
        code = code << 6 | ((unsigned char)*(*text)++ & 0x3fU);
    return code;
}

/* Beyond ASCII, everything but the blocks of punctuation, spaces and operators. */
static bool is_letter(const char *text)
{
    uint32_t code = decode(&text);
    if (code < 0xc0)
        return ((code | 0x20) >= 'a' && (code | 0x20) <= 'z') || code == '_' || code == 0xb5;
    return code != 0xd7 && code != 0xf7 && !(code >= 0x2000 && code < 0x2080) &&
           !(code >= 0x2190 && code < 0x2c00) && !(code >= 0x3000 && code < 0x3040) &&
           !(code >= 0xfe00 && code <= 0xff20);
}

tw_symbol *tw_symbol_intern(tw_parser *p, tw_span span, size_t at)
{
    size_t length = (size_t)(span.end - span.begin), hash = 0;
    if (length > TW_MAX_NAME_BYTES)
        tw_front_fail(&p->front, at, "a name is longer than %d bytes", TW_MAX_NAME_BYTES);
    for (size_t k = 0; k < length; k++)
        hash = hash * 31 + (unsigned char)span.begin[k];
    tw_symbol **bucket = &p->buckets[hash % TW_SYMBOL_BUCKETS];
    for (tw_symbol *symbol = *bucket; symbol; symbol = symbol->next)
        if (strncmp(symbol->text, span.begin, length) == 0 && !symbol->text[length])
            return symbol;
    if (++p->symbol_count > TW_MAX_NAMES)
        tw_front_fail(&p->front, at, "more than %d different names", TW_MAX_NAMES);
    tw_symbol *symbol = TW_NEW(p->front.arena, tw_symbol, 1);
    symbol->text = tw_arena_string(p->front.arena, span.begin, length);
    symbol->kernel = -1;
    symbol->next = *bucket;
    *bucket = symbol;
    return symbol;
}

static const char *skip_digits(const char *c)
{
    return c + strspn(c, "0123456789");
}

/* The host program may have a locale with a decimal comma. */
static double read_float(lexer *l, const tw_token *token, const char *end)
{
    tw_front *front = &l->parser->front;
    char digits[MAX_NUMBER_BYTES + 1] = "";
    if (end - l->next > MAX_NUMBER_BYTES)
        tw_front_fail(front, token->at, "a number is longer than %d digits", MAX_NUMBER_BYTES);
    memcpy(digits, l->next, (size_t)(end - l->next));
    char *exponent = strpbrk(digits, "dD");
    if (exponent)
        *exponent = 'e';
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    if (!plain)
        longjmp(*front->arena->guard, 1);
    double value = strtod_l(digits, NULL, plain);
    freelocale(plain);
    if (isinf(value))
        tw_front_fail(front, token->at, "this number is too large for f64: write `inf`");
    return value;
}

static const char *read_integer(lexer *l, tw_token *token, int base)
{
    char *end;
    errno = 0;
    uint64_t value = strtoull(l->next, &end, base);
    if (errno)
        tw_front_fail(&l->parser->front, token->at,
                      "this integer does not fit in 64 bits: add `.0` to make it a float");
    token->value = (tw_value){value > INT64_MAX ? TW_U64 : TW_I64, (int64_t)value, 0, 0};
    return end;
}

static const char *read_number(lexer *l, tw_token *token)
{
    const char *start = l->next, *whole = skip_digits(start), *end = whole;
    if (*end == '.')
        end = skip_digits(end + 1);
    if (is_among(*end, "eEdD") && is_digit(end[1 + is_among(end[1], "+-")]))
        end = skip_digits(end + 2);
    if (start[0] == '0' && is_among(start[1], "xX"))
        end = read_integer(l, token, 16);
    else if (is_among(*end, "jJ"))
        token->value = (tw_value){TW_C128, 0, 0, read_float(l, token, end++)};
    else if (end > whole)
        token->value = (tw_value){TW_F64, 0, read_float(l, token, end), 0};
    else
        end = read_integer(l, token, 10);
    if (*end && (is_letter(end) || is_digit(*end) || *end == '.'))
        tw_front_fail(&l->parser->front, offset_of(l, end),
                      "malformed number: write a product as `2*x`, an imaginary number as `2j`");
    return end;
}

static _Noreturn void refuse_character(lexer *l, size_t at)
{
    const char *end = l->next;
    uint32_t code = decode(&end);
    for (int k = 0; k < TW_COUNT(lookalikes); k++)
        if (lookalikes[k].code == code)
            tw_front_fail(&l->parser->front, at, "this is %s (U+%04X): type `%s` instead",
                          lookalikes[k].what, code, lookalikes[k].ascii);
    if (code > ' ' && code < 0x7f)
        tw_front_fail(&l->parser->front, at, "`%c` has no meaning here: remove it", (char)code);
    tw_front_fail(&l->parser->front, at, "the character U+%04X has no meaning here: remove it",
                  code);
}

static const char *read_mark(lexer *l, const tw_token *token)
{
    const char *c = l->next;
    if ((is_among(*c, "*/<>") && c[1] == *c) || (is_among(*c, "<>=!+-") && c[1] == '='))
        return c + 2;
    if (!is_among(*c, "+-*/%^&|~<>=,()[]"))
        refuse_character(l, token->at);
    return c + 1;
}

static tw_token read_token(lexer *l)
{
    tw_token token = {.at = offset_of(l, l->next), .span.begin = l->next};
    const char *end = l->next;
    if (is_digit(*end) || (*end == '.' && is_digit(end[1]))) {
        token.kind = TW_TOKEN_NUMBER;
        end = read_number(l, &token);
    } else if (is_letter(end)) {
        token.kind = TW_TOKEN_NAME;
        while (*end && (is_letter(end) || is_digit(*end)))
            decode(&end);
        token.symbol = tw_symbol_intern(l->parser, (tw_span){l->next, end}, token.at);
    } else {
        token.kind = TW_TOKEN_MARK;
        end = read_mark(l, &token);
    }
    l->next = token.span.end = end;
    return token;
}

static void append(lexer *l, tw_token token)
{
    tw_parser *p = l->parser;
    if (l->count == 2 * TW_MAX_OPERATIONS)
        tw_front_fail(&p->front, token.at, "more than %d tokens in one piece of text", l->count);
    if (l->count == p->token_capacity) {
        p->tokens = tw_arena_grow(p->front.arena, p->tokens, (size_t)l->count, sizeof token);
        p->token_capacity++;
    }
    p->tokens[l->count++] = token;
}

/* Appends a break or the end, which messages place just after the last token. */
static void append_stop(lexer *l, int kind)
{
    const char *end = l->count ? l->parser->tokens[l->count - 1].span.end : l->node->text;
    size_t at = l->count ? offset_of(l, end - 1) : l->node->at;
    at += l->count && at < l->parser->front.source->length;
    append(l, (tw_token){.kind = kind, .at = at, .span = {end, end}});
}

static void match_bracket(lexer *l)
{
    tw_front *front = &l->parser->front;
    tw_token *tokens = l->parser->tokens, *token = &tokens[l->count - 1];
    char c = *token->span.begin;
    if (c == '(' && l->count > 1 && *token[-1].span.begin == ']')
        tokens[l->last_closed].is_applied = true;
    if (c == '(' || c == '[') {
        if (l->depth == TW_MAX_NESTING)
            tw_front_fail(front, token->at, "brackets are nested more than %d deep", l->depth);
        l->open[l->depth++] = l->count - 1;
    } else if (c == ')' || c == ']') {
        if (l->depth == 0)
            tw_front_fail(front, token->at, "this `%c` closes nothing: remove it", c);
        l->last_closed = l->open[--l->depth];
        char opening = *tokens[l->last_closed].span.begin, wanted = opening == '(' ? ')' : ']';
        if (c != wanted)
            tw_front_fail(front, token->at, "expected `%c` to close `%c`", wanted, opening);
    }
}

static bool is_joining_word(const tw_token *token)
{
    return tw_token_is(token, "for") || tw_token_is(token, "where") || tw_token_is(token, "and") ||
           tw_token_is(token, "or");
}

/* The words are not reserved: one that is declared, or is being assigned, is a name. */
static bool continues(const lexer *l, const tw_token *last, const tw_token *next)
{
    if (l->depth > 0 || (last->kind == TW_TOKEN_MARK && !is_among(*last->span.begin, ")]")))
        return true;
    if ((is_joining_word(last) || tw_token_is(last, "not")) && !last->symbol->declared)
        return true;
    if (next->kind == TW_TOKEN_MARK)
        return !is_among(*next->span.begin, "([~");
    const char *after = next->span.end + strspn(next->span.end, " ");
    return is_joining_word(next) && *next->span.end != '[' && after[is_among(*after, "+-")] != '=';
}

/* Skips spaces and comments, and says whether a line ended among them. */
static bool skip_blanks(lexer *l)
{
    bool new_line = false;
    while (is_among(*l->next, " \t\r\n#")) {
        new_line |= *l->next == '\n';
        l->next += *l->next == '#' ? strcspn(l->next, "\n") : 1;
    }
    return new_line;
}

void tw_tokens_open(tw_parser *p, const tw_yaml *node, const char *what)
{
    if (node->kind != TW_YAML_SCALAR)
        tw_front_fail(&p->front, node->at,
                      "expected %s, but YAML reads this as a %s: put it in quotes if it is text",
                      what, node->kind == TW_YAML_SEQUENCE ? "list" : "mapping");
    lexer l = {.parser = p, .node = node, .next = node->text};
    for (bool new_line = skip_blanks(&l); *l.next; new_line = skip_blanks(&l)) {
        tw_token token = read_token(&l);
        if (new_line && l.count > 0 && !continues(&l, &p->tokens[l.count - 1], &token))
            append_stop(&l, TW_TOKEN_BREAK);
        append(&l, token);
        match_bracket(&l);
    }
    if (l.depth > 0) {
        const tw_token *open = &p->tokens[l.open[l.depth - 1]];
        tw_front_fail(&p->front, open->at, "this `%c` is never closed", *open->span.begin);
    }
    append_stop(&l, TW_TOKEN_END);
    p->token = p->tokens;
}

bool tw_token_is(const tw_token *token, const char *spelling)
{
    size_t length = (size_t)(token->span.end - token->span.begin);
    return *token->span.begin == *spelling && strncmp(token->span.begin, spelling, length) == 0 &&
           !spelling[length];
}

bool tw_token_accept(tw_parser *p, const char *spelling)
{
    bool found = tw_token_is(p->token, spelling);
    p->token += found;
    return found;
}

void tw_token_unexpected(tw_parser *p, const char *wanted)
{
    const tw_token *token = p->token;
    if (token->kind <= TW_TOKEN_BREAK)
        tw_front_fail(&p->front, token->at, "expected %s, but the line ends", wanted);
    tw_front_fail(&p->front, token->at, "expected %s, but found `%.*s`", wanted,
                  TW_SPAN(token->span));
}

void tw_token_expect(tw_parser *p, const char *spelling)
{
    if (!tw_token_accept(p, spelling))
        tw_token_unexpected(p, tw_front_format(&p->front, "`%s`", spelling));
}

const tw_token *tw_token_expect_name(tw_parser *p, const char *what)
{
    if (p->token->kind != TW_TOKEN_NAME)
        tw_token_unexpected(p, what);
    return p->token++;
}

void tw_token_expect_end(tw_parser *p)
{
    p->token += p->token->kind == TW_TOKEN_BREAK;
    if (p->token->kind != TW_TOKEN_END)
        tw_token_unexpected(p, "nothing more");
}
