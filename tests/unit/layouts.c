/* Library arrays in a layout, through the C API. tests/python/test_layouts.py checks the kernels.
 */
#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include <cmocka.h>

#include "tilewright.h"

#define OK(call) assert_int_equal(call, TW_OK)

enum { SITES = 32, REALS = SITES * 3 * 2 };

static const char text[] = "sizes: {N: 32}\n"
                           "tensors:\n  x: c64[N, 3]\n  y: c64[N, 3]\n"
                           "equations: ['y[i,a] = 1j * x[i,a]']\n";

static void a_plan_takes_only_arrays_of_its_layout(void **state)
{
    (void)state;
    tw_spec *spec;
    tw_args *args;
    tw_plan *plan;
    tw_array *x, *y, *dense;
    tw_error err;
    char name[TW_LAYOUT_BYTES];
    tw_options options = {.layout = "blocks8+split"};
    OK(tw_spec_load_text(text, &spec, &err));
    OK(tw_args_create(spec, NULL, &args, &err));
    OK(tw_args_allocate(args, "x", &dense, &err));
    OK(tw_args_allocate_for(args, "x", &options, &x, &err));
    OK(tw_args_allocate_for(args, "y", &options, &y, &err));
    assert_string_equal(tw_array_layout(dense, name), "dense");
    assert_string_equal(tw_array_layout(x, name), "blocks8+split");
    OK(tw_plan_create(args, NULL, &plan, &err));
    assert_true(tw_plan_argument(plan, 0)->is_opaque);

    float before[REALS], after[REALS];
    tw_array_randomize(x, 5);
    tw_array_randomize(dense, 5);
    OK(tw_array_read(dense, TW_C64, NULL, before, &err));
    OK(tw_plan_run(plan, &err));
    OK(tw_plan_run_on_arrays(plan, (tw_array *[]){y, x}, &err));
    OK(tw_array_read(x, TW_C64, NULL, after, &err));
    for (int k = 0; k < REALS; k++)
        assert_true(after[k] == -before[k]);

    assert_int_equal(tw_plan_run_on_arrays(plan, (tw_array *[]){dense, NULL}, &err),
                     TW_ERR_ARGUMENT);
    assert_non_null(strstr(err.message, "x has another type, shape or layout (dense)"));
    assert_int_equal(tw_plan_run_on(plan, (void *[]){before, NULL}, &err), TW_ERR_ARGUMENT);
    assert_non_null(strstr(err.message, "which only a library array can have"));
    assert_int_equal(tw_plan_run_on_arrays(plan, (tw_array *[]){y, y}, &err), TW_OK);

    tw_plan_destroy(plan);
    tw_array_destroy(x);
    tw_array_destroy(y);
    tw_array_destroy(dense);
    tw_args_destroy(args);
    tw_spec_destroy(spec);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_plan_takes_only_arrays_of_its_layout)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
