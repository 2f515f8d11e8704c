"""PyKeOps and compiled PyTorch, on the dense formulas."""

import contextlib
import functools
import importlib
import io
import os
from collections.abc import Callable
from importlib.metadata import version
from typing import Any

import numpy as np

from .compiled import FLAGS
from .contender import Contender, Repeat, from_python
from .data import Array
from .formulas import FUNCTIONS
from .grids import THREADS
from .machine import processor_flags
from .nests import UNROLLED
from .pairs import Dense
from .program import Program, ProgramData
from .store import folder_for

SLAB = 1 << 24  # pairs that PyTorch is given at a time, in case it stores one value for each


class _Library(Contender):
    def takes(self, program: Program) -> bool:
        """The cases that only give our own dense rate are left to the loops."""
        return isinstance(program, Dense) and program.formula != "coulomb"


class Keops(_Library):
    """Its own flags have neither this processor's vectors nor fast maths, and without math.h its
    single-precision functions would be worked out in double."""

    def __init__(self) -> None:
        flags = " ".join([*FLAGS, "-include math.h"])
        folder = folder_for("keops", flags, processor_flags())
        os.environ |= {"CXXFLAGS": flags, "KEOPS_CACHE_FOLDER": str(folder)}
        os.environ |= {"KEOPS_VERBOSE": "0", "PYKEOPS_VERBOSE": "0", "CUDA_VISIBLE_DEVICES": ""}
        with contextlib.redirect_stdout(io.StringIO()):
            self.lazy = importlib.import_module("pykeops.numpy").LazyTensor

    def describe(self) -> str:
        return f"{version('pykeops')}, OpenMP, direct sums, built with the C loops' flags"

    def reductions(self, case: Dense, given: dict[str, Array]) -> list[Callable[[], Any]]:
        """All sums are one reduction, which comes first."""
        points = {role: array.reshape(len(array), -1) for role, array in given.items()}
        names = {r: self.lazy(a[:, None] if r in "xp" else a[None]) for r, a in points.items()}
        way = names["y"] - names["x"]
        names |= {name: getattr(self.lazy, name) for name in FUNCTIONS} | {"r2": way.sqnorm2()}
        terms = case.pair.terms(names, lambda kept, term: (kept - 0.5).ifelse(term, 0))
        sums, others, options = [], [], {"axis": 1, "call": False, "backend": "CPU"}
        for reduction, term in zip(case.pair.reductions, terms, strict=True):
            if reduction.adds:
                sums.append(term * way if reduction.kind == "vector" else term)
            else:
                method = "min_argmin" if reduction.kind == "least" else reduction.kind
                others.append(getattr(term, method)(**options, sum_scheme="direct_sum"))
        if sums:
            joined = functools.reduce(self.lazy.concat, sums)
            others.insert(0, joined.sum(**options, sum_scheme="direct_sum"))
        return others

    def prepare_program(self, data: ProgramData) -> dict[str, Repeat]:
        case = data.case
        assert isinstance(case, Dense)
        given = {role: np.ascontiguousarray(data.host[name]) for role, name in case.names.items()}
        for reduction in self.reductions(case, {role: a[:2] for role, a in given.items()}):
            reduction()  # compiles it
        reductions = self.reductions(case, given)

        def run() -> None:
            self.results = [reduction() for reduction in reductions]

        return {"": from_python(run)}

    def collect(self) -> None:
        case, column = self.data.case, 0
        assert isinstance(case, Dense)
        adds = any(reduction.adds for reduction in case.pair.reductions)
        others = iter(self.results[adds:])
        for reduction in case.pair.reductions:
            outputs = [self.data.arrays[name] for name in reduction.outputs]
            if reduction.adds:
                start, column = column, column + outputs[0][0].size
                values = [self.results[0][:, start:column]]
            else:
                values = next(others)[::-1] if reduction.kind == "least" else [next(others)]
            for output, value in zip(outputs, values, strict=True):
                output[...] = value.reshape(output.shape)


class CompiledTorch(_Library):
    """torch.compile fuses the formula with its reductions, where eager PyTorch would store every
    step for every pair. Shapes are fixed, and each component has an array."""

    def __init__(self) -> None:
        os.environ["TORCHINDUCTOR_CACHE_DIR"] = str(folder_for("inductor", processor_flags()))
        self.torch = importlib.import_module("torch")
        self.torch.set_num_threads(THREADS)
        self.torch.set_grad_enabled(False)
        self.compile = functools.partial(self.torch.compile, dynamic=False, fullgraph=True)

    def describe(self) -> str:
        return f"{version('torch')}, torch.compile, {self.torch.backends.cpu.get_cpu_capability()}"

    def slab(self, case: Dense) -> Callable[..., list[Any]]:
        """A function that gives each row of each output."""
        torch, pair = self.torch, case.pair
        lines = [f"{name} = {text}" for name, text in pair.steps.items()]
        kept = " & ".join(f"({condition})" for condition in pair.conditions)
        terms = [f"where({kept}, {r.term}, 0)" if kept else r.term for r in pair.reductions]
        names = {name: getattr(torch, name) for name in (*FUNCTIONS, "where")}
        exec(f"def terms(r2, p, q): {'; '.join([*lines, 'return'])} [{', '.join(terms)}]", names)
        terms_of, kinds, many = (
            names["terms"],
            [r.kind for r in pair.reductions],
            case.counts[2] > UNROLLED,
        )

        def slab(x: Any, y: Any, p: Any, q: Any) -> list[Any]:
            if many:
                ways, r2 = [], (x[:, None] - y).square().sum(2)
            else:
                ways = [y[c] - x[c, :, None] for c in range(len(x))]
                r2 = sum(way * way for way in ways)
            rows = []
            for kind, term in zip(kinds, terms_of(r2, p[:, None], q), strict=True):
                if kind == "vector":
                    rows += [(term * way).sum(1) for way in ways]
                elif kind == "least":
                    rows += term.min(1)[::-1]
                else:
                    rows.append(getattr(torch, "amax" if kind == "max" else kind)(term, 1))
            return rows

        compiled: Callable[..., list[Any]] = self.compile(slab)
        return compiled

    def prepare_program(self, data: ProgramData) -> dict[str, Repeat]:
        case = data.case
        assert isinstance(case, Dense)
        m, n, dimensions = case.counts
        given = {role: data.host[name] for role, name in case.names.items()}
        given = {"p": given["x"][:, 0], "q": given["y"][:, 0]} | given

        def tensor(array: Array) -> Any:
            return self.torch.from_numpy((array if dimensions > UNROLLED else array.T).copy())

        height = -(-m // -(-m * n // SLAB))  # the last slab overlaps, so that all have one shape
        starts = (min(start, m - height) for start in range(0, m, height))
        self.spans = [slice(start, start + height) for start in starts]
        y, q = tensor(given["y"]), tensor(given["q"])
        slabs = [(tensor(given["x"][s]), y, tensor(given["p"][s]), q) for s in self.spans]
        self.torch.compiler.reset()
        function = self.slab(case)
        function(*slabs[0])

        def run() -> None:
            self.results = [function(*slab) for slab in slabs]

        return {"": from_python(run)}

    def collect(self) -> None:
        assert isinstance(self.data, ProgramData)
        outputs = (self.data.host[name] for name in self.data.case.outputs)
        rows = [row for output in outputs for row in np.atleast_2d(output.T)]
        for span, results in zip(self.spans, self.results, strict=True):
            for row, result in zip(rows, results, strict=True):
                row[span] = result.numpy()
