/* Puts a loop's kernels on common axes and buffers, and proves that their points never meet. */
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "codegen/graph.h"
#include "codegen/indices.h"
#include "codegen/recurrence/recurrence.h"

enum { MOST_BUFFERS = 60, MOST_NODES = 1500 };

typedef struct {
    tw_arena *arena;
    const tw_steps *plan;
    tw_recurrence *r;
    int depth;
    const tw_index *counters[TW_RECURRENCE_DEPTH];
} finder;

static int depth_of(const finder *f, const tw_index *counter)
{
    for (int depth = 0; depth < f->depth; depth++)
        if (f->counters[depth] == counter)
            return depth;
    return TW_NONE;
}

static int64_t stride_of(const tw_step *step, int buffer, const tw_index *counter)
{
    for (const tw_move *move = step->moves; move < step->moves + step->move_count; move++)
        if (move->buffer == buffer && move->counter == counter)
            return move->stride;
    return 0;
}

/* Whether the loops outside the nest move a buffer of `step` as they do one of `other`. */
static bool follows(const finder *f, const tw_step *step, int buffer, const tw_step *other, int own)
{
    for (const tw_move *move = step->moves; move < step->moves + step->move_count; move++)
        if (move->buffer == buffer && depth_of(f, move->counter) == TW_NONE &&
            stride_of(other, own, move->counter) != move->stride)
            return false;
    return true;
}

/* The call's buffer for one of a step's. */
static int share_buffer(const finder *f, const tw_step *step, int buffer)
{
    tw_step *call = &f->r->call;
    const tw_buffer *own = &step->group.buffers[buffer];
    for (int b = 0; b < call->group.buffer_count; b++)
        if (call->storages[b] == step->storages[buffer] &&
            call->group.buffers[b].type == own->type && follows(f, step, buffer, call, b) &&
            follows(f, call, b, step, buffer))
            return b;
    int count = call->group.buffer_count;
    TW_PUSH(f->arena, call->storages, count, step->storages[buffer]);
    int added = TW_PUSH(f->arena, call->group.buffers, call->group.buffer_count, *own);
    for (const tw_move *move = step->moves; move < step->moves + step->move_count; move++)
        if (move->buffer == buffer && depth_of(f, move->counter) == TW_NONE)
            TW_PUSH(f->arena, call->moves, call->move_count,
                    ((tw_move){added, move->counter, move->stride}));
    return added;
}

/* Each of a kernel's axes must be a run of the nest's, which its normal form has fused. */
static bool refine_axes(const tw_group *shape, tw_group *g)
{
    tw_axes runs[TW_MAX_AXES] = {0};
    int owners[TW_MAX_AXES], fine = 0;
    for (int axis = 0; axis < g->axis_count; axis++) {
        for (; fine < shape->axis_count &&
               tw_axes_volume(shape->extents, runs[axis]) < g->extents[axis];
             owners[fine++] = axis)
            runs[axis] |= TW_AXIS(fine);
        if (!runs[axis] || tw_axes_volume(shape->extents, runs[axis]) != g->extents[axis])
            return false;
    }
    if (fine < shape->axis_count)
        return false;
    for (tw_access *access = g->accesses; access < g->accesses + g->access_count; access++)
        for (int axis = fine - 1; axis >= 0; axis--)
            access->strides[axis] =
                access->strides[owners[axis]] *
                tw_axes_volume(shape->extents, runs[owners[axis]] & ~(TW_AXIS(axis + 1) - 1));
    for (tw_node *node = g->nodes; node < g->nodes + g->node_count; node++) {
        tw_axes uses = 0;
        TW_EACH_AXIS (axis, node->uses)
            uses |= runs[axis];
        node->uses = uses;
        if (node->kind == TW_NODE_POSITION && __builtin_popcountll(uses) > 1)
            return false;
        node->which = node->kind == TW_NODE_POSITION ? __builtin_ctzll(uses) : node->which;
    }
    g->axis_count = shape->axis_count;
    g->parallel = shape->parallel;
    memcpy(g->extents, shape->extents, sizeof g->extents);
    return true;
}

