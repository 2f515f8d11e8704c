"""specs/lattice and examples/wilson against the physics, on random links and unequal extents."""

import os
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest
import tilewright

SPECS = Path(__file__).resolve().parents[2] / "specs/lattice"
LATTICE = (3, 5, 2, 4)
PAULI = np.array([[[0, 1], [1, 0]], [[0, -1j], [1j, 0]], [[1, 0], [0, -1]]])
GAMMA = [
    np.kron([[0, 1], [-1, 0]], 1j * sign * sigma) for sign, sigma in zip((1, -1, 1), PAULI)
] + [np.kron(PAULI[0], np.eye(2))]
GAMMA5 = np.linalg.multi_dot(GAMMA)


def noise(seed, *shape):
    return np.random.default_rng(seed).normal(size=(*LATTICE, *shape, 2)) @ [1, 1j]


def unitary(seed, *shape):
    return np.ascontiguousarray(np.linalg.qr(noise(seed, *shape, 3, 3))[0])


def dagger(matrices):
    return matrices.conj().swapaxes(-1, -2)


def times(matrices, psi):
    return psi @ matrices.swapaxes(-1, -2)


def hop(links, psi):
    out = np.zeros_like(psi)
    for mu, gamma in enumerate(GAMMA):
        link = links[..., mu, :, :]
        out += (np.eye(4) - gamma) @ times(link, np.roll(psi, -1, mu))
        out += (np.eye(4) + gamma) @ np.roll(times(dagger(link), psi), 1, mu)
    return out


@pytest.fixture(scope="module")
def dslash():
    spec = tilewright.load(SPECS / "wilson.yaml")
    return lambda links, psi: spec(U=links, psi=psi, out=np.empty_like(psi))["out"]


def test_su3_multiplies_at_each_site():
    u, v = unitary(0).astype("c8"), unitary(1).astype("c8")
    np.testing.assert_allclose(tilewright.load(SPECS / "su3.yaml")(u=u, v=v)["w"], u @ v, atol=1e-6)


def test_the_dslash_is_one_kernel_on_half_spinors():
    said = tilewright.load(SPECS / "wilson.yaml").explain(X=10, Y=10, Z=10, T=10)
    assert len(re.findall(r"^kernel \d", said, re.MULTILINE)) == 1
    assert "1.32e+07 flops" in said


def test_gamma5_hermiticity(dslash):
    links, phi, psi = unitary(0, 4), noise(1, 4, 3), noise(2, 4, 3)
    left = np.vdot(phi, GAMMA5 @ dslash(links, GAMMA5 @ psi))
    assert left == pytest.approx(np.vdot(dslash(links, phi), psi), rel=1e-12)
    assert left != pytest.approx(np.vdot(phi, dslash(links, psi)), rel=1e-3)


def test_gauge_covariance(dslash):
    links, gauge, psi = unitary(0, 4), unitary(1), noise(2, 4, 3)
    moved = [gauge @ links[..., mu, :, :] @ dagger(np.roll(gauge, -1, mu)) for mu in range(4)]
    found = dslash(np.stack(moved, axis=4), times(gauge, psi))
    np.testing.assert_allclose(found, times(gauge, dslash(links, psi)), atol=1e-12)


def test_a_plane_wave_on_unit_links(dslash):
    momentum = 2 * np.pi * np.array([1, 2, 1, 3]) / LATTICE
    wave = np.exp(1j * np.tensordot(momentum, np.indices(LATTICE), 1))
    psi = wave[..., None, None] * noise(0, 4, 3)[0, 0, 0, 0]
    factor = sum(2 * np.cos(p) * np.eye(4) - 2j * np.sin(p) * g for p, g in zip(momentum, GAMMA))
    links = np.tile(np.eye(3, dtype=complex), (*LATTICE, 4, 1, 1))
    np.testing.assert_allclose(dslash(links, psi), factor @ psi, atol=1e-12)


@pytest.fixture
def solve(build, tmp_path):
    def run(*words, status=0, **environment):
        done = subprocess.run(
            [build / "bin/example-wilson", *map(str, words)],
            cwd=tmp_path,
            env=os.environ | {"ASAN_OPTIONS": "exitcode=99:detect_leaks=0"} | environment,
            capture_output=True,
            text=True,
        )
        assert done.returncode == status, done.stdout + done.stderr
        return done.stdout + done.stderr

    return run


@pytest.mark.parametrize(("device", "tolerance"), [("cpu", 1e-10), ("cuda", 1e-2)])
def test_the_solve_reaches_its_true_residual(solve, request, tmp_path, device, tolerance):
    variables = request.getfixturevalue("gpu") if device == "cuda" else {}
    options = ["--kappa", 0.1, "--tolerance", tolerance, "--device", device, "--out", "."]
    said = solve(*LATTICE, *options, "--iterations", 60, **variables)
    links, b, x = (np.load(tmp_path / f"{name}.npy") for name in ("U", "b", "x"))
    np.testing.assert_allclose(links @ dagger(links) - np.eye(3), 0, atol=1e-12)
    np.testing.assert_allclose(np.linalg.det(links), 1, atol=1e-12)
    residual = np.linalg.norm(b - x + 0.1 * hop(links, x)) / np.linalg.norm(b)
    assert residual < tolerance
    assert float(said.split("True residual")[1]) == pytest.approx(residual, rel=0.01)


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        ("2 2 2", 2, "the lattice needs four extents"),
        ("2 2 2 0.5", 2, "an extent needs a positive whole number"),
        ("2 2 2 2 --kappa x", 2, "--kappa needs a positive number"),
        ("2 2 2 2 --kappa", 2, "--kappa needs a value"),
        ("2 2 2 2 --mass 1", 2, "--mass is not an option"),
        ("1 1 1 2 --reference --iterations 1", 1, "did not converge"),
        ("1 1 1 1 --reference --iterations 1 --out missing", 1, "missing/U.npy"),
        pytest.param(f"1 1 1 1 --reference --out {'x' * 5000}", 2, "too long", id="long"),
    ],
)
def test_the_solver_names_what_is_wrong(solve, words, status, message):
    assert message in solve(*words.split(), status=status)
