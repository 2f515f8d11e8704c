/* Runs the steps of a plan, on a processor or on a GPU. Each run has a workspace of its own, so
 * runs on several threads or streams share nothing that changes. */
#include <stdatomic.h>
#include <string.h>

#include "base/numbers.h"
#include "codegen/plan/steering.h"
#include "runtime/gpu/leaping.h"
#include "runtime/lists.h"
#include "runtime/places.h"
#include "runtime/threads.h"
#include "runtime/time_tiles.h"
#include "runtime/workspace.h"

enum { STACK_BYTES = 8192 /* a workspace this small needs no allocation */ };

typedef struct {
    tw_executable *executable;
    const tw_call *call;
    void *const *data;
    char *workspace;
    size_t shift; /* of this thread's private storages and scratch */
    tw_lists *lists;
    const tw_pass *pass;
    bool is_leaving;   /* the innermost loop has ended early */
    bool is_unchecked; /* a check has been queued since the fault was last read */
    tw_error *err;
    tw_place_of *places;   /* NULL unless the plan `has_places` */
    struct crew *crew;     /* or NULL */
    int members;           /* of the crew */
    int64_t passed, drawn; /* the crew's passes that this thread has come by, and its next one */
} walk;

static inline char *memory_of(const walk *w, int id)
{
    const tw_executable *e = w->executable;
    const tw_storage *storage = &e->plan.storages[id];
    return storage->bytes   ? w->workspace + e->offsets[id] + (e->is_private[id] ? w->shift : 0)
           : storage->table ? (char *)storage->table
                            : w->data[id];
}

static inline char *locate(const walk *w, int id)
{
    return w->places && w->executable->plan.storages[id].is_swapped ? w->places[id].now
                                                                    : memory_of(w, id);
}

/* On a GPU this waits for the steps before it. */
static tw_status fetch(const walk *w, void *to, const void *from, size_t bytes)
{
    if (w->executable->device)
        return tw_device_download(w->executable->device, to, from, bytes, w->call->stream, w->err);
    memcpy(to, from, bytes);
    return TW_OK;
}

static tw_status set_cell(const walk *w, int storage, int64_t value)
{
    if (w->executable->device)
        return tw_device_upload(w->executable->device, locate(w, storage), &value, sizeof value,
                                w->call->stream, w->err);
    memcpy(locate(w, storage), &value, sizeof value);
    return TW_OK;
}

static tw_status zero(const walk *w, void *memory, size_t bytes)
{
    if (w->executable->device)
        return tw_device_fill(w->executable->device, memory, 0, bytes, w->call->stream, w->err);
    memset(memory, 0, bytes);
    return TW_OK;
}

static tw_status read_scalar(void *context, const tw_tensor *scalar, tw_value *value)
{
    const walk *w = context;
    const void *const *scalars = w->call->scalars;
    tw_cell cell;
    const void *element = scalars ? scalars[scalar->id] : NULL;
    if (!element)
        TW_TRY(fetch(w, &cell, locate(w, scalar->id), (size_t)tw_types[scalar->type].size));
    *value = tw_value_load(scalar->type, element ? element : &cell);
    return TW_OK;
}

static tw_status work_out(walk *w, tw_control control, int64_t *integer)
{
    if (!control.formula)
        return fetch(w, integer, locate(w, control.storage), sizeof *integer);
    tw_value value;
    TW_TRY(tw_steering_value(&(tw_steering){w->pass, read_scalar, w, w->err}, control.formula,
                             &value));
    *integer = value.integer;
    return TW_OK;
}

static tw_status read_fault(walk *w)
{
    const tw_checks *checks = &w->executable->plan.checks;
    int64_t fault = 0;
    if (w->is_unchecked)
        TW_TRY(fetch(w, &fault, locate(w, checks->storage), sizeof fault));
    w->is_unchecked = false;
    return fault ? tw_checks_report(checks, fault, w->err) : TW_OK;
}

