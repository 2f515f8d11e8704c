/* A look at a loop before it is planned. Only its steps can prove that it is a recurrence. */
#include "codegen/fusion/maker.h"
#include "codegen/fusion/proofs.h"
#include "codegen/plan/uses.h"
#include "codegen/recurrence/recurrence.h"

enum { MOST_VISITS = 1 << 14 };

typedef struct {
    const bool *writes; /* by tensor id */
    bool *is_counter;   /* by index id */
    double points;
    int visits; /* that are left; below 1 once the answer is no */
} look;

static bool stays_at_point(const look *l, const tw_expr *subscript)
{
    tw_affine form;
    bool stays = tw_affine_match(subscript, &form);
    for (int t = 0; stays && t < form.count; t++)
        stays = subscript->op == TW_OP_INDEX || l->is_counter[form.terms[t].index->id];
    return stays;
}

static bool check_node(void *context, const tw_expr *expr)
{
    look *l = context;
    bool is_fine = --l->visits > 0 && expr->op != TW_OP_REDUCE;
    if (expr->op == TW_OP_TEMPORARY || (expr->op == TW_OP_READ && l->writes[expr->tensor->id]))
        for (int k = 0; k < expr->count; k++)
            is_fine &= stays_at_point(l, expr->args[k]);
    if (!is_fine)
        l->visits = 0;
    else if (expr->op == TW_OP_TEMPORARY)
        tw_visit_expr(expr->stage->value, check_node, l);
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
            tw_visit_stage(at->stage, check_node, l);
        } else if (at->kind != TW_STATEMENT_DEFINE && !check_loop(l, at)) {
            return false;
        }
    }
    return l->visits > 0;
}

bool tw_loop_is_pointwise(tw_arena *arena, const tw_program *program, const tw_statement *loop)
{
    look l = {tw_uses_of_block(arena, program, loop->body, NULL).writes,
              TW_NEW(arena, bool, program->index_count), 0, MOST_VISITS};
    return check_loop(&l, loop);
}
