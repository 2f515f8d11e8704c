/* A storage and all the kernels that write it are shared or hoisted together, since several may add
 * into it in turn. No kernel that computes can fail or leave its buffers, so a hoisted one does no
 * harm before a loop that makes no pass; checks stay where they are. */
#include "codegen/plan/passes.h"

#include <string.h>

#include "codegen/plan/likeness.h"
#include "codegen/plan/notes.h"

typedef struct {
    int count, *steps;
} writers;

typedef struct {
    tw_arena *arena;
    const tw_program *program;
    tw_steps *plan;
    int *openers;     /* by step: the LOOP, IF or ELSE that it stands in, or TW_NONE */
    int *ends;        /* by such a step: the one that closes it */
    writers *writers; /* by storage */
    bool *is_taken;   /* by step: it is to be dropped, or moved */
} survey;

static void note_writer(survey *v, int storage, int s)
{
    TW_PUSH(v->arena, v->writers[storage].steps, v->writers[storage].count, s);
}

static void survey_steps(survey *v)
{
    int count = v->plan->step_count, open = TW_NONE;
    v->openers = TW_NEW(v->arena, int, count);
    v->ends = TW_NEW(v->arena, int, count);
    v->is_taken = TW_NEW(v->arena, bool, count);
    v->writers = TW_NEW(v->arena, writers, v->plan->storage_count);
    for (int s = 0; s < count; s++) {
        const tw_step *step = &v->plan->steps[s];
        if (step->kind == TW_STEP_ELSE || step->kind == TW_STEP_END) {
            v->ends[open] = s;
            open = v->openers[open];
        }
        v->openers[s] = open;
        if (step->kind == TW_STEP_LOOP || step->kind == TW_STEP_IF || step->kind == TW_STEP_ELSE)
            open = s;
        if (step->kind == TW_STEP_KERNEL || step->kind == TW_STEP_GROW)
            note_writer(v, step->kind == TW_STEP_GROW ? step->counts : step->storages[0], s);
        for (int k = 0; step->kind == TW_STEP_SWAP && k < 2; k++)
            note_writer(v, step->storages[k], s);
        for (int k = 0; step->settling && k < step->settling->count; k++)
            note_writer(v, step->settling->members[k].storage, s);
    }
}

bool tw_step_reads(const tw_step *step, int storage)
{
    for (int b = 1; b < step->group.buffer_count; b++)
        if (step->storages[b] == storage)
            return true;
    return false;
}

/* Whether the planner made the storage, and kernels of one block give it all of its value before
 * anything else reads it. */
static bool is_intermediate(const survey *v, int storage)
{
    const writers *w = &v->writers[storage];
    const tw_storage *held = &v->plan->storages[storage];
    bool plain =
        storage >= v->program->tensor_count && w->count && !held->starts_zero && !held->is_swapped;
    for (int k = 0; plain && k < w->count; k++)
        plain = v->plan->steps[w->steps[k]].kind == TW_STEP_KERNEL &&
                v->openers[w->steps[k]] == v->openers[w->steps[0]];
    for (int s = plain ? w->steps[0] : 0; plain && s < w->steps[w->count - 1]; s++)
        plain = !tw_step_reads(&v->plan->steps[s], storage);
    return plain;
}

/* Whether a step after `first` and before `last` changes what kernel `s` reads, its output aside.
 */
static bool inputs_change(const survey *v, int s, int first, int last)
{
    const tw_step *step = &v->plan->steps[s];
    for (int b = 1; b < step->group.buffer_count; b++) {
        const writers *w = &v->writers[step->storages[b]];
        for (int k = 0; k < w->count; k++)
            if (first < w->steps[k] && w->steps[k] < last && !v->is_taken[w->steps[k]])
                return true;
    }
    return false;
}

static bool same_group(const tw_group *a, const tw_group *b)
{
    bool same =
        a->node_count == b->node_count && memcmp(a->extents, b->extents, sizeof a->extents) == 0;
    for (int n = 0; same && n < a->node_count; n++)
        same = tw_nodes_equal(&a->nodes[n], &b->nodes[n]);
    if (!same)
        return false;
    tw_text names[2] = {{0}, {0}};
    tw_group_print(a, &names[0]);
    tw_group_print(b, &names[1]);
    same = !names[0].failed && !names[1].failed && strcmp(names[0].data, names[1].data) == 0;
    tw_text_release(&names[0]);
    tw_text_release(&names[1]);
    return same;
}