/* Kernels are safe after a failed check, so a GPU is asked only when the host must act anyway. */
static inline tw_status launch(walk *w, const tw_action *action, void *const *buffers)
{
    tw_executable *e = w->executable;
    void *scratch = w->workspace ? w->workspace + e->stored_bytes + w->shift : NULL;
    w->is_unchecked |= action->is_check;
    if (e->device)
        return tw_executable_queue(e, action, buffers, scratch, w->call->stream, w->err);
    tw_kernel_run(action->nest ? action->nest->kernel : action->compiled->kernel, buffers, scratch);
    return action->is_check ? read_fault(w) : TW_OK;
}

typedef struct {
    walk *walk;
    const tw_action *action;
} copying;

static tw_status copy_pair(void *context, void *const *pair)
{
    const copying *c = context;
    return launch(c->walk, c->action, pair);
}

static inline tw_status run_kernel(walk *w, const tw_step *step, const tw_action *action)
{
    if (step->settling)
        return tw_places_settle(w->places, step->settling, copy_pair, &(copying){w, action});
    void *buffers[step->group.buffer_count];
    for (int b = 0; b < step->group.buffer_count; b++)
        buffers[b] = locate(w, step->storages[b]);
    tw_step_move_buffers(step, w->pass, buffers);
    return launch(w, action, buffers);
}

static tw_status run_block(walk *w, int first);

static tw_status run_pass(walk *w, int s, int64_t value)
{
    int cell = w->executable->actions[s].cell;
    if (cell != TW_NONE)
        TW_TRY(set_cell(w, cell, value));
    tw_pass pass = {w->executable->plan.steps[s].statement->counter, value, w->pass};
    w->pass = &pass;
    tw_status status = run_block(w, s + 1);
    w->pass = pass.outer;
    return status;
}

/* Every thread numbers the passes alike, and runs those whose numbers it draws. */
struct crew {
    const walk *leader;
    int loop;
    int64_t low, high;
    _Atomic int64_t next;
    _Atomic tw_status status;
};

/* The last passes go first, since in a triangular nest they are the longest. */
static tw_status take_passes(walk *w, int s, int64_t low, int64_t high)
{
    int64_t first = w->passed;
    w->passed += tw_max(high - low, 0);
    while (w->drawn < w->passed && !w->crew->status) {
        TW_TRY(run_pass(w, s, high - 1 - (w->drawn - first)));
        w->drawn = w->members + atomic_fetch_add(&w->crew->next, 1);
    }
    return TW_OK;
}

static tw_status take_share(walk *w, const struct crew *c)
{
    if (!w->executable->actions[c->loop].deals_inner)
        return take_passes(w, c->loop, c->low, c->high);
    for (int64_t value = c->high; value-- > c->low && !c->status;)
        TW_TRY(run_pass(w, c->loop, value));
    return TW_OK;
}

static void join_crew(void *context, int thread, int count)
{
    struct crew *c = context;
    tw_error err;
    walk w = *c->leader;
    w.shift = w.executable->member_bytes * (size_t)thread;
    w.err = &err;
    w.crew = c;
    w.members = count;
    w.drawn = thread; /* so that with one pass each, threads meet the same data in every loop */
    tw_status status = take_share(&w, c), none = TW_OK;
    if (status != TW_OK && atomic_compare_exchange_strong(&c->status, &none, status))
        tw_error_set(c->leader->err, status, "%s", err.message);
}

static bool follows_counter(const tw_executable *e, int loop, const tw_step *step)
{
    bool follows = step->move_count > 0;
    for (int b = 0; b < step->group.buffer_count; b++)
        follows |= step->storages[b] == e->actions[loop].cell;
    return follows;
}

