"""The plain loops of a case of pairs, compiled as C and by Numba.

Loops are written once, in a little of Python. `prange` is shared among threads, the passes of
`lanes` are independent, T and I are the real and integer types, and `np.empty` makes a thread's
own array. Both peers get one array for each component of a vector, which is then the first axis."""

import ast
import ctypes
import hashlib
import importlib
import importlib.util
import platform
import sys
import textwrap
from collections.abc import Iterator
from importlib.metadata import version
from typing import Any

import numpy as np

from .compiled import C_TYPES, FLAGS, build_library, compiler_release
from .contender import Contender, Repeat, from_python
from .data import DTYPES, Array
from .nests import dense_loops
from .pairs import Dense, Pairs
from .program import Program, ProgramData
from .store import folder_for

C_PRELUDE = """#include <tgmath.h>
#undef I
typedef int I;
#define T(x) ((T)(x))
#define I(x) ((int)(x))
#define abs fabs
#define rsqrt(x) (1 / sqrt(x))
#define min(a, b) ({ __auto_type a_ = a; __auto_type b_ = b; b_ < a_ ? b_ : a_; })
#define max(a, b) ({ __auto_type a_ = a; __auto_type b_ = b; b_ > a_ ? b_ : a_; })
"""
NUMBA_PRELUDE = """from math import cos, exp, log, sqrt
import numpy as np
from numba import njit, prange
T, I = np.{}, np.int32
@njit(fastmath=True, error_model="numpy", inline="always")
def rsqrt(x): return T(1) / sqrt(x)
@njit(parallel=True, fastmath=True, error_model="numpy", cache=True)
"""


class _Typed(ast.NodeTransformer):
    """A number with a point would otherwise be a double, and widen all that it meets."""

    def visit_Constant(self, node: ast.Constant) -> ast.AST:
        return ast.Call(ast.Name("T"), [node], []) if isinstance(node.value, float) else node


class _Spelt(_Typed):
    """Rewrites an expression so that Python prints it as C."""

    def visit_Subscript(self, node: ast.Subscript) -> ast.AST:
        axes = node.slice.elts if isinstance(node.slice, ast.Tuple) else [node.slice]
        return ast.Name(_c(node.value) + "".join(f"[{_c(axis)}]" for axis in axes))

    def visit_IfExp(self, node: ast.IfExp) -> ast.AST:
        return ast.Name(f"({_c(node.test)} ? {_c(node.body)} : {_c(node.orelse)})")


def _c(node: ast.expr) -> str:
    return ast.unparse(_Spelt().visit(node)).replace("//", "/")


def _c_loop(loop: ast.For, known: set[str]) -> Iterator[str]:
    assert isinstance(loop.iter, ast.Call)
    index, kind, bounds = _c(loop.target), _c(loop.iter.func), [*map(_c, loop.iter.args)]
    first, end, step = (["0"] * (len(bounds) == 1) + bounds + ["1"])[:3]
    if kind == "prange":
        yield f"#pragma omp parallel for schedule(dynamic, {end} / 256 + 1)"
    yield "#pragma omp simd" * (kind == "lanes")
    yield f"for (long {index} = {first}; {index} < {end}; {index} += {step})"
    yield from _c_block(loop.body, known)


def _c_block(statements: list[ast.stmt], outer: set[str]) -> Iterator[str]:
    """A variable is declared where it is first assigned, with the type of its value."""
    known = set(outer)
    yield "{"
    for node in statements:
        if isinstance(node, ast.For):
            yield from _c_loop(node, known)
        elif isinstance(node, ast.If):
            yield f"if ({_c(node.test)})"
            yield from _c_block(node.body, known)
        elif isinstance(node, ast.AugAssign):
            assert isinstance(node.op, ast.Add)
            yield f"{_c(node.target)} += {_c(node.value)};"
        else:
            assert isinstance(node, ast.Assign)
            target, value = _c(node.targets[0]), node.value
            if isinstance(value, ast.Call) and _c(value.func) == "np.empty":
                shape, element = (_c(argument).strip("()") for argument in value.args)
                yield f"_Alignas(64) {element} {target}[{shape.replace(',', '][')}];"
                continue
            yield f"{'__auto_type ' * (target.isidentifier() and target not in known)}{target}"
            yield f" = {_c(value)};"
            known.add(target)
    yield "}"


