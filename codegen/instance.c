/* Substitutes axes for indices and formulas for temporaries, proving each subscript in range. */
#include "codegen/instance.h"

#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "codegen/arithmetic.h"
#include "expr/affine.h"

enum { MAX_MULTIPLIED_POWER = 64, MAX_EXPANSIONS = 4096 };

/* constant + sum of by[axis] * position[axis] */
typedef struct {
    int64_t constant;
    int64_t by[TW_MAX_AXES];
} linear;

/* What the indices stand for in one expansion of a stage. */
typedef struct {
    const linear **indices; /* by index id */
    int *nodes;             /* by expression id: the node plus one, once made */
} scope;

typedef struct {
    const tw_stage *stage;
    linear *subscripts;
    int node;
} expansion;

typedef struct {
    tw_arena *arena;
    const tw_homes *homes;
    tw_instance *instance;
    tw_graph *graph;
    expansion *expansions;
    int expansion_count;
    bool in_order; /* within a shared temporary */
    tw_error *err;
} builder;

static tw_status convert(builder *b, scope *s, const tw_expr *expr, int *node);

static tw_status refuse(builder *b, tw_location where, const char *what)
{
    return tw_error_at(b->err, TW_ERR_UNSUPPORTED, where, "%s does not compile yet", what);
}

static scope new_scope(builder *b)
{
    const tw_program *program = b->homes->program;
    return (scope){TW_NEW(b->arena, const linear *, program->index_count),
                   TW_NEW(b->arena, int, program->expr_count)};
}

bool tw_index_range(const tw_index *index, int64_t *first, int64_t *extent)
{
    if (index->low->op != TW_OP_CONSTANT || index->high->op != TW_OP_CONSTANT)
        return false;
    *first = index->low->constant.integer;
    if (__builtin_sub_overflow(index->high->constant.integer, *first, extent))
        return false;
    *extent = tw_max(*extent, 0);
    return true;
}

/* Gives each index an axis, or its only value. */
static tw_status bind(builder *b, scope *s, const tw_index *const *indices, int count,
                      tw_location where, tw_axes *axes, bool *is_empty)
{
    tw_group *g = &b->graph->group;
    for (int i = 0; i < count; i++) {
        linear *form = TW_NEW(b->arena, linear, 1);
        int64_t extent;
        if (!tw_index_range(indices[i], &form->constant, &extent))
            return refuse(b, where, "a range that depends on an index or on data");
        s->indices[indices[i]->id] = form;
        *is_empty |= extent == 0;
        if (extent <= 1)
            continue;
        if (g->axis_count == TW_MAX_AXES - 2) /* two are spare: complex parts, partial sums */
            return refuse(b, where, "a statement with more than 62 indices");
        form->by[g->axis_count] = 1;
        *axes |= TW_AXIS(g->axis_count);
        g->extents[g->axis_count++] = extent;
    }
    return TW_OK;
}

static bool add_product(int64_t *sum, int64_t a, int64_t b)
{
    int64_t product;
    return !__builtin_mul_overflow(a, b, &product) && !__builtin_add_overflow(*sum, product, sum);
}

static TW_OWN_FRAME tw_status to_linear(builder *b, const scope *s, const tw_expr *expr,
                                        linear *form)
{
    tw_affine affine;
    bool fits = tw_affine_match(expr, &affine);
    *form = (linear){.constant = fits ? affine.constant : 0};
    for (int t = 0; fits && t < affine.count; t++) {
        const linear *index = s->indices[affine.terms[t].index->id];
        int64_t factor = affine.terms[t].coefficient;
        fits = index && add_product(&form->constant, factor, index->constant);
        for (int axis = 0; fits && axis < b->graph->group.axis_count; axis++)
            fits = add_product(&form->by[axis], factor, index->by[axis]);
    }
    return fits ? TW_OK : refuse(b, expr->where, "a subscript that is not affine in known values");
}

static tw_status to_linears(builder *b, const scope *s, const tw_expr *const *exprs, int count,
                            linear **forms)
{
    *forms = TW_NEW(b->arena, linear, count);
    for (int i = 0; i < count; i++)
        TW_TRY(to_linear(b, s, exprs[i], &(*forms)[i]));
    return TW_OK;
}

static bool stays_within(const tw_group *g, const linear *form, int64_t first, int64_t extent)
{
    int64_t low = form->constant, high = form->constant;
    for (int axis = 0; axis < g->axis_count; axis++)
        if (!add_product(form->by[axis] < 0 ? &low : &high, form->by[axis], g->extents[axis] - 1))
            return false;
    return low >= first && high < first + extent;
}

