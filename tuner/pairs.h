/* The first schedule of an all-pairs sum on a processor. */
#ifndef TW_TUNER_PAIRS_H
#define TW_TUNER_PAIRS_H

#include "tuner/space.h"

/* False if the group is not one: see docs/all-pairs.md. */
bool tw_choose_for_pairs(tw_space *space, tw_schedule *schedule);

#endif
