/* The hand-written kernels compile for each architecture, and no probe spills. */
#include "base/numbers.h"
#include "codegen/gpu/nvrtc.h"
#include "tests/support/problem.h"

extern const char tw_prelude_cuda[], tw_prelude_cuda_check[], tw_prelude_cuda_gemm[],
    tw_prelude_cuda_roofline[];

static const struct {
    const char *definitions, *kernels;
} files[] = {
    {"#define THREADS 64\n#define ROUNDS 5\n#define CHECK_packs\n#define CHECK_copy\n"
     "#define CHECK_exchange\n#define CHECK_stream\n#define CHECK_prefetch\n#define CHECK_mma4\n"
     "#define CHECK_mma8\n#define CHECK_mma16\n#define CHECK_bits\n",
     tw_prelude_cuda_check},
    {"#define THREADS 256\n#define CHAINS 8\n#define UNROLL 32\n#define BLOCK_BYTES 16384\n"
     "#define WIDTH 2\n#define DEPTHS 28\n",
     tw_prelude_cuda_roofline},
    {"#define REAL f32\n", tw_prelude_cuda_gemm},
    {"#define REAL f64\n", tw_prelude_cuda_gemm},
};

static void they_compile(void **state)
{
    (void)state;
    static const char *const names[] = {"sm_80", "sm_90", "sm_100", "sm_120"};
    int version;
    if (tw_nvrtc_version(&version, NULL) != TW_OK)
        skip();
    for (int i = 0; i < (version >= 12080 ? 4 : 2) * TW_COUNT(files); i++) {
        tw_target target;
        tw_error err;
        test_require(tw_target_find(names[i / TW_COUNT(files)], &target, &err), &err);
        tw_text source = {0}, cubin = {0};
        tw_text_format(&source, "%s%s%s", tw_prelude_cuda, files[i % TW_COUNT(files)].definitions,
                       files[i % TW_COUNT(files)].kernels);
        tw_resources used;
        test_require(tw_nvrtc_compile(tw_text_string(&source), &target, &cubin, &used, &err), &err);
        assert_true(used.registers > 0);
        assert_true(files[i % TW_COUNT(files)].kernels != tw_prelude_cuda_roofline ||
                    !used.spill_bytes);
        tw_text_release(&source);
        tw_text_release(&cubin);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(they_compile)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
