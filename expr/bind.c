/* Binds a kernel to the caller's arrays: infers sizes and types, then runs the checker. */
#include <inttypes.h>

#include "expr/checker.h"

#define CALLER "the caller"

typedef struct {
    tw_checker checker;
    const tw_signature *signature;
    const tw_kernel_syntax *kernel;
    const char **size_sources, **type_sources; /* what fixed each, or NULL */
} binder;

/* scale * size + offset; `size` is NULL for a plain number. */
typedef struct {
    const tw_symbol *size;
    int64_t scale, offset;
} linear_extent;

static bool join_extents(linear_extent *a, tw_op op, linear_extent b)
{
    int64_t factor = op == TW_OP_SUB ? -1 : 1;
    if (op == TW_OP_MUL && !(a->size && b.size)) {
        factor = a->size ? b.offset : a->offset;
        b = a->size ? *a : b;
        *a = (linear_extent){0};
    } else if ((op != TW_OP_ADD && op != TW_OP_SUB) || (a->size && b.size && a->size != b.size)) {
        return false;
    }
    a->size = a->size ? a->size : b.size;
    return !__builtin_mul_overflow(b.scale, factor, &b.scale) &&
           !__builtin_mul_overflow(b.offset, factor, &b.offset) &&
           !__builtin_add_overflow(a->scale, b.scale, &a->scale) &&
           !__builtin_add_overflow(a->offset, b.offset, &a->offset);
}

static bool match_extent(const tw_syntax *syntax, linear_extent *form)
{
    linear_extent part;
    *form = (linear_extent){0};
    switch (syntax->kind) {
    case TW_SYNTAX_NUMBER:
        form->offset = syntax->value.integer;
        return syntax->value.type == TW_I64;
    case TW_SYNTAX_NAME:
        *form = (linear_extent){syntax->name, 1, 0};
        return syntax->name->declared == TW_DECLARED_SIZE;
    case TW_SYNTAX_UNARY:
        return match_extent(syntax->args[0], &part) &&
               join_extents(form, syntax->op == TW_OP_NEG ? TW_OP_SUB : syntax->op, part);
    case TW_SYNTAX_CHAIN:
    case TW_SYNTAX_PRODUCT:
        for (int k = 0; k < syntax->count; k++)
            if (!match_extent(syntax->args[k], &part) ||
                !join_extents(form, k ? syntax->links[k - 1].op : TW_OP_ADD, part))
                return false;
        return true;
    default:
        return false;
    }
}

static void fix_size(binder *b, int place, int64_t value, const char *source, size_t at)
{
    tw_checker *c = &b->checker;
    const char *name = c->document->sizes[place].name->text;
    const tw_expr *known = c->sizes[place].value;
    if (value < 0)
        tw_front_refuse(&c->front, at, "the size `%s` cannot be negative, but is %" PRId64, name,
                        value);
    if (known && known->constant.integer != value)
        tw_front_refuse(&c->front, at,
                        "the size `%s` is %" PRId64 " from %s, but %" PRId64 " from %s", name,
                        known->constant.integer, b->size_sources[place], value, source);
    if (!known) {
        c->sizes[place].value = tw_node_integer(c, value, at);
        b->size_sources[place] = source;
    }
}

static void fix_type(binder *b, int place, tw_type type, const char *source, size_t at)
{
    tw_checker *c = &b->checker;
    if (b->type_sources[place] && c->types[place] != type)
        tw_front_refuse(&c->front, at,
                        "the type `%s` is %s from %s, but %s from %s: convert one of them",
                        c->document->outline.type_names[place], tw_types[c->types[place]].name,
                        b->type_sources[place], tw_types[type].name, source);
    c->types[place] = type;
    b->type_sources[place] = source;
}

/* NULL unless the caller passed an array for the parameter. */
static const tw_shape *shape_of(const binder *b, int parameter)
{
    const tw_shape *shapes = b->checker.binding->shapes;
    bool given = shapes && shapes[parameter].given && !b->signature->parameters[parameter].is_list;
    return given ? &shapes[parameter] : NULL;
}

static void infer_from(binder *b, const tw_declaration *declared, const tw_shape *shape)
{
    tw_front *front = &b->checker.front;
    const tw_symbol *name = declared->name;
    if (shape->rank != declared->rank)
        tw_front_refuse(front, name->at, "`%s` is declared with rank %d, but the array has rank %d",
                        name->text, declared->rank, shape->rank);
    if (declared->rank > 0 && declared->type_name >= 0 &&
        (tw_type_is_integer(declared->type) || !tw_type_is_integer(shape->type)))
        fix_type(b, declared->type_name, shape->type, name->text, name->at);
    for (int k = 0; k < declared->rank; k++) {
        const tw_syntax *extent = declared->extents[k];
        linear_extent form;
        int64_t rest;
        if (!match_extent(extent, &form) || form.scale == 0)
            continue;
        if (__builtin_sub_overflow(shape->extents[k], form.offset, &rest) || rest == INT64_MIN ||
            rest % form.scale != 0 || rest / form.scale < 0)
            tw_front_refuse(
                front, extent->at,
                "axis %d of `%s` has extent %" PRId64 ", which is not `%.*s` for any `%s`", k,
                name->text, shape->extents[k], TW_SPAN(extent->span), form.size->text);
        fix_size(b, form.size->place, rest / form.scale, name->text, extent->at);
    }
}

