/* Builds the loop over a stencil's tiles.
 *
 * Every tile has the same shape, and so the same kernels: the last along an index is moved back to
 * end where that does, and only its final assignment leaves out what the one before has written. */
#include "base/numbers.h"
#include "codegen/fusion/multiples.h"
#include "codegen/fusion/stencil.h"

/* Where a layer is in a tile: at these subscripts less `firsts`, and less the tile's origin. */
typedef struct {
    const tw_tensor *tensor; /* if it is stored */
    const tw_stage *stage;   /* if it is an inlined temporary */
    int64_t firsts[TW_MAX_STENCIL_RANK];
    int64_t row;           /* if the tensor's last axis holds rows end to end, their length; or 0 */
    const tw_index *slice; /* the counter of its loop over slices, or NULL */
} place;

typedef struct {
    tw_copier copier; /* first, so that its callback can find the rest */
    tw_maker *maker;
    const tw_stencil *stencil;
    place *places;
    const tw_expr *numbers[TW_MAX_STENCIL_RANK];  /* of the tile, along each index that is cut */
    const tw_index *origins[TW_MAX_STENCIL_RANK]; /* how far it lies from the first */
    const tw_tensor *new_values;                  /* or NULL, if the target is written at once */
} builder;

/* The part of a layer that one statement computes, in the first tile. */
typedef struct {
    int64_t firsts[TW_MAX_STENCIL_RANK], lengths[TW_MAX_STENCIL_RANK];
} box;

static void add(builder *b, tw_draft *draft, tw_statement statement)
{
    TW_PUSH(b->maker->arena, draft->statements, draft->count, statement);
}

static void add_origin(const builder *b, const tw_reach *axis, int64_t sign, tw_affine *form)
{
    int mover = tw_stencil_mover(b->stencil, axis);
    if (mover != TW_NONE)
        tw_affine_add(form, &(tw_affine){.count = 1, .terms = {{b->origins[mover], 1}}}, sign);
}

/* Whether there is room for only one of its slices. */
static bool is_thin(const builder *b, int n)
{
    return b->stencil->layers[n].leader != n;
}

static void add_slice(const builder *b, int n, int k, int64_t sign, tw_affine *form)
{
    if (k == b->stencil->layers[n].sliced)
        tw_affine_add(form, &(tw_affine){.count = 1, .terms = {{b->places[n].slice, 1}}}, sign);
}

static TW_OWN_FRAME const tw_expr **localise(builder *b, int n, const tw_expr *const *subscripts)
{
    const tw_layer *layer = &b->stencil->layers[n];
    const tw_expr **local = TW_NEW(b->maker->arena, const tw_expr *, layer->rank);
    tw_affine before = {0};
    for (int axis = 0; axis < layer->rank; axis++) {
        int k = layer->is_stored ? layer->order[axis] : axis;
        tw_affine form;
        tw_affine_match(subscripts[k], &form);
        form.constant -= b->places[n].firsts[k];
        add_origin(b, &layer->axes[k], -1, &form);
        if (is_thin(b, n))
            add_slice(b, n, k, -1, &form);
        bool is_joined = b->places[n].row && axis == layer->rank - 1;
        if (is_joined)
            tw_affine_add(&form, &before, b->places[n].row);
        local[axis - is_joined] = tw_maker_affine(b->maker, &form);
        before = form;
    }
    return local;
}

static const tw_expr *redirect(tw_copier *copier, tw_context context, const tw_expr *expr)
{
    builder *b = (builder *)copier;
    int n = tw_stencil_layer(b->stencil, expr);
    if (n == TW_NONE || (!b->places[n].tensor && !b->places[n].stage))
        return NULL;
    const tw_expr **subscripts =
        localise(b, n, tw_copy_list(copier, context, expr->args, expr->count));
    if (b->places[n].tensor)
        return tw_maker_read(b->maker, b->places[n].tensor, subscripts);
    tw_expr read = *expr;
    read.args = subscripts;
    read.stage = b->places[n].stage;
    return tw_maker_expr(b->maker, read);
}

static box whole_box(const tw_stencil *s, const tw_layer *layer)
{
    box whole;
    for (int k = 0; k < layer->rank; k++) {
        whole.firsts[k] = layer->axes[k].least;
        whole.lengths[k] = tw_stencil_length(s, &layer->axes[k]);
    }
    return whole;
}

/* What one pass of its loop computes. */
static box slice_box(const tw_stencil *s, const tw_layer *layer)
{
    box slice = whole_box(s, layer);
    if (layer->sliced != TW_NONE)
        slice.lengths[layer->sliced] = 1;
    return slice;
}

static box kept_box(const tw_stencil *s, int n)
{
    return (s->layers[n].leader == n ? whole_box : slice_box)(s, &s->layers[n]);
}

