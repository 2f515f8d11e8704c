/* The survey of a program's formulas, and the hash table of their values. */
#include "expr/evaluate_memo.h"

#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"

enum { VALUE_WORDS = 2, FIRST_SLOTS = 256, WORDS_PER_SLOT = 3 };

typedef struct {
    tw_memo *memo;
    tw_arena *arena;
    bool *is_counter; /* by index id */
} surveyor;

static tw_usage *survey(surveyor *s, const tw_expr *expr, int scope);

static void add_free(surveyor *s, tw_usage *usage, int index)
{
    for (int k = 0; k < usage->free_count; k++)
        if (usage->free[k] == index)
            return;
    TW_PUSH(s->arena, usage->free, usage->free_count, index);
}

/* Adds what `part`, which may be NULL, depends on. `scope` counts the indices bound around it. */
static void include(surveyor *s, tw_usage *usage, const tw_expr *part, int scope)
{
    if (!part)
        return;
    const tw_usage *inner = survey(s, part, scope);
    usage->tensors |= inner->tensors;
    for (int k = 0; k < inner->free_count; k++)
        add_free(s, usage, inner->free[k]);
}

/* Adds what the ranges depend on, then removes the indices themselves. */
static void bind(surveyor *s, tw_usage *usage, const tw_index *const *indices, int count, int scope)
{
    for (int k = count - 1; k >= 0; k--) {
        for (int place = 0; place < usage->free_count; place++)
            if (usage->free[place] == indices[k]->id)
                usage->free[place] = usage->free[--usage->free_count];
        include(s, usage, indices[k]->low, scope + k);
        include(s, usage, indices[k]->high, scope + k);
    }
}

/* Returns the tensors that it reads. */
static uint64_t survey_stage(surveyor *s, const tw_stage *stage)
{
    tw_usage usage = {0};
    include(s, &usage, stage->value, stage->index_count);
    include(s, &usage, stage->condition, stage->index_count);
    for (int axis = 0; stage->target && axis < stage->target->rank; axis++)
        include(s, &usage, stage->subscripts[axis], stage->index_count);
    bind(s, &usage, stage->indices, stage->index_count, 0);
    return usage.tensors;
}

static tw_usage *survey(surveyor *s, const tw_expr *expr, int scope)
{
    tw_usage *usage = &s->memo->usages[expr->id];
    if (usage->surveyed) {
        usage->recurs = expr->count > 0;
        return usage;
    }
    usage->surveyed = true;
    int inner_scope = scope + (expr->op == TW_OP_REDUCE ? expr->index_count : 0);
    for (int k = 0; k < expr->count; k++)
        include(s, usage, expr->args[k], inner_scope);

    if (expr->op == TW_OP_INDEX && !s->is_counter[expr->index->id]) {
        add_free(s, usage, expr->index->id);
    } else if (expr->op == TW_OP_READ) {
        usage->tensors |= tw_tensor_bit(expr->tensor);
        for (int axis = 0; expr->boundaries && axis < expr->count; axis++) {
            include(s, usage, expr->boundaries[axis].low.value, scope);
            include(s, usage, expr->boundaries[axis].high.value, scope);
        }
    } else if (expr->op == TW_OP_TEMPORARY) {
        usage->tensors |= survey_stage(s, expr->stage);
        s->memo->usages[expr->stage->value->id].recurs = true;
    } else if (expr->op == TW_OP_REDUCE) {
        bind(s, usage, expr->indices, expr->index_count, scope);
        usage->recurs = usage->free_count < scope;
    }
    return usage;
}

static void survey_block(surveyor *s, tw_block block)
{
    for (int k = 0; k < block.count; k++) {
        const tw_statement *statement = &block.statements[k];
        const tw_stage *stage = statement->stage;
        tw_usage unused = {0};
        if (stage)
            s->memo->stage_reads[stage->id] = survey_stage(s, stage);
        for (int list = 0; stage && list < statement->list_count; list++)
            include(s, &unused, statement->values[list], stage->index_count);
        if (statement->counter) {
            s->is_counter[statement->counter->id] = true;
            bind(s, &unused, &statement->counter, 1, 0);
        }
        include(s, &unused, statement->condition, 0);
        survey_block(s, statement->body);
        survey_block(s, statement->otherwise);
        include(s, &unused, statement->until, 0);
    }
}

