/* A tile moves back by the skew with each pass, so it finds most of its data where the pass before
 * left it: the rest comes from its neighbours, through a slower cache. */
#include "tuner/depth.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "codegen/components.h"

enum {
    LEAST_DEPTH = 4,
    USUAL_DEPTH = 40,
    BYTES_A_THREAD = 48 << 10 /* are worth its waiting for the others */
};

static int64_t length_of(const tw_time_loop *loop, int d)
{
    return loop->axes[d].high - loop->axes[d].low;
}

int64_t tw_time_tiles_room(const tw_grid_axis *axis, int pieces)
{
    if (pieces == 1)
        return axis->wraps ? (axis->high - axis->low) / 2 : INT64_MAX / 2;
    int64_t width = (axis->high - axis->low) / pieces - (axis->grain - 1);
    return width > 0 ? width / 2 : -1;
}

static int64_t deepest(const tw_time_loop *loop, int d, int pieces)
{
    int64_t room = tw_time_tiles_room(&loop->axes[d], pieces), skew = loop->axes[d].skew;
    return room < 0 ? 0 : skew ? room / skew - 1 : TW_MAX_DEPTH;
}

/* Cutting the second axis shortens rows or strips, so it must double the depth to be worth it. */
int tw_time_tiles_cut(const tw_time_loop *loop, const tw_time_tiles *tiles, int *pieces)
{
    for (int threads = tiles->threads;; threads--) {
        int64_t best = 0;
        for (int across = 1; across <= threads; across++) {
            int64_t depth = tw_min(deepest(loop, 0, threads / across), deepest(loop, 1, across));
            depth = tw_min(depth, tiles->depth);
            if (threads % across || depth <= 0 || depth < 2 * best)
                continue;
            best = depth;
            pieces[0] = threads / across;
            pieces[1] = across;
        }
        if (best)
            return (int)best;
    }
}

/* Tiles of about `bytes`, with the margin that their reads add. Rows are cut only if too long. */
static bool fit(const tw_time_loop *loop, double bytes, int64_t *tile)
{
    double cells = bytes / loop->cell_bytes, across = (double)length_of(loop, 1);
    double skews[] = {(double)loop->axes[0].skew, (double)loop->axes[1].skew};
    double least = 3 * fmax(skews[0], 1), rows = cells / across - skews[0];
    if (rows < least && loop->axis_count > 1) {
        bool is_row = loop->axes[1].grain > 1;
        rows = is_row ? 2 * least : sqrt(cells / 3) - skews[0];
        across = fmin(cells / (fmax(rows, 1) + skews[0]) - skews[1], across);
    }
    tile[0] = (int64_t)fmax(rows, 1);
    tile[1] = (int64_t)fmax(across, 1);
    return rows >= least;
}

static void repair(const tw_time_loop *loop, tw_time_tiles *tiles)
{
    enum { BOXES = 8 }; /* grains: enough for most boxes of whole vectors */
    for (int d = 0; d < TW_GRID_AXES; d++) {
        int64_t grain = loop->axes[d].grain;
        int64_t tile = tw_round_up(tiles->tile[d], grain > 1 ? BOXES * grain : 1);
        tiles->tile[d] = tw_min(tw_max(tile, 1), length_of(loop, d));
    }
    tiles->depth = (int)tw_min(tw_max(tiles->depth, 1), TW_MAX_DEPTH);
}

tw_time_tiles tw_time_tiles_choose(const tw_time_loop *loop, const tw_target *target, int threads,
                                   uint64_t seed)
{
    tw_time_tiles tiles = {USUAL_DEPTH, threads, {1, 1}};
    if (seed) {
        tiles.depth = 1 + (int)tw_random_below(&seed, 6);
        for (int d = 0; d < TW_GRID_AXES; d++)
            tiles.tile[d] = 1 + tw_random_below(&seed, tw_min(length_of(loop, d), 12));
        return tiles;
    }
    double bytes = loop->cell_bytes * (double)length_of(loop, 0) * (double)length_of(loop, 1);
    double near = 0.6 * (double)target->cache_bytes[1];
    double far = fmax(near, 0.25 * (double)target->cache_bytes[2] / threads);
    tiles.threads = (int)fmax(fmin(threads, bytes / BYTES_A_THREAD), 1);
    if (bytes <= near * tiles.threads) {
        tiles.tile[0] = length_of(loop, 0);
        tiles.tile[1] = length_of(loop, 1);
    } else if (!fit(loop, near, tiles.tile)) {
        fit(loop, far, tiles.tile);
    }
    /* What each pass leaves for the next tile should still be in the last cache then. */
    double shell =
        2 * (double)tw_max(loop->axes[0].skew, 1) * (double)tiles.tile[1] * loop->cell_bytes;
    tiles.depth = (int)fmin(fmax(4 * far / shell, LEAST_DEPTH), USUAL_DEPTH);
    repair(loop, &tiles);
    return tiles;
}

