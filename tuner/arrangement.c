/* Names layouts, picks one by rule, and remembers the one that was timed fastest. */
#include "tuner/arrangement.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "codegen/cache.h"
#include "tuner/winners.h"

enum {
    LONGEST_BLOCK = 4096,
    BLOCK_VECTORS = 4,
    MOST_STREAMS = 32,
};

/* Lanes for each site, from which on rows lose more than sub-lattices do by their rotations. */
static const double WASTEFUL_ROW = 1.2;

static const char *const orders[] = {"dense", "aos", "blocks", "lanes", "rows", "planes", "soa"};

static bool take(const char **text, const char *word)
{
    bool found = strncmp(*text, word, strlen(word)) == 0;
    *text += found ? strlen(word) : 0;
    return found;
}

tw_status tw_arrangement_parse(const char *text, tw_arrangement *arrangement, tw_error *err)
{
    const char *rest = text;
    int order = 0;
    while (order < TW_COUNT(orders) && !take(&rest, orders[order]))
        order++;
    long block = 0;
    bool has_number = order == TW_ORDER_BLOCKS || order == TW_ORDER_LANES;
    if (has_number) {
        block = strtol(rest, NULL, 10);
        rest += strspn(rest, "0123456789");
    }
    bool is_split = take(&rest, "+split"), is_padded = take(&rest, "+padded");
    is_split = is_split || (is_padded && take(&rest, "+split"));
    if (order == TW_COUNT(orders) || *rest || (has_number && (block < 2 || block > LONGEST_BLOCK)))
        return tw_error_set(err, TW_ERR_ARGUMENT,
                            "unknown layout '%s'; choose auto, or one of dense, aos, blocks2 to "
                            "blocks%d, lanes2 to lanes%d, rows, planes and soa, which may take "
                            "+split and +padded",
                            text, LONGEST_BLOCK, LONGEST_BLOCK);
    *arrangement = (tw_arrangement){(tw_order)order, (int)block, is_split, is_padded};
    return TW_OK;
}

tw_arrangement_name tw_arrangement_print(tw_arrangement a)
{
    tw_arrangement_name name = {0};
    snprintf(name.text, sizeof name.text, "%s%.0d%s%s", orders[a.order], a.block,
             a.is_split ? "+split" : "", a.is_padded ? "+padded" : "");
    return name;
}

/* Each axis that is shared out costs its shifts a rotation, so they are as few as can be. */
bool tw_sublattices_share(int count, int rank, const int64_t *extents, int64_t *shares)
{
    for (int k = 0; k < rank; k++)
        shares[k] = 1;
    for (int64_t left = count; left > 1;) {
        int best = 0;
        int64_t most = 1;
        for (int k = 0; k < rank; k++) {
            int64_t share = tw_common_divisor(extents[k] / shares[k], left);
            best = share > most ? k : best;
            most = tw_max(most, share);
        }
        if (most == 1)
            return false;
        shares[best] *= most;
        left /= most;
    }
    return true;
}

/* The sites that one instruction covers. */
static int lanes_of(const tw_lattice *lattice)
{
    return tw_target_is_gpu(lattice->target) ? TW_WARP
                                             : lattice->target->vector_bytes / lattice->part_bytes;
}

/* The axes that a vector's sub-lattices would share out; 0 if lanes cannot be spread. */
static int count_spread(const tw_lattice *lattice)
{
    int64_t shares[TW_MAX_RANK];
    if (tw_target_is_gpu(lattice->target) || !lattice->spec.is_uniform || lattice->rank < 2 ||
        !tw_sublattices_share(lanes_of(lattice), lattice->rank, lattice->extents, shares))
        return 0;
    int count = 0;
    for (int k = 0; k < lattice->rank; k++)
        count += shares[k] > 1;
    return count;
}

/* Only shifts pay for sub-lattices, with a rotation for each axis that is shared out. Rows pay for
 * one axis too, and with their idle lanes. */
static bool spreading_pays(const tw_lattice *lattice)
{
    int64_t row = lattice->extents[0], lanes = lanes_of(lattice);
    int axes = count_spread(lattice);
    return axes && row != lanes &&
           (!lattice->spec.has_shifts || axes == 1 ||
            (double)tw_round_up(row, lanes) >= WASTEFUL_ROW * (double)row);
}

/* A processor follows few streams, so a site's components should lie close together, but no closer
 * than a vector of sites. A GPU follows any number, and loads both parts of a complex number at
 * once. Only neighbours can meet in a cache's sets, so only stencils are padded. */
