"""Peers written in C for each case and called from C: loops, transposes with BLAS, and TBLIS."""

import ctypes
import subprocess
import tempfile
from functools import partial
from pathlib import Path

from .cases import Case
from .contender import Contender, Failure, Repeat
from .data import Data
from .machine import processor_flags
from .matmul import as_matrices
from .peers import is_small, load_tblis, openblas
from .store import remembered

C_TYPES = {"f32": "float", "f64": "double", "c64": "float _Complex", "c128": "double _Complex"}
LETTERS = {"f32": "s", "f64": "d", "c64": "c", "c128": "z"}
FLAGS = ["-O3", "-march=native", "-ffast-math", "-fopenmp"]
FLAGS += ["-mprefer-vector-width=512"] * ("avx512f" in processor_flags())


def _element(case: Case, name: str, indices: str) -> str:
    terms = [f"{index} * {stride}" for index, stride in case.strides(indices).items()]
    return f"{name}[{' + '.join(terms) or 0}]"


def _loops(case: Case, indices: str) -> str:
    return "".join(f"for (long {i} = 0; {i} < {case.extents[i]}; {i}++)\n" for i in indices)


def _nest(case: Case, order: str, threaded: bool) -> str:
    """The loops in `order`; the sums that end it stay in a register."""
    outer = order.rstrip(case.summed)
    target, *factors = (_element(case, name, indices) for name, indices in case.tensors.items())
    revisits = any(index in case.summed for index in outer)
    assignment = "+=" if revisits and not case.sign else case.assignment
    clear = f"__builtin_memset(Z, 0, {case.size(case.output)});\n" * (revisits and not case.sign)
    independent = next((at for at, index in enumerate(outer) if index in case.summed), len(outer))
    pragma = f"#pragma omp parallel for collapse({max(1, min(independent, len(order) - 2, 3))})\n"
    total = "#pragma omp parallel for reduction(+: total)\n" * (threaded and not outer)
    return (
        f"{clear}{pragma * (threaded and independent > 0)}{_loops(case, outer)}{{\n"
        f"T total = 0;\n{total}{_loops(case, order[len(outer) :])}"
        f"total += {' * '.join(factors)};\n{target} {assignment} total;\n}}"
    )


def compiler_release(compiler: str) -> str:
    return subprocess.check_output([compiler, "-dumpfullversion"], text=True).strip()


def build_library(
    compiler: str, name: str, text: str, more: list[str], mode: int = ctypes.DEFAULT_MODE
) -> ctypes.CDLL:
    with tempfile.TemporaryDirectory() as folder:
        source, binary = Path(folder, name), Path(folder, "peer.so")

        def build() -> bytes:
            source.write_text(text)
            command = [compiler, *FLAGS, "-shared", "-fPIC", str(source), "-o", str(binary), *more]
            done = subprocess.run(command, capture_output=True, check=False)
            if done.returncode:
                raise Failure(done.stderr.decode())
            return binary.read_bytes()

        tools = compiler, compiler_release(compiler), FLAGS, processor_flags()
        binary.write_bytes(remembered(build, tools, text, more))
        return ctypes.CDLL(str(binary), mode)


class _Compiled(Contender):
    def bodies(self, case: Case) -> dict[str, str]:
        """For each way, statements that run the case once on X, Y and Z, of type T."""
        raise NotImplementedError

    def libraries(self) -> list[str]:
        return []

    def accepts(self, case: Case) -> bool:
        return len(case.inputs) == 2 and case.flops < 3e8 and case.footprint < 3e7

    def source(self, case: Case, bodies: list[str]) -> str:
        parameters = ", ".join(f"T *restrict {name}" for name in case.tensors)
        return f"typedef {C_TYPES[case.type]} T;\n" + "".join(
            f"__attribute__((noipa)) static void once{at}({parameters}) {{\n{body}\n}}\n"
            f"void repeat{at}({parameters}, long count) {{\n"
            f"while (count--) once{at}({', '.join(case.tensors)});\n}}\n"
            for at, body in enumerate(bodies)
        )

    def prepare(self, data: Data) -> dict[str, Repeat]:
        bodies = self.bodies(data.case)
        source = self.source(data.case, list(bodies.values()))
        library = build_library("gcc", "peer.c", source, self.libraries())
        pointers = [ctypes.c_void_p(array.ctypes.data) for array in data.arrays.values()]
        ways: dict[str, Repeat] = {}
        for at, name in enumerate(bodies):
            function = library[f"repeat{at}"]
            function.argtypes = [ctypes.c_void_p] * len(pointers) + [ctypes.c_long]
            ways[name] = partial(function, *pointers)
        return ways


