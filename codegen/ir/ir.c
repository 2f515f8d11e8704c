/* Interning values, and placing them in blocks. */
#include "codegen/ir/ir.h"

#include <assert.h>
#include <string.h>

#include "codegen/ir/bounds.h"

enum { FIRST_TABLE_SIZE = 512 };

static void open_block(tw_ir *ir, bool holds_loads)
{
    tw_ir_block block = {ir->open, 0, ir->block_count, TW_NONE, TW_NONE, TW_NONE, 0, 0};
    if (ir->block_count) {
        block.loop = ir->blocks[ir->open].loop;
        block.branch = ir->blocks[ir->open].branch;
        block.depth = ir->blocks[ir->open].depth + 1;
        block.floor = holds_loads ? block.floor : ir->blocks[ir->open].floor;
    }
    ir->open = TW_PUSH(ir->arena, ir->blocks, ir->block_count, block);
}

tw_ir *tw_ir_create(tw_arena *arena, int lanes)
{
    tw_ir *ir = TW_NEW(arena, tw_ir, 1);
    *ir = (tw_ir){.arena = arena, .lanes = lanes, .open = TW_NONE, .table_size = FIRST_TABLE_SIZE};
    ir->table = TW_NEW(arena, tw_id, ir->table_size);
    open_block(ir, true);
    return ir;
}

int tw_ir_add_pointer(tw_ir *ir, tw_ir_pointer pointer)
{
    return TW_PUSH(ir->arena, ir->pointers, ir->pointer_count, pointer);
}

tw_ir_node tw_ir_blank(tw_ir_op code, tw_type type)
{
    return (tw_ir_node){.code = code,
                        .type = type,
                        .form = code > TW_IR_GET ? TW_IR_VECTOR : TW_IR_SCALAR,
                        .args = {TW_NONE, TW_NONE, TW_NONE, TW_NONE},
                        .body = TW_NONE,
                        .next = TW_NONE};
}

static uint64_t real_bits(const tw_ir_node *node)
{
    uint64_t bits;
    memcpy(&bits, &node->real, sizeof bits);
    return bits;
}

static uint64_t mix(uint64_t hash, int64_t value)
{
    return (hash ^ (uint64_t)value ^ hash >> 29) * 0x9e3779b97f4a7c15U;
}

static uint64_t hash_node(const tw_ir_node *node)
{
    uint64_t hash = mix(mix(real_bits(node), node->code + 64 * node->op), node->number);
    for (int i = 0; i < 4; i++)
        hash = mix(hash, node->args[i]);
    for (int i = 0; i < node->count; i++)
        hash = mix(hash,
                   node->list ? node->list[i] : node->terms[i].atom + 64 * node->terms[i].factor);
    return mix(hash, node->epoch) >> 32;
}

static bool same_node(const tw_ir_node *a, const tw_ir_node *b)
{
    if (a->code != b->code || memcmp(a->args, b->args, sizeof a->args) != 0 || a->op != b->op ||
        (a->type != b->type && a->form != TW_IR_SCALAR) || a->number != b->number ||
        a->pointer != b->pointer || a->mask != b->mask || real_bits(a) != real_bits(b) ||
        a->count != b->count || a->epoch != b->epoch || a->home != b->home)
        return false;
    for (int i = 0; i < a->count; i++)
        if (a->list
                ? a->list[i] != b->list[i]
                : a->terms[i].atom != b->terms[i].atom || a->terms[i].factor != b->terms[i].factor)
            return false;
    return true;
}

/* Slots hold an id plus one. */
static tw_id *find_slot(const tw_ir *ir, const tw_ir_node *node)
{
    uint64_t at = hash_node(node), wrap = (uint64_t)ir->table_size - 1;
    while (ir->table[at & wrap] && !same_node(ir->nodes[ir->table[at & wrap] - 1], node))
        at++;
    return &ir->table[at & wrap];
}

static void grow_table(tw_ir *ir)
{
    const tw_id *old = ir->table;
    int old_size = ir->table_size;
    ir->table_size *= 4;
    ir->table = TW_NEW(ir->arena, tw_id, ir->table_size);
    for (int slot = 0; slot < old_size; slot++)
        if (old[slot])
            *find_slot(ir, ir->nodes[old[slot] - 1]) = old[slot];
}

