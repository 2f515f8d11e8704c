/* Undoes a loop's swaps, as in a sliding puzzle: members whose memory holds nothing are the gaps.
 */
#include "runtime/places.h"

static bool is_gap(const tw_member *member)
{
    return member->source != member->storage;
}

/* The next value to move, and the gap to move it to. False if all are at home. */
static bool find_move(const tw_place_of *places, const tw_settling *settling, int *value, int *gap)
{
    const tw_member *first = settling->members, *end = first + settling->count;
    bool found = false;
    for (const tw_member *m = first; m < end; m++) {
        if (is_gap(m) || places[m->storage].now == places[m->storage].own)
            continue;
        for (const tw_member *g = first; g < end; g++) {
            if (!is_gap(g))
                continue;
            *value = m->storage;
            *gap = g->storage;
            found = true;
            if (places[*gap].now == places[*value].own)
                return true;
        }
    }
    return found;
}

tw_status tw_places_settle(tw_place_of *places, const tw_settling *settling, tw_copier *copy,
                           void *context)
{
    const tw_member *first = settling->members, *end = first + settling->count;
    bool has_moved = false;
    for (const tw_member *m = first; m < end; m++)
        has_moved |= places[m->storage].has_moved;
    if (!has_moved)
        return TW_OK;
    for (int value, gap; find_move(places, settling, &value, &gap);) {
        TW_TRY(copy(context, (void *const[]){places[gap].now, places[value].now}));
        tw_places_swap(places, value, gap);
    }
    for (const tw_member *m = first; m < end; m++) {
        tw_place_of *place = &places[m->storage];
        if (is_gap(m) && m->source != TW_NONE)
            TW_TRY(copy(context, (void *const[]){place->own, places[m->source].own}));
        *place = (tw_place_of){place->own, place->own, false};
    }
    return TW_OK;
}
