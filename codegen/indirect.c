/* Gathers and scatters as IR. The parts of a complex number move one after the other. */
#include "codegen/indirect.h"

/* Offsets count reals already, unless the imaginary part follows the real one. */
static tw_id in_reals(tw_ir *ir, tw_id offsets, int64_t imaginary)
{
    offsets = tw_arithmetic_value(ir, offsets, TW_I64);
    return imaginary == 1 ? tw_ir_apply(ir, TW_OP_ADD, offsets, offsets) : offsets;
}

tw_number tw_indirect_read(tw_ir *ir, const tw_group *g, int buffer, tw_id offsets, uint32_t mask)
{
    int64_t imaginary = tw_buffer_imaginary(&g->buffers[buffer]);
    tw_ir_node gather = tw_ir_memory(ir, TW_IR_GATHER, buffer, tw_ir_int(ir, 0));
    gather.args[1] = in_reals(ir, offsets, imaginary);
    gather.mask = mask;
    tw_id real = tw_ir_value(ir, gather);
    gather.number = imaginary;
    return (tw_number){real, imaginary ? tw_ir_value(ir, gather) : TW_NONE};
}

void tw_indirect_write(tw_ir *ir, const tw_site *site, bool adds, tw_number value, tw_id offsets,
                       tw_id wanted, uint32_t mask)
{
    tw_type type = site->layout.type;
    tw_id nowhere = tw_ir_constant(ir, (tw_value){.type = TW_I64, .integer = INT64_MIN});
    tw_id zero = tw_ir_constant(ir, (tw_value){.type = TW_I64});
    tw_ir_node scatter =
        tw_ir_memory(ir, adds ? TW_IR_SCATTER_ADD : TW_IR_SCATTER, site->pointer, site->base);
    scatter.args[2] = tw_ir_select(ir, tw_ir_apply(ir, TW_OP_NE, wanted, zero),
                                   in_reals(ir, offsets, site->layout.imaginary), nowhere);
    scatter.args[TW_IR_GUARD] = site->guard;
    scatter.mask = mask;
    for (int part = 0; part < tw_type_parts(type);
         part++, scatter.number += site->layout.imaginary) {
        scatter.args[1] = tw_arithmetic_value(ir, part ? value.imag : value.real, scatter.type);
        tw_ir_statement(ir, scatter);
    }
}

tw_id tw_copy_offset(tw_ir *ir, const tw_group *g, tw_id copy)
{
    int64_t each = g->buffers[0].high / g->copies * tw_buffer_reals(&g->buffers[0]);
    return tw_ir_add_scaled(ir, tw_ir_int(ir, 0), copy, g->copies > 1 ? each : 0);
}