/* False if some subscript leaves the home. */
static bool locate(builder *b, const tw_home *home, const linear *subscripts, int rank,
                   tw_access *access)
{
    tw_group *g = &b->graph->group;
    tw_instance *instance = b->instance;
    *access = (tw_access){0};
    for (int i = 0; i < rank; i++) {
        if (!stays_within(g, &subscripts[i], home->firsts[i], home->extents[i]))
            return false;
        access->offset += (subscripts[i].constant - home->firsts[i]) * home->strides[i];
        for (int axis = 0; axis < g->axis_count; axis++)
            access->strides[axis] += subscripts[i].by[axis] * home->strides[i];
    }
    while (access->buffer < g->buffer_count && instance->storages[access->buffer] != home->storage)
        access->buffer++;
    if (access->buffer == g->buffer_count) {
        TW_PUSH(b->arena, g->buffers, g->buffer_count, home->buffer);
        TW_PUSH(b->arena, instance->storages, instance->storage_count, home->storage);
    }
    return true;
}

static TW_OWN_FRAME tw_status convert_read(builder *b, scope *s, const tw_expr *expr, int *node)
{
    linear *subscripts;
    tw_access access;
    TW_TRY(to_linears(b, s, expr->args, expr->count, &subscripts));
    if (!locate(b, &b->homes->tensors[expr->tensor->id], subscripts, expr->count, &access))
        return refuse(b, expr->where,
                      expr->boundaries ? "a read through a boundary rule"
                                       : "a read that may be out of range");
    *node = tw_graph_read(b->graph, &access);
    return TW_OK;
}

/* The only axis of a form that is that axis plus a constant, or TW_NONE. */
static int plain_axis(const linear *form)
{
    int found = TW_NONE;
    for (int axis = 0; axis < TW_MAX_AXES; axis++) {
        if (form->by[axis] && (found != TW_NONE || form->by[axis] != 1))
            return TW_NONE;
        found = form->by[axis] ? axis : found;
    }
    return found;
}

/* If the subscripts differ from an earlier expansion's only by a move along axes, gives it. */
static bool find_shift(const expansion *earlier, const linear *subscripts, tw_shift *shift)
{
    memset(shift, 0, sizeof *shift);
    int rank = earlier->stage->index_count;
    for (int i = 0; i < rank; i++) {
        int axis = plain_axis(&subscripts[i]);
        if (axis != TW_NONE)
            shift->by[axis] = subscripts[i].constant - earlier->subscripts[i].constant;
    }
    for (int i = 0; i < rank; i++) {
        int64_t moved = earlier->subscripts[i].constant;
        for (int axis = 0; axis < TW_MAX_AXES; axis++)
            moved += subscripts[i].by[axis] * shift->by[axis];
        if (moved != subscripts[i].constant ||
            memcmp(subscripts[i].by, earlier->subscripts[i].by, sizeof subscripts[i].by) != 0)
            return false;
    }
    return true;
}

static bool has_reduction(const tw_group *g, int root, tw_arena *arena)
{
    bool *live = TW_NEW(arena, bool, root + 1);
    tw_graph_mark(g, root, live);
    for (int n = 0; n <= root; n++)
        if (live[n] && g->nodes[n].kind == TW_NODE_REDUCE)
            return true;
    return false;
}

/* A temporary is marked as a stage, so that it rounds alike at every use, and so that its shifted
 * uses can share a tile. It is expanded at each new place all the same: that checks the range. */
static tw_status expand(builder *b, const tw_expr *expr, linear *subscripts, int *node)
{
    const tw_stage *stage = expr->stage;
    const tw_group *g = &b->graph->group;
    const expansion *base = NULL;
    tw_shift *shift = TW_NEW(b->arena, tw_shift, 3), *move = shift + 1, *none = shift + 2;
    for (int e = b->expansion_count - 1; e >= 0; e--) {

        if (b->expansions[e].stage != stage || !find_shift(&b->expansions[e], subscripts, move))
            continue;
        *node = b->expansions[e].node;
        if (tw_shift_is_zero(move))
            return TW_OK;
        base = &b->expansions[e];
        *shift = *move;
    }
    int shared = base ? base->node : TW_NONE;
    if (b->expansion_count > MAX_EXPANSIONS)
        return refuse(b, expr->where, "a statement that reads temporaries at over 4096 places");
    scope inner = new_scope(b);
    for (int i = 0; i < stage->index_count; i++)
        inner.indices[stage->indices[i]->id] = &subscripts[i];
    bool was_in_order = b->in_order;
    b->in_order |= b->homes->temporaries[stage->id].is_shared;
    TW_TRY(convert(b, &inner, stage->value, node));
    b->in_order = was_in_order;
    if (g->nodes[*node].kind == TW_NODE_APPLY) {
        bool moves = shared != TW_NONE && g->nodes[shared].kind == TW_NODE_STAGE &&
                     !has_reduction(g, shared, b->arena);
        *node = moves ? tw_graph_stage(b->graph, g->nodes[shared].args[0], shift)
                      : tw_graph_stage(b->graph, *node, none);
    }
    TW_PUSH(b->arena, b->expansions, b->expansion_count, ((expansion){stage, subscripts, *node}));
    return TW_OK;
}

