/* Tells sites from components, and stencils from pointwise formulas, by the spec's text alone. So
 * all kernels of a spec get the same answers. */
#include "expr/grids.h"

#include <string.h>

#include "expr/syntax.h"

enum { LONGEST_COMPONENT_AXIS = 32, MOST_COMPONENTS = 256 };

static int count_components(const tw_declaration *tensor, uint32_t axes)
{
    int count = 1;
    for (int axis = 0; axis < tensor->rank && count <= MOST_COMPONENTS; axis++)
        count *= axes >> axis & 1 ? (int)tensor->extents[axis]->value.integer : 1;
    return count;
}

static uint32_t find_components(const tw_declaration *tensor)
{
    uint32_t axes = 0;
    for (int axis = 0; tensor->extents && axis < tensor->rank; axis++) {
        const tw_syntax *extent = tensor->extents[axis];
        if (extent->kind != TW_SYNTAX_NUMBER || !tw_type_is_integer(extent->value.type) ||
            extent->value.integer < 1 || extent->value.integer > LONGEST_COMPONENT_AXIS)
            continue;
        axes |= 1U << axis;
    }
    return __builtin_popcount(axes) < tensor->rank &&
                   count_components(tensor, axes) <= MOST_COMPONENTS
               ? axes
               : 0;
}

uint32_t tw_document_components(const tw_document *document, const char *name)
{
    for (int t = 0; t < document->tensor_count; t++)
        if (strcmp(document->tensors[t].name->text, name) == 0)
            return find_components(&document->tensors[t]);
    return 0;
}

static bool shifts(const tw_syntax *syntax)
{
    for (int k = 0; k < syntax->count; k++) {
        const tw_syntax *arg = syntax->args[k];
        bool is_plain = arg->kind == TW_SYNTAX_NAME || arg->kind == TW_SYNTAX_NUMBER;
        if ((syntax->kind == TW_SYNTAX_ELEMENT && !is_plain) || shifts(arg))
            return true;
    }
    return false;
}

static bool any_line_shifts(tw_lines lines)
{
    for (int l = 0; l < lines.count; l++) {
        const tw_line *line = lines.lines[l];
        bool has_formulas = line->kind == TW_LINE_ASSIGN || line->kind == TW_LINE_EMIT;
        for (int k = 0; has_formulas && k < line->count; k++)
            if (shifts(line->left[k]) || shifts(line->right[k]))
                return true;
        if (any_line_shifts(line->body) || any_line_shifts(line->otherwise))
            return true;
    }
    return false;
}

/* Whether every kernel would run on sub-lattices. A wrong answer costs only time. */

typedef struct counter {
    const tw_symbol *name;
    const struct counter *outer;
} counter;

static bool is_field(const tw_declaration *tensor)
{
    return tensor->extents &&
           (tensor->rank > 1 ||
            (tensor->rank == 1 && (tensor->type_name >= 0 || tw_type_is_complex(tensor->type))));
}

static bool have_one_lattice(const tw_declaration *a, const tw_declaration *b)
{
    uint32_t left = ~find_components(a) & ((1ULL << a->rank) - 1);
    uint32_t right = ~find_components(b) & ((1ULL << b->rank) - 1);
    for (; left && right; left &= left - 1, right &= right - 1) {
        tw_span x = a->extents[__builtin_ctz(left)]->span,
                y = b->extents[__builtin_ctz(right)]->span;
        if (x.end - x.begin != y.end - y.begin ||
            memcmp(x.begin, y.begin, (size_t)(x.end - x.begin)) != 0)
            return false;
    }
    return left == right && a->column_major == b->column_major && a->type_name == b->type_name &&
           (a->type_name >= 0 || tw_types[a->type].part == tw_types[b->type].part);
}

/* Whether it is made of indices and of what is known before a run. */
static bool is_static(const tw_syntax *syntax, const counter *counters)
{
    bool is_named = syntax->kind == TW_SYNTAX_NAME || syntax->kind == TW_SYNTAX_ELEMENT;
    bool is = syntax->kind < TW_SYNTAX_LIST &&
              !(is_named && syntax->name->declared == TW_DECLARED_TENSOR);
    for (const counter *c = counters; is && is_named && c; c = c->outer)
        is = c->name != syntax->name;
    for (int k = 0; is && k < syntax->count; k++)
        is = is_static(syntax->args[k], counters);
    return is;
}

