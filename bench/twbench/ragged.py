"""The cases in which a target meets only some sources: the near field, migration and peptides."""

import functools
import itertools
import math
import random
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from .data import Array
from .pairs import Drawn, Pairs, odd
from .program import Program, Shapes

BODIES_A_LEAF = 64
SPACING = 12.5  # metres between the positions of an image
APERTURE, DT = 1500.0, 0.004  # as in the spec
FRAGMENTS = 28  # of a peptide, on average


@functools.lru_cache(1)
def _leaves(edge: int, bodies: int) -> dict[str, Array]:
    """Bodies at random in a cube of edge³ leaves, each the neighbour of the 27 around it."""
    x, shape = np.random.default_rng(1).random((bodies, 3)) * edge, (edge,) * 3
    leaf = np.ravel_multi_index(tuple(x.astype(int).T), shape)
    around = np.indices(shape).reshape(3, -1).T[:, None] + [
        *itertools.product([-1, 0, 1], repeat=3)
    ]
    inside = ((around >= 0) & (around < edge)).all(axis=2)
    order = leaf.argsort(kind="stable")
    return {
        "x": x[order],
        "leaf": leaf[order],
        "first_body": np.searchsorted(leaf[order], np.arange(edge**3 + 1)),
        "first_neighbour": np.append(0, inside.sum(axis=1).cumsum()),
        "neighbour": np.ravel_multi_index(tuple(around[inside].T), shape),
    }


NEAR_PAIR = """dx = x[0, j] - {0}
dy = x[1, j] - {1}
dz = x[2, j] - {2}
r2 = dx * dx + dy * dy + dz * dz
s = rsqrt(r2) if r2 > 0.0 else 0.0
u = q[j] * s
w = u * s * s
"""
NEAR_SOURCES = f"""
for i in prange(N):
    xi = x[0, i]; yi = x[1, i]; zi = x[2, i]
    phi = 0.0; gx = 0.0; gy = 0.0; gz = 0.0
    for e in range(first_neighbour[leaf[i]], first_neighbour[leaf[i] + 1]):
        for j in range(first_body[neighbour[e]], first_body[neighbour[e] + 1]):
            {NEAR_PAIR.format("xi", "yi", "zi").replace(chr(10), "; ")}
            phi += u; gx += w * dx; gy += w * dy; gz += w * dz
    potential[i] = phi; gradient[0, i] = gx; gradient[1, i] = gy; gradient[2, i] = gz
"""
NEAR_TARGETS = f"""
for l in prange(edge * edge * edge):
    xs = np.empty(32, T); ys = np.empty(32, T); zs = np.empty(32, T)
    phi = np.empty(32, T); gx = np.empty(32, T); gy = np.empty(32, T); gz = np.empty(32, T)
    end = I(first_body[l + 1])
    for first in range(I(first_body[l]), end, 32):
        for k in range(32):
            i = min(first + k, end - 1)
            xs[k] = x[0, i]; ys[k] = x[1, i]; zs[k] = x[2, i]
            phi[k] = 0.0; gx[k] = 0.0; gy[k] = 0.0; gz[k] = 0.0
        for e in range(first_neighbour[l], first_neighbour[l + 1]):
            for j in range(first_body[neighbour[e]], first_body[neighbour[e] + 1]):
                for k in lanes(32):
                    {NEAR_PAIR.format("xs[k]", "ys[k]", "zs[k]").replace(chr(10), "; ")}
                    phi[k] += u; gx[k] += w * dx; gy[k] += w * dy; gz[k] += w * dz
        for k in range(min(32, end - first)):
            i = first + k
            potential[i] = phi[k]
            gradient[0, i] = gx[k]; gradient[1, i] = gy[k]; gradient[2, i] = gz[k]
"""


