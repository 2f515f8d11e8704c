/* The accuracy of each mathematical function, against the C library in long double: on each of the
 * processor's instruction sets, or on a GPU. On the emulator the real functions are the host's, so
 * there this mainly tests the complex ones. */
#include <complex.h>
#include <float.h>
#include <math.h>
#include <string.h>

#include "base/numbers.h"
#include "base/text.h"
#include "tests/support/gpu.h"

enum { MOST_ULPS = 4, SPECIALS = 16 };

static long double inverse_root(long double x)
{
    return 1 / sqrtl(x);
}

static long double inverse_root_cubed(long double x)
{
    return powl(inverse_root(x), 3);
}

static const struct {
    const char *formula;
    long double (*unary)(long double);
    long double (*binary)(long double, long double);
} reals[] = {
    {"sqrt(x[i])", sqrtl, NULL},         {"cbrt(x[i])", cbrtl, NULL},
    {"exp(x[i])", expl, NULL},           {"expm1(x[i])", expm1l, NULL},
    {"log(x[i])", logl, NULL},           {"log1p(x[i])", log1pl, NULL},
    {"log2(x[i])", log2l, NULL},         {"log10(x[i])", log10l, NULL},
    {"sin(x[i])", sinl, NULL},           {"cos(x[i])", cosl, NULL},
    {"tan(x[i])", tanl, NULL},           {"asin(x[i])", asinl, NULL},
    {"acos(x[i])", acosl, NULL},         {"atan(x[i])", atanl, NULL},
    {"sinh(x[i])", sinhl, NULL},         {"cosh(x[i])", coshl, NULL},
    {"tanh(x[i])", tanhl, NULL},         {"erf(x[i])", erfl, NULL},
    {"erfc(x[i])", erfcl, NULL},         {"atan2(x[i], w[i])", NULL, atan2l},
    {"x[i] ^ w[i]", NULL, powl},         {"abs(complex(x[i], w[i]))", NULL, hypotl},
    {"rsqrt(x[i])", inverse_root, NULL}, {"rsqrt(x[i])^3", inverse_root_cubed, NULL},
};

static const struct {
    const char *formula;
    long double complex (*exact)(long double complex);
} complexes[] = {{"sqrt(x[i])", csqrtl}, {"exp(x[i])", cexpl}, {"log(x[i])", clogl}};

static bool is_single(tw_type type)
{
    return tw_types[type].part == TW_F32;
}

/* The first ten are neither huge nor tiny. */
static double special(tw_type type, int64_t which)
{
    double most = is_single(type) ? FLT_MAX : DBL_MAX;
    double least = is_single(type) ? FLT_TRUE_MIN : DBL_TRUE_MIN;
    const double values[SPECIALS] = {0,
                                     -0.0,
                                     1,
                                     -1,
                                     2,
                                     -2.5,
                                     0.5,
                                     INFINITY,
                                     -INFINITY,
                                     NAN,
                                     most,
                                     -most,
                                     least,
                                     -least,
                                     log(most) + 0.2,
                                     log(most) - log(least) - 1};
    return values[which];
}

static double draw_real(tw_type type, uint64_t *random)
{
    double signed_unit = 2 * tw_random_unit(random) - 1;
    int reach = is_single(type) ? FLT_MAX_EXP : DBL_MAX_EXP;
    const double scales[] = {1, 4, 30, 0.75 * reach,
                             ldexp(1, reach - 1 - (int)tw_random_below(random, 2 * reach + 20))};
    return signed_unit * scales[tw_random_below(random, TW_COUNT(scales))];
}

/* Every pair of special values comes first, and a fifth of the rest lie on the unit circle. */
static void draw_pair(tw_type type, int64_t number, uint64_t *random, double pair[2])
{
    double angle = 7 * tw_random_unit(random);
    for (int k = 0; k < 2; k++)
        pair[k] = number < SPECIALS * SPECIALS
                      ? special(type, (k ? number / SPECIALS : number) % SPECIALS)
                  : number % 5 ? draw_real(type, random)
                               : (k ? sin : cos)(angle);
}

/* From the correctly rounded result. A zero, infinity or NaN must be the right one. */
static double ulps(tw_type type, double got, long double exact)
{
    double want = is_single(type) ? (float)exact : (double)exact;
    if (isnan(want) || isnan(got))
        return isnan(want) && isnan(got) ? 0 : INFINITY;
    if (got == want || isinf(want))
        return got == want && !signbit(got) == !signbit(want) ? 0 : INFINITY;
    int least = (is_single(type) ? FLT_MIN_EXP : DBL_MIN_EXP) - 1;
    int digits = is_single(type) ? FLT_MANT_DIG : DBL_MANT_DIG;
    return fabs(got - want) / ldexp(1, (int)tw_max(ilogb(want), least) - digits + 1);
}

