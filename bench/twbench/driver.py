"""A stencil case in C: blocked loops for its sweeps, and all that happens between them."""

import ctypes
import math
from collections.abc import Callable, Iterator
from typing import Any

from .compiled import C_TYPES, build_library
from .data import Array
from .grids import MAXIMUM, THREADS, Cell, Formula, Grids, Offset, Sparse, Stencil, Sweep


class _Text:
    """An expression of C."""

    def __init__(self, text: str) -> None:
        self.text = text

    def __str__(self) -> str:
        return self.text

    def __pow__(self, power: int) -> "_Text":
        return _Text(f"({' * '.join([self.text] * power)})")


def _binary(symbol: str, reflected: bool) -> Callable[[_Text, Any], _Text]:
    def operate(self: _Text, value: Any) -> _Text:
        other = value if isinstance(value, _Text) else f"(T){value!r}"
        return _Text(f"({other} {symbol} {self})" if reflected else f"({self} {symbol} {other})")

    return operate


for _name, _symbol in (("add", "+"), ("sub", "-"), ("mul", "*"), ("truediv", "/")):
    setattr(_Text, f"__{_name}__", _binary(_symbol, False))
    setattr(_Text, f"__r{_name}__", _binary(_symbol, True))


class Body(Cell):
    """A formula as statements of C, and the offsets at which it uses each grid."""

    maximum = _Text("greatest")

    def __init__(self, formula: Formula, strides: tuple[int, ...]) -> None:
        self.strides = strides
        self.lines: list[str] = []
        self.offsets: dict[str, set[Offset]] = {}
        values = formula(self)
        self.reduces = MAXIMUM in values
        for name, value in values.items():
            if name == MAXIMUM:
                self.lines.append(f"found = fmax(found, {value});")
            else:
                self.lines.append(f"{self.at(name)} = {value};")

    def at(self, name: str, offset: Offset = ()) -> Any:
        self.offsets.setdefault(name, set()).add(offset or (0,) * len(self.strides))
        return _Text(f"{name}[at + {sum(map(int.__mul__, offset, self.strides))}]")

    def let(self, value: Any) -> Any:
        self.lines.append(f"const T t{len(self.lines)} = {value};")
        return _Text(f"t{len(self.lines) - 1}")

    def apply(self, function: str, *values: Any) -> Any:
        return _Text(f"{function}({', '.join(map(str, values))})")


def loop(index: str, first: object, end: object, step: object = 1) -> str:
    return f"for (long {index} = {first}; {index} < {end}; {index} += {step})\n"


