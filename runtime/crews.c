/* Decides which loops give whole passes to threads. Their kernels then use one thread each, and
 * every thread has its own copy of what a pass stores. */
#include <math.h>

#include "runtime/compiled.h"

enum { PASSES_A_THREAD = 3 /* enough to even out passes that differ in length */ };

/* In seconds: a thread's part of a kernel must take this long for the sharing to be nearly free. */
static const double LEAST_PART = 5e-5;

static bool is_dealt(const tw_step *step)
{
    return step->kind == TW_STEP_LOOP && step->statement->is_dealt;
}

static bool deals_inner(const tw_executable *e, int s)
{
    bool deals = false;
    for (int inner = s + 1; inner < e->actions[s].end; inner++)
        deals |= is_dealt(&e->plan.steps[inner]);
    return deals;
}

static double count_passes(const tw_executable *e, int s)
{
    double passes = deals_inner(e, s) ? 0 : e->actions[s + 1].runs;
    for (int inner = s + 1; inner < e->actions[s].end; inner++)
        passes += is_dealt(&e->plan.steps[inner]) ? e->actions[inner + 1].runs : 0;
    return passes / fmax(e->actions[s].runs, 1);
}

static bool is_worthwhile(const tw_executable *e, int s, int threads, double *seconds)
{
    const tw_action *loop = &e->actions[s];
    double total = 0, short_ones = 0;
    for (int inner = s + 1; inner < loop->end; inner++) {
        const tw_step *step = &e->plan.steps[inner];
        if (step->kind == TW_STEP_GROW || e->actions[inner].is_check)
            return false; /* these must happen in order */
        double each = step->kind == TW_STEP_KERNEL ? tw_step_rough_seconds(&step->group) : 0;
        total += each * e->actions[inner].runs;
        short_ones += each < LEAST_PART * threads ? each * e->actions[inner].runs : 0;
    }
    double passes = count_passes(e, s);
    *seconds = total / fmax(loop->runs, 1);
    return passes >= PASSES_A_THREAD * threads || (passes >= 2 && 2 * short_ones > total);
}

static void make_private(tw_executable *e, int s)
{
    for (int inner = s; inner < e->actions[s].end; inner++) {
        const tw_step *step = &e->plan.steps[inner];
        int written = step->kind == TW_STEP_KERNEL ? step->storages[0] : e->actions[inner].cell;
        e->actions[inner].is_in_crew = true;
        if (written != TW_NONE)
            e->is_private[written] =
                written >= e->program->tensor_count || e->program->tensors[written]->is_private;
    }
}

void tw_executable_form_crews(tw_executable *e, int threads)
{
    e->crew = 1;
    e->is_private = TW_NEW(&e->arena, bool, e->plan.storage_count);
    for (int s = 0; s < e->plan.step_count; s++) {
        e->actions[s].is_in_crew = false;
        e->actions[s].crew_seconds = 0;
    }
    for (int s = 0; threads > 1 && s < e->plan.step_count; s++) {
        const tw_step *step = &e->plan.steps[s];
        double seconds;
        if (step->kind != TW_STEP_LOOP || !step->statement->is_independent ||
            !is_worthwhile(e, s, threads, &seconds))
            continue;
        e->actions[s].crew_seconds = seconds;
        e->actions[s].deals_inner = deals_inner(e, s);
        e->crew = (int)fmax(e->crew, fmin(threads, ceil(count_passes(e, s))));
        make_private(e, s);
        s = e->actions[s].end;
    }
}
