from collections.abc import Callable
from typing import Any

from ._arrays import Binding, Options

version: str

class Error(ValueError): ...

class Document:
    def __init__(self, source: bytes, is_path: bool, /) -> None: ...
    def outline(self) -> tuple[list[tuple[str, list[str]]], list[str], list[str]]: ...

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
        settings: frozenset[str],
        outputs: frozenset[str | int],
        /,
    ) -> None: ...
    def __call__(self, /, *args: Any, **kwargs: Any) -> Any: ...
    def forget(self) -> None: ...

def check_options(options: Options, /) -> None: ...
def parse_bytes(text: str, /) -> int: ...
