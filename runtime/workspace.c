/* Finds when each storage is live, and lets those that never meet share memory. */
#include "runtime/workspace.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "codegen/gpu/padding.h"
#include "codegen/plan/steering.h"
#include "runtime/gpu/fusing.h"

enum {
    HALF_PAGE_BYTES = 2048,
    PAGED_BYTES = 256 << 10,       /* this much gets huge pages, so that it fills a cache evenly */
    LEAST_CREW_SCRATCH = 256 << 10 /* with less for each thread, kernels could not pack */
};

/* A storage holds values from step `first` to step `last`. */
typedef struct {
    int storage, first, last;
    size_t bytes, offset;
} life;

typedef struct {
    const tw_executable *executable;
    life *lives; /* by storage */
    int step;
    int depth, *around; /* the loops and branches that it stands in, outermost first */
} survey;

/* What was written before a loop must outlast its every pass. A tensor may also carry values from
 * one pass to the next, whereas the planner's own storages are written before they are read. */
static void note_use(survey *v, int storage)
{
    const tw_executable *e = v->executable;
    life *l = &v->lives[storage];
    const tw_storage *s = &e->plan.storages[storage];
    bool carries =
        storage < e->program->tensor_count || s->starts_zero || s->is_sliced || s->is_swapped;
    carries &= !e->is_on_chip[storage];
    carries &= storage >= e->program->tensor_count || !e->program->tensors[storage]->is_fleeting;
    /* The steps of a loop that is tiled in time all run at once. */
    int now =
        v->depth && e->actions[v->around[v->depth - 1]].tiled ? v->around[v->depth - 1] : v->step;
    for (int level = v->depth - 1; level >= 0; level--) /* and so do those of a recurrence */
        now = e->actions[v->around[level]].is_recurrent ? v->around[level] : now;
    if (storage < e->program->tensor_count && e->program->tensors[storage]->is_gradual && v->depth)
        now = v->around[v->depth - 1];
    if (l->first == TW_NONE)
        l->first = carries && v->depth ? v->around[0] : now;
    l->last = (int)tw_max(l->last, v->step);
    for (int level = 0; level < v->depth; level++)
        if (v->around[level] >= l->first && e->plan.steps[v->around[level]].kind == TW_STEP_LOOP)
            l->last = (int)tw_max(l->last, e->actions[v->around[level]].end);
}

static void note_leaf(void *context, const tw_expr *leaf)
{
    if (leaf->op == TW_OP_READ)
        note_use(context, leaf->tensor->id);
}

static void note_control(survey *v, tw_control control)
{
    if (control.formula)
        tw_steering_visit(control.formula, note_leaf, v);
    else
        note_use(v, control.storage);
}

static void note_step(survey *v)
{
    const tw_step *step = &v->executable->plan.steps[v->step];
    const tw_action *action = &v->executable->actions[v->step];
    if (step->kind == TW_STEP_KERNEL) {
        for (int b = 0; b < step->group.buffer_count; b++)
            note_use(v, step->storages[b]);
        for (int k = 0; step->settling && k < step->settling->count; k++)
            note_use(v, step->settling->members[k].storage);
    } else if (step->kind == TW_STEP_SWAP) {
        note_use(v, step->storages[0]);
        note_use(v, step->storages[1]);
    } else if (step->kind == TW_STEP_LOOP) {
        note_control(v, step->low);
        note_control(v, step->high);
    } else if (step->kind == TW_STEP_GROW) {
        note_use(v, step->counts);
    } else if (step->kind != TW_STEP_ELSE && step->kind != TW_STEP_END) {
        note_control(v, step->test);
    }
    if (step->kind == TW_STEP_LOOP || step->kind == TW_STEP_IF)
        v->around[v->depth++] = v->step;
    if (action->cell != TW_NONE) {
        note_use(v, action->cell);
        v->lives[action->cell].last = action->end;
    }
    v->depth -= step->kind == TW_STEP_END;
}

