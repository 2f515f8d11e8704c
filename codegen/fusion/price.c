/* Each statement costs its start, its arithmetic, and its operands at the speed of the cache that
 * holds everything touched since they were last used. */
#include "codegen/fusion/price.h"

#include <math.h>

#include "base/numbers.h"
#include "codegen/fusion/chip_price.h"
#include "codegen/graph.h"

/* Typical of current processors and GPUs. Only their ratios matter. */
static const double cycle_seconds = 1 / 3e9, call_seconds = 1e-7, barrier_seconds = 2e-6;
static const double launch_seconds = 4e-6, compile_share_seconds = 2e-5;
static const double bytes_a_cycle[] = {48, 24, 10, 4}; /* from each cache, then from memory */
static const double packed_bytes_a_cycle = 8;
/* Contractions hide most of the traffic of a slice that they keep coming back to. When several
 * large ones push each other out, their lines are fetched and also written back. */
static const double summed_slice_traffic = 0.3, rival_slice_traffic = 5;
static const double turning_surcharge = 1.15; /* for transposing slices in registers */
static const double kernel_surcharge =
    5e-4; /* each one must be compiled, and fetched in each pass */
static const double usable_cache = 0.6, ragged_surcharge = 1.15, gpu_cache_gain = 2.5;
static const double sharing_surcharge = 1.15; /* threads of one kernel pass data between caches */

enum { TERMS_A_THREAD = 32, BOX_POINTS = 16 };

typedef struct {
    const tw_tensor *tensor;
    int kernel;
    double bytes;
    unsigned levels; /* the loops that move it */
} access;

typedef struct {
    int level;
    double runs, operations, bytes, seconds_of_bytes;
    double points; /* that can be worked on at once */
    double trips[TW_MAX_LOOPS + 1];
    tw_type type;
    bool packs; /* it is a contraction, which copies its operands */
    tw_chip_work work;
} kernel;

typedef struct {
    tw_arena *arena;
    const tw_survey *survey;
    const tw_fusion_options *options;
    int kernel_count, access_count;
    kernel *kernels;
    access *accesses;
    int scope_count;
    struct {
        const tw_index *index;
        double points;
    } scope[64];
    int64_t row;       /* the extent of the index that vectors are likely to run along */
    uint64_t sides[2]; /* the indices that each factor of the latest product uses */
} meter;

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

/* A GPU covers the box around a triangle; a processor skips most of what lies outside. */
static double points_of(const tw_target *target, const tw_index *index)
{
    double extent = extent_of(index), mean = mean_of(index->high) - mean_of(index->low);
    if (index->low->op == TW_OP_CONSTANT && index->high->op == TW_OP_CONSTANT)
        return extent;
    if (tw_target_is_gpu(target) || mean <= 0)
        return extent * ragged_surcharge;
    return fmin(mean + BOX_POINTS, extent) * ragged_surcharge;
}

static double tensor_bytes(const tw_tensor *tensor)
{
    double bytes = tw_types[tensor->type].size;
    for (int k = 0; k < tensor->rank; k++)
        bytes *= (double)tensor->extents[k];
    return bytes;
}

