/* A case for each mistake that a spec can hold: the words of its message, and its place, which `@`
 * marks. Limits are in spec_limits.c, and arrays that do not fit in spec_binding.c. */
#include "base/numbers.h"
#include "tests/support/front.h"

#define LINE TEST_LINE
#define THEN TEST_THEN
#define BODY "equations: [s = 1]\n"
#define SCALAR "tensors: {s: f64}\n"
#define TENSOR(declaration) "tensors:\n  s: f64\n  t: " declaration "\nequations: [s = t]\n"
#define CONSTANT(value) SCALAR "constants:\n  c: " value "\nequations: [s = c]\n"
#define FUNCTION(text) TEST_DECLARATIONS "functions:\n  " text "\nequations: [s = f(1)]\n"
#define CALLER(statement)                                                                          \
    TEST_DECLARATIONS "kernels:\n  outer:\n    - " statement "\n  copy:\n    - y[i] = x[i]\n"

typedef struct {
    const char *spec, *words;
} mistake;

static const mistake yaml[] = {
    {"@", "expected a spec"},
    {"@- s = 1\n", "expected a spec"},
    {"description: caf\xe9@ au lait\n", "save the file as UTF-8"},
    {"tensors:\n@\ts: f64\n", "tab"},
    {"tensors: {x: f64@[3]}\n", "put it in quotes"},
    {"constants: {c: max(1@, 2)}\n", "put it in quotes"},
    {"constants:\n  c: [1, 2]@[0]\n", "starts with `[`"},
    {"sizes:\n    N: 1\n  @M: 2\n", "invalid YAML"},
    {"description: @\"a\\0b\"\n", "NUL"},
    {"@[a]: 1\n", "a key must be text"},
    {"sizes: {N: 1, @N: 2}\n", "duplicate key `N`"},
    {"sizes: @*missing\n", "no anchor `&missing`"},
    {LINE("if: @!m\n    do: s = 1"), "write `not`"},
    {SCALAR BODY "---\n@sizes: {}\n", "a second YAML document"},
    {"@tensor: {}\n", "unknown key `tensor`: the keys here are description, sizes"},
    {"description: @{a: b}\n", "must be text"},
    {"tensors:\n  @- s: f64\n", "`tensors` holds entries of the form `name: value`"},
    {"sizes: {N: 1}\ntensors: {@N: f64}\n", "`N` is also a size, on line 1"},
    {"sizes: {@2: 1}\n", "expected a name, but found `2`"},
    {"sizes: {N @M: 1}\n", "expected nothing more"},
    {"blocks: {@N: 4}\n", "`blocks` names sizes"},
    {"sizes: {N: 1}\nblocks: {N: @0}\n", "positive integer"},
    {"@" SCALAR, "no `equations` or `kernels`"},
    {SCALAR BODY "kernels: {@f: s = 2}\n", "not both"},
    {"kernels: {a@/b: s = 1}\n", "a kernel's name is made of"},
    {"kernels: {f: @[]}\n", "`f` has no statements"},
};

static const mistake declarations[] = {
    {TENSOR("@[3]"), "YAML reads this as a list"},
    {TENSOR("@f16"), "`f16` is not supported"},
    {TENSOR("@BOOL"), "`BOOL` is not supported"},
    {TENSOR("@double"), "unknown type `double`"},
    {TENSOR("f64@(3)"), "extents go in square brackets"},
    {TENSOR("f64[3 @4]"), "expected `,`"},
    {TENSOR("f64[3] @wrap"), "expected an attribute"},
    {TENSOR("f64 @periodic"), "only an array can have a boundary rule"},
    {TENSOR("f64[3] zero @clamp"), "a second boundary rule"},
    {TENSOR("f64[3, 3] @boundary(zero)"), "one rule for each axis: 2 here"},
    {TENSOR("f64[3] boundary(odd/@even)"), "expected a boundary rule"},
    {TENSOR("f64[3] served @replicated"), "a second placement"},
    {TENSOR("f64[3] @= 1"), "only a scalar can have a default"},
    {TENSOR("f64 = 1 @temp"), "`temp` is scratch"},
    {TENSOR("i32 = @0.5"), "`t` is i32, but this is a float"},
    {TENSOR("f64[@3/2]"), "an extent must be an integer, not f64: divide with `//`"},
    {TENSOR("f64[@2-3]"), "the extent `2-3` is -1"},
    {TENSOR("f64[@N]"), "unknown name `N`"},
    {TENSOR("f64[@s]"), "`s` is known only at run time"},
    {CONSTANT("1 @// 0"), "division by zero"},
    {CONSTANT("@sum[0 <= k < 3](k)"), "must be a constant"},
    {CONSTANT("[[1, 2], @[3]]"), "`c` is not rectangular"},
    {CONSTANT("[1, @[2]]"), "`c` is not rectangular"},
    {SCALAR "constants: {@c: d, d: c}\nequations: [s = c]\n", "`c` is defined in terms of itself"},
    {FUNCTION("f@: 1"), "expected `(`"},
    {FUNCTION("f(a, @a): a"), "`a` is listed twice"},
    {FUNCTION("@f(a): [c = a]"), "`f` has no result"},
    {FUNCTION("f(a): [@a, 2*a]"), "only a function's last line"},
    {FUNCTION("f(a): g(a)\n  g(a): @f(a)"), "`f` calls itself"},
    {FUNCTION("f(a): @x[a]"), "cannot read the array `x`"},
    {FUNCTION("f(a): a * @c"), "unknown name `c`: check the spelling, declare it, or assign it "
                               "first (reached from line 20)"},
};

