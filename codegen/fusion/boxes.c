/* The box of a temporary that a read needs in one pass of the loops. */
#include "codegen/fusion/tiled.h"

static bool is_plain(const tw_affine *form, const tw_affine *earlier, int earlier_count)
{
    if (form->count == 0)
        return true;
    for (int k = 0; k < earlier_count; k++)
        if (tw_affine_coefficient(&earlier[k], form->terms[0].index))
            return false;
    return form->count == 1 &&
           (form->terms[0].coefficient == 1 || form->terms[0].coefficient == -1);
}

/* Splits a subscript into the corner and what is left, `inside`. */
static bool place_axis(tw_tiled *t, tw_request *r, int axis, const tw_expr *subscript,
                       tw_affine *inside)
{
    tw_slice *slice = &r->slice;
    tw_affine form, *corner = &slice->corner[axis];
    if (!tw_affine_match(subscript, &form) || !tw_span_of_form(&form, &slice->reach[axis]))
        return false;
    bool is_whole = t->choice->whole && t->choice->whole[slice->facts->number];
    *inside = (tw_affine){.constant = form.constant};
    for (int k = 0; k < form.count; k++) {
        int level = tw_tiled_level(t->cluster->survey, form.terms[k].index);
        tw_affine *part = level == TW_NO_LEVEL || is_whole ? inside : corner;
        part->terms[part->count++] = form.terms[k];
        for (; level > 0 && !is_whole && t->diagonals >> (level + 1) & 1; level++)
            r->levels |= 1U << level;
        r->levels |= level >= 0 && !is_whole ? 1U << level : 0;
        slice->level = part == corner && level > slice->level ? level : slice->level;
    }
    tw_span span, own;
    if (!tw_span_of_form(inside, &span) || span.extent == 0)
        return false;
    if (is_whole) {
        if (!tw_span_of_index(slice->facts->stage->indices[axis], &own) || span.first < own.first ||
            span.first + span.extent > own.first + own.extent)
            return false;
        span = slice->reach[axis] = own;
        r->is_exact = false;
    }
    corner->constant = span.first;
    inside->constant -= span.first;
    slice->extents[axis] = span.extent;
    return true;
}

/* The end of what a subscript reaches, in terms of the counters of the loops around the slice. */
static const tw_affine *find_end(const tw_tiled *t, tw_affine end, int level)
{
    for (int k = 0; k < end.count;) {
        tw_affine_term term = end.terms[k];
        int own = tw_tiled_level(t->cluster->survey, term.index);
        if (own != TW_NO_LEVEL && own <= level)
            k++;
        else if (tw_form_eliminate(&end, k, true))
            k = 0;
        else
            return NULL;
    }
    end.constant++;
    return end.count ? tw_arena_copy(t->copier.maker->arena, &end, 1, sizeof end) : NULL;
}

/* The axis is read only from minus `negated` on. */
static void start_late(const tw_tiled *t, tw_affine negated, int axis, tw_slice *slice)
{
    const tw_affine *end = find_end(t, negated, slice->level);
    tw_affine start = {.constant = 1};
    if (end && tw_affine_add(&start, end, -1) && tw_prove_ordered(&(tw_affine){0}, 0, &start))
        slice->starts[axis] = tw_arena_copy(t->copier.maker->arena, &start, 1, sizeof start);
}

/* A comparison that guards the consumer's reads bounds an axis that one of its indices runs along.
 * The slices that such a slice reads take that from its ranges. */
static void follow_guard(const tw_tiled *t, const tw_affine *inside, int axis, tw_slice *slice)
{
    if (inside->count != 1 || inside->terms[0].coefficient != 1 || slice->ends[axis])
        return;
    tw_affine rest = t->nesting ? (tw_affine){0} : *t->guard;
    int64_t sign = t->nesting ? 1 : tw_affine_coefficient(&rest, inside->terms[0].index);
    if ((sign != 1 && sign != -1) || !tw_affine_add(&rest, inside, -sign))
        return;
    const tw_affine *end = sign < 0 ? find_end(t, rest, slice->level) : NULL;
    if (end && tw_prove_ordered(end, 0, &(tw_affine){.constant = slice->extents[axis]}))
        slice->ends[axis] = end;
    if (sign > 0)
        start_late(t, rest, axis, slice);
}

static bool is_block(const tw_slice *slice, int axis)
{
    return slice->corner[axis].count > 0 && slice->extents[axis] > 1;
}

/* If the blocks of several axes make whole vectors, they go last. Reads that take the other axes in
 * different orders are then plain loads, and those that swap the blocks shuffle whole vectors. */
