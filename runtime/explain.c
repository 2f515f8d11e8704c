/* An executable in words, and as source. */
#include <inttypes.h>

#include "base/numbers.h"
#include "codegen/generate.h"
#include "codegen/graph.h"
#include "runtime/gpu/leaping.h"
#include "runtime/recurrences.h"
#include "tuner/choose.h"

enum { SHARED_BYTES_UNASKED = 48 << 10 }; /* what a CUDA kernel may have without opting in */

/* For the loop of a fused kernel, this is its launch. */
static const tw_step *step_at(const tw_executable *e, int s)
{
    return e->actions[s].nest ? &e->actions[s].nest->fused.call : &e->plan.steps[s];
}

static const char *storage_name(const tw_executable *e, int step, int buffer)
{
    return e->plan.storages[step_at(e, step)->storages[buffer]].name;
}

static void explain_axes(const tw_executable *e, int step, tw_text *text)
{
    const tw_group *g = &e->plan.steps[step].group;
    tw_text_add(text, "  axes:     ");
    for (int axis = 0; axis < g->axis_count; axis++)
        tw_text_format(text, " %d:%" PRId64 "%s", axis, g->extents[axis],
                       g->parallel & TW_AXIS(axis)  ? ""
                       : g->reduced & TW_AXIS(axis) ? "(reduced)"
                                                    : "(inner)");
    tw_text_add(text, "\n  strides:  ");
    for (int a = 0; a < g->access_count; a++) {
        tw_text_format(text, " %s[", storage_name(e, step, g->accesses[a].buffer));
        for (int axis = 0; axis < g->axis_count; axis++)
            tw_text_format(text, "%s%" PRId64, axis ? "," : "", g->accesses[a].strides[axis]);
        tw_text_add(text, "]");
    }
    tw_text_add(text, "\n");
}

static void explain_stages(const tw_executable *e, int step, tw_text *text)
{
    static const char *const places[] = {"in place", "for each inner tile", "for each outer tile",
                                         "once"};
    const tw_group *g = &e->plan.steps[step].group;
    tw_anatomy anatomy;
    tw_anatomy_analyse(g, &e->target, &anatomy);
    for (int s = 0; s < anatomy.stage_count && !e->actions[step].compiled->schedule.blas; s++) {
        const tw_reused *stage = &anatomy.stages[s];
        tw_place place = e->actions[step].compiled->schedule.places[s];
        bool is_read = g->nodes[stage->node].kind == TW_NODE_READ;
        tw_text_format(text, "  stage %d:   %s%s, %s %s\n", s, is_read ? "" : "a formula of ",
                       storage_name(e, step, g->accesses[stage->access].buffer),
                       !is_read             ? "computed"
                       : place == TW_AT_USE ? "read"
                                            : "packed",
                       places[place]);
    }
}

static void explain_fused(const tw_executable *e, tw_block block, tw_text *text)
{
    for (const tw_statement *at = block.statements; at < block.statements + block.count; at++) {
        bool is_fused = at->kind == TW_STATEMENT_DEFINE;
        for (int t = e->program->tensor_count; is_fused && t < e->plan.storage_count; t++)
            is_fused = !e->plan.storages[t].stage || /* which may be a copy */
                       e->plan.storages[t].stage->indices != at->stage->indices ||
                       e->plan.storages[t].stage->name != at->stage->name;
        if (is_fused)
            tw_text_format(text, "fused: %s\n", at->stage->name);
        explain_fused(e, at->body, text);
        explain_fused(e, at->otherwise, text);
    }
}

static void explain_storages(const tw_executable *e, tw_text *text)
{
    double apart = 0;
    for (int s = 0; s < e->plan.storage_count; s++) {
        const tw_storage *storage = &e->plan.storages[s];
        apart += e->is_on_chip[s] ? 0 : (double)storage->bytes;
        if (storage->bytes && !storage->counter)
            tw_text_format(text, "%s: %s, %zu bytes\n", e->is_on_chip[s] ? "on chip" : "stored",
                           storage->name, storage->bytes);
    }
    if (apart > (double)e->stored_bytes)
        tw_text_format(text, "these share %zu bytes, since not all are needed at once\n",
                       e->stored_bytes);
}

/* Says how a kernel's pointers follow the loops around it, a line each. */
static void print_moves(const tw_executable *e, int step, const char *start, tw_text *text)
{
    const tw_step *kernel = step_at(e, step);
    for (const tw_move *move = kernel->moves; move < kernel->moves + kernel->move_count; move++)
        tw_text_format(text, "%spointer %d, to %s, moves by %" PRId64 " * %s elements\n", start,
                       move->buffer, storage_name(e, step, move->buffer), move->stride,
                       move->counter->name);
}

