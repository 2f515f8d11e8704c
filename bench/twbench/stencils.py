"""The cases of one field: drawn sweeps, heat, the smoother and acoustic waves."""

import itertools
import random
from collections.abc import Iterator
from typing import Any

import numpy as np

from .cases import TYPE_BYTES
from .data import Array
from .grids import Cell, Offset, Sparse, Stencil, Sweep, along, alternating, total
from .options import ROOT
from .program import Program, Shapes

FIELD_BYTES = {"_l": 1.1e8, "_s": 8e5}  # several times a last cache, and about a second one
MOST_BOX_POINTS = 125
ORDER_8 = [-205 / 72, 8 / 5, -1 / 5, 8 / 315, -1 / 560]


def drawn_grid(rng: random.Random, axes: str, points: float) -> dict[str, int]:
    """Unequal extents with about so many points."""
    factors = np.array([rng.uniform(0.8, 1.25) for _ in axes])
    factors *= (points / factors.prod()) ** (1 / len(axes))
    return {axis: round(factor) for axis, factor in zip(axes, factors.tolist(), strict=True)}


def large_and_small(rng: random.Random) -> Iterator[tuple[str, str, float]]:
    """The suffix, type and elements of a large field in one precision, and a small one in the
    other."""
    types = rng.sample(["f32", "f64"], 2)
    for (suffix, size), element in zip(FIELD_BYTES.items(), types, strict=True):
        yield suffix, element, size / TYPE_BYTES[element]


class Drawn(Stencil):
    """`v` from `u` by a star or a box of unrelated weights. The formula is "star" or "box"."""

    @property
    def weights(self) -> dict[Offset, float]:
        rng, span = random.Random(0), range(-self.radius, self.radius + 1)
        offsets = itertools.product(span, repeat=self.rank)
        used = [o for o in offsets if self.formula == "box" or o.count(0) >= self.rank - 1]
        return {offset: round(rng.uniform(0.1, 0.9), 4) for offset in used}

    @property
    def spec(self) -> str:
        def read(offset: tuple[object, ...]) -> str:
            shifts = (f"{i}+{n}" if n else i for i, n in zip("ijkl", offset, strict=False))
            return f"u[{','.join(shifts).replace('+-', '-')}]"

        weights, picks, table = self.weights, "abcd"[: self.rank], ""
        formula = " + ".join(f"{weight} * {read(offset)}" for offset, weight in weights.items())
        if self.formula == "box":
            nested = np.reshape([*weights.values()], (2 * self.radius + 1,) * self.rank).tolist()
            table = f"constants:\n  w: {nested}\n"
            formula = f"w[{','.join(picks)}] * {read(tuple(f'{a}-{self.radius}' for a in picks))}"
        rule, where = ("", " for interior") if self.edges == "interior" else (self.edges, "")
        declared = f"{self.type}{list(self.grid_shape)}"
        return (
            f"tensors:\n  u: {declared} {rule}\n  v: {declared}\n{table}"
            f"equations: |\n  v[{','.join('ijkl'[: self.rank])}] = {formula}{where}\n"
        )

    @property
    def kernel(self) -> str:
        return "main"

    @property
    def shapes(self) -> Shapes:
        return dict.fromkeys("uv", self.grid_shape)

    @property
    def outputs(self) -> list[str]:
        return ["v"]

    @property
    def operations(self) -> int:
        return len(self.weights)

    def schedule(self) -> list[Sweep | Sparse]:
        weights = self.weights.items()
        return [Sweep(lambda cell: {"v": total(w * cell.at("u", o) for o, w in weights)})]


def sweeps(rng: random.Random) -> Iterator[Program]:
    """In each rank a large star, a large box, and a small one of either."""
    radii = {kind: rng.sample([1, 2, 3, 4], 4) for kind in ("star", "box", "either")}
    edges = rng.sample(["interior", "zero", "periodic"] * 4, 12)
    for rank, (kind, choices) in itertools.product([1, 2, 3, 4], radii.items()):
        radius, element = choices[rank - 1], rng.choice(["f32", "f64"])
        suffix, kind = ("_s", rng.choice(["star", "box"])) if kind == "either" else ("_l", kind)
        while kind == "box" and (2 * radius + 1) ** rank > MOST_BOX_POINTS:
            radius -= 1
        extents = drawn_grid(rng, "ABCD"[:rank], FIELD_BYTES[suffix] / TYPE_BYTES[element])
        name = f"{kind}{rank}r{radius}{suffix}"
        yield Drawn(name, kind, extents, element, radius=radius, edges=edges.pop())