void tw_memo_survey(tw_memo *memo, const tw_program *program, tw_arena *arena)
{
    memo->usages = TW_NEW(arena, tw_usage, program->expr_count);
    memo->stage_reads = TW_NEW(arena, uint64_t, program->stage_count);
    memo->key = TW_NEW(arena, int64_t, program->index_count + 1);
    surveyor s = {memo, arena, TW_NEW(arena, bool, program->index_count)};
    survey_block(&s, program->body);
}

static size_t key_words(const tw_memo *memo, const int64_t *key)
{
    return 1 + (size_t)memo->usages[key[0]].free_count;
}

static const int64_t *make_key(tw_memo *memo, const tw_expr *expr, const int64_t *indices)
{
    const tw_usage *usage = &memo->usages[expr->id];
    memo->key[0] = expr->id;
    for (int k = 0; k < usage->free_count; k++)
        memo->key[k + 1] = indices[usage->free[k]];
    return memo->key;
}

/* The slot that holds `key`, or else the empty one where it belongs. */
static uint32_t *find_slot(const tw_memo *memo, const int64_t *key)
{
    size_t words = key_words(memo, key);
    uint64_t hash = 0;
    for (size_t k = 0; k < words; k++)
        hash = tw_random_next(&(uint64_t){hash + (uint64_t)key[k]});
    for (;; hash++) {
        uint32_t *slot = &memo->slots[hash & (memo->slot_count - 1)];
        if (!*slot)
            return slot;
        const int64_t *record = &memo->records[*slot - 1];
        if (record[0] == key[0] && !memcmp(record, key, words * sizeof *key))
            return slot;
    }
}

bool tw_memo_find(tw_memo *memo, const tw_expr *expr, const int64_t *indices, tw_value *value)
{
    if (!memo->slots)
        return false;
    const int64_t *key = make_key(memo, expr, indices);
    uint32_t slot = *find_slot(memo, key);
    if (slot)
        *value = tw_value_load(expr->type, &memo->records[slot - 1 + key_words(memo, key)]);
    return slot != 0;
}

/* A record has at least WORDS_PER_SLOT words, so at most half of the slots are ever taken. */
static size_t word_capacity(size_t slot_count)
{
    return slot_count * WORDS_PER_SLOT / 2;
}

static bool grow(tw_memo *memo)
{
    size_t count = memo->slot_count ? 2 * memo->slot_count : FIRST_SLOTS;
    size_t record_bytes = word_capacity(count) * sizeof *memo->records;
    if (record_bytes + count * sizeof *memo->slots > memo->limit)
        return false;
    int64_t *records = realloc(memo->records, record_bytes);
    if (!records)
        return false;
    memo->records = records;
    free(memo->slots);
    memo->slots = calloc(count, sizeof *memo->slots);
    if (!memo->slots)
        return false;
    memo->slot_count = count;
    for (size_t at = 0; at < memo->record_words; at += key_words(memo, &records[at]) + VALUE_WORDS)
        *find_slot(memo, &records[at]) = (uint32_t)at + 1;
    return true;
}

void tw_memo_keep(tw_memo *memo, const tw_expr *expr, const int64_t *indices, tw_value value)
{
    const int64_t *key = make_key(memo, expr, indices);
    size_t words = key_words(memo, key);
    while (memo->record_words + words + VALUE_WORDS > word_capacity(memo->slot_count)) {
        if (!grow(memo)) {
            tw_memo_forget(memo);
            return;
        }
    }
    int64_t *record = &memo->records[memo->record_words];
    memcpy(record, key, words * sizeof *key);
    tw_value_store(value, &record[words]);
    *find_slot(memo, key) = (uint32_t)memo->record_words + 1;
    memo->record_words += words + VALUE_WORDS;
    memo->usages[expr->id].remembered = true;
}

void tw_memo_forget(tw_memo *memo)
{
    free(memo->records);
    free(memo->slots);
    memo->records = NULL;
    memo->slots = NULL;
    memo->record_words = memo->slot_count = 0;
}
