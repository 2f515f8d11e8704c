/* A shuffle network for any lane map.
 *
 * The results are halved. For each half, pairs of sources are squeezed into one vector that holds
 * just the lanes which that half wants, and the half is routed from those. On a square transpose
 * this is the usual butterfly of n log n shuffles, and it degrades gently on ragged ones. */
#include "codegen/route.h"

#include <assert.h>
#include <stdlib.h>

#include "codegen/anatomy.h"

typedef struct {
    tw_lane *lanes;
    tw_id *result;
    int64_t key;
} request;

typedef struct {
    tw_id vector;
    uint32_t lanes; /* those that are wanted */
    int partner;    /* the source that it shares a vector with, or TW_NONE */
    int moved[TW_MAX_LANES];
    int64_t picks[TW_MAX_LANES];
    int filled;
    tw_id squeezed;
} source;

static int find_source(const source *sources, int count, tw_id vector)
{
    int s = count - 1;
    while (s >= 0 && sources[s].vector != vector)
        s--;
    return s;
}

/* Builds a result that has at most two sources; false if it has more. */
static bool finish(tw_ir *ir, const request *r)
{
    tw_id from[2] = {TW_NONE, TW_NONE};
    int64_t picks[TW_MAX_LANES];
    bool moves = false;
    for (int l = 0; l < ir->lanes; l++) {
        tw_lane lane = r->lanes[l];
        picks[l] = l;
        if (lane.vector == TW_NONE)
            continue;
        int side = from[0] != TW_NONE && from[0] != lane.vector;
        if (from[side] != TW_NONE && from[side] != lane.vector)
            return false;
        from[side] = lane.vector;
        bool is_uniform = ir->nodes[lane.vector]->code == TW_IR_BROADCAST ||
                          ir->nodes[lane.vector]->code == TW_IR_CONSTANT;
        picks[l] = side * ir->lanes + (is_uniform ? l : lane.lane);
        moves |= picks[l] != l;
    }
    assert(from[0] != TW_NONE);
    *r->result = moves ? tw_ir_shuffle(ir, from[0], from[from[1] != TW_NONE], picks) : from[0];
    return true;
}

/* Lists the sources in order of use, and pairs neighbours whose wanted lanes fit one vector. */
static int pair_sources(const tw_ir *ir, const request *requests, int count, source *sources)
{
    int found = 0;
    for (int i = 0; i < count * ir->lanes; i++) {
        tw_lane lane = requests[i / ir->lanes].lanes[i % ir->lanes];
        if (lane.vector == TW_NONE)
            continue;
        int s = find_source(sources, found, lane.vector);
        if (s < 0)
            sources[s = found++] = (source){.vector = lane.vector, .partner = TW_NONE};
        sources[s].lanes |= 1U << lane.lane;
    }
    for (int s = 0; s + 1 < found; s++) {
        if (__builtin_popcount(sources[s].lanes) + __builtin_popcount(sources[s + 1].lanes) <=
            ir->lanes) {
            sources[s].partner = sources[s + 1].partner = s;
            s++;
        }
    }
    return found;
}

static void squeeze(tw_ir *ir, request *requests, int count, source *sources)
{
    int found = pair_sources(ir, requests, count, sources);
    for (int s = 0; s < found; s++) {
        for (int l = 0; l < ir->lanes; l++) {
            sources[s].moved[l] = TW_NONE;
            sources[s].picks[l] = l;
        }
    }
    for (int pass = 0; pass < 2; pass++) {
        for (int i = 0; i < count * ir->lanes; i++) {
            tw_lane *lane = &requests[i / ir->lanes].lanes[i % ir->lanes];
            int s = lane->vector == TW_NONE ? TW_NONE : find_source(sources, found, lane->vector);
            if (s == TW_NONE || sources[s].partner == TW_NONE)
                continue;
            source *from = &sources[s], *pair = &sources[from->partner];
            if (pass == 1) {
                *lane = (tw_lane){pair->squeezed, from->moved[lane->lane]};
            } else if (from->moved[lane->lane] == TW_NONE) {
                from->moved[lane->lane] = pair->filled;
                pair->picks[pair->filled++] = (from != pair) * ir->lanes + lane->lane;
            }
        }
        for (int s = 0; pass == 0 && s < found; s++)
            if (sources[s].partner == s)
                sources[s].squeezed =
                    tw_ir_shuffle(ir, sources[s].vector, sources[s + 1].vector, sources[s].picks);
    }
}

static void route(tw_ir *ir, request *requests, int count, source *sources)
{
    int left = 0;
    for (int i = 0; i < count; i++)
        if (!finish(ir, &requests[i]))
            requests[left++] = requests[i];
    if (left == 0)
        return;
    /* Results that draw on other sources than their neighbours are best routed apart. */
    int half = (left + 1) / 2, cut = TW_NONE;
    for (int i = 1; i < left; i++)
        if (requests[i].key / TW_MAX_LANES != requests[i - 1].key / TW_MAX_LANES &&
            (cut == TW_NONE || abs(i - half) < abs(cut - half)))
            cut = i;
    if (cut != TW_NONE && (cut >= ir->lanes / 2 && left - cut >= ir->lanes / 2))
        half = cut;
    squeeze(ir, requests, half, sources);
    route(ir, requests, half, sources);
    squeeze(ir, requests + half, left - half, sources);
    route(ir, requests + half, left - half, sources);
}

static int by_key(const void *a, const void *b)
{
    const request *x = a, *y = b;
    if (x->key != y->key)
        return x->key < y->key ? -1 : 1;
    return (x->result > y->result) - (x->result < y->result);
}

void tw_route(tw_ir *ir, tw_lane *wanted, int count, tw_id *results)
{
    request *requests = TW_NEW(ir->arena, request, count);
    int left = 0;
    for (int v = 0; v < count; v++) {
        request r = {wanted + (ptrdiff_t)v * ir->lanes, &results[v], INT64_MAX};
        if (finish(ir, &r))
            continue;
        for (int l = 0; l < ir->lanes; l++) {
            int64_t key = (int64_t)r.lanes[l].vector * TW_MAX_LANES + r.lanes[l].lane;
            r.key = r.lanes[l].vector != TW_NONE && key < r.key ? key : r.key;
        }
        requests[left++] = r;
    }
    qsort(requests, (size_t)left, sizeof *requests, by_key);

    bool *seen = TW_NEW(ir->arena, bool, left ? ir->node_count : 0);
    int source_count = 0;
    for (int i = 0; i < left * ir->lanes; i++) {
        tw_id vector = requests[i / ir->lanes].lanes[i % ir->lanes].vector;
        if (vector != TW_NONE && !seen[vector]) {
            seen[vector] = true;
            source_count++;
        }
    }
    route(ir, requests, left, TW_NEW(ir->arena, source, source_count));
}