class _Loops(Contender):
    def takes(self, program: Program) -> bool:
        return isinstance(program, Dense) or isinstance(program, Pairs) and bool(program.loops())

    def make_program_data(self, program: Program) -> ProgramData:
        assert isinstance(program, Pairs)
        data = ProgramData(program)
        data.host |= {name: np.asfortranarray(data.host[name]) for name in program.vectors}
        return data

    def prepare_program(self, data: ProgramData) -> dict[str, Repeat]:
        case = data.case
        assert isinstance(case, Pairs)
        arrays = {name: a.T if name in case.vectors else a for name, a in data.host.items()}
        if isinstance(case, Dense):
            return self.build(
                case, dense_loops(case), arrays, {"M": case.counts[0], "N": case.counts[1]}
            )
        return self.build(case, case.loops(), arrays, case.extents)

    def build(
        self, case: Pairs, loops: dict[str, str], arrays: dict[str, Array], sizes: dict[str, int]
    ) -> dict[str, Repeat]:
        raise NotImplementedError


class CLoops(_Loops):
    """Extents are constants. Whether gathers pay depends on the processor, so a case that reads
    through subscripts is also built with them, and without vectors."""

    def describe(self) -> str:
        return f"gcc {compiler_release('gcc')} {' '.join(FLAGS)}"

    def build(
        self, case: Pairs, loops: dict[str, str], arrays: dict[str, Array], sizes: dict[str, int]
    ) -> dict[str, Repeat]:
        source = f"typedef {C_TYPES[case.type]} T;\n{C_PRELUDE}"
        source += "".join(f"enum {{ {name} = {extent} }};\n" for name, extent in sizes.items())
        parameters = ", ".join(
            f"{'int' if name in case.integers else C_TYPES[case.type]} (*restrict {name})"
            + "".join(f"[{extent}]" for extent in array.shape[1:])
            for name, array in arrays.items()
        )
        for way, text in loops.items():
            body = "\n".join(_c_block(ast.parse(text).body, set()))
            source += f"void {way}({parameters})\n{body}\n"
        pointers = [ctypes.c_void_p(array.ctypes.data) for array in arrays.values()]
        choices: dict[str, list[str]] = {"": []}
        if case.gathers and platform.machine() == "x86_64":
            choices |= {", gathers": ["-mtune=skylake-avx512"], ", scalar": ["-fno-tree-vectorize"]}
        ways: dict[str, Repeat] = {}
        for suffix, flags in choices.items():
            library = build_library("gcc", "peer.c", source, [*flags, "-lm"])
            ways |= {way + suffix: from_python(library[way], *pointers) for way in loops}
        return ways


class Numba(_Loops):
    """Subscripts that come from arrays are unsigned, which spares it a test for negative ones."""

    def __init__(self) -> None:
        self.module = importlib.import_module("numba")

    def describe(self) -> str:
        maths = "SVML" if self.module.config.USING_SVML else "no vector maths library"
        return f"{version('numba')}, parallel, fastmath, {maths}"

    def function(self, source: str) -> Any:
        """Its cache needs a file."""
        name = f"loops_{hashlib.sha256(source.encode()).hexdigest()[:20]}"
        path = folder_for("numba") / f"{name}.py"
        if not path.exists():
            path.write_text(source)
        found = importlib.util.spec_from_file_location(name, path)
        assert found and found.loader
        module = sys.modules[name] = importlib.util.module_from_spec(found)
        found.loader.exec_module(module)
        return module.run

    def build(
        self, case: Pairs, loops: dict[str, str], arrays: dict[str, Array], sizes: dict[str, int]
    ) -> dict[str, Repeat]:
        unsigned = set(case.integers) - set(case.outputs)
        given = [a.view(np.uint32) if name in unsigned else a for name, a in arrays.items()]
        arguments, ways = [*given, *sizes.values()], {}
        head = (
            f"{NUMBA_PRELUDE.format(DTYPES[case.type])}def run({', '.join([*arrays, *sizes])}):\n"
        )
        for way, text in loops.items():
            body = ast.unparse(_Typed().visit(ast.parse(text))).replace("lanes(", "range(")
            function = self.function(head + textwrap.indent(body, "    "))
            function.compile(tuple(map(self.module.typeof, arguments)))
            ways[way] = from_python(function, *arguments)
        return ways
