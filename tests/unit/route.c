/* The shuffle router, checked by following each lane of a result back to its source. */
#include "codegen/route.h"
#include "base/numbers.h"
#include "tests/support/problem.h"

enum { MOST_VECTORS = 40, MOST_LANES = 16 };

static tw_lane trace(const tw_ir *ir, tw_lane lane)
{
    while (ir->nodes[lane.vector]->code == TW_IR_SHUFFLE) {
        const tw_ir_node *node = ir->nodes[lane.vector];
        int pick = (int)node->list[lane.lane];
        lane = (tw_lane){node->args[pick / ir->lanes], pick % ir->lanes};
    }
    return lane;
}

/* map[slot] is source * lanes + lane, or TW_NONE. Returns the number of shuffles. */
static int check_map(int lanes, const int *map, int count)
{
    tw_arena arena = {0};
    tw_ir *ir = tw_ir_create(&arena, lanes);
    int pointer = tw_ir_add_pointer(ir, (tw_ir_pointer){.type = TW_F32});
    tw_id sources[MOST_VECTORS], results[MOST_VECTORS];
    tw_lane wanted[MOST_VECTORS * MOST_LANES];
    for (int s = 0; s < MOST_VECTORS; s++)
        sources[s] = tw_ir_value(ir, tw_ir_memory(ir, TW_IR_LOAD, pointer, tw_ir_int(ir, s)));
    for (int slot = 0; slot < count * lanes; slot++)
        wanted[slot] = map[slot] == TW_NONE
                           ? (tw_lane){TW_NONE, 0}
                           : (tw_lane){sources[map[slot] / lanes], map[slot] % lanes};
    int before = ir->node_count;
    tw_route(ir, wanted, count, results);
    for (int slot = 0; slot < count * lanes; slot++) {
        if (map[slot] == TW_NONE)
            continue;
        tw_lane found = trace(ir, (tw_lane){results[slot / lanes], slot % lanes});
        assert_int_equal(found.vector, sources[map[slot] / lanes]);
        assert_int_equal(found.lane, map[slot] % lanes);
    }
    int shuffles = ir->node_count - before;
    tw_arena_release(&arena);
    return shuffles;
}

static void a_transpose_takes_n_log_n_shuffles(void **state)
{
    (void)state;
    int map[MOST_LANES * MOST_LANES];
    for (int steps = 1, lanes = 2; lanes <= MOST_LANES; steps++, lanes *= 2) {
        for (int slot = 0; slot < lanes * lanes; slot++)
            map[slot] = slot % lanes * lanes + slot / lanes;
        assert_int_equal(check_map(lanes, map, lanes), lanes * steps);
    }
}

static void lanes_in_place_take_none(void **state)
{
    (void)state;
    const int map[] = {4, 5, TW_NONE, 7, 0, 1, 2, 3};
    assert_int_equal(check_map(4, map, 2), 0);
}

static void any_map_is_routed(void **state)
{
    (void)state;
    uint64_t random = 1;
    int map[MOST_VECTORS * MOST_LANES] = {0};
    for (int round = 0; round < 500; round++) {
        int lanes = 2 << tw_random_below(&random, 4);
        int count = 1 + (int)tw_random_below(&random, MOST_VECTORS);
        int64_t elements = lanes * (1 + tw_random_below(&random, MOST_VECTORS));
        for (int slot = 0; slot < count * lanes; slot++) {
            bool is_free = slot % lanes != round % lanes && tw_random_below(&random, 5) == 0;
            map[slot] = is_free ? TW_NONE : (int)tw_random_below(&random, elements);
        }
        check_map(lanes, map, count);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_transpose_takes_n_log_n_shuffles),
        cmocka_unit_test(lanes_in_place_take_none),
        cmocka_unit_test(any_map_is_routed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
