/* The compiler driver and the cache of binaries. */
#include <float.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/numbers.h"
#include "base/process.h"
#include "codegen/binary.h"
#include "codegen/cache.h"
#include "codegen/cpu/compiler.h"
#include "tests/support/sandbox.h"

static tw_status load(const char *source, bool keep, tw_binary **binary, tw_error *err)
{
    tw_target target;
    TW_TRY(tw_target_find("native", &target, err));
    return tw_binary_load(source, &target, keep, binary, err);
}

static tw_binary *load_answer(const char *expression, bool keep)
{
    char source[256];
    snprintf(source, sizeof source, "int answer(void) { return %s; }\n", expression);
    tw_binary *binary = NULL;
    tw_error err;
    if (load(source, keep, &binary, &err) != TW_OK)
        fail_msg("%s", err.message);
    return binary;
}

static int call(const tw_binary *binary)
{
    return ((int (*)(void))tw_binary_symbol(binary, "answer"))();
}

static int answer(const char *expression)
{
    tw_binary *binary = load_answer(expression, true);
    int result = call(binary);
    tw_binary_destroy(binary);
    return result;
}

static void expect_failure(const char *source, tw_status status, const char *message)
{
    tw_binary *binary;
    tw_error err;
    assert_int_equal(load(source, true, &binary, &err), status);
    test_expect_text(err.message, message);
}

static int64_t binary_count(void)
{
    tw_cache_usage usage;
    assert_int_equal(tw_cache_measure(&usage, NULL), TW_OK);
    return usage.entries[TW_CACHE_BINARY];
}

static void a_hit_compiles_nothing(void **state)
{
    test_wrap_compiler(*state, "");
    tw_binary_destroy(load_answer("42", false));
    assert_int_equal(binary_count(), 0);
    assert_int_equal(answer("42"), 42);
    assert_int_equal(answer("42"), 42);
    assert_int_equal(test_compile_count(*state), 2);
}

static void binaries_loaded_together_stay_apart(void **state)
{
    (void)state;
    tw_binary *one = load_answer("1", true), *two = load_answer("2", true);
    tw_binary *twin = load_answer("2", true);
    tw_binary_destroy(two);
    assert_int_equal(call(one), 1);
    assert_int_equal(call(twin), 2);
    assert_null(tw_binary_symbol(one, "question"));
    tw_binary_destroy(one);
    tw_binary_destroy(twin);
}

static void kernels_may_call_the_c_library(void **state)
{
    (void)state;
    tw_binary *binary = NULL;
    const char *source = "double f(double *x, long n)\n"
                         "{ __builtin_memcpy(x, x + 2, n); _Complex double *z = (void *)x;\n"
                         "  return __builtin_exp2(__real__(*z * *z)); }\n";
    assert_int_equal(load(source, false, &binary, NULL), TW_OK);
    double (*f)(double *, long) = (double (*)(double *, long))tw_binary_symbol(binary, "f");
    assert_true(f((double[]){0, 0, 2, 1}, 16) == 8);
    tw_binary_destroy(binary);
}

static void a_warm_cache_needs_no_compiler(void **state)
{
    (void)state;
    assert_int_equal(answer("42"), 42);
    setenv("PATH", "/nowhere", 1);
    assert_int_equal(answer("42"), 42);
    expect_failure("int x;", TW_ERR_COMPILER, "cannot find the C compiler 'cc' on PATH");
    setenv("TILEWRIGHT_CC", "/nowhere/gcc -g", 1);
    expect_failure("int x;", TW_ERR_COMPILER, "'/nowhere/gcc -g', which TILEWRIGHT_CC names");
}

static void another_compiler_or_target_rebuilds(void **state)
{
    const test_sandbox *sandbox = *state;
    test_wrap_compiler(sandbox, "set -- -DVALUE=1 \"$@\"");
    assert_int_equal(answer("VALUE"), 1);
    test_wrap_compiler(sandbox, "set -- -DVALUE=22 \"$@\"");
    assert_int_equal(answer("VALUE"), 22);

    test_wrap_compiler(sandbox, "");
    for (int value = 3; value < 5; value++) {
        char setting[2 * PATH_MAX];
        snprintf(setting, sizeof setting, "%s/my own cc  -g -DVALUE=%d", sandbox->root, value);
        setenv("TILEWRIGHT_CC", setting, 1);
        assert_int_equal(answer("VALUE"), value);
    }

    const char *names[TEST_MAX_TARGETS];
    int count = test_targets(names), before = test_compile_count(sandbox);
    for (int i = 0; i < 2 * count; i++) {
        setenv("TILEWRIGHT_TARGET", names[i % count], 1);
        assert_int_equal(answer("5"), 5);
    }
    assert_int_equal(test_compile_count(sandbox), before + count);
}

