/* Sites, and the offsets of positions in them: a part of codegen/frame.h. */
#include "codegen/frame.h"

void tw_site_make(tw_ir *ir, int pointer, int axis_count, const tw_layout *layout, tw_site *site)
{
    site->pointer = pointer;
    site->layout = *layout;
    site->guard = TW_NONE;
    site->base = tw_ir_int(ir, layout->offset);
    for (int axis = 0; axis < axis_count; axis++) {
        site->origin[axis] = tw_ir_int(ir, 0);
        site->strides[axis] = TW_NONE;
    }
}

tw_site *tw_sites_make(tw_ir *ir, const tw_group *g)
{
    for (int b = 0; b < g->buffer_count; b++)
        tw_ir_add_pointer(ir, (tw_ir_pointer){tw_types[g->buffers[b].type].part, .buffer = b});
    tw_site *sites = TW_NEW(ir->arena, tw_site, g->access_count);
    for (int a = 0; a < g->access_count; a++) {
        tw_layout layout;
        tw_layout_of_access(g, a, &layout);
        tw_site_make(ir, g->accesses[a].buffer, g->axis_count, &layout, &sites[a]);
    }
    return sites;
}

tw_id tw_site_offset(tw_ir *ir, const tw_site *site, int axis_count, const tw_id *position)
{
    tw_id offset = site->base;
    for (int axis = 0; axis < axis_count; axis++) {
        const tw_digits *digits = &site->layout.axes[axis];
        if (!digits->coarse)
            continue;
        tw_id along = tw_ir_add_scaled(ir, position[axis], site->origin[axis], -1);
        if (site->strides[axis] != TW_NONE) {
            offset = tw_ir_add_scaled(ir, offset,
                                      tw_ir_scalar(ir, TW_IR_TIMES, along, site->strides[axis]), 1);
            continue;
        }
        if (digits->split > 1) {
            tw_id fine = tw_ir_scalar_by(ir, TW_IR_REMAINDER, along, digits->split);
            offset = tw_ir_add_scaled(ir, offset, fine, digits->fine);
            along = tw_ir_scalar_by(ir, TW_IR_DIVIDE, along, digits->split);
        }
        offset = tw_ir_add_scaled(ir, offset, along, digits->coarse);
    }
    return offset;
}