static bool puts_blocks_last(const tw_tiled *t, const tw_slice *slice)
{
    const tw_stage *stage = slice->facts->stage;
    if (t->choice->seed)
        return t->choice->seed >> 1 & 1;
    int64_t bytes = tw_types[stage->value->type].size, vector = t->choice->vector_bytes;
    int count = 0;
    for (int axis = 0; vector && axis < stage->index_count; axis++) {
        bytes = is_block(slice, axis) ? bytes * (slice->extents[axis] % vector) % vector : bytes;
        count += is_block(slice, axis);
    }
    return slice->facts->is_turned && slice->facts->reads > 1 && count > 1 && bytes == 0;
}

/* Of the blocks, those that divide into vectors best go last. */
static void order_axes(const tw_tiled *t, tw_slice *slice)
{
    int rank = slice->facts->stage->index_count;
    bool moves = puts_blocks_last(t, slice);
    int64_t keys[TW_MAX_RANK];
    slice->needs_turning =
        !moves && t->choice->vector_bytes && slice->facts->is_turned && slice->facts->reads > 2;
    slice->order = TW_NEW(t->copier.maker->arena, int, rank);
    for (int axis = 0; axis < rank; axis++) {
        int64_t extent = slice->extents[axis];
        keys[axis] = moves && is_block(slice, axis) ? extent & -extent : 0;
        int at = axis;
        for (; at > 0 && keys[slice->order[at - 1]] > keys[axis]; at--)
            slice->order[at] = slice->order[at - 1];
        slice->order[at] = axis;
    }
}

bool tw_box_place(tw_tiled *t, const tw_facts *facts, const tw_expr *const *subscripts,
                  tw_request *r)
{
    tw_arena *arena = t->copier.maker->arena;
    int rank = facts->stage->index_count;
    tw_affine *insides = TW_NEW(arena, tw_affine, rank);
    *r = (tw_request){.slice = {facts, TW_NEW(arena, tw_affine, rank), TW_NEW(arena, int64_t, rank),
                                .reach = TW_NEW(arena, tw_span, rank)},
                      .is_dense = true,
                      .is_exact = true};
    for (int axis = 0; axis < rank; axis++) {
        if (!place_axis(t, r, axis, subscripts[axis], &insides[axis]))
            return false;
        r->is_dense &= is_plain(&insides[axis], insides, axis);
    }
    order_axes(t, &r->slice);
    for (const int *axis = r->slice.order; axis < r->slice.order + rank; axis++)
        if (r->slice.extents[*axis] > 1)
            r->subscripts[r->rank++] = tw_maker_affine(t->copier.maker, &insides[*axis]);
    r->slice.ends = TW_NEW(arena, const tw_affine *, rank);
    r->slice.starts = TW_NEW(arena, const tw_affine *, rank);
    for (int axis = 0; t->choice->trims && r->slice.level > 0 && axis < rank; axis++) {
        r->slice.ends[axis] = find_end(t, insides[axis], r->slice.level);
        if (t->guard)
            follow_guard(t, &insides[axis], axis, &r->slice);
        r->slice.is_trimmed |= r->slice.ends[axis] || r->slice.starts[axis];
    }
    r->is_exact &= r->is_dense;
    return !facts->stage->bounded || tw_prove_inside(facts->stage, subscripts);
}

tw_stage tw_box_open(tw_maker *m, const tw_slice *slice, tw_context *context)
{
    const tw_stage *old = slice->facts->stage;
    const tw_index **indices = TW_NEW(m->arena, const tw_index *, old->index_count);
    const tw_expr **uses = TW_NEW(m->arena, const tw_expr *, old->index_count);
    int rank = 0;
    for (int k = 0; k < old->index_count; k++) {
        int axis = slice->order[k];
        tw_affine at = slice->corner[axis];
        if (slice->extents[axis] > 1) {
            tw_made_index *made = tw_maker_range(m, old->indices[axis]->name, slice->extents[axis]);
            if (slice->ends[axis])
                made->index.high = tw_maker_affine(m, slice->ends[axis]);
            if (slice->starts[axis])
                made->index.low = tw_maker_affine(m, slice->starts[axis]);
            at.terms[at.count++] = (tw_affine_term){&made->index, 1};
            indices[rank] = &made->index;
            uses[rank++] = made->use;
        }
        tw_context_bind(m, context, old->indices[axis], tw_maker_affine(m, &at));
    }
    return (tw_stage){.name = old->name,
                      .where = old->where,
                      .index_count = rank,
                      .indices = indices,
                      .subscripts = uses};
}