static bool take_kernel(const finder *f, const tw_step *step, tw_recurrence_step *taken)
{
    tw_group *g = &taken->group;
    *g = tw_graph_copy(f->arena, &step->group).group;
    taken->trails = TW_NEW(f->arena, tw_trail, g->access_count);
    for (int a = 0; a < g->access_count; a++) {
        tw_trail *trail = &taken->trails[a];
        int buffer = g->accesses[a].buffer;
        for (int depth = 0; depth < f->depth; depth++)
            trail->moves[depth] = stride_of(step, buffer, f->counters[depth]);
        trail->counter = depth_of(f, f->plan->storages[step->storages[buffer]].counter);
        trail->held = TW_NONE;
        /* A counter of the nest is never loaded, so any buffer will do for it. */
        g->accesses[a].buffer = trail->counter == TW_NONE ? share_buffer(f, step, buffer) : 0;
    }
    for (tw_node *node = g->nodes; node <= g->nodes + g->result; node++) {
        if (node->kind == TW_NODE_READ)
            taken->trails[node->which].is_read = true;
        else if (node->kind == TW_NODE_GATHER)
            node->which = share_buffer(f, step, node->which);
    }
    return refine_axes(&f->r->call.group, g);
}

static bool take_bound(const finder *f, const tw_expr *formula, tw_loop_bound *bound)
{
    if (formula && formula->op == TW_OP_CONSTANT) {
        *bound = (tw_loop_bound){TW_NONE, formula->constant.integer};
        return true;
    }
    formula = formula && formula->op == TW_OP_CAST ? formula->args[0] : formula;
    if (!formula || formula->op != TW_OP_READ || formula->count > 0 ||
        (formula->type != TW_I32 && formula->type != TW_I64))
        return false;
    tw_step scalar = {.group.buffers = &(tw_buffer){.type = formula->type, .high = 1},
                      .storages = &(int){formula->tensor->id}};
    *bound = (tw_loop_bound){share_buffer(f, &scalar, 0), 0};
    return true;
}

static bool take_steps(finder *f, const tw_step *steps)
{
    int open[TW_RECURRENCE_DEPTH] = {0};
    for (int s = 0; s < f->r->step_count; s++) {
        const tw_step *step = &steps[s];
        tw_recurrence_step *taken = &f->r->steps[s];
        *taken = (tw_recurrence_step){step->kind, f->depth, .result = TW_NONE, .end = s};
        if (step->kind == TW_STEP_END) {
            f->r->steps[open[--f->depth]].end = s;
        } else if (step->kind == TW_STEP_KERNEL) {
            if (!take_kernel(f, step, taken))
                return false;
        } else {
            if (f->depth == TW_RECURRENCE_DEPTH || !take_bound(f, step->low.formula, &taken->low) ||
                !take_bound(f, step->high.formula, &taken->high))
                return false;
            taken->downwards = step->statement->downwards;
            f->counters[f->depth] = step->statement->counter;
            open[f->depth++] = s;
        }
    }
    return true;
}

/* A stencil's own kernel makes vector loads of what would here be gathers. */
static bool has_ruled_read(const tw_group *g)
{
    bool is_regular[g->node_count];
    tw_indices_mark(g, is_regular);
    for (int n = 0; n < g->node_count; n++)
        if (g->nodes[n].kind == TW_NODE_GATHER && is_regular[n] && g->nodes[n].uses)
            return true;
    return false;
}

static bool is_plain(const tw_step *step)
{
    const tw_group *g = &step->group;
    if (step->kind == TW_STEP_LOOP)
        return !step->statement->is_independent && !step->statement->is_on_chip;
    if (step->kind != TW_STEP_KERNEL)
        return step->kind == TW_STEP_END;
    return !step->settling && g->term == TW_NONE && !tw_group_scatters(g) && !tw_group_shifts(g) &&
           __builtin_popcountll(g->parallel) == g->axis_count && !has_ruled_read(g);
}

/* The nest has the axes of the kernel with the most. False if some step cannot be in it. */
static bool find_axes(const tw_steps *plan, int first, int last, tw_group *shape)
{
    int nodes = 0;
    for (const tw_step *step = &plan->steps[first]; step <= &plan->steps[last]; step++) {
        if (!is_plain(step) || (step->kind == TW_STEP_KERNEL && plan->checks.count &&
                                step->storages[0] == plan->checks.storage))
            return false;
        nodes += step->group.node_count;
        if (step->group.axis_count <= shape->axis_count)
            continue;
        shape->axis_count = step->group.axis_count;
        shape->parallel = step->group.parallel;
        memcpy(shape->extents, step->group.extents, sizeof shape->extents);
    }
    return nodes > 0 && nodes <= MOST_NODES && shape->axis_count < TW_MAX_AXES;
}