class Relaxation(Stencil):
    """Heat, whose formula is "heat2" or "heat3", or the smoother, "smooth"."""

    @property
    def smooths(self) -> bool:
        return self.formula == "smooth"

    @property
    def order(self) -> Any:
        return "F" if self.smooths else "C"

    @property
    def spec(self) -> str:
        file = "fortran/smoother" if self.smooths else "stencils/heat"
        return (ROOT / f"specs/{file}.yaml").read_text()

    @property
    def outputs(self) -> list[str]:
        return {"heat2": ["plate"], "heat3": ["block"], "smooth": ["a", "b"]}[self.formula]

    @property
    def shapes(self) -> Shapes:
        return dict.fromkeys(self.outputs, self.grid_shape[:: -1 if self.smooths else 1])

    @property
    def scalars(self) -> dict[str, float]:
        return {"sweeps": self.steps // 2} if self.smooths else {"steps": self.steps}

    @property
    def operations(self) -> int:
        return 9 if self.smooths else 2 * self.rank + 1

    def fields(self, arrays: dict[str, Array]) -> dict[str, Array]:
        if self.smooths:
            return {name: array.T for name, array in arrays.items()}
        return {"u": arrays[self.outputs[0]]}

    def schedule(self) -> list[Sweep | Sparse]:
        sides = [along(axis, n, self.rank) for axis in range(self.rank) for n in (-1, 1)]

        def heat(cell: Cell) -> dict[str, Any]:
            around = total(cell.at("u", offset) for offset in sides)
            return {"u_next": (1 - 0.25 * self.rank) * cell.at("u") + 0.125 * around}

        def smooth(cell: Cell) -> dict[str, Any]:
            near = total(cell.at("b", offset) for offset in sides)
            far = total(cell.at("b", offset) for offset in itertools.product([-1, 1], repeat=2))
            return {"a": 0.25 * cell.at("b") + 0.125 * near + 0.0625 * far}

        if self.smooths:
            return [Sweep(smooth), Sweep(smooth, {"a": "b", "b": "a"})] * (self.steps // 2)
        return alternating(heat, ["u"], self.steps)


def relaxations(rng: random.Random) -> Iterator[Program]:
    for kernel, axes in (("heat2", "MN"), ("heat3", "XYZ"), ("smooth", "MN")):
        for suffix, element, points in large_and_small(rng):
            extents = drawn_grid(rng, axes, points)
            yield Relaxation(kernel + suffix, kernel, extents, element, steps=40)


class Acoustic(Stencil):
    integers = ("source", "receiver")

    @property
    def spec(self) -> str:
        return (ROOT / "specs/stencils/acoustic.yaml").read_text()

    @property
    def kernel(self) -> str:
        return "main"

    @property
    def shapes(self) -> Shapes:
        shapes = dict.fromkeys(["u", "before", "courant2"], self.grid_shape)
        shapes |= {"source": (4, 3), "wavelet": (self.steps, 4)}
        return shapes | {"receiver": (64, 3), "trace": (self.steps, 64)}

    @property
    def outputs(self) -> list[str]:
        return ["u", "before", "trace"]

    @property
    def operations(self) -> int:
        return 27

    @property
    def traffic(self) -> tuple[int, int, int]:
        """The new level may take the place of the oldest."""
        size = self.bytes("u")
        return 3 * size, size, size

    def draw(self) -> dict[str, Array]:
        arrays, rng = super().draw(), np.random.default_rng(1)
        arrays["courant2"] *= 0.04
        arrays["courant2"] += 0.1
        for name in self.integers:
            arrays[name] = rng.integers(self.grid_shape, size=self.shapes[name], dtype=np.int32)
        return arrays

    def fields(self, arrays: dict[str, Array]) -> dict[str, Array]:
        return {name: arrays[name] for name in ("u", "before", "courant2")}

    def schedule(self) -> list[Sweep | Sparse]:
        def wave(cell: Cell) -> dict[str, Any]:
            laplacian = 3 * ORDER_8[0] * cell.at("u")
            for k in range(1, 5):
                shell = (cell.at("u", along(axis, n, 3)) for axis in range(3) for n in (-k, k))
                laplacian = laplacian + ORDER_8[k] * total(shell)
            change = cell.at("courant2") * laplacian
            return {"before": 2 * cell.at("u") - cell.at("before") + change}

        assert self.steps % 2 == 0
        steps: list[Sweep | Sparse] = []
        for t in range(self.steps):
            now, other = ("before", "u") if t % 2 else ("u", "before")
            steps.append(Sweep(wave, {"u": now, "before": other}))
            steps.append(Sparse(other, "source", "wavelet", t, adds=True))
            steps.append(Sparse(now, "receiver", "trace", t, adds=False))
        return steps


def waves(rng: random.Random) -> Iterator[Program]:
    """In single precision, as seismic codes are."""
    for suffix, size in FIELD_BYTES.items():
        extents = drawn_grid(rng, "XYZ", size / 4)
        yield Acoustic(f"wave{suffix}", "acoustic", extents, "f32", 16, radius=4, edges="zero")
