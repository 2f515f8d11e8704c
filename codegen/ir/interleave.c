/* Places values that share their work. One after another, the first would keep all that they share
 * in registers until the last; so each goes through its work at the same pace as the others. */
#include <stdlib.h>

#include "codegen/ir/ir.h"

typedef struct {
    tw_id id;
    double time; /* the least share of any root's work that comes up to it */
} turn;

typedef struct {
    tw_ir *ir;
    int root;
    int *roots;   /* by node: the last that reached it, from 1 */
    tw_id *works; /* that root's nodes, operands first */
    int count;
} listing;

static void list_work(listing *l, tw_id id)
{
    if (id == TW_NONE || l->roots[id] == l->root)
        return;
    const tw_ir_node *node = l->ir->nodes[id];
    if (node->is_placed || node->form == TW_IR_SCALAR)
        return;
    l->roots[id] = l->root;
    /* A chain of multiply-adds runs through their last operands. */
    bool chains = node->code == TW_IR_FMA || node->code == TW_IR_FNMA;
    for (int i = 0; i < 4; i++)
        list_work(l, node->args[chains ? (i + 2) % 4 : i]);
    if (node->code == TW_IR_APPLY || node->code == TW_IR_LOAD || chains)
        l->works[l->count++] = id;
}

static int by_time(const void *a, const void *b)
{
    const turn *x = a, *y = b;
    return x->time != y->time ? (x->time < y->time ? -1 : 1) : x->id - y->id;
}

/* So long a body hides the next one's loads from the processor, and prefetches that came all at
 * once would stall it. */
static void fetch_ahead(tw_ir *ir, const tw_ir_node *load)
{
    if (load->code != TW_IR_LOAD || !ir->pointers[load->pointer].ahead)
        return;
    tw_ir_node fetch = tw_ir_memory(ir, TW_IR_PREFETCH_FAR, load->pointer, load->args[0]);
    fetch.number += load->number + ir->pointers[load->pointer].ahead;
    tw_ir_statement(ir, fetch);
}

void tw_ir_interleave(tw_ir *ir, const tw_id *roots, int count)
{
    listing l = {ir, .roots = TW_NEW(ir->arena, int, ir->node_count),
                 .works = TW_NEW(ir->arena, tw_id, ir->node_count)};
    turn *turns = TW_NEW(ir->arena, turn, ir->node_count);
    for (l.root = 1; l.root <= count; l.root++) {
        l.count = 0;
        list_work(&l, roots[l.root - 1]);
        for (int k = 0; k < l.count; k++) {
            turn own = {l.works[k], (k + 1.0) / l.count};
            if (turns[own.id].time == 0 || own.time < turns[own.id].time)
                turns[own.id] = own;
        }
    }
    int listed = 0;
    for (tw_id id = 0; id < ir->node_count; id++)
        if (turns[id].time > 0)
            turns[listed++] = turns[id];
    qsort(turns, (size_t)listed, sizeof *turns, by_time);
    for (int k = 0; k < listed; k++) {
        tw_ir_compute(ir, turns[k].id);
        fetch_ahead(ir, ir->nodes[turns[k].id]);
    }
}