/* The checks read no field, so those of all passes go first; or of one, if all are alike. */
static tw_status run_checks(walk *w, int s, int64_t low, int64_t high)
{
    const tw_executable *e = w->executable;
    const tw_statement *repeat = e->plan.steps[s].statement;
    bool goes_on = false, varies = false;
    for (int k = s + 1; k < e->actions[s].end; k++) {
        goes_on |= e->actions[k].is_check;
        varies |= e->actions[k].is_check && follows_counter(e, s, &e->plan.steps[k]);
    }
    tw_pass pass = {repeat->counter, 0, w->pass};
    tw_status status = TW_OK;
    w->pass = &pass;
    for (; goes_on && low < high && status == TW_OK; goes_on = varies) {
        pass.value = repeat->downwards ? --high : low++;
        if (e->actions[s].cell != TW_NONE)
            status = set_cell(w, e->actions[s].cell, pass.value);
        for (int k = s + 1; k < e->actions[s].end && status == TW_OK; k++)
            if (e->actions[k].is_check)
                status = run_kernel(w, &e->plan.steps[k], &e->actions[k]);
        status = status == TW_OK ? read_fault(w) : status;
    }
    w->pass = pass.outer;
    return status;
}

static tw_status run_tiled(walk *w, int s, int64_t low, int64_t high, bool *ran)
{
    const tw_executable *e = w->executable;
    const tw_statement *repeat = e->plan.steps[s].statement;
    TW_TRY(run_checks(w, s, low, high));
    tw_tiled_run run = {e,
                        e->actions[s].tiled,
                        e->actions[s].tiled->tiles,
                        w->places,
                        w->workspace + e->stored_bytes,
                        {repeat->counter, repeat->downwards ? high - 1 : low, w->pass},
                        repeat->downwards ? -1 : 1,
                        (uint64_t)high - (uint64_t)low};
    return tw_tiled_loop_run(&run, ran, w->err);
}

/* Takes the passes that it runs out of the range. */
static tw_status run_leaps(walk *w, int s, int64_t *low, int64_t *high)
{
    const tw_executable *e = w->executable;
    const tw_statement *repeat = e->plan.steps[s].statement;
    bool down = repeat->downwards, ran;
    tw_leap_run run = {e,
                       e->actions[s].leap,
                       w->places,
                       w->call->stream,
                       {repeat->counter, down ? *high - 1 : *low, w->pass},
                       tw_leap_share(e->actions[s].leap, (uint64_t)*high - (uint64_t)*low)};
    int64_t border = (int64_t)(down ? (uint64_t)*high - run.passes : (uint64_t)*low + run.passes);
    if (!run.passes)
        return TW_OK;
    TW_TRY(run_checks(w, s, down ? border : *low, down ? *high : border));
    TW_TRY(tw_leap_queue(&run, &ran, w->err));
    if (ran)
        *(down ? high : low) = border;
    return TW_OK;
}

static tw_status run_loop(walk *w, int s)
{
    const tw_executable *e = w->executable;
    const tw_step *loop = &e->plan.steps[s];
    int64_t low, high;
    TW_TRY(work_out(w, loop->low, &low));
    TW_TRY(work_out(w, loop->high, &high));
    bool ran = false;
    if (e->actions[s].tiled && low < high)
        TW_TRY(run_tiled(w, s, low, high, &ran));
    if (ran)
        return TW_OK;
    if (e->actions[s].leap && low < high)
        TW_TRY(run_leaps(w, s, &low, &high));
    if (e->actions[s].crew_seconds > 0 && tw_threads_are_worthwhile(e->actions[s].crew_seconds)) {
        struct crew c = {w, s, low, high, 0, TW_OK};
        int64_t most = e->actions[s].deals_inner ? e->crew : high - low;
        tw_threads_run((int)tw_min(e->crew, most), join_crew, &c);
        return c.status;
    }
    if (w->crew && loop->statement->is_dealt)
        return take_passes(w, s, low, high);
    while (low < high && !w->is_leaving)
        TW_TRY(run_pass(w, s, loop->statement->downwards ? --high : low++));
    w->is_leaving = false;
    return TW_OK;
}

