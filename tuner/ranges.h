/* First schedules on a processor for work that masks or ragged ranges make uneven. */
#ifndef TW_TUNER_RANGES_H
#define TW_TUNER_RANGES_H

#include "tuner/space.h"

/* Leaves any other group's schedule alone. */
void tw_ranges_amend(tw_space *space, tw_schedule *schedule);

#endif
