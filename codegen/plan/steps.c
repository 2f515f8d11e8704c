/* Decides what is fused and what is stored, and lists the groups that result.
 *
 * A temporary is fused into its readers unless that would repeat a long sum or a gather. */
#include "codegen/plan/steps.h"

#include <string.h>

#include "base/numbers.h"
#include "codegen/fusion/proofs.h"
#include "codegen/instance/unrolling.h"
#include "codegen/plan/counters.h"
#include "codegen/plan/groups.h"
#include "codegen/plan/invariants.h"
#include "codegen/plan/levels.h"
#include "codegen/plan/parts.h"
#include "codegen/plan/passes.h"
#include "codegen/plan/sharing.h"
#include "codegen/plan/statement.h"
#include "codegen/plan/steering.h"
#include "codegen/plan/swaps.h"
#include "codegen/recurrence/recurrence.h"
#include "codegen/sums.h"

enum {
    MUCH_REUSE = 8,
    IN_ORDER_SLOWDOWN = 64,
    SMALL_BYTES = 1 << 20,
    LARGEST_PART_BYTES = 1 << 28
};

typedef struct {
    tw_arena *arena;
    const tw_program *program;
    tw_home *tensors, *temporaries, *counters;
    int stage_count; /* the program's, and the parts of statements that were cut */
    tw_homes homes;
    const tw_sharing *sharings; /* by stage id */
    const bool *locals;         /* likewise */
    size_t largest;             /* bytes of any one tensor */
    bool is_fused;              /* inside a loop that is `is_on_chip` */
    bool is_shared_out;         /* inside a loop whose passes may run at once */
    tw_swaps *swaps;            /* of the loop whose own body is being planned, or NULL */
    tw_steps *steps;
    tw_error *err;
} planner;

static size_t buffer_bytes(const tw_buffer *buffer)
{
    return (size_t)(tw_min(buffer->high, INT64_MAX / 32) + buffer->imaginary) *
           (size_t)tw_buffer_unit(buffer);
}

int tw_steps_add_storage(tw_arena *arena, tw_steps *steps, const char *name,
                         const tw_buffer *buffer)
{
    tw_storage storage = {.bytes = buffer_bytes(buffer), .name = name};
    return TW_PUSH(arena, steps->storages, steps->storage_count, storage);
}

static void make_dense(tw_home *home, int rank)
{
    home->buffer.high = 1;
    for (int i = rank - 1; i >= 0; i--) {
        home->strides[i] = home->buffer.high;
        if (__builtin_mul_overflow(home->buffer.high, home->extents[i], &home->buffer.high))
            home->buffer.high = INT64_MAX;
    }
}

static void house_tensor(planner *p, const tw_tensor *tensor, const tw_view *view)
{
    tw_home *home = &p->tensors[tensor->id];
    *home = (tw_home){.exists = true, .buffer = {.type = tensor->type, .high = 1}};
    memcpy(home->extents, tensor->extents, sizeof home->extents);
    if (tensor->role == TW_ROLE_ARGUMENT || tensor->layout) {
        view = tensor->layout ? tensor->layout : view;
        home->buffer.imaginary = view->imaginary;
        home->buffer.phase = (int)((uintptr_t)view->data % TW_LINE_BYTES);
        for (int i = 0; i < tensor->rank; i++) {
            int64_t reach = view->strides[i] * tw_max(tensor->extents[i] - 1, 0);
            home->strides[i] = view->strides[i];
            *(reach < 0 ? &home->buffer.low : &home->buffer.high) += reach;
        }
    } else {
        make_dense(home, tensor->rank);
    }
    home->storage = tw_steps_add_storage(p->arena, p->steps, tensor->name, &home->buffer);
    tw_storage *storage = &p->steps->storages[home->storage];
    p->largest = storage->bytes > p->largest ? storage->bytes : p->largest;
    storage->home = home;
    storage->rank = tensor->rank;
    storage->table = tensor->table;
    storage->starts_zero = tensor->role == TW_ROLE_TEMP;
    if (tensor->role != TW_ROLE_TEMP && tensor->role != TW_ROLE_SNAPSHOT)
        storage->bytes = 0;
}

static bool has_long_sum(tw_graph *graph)
{
    const tw_group *g = &graph->group;
    for (int n = 0; n < g->node_count; n++)
        if (tw_axes_volume(g->extents, g->nodes[n].over) > TW_UNROLLED_TERMS)
            return true;
    return false;
}

/* Whether so few elements are read, as on a diagonal, that computing each for its read is far less
 * work. Storing takes at least the longest sum for every element. */
