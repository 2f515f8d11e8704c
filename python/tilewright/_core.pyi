from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._arrays import Binding, Options
from ._gpu import Visit

version: str

class Error(ValueError): ...

class Document:
    def __init__(self, source: bytes, is_path: bool, /) -> None: ...
    def outline(self) -> tuple[list[tuple[str, list[str], list[str]]], list[str], list[str]]: ...

class DeviceArray:
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> object: ...
    def __dlpack_device__(self) -> tuple[int, int]: ...

class Tensor:
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    layout: str
    def numpy(self) -> NDArray[Any]: ...
    def write(self, values: ArrayLike, /) -> None: ...
    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]: ...

class Borrowed:
    shape: tuple[int, ...]
    ndim: int
    dtype: np.dtype[Any]
    device: int
    read_only: bool
    copied: bool
    def __init__(self, name: str, owner: object, source: object, visit: Visit, /) -> None: ...
    def copy(self, stream: int, /) -> DeviceArray: ...

class Plan:
    def __init__(
        self,
        document: Document,
        kernel: str,
        options: Options,
        bindings: list[Binding],
        single: bool,
        /,
    ) -> None: ...
    def tune(self, seconds: float, /) -> None: ...
    def explain(self) -> str: ...

class Dispatcher:
    def __init__(
        self,
        prepare: Callable[..., Plan | None],
        fallback: Callable[..., Any],
        visit: Callable[..., Any],
        settings: frozenset[str],
        outputs: frozenset[str | int],
        /,
    ) -> None: ...
    def __call__(self, /, *args: Any, **kwargs: Any) -> Any: ...
    def forget(self) -> None: ...

def allocate(
    document: Document, kernel: str, options: Options, bindings: list[Binding], name: str, /
) -> Tensor: ...
def tune_layout(
    document: Document, kernel: str, options: Options, bindings: list[Binding], seconds: float, /
) -> None: ...
def check_options(options: Options, /) -> None: ...
def wait(device: int, stream: int, /) -> None: ...
def parse_bytes(text: str, /) -> int: ...
