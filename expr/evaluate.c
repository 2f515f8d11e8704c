/* The plain evaluator's statements, and the memory that they need. */
#include "expr/evaluate.h"

#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "expr/evaluate_formula.h"

enum { LEAST_MEMO_BYTES = 1 << 20, MOST_MEMO_BYTES = 128 << 20 };

typedef struct {
    tw_evaluator evaluator;
    const tw_program *program;
    tw_arena arena;
    size_t cap, used; /* bytes */
    tw_text *lists;   /* by tensor id */
    tw_text pending;  /* writes held back: each an address, then a value */
    const tw_statement *statement;
    bool holds_back; /* the statement may read what it writes */
} run;

static void fail_for_memory(run *r, tw_location where, const char *name)
{
    r->evaluator.status = tw_error_at(r->evaluator.err, TW_ERR_MEMORY, where,
                                      "there is not enough memory for `%s`", name);
}

static bool charge(run *r, size_t bytes, tw_location where, const char *name)
{
    if (r->evaluator.status != TW_OK)
        return false;
    if (r->cap && bytes > r->cap - r->used) {
        r->evaluator.status = tw_error_at(
            r->evaluator.err, TW_ERR_MEMORY, where,
            "with `%s` the plain evaluator needs at least %zu bytes, but the memory cap is %zu",
            name, r->used + bytes, r->cap);
        return false;
    }
    r->used += bytes;
    return true;
}

static void append(run *r, tw_text *to, const void *bytes, size_t size, const tw_tensor *tensor)
{
    if (!charge(r, size, r->statement->where, tensor->name))
        return;
    tw_text_append(to, bytes, size);
    if (to->failed)
        fail_for_memory(r, r->statement->where, tensor->name);
}

static void append_value(run *r, tw_text *to, tw_value value, const tw_tensor *tensor)
{
    double element[2];
    tw_value_store(value, element);
    append(r, to, element, (size_t)tw_types[value.type].size, tensor);
}

static void write_element(const tw_stage *stage, void *element, tw_value value)
{
    tw_type type = stage->target->type;
    if (stage->assignment != TW_ASSIGN) {
        tw_value args[] = {tw_value_cast(tw_value_load(type, element), value.type), value};
        tw_op op = stage->assignment == TW_ASSIGN_ADD ? TW_OP_ADD : TW_OP_SUB;
        tw_value_apply(op, value.type, args, &value);
    }
    tw_value_store(tw_value_cast(value, type), element);
}

static void assign_point(tw_evaluator *e, void *context)
{
    run *r = context;
    const tw_stage *stage = r->statement->stage;
    if (!tw_evaluator_holds(e, stage->condition))
        return;
    tw_value value = tw_evaluator_value(e, stage->value);
    void *element = tw_evaluator_destination(e, stage);
    if (element && r->holds_back) {
        append(r, &r->pending, (const void *)&element, sizeof element, stage->target);
        append_value(r, &r->pending, value, stage->target);
    } else if (element) {
        write_element(stage, element, value);
    }
}

static void assign(run *r, const tw_stage *stage)
{
    tw_evaluator *e = &r->evaluator;
    r->holds_back = e->memo.stage_reads[stage->id] & tw_tensor_bit(stage->target);
    size_t used = r->used;
    tw_evaluator_sweep(e, stage->indices, stage->index_count, assign_point, r);

    tw_type type = stage->value->type;
    size_t step = sizeof(void *) + (size_t)tw_types[type].size;
    for (size_t at = 0; at < r->pending.length && e->status == TW_OK; at += step) {
        void *element;
        memcpy((void *)&element, r->pending.data + at, sizeof element);
        write_element(stage, element, tw_value_load(type, r->pending.data + at + sizeof element));
    }
    tw_text_release(&r->pending);
    r->used = used;
}

static void emit_point(tw_evaluator *e, void *context)
{
    run *r = context;
    const tw_statement *statement = r->statement;
    if (!tw_evaluator_holds(e, statement->stage->condition))
        return;
    for (int k = 0; k < statement->list_count; k++) {
        const tw_tensor *list = statement->lists[k];
        tw_value value = tw_evaluator_value(e, statement->values[k]);
        append_value(r, &r->lists[list->id], tw_value_cast(value, list->type), list);
    }
}

static void run_block(run *r, tw_block block);

