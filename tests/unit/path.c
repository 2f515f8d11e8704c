/* The order of a network's contractions, against every order that there is. */
#include <math.h>

#include "base/numbers.h"
#include "codegen/plan/path.h"
#include "runtime/compiled.h"
#include "tests/support/problem.h"
#include "tests/support/sandbox.h"

enum { MOST_OPERANDS = 1000 };

typedef struct {
    int64_t extents[TW_MAX_AXES];
    tw_axes operands[MOST_OPERANDS];
    tw_network network;
} drawn;

/* Every summed axis joins two operands, and some a third. One axis in five is kept. */
static void draw(drawn *d, int count, int axis_count, int64_t longest, uint64_t seed)
{
    *d = (drawn){.network = {d->extents, count, d->operands, .type = TW_F64}};
    for (int axis = 0; axis < axis_count; axis++) {
        d->extents[axis] = 2 + tw_random_below(&seed, longest - 1);
        int64_t first = tw_random_below(&seed, count);
        d->operands[first] |= TW_AXIS(axis);
        d->operands[(first + 1 + tw_random_below(&seed, count - 1)) % count] |= TW_AXIS(axis);
        d->operands[tw_random_below(&seed, 3) ? first : tw_random_below(&seed, count)] |=
            TW_AXIS(axis);
        d->network.summed |= tw_random_below(&seed, 5) ? TW_AXIS(axis) : 0;
    }
}

static tw_path_load weigh(const tw_network *network, const tw_path *path)
{
    return tw_path_weigh(network, path, network->extents, 0);
}

/* `open` has a bit for each branch that is yet to be joined. */
static double least_cost(const tw_network *network, tw_path path, unsigned open)
{
    if (path.count == 2 * network->count - 1)
        return weigh(network, &path).cost;
    double least = INFINITY;
    TW_EACH_AXIS (a, open) {
        TW_EACH_AXIS (b, open & ((1U << a) - 1)) {
            unsigned others = open & ~(1U << a | 1U << b);
            tw_axes needed = ~network->summed, all = path.branches[a].axes | path.branches[b].axes;
            TW_EACH_AXIS (other, others)
                needed |= path.branches[other].axes;
            path.branches[path.count] = (tw_branch){{(int)a, (int)b}, all & needed, all & ~needed};
            tw_path longer = {.count = path.count + 1, .branches = path.branches};
            least = fmin(least, least_cost(network, longer, others | 1U << path.count));
        }
    }
    return least;
}

/* Returns the axes of the operands below, and checks that each is summed once, and not too soon. */
static tw_axes check_branch(const tw_path *path, int at, tw_axes *summed, int *leaves)
{
    const tw_branch *branch = &path->branches[at];
    *leaves += branch->sides[0] == TW_NONE;
    if (branch->sides[0] == TW_NONE)
        return branch->axes;
    tw_axes all = check_branch(path, branch->sides[0], summed, leaves) |
                  check_branch(path, branch->sides[1], summed, leaves);
    assert_false(all & *summed);
    assert_int_equal(branch->axes, all & ~branch->summed);
    *summed |= branch->summed;
    return branch->axes;
}

static tw_path find(tw_arena *arena, const tw_network *network)
{
    tw_path path = tw_path_find(arena, network);
    tw_axes summed = 0;
    int leaves = 0;
    check_branch(&path, path.count - 1, &summed, &leaves);
    assert_int_equal(summed, network->summed);
    assert_int_equal(leaves, network->count);
    return path;
}

static void few_operands_get_the_best_order(void **state)
{
    (void)state;
    tw_arena arena = {0};
    for (uint64_t seed = 0; seed < 30; seed++) {
        drawn d;
        int count = 3 + (int)seed % 4;
        draw(&d, count, count + 3, 40, seed);
        tw_path path = find(&arena, &d.network);
        double cost = path.cost;
        path.count = count;
        assert_true(fabs(least_cost(&d.network, path, (1U << count) - 1) / cost - 1) < 1e-9);
    }
    tw_arena_release(&arena);
}

