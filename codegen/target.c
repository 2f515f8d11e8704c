/* The instruction sets and GPUs that the generator knows, and which of them this processor runs. */
#include "codegen/target.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "base/numbers.h"

#ifdef __x86_64__
#include <cpuid.h>
#endif

enum { AVX512, AVX2, NEON, GENERIC, TARGET_COUNT }; /* best first */
enum { KIB = 1024, MIB = KIB * KIB };

/* Spelt out, since a compiler that is older than the processor gets -march=native wrong. */
#define AVX2_FLAGS "-march=x86-64", "-mavx2", "-mfma", "-mbmi", "-mbmi2", "-mpopcnt"
static const char *const avx2_flags[] = {AVX2_FLAGS, "-mtune=haswell", NULL};
#define AVX512_FLAGS                                                                               \
    AVX2_FLAGS, "-mavx512f", "-mavx512vl", "-mavx512dq", "-mavx512bw", "-mprfchw",                 \
        "-mtune=skylake-avx512", "-mprefer-vector-width=512"
static const char *const avx512_flags[] = {AVX512_FLAGS, NULL};
static const char *const avx512_popcount_flags[] = {AVX512_FLAGS, "-mavx512vpopcntdq", NULL};
static const char *const neon_flags[] = {"-march=armv8-a", NULL};
static const char *const generic_flags[] = {
#ifdef __x86_64__
    "-march=x86-64",
#endif
    NULL};

/* The caches are typical ones, for a target that does not run here. */
static const tw_target targets[TARGET_COUNT] = {
    [AVX512] = {.name = "avx512",
                .flags = avx512_flags,
                .vector_bytes = 64,
                .registers = 32,
                .has_fma = true,
                .has_masks = true,
                .has_any_shuffle = true,
                .has_streaming = true,
                .cache_bytes = {32L * KIB, MIB, 32L * MIB}},
    [AVX2] = {.name = "avx2",
              .flags = avx2_flags,
              .vector_bytes = 32,
              .registers = 16,
              .has_fma = true,
              .has_streaming = true,
              .cache_bytes = {32L * KIB, 512L * KIB, 16L * MIB}},
    [NEON] = {.name = "neon",
              .flags = neon_flags,
              .vector_bytes = 16,
              .registers = 32,
              .has_fma = true,
              .has_any_shuffle = true,
              .cache_bytes = {64L * KIB, MIB, 32L * MIB}},
    [GENERIC] = {.name = "generic",
                 .flags = generic_flags,
                 .vector_bytes = 16,
                 .registers = 16,
                 .cache_bytes = {32L * KIB, 256L * KIB, 8L * MIB}},
};

static const char *const gpu_flags[] = {"--std=c++17", NULL};

enum {
    BASIC = TW_HAS_EXCHANGE | TW_HAS_STREAM | TW_HAS_PREFETCH | TW_HAS_PACKS,
    FULL = BASIC | TW_HAS_COPY | TW_HAS_MMA_4 | TW_HAS_MMA_8 | TW_HAS_MMA_16,
    BITS = FULL | TW_HAS_MMA_BITS
};

/* A typical GPU of each architecture, in round figures. A device supplies its own, but for the
 * primitives and the rates. */
