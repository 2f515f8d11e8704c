/* A cluster starts as one statement, and takes in later ones until it holds every reader of its
 * large temporaries. A temporary that has other readers is left to the planner, which stores it. */
#include "codegen/fusion/cluster.h"

#include "codegen/fusion/pairing.h"
#include "codegen/group.h"

enum { MAX_GAP = 32 /* statements between two consumers */ };

typedef struct {
    const tw_finder *finder;
    int mark, depth;
    int shared, owned; /* large temporaries that are read elsewhere too, and that are not */
    bool owns_shared;  /* see tw_cluster */
} reach;

static bool is_large(const tw_finder *finder, const tw_facts *facts)
{
    return facts->sums && facts->bytes > finder->large_bytes &&
           (finder->is_pressed || !(facts->is_factor || facts->is_unnamed));
}

static bool reach_node(void *context, const tw_expr *expr)
{
    reach *r = context;
    const tw_finder *finder = r->finder;
    tw_facts *facts = tw_survey_find(finder->survey, expr);
    if (!facts || !facts->is_costly || facts->kept)
        return true;
    bool leads_to_large = is_large(finder, facts) || facts->bytes_below > finder->large_bytes;
    if (facts->mark != r->mark) {
        facts->mark = r->mark;
        facts->reached = 0;
        facts->is_private = false;
        r->shared += leads_to_large;
    }
    /* Tiling one that was defined outside a loop would compute it again in every pass. */
    bool may_move = facts->depth == r->depth || finder->is_pressed || facts->bytes > TW_HUGE_BYTES;
    if (facts->is_private || !may_move || (++facts->reached < facts->reads && !facts->is_unnamed))
        return !facts->is_unnamed;
    facts->is_private = true;
    r->shared -= leads_to_large;
    r->owned += is_large(finder, facts);
    r->owns_shared |= is_large(finder, facts) && !facts->is_factor && !facts->is_unnamed;
    if (!facts->is_unnamed)
        tw_visit_stage(facts->stage, reach_node, r);
    return true;
}

typedef struct {
    const tw_survey *survey;
    tw_consumer *consumer;
} reduction_search;

static bool find_reductions(void *context, const tw_expr *expr)
{
    const reduction_search *search = context;
    tw_consumer *consumer = search->consumer;
    if (expr->op != TW_OP_REDUCE)
        return expr->op >= TW_OP_CAST;
    bool is_known = false;
    for (int k = 0; k < consumer->reduction_count; k++)
        is_known |= consumer->reductions[k] == expr;
    if (!is_known && consumer->reduction_count < TW_MAX_PARTS && expr->reducer <= TW_REDUCE_MAX &&
        tw_survey_is_long(search->survey, expr))
        consumer->reductions[consumer->reduction_count++] = expr;
    return false;
}

static bool find_diagonal(void *context, const tw_expr *expr)
{
    tw_affine form;
    *(bool *)context |= tw_comparison_form(expr, &form) && form.count == 2;
    return expr->op == TW_OP_AND;
}

static bool has_diagonal(const tw_index *const *indices, int count, const tw_expr *condition)
{
    bool found = false;
    for (int k = 0; k < count; k++)
        found |= indices[k]->low->op != TW_OP_CONSTANT || indices[k]->high->op != TW_OP_CONSTANT;
    tw_visit_expr(condition, find_diagonal, &found);
    return found;
}

static bool is_large_triangle(const tw_finder *finder, const tw_consumer *consumer)
{
    const tw_stage *stage = consumer->statement->stage;
    double points = tw_span_volume(stage->indices, stage->index_count);
    for (int k = 0; k < consumer->reduction_count; k++) {
        const tw_expr *sum = consumer->reductions[k];
        if (points * tw_span_volume(sum->indices, sum->index_count) > finder->large_work &&
            (has_diagonal(stage->indices, stage->index_count, stage->condition) ||
             has_diagonal(sum->indices, sum->index_count, sum->count > 1 ? sum->args[1] : NULL)))
            return true;
    }
    return false;
}

/* A temporary may be a consumer too, if it is small enough to be kept whole. */
static bool can_consume(const tw_finder *finder, const tw_statement *statement)
{
    if (!statement->stage)
        return false;
    const tw_facts *facts = &finder->survey->stages[statement->stage->id];
    if (!facts->is_costly && !facts->has_reduction)
        return false;
    if (statement->kind != TW_STATEMENT_DEFINE)
        return true;
    return facts->sums && facts->bytes > 0 && !facts->strays && facts->bytes < facts->bytes_below &&
           facts->bytes_below > finder->large_bytes && facts->reads > 0 &&
           (facts->bytes <= finder->large_bytes || finder->large_bytes == 0) &&
           tw_prove_safe(statement->stage->value);
}

static void add_consumer(tw_cluster *cluster, const tw_statement *statement, reach *r)
{
    tw_consumer *consumer = &cluster->consumers[cluster->count++];
    *consumer = (tw_consumer){.statement = statement};
    if (statement->kind == TW_STATEMENT_DEFINE)
        TW_PUSH(r->finder->arena, cluster->before.statements, cluster->before.count, *statement);
    tw_visit_expr(statement->stage->value, find_reductions,
                  &(reduction_search){cluster->survey, consumer});
    tw_visit_statement(statement, reach_node, r);
}

