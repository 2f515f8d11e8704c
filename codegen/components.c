/* Builds the choice among components, and lowers it. */
#include "codegen/components.h"

#include <string.h>

#include "base/numbers.h"
#include "codegen/route.h"
#include "codegen/sums.h"

enum {
    MANY_SUMS = 4,
    LEAD_BYTES = 16 << 10, /* of loads, between a prefetch and its use */
    MOST_STREAMS = 48,     /* further reads mostly find their lines in a cache */
    LONG_ROW = 8           /* leads: in a shorter row, too many would fall past its end */
};

int tw_components_join(tw_graph *graph, const int *axes, int count, const int *values, int which)
{
    if (count == 0)
        return values[0];
    int64_t each = 1, extent = graph->group.extents[axes[0]];
    for (int i = 1; i < count; i++)
        each *= graph->group.extents[axes[i]];
    int position = tw_graph_leaf(graph, TW_NODE_POSITION, TW_I64, axes[0]);
    int choice =
        tw_components_join(graph, axes + 1, count - 1, values + (extent - 1) * each, which);
    for (int64_t k = extent - 2; k >= 0; k--) {
        int value = tw_components_join(graph, axes + 1, count - 1, values + k * each, which);
        int number = tw_graph_constant(graph, (tw_value){.type = TW_I64, .integer = k});
        int test = tw_graph_apply(graph, TW_OP_EQ, position, number);
        choice =
            tw_graph_node(graph, (tw_node){TW_NODE_APPLY, TW_OP_IF, graph->group.nodes[value].type,
                                           .args = {test, value, choice}, .which = which});
    }
    return choice;
}

/* The test of a choice among components, or NULL. */
static const tw_node *find_test(const tw_group *g, int n)
{
    const tw_node *node = &g->nodes[n];
    if (!tw_node_applies(node, TW_OP_IF) || node->which != TW_COMPONENT)
        return NULL;
    const tw_node *test = &g->nodes[node->args[0]];
    return tw_node_applies(test, TW_OP_EQ) && g->nodes[test->args[0]].kind == TW_NODE_POSITION
               ? test
               : NULL;
}

tw_axes tw_group_components(const tw_group *group)
{
    tw_axes axes = 0;
    for (int n = group->result; group->term == TW_NONE && find_test(group, n);
         n = group->nodes[n].args[1])
        axes |= find_test(group, n)->uses;
    return axes;
}

tw_axes tw_group_joint(const tw_group *group)
{
    for (int n = 0; n < group->node_count; n++)
        if (tw_node_is_joint(&group->nodes[n]))
            return group->nodes[group->nodes[n].args[0]].uses & group->parallel;
    return 0;
}

bool tw_joint_decide(const tw_group *g, const tw_frame *frame, const tw_node *choice,
                     bool *is_first)
{
    const tw_node *test = &g->nodes[choice->args[0]];
    const tw_ir *ir = frame->grid->ir;
    int axis = g->nodes[test->args[0]].which;
    int64_t origin;
    if (!tw_node_applies(test, TW_OP_EQ) || g->nodes[test->args[0]].kind != TW_NODE_POSITION ||
        !tw_ir_is_int(ir, frame->origin[axis], &origin) || tw_frame_lane_axes(frame) & test->uses)
        return false;
    for (int v = 0; v < frame->vector_count; v++) {
        uint32_t held = tw_frame_mask(frame, v);
        int point = held ? frame->points[v * ir->lanes + __builtin_ctz(held)] : 0;
        is_first[v] = origin + tw_grid_coordinate(frame->grid, point, axis) ==
                      g->nodes[test->args[1]].constant.integer;
    }
    return true;
}

void tw_components_fit_box(const tw_group *g, int sites, int64_t *box)
{
    tw_axes components = tw_group_components(g);
    if (!components)
        return;
    TW_EACH_AXIS (axis, components)
        box[axis] = g->extents[axis];
    int sorted[TW_MAX_AXES];
    int count = tw_axes_by_stride(g->accesses[0].strides, g->parallel & ~components, sorted);
    for (int k = 0; k < count; k++) {
        box[sorted[k]] = tw_min(g->extents[sorted[k]], sites);
        sites /= (int)box[sorted[k]];
    }
}