// clang-format off
static const struct {
    const char *name;
    tw_gpu gpu;
} gpus[] = {
    /*                    count threads blocks shared  of a block       cache  f32 f64  mma   cycles    bytes */
    {"sm_75",  { 75, BASIC,  40, 1024, 16,  64L * KIB,  64L * KIB,   4L * MIB,  64,  2,   0, 1.590e9, 0.28e12}},
    {"sm_80",  { 80, BITS,  108, 2048, 32, 164L * KIB, 163L * KIB,  40L * MIB,  64, 32,  64, 1.410e9, 1.8e12}},
    {"sm_86",  { 86, FULL,   84, 1536, 16, 100L * KIB,  99L * KIB,   6L * MIB, 128,  2,   2, 1.740e9, 0.65e12}},
    {"sm_87",  { 87, FULL,   16, 1536, 16, 164L * KIB, 163L * KIB,   4L * MIB, 128,  2,   2, 1.300e9, 0.18e12}},
    {"sm_88",  { 88, FULL,   12, 1536, 16, 100L * KIB,  99L * KIB,   1L * MIB, 128,  2,   2, 1.000e9, 0.09e12}},
    {"sm_89",  { 89, FULL,  142, 1536, 24, 100L * KIB,  99L * KIB,  96L * MIB, 128,  2,   2, 2.520e9, 0.78e12}},
    {"sm_90",  { 90, BITS,  132, 2048, 32, 228L * KIB, 227L * KIB,  50L * MIB, 128, 64, 128, 1.755e9, 3.0e12}},
    {"sm_100", {100, FULL,  148, 2048, 32, 228L * KIB, 227L * KIB, 126L * MIB, 128, 64,  64, 1.965e9, 7.0e12}},
    {"sm_103", {103, FULL,  148, 2048, 32, 228L * KIB, 227L * KIB, 126L * MIB, 128,  2,   2, 2.030e9, 7.0e12}},
    {"sm_110", {110, FULL,   20, 1536, 24, 228L * KIB, 227L * KIB,  32L * MIB, 128,  2,   2, 1.570e9, 0.24e12}},
    {"sm_120", {120, FULL,  170, 1536, 24, 100L * KIB,  99L * KIB,  96L * MIB, 128,  2,   2, 2.410e9, 1.6e12}},
    {"sm_121", {121, FULL,   48, 1536, 24, 100L * KIB,  99L * KIB,  24L * MIB, 128,  2,   2, 2.410e9, 0.24e12}},
};
// clang-format on

/* Written once, by detect_host: each CPUID traps in a virtual machine. */
static struct {
    bool runs[TARGET_COUNT];
    bool has_adders, has_popcount;
    char model[sizeof targets->machine];
    int64_t cache_bytes[3]; /* 0 where the system does not say */
} host;

/* The first line of a file about the first processor; empty if there is no such file. */
static void read_fact(const char *folder, const char *name, char fact[64])
{
    char path[128];
    snprintf(path, sizeof path, "/sys/devices/system/cpu/cpu0/%s/%s", folder, name);
    tw_text text = {0};
    tw_file_read(path, 63, &text, NULL);
    const char *line = tw_text_string(&text);
    snprintf(fact, 64, "%.*s", (int)strcspn(line, "\n"), line);
    tw_text_release(&text);
}

static void detect_caches(void)
{
    for (int index = 0; !host.cache_bytes[2]; index++) {
        char folder[32], fact[64];
        snprintf(folder, sizeof folder, "cache/index%d", index);
        read_fact(folder, "type", fact);
        if (!*fact)
            break;
        if (strcmp(fact, "Instruction") == 0)
            continue;
        read_fact(folder, "level", fact);
        long level = strtol(fact, NULL, 10);
        read_fact(folder, "size", fact);
        if (level >= 1 && level <= 3)
            host.cache_bytes[level - 1] = strtol(fact, NULL, 10) * KIB;
    }
    if (!host.cache_bytes[2])
        host.cache_bytes[2] = host.cache_bytes[1];
}

#ifdef __x86_64__

static bool has_all(unsigned bits, unsigned wanted)
{
    return (bits & wanted) == wanted;
}

static unsigned family_of(unsigned signature)
{
    return (signature >> 8 & 15) + (signature >> 20 & 255);
}

static bool is_zen(unsigned signature)
{
    enum { FIRST_FAMILY = 0x17 };
    unsigned a, b, c, d;
    __cpuid(0, a, b, c, d);
    return b == signature_AMD_ebx && family_of(signature) >= FIRST_FAMILY;
}

/* Virtual machines often give several generations one brand, so the numbers go with it. */
static void name_processor(unsigned signature)
{
    unsigned words[13] = {0};
    for (size_t i = 0; i < 3; i++)
        __cpuid(0x80000002 + i, words[4 * i], words[4 * i + 1], words[4 * i + 2], words[4 * i + 3]);
    const char *brand = (const char *)words + strspn((const char *)words, " ");
    int length = (int)strlen(brand);
    while (length > 0 && brand[length - 1] == ' ')
        length--;
    snprintf(host.model, sizeof host.model, "%.*s (family %u, model %u)", length, brand,
             family_of(signature), (signature >> 4 & 15) | (signature >> 12 & 240));
}