static tw_status convert_temporary(builder *b, scope *s, const tw_expr *expr, int *node)
{
    const tw_stage *stage = expr->stage;
    const tw_home *home = &b->homes->temporaries[stage->id];
    linear *subscripts;
    tw_access *access = TW_NEW(b->arena, tw_access, 1);
    TW_TRY(to_linears(b, s, expr->args, expr->count, &subscripts));
    if (home->exists && locate(b, home, subscripts, expr->count, access)) {
        *node = tw_graph_read(b->graph, access);
        return TW_OK;
    }
    for (int i = 0; stage->bounded && i < expr->count; i++) {
        int64_t first, extent;
        if (!tw_index_range(stage->indices[i], &first, &extent) ||
            !stays_within(&b->graph->group, &subscripts[i], first, extent))
            return refuse(b, expr->where, "a read that may leave its temporary's domain");
    }
    return expand(b, expr, subscripts, node);
}

static tw_status convert_reduce(builder *b, scope *s, const tw_expr *expr, int *node)
{
    static const tw_op reducers[] = {TW_OP_ADD, TW_OP_MUL, TW_OP_MIN, TW_OP_MAX};
    if ((int)expr->reducer >= TW_COUNT(reducers))
        return tw_error_at(b->err, TW_ERR_UNSUPPORTED, expr->where, "`%s` does not compile yet",
                           tw_reducer_names[expr->reducer]);
    if (expr->count > 1)
        return refuse(b, expr->where, "`where` in a reduction");
    tw_op reducer = reducers[expr->reducer];
    scope inner = new_scope(b);
    memcpy(inner.indices, s->indices, sizeof(linear *) * (size_t)b->homes->program->index_count);
    tw_axes over = 0;
    bool is_empty = false;
    TW_TRY(bind(b, &inner, expr->indices, expr->index_count, expr->where, &over, &is_empty));
    if (is_empty) {
        *node = tw_graph_constant(b->graph, tw_reducer_identity(reducer, expr->type));
        return TW_OK;
    }
    TW_TRY(convert(b, &inner, expr->args[0], node));
    *node = tw_graph_reduce(b->graph, reducer, over, tw_graph_cast(b->graph, *node, expr->type));
    if (over && b->in_order)
        b->graph->group.nodes[*node].which = TW_IN_ORDER; /* its axes are new, so it is too */
    return TW_OK;
}

static int integer(builder *b, int64_t value)
{
    return tw_graph_constant(b->graph, (tw_value){.type = TW_I64, .integer = value});
}

static int convert_index(builder *b, const linear *form)
{
    int sum = integer(b, form->constant);
    for (int axis = 0; axis < TW_MAX_AXES; axis++) {
        if (!form->by[axis])
            continue;
        int position = tw_graph_leaf(b->graph, TW_NODE_POSITION, TW_I64, axis);
        int term = tw_graph_apply(b->graph, TW_OP_MUL, integer(b, form->by[axis]), position);
        sum = tw_graph_apply(b->graph, TW_OP_ADD, sum, term);
    }
    return sum;
}

static int multiply_out(tw_graph *graph, int base, int64_t power)
{
    if (power < 0)
        return tw_graph_apply(graph, TW_OP_RCP, multiply_out(graph, base, -power), TW_NONE);
    if (power == 0)
        return tw_graph_constant(graph,
                                 tw_reducer_identity(TW_OP_MUL, graph->group.nodes[base].type));
    if (power == 1)
        return base;
    int half = multiply_out(graph, base, power / 2);
    int square = tw_graph_apply(graph, TW_OP_MUL, half, half);
    return power % 2 ? tw_graph_apply(graph, TW_OP_MUL, square, base) : square;
}

static tw_status convert_apply(builder *b, scope *s, const tw_expr *expr, int *node)
{
    if (expr->op == TW_OP_PICK)
        return refuse(b, expr->where, "picking from a list");
    tw_node made = {TW_NODE_APPLY, expr->op, expr->type, .args = {TW_NONE, TW_NONE, TW_NONE}};
    for (int i = 0; i < expr->count; i++)
        TW_TRY(convert(b, s, expr->args[i], &made.args[i]));
    tw_type operand = expr->args[0]->type;
    if (expr->op == TW_OP_POW && tw_type_is_integer(expr->args[1]->type)) {
        const tw_expr *power = expr->args[1];
        int64_t least = tw_type_is_integer(operand) ? 0 : -MAX_MULTIPLIED_POWER;
        if (power->op != TW_OP_CONSTANT || power->constant.integer < least ||
            power->constant.integer > MAX_MULTIPLIED_POWER)
            return refuse(b, expr->where, "an integer power other than a constant up to 64");
        *node = multiply_out(b->graph, made.args[0], power->constant.integer);
        return TW_OK;
    }
    if (!tw_arithmetic_supports(expr->op, operand))
        return tw_error_at(b->err, TW_ERR_UNSUPPORTED, expr->where,
                           "`%s` of %s does not compile yet", tw_ops[expr->op].name,
                           tw_types[operand].name);
    *node = tw_graph_node(b->graph, made);
    return TW_OK;
}

