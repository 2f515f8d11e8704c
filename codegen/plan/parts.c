/* A formula's width is the number of reduced indices in it, with its temporaries written out. A
 * part is a new temporary over the indices that are free in it, so nothing needs renaming. */
#include "codegen/plan/parts.h"

#include <math.h>

enum {
    WIDEST = 28,    /* which leaves room for the axes of any tensor */
    PART_WIDTH = 16 /* of a part of a product; the order within a part is optimised */
};

typedef struct {
    const tw_expr *expr;
    int width;
} piece;

typedef struct {
    const tw_stage *stage;
    int width;
} rewritten;

typedef struct {
    const tw_cutter *cutter;
    tw_arena *arena;
    rewritten *stages[2]; /* by whether it is read in order, and by stage id */
    bool in_order;
    int stored;
} cutting;

typedef struct {
    int count;
    const tw_expr **uses; /* one for each index */
} index_set;

static void *copy_of(const cutting *c, const void *items, int count, size_t size)
{
    return tw_arena_copy(c->arena, items, (size_t)count, size);
}

static int find_index(const index_set *set, const tw_index *index)
{
    int at = set->count - 1;
    while (at >= 0 && set->uses[at]->index != index)
        at--;
    return at;
}

/* Adds the indices that `expr` uses but does not bind, loop counters aside. */
static void add_free(const cutting *c, const tw_expr *expr, index_set *set)
{
    if (expr->op == TW_OP_INDEX && !c->cutter->homes->counters[expr->index->id].exists &&
        find_index(set, expr->index) == TW_NONE)
        TW_PUSH(c->arena, set->uses, set->count, expr);
    for (int i = 0; i < expr->count; i++)
        add_free(c, expr->args[i], set);
    for (int i = expr->op == TW_OP_REDUCE ? expr->index_count - 1 : TW_NONE; i >= 0; i--) {
        int at = find_index(set, expr->indices[i]);
        if (at != TW_NONE)
            set->uses[at] = set->uses[--set->count];
        add_free(c, expr->indices[i]->low, set);
        add_free(c, expr->indices[i]->high, set);
    }
}

/* Replaces a piece with a read of its stored value, if it can be stored. */
static bool store(cutting *c, piece *p)
{
    index_set free = {0};
    add_free(c, p->expr, &free);
    const tw_index **indices = TW_NEW(c->arena, const tw_index *, free.count);
    for (int i = 0; i < free.count; i++)
        indices[i] = free.uses[i]->index;
    tw_stage *stage = TW_NEW(c->arena, tw_stage, 1);
    *stage = (tw_stage){"part-of-a-statement", .where = p->expr->where, .index_count = free.count,
                        .indices = indices, .value = p->expr};
    if (!c->cutter->define(c->cutter->context, stage, true, c->in_order))
        return false;
    tw_expr read = {TW_OP_TEMPORARY, p->expr->type, p->expr->id,   p->expr->where,
                    free.count,      free.uses,     .stage = stage};
    *p = (piece){copy_of(c, &read, 1, sizeof read), 0};
    c->stored++;
    return true;
}

/* Stores the widest pieces until the rest fit in `room`, and returns their width. */
static int narrow(cutting *c, piece *pieces, int count, int room)
{
    for (;;) {
        int widest = 0, total = 0;
        for (int i = 0; i < count; i++) {
            total += pieces[i].width;
            widest = pieces[i].width > pieces[widest].width ? i : widest;
        }
        if (total <= room || !total || !store(c, &pieces[widest]))
            return total < TW_MAX_AXES ? total : TW_MAX_AXES;
    }
}

/* A sum of a product, from which one part after another is taken. */
typedef struct {
    tw_expr sum; /* with the indices that are left */
    int count;
    piece *factors;
    index_set *sets;       /* by factor */
    int *holders, *inside; /* by index id: the factors that have it, and those in the part */
    bool *is_summed;
} network;

static piece cut(cutting *c, const tw_expr *expr);

