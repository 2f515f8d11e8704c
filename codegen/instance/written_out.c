/* Converts a formula once for each value of the indices that are unrolled. */
#include <assert.h>
#include <string.h>

#include "codegen/components.h"
#include "codegen/instance/points.h"

bool tw_form_is_constant(const tw_builder *b, const tw_form *form)
{
    return !form->scale && !tw_form_axes(b, form) && !tw_form_has_counters(form);
}

tw_made tw_convert_entry(tw_builder *b, const tw_scope *s, const tw_expr *expr)
{
    const tw_tensor *table = expr->tensor;
    int fault = TW_NONE;
    int64_t offset = 0;
    for (int i = 0; i < expr->count; i++) {
        const tw_form *at = tw_form_of(b, s, expr->args[i], &fault);
        if (!tw_form_is_constant(b, at) || !tw_form_stays(b, at, 0, table->extents[i]))
            return tw_convert_read(b, s, expr);
        offset = offset * table->extents[i] + at->constant;
    }
    const char *entry = (const char *)table->table + offset * tw_types[table->type].size;
    return (tw_made){tw_graph_constant(b->graph, tw_value_load(table->type, entry)), fault};
}

static int count_values(const tw_index *const *indices, int count)
{
    int64_t first, extent, values = 1;
    for (int i = 0; i < count; i++)
        values *= tw_index_range(indices[i], &first, &extent) ? extent : 0;
    return (int)values;
}

/* Binds the indices to their combination `number`, in which the last is the fastest. */
static const tw_scope *bind_values(tw_builder *b, const tw_scope *s, const tw_index *const *indices,
                                   int count, int number)
{
    for (int i = count - 1; i >= 0; i--) {
        int extent = count_values(&indices[i], 1);
        assert(extent > 0); /* or there would be no combination */
        int64_t value = indices[i]->low->constant.integer + number % extent;
        s = tw_scope_bind(b, s, indices[i], tw_form_constant(b, value));
        number /= extent;
    }
    return s;
}

static tw_made convert_term(tw_builder *b, const tw_scope *s, const tw_expr *expr, int identity)
{
    const tw_fact *facts = b->facts;
    tw_made mask = tw_convert_mask(b, s, expr->count > 1 ? expr->args[1] : NULL);
    tw_made term = {identity, TW_NONE};
    if (tw_truth_may_hold(b, &mask.value))
        term = tw_convert(b, s, expr->args[0]);
    b->facts = facts;
    return (tw_made){
        tw_make_choice(b, mask.value, tw_graph_cast(b->graph, term.value, expr->type), identity),
        tw_fault_join(b, mask.fault, tw_fault_if(b, mask.value, term.fault))};
}

/* Unless it folds, it rounds as a loop over its terms does. */
tw_made tw_write_out_reduction(tw_builder *b, const tw_scope *s, const tw_expr *expr, tw_op reducer)
{
    int count = count_values(expr->indices, expr->index_count),
        *terms = TW_NEW(b->arena, int, count);
    tw_made total = {tw_graph_constant(b->graph, tw_reducer_identity(reducer, expr->type)),
                     TW_NONE};
    b->instance->has_written_sum |= count > TW_UNROLLED_TERMS;
    for (int k = 0; k < count; k++) {
        tw_made term = convert_term(b, bind_values(b, s, expr->indices, expr->index_count, k), expr,
                                    total.value);
        terms[k] = term.value;
        total.fault = tw_fault_join(b, total.fault, term.fault);
    }
    if (reducer == TW_OP_ADD && !tw_type_is_integer(expr->type) &&
        tw_unrolling_folds(b->unrolling, expr))
        return (tw_made){tw_fold_sum(b, terms, count), total.fault};
    for (int k = 0; k < count; k++) {
        int known = tw_fold(b, reducer, expr->type, total.value, terms[k], false);
        total.value =
            known != TW_NONE ? known : tw_graph_apply(b->graph, reducer, total.value, terms[k]);
    }
    return total;
}

/* The target indices that are unrolled, and their axes. */
typedef struct {
    int count, values;
    const tw_index *indices[TW_MAX_AXES];
    int axes[TW_MAX_AXES];
} components;

static void find_components(const tw_writing *w, components *c)
{
    const tw_builder *b = w->points.b;
    c->count = 0;
    for (int i = 0; i < w->stage->index_count; i++) {
        const tw_scope *s = w->points.scope;
        while (s->index != w->stage->indices[i])
            s = s->outer;
        tw_axes axes = tw_form_axes(b, s->form);
        if (!axes || !tw_unrolling_takes(b->unrolling, s->index) ||
            b->graph->group.extents[__builtin_ctzll(axes)] != count_values(&s->index, 1))
            continue;
        c->indices[c->count] = s->index;
        c->axes[c->count++] = __builtin_ctzll(axes);
    }
    c->values = count_values(c->indices, c->count);
}

/* A component's read of its own element is one of access 0, which needs no copy of the target. */
static int read_in_place(tw_builder *b, const components *c, int number, int value)
{
    const tw_group *g = &b->graph->group;
    tw_access own = g->accesses[0];
    for (int i = c->count - 1; i >= 0; i--) {
        own.offset += own.strides[c->axes[i]] * (number % g->extents[c->axes[i]]);
        own.strides[c->axes[i]] = 0;
        number /= (int)g->extents[c->axes[i]];
    }
    bool *live = TW_NEW(b->arena, bool, value + 1);
    tw_graph_mark(g, value, live);
    int found = TW_NONE;
    for (int n = 0; n <= value; n++) {
        const tw_node *node = &g->nodes[n];
        if (live[n] && node->kind == TW_NODE_STAGE && !tw_shift_is_zero(&g->shifts[node->which]) &&
            found != TW_NONE)
            return value;
        if (!live[n] || node->kind != TW_NODE_READ || !node->which || tw_node_buffer(g, node) != 0)
            continue;
        const tw_access *read = &g->accesses[node->which];
        if (read->offset != own.offset ||
            memcmp(read->strides, own.strides, sizeof own.strides) != 0)
            return value;
        found = n;
    }
    return found == TW_NONE
               ? value
               : tw_graph_replace(b->graph, value, found,
                                  tw_graph_leaf(b->graph, TW_NODE_READ, g->buffers[0].type, 0));
}

int tw_write_out_components(const tw_writing *w)
{
    tw_builder *b = w->points.b;
    components c;
    find_components(w, &c);
    int *values = TW_NEW(b->arena, int, c.values);
    const tw_fact *facts = b->facts;
    for (int k = 0; k < c.values; k++) {
        tw_writing one = *w;
        one.points.scope = bind_values(b, w->points.scope, c.indices, c.count, k);
        values[k] = read_in_place(b, &c, k, tw_writing_value(&one));
        b->facts = facts;
    }
    return tw_components_join(b->graph, c.axes, c.count, values, TW_COMPONENT);
}
