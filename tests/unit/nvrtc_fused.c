/* Fused kernels compile without spills. */
#include "runtime/compiled.h"
#include "tests/support/fused.h"

static void examples_do_not_spill(void **state)
{
    (void)state;
    for (const test_fused_case *c = test_fused_cases;
         c < test_fused_cases + test_fused_case_count(); c++) {
        test_problem p;
        tw_kernel *kernel;
        tw_error err;
        test_problem_open_example(&p, c->file, c->kernel, c->sizes);
        test_require(test_problem_plan(&p, &(tw_settings){"sm_90", .untuned = true}, &err), &err);
        const tw_executable *e = p.executable;
        assert_int_equal(e->nest_count, 1);
        test_require(tw_kernel_fuse(&e->nests[0].fused, &e->target, false, &kernel, &err), &err);
        assert_true(tw_kernel_resources(kernel).registers > 0);
        assert_int_equal(tw_kernel_resources(kernel).spill_bytes, 0);
        tw_kernel_destroy(kernel);
        test_problem_close(&p);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(examples_do_not_spill)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
