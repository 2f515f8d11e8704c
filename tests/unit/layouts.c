/* Library arrays in a layout, through the C API. tests/python/test_layouts.py checks the kernels.
 */
#include <limits.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include <cmocka.h>

#include "tests/support/problem.h"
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

enum { X = 6, Y = 12 };

static void shift_on(const char *target, tw_type type, const char *layout)
{
    static const char shifts[] = "sizes: {X: 6, Y: 12}\ntypes: {T: f32}\n"
                                 "tensors: {u: 'T[X, Y] periodic', v: 'T[X, Y]'}\n"
                                 "equations: ['v[x,y] = u[x+1,y-1]']\n";
    tw_spec *spec;
    tw_args *args;
    tw_plan *plan;
    tw_array *u, *v;
    tw_error err;
    tw_options options = {.layout = layout, .target = target};
    double before[X][Y], after[X][Y];
    OK(tw_spec_load_text(shifts, &spec, &err));
    OK(tw_args_create(spec, NULL, &args, &err));
    OK(tw_args_set_type(args, "T", type, &err));
    OK(tw_args_allocate_for(args, "u", &options, &u, &err));
    OK(tw_args_allocate_for(args, "v", &options, &v, &err));
    tw_array_randomize(u, 1);
    OK(tw_plan_create(args, &options, &plan, &err));
    OK(tw_plan_run(plan, &err));
    OK(tw_array_read(u, TW_F64, NULL, before, &err));
    OK(tw_array_read(v, TW_F64, NULL, after, &err));
    for (int x = 0; x < X; x++)
        for (int y = 0; y < Y; y++)
            assert_true(after[x][y] == before[(x + 1) % X][(y + Y - 1) % Y]);
    tw_plan_destroy(plan);
    tw_array_destroy(u);
    tw_array_destroy(v);
    tw_args_destroy(args);
    tw_spec_destroy(spec);
}

static void lanes_rotate_on_each_instruction_set(void **state)
{
    (void)state;
    const char *targets[TEST_MAX_TARGETS];
    for (int t = test_targets(targets) - 1; t >= 0; t--) {
        shift_on(targets[t], TW_F32, "lanes8");
        shift_on(targets[t], TW_F64, "lanes4");
    }
}

static void the_model_weighs_idle_lanes_against_rotations(void **state)
{
    (void)state;
    static const struct {
        const char *file, *field;
        int64_t extents[4];
        const char *layout;
    } cases[] = {
        {"wilson", "psi", {8, 8, 8, 10}, "lanes16+split"},
        {"wilson", "psi", {8, 8, 8, 30}, "rows+split+padded"},
        {"wilson", "psi", {16, 8, 8, 30}, "lanes16+split"},
        {"wilson", "psi", {16, 8, 8, 16}, "rows+split+padded"},
        {"wilson", "psi", {7, 7, 7, 10}, "rows+split+padded"},
        {"su3", "u", {8, 8, 8, 30}, "lanes16+split"},
        {"su3", "u", {8, 8, 8, 32}, "blocks16+split"},
    };
    for (size_t k = 0; k < sizeof cases / sizeof *cases; k++) {
        char path[PATH_MAX], name[TW_LAYOUT_BYTES];
        tw_spec *spec;
        tw_args *args;
        tw_array *field;
        tw_error err;
        snprintf(path, sizeof path, "%s/specs/lattice/%s.yaml", TW_SOURCE_DIR, cases[k].file);
        OK(tw_spec_load(path, &spec, &err));
        OK(tw_args_create(spec, NULL, &args, &err));
        for (int axis = 0; axis < 4; axis++)
            OK(tw_args_set_size(args, (char[]){"XYZT"[axis], 0}, cases[k].extents[axis], &err));
        OK(tw_args_allocate_for(args, cases[k].field,
                                &(tw_options){.target = "avx512", .untuned = true}, &field, &err));
        assert_string_equal(tw_array_layout(field, name), cases[k].layout);
        tw_array_destroy(field);
        tw_args_destroy(args);
        tw_spec_destroy(spec);
    }
}

static void a_batch_of_small_products_is_not_prefetched(void **state)
{
    (void)state;
    test_problem problem;
    tw_error err;
    tw_text source = {0};
    test_problem_open_example(&problem, "lattice/su3.yaml", NULL,
                              (int64_t[TEST_MAX_SIZES]){36, 30, 34, 28});
    tw_settings settings = {.threads = 2, .target = "avx512", .untuned = true};
    OK(test_problem_plan(&problem, &settings, &err));
    OK(tw_executable_source(problem.executable, 0, &source, &err));
    assert_null(strstr(strstr(tw_text_string(&source), "void tw_main"), "prefetch"));
    tw_text_release(&source);
    test_problem_close(&problem);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_plan_takes_only_arrays_of_its_layout),
        cmocka_unit_test(lanes_rotate_on_each_instruction_set),
        cmocka_unit_test(the_model_weighs_idle_lanes_against_rotations),
        cmocka_unit_test(a_batch_of_small_products_is_not_prefetched)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
