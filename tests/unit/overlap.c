/* The overlap tests against marking every byte. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <string.h>

#include <cmocka.h>

#include "base/numbers.h"
#include "runtime/overlap.h"

enum { MIDDLE = 4096, ROUNDS = 20000 };

static tw_array draw(uint64_t *random)
{
    static const tw_type types[] = {TW_U8, TW_F32, TW_F64, TW_C128};
    tw_array array = {.type = types[tw_random_below(random, TW_COUNT(types))]};
    array.rank = (int)tw_random_below(random, 4);
    for (int axis = 0; axis < array.rank; axis++) {
        array.extents[axis] = tw_random_below(random, 20) ? 1 + tw_random_below(random, 4) : 0;
        array.strides[axis] = tw_random_below(random, 41) - 20;
    }
    return array;
}

/* Returns whether any byte was marked already. */
static bool mark(const tw_array *array, int axis, unsigned char *at, bool writes)
{
    bool found = false;
    int size = tw_types[array->type].size;
    if (axis == array->rank) {
        found = memchr(at, 1, (size_t)size) != NULL;
        if (writes)
            memset(at, 1, (size_t)size);
        return found;
    }
    for (int64_t k = 0; k < array->extents[axis]; k++)
        found |= mark(array, axis + 1, at + k * array->strides[axis] * size, writes);
    return found;
}

static void agrees_with_marking(void **state)
{
    (void)state;
    uint64_t random = 1;
    int overlapping = 0;
    for (int round = 0; round < ROUNDS; round++) {
        unsigned char bytes[2 * MIDDLE] = {0};
        tw_array a = draw(&random);
        tw_array b = draw(&random);
        int64_t distance = tw_random_below(&random, 201) - 100;
        assert_int_equal(tw_array_overlaps_itself(&a), mark(&a, 0, bytes + MIDDLE, true));
        bool expected = mark(&b, 0, bytes + MIDDLE + distance, false);
        assert_int_equal(tw_arrays_overlap(&a, &b, distance), expected);
        overlapping += expected;
    }
    assert_in_range(overlapping, ROUNDS / 10, ROUNDS - ROUNDS / 10);
}

static void tells_huge_interleaved_arrays_apart(void **state)
{
    (void)state;
    const int64_t many = 3000000000;
    tw_array field = {.type = TW_F32, .rank = 2, .extents = {many, 3}, .strides = {7, 1}};
    assert_false(tw_array_overlaps_itself(&field));
    assert_false(tw_arrays_overlap(&field, &field, 12));
    assert_true(tw_arrays_overlap(&field, &field, 8));

    tw_array even = {.type = TW_F64, .rank = 1, .extents = {many}, .strides = {4}};
    tw_array odd = {.type = TW_F64, .rank = 1, .extents = {many}, .strides = {6}};
    assert_false(tw_arrays_overlap(&even, &odd, 8));
    assert_true(tw_arrays_overlap(&even, &odd, 16));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(agrees_with_marking),
        cmocka_unit_test(tells_huge_interleaved_arrays_apart),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
