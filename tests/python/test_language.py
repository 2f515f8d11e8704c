"""Statements, indices, summation, reductions and temporaries, against NumPy or worked values."""

import numpy as np
import pytest
from language import check, data, fails_when_run, refused

inf, nan = np.inf, np.nan
A, B, x, b = data(4, 5), data(5, 3), data(5), data(4)
S = data(5, 5)
u = np.array([1.0, 2.0, 4.0, 8.0, 16.0])


def test_n_body():
    x, v, m = data(7, 3), data(7, 3, seed=1), abs(data(7))
    d = x[None] - x[:, None]
    r2 = (d * d).sum(2) + 0.5
    new_v = v + 0.001 * np.einsum("j,ijc,ij->ic", m, d, r2**-1.5)
    equations = """
        d[i,j,c] = x[j,c] - x[i,c]
        r2[i,j] = d[i,j,c] * d[i,j,c] + eps2
        a[i,c] = m[j] * d[i,j,c] * rsqrt(r2[i,j])^3
        v[i,c] += dt * a[i,c]
        x[i,c] += dt * v[i,c]
    """
    declare = {"x": "f64[N, 3]", "v": "f64[N, 3]", "m": "f64[N]", "dt": "f64 = 0.001"}
    inputs = {"x": x, "v": v, "m": m, "eps2": 0.5}
    expected = {"v": new_v, "x": x + 0.001 * new_v}
    check(equations, inputs, expected, declare, "sizes: {N: 16384}", ulps=16)


@pytest.mark.parametrize(
    ("equation", "inputs", "result"),
    [
        ("y[i] = 2*(A[i,j]*x[j] + b[i])", {"A": A, "x": x, "b": b}, 2 * (A @ x + b)),
        (
            "y = A[i,a]*(2*g[i,a] - h[a,i])",
            {"A": A, "g": A + 1, "h": A.T * 3},
            (A * (2 * (A + 1) - 3 * A)).sum(),
        ),
        ("y = sqrt(x[i]*x[i])", {"x": x}, np.sqrt(x @ x)),
        ("y = S[i,i]", {"S": S}, np.trace(S)),
        ("y[i] = S[i,i]", {"S": S}, np.diag(S)),
        ("y[i,i] = x[i]", {"x": x}, np.diag(x)),
        ("y[i,j] = b[i] * x[j]", {"b": b, "x": x}, np.outer(b, x)),
        ("y[i,j] = x[j]", {"x": x}, np.tile(x, (2, 1))),
        ("y = x[i]*x[i]*x[i]", {"x": x}, (x**3).sum()),
        ("y = x[i]/u[i]", {"x": x, "u": u}, (x / u).sum()),
        ("y = x[i]*x[i] + b[i]*b[i] + 1", {"x": x, "b": x + 1}, x @ x + (x + 1) @ (x + 1) + 1),
        ("y = -x[i]*u[i]/2", {"x": x, "u": u}, -(x @ u) / 2),
        ("y = abs(x[i]) * max(u[i], 3)", {"x": x, "u": u}, abs(x) @ np.maximum(u, 3)),
        ("y = i * u[i]", {"u": u}, np.arange(5) @ u),
        ("y[i,l] = A[i,j]*S[j,k]*B[k,l]", {"A": A, "S": S, "B": B}, A @ S @ B),
        ("y[k] = sum[i](A[i,j]*B[j,k])", {"A": A, "B": B}, (A @ B).sum(0)),
        ("y = sum[i](x[i]*u[i]) / sum[i](u[i])", {"x": x, "u": u}, x @ u / 31),
        ("y[i] = u[i] / sum[j](u[j])", {"u": u}, u / 31),
        ("y[j] = u[j+1] - u[j]", {"u": u}, np.diff(u)),
        ("y[i] = u[4 - i]", {"u": u}, u[::-1]),
        ("y[i] = u[2*i]", {"u": u}, u[::2]),
        ("y[i] = u[i+k] * w[k]", {"u": u, "w": [1.0, -3.0]}, u[:-1] - 3 * u[1:]),
        ("y[i] = A[i//5, i%5]", {"A": A}, A.ravel()),
        ("y[5*i + j] = A[i,j]", {"A": A}, A.ravel()),
        ("y[i] = A[2,i]", {"A": A}, A[2]),
        ("y[i] = u[c[i]]", {"u": u, "c": [4, 0, 0]}, [16.0, 1.0, 1.0]),
        (
            "y[i] = w[i,k] * u[c[i,k]]",
            {"w": [[1.0, 2.0], [3.0, 4.0]], "u": u, "c": [[0, 4], [2, 2]]},
            [33.0, 28.0],
        ),
        ("y[c[i]] += u[i]", {"c": [2, 0, 2, 2, 0], "u": u}, [18.0, 0.0, 13.0]),
        ("y[i+j] -= w[i] * w[j]", {"w": [1.0, 2.0]}, [-1.0, -4.0, -4.0]),
        ("y[i,j] = S[i,j] for 0 <= i < 5, 0 <= j <= i", {"S": S}, np.tril(S)),
        ("y[i,j] = S[i,j] where j > i", {"S": S}, np.triu(S, 1)),
        ("y[i] = u[i] for 0 < i <= 3 where i != 2", {"u": u}, [0.0, 2.0, 0.0, 8.0, 0.0]),
        ("y[i] = u[i] for 3 <= i < 1", {"u": u}, np.zeros(5)),
        ("y[i] = u[i-1] where i > 0", {"u": u}, [0.0, 1.0, 2.0, 4.0, 8.0]),
        ("y[i] = if(i > 0, u[i-1], -1)", {"u": u}, [-1.0, 1.0, 2.0, 4.0, 8.0]),
        ("y[i] = i > 0 and u[i-1] > 1", {"u": u}, [0, 0, 1, 1, 1]),
        ("y[i] = i == 4 or u[i+1] < 3", {"u": u}, [1, 0, 0, 0, 1]),
        ("y[i] = u[i-2] + u[i+1] for interior", {"u": u}, [0.0, 0.0, 9.0, 18.0, 0.0]),
        ("y[i] = u[2*i] for interior", {"u": u}, [1.0, 4.0, 16.0, 0.0]),
        (
            "y[i] = u[i+k] * w[k] for interior",
            {"u": u, "w": [1.0, 1.0, 1.0]},
            [7.0, 14.0, 28.0, 0.0, 0.0],
        ),
    ],
)
def test_indices_and_summation(equation, inputs, result):
    check(equation, inputs, {"y": result})


