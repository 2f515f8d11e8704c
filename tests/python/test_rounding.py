"""What the compiler may not do to a floating-point result."""

import numpy as np
import pytest
import tilewright
from language import spec_text


def run(equations, inputs, declare):
    return tilewright.loads(spec_text(equations, inputs, declare))(**inputs)


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("sqrt(x[i] - z[i])", lambda x, z: np.sqrt(x - z)),
        ("log(1 - z[i])", lambda x, z: np.log(1 - z)),
        ("sqrt(x[i] * z[i])", lambda x, z: np.sqrt(x * z)),
        ("sqrt(-c128(x[i]))", lambda x, z: np.sqrt(-x.astype(complex))),
    ],
)
def test_reals_made_complex_stay_on_their_side_of_a_branch_cut(formula, expected):
    x, z = np.array([1.0, -1.0, 4.0]), np.array([2, 4, 8], complex)
    inputs = {name: value for name, value in {"x": x, "z": z}.items() if f"{name}[" in formula}
    got = run(f"y[i] = {formula}", inputs, {"y": "c128[3]"})["y"]
    np.testing.assert_allclose(got, expected(x, z), rtol=1e-15)


@pytest.mark.parametrize("terms", [3, 8, 40])
def test_a_summed_temporary_has_the_same_bits_in_two_statements(terms):
    x = np.random.default_rng(0).random((200, terms), np.float32)
    equations = "n[i] = x[i,c]*x[i,c]\na[i] = n[i]\ne = sum[i](n[i] != a[i])"
    assert run(equations, {"x": x}, {"a": "f32[200]", "e": "i64"})["e"] == 0


def test_a_summed_temporary_has_the_same_bits_at_two_shifts():
    random = np.random.default_rng(0)
    inputs = {"x": np.tile(random.random(40, np.float32), (30, 1)), "w": random.random(40, "f4")}
    equations = "F[i] = (x[i,k] + x[i+1,k])*w[k]\nd[i] = F[i+1] - F[i]"
    assert not run(equations, inputs, {"d": "f32[28]"})["d"].any()


def test_additions_after_a_long_sum_keep_their_order():
    random = np.random.default_rng(0)
    a, b, s = random.random((20, 9000)), random.random((9000, 20)), np.full(20, 2.0**52)
    equations = "C[i,j] = (A[i,k]*B[k,j] + s[i]) - s[i]"
    got = run(equations, {"A": a, "B": b, "s": s}, {"C": "f64[20, 20]"})["C"]
    np.testing.assert_array_equal(got, np.round(a @ b))


def test_a_chain_of_small_products_compiles_in_step_with_its_length():
    u = np.random.default_rng(0).random((14, 3, 3))
    lines = ["T0[i,j] = U[0,i,j]"]
    lines += [f"T{n}[i,j] = T{n - 1}[i,k]*U[{n},k,j]" for n in range(1, 14)]
    got = run("\n".join([*lines, "W[i,j] = T13[i,j]"]), {"U": u}, {"W": "f64[3, 3]"})["W"]
    np.testing.assert_allclose(got, np.linalg.multi_dot(u), rtol=1e-13)
