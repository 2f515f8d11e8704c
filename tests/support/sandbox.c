/* Private folders and stand-in compilers. */
#include "tests/support/sandbox.h"

#include <glob.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/process.h"

static char **copy_environment(void)
{
    size_t count = 0;
    while (environ[count])
        count++;
    char **copy = (char **)calloc(count + 1, sizeof *copy);
    assert_non_null(copy);
    return (char **)memcpy((void *)copy, (const void *)environ, count * sizeof *copy);
}

int test_sandbox_open(void **state)
{
    test_sandbox *sandbox = *state = calloc(1, sizeof *sandbox);
    assert_non_null(sandbox);
    sandbox->environment = copy_environment();
    assert_int_equal(tw_scratch_folder_create(sandbox->root, NULL), TW_OK);
    /* Every test thus runs on paths that a shell would mangle. */
    tw_path_join(sandbox->cache, sandbox->root, "it's a \"cache\"/$(x); α");
    tw_path_join(sandbox->temporary, sandbox->root, "it's `temporary`");
    assert_int_equal(mkdir(sandbox->temporary, 0700), 0);
    setenv("TILEWRIGHT_CACHE", sandbox->cache, 1);
    setenv("TMPDIR", sandbox->temporary, 1);
    unsetenv("TILEWRIGHT_CC");
    unsetenv("TILEWRIGHT_TARGET");
    return 0;
}

int test_sandbox_close(void **state)
{
    test_sandbox *sandbox = *state;
    int leftovers = rmdir(sandbox->temporary);
    tw_scratch_folder_destroy(sandbox->root);
    clearenv();
    for (char **setting = sandbox->environment; *setting; setting++)
        putenv(*setting);
    free((void *)sandbox->environment);
    free(sandbox);
    return leftovers;
}

void test_wrap_compiler(const test_sandbox *sandbox, const char *before)
{
    char path[PATH_MAX];
    tw_path_join(path, sandbox->root, "my own cc");
    tw_text script = {0};
    tw_text_format(&script,
                   "#!/bin/sh\n"
                   "call=1\n"
                   "until mkdir \"${0%%/*}/call-$call\" 2>/dev/null; do call=$((call + 1)); done\n"
                   "for word; do case $word in *.c) source=$word;; esac; done\n"
                   "%s\n"
                   "exec cc \"$@\"\n",
                   before);
    assert_int_equal(tw_file_write(path, script.data, script.length, 0700, NULL), TW_OK);
    tw_text_release(&script);
    setenv("TILEWRIGHT_CC", path, 1);
}

static int find_files(const char *folder, const char *pattern, char first[PATH_MAX])
{
    char whole[PATH_MAX];
    tw_path_join(whole, folder, pattern);
    glob_t found;
    if (glob(whole, 0, NULL, &found) != 0)
        return 0;
    snprintf(first, PATH_MAX, "%s", found.gl_pathv[0]);
    int count = (int)found.gl_pathc;
    globfree(&found);
    return count;
}

int test_compile_count(const test_sandbox *sandbox)
{
    char first[PATH_MAX];
    return find_files(sandbox->root, "call-*", first);
}

void test_find_entry(const test_sandbox *sandbox, const char *pattern, char path[PATH_MAX])
{
    assert_int_equal(find_files(sandbox->cache, pattern, path), 1);
}

void test_expect_text(const char *text, const char *part)
{
    if (!strstr(text, part))
        fail_msg("expected '%s' in: %s", part, text);
}