static bool same_kernel(const tw_step *a, const tw_step *b)
{
    bool same = a->group.buffer_count == b->group.buffer_count && a->move_count == b->move_count;
    for (int k = 1; same && k < a->group.buffer_count; k++)
        same = a->storages[k] == b->storages[k];
    for (int m = 0; same && m < a->move_count; m++)
        same = a->moves[m].buffer == b->moves[m].buffer &&
               a->moves[m].counter == b->moves[m].counter &&
               a->moves[m].stride == b->moves[m].stride;
    return same && same_group(&a->group, &b->group);
}

static bool has_same_inputs(const tw_step *a, const tw_step *b)
{
    bool same = a->kind == TW_STEP_KERNEL && a->group.buffer_count == b->group.buffer_count &&
                a->group.node_count == b->group.node_count;
    for (int k = 1; same && k < a->group.buffer_count; k++)
        same = tw_step_reads(b, a->storages[k]);
    return same;
}

/* Whether kernel `early` has always run before kernel `late`, and gave what that would give. */
static bool repeats(const survey *v, int early, int late)
{
    int last = late;
    for (int open = v->openers[late]; open != v->openers[early]; open = v->openers[open]) {
        if (open == TW_NONE)
            return false;
        last = v->plan->steps[open].kind == TW_STEP_LOOP ? v->ends[open] : last;
    }
    const tw_step *a = &v->plan->steps[early], *b = &v->plan->steps[late];
    if (early >= late || !has_same_inputs(a, b) || inputs_change(v, late, early, last))
        return false;
    tw_step first = tw_likeness_sort(v->arena, v->plan, a);
    tw_step second = tw_likeness_sort(v->arena, v->plan, b);
    return same_kernel(&first, &second);
}

static bool holds_same(const survey *v, int early, int late)
{
    const writers *a = &v->writers[early], *b = &v->writers[late];
    bool same = a->count == b->count && a->steps[a->count - 1] < b->steps[0] &&
                !v->is_taken[a->steps[0]] &&
                v->plan->storages[early].bytes == v->plan->storages[late].bytes;
    for (int k = 0; same && k < a->count; k++)
        same = repeats(v, a->steps[k], b->steps[k]);
    return same && is_intermediate(v, early);
}

static void replace_storage(survey *v, int late, int early)
{
    tw_steps *plan = v->plan;
    for (int k = 0; k < v->writers[late].count; k++)
        v->is_taken[v->writers[late].steps[k]] = true;
    for (tw_step *step = plan->steps; step < plan->steps + plan->step_count; step++) {
        for (int b = 1; b < step->group.buffer_count; b++)
            step->storages[b] = step->storages[b] == late ? early : step->storages[b];
        tw_control *controls[] = {&step->low, &step->high, &step->test};
        for (int c = 0; c < 3; c++)
            controls[c]->storage = controls[c]->storage == late ? early : controls[c]->storage;
    }
    plan->storages[late].bytes = 0;
    tw_steps_note(v->arena, plan,
                  tw_arena_format(v->arena,
                                  "shared: %s equals the earlier %s, which is read instead",
                                  plan->storages[late].name, plan->storages[early].name));
}

static bool is_last_writer(const survey *v, int s)
{
    const tw_step *step = &v->plan->steps[s];
    const writers *w = step->kind == TW_STEP_KERNEL ? &v->writers[step->storages[0]] : NULL;
    return w && w->steps[w->count - 1] == s;
}

static void share(survey *v)
{
    tw_steps *plan = v->plan;
    survey_steps(v);
    for (int s = 0; s < plan->step_count; s++) {
        if (!is_last_writer(v, s) || !is_intermediate(v, plan->steps[s].storages[0]))
            continue;
        int late = plan->steps[s].storages[0], early = v->program->tensor_count;
        while (early < plan->storage_count && !holds_same(v, early, late))
            early++;
        if (early < plan->storage_count)
            replace_storage(v, late, early);
    }
    int kept = 0;
    for (int s = 0; s < plan->step_count; s++)
        if (!v->is_taken[s])
            plan->steps[kept++] = plan->steps[s];
    plan->step_count = kept;
}

