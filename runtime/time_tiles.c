/* A *level* is one kernel of one pass. Each lags behind those whose data it needs, or whose reads
 * it would spoil. Threads take pieces of the grid that shrink by the lag at every cut, and then the
 * gaps that this leaves. Within either, tiles go in order, and move back by the lag. */
#include "runtime/time_tiles.h"

#include <stdlib.h>

#include "base/numbers.h"
#include "runtime/point_lists.h"
#include "runtime/threads.h"

typedef struct {
    const tw_time_step *step;
    const tw_kernel *kernel;
    const tw_point_index *points;
    void **buffers;
    int64_t counter;
    int64_t lag[TW_GRID_AXES];
} level;

/* The least lags of the next kernels to read some memory, and to write it, before their reach. */
typedef struct {
    const char *memory;
    int64_t written[TW_GRID_AXES], used[TW_GRID_AXES];
} history;

typedef struct {
    const tw_tiled_run *run;
    const tw_time_loop *loop;
    int pieces[TW_GRID_AXES];
    tw_point_index *points; /* by step */
    int level_count, history_count, buffer_count;
    level *levels;
    history *histories;
    void **buffers;
    int gaps; /* along how many axes the regions now in hand are gaps */
} batch;

typedef struct {
    int64_t first, end;
} range;

/* Along one axis, a piece or the gap at its start. Its ends move by so much for each unit of lag.
 */
typedef struct {
    range base;
    int first_pace, end_pace;
} region;

static history *history_of(batch *b, const char *memory)
{
    for (history *h = b->histories; h < b->histories + b->history_count; h++)
        if (h->memory == memory)
            return h;
    const int64_t never = INT64_MIN / 2;
    b->histories[b->history_count] = (history){memory, {never, never}, {never, never}};
    return &b->histories[b->history_count++];
}

static void find_lag(batch *b, const tw_step *step, level *l)
{
    const tw_place_of *places = b->run->places;
    history *output = history_of(b, places[step->storages[0]].now);
    for (int d = 0; d < TW_GRID_AXES; d++) {
        const tw_course *course = &l->step->along[d];
        int64_t lag = tw_max(l == b->levels ? 0 : l[-1].lag[d], output->used[d] + course->spread);
        for (int k = 1; k < step->group.buffer_count; k++)
            lag = tw_max(lag,
                         history_of(b, places[step->storages[k]].now)->written[d] + course->reach);
        for (int k = 1; k < step->group.buffer_count; k++) {
            history *input = history_of(b, places[step->storages[k]].now);
            input->used[d] = tw_max(input->used[d], lag + course->reach);
        }
        output->written[d] = lag + course->spread;
        output->used[d] = tw_max(output->used[d], output->written[d]);
        l->lag[d] = lag;
    }
}

static void add_pass(batch *b, const tw_pass *pass)
{
    const tw_executable *e = b->run->executable;
    for (int k = 0; k < b->loop->count; k++) {
        const tw_step *step = &e->plan.steps[b->loop->first + k];
        if (step->kind == TW_STEP_SWAP)
            tw_places_swap(b->run->places, step->storages[0], step->storages[1]);
        if (!b->loop->steps[k].is_tiled)
            continue;
        level *l = &b->levels[b->level_count++];
        *l = (level){&b->loop->steps[k], e->actions[b->loop->first + k].compiled->kernel,
                     &b->points[k], b->buffers + b->buffer_count, .counter = pass->value};
        b->buffer_count += step->group.buffer_count;
        for (int n = 0; n < step->group.buffer_count; n++)
            l->buffers[n] = e->plan.storages[step->storages[n]].counter == pass->counter
                                ? (char *)&l->counter
                                : b->run->places[step->storages[n]].now;
        tw_step_move_buffers(step, pass, l->buffers);
        find_lag(b, step, l);
    }
}

/* The points go in their own order within one position, and neighbours in the list go together. */
static void run_points(const level *l, const range *box, char *scratch)
{
    const tw_point *end = l->points->points + l->points->count;
    tw_window window = {l->step->point_axis, 0, 0};
    for (const tw_point *p = tw_point_index_find(l->points, box[0].first);
         p < end && p->at[0] < box[0].end; p++) {
        if (p->at[1] < box[1].first || p->at[1] >= box[1].end)
            continue;
        if (window.length && p->number != window.first + window.length) {
            tw_kernel_run_windows(l->kernel, l->buffers, scratch, &window, 1);
            window.length = 0;
        }
        window.first = window.length++ ? window.first : p->number;
    }
    if (window.length)
        tw_kernel_run_windows(l->kernel, l->buffers, scratch, &window, 1);
}

