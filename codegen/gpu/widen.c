/* Within a block and an epoch, no access depends on one to another element. So a wide load can
 * stand where the first of its elements was loaded, and a wide store where the last was stored. */
#include "codegen/gpu/widen.h"

#include <stdlib.h>
#include <string.h>

#include "codegen/target.h"

typedef struct {
    int64_t kind[8]; /* accesses can be joined only if this is equal */
    int64_t number;
    int place; /* in the block */
    tw_ir_node *node;
} access;

typedef struct {
    tw_ir *ir;
    bool only_shared;
    bool *is_wide;
    tw_id *packs;     /* by place: a pack to load just before it, plus one */
    bool *is_dropped; /* by place */
} widening;

static int compare(const void *first, const void *second)
{
    const access *a = first, *b = second;
    int by_kind = memcmp(a->kind, b->kind, sizeof a->kind);
    if (by_kind)
        return by_kind;
    return a->number != b->number ? (a->number < b->number ? -1 : 1) : a->place - b->place;
}

static bool is_joinable(const widening *w, const tw_ir_node *node)
{
    if (node->code != TW_IR_BROADCAST && node->code != TW_IR_STORE && node->code != TW_IR_COPY &&
        node->code != TW_IR_PREFETCH)
        return false;
    if (w->ir->pointers[node->code == TW_IR_COPY ? node->source : node->pointer].is_unaligned)
        return false;
    return !w->only_shared ||
           (node->code != TW_IR_COPY && w->ir->pointers[node->pointer].buffer == TW_NONE);
}

static access describe(const tw_ir *ir, tw_ir_node *node, int place)
{
    access a = {{node->code, node->pointer, node->args[0], node->args[TW_IR_GUARD], node->epoch},
                node->number,
                place,
                node};
    if (node->code == TW_IR_COPY) {
        a.kind[5] = node->source;
        a.kind[6] = node->args[1];
        a.kind[7] = ir->nodes[node->args[2]]->number - node->number;
    }
    return a;
}

static bool is_multiple(tw_ir *ir, tw_id offset, int width)
{
    int64_t constant, step;
    tw_ir_split(ir, offset, &constant, &step);
    return constant % width == 0 && step % width == 0;
}

static bool starts_pack(tw_ir *ir, const access *first, int width)
{
    const tw_ir_node *node = first->node;
    if (first->number % width || !is_multiple(ir, node->args[0], width))
        return false;
    if (node->code == TW_IR_COPY &&
        !(is_multiple(ir, node->args[1], width) && is_multiple(ir, node->args[2], width)))
        return false;
    for (int i = 1; i < width; i++)
        if (first[i].number != first->number + i ||
            memcmp(first[i].kind, first->kind, sizeof first->kind) != 0)
            return false;
    return true;
}

static void join_loads(widening *w, const access *members, int width)
{
    tw_ir_node pack = *members->node;
    pack.code = TW_IR_PACK;
    pack.width = width;
    tw_id id = tw_ir_add_node(w->ir, &pack);
    int earliest = members->place;
    for (int i = 0; i < width; i++) {
        tw_ir_node *node = members[i].node;
        node->code = TW_IR_UNPACK;
        node->args[0] = id;
        node->number = i;
        earliest = members[i].place < earliest ? members[i].place : earliest;
    }
    w->packs[earliest] = id + 1;
}

static void join_statements(widening *w, const access *members, int width)
{
    tw_ir_term *values = TW_NEW(w->ir->arena, tw_ir_term, width);
    const access *latest = members;
    for (int i = 0; i < width; i++) {
        values[i] = (tw_ir_term){members[i].node->args[1], 1};
        latest = members[i].place > latest->place ? &members[i] : latest;
        w->is_dropped[members[i].place] = true;
    }
    w->is_dropped[latest->place] = false;
    tw_ir_node *node = latest->node;
    node->number = members->number;
    node->args[2] = members->node->args[2];
    node->width = node->count = width;
    node->terms = values;
}

static void join_sorted(widening *w, const access *accesses, int count)
{
    for (int i = 0, width; i < count; i += width) {
        const tw_ir_node *node = accesses[i].node;
        width = TW_WIDEST_ACCESS / tw_types[node->type].size;
        while (width > 1 && (i + width > count || !starts_pack(w->ir, &accesses[i], width)))
            width /= 2;
        if (width == 1)
            continue;
        w->is_wide[node->code == TW_IR_COPY ? node->source : node->pointer] = true;
        (node->code == TW_IR_BROADCAST ? join_loads : join_statements)(w, &accesses[i], width);
    }
}

static void widen_block(widening *w, tw_ir_block *block)
{
    tw_ir *ir = w->ir;
    int length = 0, count = 0;
    for (tw_id id = block->first; id != TW_NONE; id = ir->nodes[id]->next)
        length++;
    tw_id *ids = TW_NEW(ir->arena, tw_id, length);
    access *accesses = TW_NEW(ir->arena, access, length);
    w->packs = TW_NEW(ir->arena, tw_id, length);
    w->is_dropped = TW_NEW(ir->arena, bool, length);
    for (tw_id id = block->first, place = 0; id != TW_NONE; id = ir->nodes[id]->next, place++) {
        ids[place] = id;
        if (is_joinable(w, ir->nodes[id]))
            accesses[count++] = describe(ir, ir->nodes[id], place);
    }
    qsort(accesses, (size_t)count, sizeof *accesses, compare);
    join_sorted(w, accesses, count);
    tw_id *link = &block->first;
    for (int place = 0; place < length; place++) {
        if (w->packs[place]) {
            *link = w->packs[place] - 1;
            link = &ir->nodes[*link]->next;
        }
        if (!w->is_dropped[place]) {
            *link = block->last = ids[place];
            link = &ir->nodes[*link]->next;
        }
    }
    *link = TW_NONE;
}

bool *tw_ir_widen(tw_ir *ir, bool only_shared)
{
    widening w = {ir, only_shared, TW_NEW(ir->arena, bool, ir->pointer_count), NULL, NULL};
    for (int b = 0; b < ir->block_count; b++)
        widen_block(&w, &ir->blocks[b]);
    return w.is_wide;
}
