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
    return survey;
}
