/* What statements are understood to mean, as the printer writes them out. */
#include "base/numbers.h"
#include "tests/support/front.h"

#define LINE TEST_LINE
#define THEN TEST_THEN
#define ALL " for 0 <= i < 8\n"

typedef struct {
    const char *spec, *printed;
} reading;

static void check_all(const reading *readings, int count)
{
    int failures = 0;
    for (int k = 0; k < count; k++)
        failures += !test_front_prints(readings[k].spec, NULL, readings[k].printed);
    assert_int_equal(failures, 0);
}

static void sums_cover_the_products_that_repeat_an_index(void **state)
{
    (void)state;
    static const reading readings[] = {
        {LINE("b[i] = 2*(A[i,j]*x[j] + b[i])"),
         "b[i] = 2 * (sum[0 <= j < 8](A[i,j] * x[j]) + b[i]) for 0 <= i < 5\n"},
        {LINE("s = S[i,a]*(2*S[i,a] - S[a,i])"),
         "s = sum[0 <= i < 8, 0 <= a < 8](S[i,a] * (2 * S[i,a] - S[a,i]))\n"},
        {LINE("s = sqrt(x[i]*x[i])"), "s = sqrt(sum[0 <= i < 8](x[i] * x[i]))\n"},
        {LINE("s = S[i,i] + 1"), "s = sum[0 <= i < 8](S[i,i]) + 1\n"},
        {LINE("s = -S[i,i]*x[i]"), "s = sum[0 <= i < 8](-S[i,i] * x[i])\n"},
        {LINE("s = x[i]/y[i]"), "s = sum[0 <= i < 8](x[i] / y[i])\n"},
        {LINE("s = i*x[i]"), "s = sum[0 <= i < 8](f64(i) * x[i])\n"},
        {LINE("s = x[k]*y[k] - b[k]*b[k]"),
         "s = sum[0 <= k < 8](x[k] * y[k]) - sum[0 <= k < 5](b[k] * b[k])\n"},
        {LINE("s = x[n[k]]*y[k]"), "s = sum[0 <= k < 8](x[i64(n[k])] * y[k])\n"},
        {LINE("y[i] = max[0 <= j <= i where j != 2](S[j,k]*x[k])"),
         "y[i] = max[0 <= j < i + 1 where j != 2](sum[0 <= k < 8](S[j,k] * x[k]))" ALL},
        {LINE("y[i] = x[i] / sum[i](x[i])"), "y[i] = x[i] / sum[0 <= i < 8](x[i])" ALL},
    };
    check_all(readings, TW_COUNT(readings));
}

static void indices_find_their_ranges(void **state)
{
    (void)state;
    static const reading readings[] = {
        {LINE("b[j] = x[j+1] - x[j]"), "b[j] = x[j + 1] - x[j] for 0 <= j < 5\n"},
        {LINE("s = sum[k](p[k+1])"), "s = sum[0 <= k < 8](p[k + 1])\n"},
        {LINE("s = [1, s, 3][k] * step[k]"), "s = sum[0 <= k < 3]([1, s, 3][k] * f64(step[k]))\n"},
        {LINE("S[j,i] = 0 for 0 < j <= i"), "S[j,i] = 0 for 0 <= i < 8, 1 <= j < i + 1\n"},
        {LINE("y[4*i+j] = 0 for 0 <= i < 2, 0 <= j < 4"),
         "y[4 * i + j] = 0 for 0 <= i < 2, 0 <= j < 4\n"},
        {LINE("S[i+j,i-j] = 0 for 2 <= i < 5, 0 <= j < 3"),
         "S[i + j,i - j] = 0 for 2 <= i < 5, 0 <= j < 3\n"},
        {LINE("y[i+m] = b[i]"), "y[i + m] = b[i] for 0 <= i < 5\n"},
        {LINE("y[i] = x[i-1] + x[i+2] + p[i+5] for interior"),
         "y[i] = x[i - 1] + x[i + 2] + p[i + 5] for 1 <= i < 6\n"},
        {LINE("y[i] = x[2*i-3] for interior"), "y[i] = x[2 * i - 3] for 2 <= i < 6\n"},
        {LINE("y[i] = step[k]*x[i+step[k]] for interior"),
         "y[i] = sum[0 <= k < 3](f64(step[k]) * x[i + step[k]]) for 1 <= i < 6\n"},
        {LINE("y[i] = b[k]*x[i+k] for interior"),
         "y[i] = sum[0 <= k < 5](b[k] * x[i + k]) for 0 <= i < 4\n"},
        {LINE("y[i] = x[i+m] for interior"),
         "y[i] = x[i + m] for max(0, -m) <= i < min(8, -m + 8)\n"},
        {LINE("y[i] = x[i+9] for interior"), "y[i] = x[i + 9] for 0 <= i < 0\n"},
        {LINE("emit found, kept = j, x[i] for 0 <= j < i"),
         "emit found, kept = j, x[i] for 0 <= j < 7, 0 <= i < 8 where 0 <= j and j < i\n"},
    };
    check_all(readings, TW_COUNT(readings));
}

