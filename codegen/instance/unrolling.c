/* One walk over a formula and the temporaries in it, which marks the indices that pick. */
#include "codegen/instance/unrolling.h"

#include "base/numbers.h"

enum {
    SLOTS = 256,
    LARGEST_TABLE = 1024,
    LONGEST_INDEX = 32, /* also the most components, and the most terms of a sum without a pick */
    MOST_TERMS = 128,
    LONGEST_COMPANION = 4, /* an index that picks nothing, such as a colour */
    DEEPEST_SUBSCRIPT = 8
};

/* What is known of an expression or an index. */
typedef struct note {
    const void *key;
    bool folds, is_strict;
    bool picks, is_shifted, is_unrolled;
    struct note *next;
} note;

typedef struct {
    const tw_stage *stage;
    bool is_local;
} temporary_read;

struct tw_unrolling {
    tw_arena *arena;
    const tw_home *temporaries;
    note *notes[SLOTS];
    temporary_read *reads;
    const tw_expr **sums; /* that are short enough to write out */
    int read_count, sum_count;
    bool gains, has_loop;
};

static note *find(const tw_unrolling *u, const void *key)
{
    note *n = u ? u->notes[(uintptr_t)key / 16 % SLOTS] : NULL;
    while (n && n->key != key)
        n = n->next;
    return n;
}

static note *enter(tw_unrolling *u, const void *key)
{
    note **slot = &u->notes[(uintptr_t)key / 16 % SLOTS], *n = find(u, key);
    return n ? n : (*slot = tw_arena_copy(u->arena, &(note){key, .next = *slot}, 1, sizeof *n));
}

/* 0 if it is not a short constant. */
static int64_t short_extent(const tw_index *index)
{
    int64_t first, extent;
    return tw_index_range(index, &first, &extent) && extent <= LONGEST_INDEX ? extent : 0;
}

static bool is_small_table(const tw_expr *expr)
{
    return expr->op == TW_OP_READ && expr->tensor->table &&
           tw_axes_volume(expr->tensor->extents, TW_AXIS(expr->count) - 1) <= LARGEST_TABLE;
}

/* Whether a subscript is a constant once its indices are. A loop's counter has no note. */
static bool is_knowable(const tw_unrolling *u, const tw_expr *expr, int depth)
{
    if (expr->op == TW_OP_INDEX)
        return find(u, expr->index) && short_extent(expr->index);
    bool is_known = depth < DEEPEST_SUBSCRIPT &&
                    (expr->op == TW_OP_CONSTANT || expr->op > TW_OP_REDUCE || is_small_table(expr));
    for (int i = 0; is_known && i < expr->count; i++)
        is_known = is_knowable(u, expr->args[i], depth + 1);
    return is_known;
}

/* Marks the indices in a subscript as picking, or else as shifted. */
static void mark(tw_unrolling *u, const tw_expr *expr, bool picks, int depth)
{
    note *n = expr->op == TW_OP_INDEX ? find(u, expr->index) : NULL;
    if (n) {
        n->picks |= picks;
        n->is_shifted |= !picks && depth > 0;
        u->gains |= n->picks && n->is_shifted;
    }
    for (int i = 0;
         depth < DEEPEST_SUBSCRIPT && (picks || expr->op > TW_OP_REDUCE) && i < expr->count; i++)
        mark(u, expr->args[i], picks, depth + 1);
}

/* A table of other numbers is best read along vectors, unless it weighs shifted reads. */
static bool has_cheap_entries(const tw_tensor *table)
{
    const char *entry = table->table;
    bool has = tw_type_is_integer(table->type);
    for (int64_t n = tw_axes_volume(table->extents, TW_AXIS(table->rank) - 1); !has && n > 0; n--) {
        tw_value value = tw_value_load(table->type, entry);
        double size = value.real + value.imag;
        has = (value.real == 0 || value.imag == 0) && (size == 0 || size * size == 1);
        entry += tw_types[table->type].size;
    }
    return has;
}

static bool visit_pick(tw_unrolling *u, const tw_expr *expr)
{
    int count = expr->op == TW_OP_PICK ? 1 : expr->count;
    for (int i = 0; i < count; i++)
        if (!is_knowable(u, expr->args[i], 0))
            return false;
    for (int i = 0; i < count; i++) {
        mark(u, expr->args[i], true, 0);
        u->gains = u->gains || (expr->args[i]->op != TW_OP_CONSTANT &&
                                (expr->op == TW_OP_PICK || has_cheap_entries(expr->tensor)));
    }
    return true;
}

