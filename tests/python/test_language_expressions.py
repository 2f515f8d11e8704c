"""Operators, functions, casts and types, against NumPy or worked values."""

import math

import numpy as np
import pytest
from language import check, refused

inf, nan = np.inf, np.nan


@pytest.mark.parametrize(
    ("expression", "result"),
    [
        ("n or 0 and 0", 1),
        ("not n and 0", 0),
        ("not n == 3", 1),
        ("3 and n", 1),
        ("1 < n < 3", 1),
        ("3 > n > 1 != 0", 1),
        ("n == 2 | 1", 0),
        ("n | 1 & 4", 2),
        ("6 & 1 << n", 4),
        ("1 << n + 1", 8),
        ("7 - n - 1", 4),
        ("1 + 7 % 4 * n", 7),
        ("13 // n // n", 3),
        ("~n * 2", -6),
        ("- -n + +1", 3),
        ("-n^2", -4),
        ("n ** 3 ** 2", 512),
        ("3 ^ n", 9),
        ("n ** -2", 0.25),
        ("7 / n", 3.5),
        ("0x55 + n", 87),
        ("1.d0 + 1e-3 * n + 2.5D-1", 1 + 1e-3 * 2 + 0.25),
        ("2j * n", 4j),
        ("pi * n", 2 * math.pi),
        ("-inf * n", -inf),
        ("[5, 6, 7][n]", 7),
        ("[1 // (n - 2), 0.5, 3][n]", 3.0),
        ("if(n - 2, 1 // (n - 2), 4)", 4),
        ("if(n / 4, 1, 2)", 1),
        ("(n > 1) + (n > 0)", 2),
        ("0x7fffffffffffffff + n", -(2**63) + 1),
    ],
)
def test_precedence_and_literals(expression, result):
    """With `n` a scalar and then a constant, which is folded."""
    check(f"y = {expression}", {"n": 2}, {"y": result})
    if "n - 2" not in expression:
        check(f"y = {expression}", {}, {"y": result}, head="constants: {n: 2}")


REALS = np.array([-inf, -2.5, -1, -0.3, -0.0, 0, 1e-9, 0.5, 1, 1.5, 2.5, 7.25, inf, nan])
FUNCTIONS = {
    name: getattr(np, name)
    for name in """abs sqrt cbrt exp expm1 log log1p log2 log10 sin cos tan sinh cosh tanh
                   floor ceil round sign conj real imag isnan""".split()  # noqa: SIM905
} | {
    "asin": np.arcsin,
    "acos": np.arccos,
    "atan": np.arctan,
    "erf": np.vectorize(math.erf),
    "erfc": np.vectorize(math.erfc),
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "rcp": lambda x: 1 / x,
    "abs2": lambda x: (x * np.conj(x)).real,
}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_real_functions(name):
    single = REALS.astype("f4")
    with np.errstate(all="ignore"):
        y, z = (FUNCTIONS[name](x.astype("f8")).astype(x.dtype) for x in (REALS, single))
    equations = f"y[i] = {name}(a[i])\nz[i] = {name}(b[i])"
    check(equations, {"a": REALS, "b": single}, {"y": y, "z": z}, ulps=4)


@pytest.mark.parametrize(
    "name", ["abs", "abs2", "conj", "real", "imag", "sqrt", "rcp", "exp", "log"]
)
def test_complex_functions(name):
    x = np.array([1 + 2j, -3 + 0.5j, -4, 0.25j, 2 - 7j])
    check(f"y[i] = {name}(x[i])", {"x": x}, {"y": FUNCTIONS[name](x)}, ulps=4)


@pytest.mark.parametrize(
    ("expression", "function"),
    [
        ("a[i] / b[j]", np.divide),
        ("a[i] // b[j]", np.floor_divide),
        ("a[i] % b[j]", np.mod),
        ("a[i] ^ b[j]", np.power),
        ("min(a[i], b[j])", np.minimum),
        ("max(a[i], b[j])", np.maximum),
        ("atan2(a[i], b[j])", np.arctan2),
        ("a[i] <= b[j]", np.less_equal),
        ("a[i] != b[j]", np.not_equal),
        ("a[i] and b[j]", np.logical_and),
    ],
)
def test_real_operators(expression, function):
    with np.errstate(all="ignore"):
        result = function(REALS[:, None], REALS).astype("f8")
    check(f"y[i,j] = {expression}", {"a": REALS, "b": REALS}, {"y": result}, ulps=4)


