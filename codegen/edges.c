/* Lanes whose offsets differ by constants come from one window of memory. */
#include "codegen/edges.h"

#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "codegen/anatomy.h"
#include "codegen/graph.h"
#include "codegen/indices.h"
#include "codegen/records.h"
#include "codegen/route.h"

enum { MOST_BASES = 5 };    /* of one vector; with more, a gather is as good */
enum { MOST_TRUTHS = 2 };   /* likewise, against comparing its lanes */
enum { MOST_RECORD = 128 }; /* elements */

/* Writes where each lane of a gather's real part lies. False if a vector has too many bases. */
static bool find_sources(tw_scalars *s, const tw_node *gather, tw_whence *sources)
{
    const tw_frame *frame = s->frame;
    tw_ir *ir = frame->grid->ir;
    int64_t reals = tw_buffer_reals(&s->formulas->group->buffers[gather->which]);
    tw_id zero = tw_ir_int(ir, 0), base = zero, rest = TW_NONE;
    for (int slot = 0, bases = 0; slot < frame->vector_count * ir->lanes; slot++) {
        bases = slot % ir->lanes ? bases : 0;
        sources[slot] = (tw_whence){TW_NONE, 0};
        if (frame->points[slot] == TW_NONE)
            continue;
        tw_scalar offset = tw_scalars_get(s, gather->args[0], frame->points[slot]);
        if (offset.rest != rest)
            base = offset.rest == TW_NONE ? zero : tw_ir_add_scaled(ir, zero, offset.rest, reals);
        rest = offset.rest;
        sources[slot] = (tw_whence){base, offset.constant * reals};
        int same = slot - slot % ir->lanes;
        while (sources[same].base != base)
            same++;
        bases += same == slot;
        if (bases > MOST_BASES)
            return false;
    }
    return true;
}

/* Likewise for a strided read. Its offset leaves the base, which it then shares with others. */
static void find_strided(const tw_scalars *s, const tw_node *read, tw_whence *sources)
{
    tw_ir *ir = s->formulas->ir;
    tw_frame_sources(s->frame, &s->formulas->sites[read->which], sources);
    for (int slot = 0; slot < s->frame->vector_count * ir->lanes; slot++) {
        int64_t constant = 0, step;
        if (sources[slot].base != TW_NONE)
            sources[slot].base = tw_ir_split(ir, sources[slot].base, &constant, &step);
        sources[slot].offset += constant;
    }
}

/* Lists node `n` and the reads whose elements lie among its own: the other fields of a record, or
 * its neighbours if those slide. One network of shuffles then parts them all. */
static int find_fellows(const tw_scalars *s, int n, const tw_bundle *values, int64_t pitch,
                        int *fellows)
{
    const tw_group *g = s->formulas->group;
    const tw_access *own = &g->accesses[tw_node_read(&g->nodes[n])];
    bool slides = pitch == 1 && s->frame->grid->slides;
    bool has_fields = 1 < pitch && pitch <= MOST_RECORD;
    int count = 0;
    fellows[count++] = n;
    for (int m = 0; (slides || has_fields) && count < MOST_RECORD && m < g->node_count; m++) {
        const tw_access *other = &g->accesses[tw_node_read(&g->nodes[m])];
        if (m == n || values[m].real || other == g->accesses || other->buffer != own->buffer ||
            memcmp(other->strides, own->strides, sizeof own->strides) != 0)
            continue;
        if (slides || (g->nodes[m].kind == g->nodes[n].kind &&
                       tw_divide_down(other->offset, pitch) == tw_divide_down(own->offset, pitch)))
            fellows[count++] = m;
    }
    return count;
}

/* A field that is read only at a shifted place might lie outside its buffer here. */
static bool may_load_fields(const tw_group *g, const tw_site *site)
{
    bool may = site->guard == TW_NONE;
    for (int axis = 0; axis < g->axis_count; axis++)
        may &= site->strides[axis] == TW_NONE;
    return may && !tw_group_shifts(g);
}

