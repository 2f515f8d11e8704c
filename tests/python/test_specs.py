"""Every kernel in specs/, evaluated and compiled at small sizes, against the same in NumPy."""

from pathlib import Path

import numpy as np
import pytest
import tilewright

SPECS = Path(__file__).resolve().parents[2] / "specs"
EXTENTS = {"O": 3, "V": 5, "M": 19, "N": 37, "K": 11, "P": 7, "3": 3}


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
    "particles/nbody.yaml": {"main": ({"x": "N3", "v": "N3", "m": "N"}, nbody)},
}
CASES = [(path, kernel) for path, kernels in KERNELS.items() for kernel in kernels]


def test_every_kernel_is_listed_here():
    found = {
        (path.relative_to(SPECS).as_posix(), kernel)
        for path in SPECS.rglob("*.yaml")
        for kernel in tilewright.load(path).kernels
    }
    assert found == set(CASES)


@pytest.mark.parametrize(("path", "kernel"), CASES)
def test_compiles_at_its_default_sizes(path, kernel):
    assert "flops" in tilewright.load(SPECS / path)[kernel].explain().lower()


@pytest.mark.parametrize("reference", [True, False], ids=["evaluated", "compiled"])
@pytest.mark.parametrize(("path", "kernel"), CASES)
def test_agrees_with_numpy(path, kernel, reference):
    axes, formula = KERNELS[path][kernel]
    random = np.random.default_rng(0)
    arguments = {}
    for name, letters in axes.items():
        real, imaginary = random.uniform(-1, 1, (2, *(EXTENTS[letter] for letter in letters)))
        arguments[name] = real + 1j * imaginary if path.startswith("linear-algebra") else real
    if "ev" in arguments:
        arguments["ev"] += 3  # above every occupied orbital
    expected = formula(**arguments)
    outputs = tilewright.load(SPECS / path, reference=reference)[kernel](**arguments)
    assert outputs.keys() == expected.keys()
    for name, value in expected.items():
        np.testing.assert_allclose(outputs[name], value, rtol=1e-12, atol=1e-13)