static void reads_that_may_not_happen_are_left_to_the_run(void **state)
{
    (void)state;
    static const reading readings[] = {
        {LINE("y[i] = x[i-1] where i > 0"), "y[i] = x[i - 1] for 0 <= i < 8 where i > 0\n"},
        {LINE("y[i] = if(i, x[i-1], 0)"), "y[i] = if(i, x[i - 1], 0)" ALL},
        {LINE("y[i] = i and x[i-1]"), "y[i] = f64(i and x[i - 1] != 0)" ALL},
        {LINE("y[i] = sum[i < j < N](x[i+1])"), "y[i] = sum[i + 1 <= j < 8](x[i + 1])" ALL},
        {LINE("y[i] = x[99] for 3 <= i < 3"), "y[i] = x[99] for 3 <= i < 3\n"},
        {LINE("if: m\n    do: s = x[8]\n    else: m = 1 // 0"),
         "if m:\n  s = x[8]\nelse:\n  m = 1 // 0\n"},
        {LINE("repeat: 99 > t >= 0\n    while: s > 0\n    do: s = x[t]"),
         "repeat 99 > t >= 0 while s > 0:\n  s = x[t]\n"},
    };
    check_all(readings, TW_COUNT(readings));
}

static void literals_adopt_the_precision_that_they_meet(void **state)
{
    (void)state;
    static const reading readings[] = {
        {LINE("h[i] = third*h[i]"), "h[i] = 0.33333334 * h[i]" ALL},
        {LINE("h[i] = h[i]*(i/N)"), "h[i] = h[i] * f32(f64(i) / 8)" ALL},
        {LINE("h[i] = f64(0.1)*h[i]"), "h[i] = f32(0.1 * f64(h[i]))" ALL},
        {LINE("h[i] += x[i]"), "h[i] += x[i]" ALL},
        {LINE("z[i] = -1j*h[i]"), "z[i] = c128(-1j * c64(h[i]))" ALL},
        {LINE("n[i] = n[i] // 2 + 0x10"), "n[i] = i32(i64(n[i]) // 2 + 16)" ALL},
        {LINE("s = -s^2.0 + 2^-1 + 1.d1"), "s = -s**2 + 0.5 + 10\n"},
        {LINE("m = 2^3^2 + (1 < 2 <= 2) + -7 // 2 + (not 3)"), "m = 509\n"},
        {LINE("m = 1 | 6 & 3 << 1 + 0"), "m = 7\n"},
    };
    check_all(readings, TW_COUNT(readings));
}

