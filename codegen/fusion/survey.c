/* Gathers the facts about temporaries in one pass forwards and one backwards. */
#include "codegen/fusion/survey.h"

#include <math.h>
#include <string.h>

#include "codegen/fusion/proofs.h"
#include "codegen/instance/unrolling.h"

enum { DIVISION_COST = 10, FUNCTION_COST = 20 };

typedef struct {
    tw_arena *arena;
    tw_survey *survey;
    tw_facts *facts;        /* of the formula being read */
    const tw_index **bound; /* the indices in scope */
    int bound_count;
    bool in_reduction, in_product; /* the latter: only products lie between here and a sum */
} reader;

double tw_operation_cost(const tw_expr *expr)
{
    if (expr->op >= TW_OP_CBRT || (expr->op == TW_OP_POW && expr->args[1]->op != TW_OP_CONSTANT))
        return FUNCTION_COST;
    if (expr->op >= TW_OP_SQRT || (expr->op >= TW_OP_DIV && expr->op <= TW_OP_MOD))
        return DIVISION_COST;
    return expr->op > TW_OP_REDUCE;
}

bool tw_survey_is_long(const tw_survey *survey, const tw_expr *expr)
{
    return expr->op == TW_OP_REDUCE &&
           !(expr->id < survey->program->expr_count && survey->is_written_out[expr->id]) &&
           tw_span_volume(expr->indices, expr->index_count) > survey->long_terms;
}

tw_facts *tw_survey_find(const tw_survey *survey, const tw_expr *expr)
{
    if (expr->op == TW_OP_TEMPORARY && expr->stage->id < survey->program->stage_count)
        return &survey->stages[expr->stage->id];
    return expr->id < survey->program->expr_count ? survey->unnamed[expr->id] : NULL;
}

static void read_stage(reader r, tw_facts *facts, const tw_stage *stage);

typedef struct {
    const tw_index *index;
    bool is_used;
} index_search;

static bool find_index(void *context, const tw_expr *expr)
{
    index_search *search = context;
    search->is_used |= expr->op == TW_OP_INDEX && expr->index == search->index;
    return !search->is_used;
}

static tw_facts *lift(const reader *r, const tw_expr *reduction)
{
    tw_facts **facts = &r->survey->unnamed[reduction->id];
    if (*facts)
        return *facts;
    tw_stage *stage = TW_NEW(r->arena, tw_stage, 1);
    const tw_index **indices = NULL;
    *stage = (tw_stage){.name = "inner-sum", .where = reduction->where, .value = reduction};
    for (int k = 0; k < r->bound_count; k++) {
        index_search search = {r->bound[k], false};
        tw_visit_expr(reduction, find_index, &search);
        if (search.is_used)
            TW_PUSH(r->arena, indices, stage->index_count, r->bound[k]);
    }
    if (stage->index_count > TW_MAX_RANK)
        return NULL;
    stage->indices = indices;
    tw_facts *made = TW_NEW(r->arena, tw_facts, 1);
    *made = (tw_facts){.number = r->survey->count++, .depth = r->facts->depth, .is_unnamed = true};
    read_stage(*r, made, stage);
    return *facts = made;
}

static bool is_scaled_sum(const tw_expr *expr)
{
    if (expr->op == TW_OP_MUL)
        return is_scaled_sum(expr->args[0]) || is_scaled_sum(expr->args[1]);
    if (expr->op == TW_OP_NEG || expr->op == TW_OP_DIV)
        return is_scaled_sum(expr->args[0]);
    return expr->op == TW_OP_REDUCE && expr->reducer == TW_REDUCE_SUM;
}

static void note_read(const reader *r, tw_facts *read)
{
    tw_facts *facts = r->facts;
    read->is_factor = ++read->reads == 1 && r->in_product && is_scaled_sum(read->stage->value);
    facts->is_costly |= read->is_costly;
    facts->inlined_axes += read->inlined_axes;
    facts->operations += read->is_costly ? 1 : read->operations;
    facts->bytes_below = fmax(facts->bytes_below, read->bytes_below);
    facts->bytes_below = fmax(facts->bytes_below, read->sums ? read->bytes : 0);
}

static bool turns(const tw_expr *read)
{
    bool is_moved = false;
    for (int k = 0; k < read->count; k++)
        for (int own = 0; read->args[k]->op == TW_OP_INDEX && own < read->count; own++)
            is_moved |=
                own != k && !strcmp(read->args[k]->index->name, read->stage->indices[own]->name);
    return is_moved;
}

static bool read_node(void *context, const tw_expr *expr);

static void read_reduction(reader r, const tw_expr *expr)
{
    const tw_index **bound = TW_NEW(r.arena, const tw_index *, r.bound_count + expr->index_count);
    for (int k = 0; k < r.bound_count + expr->index_count; k++)
        bound[k] = k < r.bound_count ? r.bound[k] : expr->indices[k - r.bound_count];
    r.bound = bound;
    r.bound_count += expr->index_count;
    r.facts->has_reduction = r.in_reduction = true;
    r.facts->inlined_axes += expr->index_count;
    r.facts->sums += tw_survey_is_long(r.survey, expr);
    r.in_product = false;
    for (int k = 0; k < expr->index_count; k++) {
        tw_visit_expr(expr->indices[k]->low, read_node, &r);
        tw_visit_expr(expr->indices[k]->high, read_node, &r);
    }
    r.in_product = expr->reducer == TW_REDUCE_SUM && expr->count == 1;
    for (int k = 0; k < expr->count; k++)
        tw_visit_expr(expr->args[k], read_node, &r);
}

