/* Which lane holds which point of a box: a part of codegen/frame.h. */
#include "codegen/frame.h"

void tw_grid_make(tw_ir *ir, int axis_count, const int64_t *box, tw_axes axes, tw_grid *grid)
{
    *grid = (tw_grid){.ir = ir, .axis_count = axis_count, .point_count = 1};
    for (int axis = axis_count - 1; axis >= 0; axis--) {
        grid->box[axis] = axes & TW_AXIS(axis) ? box[axis] : 1;
        grid->axes |= grid->box[axis] > 1 ? TW_AXIS(axis) : 0;
        grid->weights[axis] = grid->point_count;
        grid->point_count *= (int)grid->box[axis];
    }
}

bool tw_frame_holds(const tw_frame *frame, int point, tw_axes axes)
{
    TW_EACH_AXIS (axis, frame->grid->axes & axes) {
        if (frame->first[axis] == 0 && frame->end[axis] == frame->grid->box[axis])
            continue;
        int coordinate = tw_grid_coordinate(frame->grid, point, (int)axis);
        if (coordinate < frame->first[axis] || coordinate >= frame->end[axis])
            return false;
    }
    return true;
}

uint32_t tw_frame_mask(const tw_frame *frame, int vector)
{
    int lanes = frame->grid->ir->lanes;
    uint32_t mask = 0;
    for (int l = 0; l < lanes; l++)
        mask |= (uint32_t)(frame->points[vector * lanes + l] != TW_NONE) << l;
    return mask;
}

tw_axes tw_frame_lane_axes(const tw_frame *frame)
{
    const tw_grid *grid = frame->grid;
    int lanes = grid->ir->lanes;
    tw_axes axes = 0;
    for (int slot = 0, first = TW_NONE; slot < frame->vector_count * lanes; slot++) {
        int point = frame->points[slot];
        first = slot % lanes && first != TW_NONE ? first : point;
        TW_EACH_AXIS (axis, point == TW_NONE ? 0 : grid->axes & ~axes)
            if (tw_grid_coordinate(grid, point, (int)axis) !=
                tw_grid_coordinate(grid, first, (int)axis))
                axes |= TW_AXIS(axis);
    }
    return axes;
}

int tw_grid_list_points(const tw_grid *grid, const int *axes, int count, int *points)
{
    int listed = 1;
    points[0] = 0;
    for (int k = 0; k < count; k++) {
        for (int i = listed; i < listed * grid->box[axes[k]]; i++)
            points[i] = points[i - listed] + grid->weights[axes[k]];
        listed *= (int)grid->box[axes[k]];
    }
    return listed;
}

void tw_frame_arrange(tw_frame *frame, const int *lanes, int lane_count, tw_axes limited)
{
    const tw_grid *grid = frame->grid;
    int width = grid->ir->lanes, order[TW_MAX_AXES], count = 0, along = 1;
    tw_axes rest = grid->axes;
    for (; count < lane_count; count++) {
        order[count] = lanes[count];
        along *= (int)grid->box[lanes[count]];
        rest &= ~TW_AXIS(lanes[count]);
    }
    for (int axis = grid->axis_count - 1; axis >= 0; axis--)
        if (rest & TW_AXIS(axis))
            order[count++] = axis;
    int *all = TW_NEW(grid->ir->arena, int, grid->point_count);
    tw_grid_list_points(grid, order, count, all);
    frame->points = TW_NEW(grid->ir->arena, int, grid->point_count / along * (along + width));
    frame->vector_count = 0;
    for (int row = 0; row < grid->point_count; row += along) {
        for (int start = 0; start < along; start += width) {
            int *points = frame->points + (ptrdiff_t)frame->vector_count * width;
            for (int l = 0; l < width; l++) {
                bool holds =
                    start + l < along && tw_frame_holds(frame, all[row + start + l], limited);
                points[l] = holds ? all[row + start + l] : TW_NONE;
            }
            frame->vector_count += tw_frame_mask(frame, frame->vector_count) != 0;
        }
    }
}
