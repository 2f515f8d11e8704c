/* tilewright cache and doctor: the commands about this machine rather than a spec. */
#include <inttypes.h>
#include <string.h>

#include "cli/cli.h"
#include "codegen/binary.h"
#include "codegen/cache.h"
#include "codegen/cpu/compiler.h"
#include "runtime/blas.h"
#include "runtime/gpu/ceilings.h"
#include "runtime/gpu/cublas.h"
#include "runtime/gpu/selfcheck.h"
#include "runtime/plan.h"
#include "runtime/threads.h"
#include "runtime/worker.h"
#include "tuner/winners.h"

static void print_usage(const tw_cache_usage *usage)
{
    printf("%" PRId64 " binaries, %" PRId64 " tuned schedules, %" PRId64
           " schedules from the model; %s\n",
           usage->entries[TW_CACHE_BINARY], usage->entries[TW_CACHE_MEASURED],
           usage->entries[TW_CACHE_MODEL], tw_cli_bytes((double)usage->bytes).text);
}

static tw_status describe_cache(tw_error *err)
{
    char folder[PATH_MAX];
    tw_cache_usage usage;
    TW_TRY(tw_cache_folder(folder, err));
    TW_TRY(tw_cache_measure(&usage, err));
    printf("%s: ", folder);
    print_usage(&usage);
    return TW_OK;
}

static tw_status list_cache(tw_error *err)
{
    TW_TRY(describe_cache(err));
    tw_text winners = {0};
    tw_status status = tw_winners_list(&winners, err);
    fputs(tw_text_string(&winners), stdout);
    tw_text_release(&winners);
    return status;
}

static tw_status clear_cache(tw_error *err)
{
    tw_cache_usage removed;
    TW_TRY(tw_cache_clear(&removed, err));
    printf("removed ");
    print_usage(&removed);
    return TW_OK;
}

int tw_cli_cache(const tw_cli_request *request)
{
    const char *verb = request->word_count ? request->words[0] : "";
    if (strcmp(verb, "export") == 0 || strcmp(verb, "import") == 0)
        return tw_cli_misuse("this version has no cache %s; copy the cache folder instead", verb);
    bool list = strcmp(verb, "list") == 0;
    if (request->word_count != 1 || (!list && strcmp(verb, "clear") != 0))
        return tw_cli_misuse("cache takes one word: list or clear");
    tw_error err;
    return (list ? list_cache : clear_cache)(&err) == TW_OK ? 0 : tw_cli_fail(&err);
}

static tw_status examine_target(tw_error *err)
{
    tw_target target;
    TW_TRY(tw_target_find("native", &target, err));
    printf("%s on %s: %d vector registers of %d bytes%s\n", target.name, target.machine,
           target.registers, target.vector_bytes, target.has_popcount ? ", with popcount" : "");
    printf("%-10s", "caches");
    for (int level = 0; level < 3; level++)
        printf("L%d %s%s", level + 1, tw_cli_bytes((double)target.cache_bytes[level]).text,
               level < 2 ? ", " : "\n");
    return TW_OK;
}

static tw_status examine_threads(tw_error *err)
{
    (void)err;
    printf("%d\n", tw_threads_default());
    return TW_OK;
}

/* Finding a compiler proves little, so this also builds and loads a trivial library. */
static tw_status examine_compiler(tw_error *err)
{
    tw_target target;
    tw_compiler compiler;
    tw_binary *binary;
    TW_TRY(tw_target_find("native", &target, err));
    TW_TRY(tw_compiler_find(&compiler, err));
    TW_TRY(tw_binary_load("int tw_doctor;\n", &target, false, &binary, err));
    tw_binary_destroy(binary);
    tw_text version = {0};
    tw_status status = tw_compiler_version(&compiler, &version, err);
    if (status == TW_OK)
        printf("%s: %s\n", compiler.path, tw_text_string(&version));
    tw_text_release(&version);
    return status;
}

static tw_status examine_cache(tw_error *err)
{
    TW_TRY(tw_cache_check(err));
    return describe_cache(err);
}

static tw_status examine_worker(tw_error *err)
{
    char path[PATH_MAX];
    TW_TRY(tw_worker_find(path, err));
    puts(path);
    return TW_OK;
}

static tw_status examine_blas(tw_error *err)
{
    (void)err;
    const char *identity = tw_blas_identity();
    puts(identity ? identity : "OpenBLAS is not installed, so tuning will not try it");
    return TW_OK;
}

