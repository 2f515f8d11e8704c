"""The recurrences of specs/linear-algebra/tridiagonal.yaml, against dense linear algebra."""

from pathlib import Path

import numpy as np
import pytest
import tilewright

PATH = "linear-algebra/tridiagonal.yaml"
RECURRENCES = [(PATH, kernel) for kernel in ("count", "bisect", "solve")]


@pytest.fixture(scope="module")
def spec():
    return tilewright.load(Path(__file__).resolve().parents[2] / "specs" / PATH)


@pytest.mark.parametrize(("kernel", "loops"), [("count", 1), ("bisect", 1), ("solve", 2)])
def test_each_nest_is_one_kernel(spec, kernel, loops):
    assert spec[kernel].explain().count("is a recurrence") == loops


def test_counts_survive_a_zero_pivot(spec):
    random = np.random.default_rng(0)
    d, e, shift = random.normal(size=30), random.normal(size=29), random.normal(size=75)
    shift[3] = d[0]
    eigenvalues = np.linalg.eigvalsh(np.diag(d) + np.diag(e, -1))
    below = spec["count"](d=d, e=e, shift=shift)["below"]
    np.testing.assert_array_equal(below, np.searchsorted(eigenvalues, shift))


def test_bisection_finds_the_modes_of_a_string(spec):
    found = spec["bisect"](d=np.full(45, 2.0), e=np.full(44, -1.0))["eigenvalue"]
    np.testing.assert_allclose(found, 2 - 2 * np.cos(np.arange(1, 46) * np.pi / 46), atol=1e-14)


def test_solutions_satisfy_their_systems(spec):
    a, b, c, rhs = np.random.default_rng(0).uniform(-1, 1, (4, 19, 37))
    b += 4
    x = spec["solve"](a=a, b=b, c=c, rhs=rhs)["x"]
    product = b * x
    product[1:] += a[1:] * x[:-1]
    product[:-1] += c[:-1] * x[1:]
    np.testing.assert_allclose(product, rhs, atol=1e-14)
