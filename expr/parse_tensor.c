/* A tensor's declaration: its type, extents, default and attributes. */
#include <strings.h>

#include "base/numbers.h"
#include "expr/parser.h"

#define TYPE_NAMES "f32, f64, c64, c128, u8, i32, u32, i64 or u64"
#define RULE_NAMES "periodic, antiperiodic, zero, constant(v), clamp, mirror, odd"

static const struct {
    const char *name;
    tw_edge_rule rule;
} rules[] = {
    {"none", TW_EDGE_NONE},     {"periodic", TW_EDGE_PERIODIC},
    {"zero", TW_EDGE_CONSTANT}, {"antiperiodic", TW_EDGE_ANTIPERIODIC},
    {"clamp", TW_EDGE_CLAMP},   {"constant", TW_EDGE_CONSTANT},
    {"mirror", TW_EDGE_MIRROR}, {"odd", TW_EDGE_ODD},
};

tw_type tw_parse_type(tw_parser *p)
{
    static const char *const refused[] = {"i8", "i16", "u16", "f16", "bf16", "bool"};
    const tw_token *token = tw_token_expect_name(p, "a type, such as `f64`");
    const char *name = token->symbol->text;
    tw_type type;
    if (tw_type_find(name, &type))
        return type;
    for (int k = 0; k < TW_COUNT(refused); k++)
        if (strcasecmp(name, refused[k]) == 0)
            tw_front_fail(&p->front, token->at, "the type `%s` is not supported: use " TYPE_NAMES,
                          name);
    tw_front_fail(&p->front, token->at, "unknown type `%s`: use " TYPE_NAMES, name);
}

static void parse_extents(tw_parser *p, tw_declaration *tensor)
{
    if (tw_token_accept(p, "*")) {
        tensor->is_list = true;
        tensor->rank = 1;
        tw_token_expect(p, "]");
        return;
    }
    while (!tw_token_accept(p, "]")) {
        if (tensor->rank == TW_MAX_RANK)
            tw_front_fail(&p->front, p->token->at, "a tensor has at most %d axes", TW_MAX_RANK);
        const tw_syntax *extent = tw_parse_expression(p);
        TW_PUSH(p->front.arena, tensor->extents, tensor->rank, extent);
        if (!tw_token_is(p->token, "]"))
            tw_token_expect(p, ",");
    }
}

static bool accept_rule(tw_parser *p, tw_edge_syntax *edge)
{
    bool has_value = tw_token_is(p->token, "constant");
    for (int k = 0; k < TW_COUNT(rules); k++) {
        if (!tw_token_accept(p, rules[k].name))
            continue;
        *edge = (tw_edge_syntax){rules[k].rule, NULL};
        if (has_value) {
            tw_token_expect(p, "(");
            edge->value = tw_parse_expression(p);
            tw_token_expect(p, ")");
        }
        return true;
    }
    return false;
}

static void parse_axis_rule(tw_parser *p, tw_edge_syntax *ends)
{
    bool found = accept_rule(p, &ends[0]);
    ends[1] = ends[0];
    if (!found || (tw_token_accept(p, "/") && !accept_rule(p, &ends[1])))
        tw_token_unexpected(p, "a boundary rule (" RULE_NAMES ", none)");
}

static void parse_boundary(tw_parser *p, tw_declaration *tensor)
{
    size_t at = p->token->at;
    tw_edge_syntax *edges = TW_NEW(p->front.arena, tw_edge_syntax, 2 * tensor->rank + 2);
    bool by_axis = tw_token_accept(p, "boundary");
    if (!by_axis && !accept_rule(p, edges))
        tw_token_unexpected(p, "an attribute (" RULE_NAMES ", boundary(...), column-major, temp, "
                               "replicated, distributed, served, computed)");
    if (!tensor->extents)
        tw_front_fail(&p->front, at, "only an array can have a boundary rule: remove it");
    if (tensor->edges)
        tw_front_fail(&p->front, at, "a second boundary rule: write `boundary(first, second)`");
    tensor->edges = edges;
    if (!by_axis) {
        for (int k = 1; k < 2 * tensor->rank; k++)
            edges[k] = edges[0];
        return;
    }
    tw_token_expect(p, "(");
    for (int axis = 0; axis < tensor->rank; axis++, edges += 2) {
        parse_axis_rule(p, edges);
        if (tw_token_accept(p, ",") != (axis + 1 < tensor->rank))
            tw_front_fail(&p->front, at, "`boundary` needs one rule for each axis: %d here",
                          tensor->rank);
    }
    tw_token_expect(p, ")");
}

static bool accept_placement(tw_parser *p)
{
    return tw_token_accept(p, "replicated") || tw_token_accept(p, "distributed") ||
           tw_token_accept(p, "served") || tw_token_accept(p, "computed");
}

static void parse_attributes(tw_parser *p, tw_declaration *tensor)
{
    bool is_placed = false;
    while (p->token->kind != TW_TOKEN_END) {
        const tw_token *first = p->token;
        if (tw_token_accept(p, "temp")) {
            tensor->is_temp = true;
        } else if (tw_token_accept(p, "column")) {
            tw_token_expect(p, "-");
            tw_token_expect(p, "major");
            tensor->column_major = true;
        } else if (accept_placement(p)) {
            if (is_placed)
                tw_front_fail(&p->front, first->at, "a second placement: keep only one");
            is_placed = true;
            tensor->is_computed = tw_token_is(first, "computed");
        } else if (!tensor->initial && tw_token_accept(p, "=")) {
            if (tensor->rank > 0)
                tw_front_fail(&p->front, first->at,
                              "only a scalar can have a default: put a table under `constants`");
            tensor->initial = tw_parse_expression(p);
        } else {
            parse_boundary(p, tensor);
        }
        if (tensor->is_temp && (tensor->initial || tensor->is_list || tensor->is_computed))
            tw_front_fail(&p->front, first->at,
                          "`temp` is scratch that starts as zeros: it cannot have a default, be a "
                          "list or be `computed`");
    }
}

void tw_parse_tensor(tw_parser *p, const tw_yaml *node, tw_declaration *tensor)
{
    tw_tokens_open(p, node, "a declaration, such as `f64[M, N]`");
    const tw_symbol *type = p->token->symbol;
    tensor->type_name = type && type->declared == TW_DECLARED_TYPE ? type->place : -1;
    if (tensor->type_name < 0) {
        tensor->type = tw_parse_type(p);
    } else {
        tensor->type = p->document->type_defaults[tensor->type_name];
        p->token++;
    }
    if (tw_token_is(p->token, "("))
        tw_front_fail(&p->front, p->token->at, "extents go in square brackets, as in `f64[M, N]`");
    if (tw_token_accept(p, "["))
        parse_extents(p, tensor);
    parse_attributes(p, tensor);
}