@pytest.mark.parametrize(
    ("equation", "match"),
    [
        ("y[i] = S[i,kk]*x[k]", "sum"),
        ("s = x[i]*x[i] / sqrt(x[i]*x[i])", "sum"),
        ("s = x[i]", "sum"),
        ("s = x[i]*x[i] + x[i]", "sum"),
        ("s = 1 / x[i] / x[i]", "sum"),
        ("y[i] = S[i,j]*x[j] where j != i", r"sum\[j where j != i\]"),
        ("y[i] = S[i,j]*x[j] for 0 <= j < 3", r"sum\[0 <= j < 3\]"),
        ("y[i] = x[i+1]", "i < 4"),
        ("y[i+1] = x[i]", "i < 4"),
        ("y[i] = A[i,0]", "extent"),
        ("y[i+j] = S[i,j] for 0 <= i < 2, 0 <= j < 2", r"\+="),
        ("y[i//2] = x[i]", r"\+="),
        ("s = argmin[i,j](S[i,j])", "one index"),
        ("t[i] = x[i]\ny[i] = x[i]", "nothing reads it"),
        ("t[i,i] = x[i]\ny[i] = t[i,i]", None),
        ("t[i] = x[i] for 1 <= i < 4\ny[i] = t[i]", None),
        ("t[i] = x[i+1] - x[i]\ny[i] = t[i]", None),
    ],
)
def test_refused_statements(equation, match):
    declare = {"y": "f64[5]", "s": "f64", "S": "f64[5, 5]", "A": "f64[4, 5]", "x": "f64[5]"}
    inputs = {name: value for name, value in {"S": S, "A": A, "x": x}.items() if name in equation}
    refused(equation, inputs, declare, match)


def test_axes_of_different_size_names_disagree_even_when_equal():
    declare = {"x": "f64[M]", "y": "f64[N]"}
    refused("y[i] = x[i]", {"x": x}, declare, "[MN]", "sizes: {M: 5, N: 5}")


@pytest.mark.parametrize(
    ("equation", "result"),
    [
        ("u[i] = u[i-1] + u[i+1] for 1 <= i < 4", [1.0, 5.0, 10.0, 20.0, 16.0]),
        ("u[i] += u[i-1] where i > 0", [1.0, 3.0, 6.0, 12.0, 24.0]),
        ("u[i] = u[4-i]", u[::-1]),
        ("u[i] -= sum[j](u[j])", u - 31),
        ("u[i] = 0 where u[4-i] > 1", [0.0, 0.0, 0.0, 0.0, 16.0]),
        ("u[i64(u[i]) % 5] += 1", [1.0, 4.0, 5.0, 9.0, 17.0]),
        ("u[i] += 1\nu[i] = u[i] * u[0]", 2 * (u + 1)),
    ],
)
def test_a_statement_reads_everything_before_it_writes(equation, result):
    check(equation, {"u": u}, {"u": result})


