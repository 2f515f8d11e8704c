"""examples/euler and examples/riemann, and the checks of their specs, on small grids.

Each shape of grid takes seconds to compile, so there are few, and the evaluator does the rest."""

import os
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).resolve().parents[2]
GAMMA = 1.4


@pytest.fixture
def example(build, tmp_path):
    def run(name, *words, status=0, **environment):
        done = subprocess.run(
            [build / f"bin/example-{name}", *words, "--state", "U.npy"],
            cwd=tmp_path,
            env=os.environ | {"ASAN_OPTIONS": "exitcode=99:detect_leaks=0"} | environment,
            capture_output=True,
            text=True,
        )
        assert done.returncode == status, done.stdout + done.stderr
        return done.stdout + done.stderr, None if status else np.load(tmp_path / "U.npy")

    return run


def read_picture(path):
    kind, extents, most, pixels = path.read_bytes().split(b"\n", 3)
    assert (kind, most) == (b"P6", b"255")
    width, height = map(int, extents.split())
    return np.frombuffer(pixels, np.uint8).reshape(height, width, 3).astype(int)


def test_a_periodic_box_conserves_its_sums(example):
    output, state = example("euler", "wave", "--cells", "13", "--end", "0.2")
    expected = [1, 1, 0.5, 0.25, 0.65625 + 1 / (GAMMA - 1)]
    assert state.mean(axis=(1, 2, 3)) == pytest.approx(expected, rel=1e-13)
    x = (np.arange(13) + 0.5) / 13 - 0.5
    exact = 1 + 0.2 * np.sin(2 * np.pi * (x[:, None, None] + x[:, None] + x - 1.75 * 0.2))
    error = np.abs(state[0] - exact).mean()
    assert error < 0.005  # a wave that stood still would be 0.23 out
    assert float(re.findall(r"density (\S+)", output)[0]) == pytest.approx(error, rel=1e-3)


def test_the_wind_adds_what_its_source_does_and_is_symmetric(example, tmp_path):
    output, state = example("euler", "--cells", "13", "--end", "0.1", "--picture", "wind.ppm")
    totals = np.array(re.findall(r"mass (\S+) .* energy (\S+)", output), float)
    x2 = ((np.arange(13) + 0.5) / 13 - 0.5) ** 2
    share = np.maximum(1 - (x2[:, None, None] + x2[:, None] + x2) / 0.08**2, 0) ** 2
    assert totals[1] - totals[0] == pytest.approx(0.1 * share.mean() * np.array([100, 2000]))
    assert state[2, 6, 9, 6] > 0.01 and state[2, 6, 3, 6] < -0.01
    assert state == pytest.approx(state[[0, 3, 2, 1, 4]].transpose(0, 3, 2, 1), abs=1e-10)
    brightness = read_picture(tmp_path / "wind.ppm").sum(axis=2)
    assert brightness[6, 0] > brightness[0, 6]  # the disc lies across the picture


@pytest.mark.parametrize("axis", range(3))
def test_a_wave_of_density_converges_at_close_to_fifth_order(cli, axis):
    errors = []
    for cells in 20, 40:
        shape = [cells if k == axis else 1 for k in range(3)]
        x = (np.arange(cells).reshape(shape) + 0.5) / cells
        rho = 1 + 0.2 * np.sin(2 * np.pi * x)
        momenta = [rho * (k == axis) for k in range(3)]
        np.save("start.npy", [rho, *momenta, rho / 2 + 1 / (GAMMA - 1)])
        words = "U=start.npy", f"dx={1 / cells}", "end=0.006", "steps=9", "--reference"
        cli("run", ROOT / "specs/fluids/euler.yaml", "--kernel", "advance", *words, "--out", ".")
        exact = 1 + 0.2 * np.sin(2 * np.pi * (x - 0.006))
        errors.append(np.abs(np.load("U.npy")[0] - exact).mean())
    assert 4.7 < np.log2(errors[0] / errors[1]) < 5.3


@pytest.mark.parametrize(("problem", "corner", "peak"), [("3", 1.5, 1.5), ("12", 0.5313, 1.3)])
def test_riemann_problems_are_symmetric(example, tmp_path, problem, corner, peak):
    _, state = example("riemann", problem, "--cells", "50", "--picture", "flow.ppm")
    assert state == pytest.approx(state[[0, 2, 1, 3]].transpose(0, 2, 1), abs=1e-9)
    assert state[0, -1, -1] == pytest.approx(corner, rel=0.01)
    assert peak < state[0].max() < 1.8
    picture = read_picture(tmp_path / "flow.ppm")
    i, j = np.unravel_index(state[0].argmax(), (50, 50))
    assert picture[49 - j, i].tolist() == [255, 250, 180]


def sod_density(speed):
    """Of the exact solution, at x / t."""
    left, right = np.sqrt(GAMMA), np.sqrt(GAMMA * 0.1 / 0.125)  # the speeds of sound
    mu = (GAMMA - 1) / (GAMMA + 1)
    p = np.linspace(0.1, 1, 200001)
    behind_fan = 2 * left / (GAMMA - 1) * (1 - p ** ((GAMMA - 1) / (2 * GAMMA)))
    behind_shock = (p - 0.1) * np.sqrt((1 - mu) / (0.125 * (p + mu * 0.1)))
    star = np.abs(behind_fan - behind_shock).argmin()
    p, u = p[star], behind_fan[star]
    shock = right * np.sqrt((GAMMA + 1) / (2 * GAMMA) * p / 0.1 + (GAMMA - 1) / (2 * GAMMA))
    fan = np.clip(1 - mu - mu * speed / left, 0, 1) ** (2 / (GAMMA - 1))
    shocked = 0.125 * (p + mu * 0.1) / (mu * p + 0.1)
    return np.select(
        [speed < u, speed < shock], [np.maximum(fan, p ** (1 / GAMMA)), shocked], 0.125
    )


def test_sods_tube_follows_its_exact_solution(example):
    _, state = example("riemann", "sod", "--cells", "400")
    error = np.abs(state[0, :, 0] - sod_density(((np.arange(400) + 0.5) / 400 - 0.5) / 0.2))
    assert error.mean() < 0.002 and np.median(error) < 1e-4


def test_a_gpu_gives_the_same_flow(example, gpu):
    words = "riemann", "12", "--cells", "50", "--end", "0.01"
    assert example(*words, "--device", "cuda", **gpu)[1] == pytest.approx(example(*words)[1])


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        (["4"], 2, "name one of the problems"),
        (["3", "12"], 2, "name one of the problems"),
        (["--cells", "0"], 2, "--cells needs a whole number"),
        (["--end", "soon"], 2, "--end needs a positive time"),
        (["--colour"], 2, "usage: "),
        (["--cells", "2", "--reference", "--picture", "no/such.ppm"], 1, "cannot write no/such"),
    ],
)
def test_misuse_is_named(example, words, status, message):
    assert message in example("riemann", *words, status=status)[0]
