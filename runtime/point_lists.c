/* Reads and sorts lists of points, once for each run of a loop. */
#include "runtime/point_lists.h"

#include <stdlib.h>

#include "base/numbers.h"

static int by_position(const void *left, const void *right)
{
    const tw_point *a = left, *b = right;
    if (a->at[0] != b->at[0])
        return a->at[0] < b->at[0] ? -1 : 1;
    return (a->number > b->number) - (a->number < b->number);
}

static int64_t read_entry(const tw_steps *plan, const tw_place_of *places, tw_point_list list,
                          int64_t number)
{
    tw_type type = plan->storages[list.storage].home->buffer.type;
    int64_t offset = (list.offset + list.stride * number) * tw_types[type].size;
    return tw_value_load(type, places[list.storage].now + offset).integer;
}

bool tw_point_index_make(const tw_steps *plan, const tw_time_loop *loop, const tw_time_step *step,
                         const tw_place_of *places, tw_point_index *index)
{
    *index = (tw_point_index){.count = step->points};
    if (!step->points)
        return true;
    index->points = malloc((size_t)step->points * sizeof *index->points);
    if (!index->points)
        return false;
    for (int64_t number = 0; number < step->points; number++) {
        tw_point *point = &index->points[number];
        point->number = number;
        for (int d = 0; d < TW_GRID_AXES; d++) {
            const tw_course *course = &step->along[d];
            int64_t entry = course->is_listed ? read_entry(plan, places, course->list, number) : 0;
            const tw_grid_axis *axis = &loop->axes[d];
            int64_t at;
            index->strays |= __builtin_add_overflow(entry, course->first, &at);
            point->at[d] = tw_max(tw_min(at, axis->high - 1), axis->low);
            index->strays |= axis->folds && point->at[d] != at;
        }
    }
    qsort(index->points, (size_t)step->points, sizeof *index->points, by_position);
    return true;
}

const tw_point *tw_point_index_find(const tw_point_index *index, int64_t position)
{
    int64_t low = 0, high = index->count;
    while (low < high) {
        int64_t middle = low + (high - low) / 2;
        if (index->points[middle].at[0] < position)
            low = middle + 1;
        else
            high = middle;
    }
    return index->points + low;
}