static void run_box(const level *l, const range *box, char *scratch)
{
    if (l->step->points) {
        run_points(l, box, scratch);
        return;
    }
    const tw_course *along = l->step->along;
    tw_window windows[TW_GRID_AXES];
    for (int d = 0; d < TW_GRID_AXES; d++) {
        int64_t first = tw_max(box[d].first - along[d].first, 0);
        int64_t end = tw_min(box[d].end - along[d].first, along[d].extent);
        if (first >= end)
            return;
        windows[d] =
            (tw_window){along[d].axis, first * along[d].scale, (end - first) * along[d].scale};
    }
    bool are_fused = along[0].axis != TW_NONE && along[0].axis == along[1].axis;
    if (!are_fused || windows[1].length == along[0].scale) {
        tw_kernel_run_windows(l->kernel, l->buffers, scratch, windows,
                              are_fused ? 1 : TW_GRID_AXES);
        return;
    }
    for (int64_t row = 0; row < windows[0].length; row += along[0].scale) {
        tw_window part = {along[0].axis, windows[0].first + row + windows[1].first,
                          windows[1].length};
        tw_kernel_run_windows(l->kernel, l->buffers, scratch, &part, 1);
    }
}

/* The gap at the start of an axis that wraps has a part at its end. */
static void run_wrapped(const batch *b, const level *l, const range *box, int d, char *scratch)
{
    if (d == TW_GRID_AXES) {
        run_box(l, box, scratch);
        return;
    }
    const tw_grid_axis *axis = &b->loop->axes[d];
    range part[TW_GRID_AXES] = {box[0], box[1]};
    if (box[d].first < axis->low) {
        int64_t length = axis->high - axis->low;
        part[d] = (range){box[d].first + length, tw_min(box[d].end, axis->low) + length};
        run_wrapped(b, l, part, d + 1, scratch);
    }
    part[d] = (range){tw_max(box[d].first, axis->low), box[d].end};
    if (part[d].first < part[d].end)
        run_wrapped(b, l, part, d + 1, scratch);
}

static void run_tile(const batch *b, const region *regions, const range *tile, char *scratch)
{
    for (const level *l = b->levels; l < b->levels + b->level_count; l++) {
        range box[TW_GRID_AXES];
        for (int d = 0; d < TW_GRID_AXES; d++) {
            const region *r = &regions[d];
            box[d] = (range){
                tw_max(tile[d].first - l->lag[d], r->base.first + r->first_pace * l->lag[d]),
                tw_min(tile[d].end - l->lag[d], r->base.end + r->end_pace * l->lag[d])};
        }
        if (box[0].first < box[0].end && box[1].first < box[1].end)
            run_wrapped(b, l, box, 0, scratch);
    }
}

/* A tile that is as long as its axis takes in all the lag too. */
static void run_region(const batch *b, const region *regions, char *scratch)
{
    const int64_t *lag = b->levels[b->level_count - 1].lag;
    int64_t sizes[TW_GRID_AXES], ends[TW_GRID_AXES];
    for (int d = 0; d < TW_GRID_AXES; d++) {
        const tw_grid_axis *axis = &b->loop->axes[d];
        ends[d] = regions[d].base.end + (regions[d].end_pace + 1) * lag[d];
        sizes[d] = b->run->tiles.tile[d];
        sizes[d] += sizes[d] >= axis->high - axis->low ? 2 * lag[d] : 0;
    }
    for (int64_t y = regions[1].base.first; y < ends[1]; y += sizes[1])
        for (int64_t x = regions[0].base.first; x < ends[0]; x += sizes[0])
            run_tile(b, regions, (range[]){{x, x + sizes[0]}, {y, y + sizes[1]}}, scratch);
}

/* On an axis with ends, one thread has half a piece at each, so that every thread gets a gap. */
static int count_parts(const tw_grid_axis *axis, int pieces)
{
    return pieces + (pieces > 1 && !axis->wraps);
}

static int64_t find_cut(const tw_grid_axis *axis, int part, int pieces)
{
    int parts = count_parts(axis, pieces);
    if (part == 0 || part == parts)
        return part ? axis->high : axis->low;
    int64_t offset = (axis->high - axis->low) * (2 * part - (parts > pieces)) / pieces / 2;
    return axis->low + offset - offset % axis->grain;
}