static void detect_processor(void)
{
    enum { SAVES_YMM = 0x06, SAVES_ZMM = 0xe6 };
    unsigned a, b, c, d;
    __cpuid(1, a, b, c, d);
    name_processor(a);
    host.has_adders = is_zen(a);
    if (!has_all(c, bit_OSXSAVE | bit_AVX | bit_FMA | bit_POPCNT))
        return;
    unsigned saved; /* the registers that the operating system preserves */
    __asm__ volatile("xgetbv" : "=a"(saved), "=d"(d) : "c"(0));
    __cpuid_count(7, 0, a, b, c, d);
    host.runs[AVX2] = has_all(saved, SAVES_YMM) && has_all(b, bit_AVX2 | bit_BMI | bit_BMI2);
    host.runs[AVX512] = host.runs[AVX2] && has_all(saved, SAVES_ZMM) &&
                        has_all(b, bit_AVX512F | bit_AVX512VL | bit_AVX512DQ | bit_AVX512BW);
    host.has_popcount = host.runs[AVX512] && has_all(c, bit_AVX512VPOPCNTDQ);
}

#else

static void detect_processor(void)
{
#ifdef __aarch64__
    host.runs[NEON] = true;
#endif
    char identifier[64];
    read_fact("regs/identification", "midr_el1", identifier);
    snprintf(host.model, sizeof host.model, "processor %s", *identifier ? identifier : "unknown");
}

#endif

static void detect_host(void)
{
    host.runs[GENERIC] = true;
    detect_processor();
    detect_caches();
}

static tw_target describe(int which)
{
    tw_target target = targets[which];
    target.runs_here = host.runs[which];
    target.has_adders = target.runs_here && target.has_fma && host.has_adders;
    if (which == AVX512 && host.has_popcount) {
        target.has_popcount = true;
        target.flags = avx512_popcount_flags;
    }
    snprintf(target.machine, sizeof target.machine, "%s",
             target.runs_here ? host.model : "typical processor");
    for (int level = 0; level < TW_COUNT(host.cache_bytes); level++)
        if (target.runs_here && host.cache_bytes[level] > 0)
            target.cache_bytes[level] = host.cache_bytes[level];
    return target;
}

static tw_target describe_gpu(int which)
{
    return (tw_target){.name = gpus[which].name,
                       .flags = gpu_flags,
                       .machine = "typical GPU",
                       .vector_bytes = TW_WIDEST_ACCESS,
                       .gpu = gpus[which].gpu};
}

static tw_status refuse(const char *name, bool overridden, tw_error *err)
{
    tw_text names = {0};
    for (int which = 0; !overridden && which < TW_COUNT(gpus); which++)
        tw_text_format(&names, "%s%s", which ? ", " : ", or a GPU: ", gpus[which].name);
    tw_error_set(err, TW_ERR_ARGUMENT,
                 "unknown target '%s'%s; use native, avx512, avx2, neon or generic%s", name,
                 overridden ? " in TILEWRIGHT_TARGET" : "", tw_text_string(&names));
    tw_text_release(&names);
    return TW_ERR_ARGUMENT;
}

tw_status tw_target_find(const char *name, tw_target *target, tw_error *err)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, detect_host);

    const char *setting = getenv("TILEWRIGHT_TARGET");
    bool overridden = strcmp(name, "native") == 0 && setting && *setting;
    if (overridden)
        name = setting;
    bool native = strcmp(name, "native") == 0;
    for (int which = 0; which < TARGET_COUNT; which++) {
        if (native ? host.runs[which] : strcmp(name, targets[which].name) == 0) {
            *target = describe(which);
            return TW_OK;
        }
    }
    for (int which = 0; !overridden && which < TW_COUNT(gpus); which++) {
        if (strcmp(name, gpus[which].name) == 0) {
            *target = describe_gpu(which);
            return TW_OK;
        }
    }
    return refuse(name, overridden, err);
}