static bool is_sparsely_read(const tw_group *g, const tw_sharing *sharing)
{
    tw_axes summed = 0;
    int64_t longest = 1;
    for (int n = 0; n < g->node_count; n++)
        summed |= g->nodes[n].over;
    TW_EACH_AXIS (axis, summed)
        longest = tw_max(longest, g->extents[axis]);
    return IN_ORDER_SLOWDOWN * sharing->supply * (double)tw_axes_volume(g->extents, summed) <
           (double)tw_axes_volume(g->extents, g->parallel) * (double)longest;
}

static bool has_gather(const tw_group *g)
{
    for (int n = 0; n < g->node_count; n++)
        if (g->nodes[n].kind == TW_NODE_GATHER)
            return true;
    return false;
}

/* Which parts of its formula would make a temporary worth storing. */
typedef struct {
    bool long_sum, gather;
} reasons;

static bool is_modest(const planner *p, const tw_buffer *buffer)
{
    size_t bytes = buffer_bytes(buffer);
    return (bytes <= SMALL_BYTES || bytes / 2 <= p->largest) &&
           (!p->steps->memory || bytes <= p->steps->memory / 8);
}

/* A sum that is read by a gather cannot be tiled in place, and a gather under a sum is made again
 * for each tile. That only loses time, so it does not justify much memory. */
static reasons find_reasons(const planner *p, const tw_stage *stage, const tw_buffer *buffer)
{
    const tw_sharing *sharing = &p->sharings[stage->id];
    double reuse = is_modest(p, buffer) ? sharing->demand / (double)tw_max(buffer->high, 1) : 0;
    return (reasons){sharing->is_shared || (sharing->is_gathered && reuse >= 0.5),
                     reuse >= MUCH_REUSE};
}

/* Row-major over its axes. False if those are not known, or too many or too long. */
static bool house_temporary(const tw_stage *stage, tw_home *home)
{
    *home = (tw_home){.exists = true, .buffer.type = stage->value->type};
    if (stage->index_count > TW_MAX_RANK)
        return false;
    for (int i = 0; i < stage->index_count; i++)
        if (!tw_index_range(stage->indices[i], &home->firsts[i], &home->extents[i]))
            return false;
    make_dense(home, stage->index_count);
    return home->buffer.high < INT64_MAX;
}

static bool make_instance(planner *p, const tw_stage *stage, tw_home *home, tw_instance *instance)
{
    tw_error ignored;
    home->storage = p->steps->storage_count;
    return tw_instance_make(p->arena, &p->homes, stage, home, instance, &ignored) == TW_OK &&
           !instance->is_empty;
}

static void store_temporary(planner *p, const tw_stage *stage, tw_home *home, tw_instance *instance)
{
    tw_steps_add_storage(p->arena, p->steps, stage->name, &home->buffer);
    tw_storage *storage = &p->steps->storages[home->storage];
    storage->stage = stage;
    storage->home = tw_arena_copy(p->arena, home, 1, sizeof *home);
    storage->rank = stage->index_count;
    tw_groups_add(p->arena, p->steps, instance);
    home->may_fail = instance->may_fail;
    home->is_shared = p->temporaries[stage->id].is_shared;
    p->temporaries[stage->id] = *home;
}

/* As tw_cutter describes. What is too large for this is left for fusion to tile. */
static bool define_part(void *context, tw_stage *stage, bool stores, bool in_order)
{
    planner *p = context;
    stage->id =
        TW_PUSH(p->arena, p->temporaries, p->stage_count, ((tw_home){.is_shared = in_order}));
    p->homes.temporaries = p->temporaries;
    tw_home home;
    tw_instance instance;
    if (!stores || !house_temporary(stage, &home) ||
        buffer_bytes(&home.buffer) > 2 * p->largest + LARGEST_PART_BYTES ||
        !make_instance(p, stage, &home, &instance))
        return false;
    tw_group *g = &instance.graph.group;
    for (int n = 0; in_order && n < g->node_count; n++)
        g->nodes[n].which = g->nodes[n].kind == TW_NODE_REDUCE ? TW_IN_ORDER : g->nodes[n].which;
    store_temporary(p, stage, &home, &instance);
    return true;
}

static const tw_stage *cut_into_parts(planner *p, const tw_stage *stage)
{
    return tw_parts_cut(&(tw_cutter){p->arena, &p->homes, p, define_part}, stage);
}

/* A temporary that cannot be computed over all of its axes is left to its readers, which need
 * only some of its elements, and which report what does not compile. */
