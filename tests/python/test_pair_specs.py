"""The all-pairs kernels of specs/, against NumPy's arrays of every pair."""

import itertools
from pathlib import Path

import numpy as np
import pytest
import tilewright
from language import LONG

SPECS = Path(__file__).resolve().parents[2] / "specs"


def squared_distances(x, y):
    return ((x[:, None] - y) ** 2).sum(axis=2)


def field(x, m):
    inverse = (squared_distances(x, x) + 1e-4) ** -0.5
    a = np.einsum("j,ijc,ij->ic", m, x - x[:, None], inverse**3)
    return {"a": a, "potential": -(inverse - np.diag(inverse.diagonal())) @ m}


def gravity(kernel, rng):
    x, v, a = rng.normal(size=(3, 37, 3))
    given = {"x": x, "m": rng.random(37)}
    if kernel != "step":
        expected = field(**given)
        return given, expected if kernel == "field" else {"a": expected["a"]}
    moved = x + 0.001 * v + 0.001**2 / 2 * a
    new = field(moved, given["m"])["a"]
    return given | {"v": v, "a": a}, {"x": moved, "v": v + 0.001 * (a + new) / 2, "a": new}


def lennard_jones(kernel, rng):
    """The force and the virial are derivatives of the energy, by an imaginary step."""
    x = np.array([*itertools.product(range(3), range(3), range(4))]) + 0.2 * rng.random((36, 3))
    r2 = squared_distances(x, x)
    near = (r2 > 0) & (r2 < 2.2**2)

    def energies(x):
        s6 = (0.9**2 / np.where(near, squared_distances(x, x), 1)) ** 3
        return (near * 4 * 1.5 * (s6**2 - s6)).sum(axis=1) / 2

    steps = 1e-30j * np.eye(x.size).reshape(-1, *x.shape)
    force = np.reshape([-1e30 * energies(x + step).sum().imag for step in steps], x.shape)
    virial = -1e30 * energies(x * (1 + 1e-30j)).imag
    given = {"x": x, "epsilon": 1.5, "sigma": 0.9, "cutoff": 2.2}
    return given, {"force": force, "energy": energies(x), "virial": virial}


def near_field(kernel, rng):
    """Where all leaves are neighbours it is the direct sum. Some are empty; two bodies coincide."""
    x, q, first = rng.random((41, 3)), rng.normal(size=41), np.array([0, 0, 19, 19, 20, 41, 41])
    x[7] = x[8]
    lists = {"leaf": np.repeat(range(6), np.diff(first)), "first_body": first}
    lists |= {
        "first_neighbour": 6 * np.arange(7),
        "neighbour": rng.permuted([range(6)] * 6, axis=1),
    }
    r2 = squared_distances(x, x)
    inverse = np.where(r2 > 0, r2, np.inf) ** -0.5
    gradient = np.einsum("j,ijc,ij->ic", q, x - x[:, None], inverse**3)
    given = {"x": x, "q": q} | {name: np.int32(a).ravel() for name, a in lists.items()}
    return given, {"potential": inverse @ q, "gradient": gradient}


def kernel_sums(kernel, rng):
    x, y, weight = rng.normal(size=(19, 5)), rng.normal(size=(37, 5)), rng.random(37)
    x[0] += 100  # where every term underflows
    given, exponent = {"x": x, "y": y, "sigma": 0.7}, -squared_distances(x, y) / 0.98
    if kernel == "gaussian":
        return given | {"weight": weight}, {"total": np.exp(exponent) @ weight}
    expected = np.logaddexp.reduce(exponent + np.log(weight), axis=1)
    return given | {"log_weight": np.log(weight)}, {"log_total": expected}


