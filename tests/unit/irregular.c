/* Statements that are large enough to be cut up: into faces, private copies, rows of an emit, or
 * tiles that a mask skips. The data are small whole numbers, so that every order of a sum gives the
 * evaluator's result. A quick run takes every few cases; TILEWRIGHT_TEST_LONG takes all, under more
 * schedules. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "tests/support/gpu.h"

enum { QUICK_STEP = 4, LONG_SCHEDULES = 4 };

static const char tensors[] = "constants: {shift: [-1, 0, 2]}\n"
                              "tensors: {n: i64, e: f64, x: 'f64[40001]', y: 'f64[40001]', s: "
                              "'f32[40001] boundary(odd/clamp)',\n"
                              "  bin: 'i32[40001]', h: 'f32[7]', tally: 'u8[7]', z: 'c128[7]', "
                              "first: 'i64[132]', r: 'f64[131]',\n"
                              "  place: 'i64[131]', A: 'f64[131, 131]', B: 'f64[131, 131]', F: "
                              "'f32[131, 67]', G: 'f32[131, 131]',\n"
                              "  U: 'f64[190, 181] boundary(periodic, zero/mirror)', V: 'f64[190, "
                              "181]', a: 'i32[*]', b: 'f64[*]'}\n";

static const char *const cases[] = {
    "y[i] = s[i-2] + s[i+1]",
    "U[i,j] += U[i-1,j] - U[i,j+1] + U[i,j-1] where j != 7",
    "V[i,j] = sum[q](U[i+shift[q], j])",
    "y[i] = if(i > 0, x[i-1], 3)",
    "h[bin[i]] += f32(x[i])",
    "tally[bin[i]] -= 1 where x[i] > 0",
    "z[bin[i]] += complex(x[i], y[i])",
    "A[place[i], j] += A[i,j]",
    "emit a, b = i, x[i] where x[i] > 1",
    "emit a, b = j, A[i,j] where j < i and B[i,j] > 0",
    "emit b = r[i] + x[p] for first[i] <= p < first[i+1]",
    "r[(i*j) % 131] += A[i,j] for 0 <= j <= i",
    "G[i,j] += F[i,k]*F[j,k] for 0 <= j <= i",
    "A[i,j] = sum[j <= k <= i](B[i,k]*B[k,j])",
    "r[i] = sum[max(0, i-2) <= j < min(131, i+3)](A[i,j])",
    "r[i] = sum[0 <= j < n](A[i,j])",
    "r[i] = sum[first[i] <= p < first[i+1]](x[p]*r[bin[p]])",
    "place[i] = argmax[first[i] <= p < first[i+1]](x[p])",
    "place[i] = argmin[j where j != i](sum[k]((F[i,k] - F[j,k])^2))",
    "r[i] = if(place[i] < 6, sum[0 <= j < place[i] + place[i]//6 * 2**60](j), 0)",
    "h[i % 7] += 1 for 0 <= i < n",
    "y[3*i+1] = x[400 - 7*i] + y[3*i+4] for 0 <= i < n",
    "r[i+n] = r[i+n-1] for 0 <= i < n",
    "y[i+n] = y[i] for 0 <= i < 39000",
    /* Ranges that neighbouring points share, wholly or in part. */
    ("F[i,c] = sum[i//9 <= q < i//9 + place[i//9], first[q] <= j < first[q+1] where x[j] > r[i]]"
     "(f32(x[j])*F[i,c]) for 0 <= i < 131, 0 <= c < 3"),
    "r[i] = sum[first[i//5] <= p < first[i//5 + 9]](x[p]*y[p + i] + x[p - first[i//5]])",
    "h[i] = sum[first[i] <= p < first[i] + 20*first[i+9]](f32(x[p % 999]))",
    "place[i] = argmin[first[i//4] <= p < first[i//4 + 3]](x[p] - y[p]*r[i])",
    /* Subscripts that mostly lie near each other. */
    "V[i,j] = sum[0 <= k < 9 where x[k] > 0](A[i//2 + k, i32(0.7*j + abs(y[k]))])",
    "A[i,j] = sum[0 <= k < 9](s[i32(3.0*j + 9*r[j] + 300*i + k)])",
    /* Masks that leave out whole vectors. */
    "r[i] = sum[j where j != i and A[i,j] + B[i,j] > 5](sqrt(A[i,j]^2) + sqrt(B[j,i]^2))",
    "G[i,k] = sum[j where j != i](A[i,j]*B[j,k])",
    "y[i] = sqrt(x[i]^2) + sqrt(y[i]^2) where x[i//64] > 2",
    "A[i,j] = sum[first[i] <= p < first[i+1]](x[p]*B[bin[p], j])",
    "emit a, b = i + 1000*j, A[j,i] where i < j and sum[k](F[i,k]*F[j,k]) > 20",
    "emit a, b = j, A[i,j] for 3 <= i < 131, i <= j < 130 where B[i,j] != 0",
    "emit a = i where exp(x[i]) > 2",
    "emit a = 3*i + j for 0 <= i < 39000, 1 <= j < 10 where x[i+j] > x[i] + 4",
    "place[i] = argmin[j](A[i,j])', 'r[k] = 2*min[m](A[k,m])",
    "r[i] = max[j where j < i](G[j,i])', 'place[i] = argmax[j where j < i](G[j,i])",
    "place[i] = argmax[0 <= j < 99](2**60 + bin[i+j])",
    "e = argmax[i](bin[i])",
};

