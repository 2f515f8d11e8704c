"""Contraction order, factoring, accumulation, sharing and hoisting: the choices and the results."""

import re

import numpy as np
import pytest
import tilewright

DEVICE = "cpu"
N = 42
TENSORS = f"""
tensors:
  A: f64[{N}, {N}]
  B: f64[{N}, {N}]
  C: f64[{N}, {N}]
  Z: c128[{N}, {N}]
  X: f64[{N}, {N}]
  Y: f64[{N}, {N}]
  W: c128[{N}, {N}]
  x: f64[{N}]
  y: f64[{N}]
  at: i64[{N}]
  n: i64
"""


def load(equations, **options):
    return tilewright.loads(f"{TENSORS}equations: {equations}", threads=1, **options)


def arguments(equations, passes=2):
    random = np.random.default_rng(0)
    values = {name: random.uniform(0.5, 1.5, (N, N)) for name in "ABCXY"}
    values |= {name: random.uniform(0.5, 1.5, N) for name in "xy"}
    values |= {"Z": values["A"] + 1j * values["B"].T, "at": np.arange(N) // 2, "n": passes}
    return {name: value for name, value in values.items() if re.search(rf"\b{name}\b", equations)}


def choices(equations, **options):
    said = load(equations, device=DEVICE, **options).explain(**arguments(equations))
    kinds = "order|factored|accumulated|shared|hoisted|sliced"
    return set(re.findall(rf"^({kinds}):", said, re.MULTILINE)), said


def check(equations, passes=2, **options):
    expected = load(equations, reference=True)(**arguments(equations, passes))
    found = load(equations, device=DEVICE, **options)(**arguments(equations, passes))
    for name, value in expected.items():
        np.testing.assert_allclose(found[name], value, rtol=1e-10)


def loop(*statements, count="n"):
    return f"[{{repeat: {count}, do: {list(statements)}}}]"


@pytest.mark.parametrize(
    "statements, order",
    [
        (["y[i] = A[i,j] * B[j,k] * x[k]"], "sum(A*sum(B*x))"),
        (["y[i] = x[k] * B[j,k] * A[i,j]"], "sum(sum(x*B)*A)"),
        (["t[i,k] = A[i,j] * B[j,k]", "y[i] = t[i,k] * x[k]"], "sum(A*sum(B*x))"),
    ],
    ids=str,
)
def test_matrices_meet_the_vector_first(statements, order):
    assert f"order: {order} for y" in choices(str(statements))[1]


def test_element_wise_factors_are_not_stored():
    said = choices("['X[i,j] = y[i] * A[i,k] * B[k,l] * x[k] * C[l,j] / x[l]']")[1]
    assert re.findall(r"^stored: .*, (\d+)", said, re.MULTILINE) == [str(8 * N * N)]


CHAIN = "A[i,k] * B[k,l] * C[l,j]"
TWINS = "['t[i,j] = A[i,k] * B[k,j]', 'u[p,q] = {}', 'X[i,j] = t[i,j] * t[j,i] + u[i,j] * u[j,i]']"

CHOICES = [
    ("['y[i] = x[j] * (A[i,j] - x[i]) * rsqrt(B[i,j])^3']", set()),
    ("['X[i,j] = A[i,k] * B[k,j] - 2 * A[i,l] * C[j,l]']", {"factored"}),
    ("['X[i,j] = A[i,k] * B[k,j] + A[l,i] * C[l,j]']", {"accumulated"}),
    ("['X[i,j] = x[k] * A[i,k] + x[l] * B[j,l]']", set()),
    (f"['X[i,j] = {CHAIN}', 'Y[i,j] = 2 * {CHAIN}']", {"order", "shared"}),
    (f"['X[i,j] = {CHAIN}', 'Y[q,p] = C[b,q] * B[a,b] * A[p,a]']", {"order", "shared"}),
    ("['x[i] = A[i,k] * B[k,l] * y[l]', 'X[i,j] = y[p] * B[q,p] * C[i,q]']", {"order", "shared"}),
    (TWINS.format("B[r,q] * A[p,r]"), {"shared"}),
    (TWINS.format("B[p,r] * A[r,q]"), set()),
    (f"['X[i,j] = {CHAIN}', 'B[i,j] += 1', 'Y[i,j] = {CHAIN}']", {"order"}),
    (f"[{{if: n > 2, do: ['X[i,j] = {CHAIN}']}}, 'Y[i,j] = {CHAIN}']", {"order"}),
    (f"['X[i,j] = {CHAIN}', {loop(f'Y[i,j] += {CHAIN}', 'B[i,j] += 1')[1:]}", {"order"}),
    (loop("t[i,j] = A[i,k] * B[k,j]", "X[i,j] += t[i,j] * t[j,i]"), {"hoisted"}),
    (loop("t[i,j] = A[i,k] * B[k,j]", "B[i,j] += t[i,j] * t[j,i]"), set()),
    (loop("t[i] = A[i,k] * B[k,s]", "X[i,j] += t[i] * t[j]", count="0 <= s < 3"), set()),
    (loop("X[i,j] = X[i,j] / 2 + A[i,k] * B[k,j]"), {"hoisted"}),
    (loop("Y[i,j] = A[j,i]", "X[i,j] += Y[i,j]", count=2), {"hoisted"}),
    (loop("Y[i,j] = A[j,i]", "X[i,j] += Y[i,j]"), set()),
    (loop("X[i,j] += Y[i,j]", "Y[i,j] = A[j,i]", count=2), set()),
    (loop("y[at[i]] += x[i]", count=2), set()),
]


@pytest.mark.parametrize("equations, expected", CHOICES, ids=str)
def test_choices(equations, expected):
    assert choices(equations)[0] == expected


def test_sums_accumulate_in_the_output_unless_it_is_read():
    sums = "A[i,k] * B[k,j] - B[l,i] * C[l,j] + C[i,m] * {}[j,m]"
    assert "stored:" not in choices(f"['X[i,j] += {sums.format('A')}']")[1]
    assert "stored:" not in choices(f"['X[i,j] = ({sums.format('A')}) / Y[i,j]']")[1]
    assert "stored: partial-sum" in choices(f"['X[i,j] = ({sums.format('A')}) / X[i,j]']")[1]


RESULTS = [
    f"['X[i,j] = {CHAIN}', 'Y[q,p] = C[b,q] * B[a,b] * A[p,a]']",
    loop("X[i,j] = X[j,i] / 2 + A[i,k] * B[k,j]"),
    "['W[i,j] = -A[i,k] * x[k] * B[k,l] / y[l] * Z[l,j] * 2']",
    "['W[i,j] = Z[i,k] * B[k,j] - 2 * C[j,l] * Z[i,l] - Z[i,m] * Z[m,j]']",
    "['X[i,j] -= A[i,k] * B[k,j] - X[l,i] * C[l,j] + Y[i,j]']",
    f"['X[i,j] = {CHAIN}', 'Y[i,j] = {CHAIN}', 'B[i,j] += 1', 'X[i,j] += {CHAIN}']",
]


@pytest.mark.parametrize("equations", RESULTS)
def test_results(equations):
    check(equations)


def test_a_loop_that_makes_no_pass_neither_writes_nor_fails():
    equations = loop("t[i,j] = A[i,k] * B[k,j]", "X[i,j] += t[i,j] * t[j,i]", "y[i] = x[at[i] - 1]")
    assert "hoisted" in choices(equations)[0]
    check(equations, passes=0)
    with pytest.raises(tilewright.Error, match="x"):
        load(equations, device=DEVICE)(**arguments(equations))


@pytest.mark.parametrize(
    "equations",
    [
        loop("X[i,j] += A[i,k] * B[k,j]", "B[i,j] += 1"),
        loop("X[i,j] += A[i,k] * B[k,j+s] for 0 <= j < 40", count="0 <= s < 3"),
        loop("X[i,j] += sum[k](A[i,k] * (B[k,j] + s))", count="0 <= s < 3"),
        "[{repeat: n, do: [{if: n > 2, do: ['X[i,j] += A[i,k] * B[k,j]']}]}]",
    ],
)
def test_a_sum_that_cannot_leave_its_loop_is_not_stored(equations):
    assert "invariant" not in choices(equations)[1]


def test_a_temporary_that_is_read_twice_keeps_its_bits():
    equations = f"['t[i,j] = {CHAIN}', 'X[i,j] = t[i,j]', 'Y[i,j] = t[j,i]']"
    found = load(equations, device=DEVICE)(**arguments(equations))
    np.testing.assert_array_equal(found["X"], found["Y"].T)


def test_a_chain_is_sliced_to_fit_or_refused_with_an_amount_that_is_enough():
    equations = f"['X[i,j] = {CHAIN}']"
    assert choices(equations, memory=3000)[0] == {"order", "sliced"}
    check(equations, memory=3000)
    equations = "['X[i,j] = A[i,k] * B[k,l] * C[l,m] * Y[m,j]']"
    with pytest.raises(tilewright.Error, match=r"needs \d+ bytes") as refusal:
        choices(equations, memory=16)
    choices(equations, memory=int(re.search(r"needs (\d+)", str(refusal.value))[1]))


SLICED = [
    "X[i,j] += A[i,k] * B[k,l] * A[l,j] + A[j,i]",
    "X[i,j] = A[at[i],k] * B[k,l] * A[l,j] + i - 2 * j where j <= i",
    "X[i,j] = X[i,k] * B[k,j]",
    "X[i,j] = B[i,k] * X[k,j]",
    "X[0,0] = A[i,k] * B[k,l] * C[l,m] * Y[m,i]",
]


@pytest.mark.parametrize("statement", SLICED)
def test_any_statement_with_large_intermediates_is_sliced(statement):
    assert "sliced" in choices(str([statement]), memory=9000)[0]
    check(str([statement]), memory=9000)


@pytest.mark.parametrize("read", ["X[k,i]", "X[N1-i,k]", "X[i,k] * X[k,0]"])
def test_slices_never_read_what_others_write(read):
    with pytest.raises(tilewright.Error, match="new-values"):
        choices(str([f"X[i,j] = {read} * B[k,j]".replace("N1", str(N - 1))]), memory=9000)


def test_a_few_elements_of_a_large_temporary_are_computed_alone():
    spec = """
    tensors: {U: 'f64[400, 20]', at: 'i64[400]', y: 'f64[400]'}
    equations: |
      t[i,j] = U[i,k] * U[j,k]
      y[i] = t[i,at[i]] - """
    assert "stored: t," in tilewright.loads(spec + "t[i,j] * t[j,i]").explain()
    sparse = tilewright.loads(spec + "t[i,i]")
    assert "stored: t," not in sparse.explain()
    u, at = np.random.default_rng(0).random((400, 20)), np.arange(400) // 2
    np.testing.assert_allclose(sparse(U=u, at=at)["y"], (u * (u[at] - u)).sum(1), atol=1e-12)


def test_short_sums_stay_in_one_kernel_when_their_partial_sum_does_not_fit():
    spec = """
    tensors:
      A: f64[100, 20]
      B: f64[100, 20]
      X: f64[100, 100]
    equations: |
      X[i,j] = X[i,j] * (A[i,k] * B[j,k] + B[i,l] * A[j,l])
    """
    assert "partial-sum" in tilewright.loads(spec).explain()
    a, b, x = (np.random.default_rng(n).random((100, n)) for n in (20, 20, 100))
    b = b[::-1].copy()
    result = tilewright.loads(spec, memory=40000)(A=a, B=b, X=x.copy())["X"]
    np.testing.assert_allclose(result, x * (a @ b.T + b @ a.T))


def links(count, name="t"):
    return [f"{name}{k + 1}[i,j] = {name}{k}[i,k] * S[k,j]" for k in range(count)]


WIDE = {
    "product": [
        "P[k0,k100] = " + " * ".join(f"S[k{k * 37 % 100},k{k * 37 % 100 + 1}]" for k in range(100))
    ],
    "temporaries": ["t0[i,j] = S[i,j]", *links(99), "P[i,j] = t99[i,j]"],
    "read twice": ["t0[i,j] = S[i,j]", *links(99), "P[i,j] = (t99[i,j] + t99[i,j+0*i]) / 2"],
    "terms": [
        "t0[i,j] = S[i,j]",
        *links(3),
        "P[i,j] = " + " + ".join(["t3[i,j]"] + ["S[i,k] * S[k,l] * S[l,j]"] * 32),
    ],
}


@pytest.mark.parametrize("name", WIDE)
def test_more_indices_than_a_kernel_has_axes(name):
    s = np.array([[0.999, 0.02], [-0.03, 1.001]])
    spec = tilewright.loads(f"tensors:\n  S: f64[2, 2]\n  P: f64[2, 2]\nequations: {WIDE[name]}")
    power = np.linalg.matrix_power
    expected = power(s, 4) + 32 * power(s, 3) if name == "terms" else power(s, 100)
    np.testing.assert_allclose(spec(S=s)["P"], expected, rtol=1e-10)