/* Gives the stage an index for each axis of the box, and returns the subscripts that they mean. */
static const tw_expr **open_box(builder *b, const tw_layer *layer, const box *part, tw_stage *stage,
                                tw_context *context)
{
    tw_maker *m = b->maker;
    const tw_index **indices = TW_NEW(m->arena, const tw_index *, layer->rank);
    const tw_expr **subscripts = TW_NEW(m->arena, const tw_expr *, layer->rank);
    for (int k = 0; k < layer->rank; k++) {
        const char *name =
            layer->stage ? layer->stage->indices[k]->name : tw_arena_format(m->arena, "axis%d", k);
        indices[k] = &tw_maker_range(m, name, part->lengths[k])->index;
        tw_affine form = {part->firsts[k], 1, {{indices[k], 1}}};
        add_origin(b, &layer->axes[k], 1, &form);
        add_slice(b, (int)(layer - b->stencil->layers), k, 1, &form);
        subscripts[k] = tw_maker_affine(m, &form);
        if (layer->stage)
            tw_context_bind(m, context, layer->stage->indices[k], subscripts[k]);
    }
    *stage = (tw_stage){tw_layer_name(layer), .index_count = layer->rank, .indices = indices};
    return subscripts;
}

static const tw_expr **in_new_values(builder *b, const tw_expr *const *subscripts)
{
    const tw_layer *last = &b->stencil->layers[b->stencil->count - 1];
    const tw_expr **moved = TW_NEW(b->maker->arena, const tw_expr *, last->rank);
    for (int k = 0; k < last->rank; k++) {
        tw_affine form;
        tw_affine_match(subscripts[k], &form);
        form.constant -= last->axes[k].least;
        moved[k] = tw_maker_affine(b->maker, &form);
    }
    return moved;
}

static const tw_expr *copy_formula(builder *b, const tw_layer *layer, tw_context context)
{
    const tw_expr *value = tw_copy_expr(&b->copier, context, layer->stage->value);
    return layer->adds_multiples ? tw_multiples_rewrite(b->maker, value) : value;
}

static const tw_stage *define(builder *b, tw_draft *draft, const tw_layer *layer, const box *part)
{
    tw_stage stage;
    tw_context context = {0};
    open_box(b, layer, part, &stage, &context);
    stage.value = copy_formula(b, layer, context);
    stage.is_cheap = true;
    stage.original = layer->is_shared ? layer->stage : NULL;
    add(b, draft, tw_maker_statement(b->maker, stage));
    return draft->statements[draft->count - 1].stage;
}

/* An assignment's own formula may be rounded otherwise than a temporary's, so that of a shared
 * layer stays in one. */
static const tw_expr *read_copy(builder *b, const tw_layer *layer, const tw_stage *copy,
                                const tw_stage *reader)
{
    const tw_expr **point = TW_NEW(b->maker->arena, const tw_expr *, layer->rank);
    for (int k = 0; k < layer->rank; k++)
        point[k] = tw_maker_affine(b->maker, &(tw_affine){0, 1, {{reader->indices[k], 1}}});
    tw_expr read = *layer->read;
    read.args = point;
    read.stage = copy;
    return tw_maker_expr(b->maker, read);
}

static void add_box(builder *b, tw_draft *draft, int n, const box *part)
{
    const tw_layer *layer = &b->stencil->layers[n];
    tw_stage stage;
    tw_context context = {0};
    const tw_expr **subscripts = open_box(b, layer, part, &stage, &context);
    if (layer->stage) {
        stage.value = layer->is_shared ? read_copy(b, layer, define(b, draft, layer, part), &stage)
                                       : copy_formula(b, layer, context);
    } else {
        tw_expr read = *layer->read;
        read.args = subscripts;
        stage.value = tw_maker_expr(b->maker, read);
    }
    if (layer->read) {
        stage.target = b->places[n].tensor;
        stage.subscripts = localise(b, n, subscripts);
    } else if (b->new_values) {
        stage.target = b->new_values;
        stage.subscripts = in_new_values(b, subscripts);
    } else {
        stage.target = layer->stage->target;
        stage.subscripts =
            tw_copy_list(&b->copier, context, layer->stage->subscripts, stage.target->rank);
        stage.assignment = layer->stage->assignment;
    }
    add(b, draft, tw_maker_statement(b->maker, stage));
}

/* An index that picks has a statement for each of its values, in which the pick is known. */
static void add_components(builder *b, tw_draft *draft, int n, box part, unsigned picks)
{
    if (!picks) {
        add_box(b, draft, n, &part);
        return;
    }
    int k = __builtin_ctz(picks);
    int64_t end = part.firsts[k] + part.lengths[k];
    for (part.lengths[k] = 1; part.firsts[k] < end; part.firsts[k]++)
        add_components(b, draft, n, part, picks & (picks - 1));
}