static const mistake syntax[] = {
    {LINE("s = 1 @\xe2\x88\x92 s"), "a Unicode minus (U+2212): type `-`"},
    {LINE("s = @\xe2\x88\x91 s"), "the character U+2211"},
    {LINE("s = 1@;"), "`;` has no meaning"},
    {LINE("s = 2@s"), "write a product as `2*x`"},
    {LINE("s = @1e999"), "too large for f64"},
    {LINE("s = @18446744073709551616"), "does not fit in 64 bits"},
    {LINE("s = @(1 + 2"), "`(` is never closed"},
    {LINE("s = 1@)"), "`)` closes nothing"},
    {LINE("s = x[0@)"), "expected `]` to close `[`"},
    {LINE("s = 1 +@"), "but the line ends"},
    {LINE("s = (1 @2)"), "expected an operator or `)`"},
    {LINE("s = min(1 @2)"), "expected an operator, `,` or `)`"},
    {LINE("s = 1 @s"), "the end of the statement"},
    {LINE("s @*= 2"), "expected `=`, `+=` or `-=`"},
    {LINE("b[i] = @A(i,j) * x[j]"), "write `A[i,j]`"},
    {LINE("@y(i) = 1"), "write `y[i]`"},
    {LINE("s = A[0]@[1]"), "one pair of brackets"},
    {LINE("y[i] = @x[i](1 + s)"), "`x` is not a reduction"},
    {"tensors: {sum: f64}\nequations:\n  - sum = @sum[0 <= k < 2](k)\n", "hides the reduction"},
    {LINE("y[i] = 1 for @i < 3"), "a range with both ends"},
    {LINE("y[i] = 1 for @0 <= i > 3"), "a range with both ends"},
    {LINE("s = sum[@N](1)"), "`N` is a size, so it cannot be an index"},
    {LINE("s = sum[i, @i](x[i])"), "`i` is listed twice"},
    {LINE("y[i] = 1 where i > 0 @for 0 <= i < 3"), "before `where`"},
    {LINE("@emit found, kept = 1"), "one value for each list: 2 here"},
    {LINE("@while: s > 0\n    do: s = 1"), "a loop needs `repeat`"},
    {LINE("@s: 1"), "expected a statement, `repeat:` or `if:`"},
    {LINE("@repeat: 3"), "`repeat` needs `do`"},
    {LINE("repeat: 3\n    do: s = 1\n    @else: s = 2"), "unknown key `else`"},
};

static const mistake names_and_types[] = {
    {LINE("y[i] = @alpha * alpha * x[i]"), "unknown name `alpha`"},
    {LINE("y[i] = @q[i]"), "unknown name `q`"},
    {LINE("s = @A[0]"), "`A` takes 2 subscripts, not 1"},
    {LINE("s = @x"), "`x` takes 1 subscript, not 0"},
    {LINE("s = @found[0]"), "a list, which kernels cannot read"},
    {FUNCTION("f(a): @g\n  g(a): a"), "`g` is a function, not a value"},
    {LINE("s = @sqrt(1, 2)"), "`sqrt` takes 1 argument, not 2"},
    {LINE("s = @sum(x[i])"), "write `sum[i](...)`"},
    {LINE("s = @gamma(2)"), "unknown function `gamma`"},
    {LINE("s = @N(2)"), "`N` is a size, not a function"},
    {LINE("t[i] = x[i]" THEN "y[i] = @t(i)"), "subscripts go in square brackets"},
    {LINE("s = 1 + @[1, 2]"), "a list needs a subscript"},
    {LINE("s = [@1, 2][0, 0]"), "expected a list"},
    {LINE("y[i] = x[@i/2]"), "a subscript must be an integer"},
    {LINE("y[i] = x[@s]"), "`s` already names a value of type f64"},
    {LINE("m = n[0] @^ m"), "write `a**b` for the power, or `xor(a, b)`"},
    {LINE("m = m @^ 0x2"), "two readings"},
    {LINE("m = s @& 1"), "`&` takes integers, not f64"},
    {LINE("z[i] = @sin(z[i])"), "`sin` does not take complex numbers"},
    {LINE("m = z[0] @< 1"), "`<` does not take complex numbers"},
    {LINE("s = @max[i](z[i])"), "`max` does not take complex terms"},
    {LINE("m = @argmax[i, j](A[i,j])"), "`argmax` takes one index"},
    {LINE("y[i] = @z[i]"), "`y` is f64, but this is complex: write `real(...)`"},
    {LINE("n[i] += @x[i]"), "write `i32(...)`"},
    {LINE("m = @2^-1"), "this is a float"},
};