static void consider_storing(planner *p, const tw_stage *stage)
{
    bool is_copied = p->sharings[stage->id].is_copied;
    p->temporaries[stage->id].is_shared = p->sharings[stage->id].is_shared || is_copied;
    p->temporaries[stage->id].is_local = p->locals[stage->id] && !is_copied;
    tw_home home;
    tw_instance instance;
    if (p->locals[stage->id] || !house_temporary(stage, &home))
        return;
    reasons wanted = find_reasons(p, stage, &home.buffer);
    if ((!wanted.long_sum && !wanted.gather) || home.buffer.high == 0)
        return;
    home.is_confined = p->sharings[stage->id].is_gathered && tw_prove_confined(stage);
    if (!make_instance(p, stage, &home, &instance)) {
        const tw_stage *rest = cut_into_parts(p, stage);
        if (rest != stage && make_instance(p, rest, &home, &instance))
            store_temporary(p, stage, &home, &instance);
    } else if (instance.graph.group.ragged && !is_modest(p, &home.buffer) &&
               p->sharings[stage->id].demand < (double)home.buffer.high) {
        return; /* its sum gains nothing from tiles, and few of its elements may be read */
    } else if ((wanted.long_sum && (instance.has_written_sum || has_long_sum(&instance.graph)) &&
                !is_sparsely_read(&instance.graph.group, &p->sharings[stage->id])) ||
               (wanted.gather && has_gather(&instance.graph.group))) {
        store_temporary(p, stage, &home, &instance);
    }
}

static tw_status compute(planner *p, const tw_stage *stage, const tw_home *output)
{
    tw_steps before = *p->steps;
    tw_status status = tw_assignment_add(p->arena, &p->homes, stage, output, p->steps, p->err);
    if (status != TW_ERR_UNSUPPORTED)
        return status;
    *p->steps = before;
    const tw_stage *rest = cut_into_parts(p, stage);
    return rest == stage ? status
                         : tw_assignment_add(p->arena, &p->homes, rest, output, p->steps, p->err);
}

static tw_status add_assignment(planner *p, const tw_statement *assignment)
{
    if (!p->swaps)
        return compute(p, assignment->stage, &p->tensors[assignment->stage->target->id]);
    const tw_home *output = tw_swaps_before(p->swaps, assignment);
    if (output)
        TW_TRY(compute(p, assignment->stage, output));
    tw_swaps_after(p->swaps, assignment);
    return TW_OK;
}

static void add_cell(planner *p, const char *name, tw_home *cell)
{
    cell->exists = true;
    cell->buffer = (tw_buffer){.type = TW_I64, .high = 1};
    cell->storage = tw_steps_add_storage(p->arena, p->steps, name, &cell->buffer);
}

/* What the host cannot work out, a kernel assigns to a cell. */
static tw_status add_control(planner *p, const tw_expr *formula, const char *name,
                             tw_control *control)
{
    *control = (tw_control){formula, TW_NONE};
    if (tw_steering_accepts(formula))
        return TW_OK;
    tw_home *cell = &p->tensors[p->program->tensor_count];
    add_cell(p, name, cell);
    *control = (tw_control){NULL, cell->storage};
    tw_tensor *target = TW_NEW(p->arena, tw_tensor, 1);
    *target = (tw_tensor){name, p->program->tensor_count, TW_ROLE_SNAPSHOT, TW_I64,
                          .where = formula->where};
    tw_stage *stage = TW_NEW(p->arena, tw_stage, 1);
    *stage = (tw_stage){name, p->program->stage_count, formula->where, .value = formula,
                        .target = target};
    return tw_assignment_add(p->arena, &p->homes, stage, cell, p->steps, p->err);
}

static tw_status add_marker(planner *p, tw_step_kind kind, const tw_statement *statement,
                            const tw_expr *test)
{
    tw_step step = {.kind = kind, .statement = statement};
    if (test)
        TW_TRY(add_control(p, test, "loop-or-branch-test", &step.test));
    TW_PUSH(p->arena, p->steps->steps, p->steps->step_count, step);
    return TW_OK;
}

static tw_status add_block(planner *p, tw_block block);

static tw_status add_body(planner *p, tw_block body, const tw_invariants *invariants,
                          tw_swaps *swaps, bool is_fused)
{
    tw_swaps *outer_swaps = p->swaps;
    const tw_invariants *outer = p->steps->invariants;
    bool was_fused = p->is_fused;
    size_t memory = p->steps->memory;
    /* What is on chip takes none of the cap, and a fused kernel cannot hold loops over slices. */
    p->steps->memory = is_fused ? 0 : memory;
    p->steps->invariants = invariants;
    p->is_fused = is_fused;
    p->swaps = swaps;
    tw_status status = add_block(p, body);
    p->swaps = outer_swaps;
    p->steps->memory = memory;
    p->steps->invariants = outer;
    p->is_fused = was_fused;
    return status;
}

