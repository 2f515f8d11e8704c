"""A stencil code as a list of sweeps over padded grids, and its result by NumPy.

A formula is written once, against a Cell. NumPy, C, Devito and pystencils each supply their own."""

import math
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from .data import Array
from .machine import thread_count
from .program import Program

Offset = tuple[int, ...]
MAXIMUM = "maximum"  # as the target of a sweep: keep only its greatest value
SLAB = 30_000  # points that NumPy works on at a time, to stay in a cache
THREADS = thread_count()  # read before an OpenMP runtime binds this thread


class Cell:
    """One point of a sweep. Values are whatever its library does arithmetic on."""

    maximum: Any  # what the last sweep into MAXIMUM found

    def at(self, name: str, offset: Offset = ()) -> Any:
        raise NotImplementedError

    def let(self, value: Any) -> Any:
        """A value that is used more than once."""
        return value

    def apply(self, function: str, *values: Any) -> Any:
        """One of sqrt, fabs and fmax."""
        raise NotImplementedError


Formula = Callable[[Cell], dict[str, Any]]  # it reads no neighbour of a field that it writes


@dataclass(frozen=True)
class Sweep:
    formula: Formula
    renamed: dict[str, str] = field(default_factory=dict)

    def grid(self, name: str) -> str:
        return self.renamed.get(name, name)


@dataclass(frozen=True)
class Sparse:
    """Adds a row of a table to a grid at listed points, or records them in it."""

    grid: str
    points: str
    table: str
    row: int
    adds: bool


def along(axis: int, distance: int, rank: int) -> Offset:
    return tuple(distance * (k == axis) for k in range(rank))


def total(terms: Any) -> Any:
    first, *rest = terms
    return sum(rest, first)


