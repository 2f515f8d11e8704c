"""Tilewright as a contender: through tilewright.h and a loop in C, and through its package."""

import ctypes as c
import importlib
import os
import time
from pathlib import Path

from .cases import TYPES, Case
from .contender import Contender, Failure, Repeat, from_python
from .data import Array, Data


class _Error(c.Structure):
    _fields_ = (("status", c.c_int), ("message", c.c_char * 2048))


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


def build_folder() -> Path:
    return Path(os.environ["TILEWRIGHT_BUILD"])


class Product(Contender):
    """Its ways are "first", "tuned" and "python"."""

    def __init__(self) -> None:
        self.library = c.CDLL(str(build_folder() / "lib/libtw_bench.so"))
        self.library.tw_plan_workload.restype = c.POINTER(_Workload)
        self.error = _Error()
        self.spec, self.args = c.c_void_p(), c.c_void_p()
        self.plans: dict[str, c.c_void_p] = {}

    def _call(self, function: str, *args: object) -> None:
        if getattr(self.library, function)(*args, c.byref(self.error)):
            raise Failure(self.error.message.decode(errors="replace"))

    def _plan(self, way: str) -> Repeat:
        plan = self.plans[way] = c.c_void_p()
        options = _Options(untuned=way == "first")
        self._call("tw_plan_create", self.args, c.byref(options), c.byref(plan))
        self._call("tw_plan_compile", plan)
        return lambda count: self._call("tw_bench_repeat", plan, c.c_long(count))

    def prepare(self, data: Data) -> dict[str, Repeat]:
        self._call("tw_spec_load_text", data.case.spec.encode(), c.byref(self.spec))
        self._call("tw_args_create", self.spec, None, c.byref(self.args))
        for name, array in data.arrays.items():
            extents = (c.c_int64 * array.ndim)(*array.shape)
            layout = TYPES.index(data.case.type), array.ndim, extents, None
            address = c.c_void_p(array.ctypes.data)
            self._call("tw_args_set_memory", self.args, name.encode(), *layout, address)
        return {"first": self._plan("first")}

    def unload(self) -> None:
        while self.plans:
            self.library.tw_plan_destroy(self.plans.popitem()[1])
        self.library.tw_args_destroy(self.args)
        self.library.tw_spec_destroy(self.spec)
        self.spec, self.args = c.c_void_p(), c.c_void_p()
        super().unload()

    def tune(self, seconds: float) -> None:
        self.ways["tuned"] = self._plan("tuned")
        self._call("tw_plan_tune", self.plans["tuned"], c.c_double(seconds), None, None)

    def bind_python(self) -> None:
        spec = importlib.import_module("tilewright").loads(self.data.case.spec)
        self.ways["python"] = from_python(spec, **self.data.arrays)
        self.ways["python"](1)

    def expected(self) -> Array:
        return self.data.expected()

    def explain(self, way: str) -> tuple[str, int]:
        """The schedule, and the bytes of scratch."""
        text = c.c_char_p()
        self._call("tw_plan_explain", self.plans[way], c.byref(text))
        explanation = (text.value or b"").decode()
        c.CDLL(None).free(text)
        return explanation, self.library.tw_plan_workload(self.plans[way]).contents.scratch_bytes

    def roofline(self, case: Case) -> float:
        seconds, amounts = c.c_double(), (c.c_double * 4)(case.flops, *case.traffic)
        single = c.c_bool(case.type in ("f32", "c64"))
        self._call("tw_bench_roofline", amounts, single, c.byref(seconds))
        return seconds.value

    def ceilings(self, trials: int) -> str:
        measured = [(c.c_double * 3)() for _ in range(trials)]
        for rates in measured:
            self._call("tw_bench_ceilings", rates)
        double, single, copy = (max(rates) / 1e9 for rates in zip(*measured, strict=True))
        return f"FMA peak {double:.0f} GFLOP/s in f64 and {single:.0f} in f32, copy {copy:.0f} GB/s"

    def first_result(self, case: Case, python: bool) -> tuple[float, Array, Array]:
        """The seconds from spec to result, a sample of the result, and what that should be."""
        data = self.data = Data(case)
        data.reset()
        package = importlib.import_module("tilewright") if python else None
        start = time.perf_counter()
        if package:
            package.loads(case.spec)(**data.arrays)
        else:
            self.prepare(data)["first"](1)
        return time.perf_counter() - start, data.sample(), data.expected()