tw_id tw_ir_add_node(tw_ir *ir, const tw_ir_node *node)
{
    tw_ir_node *copy = tw_arena_copy(ir->arena, node, 1, sizeof *node);
    if (node->list)
        copy->list = tw_arena_copy(ir->arena, node->list, (size_t)node->count, sizeof *node->list);
    else if (node->count)
        copy->terms =
            tw_arena_copy(ir->arena, node->terms, (size_t)node->count, sizeof *node->terms);
    return TW_PUSH(ir->arena, ir->nodes, ir->node_count, copy);
}

static int deeper(const tw_ir *ir, int block, tw_id operand)
{
    if (operand == TW_NONE)
        return block;
    int other = ir->nodes[operand]->home;
    return ir->blocks[other].depth > ir->blocks[block].depth ? other : block;
}

static bool is_steady(const tw_ir *ir, const tw_ir_node *node)
{
    return ir->steady && node->code == TW_IR_BROADCAST && ir->pointers[node->pointer].buffer > 0 &&
           node->args[TW_IR_GUARD] == TW_NONE &&
           deeper(ir, ir->steady, node->args[0]) == ir->steady;
}

/* Finds a vector that is already made, or else moves its home to the innermost branch that it may
 * stay in. */
static tw_id *sink(const tw_ir *ir, tw_ir_node *node, int branch)
{
    const tw_ir_block *block = &ir->blocks[branch];
    if (node->form == TW_IR_SCALAR || block->depth <= ir->blocks[node->home].depth)
        return find_slot(ir, node);
    tw_id *slot = sink(ir, node, ir->blocks[block->parent].branch);
    if (*slot || block->loop != ir->blocks[node->home].loop)
        return slot;
    node->home = branch;
    return find_slot(ir, node);
}

tw_id tw_ir_value(tw_ir *ir, tw_ir_node node)
{
    bool loads = node.code >= TW_IR_BROADCAST && node.code <= TW_IR_GATHER;
    node.epoch = loads ? ir->epoch : 0;
    node.home = loads ? ir->blocks[ir->open].floor : 0;
    if (is_steady(ir, &node)) {
        node.epoch = TW_NONE;
        node.home = ir->steady;
    }
    for (int i = 0; i < 4; i++)
        node.home = deeper(ir, node.home, node.args[i]);
    for (int i = 0; !node.list && i < node.count; i++)
        node.home = deeper(ir, node.home, node.terms[i].atom);
    if (2 * ir->node_count > ir->table_size)
        grow_table(ir);
    tw_id *slot = sink(ir, &node, ir->blocks[ir->open].branch);
    if (!*slot) {
        if (ir->threads && node.form == TW_IR_SCALAR)
            tw_bounds_find(ir, &node);
        *slot = tw_ir_add_node(ir, &node) + 1;
    }
    return *slot - 1;
}

/* A long body hides the next one's loads from the processor, and prefetches that came all at once
 * would stall it. */
static void fetch_ahead(tw_ir *ir, const tw_ir_node *access)
{
    int64_t line = access->code == TW_IR_HALF ? TW_LINE_BYTES / tw_types[access->type].size : 0;
    bool is_due = line ? (access->number & (line - 1)) < ir->lanes / 2 /* one half in each line */
                       : access->code == TW_IR_LOAD || access->code == TW_IR_STORE;
    if (!is_due || !ir->pointers[access->pointer].ahead)
        return;
    tw_ir_node fetch = tw_ir_memory(ir, TW_IR_PREFETCH_FAR, access->pointer, access->args[0]);
    fetch.number += access->number + ir->pointers[access->pointer].ahead;
    tw_ir_statement(ir, fetch);
}

void tw_ir_compute(tw_ir *ir, tw_id id)
{
    if (id == TW_NONE || ir->nodes[id]->is_placed)
        return;
    tw_ir_node *node = ir->nodes[id];
    node->is_placed = true;
    for (int i = 0; i < 4; i++) {
        tw_ir_compute(ir, node->args[i]);
        if (node->args[i] != TW_NONE)
            ir->nodes[node->args[i]]->users++;
    }
    for (int i = 0; !node->list && i < node->count; i++)
        tw_ir_compute(ir, node->terms[i].atom);
    tw_ir_block *block = &ir->blocks[node->home];
    if (block->last == TW_NONE)
        block->first = id;
    else
        ir->nodes[block->last]->next = id;
    block->last = id;
    fetch_ahead(ir, node);
}

