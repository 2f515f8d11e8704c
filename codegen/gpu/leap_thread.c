/* The parameters, formulas and single accesses of a leap's kernels. */
#include "codegen/gpu/leap_thread.h"

#include "codegen/indices.h"
#include "codegen/loops.h"

tw_leaper tw_leaper_start(tw_arena *arena, const tw_leap *leap, const tw_leap_schedule *schedule,
                          int threads)
{
    tw_ir *ir = tw_ir_create(arena, 1);
    tw_leaper t = {ir, leap, schedule, .tiles = {0, 1, 2, 3, 4, 5}};
    const tw_group *call = &leap->call.group;
    ir->threads = threads;
    t.thread = tw_ir_index(ir, TW_IR_THREAD, threads);
    t.pass = tw_ir_int(ir, 0);
    tw_grid_make(ir, TW_LEAP_PASS + 1, NULL, 0, &t.grid);
    for (int p = 0; p < call->buffer_count; p++)
        tw_ir_add_pointer(ir, (tw_ir_pointer){tw_types[call->buffers[p].type].part, p,
                                              .is_written = leap->written >> p & 1});
    return t;
}

/* A copy of the group whose buffers are the parameters. */
static const tw_group *take_parameters(const tw_leaper *t, const tw_leap_step *step,
                                       const tw_group *g)
{
    tw_arena *arena = t->ir->arena;
    tw_group *own = tw_arena_copy(arena, g, 1, sizeof *g);
    own->nodes = tw_arena_copy(arena, g->nodes, (size_t)g->node_count, sizeof *g->nodes);
    own->accesses = tw_arena_copy(arena, g->accesses, (size_t)g->access_count, sizeof *g->accesses);
    own->buffers = t->leap->call.group.buffers;
    for (int a = 0; a < g->access_count; a++)
        own->accesses[a].buffer = step->parameters[g->accesses[a].buffer];
    for (int n = 0; n < g->node_count; n++)
        if (g->nodes[n].kind == TW_NODE_GATHER)
            own->nodes[n].which = step->parameters[g->nodes[n].which];
    return own;
}

tw_leap_formulas tw_leaper_formulas(const tw_leaper *t, const tw_leap_step *step, int pointer)
{
    static int only_point;
    tw_ir *ir = t->ir;
    const tw_group *g = tw_indices_annotate(ir->arena, step->group);
    tw_id *extents = TW_NEW(ir->arena, tw_id, g->axis_count);
    tw_leap_formulas f = {.sites = TW_NEW(ir->arena, tw_site, g->access_count),
                          .reads = TW_NEW(ir->arena, tw_site *, g->node_count),
                          .frame = tw_frame_start(&t->grid)};
    tw_layout layout, single = {.type = t->leap->type};
    for (int axis = 0; axis < g->axis_count; axis++) {
        extents[axis] = tw_ir_int(ir, g->extents[axis]);
        f.frame.origin[axis] = axis == TW_LEAP_PASS ? t->pass : tw_ir_int(ir, 0);
        single.axes[axis].split = 1;
    }
    for (int a = 0; a < g->access_count; a++) {
        tw_layout_of_access(g, a, &layout);
        tw_site_make(ir, step->parameters[g->accesses[a].buffer], g->axis_count, &layout,
                     &f.sites[a]);
    }
    for (int n = 0; n < g->node_count; n++)
        if (step->reads[n].field != TW_NONE)
            tw_site_make(ir, pointer, g->axis_count, &single,
                         f.reads[n] = TW_NEW(ir->arena, tw_site, 1));
    f.frame.vector_count = 1;
    f.frame.points = &only_point;
    f.formulas = (tw_formulas){ir, take_parameters(t, step, g), extents, f.sites,
                               (const tw_site *const *)f.reads};
    return f;
}

tw_id tw_leaper_locate(const tw_leaper *t, int field, tw_id component, tw_id slot)
{
    slot = tw_ir_offset(t->ir, slot, tw_leaper_plane(t, t->leap->fields[t->tiles[field]].plane));
    return tw_ir_add_scaled(t->ir, slot, component, t->shape.margin + t->shape.points);
}

tw_id tw_leaper_load(const tw_leaper *t, int pointer, tw_id offset)
{
    return tw_ir_value(t->ir, tw_ir_memory(t->ir, TW_IR_BROADCAST, pointer, offset));
}

void tw_leaper_store(const tw_leaper *t, int pointer, tw_id offset, tw_id value, tw_id guard)
{
    if (guard == tw_ir_int(t->ir, 0))
        return;
    tw_ir_node node = tw_ir_memory(t->ir, TW_IR_STORE, pointer, offset);
    node.args[1] = tw_arithmetic_value(t->ir, value, node.type);
    node.args[TW_IR_GUARD] = guard == tw_ir_int(t->ir, 1) ? TW_NONE : guard;
    tw_ir_statement(t->ir, node);
}

void tw_leaper_barrier(const tw_leaper *t)
{
    tw_ir_statement(t->ir, tw_ir_blank(TW_IR_BARRIER, TW_I64));
    tw_ir_pin_loads(t->ir);
}
