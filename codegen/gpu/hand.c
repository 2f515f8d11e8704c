/* Turns the numbers of a thread's boxes into coordinates. */
#include "codegen/gpu/hand.h"

#include "base/numbers.h"

struct tw_dealt {
    tw_id at[TW_MAX_DEALT];
    tw_id is_within; /* the line's end */
};

static tw_id digit(tw_ir *ir, tw_id number, int step, int count)
{
    return tw_ir_scalar_by(ir, TW_IR_REMAINDER, tw_ir_scalar_by(ir, TW_IR_DIVIDE, number, step),
                           count);
}

static struct tw_dealt *deal_line(tw_ir *ir, const tw_line *line, tw_id thread)
{
    struct tw_dealt *points = TW_NEW(ir->arena, struct tw_dealt, tw_line_points(line));
    for (int repeat = 0; repeat < line->repeats; repeat++) {
        tw_id number =
            tw_ir_add_scaled(ir, tw_ir_int(ir, tw_line_round(line, repeat)), thread, line->run);
        struct tw_dealt box = {.is_within = tw_ir_scalar_by(ir, TW_IR_LESS, number, line->volume)};
        for (int k = 0; k < line->count; k++) {
            tw_id along = tw_ir_scalar_by(ir, TW_IR_REMAINDER, number, line->boxes[k]);
            box.at[k] = tw_ir_add_scaled(ir, tw_ir_int(ir, 0), along, line->box[k]);
            number = tw_ir_scalar_by(ir, TW_IR_DIVIDE, number, line->boxes[k]);
        }
        for (int p = 0; p < line->box_points; p++) {
            struct tw_dealt *point = &points[repeat * line->box_points + p];
            point->is_within = box.is_within;
            for (int k = 0, rest = p; k < line->count; rest /= line->box[k++])
                point->at[k] = tw_ir_offset(ir, box.at[k], rest % line->box[k]);
        }
    }
    return points;
}

void tw_hand_make(tw_ir *ir, const tw_deal *deal, tw_id thread, tw_hand *hand)
{
    hand->ir = ir;
    hand->deal = deal;
    for (int l = 0; l < TW_LINES; l++) {
        const tw_line *line = &deal->lines[l];
        hand->lanes[l] = digit(ir, thread, line->lane_step, line->lanes);
        hand->warps[l] = digit(ir, thread, TW_WARP * line->warp_step, line->warps);
        hand->points[l] =
            deal_line(ir, line, tw_ir_add_scaled(ir, hand->lanes[l], hand->warps[l], line->lanes));
    }
}

tw_spot tw_spot_start(const tw_grid *grid, const tw_corner *corner)
{
    static int only_point;
    tw_spot spot = {.frame = tw_frame_start(grid)};
    spot.frame.vector_count = 1;
    spot.frame.points = &only_point;
    for (int axis = 0; axis < grid->axis_count; axis++)
        spot.frame.origin[axis] = corner->first[axis];
    for (int l = 0; l < TW_LINES; l++)
        spot.counts[l] = tw_ir_int(grid->ir, 1);
    return spot;
}

void tw_spot_move(tw_spot *spot, const tw_hand *hand, const tw_corner *corner, int line, int point)
{
    tw_ir *ir = hand->ir;
    const tw_line *along = &hand->deal->lines[line];
    const struct tw_dealt *dealt = &hand->points[line][point];
    spot->counts[line] = dealt->is_within;
    for (int k = 0; k < along->count; k++) {
        int axis = along->axes[k];
        spot->frame.origin[axis] = tw_ir_add_scaled(ir, corner->first[axis], dealt->at[k], 1);
        if (ir->nodes[corner->overlap[axis]]->most <= 0)
            continue;
        tw_id is_own =
            tw_ir_scalar(ir, TW_IR_LESS, corner->overlap[axis], tw_ir_offset(ir, dealt->at[k], 1));
        spot->counts[line] = tw_ir_scalar(ir, TW_IR_TIMES, spot->counts[line], is_own);
    }
}

void tw_spot_visit(tw_spot *spot, const tw_hand *hand, const tw_corner *corner, int point)
{
    for (int l = 0; l < TW_SUM_LINE; l++) {
        int count = tw_line_points(&hand->deal->lines[l]);
        tw_spot_move(spot, hand, corner, l, point % count);
        point /= count;
    }
}

tw_id tw_spot_guard(const tw_spot *spot, tw_id also)
{
    tw_ir *ir = spot->frame.grid->ir;
    for (int l = TW_SUM_LINE - 1; l >= 0; l--)
        also = tw_ir_scalar(ir, TW_IR_TIMES, also, spot->counts[l]);
    return also == tw_ir_int(ir, 1) ? TW_NONE : also;
}

tw_id tw_corner_least(tw_ir *ir, tw_id a, tw_id b)
{
    int64_t unit = 0, constant, step;
    for (int i = 0; i < 2; i++) {
        tw_ir_split(ir, i ? b : a, &constant, &step);
        unit = tw_common_divisor(tw_common_divisor(unit, constant), step);
    }
    unit = tw_max(unit, 1);
    tw_id units = tw_ir_scalar(ir, TW_IR_LEAST, tw_ir_scalar_by(ir, TW_IR_DIVIDE, a, unit),
                               tw_ir_scalar_by(ir, TW_IR_DIVIDE, b, unit));
    return tw_ir_add_scaled(ir, tw_ir_int(ir, 0), units, unit);
}

tw_id tw_ir_within(tw_ir *ir, tw_id also, int64_t low, tw_id value, int64_t high)
{
    tw_id within =
        tw_ir_scalar(ir, TW_IR_TIMES, tw_ir_scalar(ir, TW_IR_LESS, tw_ir_int(ir, low - 1), value),
                     tw_ir_scalar_by(ir, TW_IR_LESS, value, high));
    return tw_ir_scalar(ir, TW_IR_TIMES, also, within);
}

tw_id tw_ir_spread(tw_ir *ir, tw_id scalar)
{
    tw_ir_node node = tw_ir_blank(TW_IR_POSITIONS, TW_I64);
    node.args[0] = scalar;
    node.list = &(int64_t){0};
    node.count = 1;
    return tw_ir_value(ir, node);
}