/* y[k,i] is formula k of x[i] and w[i], all in one kernel. The problem borrows `spec`. */
static void open_formulas(test_problem *p, tw_text *spec, tw_type type, int64_t points,
                          const char *const *formulas, int count)
{
    tw_text_format(spec,
                   "sizes: {N: %lld}\ntypes: {T: %s}\ntensors:\n  x: T[N]\n  w: T[N]\n"
                   "  y: T[%d, N]\nequations: |\n  y[k,i] = ",
                   (long long)points, tw_type_name(type), count);
    for (int k = 0; k < count; k++)
        tw_text_format(spec, "if(T(k) == %d, %s, ", k, formulas[k]);
    tw_text_add(spec, "w[i]");
    for (int k = 0; k < count; k++)
        tw_text_add(spec, ")");
    test_problem_open(p, tw_text_string(spec));
    for (int id = 0; id < p->count; id++)
        test_array_map(&p->arrays[id], TEST_AFTER_GUARD);
}

static void run(test_problem *p, const char *target, uint64_t seed)
{
    tw_error err;
    tw_settings settings = {.target = target, .untuned = true, .seed = seed};
    test_require(test_problem_plan(p, &settings, &err), &err);
    test_problem_run(p);
}

static long double complex element(test_problem *p, const char *name, int64_t number)
{
    tw_value value = test_array_get(test_problem_array(p, name), number);
    return __builtin_complex((long double)value.real, (long double)value.imag);
}

static double error_at(test_problem *p, tw_type type, int k, int64_t points, int64_t i)
{
    long double complex x = element(p, "x", i), got = element(p, "y", k * points + i);
    if (!tw_type_is_complex(type))
        return ulps(type, (double)creall(got),
                    reals[k].unary ? reals[k].unary(creall(x))
                                   : reals[k].binary(creall(x), creall(element(p, "w", i))));
    long double complex exact = complexes[k].exact(x);
    return fmax(ulps(type, (double)creall(got), creall(exact)),
                ulps(type, (double)cimagl(got), cimagl(exact)));
}

static bool is_accurate(test_problem *p, tw_type type, int k, int64_t points, const char *formula)
{
    double worst = 0;
    int64_t where = 0;
    for (int64_t i = 0; i < points; i++) {
        double error = error_at(p, type, k, points, i);
        where = error > worst ? i : where;
        worst = fmax(worst, error);
    }
    long double complex x = element(p, "x", where);
    print_message("%-4s %-26s %g ulp", tw_type_name(type), formula, worst);
    if (worst > MOST_ULPS)
        print_message(" at x = %.17Lg%+.17Lgj, w = %.17Lg", creall(x), cimagl(x),
                      creall(element(p, "w", where)));
    print_message("\n");
    /* A power may be made by multiplying, which adds up the errors of its factors. */
    return worst <= (strstr(formula, "^3") ? 2 * MOST_ULPS : MOST_ULPS);
}

static void fill_pairs(test_problem *p, tw_type type, int64_t points)
{
    uint64_t random = 1;
    for (int64_t i = 0; i < points; i++) {
        double pair[2];
        draw_pair(type, i, &random, pair);
        test_array_set(test_problem_array(p, "x"), i, pair[0], pair[1]);
        test_array_set(test_problem_array(p, "w"), i, pair[1], 0);
    }
}

static void within_four_ulps(void **state)
{
    tw_type type = *(tw_type *)*state;
    bool is_complex = tw_type_is_complex(type), accurate = true;
    int count = is_complex ? TW_COUNT(complexes) : TW_COUNT(reals);
    int64_t points = is_complex               ? 50000
                     : !test_gpu()            ? 10007
                     : test_gpu_is_emulated() ? 1000
                                              : 50000;
    const char *formulas[TW_COUNT(reals)];
    for (int k = 0; k < count; k++)
        formulas[k] = is_complex ? complexes[k].formula : reals[k].formula;
    test_problem p;
    tw_text spec = {0};
    open_formulas(&p, &spec, type, points, formulas, count);
    fill_pairs(&p, type, points);
    const char *targets[TEST_MAX_TARGETS];
    int target_count = test_targets(targets);
    for (int t = 0; t < (test_gpu() || is_complex ? 1 : target_count); t++) {
        print_message("%s\n", test_gpu() ? "GPU" : targets[t]);
        run(&p, targets[t], 0);
        for (int k = 0; k < count; k++)
            accurate &= is_accurate(&p, type, k, points, formulas[k]);
    }
    test_problem_close(&p);
    tw_text_release(&spec);
    assert_true(accurate);
}

