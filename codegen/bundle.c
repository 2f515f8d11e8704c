/* Values and variables for all the vectors of a frame: a part of codegen/formula.h. */
#include "codegen/formula.h"

tw_number tw_bundle_at(tw_bundle bundle, int v)
{
    return (tw_number){bundle.real ? bundle.real[v] : TW_NONE,
                       bundle.imag ? bundle.imag[v] : TW_NONE};
}

void tw_bundle_put(tw_ir *ir, tw_bundle *bundle, int count, int v, tw_number number)
{
    if (v == 0)
        *bundle = tw_bundle_create(ir, count, number.imag != TW_NONE);
    bundle->real[v] = number.real;
    if (bundle->imag)
        bundle->imag[v] = number.imag;
}

tw_number tw_number_constant(tw_ir *ir, tw_value value, bool with_imag)
{
    tw_value imag = {.type = value.type, .real = value.imag};
    return (tw_number){tw_ir_constant(ir, value), with_imag ? tw_ir_constant(ir, imag) : TW_NONE};
}

tw_bundle tw_totals_declare(tw_ir *ir, tw_op reducer, tw_type type, int count)
{
    tw_number start =
        tw_number_constant(ir, tw_reducer_identity(reducer, type), tw_type_is_complex(type));
    tw_bundle variables = tw_bundle_create(ir, count, tw_type_is_complex(type));
    for (int v = 0; v < count; v++) {
        variables.real[v] = tw_ir_variable(ir, start.real);
        if (variables.imag)
            variables.imag[v] = tw_ir_variable(ir, start.imag);
    }
    return variables;
}

tw_bundle tw_totals_get(tw_ir *ir, tw_bundle variables, int count)
{
    tw_bundle values = tw_bundle_create(ir, count, variables.imag);
    for (int v = 0; v < count; v++) {
        values.real[v] = tw_ir_get(ir, variables.real[v]);
        if (variables.imag)
            values.imag[v] = tw_ir_get(ir, variables.imag[v]);
    }
    return values;
}

void tw_totals_set(tw_ir *ir, tw_bundle variables, tw_bundle values, int count)
{
    for (int v = 0; v < count; v++) {
        tw_ir_set(ir, variables.real[v], values.real[v]);
        if (variables.imag)
            tw_ir_set(ir, variables.imag[v], values.imag[v]);
    }
}

void tw_totals_join(tw_ir *ir, tw_op reducer, tw_type type, tw_bundle variables, tw_bundle values,
                    int count)
{
    tw_bundle old = tw_totals_get(ir, variables, count);
    for (int v = 0; v < count; v++) {
        tw_number args[3] = {tw_bundle_at(old, v), tw_bundle_at(values, v), {TW_NONE, TW_NONE}};
        tw_number joined = tw_arithmetic_apply(ir, reducer, type, type, args, 0);
        tw_ir_set(ir, variables.real[v], joined.real);
        if (variables.imag)
            tw_ir_set(ir, variables.imag[v], joined.imag);
    }
}

tw_bundle tw_bundle_convert(tw_ir *ir, tw_bundle values, int count, tw_type type)
{
    tw_bundle result = {0};
    for (int v = 0; v < count; v++) {
        tw_number args[3] = {tw_bundle_at(values, v)};
        tw_bundle_put(ir, &result, count, v,
                      tw_arithmetic_apply(ir, TW_OP_CAST, type, type, args, 0));
    }
    return result;
}
