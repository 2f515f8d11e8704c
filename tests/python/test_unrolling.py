"""Small constant tables: what unrolling them saves, and the results within and past its limits."""

import re

import numpy as np
import pytest
import tilewright
from language import check, data, fails_when_run, spec_text


def flops(equations, values, head):
    said = tilewright.loads(spec_text(equations, values, head=head)).explain(**values)
    return float(re.findall(r"(\S+) flops", said)[0])


def test_zeros_and_units_cost_nothing():
    values = {"u": data(100, 4) + 0j, "y": np.zeros(100, complex)}
    head = "constants: {w: [1, 0, -1j, -1]}"
    assert flops("y[i] = w[k] * u[i,k]", values, head) == 100 * 2 * 2


def test_components_share_their_density():
    values = {"f": data(100, 5), "y": np.zeros((100, 5))}
    equations = "rho[i] = sum[q](f[i,q])\ny[i,q] = f[i,q] + c[q] * rho[i]"
    assert flops(equations, values, "constants: {c: [1, -1, 1, -1, 0]}") == 100 * (5 + 4)


def test_conditions_and_reducers_over_picked_entries():
    u, off = data(23), [2, -1, 0, 1]
    shifted = np.stack([np.roll(u, -by) for by in off])
    equations = "y[i,m] = [sum[k where off[k] != 0](u[i+off[k]]), max[k](u[i+off[k]]), i][m]"
    expected = np.stack([shifted.sum(0) - u, shifted.max(0), np.arange(23)], axis=1)
    check(
        equations,
        {"u": u},
        {"y": expected},
        {"u": "f64[23] periodic"},
        f"constants: {{off: {off}}}",
    )


def test_a_masked_first_term_counts_for_nothing():
    u = data(19, 3)
    expected = {"y": np.where(u > 0, u, 0) @ [1.0, -1.0, 2.0]}
    check(
        "y[i] = sum[k where u[i,k] > 0](w[k] * u[i,k])",
        {"u": u},
        expected,
        head="constants: {w: [1, -1, 2]}",
    )


def test_components_that_read_each_other_in_place():
    f = data(21, 3)
    head = "constants: {opposite: [0, 2, 1]}"
    check("f[i,q] = f[i,opposite[q]] - f[i,q]", {"f": f}, {"f": f[:, [0, 2, 1]] - f}, head=head)


def test_a_dropped_term_still_checks_its_subscript():
    inputs = {"u": data(4), "at": np.array([[0, 9]] * 3)}
    head = "constants: {w: [1, 0]}"
    fails_when_run("y[i] = w[k] * u[at[i,k]]", inputs, {"y": "f64[3]"}, "9", head)


def test_a_temporary_that_two_statements_read_keeps_its_bits():
    u = np.array([np.inf, -1.0, 0.1])
    equations = "t[q,i] = c[q] * u[i]\ny[q,i] = t[q,i]\nz[q,i] = t[at[q],i]"
    with np.errstate(invalid="ignore"):
        expected = np.outer([0, -1], u)
    inputs = {"u": u, "at": np.arange(2)}
    check(equations, inputs, {"y": expected, "z": expected}, head="constants: {c: [0, -1]}")


def test_a_stage_that_a_tile_stores_rounds_as_it_does_in_another_statement():
    spec = tilewright.loads("""
    sizes: {N: 64}
    tensors:
      u: f64[6, N, N] boundary(none, periodic, periodic)
      y: f64[6, N, N]
      z: f64[6, N, N]
    equations: |
      r[q,i,j] = sqrt(u[2,i,j]) / sqrt(u[q,i,j])
      t[q,i,j] = u[0,i,j] * u[1,i,j] - (r[q,i,j] + [1, -1, 1, 2, 1, 3][q] * (u[q,i,j] * u[3,i,j]))
      y[q,i,j] = if(t[q,i-1,j] * t[q,i+1,j] * t[q,i,j-1] * t[q,i,j+1] > 1e9, 0, t[q,i,j])
      z[q,i,j] = t[q,i,j]
    """)
    u = 1 + np.random.default_rng(1).random((6, 64, 64))
    assert "t: computed once" in spec.explain(u=u)
    out = spec(u=u)
    assert np.array_equal(out["y"], out["z"])


def test_a_read_that_may_leave_a_stored_temporary_takes_its_elements():
    spec = tilewright.loads("""
    tensors: {u: 'f64[50, 100] periodic', y: 'f64[50]', z: 'f64[50]'}
    equations: |
      t[i] = u[i,k] * u[i,k]
      y[i] = t[i+1]
      z[i] = t[i]
    """)
    u = np.random.default_rng(1).random((50, 100))
    out = spec(u=u)
    assert np.array_equal(out["y"][:-1], out["z"][1:])
    assert np.isclose(out["y"][-1], u[0] @ u[0])


@pytest.mark.parametrize(("rows", "columns"), [(33, 2), (32, 32)], ids=["components", "operations"])
def test_past_the_limits_a_table_is_read_from_memory(rows, columns):
    table, u = data(rows, columns), data(5, columns)
    equations = "y[i,a] = m[a,k] * (u[i,k] + a) * (u[i,k] - a) * (u[i,k] + 2*a)"
    head = f"constants: {{m: {table.tolist()}}}"
    a = np.arange(rows)[:, None]
    terms = table * (u[:, None] + a) * (u[:, None] - a) * (u[:, None] + 2 * a)
    values = {"u": u, "y": terms.sum(2)}
    assert (
        " m["
        in tilewright.loads(spec_text(equations, values, head=head))
        .explain(**values)
        .split("strides:")[1]
    )
    check(equations, {"u": u}, {"y": values["y"]}, head=head)


OPPOSITES = [[1, 1], [-1, -1], [1, -1], [-1, 1]]


def test_moments_share_the_differences_of_opposite_directions():
    values = {"f": data(100, 4), "y": np.zeros((100, 2))}
    equations, head = "y[i,d] = c[q,d] * f[i,q]", f"constants: {{c: {OPPOSITES}}}"
    assert flops(equations, values, head) == 100 * (2 + 2)
    check(equations, {"f": values["f"]}, {"y": values["f"] @ OPPOSITES}, head=head)


def test_opposite_directions_keep_their_signs():
    v, head = data(2, 64), f"constants: {{c: {OPPOSITES}}}"
    equations = "a[q,i] = c[q,d] * v[d,i]\ny[q,i] = 1 + 3 * a[q,i] + a[q,i]^2 * 5 - 2 * v[0,i]"
    along = OPPOSITES @ v
    expected = 1 + 3 * along + 5 * along**2 - 2 * v[0]
    check(equations, {"v": v}, {"y": expected}, head=head)


def test_a_restriction_reads_the_whole_fine_grid_and_runs_along_rows():
    values = {"fine": np.zeros((401, 401)), "y": np.zeros((200, 200))}
    equations, head = "y[i,j] = w[a] * w[b] * fine[2*i+a, 2*j+b]", "constants: {w: [1/4, 1/2, 1/4]}"
    said = tilewright.loads(spec_text(equations, values, head=head)).explain(**values)
    assert float(re.findall(r"(\S+) bytes read", said)[0]) == 400 * 400 * 8
    assert re.search(r"box=(0:\d+,)?1:", said)