int tw_components_list_sites(const tw_group *g, const int64_t *box, int *axes)
{
    tw_axes sites = g->parallel & ~tw_group_components(g);
    int count = tw_axes_by_stride(g->accesses[0].strides, sites, axes), whole = 0;
    while (whole < count && box[axes[whole]] == g->extents[axes[whole]])
        whole++;
    for (int k = 0; k + 1 < whole; k++)
        sites &= ~TW_AXIS(axes[k]);
    return tw_axes_by_stride(g->accesses[0].strides, sites, axes);
}

void tw_components_look_ahead(tw_ir *ir, const tw_group *g, const int64_t *box)
{
    tw_axes components = tw_group_components(g);
    int axes[TW_MAX_AXES];
    int count = tw_components_list_sites(g, box, axes);
    if (!components || !count || !tw_group_minds_phase(g))
        return;
    int64_t box_bytes = tw_axes_volume(box, g->parallel & ~components) *
                        tw_min(g->access_count, MOST_STREAMS) * tw_types[g->buffers[0].type].size;
    int64_t boxes = tw_divide_up(LEAD_BYTES, box_bytes),
            row = tw_divide_up(g->extents[axes[0]], box[axes[0]]);
    for (int a = 1; a < g->access_count; a++) {
        const int64_t *strides = g->accesses[a].strides;
        int64_t ahead = boxes * box[axes[0]] * strides[axes[0]];
        if (count > 1 && row < LONG_ROW * boxes)
            ahead = tw_divide_up(boxes, row) * box[axes[1]] * strides[axes[1]];
        int buffer = g->accesses[a].buffer;
        ir->pointers[buffer].ahead = ahead * tw_buffer_reals(&g->buffers[buffer]);
    }
}

/* A temporary must round alike wherever it is, so its own products do not count. */
const bool *tw_components_common_products(tw_arena *arena, const tw_group *g)
{
    bool *is_common = TW_NEW(arena, bool, g->node_count);
    bool *in_stage = TW_NEW(arena, bool, g->node_count);
    int *sums = TW_NEW(arena, int, g->node_count);
    for (int n = g->result; n >= 0; n--) {
        const tw_node *node = &g->nodes[n];
        is_common[n] = tw_node_applies(node, TW_OP_MUL) && !tw_type_is_complex(node->type) &&
                       !in_stage[n] && sums[n] >= MANY_SUMS;
        for (int i = 0; i < 3 && node->args[i] != TW_NONE; i++) {
            in_stage[node->args[i]] |= in_stage[n] || node->kind == TW_NODE_STAGE;
            sums[node->args[i]] +=
                tw_node_applies(node, TW_OP_ADD) || tw_node_applies(node, TW_OP_SUB);
        }
    }
    return is_common;
}

/* A frame's points, taken apart. The `sites` are those of the box's first component. */
typedef struct {
    const tw_group *group;
    const tw_frame *frame;
    tw_axes axes;
    tw_frame sites;
    int *slots;        /* by site: its place in `sites`, plus 1 */
    tw_bundle *values; /* by component */
} parting;

/* A point's number is that of its site plus this. */
static int component_of(const parting *p, int point)
{
    int component = 0;
    TW_EACH_AXIS (axis, p->axes)
        component +=
            tw_grid_coordinate(p->frame->grid, point, (int)axis) * p->frame->grid->weights[axis];
    return component;
}

/* Sites keep their lanes, unless components share a vector: they are then packed. */
static void arrange_sites(parting *p)
{
    const tw_frame *frame = p->frame;
    tw_ir *ir = frame->grid->ir;
    int total = frame->vector_count * ir->lanes, filled = 0, previous = TW_NONE;
    bool is_mixed = false;
    for (int slot = 0; slot < total; slot++) {
        int own = frame->points[slot] == TW_NONE ? TW_NONE : component_of(p, frame->points[slot]);
        is_mixed |= slot % ir->lanes && own != TW_NONE && previous != TW_NONE && own != previous;
        previous = own != TW_NONE || slot % ir->lanes == 0 ? own : previous;
    }
    p->sites = *frame;
    p->sites.points = TW_NEW(ir->arena, int, total);
    p->slots = TW_NEW(ir->arena, int, frame->grid->point_count);
    memset(p->sites.points, 0xff, sizeof(int) * (size_t)total);
    for (int slot = 0, vector = TW_NONE; slot < total; slot++) {
        int point = frame->points[slot];
        int site = point == TW_NONE ? TW_NONE : point - component_of(p, point);
        if (site == TW_NONE || p->slots[site])
            continue;
        if (!is_mixed) {
            int start = vector == slot / ir->lanes ? filled - 1 : filled + ir->lanes - 1;
            filled = start / ir->lanes * ir->lanes + slot % ir->lanes;
        }
        vector = slot / ir->lanes;
        p->sites.points[filled++] = site;
        p->slots[site] = filled;
    }
    p->sites.vector_count = (filled + ir->lanes - 1) / ir->lanes;
}