static bool visit(tw_unrolling *u, const tw_expr *expr);

static bool visit_stage(tw_unrolling *u, const tw_stage *stage)
{
    for (int i = 0; i < stage->index_count; i++)
        enter(u, stage->indices[i]);
    for (int i = 0; i < stage->index_count; i++) {
        visit(u, stage->indices[i]->low);
        visit(u, stage->indices[i]->high);
    }
    visit(u, stage->condition);
    return visit(u, stage->value);
}

static bool is_opened(const tw_unrolling *u, const tw_expr *expr)
{
    return expr->op == TW_OP_TEMPORARY &&
           !(u->temporaries && u->temporaries[expr->stage->id].exists);
}

/* A scalar is made once, whatever loops it takes. */
static bool visit_temporary(tw_unrolling *u, const tw_expr *read)
{
    bool had_loop = u->has_loop, gained = u->gains;
    bool folds = visit_stage(u, read->stage), is_local = read->count > 0;
    if (read->count == 0) {
        u->has_loop = had_loop;
        u->gains = gained;
    }
    for (int i = 0; i < read->count; i++) {
        const tw_expr *subscript = read->args[i];
        const note *own = find(u, read->stage->indices[i]);
        bool is_known = is_knowable(u, subscript, 0);
        if (own->picks && is_known)
            mark(u, subscript, true, 0);
        mark(u, subscript, false, own->is_shifted);
        is_local &= own->picks ? is_known : subscript->op <= TW_OP_INDEX;
    }
    TW_PUSH(u->arena, u->reads, u->read_count, ((temporary_read){read->stage, is_local}));
    return folds;
}

/* Whether it can be written out. */
static bool visit_reduction(tw_unrolling *u, const tw_expr *reduction, bool folds)
{
    int64_t terms = 1;
    for (int i = 0; i < reduction->index_count; i++)
        terms = tw_min(terms * short_extent(reduction->indices[i]), MOST_TERMS + 1);
    bool is_short = reduction->reducer <= TW_REDUCE_MAX && terms > 0 &&
                    terms <= (folds ? MOST_TERMS : LONGEST_INDEX);
    if (is_short)
        TW_PUSH(u->arena, u->sums, u->sum_count, reduction);
    u->has_loop |= !is_short;
    return is_short;
}

static bool visit(tw_unrolling *u, const tw_expr *expr)
{
    if (!expr || find(u, expr))
        return expr && find(u, expr)->folds;
    note *n = enter(u, expr);
    for (int i = 0; expr->op == TW_OP_REDUCE && i < expr->index_count; i++) {
        enter(u, expr->indices[i]);
        visit(u, expr->indices[i]->low);
        visit(u, expr->indices[i]->high);
    }
    for (int i = 0; i < expr->count; i++)
        n->folds |= visit(u, expr->args[i]);
    if ((expr->op == TW_OP_PICK && !expr->is_joint) || is_small_table(expr))
        n->folds |= visit_pick(u, expr);
    else if (is_opened(u, expr))
        n->folds |= visit_temporary(u, expr);
    else if (expr->op == TW_OP_REDUCE)
        n->is_unrolled = visit_reduction(u, expr, n->folds);
    else
        for (int i = 0; expr->op < TW_OP_REDUCE && i < expr->count; i++)
            mark(u, expr->args[i], false, /* lanes, like shifted indices, are no components */
                 expr->op == TW_OP_READ && expr->tensor->spread >> i & 1);
    return n->folds;
}

/* Another kernel may compute the same elements without knowing the entries, so here they must round
 * as they are written. */
static void restrain(tw_unrolling *u, const tw_expr *expr)
{
    note *n = find(u, expr);
    if (n->is_strict)
        return;
    n->is_strict = true;
    for (int i = 0; i < expr->count; i++)
        restrain(u, expr->args[i]);
    if (is_opened(u, expr))
        restrain(u, expr->stage->value);
}

/* False if there are too many. Short indices join those that pick, the last first. */
static bool choose_components(tw_unrolling *u, const tw_stage *stage)
{
    int64_t count = 1;
    for (int i = 0; i < stage->index_count && count <= LONGEST_INDEX; i++) {
        note *n = find(u, stage->indices[i]);
        n->is_unrolled = n->picks;
        count *= n->picks ? short_extent(stage->indices[i]) : 1;
    }
    for (int i = stage->index_count - 1; i >= 0 && count > 1; i--) {
        note *n = find(u, stage->indices[i]);
        int64_t extent = short_extent(stage->indices[i]);
        if (n->picks || n->is_shifted || !extent || extent > LONGEST_COMPANION ||
            count * extent > LONGEST_INDEX)
            continue;
        n->is_unrolled = true;
        count *= extent;
    }
    return count <= LONGEST_INDEX;
}