class Driver:
    """A case's schedule as a C library. Pointers are to the first point of the domain.

    `prepare(n)` fills the periodic ghosts that step n reads, `step(n)` takes it, and `run(count)`
    takes all. Sweep k is cut into `blocks[k]`. Unless `whole`, only reductions are compiled."""

    def __init__(self, case: Stencil, grids: Grids, arrays: dict[str, Array], whole: bool) -> None:
        self.case, self.grids, self.arrays, self.steps = case, grids, arrays, case.schedule()
        first = grids[next(iter(grids.fields))]
        self.strides = tuple(stride // first.itemsize for stride in first.strides)
        formulas = dict.fromkeys(step.formula for step in self.steps if isinstance(step, Sweep))
        self.bodies = {formula: Body(formula, self.strides) for formula in formulas}
        self.addresses: dict[int, int] = {}  # the place of each in the library's `p`
        self.library = build_library("gcc", "peer.c", self.source(whole), [])
        pointers = (ctypes.c_void_p * len(self.addresses)).in_dll(self.library, "p")
        pointers[:] = list(self.addresses)
        blocks = (ctypes.c_long * case.rank * len(formulas)).in_dll(self.library, "blocks")
        self.blocks = dict(zip(formulas, blocks, strict=True))
        for block in blocks:
            block[:] = [math.ceil(case.domain[0] / THREADS), *case.domain[1:]]
        self.maximum = ctypes.c_double.in_dll(self.library, "maximum")

    def pointer(self, array: Array) -> str:
        return f"p[{self.addresses.setdefault(array.ctypes.data, len(self.addresses))}]"

    def origin(self, name: str) -> str:
        return self.pointer(self.grids[name][(slice(self.case.radius, None),) * self.case.rank])

    def position(self, index: str) -> str:
        return " + ".join(f"{index % axis} * {n}L" for axis, n in enumerate(self.strides))

    def ghosts(self, body: Body) -> Iterator[str]:
        """Only the layers that are read. Later axes copy the corners that earlier ones filled."""
        domain, radius = self.case.domain, self.case.radius
        for axis, extent in enumerate(domain) if self.case.edges == "periodic" else ():
            for name, offsets in body.offsets.items():
                low, high = (pick(0, *(o[axis] for o in offsets)) for pick in (min, max))
                for first, end, shift in ((low, 0, extent), (extent, extent + high, -extent)):
                    if first == end:
                        continue
                    ranges = [(-radius, n + radius) for n in domain[:axis]] + [(first, end)]
                    ranges += [(0, n) for n in domain[axis + 1 :]]
                    shared = min(2, max(1, len(domain) - 1 + (axis == 0 and len(domain) == 2)))
                    yield f"#pragma omp for collapse({shared}) nowait\n"
                    yield from (loop(f"i{k}", *bounds) for k, bounds in enumerate(ranges))
                    at = self.position("i%d")
                    yield f"{name}[{at}] = {name}[{at} + {shift * self.strides[axis]}];\n"
            yield "#pragma omp barrier\n" * (axis + 1 < len(domain))

    def nest(self, number: int, body: Body) -> Iterator[str]:
        """The extent of a row is a constant, unless there are too few axes to leave rows whole."""
        domain, reduction = self.case.domain, " reduction(max: found)" * body.reduces
        cut = range(len(domain) - (len(domain) > 2))
        yield "const T greatest = maximum;\nT found = 0;\n"
        yield from (f"const long size{k} = blocks[{number}][{k}];\n" for k in cut)
        yield f"#pragma omp parallel for collapse({len(cut)}) firstprivate(greatest){reduction}\n"
        yield from (loop(f"b{k}", 0, domain[k], f"size{k}") for k in cut)
        for k, n in enumerate(domain):
            yield f"#pragma omp simd{reduction}\n" * (k + 1 == len(domain))
            bounds = (f"b{k}", f"MIN(b{k} + size{k}, {n})") if k in cut else (0, n)
            yield loop(f"i{k}", *bounds)
        yield "\n".join([f"{{\nconst long at = {self.position('i%d')};", *body.lines, "}\n"])
        yield "maximum = found;\n" * body.reduces

    def sparse(self, step: Sparse) -> str:
        table, points = self.arrays[step.table], self.pointer(self.arrays[step.points])
        at = self.position(f"((int *){points})[k * {self.case.rank} + %d]")
        point = f"((T *){self.origin(step.grid)})[{at}]"
        entry = f"((T *){self.pointer(table)})[{step.row * table.shape[1]} + k]"
        statement = f"{point} += {entry}" if step.adds else f"{entry} = {point}"
        return loop("k", 0, table.shape[1]) + statement

    def source(self, whole: bool) -> str:
        functions, calls = "", {"prepare": "", "step": ""}
        for k, body in enumerate(self.bodies.values()):
            parameters = ", ".join(f"T *restrict {name}" for name in body.offsets)
            ghosts = "".join(self.ghosts(body))
            ghosts = f"#pragma omp parallel\n{{\n{ghosts}}}\n" * ("=" in ghosts)
            nest = "".join(self.nest(k, body)) * (whole or body.reduces)
            for name, text in (("prepare", ghosts), ("step", nest)):
                functions += f"__attribute__((noipa)) void {name}{k}({parameters}) {{\n{text}}}\n"
        for n, step in enumerate(self.steps):
            if isinstance(step, Sparse):
                calls["step"] += f"case {n}: {self.sparse(step)}; break;\n"
                continue
            k, used = list(self.bodies).index(step.formula), self.bodies[step.formula].offsets
            arguments = ", ".join(self.origin(step.grid(name)) for name in used)
            for name in calls:
                calls[name] += f"case {n}: {name}{k}({arguments}); break;\n"
        for name, cases in calls.items():
            functions += f"static void any_{name}(int n) {{\nswitch (n) {{\n{cases}}}\n}}\n"
            functions += f"void peer_{name}(int n) {{ any_{name}(n); }}\n"
        return (
            f"#include <sys/param.h>\n#include <tgmath.h>\ntypedef {C_TYPES[self.case.type]} T;\n"
            f"void *p[{len(self.addresses)}];\ndouble maximum;\n"
            f"long blocks[{len(self.bodies)}][{self.case.rank}];\n{functions}"
            f"void run(int count) {{\nwhile (count--) {loop('n', 0, len(self.steps))}"
            "any_prepare(n), any_step(n);\n}\n"
        )