static void add_factors(cutting *c, network *n, const tw_expr *expr)
{
    if (expr->op == TW_OP_MUL) {
        add_factors(c, n, expr->args[0]);
        add_factors(c, n, expr->args[1]);
    } else {
        piece factor = cut(c, expr);
        TW_PUSH(c->arena, n->factors, n->count, factor);
    }
}

static void count_holders(const cutting *c, network *n)
{
    int index_count = c->cutter->homes->program->index_count;
    n->holders = TW_NEW(c->arena, int, index_count);
    n->inside = TW_NEW(c->arena, int, index_count);
    n->is_summed = TW_NEW(c->arena, bool, index_count);
    n->sets = TW_NEW(c->arena, index_set, n->count);
    for (int f = 0; f < n->count; f++) {
        add_free(c, n->factors[f].expr, &n->sets[f]);
        for (int i = 0; i < n->sets[f].count; i++)
            n->holders[n->sets[f].uses[i]->index->id]++;
    }
    for (int i = 0; i < n->sum.index_count; i++)
        n->is_summed[n->sum.indices[i]->id] = true;
}

/* The logarithm of how much larger the part gets by taking a factor; far more if they share no sum.
 */
static double growth(const network *n, int f)
{
    double change = 0, apart = 1e6;
    for (int i = 0; i < n->sets[f].count; i++) {
        const tw_index *index = n->sets[f].uses[i]->index;
        int64_t first, extent = 1;
        (void)tw_index_range(index, &first, &extent);
        int inside = n->inside[index->id];
        bool closes = n->is_summed[index->id] && inside + 1 == n->holders[index->id];
        change += log((double)extent + 1) * (!inside - closes);
        apart = inside && n->is_summed[index->id] ? 0 : apart;
    }
    return change + apart;
}

static const tw_expr *multiply(const cutting *c, const tw_expr *a, const tw_expr *b)
{
    if (!a)
        return b;
    const tw_expr *args[] = {a, b};
    tw_expr product = {TW_OP_MUL, b->type, b->id,
                       b->where,  2,       .args = copy_of(c, args, 2, sizeof(tw_expr *))};
    return copy_of(c, &product, 1, sizeof product);
}

static const tw_expr *close_sum(const cutting *c, tw_expr sum, const tw_expr *term)
{
    sum.args = copy_of(c, &term, 1, sizeof(tw_expr *));
    return sum.index_count ? copy_of(c, &sum, 1, sizeof sum) : term;
}

/* Grows a part from the first factor, and makes it the first factor. */
static bool take_part(cutting *c, network *n)
{
    count_holders(c, n);
    tw_expr sum = n->sum;
    const tw_index **closed = NULL, **open = NULL;
    const tw_expr *term = NULL;
    int closed_count = 0, open_count = 0, width = 0;
    for (int f = 0; n->count > 0 && closed_count + width < PART_WIDTH;) {
        for (int other = 0; term && other < n->count; other++)
            f = other == 0 || growth(n, other) < growth(n, f) ? other : f;
        term = multiply(c, term, n->factors[f].expr);
        width += n->factors[f].width;
        for (int i = 0; i < n->sets[f].count; i++) {
            const tw_index *index = n->sets[f].uses[i]->index;
            if (++n->inside[index->id] == n->holders[index->id] && n->is_summed[index->id])
                TW_PUSH(c->arena, closed, closed_count, index);
        }
        for (n->count--; f < n->count; f++) {
            n->factors[f] = n->factors[f + 1];
            n->sets[f] = n->sets[f + 1];
        }
    }
    for (int i = 0; i < n->sum.index_count; i++) {
        int id = n->sum.indices[i]->id;
        if (!n->inside[id] || n->inside[id] < n->holders[id])
            TW_PUSH(c->arena, open, open_count, n->sum.indices[i]);
    }
    sum.indices = closed;
    sum.index_count = closed_count;
    n->sum.indices = open;
    n->sum.index_count = open_count;
    for (int f = n->count++; f > 0; f--)
        n->factors[f] = n->factors[f - 1];
    n->factors[0] = (piece){close_sum(c, sum, term), closed_count + width};
    return closed_count + width > 0 && store(c, &n->factors[0]);
}

