"""Tilewright as a contender: through tilewright.h and a loop in C, and through its package."""

import ctypes as c
import importlib
import itertools
import time
from collections.abc import Iterable
from typing import Any

import numpy as np

from .bridge import Bridge
from .cases import TYPES, Case
from .contender import Contender, Repeat, best_seconds, from_python
from .data import Array, Data
from .gpu import GpuContender, device
from .program import Program, ProgramData

F64, I32, I64, U64 = 1, 5, 7, 8  # of tw_type
LAYOUT_BYTES = 32


class _Options(c.Structure):
    _fields_ = (
        ("device", c.c_char_p),
        ("target", c.c_char_p),
        ("memory", c.c_size_t),
        ("threads", c.c_int),
        ("reference", c.c_bool),
        ("untuned", c.c_bool),
        ("reserved", c.c_void_p * 8),
    )


class _Workload(c.Structure):
    _fields_ = (("amounts", c.c_double * 3), ("scratch_bytes", c.c_size_t))


def _amounts(case: Case | Program) -> tuple[object, object]:
    """Of one pass."""
    amounts = (c.c_double * 4)(case.flops / case.passes, *case.traffic)
    return amounts, c.c_bool(case.type in ("f32", "c64"))


class Product(Contender):
    """Its ways are "first", "tuned" and "python"."""

    device_name = "cpu"

    def __init__(self) -> None:
        bridge = Bridge()
        self.library, self._call = bridge.library, bridge.call
        self.library.tw_plan_workload.restype = c.POINTER(_Workload)
        self.library.tw_plan_result.restype = c.c_void_p
        self.library.tw_array_extents.restype = c.POINTER(c.c_int64)
        self.spec, self.args = c.c_void_p(), c.c_void_p()
        self.plans: dict[str, c.c_void_p] = {}
        self.tensors: dict[str, dict[str, c.c_void_p]] = {}  # the library's own, for each way

    def address(self, array: Any) -> int:
        return int(array.ctypes.data)

    def _options(self, way: str) -> object:
        return c.byref(_Options(device=self.device_name.encode(), untuned=way == "first"))

    def _allocate_tensors(self, way: str) -> None:
        """In place of the arrays that gave the sizes."""
        self.tensors[way] = {name: c.c_void_p() for name in self.data.arrays}
        for name, tensor in self.tensors[way].items():
            args = self.args, name.encode(), self._options(way), c.byref(tensor)
            self._call("tw_args_allocate_for", *args)
        self._move("write", way, self.data.arrays)

    def _move(self, direction: str, way: str, names: Iterable[str]) -> None:
        for name in names:
            host = TYPES.index(self.data.case.type), None, self.data.arrays[name].ctypes
            self._call(f"tw_array_{direction}", self.tensors[way][name], *host)

    def _plan(self, way: str) -> Repeat:
        plan = self.plans[way] = c.c_void_p()
        self._call("tw_plan_create", self.args, self._options(way), c.byref(plan))
        self._call("tw_plan_compile", plan)
        return lambda count: self._call("tw_bench_repeat", plan, c.c_long(count))

    def takes(self, program: Program) -> bool:
        return True

    def prepare(self, data: Data) -> dict[str, Repeat]:
        return self.prepare_program(data)

    def make_program_data(self, program: Program) -> ProgramData:
        """The library's own tensors are filled from the host."""
        return ProgramData(program) if program.allocated else super().make_program_data(program)

    def prepare_program(self, data: Data | ProgramData) -> dict[str, Repeat]:
        self._call("tw_spec_load_text", data.case.spec.encode(), c.byref(self.spec))
        self._call("tw_args_create", self.spec, data.case.kernel.encode(), c.byref(self.args))
        for name, value in data.case.scalars.items():
            element, cell = (
                (I64, c.c_int64(value)) if isinstance(value, int) else (F64, c.c_double(value))
            )
            self._call("tw_args_set_scalar", self.args, name.encode(), element, c.byref(cell))
        for name, array in data.arrays.items():
            shape = data.case.shapes[name]
            element = I32 if name in data.case.integers else TYPES.index(data.case.type)
            strides = None
            if isinstance(data, ProgramData) and name in data.case.words:
                element = U64
            if isinstance(data, ProgramData) and name in data.case.transposed:
                strides = (c.c_int64 * 2)(1, shape[0])
            layout = element, len(shape), (c.c_int64 * len(shape))(*shape), strides
            address = array.ctypes if data.case.allocated else c.c_void_p(self.address(array))
            self._call("tw_args_set_memory", self.args, name.encode(), *layout, address)
        if data.case.allocated:
            self._allocate_tensors("first")
        return {"first": self._plan("first")}

    def run_once(self, way: str) -> tuple[float, Array]:
        self.last = self.plans.get(way)
        if way not in self.tensors:
            return super().run_once(way)
        assert isinstance(self.data, ProgramData)
        self._move("write", way, self.data.case.outputs)
        seconds, _ = super().run_once(way)
        self._move("read", way, self.data.case.outputs)
        return seconds, self.data.sample()

    def collect(self) -> None:
        if isinstance(self.data, ProgramData):
            self.data.lists = [self._list(name) for name in self.data.case.lists]

    def _list(self, name: str) -> Array:
        array = c.c_void_p(self.library.tw_plan_result(self.last, name.encode()))
        values = np.empty(self.library.tw_array_extents(array)[0])
        self._call("tw_array_read", array, F64, None, values.ctypes)
        return values

    def unload(self) -> None:
        while self.plans:
            self.library.tw_plan_destroy(self.plans.popitem()[1])
        while self.tensors:
            for tensor in self.tensors.popitem()[1].values():
                self.library.tw_array_destroy(tensor)
        self.library.tw_args_destroy(self.args)
        self.library.tw_spec_destroy(self.spec)
        self.spec, self.args = c.c_void_p(), c.c_void_p()
        super().unload()

    def tune(self, seconds: float) -> None:
        if self.tensors:  # the layout gets half of the time
            seconds /= 2
            args = self.args, self._options("tuned"), c.c_double(seconds)
            self._call("tw_args_tune_layout", *args)
            self._allocate_tensors("tuned")
        self.ways["tuned"] = self._plan("tuned")
        self._call("tw_plan_tune", self.plans["tuned"], c.c_double(seconds), None, None)

    def bind_python(self) -> None:
        case = self.data.case
        kernel = importlib.import_module("tilewright").loads(case.spec)[case.kernel]
        self.ways["python"] = from_python(kernel, **self.data.arrays, **case.scalars)
        self.ways["python"](1)

    def expected(self) -> Array:
        return self.data.expected()

    def explain(self, way: str) -> tuple[str, int]:
        """The schedule, and the bytes of scratch."""
        text = c.c_char_p()
        self._call("tw_plan_explain", self.plans[way], c.byref(text))
        explanation = (text.value or b"").decode()
        c.CDLL(None).free(text)
        for name, tensor in self.tensors.get(way, {}).items():
            layout = c.create_string_buffer(LAYOUT_BYTES)
            self.library.tw_array_layout(tensor, layout)
            explanation += f"{name} has the layout {layout.value.decode()}\n"
        return explanation, self.library.tw_plan_workload(self.plans[way]).contents.scratch_bytes

    def roofline(self, case: Case | Program) -> float:
        seconds = c.c_double()
        self._call("tw_bench_roofline", *_amounts(case), c.byref(seconds))
        return seconds.value * case.passes

    def ceilings(self, trials: int) -> str:
        measured = [(c.c_double * 3)() for _ in range(trials)]
        for rates in measured:
            self._call("tw_bench_ceilings", rates)
        double, single, copy = (max(rates) / 1e9 for rates in zip(*measured, strict=True))
        return f"FMA peak {double:.0f} GFLOP/s in f64 and {single:.0f} in f32, copy {copy:.0f} GB/s"

    def first_result(self, case: Case, python: bool) -> tuple[float, Array, Array]:
        """The seconds from spec to result, a sample of the result, and what that should be."""
        data = Data(case) if python else self.make_data(case)
        data.reset()
        package = importlib.import_module("tilewright") if python else None
        start = time.perf_counter()
        if package:
            package.loads(case.spec, device=self.device_name)(**data.arrays)
        else:
            self.prepare(data)["first"](1)
            self.finish()
        return time.perf_counter() - start, data.sample(), data.expected()

    def compile_seconds(self, text: str) -> float:
        """From the text of a spec until all its kernels could run, at its default sizes."""
        start, name_of = time.perf_counter(), self.library.tw_spec_kernel
        name_of.restype = c.c_char_p
        self._call("tw_spec_load_text", text.encode(), c.byref(self.spec))
        for name in itertools.takewhile(bool, (name_of(self.spec, k) for k in itertools.count())):
            self.library.tw_args_destroy(self.args)
            self._call("tw_args_create", self.spec, name, c.byref(self.args))
            self._plan(name.decode())
        return time.perf_counter() - start

    def finish(self) -> None:
        """Waits for the runs so far."""

    def call_seconds(self, way: str) -> float:
        """By the host's clock."""
        return best_seconds(self.ways[way], 0.2)