static void print_control(const tw_executable *e, tw_control control, tw_text *text)
{
    if (control.formula)
        tw_expr_print(control.formula, text);
    else
        tw_text_format(text, "the i64 in %s", e->plan.storages[control.storage].name);
}

static void print_steering(const tw_executable *e, const tw_step *step, tw_text *text)
{
    static const char *const words[] = {
        [TW_STEP_LOOP] = "repeat ", [TW_STEP_WHILE] = "leave the loop unless ",
        [TW_STEP_IF] = "if ",       [TW_STEP_UNTIL] = "leave the loop if ",
        [TW_STEP_ELSE] = "else",    [TW_STEP_END] = "end",
        [TW_STEP_GROW] = "grow",    [TW_STEP_SWAP] = "swap "};
    tw_text_add(text, words[step->kind]);
    if (step->kind == TW_STEP_LOOP) {
        bool down = step->statement->downwards;
        print_control(e, down ? step->high : step->low, text);
        tw_text_format(text, down ? " > %s >= " : " <= %s < ", step->statement->counter->name);
        print_control(e, down ? step->low : step->high, text);
    } else if (step->kind == TW_STEP_SWAP) {
        tw_text_format(text, "%s and %s", e->plan.storages[step->storages[0]].name,
                       e->plan.storages[step->storages[1]].name);
    } else if (step->kind == TW_STEP_GROW) {
        for (int k = 0; k < step->statement->list_count; k++)
            tw_text_format(text, "%s %s", k ? "," : "", step->statement->lists[k]->name);
        tw_text_format(text, " by the sum of the %" PRId64 " counts in %s, which become offsets",
                       step->rows, e->plan.storages[step->counts].name);
    } else if (step->kind != TW_STEP_ELSE && step->kind != TW_STEP_END) {
        print_control(e, step->test, text);
    }
}

static void print_settling(const tw_executable *e, const tw_settling *settling, tw_text *text)
{
    tw_text_add(text, "copies, as needed, to undo the swaps");
    for (const tw_member *m = settling->members; m < settling->members + settling->count; m++)
        if (m->source == m->storage)
            tw_text_format(text, "; %s goes back", e->plan.storages[m->storage].name);
        else if (m->source != TW_NONE)
            tw_text_format(text, "; %s gets the value of %s", e->plan.storages[m->storage].name,
                           e->plan.storages[m->source].name);
}

static void print_tiles(const tw_tiled_loop *tiled, tw_text *text)
{
    int pieces[TW_GRID_AXES];
    tw_time_tiles tiles = tiled->tiles;
    tiles.depth = tw_time_tiles_cut(&tiled->loop, &tiles, pieces);
    tiles.threads = pieces[0] * pieces[1];
    tw_text_add(text, ", tiled in time: ");
    tw_time_tiles_print(&tiles, text);
    if (tiled->measured > 0)
        tw_text_format(text, ", %.3g s a pass by tuning", tiled->measured);
}

/* The order of the kernels, if the host does more than call each. */
static void print_outline(const tw_executable *e, const char *start, tw_text *text)
{
    if (tw_executable_kernel_count(e) == e->plan.step_count)
        return;
    tw_text_format(text, "%sthe plan:\n", start);
    for (int s = 0, kernel = 0, depth = 1; s < e->plan.step_count; s++) {
        const tw_step *step = &e->plan.steps[s];
        depth -= step->kind == TW_STEP_END;
        tw_text_format(text, "%s%*s", start, 2 * (depth - (step->kind == TW_STEP_ELSE)), "");
        depth += step->kind == TW_STEP_LOOP || step->kind == TW_STEP_IF;
        if (tw_action_launches(&e->actions[s]))
            tw_text_format(text, e->actions[s].nest ? "kernel %d, fused: " : "kernel %d ",
                           kernel++);
        if (step->settling)
            print_settling(e, step->settling, text);
        else if (step->kind == TW_STEP_KERNEL)
            tw_text_format(text, "%swrites %s", e->actions[s].is_fused ? "a step " : "",
                           storage_name(e, s, 0));
        else
            print_steering(e, step, text);
        if (step->kind == TW_STEP_LOOP && step->statement->is_on_chip)
            tw_text_add(text, ", its passes dealt to blocks");
        if (e->actions[s].tiled)
            print_tiles(e->actions[s].tiled, text);
        if (e->actions[s].leap)
            tw_leap_describe(e->actions[s].leap, text);
        if (e->actions[s].crew_seconds > 0)
            tw_text_format(text, ", its passes shared among %d threads", e->crew);
        tw_text_add(text, "\n");
    }
}

typedef struct {
    tw_arena arena;
    const tw_executable *executable;
    int index;
    tw_launch launch;
    tw_text *source;
} emission;

