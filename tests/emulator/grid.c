/* Runs a launch: a block at a time, each warp up to its next barrier, a fiber for each thread. */
#include "tests/emulator/grid.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/numbers.h"

emu_running emu_grid;
static emu_thread threads[EMU_MAX_THREADS];
static uint64_t shuffling;

static const char *source_line(int line, int *length)
{
    const char *at = emu_grid.launch->source;
    for (; line > 1 && strchr(at, '\n'); line--)
        at = strchr(at, '\n') + 1;
    at += strspn(at, " ");
    *length = line == 1 ? (int)strcspn(at, "\n") : 0;
    return at;
}

static void kill_context(int status, const char *kind, int line, const char *detail)
{
    int length;
    const char *text = source_line(line, &length);
    emu_device_fault(
        emu_grid.device, status, "%s in %s, line %d: thread %d of block %d %s\n    %.*s", kind,
        emu_grid.launch->name, line, emu_grid.thread->index, emu_grid.block, detail, length, text);
}

void emu_grid_fault(int status, const char *kind, int line, const char *format, ...)
{
    char detail[256];
    va_list values;
    va_start(values, format);
    vsnprintf(detail, sizeof detail, format, values);
    va_end(values);
    kill_context(status, kind, line, detail);
    emu_fiber_yield();
}

static void stop_at(emu_state state, int line)
{
    emu_grid.steps++;
    emu_grid.thread->state = state;
    emu_grid.thread->line = line;
    emu_fiber_yield();
}

static int thread_index(void)
{
    return emu_grid.thread->index;
}

static int block_index(void)
{
    return emu_grid.block;
}

static void barrier(int line)
{
    stop_at(EMU_AT_BARRIER, line);
}

static void exchange(void *value, int size, int distance, int line)
{
    if (distance < 0 || distance >= EMU_WARP)
        emu_grid_fault(EMU_LAUNCH_FAILED, "bad exchange", line, "names a distance of %d", distance);
    emu_grid.thread->result = value;
    emu_grid.thread->size = size;
    emu_grid.thread->distance = distance;
    stop_at(EMU_AT_EXCHANGE, line);
}

static void mma(double *c, const double *a, const double *b, int depth, int line)
{
    if (emu_counters_are_on())
        return;
    emu_grid.thread->result = c;
    emu_grid.thread->a = a;
    emu_grid.thread->b = b;
    emu_grid.thread->size = depth;
    stop_at(EMU_AT_MMA, line);
}

static void undefined(const char *what, int line)
{
    emu_grid_fault(EMU_LAUNCH_FAILED, "undefined arithmetic", line, "finds that %s", what);
}

void emu_grid_connect(emu_calls *calls)
{
    *calls = (emu_calls){.thread = thread_index,
                         .block = block_index,
                         .barrier = barrier,
                         .exchange = exchange,
                         .mma = mma,
                         .undefined = undefined};
    emu_access_connect(calls);
}

static void run_thread(void)
{
    emu_grid.launch->kernel->run(emu_grid.launch->parameters);
    emu_grid.thread->state = EMU_ENDED;
    emu_grid.thread->line = 0;
}

static void arrange(int order[EMU_WARP], int count)
{
    for (int i = 0; i < count; i++)
        order[i] = emu_grid.order == EMU_REVERSE ? count - 1 - i : i;
    for (int i = 1; i < count && emu_grid.order == EMU_SHUFFLED; i++) {
        int64_t other = tw_random_below(&shuffling, i + 1);
        order[i] = order[other];
        order[other] = i;
    }
}

