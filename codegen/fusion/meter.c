/* Walks each formula once. A node costs its operation at each point of the indices that it uses. */
#include "codegen/fusion/meter.h"

#include <math.h>

#include "base/numbers.h"
#include "codegen/graph.h"

static const double ragged_surcharge = 1.15;

enum { TERMS_A_THREAD = 32, BOX_POINTS = 16 };

static double mean_of(const tw_expr *bound);

/* Of the bounds that tw_piece_finish gives; 0 for any other. */
static double mean_of_masked(const tw_expr *bound)
{
    if (bound->op != TW_OP_FLOOR_DIV && bound->op != TW_OP_MIN && bound->op != TW_OP_ADD)
        return 0;
    double a = mean_of(bound->args[0]), b = mean_of(bound->args[1]);
    if (bound->op == TW_OP_FLOOR_DIV)
        return b > 0 ? (a - b + 1) / b : 0;
    return bound->op == TW_OP_MIN ? fmin(a, b) : a + b;
}

static double mean_of(const tw_expr *bound)
{
    tw_affine form;
    if (!tw_affine_match(bound, &form))
        return mean_of_masked(bound);
    double mean = (double)form.constant;
    for (int k = 0; k < form.count; k++) {
        const tw_index *index = form.terms[k].index;
        mean += (double)form.terms[k].coefficient *
                (mean_of(index->low) + mean_of(index->high) - 1) / 2;
    }
    return mean;
}

static double extent_of(const tw_index *index)
{
    return fmax(tw_span_volume(&index, 1), 1);
}

/* Whether a range lacks just a first part that the loops set, which whole blocks can skip. */
static bool starts_by_pass(const tw_meter *m, const tw_index *index)
{
    tw_affine low;
    bool does = index->high->op == TW_OP_CONSTANT && tw_affine_match(index->low, &low);
    for (int k = 0; does && k < low.count; k++)
        does = tw_tiled_level(m->survey, low.terms[k].index) > 0;
    return does;
}

/* A GPU covers the box around a triangle; a processor skips most of what lies outside. */
static double points_of(const tw_meter *m, const tw_index *index)
{
    double extent = extent_of(index), mean = mean_of(index->high) - mean_of(index->low);
    if (index->low->op == TW_OP_CONSTANT && index->high->op == TW_OP_CONSTANT)
        return extent;
    if ((tw_target_is_gpu(m->options->target) && !starts_by_pass(m, index)) || mean <= 0)
        return extent * ragged_surcharge;
    return fmin(mean + BOX_POINTS, extent) * ragged_surcharge;
}

double tw_meter_bytes(const tw_tensor *tensor)
{
    double bytes = tw_types[tensor->type].size;
    for (int k = 0; k < tensor->rank; k++)
        bytes *= (double)tensor->extents[k];
    return bytes;
}

static TW_OWN_FRAME void add_access(tw_meter *m, const tw_tensor *tensor,
                                    const tw_expr *const *subscripts)
{
    double size = tw_types[tensor->type].size;
    tw_metered_access a = {tensor, m->kernel_count - 1, size, 0};
    for (int axis = 0; axis < tensor->rank; axis++) {
        tw_affine form;
        bool is_affine = tw_affine_match(subscripts[axis], &form);
        double whole = (double)tensor->extents[axis], extent = is_affine ? 1 : whole;
        for (int k = 0; is_affine && k < form.count; k++) {
            int level = tw_tiled_level(m->survey, form.terms[k].index);
            if (level == TW_NO_LEVEL)
                extent += extent_of(form.terms[k].index) - 1;
            else
                a.levels |= 1U << level;
        }
        /* Memory moves in lines, so a short piece of a long row costs more than its size. */
        double moved = tw_target_is_gpu(m->options->target) ? TW_SECTOR_BYTES / size
                                                            : extent + TW_LINE_BYTES / size - 1;
        if (axis == (tensor->column_major ? 0 : tensor->rank - 1))
            extent = fmax(extent, fmin(whole, moved));
        a.bytes *= extent;
    }
    TW_PUSH(m->arena, m->accesses, m->access_count, a);
}

/* The indices in scope are numbered from the outside in, and a set of them is a mask. */
static uint64_t enter(tw_meter *m, const tw_index *const *indices, int count)
{
    uint64_t set = 0;
    for (int k = 0; k < count && m->scope_count < TW_COUNT(m->scope); k++) {
        set |= UINT64_C(1) << m->scope_count;
        m->scope[m->scope_count].index = indices[k];
        m->scope[m->scope_count++].points = points_of(m, indices[k]);
    }
    return set;
}

static double volume(const tw_meter *m, uint64_t set)
{
    double points = 1;
    for (int k = 0; k < m->scope_count; k++)
        points *= set >> k & 1 ? m->scope[k].points : 1;
    return points;
}

static int count_factors(const tw_expr *expr)
{
    if (expr->op == TW_OP_MUL)
        return count_factors(expr->args[0]) + count_factors(expr->args[1]);
    return expr->op == TW_OP_READ && expr->count > 0;
}

static uint64_t meter_expr(tw_meter *m, const tw_expr *expr, uint64_t summed);