static tw_status generate(void *context, tw_error *err)
{
    emission *job = context;
    const tw_target *target = &job->executable->target;
    const tw_action *action = &job->executable->actions[job->index];
    if (action->is_recurrent) {
        tw_recurrence_generate(&job->arena, action->nest->recurrence, target, &job->launch,
                               job->source);
        return tw_text_status(job->source, err);
    }
    if (action->nest) {
        tw_fused_generate(&job->arena, &action->nest->fused, target, false, &job->launch,
                          job->source);
        return tw_text_status(job->source, err);
    }
    const tw_problem *problem = &action->compiled->problem;
    tw_schedule schedule = action->compiled->schedule;
    if (schedule.blas) /* which has no source */
        TW_TRY(tw_choose_first(problem, &schedule, err));
    schedule = tw_step_schedule(action->compiled, &schedule);
    tw_generate(&job->arena, tw_step_group(action->compiled), &schedule, target, &job->launch,
                job->source);
    return tw_text_status(job->source, err);
}

static void print_call(const emission *job, const tw_phase *phase, tw_text *text)
{
    tw_text_format(text, "%s<<<%" PRId64 ", %d, %zu>>>(", phase->symbol, phase->tasks,
                   phase->threads, phase->block_bytes);
    for (int b = 0; b < phase->buffer_count; b++)
        tw_text_format(text, "%s%s", b ? ", " : "",
                       phase->buffers[b] == TW_NONE
                           ? "scratch"
                           : storage_name(job->executable, job->index, phase->buffers[b]));
    tw_text_add(text, ");\n");
}

static void print_needs(const emission *job, tw_text *text)
{
    if (job->launch.shared_bytes)
        tw_text_format(text, "// scratch is %zu bytes of device memory.\n",
                       job->launch.shared_bytes);
    const tw_executable *e = job->executable;
    for (int b = 0; b < step_at(e, job->index)->group.buffer_count; b++) {
        int id = step_at(e, job->index)->storages[b];
        const tw_storage *storage = &e->plan.storages[id];
        if (storage->counter)
            tw_text_format(text, "// %s is an i64 in device memory that holds the counter.\n",
                           storage->name);
        else if (e->plan.checks.count && storage == &e->plan.storages[e->plan.checks.storage])
            tw_text_format(text,
                           "// %s is an i64 in device memory, zeroed before the first kernel. "
                           "If it is not 0 later, the run has failed.\n",
                           storage->name);
        else if (storage->bytes)
            tw_text_format(text, "// %s is %zu bytes of device memory that the kernels share%s.\n",
                           storage->name, storage->bytes,
                           storage->starts_zero ? ", zeroed before the first" : "");
        if (id < e->program->tensor_count && e->program->tensors[id]->role == TW_ROLE_LIST)
            tw_text_format(text, "// %s is the first of the elements that the list last grew by.\n",
                           storage->name);
        if (storage->table)
            tw_text_format(text, "// %s is the spec's table, dense and row-major.\n",
                           storage->name);
        if (job->launch.aligned >> tw_min(b, 63) & 1)
            tw_text_format(text, "// %s must start at a multiple of %d bytes.\n", storage->name,
                           TW_WIDEST_ACCESS);
    }
}

static void print_instructions(const emission *job, tw_text *text)
{
    tw_text_add(text, "\n// To run it, on device arrays with the shapes and strides that it was "
                      "made for:\n");
    for (int p = 0; p < job->launch.phase_count; p++) {
        const tw_phase *phase = &job->launch.phases[p];
        if (phase->block_bytes > SHARED_BYTES_UNASKED)
            tw_text_format(text,
                           "//     cudaFuncSetAttribute(%s, "
                           "cudaFuncAttributeMaxDynamicSharedMemorySize, %zu);\n",
                           phase->symbol, phase->block_bytes);
        tw_text_add(text, "//     ");
        print_call(job, phase, text);
    }
    print_needs(job, text);
}

static void print_shapes(const emission *job, tw_text *text)
{
    for (int p = 0; p < job->launch.phase_count; p++) {
        const tw_phase *phase = &job->launch.phases[p];
        tw_text_format(text,
                       "  launch:    %s, grid %" PRId64 ", block %d, %zu bytes of shared memory\n",
                       phase->symbol, phase->tasks, phase->threads, phase->block_bytes);
    }
}

/* Appends a step's source, and then for a GPU has `describe` add to `text`. */
static tw_status emit(const tw_executable *e, int step, tw_text *source,
                      void (*describe)(const emission *, tw_text *), tw_text *text, tw_error *err)
{
    emission job = {.executable = e, .index = step, .source = source};
    tw_status status = tw_arena_guard(&job.arena, generate, &job, err);
    if (status == TW_OK && tw_target_is_gpu(&e->target))
        describe(&job, text);
    tw_arena_release(&job.arena);
    return status == TW_OK ? tw_text_status(text, err) : status;
}