/* The formula of a component, and the frame to evaluate it over. All the components have the same
 * frame, and so the same values, unless they ask where they are. */
static int find_formula(const parting *p, int component, tw_frame *frame)
{
    const tw_group *g = p->group;
    tw_ir *ir = p->frame->grid->ir;
    int64_t positions[TW_MAX_AXES];
    TW_EACH_AXIS (axis, p->axes) {
        tw_ir_is_int(ir, p->frame->origin[axis], &positions[axis]);
        positions[axis] += tw_grid_coordinate(p->frame->grid, component, (int)axis);
    }
    int n = g->result;
    for (const tw_node *test; (test = find_test(g, n)) && test->uses & p->axes;) {
        int64_t position = positions[g->nodes[test->args[0]].which];
        n = g->nodes[n].args[position == g->nodes[test->args[1]].constant.integer ? 1 : 2];
    }
    *frame = p->sites;
    TW_EACH_AXIS (axis, p->axes & g->nodes[n].uses)
        frame->origin[axis] = tw_ir_int(ir, positions[axis]);
    return n;
}

/* Moves one part of the components' values to the lanes that the frame has them in. */
static tw_id *assemble(const parting *p, bool is_imag)
{
    const tw_frame *frame = p->frame;
    tw_ir *ir = frame->grid->ir;
    tw_lane *wanted = TW_NEW(ir->arena, tw_lane, frame->vector_count * ir->lanes);
    for (int slot = 0; slot < frame->vector_count * ir->lanes; slot++) {
        int point = frame->points[slot];
        wanted[slot] = (tw_lane){TW_NONE, 0};
        if (point == TW_NONE)
            continue;
        int component = component_of(p, point), from = p->slots[point - component] - 1;
        const tw_id *vectors = is_imag ? p->values[component].imag : p->values[component].real;
        wanted[slot] = (tw_lane){vectors[from / ir->lanes], from % ir->lanes};
    }
    tw_id *routed = TW_NEW(ir->arena, tw_id, frame->vector_count);
    tw_route(ir, wanted, frame->vector_count, routed);
    return routed;
}

void tw_bundles_interleave(tw_ir *ir, const tw_bundle *bundles, int count, int vector_count)
{
    tw_id *roots = NULL;
    int root_count = 0;
    for (int k = 0; k < count; k++) {
        for (int v = 0; bundles[k].real && v < vector_count; v++) {
            TW_PUSH(ir->arena, roots, root_count, bundles[k].real[v]);
            TW_PUSH(ir->arena, roots, root_count, tw_bundle_at(bundles[k], v).imag);
        }
    }
    tw_ir_interleave(ir, roots, root_count);
}

tw_bundle tw_components_evaluate(const tw_group *group, const tw_frame *frame,
                                 tw_evaluator *evaluate, void *context)
{
    tw_ir *ir = frame->grid->ir;
    parting p = {group, frame, .axes = tw_group_components(group)};
    int64_t origin;
    TW_EACH_AXIS (axis, p.axes)
        if (!tw_ir_is_int(ir, frame->origin[axis], &origin))
            return (tw_bundle){0};
    if (!p.axes)
        return (tw_bundle){0};
    arrange_sites(&p);
    p.values = TW_NEW(ir->arena, tw_bundle, frame->grid->point_count);
    tw_type type = group->nodes[group->result].type;
    for (int slot = 0; slot < frame->vector_count * ir->lanes; slot++) {
        int component =
            frame->points[slot] == TW_NONE ? TW_NONE : component_of(&p, frame->points[slot]);
        if (component == TW_NONE || p.values[component].real)
            continue;
        tw_frame sites;
        int formula = find_formula(&p, component, &sites);
        p.values[component] =
            tw_bundle_convert(ir, evaluate(context, &sites, formula), sites.vector_count, type);
    }
    if (ir->lanes > 1) /* a GPU's frame is one point */
        tw_bundles_interleave(ir, p.values, frame->grid->point_count, p.sites.vector_count);
    return (tw_bundle){assemble(&p, false), tw_type_is_complex(type) ? assemble(&p, true) : NULL};
}
