/* Remainders and diagonals would each double the bodies of a nest. A sum can do without them, by
 * taking whole blocks and leaving out the terms that do not belong. */
#include "base/numbers.h"
#include "codegen/fusion/tiled.h"

const tw_expr *tw_condition_join(tw_maker *m, const tw_expr *first, const tw_expr *second)
{
    if (!first || !second)
        return first ? first : second;
    return tw_maker_apply(m, TW_OP_AND, first, second);
}

static void require(tw_maker *m, tw_piece *piece, tw_op op, const tw_affine *bound)
{
    const tw_expr *args[] = {piece->value, tw_maker_affine(m, bound)};
    tw_expr test = {.op = op, .type = TW_I64, .count = 2, .args = args};
    piece->mask = tw_condition_join(m, piece->mask, tw_maker_expr(m, test));
}

/* The number of the block that a bound plus `offset` lies in, at most or at least, in one pass of
 * the loops outside. NULL if the bound follows a loop of the spec's own. */
static const tw_expr *block_of(tw_tiled *t, tw_affine bound, int64_t offset, int64_t block,
                               bool most)
{
    tw_maker *m = t->copier.maker;
    for (int k = 0; k < bound.count;) {
        int level = tw_tiled_level(t->cluster->survey, bound.terms[k].index);
        if (level == 0 || (level == TW_NO_LEVEL && !tw_form_eliminate(&bound, k, most)))
            return NULL;
        k = level == TW_NO_LEVEL ? 0 : k + 1;
    }
    bound.constant += offset;
    if (!bound.count)
        return tw_maker_integer(m, bound.constant / block);
    return tw_maker_apply(m, TW_OP_FLOOR_DIV, tw_maker_affine(m, &bound),
                          tw_maker_integer(m, block));
}

int tw_range_mask(tw_tiled *t, const tw_range *range, const char *name, int64_t block, int level,
                  tw_piece *piece)
{
    tw_maker *m = t->copier.maker;
    tw_span lows, highs;
    if (!tw_span_of_form(&range->low, &lows) || !tw_span_of_form(&range->high, &highs))
        return 0;
    int64_t origin = lows.first, extent = highs.first + highs.extent - 1 - origin;
    *piece = (tw_piece){.block = block, .length = block, .origin = origin, .end = origin};
    piece->low = block_of(t, range->low, -origin, block, false);
    piece->high = block_of(t, range->high, block - 1 - origin, block, true);
    if (extent < block || !piece->low || !piece->high)
        return 0;
    piece->anchor = piece->counter = tw_maker_range(m, name, tw_divide_up(extent, block));
    piece->counter->level = level;
    tw_affine own = {origin, 1, {{&piece->counter->index, block}}}, at = own;
    if (extent % block) {
        piece->start = tw_maker_range(m, name, extent - block + 1);
        piece->start->level = level;
        at.terms[0] = (tw_affine_term){&piece->start->index, 1};
    }
    piece->inner = tw_maker_range(m, name, block);
    at.terms[at.count++] = (tw_affine_term){&piece->inner->index, 1};
    piece->value = tw_maker_affine(m, &at);
    if (piece->start)
        require(m, piece, TW_OP_GE, &own);
    if (range->low.count)
        require(m, piece, TW_OP_GE, &range->low);
    if (range->high.count)
        require(m, piece, TW_OP_LT, &range->high);
    return 1;
}

/* `start` is the counter of a loop of one pass. */
void tw_piece_finish(tw_maker *m, const tw_piece *piece, tw_statement *loop)
{
    if (!piece->low)
        return;
    piece->counter->index.low = piece->low;
    piece->counter->index.high = piece->high;
    if (!piece->start)
        return;
    tw_index *start = &piece->start->index;
    tw_affine own = {0, 1, {{&piece->counter->index, piece->block}}};
    start->low = tw_maker_apply(m, TW_OP_MIN, tw_maker_affine(m, &own),
                                tw_maker_integer(m, start->high->constant.integer - 1));
    start->high = tw_maker_apply(m, TW_OP_ADD, start->low, tw_maker_integer(m, 1));
    tw_statement inner = {
        .kind = TW_STATEMENT_REPEAT, .where = loop->where, .counter = start, .body = loop->body};
    loop->body = (tw_block){1, tw_arena_copy(m->arena, &inner, 1, sizeof inner)};
}
