"""The cases in which every target meets every source, and what all cases of pairs share."""

import math
import random
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from .data import DTYPES, Array
from .formulas import Formula, Reduction
from .options import ROOT
from .program import Program, Shapes

CHECKED = 96  # targets
DENSITY = 0.8  # of the Lennard-Jones liquid


@dataclass(frozen=True)
class Pairs(Program):
    """The first axis of each output runs over the targets, and only some of them are checked."""

    file: ClassVar[str]  # under specs/
    gathers: ClassVar[bool] = False  # its innermost loop reads at computed places
    tolerances: ClassVar[dict[str, float]] = {"f32": 5e-4, "f64": 1e-10}

    @property
    def spec(self) -> str:
        return (ROOT / f"specs/{self.file}.yaml").read_text()

    @property
    def pairs(self) -> int:
        raise NotImplementedError

    @property
    def vectors(self) -> list[str]:
        """The arrays that have a short vector for each body."""
        return []

    def inputs(self, rng: np.random.Generator) -> dict[str, Array]:
        raise NotImplementedError

    def solve_target(self, arrays: dict[str, Array], target: int) -> list[Array]:
        """Its part of each output, from inputs in double precision."""
        raise NotImplementedError

    def loops(self) -> dict[str, str]:
        """The plain loops that a programmer would try, in the notation of loops.py."""
        return {}

    @property
    def checked(self) -> list[int]:
        count, rng = self.shapes[self.outputs[0]][0], random.Random(0)
        return sorted({0, count - 1, *(rng.randrange(count) for _ in range(CHECKED))})

    def draw(self) -> dict[str, Array]:
        given, arrays = self.inputs(np.random.default_rng(0)), {}
        for name, shape in self.shapes.items():
            element = "int32" if name in self.integers else DTYPES[self.type]
            arrays[name] = np.empty(shape, element, "F" if name in self.transposed else "C")
            arrays[name][...] = given.get(name, 0)
        return arrays

    def solve(self, arrays: dict[str, Array]) -> list[Array]:
        wide = {n: a if n in self.integers else a.astype(float) for n, a in arrays.items()}
        outputs = [np.zeros(self.shapes[name]) for name in self.outputs]
        with np.errstate(all="ignore"):
            for target in self.checked:
                for output, value in zip(outputs, self.solve_target(wide, target), strict=True):
                    output[target] = value
        return outputs

    def sample(self, outputs: list[Array]) -> Array:
        picked = (output[self.checked].ravel() + self.checksum(output) for output in outputs)
        return np.concatenate([*picked])

    def agrees(self, values: Array, expected: Array) -> bool:
        """Each output is held against its own typical element, and places must be exact."""
        sizes = [len(self.checked) * math.prod(self.shapes[name][1:]) for name in self.outputs]
        parts = (np.split(array, np.cumsum(sizes)[:-1]) for array in (values, expected))
        for name, found, wanted in zip(self.outputs, *parts, strict=True):
            tolerance = self.tolerances[self.type] * (name not in self.integers)
            if not np.all(np.abs(found - wanted) <= tolerance * np.abs(wanted).mean()):
                return False
        return True


