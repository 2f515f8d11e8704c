"""Linkage disequilibrium between all pairs of variants, and PLINK 1.9 and 2 as its peers."""

import functools
import os
import runpy
import subprocess
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import ClassVar

import numpy as np

from .contender import Contender, Failure, Repeat, from_python
from .data import Array
from .grids import THREADS
from .options import ROOT
from .pairs import Pairs
from .program import Program, ProgramData, Shapes

BLOCK = 10  # variants that descend from one; those of different blocks are independent
MISSING = 3  # as a number of copies
CUTOFF = 0.2  # as in the spec


@functools.lru_cache(1)
def genotypes(variants: int, samples: int) -> Array:
    """Copies of the allele, by variant and sample. One call in 128 is missing."""
    rng = np.random.default_rng(0)
    blocks = -(-variants // BLOCK)

    def chance(in_256: Array | int, *shape: int) -> Array:
        return rng.integers(0, 256, shape, np.uint8) < in_256

    founders = chance(rng.integers(25, 128, (blocks, 1), np.uint8), 2, blocks, samples)
    changed = chance(rng.integers(0, 60, (variants, 1), np.uint8), 2, variants, samples)
    copies: Array = (founders.repeat(BLOCK, 1)[:, :variants] ^ changed).sum(0, np.uint8)
    copies[chance(2, variants, samples)] = MISSING
    return copies


class Linkage(Pairs):
    """Its sample is the whole list: every pair and its value."""

    file = "genomics/linkage"
    words = ("called", "homozygous", "two")
    lists = ("first", "second", "value")

    @property
    def copies(self) -> Array:
        return genotypes(self.extents["V"], self.extents["samples"])

    @property
    def pairs(self) -> int:
        return self.extents["V"] * (self.extents["V"] - 1) // 2

    @property
    def flops(self) -> int:
        """Each of the seven counts of a word's bits costs a multiply-add."""
        return 2 * 7 * self.shapes["called"][1] * self.pairs

    @property
    def is_long(self) -> bool:
        return self.pairs > 1e7

    @property
    def shapes(self) -> Shapes:
        return dict.fromkeys(self.words, (self.extents["V"], -(-self.extents["samples"] // 64)))

    @property
    def outputs(self) -> list[str]:
        return []

    def draw(self) -> dict[str, Array]:
        padding = (0, 0), (0, -self.extents["samples"] % 64)
        copies = np.pad(self.copies, padding, constant_values=MISSING)
        planes = copies != MISSING, copies % 2 == 0, copies == 2
        packed = (np.packbits(plane, 1, "little").view(np.uint64) for plane in planes)
        return dict(zip(self.words, packed, strict=True))

    def solve(self, arrays: dict[str, Array]) -> list[Array]:
        """Between blocks, no r² comes near the cutoff on some hundreds of samples."""
        rows = []
        for start in range(0, self.extents["V"], BLOCK):
            copies = self.copies[start : start + BLOCK]
            called = (copies != MISSING).astype(float)
            x = copies * called
            n, sx, sxx, sxy = called @ called.T, x @ called.T, x**2 @ called.T, x @ x.T
            spread = n * sxx - sx**2
            r2 = (n * sxy - sx * sx.T) ** 2 / (spread * spread.T)
            first, second = np.nonzero(np.triu(r2 >= CUTOFF, 1))
            rows.append([start + first, start + second, r2[first, second]])
        return [*np.hstack(rows)]

    def sample(self, outputs: list[Array]) -> Array:
        return np.array(outputs, float)

    def agrees(self, values: Array, expected: Array) -> bool:
        """PLINK prints six digits."""
        return values.shape == expected.shape and bool(np.all(np.abs(values - expected) < 1e-6))

    def shrunk(self, points: int) -> Program:
        variants = min(self.extents["V"], BLOCK + round((points / 30) ** 0.5))
        return replace(self, extents={"V": variants, "samples": 501})


def linkage() -> Iterator[Program]:
    yield Linkage("linkage", "main", {"V": 20_000, "samples": 2504}, "f64")


class Plink(Contender):
    """Its time is that of the whole command."""

    program: ClassVar = "plink1.9"
    option: ClassVar = "--r2"
    suffix: ClassVar = ".ld"

    def run(self, *words: object) -> str:
        """If it loaded an OpenMP that binds, all its threads would share one core."""
        variables = {name: text for name, text in os.environ.items() if name != "OMP_PROC_BIND"}
        command = [self.program, *map(str, words)]
        done = subprocess.run(command, env=variables, capture_output=True, text=True, check=False)
        if done.returncode and "--help" not in words:
            raise Failure(done.stderr.strip())
        return done.stdout

    def describe(self) -> str:
        release = self.run("--version").strip()
        if self.option not in self.run("--help", self.option.lstrip("-")):
            raise Failure(f"{release} has no {self.option}")
        return f"{release}, {self.option} inter-chr"

    def takes(self, program: Program) -> bool:
        return isinstance(program, Linkage)

    def prepare_program(self, data: ProgramData) -> dict[str, Repeat]:
        assert isinstance(data.case, Linkage)
        self.folder = tempfile.TemporaryDirectory()
        self.stem = Path(self.folder.name, "data")
        maker = runpy.run_path(str(ROOT / "examples/linkage/make_fileset.py"))
        maker["write"](self.stem, data.case.copies)
        words = ["--bfile", self.stem, "--out", self.stem, self.option, "inter-chr"]
        return {"": from_python(self.run, *words, "--ld-window-r2", CUTOFF, "--threads", THREADS)}

    def collect(self) -> None:
        assert isinstance(self.data, ProgramData)
        table = np.loadtxt(self.stem.with_suffix(self.suffix), skiprows=1, usecols=(1, 4, 6))
        places = table.T[:2] // 1000 - 1  # variants are a kilobase apart
        self.data.lists = [*places, table[:, 2]]

    def unload(self) -> None:
        if folder := self.__dict__.pop("folder", None):
            folder.cleanup()
        super().unload()


class Plink2(Plink):
    program: ClassVar = "plink2"
    option: ClassVar = "--r2-unphased"
    suffix: ClassVar = ".vcor"