/* Returns how many storages need memory, which come first in `*lives`. */
static int find_lives(tw_executable *e, life **lives)
{
    int64_t alignment = tw_target_is_gpu(&e->target) ? TW_DEVICE_ALIGNMENT : TW_LINE_BYTES;
    *lives = TW_NEW(&e->arena, life, e->plan.storage_count);
    for (int s = 0; s < e->plan.storage_count; s++) {
        size_t bytes = e->plan.storages[s].bytes;
        bytes = e->is_on_chip[s] ? tw_padding_room(bytes)
                                 : (size_t)tw_round_up((int64_t)bytes, alignment);
        (*lives)[s] = (life){s, TW_NONE, TW_NONE, bytes, 0};
    }
    survey v = {e, *lives, .around = TW_NEW(&e->arena, int, e->plan.step_count)};
    for (; v.step < e->plan.step_count; v.step++)
        note_step(&v);
    if (e->plan.checks.count) /* the host may read the fault much later */
        (*lives)[e->plan.checks.storage].last = e->plan.step_count;
    int count = 0;
    for (int s = 0; s < e->plan.storage_count; s++) {
        if ((*lives)[s].first == TW_NONE)
            e->plan.storages[s].bytes = 0;
        else if ((*lives)[s].bytes)
            (*lives)[count++] = (*lives)[s];
    }
    return count;
}

static int larger_first(const void *left, const void *right)
{
    const life *a = left, *b = right;
    return a->bytes != b->bytes ? (a->bytes < b->bytes ? 1 : -1) : a->storage - b->storage;
}

/* Gives lives[count] the lowest place that is free while it lives. Those before it are placed, and
 * it joins them in order of offset. */
static life place(life *lives, int count)
{
    life next = lives[count];
    for (int k = 0; k < count && lives[k].offset < next.offset + next.bytes; k++)
        if (lives[k].first <= next.last && next.first <= lives[k].last &&
            lives[k].offset + lives[k].bytes > next.offset)
            next.offset = lives[k].offset + lives[k].bytes;
    for (; count > 0 && lives[count - 1].offset > next.offset; count--)
        lives[count] = lives[count - 1];
    return lives[count] = next;
}

/* Places the storages whose entry in `flags` is `wanted`, after `stored_bytes`. */
static void place_all(tw_executable *e, const life *lives, int count, const bool *flags,
                      bool wanted)
{
    life *placed = TW_NEW(&e->arena, life, count);
    size_t start = e->stored_bytes;
    for (int k = 0, done = 0; k < count && e->stored_bytes <= INT64_MAX / 4; k++) {
        if (flags[lives[k].storage] != wanted)
            continue;
        placed[done] = lives[k];
        life l = place(placed, done++);
        e->offsets[l.storage] = start + l.offset;
        if (start + l.offset + l.bytes > e->stored_bytes)
            e->stored_bytes = start + l.offset + l.bytes;
    }
}

/* Places what is on chip, and drops it from the list. Returns how many are left. */
static int lay_out_chip(tw_executable *e, life *lives, int count)
{
    e->stored_bytes = 0;
    place_all(e, lives, count, e->is_on_chip, true);
    e->chip_bytes = e->stored_bytes;
    int left = 0;
    for (int k = 0; k < count; k++)
        if (!e->is_on_chip[lives[k].storage])
            lives[left++] = lives[k];
    return left;
}

static void lay_out(tw_executable *e, const life *lives, int count, int threads)
{
    tw_executable_form_crews(e, threads);
    e->stored_bytes = 0;
    place_all(e, lives, count, e->is_private, false);
    e->shared_bytes = e->stored_bytes;
    place_all(e, lives, count, e->is_private, true);
}

size_t tw_workspace_room(const tw_executable *e, bool is_in_crew)
{
    if (!e->memory)
        return SIZE_MAX;
    if (e->stored_bytes > e->memory)
        return 0;
    size_t each = (e->memory - e->shared_bytes) / (size_t)(is_in_crew ? e->crew : 1);
    size_t stored = e->stored_bytes - e->shared_bytes;
    each -= is_in_crew ? each % TW_LINE_BYTES : 0;
    return each > stored ? each - stored : 0;
}