@dataclass(frozen=True)
class Dense(Pairs):
    """M targets and N sources in D dimensions. Without M, the sources are the targets."""

    layout: str = "aos"  # or "soa"

    integers = ("closest",)

    @property
    def pair(self) -> Formula:
        raise NotImplementedError

    @property
    def names(self) -> dict[str, str]:
        """The spec's names for x and y, the targets and sources, and for their weights p and q."""
        raise NotImplementedError

    @property
    def counts(self) -> tuple[int, int, int]:
        return self.extents.get("M", self.extents["N"]), self.extents["N"], self.extents.get("D", 3)

    @property
    def pairs(self) -> int:
        return math.prod(self.counts[:2])

    @property
    def flops(self) -> int:
        """Each operation or function of the formula counts as one."""
        pair, dimensions = self.pair, self.counts[2]
        texts = [*pair.steps.values(), *(reduction.term for reduction in pair.reductions)]
        each = 3 * dimensions + len(re.findall(r" [-+*/] |\w\(", ",".join(texts)))
        each += sum(2 * dimensions if r.kind == "vector" else 1 for r in pair.reductions)
        return each * self.pairs

    @property
    def shapes(self) -> Shapes:
        m, n, d = self.counts
        by_role = {"x": (m, d), "y": (n, d), "p": (m,), "q": (n,)}
        shapes = {name: by_role[role] for role, name in self.names.items()}
        for reduction in self.pair.reductions:
            shapes |= dict.fromkeys(reduction.outputs, by_role["xp"[reduction.kind != "vector"]])
        return shapes

    @property
    def outputs(self) -> list[str]:
        return [name for reduction in self.pair.reductions for name in reduction.outputs]

    @property
    def vectors(self) -> list[str]:
        return [name for name, shape in self.shapes.items() if len(shape) == 2]

    @property
    def transposed(self) -> list[str]:
        return self.vectors if self.layout == "soa" else []

    def inputs(self, rng: np.random.Generator) -> dict[str, Array]:
        return {name: rng.random(self.shapes[name]) for name in dict.fromkeys(self.names.values())}

    def solve_target(self, arrays: dict[str, Array], target: int) -> list[Array]:
        given = {role: arrays[name] for role, name in self.names.items()}
        way = given["y"] - given["x"][target]
        names = {"sqrt": np.sqrt, "exp": np.exp, "log": np.log, "cos": np.cos}
        values = {"r2": np.einsum("jc,jc->j", way, way), "rsqrt": lambda value: value**-0.5}
        values |= {"q": given.get("q"), "p": given["p"][target] if "p" in given else None}
        terms = self.pair.terms(names | values, lambda kept, term: np.where(kept, term, 0))
        results = []
        for reduction, term in zip(self.pair.reductions, terms, strict=True):
            if reduction.kind == "least":
                results += [term.argmin(), term.min()]
            elif reduction.kind == "logsumexp":
                results.append(term.max() + np.log(np.exp(term - term.max()).sum()))
            else:
                vector = reduction.kind == "vector"
                results.append(term @ way if vector else getattr(term, reduction.kind)())
        return results


class Gravity(Dense):
    file = "particles/gravity"

    @property
    def pair(self) -> Formula:
        return Formula({"s": "rsqrt(r2 + 0.0001)"}, [Reduction("vector", "q * s * s * s", ("a",))])

    @property
    def names(self) -> dict[str, str]:
        return {"x": "x", "y": "x", "q": "m"}

    @property
    def flops(self) -> int:
        return 20 * self.pairs  # by convention

    @property
    def is_long(self) -> bool:
        return self.pairs > 2e9


def odd(rng: random.Random, about: float) -> int:
    return round(about * rng.uniform(0.9, 1.1)) | 1


def gravity(rng: random.Random) -> Iterator[Program]:
    """Each precision has both layouts."""
    for about, element, layout in (
        (1e3, "f32", "aos"),
        (1e3, "f64", "soa"),
        (1e4, "f32", "soa"),
        (1e4, "f64", "aos"),
        (1e5, "f32", "aos"),
    ):
        name, count = f"gravity{about / 1e3:.0f}k_{layout}", min(odd(rng, about), 100_000)
        yield Gravity(name, "accelerations", {"N": count}, element, layout)


class Library(Dense):
    """A kernel of specs/particles/lennard-jones.yaml or of specs/machine-learning."""

    @property
    def spec(self) -> str:
        files = {"main": "particles/lennard-jones", "nearest": "machine-learning/neighbours"}
        file = files.get(self.kernel, "machine-learning/kernel-sums")
        return (ROOT / f"specs/{file}.yaml").read_text()

    @property
    def scalars(self) -> dict[str, float]:
        """No exponential underflows, which would send the peers' down a slow path."""
        return {"sigma": 0.125 * math.sqrt(self.counts[2])} if "q" in self.names else {}

    @property
    def pair(self) -> Formula:
        if self.kernel == "main":
            steps = {"s2": "1.0 / r2", "s6": "s2 * s2 * s2", "w": "s6 * (48.0 * s6 - 24.0)"}
            sums = [
                Reduction("vector", "-w * s2", ("force",)),
                Reduction("sum", "2.0 * s6 * (s6 - 1.0)", ("energy",)),
                Reduction("sum", "0.5 * w", ("virial",)),
            ]
            return Formula(steps, sums, ["r2 > 0.0", "r2 < 6.25"])
        scale = 32 / self.counts[2]
        reductions = {
            "gaussian": Reduction("sum", f"exp(-{scale} * r2) * q", ("total",)),
            "log_density": Reduction("logsumexp", f"q - {scale} * r2", ("log_total",)),
            "nearest": Reduction("least", "r2", ("closest", "distance2")),
        }
        return Formula({}, [reductions[self.kernel]])

    @property
    def names(self) -> dict[str, str]:
        weights = {"gaussian": {"q": "weight"}, "log_density": {"q": "log_weight"}}
        return {"x": "x", "y": "x" if self.kernel == "main" else "y"} | weights.get(self.kernel, {})

    def inputs(self, rng: np.random.Generator) -> dict[str, Array]:
        """Atoms are near the sites of a lattice, in no order, as in a liquid."""
        if self.kernel != "main":
            return super().inputs(rng)
        count = self.extents["N"]
        edge = math.ceil(count ** (1 / 3))
        sites = np.transpose(np.unravel_index(rng.permutation(count), (edge,) * 3))
        return {"x": (sites + rng.uniform(-0.08, 0.08, (count, 3))) / DENSITY ** (1 / 3)}