static tw_status steer(walk *w, int s)
{
    const tw_step *step = &w->executable->plan.steps[s];
    TW_TRY(read_fault(w));
    if (step->kind == TW_STEP_LOOP)
        return run_loop(w, s);
    if (step->kind == TW_STEP_GROW)
        return tw_lists_grow(w->lists, step, locate(w, step->counts), w->err);
    int64_t holds;
    TW_TRY(work_out(w, step->test, &holds));
    if (step->kind != TW_STEP_IF) {
        w->is_leaving = (holds != 0) == (step->kind == TW_STEP_UNTIL);
        return TW_OK;
    }
    int next = holds ? s + 1 : w->executable->actions[s].otherwise;
    return next == TW_NONE ? TW_OK : run_block(w, next);
}

static tw_status run_block(walk *w, int first)
{
    const tw_executable *e = w->executable;
    for (int s = first; s < e->plan.step_count && !w->is_leaving; s = e->actions[s].end + 1) {
        const tw_step *step = &e->plan.steps[s];
        const tw_action *action = &e->actions[s];
        for (int z = 0; z < action->zeroed_count; z++)
            TW_TRY(zero(w, memory_of(w, action->zeroed[z]),
                        e->plan.storages[action->zeroed[z]].bytes));
        if (step->kind == TW_STEP_ELSE || step->kind == TW_STEP_END)
            break;
        step = action->nest ? &action->nest->fused.call : step;
        if (step->kind == TW_STEP_SWAP)
            tw_places_swap(w->places, step->storages[0], step->storages[1]);
        else
            TW_TRY(step->kind == TW_STEP_KERNEL ? run_kernel(w, step, action) : steer(w, s));
    }
    return w->is_unchecked ? read_fault(w) : TW_OK;
}

static tw_status run_with_places(walk *w)
{
    const tw_steps *plan = &w->executable->plan;
    tw_place_of places[plan->storage_count];
    for (int id = 0; id < plan->storage_count; id++) {
        const tw_storage *storage = &plan->storages[id];
        bool exists = storage->bytes || storage->table || id < w->executable->program->tensor_count;
        char *own = exists ? memory_of(w, id) : NULL;
        own = storage->lead ? own + storage->lead : own;
        if (storage->is_swapped && storage->follows != TW_NONE)
            own += ((uintptr_t)memory_of(w, storage->follows) - (uintptr_t)own) % TW_LINE_BYTES;
        places[id] = (tw_place_of){own, own, false};
    }
    w->places = places;
    tw_status status = run_block(w, 0);
    w->places = NULL;
    return status;
}

static inline tw_status run_plan(walk *w)
{
    return w->executable->has_places ? run_with_places(w) : run_block(w, 0);
}

static tw_status run_on_device(walk *w)
{
    const tw_executable *e = w->executable;
    void *workspace = NULL;
    TW_TRY(tw_device_enter(e->device, w->err));
    tw_status status = TW_OK;
    if (e->workspace_bytes)
        status = tw_device_take(e->device, e->workspace_bytes, "the plan's scratch",
                                w->call->stream, &workspace, w->err);
    w->workspace = workspace;
    if (status == TW_OK)
        status = run_plan(w);
    tw_device_give_back(e->device, workspace, w->call->stream);
    tw_device_leave(e->device);
    return status;
}

static tw_status run_on_heap(walk *w)
{
    tw_array *memory;
    TW_TRY(tw_workspace_take(w->executable, &memory, w->err));
    w->workspace = memory->data;
    tw_status status = run_plan(w);
    tw_workspace_give_back(w->executable, memory);
    return status;
}

static inline tw_status run(walk *w)
{
    if (w->executable->device)
        return run_on_device(w);
    return w->executable->workspace_bytes > STACK_BYTES ? run_on_heap(w) : run_plan(w);
}

tw_status tw_executable_call(tw_executable *e, const tw_call *call, tw_error *err)
{
    _Alignas(TW_LINE_BYTES) char workspace[STACK_BYTES];
    walk w = {e, call, call->data, workspace, .err = err};
    if (!e->has_lists)
        return run(&w);
    tw_lists lists;
    TW_TRY(tw_lists_open(&lists, e, call, err));
    w.lists = &lists;
    w.data = lists.data;
    return tw_lists_close(&lists, run(&w), err);
}
