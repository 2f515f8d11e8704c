"""The blocked plain loop, and what the other stencil peers share with it."""

import ctypes
import math
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from .compiled import C_TYPES, FLAGS, build_library, compiler_release
from .contender import Contender, Repeat, best_seconds, from_python, seconds_each
from .data import DTYPES, Array
from .driver import Driver, loop
from .grids import THREADS, Formula, Grids, Stencil, Sweep
from .lattice import GAMMAS, Dslash, Su3
from .program import Program, ProgramData

LINE = 64  # bytes
Run = Callable[[], object]
Variant = Callable[[int], Run]  # a way to run a sweep, given the number of a step


def block_shapes(domain: tuple[int, ...]) -> list[tuple[int, ...]]:
    """Each thread streams along its share of the first axis, in blocks of the middle ones."""
    share, *others = math.ceil(domain[0] / THREADS), *domain[1:]
    if len(domain) <= 2:
        return list(
            dict.fromkeys((share, *(min(n, k) for n in others)) for k in (2**30, 2048, 512))
        )
    middles = (tuple(min(n, k) for n in others[:-1]) for k in (2**30, 64, 32, 16, 8, 4))
    return list(dict.fromkeys((share, *middle, others[-1]) for middle in middles))


def fastest(runs: list[Run]) -> int:
    """Its place in the list."""
    if len(runs) == 1:
        return 0
    rounds = [[best_seconds(from_python(run), 0.002) for run in runs] for _ in range(2)]
    return int(np.argmin(np.min(rounds, axis=0)))


class StencilPeer(Contender):
    """Works on padded grids of its own. Filling them and reading them back is not timed."""

    grids: Grids | None = None
    whole = False  # whether its sweeps are the Driver's

    def accepts(self, case: object) -> bool:
        return False

    def takes(self, program: Program) -> bool:
        return isinstance(program, Stencil)

    def allocate(self, case: Stencil, name: str) -> Array:
        """The domain's rows start cache lines. Neither rows nor grids are a power of 2 apart."""
        assert self.grids is not None
        *outer, row = case.padded_shape
        lanes = LINE // np.dtype(DTYPES[case.type]).itemsize
        pitch = math.ceil(row / lanes) * lanes
        pitch += lanes * (pitch % (16 * lanes) == 0)
        memory = np.zeros(math.prod(outer) * pitch + 66 * lanes, DTYPES[case.type])
        start = -(memory.ctypes.data // memory.itemsize + case.radius) + 23 * lanes * len(
            self.grids
        )
        start %= 64 * lanes
        return memory[start:][: math.prod(outer) * pitch].reshape(*outer, pitch)[..., :row]

    def variants(self, driver: Driver, formula: Formula) -> list[Variant]:
        raise NotImplementedError

    def tuned(self, driver: Driver) -> list[Run]:
        """Takes the steps until each sweep has been met, and tries its variants there."""
        chosen: dict[Formula, Variant] = {}
        runs: list[Run] = []
        for n, step in enumerate(driver.steps):
            prepare = partial(driver.library.peer_prepare, n)
            run: Run = partial(driver.library.peer_step, n)
            if isinstance(step, Sweep) and not driver.bodies[step.formula].reduces:
                if step.formula not in chosen:
                    prepare()
                    variants = self.variants(driver, step.formula)
                    chosen[step.formula] = variants[fastest([bind(n) for bind in variants])]
                run = chosen[step.formula](n)
            runs += [prepare, run] if driver.case.edges == "periodic" else [run]
            if len(driver.bodies) > 1:
                prepare()
                run()
        return runs

    def prepare_program(self, data: ProgramData) -> dict[str, Repeat]:
        assert isinstance(data.case, Stencil)
        self.grids = Grids(data.case, data.host, partial(self.allocate, data.case))
        driver = Driver(data.case, self.grids, data.host, self.whole)
        runs = self.tuned(driver)

        def repeat(count: int) -> None:
            for run in runs * count:
                run()

        return {"": driver.library.run if self.whole else repeat}

    def reset(self) -> None:
        super().reset()
        if self.grids is not None:
            for name in self.grids:
                self.grids.load(name)

    def run_once(self, way: str) -> tuple[float, Array]:
        seconds = seconds_each(self.ways[way])
        if self.grids is not None:
            self.grids.store()
        return seconds, self.data.sample()

    def unload(self) -> None:
        self.grids = None
        super().unload()


def _unrolled(indices: str, count: int) -> str:
    return "".join(f"#pragma GCC unroll {count}\n{loop(i, 0, count)}" for i in indices)


