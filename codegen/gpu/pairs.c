/* As in widen.c, a load stands where the first of its halves did, and a store where the last did.
 */
#include "codegen/gpu/pairs.h"

#include <string.h>

#include "codegen/target.h"

typedef struct {
    tw_ir *ir;
    bool spares_output; /* since each thread must then store what it has loaded */
    bool *varies;       /* by node: from thread to thread */
    tw_id *partners;    /* by offset: the other thread's, plus one */
} pairing;

static void mark_varying(const pairing *p)
{
    for (tw_id id = 0; id < p->ir->node_count; id++) {
        const tw_ir_node *node = p->ir->nodes[id];
        p->varies[id] = node->code == TW_IR_THREAD;
        for (int i = 0; node->form == TW_IR_SCALAR && i < 2; i++)
            p->varies[id] |= node->args[i] != TW_NONE && p->varies[node->args[i]];
        for (int i = 0; node->code == TW_IR_LINEAR && i < node->count; i++)
            p->varies[id] |= p->varies[node->terms[i].atom];
    }
}

/* Whether it takes half a sector, of which no other thread takes the rest. */
static bool is_half(const pairing *p, const tw_ir_node *node)
{
    if ((node->code != TW_IR_PACK && node->code != TW_IR_STORE) ||
        2 * node->width * tw_types[node->type].size != TW_SECTOR_BYTES ||
        p->ir->pointers[node->pointer].buffer == TW_NONE || !p->varies[node->args[0]] ||
        (node->pointer == 0 && p->spares_output) ||
        (node->code == TW_IR_PACK && node->args[TW_IR_GUARD] != TW_NONE))
        return false;
    tw_ir_term own;
    tw_ir_node offset = tw_ir_as_linear(p->ir, node->args[0], &own);
    bool is_aligned = offset.number == 0;
    for (int i = 0; i < offset.count; i++)
        is_aligned &= offset.terms[i].factor % (2 * node->width) == 0;
    return is_aligned;
}

/* The link to the other half, later in the block; or NULL. */
static tw_id *find_other(const tw_ir *ir, tw_ir_node *half)
{
    for (tw_id *link = &half->next; *link != TW_NONE; link = &ir->nodes[*link]->next) {
        const tw_ir_node *other = ir->nodes[*link];
        if (other->code == half->code && other->number == (half->number ^ half->width) &&
            other->pointer == half->pointer && other->args[0] == half->args[0] &&
            other->width == half->width && other->epoch == half->epoch &&
            other->args[TW_IR_GUARD] == half->args[TW_IR_GUARD])
            return link;
    }
    return NULL;
}

static void join_loads(const tw_ir *ir, tw_id first, tw_id second)
{
    for (tw_id id = first; id != TW_NONE; id = ir->nodes[id]->next) {
        tw_ir_node *node = ir->nodes[id];
        if (node->code != TW_IR_UNPACK || (node->args[0] != first && node->args[0] != second))
            continue;
        node->number += ir->nodes[node->args[0]]->number & ir->nodes[first]->width;
        node->args[0] = first;
    }
}

static void join_stores(const tw_ir *ir, const tw_ir_node *first, tw_ir_node *second)
{
    tw_ir_term *values = TW_NEW(ir->arena, tw_ir_term, 2 * first->width);
    memcpy(values + (first->number & first->width), first->terms, sizeof *values * first->width);
    memcpy(values + (second->number & first->width), second->terms, sizeof *values * first->width);
    second->terms = values;
    second->count = 2 * first->width;
}

/* Exchanges the offset of the access at `link`, unless that has been done. Returns its new link. */
static tw_id *fetch_partner(const pairing *p, tw_id *link)
{
    tw_id offset = p->ir->nodes[*link]->args[0];
    if (p->partners[offset])
        return link;
    tw_ir_node exchange = tw_ir_blank(TW_IR_EXCHANGE, p->ir->nodes[offset]->type);
    exchange.form = TW_IR_SCALAR;
    exchange.args[0] = offset;
    exchange.number = 1;
    exchange.next = *link;
    *link = tw_ir_add_node(p->ir, &exchange);
    p->partners[offset] = *link + 1;
    return &p->ir->nodes[*link]->next;
}

static void pair_block(const pairing *p, tw_ir_block *block)
{
    tw_ir *ir = p->ir;
    for (tw_id *link = &block->first; *link != TW_NONE;) {
        tw_ir_node *node = ir->nodes[*link];
        tw_id *other = is_half(p, node) ? find_other(ir, node) : NULL;
        if (!other) {
            block->last = *link;
            link = &node->next;
            continue;
        }
        link = fetch_partner(p, link);
        if (node->code == TW_IR_PACK) {
            join_loads(ir, *link, *other);
            *other = ir->nodes[*other]->next;
        } else {
            join_stores(ir, node, ir->nodes[*other]);
            *link = node->next;
            node = ir->nodes[*other];
        }
        node->args[2] = p->partners[node->args[0]] - 1;
        node->number &= ~(int64_t)node->width;
        node->width *= 2;
    }
}

void tw_ir_pair(tw_ir *ir, bool reads_output)
{
    int count = ir->node_count;
    pairing p = {ir, reads_output, TW_NEW(ir->arena, bool, count), TW_NEW(ir->arena, tw_id, count)};
    mark_varying(&p);
    for (int b = 0; b < ir->block_count; b++) {
        memset(p.partners, 0, sizeof *p.partners * (size_t)count);
        pair_block(&p, &ir->blocks[b]);
    }
}