static void repeat(run *r, const tw_statement *loop)
{
    tw_evaluator *e = &r->evaluator;
    int64_t low = tw_evaluator_value(e, loop->counter->low).integer;
    int64_t high = tw_evaluator_value(e, loop->counter->high).integer;
    while (low < high && e->status == TW_OK) {
        e->indices[loop->counter->id] = loop->downwards ? --high : low++;
        tw_memo_forget(&e->memo);
        if (!tw_evaluator_holds(e, loop->condition))
            break;
        run_block(r, loop->body);
        if (loop->until && tw_evaluator_holds(e, loop->until))
            break;
    }
}

static void run_block(run *r, tw_block block)
{
    tw_evaluator *e = &r->evaluator;
    for (int k = 0; k < block.count && e->status == TW_OK; k++) {
        const tw_statement *statement = r->statement = &block.statements[k];
        const tw_stage *stage = statement->stage;
        switch (statement->kind) {
        case TW_STATEMENT_ASSIGN:
            assign(r, stage);
            break;
        case TW_STATEMENT_DEFINE:
            break;
        case TW_STATEMENT_EMIT:
            tw_evaluator_sweep(e, stage->indices, stage->index_count, emit_point, r);
            break;
        case TW_STATEMENT_REPEAT:
            repeat(r, statement);
            break;
        case TW_STATEMENT_BRANCH:
            run_block(r, tw_evaluator_holds(e, statement->condition) ? statement->body
                                                                     : statement->otherwise);
            break;
        }
        tw_memo_forget(&e->memo);
    }
}

static bool is_scratch(const tw_tensor *tensor)
{
    return tensor->role == TW_ROLE_TEMP || tensor->role == TW_ROLE_SNAPSHOT;
}

/* Gives a table or a scratch tensor its row-major view. */
static void lay_out(run *r, const tw_tensor *tensor)
{
    tw_view *view = &r->evaluator.views[tensor->id];
    int64_t count = 1, bytes;
    bool overflows = false;
    for (int axis = tensor->rank - 1; axis >= 0; axis--) {
        view->strides[axis] = count;
        overflows |= __builtin_mul_overflow(count, tensor->extents[axis], &count);
    }
    if (tensor->role == TW_ROLE_TABLE) {
        view->data = (void *)tensor->table;
        return;
    }
    if (!overflows && !__builtin_mul_overflow(count, tw_types[tensor->type].size, &bytes)) {
        if (!charge(r, (size_t)bytes, tensor->where, tensor->name))
            return;
        view->data = calloc((size_t)tw_max(bytes, 1), 1);
    }
    if (!view->data)
        fail_for_memory(r, tensor->where, tensor->name);
}

static tw_status prepare(void *context, tw_error *err)
{
    (void)err;
    run *r = context;
    r->evaluator.views = TW_NEW(&r->arena, tw_view, r->program->tensor_count);
    r->evaluator.indices = TW_NEW(&r->arena, int64_t, r->program->index_count);
    r->lists = TW_NEW(&r->arena, tw_text, r->program->tensor_count);
    tw_memo_survey(&r->evaluator.memo, r->program, &r->arena);
    return TW_OK;
}

static void run_program(run *r, const tw_view *views, tw_emitted *lists)
{
    const tw_program *program = r->program;
    tw_evaluator *e = &r->evaluator;
    for (int id = 0; id < program->tensor_count && e->status == TW_OK; id++) {
        if (program->tensors[id]->role == TW_ROLE_ARGUMENT)
            e->views[id] = views[id];
        else if (program->tensors[id]->role != TW_ROLE_LIST)
            lay_out(r, program->tensors[id]);
    }
    run_block(r, program->body);
    for (int id = 0; id < program->tensor_count; id++) {
        const tw_tensor *tensor = program->tensors[id];
        tw_text *list = &r->lists[id];
        if (is_scratch(tensor))
            free(e->views[id].data);
        if (lists && e->status == TW_OK)
            lists[id] =
                (tw_emitted){(int64_t)list->length / tw_types[tensor->type].size, list->data};
        else
            tw_text_release(list);
    }
}

tw_status tw_program_evaluate(const tw_program *program, const tw_view *views, size_t memory,
                              tw_emitted *lists, tw_error *err)
{
    run r = {.evaluator.err = err, .program = program, .cap = memory};
    r.evaluator.memo.limit = memory && memory < MOST_MEMO_BYTES
                                 ? (size_t)tw_max((int64_t)memory, LEAST_MEMO_BYTES)
                                 : MOST_MEMO_BYTES;
    for (int id = 0; lists && id < program->tensor_count; id++)
        lists[id] = (tw_emitted){0};
    r.evaluator.status = tw_arena_guard(&r.arena, prepare, &r, err);
    if (r.evaluator.status == TW_OK)
        run_program(&r, views, lists);
    tw_arena_release(&r.arena);
    return r.evaluator.status;
}
