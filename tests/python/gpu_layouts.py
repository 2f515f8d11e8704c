"""Tensors that the library lays out, on a GPU."""

import pytest
import test_layouts
from test_layouts import (
    test_a_kernel_that_cannot_use_blocks_copies_them,
    test_a_long_loop_converts_and_a_short_one_does_not,
    test_drawn_layouts,
    test_shifts_cross_the_edges_of_sub_lattices_and_blocks,
    test_tensors_are_swapped_shared_and_left_out,
    test_the_model_follows_the_spec,
)

__all__ = [
    "test_a_kernel_that_cannot_use_blocks_copies_them",
    "test_a_long_loop_converts_and_a_short_one_does_not",
    "test_drawn_layouts",
    "test_shifts_cross_the_edges_of_sub_lattices_and_blocks",
    "test_tensors_are_swapped_shared_and_left_out",
    "test_the_model_follows_the_spec",
]


@pytest.fixture(autouse=True)
def on_the_gpu(monkeypatch):
    monkeypatch.setattr(test_layouts, "DEVICE", "cuda")