/* Where the accesses to a buffer put its first point: from `least` to `most`, `step` apart. */
typedef struct {
    const tw_access *model;
    int64_t least, most, step;
} spread;

static void widen(spread *p, const tw_access *access, const tw_trail *trail,
                  const tw_recurrence_step *const *loops, int depth)
{
    int64_t least = access->offset, most = access->offset;
    if (!p->model)
        *p = (spread){access, INT64_MAX, INT64_MIN, 0};
    p->step = tw_common_divisor(p->step, llabs(access->offset - p->model->offset));
    for (int d = 0; d < depth; d++) {
        int64_t move = trail->moves[d];
        int64_t ends[] = {move * loops[d]->low.value, move ? move * (loops[d]->high.value - 1) : 0};
        least += tw_min(ends[0], ends[1]);
        most += tw_max(ends[0], ends[1]);
        p->step = tw_common_divisor(p->step, llabs(move));
    }
    p->least = tw_min(p->least, least);
    p->most = tw_max(p->most, most);
}

/* The spread counts as one more axis, and each must step over all the faster ones. */
static bool keeps_points_apart(const tw_group *shape, const spread *p)
{
    int64_t strides[TW_MAX_AXES], extents[TW_MAX_AXES], reach = 0;
    memcpy(strides, p->model->strides, sizeof strides);
    memcpy(extents, shape->extents, sizeof extents);
    strides[shape->axis_count] = p->step;
    extents[shape->axis_count] = p->step ? (p->most - p->least) / p->step + 1 : 1;
    tw_axes axes = shape->parallel | (p->most > p->least ? TW_AXIS(shape->axis_count) : 0);
    int sorted[TW_MAX_AXES];
    for (int k = 0, count = tw_axes_by_stride(strides, axes, sorted); k < count; k++) {
        if (llabs(strides[sorted[k]]) <= reach)
            return false;
        reach += llabs(strides[sorted[k]]) * (extents[sorted[k]] - 1);
    }
    return true;
}

/* Whether only its own point touches each element of a buffer that is written. */
static bool is_private(const tw_recurrence *r, int buffer)
{
    for (int b = 0; b < r->call.group.buffer_count; b++)
        if (b != buffer && r->call.storages[b] == r->call.storages[buffer])
            return false;
    const tw_recurrence_step *loops[TW_RECURRENCE_DEPTH] = {0};
    spread p = {0};
    for (const tw_recurrence_step *step = r->steps; step < r->steps + r->step_count; step++) {
        const tw_group *g = &step->group;
        if (step->kind == TW_STEP_LOOP) {
            loops[step->depth] = step;
            if (step->low.buffer == buffer || step->high.buffer == buffer)
                return false;
        }
        for (int n = 0; n < g->node_count; n++)
            if (g->nodes[n].kind == TW_NODE_GATHER && g->nodes[n].which == buffer)
                return false;
        for (int a = 0; a < g->access_count; a++) {
            if (g->accesses[a].buffer != buffer || step->trails[a].counter != TW_NONE)
                continue;
            widen(&p, &g->accesses[a], &step->trails[a], loops, step->depth);
            if (!tw_accesses_are_alike(p.model, &g->accesses[a]))
                return false;
        }
    }
    return p.model && keeps_points_apart(&r->call.group, &p);
}

bool tw_recurrence_find(tw_arena *arena, const tw_steps *plan, int first, int last,
                        tw_recurrence *r)
{
    *r = (tw_recurrence){.call.kind = TW_STEP_KERNEL, .step_count = last + 1 - first};
    tw_group *shape = &r->call.group;
    if (!find_axes(plan, first, last, shape))
        return false;
    r->steps = TW_NEW(arena, tw_recurrence_step, r->step_count);
    if (!take_steps(&(finder){arena, plan, .r = r}, plan->steps + first) ||
        shape->buffer_count > MOST_BUFFERS)
        return false;
    r->is_written = TW_NEW(arena, bool, shape->buffer_count);
    for (tw_recurrence_step *step = r->steps; step < r->steps + r->step_count; step++) {
        if (step->kind != TW_STEP_KERNEL)
            continue;
        step->group.buffers = shape->buffers;
        step->group.buffer_count = shape->buffer_count;
        r->is_written[step->group.accesses[0].buffer] = true;
    }
    for (int b = 0; b < shape->buffer_count; b++)
        if (r->is_written[b] && !is_private(r, b))
            return false;
    return true;
}
