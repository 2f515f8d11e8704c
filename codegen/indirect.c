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

typedef struct {
    tw_ir *ir;
    const tw_buffer *buffer;
    int pointer;
    tw_offsets offsets;
    tw_split place;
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
    int first = __builtin_ctz(r->offsets.mask);
    bool rises = r->place.count == 0;
    for (int l = first; l < r->ir->lanes; l++)
        rises &= !(r->offsets.mask >> l & 1) ||
                 r->place.by_lane[l] == r->place.by_lane[first] + (int64_t)step * (l - first);
    return rises;
}

/* One load, if the lanes want one element or a run of them. */
static tw_number read_regularly(const reading *r)
{
    tw_ir *ir = r->ir;
    int first = __builtin_ctz(r->offsets.mask);
    bool is_one = rises_by(r, 0);
    bool is_run = !r->offsets.may_stray && rises_by(r, 1) && !tw_buffer_imaginary(r->buffer) &&
                  r->buffer->high >= ir->lanes;
    tw_id zero = tw_ir_int(ir, 0), exists = is_one || is_run ? tw_ir_int(ir, 1) : TW_NONE;
    if (exists != TW_NONE && r->offsets.exist != TW_NONE)
        exists = tw_integers_scalar(ir, r->offsets.exist, r->offsets.mask);
    if (exists == TW_NONE)
        return (tw_number){TW_NONE, TW_NONE};
    int64_t constant, step;
    tw_id at = tw_ir_offset(ir, r->place.common, r->place.by_lane[first] - (is_one ? 0 : first));
    tw_id rest = tw_ir_split(ir, at, &constant, &step);
    bool is_shared = 0 <= constant && constant + ir->lanes <= r->buffer->high; /* by fields */
    at = is_shared ? tw_ir_offset(ir, tw_integers_either(ir, exists, rest, zero), constant)
                   : tw_integers_either(ir, exists, at, zero);
    tw_ir_node load = tw_ir_memory(ir, is_one ? TW_IR_BROADCAST : TW_IR_LOAD, r->pointer,
                                   tw_ir_add_scaled(ir, zero, at, tw_buffer_reals(r->buffer)));
    load.mask = is_one ? 0 : r->offsets.mask;
    return load_parts(ir, r->buffer, load);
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

/* Brings offsets that may be invalid into the buffer. */
static tw_id confine(const reading *r, tw_id at)
{
    tw_ir *ir = r->ir;
    if (r->offsets.exist == TW_NONE && !r->offsets.may_stray)
        return at;
    tw_type type = ir->nodes[at]->type, natural = type == TW_I32 ? TW_U32 : TW_U64;
    tw_id low = tw_ir_constant(ir, (tw_value){type, .integer = r->buffer->low});
    tw_id last =
        tw_ir_constant(ir, (tw_value){natural, .integer = r->buffer->high - r->buffer->low - 1});
    at = tw_ir_convert(ir, tw_ir_apply(ir, TW_OP_SUB, at, low), natural);
    return tw_ir_apply(ir, TW_OP_ADD, tw_ir_convert(ir, tw_ir_apply(ir, TW_OP_MIN, at, last), type),
                       low);
}

static tw_number gather(const reading *r, tw_id at)
{
    tw_ir *ir = r->ir;
    tw_ir_node load = tw_ir_memory(ir, TW_IR_GATHER, r->pointer, tw_ir_int(ir, 0));
    load.args[1] = in_reals(ir, confine(r, at), tw_buffer_imaginary(r->buffer));
    load.mask = r->offsets.mask;
    return load_parts(ir, r->buffer, load);
}

/* Reads that are a few elements apart get one guide, and so share what they load. */
static tw_number read_nearby(const reading *r)
{
    tw_ir *ir = r->ir;
    tw_split rest = r->place;
    int64_t constant, step, bounds[] = {r->buffer->low, r->buffer->high};
    tw_ir_split(ir, rest.common, &constant, &step);
    constant %= ir->lanes / 2;
    rest.common = tw_ir_offset(ir, rest.common, -constant);
    tw_ir_node load = tw_ir_memory(ir, TW_IR_NEARBY, r->pointer, tw_ir_int(ir, 0));
    load.args[2] = tw_split_low(ir, &rest);
    load.args[1] = tw_ir_apply(ir, TW_OP_ADD, load.args[2],
                               tw_ir_constant(ir, (tw_value){TW_I32, .integer = constant}));
    load.mask = r->offsets.mask;
    load.list = bounds;
    load.count = 2;
    return load_parts(ir, r->buffer, load);
}

tw_number tw_indirect_read(tw_ir *ir, const tw_group *g, int buffer, tw_offsets offsets)
{
    tw_id values = tw_arithmetic_value(ir, offsets.values, TW_I64);
    reading r = {ir, &g->buffers[buffer], buffer, .offsets = offsets};
    if (ir->threads)
        return gather(&r, values);
    r.place = tw_integers_split(ir, values, offsets.mask);
    tw_number found = read_regularly(&r);
    if (found.real != TW_NONE)
        return found;
    if (r.buffer->low <= -NEAR || r.buffer->high >= NEAR)
        return gather(&r, values);
    return may_lie_nearby(&r) ? read_nearby(&r) : gather(&r, tw_split_low(ir, &r.place));
}

void tw_indirect_write(tw_ir *ir, const tw_site *site, bool adds, tw_number value, tw_id offsets,
                       tw_id wanted, uint32_t mask)
{
    tw_type type = site->layout.type;
    const tw_ir_node *given = ir->nodes[wanted];
    bool is_certain = given->code == TW_IR_CONSTANT && given->number;
    if (given->form != TW_IR_CONDITION)
        wanted = tw_ir_apply(ir, TW_OP_NE, wanted, tw_ir_constant(ir, (tw_value){.type = TW_I64}));
    tw_ir_node scatter =
        tw_ir_memory(ir, adds ? TW_IR_SCATTER_ADD : TW_IR_SCATTER, site->pointer, site->base);
    scatter.args[2] = in_reals(ir, offsets, site->layout.imaginary);
    scatter.args[TW_IR_GUARD] = site->guard;
    if (ir->threads) {
        tw_id nowhere = tw_ir_constant(ir, (tw_value){.type = TW_I64, .integer = INT64_MIN});
        scatter.args[2] = tw_ir_select(ir, wanted, scatter.args[2], nowhere);
    } else {
        scatter.args[TW_IR_GUARD] = is_certain ? TW_NONE : tw_integers_narrow_test(ir, wanted);
    }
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
