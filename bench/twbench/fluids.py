"""The cases of specs/fluids: lattice Boltzmann, and the Euler equations with WENO5."""

import random
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from .data import Array
from .grids import MAXIMUM, Cell, Formula, Offset, Sparse, Stencil, Sweep, along, alternating, total
from .options import ROOT
from .program import Program, Shapes
from .stencils import drawn_grid, large_and_small

OMEGA, GAMMA, CFL, EPSILON = 1.6, 1.4, 0.3, 1e-6  # the defaults of the specs
WEIGHTS = {2: [4 / 9, 1 / 9, 1 / 36], 3: [1 / 3, 1 / 18, 1 / 36]}  # by the square of a speed


def velocities(rank: int) -> list[Offset]:
    """At rest, then in opposite pairs."""
    axes = [along(axis, 1, rank) for axis in range(rank)]
    diagonals = [
        tuple(a + sign * b for a, b in zip(first, second, strict=True))
        for at, first in enumerate(axes)
        for second in axes[at + 1 :]
        for sign in (1, -1)
    ]
    moving = [tuple(sign * n for n in c) for c in axes + diagonals for sign in (1, -1)]
    return [(0,) * rank, *moving]


def _signed(signs: Any, values: list[Any]) -> Any:
    """A sum by factors of 0 and ±1, the first of which that is not 0 is 1."""
    (_, result), *rest = ((s, value) for s, value in zip(signs, values, strict=True) if s)
    for sign, value in rest:
        result = result + value if sign > 0 else result - value
    return result


class _Components(Stencil):
    """One argument, whose first axis counts the fields."""

    @property
    def count(self) -> int:
        raise NotImplementedError

    @property
    def shapes(self) -> Shapes:
        return {self.outputs[0]: (self.count, *self.grid_shape)}

    @property
    def scalars(self) -> dict[str, float]:
        return {"steps": self.steps}

    def fields(self, arrays: dict[str, Array]) -> dict[str, Array]:
        return {f"q{k}": array for k, array in enumerate(arrays[self.outputs[0]])}


class Boltzmann(_Components):
    @property
    def spec(self) -> str:
        return (ROOT / "specs/fluids/lattice-boltzmann.yaml").read_text()

    @property
    def count(self) -> int:
        return len(velocities(self.rank))

    @property
    def outputs(self) -> list[str]:
        return [f"f{self.count}"]

    @property
    def weights(self) -> list[float]:
        return [WEIGHTS[self.rank][np.count_nonzero(c)] for c in velocities(self.rank)]

    @property
    def operations(self) -> int:
        """Two for each population's moments, and three to relax it."""
        return 5 * self.count

    def draw(self) -> dict[str, Array]:
        """Within a tenth of a fluid at rest."""
        arrays = super().draw()
        for population, weight in zip(self.fields(arrays).values(), self.weights, strict=True):
            population *= 0.1 * weight
            population += weight
        return arrays

    def step(self, cell: Cell) -> dict[str, Any]:
        """Opposite populations share the even part of their equilibrium."""
        c = velocities(self.rank)
        f = [cell.let(cell.at(f"q{k}", tuple(-n for n in c[k]))) for k in range(self.count)]
        density = cell.let(total(f))
        inverse = cell.let(1 / density)
        flows = [cell.let(a - b) for a, b in zip(f[1::2], f[2::2], strict=True)]
        v = [cell.let(_signed(signs, flows) * inverse) for signs in zip(*c[1::2], strict=True)]
        rest = cell.let(1 - 1.5 * total(component**2 for component in v))
        scales = {w: cell.let(OMEGA * w * density) for w in WEIGHTS[self.rank]}
        result = {"q0_next": (1 - OMEGA) * f[0] + scales[self.weights[0]] * rest}
        for k, weight in list(enumerate(self.weights))[1::2]:
            speed = cell.let(_signed(c[k], v))
            even = cell.let(scales[weight] * (rest + 4.5 * speed**2))
            odd = cell.let(scales[weight] * speed)
            result[f"q{k}_next"] = (1 - OMEGA) * f[k] + even + 3 * odd
            result[f"q{k + 1}_next"] = (1 - OMEGA) * f[k + 1] + even - 3 * odd
        return result

    def schedule(self) -> list[Sweep | Sparse]:
        return alternating(self.step, [f"q{k}" for k in range(self.count)], self.steps)


def boltzmann(rng: random.Random) -> Iterator[Program]:
    for kernel, axes in (("d2q9", "MN"), ("d3q19", "XYZ")):
        for suffix, element, size in large_and_small(rng):
            points = size * (4 if suffix == "_s" else 1) / len(velocities(len(axes)))
            extents = drawn_grid(rng, axes, points)
            yield Boltzmann(kernel + suffix, kernel, extents, element, 16, edges="periodic")