/* Random schedules give boxes of every width, and put an element in other lanes. */
static void bits_do_not_depend_on_the_schedule(void **state)
{
    enum { POINTS = 1009, SCHEDULES = 5 };
    static const char *const formulas[] = {
        "exp(x[i])",       "exp(f32(x[i]))",    "tanh(x[i])",
        "cbrt(f32(x[i]))", "atan2(x[i], w[i])", "rsqrt(f32(x[i]))^3",
        "rsqrt(x[i])",     "cos(f32(x[i]))",    "log(x[i])"};
    static double first[TW_COUNT(formulas) * POINTS];
    (void)state;
    test_problem p;
    tw_text spec = {0};
    open_formulas(&p, &spec, TW_F64, POINTS, formulas, TW_COUNT(formulas));
    fill_pairs(&p, TW_F64, POINTS);
    for (uint64_t seed = 0; seed < (test_gpu() ? 2 : SCHEDULES); seed++) {
        run(&p, NULL, seed);
        for (int i = 0; i < TW_COUNT(first); i++) {
            double got = test_array_get(test_problem_array(&p, "y"), i).real;
            first[i] = seed ? first[i] : got;
            if (ulps(TW_F64, got, first[i]) != 0)
                fail_msg("%s is %a or %a", formulas[i / POINTS], first[i], got);
        }
    }
    test_problem_close(&p);
    tw_text_release(&spec);
}

enum { PLAIN_SPECIALS = 10, SPECIAL_POWERS = 10000, POWERS = 2 * SPECIAL_POWERS };

static void prepare_powers(test_problem *p, tw_type type)
{
    uint64_t random = 1;
    for (int64_t i = 0; i < POWERS; i++) {
        double parts[4];
        for (int64_t k = 0, rest = i; k < 4; k++, rest /= PLAIN_SPECIALS)
            parts[k] = i < SPECIAL_POWERS ? special(type, rest % PLAIN_SPECIALS)
                                          : 12 * tw_random_unit(&random) - 6;
        bool whole = i >= SPECIAL_POWERS && i % 4 == 0;
        test_array_set(test_problem_array(p, "x"), i, parts[0], parts[1]);
        test_array_set(test_problem_array(p, "w"), i, whole ? round(parts[2]) : parts[2],
                       whole ? 0 : parts[3]);
    }
}

static bool is_near(long double got, long double want, long double allowed)
{
    return got == want || (isnan(got) && isnan(want)) ||
           (isfinite(want) && fabsl(got - want) <= allowed);
}

/* exp(w log x) magnifies the rounding of w log x, in the C library too. */
static void powers_agree_with_the_evaluator(void **state)
{
    tw_type type = *(tw_type *)*state;
    test_problem problems[2], *actual = &problems[0], *expected = &problems[1];
    tw_text specs[2] = {0};
    for (int k = 0; k < 2; k++) {
        open_formulas(&problems[k], &specs[k], type, POWERS, (const char *[]){"x[i] ^ w[i]"}, 1);
        prepare_powers(&problems[k], type);
    }
    run(actual, NULL, 0);
    test_problem_evaluate(expected);
    for (int64_t i = 0; i < POWERS; i++) {
        long double complex x = element(actual, "x", i), w = element(actual, "w", i);
        long double complex got = element(actual, "y", i), want = element(expected, "y", i);
        long double growth = is_single(type) ? 0 : cabsl(w * clogl(x));
        long double allowed = MOST_ULPS * (1 + (isfinite(growth) ? growth : 0)) * cabsl(want) *
                              (is_single(type) ? FLT_EPSILON : DBL_EPSILON);
        if (!is_near(creall(got), creall(want), allowed) ||
            !is_near(cimagl(got), cimagl(want), allowed))
            fail_msg("(%Lg%+Lgj) ^ (%Lg%+Lgj) is %.17Lg%+.17Lgj, not %.17Lg%+.17Lgj", creall(x),
                     cimagl(x), creall(w), cimagl(w), creall(got), cimagl(got), creall(want),
                     cimagl(want));
    }
    for (int k = 0; k < 2; k++) {
        test_problem_close(&problems[k]);
        tw_text_release(&specs[k]);
    }
}

int main(void)
{
    tw_type types[] = {TW_F32, TW_F64, TW_C64, TW_C128};
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_prestate(within_four_ulps, &types[0]),
        cmocka_unit_test_prestate(within_four_ulps, &types[1]),
        cmocka_unit_test_prestate(within_four_ulps, &types[2]),
        cmocka_unit_test_prestate(within_four_ulps, &types[3]),
        cmocka_unit_test(bits_do_not_depend_on_the_schedule),
        cmocka_unit_test_prestate(powers_agree_with_the_evaluator, &types[2]),
        cmocka_unit_test_prestate(powers_agree_with_the_evaluator, &types[3]),
    };
    return cmocka_run_group_tests(tests, TEST_SETUP, NULL);
}