class NearField(Pairs):
    file = "particles/near-field"
    integers = ("leaf", "first_body", "first_neighbour", "neighbour")

    @property
    def leaves(self) -> dict[str, Array]:
        return _leaves(self.extents["edge"], self.extents["N"])

    @property
    def pairs(self) -> int:
        counts = np.diff(self.leaves["first_body"])
        around = counts[self.leaves["neighbour"]]
        return int(counts @ np.add.reduceat(around, self.leaves["first_neighbour"][:-1]))

    @property
    def flops(self) -> int:
        return Drawn("", "coulomb", {"N": 1}, self.type).flops * self.pairs

    @property
    def shapes(self) -> Shapes:
        shapes, count = {n: array.shape for n, array in self.leaves.items()}, self.extents["N"]
        return shapes | {"q": (count,), "potential": (count,), "gradient": (count, 3)}

    @property
    def outputs(self) -> list[str]:
        return ["potential", "gradient"]

    @property
    def vectors(self) -> list[str]:
        return ["x", "gradient"]

    def inputs(self, rng: np.random.Generator) -> dict[str, Array]:
        return self.leaves | {"q": rng.random(self.extents["N"])}

    def solve_target(self, arrays: dict[str, Array], target: int) -> list[Array]:
        """The direct sum over the bodies whose leaves touch its own, without the lists."""
        x, cells = arrays["x"], self.leaves["x"].astype(int)
        near = np.flatnonzero(np.abs(cells[:, 0] - cells[target, 0]) <= 1)
        near = near[(np.abs(cells[near] - cells[target]) <= 1).all(axis=1) & (near != target)]
        way, q = x[near] - x[target], arrays["q"][near]
        distance = np.linalg.norm(way, axis=1)
        return [(q / distance).sum(), q / distance**3 @ way]

    def loops(self) -> dict[str, str]:
        return {"sources": NEAR_SOURCES, "targets": NEAR_TARGETS}

    def shrunk(self, points: int) -> Program:
        return replace(self, extents={"N": min(self.extents["N"], points // 60 + 2), "edge": 3})


def near_fields(rng: random.Random) -> Iterator[Program]:
    """Each has a case of the same formula over all pairs, which gives the dense rate."""
    for element, edge in (("f32", 11), ("f64", 9)):
        extents = {"N": BODIES_A_LEAF * edge**3, "edge": edge}
        yield NearField(f"near_{element}", "main", extents, element)
        yield Drawn(f"dense_{element}", "coulomb", {"N": odd(rng, 900 * edge)}, element)


MIGRATE = """
for x in prange(X):
    time2 = np.empty(Z, T); slow2 = np.empty(Z, T); sums = np.empty(Z, T)
    for z in range(Z):
        time2[z] = T(z) * T(z) * 0.25
        slow2[z] = 1.0 / (velocity[z] * velocity[z] * {dt2:.12f})
        sums[z] = 0.0
    for r in range(R):
        down = position[x] - source[r]; up = position[x] - receiver[r]
        if abs(down + up) <= {width}:
            for z in lanes(Z):
                t = sqrt(time2[z] + down * down * slow2[z]) + sqrt(time2[z] + up * up * slow2[z])
                {add}
    for z in range(Z):
        image[x, z] = sums[z]
"""
AMPLITUDE = "trace[r, k] + (t - T(k)) * (trace[r, k + 1] - trace[r, k])"


class Kirchhoff(Pairs):
    """A line of shots, each with a spread of receivers on both sides."""

    file = "seismic/kirchhoff"
    gathers = True
    tolerances = {"f32": 2e-3, "f64": 1e-9}  # a time is rounded before it picks a sample

    @property
    def geometry(self) -> dict[str, Array]:
        """Multiples of a quarter metre, so that the aperture's edge is exact."""
        x, z, r = self.shape("XZR")
        source = np.arange(r) // 48 * 48 * x // r * SPACING
        return {
            "position": np.arange(x) * SPACING,
            "source": source,
            "receiver": source + (np.arange(r) % 48 - 24) * 3 * SPACING * min(1, 4 * r // 48),
            "velocity": np.linspace(1500, 3000, z),
        }

    @property
    def pairs(self) -> int:
        """Within the aperture."""
        given = self.geometry
        offsets = given["position"][:, None] - (given["source"] + given["receiver"]) / 2
        return int((np.abs(offsets) <= APERTURE).sum()) * self.extents["Z"]

    @property
    def flops(self) -> int:
        return 12 * self.pairs

    @property
    def kernel(self) -> str:
        return "main"

    @property
    def shapes(self) -> Shapes:
        shapes = {name: array.shape for name, array in self.geometry.items()}
        return shapes | {"trace": self.shape("RS"), "image": self.shape("XZ")}

    @property
    def outputs(self) -> list[str]:
        return ["image"]

    @property
    def checked(self) -> list[int]:
        count = self.extents["X"]
        return sorted({0, count // 3, count // 2, count - 1})

    def inputs(self, rng: np.random.Generator) -> dict[str, Array]:
        traces, samples = self.shape("RS")
        rate, phase = rng.uniform(0.1, 0.6, (traces, 1)), rng.uniform(0, 7, (traces, 1))
        return self.geometry | {"trace": np.sin(rate * np.arange(samples) + phase)}

    def solve_target(self, arrays: dict[str, Array], target: int) -> list[Array]:
        down, up = (arrays["position"][target] - arrays[end] for end in ("source", "receiver"))
        times, column = np.arange(self.extents["Z"]) * DT, np.zeros(self.extents["Z"])
        recorded = np.arange(self.extents["S"]) * DT
        for r in np.flatnonzero(np.abs(down + up) / 2 <= APERTURE):
            t = sum(np.hypot(times / 2, way[r] / arrays["velocity"]) for way in (down, up))
            column += np.interp(t, recorded, arrays["trace"][r], right=0)
        return [column]

    def loops(self) -> dict[str, str]:
        adds = {
            "branch": f"if t < T(S - 1): k = I(t); sums[z] += {AMPLITUDE}",
            "select": f"k = min(I(t), I(S - 2)); sums[z] += ({AMPLITUDE}) * T(t < T(S - 1))",
        }
        return {w: MIGRATE.format(dt2=DT**2, width=2 * APERTURE, add=a) for w, a in adds.items()}

    def shrunk(self, points: int) -> Program:
        most = max(3, round((points / 6) ** (1 / 3)))
        return replace(
            self, extents={n: min(e, most + (n == "S")) for n, e in self.extents.items()}
        )


def migrations(rng: random.Random) -> Iterator[Program]:
    for element, positions, times, traces in (("f32", 300, 750, 1500), ("f64", 150, 400, 900)):
        extents = {"X": odd(rng, positions), "Z": odd(rng, times), "R": odd(rng, traces)}
        yield Kirchhoff(f"kirchhoff_{element}", "main", extents | {"S": odd(rng, times)}, element)


SEARCH = """
for s in prange(S):
    top = -1.0; place = I(-1)
    for p in range(low[s], high[s]):
        score = 0.0
        for f in range(first[p], first[p + 1]):
            score += intensity[s, bin[f]]
        if score > top:
            top = score; place = I(p)
    best[s] = place; best_score[s] = top
"""


@functools.lru_cache(1)
def _database(spectra: int, peptides: int, window: int) -> dict[str, Array]:
    """Longer peptides are heavier. Spectra come in no order of mass, as from an instrument."""
    rng = np.random.default_rng(1)
    residues = np.rint(np.linspace(7, FRAGMENTS - 5, peptides) + rng.uniform(-2, 2, peptides))
    widths = rng.integers(window // 2, window + window // 2, spectra, endpoint=True) + 1
    low = rng.integers(0, peptides, spectra)
    return {
        "low": low,
        "high": np.minimum(low + widths, peptides),
        "first": np.append(0, (2 * residues.astype(int) - 2).cumsum()),
    }


class Peptides(Pairs):
    """Each spectrum has about `window` candidates."""

    file = "proteomics/peptides"
    gathers = True
    integers = ("low", "high", "first", "bin", "best")

    @property
    def database(self) -> dict[str, Array]:
        return _database(self.extents["S"], self.extents["P"], self.extents["window"])

    @property
    def pairs(self) -> int:
        return int((self.database["high"] - self.database["low"]).sum())

    @property
    def flops(self) -> int:
        low, high, first = self.database.values()
        return 2 * int((first[high] - first[low]).sum())

    @property
    def shapes(self) -> Shapes:
        shapes = {name: array.shape for name, array in self.database.items()}
        shapes |= {"bin": (int(self.database["first"][-1]),), "intensity": self.shape("SB")}
        return shapes | dict.fromkeys(self.outputs, self.shape("S"))

    @property
    def outputs(self) -> list[str]:
        return ["best", "best_score"]

    def inputs(self, rng: np.random.Generator) -> dict[str, Array]:
        bins = rng.integers(0, self.extents["B"], self.shapes["bin"], np.int32)
        return self.database | {"bin": bins, "intensity": rng.random(self.shape("SB"))}

    def solve_target(self, arrays: dict[str, Array], target: int) -> list[Array]:
        low = arrays["low"][target]
        first = arrays["first"][low : arrays["high"][target] + 1]
        found = arrays["intensity"][target, arrays["bin"][first[0] : first[-1]]]
        scores = np.add.reduceat(found, first[:-1] - first[0])
        return [low + scores.argmax(), scores.max()]

    def loops(self) -> dict[str, str]:
        return {"plain": SEARCH}

    def shrunk(self, points: int) -> Program:
        most = max(2, math.isqrt(points // FRAGMENTS))
        extents = {
            n: min(e, most if n in ("S", "window") else 9 * most) for n, e in self.extents.items()
        }
        return replace(self, extents=extents)


def searches(rng: random.Random) -> Iterator[Program]:
    """A window of a few daltons, and the narrow one of an accurate instrument."""
    for name, spectra, window in (("wide", 2000, 1500), ("narrow", 6000, 60)):
        extents = {"S": odd(rng, spectra), "B": odd(rng, 2000), "P": odd(rng, 2e5)}
        yield Peptides(f"peptides_{name}", "search", extents | {"window": window}, "f32")