static uint64_t meter_reduction(tw_meter *m, const tw_expr *expr)
{
    tw_metered_kernel *k = &m->kernels[m->kernel_count - 1];
    int outside = m->scope_count;
    uint64_t over = enter(m, expr->indices, expr->index_count);
    double before = k->operations, terms = volume(m, over);
    uint64_t uses = meter_expr(m, expr->args[0], over) & ~over;
    double results = volume(m, uses);
    double rows = volume(m, uses & ~m->sides[0]), columns = volume(m, uses & ~m->sides[1]);
    if (expr->args[0]->op == TW_OP_MUL && rows > 1 && columns > 1)
        k->work = (tw_chip_work){.batch = results / rows / columns, rows, columns, terms};
    k->packs |= uses && expr->args[0]->op == TW_OP_MUL && !tw_target_is_gpu(m->options->target);
    if (uses && expr->index_count > 1 && count_factors(expr->args[0]) > 2) {
        terms = expr->index_count * pow(terms, 1.0 / expr->index_count); /* done in pairs */
        k->operations = before;
    }
    k->operations = fmax(k->operations, before + results * terms) + 2 * results;
    k->points = fmax(k->points, results * terms / TERMS_A_THREAD);
    if (!m->row)
        m->row = (int64_t)extent_of(expr->indices[expr->index_count - 1]);
    m->scope_count = outside;
    return uses;
}

static void meter_inlined(tw_meter *m, const tw_stage *stage, uint64_t uses)
{
    tw_metered_kernel *k = &m->kernels[m->kernel_count - 1];
    if (stage->id < m->survey->program->stage_count) {
        const tw_facts *facts = &m->survey->stages[stage->id];
        k->operations += volume(m, uses) * (facts->is_costly ? 1 : facts->operations / 2);
        return;
    }
    int outside = m->scope_count;
    enter(m, stage->indices, stage->index_count);
    meter_expr(m, stage->value, 0);
    m->scope_count = outside;
}

/* Returns the indices that it uses. `summed` are those of the sum whose term it is a factor of. */
static uint64_t meter_expr(tw_meter *m, const tw_expr *expr, uint64_t summed)
{
    if (!expr)
        return 0;
    if (expr->op == TW_OP_REDUCE)
        return meter_reduction(m, expr);
    for (int k = 0; expr->op == TW_OP_INDEX && k < m->scope_count; k++)
        if (m->scope[k].index == expr->index)
            return UINT64_C(1) << k;
    bool is_product = expr->op == TW_OP_MUL || expr->op == TW_OP_DIV, leaves_sum = false;
    uint64_t uses = 0;
    for (int k = 0; k < expr->count; k++) {
        uint64_t part = meter_expr(m, expr->args[k], is_product ? summed : 0);
        leaves_sum |= is_product && summed && !(part & summed);
        m->sides[0] = uses;
        m->sides[1] = part;
        uses |= part;
    }
    if (expr->op == TW_OP_READ)
        add_access(m, expr->tensor, expr->args);
    else if (expr->op == TW_OP_TEMPORARY)
        meter_inlined(m, expr->stage, uses);
    else if (!leaves_sum)
        m->kernels[m->kernel_count - 1].operations += volume(m, uses) * tw_operation_cost(expr);
    return uses;
}

/* A vector takes in further axes while the last ones make up an even part of it. */
static int64_t last_run(const tw_stage *stage, int64_t lanes)
{
    int64_t run = stage->index_count > 0;
    for (int k = stage->index_count; k-- > 0 && run < lanes && lanes % run == 0;)
        run *= (int64_t)extent_of(stage->indices[k]);
    return run;
}

static void meter_statement(tw_meter *m, const tw_statement *statement, tw_metered_kernel place)
{
    const tw_stage *stage = statement->stage;
    m->scope_count = 0;
    uint64_t own = enter(m, stage->indices, stage->index_count);
    place.operations = place.points = volume(m, own);
    place.type = stage->value ? stage->value->type : TW_F64;
    if (stage->value && stage->value->op == TW_OP_CAST)
        place.type = stage->value->args[0]->type;
    TW_PUSH(m->arena, m->kernels, m->kernel_count, place);
    int64_t lanes = m->options->target->vector_bytes / tw_types[tw_types[place.type].part].size;
    m->row = last_run(stage, lanes);
    meter_expr(m, stage->value, 0);
    meter_expr(m, stage->condition, 0);
    for (int k = 0; k < statement->list_count; k++)
        meter_expr(m, statement->values[k], 0);
    if (stage->target)
        add_access(m, stage->target, stage->subscripts);
    if (tw_target_is_gpu(m->options->target)) {
        if (stage->target &&
            stage->assignment != TW_ASSIGN) /* its reads and writes share one path */
            add_access(m, stage->target, stage->subscripts);
        return;
    }
    int64_t row = tw_max(m->row, 1);
    /* A box of several long rows fills about half of the lanes that one leaves empty. */
    double empty = (double)(tw_round_up(row, lanes) - row) / (row > lanes ? 2 : 1);
    m->kernels[m->kernel_count - 1].operations *= 1 + empty / (double)row;
}

void tw_meter_block(tw_meter *m, tw_block block, tw_metered_kernel place)
{
    for (int s = 0; s < block.count; s++) {
        const tw_statement *statement = &block.statements[s];
        if (statement->kind == TW_STATEMENT_REPEAT) {
            tw_metered_kernel inside = place;
            double trips = mean_of(statement->counter->high) - mean_of(statement->counter->low);
            if (tw_tiled_level(m->survey, statement->counter) > place.level) /* not a `start` */
                inside.runs *= inside.trips[++inside.level] = fmax(trips, 0.5);
            tw_meter_block(m, statement->body, inside);
        } else if (statement->kind != TW_STATEMENT_DEFINE) {
            meter_statement(m, statement, place);
        }
    }
}
