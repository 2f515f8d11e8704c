/* Counts how often each step runs, by walking the loops without running a kernel. Where there are
 * too many passes, a sample stands for them all. */
#include <math.h>

#include "base/numbers.h"
#include "codegen/plan/steering.h"
#include "runtime/compiled.h"

enum { MOST_PASSES = 1 << 14 };

typedef struct {
    tw_executable *executable;
    const void *const *scalars;
    uint64_t random;
} counting;

/* The passes that one visit stands for, and how many more visits it may split into. */
typedef struct {
    const tw_pass *pass;
    double weight;
    int64_t budget;
} visit;

static tw_status read_scalar(void *context, const tw_tensor *scalar, tw_value *value)
{
    const counting *c = context;
    if (!c->scalars || scalar->role != TW_ROLE_ARGUMENT || !c->scalars[scalar->id])
        return TW_ERR_ARGUMENT;
    *value = tw_value_load(scalar->type, c->scalars[scalar->id]);
    return TW_OK;
}

static bool is_known(counting *c, const tw_pass *pass, tw_control control, int64_t *integer)
{
    tw_steering steering = {pass, read_scalar, c, NULL};
    tw_value value;
    bool known = control.formula && tw_steering_value(&steering, control.formula, &value) == TW_OK;
    c->executable->is_work_guessed |= !known;
    *integer = known ? value.integer : 0;
    return known;
}

static bool count_block(counting *c, int first, visit v);

/* Whether the counters of the loop at `s` can change what runs inside it. */
static bool is_steered(const tw_executable *e, int s)
{
    for (int inner = s + 1; inner < e->actions[s].end; inner++)
        if (e->plan.steps[inner].kind != TW_STEP_KERNEL &&
            e->plan.steps[inner].kind != TW_STEP_SWAP)
            return true;
    return false;
}

static void count_loop(counting *c, int s, visit v)
{
    const tw_step *loop = &c->executable->plan.steps[s];
    int64_t low, high;
    bool known = is_known(c, v.pass, loop->low, &low);
    if (!is_known(c, v.pass, loop->high, &high) || !known)
        high = (low = tw_min(low, INT64_MAX - 1)) + 1;
    if (high <= low)
        return;
    uint64_t passes = (uint64_t)high - (uint64_t)low;
    uint64_t visits = is_steered(c->executable, s) ? (uint64_t)v.budget : 1;
    visits = visits < passes ? visits : passes;
    /* An outer loop leaves some of the budget to those inside it. */
    if (visits < passes)
        visits = (uint64_t)ceil(sqrt((double)visits) * fmin(8, sqrt((double)visits)));
    tw_pass pass = {loop->statement->counter, 0, v.pass};
    visit inner = {&pass, v.weight * (double)passes / (double)visits, v.budget / (int64_t)visits};
    inner.budget = tw_max(inner.budget, 1);
    for (uint64_t k = 0, stretch = passes / visits; k < visits; k++) {
        uint64_t done = k * stretch + tw_random_next(&c->random) % stretch;
        done += (uint64_t)((double)(passes % visits) * (double)k / (double)visits);
        pass.value = (int64_t)(loop->statement->downwards ? (uint64_t)high - 1 - done
                                                          : (uint64_t)low + done);
        if (!count_block(c, s + 1, inner))
            break;
    }
}

static void count_branch(counting *c, int s, visit v)
{
    const tw_executable *e = c->executable;
    int64_t holds;
    bool known = is_known(c, v.pass, e->plan.steps[s].test, &holds);
    v.weight /= known ? 1 : 2;
    if (!known || holds)
        count_block(c, s + 1, v);
    if (!holds && e->actions[s].otherwise != TW_NONE)
        count_block(c, e->actions[s].otherwise, v);
}

/* False if the loop that it is the body of ends here. */
static bool count_block(counting *c, int first, visit v)
{
    tw_executable *e = c->executable;
    for (int s = first; s < e->plan.step_count; s = e->actions[s].end + 1) {
        const tw_step *step = &e->plan.steps[s];
        int64_t holds;
        e->actions[s].runs += v.weight;
        if (step->kind == TW_STEP_LOOP)
            count_loop(c, s, v);
        else if (step->kind == TW_STEP_IF)
            count_branch(c, s, v);
        else if (step->kind == TW_STEP_ELSE || step->kind == TW_STEP_END)
            break;
        else if ((step->kind == TW_STEP_WHILE || step->kind == TW_STEP_UNTIL) &&
                 is_known(c, v.pass, step->test, &holds) &&
                 (holds != 0) == (step->kind == TW_STEP_UNTIL))
            return false;
    }
    return true;
}

void tw_executable_count_runs(tw_executable *e, const void *const *scalars)
{
    counting c = {e, scalars, 1};
    count_block(&c, 0, (visit){NULL, 1, MOST_PASSES});
}