def _su3_site() -> Iterator[str]:
    yield f"{_unrolled('ab', 3)}{{\nT sum = 0;\n{_unrolled('c', 3)}"
    yield "sum += u[at * 9 + a * 3 + c] * v[at * 9 + c * 3 + b];\nw[at * 9 + a * 3 + b] = sum;\n}\n"


def _dslash_site(extents: list[int]) -> Iterator[str]:
    """Each neighbour is projected to two spins before its link multiplies it: 1320 flops."""
    yield "T sum[4][3] = {0}, half[2][3];\nlong near;\n"
    for mu, rows in enumerate(GAMMAS):
        n, stride = extents[mu], math.prod(extents[mu + 1 :])
        for sign, end, link in (
            (-1, n - 1, f"U[at * 36 + {mu * 9} + a * 3 + b]"),
            (1, 0, f"~U[near * 36 + {mu * 9} + b * 3 + a]"),
        ):
            factors = [f"(T)({sign * g.real} + {sign * g.imag}i)" for _, g in rows]
            yield f"near = at + {sign * stride} * (i{mu} == {end} ? {n - 1} : -1);\n"
            for spin, (other, _) in enumerate(rows[:2]):
                own, mixed = (f"psi[near * 12 + {3 * s} + b]" for s in (spin, other))
                yield f"{_unrolled('b', 3)}half[{spin}][b] = {own} + {factors[spin]} * {mixed};\n"
                yield f"{_unrolled('a', 3)}{{\nT moved = 0;\n{_unrolled('b', 3)}"
                yield f"moved += {link} * half[{spin}][b];\nsum[{spin}][a] += moved;\n"
                yield f"sum[{other}][a] += {factors[other]} * moved;\n}}\n"
    yield "__builtin_memcpy(out + at * 12, sum, sizeof sum);\n"


def _lattice_source(case: Program) -> str:
    """`scalar` leaves the compiler to itself, and `simd` asks for vectors across sites."""
    x, y, z, t = extents = list(case.extents.values())
    site = "".join(_dslash_site(extents) if isinstance(case, Dslash) else _su3_site())
    parameters = ", ".join(f"T *restrict {name}" for name in case.shapes)
    source = f"#include <sys/param.h>\ntypedef {C_TYPES[case.type]} T;\n"
    for way, pragma in (("scalar", ""), ("simd", "#pragma omp simd\n")):
        source += (
            f"static void {way}_row({parameters}, long i0, long i1, long i2) {{\n{pragma}"
            f"{loop('i3', 0, t)}{{\nconst long at = ((i0 * {y} + i1) * {z} + i2) * {t} + i3;\n"
            f"{site}}}\n}}\nvoid {way}({parameters}, int size, int count) {{\nwhile (count--)\n"
            f"#pragma omp parallel for collapse(2)\n{loop('b', 0, y, 'size')}{loop('i0', 0, x)}"
            f"{loop('i1', 'b', f'MIN(b + size, {y})')}{loop('i2', 0, z)}"
            f"{way}_row({', '.join(case.shapes)}, i0, i1, i2);\n}}\n"
        )
    return source


class Blocked(StencilPeer):
    """With constant extents, called from C. Lattice fields stay in the caller's arrays."""

    whole = True

    def describe(self) -> str:
        return f"gcc {compiler_release('gcc')} {' '.join(FLAGS)}"

    def takes(self, program: Program) -> bool:
        return isinstance(program, Stencil | Su3 | Dslash)

    def variants(self, driver: Driver, formula: Formula) -> list[Variant]:
        def run(shape: tuple[int, ...], n: int) -> None:
            driver.blocks[formula][:] = shape
            driver.library.peer_step(n)

        def bind(shape: tuple[int, ...], n: int) -> Run:
            driver.blocks[formula][:] = shape  # the last one bound is the one that is kept
            return partial(run, shape, n)

        return [partial(bind, shape) for shape in block_shapes(driver.case.domain)]

    def prepare_program(self, data: ProgramData) -> dict[str, Repeat]:
        if isinstance(data.case, Stencil):
            return super().prepare_program(data)
        library = build_library("gcc", "peer.c", _lattice_source(data.case), [])
        pointers = [ctypes.c_void_p(array.ctypes.data) for array in data.host.values()]
        sizes = [data.case.extents["Y"], *[4, 2] * isinstance(data.case, Dslash)]
        ways = [partial(library[w], *pointers, size) for w in ("scalar", "simd") for size in sizes]
        return {"": ways[fastest([partial(way, 1) for way in ways])]}
