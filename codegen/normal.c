/* Rebuilds a group in normal form. */
#include "codegen/normal.h"

#include <stdlib.h>
#include <string.h>

#include "codegen/layout.h"

typedef struct {
    tw_group old; /* with the axis of complex parts added, if `as_reals` */
    bool as_reals;
    bool *live;
    const tw_access **accesses; /* the live ones, the output first */
    int access_count;
    int renamed[TW_MAX_AXES]; /* an old axis's new one; TW_NONE if dropped or fused into another */
    int *nodes, *origins;
    tw_graph graph;
} rebuilder;

/* Whether node `n` does to the real parts just what it does to the imaginary parts. */
static bool treats_parts_alike(const tw_group *g, int n, const bool *alike)
{
    const tw_node *node = &g->nodes[n];
    int a = node->args[0], b = node->args[1];
    if (node->kind == TW_NODE_READ)
        return tw_type_is_complex(node->type);
    if (node->kind == TW_NODE_TOTAL)
        return g->reducer == TW_OP_ADD && alike[g->term];
    if (node->kind == TW_NODE_REDUCE)
        return node->op == TW_OP_ADD && alike[a];
    if (node->kind != TW_NODE_APPLY)
        return node->kind == TW_NODE_STAGE && alike[a];
    if (node->op == TW_OP_NEG || node->op == TW_OP_CAST)
        return alike[a] && tw_type_is_complex(node->type);
    return (node->op == TW_OP_ADD || node->op == TW_OP_SUB) && alike[a] && alike[b];
}

static void try_reals(rebuilder *r)
{
    tw_group *g = &r->old;
    bool *alike = TW_NEW(r->graph.arena, bool, g->node_count);
    for (int n = 0; n < g->node_count; n++) {
        alike[n] = r->live[n] && treats_parts_alike(g, n, alike);
        if (r->live[n] && !alike[n])
            return;
    }
    r->as_reals = true;
    int parts = g->axis_count++;
    g->extents[parts] = 2;
    g->parallel |= TW_AXIS(parts);
    for (int a = 0; a < g->access_count; a++) {
        tw_access *access = &g->accesses[a];
        const tw_buffer *buffer = &g->buffers[access->buffer];
        access->offset *= tw_buffer_reals(buffer);
        for (int axis = 0; axis < parts; axis++)
            access->strides[axis] *= tw_buffer_reals(buffer);
        access->strides[parts] = tw_buffer_imaginary(buffer);
    }
    for (int b = 0; b < g->buffer_count; b++) {
        tw_buffer *buffer = &g->buffers[b];
        int reals = tw_buffer_reals(buffer);
        *buffer = (tw_buffer){tw_types[buffer->type].part, reals * buffer->low,
                              reals * buffer->high + buffer->imaginary, .phase = buffer->phase,
                              .travel = reals * buffer->travel};
    }
}

/* The axes that must keep their own positions. */
static tw_axes pinned_axes(const rebuilder *r)
{
    tw_axes pinned = tw_group_scatters(&r->old) && r->old.colliding ? r->old.parallel : 0;
    for (int n = 0; n < r->old.node_count; n++) {
        const tw_node *node = &r->old.nodes[n];
        if (r->live[n] && node->kind == TW_NODE_POSITION)
            pinned |= node->uses;
        for (int axis = 0; r->live[n] && node->kind == TW_NODE_STAGE && axis < TW_MAX_AXES; axis++)
            pinned |= r->old.shifts[node->which].by[axis] ? TW_AXIS(axis) : 0;
    }
    return pinned;
}

/* Adds one set of axes that are looped over together, slowest first. */
static tw_axes add_axes(rebuilder *r, tw_axes set, tw_axes pinned)
{
    const tw_group *old = &r->old;
    int64_t extents[TW_MAX_AXES], keys[TW_MAX_AXES] = {0};
    memcpy(extents, old->extents, sizeof extents);
    for (bool fused = true; fused;) {
        fused = false;
        TW_EACH_AXIS (fast, set & ~pinned) {
            TW_EACH_AXIS (slow, set & TW_AXIS(fast) ? set & ~pinned & ~TW_AXIS(fast) : 0) {
                bool follows = true;
                for (int a = 0; a < r->access_count; a++)
                    follows &= r->accesses[a]->strides[slow] ==
                               r->accesses[a]->strides[fast] * extents[fast];
                if (follows && tw_axes_volume(extents, TW_AXIS(slow) | TW_AXIS(fast)) < INT64_MAX) {
                    extents[fast] *= extents[slow];
                    set &= ~TW_AXIS(slow);
                    fused = true;
                }
            }
        }
    }
    TW_EACH_AXIS (axis, set)
        for (int a = 0; a < r->access_count && !keys[axis]; a++)
            keys[axis] = r->accesses[a]->strides[axis];
    tw_group *g = &r->graph.group;
    int sorted[TW_MAX_AXES];
    tw_axes added = 0;
    for (int k = tw_axes_by_stride(keys, set, sorted) - 1; k >= 0; k--) {
        added |= TW_AXIS(g->axis_count);
        r->renamed[sorted[k]] = g->axis_count;
        g->extents[g->axis_count++] = extents[sorted[k]];
    }
    return added;
}

