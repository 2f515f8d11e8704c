/* One loop stands for an index of every consumer. Any pairing gives the right result, but slices
 * are shared only if the paired indices subscript the same axis of a temporary. */
#include "codegen/fusion/pairing.h"

#include <string.h>

enum {
    MAX_AXES = 8, /* the search tries every set of them */
    MAX_VISITS = 1 << 12
};

/* Follows an index into the cluster's temporaries. */
typedef struct {
    const tw_cluster *cluster;
    const tw_index *index;
    uint64_t
        *landings; /* a bit for each axis of a stored one that it subscripts; bits may be shared */
    int *visits;
} follower;

static bool follow(void *context, const tw_expr *expr)
{
    const follower *f = context;
    const tw_facts *facts =
        expr->op == TW_OP_TEMPORARY ? tw_survey_find(f->cluster->survey, expr) : NULL;
    for (int k = 0; facts && facts->mark == f->cluster->mark && k < expr->count; k++) {
        tw_affine form;
        if (!tw_affine_match(expr->args[k], &form) || !tw_affine_coefficient(&form, f->index))
            continue;
        *f->landings |= facts->sums ? UINT64_C(1) << (9 * facts->number + k) % 64 : 0;
        follower inside = *f;
        inside.index = expr->stage->indices[k];
        tw_visit_expr(expr->stage->value, follow, &inside);
    }
    return --*f->visits > 0;
}

static uint64_t find_landings(const tw_cluster *cluster, const tw_consumer *consumer,
                              const tw_index *index)
{
    uint64_t landings = 0;
    tw_visit_statement(consumer->statement, follow,
                       &(follower){cluster, index, &landings, &(int){MAX_VISITS}});
    return landings;
}

/* The consumer's indices that a loop may cut, one after another, and then NULL. */
static const tw_index *candidate(const tw_consumer *consumer, int k)
{
    const tw_stage *stage = consumer->statement->stage;
    /* Rows are emitted in order, so only their first index can be cut. */
    int count = consumer->statement->list_count && stage->index_count ? 1 : stage->index_count;
    if (k < count)
        return stage->indices[k];
    const tw_expr *sum = consumer->reduction_count ? consumer->reductions[0] : NULL;
    return sum && k - count < sum->index_count ? sum->indices[k - count] : NULL;
}

/* The name of the index that lands where the leader's does, or else has its name; or NULL. */
static const char *find_partner(const tw_cluster *cluster, const tw_consumer *consumer,
                                const tw_index *leader)
{
    uint64_t wanted = find_landings(cluster, &cluster->consumers[0], leader);
    const char *best = NULL;
    int most = 0;
    for (int k = 0; candidate(consumer, k); k++) {
        const tw_index *index = candidate(consumer, k);
        int likeness = 2 * ((find_landings(cluster, consumer, index) & wanted) != 0) +
                       !strcmp(index->name, leader->name);
        for (int axis = 0; axis < cluster->axis_count; axis++)
            likeness *= strcmp(consumer->aliases[axis], index->name) != 0;
        best = likeness > most ? index->name : best;
        most = likeness > most ? likeness : most;
    }
    return best;
}

void tw_cluster_pair_axes(tw_cluster *cluster)
{
    for (int k = 0; candidate(&cluster->consumers[0], k) && cluster->axis_count < MAX_AXES; k++) {
        const tw_index *index = candidate(&cluster->consumers[0], k);
        tw_span span;
        bool is_common = tw_span_of_index(index, &span) && span.extent > 1;
        for (int axis = 0; axis < cluster->axis_count; axis++)
            is_common &= strcmp(cluster->names[axis], index->name) != 0;
        for (int c = 1; is_common && c < cluster->count; c++) {
            tw_consumer *consumer = &cluster->consumers[c];
            consumer->aliases[cluster->axis_count] = find_partner(cluster, consumer, index);
            is_common = consumer->aliases[cluster->axis_count] != NULL;
        }
        if (is_common) {
            cluster->names[cluster->axis_count] = index->name;
            cluster->extents[cluster->axis_count++] = span.extent;
        }
    }
}