bool tw_time_tiles_move(const tw_time_loop *loop, int k, tw_time_tiles *tiles)
{
    static const double factors[][3] = {{1, 2, 2},   {1, 0.5, 0.5}, {1, 0.5, 2}, {1, 2, 0.5},
                                        {0.5, 1, 1}, {2, 1, 1},     {1, 1, 2},   {1, 1, 0.7},
                                        {1, 1.5, 1}, {1, 0.7, 1},   {0.25, 1, 4}};
    if (k >= TW_COUNT(factors))
        return false;
    tiles->depth = (int)lround(tiles->depth * factors[k][0]);
    for (int d = 0; d < TW_GRID_AXES; d++)
        tiles->tile[d] = llround((double)tiles->tile[d] * factors[k][1 + d]);
    repair(loop, tiles);
    return true;
}

void tw_time_tiles_fit_box(const tw_time_loop *loop, const tw_time_step *step,
                           const tw_schedule *schedule, tw_time_tiles *tiles)
{
    for (int d = 0; d < TW_GRID_AXES; d++) {
        const tw_course *course = &step->along[d];
        if (course->axis == TW_NONE || course->scale > 1 || tiles->tile[d] >= length_of(loop, d))
            continue;
        int64_t box = schedule->box[course->axis];
        tiles->tile[d] = tw_max((tiles->tile[d] + box / 2) / box, 1) * box;
    }
}

void tw_time_tiles_print(const tw_time_tiles *tiles, tw_text *text)
{
    tw_text_format(text, "threads=%d depth=%d tile=%" PRId64 ",%" PRId64, tiles->threads,
                   tiles->depth, tiles->tile[0], tiles->tile[1]);
}

bool tw_time_tiles_parse(const char *line, int threads, tw_time_tiles *tiles)
{
    static const char *const labels[] = {"threads=", " depth=", " tile=", ","};
    const int64_t most[] = {threads, TW_MAX_DEPTH, INT64_MAX / 8, INT64_MAX / 8};
    int64_t values[TW_COUNT(labels)];
    for (int k = 0; k < TW_COUNT(labels); k++) {
        char *end;
        if (strncmp(line, labels[k], strlen(labels[k])) != 0)
            return false;
        values[k] = strtoll(line + strlen(labels[k]), &end, 10);
        if (values[k] < 1 || values[k] > most[k])
            return false;
        line = end;
    }
    if (*line)
        return false;
    *tiles = (tw_time_tiles){(int)values[1], (int)values[0], {values[2], values[3]}};
    return true;
}

tw_group tw_time_tiles_crop(const tw_time_tiles *tiles, const tw_time_step *step,
                            const tw_group *group)
{
    tw_group cropped = *group;
    for (int d = 0; d < TW_GRID_AXES; d++) {
        const tw_course *course = &step->along[d];
        if (course->axis != TW_NONE)
            cropped.extents[course->axis] =
                tw_min(cropped.extents[course->axis], tiles->tile[d] * course->scale);
    }
    return cropped;
}

static double count_bytes(const tw_group *group)
{
    double read, written;
    tw_group_bytes(group, &read, &written);
    return read + written;
}

tw_schedule tw_time_tiles_schedule(const tw_schedule *schedule, const tw_group *cropped,
                                   const tw_group *whole, tw_axes windowed, const tw_target *target)
{
    tw_schedule s = *schedule;
    s.threads = s.split = 1;
    s.store = TW_STORE_PLAIN;
    s.join = false;
    s.windowed = windowed;
    /* Tuning runs one tile over and over, so it cannot see what a cold one gains by this. */
    if (count_bytes(whole) > (double)target->cache_bytes[2] && !tw_group_components(whole) &&
        count_bytes(cropped) > 2.0 * (double)target->cache_bytes[1])
        s.prefetch |= TW_PREFETCH_INPUT_AHEAD;
    TW_EACH_AXIS (axis, whole->parallel) {
        s.outer[axis] = whole->extents[axis];
        s.inner[axis] = tw_min(tw_round_up(s.inner[axis], s.box[axis]), s.outer[axis]);
        s.peel &= !(windowed & TW_AXIS(axis)) || llabs(whole->accesses[0].strides[axis]) > 1;
    }
    TW_EACH_AXIS (axis, whole->reduced) /* so that there are no partial totals */
        s.inner[axis] = whole->extents[axis];
    for (int stage = 0; stage < TW_MAX_STAGES; stage++)
        s.places[stage] = s.places[stage] == TW_AT_USE ? TW_AT_USE : TW_AT_INNER;
    if (!s.blas && tw_schedule_check(&s, whole, target, NULL) == TW_OK)
        return s;
    s.peel = false;
    memset(s.places, 0, sizeof s.places);
    if (s.blas || tw_schedule_check(&s, whole, target, NULL) != TW_OK)
        s = tw_schedule_default(whole);
    s.windowed = windowed;
    return s;
}
