/* Spreads one axis over the fields of a loop, and measures each statement's reach along it. */
#include "codegen/plan/grid_axes.h"

#include "base/numbers.h"

/* The subscript of the first touch whose storage has the axis, or NULL. */
static const tw_subscript *find_anchor(const tw_reach *reach, const int *axes)
{
    for (const tw_touch *t = reach->touches; t < reach->touches + reach->count; t++)
        if (axes[t->storage] != TW_NONE)
            return &t->along[axes[t->storage]];
    return NULL;
}

/* Returns whether another field got its axis. */
static bool spread(const tw_loop_body *body, const tw_reach *reach, int *axes)
{
    const tw_subscript *anchor = find_anchor(reach, axes);
    for (int k = 0; anchor && anchor->index && k < reach->count; k++) {
        const tw_touch *t = &reach->touches[k];
        for (int axis = 0; axis < body->plan->storages[t->storage].rank; axis++) {
            if (axes[t->storage] != TW_NONE ||
                !tw_subscripts_move_together(&t->along[axis], anchor))
                continue;
            axes[t->storage] = axis;
            return true;
        }
    }
    return false;
}

static bool has_rule(const tw_touch *t, int axis, tw_edge_rule first, tw_edge_rule last)
{
    const tw_boundary *b = t->boundaries ? &t->boundaries[axis] : NULL;
    return b && ((first <= b->low.rule && b->low.rule <= last) ||
                 (first <= b->high.rule && b->high.rule <= last));
}

/* Only a record may lack the axis: one statement assigns it, each listed point has elements of its
 * own, and nothing reads it. */
static bool is_record(const tw_loop_body *body, const tw_reach *reach, const tw_subscript *anchor)
{
    const tw_touch *write = reach->touches;
    int touches = 0;
    for (const tw_reach *r = body->reaches; r < body->reaches + body->count; r++)
        for (int k = 0; k < r->count; k++)
            touches += r->touches[k].storage == write->storage;
    bool is_apart = !anchor->index;
    for (int axis = 0; axis < body->plan->storages[write->storage].rank; axis++) {
        const tw_subscript *at = &write->along[axis];
        is_apart |= anchor->is_listed && at->index == anchor->index && !at->is_listed &&
                    at->by.least == at->by.most;
    }
    return touches == 1 && is_apart;
}

static bool measure(const tw_loop_body *body, int s, tw_matched_axis *m)
{
    const tw_reach *reach = &body->reaches[s];
    const tw_subscript *anchor = find_anchor(reach, m->axes);
    if (!anchor || !tw_subscript_is_known(anchor))
        return false;
    m->anchors[s] = *anchor;
    for (const tw_touch *t = reach->touches; t < reach->touches + reach->count; t++) {
        int axis = m->axes[t->storage];
        if (axis == TW_NONE) {
            if (t != reach->touches || !is_record(body, reach, anchor))
                return false;
            continue;
        }
        const tw_subscript *at = &t->along[axis];
        if (!tw_subscript_is_known(at) || !tw_subscripts_move_together(at, anchor))
            return false;
        int64_t far = tw_max(anchor->by.most - at->by.least, at->by.most - anchor->by.least);
        int64_t lack =
            m->grid.high - m->grid.low - body->plan->storages[t->storage].home->extents[axis];
        bool wraps = has_rule(t, axis, TW_EDGE_PERIODIC, TW_EDGE_ANTIPERIODIC);
        if (wraps && lack)
            return false;
        m->grid.wraps |= wraps;
        m->grid.folds |= wraps || has_rule(t, axis, TW_EDGE_MIRROR, TW_EDGE_ODD);
        /* A shorter field reflects a read before the grid ends. */
        far += has_rule(t, axis, TW_EDGE_CLAMP, TW_EDGE_ODD) ? 2 * lack : 0;
        m->reaches[s] = tw_max(m->reaches[s], far);
    }
    m->reaches[s] = tw_round_up(m->reaches[s], m->grid.grain);
    m->grid.skew += m->reaches[s] + tw_round_up(anchor->by.most - anchor->by.least, m->grid.grain);
    return true;
}

static tw_grid_axis enclose_fields(const tw_loop_body *body, const int *axes)
{
    tw_grid_axis grid = {INT64_MAX, INT64_MIN, .grain = 1};
    for (int id = 0; id < body->plan->storage_count; id++) {
        if (axes[id] == TW_NONE)
            continue;
        const tw_home *home = body->plan->storages[id].home;
        grid.low = tw_min(grid.low, home->firsts[axes[id]]);
        grid.high = tw_max(grid.high, home->firsts[axes[id]] + home->extents[axes[id]]);
    }
    return grid;
}

bool tw_grid_axis_match(const tw_loop_body *body, int storage, int axis, tw_matched_axis *m)
{
    enum { LONG_ROW = 1024, LEAST_PASSES = 2 };
    *m = (tw_matched_axis){.axes = TW_NEW(body->arena, int, body->plan->storage_count),
                           .anchors = TW_NEW(body->arena, tw_subscript, body->count),
                           .reaches = TW_NEW(body->arena, int64_t, body->count)};
    for (int id = 0; id < body->plan->storage_count; id++)
        m->axes[id] = id == storage ? axis : TW_NONE;
    for (bool grew = true; grew;) {
        grew = false;
        for (int s = 0; s < body->count; s++)
            grew |= spread(body, &body->reaches[s], m->axes);
    }
    m->grid = enclose_fields(body, m->axes);
    const tw_home *home = body->plan->storages[storage].home;
    if (home->extents[axis] >= LONG_ROW && home->strides[axis] == 1)
        m->grid.grain = TW_LINE_BYTES / tw_buffer_unit(&home->buffer);
    for (int s = 0; s < body->count; s++)
        if (!measure(body, s, m))
            return false;
    return 2 * LEAST_PASSES * m->grid.skew <= m->grid.high - m->grid.low;
}
