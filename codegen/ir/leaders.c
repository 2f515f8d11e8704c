/* Joins pairs without a branch. */
#include "codegen/ir/leaders.h"

/* Whether `a` comes no later than `b`, with NaN first. */
static tw_id is_no_later(tw_ir *ir, tw_id a, tw_id b)
{
    return tw_ir_apply(ir, TW_OP_BIT_OR, tw_ir_apply(ir, TW_OP_LE, a, b),
                       tw_ir_apply(ir, TW_OP_NE, a, a));
}

tw_number tw_leaders_lower(tw_ir *ir, tw_number a, tw_number b)
{
    tw_id a_trails = tw_ir_apply(ir, TW_OP_BIT_NOT, is_no_later(ir, a.real, b.real), TW_NONE);
    tw_id wins_tie = tw_ir_apply(ir, TW_OP_BIT_AND, is_no_later(ir, b.real, a.real),
                                 tw_ir_apply(ir, TW_OP_LT, b.imag, a.imag));
    tw_id wins = tw_ir_apply(ir, TW_OP_BIT_OR, a_trails, wins_tie);
    return (tw_number){tw_ir_select(ir, wins, b.real, a.real),
                       tw_ir_select(ir, wins, b.imag, a.imag)};
}

/* One `exp` scales whichever weight belongs to the lower of the two. Equal infinities are no
 * distance apart, and a NaN stays in the weight. */
tw_number tw_leaders_log_add(tw_ir *ir, tw_number a, tw_number b)
{
    tw_id rises = tw_ir_apply(ir, TW_OP_LT, a.real, b.real);
    tw_id zero = tw_ir_constant(ir, (tw_value){.type = ir->nodes[a.real]->type});
    tw_id high = tw_ir_select(ir, rises, b.real, a.real);
    tw_id fall = tw_ir_apply(ir, TW_OP_SUB, tw_ir_select(ir, rises, a.real, b.real), high);
    fall = tw_ir_select(ir, tw_ir_apply(ir, TW_OP_EQ, a.real, b.real), zero, fall);
    tw_id scale = tw_arithmetic_call(ir, TW_OP_EXP, fall, TW_NONE, (1U << ir->lanes) - 1);
    return (tw_number){high, tw_ir_fma(ir, false, tw_ir_select(ir, rises, a.imag, b.imag), scale,
                                       tw_ir_select(ir, rises, b.imag, a.imag))};
}
