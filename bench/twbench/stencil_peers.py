"""Devito and pystencils. They generate the sweeps; what lies between those is the C loop's."""

import importlib
import inspect
import os
from functools import cache, partial
from importlib.metadata import version
from typing import Any

import numpy as np

from .blocked import Run, StencilPeer, Variant, block_shapes
from .compiled import FLAGS
from .data import DTYPES, Array
from .driver import Driver
from .grids import Cell, Formula, Offset, Stencil, Sweep
from .machine import cache_bytes, processor_flags
from .program import Program
from .store import remembered


class _Symbolic(Cell):
    """A formula as pairs of a target and a SymPy expression."""

    def __init__(self, formula: Formula, grids: dict[str, Any], symbol: Any, maximum: Any) -> None:
        self.sympy = importlib.import_module("sympy")
        self.grids, self.symbol, self.maximum = grids, symbol, maximum
        self.pairs: list[tuple[Any, Any]] = []
        values = formula(self)
        self.pairs += [(self.at(name), value) for name, value in values.items()]

    def at(self, name: str, offset: Offset = ()) -> Any:
        return self.grids[name](offset)

    def let(self, value: Any) -> Any:
        self.pairs.append((self.symbol(f"local{len(self.pairs)}"), value))
        return self.pairs[-1][0]


def _bound(driver: Driver, n: int, grids: dict[str, Any]) -> dict[str, Any]:
    """What each name in the formula of step n stands for."""
    step = driver.steps[n]
    assert isinstance(step, Sweep)
    return {name: grids[step.grid(name)] for name in driver.bodies[step.formula].offsets}


def _key(peer: "Pystencils | Devito", driver: Driver, formula: Formula) -> tuple[object, ...]:
    """All that a peer's code for a sweep depends on."""
    recipe = inspect.getsource(peer.generate), inspect.getsource(_Symbolic)
    return peer.describe(), driver.case, driver.bodies[formula].lines, recipe


class Pystencils(StencilPeer):
    """With fixed shapes and aligned rows: its own vectors, with and without streaming stores, or
    the compiler's; each in a few blockings."""

    def __init__(self) -> None:
        self.module = importlib.import_module("pystencils")
        self.target = self.module.Target.auto_cpu()
        jit = importlib.import_module("pystencils.jit.cpu")
        compiler = jit.GccInfo(extra_cxxflags=FLAGS)
        wrappers = importlib.import_module("pystencils.jit.cpu.default_module_builder")
        builder = wrappers.DefaultExtensionModuleBuilder(compiler)
        builder.render_module = partial(self.render, builder.render_module)
        self.jit = jit.CpuJit(compiler, module_builder=builder)

    @staticmethod
    def render(original: Any, kernel: Any, name: str) -> str:
        """Its cache goes by this text, whose order would differ in each process. Release 2.0 takes
        the option of streaming stores but ignores it, so they are put in here."""
        text: str = remembered(partial(original, kernel, name), kernel.metadata["key"], name)
        return text.replace("_storeu_p", "_stream_p") if kernel.metadata["streams"] else text

    def describe(self) -> str:
        return f"{version('pystencils')}, OpenMP, {self.target.name} vectors"

    def takes(self, program: Program) -> bool:
        """Its loops have at most three axes."""
        return super().takes(program) and len(program.extents) <= 3

    def generate(self, driver: Driver, formula: Formula, stores: str, block: Any) -> Any:
        ps, case, names = self.module, driver.case, driver.bodies[formula].offsets
        like, dtype = next(iter(driver.grids.values())), DTYPES[case.type]
        fields = {name: ps.Field.create_from_numpy_array(name, like) for name in names}
        readers = {n: lambda o, f=f: f[o or (0,) * case.rank] for n, f in fields.items()}
        symbol = partial(ps.TypedSymbol, dtype=dtype)
        pairs = _Symbolic(formula, readers, symbol, symbol("greatest")).pairs
        config = ps.CreateKernelConfig(
            target=self.target, jit=ps.no_jit, ghost_layers=case.radius, default_dtype=dtype
        )
        config.cpu.openmp.enable = True
        config.cpu.loop_blocking = block
        if stores != "compiler's":
            vectors = config.cpu.vectorize
            vectors.enable = vectors.assume_inner_stride_one = vectors.assume_aligned = True
            vectors.use_nontemporal_stores = stores == "streaming"
        return ps.create_kernel([ps.Assignment(*pair) for pair in pairs], config)

    def variants(self, driver: Driver, formula: Formula) -> list[Variant]:
        def bind(kernel: Any, n: int) -> Run:
            run = partial(kernel, **_bound(driver, n, driver.grids))
            if all(parameter.name != "greatest" for parameter in kernel.parameters):
                return run
            return lambda: run(greatest=driver.maximum.value)

        shapes = block_shapes(driver.case.domain)[-2:0:-2] if driver.case.rank > 2 else []
        blocks = [None, *((*shape[:-1], None) for shape in shapes)]
        kinds = ["plain", *["streaming"] * (driver.case.footprint > cache_bytes() / 4)]
        choices = [(stores, block) for stores in kinds for block in blocks]
        choices.append(("compiler's", None))
        variants: list[Variant] = []
        for choice in choices:
            key = _key(self, driver, formula), choice
            kernel = remembered(partial(self.generate, driver, formula, *choice), key)
            kernel.metadata.update(key=key, streams=choice[0] == "streaming")
            variants.append(partial(bind, self.jit.compile(kernel)))
        return variants


