/* Remembered schedules. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "tests/support/sandbox.h"
#include "tuner/winners.h"

static const tw_target machine = {.name = "avx2", .machine = "Analytical Engine"};
static const tw_winner_key key = {
    .target = &machine, .threads = 4, .problem = "a b c", .model_version = 1};

static void store(const tw_winner_key *where, const char *line, bool measured)
{
    tw_winner winner = {
        .measured = measured, .uses_blas = strcmp(line, "blas") == 0, .seconds = 2.5e-8};
    tw_text_add(&winner.schedule, line);
    assert_int_equal(tw_winner_store(where, &winner, NULL), TW_OK);
    tw_text_release(&winner.schedule);
}

/* A NULL `line` expects nothing. */
static void expect(const tw_winner_key *where, bool measured, const char *line)
{
    tw_winner winner;
    assert_int_equal(tw_winner_find(where, measured, &winner), line != NULL);
    if (!line)
        return;
    assert_string_equal(tw_text_string(&winner.schedule), line);
    assert_int_equal(winner.measured, measured);
    assert_true(fabs(winner.seconds - 2.5e-8) < 1e-12);
    tw_text_release(&winner.schedule);
}

static void expect_listed(const char *part)
{
    tw_text text = {0};
    assert_int_equal(tw_winners_list(&text, NULL), TW_OK);
    test_expect_text(tw_text_string(&text), part);
    tw_text_release(&text);
}

static void every_part_of_the_key_counts(void **state)
{
    (void)state;
    tw_target other_set = machine, other_model = {.name = "avx2", .machine = "Difference Engine"};
    other_set.name = "generic";
    tw_winner_key others[] = {key, key, key, key};
    others[0].target = &other_set;
    others[1].target = &other_model;
    others[2].threads = 2;
    others[3].problem = "a b";
    store(&key, "threads=4", true);
    expect(&key, true, "threads=4");
    for (int i = 0; i < TW_COUNT(others); i++)
        expect(&others[i], true, NULL);
    expect_listed("schedule  threads=4\n");
}

static void the_models_choice_is_kept_apart(void **state)
{
    (void)state;
    store(&key, "threads=4", true);
    store(&key, "", false);
    expect(&key, true, "threads=4");
    expect(&key, false, "");
    tw_winner_key later = key;
    later.model_version++;
    expect(&later, true, "threads=4");
    expect(&later, false, NULL);
}

static const char *old_blas(void)
{
    return "OpenBLAS 1";
}

static const char *new_blas(void)
{
    return "OpenBLAS 1.1";
}

static const char *no_blas(void)
{
    return NULL;
}

static void a_blas_winner_needs_the_same_blas(void **state)
{
    (void)state;
    tw_winner_key with = key;
    with.blas_identity = old_blas;
    store(&with, "blas", true);
    expect(&with, true, "blas");
    with.blas_identity = new_blas;
    expect(&with, true, NULL);
    with.blas_identity = no_blas;
    expect(&with, true, NULL);
}

static void a_damaged_entry_is_ignored_and_replaced(void **state)
{
    store(&key, "threads=4", true);
    char path[PATH_MAX];
    test_find_entry(*state, "*.measured", path);
    tw_text text = {0};
    assert_int_equal(tw_file_read(path, SIZE_MAX, &text, NULL), TW_OK);
    for (size_t length = 0; length < text.length; length++) {
        assert_int_equal(tw_file_write(path, text.data, length, 0644, NULL), TW_OK);
        expect(&key, true, NULL);
    }
    strstr(text.data, "=4")[1] = '3';
    assert_int_equal(tw_file_write(path, text.data, text.length, 0644, NULL), TW_OK);
    expect(&key, true, NULL);
    expect_listed("damaged");
    store(&key, "threads=2", true);
    expect(&key, true, "threads=2");
    tw_text_release(&text);
}

static void a_newer_entry_is_left_alone(void **state)
{
    store(&key, "threads=4", true);
    char path[PATH_MAX];
    test_find_entry(*state, "*.measured", path);
    const char *future = "tilewright schedule 2\nwho knows\n";
    assert_int_equal(tw_file_write(path, future, strlen(future), 0644, NULL), TW_OK);
    expect(&key, true, NULL);
    store(&key, "threads=2", true);
    tw_text text = {0};
    assert_int_equal(tw_file_read(path, SIZE_MAX, &text, NULL), TW_OK);
    assert_string_equal(text.data, future);
    expect_listed("later release");
    tw_text_release(&text);
}

/* Users have such files: this test must never change. */
static void version_one_opens(void **state)
{
    const test_sandbox *sandbox = *state;
    const char *entry = "tilewright schedule 1\nmachine Analytical Engine\ntarget avx2\nthreads 4\n"
                        "problem a b c\nschedule threads=4\npicoseconds 25000\n"
                        "checksum c3530761c2967616fb3a784b6eff413e\n";
    char path[PATH_MAX];
    tw_path_join(path, sandbox->cache, "tw-d91f19cb91b469c5f46165a3a621c82f.measured");
    assert_int_equal(tw_folder_make(sandbox->cache, 0700, NULL), TW_OK);
    assert_int_equal(tw_file_write(path, entry, strlen(entry), 0644, NULL), TW_OK);
    expect(&key, true, "threads=4");
}

static void a_failed_store_names_the_setting(void **state)
{
    (void)state;
    setenv("TILEWRIGHT_CACHE", "/dev/null/cache", 1);
    tw_error err;
    assert_int_equal(tw_winner_store(&key, &(tw_winner){.measured = true}, &err), TW_ERR_IO);
    test_expect_text(err.message, "TILEWRIGHT_CACHE");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST_IN_SANDBOX(every_part_of_the_key_counts),
        TEST_IN_SANDBOX(the_models_choice_is_kept_apart),
        TEST_IN_SANDBOX(a_blas_winner_needs_the_same_blas),
        TEST_IN_SANDBOX(a_damaged_entry_is_ignored_and_replaced),
        TEST_IN_SANDBOX(a_newer_entry_is_left_alone),
        TEST_IN_SANDBOX(version_one_opens),
        TEST_IN_SANDBOX(a_failed_store_names_the_setting),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
