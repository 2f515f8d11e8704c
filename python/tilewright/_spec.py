"""Specs and their kernels as Python callables."""

from __future__ import annotations

import itertools
import operator
import os
from typing import Any

import numpy as np

from . import _arrays, _core, _gpu
from ._arrays import Binding, Options
from ._core import Error, Tensor


def _size(name: str, value: Any) -> int:
    try:
        extent = operator.index(value)
    except TypeError:
        raise Error(f"{name} must be an integer, not {value!r}") from None
    if not 0 <= extent < 2**63:
        raise Error(f"{name} must be from 0 to 2**63 - 1, not {extent}")
    return extent


def _type(name: str, value: Any) -> str:
    # Text always names a type of the language: its u8 has eight bits, and NumPy's eight bytes.
    if isinstance(value, str):
        return value
    try:
        dtype = np.dtype(value)
    except (TypeError, ValueError):
        raise Error(f"{name} must be a type, such as 'f32' or numpy.float32: {value!r}") from None
    return _arrays.type_name(dtype) or str(dtype)


def _shape_of(name: str, value: Any) -> Any:
    """An array that fixes the same sizes and types as `value`, and holds no memory."""
    array = value if isinstance(value, Tensor) else _arrays.as_array(name, value)
    return np.broadcast_to(np.zeros((), _arrays.usable_type(name, array.dtype)), array.shape)


class Kernel:
    """One kernel of a spec. Call it with its tensors, scalars, sizes and types as keywords."""

    def __init__(self, spec: Spec, name: str, outputs: list[str], tensors: list[str]) -> None:
        self.name = name
        self._spec = spec
        self._outputs = frozenset(outputs)
        self._tensors = frozenset(tensors)
        self._call = _core.Dispatcher(
            self._prepare, self._call_on_copies, self._call_on_gpu, spec._settings, self._outputs
        )
        if spec._options.device == "auto":
            _gpu.forget_after_fork(self, "_call")

    def __call__(self, /, **arguments: Any) -> dict[str, Any]:
        """Runs the kernel and returns its outputs by name. Those passed are updated in place."""
        return self._call(**arguments)  # type: ignore[no-any-return]

    def tune(self, seconds: float, /, **arguments: Any) -> None:
        """Searches for the fastest kernel for such arguments, which it leaves unchanged."""
        try:
            self._any_plan(arguments).tune(seconds)
        finally:
            self._call.forget()

    def tune_layout(self, seconds: float, /, **arguments: Any) -> None:
        """Times the layouts that `Spec.allocate` can give, and remembers the fastest.

        It runs this kernel and those that share a tensor with it, on arrays of its own.
        """
        _core.tune_layout(*self._request(self._usable(_gpu.described(arguments))), seconds)
        for kernel in self._spec._kernels.values():
            kernel._call.forget()

    def explain(self, /, **arguments: Any) -> str:
        """Says how the statements were understood, and how they would run on such arguments."""
        return self._any_plan(arguments).explain()

    def __repr__(self) -> str:
        return f"<tilewright.Kernel {self.name}>"

    def _data(self, arguments: dict[str, Any]) -> dict[str, Any]:
        """The arrays and scalars among the arguments, but for the library's own."""
        data = {
            name: value
            for name, value in arguments.items()
            if name not in self._spec._settings
            and value is not None
            and not isinstance(value, Tensor)
        }
        for name in self._outputs.intersection(data):
            if not np.isscalar(data[name]):
                _arrays.check_output(name, data[name])
        return data

    def _binding(self, position: int, name: str, value: Any) -> Binding:
        if name in self._spec._sizes:
            return Binding(name, "size", position, _size(f"the size {name}", value), "")
        if name in self._spec._settings:
            return Binding(name, "type", position, None, _type(name, value))
        if isinstance(value, Tensor):
            return _arrays.bind(name, position, value)
        by_value = name in self._outputs and np.isscalar(value)
        array = _arrays.as_array(name, value)
        return _arrays.bind(name, position, array, "value" if by_value else "memory")

    def _request(
        self, arguments: dict[str, Any]
    ) -> tuple[_core.Document, str, Options, list[Binding]]:
        bindings = [
            self._binding(position, name, value)
            for position, (name, value) in enumerate(arguments.items())
            if value is not None
        ]
        options = _arrays.place(self._spec._options, bindings)
        return self._spec._document, self.name, options, bindings

    def _plan(self, arguments: dict[str, Any]) -> _core.Plan:
        return _core.Plan(*self._request(arguments), False)

    def _any_plan(self, arguments: dict[str, Any]) -> _core.Plan:
        """The plan that a call would use."""
        return self._plan(self._usable(_gpu.described(arguments)))

    def _prepare(self, /, **arguments: Any) -> _core.Plan | None:
        data = self._data(arguments)
        if all(_arrays.is_usable(_arrays.as_array(name, value)) for name, value in data.items()):
            return self._plan(arguments)
        return None

    def _usable(self, arguments: dict[str, Any]) -> dict[str, Any]:
        """The arguments, with copies in place of the arrays that kernels cannot use."""
        usable = dict(arguments)
        for name, value in self._data(arguments).items():
            array = _arrays.as_array(name, value)
            if isinstance(array, _core.Borrowed) or _arrays.is_usable(array):
                continue
            copy = _arrays.make_usable(name, array)
            if name in self._outputs and not np.isscalar(value):
                if _arrays.type_name(array.dtype) is None:
                    raise Error(f"{name} is an output, so it cannot be {array.dtype}")
                _arrays.check_copied_output(name, array)
            usable[name] = copy[()] if np.isscalar(value) else copy
        return usable

    def _call_on_gpu(self, /, **arguments: Any) -> Any:
        return _gpu.call(lambda lent: self._call(**lent), arguments, self._outputs, in_place=False)

    def _call_on_copies(self, /, **arguments: Any) -> dict[str, Any]:
        usable = self._usable(arguments)
        passed = sorted(n for n in self._outputs if isinstance(arguments.get(n), np.ndarray))
        for first, second in itertools.combinations(passed, 2):
            if np.shares_memory(arguments[first], arguments[second]):
                raise Error(f"the outputs {first} and {second} overlap")
        outputs = self(**usable)
        for name in passed:
            if usable[name] is not arguments[name]:
                np.copyto(arguments[name], usable[name])
                outputs[name] = arguments[name]
        return outputs


