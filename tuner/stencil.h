/* The first schedule of a processor's stencil, worked out from its reach rather than drawn. */
#ifndef TW_TUNER_STENCIL_H
#define TW_TUNER_STENCIL_H

#include "tuner/space.h"

/* False if the annotated space's group is not a plain sweep of shifted reads along long rows. */
bool tw_choose_by_reach(tw_space *space, tw_schedule *schedule);

#endif
