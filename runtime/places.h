/* Where the storages that a plan swaps are, during one run. */
#ifndef TW_RUNTIME_PLACES_H
#define TW_RUNTIME_PLACES_H

#include <assert.h>

#include "codegen/plan/steps.h"

/* One for each storage. That of a list, or of a crew's private storage, means nothing. */
typedef struct {
    char *own, *now;
    bool has_moved; /* since it was last settled */
} tw_place_of;

static inline void tw_places_swap(tw_place_of *places, int a, int b)
{
    assert(places); /* a plan with swaps has them */
    char *first = places[a].now;
    places[a].now = places[b].now;
    places[b].now = first;
    places[a].has_moved = places[b].has_moved = true;
}

/* `pair` is where to copy to, then from where. */
typedef tw_status tw_copier(void *context, void *const *pair);

/* Brings each member's value into its own memory. */
tw_status tw_places_settle(tw_place_of *places, const tw_settling *settling, tw_copier *copy,
                           void *context);

#endif
