/* Every node is safe at every point, so a branch only ever saves time. */
#include "codegen/branches.h"

#include <string.h>

#include "base/numbers.h"
#include "codegen/components.h"
#include "codegen/ir/integers.h"
#include "codegen/masks.h"
#include "codegen/sums.h"

enum {
    MOST_CONJUNCTS = 8,
    LONG_SEARCH = 256,  /* terms for each total */
    SLOW_OPERATION = 8, /* in additions: a division, a root, a function or a gather */
    WORTH_A_TEST = 14   /* likewise; a test is cheap, but now and then it is mispredicted */
};

typedef struct {
    int count, nodes[MOST_CONJUNCTS];
} conjuncts;

static bool is_staged(const tw_walk *w, int n)
{
    return w->formulas->staged && w->formulas->staged[n];
}

/* `room` is how many this call may add. */
static void list_conjuncts(const tw_walk *w, int n, int room, conjuncts *list)
{
    const tw_group *g = w->formulas->group;
    const tw_node *node = &g->nodes[n];
    bool is_open = !is_staged(w, n);
    if (is_open && tw_node_is_plain_stage(g, node)) {
        list_conjuncts(w, node->args[0], room, list);
    } else if (is_open && tw_node_applies(node, TW_OP_AND) && room > 1) {
        int before = list->count;
        list_conjuncts(w, node->args[0], room - 1, list);
        list_conjuncts(w, node->args[1], room - (list->count - before), list);
    } else {
        list->nodes[list->count++] = n;
    }
}

/* A test such as j != i can wait for the few vectors that pass the others. */
static void put_off_inequalities(const tw_group *g, conjuncts *list)
{
    conjuncts sorted = {0};
    for (int is_late = 0; is_late < 2; is_late++)
        for (int k = 0; k < list->count; k++)
            if (tw_node_applies(&g->nodes[list->nodes[k]], TW_OP_NE) == is_late)
                sorted.nodes[sorted.count++] = list->nodes[k];
    *list = sorted;
}

static bool is_at_hand(const tw_walk *w, const tw_spot *at, int n)
{
    return at->values[n].real || (w->hoisted && w->hoisted[n].real) ||
           (w->given && w->given[n].real) || is_staged(w, n);
}

/* Of what `roots` need and is not at hand, for one vector. */
static int64_t count_work(const tw_walk *w, const tw_spot *at, const int *roots, int count)
{
    const tw_group *g = w->formulas->group;
    bool *live = TW_NEW(w->ir->arena, bool, g->node_count);
    int64_t work = 0;
    for (int k = 0; k < count; k++)
        live[roots[k]] = true;
    for (int n = g->node_count - 1; n >= 0; n--) {
        const tw_node *node = &g->nodes[n];
        if (!live[n] || !node->uses || is_at_hand(w, at, n))
            continue;
        for (int i = 0; i < 3 && node->args[i] != TW_NONE; i++)
            live[node->args[i]] = true;
        if (node->kind == TW_NODE_REDUCE)
            work += tw_min(tw_axes_volume(g->extents, node->over), WORTH_A_TEST);
        else if (node->kind == TW_NODE_GATHER)
            work += SLOW_OPERATION;
        else if (node->kind == TW_NODE_APPLY && !tw_type_is_integer(node->type))
            work += node->op == TW_OP_DIV || node->op >= TW_OP_SQRT ? SLOW_OPERATION : 1;
    }
    return work;
}

/* Tests of positions alone are left to codegen/masks.h. Those that only keep a formula from a
 * singular point, as x != y and r > 0 do, hardly ever fail in a whole vector. */
static bool is_doubtful(const tw_group *g, int n)
{
    const tw_node *node = &g->nodes[n];
    if (tw_node_applies(node, TW_OP_NE))
        return false;
    if (tw_node_applies(node, TW_OP_GT) || tw_node_applies(node, TW_OP_LT)) {
        const tw_node *less = &g->nodes[node->args[node->op == TW_OP_GT]];
        const tw_node *more = &g->nodes[node->args[node->op != TW_OP_GT]];
        if (less->kind == TW_NODE_CONSTANT && !less->constant.integer && less->constant.real == 0 &&
            more->kind != TW_NODE_READ)
            return false;
    }
    bool live[n + 1], reads = false;
    memset(live, 0, sizeof live);
    tw_graph_mark(g, n, live);
    for (int m = 0; m <= n; m++) {
        int buffer = live[m] ? tw_node_buffer(g, &g->nodes[m]) : TW_NONE;
        reads |= buffer != TW_NONE && !g->buffers[buffer].is_bounded;
    }
    return reads;
}

static bool may_often_fail(const tw_walk *w, int n)
{
    return !(w->given && w->given[n].real) && is_doubtful(w->formulas->group, n);
}

