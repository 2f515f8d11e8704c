/* A look at a loop before it is planned. Only its steps can prove that it is a recurrence. */
#include "codegen/fusion/maker.h"
#include "codegen/fusion/proofs.h"
#include "codegen/plan/uses.h"
#include "codegen/recurrence/recurrence.h"

enum { MOST_VISITS = 1 << 14 };

typedef struct {
    const bool *writes;    /* by tensor id */
    bool *is_counter;      /* by index id */
    const tw_stage *stage; /* whose formula is in hand */
    double points;
    int visits; /* that are left; below 1 once the answer is no */
} look;

static bool follows_counters(const look *l, const tw_expr *subscript)
{
    tw_affine form;
    bool follows = tw_affine_match(subscript, &form);
    for (int t = 0; follows && t < form.count; t++)
        follows = l->is_counter[form.terms[t].index->id];
    return follows;
}

/* Whether a read takes some of the stage's indices as they are, and in their order. */
static bool stays_at_point(const look *l, const tw_expr *read)
{
    int next = 0;
    for (int k = 0; k < read->count; k++) {
        const tw_expr *subscript = read->args[k];
        if (follows_counters(l, subscript))
            continue;
        while (next < l->stage->index_count &&
               (subscript->op != TW_OP_INDEX || subscript->index != l->stage->indices[next]))
            next++;
        if (next++ == l->stage->index_count)
            return false;
    }
    return true;
}

/* Whether each subscript is affine or is data. Other arithmetic is a stencil's, as is a rule. */
static bool is_plain_read(const tw_expr *read)
{
    tw_affine form;
    bool is_plain = true;
    for (int k = 0; k < read->count; k++) {
        tw_op op = read->args[k]->op;
        is_plain &= op == TW_OP_CAST || op == TW_OP_READ ||
                    (!read->boundaries && tw_affine_match(read->args[k], &form));
    }
    return is_plain;
}

static bool check_node(void *context, const tw_expr *expr);

static void check_stage(look *l, const tw_stage *stage)
{
    const tw_stage *reader = l->stage;
    l->stage = stage;
    tw_visit_stage(stage, check_node, l);
    l->stage = reader;
}

static bool check_node(void *context, const tw_expr *expr)
{
    look *l = context;
    bool is_fine = --l->visits > 0 && expr->op != TW_OP_REDUCE;
    if (expr->op == TW_OP_TEMPORARY || expr->op == TW_OP_READ)
        is_fine &= stays_at_point(l, expr) ||
                   (expr->op == TW_OP_READ && !l->writes[expr->tensor->id] && is_plain_read(expr));
    if (!is_fine)
        l->visits = 0;
    else if (expr->op == TW_OP_TEMPORARY)
        check_stage(l, expr->stage);
    return is_fine;
}

static bool check_loop(look *l, const tw_statement *loop)
{
    if (loop->kind != TW_STATEMENT_REPEAT || loop->condition || loop->until)
        return false;
    l->is_counter[loop->counter->id] = true;
    for (int s = 0; s < loop->body.count; s++) {
        const tw_statement *at = &loop->body.statements[s];
        if (at->kind == TW_STATEMENT_ASSIGN) {
            double points = tw_span_volume(at->stage->indices, at->stage->index_count);
            if (points == 0 || (l->points > 0 && points != l->points))
                return false;
            l->points = points;
            check_stage(l, at->stage);
        } else if (at->kind != TW_STATEMENT_DEFINE && !check_loop(l, at)) {
            return false;
        }
    }
    return l->visits > 0;
}

bool tw_loop_is_pointwise(tw_arena *arena, const tw_program *program, const tw_statement *loop)
{
    look l = {tw_uses_of_block(arena, program, loop->body, NULL).writes,
              TW_NEW(arena, bool, program->index_count), .visits = MOST_VISITS};
    return check_loop(&l, loop);
}
