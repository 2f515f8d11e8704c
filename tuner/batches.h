/* Batches of small products, such as a matrix product at each site of a lattice. */
#ifndef TW_TUNER_BATCHES_H
#define TW_TUNER_BATCHES_H

#include "tuner/space.h"

/* Amends the model's schedule for such a group on a processor, and leaves any other alone. */
void tw_batch_amend(tw_space *space, tw_schedule *schedule);

#endif