void tw_edges_load(tw_scalars *s, int n, tw_bundle *values)
{
    const tw_group *g = s->formulas->group;
    tw_ir *ir = s->formulas->ir;
    int access = tw_node_read(&g->nodes[n]), fellows[MOST_RECORD];
    const tw_site *site = &s->formulas->sites[access];
    int64_t pitch = INT64_MAX;
    TW_EACH_AXIS (axis, tw_frame_lane_axes(s->frame) & g->nodes[n].uses)
        pitch = tw_min(pitch, llabs(g->accesses[access].strides[axis]));
    int count = find_fellows(s, n, values, pitch, fellows);
    if (g->nodes[n].kind == TW_NODE_READ && (count == 1 || !may_load_fields(g, site)))
        return;
    int parts = tw_type_parts(g->nodes[n].type), vectors = s->frame->vector_count;
    ptrdiff_t slots = (ptrdiff_t)vectors * ir->lanes;
    tw_whence *sources = TW_NEW(ir->arena, tw_whence, slots * parts * count);
    for (int f = 0; f < count; f++) {
        const tw_node *node = &g->nodes[fellows[f]];
        tw_whence *own = sources + slots * parts * f;
        if (node->kind == TW_NODE_READ)
            find_strided(s, node, own);
        else if (!find_sources(s, node, own))
            return;
        for (int slot = 0; parts == 2 && slot < slots; slot++)
            own[slots + slot] =
                (tw_whence){own[slot].base, own[slot].offset + site->layout.imaginary};
    }
    int requests = count * parts * vectors;
    bool is_long =
        tw_min(pitch, ir->lanes) * tw_buffer_reals(&g->buffers[g->accesses[access].buffer]) >=
        ir->lanes;
    tw_id *loaded = is_long ? tw_records_load(s->frame, site, sources, requests) : NULL;
    if (!loaded)
        loaded = tw_sources_load(s->frame, site, sources, requests, pitch == 1 && count > 1);
    for (int f = 0; f < count; f++, loaded += (ptrdiff_t)parts * vectors)
        values[fellows[f]] = (tw_bundle){loaded, parts == 2 ? loaded + vectors : NULL};
}

/* One part of one vector. Lanes whose condition is the same scalar share a selection. */
static tw_id blend(tw_ir *ir, const tw_id *truths, tw_id yes, tw_id no)
{
    tw_lane wanted[TW_MAX_LANES];
    for (int l = 0; l < ir->lanes; l++) {
        int64_t holds;
        wanted[l] = (tw_lane){TW_NONE, l};
        if (truths[l] == TW_NONE)
            continue;
        tw_ir_node test = tw_ir_blank(TW_IR_TRUTH, ir->nodes[yes]->type);
        test.form = TW_IR_CONDITION;
        test.args[0] = truths[l];
        if (tw_ir_is_int(ir, truths[l], &holds))
            wanted[l].vector = holds ? yes : no;
        else
            wanted[l].vector = tw_ir_select(ir, tw_ir_value(ir, test), yes, no);
    }
    tw_id chosen;
    tw_route(ir, wanted, 1, &chosen);
    return chosen;
}

/* A condition for each lane of a vector. False if too many of them differ. */
static bool find_truths(tw_scalars *s, int condition, int vector, tw_id *truths)
{
    tw_ir *ir = s->formulas->ir;
    int changes = 0;
    tw_id last = TW_NONE;
    for (int l = 0; l < ir->lanes; l++) {
        int point = s->frame->points[vector * ir->lanes + l];
        truths[l] = TW_NONE;
        if (point == TW_NONE)
            continue;
        tw_scalar truth = tw_scalars_get(s, condition, point);
        truths[l] = tw_scalar_id(ir, truth);
        changes += truth.rest != TW_NONE && truths[l] != last;
        last = truth.rest == TW_NONE ? last : truths[l];
    }
    return changes <= MOST_TRUTHS;
}

tw_bundle tw_edges_choose(tw_scalars *s, int condition, tw_bundle yes, tw_bundle no)
{
    tw_ir *ir = s->formulas->ir;
    tw_bundle chosen = tw_bundle_create(ir, s->frame->vector_count, yes.imag);
    for (int v = 0; v < s->frame->vector_count; v++) {
        tw_id truths[TW_MAX_LANES] = {0};
        if (!find_truths(s, condition, v, truths))
            return (tw_bundle){0};
        chosen.real[v] = blend(ir, truths, tw_arithmetic_value(ir, yes.real[v], TW_I64),
                               tw_arithmetic_value(ir, no.real[v], TW_I64));
        if (yes.imag)
            chosen.imag[v] = blend(ir, truths, yes.imag[v], no.imag[v]);
    }
    return chosen;
}