static bool has_doubtful_part(const tw_group *g, int n, int depth)
{
    const tw_node *node = &g->nodes[n];
    if (tw_node_is_plain_stage(g, node))
        return has_doubtful_part(g, node->args[0], depth);
    if (!tw_node_applies(node, TW_OP_AND) || depth == MOST_CONJUNCTS)
        return is_doubtful(g, n);
    return has_doubtful_part(g, node->args[0], depth + 1) ||
           has_doubtful_part(g, node->args[1], depth + 1);
}

bool tw_group_may_skip_terms(const tw_group *g)
{
    int mask = tw_term_mask(g, g->reducer, g->term);
    return mask != TW_NONE && has_doubtful_part(g, mask, 0);
}

/* TW_NONE if it is known to hold. */
static tw_id find_truth(tw_ir *ir, tw_id value, uint32_t mask)
{
    const tw_ir_node *node = ir->nodes[value];
    if (node->code == TW_IR_CONSTANT && (node->number || node->real != 0))
        return TW_NONE;
    if (node->form != TW_IR_CONDITION)
        value =
            tw_ir_apply(ir, TW_OP_NE, value, tw_ir_constant(ir, (tw_value){.type = node->type}));
    if (ir->threads)
        return value;
    tw_ir_node alike = tw_ir_blank(TW_IR_TRUTH, TW_I32);
    alike.form = TW_IR_CONDITION;
    alike.args[0] = tw_integers_scalar(ir, value, mask);
    return alike.args[0] == TW_NONE ? tw_integers_narrow_test(ir, value) : tw_ir_value(ir, alike);
}

static void narrow_truths(tw_walk *w, tw_branch *branch, int conjunct)
{
    tw_ir *ir = w->ir;
    tw_bundle values = tw_walk_evaluate(w, branch->at, conjunct);
    for (int v = 0; v < branch->at->frame.vector_count; v++) {
        tw_id old = branch->truths[v],
              truth = find_truth(ir, values.real[v], tw_frame_mask(&branch->at->frame, v));
        branch->truths[v] = truth == TW_NONE ? old
                            : old == TW_NONE ? truth
                                             : tw_ir_apply(ir, TW_OP_BIT_AND, truth, old);
    }
}

/* Vectors that hold the same lanes share one test. */
static tw_id test_any(tw_ir *ir, const tw_branch *branch)
{
    const tw_frame *frame = &branch->at->frame;
    tw_id any = tw_ir_int(ir, 0), joined = TW_NONE;
    for (int v = 0; v < frame->vector_count; v++) {
        tw_id truth = branch->truths[v];
        uint32_t mask = tw_frame_mask(frame, v);
        if (truth == TW_NONE)
            return TW_NONE;
        bool is_new = true;
        for (int u = 0; u < v; u++)
            is_new &= branch->truths[u] != truth || tw_frame_mask(frame, u) != mask;
        if (is_new)
            joined = joined == TW_NONE ? truth : tw_ir_apply(ir, TW_OP_BIT_OR, joined, truth);
        if (joined != TW_NONE &&
            (v + 1 == frame->vector_count || tw_frame_mask(frame, v + 1) != mask)) {
            any = tw_ir_add_scaled(ir, any, tw_integers_any(ir, joined, mask), 1);
            joined = TW_NONE;
        }
    }
    return any;
}

/* What the block evaluates goes into a copy of the spot, which ends with it. */
void tw_branch_open(tw_walk *w, tw_branch *branch, tw_id any)
{
    if (any == TW_NONE)
        return;
    branch->places = branch->depth ? branch->places : w->places;
    tw_ir_open_branch(w->ir, any);
    branch->depth++;
    for (int v = 0; v < branch->at->frame.vector_count; v++) {
        const tw_ir_node *truth =
            branch->truths[v] == TW_NONE ? NULL : w->ir->nodes[branch->truths[v]];
        if (truth && truth->code == TW_IR_TRUTH && truth->args[0] == any)
            branch->truths[v] = TW_NONE;
    }
    const tw_spot *outside = branch->at;
    w->places = NULL;
    branch->at = tw_walk_spot(w, &outside->frame);
    for (int n = 0; n < w->formulas->group->node_count; n++)
        branch->at->values[n] = outside->values[n];
}

TW_OWN_FRAME tw_branch tw_branch_enter(tw_walk *w, tw_spot *at, int mask, int formula)
{
    int count = at->frame.vector_count;
    tw_branch branch = {at, TW_NEW(w->ir->arena, tw_id, count), 0, w->places};
    for (int v = 0; v < count; v++)
        branch.truths[v] = TW_NONE;
    conjuncts list = {0};
    if (mask != TW_NONE)
        list_conjuncts(w, mask, MOST_CONJUNCTS - 1, &list);
    put_off_inequalities(w->formulas->group, &list);
    list.nodes[list.count] = formula;
    bool may_fail = false;
    for (int k = 0; k < list.count; k++) {
        narrow_truths(w, &branch, list.nodes[k]);
        may_fail |= may_often_fail(w, list.nodes[k]);
        bool is_next_cheap = k + 1 < list.count && may_often_fail(w, list.nodes[k + 1]) &&
                             count_work(w, branch.at, &list.nodes[k + 1], 1) < SLOW_OPERATION;
        if (may_fail && !is_next_cheap &&
            count_work(w, branch.at, &list.nodes[k + 1], list.count - k) >= WORTH_A_TEST) {
            tw_branch_open(w, &branch, test_any(w->ir, &branch));
            may_fail = false;
        }
    }
    return branch;
}