static bool read_node(void *context, const tw_expr *expr)
{
    const reader *r = context;
    if (expr->op == TW_OP_REDUCE) {
        tw_facts *inner =
            r->in_reduction && tw_survey_is_long(r->survey, expr) ? lift(r, expr) : NULL;
        if (inner)
            note_read(r, inner);
        else
            read_reduction(*r, expr);
        return false;
    }
    if (expr->op == TW_OP_TEMPORARY) {
        note_read(r, &r->survey->stages[expr->stage->id]);
        r->survey->stages[expr->stage->id].is_turned |= turns(expr);
    }
    r->facts->operations += tw_operation_cost(expr) + (expr->op == TW_OP_READ);
    if (!r->in_product || expr->op == TW_OP_MUL || expr->op == TW_OP_NEG)
        return true;
    reader inside = *r;
    inside.in_product = false;
    for (int k = 0; k < expr->count; k++)
        tw_visit_expr(expr->args[k], read_node, &inside);
    return false;
}

static reader start(reader r, tw_facts *facts, const tw_stage *stage)
{
    facts->stage = stage;
    if (stage && stage->value)
        facts->bytes =
            tw_span_volume(stage->indices, stage->index_count) * tw_types[stage->value->type].size;
    return (reader){r.arena, r.survey, facts, stage ? (const tw_index **)stage->indices : NULL,
                    .bound_count = stage ? stage->index_count : 0};
}

static void read_stage(reader r, tw_facts *facts, const tw_stage *stage)
{
    r = start(r, facts, stage);
    tw_visit_expr(stage->value, read_node, &r);
    facts->is_costly |= facts->sums > 0;
}

static void read_block(reader r, tw_block block, int depth)
{
    for (int s = 0; s < block.count; s++) {
        const tw_statement *statement = &block.statements[s];
        const tw_stage *stage = statement->stage;
        tw_facts control = {0}, *facts = stage ? &r.survey->stages[stage->id] : &control;
        *facts = (tw_facts){.number = stage ? stage->id : 0, .depth = depth};
        if (statement->counter)
            r.survey->is_counter[statement->counter->id] = true;
        read_block(r, statement->body, depth + (statement->counter != NULL));
        read_block(r, statement->otherwise, depth);
        reader inside = start(r, facts, stage);
        tw_visit_statement(statement, read_node, &inside);
        facts->is_costly |= facts->sums > 0;
    }
}

typedef struct {
    tw_survey *survey;
    bool strays;
} stray_search;

static bool find_strays(void *context, const tw_expr *expr)
{
    const stray_search *search = context;
    if (expr->op == TW_OP_TEMPORARY && expr->count > 0)
        search->survey->stages[expr->stage->id].strays |=
            search->strays || !tw_prove_inside(expr->stage, expr->args);
    return true;
}

static void mark_strays(tw_survey *survey, tw_block block)
{
    for (int s = block.count; s-- > 0;) {
        const tw_statement *statement = &block.statements[s];
        const tw_stage *stage = statement->stage;
        stray_search search = {survey, stage && survey->stages[stage->id].strays};
        tw_visit_statement(statement, find_strays, &search);
        mark_strays(survey, statement->otherwise);
        mark_strays(survey, statement->body);
    }
}

tw_survey tw_survey_make(tw_arena *arena, const tw_program *program, int long_terms)
{
    tw_survey survey = {program,
                        program->stage_count,
                        TW_NEW(arena, tw_facts, program->stage_count),
                        TW_NEW(arena, tw_facts *, program->expr_count),
                        TW_NEW(arena, bool, program->index_count),
                        .long_terms = long_terms,
                        .is_written_out = tw_unrolling_survey(arena, program).sums};
    read_block((reader){arena, .survey = &survey}, program->body, 0);
    mark_strays(&survey, program->body);
    return survey;
}

typedef struct {
    tw_survey *survey;
    const tw_stage *writer;
    bool is_found;
} read_search;

static bool find_read(void *context, const tw_expr *expr)
{
    read_search *search = context;
    search->is_found |= expr->op == TW_OP_READ && expr->tensor == search->writer->target;
    if (expr->op == TW_OP_TEMPORARY) {
        tw_facts *facts = &search->survey->stages[expr->stage->id];
        search->is_found |= expr->stage == search->writer;
        if (facts->visit != search->survey->visit) {
            facts->visit = search->survey->visit;
            tw_visit_stage(expr->stage, find_read, search);
        }
    }
    return !search->is_found;
}

bool tw_survey_depends(tw_survey *survey, const tw_statement *statement, const tw_stage *writer)
{
    read_search search = {survey, writer, false};
    survey->visit++;
    tw_visit_statement(statement, find_read, &search);
    return search.is_found;
}
