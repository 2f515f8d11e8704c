/* Acts on the needs of a statement: reports an access out of range, or finds the interior. */
#include <inttypes.h>

#include "base/numbers.h"
#include "expr/needs.h"

/* Takes the need to its worst point over the stage's indices and the loops around it. */
static bool is_broken(tw_checker *c, tw_need *need, const tw_stage *stage)
{
    for (int k = stage ? stage->index_count : 0; k-- > 0;)
        if (!tw_need_eliminate(c, need, stage->indices[k]))
            return false;
    for (const tw_loop *loop = c->loop; loop; loop = loop->outer)
        if (!tw_need_eliminate(c, need, &loop->counter->index))
            return false;
    return tw_linear_is_constant(&need->form) && need->form.constant < 0;
}

/* Writes an upper bound from the size of the index's axis, if it is made of just one. */
static const char *spell_high(tw_checker *c, const tw_variable *variable, int64_t high)
{
    int count = 0, place = 0;
    for (int k = 0; k < c->document->outline.size_count; k++)
        if (variable->axis.sizes.bits[k / 64] >> k % 64 & 1) {
            count++;
            place = k;
        }
    int64_t own = variable->index.high->constant.integer;
    if (count != 1 || own - c->sizes[place].value->constant.integer > 1 ||
        own - c->sizes[place].value->constant.integer < -1)
        return tw_front_format(&c->front, "%" PRId64, high);
    const char *name = c->document->outline.sizes[place];
    int64_t offset = high - c->sizes[place].value->constant.integer;
    return offset ? tw_front_format(&c->front, "%s%+" PRId64, name, offset) : name;
}

static const char *advise(tw_checker *c, const tw_need *need)
{
    const tw_variable *variable = need->culprit;
    const char *plain = need->kind == TW_NEED_READ
                            ? "change the subscript, or give the tensor a boundary rule"
                            : "change the subscript or the ranges";
    if (!variable || !tw_is_constant(variable->index.low) || !tw_is_constant(variable->index.high))
        return plain;
    int64_t low = tw_max(variable->index.low->constant.integer, variable->safe_low);
    int64_t high = tw_min(variable->index.high->constant.integer, variable->safe_high);
    if (low >= high)
        return plain;
    const char *range = tw_front_format(&c->front, "%" PRId64 " <= %s < %s", low,
                                        variable->index.name, spell_high(c, variable, high));
    if (variable->binder != TW_BINDER_TARGET)
        return tw_front_format(&c->front, "give `%s` the range `%s`", variable->index.name, range);
    return tw_front_format(&c->front, "write `for %s`%s", range,
                           need->kind == TW_NEED_WRITE ? "" : " or `for interior`");
}

static _Noreturn void report(tw_checker *c, const tw_need *need)
{
    const char *through = need->through && need->through != need->name
                              ? tw_front_format(&c->front, " (through `%s`)", need->through)
                              : "";
    if (need->kind == TW_NEED_DOMAIN)
        tw_front_fail(&c->front, need->at,
                      "out of range: `%s` is read%s outside the domain that its `for` gave it; %s",
                      need->name, through, advise(c, need));
    int64_t reached = need->limit + (need->is_high ? -need->form.constant : need->form.constant);
    tw_front_fail(&c->front, need->at,
                  "out of range: `%s` is %s%s at %" PRId64 " on axis %d, whose extent is %" PRId64
                  "; %s",
                  need->name, need->kind == TW_NEED_WRITE ? "written" : "read", through, reached,
                  need->axis, need->extent, advise(c, need));
}

/* Every need is looked at before the first is reported, so that the advice meets them all. */
void tw_needs_check(tw_checker *c, const tw_needs *needs, const tw_stage *stage)
{
    if (c->branch_depth > 0 || c->has_invented)
        return;
    tw_need first = {0};
    for (int k = 0; k < needs->count; k++) {
        tw_need need = needs->items[k];
        if (need.is_certain && is_broken(c, &need, stage) && need.is_certain && !first.name)
            first = need;
    }
    if (first.name)
        report(c, &first);
}

static void tighten(tw_checker *c, tw_variable *variable, bool high, const tw_expr *bound)
{
    const tw_expr **own = high ? &variable->index.high : &variable->index.low;
    bound = tw_node_apply(c, high ? TW_OP_MIN : TW_OP_MAX, *own, bound, variable->at);
    if (tw_is_constant(bound) && bound->constant.integer == (*own)->constant.integer)
        return;
    *own = bound;
    variable->axis.from_for = true;
}

/* factor * index + rest >= 0, solved for the index. */
static void obey(tw_checker *c, tw_linear rest, const tw_index *index)
{
    tw_variable *variable = tw_variable_of(index);
    size_t at = variable->at;
    int64_t factor = tw_linear_coefficient(&rest, index);
    if (!tw_linear_substitute(c, &rest, index, &(tw_linear){0}))
        return;
    int64_t step = factor > 0 ? factor : -factor;
    rest.constant += factor < 0 ? step : 0; /* An upper bound is one past the last. */
    const tw_expr *bound = tw_linear_build(c, &rest, at);
    if (step > 1)
        bound = tw_node_apply(c, TW_OP_FLOOR_DIV, bound, tw_node_integer(c, step, at), at);
    tighten(c, variable,
            factor<0, factor> 0 ? tw_node_apply(c, TW_OP_NEG, bound, NULL, at) : bound);
}

/* Counts the indices that could shrink to meet the need, and gives one of them. */
static int find_shrinkable(tw_checker *c, tw_need *need, const tw_stage *stage,
                           const tw_index **found)
{
    int count = 0;
    if (need->kind == TW_NEED_WRITE)
        return 0;
    for (int k = stage->index_count; k-- > 0;) {
        const tw_index *index = stage->indices[k];
        if (!tw_linear_coefficient(&need->form, index))
            continue;
        if (!tw_variable_of(index)->picks_entry) {
            *found = index;
            count++;
        } else if (!tw_need_eliminate(c, need, index)) {
            return 0;
        }
    }
    return count;
}

void tw_needs_shrink(tw_checker *c, const tw_needs *needs, const tw_stage *stage)
{
    const tw_index *index;
    if (needs->is_partial)
        tw_front_fail(&c->front, stage->where.offset,
                      "too many different subscripts for `interior`: write the ranges out");
    for (int k = 0; k < needs->count; k++) {
        tw_need need = needs->items[k];
        if (find_shrinkable(c, &need, stage, &index) == 1)
            obey(c, need.form, index);
    }
    for (int k = 0; k < stage->index_count; k++) {
        tw_index *own = &tw_variable_of(stage->indices[k])->index;
        if (tw_is_constant(own->low) && tw_is_constant(own->high) &&
            own->high->constant.integer < own->low->constant.integer)
            own->high = own->low;
    }
    for (int k = 0; k < needs->count && !c->has_invented; k++) {
        tw_need need = needs->items[k];
        if (find_shrinkable(c, &need, stage, &index) > 1 && is_broken(c, &need, stage))
            tw_front_fail(&c->front, need.at,
                          "this subscript mixes indices, so there is no one largest `interior`: "
                          "write the ranges out");
    }
}