@pytest.mark.parametrize(
    ("expression", "function"),
    [
        ("a[i] * b[j] - a[i]", lambda a, b: a * b - a),
        ("a[i] // b[j]", np.floor_divide),
        ("a[i] % b[j]", np.mod),
        ("a[i] << b[j]", np.left_shift),
        ("a[i] >> b[j]", np.right_shift),
        ("xor(a[i], b[j]) & ~a[i] | 4", lambda a, b: (a ^ b) & ~a | 4),
        ("a[i] ** (b[j] & 7)", lambda a, b: a ** (b & 7)),
        ("min(a[i], b[j]) + (a[i] < b[j])", lambda a, b: np.minimum(a, b) + (a < b)),
        ("abs(a[i]) + sign(b[j])", lambda a, b: abs(a) + np.sign(b)),
    ],
)
@pytest.mark.parametrize("dtype", ["i8", "u8"])
def test_integer_operators(expression, function, dtype):
    a = np.array([-(2**63), -7, -1, 0, 1, 7, 2**53 + 1, 2**63 - 1]).astype(dtype)
    b = np.array([-3, -1, 1, 2, 63, 64, 2**40]).astype(dtype)
    with np.errstate(all="ignore"):
        result = function(a[:, None], b)
    check(f"y[i,j] = {expression}", {"a": a, "b": b}, {"y": result})


@pytest.mark.parametrize(
    ("expression", "result"),
    [
        ("a[i] * b[i]", lambda a, b: a * b),
        ("a[i] / b[i]", lambda a, b: a / b),
        ("a[i] ^ b[i]", lambda a, b: a**b),
        ("a[i] ^ 3 + b[i] ^ -2", lambda a, b: a**3 + b**-2),
        ("complex(imag(a[i]), real(b[i]))", lambda a, b: a.imag + 1j * b.real),
    ],
)
def test_complex_operators(expression, result):
    a, b = np.array([1 + 2j, -3 + 0.5j, 2j]), np.array([0.5 - 1j, 2, -1 + 1j])
    check(f"y[i] = {expression}", {"a": a, "b": b}, {"y": result(a, b)}, ulps=16)


WIDE = [-inf, -3e9, -1.9, -0.9, 2.9, 300.0, 5e9, 1e30, nan]
TENTH = float(np.float32(0.1))


@pytest.mark.parametrize(
    ("expression", "x", "result"),
    [
        ("u8(x[i])", WIDE, [0, 0, 0, 0, 2, 255, 255, 255, 0]),
        ("i32(x[i])", WIDE, [-(2**31), -(2**31), -1, 0, 2, 300, 2**31 - 1, 2**31 - 1, 0]),
        ("u32(x[i])", WIDE, [0, 0, 0, 0, 2, 300, 2**32 - 1, 2**32 - 1, 0]),
        ("i64(x[i])", [-inf, -(2.0**63), 2.0**63, nan], [-(2**63), -(2**63), 2**63 - 1, 0]),
        ("u64(x[i])", [-1.0, 2.0**63, 2.0**64], np.array([0, 2**63, 2**64 - 1], "u8")),
        ("u8(x[i])", [-1, 256, 300], [255, 0, 44]),
        ("i32(x[i])", [2**31, -(2**32) - 1], [-(2**31), -1]),
        ("x[i] + 1", [255, -2], np.array([0, 255], "u1")),
        ("f64(x[i])", [1 + 2j], [1.0]),
        ("i32(x[i])", [2.5 + 2j], [2]),
        ("f32(x[i])", [0.1], [TENTH]),
        ("f32(x[i])", [2**60 + 2**36 + 1], [2.0**60 + 2.0**37]),
        ("c64(x[i])", [0.1], [TENTH + 0j]),
        ("f64(x[i])", np.array([2**64 - 1], "u8"), [2.0**64]),
        ("popcount(x[i])", np.array([-1, 0, 7], "i4"), [64, 0, 3]),
        ("x[i] + x[i] - 401", np.array([200], "u1"), [-1]),
        ("-x[i]", np.array([1], "u4"), [-1]),
        ("x[i] * x[i]", np.array([2**30], "i4"), [2**60]),
        ("x[i] - 2 > 0", np.array([1], "u8"), [1]),
        ("x[i] / 3", [1], [1 / 3]),
        ("sqrt(x[i])", np.array([2], "u1"), [math.sqrt(2)]),
        ("floor(x[i]) + round(x[i])", [2**60 + 1], [2**61 + 2]),
        ("x[i] * 0.1", np.ones(1, "f4"), [TENTH]),
        ("x[i] * (1 / 10)", np.ones(1, "f4"), [TENTH]),
        ("x[i] * ((i + 1) / 10)", np.ones(1, "f4"), [TENTH]),
        ("x[i] * ((1e10 + 1) - 1e10)", np.ones(1, "f4"), [1.0]),
        ("x[i] * f64(0.1)", np.ones(1, "f4"), [0.1]),
        ("x[i] * 0.1j", np.ones(1, "f4"), [TENTH * 1j]),
        ("x[i] * f64(0.1)", np.ones(1, "c8"), [0.1 + 0j]),
        ("x[i] + 16777217", np.zeros(1, "f4"), [16777216.0]),
        ("x[i] == 0.1", np.array([0.1], "f4"), [1]),
        ("x[i] ** (i - 3)", [-2.0, -2.0], [-0.125, 0.25]),
        ("x[i] - x[i]", [inf, 1.0], [nan, 0.0]),
        ("x[i] / 2", [1e-323], [5e-324]),
        ("1 / -x[i]", [0.0], [-inf]),
    ],
)
def test_casts_and_types(expression, x, result):
    check(f"y[i] = {expression}", {"x": x}, {"y": result})


