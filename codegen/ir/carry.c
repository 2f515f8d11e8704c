/* Keeps in registers what one trip of a loop loads and the next would load again. */
#include "codegen/ir/ir.h"

typedef struct {
    int count;
    tw_id *ids;
} loads;

/* Those of inputs that every trip makes. */
static void list_loads(tw_ir *ir, int block, loads *list)
{
    for (tw_id id = ir->blocks[block].first; id != TW_NONE; id = ir->nodes[id]->next) {
        const tw_ir_node *node = ir->nodes[id];
        int64_t known;
        if (node->code == TW_IR_LOAD && node->args[TW_IR_GUARD] == TW_NONE &&
            ir->pointers[node->pointer].buffer > 0)
            TW_PUSH(ir->arena, list->ids, list->count, id);
        else if (node->code == TW_IR_IF && tw_ir_is_int(ir, node->args[0], &known))
            list_loads(ir, node->body, list);
    }
}

/* How far a load moves with each trip; 0 unless that is constant. */
static int64_t find_step(const tw_ir *ir, const tw_ir_node *load, tw_id counter)
{
    tw_ir_term own;
    tw_ir_node base = tw_ir_as_linear(ir, load->args[0], &own);
    int64_t step = 0;
    for (const tw_ir_term *term = base.terms; term < base.terms + base.count; term++) {
        if (term->atom == counter)
            step = term->factor;
        else if (ir->blocks[ir->nodes[term->atom]->home].depth >= ir->blocks[ir->open].depth)
            return 0;
    }
    return step;
}

static tw_id find_forerunner(const tw_ir *ir, const loads *list, const tw_ir_node *load,
                             int64_t step)
{
    for (int k = 0; step && k < list->count; k++) {
        const tw_ir_node *other = ir->nodes[list->ids[k]];
        if (other->pointer == load->pointer && other->args[0] == load->args[0] &&
            other->number == load->number + step && !(load->mask & ~other->mask))
            return list->ids[k];
    }
    return TW_NONE;
}

/* Declares, before the open loop, a variable that starts as the load of its first trip. */
static tw_id load_first(tw_ir *ir, const tw_ir_node *load, int64_t step)
{
    int body = ir->open;
    const tw_ir_node *loop = ir->nodes[ir->blocks[body].owner];
    ir->open = ir->blocks[body].parent;
    tw_id base = tw_ir_add_scaled(ir, tw_ir_add_scaled(ir, load->args[0], loop->args[2], -step),
                                  loop->args[0], step);
    tw_ir_node first = tw_ir_memory(ir, TW_IR_LOAD, load->pointer, base);
    first.number += load->number;
    first.mask = load->mask;
    tw_id variable = tw_ir_variable(ir, tw_ir_value(ir, first));
    ir->open = body;
    return variable;
}

void tw_ir_carry_loads(tw_ir *ir, int most)
{
    const tw_ir_node *loop = ir->nodes[ir->blocks[ir->open].owner];
    loads list = {0};
    if (loop->code == TW_IR_LOOP)
        list_loads(ir, ir->open, &list);
    tw_id *forerunners = TW_NEW(ir->arena, tw_id, list.count);
    for (int k = 0; k < list.count; k++) {
        const tw_ir_node *load = ir->nodes[list.ids[k]];
        forerunners[k] = find_forerunner(ir, &list, load, find_step(ir, load, loop->args[2]));
    }
    for (int k = 0; k < list.count; k++) {
        tw_ir_node *load = ir->nodes[list.ids[k]];
        if (forerunners[k] == TW_NONE || most-- <= 0)
            continue;
        load->args[0] = load_first(ir, load, find_step(ir, load, loop->args[2]));
        load->code = TW_IR_GET;
        tw_ir_set(ir, load->args[0], forerunners[k]);
    }
}