def _weno(cell: Cell, a: Any, b: Any, c: Any, d: Any, e: Any) -> Any:
    """Six times the value between c and d, with one division."""
    rough = [
        cell.let(cell.let(EPSILON + 13 / 12 * cell.let(bend) ** 2 + cell.let(slope) ** 2 / 4) ** 2)
        for bend, slope in (
            (a - 2 * b + c, a - 4 * b + 3 * c),
            (b - 2 * c + d, b - d),
            (c - 2 * d + e, 3 * c - 4 * d + e),
        )
    ]
    weights = [cell.let(n * rough[k - 1] * rough[k - 2]) for k, n in enumerate((1, 6, 3))]
    values = 2 * a - 7 * b + 11 * c, 5 * c - b + 2 * d, 2 * c + 5 * d - e
    return total(w * value for w, value in zip(weights, values, strict=True)) / total(weights)


def _primitives(cell: Cell) -> dict[str, Any]:
    inverse = cell.let(1 / cell.at("q0"))
    kinetic = 0.5 * inverse * total(cell.at(f"q{k}") ** 2 for k in (1, 2, 3))
    return {"inverse": inverse, "pressure": (GAMMA - 1) * (cell.at("q4") - kinetic)}


def _fastest_wave(cell: Cell) -> dict[str, Any]:
    x, y, z = (cell.apply("fabs", cell.at(f"q{k}")) for k in (1, 2, 3))
    sound = cell.apply("sqrt", GAMMA * cell.at("pressure") * cell.at("q0"))
    return {MAXIMUM: (cell.apply("fmax", x, cell.apply("fmax", y, z)) + sound) * cell.at("inverse")}


def _fluxes(axis: int, cell: Cell) -> dict[str, Any]:
    """Twelve times the flux into the next cell."""
    offsets, result = [along(axis, n, 3) for n in range(-2, 4)], {}
    speeds = [cell.let(cell.at(f"q{axis + 1}", o) * cell.at("inverse", o)) for o in offsets]
    for k in range(5):
        plus, minus = [], []
        for offset, speed in zip(offsets, speeds, strict=True):
            q, pressure = cell.at(f"q{k}", offset), cell.at("pressure", offset)
            carried = (q + pressure) * speed if k == 4 else q * speed
            flux = cell.let(carried + pressure if k == axis + 1 else carried)
            plus.append(flux + cell.maximum * q)
            minus.append(flux - cell.maximum * q)
        left, right = (_weno(cell, *map(cell.let, side)) for side in (plus[:5], minus[:0:-1]))
        result[f"flux{axis}{k}"] = left + right
    return result


def _update(keep: float, source: str, target: str, cell: Cell) -> dict[str, Any]:
    result, rate = {}, cell.let(CFL / 12 / cell.maximum)
    for k in range(5):
        names = [f"flux{axis}{k}" for axis in range(3)]
        outflow = total(cell.at(n) - cell.at(n, along(a, -1, 3)) for a, n in enumerate(names))
        moved = cell.at(f"{source}{k}") - rate * outflow
        result[f"{target}{k}"] = keep * cell.at(f"q{k}") + (1 - keep) * moved if keep else moved
    return result


class Euler(_Components):
    count = 5

    @property
    def spec(self) -> str:
        return (ROOT / "specs/fluids/euler.yaml").read_text()

    @property
    def outputs(self) -> list[str]:
        return ["U"]

    @property
    def passes(self) -> int:
        return 3 * self.steps

    @property
    def operations(self) -> int:
        """Thirty reconstructions of 35 each."""
        return 30 * 35

    @property
    def updated_bytes(self) -> int:
        """The spec's two stages are fields too."""
        return 3 * self.bytes("U")

    def draw(self) -> dict[str, Array]:
        """Rough, so that every weight matters, but with density and pressure far from 0."""
        arrays = super().draw()
        arrays["U"] *= 0.2
        arrays["U"][0] += 1
        arrays["U"][4] += 2.5
        return arrays

    def schedule(self) -> list[Sweep | Sparse]:
        """Each flux is worked out once and stored. The second stage overwrites the first."""
        fluxes = [partial(_fluxes, axis) for axis in range(3)]
        steps: list[Sweep | Sparse] = []
        for keep, source, target in (
            (0, "q", "stage"),
            (3 / 4, "stage", "stage"),
            (1 / 3, "stage", "q"),
        ):
            renamed = {f"q{k}": f"{source}{k}" for k in range(5)}
            formulas: list[Formula] = [_primitives, *[_fastest_wave] * (not keep), *fluxes]
            steps += [Sweep(formula, renamed) for formula in formulas]
            steps.append(Sweep(partial(_update, keep, source, target)))
        return steps * self.steps


def euler(rng: random.Random) -> Iterator[Program]:
    for suffix, points, steps in (("_l", 1.5e6, 1), ("_s", 4e4, 4)):
        extents = drawn_grid(rng, "XYZ", points)
        yield Euler(f"euler{suffix}", "advance", extents, "f64", steps, radius=3, edges="periodic")