static bool is_shift(const tw_syntax *subscript)
{
    bool is = subscript->kind == TW_SYNTAX_CHAIN && subscript->args[0]->kind == TW_SYNTAX_NAME &&
              subscript->args[0]->name->declared == TW_UNDECLARED;
    for (int k = 1; is && k < subscript->count; k++)
        is = subscript->links[k - 1].op == TW_OP_ADD || subscript->links[k - 1].op == TW_OP_SUB;
    return is;
}

static bool has_uniform_subscripts(const tw_document *document, const tw_syntax *element,
                                   const counter *counters)
{
    const tw_declaration *tensor = element->name->declared == TW_DECLARED_TENSOR
                                       ? &document->tensors[element->name->place]
                                       : NULL;
    if (tensor ? !is_field(tensor) : element->name->declared != TW_UNDECLARED)
        return true;
    uint32_t components = tensor ? find_components(tensor) : 0;
    for (int axis = 0; axis < element->count; axis++) {
        const tw_syntax *subscript = element->args[axis];
        tw_edge_rule rule = tensor && tensor->edges && axis < tensor->rank
                                ? tensor->edges[(ptrdiff_t)2 * axis].rule
                                : TW_EDGE_NONE;
        bool wraps = rule == TW_EDGE_PERIODIC || rule == TW_EDGE_ANTIPERIODIC;
        if (axis < TW_MAX_RANK && components >> axis & 1)
            continue;
        if (!is_static(subscript, counters) ||
            (subscript->count && !(wraps && is_shift(subscript))))
            return false;
    }
    return true;
}

static bool is_uniform(const tw_document *document, const tw_syntax *syntax,
                       const counter *counters)
{
    bool is =
        syntax->kind != TW_SYNTAX_ELEMENT || has_uniform_subscripts(document, syntax, counters);
    for (int k = 0; is && syntax->kind == TW_SYNTAX_REDUCE && k < syntax->range_count; k++)
        is = !syntax->ranges[k].high && syntax->reducer != TW_REDUCE_ARGMIN &&
             syntax->reducer != TW_REDUCE_ARGMAX;
    for (int k = 0; is && k < syntax->count; k++)
        is = is_uniform(document, syntax->args[k], counters);
    return is;
}

static bool are_uniform(const tw_document *document, tw_lines lines, const counter *counters)
{
    bool are = true;
    for (int l = 0; are && l < lines.count; l++) {
        const tw_line *line = lines.lines[l];
        bool has_formulas = line->kind == TW_LINE_ASSIGN || line->kind == TW_LINE_EMIT;
        counter own = {line->kind == TW_LINE_REPEAT ? line->ranges->name : NULL, counters};
        are = !(has_formulas && (line->range_count || line->interior)) &&
              are_uniform(document, line->body, &own) &&
              are_uniform(document, line->otherwise, counters);
        for (int k = 0; are && has_formulas && k < line->count; k++)
            are = is_uniform(document, line->left[k], counters) && !shifts(line->left[k]) &&
                  is_uniform(document, line->right[k], counters);
    }
    return are;
}

static bool is_uniform_spec(const tw_document *document)
{
    const tw_declaration *first = NULL;
    bool is = true;
    for (int t = 0; is && t < document->tensor_count; t++) {
        if (!is_field(&document->tensors[t]))
            continue;
        first = first ? first : &document->tensors[t];
        is = have_one_lattice(first, &document->tensors[t]);
    }
    for (int k = 0; is && k < document->outline.kernel_count; k++)
        is = are_uniform(document, document->kernels[k].body, NULL);
    return is;
}

tw_grid_survey tw_document_survey(const tw_document *document)
{
    tw_grid_survey survey = {.text = document->source.text, .length = document->source.length};
    for (int t = 0; t < document->tensor_count; t++) {
        uint32_t axes = find_components(&document->tensors[t]);
        int count = axes ? count_components(&document->tensors[t], axes) : 0;
        survey.components = count > survey.components ? count : survey.components;
    }
    for (int k = 0; k < document->outline.kernel_count; k++)
        survey.has_shifts |= any_line_shifts(document->kernels[k].body);
    survey.is_uniform = is_uniform_spec(document);
    return survey;
}