@pytest.mark.parametrize(
    ("equation", "positions", "match"),
    [
        ("y[i] = u[c[i]]", [0, 5], "`u` is read at 5 on axis 0, outside 0 <= subscript < 5"),
        ("y[i] = u[c[i]]", [-1, 0], "`u` is read at -1"),
        ("y[i] = u[c[i]]", [2**62, 0], "out of range"),
        ("y[c[i]] += u[0]", [0, 2], "`y` is written at 2"),
        ("y[i] = u[i+4] where c[i] > 0", [1, 1], "out of range"),
        ("y[i] = [u[0], u[1]][c[i]]", [1, 2], "out of range"),
        (
            "t[i] = u[i] for 1 <= i < 3\ny[i] = t[c[i]]",
            [1, 3],
            "`t` is read at 3 on axis 0, outside 1 <=",
        ),
        ("y[i] = u[0] + 7 // c[i]", [1, 0], "division by zero"),
        ("y[i] = u[0] + 7 % c[i]", [1, 0], "division by zero"),
        ("y[i] = u[0] + 2 ** c[i]", [1, -1], "negative power"),
    ],
)
def test_failures_at_run_time(equation, positions, match):
    fails_when_run(equation, {"u": u, "c": np.array(positions)}, {"y": "f64[2]"}, match)


@pytest.mark.parametrize(
    ("equation", "inputs", "result"),
    [
        ("y = sum[i,j](A[i,j])", {"A": A}, A.sum()),
        ("y[j] = prod[i](A[i,j])", {"A": A}, A.prod(0)),
        ("y = min[i](max[j](A[i,j]))", {"A": A}, A.max(1).min()),
        ("y[i] = argmax[j](A[i,j])", {"A": A}, A.argmax(1)),
        ("y = argmin[i](x[i])", {"x": [3.0, 1.0, 1.0]}, 1),
        ("y = argmax[2 <= i < 4](x[i])", {"x": [9.0, 1.0, 5.0, 5.0]}, 2),
        ("y = argmin[i](x[i])", {"x": [1.0, nan, 0.0, nan]}, 1),
        ("y = argmax[i](x[i])", {"x": [-inf, -inf]}, 0),
        ("y = max[i](x[i])", {"x": [1.0, nan, 2.0]}, nan),
        ("y = logsumexp[i](x[i])", {"x": [1000.0, -inf, 1000.0]}, 1000 + np.log(2)),
        ("y = logsumexp[i](x[i])", {"x": [inf, 1.0, inf]}, inf),
        ("y = logsumexp[i](x[i])", {"x": [1.0, nan, inf]}, nan),
        ("y[i] = sum[j where j != i](1 / abs(i - j) + 0*x[j])", {"x": [1.0, 1.0]}, [1.0, 1.0]),
        ("y[i] = sum[0 <= j <= i](u[j])", {"u": u}, np.cumsum(u)),
        ("y = sum[0 <= i < 5, 0 <= j < i](S[i,j])", {"S": S}, np.tril(S, -1).sum()),
        (
            "y[i] = sum[f[i] <= p < f[i+1]](u[p])",
            {"f": [0, 2, 2, 5], "u": u},
            [3.0, 0.0, 28.0],
        ),
        ("y = sum[i where i < 4](u[i+1] - u[i])", {"u": u}, 15.0),
        ("y = sum[1 <= i <= 100](i)", {}, 5050),
        ("y = sum[i](x[i])", {"x": np.full(3, 200, np.uint8)}, 600),
        ("y = prod[i](x[i])", {"x": np.full(3, 2**20, np.int32)}, 2**60),
        ("y = max[i](x[i])", {"x": np.array([2**63, 1], np.uint64)}, np.uint64(2**63)),
        ("y = prod[i](x[i])", {"x": [1j, 1 + 1j, 2.0]}, -2 + 2j),
    ],
)
def test_reductions(equation, inputs, result):
    check(equation, inputs, {"y": result})


