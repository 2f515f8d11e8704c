/* Places values that share their work. One after another, the first would keep all that they share
 * in registers until the last; so each goes through its work at the same pace as the others. If
 * they share little, that needs more registers, and each is left to land just before its store. */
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

/* A rehearsal of placing values. */
typedef struct {
    const tw_ir *ir;
    int *made, *used; /* by node: the step that makes it and the last that uses it, from 1 */
    int steps;
} rehearsal;

static void rehearse(rehearsal *r, tw_id id)
{
    if (id == TW_NONE || r->made[id])
        return;
    const tw_ir_node *node = r->ir->nodes[id];
    if (node->is_placed || node->form == TW_IR_SCALAR || node->code == TW_IR_CONSTANT)
        return;
    for (int i = 0; i < 4; i++)
        rehearse(r, node->args[i]);
    r->made[id] = ++r->steps;
    for (int i = 0; i < 4; i++)
        if (node->args[i] != TW_NONE)
            r->used[node->args[i]] = r->steps;
}

/* The most values that are live at once, if the turns are placed and then the roots. */
static int count_live(const tw_ir *ir, const turn *turns, int listed, const tw_id *roots, int count)
{
    rehearsal r = {ir, TW_NEW(ir->arena, int, ir->node_count),
                   TW_NEW(ir->arena, int, ir->node_count), 0};
    for (int k = 0; k < listed + count; k++)
        rehearse(&r, k < listed ? turns[k].id : roots[k - listed]);
    for (int k = 0; k < count; k++)
        if (roots[k] != TW_NONE)
            r.used[roots[k]] = r.steps + 1;
    int *changes = TW_NEW(ir->arena, int, r.steps + 2), most = 0;
    for (tw_id id = 0; id < ir->node_count; id++) {
        changes[r.made[id]]++;
        changes[r.used[id]] -= r.made[id] > 0;
    }
    for (int step = 1, live = 0; step <= r.steps; step++) {
        live += changes[step];
        most = live > most ? live : most;
    }
    return most;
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
    if (!ir->threads &&
        count_live(ir, NULL, 0, roots, count) < count_live(ir, turns, listed, roots, count))
        return;
    for (int k = 0; k < listed; k++)
        tw_ir_compute(ir, turns[k].id);
}