static bool depends_on_cluster(const tw_cluster *cluster, const tw_statement *statement)
{
    for (int k = 0; k < cluster->count; k++)
        if (tw_survey_depends(cluster->survey, statement, cluster->consumers[k].statement->stage))
            return true;
    return false;
}

void tw_cluster_find_delays(tw_cluster *cluster)
{
    for (int k = 0; k < cluster->count; k++) {
        tw_consumer *consumer = &cluster->consumers[k];
        const tw_stage *stage = consumer->statement->stage;
        for (int other = 0; stage->target && other < cluster->count; other++) {
            const tw_statement *statement = cluster->consumers[other].statement;
            consumer->is_delayed |= tw_survey_depends(cluster->survey, statement, stage) ||
                                    (other != k && statement->stage->target == stage->target);
        }
    }
}

/* Whether two statements must keep their order. */
static bool conflict(tw_survey *survey, const tw_statement *early, const tw_statement *late)
{
    const tw_tensor *target = late->stage->target;
    return tw_survey_depends(survey, late, early->stage) ||
           (target &&
            (target == early->stage->target || tw_survey_depends(survey, early, late->stage)));
}

static bool must_follow(const tw_cluster *cluster, const tw_statement *statement, bool consumers)
{
    for (int k = 0; consumers && k < cluster->count; k++)
        if (conflict(cluster->survey, cluster->consumers[k].statement, statement))
            return true;
    for (int k = 0; k < cluster->after.count; k++)
        if (conflict(cluster->survey, &cluster->after.statements[k], statement))
            return true;
    return false;
}

static bool reads_shared(const tw_cluster *cluster, const tw_statement *statement)
{
    tw_survey *survey = cluster->survey;
    for (int id = 0; id < survey->program->stage_count; id++) {
        const tw_facts *facts = &survey->stages[id];
        if (facts->mark == cluster->mark && !facts->is_private &&
            tw_survey_depends(survey, statement, facts->stage))
            return true;
    }
    return false;
}

/* Sends a statement that is no consumer before the loops or after them, if that may be done. What
 * is moved is not tiled itself, so it must be small. */
static bool set_aside(const tw_finder *finder, tw_cluster *cluster, const tw_statement *statement,
                      bool reorders)
{
    const tw_facts *facts = &finder->survey->stages[statement->stage->id];
    bool waits = must_follow(cluster, statement, true);
    if ((waits || statement->kind != TW_STATEMENT_DEFINE) &&
        (!reorders || statement->list_count || facts->bytes_below > finder->large_bytes))
        return false;
    tw_draft *draft = waits ? &cluster->after : &cluster->before;
    TW_PUSH(finder->arena, draft->statements, draft->count, *statement);
    return true;
}

/* Unless it `reorders`, only definitions may stand between consumers. If it does, it also leaves
 * small temporaries to be sliced, since later consumers may read them. Returns the end. */
static int gather(tw_finder *finder, tw_block block, int first, bool reorders, reach *r,
                  tw_cluster *cluster)
{
    *r = (reach){finder, ++finder->mark_count, .depth = r->depth};
    *cluster = (tw_cluster){finder->survey, .mark = r->mark};
    int end = first, before = 0, after = 0;
    bool emits = false;
    for (int s = first; s == first || (r->shared && s < block.count && s < end + MAX_GAP); s++) {
        const tw_statement *statement = &block.statements[s];
        if (!statement->stage || (emits && statement->list_count) ||
            cluster->count == TW_MAX_CONSUMERS)
            break;
        const tw_facts *facts = &finder->survey->stages[statement->stage->id];
        if (s > first &&
            (!can_consume(finder, statement) || facts->bytes_below <= finder->large_bytes ||
             (reorders &&
              (statement->kind == TW_STATEMENT_DEFINE || !reads_shared(cluster, statement))))) {
            if (set_aside(finder, cluster, statement, reorders))
                continue;
            break;
        }
        if (depends_on_cluster(cluster, statement) || must_follow(cluster, statement, false))
            break;
        add_consumer(cluster, statement, r);
        emits |= statement->list_count > 0;
        end = s + 1;
        before = cluster->before.count;
        after = cluster->after.count;
    }
    cluster->before.count = before;
    cluster->after.count = after;
    return end;
}

int tw_cluster_find(tw_finder *finder, tw_block block, int first, int depth, tw_cluster *cluster)
{
    if (!can_consume(finder, &block.statements[first]) ||
        finder->survey->stages[block.statements[first].stage->id].inlined_axes < finder->least_axes)
        return first;
    reach r = {.depth = depth};
    int end = gather(finder, block, first, false, &r, cluster);
    if (r.shared) {
        int owned = r.owned;
        end = gather(finder, block, first, true, &r, cluster);
        if (r.owned <= owned)
            end = gather(finder, block, first, false, &r, cluster);
    }
    cluster->has_large =
        r.owned || (!r.shared && is_large_triangle(finder, &cluster->consumers[0]));
    cluster->has_large_shared = r.owns_shared;
    if (!cluster->has_large) /* it may still be cut into batches, alone */
        return cluster->count == 1 && block.statements[first].stage->target ? end : first;
    tw_cluster_pair_axes(cluster);
    return end;
}
