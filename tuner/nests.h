/* The processor's half of tuner/space.h. */
#ifndef TW_TUNER_NESTS_H
#define TW_TUNER_NESTS_H

#include "tuner/space.h"

bool tw_nests_repair(tw_space *space, tw_schedule *schedule);
void tw_nests_draw(tw_space *space, tw_schedule *schedule);
void tw_nests_move(tw_space *space, tw_schedule *schedule);

/* A draw, with knobs then set as no sensible schedule has them. */
void tw_nests_scramble(tw_space *space, tw_schedule *schedule);

#endif
