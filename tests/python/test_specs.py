"""Every kernel in specs/, evaluated and compiled at small sizes, against the same in NumPy."""

import re
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import tilewright
from test_pair_specs import PAIRS
from test_tridiagonal import RECURRENCES

SPECS = Path(__file__).resolve().parents[2] / "specs"
sys.path.insert(0, str(SPECS.parent / "bench"))

from twbench import equations, fluids, options, suites  # noqa: E402
from twbench.equations import NWCHEM, NWCHEM_AXES  # noqa: E402

EXTENTS = {"O": 3, "V": 5, "M": 19, "N": 37, "K": 11, "P": 7, "3": 3, "9": 9}
EXTENTS |= {"Q": 2, "R": 4, "S": 6, "F": 8}


def triples_energy(t2, ovvv, ovoo, eo, ev):
    w = np.einsum("iabd,kjcd->ijkabc", ovvv, t2) - np.einsum("iajl,lkbc->ijkabc", ovoo, t2)
    return {"energy": (w**2 / sum(np.ix_(eo, eo, eo, -ev, -ev, -ev))).sum()}


def ladder(t1, t2, vvvv, r2):
    tau = t2 + np.einsum("ic,jd->ijcd", t1, t1)
    return {"r2": r2 + np.einsum("ijcd,acbd->ijab", tau, vvvv)}


def hyperdiffusion(u, next):
    def laplacian(f):
        return f[:-2, 1:-1] + f[2:, 1:-1] + f[1:-1, :-2] + f[1:-1, 2:] - 4 * f[1:-1, 1:-1]

    result = next.copy()
    result[2:-2, 2:-2] = u[2:-2, 2:-2] - 0.01 * laplacian(laplacian(u))
    return {"next": result}


def nbody(x, v, m):
    d = x[None] - x[:, None]
    v = v + 0.001 * np.einsum("j,ijc,ij->ic", m, d, ((d**2).sum(axis=2) + 1e-4) ** -1.5)
    return {"v": v, "x": x + 0.001 * v}


def density_fitted_mp2(fitted, co, cv, eo, ev):
    half = np.einsum("xmn,mi,na->xia", fitted, co, cv)
    g = np.einsum("xia,xjb->ijab", half, half)
    return {"energy": (g * (2 * g - g.swapaxes(2, 3)) / sum(np.ix_(eo, eo, -ev, -ev))).sum()}


def transformed(name, tensor, *matrices):
    for matrix in matrices:
        tensor = np.tensordot(tensor, matrix, (0, 0))
    return {name: tensor}


def attention(q, k, v, mask):
    weights = np.exp(q @ k.swapaxes(1, 2) / np.sqrt(q.shape[2])) * mask
    return {"out": weights / weights.sum(axis=2, keepdims=True) @ v}


def smoothed(a, b):
    a, weights = a.copy(), np.outer([1, 2, 1], [1, 2, 1]) / 16
    a[1:-1, 1:-1] = np.tensordot(np.lib.stride_tricks.sliding_window_view(b, (3, 3)), weights)
    return a


def smooth(a, b):
    for _ in range(10):
        a = smoothed(a, b)
        b = smoothed(b, a)
    return {"a": a, "b": b}


def heated(name):
    def formula(**arrays):
        u = arrays[name].copy()
        inner = (slice(1, -1),) * u.ndim
        change = sum(np.roll(u, 1, axis) - 2 * u + np.roll(u, -1, axis) for axis in range(u.ndim))
        u[inner] += change[inner] / 8
        return {name: u}

    return formula


def interpolation(coarse):
    """The matrix that takes a line of values, with zeros at its ends, to the fine points."""
    points = np.arange(2 * coarse + 1)
    return np.maximum(0, 1 - abs(points - points[1::2, None]) / 2)


