/* Runs the kernels of codegen/prelude/cuda_check.h, and remembers which of them were right. */
#include "runtime/gpu/selfcheck.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "codegen/cache.h"
#include "codegen/gpu/nvrtc.h"
#include "runtime/gpu/builtin.h"

extern const char tw_prelude_cuda[], tw_prelude_cuda_check[];

#define VERDICT_LABEL "dropped "

/* The counts are of f64s: `in` holds three matrices, a stretch apart. */
enum {
    THREADS = 64,
    ROUNDS = 5,
    STRETCH = 1024,
    INPUTS = 3 * STRETCH,
    OUTPUTS = 2 * THREADS * ROUNDS
};

typedef struct check {
    const char *name;
    int primitive; /* 0 for those that every kernel needs */
    bool (*agrees)(const struct check *c, const double *in, const double *out);
} check;

static bool move_agrees(const check *c, const double *in, const double *out)
{
    for (int i = 0; i < OUTPUTS; i++) {
        int round = i / (2 * THREADS), thread = i / 2 % THREADS;
        int distance = c->primitive == TW_HAS_EXCHANGE ? 1 << round : THREADS - 1 - round;
        if (out[i] != in[2 * (thread ^ distance) + i % 2])
            return false;
    }
    return true;
}

/* The terms are positive, so no order of them strays by more than a few roundings. */
static bool product_agrees(const check *c, const double *in, const double *out)
{
    int depth = c->primitive;
    for (int i = 0; i < THREADS / TW_WARP * 16 * 8; i++) {
        double sum = in[i];
        for (int k = 0; k < depth; k++)
            sum += in[STRETCH + i / 8 * depth + k] * in[2 * STRETCH + k * 8 + i % 8];
        if (!(fabs(out[i] - sum) <= 1e-14 * sum))
            return false;
    }
    return true;
}

static bool count_agrees(const check *c, const double *in, const double *out)
{
    enum { DEPTH = 8 };
    (void)c;
    for (int i = 0; i < THREADS / TW_WARP * 16 * 8; i++) {
        double sum = floor(in[i]);
        for (int k = 0; k < DEPTH; k++) {
            uint64_t a, b;
            memcpy(&a, &in[STRETCH + i / 8 * DEPTH + k], sizeof a);
            memcpy(&b, &in[2 * STRETCH + k * 8 + i % 8], sizeof b);
            sum += __builtin_popcountll(a & b);
        }
        if (out[i] != sum)
            return false;
    }
    return true;
}

static const check checks[] = {
    {"plain", 0, move_agrees},
    {"packs", TW_HAS_PACKS, move_agrees},
    {"copy", TW_HAS_COPY, move_agrees},
    {"exchange", TW_HAS_EXCHANGE, move_agrees},
    {"stream", TW_HAS_STREAM, move_agrees},
    {"prefetch", TW_HAS_PREFETCH, move_agrees},
    {"mma4", TW_HAS_MMA_4, product_agrees},
    {"mma8", TW_HAS_MMA_8, product_agrees},
    {"mma16", TW_HAS_MMA_16, product_agrees},
    {"bits", TW_HAS_MMA_BITS, count_agrees},
};

void tw_selfcheck_name(int primitives, tw_text *names)
{
    const char *separator = "";
    for (const check *c = checks; c < checks + TW_COUNT(checks); c++) {
        if (primitives & c->primitive) {
            tw_text_format(names, "%s%s", separator, c->name);
            separator = ", ";
        }
    }
}

typedef struct {
    double in[INPUTS], out[OUTPUTS];
} numbers;

typedef struct {
    tw_device *device;
    numbers here, *there;
    int dropped;
} rig;

static tw_status run_check(rig *r, tw_module *module, const check *c, tw_error *err)
{
    char symbol[32];
    snprintf(symbol, sizeof symbol, "tw_check_%s", c->name);
    tw_entry entry = {.blocks = 1, .threads = THREADS, .block_bytes = sizeof(double[2 * THREADS])};
    TW_TRY(tw_module_find(r->device, module, symbol, &entry, err));
    memset(r->here.out, 0, sizeof r->here.out);
    TW_TRY(tw_device_upload(r->device, r->there, &r->here, sizeof r->here, NULL, err));
    TW_TRY(
        tw_device_launch(r->device, &entry, (void *[]){r->there->out, r->there->in}, 2, NULL, err));
    TW_TRY(
        tw_device_download(r->device, r->here.out, r->there->out, sizeof r->here.out, NULL, err));
    if (c->agrees(c, r->here.in, r->here.out))
        return TW_OK;
    r->dropped |= c->primitive;
    if (c->primitive)
        return TW_OK;
    return tw_error_set(err, TW_ERR_DEVICE, "its loads, stores or barriers give wrong results");
}