/* Of many terms in no order, few are the best so far. Ties and NaN are taken to be. */
tw_id tw_branch_may_lead(tw_walk *w, const tw_branch *branch, tw_op reducer, int term,
                         tw_bundle totals, tw_bundle *values)
{
    tw_ir *ir = w->ir;
    const tw_group *g = w->formulas->group;
    const tw_node *pair = &g->nodes[term];
    if (ir->threads || reducer < TW_OP_LOWER || !tw_node_applies(pair, TW_OP_COMPLEX))
        return TW_NONE;
    tw_axes along = (reducer == TW_OP_LOWER ? &g->nodes[pair->args[1]] : pair)->uses & ~g->parallel;
    const tw_grid *grid = branch->at->frame.grid;
    if (tw_axes_volume(g->extents, along) / tw_axes_volume(grid->box, along & grid->axes) <
        LONG_SEARCH)
        return TW_NONE;
    *values = tw_walk_evaluate(w, branch->at, is_staged(w, term) ? term : pair->args[0]);
    tw_branch test = *branch;
    test.truths = TW_NEW(ir->arena, tw_id, test.at->frame.vector_count);
    for (int v = 0; v < test.at->frame.vector_count; v++) {
        tw_id trails = tw_ir_apply(ir, reducer == TW_OP_LOWER ? TW_OP_LT : TW_OP_GT, totals.real[v],
                                   values->real[v]);
        test.truths[v] = tw_ir_apply(ir, TW_OP_BIT_NOT, trails, TW_NONE);
    }
    return test_any(ir, &test);
}

tw_branch tw_branch_enter_term(tw_walk *w, tw_spot *at, tw_op reducer, int *term)
{
    const tw_group *g = w->formulas->group;
    int mask = is_staged(w, *term) ? TW_NONE : tw_term_mask(g, reducer, *term);
    *term = mask == TW_NONE ? *term : g->nodes[*term].args[1];
    return tw_branch_enter(w, at, mask, *term);
}

void tw_branch_leave(tw_walk *w, const tw_branch *branch)
{
    for (int k = 0; k < branch->depth; k++)
        tw_ir_close(w->ir);
    w->places = branch->depth ? branch->places : w->places;
}

tw_bundle tw_branch_select(tw_ir *ir, const tw_branch *branch, tw_bundle yes, tw_bundle no)
{
    int count = branch->at->frame.vector_count;
    tw_bundle chosen = tw_bundle_create(ir, count, yes.imag);
    for (int v = 0; v < count; v++) {
        tw_id truth = branch->truths[v];
        chosen.real[v] = tw_arithmetic_value(ir, yes.real[v], TW_I64);
        if (truth != TW_NONE)
            chosen.real[v] = tw_ir_select(ir, truth, chosen.real[v], no.real[v]);
        if (yes.imag)
            chosen.imag[v] =
                truth == TW_NONE ? yes.imag[v] : tw_ir_select(ir, truth, yes.imag[v], no.imag[v]);
    }
    return chosen;
}

static bool is_worth_a_branch(tw_walk *w, tw_spot *at, const tw_node *choice)
{
    const tw_node *otherwise = &w->formulas->group->nodes[choice->args[2]];
    bool is_cheap = otherwise->kind == TW_NODE_CONSTANT || otherwise->kind == TW_NODE_READ;
    if (!is_cheap || choice->which == TW_COMPONENT || !may_often_fail(w, choice->args[0]))
        return false;
    return count_work(w, at, choice->args, 2) - count_work(w, at, choice->args, 1) >= WORTH_A_TEST;
}

TW_OWN_FRAME tw_bundle tw_branch_choose(tw_walk *w, tw_spot *at, const tw_node *choice)
{
    if (!is_worth_a_branch(w, at, choice))
        return (tw_bundle){0};
    tw_ir *ir = w->ir;
    int count = at->frame.vector_count;
    tw_bundle no = tw_walk_evaluate(w, at, choice->args[2]);
    tw_bundle variables = tw_bundle_create(ir, count, no.imag);
    for (int v = 0; v < count; v++) {
        variables.real[v] = tw_ir_variable(ir, no.real[v]);
        if (no.imag)
            variables.imag[v] = tw_ir_variable(ir, no.imag[v]);
    }
    tw_branch branch = tw_branch_enter(w, at, choice->args[0], choice->args[1]);
    tw_bundle yes = tw_walk_evaluate(w, branch.at, choice->args[1]);
    tw_totals_set(ir, variables, tw_branch_select(ir, &branch, yes, no), count);
    tw_branch_leave(w, &branch);
    return tw_totals_get(ir, variables, count);
}
