"""How NumPy's arrays and types are put to the library."""

from __future__ import annotations

from typing import Any, NamedTuple, Union

import numpy as np
from numpy.typing import NDArray

from ._core import Borrowed, Error, Tensor

Array = NDArray[Any]
Operand = Union[Array, Borrowed]

# By kind and item size, whatever the byte order.
_TYPES = {
    "f4": "f32",
    "f8": "f64",
    "c8": "c64",
    "c16": "c128",
    "u1": "u8",
    "i4": "i32",
    "u4": "u32",
    "i8": "i64",
    "u8": "u64",
}
# Types that the language lacks, and one of its own that holds all their values.
_WIDER = {"b1": "u1", "i1": "i4", "i2": "i4", "u2": "i4", "f2": "f4"}


class Options(NamedTuple):
    device: str = "cpu"
    threads: int = 0
    memory: int = 0
    reference: bool = False
    untuned: bool = False
    layout: str = "auto"


class Binding(NamedTuple):
    """What a call passes for one name."""

    name: str
    role: str  # size, type, memory, or value: an output's starting value
    position: int  # among the arguments of the call
    value: object
    type: str
    dropped: int = 0  # a bit for each axis of the array that the tensor lacks


def _code(dtype: np.dtype[Any]) -> str:
    return f"{dtype.kind}{dtype.itemsize}"


def type_name(dtype: np.dtype[Any]) -> str | None:
    """The language's name for a type, if it has one."""
    return _TYPES.get(_code(dtype))


def usable_type(name: str, dtype: np.dtype[Any]) -> np.dtype[Any]:
    """The nearest native type that the language has."""
    code = _WIDER.get(_code(dtype), _code(dtype))
    if code not in _TYPES:
        raise Error(f"{name} has the unsupported element type {dtype}")
    return np.dtype(code)


def is_usable(array: Operand) -> bool:
    """Whether kernels can work on the array where it is."""
    return isinstance(array, Borrowed) or (
        type_name(array.dtype) is not None
        and array.dtype.isnative
        and array.flags.aligned
        and all(
            stride % array.itemsize == 0 or extent <= 1
            for extent, stride in zip(array.shape, array.strides)
        )
    )


def as_array(name: str, value: Any) -> Operand:
    if isinstance(value, Borrowed):
        return value
    try:
        return np.asarray(value)
    except ValueError as cause:
        raise Error(f"{name} is not an array: {cause}") from None


def make_usable(name: str, array: Array) -> Array:
    """The array itself if it is usable, and otherwise a copy that is."""
    return array if is_usable(array) else array.astype(usable_type(name, array.dtype))


def bind(name: str, position: int, array: Operand | Tensor, role: str = "memory") -> Binding:
    return Binding(name, role, position, array, _TYPES[_code(array.dtype)])


def place(options: Options, bindings: list[Binding]) -> Options:
    """Arrays that live on a GPU run there."""
    for binding in bindings:
        if not isinstance(binding.value, Borrowed):
            continue
        device = f"cuda:{binding.value.device}"
        if options.reference:
            raise Error(f"the plain evaluator runs on the CPU, but {binding.name} is on {device}")
        if ":" in options.device and int(options.device.split(":")[1]) != binding.value.device:
            raise Error(f"{binding.name} is on {device}, but the device is {options.device}")
        return options._replace(device=device)
    return options


def check_output(name: str, value: object) -> None:
    if isinstance(value, (Borrowed, Tensor)):
        return
    if not isinstance(value, np.ndarray):
        kind = type(value).__name__
        raise Error(f"{name} is an output, so it must be a NumPy array or on a GPU, not {kind}")
    if not value.flags.writeable:
        raise Error(f"{name} is an output, but its array is read-only")


def check_copied_output(name: str, array: Array) -> None:
    """The library sees only the copy of such an output, which never overlaps itself."""
    if array.flags.forc:
        return
    offsets = np.zeros((), np.intp)
    for extent, stride in zip(array.shape, array.strides):
        offsets = np.add.outer(offsets, np.arange(extent) * stride)
    if (np.diff(np.sort(offsets, axis=None)) < array.itemsize).any():
        raise Error(f"the output {name} overlaps itself")
