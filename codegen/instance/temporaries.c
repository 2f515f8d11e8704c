/* Reads of temporaries: from where they are stored, or as their formulas. */
#include <string.h>

#include "codegen/instance/builder.h"

enum { MAX_EXPANSIONS = 4096 };

typedef struct tw_expansion {
    const tw_stage *stage;
    const tw_form *const *subscripts;
    tw_done done;
} expansion;

/* The only axis of a form that is that axis plus a constant, or TW_NONE. */
static int plain_axis(const tw_form *form)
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
static bool find_shift(const expansion *earlier, const tw_form *const *subscripts, tw_shift *shift)
{
    memset(shift, 0, sizeof *shift);
    int rank = earlier->stage->index_count;
    bool has_rest = false;
    for (int i = 0; i < rank; i++)
        has_rest |= subscripts[i]->scale != 0;
    for (int i = 0; i < rank && !has_rest; i++) {
        int axis = plain_axis(subscripts[i]);
        if (axis != TW_NONE &&
            __builtin_sub_overflow(subscripts[i]->constant, earlier->subscripts[i]->constant,
                                   &shift->by[axis]))
            return false;
    }
    for (int i = 0; i < rank; i++) {
        const tw_form *now = subscripts[i], *then = earlier->subscripts[i];
        uint64_t moved = (uint64_t)then->constant;
        for (int axis = 0; axis < TW_MAX_AXES; axis++)
            moved += (uint64_t)now->by[axis] * (uint64_t)shift->by[axis];
        if (moved != (uint64_t)now->constant || memcmp(now->by, then->by, sizeof now->by) != 0 ||
            now->scale != then->scale || now->rest != then->rest)
            return false;
    }
    return true;
}

static bool can_shift(const tw_builder *b, const tw_done *done)
{
    int root = done->made.value;
    if (done->is_irregular || tw_node_at(b, root)->kind != TW_NODE_STAGE)
        return false;
    bool *live = TW_NEW(b->arena, bool, root + 1);
    tw_graph_mark(&b->graph->group, root, live);
    for (int n = 0; n <= root; n++)
        if (live[n] && tw_node_at(b, n)->kind == TW_NODE_REDUCE)
            return false;
    return true;
}

static const tw_scope *bind_all(tw_builder *b, const tw_stage *stage,
                                const tw_form *const *subscripts)
{
    const tw_scope *scope = NULL;
    for (int i = 0; i < stage->index_count; i++)
        scope = tw_scope_bind(b, scope, stage->indices[i], subscripts[i]);
    return scope;
}

/* A temporary is marked as a stage, so that it rounds alike at every use, and so that its shifted
 * uses can share a tile. It is expanded at each new place all the same: that checks the range. */
static tw_made expand(tw_builder *b, const tw_expr *expr, const tw_form *const *subscripts)
{
    const tw_stage *stage = expr->stage;
    tw_done base = {.is_irregular = true};
    tw_shift *shift = TW_NEW(b->arena, tw_shift, 3), *move = shift + 1, *none = shift + 2;
    for (int e = b->expansion_count - 1; e >= 0; e--) {
        const expansion *earlier = &b->expansions[e];
        if (earlier->stage != stage || !find_shift(earlier, subscripts, move))
            continue;
        if (tw_shift_is_zero(move) && tw_done_serves(b, &earlier->done))
            return earlier->done.made;
        base = earlier->done;
        *shift = *move;
    }
    if (b->expansion_count > MAX_EXPANSIONS)
        tw_builder_refuse(b, expr->where, "a statement that reads temporaries at over 4096 places");
    tw_mark mark = tw_done_start(b);
    bool was_in_order = b->in_order;
    b->in_order |= b->homes->temporaries[stage->id].is_shared;
    tw_made made = tw_convert(b, bind_all(b, stage, subscripts), stage->value);
    b->in_order = was_in_order;
    tw_done done = tw_done_finish(b, mark, made);
    if (tw_node_at(b, made.value)->kind == TW_NODE_APPLY)
        done.made.value =
            !stage->is_cheap && !done.is_irregular && can_shift(b, &base)
                ? tw_graph_stage(b->graph, tw_node_at(b, base.made.value)->args[0], shift)
                : tw_graph_stage(b->graph, made.value, none);
    TW_PUSH(b->arena, b->expansions, b->expansion_count, ((expansion){stage, subscripts, done}));
    return done.made;
}

