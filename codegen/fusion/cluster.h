/* Finds the statements that are worth tiling together. */
#ifndef TW_CODEGEN_FUSION_CLUSTER_H
#define TW_CODEGEN_FUSION_CLUSTER_H

#include "codegen/fusion/tiled.h"

enum { TW_HUGE_BYTES = 1 << 30 /* never stored if it can be helped */ };

typedef struct {
    tw_arena *arena;
    tw_survey *survey;
    double large_bytes; /* a temporary of more is worth tiling */
    double large_work;  /* and so is a triangle of more terms */
    bool is_pressed;    /* memory is short, so also tile what the planner would handle well */
    double least_axes;  /* consumers with fewer inlined axes are left alone */
    int mark_count;
} tw_finder;

/* Gathers consumers from statement `first` on, inside `depth` loops, and marks the temporaries that
 * only they read. Returns the place after the last of them, or `first` if there are none. */
int tw_cluster_find(tw_finder *finder, tw_block block, int first, int depth, tw_cluster *cluster);

/* A consumer waits if a later pass would read what it writes, or if writes must stay in order. */
void tw_cluster_find_delays(tw_cluster *cluster);

#endif