tw_arrangement tw_arrangement_predict(const tw_lattice *lattice)
{
    tw_arrangement a = {.is_padded = lattice->spec.has_shifts};
    if (!lattice->spec.components)
        return a;
    if (tw_target_is_gpu(lattice->target)) {
        a.order = TW_ORDER_SOA;
        return a;
    }
    int lanes = lanes_of(lattice);
    a.is_split = true;
    int64_t row = lattice->extents[0];
    if ((lattice->rank == 1 || lattice->spec.is_uniform) && !lattice->spec.has_shifts &&
        row % lanes == 0)
        return (tw_arrangement){TW_ORDER_BLOCKS, lanes, .is_split = true};
    /* Shifted components come from different rows, so only their own streams are unbroken. */
    bool streams = lattice->spec.has_shifts && lattice->spec.components <= MOST_STREAMS;
    if (!streams && spreading_pays(lattice))
        return (tw_arrangement){TW_ORDER_LANES, lanes, .is_split = true};
    a.order = 2 * row >= lanes && !streams ? TW_ORDER_ROWS : TW_ORDER_PLANES;
    a.is_padded |= lattice->rank == 1; /* its components are far apart */
    return a;
}

int tw_arrangement_list(const tw_lattice *lattice, tw_arrangement list[TW_MOST_ARRANGEMENTS])
{
    tw_arrangement model = tw_arrangement_predict(lattice);
    int count = 0, lanes = lanes_of(lattice);
    list[count++] = model;
    if (!lattice->spec.components && !lattice->spec.has_shifts)
        return count;
    list[count++] = (tw_arrangement){0};
    if (count_spread(lattice))
        list[count++] = (tw_arrangement){TW_ORDER_LANES, lanes, .is_split = true};
    if (lattice->spec.components) {
        bool pads_rows = model.is_padded || lattice->spec.has_shifts;
        for (tw_order order = TW_ORDER_ROWS; order <= TW_ORDER_SOA; order++)
            list[count++] =
                (tw_arrangement){order, 0, model.is_split, pads_rows || order != TW_ORDER_ROWS};
        for (int block = lanes; !lattice->spec.has_shifts && block <= lanes * BLOCK_VECTORS;
             block *= BLOCK_VECTORS)
            list[count++] = (tw_arrangement){TW_ORDER_BLOCKS, block, model.is_split, false};
    }
    list[count++] = (tw_arrangement){model.order, model.block, !model.is_split, model.is_padded};
    list[count++] = (tw_arrangement){model.order, model.block, model.is_split, !model.is_padded};
    list[count++] = (tw_arrangement){.order = TW_ORDER_AOS};
    return count;
}

/* A winner like a schedule, under a problem that no group prints. */
static tw_winner_key make_key(const tw_lattice *lattice, tw_text *problem)
{
    tw_text_format(problem, "layout spec=%s bytes=%d sites=",
                   tw_hash_bytes(lattice->spec.text, lattice->spec.length).text,
                   lattice->part_bytes);
    for (int k = lattice->rank - 1; k >= 0; k--)
        tw_text_format(problem, "%" PRId64 "%s", lattice->extents[k], k ? "," : "");
    return (tw_winner_key){
        .target = lattice->target, .problem = tw_text_string(problem), .threads = lattice->threads};
}

bool tw_arrangement_recall(const tw_lattice *lattice, tw_arrangement *arrangement)
{
    tw_text problem = {0};
    tw_winner_key key = make_key(lattice, &problem);
    tw_winner winner = {0};
    bool found = !problem.failed && tw_winner_find(&key, true, &winner) &&
                 tw_arrangement_parse(tw_text_string(&winner.schedule), arrangement, NULL) == TW_OK;
    tw_text_release(&winner.schedule);
    tw_text_release(&problem);
    return found;
}

tw_status tw_arrangement_remember(const tw_lattice *lattice, tw_arrangement arrangement,
                                  double seconds, tw_error *err)
{
    tw_text problem = {0};
    tw_winner_key key = make_key(lattice, &problem);
    tw_winner winner = {.measured = true, .seconds = seconds};
    tw_text_add(&winner.schedule, tw_arrangement_print(arrangement).text);
    tw_status status = tw_text_status(&problem, err);
    if (status == TW_OK)
        status = tw_winner_store(&key, &winner, err);
    tw_text_release(&winner.schedule);
    tw_text_release(&problem);
    return status;
}
