/* With the real NVRTC: the kernels of recurrences compile, and keep their state in registers. */
#include "base/numbers.h"
#include "codegen/gpu/nvrtc.h"
#include "tests/support/sandbox.h"

static void tridiagonal_kernels_do_not_spill(void **state)
{
    (void)state;
    static const char *const kernels[] = {"bisect", "solve"};
    enum { FIRST_LOOP = 2 }; /* each starts with two assignments */
    for (int k = 0; k < TW_COUNT(kernels); k++) {
        test_problem problem;
        tw_error err;
        tw_text source = {0}, cubin = {0};
        tw_resources resources;
        test_problem_open_example(&problem, "linear-algebra/tridiagonal.yaml", kernels[k],
                                  (int64_t[TEST_MAX_SIZES]){0});
        tw_settings settings = {.target = "sm_90", .untuned = true};
        test_require(test_problem_plan(&problem, &settings, &err), &err);
        test_require(tw_executable_source(problem.executable, FIRST_LOOP, &source, &err), &err);
        test_expect_text(tw_text_string(&source), "kernel 2, fused: repeat");
        test_require(tw_nvrtc_compile(tw_text_string(&source),
                                      tw_executable_target(problem.executable), &cubin, &resources,
                                      &err),
                     &err);
        assert_int_equal(resources.spill_bytes, 0);
        tw_text_release(&cubin);
        tw_text_release(&source);
        test_problem_close(&problem);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(tridiagonal_kernels_do_not_spill)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
