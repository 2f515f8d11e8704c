/* Works out sizes, constants and tensors, each when a kernel first needs it. */
#include <inttypes.h>

#include "base/numbers.h"
#include "expr/checker.h"

/* Most small integers divide it, and halos fit in it. */
enum { INVENTED_SIZE = 360 };

void tw_size_set_add(tw_size_set *set, tw_size_set other)
{
    for (int k = 0; k < TW_COUNT(set->bits); k++)
        set->bits[k] |= other.bits[k];
}

/* Adds the sizes that the value is made of to `sizes`. */
static const tw_expr *evaluate(tw_checker *c, const tw_syntax *syntax, tw_size_set *sizes)
{
    tw_setting setting = c->setting;
    tw_size_set seen = c->sizes_seen;
    c->setting = (tw_setting){.permission = TW_MAY_READ_NOTHING};
    c->sizes_seen = (tw_size_set){0};
    const tw_expr *value = tw_check_root(c, syntax, false);
    if (!tw_is_constant(value))
        tw_front_fail(&c->front, syntax->at,
                      "this must be a constant: it cannot hold a reduction, or a subscript out of "
                      "range");
    tw_size_set_add(sizes, c->sizes_seen);
    c->setting = setting;
    c->sizes_seen = seen;
    return value;
}

static const tw_expr *evaluate_extent(tw_checker *c, const tw_syntax *syntax, tw_size_set *sizes)
{
    const tw_expr *extent = tw_check_integer(c, evaluate(c, syntax, sizes), syntax, "an extent");
    if (extent->constant.integer >= 0)
        return extent;
    if (c->has_invented)
        return tw_node_integer(c, INVENTED_SIZE, syntax->at);
    tw_front_fail(&c->front, syntax->at, "the extent `%.*s` is %" PRId64 ": it cannot be negative",
                  TW_SPAN(syntax->span), extent->constant.integer);
}

static void begin(tw_checker *c, tw_known *known, const tw_symbol *name)
{
    if (known->in_progress)
        tw_front_fail(&c->front, name->at, "`%s` is defined in terms of itself", name->text);
    known->in_progress = true;
}

const tw_expr *tw_check_size(tw_checker *c, int place)
{
    const tw_definition *size = &c->document->sizes[place];
    tw_known *known = &c->sizes[place];
    tw_size_set self = {0};
    self.bits[place / 64] = (uint64_t)1 << place % 64;
    if (!known->value && size->value) {
        begin(c, known, size->name);
        known->value = evaluate_extent(c, size->value, &known->sizes);
    } else if (!known->value) {
        if (!c->binding->invent_sizes)
            tw_front_refuse(&c->front, size->name->at,
                            "the size `%s` has no value: pass `%s=...`, or give it a default",
                            size->name->text, size->name->text);
        known->value = tw_node_integer(c, INVENTED_SIZE, size->name->at);
        c->has_invented = true;
    }
    tw_size_set_add(&c->sizes_seen, self);
    return known->value;
}

static tw_instance *create_instance(tw_checker *c, const tw_symbol *name, tw_role role, int rank)
{
    tw_instance *instance = TW_NEW(c->front.arena, tw_instance, 1);
    instance->tensor.name = name->text;
    instance->tensor.id = -1;
    instance->tensor.role = role;
    instance->tensor.rank = rank;
    instance->tensor.where = tw_locate(c, name->at);
    instance->axes = TW_NEW(c->front.arena, tw_axis, rank);
    const tw_expr *zero = tw_node_integer(c, 0, name->at);
    for (int k = 0; k < rank; k++)
        instance->axes[k] = (tw_axis){.low = zero, .high = zero, .owner = name->text, .number = k};
    return instance;
}

static void set_extent(tw_instance *instance, int axis, const tw_expr *extent)
{
    instance->axes[axis].high = extent;
    instance->tensor.extents[axis] = extent->constant.integer;
}

/* The type in which a constant is kept. */
static tw_typing constant_typing(tw_type type)
{
    if (tw_type_is_integer(type))
        return tw_typing_widen((tw_typing){type, false});
    return (tw_typing){tw_type_is_complex(type) ? TW_C128 : TW_F64, true};
}

typedef struct {
    tw_instance *instance;
    tw_size_set *sizes;
    int count;
    tw_value *values;
    tw_typing typing;
} table;

static void gather_entries(tw_checker *c, table *t, const tw_syntax *syntax, int axis)
{
    const tw_tensor *tensor = &t->instance->tensor;
    bool is_row = axis < tensor->rank;
    if (is_row != (syntax->kind == TW_SYNTAX_LIST) ||
        (is_row && syntax->count != tensor->extents[axis]))
        tw_front_fail(&c->front, syntax->at,
                      "the table `%s` is not rectangular: give this entry the shape of the first",
                      tensor->name);
    for (int k = 0; is_row && k < syntax->count; k++)
        gather_entries(c, t, syntax->args[k], axis + 1);
    if (is_row)
        return;
    tw_value value = evaluate(c, syntax, t->sizes)->constant;
    TW_PUSH(c->front.arena, t->values, t->count, value);
    t->typing = tw_typing_join(t->typing, constant_typing(value.type));
}