static TW_OWN_FRAME int check_domain(tw_builder *b, const tw_expr *expr,
                                     const tw_form *const *subscripts, int fault)
{
    const tw_stage *stage = expr->stage;
    const tw_scope *scope = bind_all(b, stage, subscripts);
    for (int i = 0; i < expr->count; i++) {
        tw_check check = {expr->where, NULL, stage->name, "read", .axis = i};
        int64_t extent;
        if (tw_index_range(stage->indices[i], &check.low, &extent)) {
            check.high = check.low + extent;
            fault = tw_fault_join(b, fault, tw_fault_outside(b, check, subscripts[i]));
            continue;
        }
        const tw_form *low = tw_form_of(b, scope, stage->indices[i]->low, &fault);
        const tw_form *high = tw_form_of(b, scope, stage->indices[i]->high, &fault);
        if (tw_facts_order(b, low, subscripts[i], 0) && tw_facts_order(b, subscripts[i], high, 1))
            continue;
        int at = tw_form_node(b, subscripts[i]);
        int above = tw_make_comparison(b, TW_OP_GE, at, tw_form_node(b, low));
        int below = tw_make_comparison(b, TW_OP_LT, at, tw_form_node(b, high));
        fault = tw_fault_join(b, fault, tw_fault_of(b, check, tw_make_both(b, above, below), at));
    }
    return fault;
}

/* A temporary without a domain has a value beyond its axes too, which only its formula gives. */
static bool is_at_home(tw_builder *b, const tw_stage *stage, const tw_form *const *subscripts)
{
    const tw_home *home = &b->homes->temporaries[stage->id];
    bool is_there = home->exists;
    for (int i = 0; is_there && i < stage->index_count; i++) {
        int64_t first, extent;
        bool must_be = (stage->bounded || home->is_confined) &&
                       tw_index_range(stage->indices[i], &first, &extent) &&
                       first >= home->firsts[i] &&
                       first + extent <= home->firsts[i] + home->extents[i];
        is_there = must_be || tw_facts_confine(b, subscripts[i], home->firsts[i],
                                               home->firsts[i] + home->extents[i]);
    }
    return is_there;
}

/* The stored elements were summed in another order, so the formula serves only beyond them. */
static TW_OWN_FRAME int prefer_home(tw_builder *b, const tw_expr *expr,
                                    const tw_form *const *subscripts, int formula)
{
    const tw_home *home = &b->homes->temporaries[expr->stage->id];
    int is_inside = TW_NONE;
    for (int i = 0; i < expr->count; i++)
        is_inside = tw_make_both(
            b, is_inside,
            tw_form_test(b, subscripts[i], home->firsts[i], home->firsts[i] + home->extents[i]));
    if (!tw_truth_may_hold(b, &is_inside))
        return formula;
    int stored = tw_home_read(b, home, subscripts, expr->count);
    return tw_make_choice(b, is_inside, stored,
                          tw_graph_cast(b->graph, formula, tw_node_at(b, stored)->type));
}

tw_made tw_convert_temporary(tw_builder *b, const tw_scope *s, const tw_expr *expr)
{
    const tw_stage *stage = expr->stage;
    const tw_home *home = &b->homes->temporaries[stage->id];
    int fault = TW_NONE;
    const tw_form **subscripts = tw_forms_of(b, s, expr->args, expr->count, &fault);
    if (stage->bounded || home->is_confined)
        fault = check_domain(b, expr, subscripts, fault);
    if (!is_at_home(b, stage, subscripts)) {
        tw_made made = expand(b, expr, subscripts);
        made.value = home->exists ? prefer_home(b, expr, subscripts, made.value) : made.value;
        return (tw_made){made.value, tw_fault_join(b, fault, made.fault)};
    }
    int value = tw_home_read(b, home, subscripts, expr->count);
    if (home->may_fail) /* only the elements that are read must be right */
        fault = tw_fault_join(b, fault, b->checks ? expand(b, expr, subscripts).fault : value);
    return (tw_made){value, fault};
}
