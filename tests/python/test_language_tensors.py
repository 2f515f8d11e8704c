"""Declarations, sizes, type names and boundary rules, against NumPy or worked values."""

import numpy as np
import pytest
import tilewright
from language import call, check, check_text, data, fails_when_run, load, spec_text

u = np.array([1.0, 2.0, 3.0])
PAD = 14


def alternating(values):
    return np.resize(np.roll(values, PAD), 3 + 2 * PAD)


@pytest.mark.parametrize(
    ("rule", "result"),
    [
        ("periodic", np.pad(u, PAD, "wrap")),
        ("antiperiodic", alternating([*u, *-u])),
        ("zero", np.pad(u, PAD)),
        ("constant(7)", np.pad(u, PAD, constant_values=7)),
        ("clamp", np.pad(u, PAD, "edge")),
        ("mirror", np.pad(u, PAD, "symmetric")),
        ("odd", alternating([*u, *-u[::-1]])),
        ("boundary(zero/clamp)", [0.0] * PAD + [*u] + [3.0] * PAD),
        ("boundary(odd/clamp)", [-3.0] * (PAD - 2) + [-2, -1, *u] + [3.0] * PAD),
        ("boundary(odd/constant(7))", [-7.0] * (PAD - 3) + [-3, -2, -1, *u] + [7.0] * PAD),
        ("boundary(odd/mirror)", alternating([*u, *u[::-1], *-u, *-u[::-1]])),
    ],
)
def test_boundary_rules(rule, result):
    equation = f"y[i] = u[i - {PAD}]"
    check(equation, {"u": u}, {"y": result}, {"u": f"f64[3] {rule}"})


@pytest.mark.parametrize(
    ("rule", "period"),
    [
        ("periodic", [1, 2, 3]),
        ("odd", [1, 2, 3, -3, -2, -1]),
        ("antiperiodic", [1, 2, 3, -1, -2, -3]),
    ],
)
def test_reads_far_outside(rule, period):
    positions = [-(2**63), -(10**15), 10**15 + 1, 2**63 - 1]
    result = [float(period[position % len(period)]) for position in positions]
    check("y[i] = u[c[i]]", {"u": u, "c": positions}, {"y": result}, {"u": f"f64[3] {rule}"})


@pytest.mark.parametrize(
    ("rules", "result"),
    [
        ("periodic, clamp", 3.0),
        ("odd, odd", 1.0),
        ("odd, constant(7)", -7.0),
        ("constant(7), odd", 7.0),
        ("constant(7), constant(9)", 7.0),
    ],
)
def test_axes_apply_from_the_first(rules, result):
    inputs = {"A": [[1.0, 2.0], [3.0, 4.0]]}
    check("y = A[-1, -1]", inputs, {"y": result}, {"A": f"f64[2, 2] boundary({rules})"})


@pytest.mark.parametrize("rules", ["zero, none", "periodic, none/clamp", "zero, mirror/none"])
def test_a_read_outside_a_none_end_always_fails(rules):
    declare = {"A": f"f64[2, 2] boundary({rules})", "y": "f64"}
    inputs = {"A": np.ones((2, 2)), "c": np.array([-3])}
    fails_when_run("y = A[c[0], c[0]]", inputs, declare, "out of range")


def test_an_empty_axis_has_only_constants_outside():
    inputs = {"u": np.zeros(0), "c": np.array([0])}
    check("y = u[c[0]]", inputs, {"y": 7.0}, {"u": "f64[0] constant(7)"})
    fails_when_run("y = u[c[0]]", inputs, {"u": "f64[0] periodic", "y": "f64"}, "out of range")


def test_a_constant_edge_uses_scalars_and_takes_the_type_of_its_tensor():
    inputs = {"u": np.ones(2, "f4"), "s": 0.05}
    declare = {"u": "f32[2] constant(c * s)"}
    expected = {"y": [float(np.float32(0.1)), 1.0, 1.0]}
    check("y[i] = u[i-1]", inputs, expected, declare, "constants: {c: 2}")


def test_a_temporary_keeps_the_edge_value_of_its_time():
    equations = "t[i] = u[i-1] + 0*u[i]\ns = 0\ny[i] = t[i]"
    check(equations, {"u": u, "s": 7.0}, {"y": [7.0, 1.0, 2.0]}, {"u": "f64[3] constant(s)"})


def test_a_temporary_reads_through_the_rules_of_its_tensors():
    equations = "F[i] = u[i] * u[i+1] + i\ny[i] = F[i-1]"
    check(equations, {"u": u}, {"y": [-1.0, 2.0, 7.0]}, {"u": "f64[3] zero"})


def test_a_temp_tensor_has_rules_of_its_own():
    equations = "F[i] = u[i] + 10\ny[i] = F[i-1]"
    check(equations, {"u": u}, {"y": [0.0, 11.0, 12.0]}, {"F": "f64[3] temp zero"})


def test_interior_shrinks_only_where_no_rule_applies():
    A = data(4, 5)
    result = np.zeros((4, 5))
    result[:, :-1] = (np.roll(A, 1, 0) + np.roll(A, -1, 1) + A[:, [0, 0, 1, 2, 3]])[:, :-1]
    declare = {"A": "f64[4, 5] boundary(periodic, clamp/none)"}
    check("y[i,j] = A[i-1,j] + A[i,j+1] + A[i,j-1] for interior", {"A": A}, {"y": result}, declare)