class Spec:
    """A loaded spec. `spec[name]` is a kernel; a spec with only one can stand in for it."""

    def __init__(self, document: _core.Document, options: Options) -> None:
        kernels, sizes, types = document.outline()
        self._document = document
        self._options = options
        self._sizes = frozenset(sizes)
        self._settings = frozenset(sizes + types)
        self._kernels = {name: Kernel(self, name, outputs, axes) for name, outputs, axes in kernels}
        self._call = self._only()._call if len(kernels) == 1 else None

    @property
    def kernels(self) -> tuple[str, ...]:
        """The names of the kernels."""
        return tuple(self._kernels)

    def __getitem__(self, name: str) -> Kernel:
        if name not in self._kernels:
            raise Error(f"the spec has no kernel {name!r}; it has {', '.join(self._kernels)}")
        return self._kernels[name]

    def __contains__(self, name: object) -> bool:
        return name in self._kernels

    def __call__(self, /, **arguments: Any) -> dict[str, Any]:
        """Runs the only kernel; see `Kernel`."""
        return (self._call or self._only())(**arguments)

    def tune(self, seconds: float, /, **arguments: Any) -> None:
        """Tunes the only kernel; see `Kernel.tune`."""
        self._only().tune(seconds, **arguments)

    def tune_layout(self, seconds: float, /, **arguments: Any) -> None:
        """Times layouts for the only kernel; see `Kernel.tune_layout`."""
        self._only().tune_layout(seconds, **arguments)

    def allocate(self, /, *names: str, **arguments: Any) -> dict[str, Tensor]:
        """Makes tensors in the layout that suits the spec's kernels, and returns them by name.

        Each of `names` starts as zeros, and each array among the arguments is copied. Sizes and
        types follow from the arguments, as in a call.
        """
        given = {n: v for n, v in arguments.items() if n not in self._settings and v is not None}
        shapes = {name: _shape_of(name, value) for name, value in given.items()}
        tensors = {}
        for name in dict.fromkeys([*names, *given]):
            users = [kernel for kernel in self._kernels.values() if name in kernel._tensors]
            if not users:
                raise Error(f"{name!r} is not a tensor with axes that a kernel of the spec takes")
            kernel = max(users, key=lambda user: len(user._tensors.intersection(given)))
            tensors[name] = _core.allocate(*kernel._request(arguments | shapes), name)
            if name in given:
                tensors[name].write(given[name])
        return tensors

    def explain(self, /, **arguments: Any) -> str:
        """Explains the only kernel; see `Kernel.explain`."""
        return self._only().explain(**arguments)

    def __repr__(self) -> str:
        return f"<tilewright.Spec with kernels {', '.join(self._kernels)}>"

    def _only(self) -> Kernel:
        first, *others = self._kernels
        if others:
            names = ", ".join(self._kernels)
            raise Error(f"the spec has several kernels ({names}); choose one, as spec[{first!r}]")
        return self._kernels[first]


def _load(
    source: bytes,
    is_path: bool,
    device: str,
    threads: int | None,
    memory: int | str | None,
    reference: bool,
    untuned: bool,
    layout: str,
) -> Spec:
    if b"\0" in source:
        raise Error(f"the spec's {'path' if is_path else 'text'} holds a NUL character")
    options = Options(
        device,
        0 if threads is None else min(_size("threads", threads), 2**31 - 1),
        0 if memory is None else _core.parse_bytes(str(memory)),
        reference,
        untuned,
        layout,
    )
    _core.check_options(options)
    return Spec(_core.Document(source, is_path), options)


def load(
    path: str | os.PathLike[str],
    *,
    device: str = "cpu",
    threads: int | None = None,
    memory: int | str | None = None,
    reference: bool = False,
    untuned: bool = False,
    layout: str = "auto",
) -> Spec:
    """Reads a spec from a file.

    `device` is where NumPy arrays run: "cpu", "cuda", "cuda:N", "auto"; those on a GPU run there.
    `memory` caps scratch and temporaries, in bytes or as "2G". `reference` runs the plain
    evaluator. `untuned` takes the cost model's schedules even where tuned ones are remembered.
    `layout` names the layout of the tensors that the library allocates, such as "soa".
    """
    return _load(os.fsencode(path), True, device, threads, memory, reference, untuned, layout)


def loads(
    text: str | bytes,
    *,
    device: str = "cpu",
    threads: int | None = None,
    memory: int | str | None = None,
    reference: bool = False,
    untuned: bool = False,
    layout: str = "auto",
) -> Spec:
    """Reads a spec from text; the options are those of `load`."""
    source = text if isinstance(text, bytes) else text.encode(errors="surrogatepass")
    return _load(source, False, device, threads, memory, reference, untuned, layout)
