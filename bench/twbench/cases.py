"""What is measured: published lists read from a folder, and shapes drawn from a seed."""

import csv
import math
import random
import string
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import ClassVar

TYPE_BYTES = {"f32": 4, "f64": 8, "c64": 8, "c128": 16}
TYPES = list(TYPE_BYTES)


@dataclass(frozen=True)
class Case:
    """`Z = X * Y` or `Z = X` over dense row-major tensors, in the notation of einsum."""

    name: str
    einsum: str
    extents: dict[str, int]
    type: str
    sign: int = 0  # 1 for `+=`, -1 for `-=`

    kernel: ClassVar[str] = "main"
    allocated: ClassVar[bool] = False
    passes: ClassVar[int] = 1
    integers: ClassVar[tuple[str, ...]] = ()
    scalars: ClassVar[dict[str, float]] = {}

    @property
    def formula(self) -> str:
        return self.einsum

    @property
    def inputs(self) -> list[str]:
        return self.einsum.split("->")[0].split(",")

    @property
    def output(self) -> str:
        return self.einsum.split("->")[1]

    @property
    def summed(self) -> str:
        return "".join(i for i in dict.fromkeys("".join(self.inputs)) if i not in self.output)

    @property
    def assignment(self) -> str:
        return {0: "=", 1: "+=", -1: "-="}[self.sign]

    def shape(self, indices: str) -> tuple[int, ...]:
        return tuple(self.extents[index] for index in indices)

    def volume(self, indices: str) -> int:
        return math.prod(self.shape(indices))

    def strides(self, indices: str) -> dict[str, int]:
        return {index: self.volume(indices[at + 1 :]) for at, index in enumerate(indices)}

    def size(self, indices: str) -> int:
        return self.volume(indices) * TYPE_BYTES[self.type]

    @property
    def footprint(self) -> int:
        return sum(map(self.size, [*self.inputs, self.output]))

    @property
    def flops(self) -> int:
        """A lone add or multiply costs a whole multiply-add."""
        parts = 2 if self.type.startswith("c") else 1
        if len(self.inputs) == 1 and not self.summed:
            return 0
        return 2 * math.prod([parts] * len(self.inputs)) * self.volume(self.output + self.summed)

    @property
    def traffic(self) -> tuple[int, int, int]:
        """The least bytes read, written, and among those updated in place."""
        written = self.size(self.output)
        updated = written if self.sign else 0
        return self.footprint - written + updated, written, updated

    @property
    def tensors(self) -> dict[str, str]:
        return {"Z": self.output, **dict(zip("XY", self.inputs, strict=False))}

    @property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        return {name: self.shape(indices) for name, indices in self.tensors.items()}

    @property
    def spec(self) -> str:
        def subscripted(name: str, items: str | tuple[int, ...]) -> str:
            return f"{name}[{','.join(map(str, items))}]" if items else name

        lines = [f"  {n}: {subscripted(self.type, self.shape(i))}" for n, i in self.tensors.items()]
        target, *factors = (subscripted(name, indices) for name, indices in self.tensors.items())
        formula = " * ".join(factors)
        if self.summed:
            formula = f"sum[{','.join(self.summed)}]({formula})"
        equation = f"  - {target} {self.assignment} {formula}\n"
        return "\n".join(["tensors:", *lines, "equations:", equation])


def shrunk(case: Case, volume: int) -> Case:
    """The case with its longest axes halved until the product of all is at most `volume`."""
    extents = dict(case.extents)
    while math.prod(extents.values()) > volume:
        longest = max(extents, key=extents.__getitem__)
        extents[longest] = (extents[longest] + 1) // 2
    return replace(case, extents=extents)


def _rows(path: Path) -> list[dict[str, str]]:
    with path.open(newline="", encoding="utf-8-sig") as file:
        return list(csv.DictReader(file, delimiter="\t"))


def _listed(path: Path, element: str) -> Iterator[Case]:
    for row in _rows(path):
        pairs = (pair.split("=") for pair in row["extents"].split(","))
        yield Case(row["name"], row["einsum"], {i: int(n) for i, n in pairs}, element)


