/* A private folder for one test, with an empty cache and an empty TMPDIR in it. */
#ifndef TESTS_SUPPORT_SANDBOX_H
#define TESTS_SUPPORT_SANDBOX_H

#include "base/file.h"
#include "tests/support/problem.h"

typedef struct {
    char root[PATH_MAX], cache[PATH_MAX], temporary[PATH_MAX];
    char **environment; /* as it was before */
} test_sandbox;

/* The test's state is a test_sandbox. It fails if it leaves anything in TMPDIR. */
#define TEST_IN_SANDBOX(test)                                                                      \
    cmocka_unit_test_setup_teardown(test, test_sandbox_open, test_sandbox_close)
int test_sandbox_open(void **state);
int test_sandbox_close(void **state);

/* Makes TILEWRIGHT_CC a script that counts the call, runs the shell commands `before`, and then the
 * real compiler. They see the number of the call, from 1, as $call, and the C file as $source. */
void test_wrap_compiler(const test_sandbox *sandbox, const char *before);
int test_compile_count(const test_sandbox *sandbox);

/* The one file in the cache whose name matches. */
void test_find_entry(const test_sandbox *sandbox, const char *pattern, char path[PATH_MAX]);

void test_expect_text(const char *text, const char *part);

#endif