static void a_foreign_target_is_not_loaded(void **state)
{
    (void)state;
    tw_target neon;
    assert_int_equal(tw_target_find("neon", &neon, NULL), TW_OK);
    setenv("TILEWRIGHT_TARGET", neon.runs_here ? "avx2" : "neon", 1);
    expect_failure("int x;", TW_ERR_ARGUMENT, "this processor cannot run code for the target");
}

static void damaged_entries_are_rebuilt(void **state)
{
    test_wrap_compiler(*state, "");
    char path[PATH_MAX];
    tw_text other = {0}, sound = {0};
    answer("7");
    test_find_entry(*state, "*.so", path);
    assert_int_equal(tw_file_read(path, SIZE_MAX, &other, NULL), TW_OK);
    unlink(path);
    answer("42");
    test_find_entry(*state, "*.so", path);
    assert_int_equal(tw_file_read(path, SIZE_MAX, &sound, NULL), TW_OK);

    sound.data[sound.length / 3] ^= 1;
    const tw_text damaged[] = {{.data = sound.data, .length = 0},
                               {.data = sound.data, .length = sound.length / 4},
                               sound,
                               other};
    for (int i = 0; i < TW_COUNT(damaged); i++) {
        assert_int_equal(tw_file_write(path, damaged[i].data, damaged[i].length, 0644, NULL),
                         TW_OK);
        assert_int_equal(answer("42"), 42);
        assert_int_equal(answer("42"), 42);
        assert_int_equal(test_compile_count(*state), 3 + i);
    }
    tw_text_release(&other);
    tw_text_release(&sound);
}

static void what_others_can_write_is_not_loaded(void **state)
{
    const test_sandbox *sandbox = *state;
    test_wrap_compiler(sandbox, "");
    answer("42");
    char path[PATH_MAX];
    test_find_entry(sandbox, "*.so", path);
    const struct {
        const char *path;
        mode_t mode;
    } cases[] = {{path, 0646}, {sandbox->cache, 0770}, {sandbox->cache, 01707}};
    for (int i = 0; i < TW_COUNT(cases); i++) {
        chmod(cases[i].path, cases[i].mode);
        assert_int_equal(answer("42"), 42);
        assert_int_equal(test_compile_count(sandbox), 2 + i);
    }
    tw_error err;
    assert_int_equal(tw_cache_check(&err), TW_ERR_IO);
    test_expect_text(err.message, "another user can write");

    chmod(sandbox->cache, 0700);
    assert_int_equal(tw_cache_check(&err), TW_OK);
    if (geteuid() == 0 && chown(sandbox->cache, 1, 1) == 0)
        assert_int_equal(tw_cache_check(&err), TW_ERR_IO);
}

static void kernels_run_without_a_cache(void **state)
{
    (void)state;
    tw_error err;
    setenv("TILEWRIGHT_CACHE", "/dev/null/cache", 1);
    assert_int_equal(answer("42"), 42);
    assert_int_equal(tw_cache_check(&err), TW_ERR_IO);
    test_expect_text(err.message, "/dev/null: Not a directory; set TILEWRIGHT_CACHE");
    setenv("TMPDIR", "/dev/null", 1);
    expect_failure("int x;", TW_ERR_IO, "set TMPDIR");
}

static void the_folder_follows_the_settings(void **state)
{
    (void)state;
    const char *cases[][3] = {{"TILEWRIGHT_CACHE", "mine", "mine"},
                              {"TILEWRIGHT_CACHE", "", "/xdg/tilewright"},
                              {"XDG_CACHE_HOME", "relative", "/home/.cache/tilewright"}};
    setenv("XDG_CACHE_HOME", "/xdg", 1);
    setenv("HOME", "/home", 1);
    char folder[PATH_MAX];
    for (int i = 0; i < TW_COUNT(cases); i++) {
        setenv(cases[i][0], cases[i][1], 1);
        assert_int_equal(tw_cache_folder(folder, NULL), TW_OK);
        assert_string_equal(folder, cases[i][2]);
    }
    unsetenv("HOME");
    tw_error err;
    assert_int_equal(tw_cache_folder(folder, &err), TW_ERR_IO);
    test_expect_text(err.message, "set TILEWRIGHT_CACHE or HOME");
}