tw_status tw_workspace_place(tw_executable *e, int threads, tw_error *err)
{
    e->offsets = TW_NEW(&e->arena, size_t, e->plan.storage_count);
    TW_TRY(tw_executable_fuse(e, err));
    life *lives;
    int count = find_lives(e, &lives);
    qsort(lives, (size_t)count, sizeof *lives, larger_first);
    count = lay_out_chip(e, lives, count);
    TW_TRY(tw_executable_fit_chip(e, err));
    lay_out(e, lives, count, threads);
    if (e->crew > 1 && (tw_workspace_room(e, true) < LEAST_CREW_SCRATCH ||
                        e->stored_bytes > (size_t)(INT64_MAX / 4 / e->crew)))
        lay_out(e, lives, count, 1);
    for (const life *l = lives; l < lives + count; l++)
        if (e->plan.storages[l->storage].starts_zero)
            TW_PUSH(&e->arena, e->actions[l->first].zeroed, e->actions[l->first].zeroed_count,
                    l->storage);
    const tw_storage *largest = count ? &e->plan.storages[lives[0].storage] : NULL;
    if (largest && e->stored_bytes > INT64_MAX / 4)
        return tw_error_set(err, TW_ERR_MEMORY, "%s is too large to store", largest->name);
    if (largest && e->memory && e->stored_bytes > e->memory)
        return tw_error_set(
            err, TW_ERR_MEMORY,
            "the plan needs %zu bytes, %zu of them for %s, but memory is capped at %zu",
            e->stored_bytes, largest->bytes, largest->name, e->memory);
    return TW_OK;
}

void tw_workspace_resize(tw_executable *e)
{
    int64_t most[2] = {0};
    for (const tw_compiled_step *step = e->kernels; step < e->kernels + e->kernel_count; step++)
        most[step->is_in_crew] =
            tw_max(most[step->is_in_crew], (int64_t)tw_step_scratch_bytes(step));
    e->member_bytes =
        e->stored_bytes - e->shared_bytes + (size_t)tw_round_up(most[true], TW_LINE_BYTES);
    size_t alone = e->stored_bytes + (size_t)most[false];
    e->tile_bytes = 0;
    for (int s = 0, threads = 1; s < e->plan.step_count; s++) {
        const tw_action *action = &e->actions[s];
        threads = action->tiled ? action->tiled->threads : threads;
        size_t each = action->cropped ? tw_step_scratch_bytes(action->compiled) : 0;
        e->tile_bytes = each > e->tile_bytes ? each : e->tile_bytes;
        size_t all = e->stored_bytes + e->tile_bytes * (size_t)threads;
        alone = all > alone ? all : alone;
    }
    size_t together = e->shared_bytes + e->member_bytes * (size_t)e->crew;
    e->workspace_bytes = alone > together ? alone : together;
    tw_workspace_give_back(e, NULL);
}

tw_status tw_workspace_take(tw_executable *e, tw_array **memory, tw_error *err)
{
    *memory = atomic_exchange(&e->spare, NULL);
    if (*memory)
        return TW_OK;
    int64_t bytes = (int64_t)e->workspace_bytes;
    /* Large arrays mostly start a page, and a load waits for stores to its place in any page. */
    int64_t skew = bytes >= PAGED_BYTES && !e->memory ? HALF_PAGE_BYTES : 0;
    if (skew)
        bytes = tw_max(bytes + skew, TW_LARGE_ARRAY_BYTES);
    tw_array *made = malloc(sizeof *made);
    if (!made)
        return tw_error_set(err, TW_ERR_MEMORY, "out of memory");
    *made = (tw_array){.type = TW_U8, .rank = 1, .extents = {bytes}, .strides = {1}};
    tw_status status = tw_array_reserve(made, "the plan's scratch", false, err);
    if (status != TW_OK) {
        free(made);
        return status;
    }
    made->data = (char *)made->data + skew;
    *memory = made;
    return status;
}

void tw_workspace_give_back(tw_executable *e, tw_array *memory)
{
    tw_array *older = atomic_exchange(&e->spare, memory);
    if (older)
        free(older->base);
    free(older);
}