static bool is_invariant(const survey *v, int s, int loop)
{
    const tw_step *step = &v->plan->steps[s];
    const tw_index *counter = v->plan->steps[loop].statement->counter;
    for (int m = 0; m < step->move_count; m++)
        if (step->moves[m].counter == counter)
            return false;
    for (int b = 1; b < step->group.buffer_count; b++)
        if (v->plan->storages[step->storages[b]].counter == counter)
            return false;
    return !step->is_copy && v->openers[s] == loop && !inputs_change(v, s, loop, v->ends[loop]);
}

static bool uses_output(const tw_group *g)
{
    for (int n = 0; n <= g->result; n++)
        if (tw_node_buffer(g, &g->nodes[n]) == 0)
            return true;
    return tw_group_scatters(g);
}

static bool has_pass(const tw_step *loop)
{
    const tw_expr *low = loop->low.formula, *high = loop->high.formula;
    return low && high && low->op == TW_OP_CONSTANT && high->op == TW_OP_CONSTANT &&
           low->constant.integer < high->constant.integer;
}

/* An assignment to a tensor may go first if the first pass must reach it, nothing up to there reads
 * the tensor, and nothing else in the loop writes it. */
static bool may_assign_first(const survey *v, int s, int loop)
{
    const tw_step *step = &v->plan->steps[s];
    int tensor = step->storages[0];
    bool may = tensor < v->program->tensor_count && has_pass(&v->plan->steps[loop]) &&
               v->program->tensors[tensor]->role != TW_ROLE_LIST && !uses_output(&step->group);
    const writers *w = &v->writers[tensor];
    for (int k = 0; may && k < w->count; k++)
        may = w->steps[k] == s || w->steps[k] < loop || w->steps[k] > v->ends[loop];
    for (const tw_step *before = &v->plan->steps[loop + 1]; may && before <= step; before++)
        may = before->kind == TW_STEP_KERNEL && !before->settling && !tw_step_reads(before, tensor);
    return may;
}

static bool take_if_invariant(survey *v, int s, int loop)
{
    int storage = v->plan->steps[s].storages[0];
    writers moved = is_intermediate(v, storage) ? v->writers[storage] : (writers){1, &s};
    bool may = is_intermediate(v, storage) ? is_last_writer(v, s) : may_assign_first(v, s, loop);
    for (int k = 0; may && k < moved.count; k++)
        may = is_invariant(v, moved.steps[k], loop);
    for (int k = 0; may && k < moved.count; k++)
        v->is_taken[moved.steps[k]] = true;
    return may;
}

/* Returns whether it moved any step. */
static bool hoist(survey *v, int loop)
{
    tw_steps *plan = v->plan;
    bool any = false;
    for (int s = loop + 1; s < v->ends[loop]; s++) {
        if (plan->steps[s].kind != TW_STEP_KERNEL || !take_if_invariant(v, s, loop))
            continue;
        any = true;
        const char *counter = plan->steps[loop].statement->counter->name;
        tw_steps_note(v->arena, plan,
                      tw_arena_format(v->arena, "hoisted: %s, out of the loop over %s",
                                      plan->storages[plan->steps[s].storages[0]].name, counter));
    }
    for (int s = loop + 1, front = loop; s < v->ends[loop]; s++) {
        if (!v->is_taken[s])
            continue;
        tw_step moved = plan->steps[s];
        memmove(&plan->steps[front + 1], &plan->steps[front], sizeof moved * (size_t)(s - front));
        plan->steps[front++] = moved;
    }
    return any;
}

static bool has_room(const tw_steps *steps)
{
    double total = 0;
    for (int s = 0; s < steps->storage_count; s++)
        total += (double)steps->storages[s].bytes;
    return !steps->memory || 2 * total <= (double)steps->memory; /* kernels need scratch too */
}

void tw_steps_improve(tw_arena *arena, const tw_program *program, tw_steps *steps)
{
    if (steps->step_count < 2 || !has_room(steps))
        return;
    survey v = {.arena = arena, .program = program, .plan = steps};
    survey_steps(&v);
    /* A loop ends before those around it, and hoisting leaves every end in its place. */
    for (int s = 0; s < steps->step_count; s++) {
        int loop = steps->steps[s].kind == TW_STEP_END ? s - 1 : TW_NONE;
        while (loop >= 0 && v.ends[loop] != s)
            loop--;
        if (loop >= 0 && steps->steps[loop].kind == TW_STEP_LOOP && hoist(&v, loop))
            survey_steps(&v);
    }
    share(&v);
}
