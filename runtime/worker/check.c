/* Keeps a fixed list of output elements, corners first, and works out each one's expected value
 * when it is first picked. */
#include "runtime/worker/check.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "runtime/worker/estimate.h"

enum {
    POINT_COUNT = 2048, /* enough that a small sample of the tasks still completes some */
    MIN_PICKED = 4,
    MAX_PICKED = 128,
    TAIL = 16,  /* how far from an axis's end a point in its tail may lie */
    SAFETY = 4, /* the errors are estimates, and the interpreter has its own */
};

/* In the interpreter's operations: what all the picked elements should cost, and what they may. */
static const double USUAL_COST = 2e6, GREATEST_COST = 1e7;

typedef struct {
    int64_t position[TW_MAX_AXES];
    bool known;
    tw_estimate expected;
} point;

struct tw_checker {
    const tw_group *group;
    const tw_data *data;
    tw_estimator *estimator;
    bool reads_output, positive;
    bool by_reference, has_reference;
    int point_count, picked_count, max_picked;
    point points[POINT_COUNT];
    point *picked[MAX_PICKED];
};

bool tw_check_needs_reference(const tw_group *group)
{
    int64_t outputs = tw_axes_volume(group->extents, group->parallel);
    return tw_estimator_cost(group) * (double)tw_min(outputs, MIN_PICKED) > GREATEST_COST;
}

/* Signs make a wrong term stand out of a long sum. But they make NaNs, which check nothing, of
 * these functions; and a few terms predict the size of a sum only if it does not cancel. */
bool tw_check_needs_positive(const tw_group *group)
{
    static const tw_op partial[] = {TW_OP_SQRT, TW_OP_RSQRT, TW_OP_POW,  TW_OP_LOG,
                                    TW_OP_LOG2, TW_OP_LOG10, TW_OP_LOG1P};
    for (int i = 0; i <= group->result; i++)
        for (int j = 0; j < TW_COUNT(partial); j++)
            if (group->nodes[i].kind == TW_NODE_APPLY && group->nodes[i].op == partial[j])
                return true;
    return tw_check_needs_reference(group);
}

/* The first point is the last corner and the second the first. Then come, in turn, a point
 * anywhere, a corner, another anywhere, and one in the tails of some axes. */
static int64_t draw_coordinate(int which, int64_t extent, uint64_t *state)
{
    bool heads = tw_random_next(state) & 1;
    if (which < 2 || which % 4 == 3)
        return (which < 2 ? which == 0 : heads) ? extent - 1 : 0;
    return extent - 1 -
           tw_random_below(state, which % 4 == 1 && heads ? tw_min(extent, TAIL) : extent);
}

static void place_points(tw_checker *checker)
{
    const tw_group *group = checker->group;
    int64_t outputs = tw_axes_volume(group->extents, group->parallel);
    bool all = outputs <= checker->max_picked;
    checker->point_count = all ? (int)outputs : POINT_COUNT;
    uint64_t state = 2;
    for (int i = 0; i < checker->point_count; i++) {
        int64_t rest = i;
        TW_EACH_AXIS (axis, group->parallel) {
            int64_t extent = group->extents[axis];
            checker->points[i].position[axis] =
                all ? rest % extent : draw_coordinate(i, extent, &state);
            rest /= extent;
        }
    }
}

/* How many terms of each reduction a rough estimate can afford; they may be nested. */
static int64_t rough_terms(const tw_group *group)
{
    for (int i = 0; i <= group->result; i++)
        if (group->nodes[i].kind == TW_NODE_REDUCE)
            return 16;
    return 1024;
}