/* Rows are whole cache lines, which start at the same points in every layer. Joined ones always end
 * in a gap: otherwise a kernel would take the next axis as part of them, and not see its shifts. */
static void make_tensor(builder *b, int n, box kept)
{
    const tw_stencil *s = b->stencil;
    const tw_layer *layer = &s->layers[n];
    int k = layer->order[layer->rank - 1], rank = layer->rank;
    int64_t extents[TW_MAX_STENCIL_RANK] = {0};
    for (int axis = 0; axis < rank; axis++)
        extents[axis] = kept.lengths[layer->order[axis]];
    if (layer->joins_rows && rank > 1) {
        b->places[n].row = extents[--rank];
        extents[rank - 1] = tw_round_up(extents[rank - 1] * extents[rank] + 1, s->lanes);
    } else if (layer->axes[k].follows && kept.lengths[k] >= s->lanes) {
        int64_t start = s->layers[s->count - 1].axes[__builtin_ctz(layer->axes[k].follows)].least;
        int64_t ahead = kept.firsts[k] - start;
        ahead -= tw_divide_down(ahead, s->lanes) * s->lanes;
        b->places[n].firsts[k] -= ahead;
        extents[rank - 1] = tw_round_up(kept.lengths[k] + ahead, s->lanes);
    }
    tw_tensor *tensor =
        tw_maker_tensor(b->maker, tw_layer_name(layer), layer->read->type, rank, extents);
    tensor->is_private = tensor->is_fleeting = true;
    tensor->is_gradual = layer->sliced != TW_NONE && !is_thin(b, n);
    b->places[n].tensor = tensor;
}

static void add_layer(builder *b, tw_draft *draft, int n)
{
    const tw_layer *layer = &b->stencil->layers[n];
    place *at = &b->places[n];
    box part = slice_box(b->stencil, layer);
    for (int k = 0; k < layer->rank; k++)
        at->firsts[k] = part.firsts[k];
    if (layer->is_stored) {
        make_tensor(b, n, kept_box(b->stencil, n));
        add_components(b, draft, n, part, layer->takes_sites ? 0 : layer->components);
    } else if (layer->stage) {
        at->stage = define(b, draft, layer, &part);
    }
}

static const tw_expr *apply(builder *b, tw_op op, const tw_expr *x, int64_t y)
{
    return tw_maker_apply(b->maker, op, x, tw_maker_integer(b->maker, y));
}

static tw_block block_of(tw_draft draft)
{
    return (tw_block){draft.count, draft.statements};
}

/* The statement itself, with a branch for the last tile along each index from `k` on. */
static void add_result(builder *b, tw_draft *draft, box part, int k)
{
    const tw_stencil *s = b->stencil;
    while (k < s->stage->index_count &&
           (s->extents[k] % s->blocks[k] == 0 || k == s->layers[s->count - 1].sliced))
        k++;
    if (k == s->stage->index_count) {
        add_components(b, draft, s->count - 1, part, s->layers[s->count - 1].components);
        return;
    }
    tw_draft full = {0}, last = {0};
    add_result(b, &full, part, k + 1);
    part.lengths[k] = s->extents[k] % s->blocks[k];
    part.firsts[k] += s->blocks[k] - part.lengths[k];
    add_result(b, &last, part, k + 1);
    add(b, draft,
        (tw_statement){TW_STATEMENT_BRANCH, b->maker->where,
                       .condition = apply(b, TW_OP_LT, b->numbers[k], s->extents[k] / s->blocks[k]),
                       .body = block_of(full), .otherwise = block_of(last)});
}

/* An origin is the counter of a loop of one pass, so that subscripts stay affine. */
static void make_origins(builder *b, const tw_expr *tile)
{
    const tw_stencil *s = b->stencil;
    for (int k = s->stage->index_count - 1; k >= 0; k--) {
        int64_t count = tw_divide_up(s->extents[k], s->blocks[k]);
        if (count == 1)
            continue;
        b->numbers[k] = apply(b, TW_OP_MOD, tile, count);
        tile = apply(b, TW_OP_FLOOR_DIV, tile, count);
        const tw_expr *origin =
            apply(b, TW_OP_MIN, apply(b, TW_OP_MUL, b->numbers[k], s->blocks[k]),
                  s->extents[k] - s->blocks[k]);
        const char *name = tw_arena_format(b->maker->arena, "first_%s", s->stage->indices[k]->name);
        b->origins[k] =
            &tw_maker_index(b->maker, name, origin, apply(b, TW_OP_ADD, origin, 1))->index;
    }
}