static TW_OWN_FRAME void add_access(meter *m, const tw_tensor *tensor,
                                    const tw_expr *const *subscripts)
{
    double size = tw_types[tensor->type].size;
    access a = {tensor, m->kernel_count - 1, size, 0};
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
static uint64_t enter(meter *m, const tw_index *const *indices, int count)
{
    uint64_t set = 0;
    for (int k = 0; k < count && m->scope_count < TW_COUNT(m->scope); k++) {
        set |= UINT64_C(1) << m->scope_count;
        m->scope[m->scope_count].index = indices[k];
        m->scope[m->scope_count++].points = points_of(m->options->target, indices[k]);
    }
    return set;
}

static double volume(const meter *m, uint64_t set)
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

static uint64_t meter_expr(meter *m, const tw_expr *expr, uint64_t summed);

static uint64_t meter_reduction(meter *m, const tw_expr *expr)
{
    kernel *k = &m->kernels[m->kernel_count - 1];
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

static void meter_inlined(meter *m, const tw_stage *stage, uint64_t uses)
{
    kernel *k = &m->kernels[m->kernel_count - 1];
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
static uint64_t meter_expr(meter *m, const tw_expr *expr, uint64_t summed)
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

static void meter_statement(meter *m, const tw_statement *statement, kernel place)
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

static void meter_block(meter *m, tw_block block, kernel place)
{
    for (int s = 0; s < block.count; s++) {
        const tw_statement *statement = &block.statements[s];
        if (statement->kind == TW_STATEMENT_REPEAT) {
            kernel inside = place;
            double trips = mean_of(statement->counter->high) - mean_of(statement->counter->low);
            if (tw_tiled_level(m->survey, statement->counter) > place.level) /* not a `start` */
                inside.runs *= inside.trips[++inside.level] = fmax(trips, 0.5);
            meter_block(m, statement->body, inside);
        } else if (statement->kind != TW_STATEMENT_DEFINE) {
            meter_statement(m, statement, place);
        }
    }
}

/* The bytes that one pass of the loop at `level` touches; level 0 is the whole run. */
static double working_set(const meter *m, int level, double *by_tensor, int tensor_count)
{
    for (int t = 0; t < tensor_count; t++)
        by_tensor[t] = 0;
    double total = 0;
    for (int n = 0; n < m->access_count; n++) {
        const access *a = &m->accesses[n];
        const kernel *k = &m->kernels[a->kernel];
        double bytes = k->level >= level ? a->bytes : 0, *so_far = &by_tensor[a->tensor->id];
        for (int inner = level + 1; inner <= k->level; inner++)
            bytes *= a->levels & 1U << inner ? k->trips[inner] : 1;
        bytes = fmin(bytes, tensor_bytes(a->tensor) - *so_far);
        *so_far += bytes;
        total += bytes;
    }
    return total;
}

static double seconds_a_byte(const tw_target *target, double working_bytes, int sharers)
{
    if (tw_target_is_gpu(target)) {
        bool is_cached = working_bytes <= usable_cache * (double)target->gpu.cache_bytes;
        return 1 / target->gpu.bytes_a_second / (is_cached ? gpu_cache_gain : 1);
    }
    double cycles = 1 / bytes_a_cycle[0];
    for (int c = 0; c < 3; c++) {
        double room = usable_cache * (double)target->cache_bytes[c] / (c == 2 ? sharers : 1);
        double missed = fmin(fmax(working_bytes / room - 1, 0), 1);
        cycles += missed * (1 / bytes_a_cycle[c + 1] - 1 / bytes_a_cycle[c]);
    }
    return cycles * cycle_seconds;
}

static double kernel_seconds(const kernel *k, const tw_target *target, int threads)
{
    tw_type part = tw_types[k->type].part;
    double operations = k->operations * (tw_type_is_complex(k->type) ? 4 : 1);
    if (tw_target_is_gpu(target)) {
        const tw_gpu *gpu = &target->gpu;
        double rate = part == TW_F32 ? gpu->f32_rate : fmax(gpu->f64_rate, gpu->mma_rate);
        rate *= gpu->cycles_a_second;
        double idle = (double)gpu->multiprocessors * gpu->threads / k->points;
        return launch_seconds +
               (operations / rate / gpu->multiprocessors + k->seconds_of_bytes) * (1 + idle);
    }
    double lanes = (double)target->vector_bytes / tw_types[part].size;
    double alone = operations / lanes * cycle_seconds + k->seconds_of_bytes;
    return call_seconds + fmin(alone, alone * sharing_surcharge / threads + barrier_seconds);
}

static double slice_weight(const meter *m, const kernel *k, const access *a, double slice_bytes)
{
    if (!a->tensor->is_private || tw_target_is_gpu(m->options->target))
        return 1;
    if (slice_bytes > 4 * a->bytes &&
        a->bytes > usable_cache * (double)m->options->target->cache_bytes[1])
        return rival_slice_traffic;
    return k->packs ? summed_slice_traffic : 1;
}

/* Charges each kernel for its accesses, and returns the bytes of the spec's own tensors. */
static double charge_accesses(meter *m, const tw_maker *maker, int sharers)
{
    int tensor_count = maker->program.tensor_count + maker->tensor_count;
    double *by_tensor = TW_NEW(m->arena, double, tensor_count), sets[TW_MAX_LOOPS + 1];
    for (int level = TW_MAX_LOOPS; level >= 0; level--)
        sets[level] = working_set(m, level, by_tensor, tensor_count);
    double operand_bytes = 0, slice_bytes = 0;
    for (int t = 0; t < maker->program.tensor_count; t++)
        operand_bytes += by_tensor[t];
    for (int t = 0; t < maker->tensor_count; t++)
        slice_bytes += maker->tensors[t]->is_private ? by_tensor[maker->tensors[t]->id] : 0;
    for (int n = 0; n < m->access_count; n++)
        m->kernels[m->accesses[n].kernel].bytes += m->accesses[n].bytes;
    for (int n = 0; n < m->access_count; n++) {
        const access *a = &m->accesses[n];
        kernel *k = &m->kernels[a->kernel];
        int level = k->level;
        while (level > 0 && (a->levels & 1U << level || k->trips[level] < 2))
            level--;
        double set = a->tensor->is_private ? fmax(slice_bytes, k->bytes) : sets[level];
        double seconds = a->bytes * seconds_a_byte(m->options->target, set, sharers);
        k->seconds_of_bytes += seconds * slice_weight(m, k, a, slice_bytes);
        *(a->tensor->is_private ? &k->work.chip_bytes : &k->work.global_bytes) += a->bytes;
        k->work.global_seconds += a->tensor->is_private ? 0 : seconds;
        if (k->packs && !a->tensor->is_private)
            k->seconds_of_bytes += a->bytes / packed_bytes_a_cycle * cycle_seconds;
    }
    return operand_bytes;
}

/* The time of the kernels in loops. Each block repeats those outside the last loop that is dealt.
 */
static double fused_seconds(const meter *m, int dealt, double slice_bytes)
{
    double blocks = 1, seconds = launch_seconds;
    for (const kernel *k = m->kernels; k < m->kernels + m->kernel_count; k++) {
        double own = 1;
        for (int level = 1; level <= k->level && level <= dealt; level++)
            own *= k->trips[level];
        blocks = fmax(blocks, own);
    }
    for (const kernel *k = m->kernels; k < m->kernels + m->kernel_count; k++) {
        tw_chip_work work = k->work;
        work.type = k->type;
        work.operations = k->operations - work.batch * work.rows * work.columns * work.terms;
        work.operations = fmax(work.operations, 0);
        double runs = k->level == 0 ? 0 : k->level < dealt ? blocks : k->runs;
        seconds += runs * tw_chip_seconds(&work, &m->options->target->gpu, blocks, slice_bytes);
    }
    return seconds;
}

tw_fusion_price tw_tiled_price(const tw_tiled *tiled, int first_tensor,
                               const tw_fusion_options *options)
{
    const tw_maker *maker = tiled->copier.maker;
    meter m = {maker->arena, tiled->cluster->survey, .options = options};
    meter_block(&m, (tw_block){tiled->levels[0].count, tiled->levels[0].statements},
                (kernel){.runs = 1});
    int threads = options->threads, copies = tiled->choice->is_parallel ? threads : 1;
    tw_fusion_price price = {.operand_bytes = charge_accesses(&m, maker, copies)};
    for (int n = 0; n < m.kernel_count; n++) {
        const kernel *k = &m.kernels[n];
        double runs = tiled->choice->on_chip && k->level > 0 ? 0 : k->runs;
        bool deals_two = copies > 1 && tiled->choice->deals_two;
        bool is_dealt = copies > 1 && k->level > 0 && (deals_two || k->trips[1] > 1);
        double passes = k->trips[1] * (deals_two ? k->trips[2] : 1);
        if (is_dealt && k->level > deals_two) /* the threads end about half a pass apart */
            runs *= (ceil(passes / threads) + 0.25) / passes;
        price.seconds += runs * kernel_seconds(k, options->target, is_dealt ? 1 : threads) +
                         compile_share_seconds;
    }
    for (int t = first_tensor; t < maker->tensor_count; t++) {
        const tw_tensor *tensor = maker->tensors[t];
        *(tensor->is_private && tiled->choice->on_chip ? &price.chip_bytes : &price.bytes) +=
            tensor_bytes(tensor) * (tensor->is_private ? copies : 1);
    }
    if (tiled->choice->on_chip)
        price.seconds += fused_seconds(&m, tiled->choice->on_chip, price.chip_bytes);
    /* The first slice is one of the full blocks, which do most of the work. */
    if (tiled->slice_count > 0 && tiled->slices[0]->needs_turning)
        price.seconds *= turning_surcharge;
    price.seconds *= 1 + kernel_surcharge * m.kernel_count;
    return price;
}
