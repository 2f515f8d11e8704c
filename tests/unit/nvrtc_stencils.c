/* The first-call kernels of drawn stencils, with their time tiles, compile without spills. */
#include <stdlib.h>

#include "base/numbers.h"
#include "runtime/gpu/leaping.h"
#include "tests/support/problem.h"
#include "tests/support/sweep_specs.h"

static void expect_no_spill(tw_kernel *kernel, const tw_text *spec)
{
    tw_resources used = tw_kernel_resources(kernel);
    assert_true(used.registers > 0);
    if (used.spill_bytes)
        fail_msg("%d bytes spill in\n%s", used.spill_bytes, tw_text_string(spec));
}

/* Returns whether it has time tiles. */
static bool check(const test_stencil *s, const char *target)
{
    tw_text spec = {0};
    test_problem p;
    tw_error err;
    test_stencil_loop(s, &spec);
    test_problem_open(&p, tw_text_string(&spec));
    test_require(test_problem_plan(&p, &(tw_settings){target, .untuned = true}, &err), &err);
    tw_executable *e = p.executable;
    test_require(tw_executable_compile(e, &err), &err);
    bool leaps = false;
    for (const tw_action *action = e->actions; action < e->actions + e->plan.step_count; action++) {
        leaps |= tw_action_leaps(action);
        if (tw_action_leaps(action) || action->compiled)
            expect_no_spill(action->leap ? action->leap->kernel : action->compiled->kernel, &spec);
    }
    test_problem_close(&p);
    tw_text_release(&spec);
    return leaps;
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
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_wide_dslash_does_not_spill),
                                       cmocka_unit_test(stencils_do_not_spill)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
