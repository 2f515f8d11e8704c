/* The first schedule of a group whose work lies in long inner reductions. */
#ifndef TW_TUNER_PANELS_H
#define TW_TUNER_PANELS_H

#include "tuner/space.h"

/* False for any other group. */
bool tw_choose_by_panels(tw_space *space, tw_schedule *schedule);

#endif
