/* The first-call kernels of drawn and shipped stencils, with their time tiles, compile without
 * spills. So do those of the shipped all-pairs specs. */
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "runtime/gpu/leaping.h"
#include "tests/support/pair_specs.h"
#include "tests/support/problem.h"
#include "tests/support/sweep_specs.h"

/* Closes the problem. Returns whether it has time tiles. */
static bool expect_no_spill(test_problem *p, const char *target)
{
    tw_error err;
    test_require(test_problem_plan(p, &(tw_settings){target, .untuned = true}, &err), &err);
    tw_executable *e = p->executable;
    test_require(tw_executable_compile(e, &err), &err);
    bool leaps = false;
    for (const tw_action *a = e->actions; a < e->actions + e->plan.step_count; a++) {
        leaps |= tw_action_leaps(a);
        if (!tw_action_leaps(a) && !tw_action_launches(a))
            continue;
        tw_resources used = tw_kernel_resources(a->leap   ? a->leap->kernel
                                                : a->nest ? a->nest->kernel
                                                          : a->compiled->kernel);
        assert_true(used.registers > 0);
        if (used.spill_bytes)
            fail_msg("%d bytes spill on %s in step %d of\n%s", used.spill_bytes, target,
                     (int)(a - e->actions), p->spec);
    }
    test_problem_close(p);
    return leaps;
}

static bool check(const test_stencil *s, const char *target)
{
    tw_text spec = {0};
    test_problem p;
    test_stencil_loop(s, &spec);
    test_problem_open(&p, tw_text_string(&spec));
    bool leaps = expect_no_spill(&p, target);
    tw_text_release(&spec);
    return leaps;
}

/* A quick run takes only Riemann, whose formulas are as long as Euler's in fewer kernels. */
static void shipped_specs_do_not_spill(void **state)
{
    (void)state;
    static const char *const targets[] = {"sm_90", "sm_80", "sm_100", "sm_120"};
    for (int k = 0; k < TEST_SHIPPED_STENCILS * TW_COUNT(targets); k++) {
        const test_shipped *spec = &test_shipped_stencils[k % TEST_SHIPPED_STENCILS];
        test_problem p;
        if (!test_is_long() && (k >= TEST_SHIPPED_STENCILS || !strstr(spec->file, "riemann")))
            continue;
        test_problem_open_example(&p, spec->file, spec->kernel, (int64_t[TEST_MAX_SIZES]){0});
        expect_no_spill(&p, targets[k / TEST_SHIPPED_STENCILS]);
    }
}

static void all_pairs_do_not_spill(void **state)
{
    (void)state;
    static const char *const targets[] = {"sm_90", "sm_80", "sm_100", "sm_120"};
    for (int k = 0; k < (test_is_long() ? TEST_PAIR_SPECS * TW_COUNT(targets) : 1); k++) {
        const test_pair_spec *spec = &test_pair_specs[k % TEST_PAIR_SPECS];
        test_problem p;
        test_problem_open_example(&p, spec->file, spec->kernel, spec->sizes);
        expect_no_spill(&p, targets[k / TEST_PAIR_SPECS]);
    }
}

static void stencils_do_not_spill(void **state)
{
    (void)state;
    static const char *const targets[] = {"sm_90", "sm_80", "sm_100", "sm_90", "sm_120"};
    int tiled = 0;
    for (int k = 0; k < TEST_STENCILS; k++) {
        test_stencil s;
        if (test_stencil_pick(k, &s) && (test_is_long() || k == 1 || k == 14))
            tiled += check(&s, targets[(k + k / 5) % TW_COUNT(targets)]);
    }
    assert_true(tiled > 0);
}

/* In double precision, the Dslash wants nearly every register that a thread can have. */
static void a_wide_dslash_does_not_spill(void **state)
{
    (void)state;
    tw_spec *spec;
    tw_args *args;
    tw_plan *plan;
    tw_target target;
    tw_text cubin = {0};
    tw_resources used;
    tw_error err;
    char *source;
    if (!test_is_long())
        skip();
    test_require(tw_spec_load(TW_SOURCE_DIR "/specs/lattice/wilson.yaml", &spec, &err), &err);
    test_require(tw_args_create(spec, NULL, &args, &err), &err);
    test_require(tw_args_set_type(args, "C", TW_C128, &err), &err);
    tw_options options = {.target = "sm_90", .untuned = true, .layout = "soa+padded"};
    test_require(tw_plan_create(args, &options, &plan, &err), &err);
    test_require(tw_plan_emit(plan, 0, &source, &err), &err);
    test_require(tw_target_find(options.target, &target, &err), &err);
    test_require(tw_nvrtc_compile(source, &target, &cubin, &used, &err), &err);
    assert_true(used.registers > 0);
    assert_int_equal(used.spill_bytes, 0);
    free(source);
    tw_text_release(&cubin);
    tw_plan_destroy(plan);
    tw_args_destroy(args);
    tw_spec_destroy(spec);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(all_pairs_do_not_spill), cmocka_unit_test(a_wide_dslash_does_not_spill),
        cmocka_unit_test(shipped_specs_do_not_spill), cmocka_unit_test(stencils_do_not_spill)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
