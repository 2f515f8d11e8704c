"""Tensor equations compiled to kernels for the shapes and the machine at hand."""

from ._core import DeviceArray, Error, Tensor
from ._core import version as __version__
from ._einsum import einsum, explain_einsum, tune_einsum
from ._spec import Kernel, Spec, load, loads

__all__ = [
    "DeviceArray",
    "Error",
    "Kernel",
    "Spec",
    "Tensor",
    "__version__",
    "einsum",
    "explain_einsum",
    "load",
    "loads",
    "tune_einsum",
]