static TW_OWN_FRAME tw_status open_loop(planner *p, const tw_statement *loop, tw_home *cell,
                                        tw_swaps **swaps)
{
    tw_step step = {.kind = TW_STEP_LOOP, .statement = loop};
    TW_TRY(add_control(p, loop->counter->low, "low-bound", &step.low));
    TW_TRY(add_control(p, loop->counter->high, "high-bound", &step.high));
    add_cell(p, loop->counter->name, cell);
    p->steps->storages[cell->storage].counter = loop->counter;
    p->steps->storages[cell->storage].first_value = cell->firsts[0];
    *swaps = p->is_shared_out || cell->extents[0] == 1 ||
                     tw_loop_is_pointwise(p->arena, p->program, loop)
                 ? NULL
                 : tw_swaps_open(p->arena, &p->homes, p->tensors, loop, p->steps);
    TW_PUSH(p->arena, p->steps->steps, p->steps->step_count, step);
    return TW_OK;
}

static tw_status add_loop(planner *p, const tw_statement *loop)
{
    tw_home *cell = &p->counters[loop->counter->id];
    if (tw_counter_range(p->counters, loop->counter, &cell->firsts[0], &cell->extents[0]) &&
        cell->extents[0] == 0)
        return TW_OK;
    /* A fused kernel has no room for more storages. */
    bool is_fused = loop->is_on_chip || p->is_fused;
    const tw_invariants *invariants =
        is_fused ? NULL : tw_invariants_find(p->arena, p->steps, loop);
    bool was_shared_out = p->is_shared_out;
    p->is_shared_out |= is_fused || loop->is_independent;
    tw_swaps *swaps;
    TW_TRY(open_loop(p, loop, cell, &swaps));
    if (loop->condition)
        TW_TRY(add_marker(p, TW_STEP_WHILE, loop, loop->condition));
    TW_TRY(add_body(p, loop->body, invariants, swaps, is_fused));
    if (loop->until)
        TW_TRY(add_marker(p, TW_STEP_UNTIL, loop, loop->until));
    *cell = (tw_home){0};
    p->is_shared_out = was_shared_out;
    TW_TRY(add_marker(p, TW_STEP_END, loop, NULL));
    if (swaps)
        tw_swaps_close(swaps);
    return TW_OK;
}

static tw_status add_branch(planner *p, const tw_statement *branch)
{
    if (branch->condition->op == TW_OP_CONSTANT)
        return add_body(p, branch->condition->constant.integer ? branch->body : branch->otherwise,
                        p->steps->invariants, NULL, p->is_fused);
    TW_TRY(add_marker(p, TW_STEP_IF, branch, branch->condition));
    TW_TRY(add_body(p, branch->body, NULL, NULL, p->is_fused));
    if (branch->otherwise.count > 0)
        TW_TRY(add_marker(p, TW_STEP_ELSE, branch, NULL));
    TW_TRY(add_body(p, branch->otherwise, NULL, NULL, p->is_fused));
    return add_marker(p, TW_STEP_END, branch, NULL);
}

static tw_status add_statement(planner *p, const tw_statement *statement)
{
    switch (statement->kind) {
    case TW_STATEMENT_ASSIGN:
        return add_assignment(p, statement);
    case TW_STATEMENT_DEFINE:
        consider_storing(p, statement->stage);
        break;
    case TW_STATEMENT_EMIT:
        return tw_emit_add(p->arena, &p->homes, statement, p->steps, p->err);
    case TW_STATEMENT_REPEAT:
        return add_loop(p, statement);
    case TW_STATEMENT_BRANCH:
        return add_branch(p, statement);
    }
    return TW_OK;
}

static tw_status add_block(planner *p, tw_block block)
{
    for (const tw_statement *at = block.statements; at < block.statements + block.count; at++) {
        int first = p->steps->step_count;
        TW_TRY(add_statement(p, at));
        for (int s = first; at->stage && s < p->steps->step_count; s++)
            p->steps->steps[s].stage = at->stage;
    }
    return TW_OK;
}

tw_status tw_steps_plan(tw_arena *arena, const tw_program *program, const tw_view *views,
                        size_t memory, tw_steps *steps, tw_error *err)
{
    *steps = (tw_steps){.joins_counts = program->joins_counts, .memory = memory};
    /* The last tensor and the last stage are those of a bound or a condition. */
    planner p = {.arena = arena,
                 .program = program,
                 .tensors = TW_NEW(arena, tw_home, program->tensor_count + 1),
                 .counters = TW_NEW(arena, tw_home, program->index_count),
                 .sharings = tw_sharing_find(arena, program),
                 .locals = tw_unrolling_survey(arena, program).temporaries,
                 .steps = steps,
                 .err = err};
    do
        TW_PUSH(arena, p.temporaries, p.stage_count, (tw_home){0});
    while (p.stage_count <= program->stage_count);
    p.homes = (tw_homes){program, p.tensors, p.temporaries, p.counters};
    for (int t = 0; t < program->tensor_count; t++)
        house_tensor(&p, program->tensors[t], &views[t]);
    tw_levels_align(program->body, p.tensors, steps);
    TW_TRY(add_block(&p, program->body));
    tw_steps_improve(arena, program, steps);
    return TW_OK;
}