static tw_unrolling *start(tw_arena *arena, const tw_home *temporaries)
{
    tw_unrolling *u = TW_NEW(arena, tw_unrolling, 1);
    u->arena = arena;
    u->temporaries = temporaries;
    return u;
}

static bool decide(tw_unrolling *u, const tw_stage *stage)
{
    visit_stage(u, stage);
    return u->gains && !u->has_loop && choose_components(u, stage);
}

const tw_unrolling *tw_unrolling_find(tw_arena *arena, const tw_home *temporaries,
                                      const tw_stage *stage)
{
    tw_unrolling *u = start(arena, temporaries);
    if (!decide(u, stage))
        return NULL;
    for (int r = 0; temporaries && r < u->read_count; r++) {
        const tw_home *home = &temporaries[u->reads[r].stage->id];
        if (home->is_shared && !home->is_local)
            restrain(u, u->reads[r].stage->value);
    }
    return u;
}

bool tw_unrolling_takes(const tw_unrolling *unrolling, const tw_index *index)
{
    const note *n = find(unrolling, index);
    return n && n->is_unrolled;
}

bool tw_unrolling_writes_out(const tw_unrolling *unrolling, const tw_expr *reduction)
{
    const note *n = find(unrolling, reduction);
    return n && n->is_unrolled;
}

bool tw_unrolling_folds(const tw_unrolling *unrolling, const tw_expr *expr)
{
    const note *n = find(unrolling, expr);
    return n && n->folds && !n->is_strict;
}

typedef struct {
    tw_arena *arena;
    const tw_statement **stage_readers, **sum_readers; /* the last of each, by id */
    tw_locals locals;
} census;

static void count_reader(const tw_statement *at, bool is_local, const tw_statement **last,
                         bool *stays_local)
{
    *stays_local = is_local && (!*last || (*last == at && *stays_local));
    *last = at;
}

static void count_statement(const census *c, const tw_statement *at)
{
    tw_unrolling *u = start(c->arena, NULL);
    bool unrolls = at->stage && decide(u, at->stage) && at->kind == TW_STATEMENT_ASSIGN;
    for (int k = 0; k < at->list_count; k++)
        visit(u, at->values[k]);
    for (int i = 0; unrolls && i < at->stage->target->rank; i++)
        unrolls = at->stage->subscripts[i]->op <= TW_OP_INDEX;
    for (int i = 0; at->stage && at->stage->target && i < at->stage->target->rank; i++)
        visit(u, at->stage->subscripts[i]);
    visit(u, at->condition);
    visit(u, at->until);
    visit(u, at->counter ? at->counter->low : NULL);
    visit(u, at->counter ? at->counter->high : NULL);
    for (int r = 0; r < u->read_count; r++)
        if (!u->reads[r].is_local)
            restrain(u, u->reads[r].stage->value);
    for (int r = 0; r < u->read_count; r++) {
        const tw_stage *stage = u->reads[r].stage;
        count_reader(at, unrolls && !find(u, stage->value)->is_strict, &c->stage_readers[stage->id],
                     &c->locals.temporaries[stage->id]);
    }
    for (int k = 0; k < u->sum_count; k++) {
        const tw_expr *sum = u->sums[k];
        count_reader(at, unrolls && !find(u, sum)->is_strict, &c->sum_readers[sum->id],
                     &c->locals.sums[sum->id]);
    }
}

static void count_block(const census *c, tw_block block)
{
    for (const tw_statement *at = block.statements; at < block.statements + block.count; at++) {
        if (at->kind != TW_STATEMENT_DEFINE)
            count_statement(c, at);
        count_block(c, at->body);
        count_block(c, at->otherwise);
    }
}

tw_locals tw_unrolling_survey(tw_arena *arena, const tw_program *program)
{
    census c = {
        arena,
        TW_NEW(arena, const tw_statement *, program->stage_count),
        TW_NEW(arena, const tw_statement *, program->expr_count),
        {TW_NEW(arena, bool, program->stage_count), TW_NEW(arena, bool, program->expr_count)}};
    count_block(&c, program->body);
    return c.locals;
}