tw_status tw_executable_source(const tw_executable *e, int kernel, tw_text *source, tw_error *err)
{
    int step = 0;
    while (!tw_action_launches(&e->actions[step]) || kernel-- > 0)
        step++;
    TW_TRY(emit(e, step, source, print_instructions, source, err));
    print_moves(e, step, "// Before each call, ", source);
    TW_EACH_AXIS (axis, e->actions[step].windowed)
        tw_text_format(source, "// Along axis %d it runs sizes[%d] positions, from sizes[%d] on.\n",
                       (int)axis, (int)axis, e->plan.steps[step].group.axis_count + (int)axis);
    print_outline(e, "// ", source);
    return tw_text_status(source, err);
}

static tw_status explain_launch(const tw_executable *e, int step, tw_text *text, tw_error *err)
{
    const tw_compiled_step *compiled = e->actions[step].compiled;
    if (!tw_target_is_gpu(&e->target) ||
        (compiled && (compiled->is_fused || compiled->schedule.blas)))
        return TW_OK;
    tw_text source = {0};
    tw_status status = emit(e, step, &source, print_shapes, text, err);
    tw_text_release(&source);
    return status;
}

static tw_status explain_kernel(const tw_executable *e, int s, tw_text *text, tw_error *err)
{
    const tw_compiled_step *step = e->actions[s].compiled;
    const tw_group *g = tw_step_group(step);
    tw_schedule schedule = tw_step_schedule(step, &step->schedule);
    double read, written;
    tw_group_bytes(g, &read, &written);
    explain_axes(e, s, text);
    print_moves(e, s, "  loops:     ", text);
    explain_stages(e, s, text);
    tw_text_add(text, "  schedule:  ");
    tw_schedule_print(&schedule, g, text);
    tw_text_add(text, "\n");
    TW_TRY(explain_launch(e, s, text, err));
    tw_text_format(text, "  work:      %.4g flops, %.4g bytes read, %.4g written, %zu of scratch\n",
                   tw_group_flops(g), read, written, tw_step_scratch_bytes(step));
    tw_text_format(text, "  time:      %.3g s, %s\n", tw_step_seconds(step),
                   step->measured > 0 ? "measured by tuning" : "predicted");
    if (e->actions[s].runs != 1)
        tw_text_format(text, "  runs:      %.6g times\n", e->actions[s].runs);
    return TW_OK;
}

tw_status tw_executable_explain(const tw_executable *e, tw_text *text, tw_error *err)
{
    if (e->device)
        tw_text_format(text, "device: cuda:%d, %s\n", tw_device_ordinal(e->device),
                       e->target.machine);
    for (int n = 0; n < e->plan.note_count; n++)
        tw_text_format(text, "%s\n", e->plan.notes[n]);
    explain_fused(e, e->program->body, text);
    explain_storages(e, text);
    print_outline(e, "", text);
    double seconds = 0;
    for (int s = 0, kernel = 0, sharers = 1; s < e->plan.step_count; s++) {
        sharers = e->actions[s].tiled ? e->actions[s].tiled->tiles.threads : sharers;
        if (e->actions[s].nest) {
            const tw_recurrence *recurrence = e->actions[s].nest->recurrence;
            tw_text_format(text, "kernel %d for %s is %s\n", kernel++, e->target.name,
                           recurrence ? "a recurrence" : "fused");
            if (recurrence)
                tw_recurrence_explain(e, s, text);
            print_moves(e, s, "  loops:     ", text);
            TW_TRY(explain_launch(e, s, text, err));
            seconds +=
                recurrence ? e->actions[s].runs * recurrence->seconds / recurrence->threads : 0;
        }
        if (!e->actions[s].compiled)
            continue;
        if (e->actions[s].is_fused)
            tw_text_format(text, "a step of kernel %d", kernel - 1);
        else
            tw_text_format(text, "kernel %d for %s", kernel++, e->target.name);
        tw_text_format(text, " writes %s\n", storage_name(e, s, 0));
        TW_TRY(explain_kernel(e, s, text, err));
        seconds += e->actions[s].runs * tw_step_seconds(e->actions[s].compiled) /
                   (e->actions[s].is_in_crew ? e->crew
                    : e->actions[s].cropped  ? sharers
                                             : 1);
    }
    if (e->plan.step_count > 1)
        tw_text_format(text, "in all: %.4g flops, %.3g s%s\n", tw_executable_work(e).flops, seconds,
                       e->is_work_guessed ? ", by a guess at what the data will decide" : "");
    return tw_text_status(text, err);
}