static void temporaries_keep_the_values_of_their_moment(void **state)
{
    (void)state;
    static const reading readings[] = {
        {LINE("t[i] = x[i]" THEN "x[i] += t[i]"), "t[i] = x[i]" ALL "x[i] += t[i]" ALL},
        {LINE("t = s" THEN "u = t + s" THEN "s = 0" THEN "y[i] = u"),
         "s@2 = s\nt = s@2\nu = t + s@2\ns = 0\ny[i] = u" ALL},
        {LINE("t = s" THEN "repeat: 2\n    do: s += t"),
         "s@1 = s\nt = s@1\nrepeat 0 <= _ < 2:\n  s += t\n"},
        {LINE("repeat: 2\n    until: t > 0\n    do: [t = s, s = 1]"),
         "repeat 0 <= _ < 2 until t > 0:\n  s@1 = s\n  t = s@1\n  s = 1\n"},
        {LINE("t[i] = h[i] where n[i]" THEN "t[k] += x[k] for 1 <= k < 3" THEN "y[i] = t[i]"),
         "t[i] = if(i64(n[i]), h[i], 0)" ALL
         "t[k] = if(1 <= k and k < 3, f64(t[k]) + x[k], f64(t[k])) for 0 <= k < 8\n"
         "y[i] = t[i]" ALL},
        {LINE("t[i] = p[i] for 0 <= i < m" THEN "m = 0" THEN "s = sum[i](t[i])"),
         "m@3 = m\nt.1 = m@3\nt[i] = p[i] for 0 <= i < t.1\nm = 0\n"
         "s = sum[0 <= i < t.1](t[i])\n"},
        {LINE("t[i] = x[i] - x[i+m]" THEN "y[i] = t[i]"),
         "t[i] = x[i] - x[i + m]" ALL "y[i] = t[i]" ALL},
        {LINE("t[k,j,i] = S[i,j] + x[k] for 0 <= k <= i" THEN "s = t[1,2,3]"),
         "t[k,j,i] = S[i,j] + x[k] for 0 <= j < 8, 0 <= i < 8, 0 <= k < i + 1\ns = t[1,2,3]\n"},
        {LINE("f[i] = p[i+1] - p[i]" THEN "y[i] = f[i] - f[i-1]"),
         "f[i] = p[i + 1] - p[i]" ALL "y[i] = f[i] - f[i - 1]" ALL},
        {LINE("d[i] = x[i+1] - x[i] for interior" THEN "s = sum[i](d[i])" THEN
              "y[i] = d[i] for interior"),
         "d[i] = x[i + 1] - x[i] for 0 <= i < 7\ns = sum[0 <= i < 7](d[i])\n"
         "y[i] = d[i] for 0 <= i < 7\n"},
    };
    check_all(readings, TW_COUNT(readings));
}

static void calls_and_functions_are_written_out(void **state)
{
    (void)state;
    static const reading readings[] = {
        {TEST_DECLARATIONS "functions:\n  f(x): [c = x + s, c*c]\nequations:\n  - y[i] = f(x[i])\n",
         "y[i] = (x[i] + s) * (x[i] + s)" ALL},
        {TEST_DECLARATIONS "kernels:\n  a: call c(y=x)\n  c: call d(p=y, x=p)\n"
                           "  d: x[i] = p[i+1]\n",
         "p[i] = x[i + 1]" ALL},
    };
    check_all(readings, TW_COUNT(readings));
}

static void files_read_the_same_however_they_were_saved(void **state)
{
    (void)state;
#define SAME "y[i] = 2 * x[i] for 0 <= i < 3\n"
#define PAIR "tensors:\n  x: f64[3]\n  y: f64[3]\n"
    static const reading readings[] = {
        {"\xef\xbb\xbf---\r\n# note\r\ntensors:  \r\n  x: F64[3] \r\n  y: f64[3]  # y\r\n"
         "equations: |\r\n  y[i] = 2*x[i]  \r\n...\r\n",
         SAME},
        {"equations: y[i] = 2*x[i]\ntensors:\n  x: &a f64[no]\n  y: *a\nsizes: {no: 3, on: "
         "~}\n---\n",
         SAME},
        {"{\"tensors\": {\"x\": \"f64[3]\", \"y\": \"f64[3]\"}, \"equations\": [\"y[i]=2*x[i]\"]}",
         SAME},
        {PAIR "constants:\nequations: |\n  # twice\n  y[\n    i] =\n    2 # so\n\n    * x[i]\n"
              "    for 0 <= i < 3\n  y[i] = 2 *\n    x[i] for\n    0 <= i < 3\n",
         SAME SAME},
        {"tensors: {for: f64, int: f64, \xce\xb1: f64, sum: f64}\n"
         "equations: |\n  int = for\n  for = \xce\xb1 * sum\n",
         "int = for\nfor = \xce\xb1 * sum\n"},
    };
    check_all(readings, TW_COUNT(readings));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sums_cover_the_products_that_repeat_an_index),
        cmocka_unit_test(indices_find_their_ranges),
        cmocka_unit_test(reads_that_may_not_happen_are_left_to_the_run),
        cmocka_unit_test(literals_adopt_the_precision_that_they_meet),
        cmocka_unit_test(temporaries_keep_the_values_of_their_moment),
        cmocka_unit_test(calls_and_functions_are_written_out),
        cmocka_unit_test(files_read_the_same_however_they_were_saved),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
