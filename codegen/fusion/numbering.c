/* A table of the distinct values, each an operation on the numbers of others. */
#include "codegen/fusion/numbering.h"

#include <string.h>

#include "codegen/fusion/proofs.h"
#include "codegen/fusion/survey.h"
#include "codegen/graph.h"

/* Operands are folded in one at a time, so `left` is the value as far as the one before `right`. */
typedef struct tw_numbered {
    struct {
        int64_t op, type, left, right;
        uint64_t detail[3];
    } key;
    unsigned places; /* of the indices that it varies with */
    double cost;
} numbered;

enum { OPERAND = -1, PLACE = -2, INNER_INDEX = -3 }; /* in place of an operation */

static int intern(tw_numbering *n, numbered value)
{
    for (int k = 0; k < n->count; k++)
        if (memcmp(&n->values[k].key, &value.key, sizeof value.key) == 0)
            return k;
    return n->count < TW_MOST_NUMBERS ? TW_PUSH(n->arena, n->values, n->count, value) : 0;
}

static int append(tw_numbering *n, int left, int right)
{
    return intern(n, (numbered){{OPERAND, .left = left, .right = right},
                                .places = n->values[left].places | n->values[right].places});
}

static const tw_naming *bind(tw_numbering *n, const tw_naming *names, const tw_index *index,
                             int number)
{
    return tw_arena_copy(n->arena, &(tw_naming){index, number, names}, 1, sizeof *names);
}

const tw_naming *tw_numbering_name(tw_numbering *n, const tw_naming *names, const tw_index *index,
                                   int place)
{
    return bind(n, names, index,
                intern(n, (numbered){{PLACE, .left = place}, .places = 1U << place}));
}

static int find_head(tw_numbering *n, const tw_expr *expr)
{
    numbered head = {.key = {expr->op, .type = expr->type}};
    uint64_t *detail = head.key.detail;
    if (expr->op == TW_OP_CONSTANT) {
        detail[0] = (uint64_t)expr->constant.integer;
        memcpy(&detail[1], &expr->constant.real, sizeof *detail);
        memcpy(&detail[2], &expr->constant.imag, sizeof *detail);
    } else if (expr->op == TW_OP_READ) {
        detail[0] = (uint64_t)expr->tensor->id;
        detail[1] = (uintptr_t)expr->boundaries;
    } else if (expr->op <= TW_OP_REDUCE) {
        detail[0] = (uint64_t)(expr->op == TW_OP_INDEX       ? expr->index->id
                               : expr->op == TW_OP_TEMPORARY ? expr->stage->id
                                                             : (int)expr->reducer);
    }
    return intern(n, head);
}

/* Each index of a reduction is told from those around it by their count. */
static int enter_ranges(tw_numbering *n, const tw_naming **names, const tw_expr *reduction,
                        int number, tw_makeup *makeup)
{
    double terms = tw_span_volume(reduction->indices, reduction->index_count);
    makeup->is_too_much |= terms == 0 || terms > TW_UNROLLED_TERMS;
    for (int k = 0; k < reduction->index_count; k++) {
        const tw_index *index = reduction->indices[k];
        number = append(n, number, tw_numbering_find(n, *names, index->low, makeup));
        number = append(n, number, tw_numbering_find(n, *names, index->high, makeup));
        int64_t depth = 0;
        for (const tw_naming *name = *names; name; name = name->next)
            depth += n->values[name->number].key.op != PLACE;
        *names = bind(n, *names, index, intern(n, (numbered){.key = {INNER_INDEX, .left = depth}}));
    }
    return number;
}

/* Notes what a read leads to, which has no part in its number. */
static void follow(tw_numbering *n, const tw_expr *read, const int *subscripts, tw_makeup *makeup)
{
    if (read->op == TW_OP_READ) {
        makeup->reads[read->tensor->id] = true;
        for (int k = 0; read->boundaries && k < read->count; k++) {
            tw_numbering_find(n, NULL, read->boundaries[k].low.value, makeup);
            tw_numbering_find(n, NULL, read->boundaries[k].high.value, makeup);
        }
        return;
    }
    const tw_stage *stage = read->stage;
    const tw_naming *names = NULL;
    makeup->temporaries[stage->id] = true;
    for (int k = 0; k < read->count; k++) {
        tw_numbering_find(n, names, stage->indices[k]->low, makeup);
        tw_numbering_find(n, names, stage->indices[k]->high, makeup);
        names = bind(n, names, stage->indices[k], subscripts[k]);
    }
    tw_numbering_find(n, names, stage->value, makeup);
}

int tw_numbering_find(tw_numbering *n, const tw_naming *names, const tw_expr *expr,
                      tw_makeup *makeup)
{
    if (!expr)
        return -1;
    if (makeup->is_too_much)
        return 0;
    for (const tw_naming *name = names; name && expr->op == TW_OP_INDEX; name = name->next)
        if (name->index == expr->index)
            return name->number;
    int number = find_head(n, expr), operands[expr->count + 1];
    if (expr->op == TW_OP_REDUCE)
        number = enter_ranges(n, &names, expr, number, makeup);
    for (int k = 0; k < expr->count; k++) {
        operands[k] = tw_numbering_find(n, names, expr->args[k], makeup);
        number = append(n, number, operands[k]);
    }
    makeup->is_too_much |= n->count == TW_MOST_NUMBERS;
    if (makeup->has[number] || makeup->is_too_much)
        return number;
    makeup->has[number] = true;
    n->values[number].cost = expr->op == TW_OP_REDUCE
                                 ? tw_span_volume(expr->indices, expr->index_count)
                                 : tw_operation_cost(expr);
    if (expr->op == TW_OP_READ || expr->op == TW_OP_TEMPORARY)
        follow(n, expr, operands, makeup);
    return number;
}

double tw_numbering_shared(const tw_numbering *n, const tw_makeup *a, const tw_makeup *b, int place)
{
    double cost = 0;
    for (int k = 0; k < n->count; k++) {
        unsigned places = n->values[k].places, own = 1U << place;
        if (a->has[k] && b->has[k] && places & own && places & (own - 1))
            cost += n->values[k].cost;
    }
    return cost;
}
