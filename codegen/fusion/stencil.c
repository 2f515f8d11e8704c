/* Finds the layers of a stencil, and then, from the statement back, how far each is read.
 *
 * A tile computes a layer over the box around its reads, conditional ones included, so nothing may
 * fail anywhere in that box. */
#include "codegen/fusion/stencil.h"

#include <math.h>

#include "base/numbers.h"
#include "codegen/fusion/proofs.h"
#include "codegen/graph.h"

static const int64_t farthest = INT64_C(1) << 40;

typedef struct {
    tw_arena *arena;
    tw_survey *survey;
    tw_stencil *stencil;
    tw_layer *layer; /* whose formula is in hand */
    int *seen;       /* by expression id: the last layer that met it, from 1 */
    double times;
    int depth;
    bool has_shift, has_failed;
} finder;

/* Of constants and scalars alone. */
static bool same_formula(const tw_expr *a, const tw_expr *b)
{
    bool same = a->op == b->op && a->type == b->type && a->count == b->count;
    if (same && a->op == TW_OP_CONSTANT) {
        tw_value x = a->constant, y = b->constant;
        return x.integer == y.integer && x.real == y.real && x.imag == y.imag &&
               !signbit(x.real) == !signbit(y.real) && !signbit(x.imag) == !signbit(y.imag);
    }
    same = same && (a->op == TW_OP_READ ? a->tensor == b->tensor : a->op > TW_OP_REDUCE);
    for (int k = 0; same && k < a->count; k++)
        same = same_formula(a->args[k], b->args[k]);
    return same;
}

static bool same_edge(tw_edge a, tw_edge b)
{
    if (a.rule != b.rule || a.value == b.value)
        return a.rule == b.rule;
    return same_formula(a.value, b.value);
}

/* A call may give one tensor different rules in different reads. */
static bool same_source(const tw_expr *a, const tw_expr *b)
{
    if (a->op != b->op || a->op == TW_OP_TEMPORARY)
        return a->op == b->op && a->stage == b->stage;
    bool same = a->tensor == b->tensor && a->boundaries && b->boundaries;
    for (int k = 0; same && k < a->count; k++)
        same = same_edge(a->boundaries[k].low, b->boundaries[k].low) &&
               same_edge(a->boundaries[k].high, b->boundaries[k].high);
    return same;
}

static bool has_counter(const tw_survey *survey, const tw_expr *read)
{
    tw_affine form;
    for (int k = 0; k < read->count; k++) {
        if (!tw_affine_match(read->args[k], &form))
            continue;
        for (int t = 0; t < form.count; t++)
            if (survey->is_counter[form.terms[t].index->id])
                return true;
    }
    return false;
}

/* Whatever else is read stays where it is, for the planner to inline or store. */
static bool is_layer(const tw_survey *survey, const tw_expr *expr)
{
    if ((expr->op != TW_OP_READ && expr->op != TW_OP_TEMPORARY) || !expr->count ||
        expr->count > TW_MAX_STENCIL_RANK || has_counter(survey, expr))
        return false;
    return expr->op == TW_OP_READ ? expr->boundaries != NULL
                                  : !survey->stages[expr->stage->id].sums;
}

int tw_stencil_layer(const tw_stencil *s, const tw_expr *read)
{
    if (!is_layer(s->survey, read))
        return TW_NONE;
    for (int n = 0; n < s->count; n++)
        if (s->layers[n].read == read ||
            (s->layers[n].read && same_source(s->layers[n].read, read)))
            return n;
    return TW_NONE;
}

static bool collect(void *context, const tw_expr *expr)
{
    finder *f = context;
    tw_stencil *s = f->stencil;
    f->has_failed |= tw_survey_is_long(f->survey, expr) || s->count + f->depth >= TW_MAX_LAYERS;
    if (f->has_failed || !is_layer(f->survey, expr))
        return !f->has_failed;
    const tw_stage *stage = expr->op == TW_OP_TEMPORARY ? expr->stage : NULL;
    for (int k = 0; stage && k < expr->count; k++)
        f->has_shift |= expr->args[k]->count > 0;
    if (tw_stencil_layer(s, expr) != TW_NONE)
        return false;
    f->depth++;
    tw_visit_expr(stage ? stage->value : NULL, collect, f);
    f->depth--;
    TW_PUSH(f->arena, s->layers, s->count, ((tw_layer){stage, expr, .rank = expr->count}));
    return false;
}

static int own_axis(const tw_layer *layer, const tw_index *index)
{
    for (int k = 0; k < layer->rank; k++)
        if (layer->stage->indices[k] == index)
            return k;
    return TW_NONE;
}