static void infer(binder *b)
{
    const tw_document *document = b->checker.document;
    const tw_binding *binding = b->checker.binding;
    for (int k = 0; binding->sizes && k < document->outline.size_count; k++)
        if (binding->sizes[k].given)
            fix_size(b, k, binding->sizes[k].value, CALLER, document->sizes[k].name->at);
    for (int k = 0; binding->types && k < document->outline.type_name_count; k++)
        if (binding->types[k].given)
            fix_type(b, k, binding->types[k].value, CALLER, 0);
    for (int k = 0; k < b->signature->parameter_count; k++)
        if (shape_of(b, k))
            infer_from(b, &document->tensors[b->kernel->parameters[k]], shape_of(b, k));
}

static void check_array(tw_checker *c, const tw_tensor *tensor, const tw_declaration *declared,
                        const tw_shape *shape)
{
    const char *wanted = tw_types[tensor->type].name, *found = tw_types[shape->type].name;
    for (int k = 0; k < tensor->rank; k++)
        if (shape->extents[k] != tensor->extents[k])
            tw_front_refuse(&c->front, declared->extents[k]->at,
                            "axis %d of `%s` must have extent %" PRId64
                            ", but the array's is %" PRId64,
                            k, tensor->name, tensor->extents[k], shape->extents[k]);
    if (tensor->is_output && tensor->rank > 0 && shape->type != tensor->type)
        tw_front_refuse(&c->front, tensor->where.offset,
                        "`%s` is an output, so its array must be %s, not %s", tensor->name, wanted,
                        found);
    if (!tw_type_converts(shape->type, tensor->type))
        tw_front_refuse(
            &c->front, tensor->where.offset,
            "`%s` is %s, and %s does not convert to that without loss: convert it first",
            tensor->name, wanted, found);
}

static void add_parameters(binder *b)
{
    tw_checker *c = &b->checker;
    for (int k = 0; k < b->signature->parameter_count; k++) {
        int place = b->kernel->parameters[k];
        tw_instance *instance = tw_check_tensor(c, place);
        instance->tensor.is_output = b->signature->parameters[k].is_output;
        instance->tensor.is_required = b->signature->parameters[k].is_required;
        tw_instance_use(c, instance);
        if (shape_of(b, k))
            check_array(c, &instance->tensor, &c->document->tensors[place], shape_of(b, k));
    }
}

/* A run needs only what its kernel uses, but a check of the spec should find every mistake. */
static void check_unused(tw_checker *c)
{
    for (int k = 0; k < c->document->outline.size_count; k++)
        tw_check_size(c, k);
    for (int k = 0; k < c->document->constant_count; k++)
        tw_check_constant(c, k);
    for (int k = 0; k < c->document->tensor_count; k++)
        tw_check_tensor(c, k);
    for (int k = 0; k < c->document->function_count; k++)
        tw_check_function_names(c, &c->document->functions[k]);
}

static void bind_kernel(void *context)
{
    binder *b = context;
    tw_checker *c = &b->checker;
    const tw_document *document = c->document;
    tw_arena *arena = c->front.arena;
    int type_count = document->outline.type_name_count;
    c->program = TW_NEW(arena, tw_program, 1);
    c->program->name = b->signature->name;
    c->types = tw_arena_copy(arena, document->type_defaults, (size_t)type_count, sizeof(tw_type));
    c->sizes = TW_NEW(arena, tw_known, document->outline.size_count);
    c->constants = TW_NEW(arena, tw_known, document->constant_count);
    c->instances = TW_NEW(arena, tw_instance *, document->tensor_count);
    b->size_sources = TW_NEW(arena, const char *, document->outline.size_count);
    b->type_sources = TW_NEW(arena, const char *, type_count);
    infer(b);
    add_parameters(b);
    c->program->body = tw_snapshots_insert(c, tw_check_block(c, b->kernel->body));
    c->program->tensors = c->tensors;
    if (c->binding->invent_sizes)
        check_unused(c);
}

tw_status tw_document_bind(const tw_document *document, int kernel, const tw_binding *binding,
                           tw_arena *arena, const tw_program **program, tw_error *err)
{
    binder b = {
        .checker = {.front = {.arena = arena, .source = &document->source, .err = err},
                    .document = document,
                    .binding = binding,
                    .setting.permission = TW_MAY_READ_ARRAYS},
        .signature = &document->outline.kernels[kernel],
        .kernel = &document->kernels[kernel],
    };
    tw_status status = tw_front_run(&b.checker.front, bind_kernel, &b);
    *program = status == TW_OK ? b.checker.program : NULL;
    return status;
}
