"""A case's arrays, the same in every process, and a check of sampled elements of its result."""

import functools
import random
from typing import Any

import numpy as np
import numpy.typing as npt

from .cases import Case

Array = npt.NDArray[Any]
DTYPES = {"f32": "float32", "f64": "float64", "c64": "complex64", "c128": "complex128"}
PERIOD = 200_003  # a prime, so that the data repeats along no axis


@functools.cache
def _pool(element: str) -> Array:
    parts = np.random.default_rng(0).uniform(-1, 1, (2, 2 * PERIOD))
    values: Array = parts[0] + 1j * parts[1] if element.startswith("c") else parts[0]
    return values.astype(DTYPES[element])


def _fill(array: Array, element: str, which: int) -> None:
    flat, values = array.reshape(-1), _pool(element)[which * 65_537 :][:PERIOD]
    whole = flat.size // PERIOD * PERIOD
    flat[:whole].reshape(-1, PERIOD)[:] = values
    flat[whole:] = values[: flat.size - whole]


class Data:
    """The arrays by name, allocated as NumPy always does."""

    def __init__(self, case: Case) -> None:
        self.case = case
        self.arrays = {
            name: np.empty(case.shape(indices), DTYPES[case.type])
            for name, indices in case.tensors.items()
        }
        self.output, *self.inputs = self.arrays.values()
        for which, array in enumerate(self.inputs):
            _fill(array, case.type, which)
        rng, last = random.Random(0), self.output.size - 1
        count = min(256, 4_000_000 // case.volume(case.summed))
        self.positions = sorted({0, last, *(rng.randint(0, last) for _ in range(count))})

    def reset(self) -> None:
        """Where the output must not be read, it starts as NaN."""
        if self.case.sign:
            _fill(self.output, self.case.type, 2)
        else:
            self.output.fill(np.nan)

    def sample(self) -> Array:
        """All NaN if any element of the output was left unwritten."""
        values: Array = self.output.reshape(-1)[self.positions]
        reals = self.output.reshape(-1).view(self.output.real.dtype)
        return values * np.nan if not self.case.sign and np.isnan(reals.max()) else values

    def expected(self) -> Array:
        """The sampled elements, each summed alone in double precision."""
        case, values = self.case, []
        formula = ",".join("".join(i for i in x if i in case.summed) for x in case.inputs) + "->"
        wide = np.result_type(self.output.dtype, np.float64)
        for position in self.positions:
            fixed = dict(
                zip(case.output, np.unravel_index(position, self.output.shape), strict=True)
            )
            slices = [
                array[tuple(fixed.get(i, slice(None)) for i in indices)]
                for array, indices in zip(self.inputs, case.inputs, strict=True)
            ]
            values.append(np.einsum(formula, *slices, dtype=wide))
        if not case.sign:
            return np.array(values)
        self.reset()
        total: Array = self.sample() + case.sign * np.array(values)
        return total


def agrees(case: Case, values: Array, expected: Array) -> bool:
    """Within a few roundings a term; a permutation must be exact."""
    terms = case.volume(case.summed) if case.flops else 0
    tolerance = 8 * terms * float(np.finfo(DTYPES[case.type]).eps)
    return bool(np.all(np.abs(values - expected) <= tolerance))
