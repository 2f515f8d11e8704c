/* The first-call kernels of drawn stencils, with their time tiles, compile without spills. */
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
    for (const tw_action *action = e->actions; action < e->actions + e->plan.step_count; action++)
        if (action->leap || action->compiled)
            expect_no_spill(action->leap ? action->leap->kernel : action->compiled->kernel, &spec);
    bool leaps = e->has_leaps;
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

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(stencils_do_not_spill)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
