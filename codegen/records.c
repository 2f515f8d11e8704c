/* Half a vector is loaded from each record, two records to a register, and the halves are then
 * transposed. Beside a network over whole records, that leaves the dearest shuffles to the loads,
 * and holds only a few fields in registers at once. */
#include "codegen/records.h"

#include <stdlib.h>

#include "base/numbers.h"
#include "codegen/anatomy.h"

enum { SHORTEST_HALF = 16 }; /* bytes */

typedef struct {
    const tw_whence *lanes;
    tw_whence first; /* of those that are used */
    int request;
} field;

static int by_place(const void *a, const void *b)
{
    const field *x = a, *y = b;
    if (x->first.base != y->first.base)
        return x->first.base - y->first.base;
    if (x->first.offset != y->first.offset)
        return x->first.offset < y->first.offset ? -1 : 1;
    return x->request - y->request;
}

static bool follows(const field *f, const field *before, int lanes)
{
    for (int l = 0; l < lanes; l++)
        if (f->lanes[l].base != before->lanes[l].base ||
            (f->lanes[l].base != TW_NONE && f->lanes[l].offset != before->lanes[l].offset + 1))
            return false;
    return true;
}

static int find_run_end(const field *fields, int count, int start, int lanes)
{
    int end = start + 1;
    while (end < count && follows(&fields[end], &fields[end - 1], lanes))
        end++;
    return end;
}

static tw_id load_half(tw_ir *ir, const tw_site *site, tw_whence from, tw_id lower)
{
    if (from.base == TW_NONE)
        return lower;
    tw_ir_node load = tw_ir_memory(ir, TW_IR_HALF, site->pointer, from.base);
    load.number += from.offset;
    load.args[1] = lower;
    return tw_ir_value(ir, load);
}

/* Within each half, alternates the lanes of `a` and `b` from lane `from` on. */
static tw_id zip(tw_ir *ir, tw_id a, tw_id b, int from)
{
    int half = ir->lanes / 2;
    int64_t picks[TW_MAX_LANES];
    for (int l = 0; l < ir->lanes; l++)
        picks[l] = l % 2 * ir->lanes + l / half * half + from + l % half / 2;
    return tw_ir_shuffle(ir, a, b, picks);
}

/* Gives field `first` and the next ones: as many as half a vector has lanes. */
static void load_fields(tw_ir *ir, const tw_site *site, const field *first, tw_id *values)
{
    int half = ir->lanes / 2;
    tw_id rows[TW_MAX_LANES / 2] = {0}, zipped[TW_MAX_LANES / 2] = {0};
    for (int k = 0; k < half; k++) {
        tw_whence low = first->lanes[k].base == TW_NONE ? first->first : first->lanes[k];
        rows[k] = load_half(ir, site, first->lanes[half + k], load_half(ir, site, low, TW_NONE));
    }
    for (int round = 1; round < half; round *= 2) {
        for (int k = 0; k < half; k++)
            zipped[k] = zip(ir, rows[k / 2], rows[(k + half) / 2], k % 2 * half / 2);
        for (int k = 0; k < half; k++)
            rows[k] = zipped[k];
    }
    for (int k = 0; k < half; k++)
        values[first[k].request] = rows[k];
}

tw_id *tw_records_load(const tw_frame *frame, const tw_site *site, const tw_whence *sources,
                       int requests)
{
    tw_ir *ir = frame->grid->ir;
    int lanes = ir->lanes, half = lanes / 2, size = tw_types[ir->pointers[site->pointer].type].size;
    if (half < 2 || half * size < SHORTEST_HALF || half * size > TW_LINE_BYTES / 2 ||
        site->guard != TW_NONE)
        return NULL;
    field *fields = TW_NEW(ir->arena, field, requests);
    for (int r = 0; r < requests; r++) {
        const tw_whence *own = sources + (ptrdiff_t)r * lanes, *first = own;
        while (first->base == TW_NONE && first < own + lanes - 1)
            first++;
        fields[r] = (field){own, *first, r};
    }
    qsort(fields, (size_t)requests, sizeof *fields, by_place);
    for (int start = 0, end; start < requests; start = end)
        if ((end = find_run_end(fields, requests, start, lanes)) - start < half)
            return NULL;
    tw_id *values = TW_NEW(ir->arena, tw_id, requests);
    for (int start = 0, end; start < requests; start = end) {
        end = find_run_end(fields, requests, start, lanes);
        /* The last fields overlap those before, which keep their own values. */
        if ((end - start) % half)
            load_fields(ir, site, &fields[end - half], values);
        for (int at = start; at + half <= end; at += half)
            load_fields(ir, site, &fields[at], values);
    }
    return values;
}