static bool is_network(const cutting *c, const tw_expr *expr)
{
    bool plain = expr->op == TW_OP_REDUCE && expr->reducer == TW_REDUCE_SUM && expr->count == 1 &&
                 expr->args[0]->op == TW_OP_MUL && expr->args[0]->type == expr->type &&
                 expr->index_count > WIDEST && !c->in_order;
    int64_t first, extent;
    for (int i = 0; plain && i < expr->index_count; i++)
        plain = tw_index_range(expr->indices[i], &first, &extent);
    return plain;
}

static TW_OWN_FRAME piece cut_network(cutting *c, const tw_expr *expr)
{
    network n = {.sum = *expr};
    add_factors(c, &n, expr->args[0]);
    while (n.sum.index_count > WIDEST && take_part(c, &n))
        continue;
    int width = narrow(c, n.factors, n.count, WIDEST - n.sum.index_count);
    const tw_expr *term = NULL;
    for (int f = 0; f < n.count; f++)
        term = multiply(c, term, n.factors[f].expr);
    return (piece){close_sum(c, n.sum, term), width + n.sum.index_count};
}

/* A temporary that is not stored gets a copy for this statement, which reads the parts of it. */
static TW_OWN_FRAME rewritten cut_temporary(cutting *c, const tw_stage *stage)
{
    const tw_home *home = &c->cutter->homes->temporaries[stage->id];
    bool was_in_order = c->in_order, in_order = was_in_order || home->is_shared;
    rewritten *made = &c->stages[in_order][stage->id];
    if (home->exists || made->stage)
        return made->stage ? *made : (rewritten){stage, 0};
    c->in_order = in_order;
    tw_stage *copy = copy_of(c, stage, 1, sizeof *stage);
    piece value = cut(c, stage->value);
    c->in_order = was_in_order;
    copy->value = value.expr;
    bool is_stored =
        c->cutter->define(c->cutter->context, copy, value.width >= PART_WIDTH, in_order);
    c->stored += is_stored;
    return *made = (rewritten){copy, is_stored ? 0 : value.width};
}

static piece cut(cutting *c, const tw_expr *expr)
{
    if (is_network(c, expr))
        return cut_network(c, expr);
    tw_expr *copy = copy_of(c, expr, 1, sizeof *expr);
    int own = expr->op == TW_OP_REDUCE ? expr->index_count : 0;
    if (expr->op == TW_OP_TEMPORARY) {
        rewritten temporary = cut_temporary(c, expr->stage);
        copy->stage = temporary.stage;
        own = temporary.width;
    }
    piece *pieces = TW_NEW(c->arena, piece, expr->count);
    const tw_expr **args = TW_NEW(c->arena, const tw_expr *, expr->count);
    for (int i = 0; i < expr->count; i++)
        pieces[i] = cut(c, expr->args[i]);
    int width = own + narrow(c, pieces, expr->count, WIDEST - own);
    for (int i = 0; i < expr->count; i++)
        args[i] = pieces[i].expr;
    copy->args = args;
    return (piece){width || expr->count || expr->op == TW_OP_TEMPORARY ? copy : expr, width};
}

const tw_stage *tw_parts_cut(const tw_cutter *cutter, const tw_stage *stage)
{
    int count = cutter->homes->program->stage_count;
    cutting c = {cutter, cutter->arena,
                 .stages = {TW_NEW(cutter->arena, rewritten, count),
                            TW_NEW(cutter->arena, rewritten, count)}};
    tw_stage *copy = copy_of(&c, stage, 1, sizeof *stage);
    copy->value = cut(&c, stage->value).expr;
    return c.stored ? copy : stage;
}