@pytest.mark.parametrize(
    ("reducer", "dtype", "result"),
    [
        ("sum", "f8", 0.0),
        ("prod", "f8", 1.0),
        ("min", "f8", inf),
        ("max", "f4", -inf),
        ("argmin", "f8", -1),
        ("argmax", "f8", -1),
        ("logsumexp", "f8", -inf),
        ("min", "i4", 2**31 - 1),
        ("max", "i8", -(2**63)),
        ("min", "u1", 255),
        ("min", "u8", np.uint64(2**64 - 1)),
    ],
)
def test_empty_reductions(reducer, dtype, result):
    check(f"y = {reducer}[i](x[i])", {"x": np.zeros(0, dtype)}, {"y": result})
    check(f"y = {reducer}[i where x[i] > 1](x[i])", {"x": np.ones(2, dtype)}, {"y": result})


@pytest.mark.parametrize(
    ("equations", "result"),
    [
        ("t[i] = u[i+1] - u[i]\ny[i] = t[i] for 0 <= i < 4", [1.0, 2.0, 4.0, 8.0, 0.0]),
        ("t[i] = u[i+1] - u[i]\ny[i] = t[i] - t[i-1] for interior", [0.0, 1.0, 2.0, 4.0, 0.0]),
        ("t[i] = u[i+1] - u[i] for interior\ny = sum[i](t[i])", 15.0),
        ("t[i] = u[i] for 1 <= i < 3\ny = sum[i](t[i])", 6.0),
        ("t[i] = u[i] where i % 2 == 0\ny[i] = t[i] + 1", [2.0, 1.0, 5.0, 1.0, 17.0]),
        ("t[i] = u[i]\nt[i] += 1\nt[i] -= 2 * t[i]\ny[i] = t[i]", -u - 1),
        ("t[i] = u[i]\nt[i] = t[4-i]\ny[i] = t[i]", u[::-1]),
        ("t[i] = u[i]\nt[i] = 0 where i > 1\ny[i] = t[i]", [1.0, 2.0, 0.0, 0.0, 0.0]),
        ("t[i] = u[i]\nt[i] += 1 for 1 <= i < 3\ny[i] = t[i]", [1.0, 3.0, 5.0, 8.0, 16.0]),
        ("t[i] = i64(u[i])\nt[i] += 0.5\ny[i] = t[i]", u + 0.5),
        ("t[i] = u[i] / 2\nt[i] = i\ny[i] = t[i] ** -1 where i == 2", [0.0, 0.0, 0.5, 0.0, 0.0]),
        ("t[i] = 2 * u[i]\nu[i] = 0\ny[i] = t[i] + u[i]", 2 * u),
        ("t[i] = u[i]\nr[i] = t[i] + 1\nu[i] = -1\ny[i] = r[i] * u[i]", -u - 1),
        ("t[i] = u[i]\nu[i] += 1\nr[i] = u[i]\nu[i] = 0\ny[i] = t[i] * r[i]", u * (u + 1)),
        ("t = sum[i](u[i])\nu[i] = 0\ny[i] = t + u[i]", np.full(5, 31.0)),
        (
            "t[i,j] = u[i] - 2*u[j]\ny[i,j] = t[i,j] * t[j,i]",
            (u[:, None] - 2 * u) * (u - 2 * u[:, None]),
        ),
        ("t[i] = u[i] * u[i]\ny = t[i] * t[i]", (u**4).sum()),
    ],
)
def test_temporaries(equations, result):
    check(equations, {"u": u}, {"y": result})


def test_a_long_chain_of_temporaries_takes_no_exponential_time():
    lines = ["t0[i] = u[i]"]
    lines += [f"t{k + 1}[i] = (t{k}[i-1] + t{k}[i+1]) / 2" for k in range(48)]
    result = u
    for _ in range(48):
        result = (np.roll(result, 1) + np.roll(result, -1)) / 2
    equations = "\n".join([*lines, "y[i] = t48[i]"])
    check(equations, {"u": u}, {"y": result}, {"u": "f64[5] periodic"})


def test_a_chain_of_matrix_products_is_not_recomputed():
    shift = np.roll(np.eye(30), 1, 0)
    lines = ["t0[i,j] = P[i,j]"] + [f"t{k + 1}[i,j] = P[i,k] * t{k}[k,j]" for k in range(9)]
    equations = "\n".join([*lines, "y[i,j] = t9[i,j]"])
    check(equations, {"P": shift}, {"y": np.roll(np.eye(30), 10, 0)})


def test_lines_continue_in_a_block():
    equations = """
        # A comment.
        t[i] = (u[i]   # inside a bracket
            + 1)
        r[i] = t[i] *
            2
        y[i] = r[i]
            - 1
            for
            0 <= i < 4
            where i > 0
    """
    check(equations, {"u": u}, {"y": [0.0, 5.0, 9.0, 17.0, 0.0]})
