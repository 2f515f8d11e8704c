/* Target descriptions, against what the compiler's own run-time library and the kernel report. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "codegen/target.h"
#include "tests/support/sandbox.h"

static tw_target find(const char *name)
{
    tw_target target;
    assert_int_equal(tw_target_find(name, &target, NULL), TW_OK);
    return target;
}

static void native_is_the_widest_that_runs(void **state)
{
    (void)state;
    const char *expected = "generic";
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
        expected = "avx2";
    if (__builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw"))
        expected = "avx512";
    assert_false(find("neon").runs_here);
    tw_target widest = find("avx512");
    bool is_flagged = false; /* the flags are part of a binary's name */
    for (const char *const *flag = widest.flags; *flag; flag++)
        is_flagged |= strcmp(*flag, "-mavx512vpopcntdq") == 0;
    assert_int_equal(widest.has_popcount,
                     widest.runs_here && __builtin_cpu_supports("avx512vpopcntdq"));
    assert_int_equal(is_flagged, widest.has_popcount);
#elif defined __aarch64__
    expected = "neon";
    assert_false(find("avx2").runs_here);
#endif
    assert_string_equal(find("native").name, expected);
    assert_true(find("native").runs_here);
}

static void a_target_that_runs_here_has_this_machines_caches(void **state)
{
    (void)state;
    tw_target native = find("native"), generic = find("generic");
    assert_string_equal(native.machine, generic.machine);
    long nearest = sysconf(_SC_LEVEL1_DCACHE_SIZE);
    if (nearest <= 0 || access("/sys/devices/system/cpu/cpu0/cache/index0/size", R_OK) != 0)
        skip();
    assert_memory_equal(native.cache_bytes, generic.cache_bytes, sizeof native.cache_bytes);
    assert_in_range(native.cache_bytes[0], nearest / 2, nearest * 2); /* cores may differ */
    assert_true(native.cache_bytes[0] < native.cache_bytes[1]);
}

static void the_setting_changes_only_native(void **state)
{
    (void)state;
    setenv("TILEWRIGHT_TARGET", "generic", 1);
    assert_string_equal(find("native").name, "generic");
    assert_int_equal(find("avx512").vector_bytes, 64);
}

static void unknown_names_are_refused(void **state)
{
    (void)state;
    tw_target target;
    tw_error err;
    assert_int_equal(tw_target_find("sse9", &target, &err), TW_ERR_ARGUMENT);
    test_expect_text(err.message, "unknown target 'sse9'; use native");
    setenv("TILEWRIGHT_TARGET", "vax", 1);
    assert_int_equal(tw_target_find("native", &target, &err), TW_ERR_ARGUMENT);
    test_expect_text(err.message, "'vax' in TILEWRIGHT_TARGET");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST_IN_SANDBOX(native_is_the_widest_that_runs),
        TEST_IN_SANDBOX(a_target_that_runs_here_has_this_machines_caches),
        TEST_IN_SANDBOX(the_setting_changes_only_native),
        TEST_IN_SANDBOX(unknown_names_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