/* False for a gap that does not exist. */
static bool make_region(const tw_grid_axis *axis, int part, int pieces, bool is_gap, region *r)
{
    int64_t first = find_cut(axis, part, pieces);
    bool is_cut = part > 0 || axis->wraps;
    *r = is_gap ? (region){{first, first}, -1, 1}
                : (region){{first, find_cut(axis, part + 1, pieces)},
                           is_cut,
                           -(part + 1 < count_parts(axis, pieces) || axis->wraps)};
    return !is_gap || is_cut;
}

/* Regions with equally many gaps do not depend on each other. */
static void run_share(void *context, int thread, int count)
{
    const batch *b = context;
    const tw_grid_axis *axes = b->loop->axes;
    char *scratch = b->run->scratch + b->run->executable->tile_bytes * (size_t)thread;
    int across = count_parts(&axes[1], b->pieces[1]);
    for (int task = 0; task < count_parts(&axes[0], b->pieces[0]) * across; task++) {
        const int parts[] = {task / across, task % across};
        int owner = parts[0] % b->pieces[0] * b->pieces[1] + parts[1] % b->pieces[1];
        for (int kind = 0; owner % count == thread && kind < 1 << TW_GRID_AXES; kind++) {
            region regions[TW_GRID_AXES];
            bool exists = __builtin_popcount((unsigned)kind) == b->gaps;
            for (int d = 0; d < TW_GRID_AXES; d++)
                exists &= make_region(&axes[d], parts[d], b->pieces[d], kind >> d & 1, &regions[d]);
            if (exists)
                run_region(b, regions, scratch);
        }
    }
}

/* Whether the gaps would stay apart after another pass. A kernel's reach may add to the lag twice:
 * when it reads, and when what it read is overwritten. */
static bool has_room(const batch *b)
{
    bool has = true;
    for (int d = 0; d < TW_GRID_AXES; d++) {
        const tw_grid_axis *axis = &b->loop->axes[d];
        int64_t room = tw_time_tiles_room(axis, b->pieces[d]) - 2 * axis->skew;
        for (const history *h = b->histories; h < b->histories + b->history_count; h++)
            has &= h->used[d] <= room;
    }
    return has;
}

/* The batches are made equally deep, so that the last is no shallow one. */
static void run_batches(batch *b, int depth)
{
    const tw_tiled_run *run = b->run;
    int cut_axes = 0;
    for (int d = 0; d < TW_GRID_AXES; d++)
        cut_axes += b->pieces[d] > 1 || b->loop->axes[d].wraps;
    double seconds = run->tiled->pass_seconds * (double)run->passes;
    int threads = tw_threads_are_worthwhile(seconds) ? b->pieces[0] * b->pieces[1] : 1;
    tw_pass pass = run->pass;
    for (uint64_t left = run->passes; left > 0;) {
        uint64_t passes = (left - 1) / ((left - 1) / (uint64_t)depth + 1) + 1;
        b->level_count = b->history_count = b->buffer_count = 0;
        do {
            add_pass(b, &pass);
            pass.value += --left ? run->pace : 0;
        } while (--passes > 0 && has_room(b));
        for (b->gaps = 0; b->level_count && b->gaps <= cut_axes; b->gaps++)
            tw_threads_run(threads, run_share, b);
    }
}

tw_status tw_tiled_loop_run(const tw_tiled_run *run, bool *ran, tw_error *err)
{
    const tw_time_loop *loop = &run->tiled->loop;
    const tw_steps *plan = &run->executable->plan;
    batch b = {.run = run, .loop = loop};
    size_t depth = (size_t)tw_time_tiles_cut(loop, &run->tiles, b.pieces), buffers = 1;
    for (int k = 0; k < loop->count; k++)
        buffers += (size_t)plan->steps[loop->first + k].group.buffer_count;
    b.points = calloc((size_t)loop->count, sizeof *b.points);
    b.levels = malloc(depth * (size_t)loop->count * sizeof *b.levels);
    b.histories = malloc((size_t)plan->storage_count * sizeof *b.histories);
    b.buffers = malloc(depth * buffers * sizeof *b.buffers);
    bool has_memory = b.points && b.levels && b.histories && b.buffers;
    *ran = true;
    for (int k = 0; has_memory && k < loop->count; k++) {
        has_memory = tw_point_index_make(plan, loop, &loop->steps[k], run->places, &b.points[k]);
        *ran &= !b.points[k].strays;
    }
    if (has_memory && *ran)
        run_batches(&b, (int)depth);
    for (int k = 0; b.points && k < loop->count; k++)
        free(b.points[k].points);
    free(b.points);
    free(b.levels);
    free(b.histories);
    free((void *)b.buffers);
    return has_memory ? TW_OK : tw_error_set(err, TW_ERR_MEMORY, "out of memory");
}