/* Compiles the checks of some primitives as one file, and runs them. */
static tw_status run_checks(rig *r, int primitives, tw_error *err)
{
    char definitions[512];
    int length = snprintf(definitions, sizeof definitions,
                          "#define THREADS %d\n#define ROUNDS %d\n", THREADS, ROUNDS);
    for (const check *c = checks; c < checks + TW_COUNT(checks); c++)
        if (primitives & c->primitive)
            length += snprintf(definitions + length, sizeof definitions - (size_t)length,
                               "#define CHECK_%s\n", c->name);
    tw_builtin code;
    TW_TRY(tw_builtin_load(r->device, definitions, tw_prelude_cuda_check, false, &code, err));
    tw_status status = TW_OK;
    for (const check *c = checks; status == TW_OK && c < checks + TW_COUNT(checks); c++) {
        tw_error cause;
        if (!(c->primitive & ~primitives) && run_check(r, code.module, c, &cause) != TW_OK)
            status =
                tw_error_set(err, TW_ERR_DEVICE, "the GPU %s fails the self-check '%s': %.1800s",
                             tw_device_target(r->device)->machine, c->name, cause.message);
    }
    tw_builtin_unload(r->device, &code);
    return status;
}

/* Only if they do not compile together does each get a file of its own. */
static tw_status find_dropped(rig *r, int primitives, tw_error *err)
{
    tw_error cause;
    tw_status status = run_checks(r, primitives, &cause);
    if (status != TW_ERR_COMPILER)
        return status == TW_OK ? TW_OK : tw_error_set(err, status, "%s", cause.message);
    TW_TRY(run_checks(r, 0, err));
    for (int bit = 1; bit <= primitives; bit *= 2) {
        status = primitives & bit ? run_checks(r, bit, &cause) : TW_OK;
        if (status == TW_ERR_COMPILER)
            r->dropped |= bit;
        else if (status != TW_OK)
            return tw_error_set(err, status, "%s", cause.message);
    }
    return TW_OK;
}

static tw_status examine(tw_device *device, int primitives, int *dropped, tw_error *err)
{
    rig *r = calloc(1, sizeof *r);
    if (!r)
        return tw_error_set(err, TW_ERR_MEMORY, "out of memory");
    r->device = device;
    /* Between 1 and 2, and both halves are ordinary numbers as f32s too. */
    for (uint64_t i = 0, state = 1; i < INPUTS; i++) {
        uint64_t bits = (tw_random_next(&state) & 0x000fffff00ffffffU) | 0x3ff000003f000000U;
        memcpy(&r->here.in[i], &bits, sizeof bits);
    }
    void *memory = NULL;
    tw_status status = tw_device_allocate(device, sizeof(numbers), "the self-check", &memory, err);
    r->there = memory;
    if (status == TW_OK)
        status = find_dropped(r, primitives, err);
    *dropped = r->dropped;
    tw_device_free(device, memory);
    free(r);
    return status;
}

/* Writes the lines that a verdict starts with, and returns its name: their hash. */
static tw_hash write_heading(const tw_device *device, int nvrtc, tw_text *text)
{
    const tw_target *target = tw_device_target(device);
    tw_text_format(
        text, "machine %s\ntarget %s\nprimitives %d\ndriver %d\nnvrtc %d\nprelude %s %s\n",
        target->machine, target->name, target->gpu.primitives, tw_device_driver_version(device),
        nvrtc, tw_hash_bytes(tw_prelude_cuda, strlen(tw_prelude_cuda)).text,
        tw_hash_bytes(tw_prelude_cuda_check, strlen(tw_prelude_cuda_check)).text);
    tw_text_add(text, VERDICT_LABEL);
    return tw_hash_bytes(tw_text_string(text), text->length);
}

static bool recall(const tw_device *device, int nvrtc, int *dropped)
{
    tw_text heading = {0}, entry = {0};
    tw_hash name = write_heading(device, nvrtc, &heading);
    bool found = !heading.failed && tw_cache_read(TW_CACHE_VERDICT, &name, &entry) &&
                 strncmp(tw_text_string(&entry), heading.data, heading.length) == 0;
    if (found)
        *dropped = (int)strtol(entry.data + heading.length, NULL, 10);
    tw_text_release(&heading);
    tw_text_release(&entry);
    return found;
}

/* Failing costs only time. */
static void remember(const tw_device *device, int nvrtc, int dropped)
{
    tw_text entry = {0};
    tw_hash name = write_heading(device, nvrtc, &entry);
    tw_text_format(&entry, "%d\n", dropped);
    tw_cache_write(TW_CACHE_VERDICT, &name, &entry, NULL);
    tw_text_release(&entry);
}

/* Cached kernels run without NVRTC, so the latest verdict is also kept as that of version 0. */
tw_status tw_selfcheck_run(tw_device *device, tw_target *target, tw_error *err)
{
    int nvrtc, dropped = 0;
    if (tw_nvrtc_version(&nvrtc, NULL) != TW_OK)
        nvrtc = 0;
    if (!recall(device, nvrtc, &dropped)) {
        TW_TRY(examine(device, tw_device_target(device)->gpu.primitives, &dropped, err));
        remember(device, nvrtc, dropped);
        remember(device, 0, dropped);
    }
    target->gpu.primitives &= ~dropped;
    return TW_OK;
}
