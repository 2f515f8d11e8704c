/* The code of a kernel with components, on a processor. Nothing is compiled. */
#include <string.h>

#include "tests/support/sandbox.h"

enum { BODIES = 3 }; /* for the two ends of a row, and the boxes between */
enum { DIRECTIONS = 9, PAIRS = 4 };

static int count(const char *text, const char *part)
{
    int found = 0;
    for (; (text = strstr(text, part)); text++)
        found++;
    return found;
}

/* Of D2Q9 in f64, whose rows are short enough for a time tile to take them whole. */
static const char *emit_boltzmann(int64_t rows, tw_text *source)
{
    test_problem problem;
    tw_error err;
    test_problem_open_example(&problem, "fluids/lattice-boltzmann.yaml", "d2q9",
                              (int64_t[TEST_MAX_SIZES]){rows, 200});
    tw_settings settings = {.threads = 2, .target = "avx2", .untuned = true};
    test_require(test_problem_plan(&problem, &settings, &err), &err);
    test_require(tw_executable_source(problem.executable, 0, source, &err), &err);
    test_problem_close(&problem);
    test_expect_text(tw_text_string(source), "tiled in time");
    return strstr(tw_text_string(source), "void tw_main");
}

static void whole_rows_have_bodies_for_their_ends_and_no_tail(void **state)
{
    (void)state;
    tw_text source = {0};
    const char *code = emit_boltzmann(1000, &source);
    assert_int_equal(count(code, "Along axis"), 1);
    assert_int_equal(count(code, "*)(p0 + "), BODIES * DIRECTIONS);
    assert_int_equal(count(code, "_store(p0"), 0);
    tw_text_release(&source);
}

static void directions_share_products_and_are_stored_in_turn(void **state)
{
    (void)state;
    tw_text source = {0};
    const char *code = emit_boltzmann(1000, &source);
    /* The square of the speed, two for each moving direction, and two to relax each. */
    assert_int_equal(count(code, "_fma(") + count(code, "_fnma("),
                     BODIES * (1 + 4 * PAIRS + 2 * DIRECTIONS));
    /* A square for each pair, three weights, and the term of the speed. */
    assert_int_equal(count(code, " * v"), BODIES * (PAIRS + 3 + 1));
    const char *first_store = strstr(code, "*)(p0 + ");
    assert_true(strstr(first_store, "_fma(") < strstr(first_store + 1, "*)(p0 + "));
    tw_text_release(&source);
}

static void large_fields_are_prefetched_for_loads_and_stores(void **state)
{
    (void)state;
    tw_text source = {0};
    const char *code = emit_boltzmann(1 << 16, &source);
    assert_int_equal(count(code, "prefetch(p0"), BODIES * DIRECTIONS);
    assert_int_equal(count(code, "prefetch(p1"), BODIES * DIRECTIONS);
    tw_text_release(&source);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(whole_rows_have_bodies_for_their_ends_and_no_tail),
        cmocka_unit_test(directions_share_products_and_are_stored_in_turn),
        cmocka_unit_test(large_fields_are_prefetched_for_loads_and_stores)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