static void rename_axes(rebuilder *r)
{
    const tw_group *old = &r->old;
    tw_axes pinned = pinned_axes(r), done = old->parallel | old->reduced;
    for (int axis = 0; axis < TW_MAX_AXES; axis++)
        r->renamed[axis] = TW_NONE;
    /* Merged sums can share only some of their axes; those are not fused. */
    for (int n = 0; n < old->node_count; n++) {
        pinned |= r->live[n] ? old->nodes[n].over & done : 0;
        done |= r->live[n] ? old->nodes[n].over : 0;
    }
    r->graph.group.parallel = add_axes(r, old->parallel, pinned);
    r->graph.group.reduced = add_axes(r, old->reduced, pinned);
    done = old->parallel | old->reduced;
    for (int n = 0; n < old->node_count; n++) {
        if (r->live[n] && old->nodes[n].over) {
            add_axes(r, old->nodes[n].over & ~done, pinned);
            done |= old->nodes[n].over;
        }
    }
}

static void rename_list(const rebuilder *r, const int64_t *old, int64_t *list)
{
    for (int axis = 0; axis < r->old.axis_count; axis++)
        if (r->renamed[axis] != TW_NONE)
            list[r->renamed[axis]] = old[axis];
}

static tw_axes rename_set(const rebuilder *r, tw_axes old)
{
    tw_axes set = 0;
    TW_EACH_AXIS (axis, old)
        set |= r->renamed[axis] == TW_NONE ? 0 : TW_AXIS(r->renamed[axis]);
    return set;
}

static int rebuild_buffer(rebuilder *r, int old)
{
    tw_group *g = &r->graph.group;
    for (int buffer = 0; buffer < g->buffer_count; buffer++)
        if (r->origins[buffer] == old)
            return buffer;
    r->origins[g->buffer_count] = old;
    return TW_PUSH(r->graph.arena, g->buffers, g->buffer_count, r->old.buffers[old]);
}

static const tw_access *rebuild_access(rebuilder *r, const tw_access *old)
{
    tw_access *access = TW_NEW(r->graph.arena, tw_access, 1);
    access->offset = old->offset;
    rename_list(r, old->strides, access->strides);
    access->buffer = rebuild_buffer(r, old->buffer);
    return access;
}

static int rebuild(rebuilder *r, int n)
{
    if (n == TW_NONE || r->nodes[n])
        return n == TW_NONE ? n : r->nodes[n] - 1;
    tw_node node = r->old.nodes[n];
    for (int i = 0; i < 3; i++)
        node.args[i] = rebuild(r, node.args[i]);
    if (r->as_reals)
        node.type = tw_types[node.type].part;
    node.over = rename_set(r, node.over);
    if (node.kind == TW_NODE_GATHER)
        node.which = rebuild_buffer(r, node.which);
    if (node.kind == TW_NODE_POSITION)
        node.which = r->renamed[node.which];
    int made;
    if (node.kind == TW_NODE_READ) {
        made = tw_graph_read(&r->graph, rebuild_access(r, &r->old.accesses[node.which]));
    } else if (node.kind == TW_NODE_STAGE) {
        tw_shift *shift = TW_NEW(r->graph.arena, tw_shift, 1);
        rename_list(r, r->old.shifts[node.which].by, shift->by);
        made = tw_graph_stage(&r->graph, node.args[0], shift);
    } else {
        made = tw_graph_node(&r->graph, node);
    }
    r->nodes[n] = made + 1;
    return made;
}

tw_group tw_group_normalise(tw_arena *arena, const tw_group *group, int *origins)
{
    rebuilder r = {.old = tw_graph_copy(arena, group).group, .graph = {.arena = arena}};
    r.origins = origins;
    r.live = TW_NEW(arena, bool, group->node_count);
    r.nodes = TW_NEW(arena, int, group->node_count);
    tw_graph_mark(group, group->term, r.live);
    tw_graph_mark(group, group->result, r.live);
    tw_graph_mark(group, group->update, r.live);
    try_reals(&r);
    TW_PUSH(arena, r.accesses, r.access_count, &r.old.accesses[0]);
    for (int n = 0; n < group->node_count; n++)
        if (r.live[n] && group->nodes[n].kind == TW_NODE_READ)
            TW_PUSH(arena, r.accesses, r.access_count, &r.old.accesses[group->nodes[n].which]);
    rename_axes(&r);

    tw_group *g = &r.graph.group;
    tw_access output = *rebuild_access(&r, &r.old.accesses[0]);
    TW_PUSH(arena, g->accesses, g->access_count, output);
    g->ragged = rename_set(&r, group->ragged);
    if (tw_group_scatters(group)) {
        g->colliding = rename_set(&r, group->colliding);
        g->copies = group->copies;
    }
    g->reducer = group->reducer;
    g->term = rebuild(&r, group->term);
    g->result = rebuild(&r, group->result);
    g->update = rebuild(&r, group->update);
    return *g;
}
