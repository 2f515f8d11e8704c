/* Searches what is always evaluated, through temporaries, for a subscript of one index alone. */
#include "codegen/instance/confinement.h"

#include "base/numbers.h"
#include "expr/affine.h"

enum { SEARCHED_NODES = 512, STEEPEST = 1 << 20 };

/* An index that stands for scale * the first index + shift. */
typedef struct {
    const tw_index *index;
    int64_t scale, shift;
} stand_in;

typedef struct {
    tw_confinement *found;
    int visits;
} search;

/* If the subscript depends on that index alone, makes `at` stand for the subscript. */
static bool follow(const tw_expr *subscript, stand_in *at)
{
    tw_affine affine;
    if (!tw_affine_match(subscript, &affine) || affine.count != 1)
        return false;
    int64_t factor = tw_affine_coefficient(&affine, at->index);
    if (!factor || factor / STEEPEST || at->scale / STEEPEST || at->shift / INT32_MAX ||
        affine.constant / INT32_MAX / STEEPEST)
        return false;
    at->scale *= factor;
    at->shift = at->shift * factor + affine.constant;
    return true;
}

static bool settle(search *s, stand_in at, tw_location where, const char *verb, const char *name,
                   int axis, int64_t extent)
{
    int64_t last = extent - 1, size = at.scale < 0 ? -at.scale : at.scale;
    int64_t below = at.scale < 0 ? last - at.shift : at.shift;
    *s->found = (tw_confinement){{where, NULL, name, verb, axis, true, 0, last + 1},
                                 at.scale,
                                 at.shift,
                                 -tw_divide_down(below, size),
                                 tw_divide_down(last - below, size) + 1};
    return true;
}

/* Whether a reduction is sure to evaluate its condition, or if it has none its term. */
static bool has_terms(const tw_expr *reduction)
{
    bool has = true;
    for (int i = 0; i < reduction->index_count; i++) {
        int64_t first, extent;
        has &= tw_index_range(reduction->indices[i], &first, &extent) && extent > 0;
    }
    return has;
}

static bool look_in(search *s, const tw_expr *expr, stand_in from)
{
    if (!expr || ++s->visits > SEARCHED_NODES)
        return false;
    if (expr->op == TW_OP_REDUCE)
        return has_terms(expr) && look_in(s, expr->args[expr->count - 1], from);
    bool is_lazy = expr->op >= TW_OP_IF && expr->op <= TW_OP_PICK;
    bool is_read = expr->op == TW_OP_READ && !expr->boundaries;
    for (int i = 0; i < (is_lazy ? 1 : expr->count); i++) {
        stand_in at = from;
        bool follows = (is_read || expr->op == TW_OP_TEMPORARY) && follow(expr->args[i], &at);
        if (follows && is_read)
            return settle(s, at, expr->where, "read", expr->tensor->name, i,
                          expr->tensor->extents[i]);
        stand_in within = {follows ? expr->stage->indices[i] : at.index, at.scale, at.shift};
        if (look_in(s, follows ? expr->stage->value : expr->args[i], within))
            return true;
        int64_t first, extent;
        if (follows && expr->stage->bounded && tw_index_range(within.index, &first, &extent) &&
            first == 0)
            return settle(s, at, expr->where, "read", expr->stage->name, i, extent);
    }
    return false;
}

bool tw_confinement_find(const tw_body *body, const tw_index *index, tw_confinement *found)
{
    search s = {found, 0};
    const stand_in itself = {index, 1, 0};
    if (look_in(&s, body->exprs[0], itself) || look_in(&s, body->exprs[1], itself))
        return true;
    const tw_stage *writer = body->writer;
    for (int i = 0; writer && i < writer->target->rank; i++) {
        stand_in at = itself;
        if (follow(writer->subscripts[i], &at))
            return settle(&s, at, writer->where, "written", writer->target->name, i,
                          writer->target->extents[i]);
        if (look_in(&s, writer->subscripts[i], itself))
            return true;
    }
    return false;
}