def _triples(path: Path, rng: random.Random) -> Iterator[Case]:
    """A third each with tiles of 16, of 24 and of mixed extents, spread over the index orders."""
    for at, row in enumerate(_rows(path)):
        einsum = row["einsum_rowmajor"]
        low, high = [(16, 16), (16, 24), (24, 24)][(at + at // 3) % 3]
        extents = {i: rng.randint(low, high) for i in sorted(set(filter(str.isalpha, einsum)))}
        yield Case(row["name"], einsum, extents, "f64", int(row["sign"] + "1"))


def _shuffled(rng: random.Random, indices: str) -> str:
    return "".join(rng.sample(indices, len(indices)))


def _draw_extents(rng: random.Random, indices: str, volume: float) -> dict[str, int]:
    """Extents of 2 or more, of no special form, whose product is near `volume` if it can be."""
    weights = {index: rng.uniform(0.3, 1) for index in indices}
    extents = {}
    for index in sorted(indices, key=weights.__getitem__):
        extents[index] = max(2, round(volume ** (weights[index] / sum(weights.values()))))
        volume /= extents[index]
        del weights[index]
    return extents


def _draw_contraction(rng: random.Random) -> str:
    while True:
        letters = iter(string.ascii_lowercase)
        counts = [rng.choice([0, 0, 0, 1]), *(rng.randint(1, 4) for _ in range(3))]
        batch, m, n, k = ("".join(next(letters) for _ in range(count)) for count in counts)
        x, y, z = (_shuffled(rng, batch + part) for part in (m + k, k + n, m + n))
        if max(map(len, (x, y, z))) <= 6:
            return f"{x},{y}->{z}"


def _draw_permutation(rng: random.Random) -> str:
    source = target = string.ascii_lowercase[: rng.randint(2, 12)]
    while target == source:
        target = _shuffled(rng, source)
    return f"{source}->{target}"


def _draw_reduction(rng: random.Random) -> str:
    source = string.ascii_lowercase[: rng.randint(1, 5)]
    return f"{source}->{''.join(sorted(rng.sample(source, rng.randrange(len(source)))))}"


def _drawn(
    prefix: str,
    rng: random.Random,
    count: int,
    formula: Callable[[random.Random], str],
    measure: Callable[[Case], int],
    bounds: tuple[float, float],
) -> Iterator[Case]:
    """`measure` is log-uniform within `bounds`, one case a stratum; the types take turns."""
    types = [element for _ in range(count // 4) for element in rng.sample(TYPES, 4)]
    for at, element in enumerate(types):
        wanted = bounds[0] * (bounds[1] / bounds[0]) ** ((at + rng.random()) / count)
        while True:
            name, einsum = f"{prefix}{at:02}", formula(rng)
            indices = "".join(sorted(set(filter(str.isalpha, einsum))))
            unit = measure(Case(name, einsum, dict.fromkeys(indices, 1), element))
            case = Case(name, einsum, _draw_extents(rng, indices, wanted / unit), element)
            if 0.8 < measure(case) / wanted < 1.25 and case.footprint < 1e9:
                yield case
                break


def _gemm() -> Iterator[Case]:
    for element, extent in zip(TYPES, (4096, 3072, 2560, 2048), strict=True):
        yield Case(f"gemm_{element}", "ik,kj->ij", dict.fromkeys("ijk", extent), element)


LISTS = {"tccg": "tccg.tsv", "triples": "nwchem_triples.tsv", "hptt": "hptt.tsv"}


def suite_cases(suite: str, folder: Path, seed: int) -> list[Case]:
    rng = random.Random(f"{suite} {seed}")

    def read(case: Case) -> int:
        return case.traffic[0]

    suites = {  # generators: only the one asked for runs
        "tccg": _listed(folder / LISTS["tccg"], "f64"),
        "hptt": _listed(folder / LISTS["hptt"], "f32"),
        "triples": _triples(folder / LISTS["triples"], rng),
        "drawn": _drawn("drawn", rng, 48, _draw_contraction, lambda c: c.flops, (1e3, 1e10)),
        "permutations": _drawn("perm", rng, 28, _draw_permutation, read, (4e3, 3e8)),
        "reductions": _drawn("sum", rng, 20, _draw_reduction, read, (4e3, 3e8)),
        "gemm": _gemm(),
    }
    return list(suites[suite])