/* Tiles can move a subscript only if it has one index of the statement, in single steps. */
static TW_OWN_FRAME tw_reach find_reach(finder *f, const tw_expr *subscript, unsigned *own)
{
    tw_affine form;
    if (!tw_affine_match(subscript, &form)) {
        f->has_failed = true;
        return (tw_reach){0};
    }
    double least = (double)form.constant, most = least;
    unsigned follows = 0, stuck = 0;
    for (int t = 0; t < form.count; t++) {
        int k = own_axis(f->layer, form.terms[t].index);
        tw_span span = {0};
        f->has_failed |= k == TW_NONE && !tw_span_of_index(form.terms[t].index, &span);
        tw_reach term = k == TW_NONE ? (tw_reach){span.first, span.first + span.extent - 1, 0}
                                     : f->layer->axes[k];
        double by = (double)form.terms[t].coefficient;
        least += by * (double)(by > 0 ? term.least : term.most);
        most += by * (double)(by > 0 ? term.most : term.least);
        f->has_failed |= !(-(double)farthest < least && most < (double)farthest);
        stuck |= term.follows && (by != 1 || follows) ? follows | term.follows : 0;
        follows |= term.follows;
        *own |= k == TW_NONE ? 0 : 1U << k;
    }
    f->has_failed |= !(-(double)farthest < least && least <= most && most < (double)farthest);
    f->stencil->whole |= stuck;
    return f->has_failed ? (tw_reach){0} : (tw_reach){(int64_t)least, (int64_t)most, follows};
}

static bool is_within(tw_reach reach, const tw_index *index)
{
    return index->low->op == TW_OP_CONSTANT && index->high->op == TW_OP_CONSTANT &&
           reach.least >= index->low->constant.integer &&
           reach.most < index->high->constant.integer;
}

static bool is_readable(const tw_expr *read, int k, tw_reach reach, bool is_linked)
{
    if (read->op == TW_OP_TEMPORARY)
        return (is_linked && !read->stage->bounded) || is_within(reach, read->stage->indices[k]);
    int64_t extent = read->tensor->extents[k];
    const tw_boundary *rules = read->boundaries ? &read->boundaries[k] : NULL;
    if (reach.least >= 0 && reach.most < extent)
        return true;
    if (!rules || !extent)
        return false;
    /* A reflection may pass the far end. */
    return (rules->low.rule && rules->high.rule) ||
           (rules->low.rule && reach.least >= -extent && reach.most < extent) ||
           (rules->high.rule && reach.least >= 0 && reach.most < 2 * extent);
}

static void widen(tw_stencil *s, tw_layer *layer, int k, tw_reach reach)
{
    tw_reach *axis = &layer->axes[k];
    if (layer->is_reached) {
        s->whole |= axis->follows != reach.follows ? axis->follows | reach.follows : 0;
        reach = (tw_reach){tw_min(axis->least, reach.least), tw_max(axis->most, reach.most),
                           axis->follows | reach.follows};
    }
    *axis = reach;
}

static TW_OWN_FRAME bool reads_other_elements(finder *f, const tw_expr *read)
{
    const tw_stage *stage = f->stencil->stage;
    if (read->op == TW_OP_TEMPORARY)
        return tw_stencil_layer(f->stencil, read) == TW_NONE &&
               tw_survey_depends(f->survey, &(tw_statement){.stage = read->stage}, stage);
    if (read->tensor != stage->target)
        return false;
    bool is_same = f->layer->stage == stage;
    for (int k = 0; is_same && k < read->count; k++) {
        tw_affine here, written;
        is_same = tw_affine_match(read->args[k], &here) &&
                  tw_affine_match(stage->subscripts[k], &written) &&
                  tw_forms_equal(&here, &written);
    }
    return !is_same;
}

static void note_read(finder *f, const tw_expr *read, bool is_new)
{
    tw_stencil *s = f->stencil;
    int n = tw_stencil_layer(s, read);
    for (int k = 0; k < read->count; k++) {
        tw_reach reach = find_reach(f, read->args[k], &(unsigned){0});
        f->has_failed |= !is_readable(read, k, reach, n != TW_NONE);
        if (n != TW_NONE)
            widen(s, &s->layers[n], k, reach);
        if (read->op == TW_OP_READ && read->boundaries)
            f->has_failed |= !tw_prove_safe(read->boundaries[k].low.value) ||
                             !tw_prove_safe(read->boundaries[k].high.value);
    }
    s->reads_target |= reads_other_elements(f, read);
    if (n == TW_NONE) {
        f->has_failed |= read->op == TW_OP_TEMPORARY && !tw_prove_safe(read->stage->value);
        f->layer->work += is_new && read->count ? f->times : 0;
        return;
    }
    s->layers[n].is_reached = true;
    s->layers[n].reads++;
    if (is_new)
        TW_PUSH(f->arena, f->layer->links, f->layer->link_count, ((tw_link){n, read, f->times}));
}

static bool measure(void *context, const tw_expr *expr);

