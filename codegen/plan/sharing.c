/* Surveys the reads of every temporary. */
#include "codegen/plan/sharing.h"

#include <math.h>

#include "codegen/instance/instance.h"
#include "expr/affine.h"

typedef struct {
    const tw_expr *first;
    int reading;
    int depth; /* of the loops around its definition */
} usage;

typedef struct {
    usage *usages; /* by stage id */
    int *seen;     /* by expression id: the last reading that met it */
    int reading;
    int depth;
    const tw_index **loops; /* the counters of the open loops */
    tw_sharing *sharings;   /* by stage id */
    double points;          /* of the indices around the expression at hand */
    bool is_counted;        /* those are all the times that it is evaluated */
} survey;

static bool same_subscripts(const tw_expr *a, const tw_expr *b)
{
    for (int i = 0; i < a->count; i++) {
        const tw_expr *x = a->args[i], *y = b->args[i];
        if (x != y && (x->op != TW_OP_INDEX || y->op != TW_OP_INDEX || x->index != y->index))
            return false;
    }
    return true;
}

/* Whether some loop inside the temporary's definition reads the same elements in every pass. */
static bool is_read_again(const survey *p, const tw_expr *read)
{
    for (int level = p->usages[read->stage->id].depth; level < p->depth; level++) {
        bool moves = false;
        tw_affine form;
        for (int i = 0; i < read->count; i++)
            moves |= tw_affine_match(read->args[i], &form) &&
                     tw_affine_coefficient(&form, p->loops[level]) != 0;
        if (!moves)
            return true;
    }
    return false;
}

/* A range that is not constant counts as one point. */
static void enter_indices(survey *p, const tw_index *const *indices, int count)
{
    int64_t first, extent;
    for (int i = 0; i < count; i++) {
        bool is_constant = tw_index_range(indices[i], &first, &extent);
        p->points *= is_constant ? (double)extent : 1;
        p->is_counted &= is_constant;
    }
}

static TW_OWN_FRAME void note_read(survey *p, const tw_expr *read)
{
    usage *use = &p->usages[read->stage->id];
    tw_sharing *sharing = &p->sharings[read->stage->id];
    if (use->first)
        sharing->is_shared |= use->reading != p->reading || !same_subscripts(use->first, read);
    else
        *use = (usage){read, p->reading, use->depth};
    sharing->is_shared |= is_read_again(p, read);
    sharing->demand = fmax(sharing->demand, p->points);
    sharing->supply += p->is_counted ? p->points : INFINITY;
    tw_affine form;
    for (int i = 0; i < read->count; i++)
        sharing->is_gathered |= !tw_affine_match(read->args[i], &form);
}

static void note_reads(survey *p, const tw_expr *expr)
{
    if (!expr || p->seen[expr->id] == p->reading)
        return;
    p->seen[expr->id] = p->reading;
    if (expr->op == TW_OP_TEMPORARY)
        note_read(p, expr);
    double outside = p->points;
    bool was_counted = p->is_counted;
    for (int i = 0; expr->op == TW_OP_REDUCE && i < expr->index_count; i++) {
        note_reads(p, expr->indices[i]->low);
        note_reads(p, expr->indices[i]->high);
        enter_indices(p, &expr->indices[i], 1);
    }
    for (int i = 0; i < expr->count; i++)
        note_reads(p, expr->args[i]);
    p->points = outside;
    p->is_counted = was_counted;
}

static void note_stage(survey *p, const tw_stage *stage)
{
    p->usages[stage->id].depth = p->depth;
    if (stage->original)
        p->sharings[stage->id].is_copied = p->sharings[stage->original->id].is_copied = true;
    enter_indices(p, stage->indices, stage->index_count);
    note_reads(p, stage->value);
    note_reads(p, stage->condition);
    for (int i = 0; stage->target && i < stage->target->rank; i++)
        note_reads(p, stage->subscripts[i]);
    for (int i = 0; i < stage->index_count; i++) {
        note_reads(p, stage->indices[i]->low);
        note_reads(p, stage->indices[i]->high);
    }
}

static void note_block(survey *p, tw_block block)
{
    for (const tw_statement *at = block.statements; at < block.statements + block.count; at++) {
        p->reading++;
        p->points = 1;
        p->is_counted = at->kind == TW_STATEMENT_ASSIGN && p->depth == 0;
        if (at->stage)
            note_stage(p, at->stage);
        for (int k = 0; k < at->list_count; k++) {
            p->reading++; /* each list has a kernel of its own */
            note_reads(p, at->values[k]);
        }
        if (at->counter) {
            note_reads(p, at->counter->low);
            p->reading++;
            note_reads(p, at->counter->high);
            p->loops[p->depth++] = at->counter;
        }
        p->reading++;
        note_reads(p, at->condition);
        note_block(p, at->body);
        note_block(p, at->otherwise);
        p->reading++;
        p->points = 1;
        p->is_counted = false;
        note_reads(p, at->until);
        p->depth -= at->counter != NULL;
    }
}

tw_sharing *tw_sharing_find(tw_arena *arena, const tw_program *program)
{
    survey p = {.usages = TW_NEW(arena, usage, program->stage_count),
                .seen = TW_NEW(arena, int, program->expr_count),
                .loops = TW_NEW(arena, const tw_index *, program->index_count),
                .sharings = TW_NEW(arena, tw_sharing, program->stage_count)};
    note_block(&p, program->body);
    return p.sharings;
}