/* `bin` and `place` stay below 7, and `first` rises unevenly. */
static void prepare(test_problem *p)
{
    uint64_t random = 1;
    for (int id = 0; id < p->count; id++) {
        test_array *array = &p->arrays[id];
        const char *name = p->program->tensors[id]->name;
        test_array_map(array, TEST_BEFORE_GUARD);
        for (int64_t at = 0, sum = 0; at < test_array_count(array); at++) {
            int64_t drawn = tw_random_below(&random, 7);
            sum += drawn * drawn * drawn;
            int64_t value = strcmp(name, "first") == 0        ? sum
                            : strcmp(name, "n") == 0          ? 45
                            : tw_type_is_integer(array->type) ? drawn
                                                              : drawn - 3;
            test_array_set(array, at, (double)value, 0);
        }
    }
}

static void expect_same(const test_problem *got, const test_problem *want, const char *equation)
{
    for (int id = 0; id < got->count; id++) {
        for (int64_t at = 0; at < test_array_count(&got->arrays[id]); at++) {
            tw_value x = test_array_get(&got->arrays[id], at);
            tw_value y = test_array_get(&want->arrays[id], at);
            if (x.integer != y.integer || x.real != y.real || x.imag != y.imag)
                fail_msg("%s: element %lld differs", equation, (long long)at);
        }
    }
    for (int id = 0; id < got->program->tensor_count; id++) {
        const tw_emitted *list = &got->lists[id];
        assert_int_equal(list->length, want->lists[id].length);
        if (list->length)
            assert_memory_equal(
                list->data, want->lists[id].data,
                (size_t)(list->length * tw_types[got->program->tensors[id]->type].size));
    }
}

static void open_case(test_problem *p, const char *equation, char (*spec)[1024])
{
    snprintf(*spec, sizeof *spec, "%sequations: ['%s']\n", tensors, equation);
    test_problem_open(p, *spec);
    prepare(p);
}

static void large_statements_agree_with_the_evaluator(void **state)
{
    (void)state;
    bool is_long = test_is_long();
    for (int c = test_gpu() && !is_long; c < TW_COUNT(cases); c += is_long ? 1 : QUICK_STEP) {
        test_problem want, got;
        char spec[1024];
        tw_error err;
        open_case(&want, cases[c], &spec);
        open_case(&got, cases[c], &spec);
        test_problem_evaluate(&want);
        for (int k = 0; k < (is_long ? LONG_SCHEDULES : 1); k++) {
            tw_settings settings = {.untuned = true, .threads = 3, .seed = (uint64_t)(k * (c + 1))};
            settings.run_time = k == 2 && !test_gpu();
            prepare(&got);
            test_require(test_problem_plan(&got, &settings, &err), &err);
            test_problem_run(&got);
            expect_same(&got, &want, cases[c]);
        }
        test_problem_close(&want);
        test_problem_close(&got);
    }
}

static void a_failed_run_says_what_the_evaluator_does(void **state)
{
    (void)state;
    static const char *const failures[][2] = {
        {"r[i] = h[place[i] + 1]", "`h` is read at 7 on axis 0, outside 0 <= subscript < 7"},
        {"e = sum[0 <= j < n**9](r[j])", "`r` is read at 131 on axis 0"},
        {"e = sum[0 <= j < n](r[100 - 3*j])", "`r` is read at -"},
        {"h[place[i] - 1] += 1", "`h` is written at -1 on axis 0"},
        {"e = r[n**9]", "at 549755813887 or beyond"},
        {"h[bin[i] + 1] += 0", "`h` is written at 7 on axis 0"},
        {"r[i] = sum[first[i] <= p < first[i+1] + 9](h[bin[p] + 1])", "`h` is read at 7 on axis 0"},
        {"e = n // (n - 45)", "integer division by zero"},
        {"e = n ** (44 - n)", "an integer to a negative power"},
        {"t[i] = r[i] for 0 <= i < n', 'e = t[n]",
         "`t` is read at 45 on axis 0, outside its range"},
    };
    for (int c = 0; c < (test_gpu() && !test_is_long() ? 1 : TW_COUNT(failures)); c++) {
        test_problem p;
        char spec[1024];
        tw_error err;
        open_case(&p, failures[c][0], &spec);
        assert_int_equal(test_problem_try_evaluating(&p, &err), TW_ERR_RUN);
        test_require(test_problem_plan(&p, &(tw_settings){.untuned = true}, &err), &err);
        assert_int_equal(test_problem_try_running(&p, &err), TW_ERR_RUN);
        if (!strstr(err.message, failures[c][1]))
            fail_msg("%s: %s", failures[c][0], err.message);
        test_problem_close(&p);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(large_statements_agree_with_the_evaluator),
        cmocka_unit_test(a_failed_run_says_what_the_evaluator_does),
    };
    return cmocka_run_group_tests(tests, TEST_SETUP, NULL);
}