class Loops(_Compiled):
    """Extents are constants. Tries the orders that a programmer would, with and without threads."""

    def describe(self) -> str:
        return f"gcc {compiler_release('gcc')} {' '.join(FLAGS)}"

    def accepts(self, case: Case) -> bool:
        return len(case.inputs) == 1 or is_small(case)

    def bodies(self, case: Case) -> dict[str, str]:
        largest = max(case.inputs, key=case.volume)
        orders = [
            case.output + case.summed,
            case.output[:-1] + case.summed + case.output[-1:],
            "".join(index for index in case.output if index not in largest) + largest,
        ]
        size = max(case.flops, case.footprint)
        if size > 3e6 and len(case.inputs) == 1:  # one order is enough: follow the larger tensor
            orders = [largest if case.summed else case.output]
        return {
            order + " threaded" * threaded: _nest(case, order, threaded)
            for order in orders
            for threaded in [False] * (size < 3e6) + [True] * (size > 3e4)
        }


class Blas(_Compiled):
    """Transposes by plain loops, around the OpenBLAS that NumPy carries."""

    def describe(self) -> str:
        blas = openblas()
        return f"loops and OpenBLAS {blas['version']}, {blas['architecture']} kernels"

    def libraries(self) -> list[str]:
        return [openblas()["filepath"]]

    def bodies(self, case: Case) -> dict[str, str]:
        before, after, operands = "", "", []
        left, right, product = matrices = as_matrices(case)
        for matrix in matrices:
            _, rows, columns = matrix.shape(case)
            name = matrix.name if matrix.in_place else matrix.name + "dense"
            leading = rows if matrix.transposed else columns
            operands.append(f"{name} + batch * {rows * columns}, {leading}")
            if matrix.in_place:
                continue
            dense = _element(case, name, matrix.order)
            given = _element(case, matrix.name, matrix.indices)
            before += f"static _Alignas(64) T {name}[{case.volume(matrix.order)}];\n"
            if matrix is product:
                after = f"{_loops(case, matrix.indices)}{given} {case.assignment} {dense};"
            else:
                before += f"{_loops(case, matrix.order)}{dense} = {given};\n"
        sign = case.sign if product.in_place else 0
        scalar, at = ("const T *", "&") if case.type.startswith("c") else ("T", "")
        gemm = f"scipy_cblas_{LETTERS[case.type]}gemm64_"
        (batches, m, n), k = product.shape(case), case.volume(case.summed)
        return {
            "": f"void {gemm}(int, int, int, long, long, long, {scalar}, T *, long, T *, long,"
            f" {scalar}, T *, long);\nconst T alpha = {sign or 1}, beta = {abs(sign)};\n{before}"
            f"for (long batch = 0; batch < {batches}; batch++)\n"
            f"{gemm}(101, {111 + left.transposed}, {111 + right.transposed}, {m}, {n}, {k},"
            f" {at}alpha, {operands[0]}, {operands[1]}, {at}beta, {operands[2]});\n{after}"
        }


class Tblis(_Compiled):
    """The TBLIS that pytblis carries. Its tensors are opaque here, in ample storage."""

    def __init__(self) -> None:
        self.path = load_tblis()[1]

    def describe(self) -> str:
        return "the same TBLIS, called from C"

    def libraries(self) -> list[str]:
        return [self.path]

    def accepts(self, case: Case) -> bool:
        return is_small(case) and bool(case.output)

    def bodies(self, case: Case) -> dict[str, str]:
        init = f"tblis_init_tensor_scaled_{LETTERS[case.type]}"
        function = "tblis_tensor_mult" if len(case.inputs) == 2 else "tblis_tensor_add"
        scales = {"X": case.sign or 1, "Y": 1, "Z": abs(case.sign)}
        text = (
            f"void {init}(void *, T, int, long *, T *, long *);\nextern void *const tblis_single;\n"
            f"void {function}(void *, void *{', void *, const char *' * len(case.tensors)});\n"
        )
        for name, indices in case.tensors.items():
            extents = ", ".join(map(str, case.shape(indices)))
            strides = ", ".join(map(str, case.strides(indices).values()))
            text += (
                f"static long {name}extents[] = {{{extents}}}, {name}strides[] = {{{strides}}};\n"
                f"_Alignas(64) char {name}tensor[256];\n{init}({name}tensor, {scales[name]},"
                f" {len(indices)}, {name}extents, {name}, {name}strides);\n"
            )
        args = ", ".join(f'{name}tensor, "{case.tensors[name]}"' for name in sorted(case.tensors))
        teams = {"serial": "tblis_single", "threaded": "0"}
        return {way: f"{text}{function}({team}, 0, {args});" for way, team in teams.items()}