static tw_status examine_nvrtc(tw_device *device, tw_error *err)
{
    (void)device;
    int version;
    TW_TRY(tw_nvrtc_version(&version, err));
    printf("%d.%d\n", version / 1000, version % 1000 / 10);
    return TW_OK;
}

static tw_status examine_primitives(tw_device *device, tw_error *err)
{
    tw_target target;
    TW_TRY(tw_device_checked_target(device, &target, err));
    int off = tw_device_target(device)->gpu.primitives & ~target.gpu.primitives;
    tw_text names = {0};
    tw_selfcheck_name(target.gpu.primitives, &names);
    tw_text_add(&names, off ? "; OFF, having failed the self-check: " : "");
    tw_selfcheck_name(off, &names);
    printf("passed: %s\n", tw_text_string(&names));
    tw_text_release(&names);
    return TW_OK;
}

static tw_status examine_cublas(tw_device *device, tw_error *err)
{
    (void)device;
    if (tw_cublas_load(err) == TW_OK)
        puts(tw_cublas_identity());
    else
        printf("tuning will not try it: %s\n", err->message);
    return TW_OK;
}

static tw_status examine_ceilings(tw_device *device, tw_error *err)
{
    tw_ceilings c;
    TW_TRY(tw_ceilings_measure(device, &c, err));
    printf("f32 %.1f, f64 %.1f, f64 on tensor cores %.1f GFLOP/s\n", 1e-9 * c.f32, 1e-9 * c.f64,
           1e-9 * c.mma);
    printf("%-10sread %.1f, write %.1f, copy %.1f GB/s\n", "bandwidth", 1e-9 * c.read,
           1e-9 * c.write, 1e-9 * c.copy);
    return TW_OK;
}

static tw_status examine_device(int ordinal, tw_device **device, tw_error *err)
{
    size_t available, total;
    TW_TRY(tw_device_open(ordinal, device, err));
    TW_TRY(tw_device_memory(*device, &available, &total, err));
    const tw_target *target = tw_device_target(*device);
    int driver = tw_device_driver_version(*device);
    printf("cuda:%d is %s (sm_%d): %d multiprocessors, %s of %s free; driver for CUDA %d.%d\n",
           ordinal, target->machine, target->gpu.architecture, target->gpu.multiprocessors,
           tw_cli_bytes((double)available).text, tw_cli_bytes((double)total).text, driver / 1000,
           driver % 1000 / 10);
    return TW_OK;
}

static int complain(const tw_error *err)
{
    printf("PROBLEM: %s\n", err->message);
    return TW_EXIT_FAILURE;
}

/* Each part needs those before it. Having no GPU is a problem only if one was demanded. */
static int examine_gpu(tw_device_name name)
{
    static const struct {
        const char *label;
        tw_status (*examine)(tw_device *device, tw_error *err);
    } parts[] = {{"nvrtc", examine_nvrtc},
                 {"prelude", examine_primitives},
                 {"cublas", examine_cublas},
                 {"peak", examine_ceilings}};
    tw_device *device;
    tw_error err;
    printf("%-10s", "gpu");
    if (examine_device(name.ordinal < 0 ? 0 : name.ordinal, &device, &err) != TW_OK) {
        if (name.kind == TW_ON_GPU)
            return complain(&err);
        printf("none: %s\n", err.message);
        return 0;
    }
    for (size_t k = 0; k < sizeof parts / sizeof *parts; k++) {
        printf("%-10s", parts[k].label);
        if (parts[k].examine(device, &err) != TW_OK)
            return complain(&err);
    }
    return 0;
}

int tw_cli_doctor(const tw_cli_request *request)
{
    static const struct {
        const char *label;
        tw_status (*examine)(tw_error *err);
    } parts[] = {
        {"target", examine_target}, {"threads", examine_threads}, {"compiler", examine_compiler},
        {"cache", examine_cache},   {"worker", examine_worker},   {"blas", examine_blas},
    };
    tw_error err;
    tw_device_name device;
    if (tw_device_name_parse(request->options.device, &device, &err) != TW_OK)
        return tw_cli_fail(&err);
    int exit_status = 0;
    printf("%-10s%s\n", "version", TW_VERSION);
    for (size_t k = 0; k < sizeof parts / sizeof *parts; k++) {
        printf("%-10s", parts[k].label);
        if (parts[k].examine(&err) != TW_OK)
            exit_status = complain(&err);
    }
    return device.kind != TW_ON_CPU && examine_gpu(device) ? TW_EXIT_FAILURE : exit_status;
}