static void a_failing_compiler_is_reported(void **state)
{
    expect_failure("#error no such luck\n", TW_ERR_COMPILER, "no such luck");
    expect_failure("int lost(void); int f(void) { return lost(); }", TW_ERR_COMPILER,
                   "made: undefined symbol: lost");
    const char *cases[][2] = {{"exit 3", "failed with exit status 3"},
                              {"kill -9 $$", "ended by a signal"},
                              {"exit 0", "ended without a result"},
                              {"echo junk > \"${source%.c}.so\"; exit 0", "cannot load"}};
    for (int i = 0; i < TW_COUNT(cases); i++) {
        test_wrap_compiler(*state, cases[i][0]);
        expect_failure("int x;", TW_ERR_COMPILER, cases[i][1]);
    }
    assert_int_equal(binary_count(), 0);
}

static void the_host_is_left_as_it_was(void **state)
{
    (void)state;
    setenv("TILEWRIGHT_CC", "cc -ffast-math", 1);
    signal(SIGCHLD, SIG_IGN);
    assert_int_equal(answer("__FINITE_MATH_ONLY__"), 0);
    expect_failure("#error no such luck\n", TW_ERR_COMPILER, "no such luck");
    assert_true(signal(SIGCHLD, SIG_DFL) == SIG_IGN);
    volatile double tiny = DBL_MIN;
    assert_true(tiny / 4 > 0);
}

static void sixteen_processes_share_an_empty_cache(void **state)
{
    pid_t children[16];
    for (int i = 0; i < TW_COUNT(children); i++) {
        children[i] = fork();
        tw_binary *binary;
        if (children[i] == 0)
            _exit(load("int answer(void) { return 42; }\n", true, &binary, NULL) ||
                  call(binary) != 42);
    }
    for (int i = 0; i < TW_COUNT(children); i++)
        assert_int_equal(tw_process_wait(children[i]), 0);
    char path[PATH_MAX];
    test_find_entry(*state, "*", path);
    setenv("PATH", "/nowhere", 1);
    assert_int_equal(answer("42"), 42);
}

static void clearing_removes_only_our_files(void **state)
{
    const test_sandbox *sandbox = *state;
    answer("42");
    const char *names[] = {TW_DRAFT_PREFIX "0123456789abcdef", "thesis.so", "tw-notes.so",
                           "tw-0123456789abcdef0123456789abcdef.so.backup"};
    char paths[TW_COUNT(names)][PATH_MAX];
    for (int i = 0; i < TW_COUNT(names); i++) {
        tw_path_join(paths[i], sandbox->cache, names[i]);
        assert_int_equal(tw_file_write(paths[i], "x", 1, 0600, NULL), TW_OK);
    }
    tw_cache_usage removed;
    assert_int_equal(tw_cache_clear(&removed, NULL), TW_OK);
    assert_int_equal(removed.entries[TW_CACHE_BINARY], 1);
    assert_int_equal(binary_count(), 0);
    for (int i = 0; i < TW_COUNT(names); i++)
        assert_int_equal(access(paths[i], F_OK) == 0, i > 0);
}

static void the_compiler_tells_its_version(void **state)
{
    test_wrap_compiler(*state, "echo \"mine $1\"; echo more; exit 0");
    tw_compiler compiler;
    tw_text version = {0};
    assert_int_equal(tw_compiler_find(&compiler, NULL), TW_OK);
    assert_int_equal(tw_compiler_version(&compiler, &version, NULL), TW_OK);
    assert_string_equal(tw_text_string(&version), "mine --version");
    tw_text_release(&version);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST_IN_SANDBOX(a_hit_compiles_nothing),
        TEST_IN_SANDBOX(binaries_loaded_together_stay_apart),
        TEST_IN_SANDBOX(kernels_may_call_the_c_library),
        TEST_IN_SANDBOX(a_warm_cache_needs_no_compiler),
        TEST_IN_SANDBOX(another_compiler_or_target_rebuilds),
        TEST_IN_SANDBOX(a_foreign_target_is_not_loaded),
        TEST_IN_SANDBOX(damaged_entries_are_rebuilt),
        TEST_IN_SANDBOX(what_others_can_write_is_not_loaded),
        TEST_IN_SANDBOX(kernels_run_without_a_cache),
        TEST_IN_SANDBOX(the_folder_follows_the_settings),
        TEST_IN_SANDBOX(a_failing_compiler_is_reported),
        TEST_IN_SANDBOX(the_host_is_left_as_it_was),
        TEST_IN_SANDBOX(sixteen_processes_share_an_empty_cache),
        TEST_IN_SANDBOX(clearing_removes_only_our_files),
        TEST_IN_SANDBOX(the_compiler_tells_its_version),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
