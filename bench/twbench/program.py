"""A case of several operands or statements, and its arrays."""

import math
import random
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar

import numpy as np

from .cases import TYPE_BYTES
from .data import DTYPES, Array
from .store import remembered, sources

Shapes = dict[str, tuple[int, ...]]


@dataclass(frozen=True)
class Program:
    """Each suite has a subclass. All arrays are dense, and all but integers of one type."""

    name: str
    formula: str  # a kernel's name, or the notation of einsum
    extents: dict[str, int]
    type: str
    allocated: bool = field(default=False, kw_only=True)  # by Tilewright, in its own layout

    order: ClassVar[Any] = "C"
    integers: ClassVar[tuple[str, ...]] = ()  # the arrays of i32
    words: ClassVar[tuple[str, ...]] = ()  # and of u64
    lists: ClassVar[tuple[str, ...]] = ()  # that it emits, which are not among `outputs`
    modules: ClassVar[tuple[str, ...]] = ()  # that define its answer, if that is worth keeping

    @property
    def spec(self) -> str:
        raise NotImplementedError

    @property
    def kernel(self) -> str:
        return self.formula

    @property
    def shapes(self) -> Shapes:
        raise NotImplementedError

    @property
    def outputs(self) -> list[str]:
        raise NotImplementedError

    @property
    def updates(self) -> bool:
        """Whether the outputs are read too."""
        return False

    @property
    def transposed(self) -> list[str]:
        """The arrays whose first axis is the fastest, though the spec does not say so."""
        return []

    @property
    def is_long(self) -> bool:
        """Whether measuring it takes many times as long as the others of its group."""
        return False

    @property
    def scalars(self) -> dict[str, float]:
        return {}

    @property
    def flops(self) -> int:
        """The fewest that will do. A lone add or multiply costs a whole multiply-add."""
        raise NotImplementedError

    @property
    def passes(self) -> int:
        """Over its data. `traffic` is for one, and `flops` for all."""
        return 1

    def solve(self, arrays: dict[str, Array]) -> list[Array]:
        """The outputs, by NumPy. It may spoil the outputs among `arrays`."""
        raise NotImplementedError

    def draw(self) -> dict[str, Array]:
        """The same values in every process."""
        rng, arrays = np.random.default_rng(0), {}
        for name, shape in self.shapes.items():
            array = arrays[name] = np.empty(shape, DTYPES[self.type], self.order)
            if self.updates or name not in self.outputs:
                reals = array.reshape(-1, order="A").view(array.real.dtype)
                rng.random(dtype=reals.dtype, out=reals)
                reals *= 2
                reals -= 1
        return arrays

    def shape(self, indices: str) -> tuple[int, ...]:
        return tuple(int(i) if i.isdigit() else self.extents[i] for i in indices)

    def bytes(self, *names: str) -> int:
        return sum(math.prod(self.shapes[name]) for name in names) * TYPE_BYTES[self.type]

    @property
    def footprint(self) -> int:
        return self.bytes(*self.shapes)

    @property
    def traffic(self) -> tuple[int, int, int]:
        """The least bytes read, written, and among those updated in place."""
        written = self.bytes(*self.outputs)
        return self.footprint - written * (not self.updates), written, written * self.updates

    def shrunk(self, points: int) -> "Program":
        """With its longest axes halved until it has at most so many multiply-adds and elements."""
        small = self
        while max(small.flops // 2, small.footprint // TYPE_BYTES[self.type]) > points:
            longest = max(small.extents, key=small.extents.__getitem__)
            if small.extents[longest] == 1:
                break
            halved = (small.extents[longest] + 1) // 2
            small = replace(small, extents=small.extents | {longest: halved})
        return small

    def checksum(self, output: Array) -> Any:
        """Added to each sample, so that the other elements count too. Here, only a NaN does."""
        return output.sum() * 0

    def sample(self, outputs: list[Array]) -> Array:
        rng, picked = random.Random(0), []
        for output in outputs:
            positions = [0, -1, *(rng.randrange(output.size) for _ in range(1000))]
            picked.append(output.flat[positions] + self.checksum(output))
        return np.concatenate(picked)

    def agrees(self, values: Array, expected: Array) -> bool:
        """Orders of summation differ, so errors are held against a typical element."""
        tolerance = 2e-4 if self.type in ("f32", "c64") else 1e-10
        return bool(np.all(np.abs(values - expected) <= tolerance * np.abs(expected).mean()))


class ProgramData:
    """What Data is to a case of one statement. `arrays` may be on a GPU; `host` is not."""

    def __init__(self, case: Program) -> None:
        self.case, self.host = case, case.draw()
        self.arrays: dict[str, Any] = self.host
        unset = {name: -2 if name in case.integers else np.nan for name in case.outputs}
        self.start = {n: self.host[n].copy("K") if case.updates else unset[n] for n in unset}
        self.lists: list[Array] = []

    def reset(self) -> None:
        self.lists = []
        for name, values in self.start.items():
            self.host[name][...] = values

    def sample(self) -> Array:
        return self.case.sample([self.host[name] for name in self.case.outputs] + self.lists)

    def expected(self) -> Array:
        def solve() -> Array:
            self.reset()
            return self.case.sample([*map(np.asarray, self.case.solve(self.host))])

        if not self.case.modules:
            return solve()
        return remembered(solve, self.case, np.__version__, sources("program", *self.case.modules))