/* Sweeping a grid row by row never holds more bonds than a row has, plus one. */
static void a_shuffled_grid_is_contracted_as_well_as_by_rows(void **state)
{
    (void)state;
    enum { SIDE = 6, BOND = 4 };
    drawn d = {.network = {d.extents, SIDE * SIDE, d.operands, .type = TW_F64}};
    for (int site = 0, axis = 0; site < SIDE * SIDE; site++) {
        for (int step = 1; step <= SIDE; step += SIDE - 1) {
            if (step == 1 ? site % SIDE == SIDE - 1 : site + SIDE >= SIDE * SIDE)
                continue;
            d.operands[site * 17 % (SIDE * SIDE)] |= TW_AXIS(axis);
            d.operands[(site + step) * 17 % (SIDE * SIDE)] |= TW_AXIS(axis);
            d.network.summed |= TW_AXIS(axis);
            d.extents[axis++] = BOND;
        }
    }
    tw_arena arena = {0};
    tw_path path = find(&arena, &d.network);
    assert_true(weigh(&d.network, &path).bytes <= 2 * sizeof(double) * pow(BOND, SIDE + 1));
    tw_arena_release(&arena);
}

static void a_thousand_operands_take_under_a_second(void **state)
{
    (void)state;
    drawn d;
    draw(&d, MOST_OPERANDS, 62, 3, 1);
    uint64_t random = 2;
    for (int k = 0; k < 2 * MOST_OPERANDS; k++)
        d.operands[k / 2] |= TW_AXIS((k / 32 + tw_random_below(&random, 6)) % 62);
    tw_arena arena = {0};
    clock_t start = clock();
    find(&arena, &d.network);
#ifndef __SANITIZE_ADDRESS__
    assert_true(clock() - start < CLOCKS_PER_SEC);
#endif
    print_message("%.2f s\n", (double)(clock() - start) / CLOCKS_PER_SEC);
    tw_arena_release(&arena);
}

static void a_cap_changes_the_order_unless_that_is_far_slower(void **state)
{
    (void)state;
    tw_arena arena = {0};
    int leaner = 0, kept = 0;
    for (uint64_t seed = 0; seed < 200; seed++) {
        drawn d;
        draw(&d, 5, 8, 60, seed);
        tw_path fastest = find(&arena, &d.network);
        double bytes = weigh(&d.network, &fastest).bytes;
        d.network.memory = (size_t)(bytes / 2);
        tw_path capped = find(&arena, &d.network);
        assert_true(capped.cost <= TW_FITTING_SLOWDOWN * fastest.cost);
        leaner += weigh(&d.network, &capped).bytes <= bytes / 2;
        kept += bytes > 0 && capped.cost == fastest.cost;
    }
    assert_true(leaner >= 20 && kept >= 20);
    tw_arena_release(&arena);
}

/* g is the fastest axis of the output, but A would have to be turned round for vectors along it. */
static void a_batch_axis_of_a_later_operand_is_the_slowest_of_an_intermediate(void **state)
{
    (void)state;
    test_problem problem;
    tw_error err;
    test_problem_open(&problem, "tensors: {A: 'f32[49, 31, 11, 52]', C: 'f32[52, 50, 11]',\n"
                                "  D: 'f32[31, 23, 50]', R: 'f32[49, 23, 11]'}\n"
                                "equations: ['R[a,f,g] = A[a,d,g,b]*C[b,c,g]*D[d,f,c]']\n");
    test_require(test_problem_plan(&problem, &(tw_settings){.threads = 1}, &err), &err);
    const tw_group *first = &problem.executable->plan.steps[0].group;
    assert_int_equal(first->extents[0], 11);
    assert_int_equal(first->accesses[0].strides[0], 31 * 23 * 52);
    test_problem_close(&problem);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST_IN_SANDBOX(a_batch_axis_of_a_later_operand_is_the_slowest_of_an_intermediate),
        cmocka_unit_test(few_operands_get_the_best_order),
        cmocka_unit_test(a_shuffled_grid_is_contracted_as_well_as_by_rows),
        cmocka_unit_test(a_thousand_operands_take_under_a_second),
        cmocka_unit_test(a_cap_changes_the_order_unless_that_is_far_slower),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
