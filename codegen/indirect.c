/* Gathers and scatters as IR. The parts of a complex number move one after the other. */
#include "codegen/indirect.h"

#include "codegen/ir/integers.h"

enum { NEAR = 1 << 29 }; /* elements; the offsets of a buffer within this fit 32 bits */

/* Offsets count reals already, unless the imaginary part follows the real one. */
static tw_id in_reals(tw_ir *ir, tw_id offsets, int64_t imaginary)
{
    offsets = tw_arithmetic_value(ir, offsets, TW_I64);
    return imaginary == 1 ? tw_ir_apply(ir, TW_OP_ADD, offsets, offsets) : offsets;
}

/* A read at `place` where `exists` holds or is TW_NONE, and elsewhere at offset 0. */
typedef struct {
    tw_ir *ir;
    const tw_buffer *buffer;
    int pointer;
    uint32_t mask;
    tw_split place;
    tw_id exists;
} reading;

/* Makes a load twice if the buffer is complex. */
static tw_number load_parts(tw_ir *ir, const tw_buffer *buffer, tw_ir_node load)
{
    int64_t imaginary = tw_buffer_imaginary(buffer);
    tw_id real = tw_ir_value(ir, load);
    load.number += imaginary;
    return (tw_number){real, imaginary ? tw_ir_value(ir, load) : TW_NONE};
}

/* Whether the lanes' offsets rise from the first by `step`. */
static bool rises_by(const reading *r, int step)
{
    int first = __builtin_ctz(r->mask);
    bool rises = r->place.count == 0;
    for (int l = first; l < r->ir->lanes; l++)
        rises &= !(r->mask >> l & 1) ||
                 r->place.by_lane[l] == r->place.by_lane[first] + (int64_t)step * (l - first);
    return rises;
}

/* One load, if the lanes want one element or a run of them. */
static tw_number read_regularly(const reading *r, bool may_run)
{
    tw_ir *ir = r->ir;
    int first = __builtin_ctz(r->mask);
    bool is_one = rises_by(r, 0);
    bool is_run = may_run && rises_by(r, 1) && !tw_buffer_imaginary(r->buffer) &&
                  r->buffer->high >= ir->lanes;
    if (!is_one && !is_run)
        return (tw_number){TW_NONE, TW_NONE};
    tw_id zero = tw_ir_int(ir, 0), one = tw_ir_int(ir, 1);
    tw_id exists = r->exists == TW_NONE ? one : tw_integers_scalar(ir, r->exists, r->mask);
    if (exists == TW_NONE)
        return (tw_number){TW_NONE, TW_NONE};
    tw_id at = tw_ir_offset(ir, r->place.common, r->place.by_lane[first] - (is_one ? 0 : first));
    at = tw_ir_add_scaled(ir, zero, tw_integers_either(ir, exists, at, zero),
                          tw_buffer_reals(r->buffer));
    tw_ir_node load = tw_ir_memory(ir, is_one ? TW_IR_BROADCAST : TW_IR_LOAD, r->pointer, at);
    load.mask = is_one ? 0 : r->mask;
    tw_number found = load_parts(ir, r->buffer, load);
    if (!is_one && exists != one)
        found.real = tw_ir_select(ir, tw_integers_narrow_test(ir, r->exists), found.real,
                                  tw_ir_value(ir, tw_ir_memory(ir, TW_IR_BROADCAST, r->pointer, zero)));
    return found;
}

/* Whether integers come of rounding floats, and so may well change little from lane to lane. */
static bool is_rounded(const tw_ir *ir, tw_id id)
{
    const tw_ir_node *node = ir->nodes[id];
    if (!tw_type_is_integer(node->type))
        return true;
    if (node->code == TW_IR_SELECT)
        return is_rounded(ir, node->args[2]);
    bool clamps = node->code == TW_IR_APPLY && (node->op == TW_OP_MIN || node->op == TW_OP_MAX);
    if (clamps && ir->nodes[node->args[0]]->code == TW_IR_CONSTANT)
        return is_rounded(ir, node->args[1]);
    return (clamps || node->code == TW_IR_CONVERT) && is_rounded(ir, node->args[0]);
}