tw_checker *tw_checker_create(const tw_data *data)
{
    const tw_group *group = data->group;
    bool by_reference = tw_check_needs_reference(group);
    tw_checker *checker = calloc(1, sizeof *checker);
    tw_estimator *estimator =
        tw_estimator_create(data, by_reference ? rough_terms(group) : INT64_MAX);
    if (!checker || !estimator) {
        free(checker);
        tw_estimator_destroy(estimator);
        return NULL;
    }
    checker->group = group;
    checker->data = data;
    checker->estimator = estimator;
    checker->positive = tw_check_needs_positive(group);
    checker->by_reference = by_reference;
    double affordable = by_reference ? MAX_PICKED : USUAL_COST / tw_estimator_cost(group);
    checker->max_picked = (int)fmax(MIN_PICKED, fmin(affordable, MAX_PICKED));
    for (int i = 0; i <= group->result; i++)
        checker->reads_output |= group->nodes[i].kind == TW_NODE_READ && group->nodes[i].which == 0;
    place_points(checker);
    return checker;
}

void tw_checker_destroy(tw_checker *checker)
{
    if (checker)
        tw_estimator_destroy(checker->estimator);
    free(checker);
}

bool tw_checker_takes_samples(const tw_checker *checker)
{
    return !checker->by_reference || checker->has_reference;
}

/* As any float, a NaN that no arithmetic makes. */
static const uint32_t poison[4] = {0xfffba5a5, 0xfffba5a5, 0xfffba5a5, 0xfffba5a5};

/* A known value depends only on the place, since two points may share one. */
static tw_cell first_value(const tw_checker *checker, const point *p)
{
    tw_type type = checker->group->buffers[0].type;
    uint64_t state = tw_data_place_of(checker->data, p->position);
    tw_cell element = {0};
    if (checker->reads_output)
        tw_value_store(tw_data_draw(type, checker->positive, &state), &element);
    else
        memcpy(&element, poison, (size_t)tw_types[type].size);
    return element;
}

tw_status tw_checker_arm(tw_checker *checker, const tw_kernel *kernel, double share, int *count,
                         tw_error *err)
{
    checker->picked_count = 0;
    for (int i = 0; i < checker->point_count && checker->picked_count < checker->max_picked; i++) {
        point *p = &checker->points[i];
        if ((checker->has_reference && !p->known) ||
            (share < 1 && !tw_kernel_sample_covers(kernel, share, p->position)))
            continue;
        checker->picked[checker->picked_count++] = p;
        TW_TRY(tw_data_send(checker->data, p->position, first_value(checker, p), err));
        if (!p->known)
            p->expected = tw_estimator_run(checker->estimator, p->position);
        p->known = true;
    }
    *count = checker->picked_count;
    return TW_OK;
}

/* Where no value can be expected, it is enough that the element was written. */
static bool is_right(const tw_checker *checker, const point *p, const void *element)
{
    tw_type type = checker->group->buffers[0].type;
    tw_estimate expected = p->expected;
    bool predictable = tw_checker_takes_samples(checker) &&
                       isfinite(expected.error + expected.value.real + expected.value.imag);
    if (predictable)
        return tw_value_distance(tw_value_load(type, element), expected.value) <=
               SAFETY * expected.error;
    return tw_type_is_integer(type) || memcmp(element, poison, (size_t)tw_types[type].size) != 0;
}

tw_status tw_checker_verify(tw_checker *checker, tw_error *err)
{
    bool adopting = !tw_checker_takes_samples(checker);
    int wrong = 0;
    for (int i = 0; i < checker->picked_count; i++) {
        point *p = checker->picked[i];
        TW_TRY(tw_data_fetch(checker->data, p->position, err));
        tw_cell element = tw_data_element(checker->data, 0, p->position);
        wrong += !is_right(checker, p, &element);
        if (adopting)
            p->expected.value = tw_value_load(checker->group->buffers[0].type, &element);
    }
    if (wrong)
        return tw_error_set(err, TW_ERR_RUN, "a kernel got %d of %d sampled elements wrong", wrong,
                            checker->picked_count);
    checker->has_reference = checker->by_reference;
    return TW_OK;
}
