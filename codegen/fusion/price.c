/* Each statement costs its start, its arithmetic, and its operands at the speed of the cache that
 * holds everything touched since they were last used. */
#include "codegen/fusion/price.h"

#include <math.h>

#include "base/numbers.h"
#include "codegen/fusion/meter.h"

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
static const double usable_cache = 0.6, gpu_cache_gain = 2.5;
static const double sharing_surcharge = 1.15; /* threads of one kernel pass data between caches */

/* The bytes that one pass of the loop at `level` touches; level 0 is the whole run. */
static double working_set(const tw_meter *m, int level, double *by_tensor, int tensor_count)
{
    for (int t = 0; t < tensor_count; t++)
        by_tensor[t] = 0;
    double total = 0;
    for (int n = 0; n < m->access_count; n++) {
        const tw_metered_access *a = &m->accesses[n];
        const tw_metered_kernel *k = &m->kernels[a->kernel];
        double bytes = k->level >= level ? a->bytes : 0, *so_far = &by_tensor[a->tensor->id];
        for (int inner = level + 1; inner <= k->level; inner++)
            bytes *= a->levels & 1U << inner ? k->trips[inner] : 1;
        bytes = fmin(bytes, tw_meter_bytes(a->tensor) - *so_far);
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

static double kernel_seconds(const tw_metered_kernel *k, const tw_target *target, int threads)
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

static double slice_weight(const tw_meter *m, const tw_metered_kernel *k,
                           const tw_metered_access *a, double slice_bytes)
{
    if (!a->tensor->is_private || tw_target_is_gpu(m->options->target))
        return 1;
    if (slice_bytes > 4 * a->bytes &&
        a->bytes > usable_cache * (double)m->options->target->cache_bytes[1])
        return rival_slice_traffic;
    return k->packs ? summed_slice_traffic : 1;
}

/* Charges each kernel for its accesses, and returns the bytes of the spec's own tensors. */
static double charge_accesses(tw_meter *m, const tw_maker *maker, int sharers)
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
        const tw_metered_access *a = &m->accesses[n];
        tw_metered_kernel *k = &m->kernels[a->kernel];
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
static double fused_seconds(const tw_meter *m, int dealt, double slice_bytes)
{
    double blocks = 1, seconds = launch_seconds;
    for (const tw_metered_kernel *k = m->kernels; k < m->kernels + m->kernel_count; k++) {
        double own = 1;
        for (int level = 1; level <= k->level && level <= dealt; level++)
            own *= k->trips[level];
        blocks = fmax(blocks, own);
    }
    for (const tw_metered_kernel *k = m->kernels; k < m->kernels + m->kernel_count; k++) {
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
    tw_meter m = {maker->arena, tiled->cluster->survey, .options = options};
    tw_meter_block(&m, (tw_block){tiled->levels[0].count, tiled->levels[0].statements},
                   (tw_metered_kernel){.runs = 1});
    int threads = options->threads, copies = tiled->choice->is_parallel ? threads : 1;
    tw_fusion_price price = {.operand_bytes = charge_accesses(&m, maker, copies)};
    for (int n = 0; n < m.kernel_count; n++) {
        const tw_metered_kernel *k = &m.kernels[n];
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
            tw_meter_bytes(tensor) * (tensor->is_private ? copies : 1);
    }
    if (tiled->choice->on_chip)
        price.seconds += fused_seconds(&m, tiled->choice->on_chip, price.chip_bytes);
    /* The first slice is one of the full blocks, which do most of the work. */
    if (tiled->slice_count > 0 && tiled->slices[0]->needs_turning)
        price.seconds *= turning_surcharge;
    price.seconds *= 1 + kernel_surcharge * m.kernel_count;
    return price;
}