def neighbours(kernel, rng):
    given = {"x": rng.random((19, 3)), "y": rng.random((37, 3))}
    r2 = squared_distances(**given)
    if kernel == "nearest":
        return given, {"closest": r2.argmin(axis=1), "distance2": r2.min(axis=1)}
    if kernel == "within":
        query, point = np.nonzero(r2 < 0.25)
        return given | {"radius": 0.5}, {"query": query, "point": point}
    return given | {"radius": 0.5, "B": 7}, {"count": np.histogram(r2**0.5, 7, (0, 0.5))[0]}


def kirchhoff(kernel, rng):
    """Some times are not recorded, and some traces are outside the aperture."""
    trace, (source, receiver) = rng.normal(size=(11, 23)), rng.uniform(0, 200, (2, 11))
    position, velocity = np.linspace(0, 200, 7), np.linspace(1500, 2500, 19)
    image, tau = np.zeros((7, 19)), 0.005 * np.arange(19)
    for (x, place), r in itertools.product(enumerate(position), range(11)):
        t = sum(np.hypot(tau / 2, (place - end[r]) / velocity) for end in (source, receiver))
        if abs(place - (source[r] + receiver[r]) / 2) <= 60:
            image[x] += np.interp(t, 0.004 * np.arange(23), trace[r], right=0)
    given = {"trace": trace, "source": source, "receiver": receiver, "position": position}
    return given | {"velocity": velocity, "aperture": 60, "dtau": 0.005}, {"image": image}


def peptides(kernel, rng):
    """Masses repeat and lie on the windows' edges, and some windows are empty."""
    mass, precursor = np.sort(rng.integers(10, 40, 37)) * 1.0, np.arange(0.0, 50, 2)
    low = np.searchsorted(mass, precursor - 3).astype(np.int32)
    high = np.searchsorted(mass, precursor + 3, "right").astype(np.int32)
    if kernel == "windows":
        return {"mass": mass, "precursor": precursor}, {"low": low, "high": high}
    bins = [rng.integers(0, 11, rng.integers(20), np.int32) for _ in mass]
    intensity, first = rng.random((25, 11)), np.cumsum([0, *map(len, bins)], dtype=np.int32)
    scores = np.transpose([intensity[:, fragments].sum(axis=1) for fragments in bins])
    scores[abs(precursor[:, None] - mass) > 3] = -np.inf
    given = {"low": low, "high": high, "intensity": intensity, "first": first}
    best = np.where(low < high, scores.argmax(axis=1), -1)
    return given | {"bin": np.concatenate(bins)}, {"best": best, "best_score": scores.max(axis=1)}


PROBLEMS = {
    "particles/gravity.yaml": (gravity, "accelerations field step"),
    "particles/lennard-jones.yaml": (lennard_jones, "main"),
    "particles/near-field.yaml": (near_field, "main"),
    "machine-learning/kernel-sums.yaml": (kernel_sums, "gaussian log_density"),
    "machine-learning/neighbours.yaml": (neighbours, "nearest within histogram"),
    "seismic/kirchhoff.yaml": (kirchhoff, "main"),
    "proteomics/peptides.yaml": (peptides, "windows search"),
}
PAIRS = [(path, kernel) for path, (_, kernels) in PROBLEMS.items() for kernel in kernels.split()]
RUNS = [(*case, "evaluated") for case in PAIRS]
# A quick run compiles a few, and the tests of the examples compile theirs.
QUICK = {lennard_jones, near_field}
RUNS += [(*case, "compiled") for case in PAIRS if LONG or PROBLEMS[case[0]][0] in QUICK]


@pytest.mark.parametrize(("path", "kernel", "how"), RUNS)
def test_agrees_with_numpy(path, kernel, how):
    given, expected = PROBLEMS[path][0](kernel, np.random.default_rng(0))
    outputs = tilewright.load(SPECS / path, reference=how == "evaluated")[kernel](**given)
    assert outputs.keys() == expected.keys()
    for name, value in expected.items():
        np.testing.assert_allclose(outputs[name], value, rtol=1e-11, atol=1e-12, err_msg=name)
