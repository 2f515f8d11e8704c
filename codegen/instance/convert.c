/* The walk over an expression, which does each part once. */
#include "codegen/instance/builder.h"

enum { MAX_VISITS = 64 * TW_MAX_NODES };

struct tw_memo {
    const tw_expr *expr;
    const tw_scope *scope;
    tw_done done;
    struct tw_memo *next;
};

tw_builder *tw_builder_create(tw_arena *arena, const tw_homes *homes, const tw_home *output,
                              tw_instance *instance, tw_error *err)
{
    *instance =
        (tw_instance){.graph = {.arena = arena, .group = {.term = TW_NONE, .update = TW_NONE}}};
    tw_group *g = &instance->graph.group;
    TW_PUSH(arena, g->buffers, g->buffer_count, output->buffer);
    TW_PUSH(arena, g->accesses, g->access_count, (tw_access){0});
    TW_PUSH(arena, instance->storages, instance->storage_count, output->storage);
    tw_builder *b = TW_NEW(arena, tw_builder, 1);
    *b = (tw_builder){arena, homes, instance, &instance->graph, .err = err};
    return b;
}

void tw_builder_refuse(tw_builder *b, tw_location where, const char *what)
{
    if (b->status == TW_OK)
        b->status = tw_error_at(b->err, TW_ERR_UNSUPPORTED, where, "%s does not compile yet", what);
}

tw_mark tw_done_start(const tw_builder *b)
{
    return (tw_mark){b->reliances, b->irregularities};
}

tw_done tw_done_finish(const tw_builder *b, tw_mark mark, tw_made made)
{
    return (tw_done){made, b->reliances > mark.reliances ? b->facts : NULL,
                     b->irregularities > mark.irregularities};
}

bool tw_done_serves(tw_builder *b, const tw_done *done)
{
    for (const tw_fact *fact = b->facts; fact != done->facts; fact = fact->next)
        if (!fact)
            return false;
    b->reliances += done->facts != NULL;
    b->irregularities += done->is_irregular;
    return true;
}

static tw_made convert_anew(tw_builder *b, const tw_scope *s, const tw_expr *expr)
{
    int fault = TW_NONE;
    switch (expr->op) {
    case TW_OP_CONSTANT:
        return (tw_made){tw_graph_constant(b->graph, expr->constant), TW_NONE};
    case TW_OP_INDEX:
        return (tw_made){tw_form_node(b, tw_form_of(b, s, expr, &fault)), TW_NONE};
    case TW_OP_READ:
        return (b->unrolling && expr->tensor->table ? tw_convert_entry : tw_convert_read)(b, s,
                                                                                          expr);
    case TW_OP_TEMPORARY:
        return tw_convert_temporary(b, s, expr);
    case TW_OP_REDUCE:
        return tw_convert_reduction(b, s, expr);
    default:
        return tw_convert_operation(b, s, expr);
    }
}

tw_made tw_convert(tw_builder *b, const tw_scope *s, const tw_expr *expr)
{
    struct tw_memo **slot = &b->memos[((uintptr_t)s / 16 + (uintptr_t)expr->id) % TW_MEMO_SLOTS];
    for (const struct tw_memo *memo = *slot; memo; memo = memo->next)
        if (memo->expr == expr && memo->scope == s && tw_done_serves(b, &memo->done))
            return memo->done.made;
    if (b->graph->group.node_count > TW_MAX_NODES || ++b->visits > MAX_VISITS)
        tw_builder_refuse(b, expr->where, "a statement of more than 4096 operations");
    if (b->status != TW_OK)
        return (tw_made){tw_make_real(b, expr->type, 0), TW_NONE};
    tw_mark mark = tw_done_start(b);
    tw_made made = convert_anew(b, s, expr);
    struct tw_memo *memo = TW_NEW(b->arena, struct tw_memo, 1);
    *memo = (struct tw_memo){expr, s, tw_done_finish(b, mark, made), *slot};
    *slot = memo;
    return made;
}

tw_made tw_convert_mask(tw_builder *b, const tw_scope *s, const tw_expr *condition)
{
    if (!condition)
        return (tw_made){TW_NONE, TW_NONE};
    bool was_in_mask = b->in_mask;
    b->in_mask = true;
    tw_made mask = tw_convert(b, s, condition);
    b->in_mask = was_in_mask;
    tw_facts_add(b, s, condition, true);
    return mask;
}