/* Threads that have stopped must all have stopped at one place. */
static bool agree(emu_thread *a, emu_thread *b)
{
    static const char *const kinds[] = {[EMU_AT_BARRIER] = "mismatched barrier",
                                        [EMU_AT_EXCHANGE] = "divergent exchange",
                                        [EMU_AT_MMA] = "divergent mma"};
    if (a->state == b->state && a->line == b->line)
        return true;
    if (a->state == EMU_ENDED ||
        (a->state == EMU_AT_BARRIER && b->state != EMU_ENDED && b->state != EMU_AT_BARRIER))
        return agree(b, a);
    char detail[64];
    snprintf(detail, sizeof detail,
             b->state == EMU_ENDED ? "waits for thread %d, which has ended"
                                   : "waits for thread %d, which is at line %d",
             b->index, b->line);
    emu_grid.thread = a;
    kill_context(EMU_LAUNCH_FAILED, kinds[a->state], a->line, detail);
    return false;
}

/* Returns when the warp is at a barrier or has ended; false after a fault. */
static bool run_warp(emu_thread *lanes, int count)
{
    int order[EMU_WARP];
    arrange(order, count);
    for (;;) {
        for (int i = 0; i < count; i++) {
            emu_grid.thread = &lanes[order[i]];
            emu_fiber_run(&emu_grid.thread->fiber, run_thread);
            if (emu_grid.device->status)
                return false;
        }
        if (lanes->state == EMU_AT_EXCHANGE || lanes->state == EMU_AT_MMA) {
            for (int i = count; i < EMU_WARP; i++)
                lanes[i].index = lanes->index + i, lanes[i].state = EMU_ENDED;
            count = EMU_WARP;
        }
        for (int i = 1; i < count; i++)
            if (!agree(lanes, &lanes[i]))
                return false;
        if (lanes->state == EMU_AT_EXCHANGE)
            emu_warp_exchange(lanes);
        else if (lanes->state == EMU_AT_MMA)
            emu_warp_mma(lanes);
        else
            return true;
    }
}

static bool run_epoch(int count)
{
    int order[EMU_WARP], warps = (int)tw_divide_up(count, EMU_WARP);
    arrange(order, warps);
    emu_grid.epoch++;
    for (int w = 0; w < warps; w++) {
        int first = order[w] * EMU_WARP;
        bool ran = run_warp(&threads[first], (int)tw_min(EMU_WARP, count - first));
        emu_counters_end_warp();
        if (!ran)
            return false;
    }
    for (int first = EMU_WARP; first < count; first += EMU_WARP)
        if (!agree(threads, &threads[first]))
            return false;
    return threads->state != EMU_ENDED;
}

static void run_block(int block)
{
    int count = emu_grid.launch->threads;
    for (int t = 0; t < count; t++) {
        threads[t].index = t;
        threads[t].copy_count = 0;
    }
    emu_grid.block = block;
    emu_grid.first_epoch = emu_grid.epoch + 1;
    emu_grid.steps += count;
    while (run_epoch(count))
        emu_access_pass_barrier();
    for (int t = 0; t < count; t++)
        emu_fiber_abandon(&threads[t].fiber);
    emu_counters_end_block();
}

void emu_grid_run(emu_device *device, const emu_launch *launch)
{
    static int64_t launches;
    int64_t turn = launches++;
    emu_grid = (emu_running){.launch = launch, .device = device};
    launch->calls->fused = 0;
    emu_access_begin();
    int count = launch->blocks;
    const int *sample = emu_counters_are_on() ? emu_counters_sample(count, &count) : NULL;
    if (sample && emu_setting("COUNTED") && strcmp(emu_setting("COUNTED"), launch->name) != 0)
        count = 0;
    for (int i = 0; i < count && !device->status; i++) {
        bool varies = launch->order == EMU_EACH_IN_TURN;
        int at = (varies ? turn % 2 : launch->order != EMU_FORWARD) ? count - 1 - i : i;
        emu_grid.order = varies ? (emu_order)((turn + i) % EMU_ORDER_COUNT) : launch->order;
        run_block(sample ? sample[at] : at);
    }
    emu_counters_end_launch();
    emu_access_end();
    /* Near what the emulator itself takes, so that a budget of device time is one of real time. */
    device->nanoseconds += 5000 + 40 * emu_grid.steps + 5 * launch->calls->fused;
}
