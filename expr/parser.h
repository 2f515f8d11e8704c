/* Shared by the files that turn YAML scalars into syntax. */
#ifndef TW_EXPR_PARSER_H
#define TW_EXPR_PARSER_H

#include "expr/syntax.h"
#include "expr/yaml_tree.h"

typedef struct {
    enum { TW_TOKEN_END, TW_TOKEN_BREAK, TW_TOKEN_NAME, TW_TOKEN_NUMBER, TW_TOKEN_MARK } kind;
    bool is_applied; /* a `[` whose `]` has a `(` after it, as a reduction's does */
    size_t at;
    tw_span span;
    tw_symbol *symbol;
    tw_value value;
} tw_token;

enum { TW_SYMBOL_BUCKETS = 256 };

typedef struct {
    tw_front front;
    tw_document *document;
    const tw_yaml *root;
    tw_symbol *buckets[TW_SYMBOL_BUCKETS];
    int symbol_count, nesting;

    tw_token *tokens; /* of the scalar in hand; the next scalar reuses the memory */
    int token_capacity;
    const tw_token *token; /* the next one */
} tw_parser;

/* lexer.c */

tw_symbol *tw_symbol_intern(tw_parser *p, tw_span span, size_t at);

/* Splits a scalar into tokens, with a break between statements. `what` says what belongs here. */
void tw_tokens_open(tw_parser *p, const tw_yaml *node, const char *what);

bool tw_token_is(const tw_token *token, const char *spelling);
bool tw_token_accept(tw_parser *p, const char *spelling);
void tw_token_expect(tw_parser *p, const char *spelling);
const tw_token *tw_token_expect_name(tw_parser *p, const char *what);
void tw_token_expect_end(tw_parser *p);
_Noreturn void tw_token_unexpected(tw_parser *p, const char *wanted);

/* parse_expression.c */

tw_syntax *tw_parse_expression(tw_parser *p);
tw_syntax *tw_parse_name(tw_parser *p, const char *what);

/* A name with its subscripts, if it has any. */
tw_syntax *tw_parse_target(tw_parser *p);

/* A scalar that holds one expression and nothing else. */
tw_syntax *tw_parse_scalar(tw_parser *p, const tw_yaml *node);

/* The same, or nested YAML lists of them. */
tw_syntax *tw_parse_nested(tw_parser *p, const tw_yaml *node);

/* Reads `low <= name < high` and its variants out of an expression. */
tw_range tw_parse_range(tw_parser *p, const tw_syntax *syntax);

/* Fails if `range` cannot follow the `count` others. */
void tw_parse_check_range(tw_parser *p, const tw_range *range, const tw_range *others, int count);

/* parse_statement.c */

void tw_parse_statements(tw_parser *p, const tw_yaml *node, tw_lines *lines);
void tw_parse_function(tw_parser *p, const tw_yaml *key, const tw_yaml *body,
                       tw_function *function);

/* parse_tensor.c */

tw_type tw_parse_type(tw_parser *p);
void tw_parse_tensor(tw_parser *p, const tw_yaml *node, tw_declaration *tensor);

#endif