static const mistake indices[] = {
    {LINE("b[i] = A[i,@kk]*x[k]"), "`kk` and `k` are not on the left and not repeated"},
    {LINE("s = x[@i]^2"), "write `sum[i](...)`"},
    {LINE("s = x[i]*y[i] + x[@i]"), "`i` is not on the left and not repeated"},
    {LINE("s = x[i]*y[i] / sqrt(x[@i]*x[i])"), "lies inside another: write `sum[i](...)`"},
    {LINE("s = (x[@i]*y[i]) * x[i]"), "lies inside another"},
    {LINE("s = 1 / x[@i] / y[i]"), "only divisors hold `i`"},
    {LINE("y[i] = 1 where S[i,@k]*x[k] > 0"), "nothing is summed implicitly here"},
    {LINE("y[i] = S[i,j]*x[j] + 1 for 1 <= i < N, 0 <= @j < i where j != 2 and x[i] > 0"),
     "write `y[i] = sum[0 <= j < i where j != 2](S[i,j]*x[j]) + 1 for 1 <= i < N where x[i] > 0`"},
    {LINE("y[i] = x[j] where @j < i"), "write `y[i] = sum[j where j < i](x[j])`"},
    {LINE("y[i] = 1 for 0 <= @k < 2"), "`k` is not an index on the left"},
    {LINE("y[i] = b[@i]"), "axis 0 of `y` (extent 8, made of N) and axis 0 of `b` (extent 5"},
    {LINE("y[i] = w[@i]"), "(extent 8, made of N) and axis 0 of `w` (extent 8, made of K)"},
    {LINE("y[2*@i] = 1"), "it has no range: write `for 0 <= i < ...`"},
    {LINE("s = sum[@k](k)"), "write `sum[0 <= k < ...](...)`"},
    {LINE("S[i,j] = 1 for 0 <= i < j, 0 <= @j < i"), "depends on itself"},
    {LINE("y[@n[i]] = x[i]"), "`=` needs affine subscripts"},
    {LINE("@y[i+j] = 1 for 0 <= i < 2, 0 <= j < 2"), "may write the same element of `y`"},
    {LINE("@y[2*i+j] = 1 for 0 <= i < 2, 0 <= j < 3"), "may write the same element"},
};

static const mistake ranges[] = {
    {LINE("y[i] = @x[i-1] + x[i+1]"),
     "`x` is read at -1 on axis 0, whose extent is 8; write `for 1 <= i < N-1` or `for interior`"},
    {LINE("@y[i+2] = x[i]"), "`y` is written at 9 on axis 0, whose extent is 8; write `for 0 <= i"},
    {LINE("@p[i+1] = x[i]"), "`p` is written at 8"},
    {LINE("s = @x[N]"), "read at 8 on axis 0, whose extent is 8; change the subscript"},
    {LINE("s = @[1, 2][2]"), "read at 2"},
    {LINE("s = sum[k](@x[k+1])"), "give `k` the range `0 <= k < N-1`"},
    {LINE("y[i] = sum[0 <= j < i](@x[j-1])"), "read at -1"},
    {LINE("d[i] = x[i+1] - x[i]" THEN "y[i] = @d[i]"), "`x` is read (through `d`) at 8"},
    {LINE("d[i] = x[i] for 1 <= i < N" THEN "s = @d[0]"), "outside the domain"},
    {LINE("d[i,j] = S[i,j] for 0 <= j <= i" THEN "S[i,j] = @d[i,j]"), "outside the domain"},
    {LINE("d[i] = x[i] for 1 <= i < N" THEN "d[@i] = 1 for 0 <= i < N"), "keeps the domain"},
    {LINE("repeat: 0 <= t <= N\n    do: s = @x[t]"), "give `t` the range `0 <= t < N`"},
    {LINE("S[i,j] = @x[i+j] for interior"), "no one largest `interior`"},
    {"tensors:\n  s: f64\n  u: f64[3] boundary(mirror/none)\nequations:\n  - s = @u[-4]\n",
     "read at -4"},
};