tw_id tw_ir_statement(tw_ir *ir, tw_ir_node node)
{
    node.home = ir->open;
    node.epoch = ir->epoch;
    tw_id id = tw_ir_add_node(ir, &node);
    tw_ir_compute(ir, id);
    return id;
}

void tw_ir_pin_loads(tw_ir *ir)
{
    ir->blocks[ir->open].floor = ir->open;
    ir->epoch++;
}

static tw_ir_node like(const tw_ir *ir, tw_ir_op code, tw_id id)
{
    tw_ir_node node = tw_ir_blank(code, ir->nodes[id]->type);
    node.form = ir->nodes[id]->form;
    node.args[0] = id;
    return node;
}

tw_id tw_ir_variable(tw_ir *ir, tw_id initial)
{
    return tw_ir_statement(ir, like(ir, TW_IR_VARIABLE, initial));
}

tw_id tw_ir_get(tw_ir *ir, tw_id variable)
{
    tw_ir_node node = like(ir, TW_IR_GET, variable);
    node.home = ir->open;
    return tw_ir_add_node(ir, &node);
}

void tw_ir_set(tw_ir *ir, tw_id variable, tw_id value)
{
    tw_ir_node node = like(ir, TW_IR_SET, variable);
    node.args[1] = value;
    tw_ir_statement(ir, node);
}

/* The statement joins its own block only when its body closes, after the values hoisted from it. */
static tw_ir_node *open_statement(tw_ir *ir, tw_ir_op code, tw_id a, tw_id b)
{
    tw_ir_node node = tw_ir_blank(code, TW_I64);
    node.args[0] = a;
    node.args[1] = b;
    node.home = ir->open;
    node.body = ir->block_count;
    tw_ir_compute(ir, a);
    tw_ir_compute(ir, b);
    open_block(ir, code == TW_IR_IF);
    tw_id id = tw_ir_add_node(ir, &node);
    ir->blocks[ir->open].owner = id;
    return ir->nodes[id];
}

tw_id tw_ir_loop(tw_ir *ir, tw_id low, tw_id high)
{
    int64_t trips;
    if (tw_ir_is_int(ir, tw_ir_add_scaled(ir, high, low, -1), &trips) && trips == 1) {
        open_statement(ir, TW_IR_IF, tw_ir_int(ir, 1), TW_NONE);
        return low;
    }
    tw_ir_node *loop = open_statement(ir, TW_IR_LOOP, low, high);
    ir->blocks[ir->open].loop = ir->open;
    tw_ir_node counter = tw_ir_blank(TW_IR_COUNTER, TW_I64);
    counter.home = ir->open;
    counter.is_placed = true;
    if (ir->threads) {
        tw_bounds_set(&counter, ir->nodes[low]->least, ir->nodes[high]->most - 1);
        loop->type = counter.type;
    }
    loop->args[2] = tw_ir_add_node(ir, &counter);
    return loop->args[2];
}

void tw_ir_open_if(tw_ir *ir, tw_id condition)
{
    open_statement(ir, TW_IR_IF, condition, TW_NONE);
}

void tw_ir_open_branch(tw_ir *ir, tw_id condition)
{
    int floor = ir->blocks[ir->open].floor;
    open_statement(ir, TW_IR_IF, condition, TW_NONE);
    ir->blocks[ir->open].floor = floor;
    ir->blocks[ir->open].branch = ir->open;
}

bool tw_ir_if(tw_ir *ir, tw_id condition)
{
    int64_t known;
    if (tw_ir_is_int(ir, condition, &known) && !known)
        return false;
    tw_ir_open_if(ir, condition);
    return true;
}

void tw_ir_close(tw_ir *ir)
{
    assert(ir->open > 0);
    tw_id owner = ir->blocks[ir->open].owner;
    ir->open = ir->blocks[ir->open].parent;
    tw_ir_compute(ir, owner);
}