static void note_reduction(finder *f, const tw_expr *expr)
{
    double outside = f->times;
    for (int k = 0; k < expr->index_count; k++)
        f->has_failed |= expr->indices[k]->low->op != TW_OP_CONSTANT ||
                         expr->indices[k]->high->op != TW_OP_CONSTANT;
    f->times *= tw_span_volume(expr->indices, expr->index_count);
    f->layer->work += f->times;
    for (int k = 0; k < expr->count; k++)
        tw_visit_expr(expr->args[k], measure, f);
    f->times = outside;
}

static void note_pick(finder *f, const tw_expr *expr)
{
    tw_reach reach = find_reach(f, expr->args[0], &f->layer->picks);
    f->has_failed |= reach.least < 0 || reach.most >= expr->count - 1;
    f->stencil->whole |= reach.follows;
}

static bool measure(void *context, const tw_expr *expr)
{
    finder *f = context;
    int number = (int)(f->layer - f->stencil->layers) + 1;
    bool is_new = f->seen[expr->id] != number;
    f->seen[expr->id] = number;
    if (expr->op == TW_OP_READ || expr->op == TW_OP_TEMPORARY) {
        note_read(f, expr, is_new);
        return false;
    }
    if (expr->op == TW_OP_REDUCE) {
        note_reduction(f, expr);
        return false;
    }
    if (expr->op == TW_OP_PICK)
        note_pick(f, expr);
    if (expr->op == TW_OP_FLOOR_DIV || expr->op == TW_OP_MOD || expr->op == TW_OP_POW)
        f->has_failed |= tw_type_is_integer(expr->type) && (expr->args[1]->op != TW_OP_CONSTANT ||
                                                            expr->args[1]->constant.integer <= 0);
    f->layer->work += is_new ? f->times * tw_operation_cost(expr) : 0;
    return !f->has_failed;
}

/* Each index must have a constant range, and tell the elements that are written apart. */
static void measure_target(finder *f)
{
    tw_stencil *s = f->stencil;
    tw_layer *layer = f->layer;
    unsigned told = 0;
    for (int k = 0; k < layer->rank; k++) {
        const tw_index *index = s->stage->indices[k];
        tw_span span = {0};
        f->has_failed |= !tw_span_of_index(index, &span) || !span.extent;
        layer->axes[k] = (tw_reach){span.first, span.first + span.extent - 1, 1U << k};
        f->has_failed |= !is_within(layer->axes[k], index);
        s->blocks[k] = s->extents[k] = span.extent;
    }
    for (int k = 0; !f->has_failed && k < s->stage->target->rank; k++) {
        unsigned own = 0;
        tw_reach reach = find_reach(f, s->stage->subscripts[k], &own);
        f->has_failed |= reach.least < 0 || reach.most >= s->stage->target->extents[k];
        told |= __builtin_popcount(own) == 1 ? own : 0;
    }
    f->has_failed |= told != (1U << layer->rank) - 1;
}

bool tw_stencil_find(tw_arena *arena, tw_survey *survey, const tw_stage *stage, tw_stencil *s)
{
    *s = (tw_stencil){survey, .stage = stage};
    if (stage->condition || !stage->index_count || stage->index_count > TW_MAX_STENCIL_RANK)
        return false;
    finder f = {arena, survey, s, .times = 1};
    tw_visit_expr(stage->value, collect, &f);
    if (f.has_failed || !f.has_shift)
        return false;
    TW_PUSH(arena, s->layers, s->count, ((tw_layer){stage, .rank = stage->index_count}));
    s->lanes = TW_LINE_BYTES / tw_types[stage->value->type].size;
    f.seen = TW_NEW(arena, int, survey->program->expr_count);
    f.layer = &s->layers[s->count - 1];
    measure_target(&f);
    for (int n = s->count - 1; n >= 0 && !f.has_failed; n--) {
        tw_layer *layer = f.layer = &s->layers[n];
        if (!layer->stage)
            continue;
        /* Another statement might add its terms in another order. */
        const tw_facts *facts = &survey->stages[layer->stage->id];
        f.has_failed |= layer->read && facts->has_reduction && facts->reads != layer->reads;
        layer->is_shared |= layer->read && facts->reads != layer->reads;
        tw_visit_expr(layer->stage->value, measure, &f);
        for (int k = 0; k < layer->link_count; k++)
            s->layers[layer->links[k].layer].is_shared |= layer->is_shared;
    }
    return !f.has_failed;
}

int tw_stencil_mover(const tw_stencil *s, const tw_reach *axis)
{
    int k = axis->follows ? __builtin_ctz(axis->follows) : TW_NONE;
    return k != TW_NONE && s->blocks[k] < s->extents[k] ? k : TW_NONE;
}

int64_t tw_stencil_length(const tw_stencil *s, const tw_reach *axis)
{
    int k = tw_stencil_mover(s, axis);
    return axis->most + 1 - axis->least - (k == TW_NONE ? 0 : s->extents[k] - s->blocks[k]);
}
