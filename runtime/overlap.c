/* Both questions of overlap become one: can a sum of positive steps, each taken a bounded number of
 * times, reach a target? Trying the largest step first leaves few choices for real layouts. */
#include "runtime/overlap.h"

#include <stdlib.h>

#include "base/numbers.h"

enum { MAX_TRIES = 1 << 20 };

typedef struct {
    int64_t step, most;
    int64_t reach, divisor; /* of this term and all smaller ones: largest sum, common divisor */
} term;

typedef struct {
    int count;
    term terms[2 * TW_MAX_RANK]; /* smallest step first */
    int64_t slack;               /* how far short of the target a sum may fall */
    int64_t tries;
} equation;

static void add_term(equation *sum, int64_t step, int64_t most)
{
    if (step == 0 || most == 0)
        return;
    int place = sum->count++;
    for (; place > 0 && sum->terms[place - 1].step > step; place--)
        sum->terms[place] = sum->terms[place - 1];
    sum->terms[place] = (term){.step = step, .most = most};
}

static int64_t common_divisor(int64_t a, int64_t b)
{
    return b ? common_divisor(b, a % b) : a;
}

/* Fuses terms whose sums leave no gaps, and fills in the bounds that prune the search. */
static void simplify(equation *sum)
{
    int kept = 0;
    for (int k = 0; k < sum->count; k++) {
        term next = sum->terms[k];
        term *last = kept ? &sum->terms[kept - 1] : NULL;
        if (last && next.step % last->step == 0 && next.step / last->step <= last->most + 1) {
            last->most += next.most * (next.step / last->step);
            last->reach += next.most * next.step;
            continue;
        }
        next.reach = next.most * next.step + (last ? last->reach : 0);
        next.divisor = common_divisor(next.step, last ? last->divisor : 0);
        sum->terms[kept++] = next;
    }
    sum->count = kept;
}

/* Uses the first `count` terms. */
static bool can_reach(equation *sum, int count, int64_t target)
{
    if (target < 0)
        return false;
    if (count == 0)
        return target <= sum->slack;
    const term *top = &sum->terms[count - 1];
    if (target % top->divisor > sum->slack)
        return false;
    int64_t rest = sum->slack + top->reach - top->most * top->step;
    for (int64_t times = tw_min(top->most, target / top->step);
         times >= 0 && target - times * top->step <= rest; times--)
        if (++sum->tries > MAX_TRIES || can_reach(sum, count - 1, target - times * top->step))
            return true;
    return false;
}

static bool solve(equation *sum, int64_t target)
{
    simplify(sum);
    return can_reach(sum, sum->count, target);
}

static void add_axes(equation *sum, const tw_array *array)
{
    int64_t size = tw_types[array->type].size;
    for (int axis = 0; axis < array->rank; axis++)
        add_term(sum, llabs(array->strides[axis]) * size, array->extents[axis] - 1);
    sum->slack += size - 1;
}

/* Walks up from a's first byte and down from b's last, and asks whether the two can meet. */
bool tw_arrays_overlap(const tw_array *a, const tw_array *b, int64_t distance)
{
    if (tw_array_count(a) == 0 || tw_array_count(b) == 0)
        return false;
    if (tw_array_is_opaque(a) || tw_array_is_opaque(b)) /* a library array's gaps are its own */
        return distance + tw_array_span(b).low < tw_array_span(a).high &&
               distance + tw_array_span(b).high > tw_array_span(a).low;
    equation sum;
    sum.count = 0;
    sum.slack = sum.tries = 0;
    add_axes(&sum, a);
    add_axes(&sum, b);
    return solve(&sum, distance + tw_array_span(b).high - 1 - tw_array_span(a).low);
}

/* Two colliding elements differ last on some axis. Moving forward on that one must be undone by
 * moving, either way, on those of smaller stride. */
bool tw_array_overlaps_itself(const tw_array *array)
{
    if (tw_array_count(array) == 0 || tw_array_is_arranged(array))
        return false;
    int order[TW_MAX_RANK];
    tw_array_order_axes(array, order);
    equation smaller = {0};
    int64_t reach = 0;
    for (int k = 0; k < array->rank; k++) {
        int64_t step = llabs(array->strides[order[k]]);
        int64_t most = array->extents[order[k]] - 1;
        if (most > 0 && step <= reach) {
            equation sum = smaller;
            add_term(&sum, step, most - 1);
            if (solve(&sum, reach - step))
                return true;
        }
        add_term(&smaller, step, 2 * most);
        reach += step * most;
    }
    return false;
}