RADIAL = [  # of the distance r, and a drawn number a
    "exp(-{a} * r)",
    "exp(-{a} * r2)",
    "1.0 / (1.0 + {a} * r2)",
    "rsqrt(r2 + {a})",
    "sqrt(r2 + {a})",
    "(1.0 + {a} * r) * exp(-{a} * r)",
    "r2 * log(r2 + {a})",
    "cos({a} * r) / (r + {a})",
]
COULOMB = Formula(
    {"s": "rsqrt(r2)"},
    [
        Reduction("sum", "q * s", ("potential",)),
        Reduction("vector", "q * s * s * s", ("gradient",)),
    ],
    ["r2 > 0.0"],
)


@dataclass(frozen=True)
class Drawn(Dense):
    """Its spec is written from its formula: "coulomb", or the kinds of reduction, joined by +, of
    two radial functions that `seed` draws."""

    seed: int = 0

    @property
    def pair(self) -> Formula:
        if self.formula == "coulomb":
            return COULOMB
        rng, kinds = random.Random(self.seed), self.formula.split("+")
        u, v = (text.format(a=round(rng.uniform(1.1, 4), 2)) for text in rng.sample(RADIAL, 2))
        steps = {"r": "sqrt(r2)"} if re.search(r"\br\b", u + v) else {}
        steps |= {"u": u, "v": v, "w": rng.choice(["q * u * v", "q * u + p * v", "p * q * u - v"])}
        terms = enumerate(zip(kinds, ["w", "w * u"], strict=False))
        reductions = [Reduction(kind, term, (f"out{k}",)) for k, (kind, term) in terms]
        masked = all(reduction.adds for reduction in reductions) and rng.random() < 0.5
        return Formula(steps, reductions, [f"r2 < {self.counts[2] / 8}"] * masked)

    @property
    def names(self) -> dict[str, str]:
        return {name: name for name in "xypq" if name in "xy" or self.pair.uses(name)}

    @property
    def kernel(self) -> str:
        return "main"

    @property
    def spec(self) -> str:
        tensors = "".join(f"  {n}: {self.type}{list(shape)}\n" for n, shape in self.shapes.items())
        return f"tensors:\n{tensors}equations: |\n" + "".join(
            f"  {line}\n" for line in self.pair.equations()
        )


def formulas(rng: random.Random) -> Iterator[Program]:
    """The points are fewer in more dimensions, so that the cases take about as long."""
    yield Library("lj_aos", "main", {"N": odd(rng, 1e4)}, "f32")
    yield Library("lj_soa", "main", {"N": odd(rng, 5e3)}, "f64", "soa")
    for prefix, kernel, choices in (
        ("gauss", "gaussian", {3: "f32", 16: "f64", 100: "f32"}),
        ("lse", "log_density", {3: "f32", 32: "f32"}),
        ("nearest", "nearest", {3: "f32", 11: "f64", 128: "f32"}),
    ):
        for dimensions, element in choices.items():
            about = 3e4 / math.sqrt((dimensions + 8) * (1 + (element == "f64")))
            extents = {"M": odd(rng, about), "N": odd(rng, about), "D": dimensions}
            yield Library(f"{prefix}{dimensions}d", kernel, extents, element)
    kinds = rng.sample(["sum", "vector+sum", "max", "logsumexp"], 4)
    types = rng.sample(["f32", "f64"] * 2, 4)
    shapes = {"square": (4e3, 4e3), "small": (300, 700), "wide": (12, 4e5), "tall": (2e5, 40)}
    for (name, (m, n)), kind, element in zip(shapes.items(), kinds, types, strict=True):
        extents = {"M": odd(rng, m), "N": odd(rng, n), "D": rng.randint(2, 6)}
        case = Drawn(f"drawn_{name}", kind, extents, element, rng.choice(["aos", "soa"]))
        yield replace(case, seed=rng.randrange(10**6))
