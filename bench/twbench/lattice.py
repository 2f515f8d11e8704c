"""The cases of specs/lattice: SU(3) x SU(3) and the Wilson Dslash."""

import math
import random
from collections.abc import Iterator

import numpy as np

from .cases import TYPE_BYTES
from .data import Array
from .options import ROOT
from .program import Program, Shapes

# DeGrand-Rossi, as the column and the value of the one entry in each row.
GAMMAS: list[list[tuple[int, complex]]] = [
    [(3, 1j), (2, 1j), (1, -1j), (0, -1j)],
    [(3, -1), (2, 1), (1, 1), (0, -1)],
    [(2, 1j), (3, -1j), (0, -1j), (1, 1j)],
    [(2, 1), (3, 1), (0, 1), (1, 1)],
]


class _Sites(Program):
    modules = ("lattice",)

    @property
    def spec(self) -> str:
        return (ROOT / f"specs/lattice/{self.formula}.yaml").read_text()

    @property
    def kernel(self) -> str:
        return "main"

    @property
    def sites(self) -> int:
        return math.prod(self.extents.values())


class Su3(_Sites):
    @property
    def shapes(self) -> Shapes:
        return dict.fromkeys("uvw", self.shape("XYZT33"))

    @property
    def outputs(self) -> list[str]:
        return ["w"]

    @property
    def flops(self) -> int:
        return 2 * 108 * self.sites

    def solve(self, arrays: dict[str, Array]) -> list[Array]:
        return [np.matmul(arrays["u"], arrays["v"], out=arrays["w"])]


class Dslash(_Sites):
    @property
    def shapes(self) -> Shapes:
        return {
            "U": self.shape("XYZT433"),
            "psi": self.shape("XYZT43"),
            "out": self.shape("XYZT43"),
        }

    @property
    def outputs(self) -> list[str]:
        return ["out"]

    @property
    def flops(self) -> int:
        """Of its 1320, 576 pairs are multiply-adds or their first products; 264 are lone adds."""
        return 2 * (576 + 264) * self.sites

    @property
    def traffic(self) -> tuple[int, int, int]:
        """By convention, each link is loaded twice."""
        return self.bytes("U", "U", "psi"), self.bytes("out"), 0

    def solve(self, arrays: dict[str, Array]) -> list[Array]:
        psi, out = arrays["psi"], arrays["out"]
        out[...] = 0
        for mu, rows in enumerate(GAMMAS):
            link, (columns, values) = arrays["U"][..., mu, :, :], zip(*rows, strict=True)
            forward = np.roll(psi, -1, mu) @ link.swapaxes(-1, -2)
            backward = np.roll(psi @ link.conj(), 1, mu)
            out += forward + backward
            out += (backward - forward)[..., columns, :] * np.array(values, out.dtype)[:, None]
        return [out]


def _cases(rng: random.Random, kind: type[_Sites], file: str, numbers: int) -> Iterator[Program]:
    """On the library's tensors, and with `_plain` on the caller's arrays. Extents are even, as
    they are in any code with checkerboards. `numbers` is for a site."""
    for suffix, element, size in (
        ("c64_l", "c64", 2e8),
        ("c128_l", "c128", 2e8),
        ("c64_s", "c64", 3e6),
        ("plain_l", "c64", 2e8),
    ):
        side = (size / numbers / TYPE_BYTES[element]) ** 0.25
        extents = {axis: 2 * round(side * rng.uniform(0.4, 0.6)) for axis in "XYZT"}
        yield kind(f"{file}_{suffix}", file, extents, element, allocated="plain" not in suffix)


def su3(rng: random.Random) -> Iterator[Program]:
    return _cases(rng, Su3, "su3", 27)


def dslash(rng: random.Random) -> Iterator[Program]:
    return _cases(rng, Dslash, "wilson", 60)