def test_interior_allows_for_every_entry_of_a_table():
    f = data(3, 6)
    result = np.zeros((3, 6))
    for q, shift in enumerate([0, 1, -2]):
        result[q, 1:4] = f[q, 1 - shift : 4 - shift]
    head = "constants:\n  c: [0, 1, -2]"
    check("y[q,i] = f[q, i - c[q]] for interior", {"f": f}, {"y": result}, head=head)


SIZED = """
sizes: {N: 2, M: ~}
tensors:
  x: F64[2*N + 1]
  y: f64[N//2 + M]
equations:
  - y[i] = x[0] * N + M
"""


def test_sizes_come_from_arrays_then_from_the_caller():
    check_text(SIZED, {"x": np.ones(9), "M": 1}, {"y": [5.0] * 3})


def test_a_size_falls_back_on_its_default():
    check("y[i] = i * N", {}, {"y": [0, 3, 6]}, {"y": "i64[N]"}, "sizes: {N: 3}")


@pytest.mark.parametrize(
    "inputs",
    [{"x": np.ones(9)}, {"x": np.ones(8), "M": 1}, {"x": np.ones(9), "M": 1, "N": 3}],
    ids=["no value", "no solution", "disagreement"],
)
def test_sizes_that_cannot_be_settled(inputs):
    with pytest.raises(tilewright.Error, match=r"\b[NM]\b"):
        call(SIZED, inputs, reference=True)


TYPED = """
types: {T: f64}
tensors:
  a: T[2]
  b: T[2]
  s: T = 1
  y: T[2]
equations:
  - y[i] = s * a[i] + T(b[i] / 4)
"""


@pytest.mark.parametrize(
    ("a", "b", "more", "result"),
    [
        ("f4", "f4", {"s": np.float64(1)}, "f4"),
        ("c16", "c16", {}, "c16"),
        ("i4", "f4", {}, "f4"),
        ("i4", "i8", {}, "f8"),
        ("i4", "i8", {"T": "f32"}, "f4"),
    ],
)
def test_type_names(a, b, more, result):
    inputs = {"a": np.ones(2, a), "b": np.ones(2, b)} | more
    check_text(TYPED, inputs, {"y": np.full(2, 1.25, result)})


def test_arrays_of_one_type_name_must_agree():
    with pytest.raises(tilewright.Error, match=r"\bT\b"):
        call(TYPED, {"a": np.ones(2, "f4"), "b": np.ones(2)}, reference=True)


def test_an_output_may_be_left_out_unless_it_is_read_first():
    check("y[i] += u[i]\ny[i] += y[i]", {"u": u}, {"y": 2 * u})
    for equations in ("y[i] = y[i] + u[i]", "u[i] = y[i]\ny[i] = 1"):
        with pytest.raises(tilewright.Error, match=r"\by\b"):
            call(spec_text(equations, {"u": u, "y": u}), {"u": u}, reference=True)


@pytest.mark.parametrize("reference", [True, False])
def test_temp_tensors_are_zero_at_each_run(reference):
    equations = "t[i] += u[i]\nn += 1\ny[i] = t[i] + n"
    text = spec_text(equations, {"u": u, "y": u}, {"t": "f64[3] temp", "n": "i32 temp"})
    spec = load(text, reference)
    for _ in range(2):
        outputs = spec(u=u)
        assert list(outputs) == ["y"]
        np.testing.assert_array_equal(outputs["y"], u + 1)


@pytest.mark.parametrize("attribute", ["column-major", "replicated", "distributed", "served"])
def test_placement_attributes_change_no_result(attribute):
    A = data(2, 3)
    declare = {"A": f"f64[2, 3] {attribute}", "y": f"f64[3, 2] {attribute}"}
    check("y[j,i] = A[i,j]", {"A": A}, {"y": A.T}, declare)


def test_names_are_only_names():
    inputs = {"int": u, "α": 2.0, "pi": 3.0, "sum": 1.0}  # noqa: RUF001
    check("threadIdx[no] = α * int[no] + pi + sum", inputs, {"threadIdx": 2 * u + 4})  # noqa: RUF001


@pytest.mark.parametrize(
    ("equations", "declare"),
    [
        ("t[i * i] += 1 for 0 <= i < 1000\ny = t[9]", {"t": "f64[1000000] temp"}),
        ("emit out = i for 0 <= i < 1000000\ny = 1", {"out": "i64[*]"}),
    ],
)
@pytest.mark.parametrize("reference", [True, False])
def test_a_run_keeps_to_its_memory_cap(equations, declare, reference):
    text = spec_text(equations, {"y": 0.0}, declare)
    with pytest.raises(tilewright.Error, match="100000"):
        call(text, {}, reference, memory=100_000)


@pytest.mark.parametrize("reference", [True, False])
def test_a_temporary_larger_than_the_memory_cap_is_still_right(reference):
    A, B = data(200, 20), data(20, 200)
    equations = "t[i,j] = A[i,k] * B[k,j]\ny[i] = t[i,j] * t[j,i]"
    text = spec_text(equations, {"A": A, "B": B}, {"y": "f64[200]"})
    outputs = call(text, {"A": A, "B": B}, reference, memory=200_000)
    np.testing.assert_array_equal(outputs["y"], np.diag(A @ B @ A @ B))