class GpuProduct(Product, GpuContender):
    """Its ways are "first", "tuned", and "copy": the driver's copy of the input to the output."""

    device_name = "cuda"

    def __init__(self) -> None:
        super().__init__()
        self.memory: list[c.c_void_p] = []

    def _allocate(self, size: int) -> c.c_void_p:
        self.memory.append(c.c_void_p())
        device().call("allocate", c.c_size_t(size), c.byref(self.memory[-1]))
        return self.memory[-1]

    def allocate(self, case: Case) -> dict[str, Any]:
        return {name: self._allocate(case.size(indices)) for name, indices in case.tensors.items()}

    def allocate_like(self, array: Array) -> Any:
        return self._allocate(array.nbytes)

    def address(self, array: Any) -> int:
        return int(array.value)

    def prepare(self, data: Data) -> dict[str, Repeat]:
        ways, case = super().prepare(data), data.case
        if not case.flops:
            args = data.output, data.inputs[0], c.c_size_t(case.size(case.output))
            ways["copy"] = lambda count: device().call("copy", *args, c.c_long(count))
        return ways

    def unload(self) -> None:
        super().unload()
        while self.memory:
            device().call("free", self.memory.pop())

    def warm_up(self, case: Case | Program) -> None:
        """The peers take longer to compile, so the expected result is worked out meanwhile."""
        super().warm_up(case)
        self.answer = self.data.expected()

    def expected(self) -> Array:
        return self.answer

    def finish(self) -> None:
        self.settle()

    def roofline(self, case: Case | Program) -> float:
        seconds = c.c_double()
        device().call("roofline", *_amounts(case), c.byref(seconds))
        return seconds.value * case.passes

    def ceilings(self, trials: int) -> str:
        """They are measured once: a GPU that nothing else uses is steady."""
        text = c.create_string_buffer(512)
        device().call("describe", text, c.c_size_t(len(text)))
        return text.value.decode()