static tw_instance *build_table(tw_checker *c, const tw_definition *constant, tw_size_set *sizes)
{
    int rank = 0, extents[TW_MAX_RANK];
    for (const tw_syntax *row = constant->value; row->kind == TW_SYNTAX_LIST; row = row->args[0]) {
        if (rank == TW_MAX_RANK)
            tw_front_fail(&c->front, row->at, "a table has at most %d axes", TW_MAX_RANK);
        extents[rank++] = row->count;
        if (row->count == 0)
            break;
    }
    table t = {.instance = create_instance(c, constant->name, TW_ROLE_TABLE, rank),
               .sizes = sizes,
               .typing.type = TW_I64};
    for (int k = 0; k < rank; k++)
        set_extent(t.instance, k, tw_node_integer(c, extents[k], constant->name->at));
    gather_entries(c, &t, constant->value, 0);
    size_t size = (size_t)tw_types[t.typing.type].size;
    char *elements = tw_arena_allocate(c->front.arena, (size_t)t.count, size);
    for (int k = 0; k < t.count; k++)
        tw_value_store(tw_value_cast(t.values[k], t.typing.type), elements + (size_t)k * size);
    t.instance->tensor.type = t.typing.type;
    t.instance->tensor.table = elements;
    return t.instance;
}

const tw_known *tw_check_constant(tw_checker *c, int place)
{
    const tw_definition *constant = &c->document->constants[place];
    tw_known *known = &c->constants[place];
    if (!known->value && !known->table) {
        begin(c, known, constant->name);
        if (constant->value->kind == TW_SYNTAX_LIST) {
            known->table = build_table(c, constant, &known->sizes);
        } else {
            const tw_expr *value = evaluate(c, constant->value, &known->sizes);
            known->value = tw_node_convert(c, value, constant_typing(value->type));
        }
    }
    tw_size_set_add(&c->sizes_seen, known->sizes);
    return known;
}

/* An empty tensor still has strides, so its other extents must fit too. */
static void check_volume(tw_checker *c, const tw_tensor *tensor)
{
    int64_t bytes = tw_types[tensor->type].size;
    for (int k = 0; k < tensor->rank && !c->has_invented; k++)
        if (__builtin_mul_overflow(bytes, tw_max(tensor->extents[k], 1), &bytes))
            tw_front_refuse(&c->front, tensor->where.offset,
                            "`%s` would take more than 2^63 bytes: use smaller sizes",
                            tensor->name);
}

tw_instance *tw_check_tensor(tw_checker *c, int place)
{
    if (c->instances[place])
        return c->instances[place];
    const tw_declaration *declared = &c->document->tensors[place];
    tw_role role = declared->is_temp ? TW_ROLE_TEMP : TW_ROLE_ARGUMENT;
    tw_instance *instance =
        create_instance(c, declared->name, declared->is_list ? TW_ROLE_LIST : role, declared->rank);
    tw_tensor *tensor = &instance->tensor;
    tensor->type = declared->type_name < 0 ? declared->type : c->types[declared->type_name];
    tensor->column_major = declared->column_major;
    for (int k = 0; declared->extents && k < declared->rank; k++)
        set_extent(instance, k, evaluate_extent(c, declared->extents[k], &instance->axes[k].sizes));
    check_volume(c, tensor);
    if (declared->initial) {
        const tw_expr *value = evaluate(c, declared->initial, &(tw_size_set){0});
        tensor->has_default = true;
        tensor->default_value =
            tw_node_assign(c, value, tensor->type, tensor->name, declared->initial->at)->constant;
    }
    c->instances[place] = instance;
    return instance;
}

tw_instance *tw_check_replacement(tw_checker *c, const tw_symbol *name)
{
    for (const tw_call *call = c->setting.call; call; call = call->outer)
        for (int k = 0; k < call->line->count; k++)
            if (call->line->left[k]->name == name) {
                name = call->line->right[k]->name;
                break;
            }
    return tw_check_tensor(c, name->place);
}

const tw_tensor *tw_instance_use(tw_checker *c, tw_instance *instance)
{
    if (instance->tensor.id < 0) {
        instance->tensor.id = c->program->tensor_count;
        TW_PUSH(c->front.arena, c->tensors, c->program->tensor_count, &instance->tensor);
    }
    return &instance->tensor;
}

static tw_edge check_edge(tw_checker *c, const tw_edge_syntax *edge, const tw_tensor *tensor)
{
    if (edge->rule != TW_EDGE_CONSTANT)
        return (tw_edge){edge->rule, NULL};
    tw_setting setting = c->setting;
    c->setting = (tw_setting){.call = setting.call, .permission = TW_MAY_READ_SCALARS};
    const tw_expr *value = edge->value ? tw_check_root(c, edge->value, false)
                                       : tw_node_integer(c, 0, tensor->where.offset);
    c->setting = setting;
    return (tw_edge){edge->rule, tw_node_convert(c, value, (tw_typing){tensor->type, false})};
}

const tw_boundary *tw_check_boundaries(tw_checker *c, const tw_symbol *name)
{
    const tw_edge_syntax *edges = c->document->tensors[name->place].edges;
    if (!edges)
        return NULL;
    const tw_tensor *tensor = &tw_check_tensor(c, name->place)->tensor;
    tw_boundary *boundaries = TW_NEW(c->front.arena, tw_boundary, tensor->rank);
    bool has_rule = false;
    for (int k = 0; k < tensor->rank; k++, edges += 2) {
        boundaries[k].low = check_edge(c, &edges[0], tensor);
        boundaries[k].high = check_edge(c, &edges[1], tensor);
        has_rule |= edges[0].rule != TW_EDGE_NONE || edges[1].rule != TW_EDGE_NONE;
    }
    return has_rule ? boundaries : NULL;
}