static tw_draft wrap(builder *b, tw_draft body, const tw_index *counter, bool is_independent)
{
    tw_draft loop = {0};
    add(b, &loop,
        (tw_statement){TW_STATEMENT_REPEAT, b->maker->where, .counter = counter,
                       .body = block_of(body), .is_independent = is_independent});
    return loop;
}

static int64_t count_tiles(const tw_stencil *s)
{
    int64_t tiles = 1;
    for (int k = 0; k < s->stage->index_count; k++)
        tiles *= tw_divide_up(s->extents[k], s->blocks[k]);
    return tiles;
}

/* The statement's own slices leave out what the tile before has written. */
static const tw_index *make_slice_counter(builder *b, int leader)
{
    const tw_stencil *s = b->stencil;
    const tw_layer *layer = &s->layers[leader];
    int k = layer->sliced;
    const tw_expr *first = tw_maker_integer(b->maker, 0);
    if (!layer->read && s->extents[k] % s->blocks[k]) {
        first = apply(b, TW_OP_MUL, b->numbers[k], s->blocks[k]);
        first = apply(b, TW_OP_MAX, apply(b, TW_OP_SUB, first, s->extents[k] - s->blocks[k]), 0);
    }
    const tw_expr *end = tw_maker_integer(b->maker, tw_stencil_length(s, &layer->axes[k]));
    return &tw_maker_index(b->maker, "slice", first, end)->index;
}

/* A layer and those that it leads, in their loop if they have one. */
static void add_led(builder *b, tw_draft *draft, int leader)
{
    const tw_stencil *s = b->stencil;
    const tw_layer *own = &s->layers[leader];
    const tw_index *slice = own->sliced == TW_NONE ? NULL : make_slice_counter(b, leader);
    tw_draft body = {0};
    for (int n = 0; n <= leader; n++) {
        if (s->layers[n].leader != leader)
            continue;
        b->places[n].slice = slice;
        if (s->layers[n].read)
            add_layer(b, &body, n);
    }
    if (!own->read) {
        if (s->reads_target && (count_tiles(s) > 1 || own->components || slice))
            b->new_values = tw_maker_tensor(b->maker, "new-values", s->stage->value->type,
                                            own->rank, s->extents);
        add_result(b, &body, slice_box(s, own), 0);
    }
    body = slice ? wrap(b, body, slice, false) : body;
    for (int k = 0; k < body.count; k++)
        add(b, draft, body.statements[k]);
}

static void add_write_back(builder *b, tw_draft *draft)
{
    tw_stage stage = *b->stencil->stage;
    const tw_index **indices = TW_NEW(b->maker->arena, const tw_index *, stage.index_count);
    const tw_expr *point[TW_MAX_STENCIL_RANK] = {0};
    tw_context context = {0};
    for (int k = 0; k < stage.index_count; k++) {
        indices[k] = tw_copy_index(&b->copier, &context, stage.indices[k]);
        point[k] = tw_context_find(context, stage.indices[k]);
    }
    stage.indices = indices;
    stage.subscripts = tw_copy_list(&b->copier, context, stage.subscripts, stage.target->rank);
    stage.value = tw_maker_read(b->maker, b->new_values, in_new_values(b, point));
    add(b, draft, tw_maker_statement(b->maker, stage));
}

void tw_stencil_build(tw_maker *m, const tw_stencil *s, const tw_fusion_options *options,
                      tw_draft *draft, tw_fusion *fusion)
{
    builder *b = TW_NEW(m->arena, builder, 1);
    *b = (builder){{m, .replace = redirect}, m, s, .places = TW_NEW(m->arena, place, s->count)};
    const tw_layer *last = &s->layers[s->count - 1];
    m->where = s->stage->where;
    int64_t tiles = count_tiles(s);
    const tw_made_index *tile = tw_maker_range(m, "tile", tiles);
    make_origins(b, tile->use);
    tw_draft body = {0};
    bool has_slices = false; /* outside a loop over tiles, theirs would be taken for time loops */
    for (int n = 0; n < s->count; n++) {
        has_slices |= s->layers[n].sliced != TW_NONE;
        if (s->layers[n].leader == n)
            add_led(b, &body, n);
    }
    for (int k = last->rank - 1; k >= 0; k--)
        body = b->origins[k] ? wrap(b, body, b->origins[k], false) : body;
    if (tiles > 1 || has_slices)
        body = wrap(b, body, &tile->index, !tw_target_is_gpu(options->target));
    for (int k = 0; k < body.count; k++)
        add(b, draft, body.statements[k]);
    if (b->new_values)
        add_write_back(b, draft);
    tw_stencil_describe(m->arena, s, fusion);
}