def alternating(formula: Formula, names: list[str], steps: int) -> list[Sweep | Sparse]:
    """Steps from each name to the same with `_next`, which change places after each."""
    assert steps % 2 == 0
    swapped = {n: f"{n}_next" for n in names} | {f"{n}_next": n for n in names}
    return [Sweep(formula), Sweep(formula, swapped)] * (steps // 2)


@dataclass(frozen=True)
class Stencil(Program):
    """`extents` are those of the grid, slowest axis first."""

    steps: int = 1
    radius: int = 1
    edges: str = "interior"  # which keep their values; or a boundary rule, zero or periodic

    modules = ("grids", "stencils", "fluids")

    def fields(self, arrays: dict[str, Array]) -> dict[str, Array]:
        """Views of the arguments with one number a point."""
        return arrays

    def schedule(self) -> list[Sweep | Sparse]:
        """A grid that is not a field starts as zeros, or `x_next` as a copy of `x`."""
        raise NotImplementedError

    @property
    def operations(self) -> int:
        """For a point, in one pass."""
        raise NotImplementedError

    @property
    def rank(self) -> int:
        return len(self.extents)

    @property
    def grid_shape(self) -> tuple[int, ...]:
        return tuple(self.extents.values())

    @property
    def domain(self) -> tuple[int, ...]:
        """The points that a sweep writes. Around them lie `radius` more on every side."""
        return tuple(n - 2 * self.radius * (self.edges == "interior") for n in self.grid_shape)

    @property
    def padded_shape(self) -> tuple[int, ...]:
        return tuple(n + 2 * self.radius for n in self.domain)

    def unpadded(self, grid: Array) -> Array:
        """The part that a field corresponds to."""
        inner = (slice(self.radius, -self.radius),) * self.rank
        return grid if self.edges == "interior" else grid[inner]

    @property
    def updates(self) -> bool:
        return True

    @property
    def passes(self) -> int:
        return self.steps

    @property
    def flops(self) -> int:
        return 2 * self.operations * self.passes * math.prod(self.domain)

    @property
    def traffic(self) -> tuple[int, int, int]:
        size = self.bytes(self.outputs[0])
        return size, size, 0

    @property
    def updated_bytes(self) -> int:
        """Of the fields that its loop updates."""
        return self.bytes(*self.outputs)

    def shrunk(self, points: int) -> Program:
        most = max(2 * self.radius + 2, round((points / self.operations) ** (1 / self.rank)))
        extents = {axis: min(n, most + k) for k, (axis, n) in enumerate(self.extents.items())}
        return replace(self, extents=extents, steps=min(self.steps, 4))

    def checksum(self, output: Array) -> Any:
        """Samples would miss a wrong edge. The signs alternate, so that rounding cancels."""
        flat = output.reshape(-1, order="A")
        return (flat[::2].sum(dtype=float) - flat[1::2].sum(dtype=float)) / flat.size**0.5

    def solve(self, arrays: dict[str, Array]) -> list[Array]:
        _Solver(self, arrays).run()
        return [arrays[name] for name in self.outputs]


class Grids(dict[str, Array]):
    """The padded grids of a case. Each is allocated when it is first asked for."""

    def __init__(self, case: Stencil, arrays: dict[str, Array], allocate: Callable[[str], Array]):
        super().__init__()
        self.case, self.fields, self.allocate = case, case.fields(arrays), allocate

    def __missing__(self, name: str) -> Array:
        self[name] = self.allocate(name)
        self.load(name)
        return self[name]

    def load(self, name: str) -> None:
        if (source := self.fields.get(name.removesuffix("_next"))) is not None:
            self.case.unpadded(self[name])[...] = source

    def store(self) -> None:
        for name, array in self.fields.items():
            array[...] = self.case.unpadded(self[name])


class _Slab(Cell):
    """Some planes of the domain at once."""

    def __init__(self, solver: "_Solver", sweep: Sweep, planes: range) -> None:
        self.solver, self.sweep, self.maximum = solver, sweep, solver.maximum
        self.ranges = [planes, *map(range, solver.case.domain[1:])]

    def at(self, name: str, offset: Offset = ()) -> Any:
        shifts = [self.solver.case.radius + n for n in offset or [0] * len(self.ranges)]
        box = (slice(r.start + n, r.stop + n) for r, n in zip(self.ranges, shifts, strict=True))
        return self.solver.grids[self.sweep.grid(name)][tuple(box)]

    def apply(self, function: str, *values: Any) -> Any:
        return getattr(np, function)(*values)


class _Solver:
    def __init__(self, case: Stencil, arrays: dict[str, Array]) -> None:
        dtype = arrays[case.outputs[0]].dtype
        self.case, self.arrays, self.maximum = case, arrays, 0.0
        self.grids = Grids(case, arrays, lambda _: np.zeros(case.padded_shape, dtype))

    def wrap(self, grid: Array) -> None:
        depth = self.case.radius
        for axis in range(grid.ndim) if self.case.edges == "periodic" else ():
            view = grid.swapaxes(0, axis)
            view[:depth], view[-depth:] = view[-2 * depth : -depth], view[depth : 2 * depth]

    def slab(self, sweep: Sweep, planes: range) -> dict[str, float]:
        """Returns a number for each target: for MAXIMUM, the greatest value."""
        cell, found = _Slab(self, sweep, planes), {}
        for name, values in sweep.formula(cell).items():
            found[name] = float(values.max()) if name == MAXIMUM else 0
            if name != MAXIMUM:
                cell.at(name)[...] = values
        return found

    def sweep(self, sweep: Sweep, pool: ThreadPoolExecutor) -> None:
        count, *others = self.case.domain
        step = max(1, SLAB // math.prod(others))
        first, *rest = (range(n, min(n + step, count)) for n in range(0, count, step))
        found = [self.slab(sweep, first)]  # alone, as it allocates the grids
        found += pool.map(partial(self.slab, sweep), rest)
        for name in found[0]:
            if name == MAXIMUM:
                self.maximum = max(slab[name] for slab in found)
            else:
                self.wrap(self.grids[sweep.grid(name)])

    def sparse(self, step: Sparse) -> None:
        grid, row = self.case.unpadded(self.grids[step.grid]), self.arrays[step.table][step.row]
        points = tuple(self.arrays[step.points].T)
        if step.adds:
            np.add.at(grid, points, row)
        else:
            row[...] = grid[points]

    def run(self) -> None:
        for name in self.grids.fields:
            self.wrap(self.grids[name])
        with ThreadPoolExecutor(THREADS) as pool:
            for step in self.case.schedule():
                if isinstance(step, Sweep):
                    self.sweep(step, pool)
                else:
                    self.sparse(step)
        self.grids.store()