static bool may_lie_nearby(const reading *r)
{
    const tw_split *place = &r->place;
    bool may = place->count == 1 && place->parts[0].factor == 1 &&
               is_rounded(r->ir, place->parts[0].atom) && !tw_buffer_imaginary(r->buffer) &&
               r->buffer->high - r->buffer->low >= 2 * (int64_t)r->ir->lanes;
    for (int l = 0; l < r->ir->lanes; l++)
        may &= !place->by_lane[l];
    return may;
}

/* Reads that are a few elements apart get one guide, and so share what they load. */
static tw_number read_by_lanes(const reading *r, tw_id active)
{
    tw_ir *ir = r->ir;
    tw_split rest = r->place;
    int64_t constant, step, bounds[] = {r->buffer->low, r->buffer->high};
    rest.common = tw_ir_split(ir, rest.common, &constant, &step);
    tw_id guide = tw_split_low(ir, &rest), zero = tw_ir_constant(ir, (tw_value){.type = TW_I32});
    tw_id at = tw_ir_apply(ir, TW_OP_ADD, guide,
                           tw_ir_constant(ir, (tw_value){TW_I32, .integer = (int32_t)constant}));
    if (r->exists != TW_NONE)
        at = tw_ir_select(ir, tw_integers_narrow_test(ir, r->exists), at, zero);
    if (active != TW_NONE)
        at = tw_ir_select(ir, active, at, zero);
    bool is_nearby = may_lie_nearby(r) && constant / (ir->lanes / 2) == 0;
    tw_ir_node gather =
        tw_ir_memory(ir, is_nearby ? TW_IR_NEARBY : TW_IR_GATHER, r->pointer, tw_ir_int(ir, 0));
    gather.args[1] = tw_buffer_reals(r->buffer) == 2 ? tw_ir_apply(ir, TW_OP_ADD, at, at) : at;
    gather.mask = r->mask;
    if (is_nearby) {
        gather.args[2] = guide;
        gather.list = bounds;
        gather.count = 2;
    }
    return load_parts(ir, r->buffer, gather);
}

static tw_number read_plainly(tw_ir *ir, const tw_group *g, int buffer, tw_id offsets, uint32_t mask,
                              tw_id active)
{
    tw_ir_node gather = tw_ir_memory(ir, TW_IR_GATHER, buffer, tw_ir_int(ir, 0));
    if (active != TW_NONE)
        offsets = tw_ir_select(ir, active, offsets, tw_ir_constant(ir, (tw_value){.type = TW_I64}));
    gather.args[1] = in_reals(ir, offsets, tw_buffer_imaginary(&g->buffers[buffer]));
    gather.mask = mask;
    return load_parts(ir, &g->buffers[buffer], gather);
}

tw_number tw_indirect_read(tw_ir *ir, const tw_group *g, int buffer, tw_id offsets, uint32_t mask,
                           tw_id active)
{
    offsets = tw_arithmetic_value(ir, offsets, TW_I64);
    if (ir->threads)
        return read_plainly(ir, g, buffer, offsets, mask, active);
    const tw_ir_node *choice = ir->nodes[offsets];
    bool is_checked = choice->code == TW_IR_SELECT &&
                      ir->nodes[choice->args[2]]->code == TW_IR_CONSTANT &&
                      ir->nodes[choice->args[2]]->number == 0;
    reading r = {ir,
                 &g->buffers[buffer],
                 buffer,
                 mask,
                 tw_integers_split(ir, is_checked ? choice->args[1] : offsets, mask),
                 is_checked ? choice->args[0] : TW_NONE};
    tw_number found = read_regularly(&r, active == TW_NONE);
    if (found.real != TW_NONE)
        return found;
    return r.buffer->low > -NEAR && r.buffer->high < NEAR
               ? read_by_lanes(&r, active)
               : read_plainly(ir, g, buffer, offsets, mask, active);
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