class Devito(StencilPeer):
    """Its autotuner needs a time loop of its own, so block shapes are tried here instead. The
    compiled function is called directly, which spares it a millisecond of Python a call."""

    def __init__(self) -> None:
        os.environ |= {"DEVITO_LANGUAGE": "openmp", "DEVITO_ARCH": "gcc", "DEVITO_LOGGING": "ERROR"}
        if "avx512f" in processor_flags():  # it takes every AMD processor to have only AVX2
            os.environ["DEVITO_PLATFORM"] = "skx"
        self.module = importlib.import_module("devito")
        self.functions: dict[str, Any] = {}

    def describe(self) -> str:
        settings = self.module.configuration
        return f"{version('devito')}, OpenMP, advanced, for {settings['platform'].isa}"

    def takes(self, program: Program) -> bool:
        """It takes half a second to set up each million points of an axis."""
        return super().takes(program) and max(program.extents.values()) <= 1e6

    def function(self, case: Stencil, name: str) -> Any:
        return self.module.Function(name=name, grid=self.grid, space_order=case.radius)

    def allocate(self, case: Stencil, name: str) -> Array:
        dv, dtype = self.module, np.dtype(DTYPES[case.type]).type
        if not self.functions:
            axes = tuple(map(dv.SpaceDimension, "xyzw"[: case.rank]))
            self.grid = dv.Grid(case.domain, dimensions=axes, dtype=dtype)
        self.functions[name] = self.function(case, name)
        return np.asarray(self.functions[name].data_with_halo)

    def generate(self, driver: Driver, formula: Formula) -> Any:
        """Over functions that hold no data, so that it is small to keep."""
        dv, grid, names = self.module, self.grid, driver.bodies[formula].offsets

        def read(function: Any, offset: Offset) -> Any:
            shifts = zip(grid.dimensions, offset or (0,) * grid.dim, strict=True)
            return function[tuple(axis + n for axis, n in shifts)]

        readers = {name: partial(read, self.function(driver.case, name)) for name in names}
        symbol = partial(dv.types.Symbol, dtype=grid.dtype)
        greatest = dv.Constant(name="greatest", dtype=grid.dtype)
        pairs = _Symbolic(formula, readers, symbol, greatest).pairs
        equations = [dv.Eq(*pair, implicit_dims=grid.dimensions) for pair in pairs]
        return dv.Operator(equations, opt=("advanced", {"blockrelax": True}))

    def variants(self, driver: Driver, formula: Formula) -> list[Variant]:
        operator = remembered(partial(self.generate, driver, formula), _key(self, driver, formula))
        axes, used = self.grid.dimensions, driver.bodies[formula].offsets
        names = [parameter.name for parameter in operator.parameters]

        @cache
        def arguments(shape: tuple[int, ...], *functions: Any) -> Any:
            sizes = {f"{a.name}0_blk0_size": n for a, n in zip(axes, shape, strict=True)}
            given = dict(zip(used, functions, strict=True)) | sizes
            return operator.arguments(**{n: value for n, value in given.items() if n in names})

        def bind(shape: tuple[int, ...], n: int) -> Run:
            given = arguments(shape, *_bound(driver, n, self.functions).values())
            values, function = [given[name] for name in names], operator.cfunction
            if "greatest" not in names:
                return partial(function, *values)
            at = names.index("greatest")
            return lambda: function(*values[:at], driver.maximum.value, *values[at + 1 :])

        domain = driver.case.domain
        shapes = [*block_shapes(domain), *(tuple(min(n, k) for n in domain) for k in (8, 16))]
        return [partial(bind, shape) for shape in dict.fromkeys(shapes)]

    def unload(self) -> None:
        self.functions = {}
        super().unload()
        self.module.clear_cache()