@pytest.mark.parametrize(
    ("equation", "match"),
    [("y = z", "real"), ("k = x", "cast|i64"), ("k += x", "cast|i64"), ("k = n ^ n", "xor")],
)
def test_refused_conversions(equation, match):
    inputs = {
        name: value for name, value in {"z": 1j, "x": 1.0, "n": 2}.items() if name in equation
    }
    refused(equation, inputs, {"y": "f64", "k": "i64"}, match)


def test_a_list_is_an_axis():
    inputs = {"x": [1.0, 10.0, 100.0], "s": 4.0}
    check("y = [s, 2*s, 3][k] * x[k]\nn = sum[k]([1, 2][k])", inputs, {"y": 384.0, "n": 3})


def test_constants():
    head = """
        sizes: {N: 16}
        constants:
          c: 13/12
          root: sqrt(N) + c
          turn: -1j
          w: [[1, 2], [3, root]]
    """
    root = 4 + 13 / 12
    expected = {"y": -1j * np.array([[1, 3], [2, root]]), "z": np.float64(np.float32(13 / 12))}
    check("y[i,j] = turn * w[j,i]\nz = c * one", {"one": np.float32(1)}, expected, head=head)


def test_functions():
    head = """
        sizes: {N: 3}
        constants: {half: 0.5}
        functions:
          square(a): a * a
          shifted(a, b):
            - d = square(a - b)
            - e = d + s
            - half * e + N
          exp(a): a + 1
    """
    x = np.array([1.0, 2.0, 5.0])
    expected = {"y": 0.5 * ((x - 2) ** 2 + 10) + 3, "z": x @ (x + 1), "total": x @ x}
    equations = "y[i] = shifted(x[i], 2)\nz = x[i] * exp(x[i])\ntotal = sum[i](square(x[i]))"
    check(equations, {"x": x, "s": 10.0}, expected, head=head)
    refused("y = square(x[i])", {"x": x}, {"y": "f64", "s": "f64"}, "sum", head)


def test_shared_locals_take_no_exponential_time():
    lines = "".join(f"    - v{k + 1} = v{k} + v{k}\n" for k in range(16))
    head = f"functions:\n  doubled(v0):\n{lines}    - v16\n"
    x = np.arange(20000.0)
    check("y[i] = doubled(x[i])", {"x": x}, {"y": x * 2**16}, head=head)


def test_functions_cannot_recurse():
    refused("y = f(1)", {}, {"y": "f64"}, head="functions:\n  f(a): g(a)\n  g(a): f(a)\n")