def restricted(name, fine):
    return transformed(name, fine, *(interpolation(n // 2).T / 2 for n in fine.shape))


def prolonged(name, fine, coarse):
    return {name: fine + transformed(name, coarse, *map(interpolation, coarse.shape))[name]}


def reshaped(source, *order):
    """Fortran's reshape: the result is filled with its axis order[0] fastest, counted from 1."""
    return source.transpose(np.argsort(order))


def matmul(left, right):
    def formula(c, alpha, beta, **operands):
        a, b = (value.T if name.endswith("t") else value for name, value in operands.items())
        return {"c": alpha * a @ b + beta * c}

    axes = {"a": "MK", "at": "KM", "b": "KN", "bt": "NK"}
    return {left: axes[left], right: axes[right], "c": "MN", "alpha": "", "beta": ""}, formula


def nwchem_kernel(family, n):
    axes = NWCHEM[family][0] | {"t3": "VVVOOO"}
    return axes, lambda t3, **arrays: {"t3": t3 + equations.nwchem_term(family, n, arrays)}


TRIPLES = {"t1": "OV", "t2": "OOVV", "ovvv": "OVVV", "ovoo": "OVOO", "ovov": "OVOV", "fov": "OV"}
TRIPLES |= {"eo": "O", "ev": "V"}
HEADS = dict.fromkeys("qkv", "QMP")

# spec -> kernel -> (the axes of each array passed, the outputs)
KERNELS = {
    "chemistry/triples.yaml": {
        "main": (
            {"t2": "VVOV", "v2": "VVOO", "t3": "VVVOOO"},
            lambda t2, v2, t3: {"t3": t3 + np.einsum("abid,cdjk->abcijk", t2, v2)},
        )
    },
    "chemistry/ladder.yaml": {
        "main": ({"t1": "OV", "t2": "OOVV", "vvvv": "VVVV", "r2": "OOVV"}, ladder)
    },
    "chemistry/triples-energy.yaml": {
        "main": (
            {"t2": "OOVV", "ovvv": "OVVV", "ovoo": "OVOO", "eo": "O", "ev": "V"},
            triples_energy,
        )
    },
    "chemistry/ccsd-t.yaml": dict.fromkeys(
        ["occupied", "virtual"], (TRIPLES, lambda **x: {"energy": equations.triples_energy(np, x)})
    ),
    "chemistry/nwchem-triples.yaml": {
        **{f"{family}_{n + 1}": nwchem_kernel(family, n) for family in NWCHEM for n in range(9)},
        "energy": (NWCHEM_AXES, lambda **x: {"energy": equations.nwchem_energy(x)}),
    },
    "chemistry/ao-to-mo.yaml": {
        "one_electron": (
            {"one_ao": "PP", "c": "PR"},
            lambda one_ao, c: transformed("one_mo", one_ao, c, c),
        ),
        "two_electron": (
            {"two_ao": "VVVV", "c": "VR"},
            lambda two_ao, c: transformed("two_mo", two_ao, c, c, c, c),
        ),
        "ovov": (
            {"two_ao": "VVVV", "co": "VQ", "cv": "VO"},
            lambda two_ao, co, cv: transformed("ovov", two_ao, co, cv, co, cv),
        ),
    },
    "chemistry/df-mp2.yaml": {
        "main": (
            {"fitted": "KFF", "co": "FO", "cv": "FV", "eo": "O", "ev": "V"},
            density_fitted_mp2,
        )
    },
    "machine-learning/attention.yaml": {
        "full": (HEADS, lambda q, k, v: attention(q, k, v, 1)),
        "causal": (HEADS, lambda q, k, v: attention(q, k, v, np.tri(q.shape[1]))),
    },
    "fortran/intrinsics.yaml": {
        "transpose": (
            {"a": "MN", "b": "MN"},
            lambda a, b: {"c": 2.5 * np.ceil(a.T) + 3 * abs(b.T)},
        ),
        "reshape3": ({"a3": "RPK"}, lambda a3: {"b3": np.sqrt(reshaped(a3, 3, 1, 2))}),
        "reshape4": ({"a4": "QSPR"}, lambda a4: {"b4": abs(reshaped(a4, 2, 4, 1, 3))}),
        "reshape5": ({"a5": "VRPSQ"}, lambda a5: {"b5": reshaped(a5, 5, 3, 1, 4, 2).conj()}),
        "spread": ({"a": "MN", "x": "M", "y": "N"}, lambda a, x, y: {"d": a * x[:, None] + y}),
    },
    "fortran/matmul.yaml": {
        "nn": matmul("a", "b"),
        "tn": matmul("at", "b"),
        "nt": matmul("a", "bt"),
        "tt": matmul("at", "bt"),
    },
    "fortran/smoother.yaml": {
        "sweep": ({"a": "MN", "b": "MN"}, lambda a, b: {"a": smoothed(a, b)}),
        "smooth": ({"a": "MN", "b": "MN"}, smooth),
    },
    "linear-algebra/gemm.yaml": {
        "product": ({"A": "MK", "B": "KN"}, lambda A, B: {"C": A @ B}),
        "gemm": (
            {"A": "MK", "B": "KN", "C": "MN", "alpha": "", "beta": ""},
            lambda A, B, C, alpha, beta: {"C": alpha * A @ B + beta * C},
        ),
        "gram": ({"A": "MK"}, lambda A: {"G": A.conj().T @ A}),
    },
    "linear-algebra/transpose.yaml": {
        "transpose": ({"A": "MN"}, lambda A: {"B": A.T}),
        "adjoint": ({"A": "MN"}, lambda A: {"B": A.conj().T}),
        "antisymmetrize": (
            {"X": "PPPP"},
            lambda X: {"Y": np.einsum("prqs->pqrs", X) - np.einsum("psqr->pqrs", X)},
        ),
    },
    "linear-algebra/norms.yaml": {
        "frobenius": ({"A": "MN"}, lambda A: {"norm": np.linalg.norm(A)}),
        "largest": ({"A": "MN"}, lambda A: {"norm": abs(A).max()}),
        "rows": ({"A": "MN"}, lambda A: {"row_norm": np.linalg.norm(A, axis=1)}),
        "columns": ({"A": "MN"}, lambda A: {"column_norm": np.linalg.norm(A, axis=0)}),
    },
    "stencils/hyperdiffusion.yaml": {"main": ({"u": "MN", "next": "MN"}, hyperdiffusion)},
    "stencils/heat.yaml": {
        "step2": ({"plate": "MN"}, heated("plate")),
        "step3": ({"block": "PKM"}, heated("block")),
    },
    "stencils/multigrid.yaml": {
        "restrict2": ({"fine2": "MN"}, lambda fine2: restricted("coarse2", fine2)),
        "restrict3": ({"fine3": "PKM"}, lambda fine3: restricted("coarse3", fine3)),
        "prolong2": (
            {"fine2": "KM", "coarse2": "V9"},
            lambda fine2, coarse2: prolonged("fine2", fine2, coarse2),
        ),
        "prolong3": (
            {"fine3": "PKM", "coarse3": "3V9"},
            lambda fine3, coarse3: prolonged("fine3", fine3, coarse3),
        ),
    },
    "particles/nbody.yaml": {"main": ({"x": "N3", "v": "N3", "m": "N"}, nbody)},
}
CASES = [(path, kernel) for path, kernels in KERNELS.items() for kernel in kernels]
CCSD = [("chemistry/ccsd.yaml", kernel) for kernel in ("blocks", "guess", "energy", "iterate")]
# These have their NumPy in the benchmark, under the name of a case.
TIMED = {
    ("stencils/heat.yaml", "heat2"): "heat2_s",
    ("stencils/heat.yaml", "heat3"): "heat3_s",
    ("stencils/acoustic.yaml", "main"): "wave_s",
    ("fluids/lattice-boltzmann.yaml", "d2q9"): "d2q9_s",
    ("fluids/lattice-boltzmann.yaml", "d3q19"): "d3q19_s",
    ("fluids/euler.yaml", "advance"): "euler_l",
    ("lattice/su3.yaml", "main"): "su3_plain_l",
    ("lattice/wilson.yaml", "main"): "wilson_c128_l",
}
OF_EXAMPLES = re.compile(r"fluids/(euler|riemann).*|lattice/wilson.*|genomics/.*")  # tested there

# To save time these are only evaluated: each differs from a compiled one in an order of indices, or
# is compiled by the tests of examples/ccsd.
UNCOMPILED = re.compile(r"(s1|d1|d2)_[^5]|nn|tt|nt|sweep|..._electron|occupied|step3|restrict3")
RUNS = [(*case, "evaluated") for case in CASES]
RUNS += [(path, kernel, "compiled") for path, kernel in CASES if not UNCOMPILED.fullmatch(kernel)]


def test_every_kernel_is_listed_here():
    found = {
        (path.relative_to(SPECS).as_posix(), kernel)
        for path in SPECS.rglob("*.yaml")
        for kernel in tilewright.load(path).kernels
    }
    listed = {*CASES, *CCSD, *TIMED, *PAIRS, *RECURRENCES}
    assert found >= listed
    assert [case for case in found - listed if not OF_EXAMPLES.fullmatch(case[0])] == []


@pytest.mark.parametrize(("path", "kernel"), [*CASES, *CCSD, *TIMED, *PAIRS])
def test_compiles_at_its_default_sizes(path, kernel):
    assert "flops" in tilewright.load(SPECS / path)[kernel].explain().lower()


def draw(path, axes):
    random, arguments = np.random.default_rng(0), {}
    for name, letters in axes.items():
        real, imaginary = random.uniform(-1, 1, (2, *(EXTENTS[letter] for letter in letters)))
        is_complex = path.startswith("linear-algebra") or name == "a5"
        value = real + 1j * imaginary if is_complex else abs(real) if name == "a3" else real
        arguments[name] = np.array(value, order="F" if path.startswith("fortran") else "C")
    if "ev" in arguments:
        arguments["ev"] += 3  # above every occupied orbital
    if "ovov" in arguments:  # the two electrons are alike
        arguments["t2"] += arguments["t2"].transpose(1, 0, 3, 2)
        arguments["ovov"] += arguments["ovov"].transpose(2, 3, 0, 1)
    return arguments


@pytest.mark.parametrize(("path", "kernel", "how"), RUNS)
def test_agrees_with_numpy(path, kernel, how):
    axes, formula = KERNELS[path][kernel]
    arguments = draw(path, axes)
    expected = formula(**arguments)
    outputs = tilewright.load(SPECS / path, reference=how == "evaluated")[kernel](**arguments)
    assert outputs.keys() == expected.keys()
    for name, value in expected.items():
        np.testing.assert_allclose(outputs[name], value, rtol=1e-12, atol=1e-13)


@pytest.mark.parametrize(("occupied", "virtual"), [(3, 4), (1, 3), (2, 1)])
def test_ccsd_agrees_with_numpy(occupied, virtual):
    molecule = equations.Molecule(occupied, virtual)
    eri = np.tensordot(molecule.factors, molecule.factors, (0, 0))
    spec = tilewright.load(SPECS / "chemistry/ccsd.yaml", reference=True)
    found = spec["blocks"](fock=molecule.fock, eri=eri, O=occupied, V=virtual)
    found |= {"t1": molecule.t1, "t2": molecule.t2}
    found |= spec["iterate"](**found)
    expected = molecule.tensors() | molecule.derived()
    expected["d1"], expected["d2"] = molecule.ccsd_steps()
    assert found.keys() == expected.keys()
    for name, value in expected.items():
        np.testing.assert_allclose(found[name], value, rtol=0, atol=1e-14, err_msg=name)


@pytest.mark.parametrize(("path", "kernel"), TIMED)
def test_agrees_with_the_benchmark(path, kernel):
    cases = {c.name: c for suite in options.STENCILS for c in suites.suite_programs(suite, 1)}
    case = cases[TIMED[path, kernel]].shrunk(50_000)
    if kernel == "advance":  # slow in the evaluator
        case = replace(case, extents={"X": 3, "Y": 4, "Z": 7})
    reference = bool(OF_EXAMPLES.fullmatch(path))
    outputs = tilewright.load(SPECS / path, reference=reference)[kernel](
        **case.draw(), **case.scalars
    )
    for name, expected in zip(case.outputs, case.solve(case.draw()), strict=True):
        assert case.agrees(outputs[name], expected), name


def test_a_shear_wave_decays_at_the_stated_viscosity():
    c, weights = np.array(fluids.velocities(2)), np.repeat(fluids.WEIGHTS[2], [1, 4, 4])
    k, omega, steps = 2 * np.pi / 32, 1.2, 100
    wave = np.sin(k * np.arange(32))
    f = (weights[:, None] * (1 + 3e-3 * np.outer(c[:, 1], wave)))[..., None].copy()
    spec = tilewright.load(SPECS / "fluids/lattice-boltzmann.yaml", reference=True)
    spec["d2q9"](f9=f, omega=omega, steps=steps)
    amplitude = c[:, 1] @ f[..., 0] @ wave / (wave @ wave) / 1e-3
    assert amplitude == pytest.approx(np.exp(-(1 / omega - 0.5) / 3 * k**2 * steps), rel=0.01)
    assert f.sum() == pytest.approx(32, rel=1e-13)


def test_the_acoustic_laplacian_is_exact_to_the_ninth_degree():
    x, y, z = np.meshgrid(*[np.arange(-4, 5) + 0.5] * 3, indexing="ij")
    u = x**9 + 2 * y**8 + 3 * z**7
    points = {name: np.zeros((0, 3), np.int32) for name in ("source", "receiver")}
    spec = tilewright.load(SPECS / "stencils/acoustic.yaml", reference=True)
    spec(u=u, before=2 * u, courant2=np.ones_like(u), wavelet=np.zeros((1, 0)), **points)
    assert u[4, 4, 4] == pytest.approx(72 * 0.5**7 + 112 * 0.5**6 + 126 * 0.5**5, rel=1e-9)
