/* Faults as nodes. Only that of a failed check is above 0, so several join as their maximum. */
#include "codegen/instance/builder.h"
#include "codegen/sums.h"

int tw_fault_join(tw_builder *b, int fault, int other)
{
    if (fault == TW_NONE || other == TW_NONE || fault == other || !b->checks)
        return fault == TW_NONE ? other : fault;
    return tw_make(b, TW_OP_MAX, TW_I64, fault, other);
}

int tw_fault_if(tw_builder *b, int truth, int fault)
{
    if (fault == TW_NONE || !b->checks)
        return fault;
    return tw_make_choice(b, truth, fault, tw_make_integer(b, 0));
}

int tw_fault_unless(tw_builder *b, int truth, int fault)
{
    if (fault == TW_NONE || truth == TW_NONE)
        return TW_NONE;
    return b->checks ? tw_make_choice(b, truth, tw_make_integer(b, 0), fault) : fault;
}

int tw_fault_of(tw_builder *b, tw_check check, int truth, int subscript)
{
    if (!b->checks || truth == TW_NONE)
        return truth;
    int64_t base = tw_check_base(TW_PUSH(b->arena, b->checks->items, b->checks->count, check));
    if (subscript == TW_NONE)
        return tw_fault_unless(b, truth, tw_make_integer(b, base));
    tw_interval bounds = tw_node_bounds(b, subscript);
    if (bounds.least < -TW_FARTHEST || bounds.most > TW_FARTHEST)
        subscript = tw_make_by(b, TW_OP_MAX, tw_make_by(b, TW_OP_MIN, subscript, TW_FARTHEST),
                               -TW_FARTHEST);
    return tw_fault_unless(b, truth, tw_make_by(b, TW_OP_ADD, subscript, base));
}

int tw_fault_outside(tw_builder *b, tw_check check, const tw_form *subscript)
{
    if (tw_facts_confine(b, subscript, check.low, check.high))
        return TW_NONE;
    check.has_range = true;
    int truth = tw_form_test(b, subscript, check.low, check.high);
    int fault = tw_fault_of(b, check, truth, tw_form_node(b, subscript));
    return tw_fault_if(b, tw_form_suspicion(b, subscript, check.low, check.high), fault);
}

/* The axes of the innermost loop that computing a node needs. */
static tw_axes span_of(const tw_builder *b, int node)
{
    tw_axes span = tw_node_at(b, node)->uses;
    for (; tw_node_at(b, node)->kind == TW_NODE_REDUCE; node = tw_node_at(b, node)->args[0])
        span |= tw_node_at(b, node)->over;
    return span;
}

/* A kernel shares only one such reduction among its threads. */
static bool wants_tiles(const tw_node *node)
{
    return node->kind == TW_NODE_REDUCE && node->which != TW_IN_ORDER;
}

int tw_fault_split(tw_builder *b, int fault, tw_axes told, int **parts)
{
    bool *is_joined = TW_NEW(b->arena, bool, fault + 1);
    tw_axes *spans = TW_NEW(b->arena, tw_axes, fault + 1);
    int count = 0;
    *parts = TW_NEW(b->arena, int, fault + 1);
    is_joined[fault] = true;
    for (int n = fault; n >= 0; n--) {
        const tw_node *node = tw_node_at(b, n);
        if (!is_joined[n])
            continue;
        if (tw_node_applies(node, TW_OP_MAX)) {
            is_joined[node->args[0]] = is_joined[node->args[1]] = true;
            continue;
        }
        tw_axes span = span_of(b, n) & told;
        int p = told && wants_tiles(node) ? count : 0;
        while (p < count && ((span & ~spans[p] && spans[p] & ~span) ||
                             (told && wants_tiles(tw_node_at(b, (*parts)[p])))))
            p++;
        (*parts)[p] = p == count ? n : tw_fault_join(b, n, (*parts)[p]);
        spans[p] |= span;
        count += p == count;
    }
    return count;
}
