/* Finds the grid and the parameters of a fused kernel, or what keeps a nest from being one. */
#include "codegen/gpu/fused.h"

#include "base/numbers.h"
#include "codegen/plan/counters.h"
#include "expr/affine.h"

enum { MOST_PARAMETERS = 256 };

typedef struct {
    tw_arena *arena;
    tw_fused *fused;
    tw_home *counters; /* by index id; those of the nest's open loops exist */
    int depth;         /* of the open loops whose passes are blocks */
} survey;

static int find_end(const tw_steps *plan, int first)
{
    int s = first;
    for (int open = 1; open > 0;) {
        tw_step_kind kind = plan->steps[++s].kind;
        open += (kind == TW_STEP_LOOP || kind == TW_STEP_IF) - (kind == TW_STEP_END);
    }
    return s;
}

void tw_fused_mark(const tw_program *program, const tw_steps *plan, int first, bool *is_on_chip)
{
    for (int s = first, last = find_end(plan, first); s < last; s++) {
        const tw_step *step = &plan->steps[s];
        if (step->kind == TW_STEP_KERNEL) {
            int written = step->storages[0];
            is_on_chip[written] =
                written >= program->tensor_count || program->tensors[written]->is_private;
        }
        for (int id = 0; step->kind == TW_STEP_LOOP && id < plan->storage_count; id++)
            is_on_chip[id] |= plan->storages[id].counter == step->statement->counter;
    }
}

/* The forms that fused_nest.c works out. */
static bool is_plain_bound(const tw_expr *bound)
{
    tw_affine form;
    if (tw_affine_match(bound, &form))
        return true;
    if (bound->op == TW_OP_FLOOR_DIV)
        return is_plain_bound(bound->args[0]) && bound->args[1]->op == TW_OP_CONSTANT;
    return (bound->op == TW_OP_MIN || bound->op == TW_OP_ADD) && is_plain_bound(bound->args[0]) &&
           is_plain_bound(bound->args[1]);
}

static const char *open_loop(survey *v, const tw_statement *loop)
{
    tw_fused *f = v->fused;
    tw_home *home = &v->counters[loop->counter->id];
    if (!is_plain_bound(loop->counter->low) || !is_plain_bound(loop->counter->high) ||
        !tw_counter_range(v->counters, loop->counter, home->firsts, home->extents))
        return "its bounds are not known before the run";
    home->exists = true;
    if (!loop->is_on_chip)
        return NULL;
    int digit = v->depth++;
    bool is_new = digit == f->digit_count;
    int64_t low = home->firsts[0], high = low + home->extents[0];
    f->lows[digit] = is_new ? low : tw_min(f->lows[digit], low);
    f->highs[digit] = is_new ? high : tw_max(f->highs[digit], high);
    f->digit_count += is_new;
    return NULL;
}

/* Whether the call's `parameter` moves as `buffer` of the step does with the loops outside. */
static bool moves_alike(const survey *v, const tw_step *step, int buffer, int parameter)
{
    const tw_step *call = &v->fused->call;
    int unmatched = 0;
    for (const tw_move *own = call->moves; own < call->moves + call->move_count; own++)
        unmatched += own->buffer == parameter;
    for (const tw_move *move = step->moves; move < step->moves + step->move_count; move++) {
        if (move->buffer != buffer || v->counters[move->counter->id].exists)
            continue;
        bool is_found = false;
        for (const tw_move *own = call->moves; own < call->moves + call->move_count; own++)
            is_found |= own->buffer == parameter && own->counter == move->counter &&
                        own->stride == move->stride;
        if (!is_found)
            return false;
        unmatched--;
    }
    return unmatched == 0;
}

static int find_parameter(survey *v, const tw_step *step, int buffer)
{
    tw_step *call = &v->fused->call;
    int count = call->group.buffer_count;
    for (int p = 0; p < count; p++)
        if (call->storages[p] == step->storages[buffer] &&
            call->group.buffers[p].type == step->group.buffers[buffer].type &&
            moves_alike(v, step, buffer, p))
            return p;
    for (int m = 0; m < step->move_count; m++) {
        tw_move move = step->moves[m];
        if (move.buffer != buffer || v->counters[move.counter->id].exists)
            continue;
        move.buffer = count;
        TW_PUSH(v->arena, call->moves, call->move_count, move);
    }
    TW_PUSH(v->arena, call->storages, count, step->storages[buffer]);
    return TW_PUSH(v->arena, call->group.buffers, call->group.buffer_count,
                   step->group.buffers[buffer]);
}

static const char *add_kernel(survey *v, int s, const bool *is_on_chip)
{
    tw_fused *f = v->fused;
    const tw_step *step = &f->plan->steps[s];
    if (f->plan->checks.count && step->storages[0] == f->plan->checks.storage)
        return "it has a run-time check";
    if (tw_group_scatters(&step->group) ||
        (is_on_chip[step->storages[0]] && f->plan->storages[step->storages[0]].starts_zero))
        return "it scatters";
    if (!is_on_chip[step->storages[0]] && v->depth < f->digit_count)
        return "several blocks would write one element";
    int *parameters = f->parameters[s - f->first] = TW_NEW(v->arena, int, step->group.buffer_count);
    for (int b = 0; b < step->group.buffer_count; b++)
        parameters[b] = is_on_chip[step->storages[b]] ? TW_NONE : find_parameter(v, step, b);
    return NULL;
}

/* The grid is complete only after one walk, so kernels wait for a second. */
static const char *walk(survey *v, const bool *is_on_chip)
{
    const char *obstacle = NULL;
    for (int s = v->fused->first; !obstacle && s <= v->fused->last; s++) {
        const tw_step *step = &v->fused->plan->steps[s];
        if (step->kind == TW_STEP_LOOP) {
            obstacle = open_loop(v, step->statement);
        } else if (step->kind == TW_STEP_END) {
            v->depth -= step->statement->is_on_chip;
        } else if (step->kind != TW_STEP_KERNEL) {
            obstacle = "the host must steer it";
        } else if (is_on_chip) {
            obstacle = add_kernel(v, s, is_on_chip);
        }
    }
    return obstacle;
}

const char *tw_fused_make(tw_arena *arena, const tw_program *program, const tw_steps *plan,
                          int first, const bool *is_on_chip, tw_fused *f)
{
    *f = (tw_fused){.plan = plan, .first = first, .last = find_end(plan, first), .blocks = 1};
    f->parameters = TW_NEW(arena, int *, f->last - first);
    f->schedules = TW_NEW(arena, const tw_schedule *, f->last - first);
    survey v = {arena, f, TW_NEW(arena, tw_home, program->index_count), 0};
    const char *obstacle = walk(&v, NULL);
    if (obstacle || (obstacle = walk(&v, is_on_chip)))
        return obstacle;
    for (int digit = 0; digit < f->digit_count; digit++)
        if (__builtin_mul_overflow(f->blocks, f->highs[digit] - f->lows[digit], &f->blocks) ||
            f->blocks > INT32_MAX)
            return "it has too many passes";
    int count = f->call.group.buffer_count;
    f->is_written = TW_NEW(arena, bool, count);
    for (int s = first; s < f->last; s++)
        for (int p = 0; plan->steps[s].kind == TW_STEP_KERNEL && p < count; p++)
            f->is_written[p] |= f->call.storages[p] == plan->steps[s].storages[0];
    return count == 0                ? "it has nothing to write"
           : count > MOST_PARAMETERS ? "it has too many operands"
                                     : NULL;
}