static tw_status convert(builder *b, scope *s, const tw_expr *expr, int *node)
{
    if (s->nodes[expr->id]) {
        *node = s->nodes[expr->id] - 1;
        return TW_OK;
    }
    if (b->graph->group.node_count > TW_MAX_NODES)
        return refuse(b, expr->where, "a statement of more than 4096 operations");
    if (expr->op == TW_OP_CONSTANT)
        *node = tw_graph_constant(b->graph, expr->constant);
    else if (expr->op == TW_OP_INDEX)
        *node = convert_index(b, s->indices[expr->index->id]);
    else if (expr->op == TW_OP_READ)
        TW_TRY(convert_read(b, s, expr, node));
    else if (expr->op == TW_OP_TEMPORARY)
        TW_TRY(convert_temporary(b, s, expr, node));
    else if (expr->op == TW_OP_REDUCE)
        TW_TRY(convert_reduce(b, s, expr, node));
    else
        TW_TRY(convert_apply(b, s, expr, node));
    s->nodes[expr->id] = *node + 1;
    return TW_OK;
}

/* Whether the subscripts tell every parallel axis apart, as the digits of a number do. */
static bool never_collide(const tw_group *g, const linear *subscripts, int rank)
{
    tw_axes told = 0;
    for (int i = 0; i < rank; i++) {
        int sorted[TW_MAX_AXES];
        int count = tw_axes_by_stride(subscripts[i].by, g->parallel, sorted);
        tw_axes digits = 0;
        int64_t reach = 0;
        bool nested = true;
        for (int k = 0; k < count; k++) {
            int64_t step = llabs(subscripts[i].by[sorted[k]]);
            nested &= step == 0 || step > reach;
            reach += step * (g->extents[sorted[k]] - 1);
            digits |= step ? TW_AXIS(sorted[k]) : 0;
        }
        told |= nested ? digits : 0;
    }
    return told == g->parallel;
}

static tw_status bind_output(builder *b, scope *s, const tw_stage *stage, const tw_home *output)
{
    tw_group *g = &b->graph->group;
    int rank = stage->target ? stage->target->rank : stage->index_count;
    linear *subscripts = TW_NEW(b->arena, linear, rank);
    if (stage->target)
        TW_TRY(to_linears(b, s, stage->subscripts, rank, &subscripts));
    for (int i = 0; !stage->target && i < rank; i++)
        subscripts[i] = *s->indices[stage->indices[i]->id];
    tw_access access;
    if (!locate(b, output, subscripts, rank, &access))
        return refuse(b, stage->where, "a write that may be out of range");
    if (!never_collide(g, subscripts, rank))
        return refuse(b, stage->where, "adding at subscripts that may collide");
    TW_PUSH(b->arena, g->accesses, g->access_count, access);
    return TW_OK;
}

tw_status tw_instance_make(tw_arena *arena, const tw_homes *homes, const tw_stage *stage,
                           const tw_home *output, tw_instance *instance, tw_error *err)
{
    *instance = (tw_instance){.graph = {arena, {.term = TW_NONE, .update = TW_NONE}}};
    tw_graph *graph = &instance->graph;
    tw_group *g = &graph->group;
    builder b = {arena, homes, instance, graph, .err = err};
    scope s = new_scope(&b);
    if (stage->condition)
        return refuse(&b, stage->condition->where, "`where`");
    TW_TRY(bind(&b, &s, stage->indices, stage->index_count, stage->where, &g->parallel,
                &instance->is_empty));
    if (instance->is_empty)
        return TW_OK;
    TW_TRY(bind_output(&b, &s, stage, output));
    int value = TW_NONE;
    TW_TRY(convert(&b, &s, stage->value, &value));
    if (stage->target && stage->assignment != TW_ASSIGN) {
        int old = tw_graph_leaf(graph, TW_NODE_READ, output->buffer.type, 0);
        value = tw_graph_apply(graph, stage->assignment == TW_ASSIGN_ADD ? TW_OP_ADD : TW_OP_SUB,
                               tw_graph_cast(graph, old, stage->value->type), value);
    }
    g->result = tw_graph_cast(graph, value, output->buffer.type);
    return TW_OK;
}