static const mistake statements[] = {
    {LINE("@N = 1"), "`N` is a size, and cannot be assigned"},
    {LINE("@found[0] = 1"), "fill it with `emit"},
    {"tensors: {s: f64 computed}\nequations: [@s = 1]\n", "can only be read"},
    {LINE("@yy[i] = x[i]"), "`yy` is not declared, so it is a temporary, but nothing reads it"},
    {LINE("@t[i] = x[i]" THEN "t[i] += t[i]"), "nothing reads it"},
    {LINE("t[@i+1] = x[i]"), "distinct plain indices"},
    {LINE("t[i,@i] = x[i]"), "distinct plain indices"},
    {LINE("t[i] = x[i]" THEN "@t = 1"), "`t` takes 1 subscript, not 0"},
    {LINE("t[i] = x[i]" THEN "t[@i] += b[i]"), "do not agree"},
    {LINE("t = 1" THEN "repeat: 2\n    do: [@t += 1]"), "read-only here: declare it `temp`"},
    {LINE("if: m\n    do: [t = 1, s = t]" THEN "s = @t"), "unknown name `t`"},
    {LINE("repeat: 2\n    while: @t\n    do: [t = 1, s = t]"), "unknown name `t`"},
    {LINE("repeat: 0 <= t < 2\n    do: [@t = 1]"), "`t` is a loop counter"},
    {LINE("t = 1" THEN "repeat: 0 <= @t < 2\n    do: [s = t]"), "already in use"},
    {LINE("repeat: @s\n    do: [s = 1]"), "a bound must be an integer"},
    {LINE("emit @y = 1"), "`y` is not a list"},
    {LINE("emit found, @found = 1, 2"), "named twice"},
    {LINE("emit found = @i"), "unknown name `i`"},
    {LINE("emit found = i where S[i,@j] > 0"), "`j` appears only in `where`"},
    {LINE("emit kept = S[j,i] for 0 <= @j < n[i]"), "its range uses a later index"},
    {CALLER("call @move()"), "there is no kernel `move`"},
    {CALLER("call @outer()"), "`outer` calls itself"},
    {CALLER("call copy(@p=x)"), "`copy` uses no tensor `p`"},
    {CALLER("call copy(x=@t)"), "`t` is not declared"},
    {CALLER("call copy(x=p, @x=y)"), "replaced twice"},
    {CALLER("call copy(x=@h)"), "`h` is f32 of rank 1, so it cannot replace `x`"},
    {CALLER("call copy(x=@kept)"), "`kept` is a list of f64"},
    {CALLER("call copy(x=@w)"), "`w` cannot replace `x`"},
};

static int count_failures(const mistake *mistakes, int count)
{
    int failures = 0;
    for (int k = 0; k < count; k++)
        failures += !test_front_refuses(mistakes[k].spec, NULL, TW_ERR_SPEC, mistakes[k].words);
    return failures;
}

static void every_mistake_is_named_and_placed(void **state)
{
    (void)state;
    int failures = count_failures(yaml, TW_COUNT(yaml));
    failures += count_failures(declarations, TW_COUNT(declarations));
    failures += count_failures(syntax, TW_COUNT(syntax));
    failures += count_failures(names_and_types, TW_COUNT(names_and_types));
    failures += count_failures(indices, TW_COUNT(indices));
    failures += count_failures(ranges, TW_COUNT(ranges));
    failures += count_failures(statements, TW_COUNT(statements));
    assert_int_equal(failures, 0);
}

static void places_are_found_inside_every_style_of_scalar(void **state)
{
    (void)state;
    static const mistake styles[] = {
        {LINE("'s = 1 + @q'"), "`q`"},
        {LINE("\"s =\\t1 + @q\""), "`q`"},
        {LINE("\"\\u03b1 = \\\n     1 + @q\""), "`q`"},
        {LINE("s = 1 +\n       2 + @q"), "`q`"},
        {LINE("&first s = @q"), "`q`"},
        {LINE("!!str s = @q"), "`q`"},
        {LINE(">-\n    s = 1 +\n    @q"), "`q`"},
        {LINE("|  # s = q\n    s = 1  # q\n\n    s = 2 *\n        @q"), "`q`"},
        {SCALAR "equations: |\r\n  s = 1\r\n  s = @q\r\n", "`q`"},
        {"description: \xce\xb1\xce\xb2\n" SCALAR "equations: [\xce\xb3 = 1, s = \xce\xb3 + @q]\n",
         "\n  equations: [\xce\xb3 = 1, s = \xce\xb3 + q]\n                             ^"},
    };
    assert_int_equal(count_failures(styles, TW_COUNT(styles)), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_mistake_is_named_and_placed),
        cmocka_unit_test(places_are_found_inside_every_style_of_scalar),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
